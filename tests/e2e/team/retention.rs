//! History and the audit log stay bounded, and keep what is still needed.

use serde_json::{Value, json};

use super::{running::stop, storage::Storage};
use crate::support::{Workspace, assert_has, wait_until};

const YEAR: &str = "WITH RECURSIVE hours (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM hours WHERE n < 8760)";
const LONG_AGO: &str = "2001-01-01T00:00:00Z";

fn audit_entry(name: &str, action: &str, outcome: &str) -> Value {
    json!({"time": LONG_AGO, "name": name, "action": action, "project": "p", "outcome": outcome})
}

/// A year of hourly refreshes, each with a unit, a line of log and a list of units, and as many denials.
fn add_a_year(storage: &Storage, lab: &Workspace) {
    let refresh = json!({
        "id": "ID", "type": "refresh", "instanceIds": [], "options": {}, "launchedBy": "schedule", "units": {},
        "startedAt": LONG_AGO, "finishedAt": LONG_AGO, "status": "succeeded", "unitList": "ID",
    });
    let line = match storage {
        Storage::Sqlite => format!("'{LONG_AGO}', 'a', NULL, 'read'"),
        Storage::Postgres(_) => "'a', '{}'".to_owned(),
    };
    let [denial, routine] = [audit_entry("probe", "metrics.read", "denied"), audit_entry("schedule", "any", "done")];
    for insert in [
        format!(
            "$operations (project, id, status, body) SELECT 'p', 'h' || n, 'succeeded', replace('{refresh}', 'ID', 'h' || n)"
        ),
        r#"$operation_units (project, operation, key, body) SELECT 'p', 'h' || n, 'a', '{"outcome":"unchanged"}'"#
            .into(),
        format!("$logs SELECT 'p', 'h' || n, 0, {line}"),
        r#"$deployments SELECT 'p', 'units', 'h' || n, '', '["a","b"]'"#.into(),
        format!("$audit (project, body) SELECT 'p', '{denial}'"),
        format!("$audit (project, body) SELECT 'p', '{routine}'"),
    ] {
        storage.sql(lab, &format!("{YEAR} INSERT INTO {insert} FROM hours"));
    }
}

fn assert_bounded(storage: Storage) {
    let lab = storage.of(Workspace::lab()).with_env("WIREBAY_LOG_RETENTION", "off");
    let run = |line: &str| lab.run(&format!("{line} --yes --json")).json()["id"].as_str().unwrap().to_owned();
    let release = |text: &str| {
        let file = format!("a: {{type: fs.file, args: {{path: a.txt, content: {text}}}}}");
        lab.blueprint("p", &[&file, "b: {type: lab.step}"]);
        run("update p")
    };
    lab.write("faults/create-b", "");
    let [first, idle, second, last_run] = ["one", "one", "two", "two"].map(release);
    let refreshes = [(); 2].map(|()| run("refresh p"));
    let reveal = audit_entry("ada", "secret.reveal", "done");
    storage.sql(&lab, &format!("INSERT INTO $audit (project, body) VALUES ('p', '{reveal}'), ('p', '{reveal}')"));
    let count = |rows: &str| storage.sql(&lab, &format!("SELECT count(*) FROM {rows}"));
    let by_people = count("$audit");
    add_a_year(&storage, &lab);
    let serve_until = |settings: &[(&str, &str)], holds: &dyn Fn() -> bool| {
        let mut serve = lab.command("serve --listen 127.0.0.1:0");
        serve.envs(settings.iter().copied());
        let mut server = crate::support::Server::around(&lab, crate::support::Process::start(serve, ""));
        wait_until("old rows to go", holds);
        let log = stop(&mut server).stderr;
        assert!(!log.contains("cannot be dropped"), "{log}");
    };
    let history = || {
        let page = lab.run("history p --json").ok().json();
        let operations = page["operations"].as_array().unwrap().iter().rev();
        Vec::from_iter(operations.map(|it| it["id"].as_str().unwrap().to_owned()))
    };

    // Of the routine, the oldest and the newest stay.
    serve_until(&[("WIREBAY_LOG_RETENTION", "36500d"), ("WIREBAY_ROUTINE_RETENTION", "90d")], &|| {
        count("$audit") == by_people + 2
    });
    let kept: [&str; 8] = [&first, &idle, &second, &last_run, &refreshes[0], &refreshes[1], "h1", "h8760"];
    assert_eq!(history(), kept);
    let tables = ["$operation_units WHERE operation", "$logs WHERE operation", "$deployments WHERE key"];
    assert_eq!(tables.map(|rows| count(&format!("{rows} LIKE 'h%'"))), [2, 2, 2]);
    assert_eq!(lab.run("history p --json").ok().json()["operations"][0]["units"]["b"]["outcome"], "unchanged");

    let shortest = [("WIREBAY_HISTORY_RETENTION", "1ms"), ("WIREBAY_AUDIT_RETENTION", "1ms")];
    serve_until(&shortest, &|| count("$audit") == 0);
    assert_eq!(history(), [first.as_str(), &second, &last_run, &refreshes[1], "h8760"]);
    assert_has(&lab.run("logs p b").ok().stdout, &["told to fail"]);
    lab.run(&format!("rollback p a --to {first} --yes")).ok();
    assert_eq!(lab.read("a.txt"), "one");
}

#[test]
fn a_year_of_routine_shrinks_to_its_ends_and_what_people_did_goes_only_on_request() {
    assert_bounded(Storage::Sqlite);
}

#[test]
fn history_is_bounded_in_postgres_too() {
    assert_bounded(Storage::postgres());
}

#[test]
fn what_was_observed_of_a_project_follows_its_rename_and_goes_with_it() {
    for storage in [Storage::Sqlite, Storage::postgres()] {
        let lab = storage.of(Workspace::lab());
        lab.blueprint("p", &["a: {type: lab.note}"]);
        lab.run("update p --yes").ok();
        lab.run("destroy p --all --yes").ok();
        storage.sql(&lab, "INSERT INTO $monitor_rows (project, kind, key, body) VALUES ('p', 'any', 'a', '{}')");
        let rows = |of: &str| storage.sql(&lab, &format!("SELECT count(*) FROM $monitor_rows WHERE project = '{of}'"));
        let server = lab.serve();
        server.post("/projects/p/rename", json!({"to": "q"})).json(200);
        assert_eq!(["p", "q"].map(rows), [0, 1]);
        assert_eq!(server.delete("/projects/q").status, 204);
        assert_eq!(rows("q"), 0);
    }
}
