//! Secrets and records follow their card, and no other card gets them.

use serde_json::{Value, json};

use super::{FILE, Project, wire};
use crate::support::{Workspace, assert_has};

const ONE: &str = "instances:\n  # Mine.\n  a: {type: t.part} # beside\n  user: {type: t.part}\n";

fn deployed() -> (Project, String) {
    let project = Project::new(ONE);
    let token = project.deployed_token("a");
    (project, token)
}

fn compose(project: &Project, id: &str) -> Value {
    let request = json!({"instanceIds": [id], "type": "my.group", "id": "group"});
    project.server.post("/projects/p/components", request).json(201)["edit"].take()
}

#[test]
fn a_secret_follows_through_renames_and_their_undo_whether_or_not_its_card_is_deployed() {
    for is_deployed in [true, false] {
        let project = if is_deployed { deployed().0 } else { Project::new(ONE) };
        let first = project.rename("a", "b");
        project.set_token("b", "by hand");
        let second = project.rename("b", "c");
        assert_eq!(project.instances()["c"]["movedFrom"], if is_deployed { json!("a") } else { Value::Null });
        let redos = [project.undo(&second), project.undo(&first)];
        assert_eq!(
            (project.text().as_str(), project.server.get("/projects/p/instances/a/secrets").json(200)),
            (ONE, json!(["token"]))
        );
        redos.iter().rev().for_each(|redo| _ = project.undo(redo));
        assert_eq!(project.deployed_token("c"), "by hand");
    }
}

#[test]
fn what_is_deployed_follows_an_undo_after_an_update_and_a_rename_back() {
    let (project, token) = deployed();
    let renamed = project.rename("a", "b");
    project.rename("b", "a");
    assert_eq!(project.text(), ONE);
    project.rename("a", "b");
    assert_eq!(project.deployed_token("b"), token);
    project.undo(&renamed);
    assert_eq!(project.text(), ONE.replace("part} # beside", "part, movedFrom: b} # beside"));
    assert_eq!(project.deployed_token("a"), token);

    // A generated secret outlives a destroy.
    project.workspace.run("destroy p a --yes").ok();
    project.rename("a", "c");
    assert_eq!(project.deployed_token("c"), token);
}

#[test]
fn no_other_card_gets_the_secrets_of_a_removed_one_and_an_undo_brings_them_back() {
    for is_generated in [true, false] {
        let (project, mut token) = deployed();
        project.workspace.run("destroy p a --yes").ok();
        if !is_generated {
            token = "by hand".to_owned();
            project.set_token("a", &token);
        }
        let (removed, added) = (project.remove("a"), project.add("a"));
        assert_eq!(added["ids"], json!({"a": "a-2"}));
        let renamed = project.rename("a-2", "a");
        assert_eq!(project.server.get("/projects/p/instances/a/secrets").json(200), json!([]));
        [renamed, added, removed].iter().for_each(|edit| _ = project.undo(edit));
        assert_eq!((project.text().as_str(), project.deployed_token("a")), (ONE, token.clone()));

        project.workspace.run("destroy p a --yes").ok();
        project.remove("a");
        project.rename("user", "a");
        assert_ne!(project.deployed_token("a"), token);
    }
}

#[test]
fn secrets_follow_into_a_component_and_out_of_it() {
    for is_deployed in [true, false] {
        let project = if is_deployed { deployed().0 } else { Project::new(ONE) };
        project.set_token("a", "by hand");
        let edits = [project.rename("a", "b"), compose(&project, "b"), project.rename("group", "all")];
        assert_eq!(project.instances()["all"]["movedFrom"], if is_deployed { json!({"b": "a"}) } else { Value::Null });
        assert_eq!(project.deployed_token("all.b"), "by hand");
        project.set_token("all.b", "anew");
        edits.iter().rev().for_each(|edit| _ = project.undo(edit));
        assert_eq!(project.instances()["a"]["movedFrom"], "all.b");
        assert_eq!(project.deployed_token("a"), "anew");
    }
}

#[test]
fn a_move_that_is_waiting_keeps_its_old_id_and_one_that_is_applied_stands_in_nobodys_way() {
    let (project, token) = deployed();
    project.rename("a", "b");
    assert_eq!(project.add("a")["ids"], json!({"a": "a-2"}));
    assert_has(
        &project.send(json!({"rename": {"from": "a-2", "to": "a"}})).problem(422, "invalid"),
        &["b is deployed under it"],
    );
    assert_eq!(project.deployed_token("b"), token);

    let (text, added) = (project.text(), project.add("a"));
    assert_eq!((&added["ids"], &project.instances()["b"]["movedFrom"]), (&json!({}), &Value::Null));
    project.undo(&added);
    project.workspace.write(FILE, format!("{text}  a: {{type: t.part}}\n"));
    project.workspace.run("validate p").ok();
    assert_ne!(project.deployed_token("a"), token);
    project.rename("a", "c");
    assert_eq!(project.deployed_token("b"), token);
}

#[test]
fn a_restored_card_is_as_it_was_removed_also_after_a_restart() {
    let (project, token) = deployed();
    project.rename("a", "b");
    project.change("b", json!({}), json!({"protect": true, "args": {"k0": "edited", "k1": null}})).json(200);
    project.change("user", json!({}), json!({"inputs": {"one": wire("b")}})).json(200);
    let text = project.text();
    project.remove("b");
    let project = project.restarted();
    let orphan = project.server.get("/projects/p/orphans").json(200)["a"]["instance"].take();
    project.send(json!({"change": {"instances": {"b": {"after": orphan}}, "added": "restored"}})).json(200);
    assert_eq!((project.text(), project.deployed_token("b")), (text, token));
}

