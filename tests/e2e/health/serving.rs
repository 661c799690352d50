//! A server's own checks.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Site, await_health, deployed, history, workspace};
use crate::{
    servers::Postgres,
    support::{Process, Server, Workspace, assert_has, wait_until},
    team::runners::start_runner,
};

#[test]
fn a_server_checks_what_nobody_watches_and_tells_of_each_change_once() {
    let site = Site::start();
    let lab = site.deployed();
    let mut server = lab.serve();
    site.traffic.lock().next.extend([200, 500, 200, 500, 200]);
    site.await_checks(7);
    assert_eq!(history(&server.get("/projects/p/health").json(200), "web"), ["healthy"]);
    assert_eq!(site.events(), [""; 0]);

    let mut watcher = server.watch("p");
    site.set_down(true);
    let notice = site.await_notice(0);
    assert_eq!((&notice["event"], &notice["project"]), (&json!("unhealthy"), &json!("p")));
    assert_eq!((&notice["units"], &notice["text"]), (&json!(["web"]), &json!("p: web became unhealthy")));
    watcher.until("the failure", |it| it.state["instances"]["web"]["health"]["status"] == "unhealthy");
    assert_eq!(watcher.state["instances"]["web"]["health"]["message"], "the status is 503, not 200");
    assert_eq!(watcher.statuses_of("web"), ["created"]);
    assert_has(&server.get("/metrics").text, &[r#"wirebay_units_health{project="p",health="unhealthy"} 1"#]);
    let totals = server.get("/workspace").json(200)["projects"][0]["health"].take();
    assert_eq!(totals, json!({"healthy": 0, "unhealthy": 1, "unknown": 0}));

    server.process.signal(Signal::TERM);
    server.process.wait().ok();
    let server = lab.serve();
    site.await_checks(3);
    site.set_down(false);
    await_health(&server, "web", "healthy");
    site.await_notice(1);
    assert_eq!(site.events(), ["unhealthy", "recovered"]);
    assert_eq!(history(&server.get("/projects/p/health").json(200), "web"), ["healthy", "unhealthy", "healthy"]);
    assert_eq!(server.get("/projects/p/operations").json(200)["operations"].as_array().unwrap().len(), 1);
}

#[test]
fn with_the_secrets_locked_health_is_unknown_and_a_viewer_sees_the_last_result() {
    let lab = deployed(&["a: {type: my.app}"]);
    lab.write("library/my/module.yaml", super::MODULE.replace("every: 100ms", "every: 100d"));
    let server = lab.serve();
    lab.write("apps/a.down", "");
    lab.run("health p").exits(1);
    let token = server.post("/tokens", json!({"name": "eve", "roles": {"p": "viewer"}})).json(201);
    let mut as_viewer = lab.command("health p a");
    as_viewer.env("WIREBAY_TOKEN", token["secret"].as_str().unwrap());
    assert_has(&Process::start(as_viewer, "").wait().exits(1).stdout, &["version 1 is down", "the last results"]);

    lab.run_with_input("identity passphrase", "open sesame\n").ok();
    let mut watcher = server.watch("p");
    lab.run("identity lock").ok();
    watcher.until("the lock", |it| it.state["instances"]["a"]["health"]["status"] == "unknown");
    let report = lab.run("health p --json").ok().json();
    assert_eq!((&report["locked"], &report["units"]["a"]["status"]), (&json!(true), &json!("unknown")));
    assert_has(report["units"]["a"]["message"].as_str().unwrap(), &["locked"]);
    lab.run_with_input("identity unlock", "open sesame").ok();
    watcher.until("the last result", |it| it.state["instances"]["a"]["health"]["status"] == "unhealthy");
}

#[test]
fn a_check_runs_on_the_units_runner_and_is_unknown_while_that_is_away() {
    let lab = workspace(&["a: {type: my.app, runner: edge}"]);
    let server = lab.serve();
    let token = server.post("/tokens", json!({"name": "edge", "runner": "edge"})).json(201);
    let there = Workspace::empty().with_env("WIREBAY_URL", &server.url);
    let there = there.with_env("WIREBAY_TOKEN", token["secret"].as_str().unwrap());
    let runner = start_runner(&there);
    there.write("apps/a.down", "");
    assert_has(&lab.run("update p --yes").exits(1).stdout, &["it is not healthy after"]);
    there.remove("apps/a.down");
    await_health(&server, "a", "healthy");
    there.write("apps/a.down", "");
    await_health(&server, "a", "unhealthy");
    drop(runner);
    let health = await_health(&server, "a", "unknown");
    assert_has(health["message"].as_str().unwrap(), &["the runner `edge` is not connected"]);
}

#[test]
fn of_two_servers_one_checks_both_show_the_result_and_the_other_takes_over() {
    let site = Site::start();
    let lab = workspace(&[&site.instance()])
        .with_env("WIREBAY_STATE_TYPE", "postgres")
        .with_env("WIREBAY_DATABASE_URL", &Postgres::shared().database())
        .with_env("WIREBAY_TOKEN", "a-token-that-both-servers-have-0123456789")
        .with_env("WIREBAY_WEBHOOK_URL", &format!("{}/hook", site.url));
    lab.run("update p --yes").ok();
    let mut first = lab.serve();
    site.await_checks(1);
    let mut command = lab.command("serve --listen 127.0.0.1:0");
    command.env("WIREBAY_STATE_PATH", ".other");
    let mut second = Server::around(&lab, Process::start(command, ""));
    let address: Value = serde_json::from_str(&lab.read(".other/server.json")).unwrap();
    second.url = address["url"].as_str().unwrap().to_owned();

    let (start, mut watcher) = (std::time::Instant::now(), second.watch("p"));
    site.await_checks(12);
    assert!(start.elapsed().as_millis() >= 1000, "twelve checks of one server take eleven intervals");
    site.set_down(true);
    watcher.until("the failure", |it| it.state["instances"]["web"]["health"]["status"] == "unhealthy");
    assert_eq!(await_health(&first, "web", "unhealthy"), watcher.state["instances"]["web"]["health"]);
    site.await_notice(0);

    first.process.signal(Signal::TERM);
    first.process.wait().ok();
    site.await_checks(3);
    site.set_down(false);
    watcher.until("the recovery", |it| it.state["instances"]["web"]["health"]["status"] == "healthy");
    wait_until("the second notice", || site.events().len() > 1);
    assert_eq!(site.events(), ["unhealthy", "recovered"]);
}
