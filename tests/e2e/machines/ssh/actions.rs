//! Actions on a server.

use std::path::Path;

use rustix::process::Signal;
use serde_json::json;

use super::Site;
use crate::{
    actions::is_in_arguments,
    support::{assert_has, wait_until},
};

const MODULE: &str = r#"
version: 1
components:
  t.app:
    inputs: {server: {entity: server}}
    secrets: {token: {}}
    actions:
      show:
        server: &server ${{ inputs.server }}
        env: &env {TOKEN: "${{ secrets.token }}"}
        script: printf %s "$TOKEN" >seen; echo "token $TOKEN over ${SSH_CONNECTION:+ssh}"
      hold: {server: *server, env: *env, script: &hold "sleep 1000 & echo $! >child; echo holding; wait"}
      hang: {server: *server, script: *hold, timeout: 2s}
"#;

const TOKEN: &str = "a-token-of-the-app-on-the-server";

fn site() -> Site {
    let mut site = Site::new("ssh.server");
    site.write("library/t/module.yaml", MODULE);
    site.add("app", "t.app", json!({}));
    site.run_with_input("secret set p app token", TOKEN).ok();
    site.operate("update").ok();
    site
}

fn wait_for_child_to_end(site: &Site) {
    let process = Path::new("/proc").join(site.sshd.read("child").trim()).join("cwd");
    wait_until("the script's child to end", || process.read_link().is_err());
}

#[test]
fn an_action_runs_on_its_server_and_no_process_outlasts_its_timeout_or_a_kill() {
    let site = site();
    assert_has(&site.run("run p app show").ok().stdout, &["token ", " over ssh"]);
    assert_eq!(site.sshd.read("seen"), TOKEN);
    site.assert_keeps(TOKEN);

    assert_has(&site.run("run p app hang").exits(1).stderr, &["timed out after 2s"]);
    wait_for_child_to_end(&site);

    let mut server = site.serve();
    let mut hold = site.start("run p app hold");
    hold.wait_to_print("holding");
    assert!(!is_in_arguments(TOKEN));
    server.process.signal(Signal::KILL);
    server.process.wait();
    wait_for_child_to_end(&site);
    assert_has(&hold.wait().exits(1).stderr, &["lost sight of operation"]);
}