fn paste(project: &Project, id: &str) -> Value {
    project.send(json!({"change": {"instances": {id: {"after": {"type": "t.part"}}}, "added": "restored"}})).json(200)
}

#[test]
fn a_card_that_once_had_an_id_gets_nothing_of_the_next_one_under_it() {
    let (project, token) = deployed();
    project.rename("a", "b");
    project.deployed_token("b");
    let (text, added) = (project.text(), project.add("a"));
    project.set_token("a", "another's");
    project.undo(&added);
    assert_eq!(project.deployed_token("b"), token);
    project.workspace.write(FILE, text);
    assert_eq!(project.deployed_token("b"), token);
}

#[test]
fn a_cut_card_comes_back_with_its_own_secret_and_with_no_other() {
    let (project, token) = deployed();
    let cut = |id: &str, name: &str| {
        let deltas = json!({id: {"before": project.instances()[id]}});
        project.send(json!({"change": {"instances": deltas, "cut": name, "onClash": "mine"}})).json(200)
    };
    let paste = |id: &str, name: &str| {
        let deltas = json!({id: {"after": {"type": "t.part"}}});
        project.send(json!({"change": {"instances": deltas, "added": "restored", "cut": name}})).json(200)
    };
    project.undo(&project.undo(&cut("a", "first")));
    assert_eq!(paste("a", "first")["ids"], json!({}));
    assert_eq!(project.deployed_token("a"), token);

    project.add("c");
    cut("c", "second");
    project.add("c");
    project.set_token("c", "another's");
    project.remove("c");
    assert_eq!(paste("c", "second")["ids"], json!({"c": "c-2"}));
    assert_eq!(project.server.get("/projects/p/instances/c-2/secrets").json(200), json!([]));
}

#[test]
fn a_card_that_comes_back_takes_nothing_of_another() {
    let (project, token) = deployed();
    project.remove("a");
    paste(&project, "a");
    project.rename("a", "b");
    assert_eq!(paste(&project, "a")["ids"], json!({"a": "a-2"}));
    project.workspace.run("refresh p").ok();
    assert_has(&project.send(json!({"rename": {"from": "a-2", "to": "a"}})).problem(422, "invalid"), &["is taken"]);
    assert_eq!(project.deployed_token("b"), token);

    project.add("c");
    let (removed, added) = (project.remove("c"), project.add("c"));
    project.set_token("c", "the second's");
    let redo = project.undo(&added);
    let back = project.undo(&removed);
    assert_eq!(project.server.get("/projects/p/instances/c/secrets").json(200), json!([]));
    project.undo(&back);
    let added = project.undo(&redo);
    assert_eq!(project.deployed_token("c"), "the second's");
    project.undo(&added);
    assert_has(&project.send(json!({"undo": removed["undo"]})).problem(422, "invalid"), &["an orphan"]);
}

#[test]
fn a_cut_card_keeps_its_secret_and_its_comments_whatever_has_had_its_id_and_however_many_are_cut() {
    let project = Project::new(ONE);
    project.set_token("a", "by hand");
    project.remove("a");
    project.rename("user", "a");
    project.rename("a", "user");
    paste(&project, "a");
    assert_eq!((project.text().as_str(), project.deployed_token("a").as_str()), (ONE, "by hand"));

    let text = format!("{ONE}{}", String::from_iter((0..30).map(|at| format!("  n{at}: {{type: t.part}} # {at}\n"))));
    project.workspace.write(FILE, &text);
    let all = |side: &str| Value::from_iter((0..30).map(|at| (format!("n{at}"), json!({side: {"type": "t.part"}}))));
    project.send(json!({"change": {"instances": all("before")}})).json(200);
    project.send(json!({"change": {"instances": all("after"), "added": "restored"}})).json(200);
    assert_eq!(project.text(), text);
}

#[test]
fn an_orphan_stays_protected_when_another_card_takes_its_last_id() {
    let (project, _) = deployed();
    project.rename("a", "b");
    project.change("b", json!({}), json!({"protect": true})).json(200);
    project.remove("b");
    project.rename("user", "b");
    let orphan = project.server.get("/projects/p/orphans").json(200)["a"]["instance"].take();
    assert_eq!((&orphan["id"], &orphan["protect"]), (&json!("a"), &json!(true)));
}

#[test]
fn while_secrets_are_locked_a_card_with_secrets_keeps_its_id_and_a_new_one_gets_an_unused_id() {
    let project = Project::within(Workspace::empty().with_env("WIREBAY_SECRET_PASSPHRASE", "open sesame"), ONE);
    project.set_token("a", "by hand");
    project.remove("a");
    project.server.post("/lock", json!({})).json(204);
    assert_has(
        &project.send(json!({"rename": {"from": "user", "to": "a"}})).problem(423, "locked"),
        &["cannot follow"],
    );
    assert!(project.add("a")["ids"]["a"].as_str().unwrap().starts_with("a-"));
    project.change("plain", Value::Null, json!({"type": "t.other"})).json(200);
    project.rename("plain", "simple");
}
