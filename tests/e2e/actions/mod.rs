//! Actions: run by hand, on a schedule, and before a delete.

mod bad_input;
mod before;
mod schedule;

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use crate::{
    audit::told,
    support::{Workspace, assert_has, each, files, wait_until},
};

pub(crate) const MODULE: &str = include_str!("module.yaml");

/// The project `p`.
fn declared(instances: &[&str]) -> Workspace {
    let workspace = Workspace::empty();
    workspace.write("library/t/module.yaml", MODULE);
    workspace.blueprint("p", instances);
    workspace
}

#[track_caller]
fn deployed(instances: &[&str]) -> Workspace {
    let workspace = declared(instances);
    workspace.run("update p --yes").ok();
    workspace
}

/// Whether any process on this machine has the text among its arguments.
pub(crate) fn is_in_arguments(text: &str) -> bool {
    let all = fs::read_dir("/proc").unwrap().flatten().filter_map(|it| fs::read(it.path().join("cmdline")).ok());
    all.into_iter().any(|arguments| String::from_utf8_lossy(&arguments).contains(text))
}

#[test]
fn an_action_sees_what_was_applied_with_todays_secrets_and_shows_none() {
    let workspace = declared(&["web: {type: t.service}"]);
    workspace.run_with_input("secret set p web password", "the-old-password").ok();
    workspace.run("update p --yes").ok();
    assert_has(&workspace.run("run p web").ok().stdout, &["greet", "Say hello", "[name] [times]", "asks first"]);
    let listed = workspace.run("run p web --json").ok().json();
    assert_eq!((&listed[0]["name"], &listed[0]["args"]["code"]["secret"]), (&json!("greet"), &json!(true)));

    workspace.write("library/t/module.yaml", MODULE.replace("hello $NAME", "hi $NAME"));
    workspace.run("plan p --exit-code").ok();
    workspace.blueprint("p", &["web: {type: t.service, args: {text: unapplied}}"]);
    workspace.run_with_input("secret set p web password", "the-new-password").ok();
    let ran = workspace.run("run p web greet name=$(id);a=b times=21 tags=[x,y] code=the-secret-code").ok();
    assert_has(&ran.stdout, &["hi $(id);a=b 42 x+y first\n", "with "]);
    assert_has(&ran.stderr, &["The action greet of web succeeded"]);
    assert_eq!(workspace.read("seen"), "the-new-passwordthe-secret-code");

    let history = workspace.run("history p web --json").ok();
    let args = json!({"name": "$(id);a=b", "times": 21, "tags": ["x", "y"], "code": {"$secret": true}});
    assert_eq!(history.json()["operations"][0]["action"], json!({"name": "greet", "args": args}));
    let stored = files(&workspace.path(".wirebay")).into_values().map(|it| String::from_utf8_lossy(&it).into_owned());
    for text in stored.chain([ran.stdout, ran.stderr, history.stdout, workspace.run("logs p").ok().stdout]) {
        assert!(!text.contains("the-new-password") && !text.contains("the-secret-code"));
    }
    workspace.run("plan p --exit-code").exits(3);
}

#[test]
fn a_failure_or_a_hang_exits_1_and_leaves_the_unit_as_it_was() {
    let workspace = deployed(&["web: {type: t.service}"]);
    let failed = workspace.run("run p web fail --json").exits(1);
    assert_eq!((&failed.json()["type"], &failed.json()["status"]), (&json!("action"), &json!("failed")));
    assert_has(&failed.stderr, &["oh no", "the fail script failed with exit status 7"]);
    assert_has(&workspace.run("run p web hang").exits(1).stderr, &["`hang` timed out after 300ms"]);
    wait_until("the script's processes to end", || workspace.processes().is_empty());
    assert_eq!(each(&workspace.run("status p --json").ok().json()["instances"], "status"), ["web created"]);
    workspace.run("plan p --exit-code").ok();
}

#[test]
fn an_action_with_confirm_asks_or_needs_yes() {
    let workspace = deployed(&["web: {type: t.service}"]);
    assert_has(&workspace.run("run p web wipe").exits(2).stderr, &["--yes"]);
    let mut asking = workspace.start_on_terminal("run p web wipe");
    asking.reply("Run `wipe` on web?", "n\n");
    asking.wait().exits(2);
    assert!(!workspace.exists("wiped"));
    workspace.run("run p web wipe --yes").ok();
    assert!(workspace.exists("wiped"));
}

