//! What the person who runs a server relies on.

pub(super) mod receiver;

use jiff::{SignedDuration, Timestamp};
use receiver::Receiver;
use rustix::process::Signal;
use serde_json::{Value, json};
use sqlx::{ConnectOptions, sqlite::SqliteConnectOptions};

use crate::{
    servers::Postgres,
    support::{Ran, Server, Workspace, assert_has, each, wait_for, wait_until},
    vault::{self, PASSWORD},
};

const STEP: &str = "a: {type: lab.step}";

/// The project `p`, deployed.
pub(super) fn deployed(lab: Workspace, instances: &[&str]) -> Workspace {
    lab.blueprint("p", instances);
    lab.run("update p --yes").ok();
    lab
}

pub(super) fn stop(server: &mut Server) -> Ran {
    server.process.signal(Signal::TERM);
    server.process.wait().ok()
}

fn health(server: &Server) -> u16 {
    server.send(server.anonymous("GET", "/healthz")).status
}

/// Those that the schedule launched and that have ended, oldest first.
pub(super) fn scheduled(server: &Server, project: &str) -> Vec<Value> {
    let page = server.get(&format!("/projects/{project}/operations?limit=200")).json(200);
    let operations = page["operations"].as_array().unwrap().iter().rev();
    operations.filter(|it| it["launchedBy"] == "schedule" && it["status"] != "running").cloned().collect()
}

fn await_more_refreshes(server: &Server, more: usize) {
    let wanted = scheduled(server, "p").len() + more;
    wait_until("more refreshes", || scheduled(server, "p").len() >= wanted);
}

/// Makes all of a project's history happen in 2001.
fn backdate(lab: &Workspace, project: &str) {
    let sql = "UPDATE operations SET body = json_set(body, '$.startedAt', ?1, '$.finishedAt', ?1) WHERE project = ?2";
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut db = SqliteConnectOptions::new().filename(lab.path(".wirebay/state.db")).connect().await.unwrap();
        sqlx::query(sql).bind("2001-01-01T00:00:00Z").bind(project).execute(&mut db).await.unwrap();
        sqlx::Connection::close(db).await.unwrap();
    });
}

#[test]
fn health_follows_the_database_and_does_not_say_where_it_is() {
    let postgres = Postgres::shared();
    let url = postgres.database();
    let lab = Workspace::lab().with_env("WIREBAY_STATE_TYPE", "postgres").with_env("WIREBAY_DATABASE_URL", &url);
    let server = lab.serve();
    assert_eq!(health(&server), 200);

    let name = url.rsplit('/').next().unwrap();
    postgres.sql(&format!("alter database {name} allow_connections false"));
    postgres.sql(&format!("select pg_terminate_backend(pid, 10000) from pg_stat_activity where datname = '{name}'"));
    let detail = server.send(server.anonymous("GET", "/healthz")).problem(503, "unavailable");
    assert_eq!(detail, "state cannot be reached; see the server's log");
    assert_has(&server.get("/metrics").text, &["\nwirebay_projects_readable 0\n"]);
    assert!(server.process.stderr().contains("unhealthy") && !server.process.stderr().contains("db-password"));

    postgres.sql(&format!("alter database {name} allow_connections true"));
    wait_until("it to be healthy again", || health(&server) == 200);
}

#[test]
fn sigterm_records_the_write_in_flight_closes_sockets_and_exits_with_0() {
    let lab = Workspace::lab();
    lab.blueprint("p", &[STEP, "b: {type: lab.step, inputs: {after: [a.token]}}"]);
    lab.write("faults/hold-a", "");
    let mut server = lab.serve();
    let mut watcher = server.watch("p");
    let id = server.launch("p", json!({"type": "update"}));
    wait_until("the create to start", || lab.exists("world/a"));
    assert_eq!(health(&server), 200);

    server.process.signal(Signal::TERM);
    wait_until("it to say that it is stopping", || health(&server) == 503);
    server.post("/projects/diamond/operations", json!({"type": "update"})).problem(503, "unavailable");
    lab.remove("faults/hold-a");
    assert_eq!(each(&watcher.until_ended(&id)["units"], "outcome"), ["a changed", "b cancelled"]);
    assert_eq!(watcher.until_closed(), "the server is stopping");
    server.process.wait().ok();

    assert_eq!(lab.run("history p --json").ok().json()["operations"][0]["status"], "cancelled");
    lab.run("update p --yes").ok();
    assert_eq!(lab.trace(), ["create a", "create b"]);
}

