//! Actions that a server runs by itself.

use std::collections::BTreeSet;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{declared, deployed};
use crate::{
    audit::told,
    servers::Postgres,
    support::{Process, Server, assert_has, wait_until},
};

/// The scheduled runs in history, newest first.
fn runs(server: &Server) -> Vec<Value> {
    let mut page = server.get("/projects/p/operations?limit=200").json(200);
    let mut operations: Vec<Value> = serde_json::from_value(page["operations"].take()).unwrap();
    operations.retain(|operation| operation["launchedBy"] == "schedule");
    operations
}

#[test]
fn two_servers_run_each_time_on_a_schedule_once() {
    let url = Postgres::shared().database();
    let workspace = declared(&["web: {type: t.service, schedule: {tick: '* * * * * *'}}"])
        .with_env("WIREBAY_STATE_TYPE", "postgres")
        .with_env("WIREBAY_DATABASE_URL", &url);
    workspace.run("update p --yes").ok();
    let server = workspace.serve();
    let mut second = workspace.command("serve --listen 127.0.0.1:0");
    second.env("WIREBAY_STATE_PATH", ".other");
    let mut second = Process::start(second, "");
    second.wait_to_print("Serving ");
    let earlier = workspace.trace().len();
    wait_until("three runs with both servers up", || workspace.trace().len() >= earlier + 3);

    workspace.blueprint("p", &["web: {type: t.service}"]);
    second.signal(Signal::TERM);
    second.wait().ok();
    let mut ended = Vec::new();
    wait_until("history to hold every run", || {
        ended = runs(&server);
        let has_ticked = |run: &&Value| run["units"]["web"]["outcome"] == "changed";
        ended.iter().all(|run| run["status"] != "running")
            && ended.iter().filter(has_ticked).count() == workspace.trace().len()
    });
    let times: BTreeSet<_> = ended.iter().map(|run| run["action"]["scheduledFor"].as_str().unwrap()).collect();
    assert_eq!(times.len(), ended.len(), "{ended:#?}");
    assert_has(
        &told(&server.get("/audit").json(200)).join("\n"),
        &["schedule done operation.launch p action tick of web"],
    );
}

#[test]
fn a_time_is_in_the_servers_zone_and_a_run_that_a_kill_cut_off_is_not_repeated() {
    let workspace = deployed(&["web: {type: t.service}"]).with_env("TZ", "<+0545>-5:45");
    let mut server = workspace.serve();
    let next_run = |server: &Server| {
        let actions = server.get("/projects/p/instances/web/actions").json(200);
        actions.as_array().unwrap().iter().find(|it| it["name"] == "hold").unwrap()["nextRun"].clone()
    };
    server.patch("/projects/p/instances/web", json!({"schedule": {"hold": "0 3 1 1 *"}})).json(200);
    assert!(next_run(&server).as_str().unwrap().ends_with("-12-31T21:15:00Z"));

    // It fits several seconds in a row, in case the server is slow to see it.
    let now = std::time::SystemTime::now().duration_since(std::time::UNIX_EPOCH).unwrap().as_secs();
    let seconds: Vec<_> = (now + 1..now + 6).map(|second| (second % 60).to_string()).collect();
    let line = format!("{} * * * * *", seconds.join(","));
    server.patch("/projects/p/instances/web", json!({"schedule": {"hold": line}})).json(200);
    wait_until("the run to start", || workspace.trace() == ["held"]);
    let cut_off = runs(&server).remove(0);
    server.process.signal(Signal::KILL);
    server.process.wait();
    wait_until("the script's processes to end", || workspace.processes().is_empty());

    workspace.write("go", "");
    let server = workspace.serve();
    assert_eq!(server.finished("p", cut_off["id"].as_str().unwrap())["status"], "interrupted");
    // The same run once more, as a second server would ask for it.
    let again = json!({"type": "action", "instanceIds": ["web"], "action": cut_off["action"]});
    server.post("/projects/p/operations", again).problem(409, "busy");
    let is_same_time = |run: &&Value| run["action"]["scheduledFor"] == cut_off["action"]["scheduledFor"];
    assert_eq!(runs(&server).iter().filter(is_same_time).count(), 1);
}

