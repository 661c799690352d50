//! Operations on one server that run side by side, or wait for their turn.

use serde_json::{Value, json};

use crate::support::{Lab, Server, assert_has, each, wait_for, wait_until};

fn on(kind: &str, key: &str, options: Value) -> Value {
    json!({"type": kind, "instanceIds": [key], "options": options})
}

/// `slow` and `quick` both stand on `base`, and the create of `slow` hangs.
fn beside_a_slow_one() -> (Lab, Server, String) {
    let mut lab = Lab::deployed("base");
    for key in ["slow", "quick"] {
        lab.set(key, json!({"inputs": {"after": ["base.token"]}}));
    }
    lab.fault("hold-slow");
    let server = lab.serve();
    let slow = server.launch("p", on("update", "slow", json!({})));
    wait_until("the write to be under way", || lab.exists("world/slow"));
    (lab, server, slow)
}

fn active(server: &Server) -> Vec<String> {
    let operations = server.state("p")["operations"].take();
    operations
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", it["type"], it["status"]).replace('"', ""))
        .collect()
}

#[test]
fn an_operation_on_other_units_runs_beside_a_slow_one_and_its_reviewed_plan_holds() {
    let (lab, server, slow) = beside_a_slow_one();
    let mut watcher = server.watch("p");
    let mut request = on("update", "quick", json!({}));
    let plan = server.post("/projects/p/plans", request.clone()).json(200);
    assert_eq!(plan["notes"], Value::Null);
    request["planId"] = plan["id"].clone();
    let quick = server.operate("p", request);
    assert_eq!(quick["status"], "succeeded");
    let state = server.state("p");
    assert_eq!(each(&state["instances"], "status"), ["base created", "quick created", "slow updating"]);
    assert_eq!(state["currentOperation"]["id"], slow);
    watcher.until_ended(quick["id"].as_str().unwrap());
    assert!(watcher.events("unit").any(|it| it["key"] == "quick" && it["operationId"] == quick["id"]));

    assert_has(&lab.run("forget p slow --yes").exits(2).stderr, &["busy", &slow, "needs slow"]);
    lab.run("forget p quick --yes").ok();
    lab.mend("hold-slow");
    assert_eq!(server.finished("p", &slow)["status"], "succeeded");
    assert_eq!(each(&server.state("p")["instances"], "status"), ["base created", "quick not_created", "slow created"]);
    lab.run("state check").ok();
}

#[test]
fn one_that_needs_a_held_or_shared_unit_is_busy_or_waits_and_is_checked_again() {
    let (mut lab, server, slow) = beside_a_slow_one();
    for request in [on("update", "slow", json!({})), on("refresh", "base", json!({})), on("destroy", "base", json!({}))]
    {
        assert_has(&server.post("/projects/p/operations", request).problem(409, "busy"), &[&slow, "`--wait`"]);
    }
    let queue = |kind, key| server.post("/projects/p/operations", on(kind, key, json!({"queue": true}))).json(202);
    let (refused, cancelled) = (queue("destroy", "base"), queue("refresh", "base"));
    let mut waiting = lab.start("update p --yes --wait");
    waiting.wait_to_print("is queued");
    assert_eq!(active(&server), ["update running", "destroy queued", "refresh queued", "update queued"]);
    assert_has(&lab.run("cancel p").exits(2).stderr, &["several operations", &slow]);
    let cancelled = cancelled["id"].as_str().unwrap();
    lab.run(&format!("cancel p {cancelled}")).ok();
    assert_eq!(server.finished("p", cancelled)["status"], "cancelled");

    lab.set("slow", json!({"protect": true}));
    lab.mend("hold-slow");
    assert_has(&waiting.wait().ok().stdout, &["quick: changed", "succeeded"]);
    let refused = server.finished("p", refused["id"].as_str().unwrap());
    assert_eq!(refused["status"], "failed");
    assert_has(refused["error"].as_str().unwrap(), &["slow is protected"]);
    assert_eq!(lab.writes(), ["create slow", "create quick"]);
}

#[test]
fn an_instance_that_waits_to_be_created_is_not_created_again_under_a_new_id() {
    let (mut lab, server, _) = beside_a_slow_one();
    lab.set("first", json!({}));
    lab.set("app", json!({"dependsOn": ["first"]}));
    lab.fault("hold-first");
    server.launch("p", on("update", "app", json!({})));
    lab.drop_instance("app");
    lab.set("web", json!({"movedFrom": "app"}));
    assert_has(
        &server.post("/projects/p/operations", on("update", "web", json!({}))).problem(409, "busy"),
        &["needs app"],
    );
    ["hold-first", "hold-slow"].iter().for_each(|fault| lab.mend(fault));
}

#[test]
fn each_of_two_overlapping_releases_is_rolled_back_by_itself() {
    let mut lab = Lab::deployed("a, b");
    lab.set("slow", json!({}));
    lab.fault("hold-slow");
    let server = lab.serve();
    lab.set("b", json!({"args": {"text": "new"}, "dependsOn": ["slow"]}));
    let slow = server.launch("p", on("update", "b", json!({})));
    lab.set("a", json!({"args": {"text": "new"}}));
    let quick = server.operate("p", on("update", "a", json!({})));
    lab.mend("hold-slow");
    assert_eq!(server.finished("p", &slow)["status"], "succeeded");

    lab.run(&format!("rollback p a --to {slow} --yes")).ok();
    assert_eq!([lab.read("world/a"), lab.read("world/b")].map(|it| it.contains("new")), [false, true]);
    lab.run(&format!("rollback p a --to {} --yes", quick["id"].as_str().unwrap())).ok();
    assert_has(&lab.read("world/a"), &["a:new"]);
}

#[test]
fn a_scheduled_refresh_gives_way_to_a_person() {
    let mut lab = Lab::new("a");
    let read = "while [ -e faults/hold-read ]; do touch reading; sleep 0.05; done; cat made 2>/dev/null || exit 3";
    let resource = json!({"type": "command.local", "with": {"create": "echo made | tee made", "read": read}});
    let module = json!({"version": 1, "components": {"slow.reader": {"resources": {"it": resource}}}});
    lab.write("library/reader/module.yaml", module.to_string());
    lab.set("reader", json!({"type": "slow.reader"}));
    lab.deploy();
    lab.fault("hold-read");
    lab.write(".env", "WIREBAY_REFRESH_EVERY=1s\n");
    let server = lab.serve();
    wait_until("the read to hang", || lab.exists("reading"));
    let refresh = wait_for("the refresh", || server.state("p")["currentOperation"]["id"].as_str().map(str::to_owned));

    lab.set("a", json!({"args": {"text": "new"}}));
    assert_eq!(server.operate("p", on("update", "a", json!({})))["status"], "succeeded");
    let refresh = server.finished("p", &refresh);
    assert_eq!(refresh["status"], "cancelled");
    assert_has(&refresh["notes"].to_string(), &["gave way"]);
}
