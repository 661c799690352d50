//! Exporting, importing and checking state.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};
use sqlx::Connection;

use crate::{
    support::{Workspace, assert_has},
    vault::{self, PASSWORD},
};

/// With `vault` deployed.
pub(crate) fn deployed() -> Workspace {
    let lab = vault::workspace();
    lab.run_with_input("secret set vault db password", PASSWORD).ok();
    lab.run("update vault --yes").ok();
    lab
}

pub(crate) fn login(lab: &Workspace) -> Value {
    lab.run("outputs vault db --show-secrets --json").ok().json()
}

pub(crate) fn export(lab: &Workspace) -> Value {
    lab.run("state export").ok().json()
}

#[test]
fn an_export_brings_back_wiped_state_with_its_secrets_history_and_logs() {
    let lab = deployed();
    lab.run("update diamond --yes").ok();
    let all = || (login(&lab), lab.run("history vault --json").ok().json(), lab.run("logs vault").ok().stdout);
    let before = all();
    lab.run("state export --output all.json").ok();
    assert_eq!(fs::metadata(lab.path("all.json")).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!lab.read("all.json").contains(PASSWORD));
    lab.write("all.json", format!("\u{feff}{}", lab.read("all.json").replace('\n', "\r\n")));
    fs::remove_dir_all(lab.path(".wirebay")).unwrap();

    let _server = lab.serve();
    let imported = lab.run("state import all.json --json").ok().json();
    assert_eq!(imported, json!({"projects": ["diamond", "vault"], "notes": []}));
    assert_eq!(all(), before);
    assert_eq!(lab.run("state check --json").ok().json(), json!([]));
    lab.run("plan vault --exit-code").ok();
    lab.run("plan diamond --exit-code").ok();
    lab.run("destroy diamond --all --yes").ok();
    assert!(!lab.exists("world/top") && !lab.exists("out/note.txt"));
}

#[test]
fn importing_under_a_new_name_renames_a_project_and_keeps_its_objects() {
    let lab = Workspace::lab();
    lab.run("update diamond --yes").ok();
    let (trace, note) = (lab.trace(), lab.read("out/note.txt"));
    lab.run("state export diamond -o d.json").ok();
    lab.run("state import d.json --as gem").ok();
    fs::rename(lab.path("projects/diamond.yaml"), lab.path("projects/gem.yaml")).unwrap();
    assert_has(&lab.run("status diamond").exits(2).stderr, &["no project"]);
    lab.run("plan gem --exit-code").ok();
    lab.run("update gem --refresh --yes").ok();
    assert_eq!((lab.trace(), lab.read("out/note.txt")), (trace, note));
    lab.run("destroy gem --all --yes").ok();
    assert!(!lab.exists("world/top") && !lab.exists("out/note.txt"));
}

#[test]
fn an_import_that_is_refused_changes_nothing() {
    let lab = deployed();
    let good = export(&lab);
    let refused = |flags: &str, cause: &str, spoil: &dyn Fn(&mut Value)| {
        let mut document = good.clone();
        spoil(&mut document);
        lab.write("x.json", document.to_string());
        assert_has(&lab.run(&format!("state import x.json {flags}")).exits(2).stderr, &[cause]);
        assert_eq!(export(&lab), good);
    };
    let rows = |it: &mut Value, keep: &dyn Fn(&Value) -> bool| {
        it["projects"]["vault"]["rows"].as_array_mut().unwrap().retain(keep);
    };
    refused("", "--replace", &|_| {});
    refused("", "--replace", &|it| it["projects"]["first"] = it["projects"]["vault"].clone());
    refused("--as ../up", "not a valid name", &|_| {});
    refused("--as new", "one project", &|it| it["projects"]["b"] = it["projects"]["vault"].clone());
    refused("--as new", "has changed since", &|it| rows(it, &|row| row["kind"] != "generated"));
    refused("--replace", "version 2", &|it| *it = json!({"version": 2}));
    refused("--replace", "not an export", &|it| *it = json!({"version": 1}));
    refused("--replace", "cannot be read at", &|it| it["projects"]["vault"]["rows"][0]["body"] = json!("{"));
    refused("--replace", "lost its definition", &|it| rows(it, &|row| row["kind"] != "definition"));
    let foreign = export(&deployed());
    refused("--replace", "does not open", &|it| *it = foreign.clone());

    lab.write("x.json", good.to_string().replace(good["owner"].as_str().unwrap(), "elsewhere"));
    assert_has(&lab.run("state import x.json --replace").ok().stdout, &["owner id elsewhere"]);
}

