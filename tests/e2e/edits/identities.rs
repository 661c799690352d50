//! A late request follows its instance or clashes, whatever has become of its id.

use serde_json::{Value, json};

use super::{FILE, Project, wire};
use crate::support::{Reply, assert_has};

const TWINS: &str =
    "instances:\n  a: {type: t.part}\n  b: {type: t.part}\n  user: {type: t.other}\n  c: {type: t.part}\n";

/// A client that has read the blueprint, and hears of nothing that follows.
struct Tab(Value);

impl Tab {
    fn open(project: &Project) -> Tab {
        Tab(project.server.get("/projects/p/contents").json(200)["identities"].take())
    }

    fn send(&self, project: &Project, edit: Value) -> Reply {
        let id = project.edits.replace(project.edits.get() + 1).to_string();
        project.server.post("/projects/p/edits", json!({"id": id, "edit": edit, "identities": self.0}))
    }

    fn set(&self, project: &Project, id: &str, fields: Value, on_clash: &str) -> Reply {
        self.send(project, json!({"change": {"instances": {id: {"before": {}, "after": fields}}, "onClash": on_clash}}))
    }

    fn set_token(&self, project: &Project, id: &str) -> Reply {
        let [epoch, version] = ["epoch", "version"].map(|name| self.0[id][name].as_str().unwrap());
        let query = format!("epoch={epoch}&serial={}&version={version}", self.0[id]["serial"]);
        project.server.put(&format!("/projects/p/instances/{id}/secrets?{query}"), json!({"token": "late"}))
    }
}

fn swap(project: &Project) {
    [("a", "tmp"), ("b", "a"), ("tmp", "b")].into_iter().for_each(|(from, to)| _ = project.rename(from, to));
}

fn secrets(project: &Project, id: &str) -> Value {
    project.server.get(&format!("/projects/p/instances/{id}/secrets")).json(200)
}

#[test]
fn a_late_change_wire_secret_removal_and_undo_follow_their_instances_through_a_swap_of_ids() {
    let project = Project::new(TWINS);
    let edited = project.change("a", json!({}), json!({"args": {"k0": 1}})).json(200);
    project.change("b", json!({}), json!({"args": {"k0": 1}})).json(200);
    let tab = Tab::open(&project);
    swap(&project);

    assert_eq!(tab.set(&project, "a", json!({"protect": true}), "mine").json(200)["ids"], json!({"a": "b", "b": "a"}));
    tab.set(&project, "c", json!({"inputs": {"after": [wire("a"), wire("b")]}}), "refuse").json(200);
    tab.set_token(&project, "a").json(200);
    project.undo(&edited);
    let now = project.instances();
    assert_eq!((&now["b"]["protect"], &now["b"]["args"]), (&json!(true), &json!({})));
    assert_eq!((now["a"]["protect"] == true, &now["a"]["args"]), (false, &json!({"k0": 1})));
    assert_eq!(now["c"]["inputs"]["after"], json!([wire("b"), wire("a")]));
    assert_eq!([secrets(&project, "a"), secrets(&project, "b")], [json!([]), json!(["token"])]);

    let rename = tab.send(&project, json!({"rename": {"from": "a", "to": "z"}}));
    assert_has(&rename.problem(412, "stale_edit"), &["a has since been renamed to b"]);
    let removal = json!({"change": {"instances": {"b": {"before": {"type": "t.part"}}}, "onClash": "mine"}});
    assert_eq!(tab.send(&project, removal).json(200)["removed"], json!(["a"]));
}

#[test]
fn a_late_request_does_not_reach_the_instance_that_has_taken_the_id_of_a_removed_one() {
    for is_added in [true, false] {
        let project = Project::new(TWINS);
        let tab = Tab::open(&project);
        project.remove("a");
        _ = if is_added { project.add("a") } else { project.rename("b", "a") };
        let text = project.text();
        for (id, fields) in [("a", json!({"protect": true})), ("c", json!({"inputs": {"one": wire("a")}}))] {
            let refused = tab.set(&project, id, fields.clone(), "refuse");
            assert_has(&refused.problem(412, "stale_edit"), &["a has since been removed"]);
            tab.set(&project, id, fields, "mine").json(200);
        }
        tab.send(&project, json!({"change": {"instances": {"a": {"before": {"type": "t.part"}}}}})).json(200);
        tab.set_token(&project, "a").problem(412, "stale_edit");
        assert_eq!((project.text(), secrets(&project, "a")), (text, json!([])));
    }
}

#[test]
fn an_instance_that_an_undo_or_a_text_editor_brings_back_is_the_same_one() {
    let project = Project::new(TWINS);
    let tab = Tab::open(&project);
    let (removed, added) = (project.remove("a"), project.add("a"));
    [added, removed].iter().for_each(|edit| _ = project.undo(edit));
    project.workspace.write(FILE, "instances: {}\n");
    Tab::open(&project);
    project.workspace.write(FILE, TWINS);
    tab.set(&project, "a", json!({"protect": true}), "refuse").json(200);
    assert_eq!(project.instances()["a"]["protect"], true);
}

#[test]
fn after_a_restart_only_an_instance_that_is_as_it_was_is_recognised() {
    let project = Project::new(TWINS);
    let tab = Tab::open(&project);
    swap(&project);
    let project = project.restarted();
    let text = project.text();
    for on_clash in ["refuse", "mine"] {
        let refused = tab.set(&project, "a", json!({"protect": true}), on_clash);
        assert_has(&refused.problem(412, "stale_edit"), &["may now be another instance"]);
    }
    tab.set_token(&project, "a").problem(412, "stale_edit");
    assert_eq!((project.text(), secrets(&project, "a")), (text, json!([])));
    assert_eq!(tab.set_token(&project, "c").json(200), json!(["token"]));
    tab.set(&project, "c", json!({"protect": true}), "refuse").json(200);
}