#[test]
fn metrics_count_what_happens_and_no_request_adds_a_label() {
    let lab = Workspace::lab();
    lab.blueprint("p", &["fan: {type: lab.fan, args: {names: [x]}}", STEP]);
    lab.write("faults/hold-a", "");
    let server = lab.serve();
    let shows = |lines: &[&str]| {
        let text = server.get("/metrics").text;
        lines.iter().for_each(|line| assert_has(&text, &[&format!("\nwirebay_{line}\n")]));
    };
    let watcher = server.watch("p");
    let id = server.launch("p", json!({"type": "update"}));
    wait_until("the create to start", || lab.exists("world/a"));
    shows(&["operations_running 1", "watchers 1", "runners_connected 0", "projects_readable 1"]);
    lab.remove("faults/hold-a");
    server.finished("p", &id);
    lab.write("faults/read-a", "");
    lab.remove("world/fan.hub");
    server.operate("p", json!({"type": "refresh"}));
    server.get("/projects/made-up/state").json(404);
    server.get("/made-up").json(404);
    server.send(server.anonymous("GET", "/made-up"));
    server.send(server.anonymous("made-up", "/healthz")).json(405);
    server.send(server.anonymous("GET", "/api/v1/metrics")).json(401);
    shows(&[
        "operations_running 0",
        r#"operations_total{type="update",outcome="succeeded"} 1"#,
        r#"operations_total{type="refresh",outcome="failed"} 1"#,
        r#"operations_total{type="destroy",outcome="failed"} 0"#,
        r#"operation_duration_seconds_count{type="update"} 1"#,
        r#"units{project="p",status="error"} 1"#,
        r#"units{project="p",status="updating"} 0"#,
        r#"units_drifted{project="p"} 1"#,
        r#"http_requests_total{method="POST",route="/api/v1/projects/{project}/operations",status="202"} 2"#,
        r#"http_requests_total{method="GET",route="/api/v1/projects/{project}/state",status="404"} 1"#,
        r#"http_requests_total{method="GET",route="/api/v1/metrics",status="401"} 1"#,
    ]);
    let text = server.get("/metrics").text;
    assert!(!text.contains("made-up") && text.ends_with("# EOF\n"), "{text}");
    let units = text.lines().filter(|line| line.starts_with(r#"wirebay_units{project="p""#));
    assert_eq!(units.map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap()).sum::<u32>(), 3);
    drop(watcher);
    wait_until("the watcher to go", || server.get("/metrics").text.contains("\nwirebay_watchers 0\n"));

    for (name, project, status) in [("all", "*", 200), ("one", "p", 403)] {
        let token = server.post("/tokens", json!({"name": name, "roles": {project: "viewer"}})).json(201);
        let scrape = server.anonymous("GET", "/api/v1/metrics").bearer_auth(token["secret"].as_str().unwrap());
        assert_eq!(server.send(scrape).status, status);
    }
}

#[test]
fn json_logs_are_an_object_a_line_and_hold_no_token_or_secret_at_any_level() {
    let lab = vault::workspace().with_env("WIREBAY_LOG_FORMAT", "json").with_env("RUST_LOG", "trace");
    let mut server = lab.serve();
    let _watcher = server.watch("vault");
    let token = server.post("/tokens", json!({"name": "ci", "roles": {"vault": "admin"}})).json(201);
    let token = token["secret"].as_str().unwrap();
    let request = json!({"type": "update", "answers": {"db": {"secrets.password": PASSWORD}}});
    let launch = server.anonymous("POST", "/api/v1/projects/vault/operations").bearer_auth(token).json(&request);
    let id = server.send(launch).json(202)["id"].take();
    server.finished("vault", id.as_str().unwrap());
    server.send(server.anonymous("GET", &format!("/?token={}", server.token)));
    server.delete(&format!("/projects/{token}")).json(404);
    let second = lab.run("serve --listen 127.0.0.1:0").exits(2);
    let ran = stop(&mut server);

    assert_eq!(ran.stdout, "");
    for secret in [&server.token, token, PASSWORD] {
        assert!(!ran.stderr.contains(secret), "{}", ran.stderr);
    }
    let parse = |line: &str| serde_json::from_str::<Value>(line).expect(line);
    let lines: Vec<_> = ran.stderr.lines().map(parse).collect();
    assert!(lines.iter().all(|it| it["timestamp"].is_string() && it["level"].is_string() && it["message"].is_string()));
    let by_ci = |message| lines.iter().find(|it| it["message"] == message && it["caller"] == "ci").expect(message);
    let ended = by_ci("operation ended");
    assert_eq!(
        [&ended["project"], &ended["operation"], &ended["outcome"]],
        [&json!("vault"), &id, &json!("succeeded")]
    );
    assert_eq!([&by_ci("request")["project"], &by_ci("request")["status"]], [&json!("vault"), &json!(202)]);
    assert_has(parse(&second.stderr)["message"].as_str().unwrap(), &["already has a server"]);
}

#[test]
fn a_server_drops_old_logs_and_keeps_their_operations() {
    let lab = Workspace::lab();
    lab.write("faults/create-a", "");
    let [old, new] = ["old", "new"].map(|project| {
        lab.blueprint(project, &[STEP]);
        let id = lab.run(&format!("update {project} --yes --json")).exits(1).json()["id"].take();
        // A unit's last run is kept whatever its age.
        lab.run(&format!("update {project} --yes")).exits(1);
        format!("/projects/{project}/operations/{}", id.as_str().unwrap())
    });
    backdate(&lab, "old");
    let mut server = lab.serve();
    server.process.wait_to_print("dropped the logs");
    assert_eq!(server.get(&format!("{old}/logs")).json(200)["lines"], json!([]));
    assert_eq!(server.get(&old).json(200)["status"], "failed");
    assert_has(&server.get(&format!("{new}/logs")).text, &["told to fail"]);
}

#[test]
fn history_says_which_projects_are_due_across_restarts() {
    let lab = Workspace::lab().with_env("WIREBAY_REFRESH_EVERY", "1h,seldom=36500d,typo=1d");
    let projects = ["destroyed", "fresh", "overdue", "seldom", "z"];
    for project in projects {
        lab.blueprint(project, &[&format!("{project}: {{type: lab.note}}")]);
        lab.run(&format!("update {project} --yes")).ok();
    }
    lab.run("destroy destroyed --all --yes").ok();
    ["destroyed", "overdue", "seldom"].into_iter().for_each(|project| backdate(&lab, project));
    lab.run("update overdue --yes").ok();
    for start in 1..=2 {
        // Projects are taken by name, so all the others have had their turn once this one has.
        backdate(&lab, "z");
        let mut server = lab.serve();
        wait_until("the refreshes", || {
            scheduled(&server, "z").len() == start && scheduled(&server, "overdue").len() == 1
        });
        assert_has(&stop(&mut server).stderr, &["typo, and there is no such project"]);
        let refreshes = projects.map(|it| lab.run(&format!("history {it} --json")).stdout.matches("schedule").count());
        assert_eq!(refreshes, [0, 0, 1, 0, start]);
    }
}

#[test]
fn a_busy_project_is_refreshed_later() {
    let lab = deployed(Workspace::lab(), &[STEP]).with_env("WIREBAY_REFRESH_EVERY", "p=100ms");
    let lab = lab.with_env("RUST_LOG", "debug");
    lab.blueprint("p", &[STEP, "b: {type: lab.step}"]);
    lab.write("faults/hold-b", "");
    let mut update = lab.start("update p --yes");
    wait_until("the create to start", || lab.exists("world/b"));
    let mut server = lab.serve();
    server.process.wait_to_print("the scheduled refresh waits");
    lab.remove("faults/hold-b");
    update.wait().ok();
    let refresh = wait_for("the refresh", || scheduled(&server, "p").pop());
    assert_eq!([&refresh["status"], &refresh["options"]["ask"]], [&json!("succeeded"), &json!(false)]);
    assert_eq!(each(&refresh["units"], "outcome"), ["a unchanged", "b unchanged"]);
}

#[test]
fn two_servers_keep_one_schedule_and_tell_of_each_drift_once() {
    let (receiver, url) = (Receiver::start(&[]), Postgres::shared().database());
    let settings = [
        ("WIREBAY_STATE_TYPE", "postgres"),
        ("WIREBAY_DATABASE_URL", url.as_str()),
        ("WIREBAY_WEBHOOK_URL", receiver.url.as_str()),
        ("WIREBAY_REFRESH_EVERY", "300ms"),
    ];
    let lab = settings.into_iter().fold(Workspace::lab(), |lab, (name, value)| lab.with_env(name, value));
    let lab = deployed(lab, &[STEP, "b: {type: lab.step}"]);
    let mut other = lab.command("serve --listen 127.0.0.1:0");
    other.env("WIREBAY_STATE_PATH", ".other");
    let mut other = crate::support::Process::start(other, "");
    other.wait_to_print("Serving ");
    let mut server = lab.serve();

    lab.write("world/a", "changed-by-hand\n");
    let notice = receiver.nth(0);
    assert_eq!(
        [&notice["event"], &notice["project"], &notice["launchedBy"], &notice["units"]],
        [&json!("drift"), &json!("p"), &json!("schedule"), &json!(["a"])]
    );
    assert!(!notice.to_string().contains("changed-by-hand"));
    await_more_refreshes(&server, 3);
    lab.remove("world/b");
    assert_eq!(receiver.nth(1)["units"], json!(["b"]));
    await_more_refreshes(&server, 2);

    let time = |operation: &Value, field: &str| operation[field].as_str().unwrap().parse::<Timestamp>().unwrap();
    for pair in scheduled(&server, "p").windows(2) {
        let gap = time(&pair[1], "startedAt").duration_since(time(&pair[0], "finishedAt"));
        assert!(gap >= SignedDuration::from_millis(300), "{pair:?}");
    }
    other.signal(Signal::TERM);
    other.wait().ok();
    stop(&mut server);
    assert_eq!(receiver.bodies().len(), 2);
}

#[test]
fn a_notice_of_failure_is_tried_again_even_through_a_stop_and_its_url_is_never_logged() {
    let receiver = Receiver::start(&[404, 503]);
    let lab = Workspace::lab().with_env("WIREBAY_WEBHOOK_URL", &receiver.url).with_env("RUST_LOG", "trace");
    lab.write("faults/create-top", "");
    let mut server = lab.serve();
    server.operate("diamond", json!({"type": "update"}));
    server.process.wait_to_print("was not told: it answered 404");
    let failed = server.operate("diamond", json!({"type": "update"}));
    let ran = stop(&mut server);

    let [refused, first, second] = receiver.bodies().try_into().unwrap();
    assert_eq!(first, second);
    assert_ne!(first["id"], refused["id"]);
    assert_eq!(
        [&first["event"], &first["operation"], &first["type"], &first["launchedBy"], &first["units"]],
        [&json!("failure"), &failed["id"], &json!("update"), &json!("owner"), &json!(["top"])]
    );
    assert!(!first.to_string().contains("told to fail"));
    assert!(!ran.stderr.contains(receiver::SECRET), "{}", ran.stderr);
}

#[test]
fn a_webhook_that_cannot_be_reached_is_named_by_its_host_alone() {
    let receiver = Receiver::start(&[]);
    let lab = Workspace::lab().with_env("WIREBAY_WEBHOOK_URL", &receiver.url.replace("//", "//user:hunter2@"));
    drop(receiver);
    lab.write("faults/create-top", "");
    let mut server = lab.serve();
    server.operate("diamond", json!({"type": "update"}));
    server.process.wait_to_print("will be tried again");
    let log = server.process.stderr();
    assert!(log.contains("at 127.0.0.1:") && !log.contains("hunter2") && !log.contains(receiver::SECRET), "{log}");
}

#[test]
fn a_scheduled_refresh_that_cannot_start_is_told_and_runs_once_it_can() {
    let receiver = Receiver::start(&[]);
    let lab = deployed(Workspace::lab(), &[STEP]).with_env("WIREBAY_REFRESH_EVERY", "100ms");
    let lab = lab.with_env("WIREBAY_WEBHOOK_URL", &receiver.url);
    let (identity, aside) = (lab.config_home().join("wirebay/identity.txt"), lab.path("aside"));
    std::fs::rename(&identity, &aside).unwrap();
    let mut server = lab.serve();
    assert_eq!([&receiver.nth(0)["event"], &receiver.nth(0)["project"]], ["refused", "p"]);
    std::fs::rename(&aside, &identity).unwrap();
    await_more_refreshes(&server, 1);
    assert_has(&stop(&mut server).stderr, &["cannot start", "identity"]);
    assert_eq!(receiver.bodies().len(), 1);
}

#[test]
fn a_scheduled_action_that_cannot_start_is_told_once_and_runs_once_it_can() {
    let receiver = Receiver::start(&[]);
    let lab = Workspace::empty();
    lab.write("library/t/module.yaml", crate::actions::MODULE);
    let lab = deployed(lab, &["web: {type: t.service, schedule: {tick: '* * * * * *'}}"]);
    let lab = lab.with_env("WIREBAY_WEBHOOK_URL", &receiver.url);
    let (identity, aside) = (lab.config_home().join("wirebay/identity.txt"), lab.path("aside"));
    std::fs::rename(&identity, &aside).unwrap();
    let mut server = lab.serve();
    let notice = receiver.nth(0);
    assert_eq!(json!([notice["event"], notice["type"], notice["units"]]), json!(["refused", "action", ["web"]]));
    std::fs::rename(&aside, &identity).unwrap();
    wait_until("the action to run", || !lab.trace().is_empty());
    assert_has(&stop(&mut server).stderr, &["the scheduled action `tick` of web cannot start"]);
    assert_eq!(receiver.bodies().len(), 1);
}

#[test]
fn a_time_without_a_unit_and_a_url_with_more_than_an_address_are_refused() {
    for (name, value, advice) in [
        ("WIREBAY_REFRESH_EVERY", "5", "such as 1h"),
        ("WIREBAY_LOG_RETENTION", "90", "90d"),
        ("WIREBAY_URL", "http://127.0.0.1:1/api/v1/", "address alone"),
        ("WIREBAY_URL", "http://127.0.0.1:1/?token=abc", "address alone"),
    ] {
        assert_has(&Workspace::empty().with_env(name, value).run("validate").exits(2).stderr, &[name, advice]);
    }
}
