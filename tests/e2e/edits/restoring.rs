//! A removed instance comes back with its wires, whatever has happened to its neighbours and its id meanwhile.

use serde_json::{Value, json};

use super::{FILE, Project, wire};

const CHAIN: &str = "instances:
  a: {type: t.part}
  # The middle.
  b: {type: t.part, inputs: {one: a.word}}
  # The end.
  c: {type: t.part, inputs: {after: [b.word]}}
";

fn deployed() -> Project {
    let project = Project::new(CHAIN);
    project.deployed_token("a");
    project
}

/// As the canvas does it: the patch is laid over the instances.
fn restore(project: &Project, key: &str) {
    let (orphans, now) = (project.server.get("/projects/p/orphans").json(200), project.instances());
    let delta = |(id, patch): (&String, &Value)| {
        let names = patch.as_object().unwrap().keys();
        let seen = Value::from_iter(names.filter_map(|name| Some((name, now[id].get(name)?.clone()))));
        (id.clone(), json!({"before": now.get(id).map(|_| seen), "after": patch}))
    };
    let deltas = Value::from_iter(orphans[key]["restore"].as_object().unwrap().iter().map(delta));
    project.send(json!({"change": {"instances": deltas, "added": "restored"}})).json(200);
}

/// Gives the edit that pastes them.
fn cut(project: &Project, ids: &[&str]) -> Value {
    let seen = project.instances();
    let all = |side: &str| Value::from_iter(ids.iter().map(|id| (*id, json!({side: seen[id]}))));
    project.send(json!({"change": {"instances": all("before"), "cut": "x", "onClash": "mine"}})).json(200);
    json!({"change": {"instances": all("after"), "added": "restored", "cut": "x"}})
}

#[track_caller]
fn assert_chain(project: &Project, [first, middle, last]: [&str; 3]) {
    let now = project.instances();
    assert_eq!(now[middle]["inputs"], json!({"one": wire(first)}), "{}", project.text());
    assert_eq!(now[last]["inputs"], json!({"after": [wire(middle)]}), "{}", project.text());
}

#[test]
fn a_restored_instance_is_wired_to_its_renamed_neighbours_also_after_a_restart() {
    let project = deployed();
    project.remove("b");
    let project = project.restarted();
    [("a", "tmp"), ("tmp", "first"), ("c", "last")].into_iter().for_each(|(from, to)| _ = project.rename(from, to));
    project.workspace.run("update p first last --yes").ok();
    let project = project.restarted();
    restore(&project, "b");
    assert_chain(&project, ["first", "b", "last"]);
}

#[test]
fn an_instance_that_a_text_editor_removed_is_wired_to_its_renamed_neighbours() {
    let project = deployed();
    project.workspace.write(FILE, "instances:\n  a: {type: t.part}\n  c: {type: t.part}\n");
    [("a", "first"), ("c", "last")].into_iter().for_each(|(from, to)| _ = project.rename(from, to));
    restore(&project, "b");
    assert_chain(&project, ["first", "b", "last"]);
}

#[test]
fn wired_instances_keep_their_wire_in_whatever_order_they_are_removed_and_restored() {
    let project = deployed();
    for removed in [["a", "b"], ["b", "a"]] {
        for restored in [["a", "b"], ["b", "a"]] {
            removed.into_iter().for_each(|id| _ = project.remove(id));
            restored.into_iter().for_each(|id| restore(&project, id));
            assert_chain(&project, ["a", "b", "c"]);
        }
    }
}

#[test]
fn a_pasted_cut_is_wired_to_its_neighbours_after_they_have_swapped_ids() {
    let project = Project::new(CHAIN);
    let paste = cut(&project, &["b"]);
    [("a", "tmp"), ("c", "a"), ("tmp", "c")].into_iter().for_each(|(from, to)| _ = project.rename(from, to));
    project.send(paste).json(200);
    assert_chain(&project, ["c", "b", "a"]);
}

#[test]
fn a_cut_instance_whose_id_is_taken_moves_to_another_and_the_rest_of_the_cut_stays_as_it_was() {
    let project = deployed();
    let tokens = ["b", "c"].map(|id| project.deployed_token(id));
    project.rename("b", "mid");
    let paste = cut(&project, &["mid", "c"]);
    project.add("mid");
    assert_eq!(project.send(paste.clone()).json(200)["ids"], json!({"mid": "mid-2"}));
    assert_chain(&project, ["a", "mid-2", "c"]);
    assert!(project.text().contains("# The middle.\n  mid-2:"), "{}", project.text());
    assert_eq!(["mid-2", "c"].map(|id| project.deployed_token(id)), tokens);

    assert_eq!(project.send(paste).json(200)["ids"], json!({"mid": "mid-3", "c": "c-2"}));
    assert_chain(&project, ["a", "mid-3", "c-2"]);
    assert_chain(&project, ["a", "mid-2", "c"]);
}

#[test]
fn a_cut_instance_takes_its_secret_and_its_wires_along_and_leaves_none_to_the_next_under_its_id() {
    let project = Project::new(CHAIN);
    project.add("other");
    project.set_token("b", "by hand");
    let paste = cut(&project, &["b"]);
    project.rename("other", "b");
    project.send(paste).json(200);
    assert_chain(&project, ["a", "b-2", "c"]);
    assert_eq!(project.deployed_token("b-2"), "by hand");
    assert_ne!(project.deployed_token("b"), "by hand");
}

#[test]
fn a_wire_within_a_cut_does_not_follow_a_new_instance_that_had_one_of_its_ids() {
    let project = Project::new(CHAIN);
    let paste = cut(&project, &["a", "b"]);
    project.add("a");
    project.rename("a", "other");
    project.send(paste).json(200);
    assert_chain(&project, ["a", "b", "c"]);
}

#[test]
fn wires_from_a_cut_instance_and_from_the_neighbour_that_has_taken_its_id_are_kept_apart() {
    let project = Project::new(&CHAIN.replace("[b.word]", "[a.word, b.word]"));
    let paste = cut(&project, &["b", "c"]);
    project.rename("a", "b");
    project.send(paste).json(200);
    assert_eq!(project.instances()["c"]["inputs"]["after"], json!([wire("b"), wire("b-2")]));
}
