//! A unit's own last run, and the error that it leaves.

use serde_json::json;

use crate::{
    servers::Postgres,
    support::{Server, Workspace, assert_has, wait_until},
};

fn on_postgres(database: &str) -> Workspace {
    Workspace::lab().with_env("WIREBAY_STATE_TYPE", "postgres").with_env("WIREBAY_DATABASE_URL", database)
}

/// Runs the operation to its end, and returns its id.
fn run(server: &Server, kind: &str, keys: &[&str]) -> String {
    server.operate("p", json!({"type": kind, "instanceIds": keys}))["id"].as_str().unwrap().to_owned()
}

/// Read a page of one at a time.
fn runs_of(server: &Server, key: &str) -> Vec<String> {
    let (mut ids, mut before) = (Vec::new(), String::new());
    loop {
        let page = server.get(&format!("/projects/p/operations?limit=1&key={key}{before}")).json(200);
        ids.extend(page["operations"][0]["id"].as_str().map(str::to_owned));
        let Some(next) = page["next"].as_str() else { return ids };
        before = format!("&before={next}");
    }
}

fn assert_last_runs_are_found_and_kept(lab: Workspace) {
    let fan = "fan: {type: lab.fan, args: {names: [x]}}";
    let user = "user: {type: lab.step, inputs: {after: [a.token]}}";
    lab.blueprint("p", &["a: {type: lab.step}", "a-2: {type: lab.step}", "slow: {type: lab.step}", fan, user]);
    lab.write("faults/create-a", "");
    let server = lab.serve();
    let first = run(&server, "update", &["user", "fan"]);
    let second = run(&server, "update", &["a"]);
    let third = run(&server, "update", &["a-2", "fan"]);
    lab.write("world/a-2", "drifted");
    for _ in 0..21 {
        run(&server, "refresh", &[]);
    }
    assert_eq!(runs_of(&server, "a"), [&*second, &*first]);
    lab.write("faults/read-a-2", "");
    let unread = run(&server, "refresh", &["a-2"]);
    lab.remove("faults/read-a-2");
    assert_eq!(runs_of(&server, "a-2"), [unread, third]);
    assert_eq!(runs_of(&server, "fan"), [&*first]);
    assert_eq!(runs_of(&server, "user"), [""; 0]);
    let printed = lab.run("logs p a").ok();
    assert_has(&printed.stdout, &["a/object: told to fail"]);
    assert_has(&printed.stderr, &["a last ran on", &second]);

    // One that waits for its turn is about to have a log.
    lab.blueprint("p", &["a: {type: lab.step, dependsOn: [slow]}", "slow: {type: lab.step}", fan]);
    lab.write("faults/hold-slow", "");
    let last = server.launch("p", json!({"type": "update", "instanceIds": ["a"]}));
    wait_until("the write to be under way", || lab.exists("world/slow"));
    assert_eq!(runs_of(&server, "a")[0], last);
    lab.remove("faults/hold-slow");
    server.finished("p", &last);
    let newest = run(&server, "refresh", &[]);

    drop(server);
    let lab = lab.with_env("WIREBAY_LOG_RETENTION", "1s");
    let server = lab.serve();
    let is_empty = |id: &str, query: &str| {
        server.get(&format!("/projects/p/operations/{id}/logs{query}")).json(200)["lines"] == json!([])
    };
    wait_until("the old logs to go", || is_empty(&newest, "") && is_empty(&second, "") && is_empty(&first, "?key=a"));
    assert_has(&lab.run("logs p a").ok().stdout, &["a/object: told to fail"]);
    assert_has(&lab.run("logs p fan").ok().stdout, &["fan.hub/object"]);

    lab.blueprint("p", &["b: {type: lab.step, movedFrom: a}", fan]);
    assert_has(&lab.run("logs p b").ok().stdout, &["a/object: told to fail"]);

    assert!(!is_empty(&first, "?key=fan"));
    run(&server, "destroy", &["fan"]);
    drop(server);
    let server = lab.serve();
    let lines = || server.get(&format!("/projects/p/operations/{first}/logs")).json(200)["lines"].take();
    wait_until("the logs of a destroyed unit to go", || lines() == json!([]));
}

#[test]
fn a_units_last_run_is_found_behind_later_operations_and_outlasts_the_retention() {
    assert_last_runs_are_found_and_kept(Workspace::lab());
}

#[test]
fn a_units_last_run_is_found_and_kept_in_postgres_too() {
    assert_last_runs_are_found_and_kept(on_postgres(&Postgres::shared().database()));
}

#[test]
fn the_runs_that_postgres_held_before_its_migration_are_found() {
    let database = Postgres::shared().database();
    let operation = |id: &str, unit: &str| {
        let started = "2026-01-01T00:00:00Z";
        let body = json!({"id": id, "type": "update", "instanceIds": [], "options": {}, "startedAt": started, "status": "failed", "units": {}});
        format!(
            "INSERT INTO wirebay_operations (project, id, status, body) VALUES ('p', '{id}', 'failed', '{body}');
             INSERT INTO wirebay_operation_units VALUES ('p', '{id}', 'a', '{unit}');"
        )
    };
    let earlier = [
        include_str!("../../backend/src/adapters/postgres/migrations/0001_state.sql"),
        "CREATE TABLE wirebay_schema (version bigint PRIMARY KEY); INSERT INTO wirebay_schema VALUES (1);",
        &operation("failed", r#"{"outcome":"failed","error":"\u0000"}"#),
        &operation("cut", r#"{"startedAt":"2026-01-01T00:00:00Z"}"#),
        &operation("blocked", r#"{"outcome":"blocked","error":"\"startedAt\":\"x"}"#),
        &operation("unreached", "{}"),
    ];
    let owner = database.rsplit('/').next().unwrap();
    Postgres::shared().sql_in(&database, &format!("SET ROLE {owner};\n{}", earlier.join("\n")));
    let lab = on_postgres(&database);
    lab.blueprint("p", &["a: {type: lab.step}"]);
    assert_eq!(runs_of(&lab.serve(), "a"), ["cut", "failed"]);
}

const LOUD: &str = r#"version: 1
components:
  loud.fail:
    secrets: {word: {generate: {length: 16}}}
    resources:
      build:
        type: command.local
        with:
          env: {WORD: "${{ secrets.word }}"}
          create: |
            printf '\033]0;a title\007\033[2K\033[32mfetching\033[0m with %s\n' "$WORD" >&2
            printf '\033[1;31mno space left\033[0m\n\033[0m\n' >&2
            exit 4
"#;

#[test]
fn an_error_has_no_terminal_codes_and_leads_with_its_last_line() {
    let workspace = Workspace::empty();
    workspace.write("library/loud/module.yaml", LOUD);
    workspace.blueprint("p", &["a: {type: loud.fail}"]);
    let expected =
        "build: no space left\nthe create script failed with exit status 4: fetching with ***\nno space left";
    assert_eq!(workspace.run("update p --yes --json").exits(1).json()["units"]["a"]["error"], expected);
    assert_eq!(workspace.run("status p --json").ok().json()["instances"]["a"]["error"], expected);
    assert_has(&workspace.run("logs p a --json").ok().stdout, &[r"\u001b[32mfetching"]);
}
