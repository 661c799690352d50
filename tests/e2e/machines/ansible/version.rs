//! The oldest ansible-core that Wirebay runs a playbook with.

use std::{env, fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use super::Site;
use crate::support::assert_has;

/// The real `ansible-playbook`, giving `VERSION` as its own. Wirebay's callback reads the version inside that process.
const STAND_IN: &str = r#"#!/bin/sh
real=$(PATH=${PATH#*:}; realpath "$(command -v ansible-playbook)")
exec "$(dirname "$real")/python" -c '
import ansible.release
ansible.release.__version__ = "VERSION"
from ansible.cli.playbook import main
main()' "$@"
"#;

#[test]
fn ansible_core_before_2_19_is_refused_before_any_task_runs() {
    let mut site = Site::new();
    let stand_in = site.workspace.path("../bin/ansible-playbook");
    let path = format!("{}:{}", stand_in.parent().unwrap().display(), env::var("PATH").unwrap());
    site.workspace = site.workspace.with_env("PATH", &path);
    site.play("site.yml", "all", "tasks: [{raw: echo ran > got}]");
    site.draw(json!({"playbook": "site.yml"}));
    let update = |version: &str, code| {
        site.workspace.write("../bin/ansible-playbook", STAND_IN.replace("VERSION", version));
        fs::set_permissions(&stand_in, fs::Permissions::from_mode(0o755)).unwrap();
        site.run("update p --yes", code)
    };
    for old in ["2.9.27", "2.18.6"] {
        assert_has(&update(old, 1), &[&format!("ansible-core {old} is too old; install version 2.19 or later")]);
        assert!(!site.sshd.path("got").exists());
    }
    update("2.19.0", 0);
    assert_eq!(site.sshd.read("got"), "ran\n");
}
