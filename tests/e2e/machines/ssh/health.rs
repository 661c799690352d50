//! A server's own check, and a check that runs on one.

use serde_json::json;

use super::Site;
use crate::support::{assert_has, each};

const MODULE: &str = r#"
components:
  my.service:
    inputs: {server: {entity: server}}
    health: {server: "${{ inputs.server }}", script: test ! -e down}
"#;

#[test]
fn a_server_is_healthy_while_it_answers_with_its_pinned_key() {
    let mut site = Site::new("ssh.server");
    site.write("library/my/module.yaml", MODULE);
    site.add("service", "my.service", json!({}));
    site.operate("update").ok();
    let logins = |site: &Site| site.sshd.log().matches("Accepted publickey").count();
    let before = logins(&site);
    assert_has(&site.run("health p web").ok().stdout, &["web  healthy"]);
    assert_eq!(logins(&site), before);

    std::fs::write(site.sshd.path("down"), "").unwrap();
    let units = site.run("health p --json").exits(1).json()["units"].take();
    assert_eq!(each(&units, "status"), ["service unhealthy", "web healthy"]);
    site.sshd.restart_with_new_host_key();
    assert_has(&site.run("health p web").exits(1).stdout, &["its host key has changed"]);
    site.sshd.stop();
    assert_has(&site.run("health p web").exits(1).stdout, &["SSH on 127.0.0.1:", "refused"]);
}