#[test]
fn an_export_past_the_body_limit_imports_only_without_a_server() {
    let lab = deployed();
    let mut large = export(&lab);
    large["projects"]["vault"]["history"][0]["logs"][0]["text"] = "x".repeat(9 << 20).into();
    lab.write("large.json", large.to_string());
    lab.run("state import large.json --replace").ok();
    let _server = lab.serve();
    assert_has(&lab.run("state import large.json --replace").exits(2).stderr, &["8 MiB", "stop the server"]);
}

#[tokio::test]
async fn check_names_every_damaged_row_and_an_import_mends_them() {
    let lab = deployed();
    lab.run("state export -o good.json").ok();
    let path = lab.path(".wirebay/state.db");
    let mut db = sqlx::SqliteConnection::connect(path.to_str().unwrap()).await.unwrap();
    sqlx::query("UPDATE records SET body = '{' WHERE kind IN ('unit', 'generated')").execute(&mut db).await.unwrap();
    db.close().await.unwrap();
    assert_has(&lab.run("state check vault").exits(2).stdout, &["unit db", "generated db", "2 errors"]);
    lab.run("state import good.json --replace").ok();
    lab.run("state check").ok();
}

#[test]
fn two_projects_cannot_come_to_record_the_same_objects() {
    let lab = Workspace::lab();
    lab.run("update diamond --yes").ok();
    lab.run("state export -o d.json").ok();
    assert_has(&lab.run("state import d.json --as gem").ok().stdout, &["marks of diamond", "update gem --force"]);
    let before = export(&lab);
    for flags in ["", "--replace", "--as z"] {
        let refusal = lab.run(&format!("state import d.json {flags}")).exits(2).stderr;
        assert_has(&refusal, &["the project gem already records", "nothing was imported"]);
    }
    assert_eq!(export(&lab), before);
    assert!(before.to_string().contains("/diamond/top/"));
    fs::rename(lab.path("projects/diamond.yaml"), lab.path("projects/gem.yaml")).unwrap();
    lab.run("update gem --force --yes").ok();
    assert!(!export(&lab)["projects"]["gem"]["rows"].to_string().contains("/diamond/top/"));
}

#[tokio::test]
async fn check_finds_objects_that_two_projects_record() {
    let lab = deployed();
    lab.run("update diamond --yes").ok();
    let mut db = sqlx::SqliteConnection::connect(lab.path(".wirebay/state.db").to_str().unwrap()).await.unwrap();
    let one_mark = "UPDATE records SET body = json_set(body, '$.spec.mark', 'one') WHERE kind = 'resource'";
    sqlx::query(one_mark).execute(&mut db).await.unwrap();
    db.close().await.unwrap();
    for line in ["state check", "state check vault"] {
        assert_has(&lab.run(line).exits(2).stdout, &["diamond already records the objects that vault has"]);
    }
}

#[test]
fn an_export_overwrites_only_another_export() {
    let lab = deployed();
    let blueprint = lab.read("projects/vault.yaml");
    assert_has(&lab.run("state export -o projects/vault.yaml").exits(2).stderr, &["is not an export"]);
    assert_eq!(lab.read("projects/vault.yaml"), blueprint);
    lab.write("e.json", "");
    lab.run("state export -o e.json").ok();
    lab.run("state export -o e.json").ok();
}

#[test]
fn a_replacing_import_names_what_is_no_longer_tracked() {
    let lab = Workspace::lab();
    lab.run("update diamond top --yes").ok();
    lab.run("state export -o early.json").ok();
    lab.run("update diamond left --yes").ok();
    let said = lab.run("state import early.json --replace").ok().stdout;
    assert_has(&said, &["diamond no longer tracks left.", "wirebay refresh diamond"]);
}
