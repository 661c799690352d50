//! An update ends when its unit is healthy.

use rustix::process::Signal;
use serde_json::json;

use super::{MODULE, Site, deployed, history, workspace};
use crate::support::{assert_has, each, wait_until};

const USER: &str = "b: {type: my.app, inputs: {after: a.file}}";

#[test]
fn an_update_waits_for_health_before_its_dependents_start() {
    let site = Site::start();
    let lab = workspace(&[&site.instance(), "a: {type: my.app, dependsOn: [web]}"]);
    site.set_down(true);
    let server = lab.serve();
    let id = server.launch("p", json!({"type": "update"}));
    let waiting = "waiting until it is healthy: the status is 503, not 200";
    wait_until("the wait to show", || server.state("p")["instances"]["web"]["message"] == waiting);
    assert!(!lab.exists("apps/a"));
    site.set_down(false);
    assert_eq!(server.finished("p", &id)["status"], "succeeded");
    let instances = server.state("p")["instances"].take();
    assert!(["web", "a"].iter().all(|key| instances[key]["health"]["status"] == "healthy"), "{instances:#}");
}

#[test]
fn a_unit_that_stays_unhealthy_fails_and_the_next_update_checks_it_again() {
    let lab = workspace(&["a: {type: my.app}", USER]);
    lab.write("apps/a.down", "");
    for _ in 0..2 {
        let units = lab.run("update p --yes --json").exits(1).json()["units"].take();
        assert_eq!(each(&units, "outcome"), ["a failed", "b blocked"]);
        assert_has(units["a"]["error"].as_str().unwrap(), &["it is not healthy after 300ms", "version 1 is down"]);
    }
    let state = lab.run("status p --json").ok().json()["instances"]["a"].take();
    assert_eq!((&state["status"], &state["health"]["status"]), (&json!("error"), &json!("unhealthy")));
    assert_has(&lab.run("run p a look").ok().stdout, &["it runs 1"]);
    lab.remove("apps/a.down");
    assert_eq!(each(&lab.run("health p --json").ok().json()["units"], "status"), ["a healthy"]);
    assert_eq!(each(&lab.run("update p --yes --json").ok().json()["units"], "outcome"), ["a changed", "b changed"]);
}

#[test]
fn a_rollout_stops_at_the_batch_with_a_bad_copy() {
    let fleet = |versions: [&str; 6]| {
        let versions: serde_json::Map<_, _> =
            ('a'..='f').zip(versions).map(|(id, it)| (id.into(), it.into())).collect();
        format!("f: {}", json!({"type": "my.fleet", "args": {"versions": versions}}))
    };
    let lab = deployed(&[&fleet(["1"; 6])]);
    lab.blueprint("p", &[&fleet(["2", "2", "bad", "2", "2", "2"])]);
    let units = lab.run("update p --yes --json").exits(1).json()["units"].take();
    let of_copies = |read: &dyn Fn(String) -> String| Vec::from_iter(('a'..='f').map(|id| read(format!("f.web.{id}"))));
    let outcomes = of_copies(&|key| units[key]["outcome"].as_str().unwrap().to_owned());
    assert_eq!(outcomes, ["changed", "changed", "failed", "changed", "blocked", "blocked"]);
    assert_eq!(of_copies(&|key| lab.read(&format!("apps/{key}"))), ["2", "2", "bad", "2", "1", "1"]);
    // The check is of the version that runs, though that was never a success.
    assert_has(&lab.run("health p f.web.c").exits(1).stdout, &["version bad is down"]);
}

#[test]
fn a_version_that_was_never_healthy_is_rolled_back_and_is_no_success_to_go_back_to() {
    let lab = deployed(&["a: {type: my.app}", USER]);
    lab.run("set p a version=bad").ok();
    let operation = lab.run("update p --yes --rollback-on-failure --json").exits(1).json();
    assert_eq!(operation["units"]["a"]["rollback"]["outcome"], "changed");
    assert_eq!(lab.read("apps/a"), "1");
    assert_eq!(history(&lab.run("health p --json").ok().json(), "a"), ["healthy", "unhealthy", "healthy"]);

    lab.run("update p --yes").exits(1);
    lab.run("rollback p a --yes").ok();
    assert_eq!(lab.read("apps/a"), "1");
    lab.run("plan p --exit-code").ok();
}

#[test]
fn a_wait_that_is_cancelled_or_killed_leaves_the_update_unfinished() {
    let lab = deployed(&["a: {type: my.app}"]);
    lab.write("library/my/module.yaml", MODULE.replace("wait: 300ms", "wait: 10m"));
    lab.run("set p a version=bad").ok();
    for signal in [Signal::KILL, Signal::INT] {
        let earlier = lab.run("history p --json").ok().stdout;
        let mut update = lab.start("update p --yes");
        wait_until("the update to start", || lab.run("history p --json").ok().stdout != earlier);
        wait_until("the wait", || lab.run("logs p").stdout.contains("waiting until it is healthy"));
        update.signal(signal);
        assert_ne!(update.wait().code, Some(0));
        assert_eq!(lab.run("status p --json").ok().json()["instances"]["a"]["status"], "error");
        lab.run("plan p --exit-code").exits(3);
    }
    lab.run("state check").ok();
}
