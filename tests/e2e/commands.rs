//! Every command, doing the work itself and going through a server.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{
    support::{Workspace, assert_has, each, wait_until},
    team::runners::proxy::Proxy,
    vault::{self, PASSWORD},
};

/// Makes two tests of each function.
macro_rules! both_ways {
    ($($name:ident),* $(,)?) => {
        mod alone {
            $(#[test]
            fn $name() {
                super::$name(&super::vault::workspace());
            })*
        }

        mod through_a_server {
            $(#[test]
            fn $name() {
                let lab = super::vault::workspace();
                let _server = lab.serve();
                super::$name(&lab);
            })*
        }
    };
}

both_ways!(
    the_four_operations_run_and_are_listed_in_history,
    a_plan_is_shown_and_only_that_plan_runs,
    a_refusal_exits_with_2_and_changes_nothing,
    a_failure_exits_with_1_and_shows_its_error,
    a_refresh_asks_nothing_and_shows_the_drift,
    an_orphan_is_listed_and_can_be_forgotten,
    secrets_are_set_listed_rotated_and_removed,
    answers_come_from_a_file,
    a_signal_cancels_and_a_second_kills,
    another_command_watches_follows_and_cancels,
);

fn the_four_operations_run_and_are_listed_in_history(lab: &Workspace) {
    assert_eq!(lab.run("validate diamond").ok().stdout, "No problems.\n");
    let update = lab.run("update diamond --yes").ok().stdout;
    assert_has(&update, &["+ top: create", "7 units to create", "top: updating", "note: changed", "7 changed"]);
    assert!(!update.contains('\x1b'), "{update}");
    assert_eq!(lab.run("outputs diamond top --json").ok().json(), json!({"token": "top:hello"}));
    assert_eq!(lab.run("outputs diamond top").ok().stdout, "token: top:hello\n");
    assert_has(&lab.run("update diamond -y").ok().stdout, &["nothing to do", "7 unchanged"]);

    let recreate = lab.run("recreate diamond bottom --yes --json").ok().json();
    assert_eq!((&recreate["type"], &recreate["status"]), (&json!("recreate"), &json!("succeeded")));
    assert!(lab.trace().ends_with(&["delete bottom".to_owned(), "create bottom".to_owned()]));
    lab.run("refresh diamond").ok();
    assert_has(&lab.run("destroy diamond --all --yes").ok().stdout, &["These are deleted", "7 units to destroy"]);
    let state = lab.run("status diamond --json").ok().json();
    assert!(each(&state["instances"], "status").iter().all(|status| status.ends_with(" not_created")), "{state}");

    let history = lab.run("history diamond --json").ok().json();
    let types: Vec<_> = history["operations"].as_array().unwrap().iter().map(|operation| &operation["type"]).collect();
    assert_eq!(types, ["destroy", "refresh", "recreate", "update", "update"]);
    assert_has(&lab.run("history diamond --limit 3").ok().stdout, &[recreate["id"].as_str().unwrap(), "--before"]);
}

fn a_plan_is_shown_and_only_that_plan_runs(lab: &Workspace) {
    assert_has(&lab.run("plan diamond").ok().stdout, &["env.TEXT: \"hello\"", "(known after apply)", "--plan-id"]);
    let plan_id = || lab.run("plan diamond --exit-code --json").exits(3).json()["id"].as_str().unwrap().to_owned();
    let stale = plan_id();
    lab.write("projects/diamond.yaml", lab.read("projects/diamond.yaml").replace("hello", "bye"));
    assert_eq!(
        lab.run(&format!("update diamond --yes --json --plan-id {stale}")).exits(2).json()["code"],
        "stale_plan"
    );
    assert_eq!(lab.trace(), [""; 0]);

    lab.run(&format!("update diamond --yes --plan-id {}", plan_id())).ok();
    lab.run("plan diamond --exit-code").ok();
    assert_has(&lab.run("plan diamond note --type destroy").ok().stdout, &["- note: destroy", "1 unit to destroy"]);
}

fn a_refusal_exits_with_2_and_changes_nothing(lab: &Workspace) {
    for (command, cause) in [
        ("update diamond", "--yes"),
        ("destroy diamond --yes", "all"),
        ("update diamond tpo --yes", "tpo"),
        ("update dimond --yes", "dimond"),
        ("update vault --yes", "password"),
        ("outputs diamond nobody", "nobody"),
        ("logs diamond", "no operation"),
        ("forget diamond top", "--yes"),
        ("update diamond --yes --answers missing.yaml", "missing.yaml"),
        ("update diamond --dry-run", "--dry-run"),
    ] {
        assert_has(&lab.run(command).exits(2).stderr, &[cause]);
        assert_has(&lab.run(&format!("{command} --json")).exits(2).json().to_string(), &["\"code\"", cause]);
    }
    assert_eq!(lab.trace(), [""; 0]);
    assert_eq!(lab.run("history diamond --json").ok().json()["operations"], json!([]));
}

