//! Commands on a real terminal.

use serde_json::json;

use crate::{
    support::{Workspace, assert_has, wait_for},
    vault::{self, PASSWORD},
};

const CONFIRM: &str = "[y/N]";

#[test]
fn an_operation_runs_only_after_a_yes() {
    let lab = Workspace::lab();
    for keys in ["\n", "no\n", "\x03", "\x04"] {
        let mut update = lab.start_on_terminal("update diamond");
        update.reply(CONFIRM, keys);
        update.wait().exits(2);
    }
    assert_eq!(lab.trace(), [""; 0]);
    let mut update = lab.start_on_terminal("update diamond");
    update.reply(CONFIRM, "y\n");
    assert_has(&update.wait().ok().stdout, &["7 units to create", "7 changed"]);
}

#[test]
fn an_edit_made_while_the_plan_is_read_stops_the_launch() {
    let lab = Workspace::lab();
    let mut update = lab.start_on_terminal("update diamond");
    update.wait_to_print(CONFIRM);
    lab.write("projects/diamond.yaml", lab.read("projects/diamond.yaml").replace("hello", "unreviewed"));
    update.reply(CONFIRM, "y\n");
    update.wait().exits(2);
    assert_eq!(lab.trace(), [""; 0]);
}

#[test]
fn live_rows_show_what_runs_and_ctrl_c_cancels_it() {
    let lab = Workspace::lab();
    lab.write("faults/hold-top", "");
    let mut update = lab.start_on_terminal("update diamond --yes");
    update.reply("top: updating (", "\x03");
    update.wait_to_print("Cancelling");
    lab.remove("faults/hold-top");
    assert_has(&update.wait().exits(1).stdout, &["0/7 units", "was cancelled"]);
}

#[test]
fn what_is_missing_is_asked_for_until_the_answer_fits() {
    let lab = vault::workspace();
    lab.blueprint("vault", &["db: {type: vault.account}"]);
    let mut update = lab.start_on_terminal("update vault");
    update.reply(CONFIRM, "y\n");
    update.reply("Answer:", "many\n");
    wait_for("the question again", || update.stdout().match_indices("Answer:").nth(1).map(drop));
    update.reply("integer", "80\n");
    update.reply("Answer (hidden):", &format!("{PASSWORD}\n"));
    assert!(!update.wait().ok().stdout.contains(PASSWORD));
    let login = lab.run("outputs vault db --show-secrets --json").ok().json()["login"].take();
    assert_eq!((&login["port"], &login["password"]), (&json!(80), &json!(PASSWORD)));
}

#[test]
fn pasted_lines_are_neither_cut_short_nor_taken_for_the_next_answer() {
    let lab = vault::workspace();
    lab.blueprint("vault", &["db: {type: vault.account}"]);
    let mut update = lab.start_on_terminal("update vault");
    update.reply(CONFIRM, "y\nstray\n");
    update.reply("Answer:", "1\n2");
    update.reply("takes one line", "80\n");
    update.reply("Answer (hidden):", &format!("{PASSWORD}\n"));
    assert!(!update.wait().ok().stdout.contains("refused"));
    let login = lab.run("outputs vault db --show-secrets --json").ok().json()["login"].take();
    assert_eq!((&login["port"], &login["password"]), (&json!(80), &json!(PASSWORD)));
}

#[test]
fn a_prompt_ends_when_its_question_is_answered_elsewhere() {
    let lab = vault::workspace();
    let server = lab.serve();
    let mut update = lab.start_on_terminal("update vault");
    update.reply(CONFIRM, "y\n");
    update.wait_to_print("Answer (hidden):");
    let question = server.state("vault")["questions"][0]["id"].as_str().unwrap().to_owned();
    server.post(&format!("/projects/vault/questions/{question}"), json!({"value": PASSWORD})).json(204);
    assert_has(&update.wait().ok().stdout, &["closed elsewhere", "1 changed"]);
}

#[test]
fn a_locked_identity_is_opened_at_a_prompt() {
    let lab = vault::workspace().with_env("WIREBAY_SECRET_PASSPHRASE", "open sesame");
    lab.run_with_input("secret set vault db password", "first").ok();
    let lab = lab.with_env("WIREBAY_SECRET_PASSPHRASE", "");
    assert_eq!(lab.run("secret list vault db --json").exits(2).json()["code"], "locked");

    let mut set = lab.start_on_terminal("secret set vault db password");
    set.reply("Passphrase", "open sesame\n");
    set.reply("Value of password", &format!("{PASSWORD}\n"));
    let shown = set.wait().ok().stdout;
    assert!(!shown.contains("sesame") && !shown.contains(PASSWORD), "{shown}");

    let server = lab.serve();
    let secrets = "/projects/vault/instances/db/secrets";
    server.get(secrets).problem(423, "locked");
    server.post("/unlock", json!({"passphrase": "open sesame"})).json(204);
    assert_eq!(server.get(secrets).json(200), json!(["password"]));
}