#[test]
fn a_schedule_outlasts_edits_passes_to_environments_and_outdates_nothing() {
    let workspace = deployed(&["web: {type: t.service}", "group: {type: t.group}"]);
    let server = workspace.serve();
    let (web, both) = ("/projects/p/instances/web", json!({"tick": "0 3 * * *", "greet": "@weekly"}));
    server.patch(web, json!({"schedule": both})).json(200);
    server.patch(web, json!({"name": "Web", "position": {"x": 1, "y": 2}})).json(200);
    assert_eq!(server.get(web).json(200)["schedule"], both);
    workspace.run("plan p --exit-code").ok();
    assert_has(&workspace.run("run p group.inner").ok().stdout, &["on `0 0 1 1 *`, next 2"]);

    workspace.write("projects/prod.yaml", "version: 1\nextends: p\n");
    let inherited = "/projects/prod/instances/web";
    server.patch(inherited, json!({"schedule": {"tick": "0 4 * * *"}})).json(200);
    assert!(!workspace.read("projects/prod.yaml").contains("weekly"));
    assert_eq!(server.get(inherited).json(200)["schedule"], json!({"tick": "0 4 * * *", "greet": "@weekly"}));
    server.patch(inherited, json!({"schedule": {"greet": null}})).json(200);
    assert_eq!(server.get(inherited).json(200)["schedule"], json!({"tick": "0 4 * * *"}));
    assert_eq!(server.get(web).json(200)["schedule"], both);
}

#[test]
fn an_editor_cannot_start_or_stop_an_action_through_its_schedule() {
    let workspace = deployed(&["web: {type: t.service, schedule: {tick: '@yearly'}}"]);
    let server = workspace.serve();
    let patch = |role: &str, body: Value| {
        let token =
            server.post("/tokens", json!({"name": format!("{role}{}", body.to_string().len()), "roles": {"p": role}}));
        let token = token.json(201)["secret"].as_str().unwrap().to_owned();
        server.send(server.anonymous("PATCH", "/api/v1/projects/p/instances/web").bearer_auth(token).json(&body))
    };
    let wipe = json!({"schedule": {"wipe": "@yearly"}});
    for body in [wipe.clone(), json!({"schedule": null})] {
        assert_has(&patch("editor", body).problem(403, "forbidden"), &["`schedule` of web", "the role operator"]);
    }
    patch("editor", json!({"name": "Web"})).json(200);
    patch("operator", wipe).json(200);
}

#[test]
fn a_read_only_run_that_hangs_is_not_joined_by_the_next() {
    let workspace =
        deployed(&["web: {type: t.service, schedule: {tail: '* * * * * *'}}"]).with_env("RUST_LOG", "debug");
    let mut server = workspace.serve();
    server.process.wait_to_print("last scheduled run has not ended");
    assert_eq!(runs(&server).len(), 1);
    workspace.write("go", "");
    wait_until("the next run", || workspace.trace().len() > 1);
}

#[test]
fn a_line_that_becomes_wrong_is_reported_and_the_old_one_goes_on() {
    let workspace = deployed(&["web: {type: t.service, schedule: {tick: '* * * * * *'}}"]);
    let mut server = workspace.serve();
    wait_until("a run", || !workspace.trace().is_empty());
    workspace.blueprint("p", &["web: {type: t.service, schedule: {tick: '* 99 * * * *'}}"]);
    server.process.wait_to_print("the cron line of the action `tick` of web is wrong");
    let earlier = workspace.trace().len();
    wait_until("two more runs", || workspace.trace().len() > earlier + 1);
    assert_has(&workspace.run("run p web").ok().stdout, &["on `* 99 * * * *`, which is wrong"]);
}