fn a_failure_exits_with_1_and_shows_its_error(lab: &Workspace) {
    lab.write("faults/create-left", "");
    let update = lab.run("update diamond --yes").exits(1);
    assert!(!update.stderr.contains("WARN"), "{}", update.stderr);
    assert_has(&update.stdout, &["left failed:", "told to fail", "bottom: blocked", "4 changed, 1 failed, 2 blocked"]);
    assert_has(&lab.run("status diamond").ok().stdout, &["error", "told to fail"]);
    assert_has(&lab.run("logs diamond left").ok().stdout, &["left/object: told to fail"]);
    assert!(!lab.run("logs diamond right").ok().stdout.contains("told to fail"));
    assert_eq!(lab.run("update diamond --yes --json").exits(1).json()["units"]["left"]["outcome"], "failed");
}

fn a_refresh_asks_nothing_and_shows_the_drift(lab: &Workspace) {
    lab.run("update diamond top --yes").ok();
    assert_has(&lab.run("refresh diamond").ok().stdout, &["Nothing has drifted"]);
    lab.write("world/top", "changed by hand\n");
    assert_has(&lab.run("refresh diamond").ok().stdout, &["~ top:", r#""top:hello" → "changed by hand""#]);
    assert_has(&lab.run("status diamond").ok().stdout, &["outdated: "]);
}

fn an_orphan_is_listed_and_can_be_forgotten(lab: &Workspace) {
    lab.blueprint("pair", &["a: {type: lab.step}", "b: {type: lab.step}"]);
    lab.run("update pair --yes").ok();
    lab.blueprint("pair", &["a: {type: lab.step}"]);
    assert_has(&lab.run("status pair").ok().stdout, &["orphan", "--prune"]);
    lab.run("forget pair b c --yes").exits(2);
    lab.run("forget pair b --yes").ok();
    assert_eq!(each(&lab.run("status pair --json").ok().json()["instances"], "status"), ["a created"]);
    assert!(lab.exists("world/b"));
}

fn secrets_are_set_listed_rotated_and_removed(lab: &Workspace) {
    lab.run_with_input("secret set vault db password", &format!("{PASSWORD}\n\n")).ok();
    assert_eq!(lab.run("secret list vault db").ok().stdout, "password\n");
    let printed = ["update vault --yes", "outputs vault db", "logs vault"].map(|command| lab.run(command).ok().stdout);
    assert_has(&printed.concat(), &["env.PASSWORD: (secret)", "password: (secret)", "db/hello: hello "]);
    assert!(!printed.concat().contains(PASSWORD) && !printed.concat().contains('\x1b'), "{printed:?}");

    let login = || lab.run("outputs vault db --show-secrets --json").ok().json()["login"].take();
    let first = login();
    assert_eq!(first["password"], format!("{PASSWORD}\n"));
    lab.run("secret rotate vault db pin").ok();
    assert_eq!(login(), first);
    lab.run("update vault --yes").ok();
    assert_ne!(login()["pin"], first["pin"]);
    assert_eq!(lab.run("secret unset vault db password --json").ok().json(), json!([]));
}

fn answers_come_from_a_file(lab: &Workspace) {
    lab.blueprint("vault", &["db: {type: vault.account}"]);
    lab.write("answers.yaml", "db:\n  args.port: 1\n  args.port: 2\n");
    assert_has(&lab.run("update vault --yes --answers answers.yaml").exits(2).stderr, &["answers.yaml:3:3"]);
    lab.write("answers.yaml", "db:\n  args.port: 80\n  secrets.password: 0644\n");
    lab.run("update vault --yes --answers answers.yaml").ok();
    let login = lab.run("outputs vault db --show-secrets --json").ok().json()["login"].take();
    assert_eq!((&login["port"], &login["password"]), (&json!(80), &json!("0644")));
}

fn a_signal_cancels_and_a_second_kills(lab: &Workspace) {
    lab.write("faults/hold-top", "");
    let mut update = lab.start("update diamond --yes --json");
    wait_until("the create to start", || lab.exists("world/top"));
    update.signal(Signal::INT);
    update.wait_to_print("Cancelling");
    update.signal(Signal::TERM);
    assert_eq!(update.wait().exits(1).json()["status"], "cancelled");
    assert_eq!(lab.run("status diamond --json").ok().json()["instances"]["top"]["status"], "error");
}

fn another_command_watches_follows_and_cancels(lab: &Workspace) {
    assert_has(&lab.run("cancel diamond").ok().stdout, &["No operation is running"]);
    let mut watch = lab.start("watch diamond --json");
    watch.wait_to_print("snapshot");
    lab.write("faults/hold-top", "");
    let mut update = lab.start("update diamond --yes");
    wait_until("the create to start", || lab.exists("world/top"));
    let mut logs = lab.start("logs diamond --follow");
    assert_eq!(lab.run("refresh diamond --json").exits(2).json()["code"], "busy");
    let top = lab.run("status diamond --json").ok().json()["instances"]["top"].take();
    assert_eq!(top["status"], "updating");
    assert!(top["outdated"].as_array().unwrap().iter().all(|it| it["kind"] != "unfinished"), "{top}");

    lab.run("cancel diamond").ok();
    lab.run("cancel diamond").ok();
    assert_has(&update.wait().exits(1).stdout, &["was cancelled"]);
    logs.wait().ok();
    watch.wait_to_print(r#""status":"cancelled""#);
    watch.signal(Signal::INT);
    for line in watch.wait().ok().stdout.lines() {
        assert!(serde_json::from_str::<Value>(line).unwrap()["seq"].is_u64(), "{line}");
    }
}

#[test]
fn a_signal_before_the_answer_to_a_launch_cancels_it_and_a_second_kills() {
    let lab = vault::workspace();
    let server = lab.serve();
    let (proxy, token) =
        (Proxy::to(server.address()), server.post("/tokens", json!({"name": "ci", "roles": {"diamond": "operator"}})));
    let lab =
        lab.with_env("WIREBAY_URL", &proxy.url).with_env("WIREBAY_TOKEN", token.json(201)["secret"].as_str().unwrap());
    proxy.hold(Some("202 Accepted"));
    lab.write("faults/hold-top", "");
    let mut update = lab.start("update diamond --yes --json");
    wait_until("the create to start", || lab.exists("world/top"));
    update.signal(Signal::INT);
    wait_until("the command to look for its operation", || proxy.sent_by_server().contains("\"operations\":["));
    proxy.hold(None);
    update.wait_to_print("Cancelling");
    update.signal(Signal::INT);
    update.wait_to_print("Killing");
    assert_eq!(update.wait().exits(1).json()["status"], "cancelled");
}

#[test]
fn init_makes_the_folder_and_overwrites_nothing() {
    let workspace = Workspace::empty();
    std::fs::remove_dir(workspace.path("")).unwrap();
    assert_has(&workspace.run("init").ok().stdout, &["projects/starter.yaml", "wirebay -C workspace update starter"]);
    assert_eq!(workspace.run("validate starter --json").ok().json(), json!([]));

    workspace.write("projects/starter.yaml", "mine");
    workspace.remove(".gitignore");
    let again = workspace.run("init --json").ok().json();
    assert_eq!(again, json!({"written": [".gitignore"], "kept": ["projects/starter.yaml"]}));
    assert_eq!(workspace.read("projects/starter.yaml"), "mine");
}

#[test]
fn the_workspace_may_be_named_after_the_command() {
    let (lab, mut command) = (Workspace::lab(), std::process::Command::new(env!("CARGO_BIN_EXE_wirebay")));
    command.env_clear().env("XDG_CONFIG_HOME", lab.config_home()).args(["status", "diamond", "-C"]).arg(lab.path(""));
    assert_has(&crate::support::Process::start(command, "").wait().ok().stdout, &["right.hub"]);
}

#[test]
fn an_operation_finishes_though_nobody_reads_its_output() {
    let lab = Workspace::lab();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ran = lab.command("update diamond --yes").stdin(Stdio::null()).stdout(writer).output().unwrap();
    assert_eq!((ran.status.code(), String::from_utf8_lossy(&ran.stderr).as_ref()), (Some(0), ""));
    assert!(lab.exists("out/note.txt"));
}

#[test]
fn a_users_text_does_not_drive_the_terminal() {
    let lab = Workspace::lab();
    lab.blueprint("loud", &[r#"a: {type: lab.step, args: {text: "\e[2Jgone\a"}}"#]);
    for command in ["update loud --yes", "outputs loud a", "logs loud"] {
        let printed = lab.run(command).ok().stdout;
        assert!(printed.contains("gone") && !printed.contains(['\x1b', '\x07']), "{printed:?}");
    }
}

#[test]
fn a_refresh_says_drifted_and_a_destroy_says_destroyed() {
    let lab = Workspace::lab();
    lab.run("update diamond --yes").ok();
    lab.write("out/note.txt", "edited outside");
    assert_has(&lab.run("refresh diamond").ok().stdout, &["note: drifted", "1 drifted"]);
    assert_has(&lab.run("destroy diamond --all --yes").ok().stdout, &["top: destroyed", "7 destroyed"]);
}