#[test]
fn one_that_finishes_after_a_first_cancel_has_succeeded() {
    let workspace = deployed(&["web: {type: t.service}"]);
    let server = workspace.serve();
    let id = server.launch("p", json!({"type": "action", "instanceIds": ["web"], "action": {"name": "hold"}}));
    wait_until("it to start", || workspace.trace() == ["held"]);
    workspace.run("cancel p").ok();
    workspace.write("go", "");
    assert_eq!(server.finished("p", &id)["status"], "succeeded");
}

#[test]
fn output_is_live_through_a_server_and_a_cancel_ends_a_read_at_once_and_a_write_the_second_time() {
    let workspace = deployed(&["web: {type: t.service}"]);
    let server = workspace.serve();
    let mut tail = workspace.start("run p web tail");
    tail.wait_to_print("holding");
    assert_eq!(server.state("p")["instances"]["web"]["status"], "created");
    tail.signal(Signal::INT);
    assert_has(&tail.wait().exits(1).stderr, &["was cancelled"]);

    let mut hold = workspace.start("run p web hold");
    hold.wait_to_print("holding");
    assert_eq!(server.state("p")["instances"]["web"]["message"], "running hold");
    server.post("/projects/p/operations", json!({"type": "destroy", "instanceIds": ["web"]})).problem(409, "busy");
    hold.signal(Signal::INT);
    hold.wait_to_print("again to kill it");
    assert!(!workspace.processes().is_empty());
    hold.signal(Signal::INT);
    hold.wait().exits(1);
    wait_until("the script's processes to end", || workspace.processes().is_empty());
    let audit = told(&server.get("/audit").json(200)).join("\n");
    assert_has(&audit, &["operation.launch p action tail of web 2", "operation.launch p action hold of web 2"]);
}

#[test]
fn a_read_only_action_runs_beside_an_update_of_its_unit_and_another_waits_for_its_turn() {
    let workspace = deployed(&["web: {type: t.service}"]);
    let server = workspace.serve();
    let action = |name: &str| json!({"type": "action", "instanceIds": ["web"], "action": {"name": name}});
    let tail = server.launch("p", action("tail"));
    wait_until("the action to start", || workspace.trace() == ["held"]);
    server.patch("/projects/p/instances/web", json!({"args": {"text": "second"}})).json(200);
    assert_eq!(each(&server.operate("p", json!({"type": "update"}))["units"], "outcome"), ["web changed"]);

    server.launch("p", action("hold"));
    assert_has(&workspace.run("run p web greet").exits(2).stderr, &["--wait"]);
    let mut waiting = workspace.start("run p web greet --wait");
    waiting.wait_to_print("is queued");
    workspace.write("go", "");
    assert_has(&waiting.wait().ok().stdout, &["hello world 2  second"]);
    assert_eq!(server.finished("p", &tail)["status"], "succeeded");
    let state = server.state("p")["instances"]["web"].take();
    assert_eq!((&state["status"], &state["outdated"]), (&json!("created"), &json!([])));
}

#[test]
fn a_kill_in_mid_action_leaves_no_process_and_nothing_runs_it_again() {
    let workspace = deployed(&["web: {type: t.service}"]);
    let mut server = workspace.serve();
    let word = format!("a-value-of-{}", server.process.id().as_raw_nonzero());
    let action = json!({"name": "hold", "args": {"word": word}});
    let id = server.launch("p", json!({"type": "action", "instanceIds": ["web"], "action": action}));
    wait_until("the action to start", || workspace.trace() == ["held"]);
    assert!(!is_in_arguments(&word));
    server.process.signal(Signal::KILL);
    server.process.wait();
    wait_until("the script's processes to end", || workspace.processes().is_empty());

    let server = workspace.serve();
    assert_eq!(server.finished("p", &id)["status"], "interrupted");
    assert_eq!(server.operate("p", json!({"type": "update"}))["status"], "succeeded");
    assert_eq!(each(&server.state("p")["instances"], "status"), ["web created"]);
    assert_eq!(workspace.trace(), ["held"]);
}
