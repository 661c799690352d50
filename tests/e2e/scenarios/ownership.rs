use serde_json::{Value, json};

use crate::support::{Lab, assert_has, each};

fn file(path: &str) -> Value {
    json!({"type": "rig.file", "args": {"path": path, "content": "ours"}})
}

#[test]
fn an_object_that_is_already_there_is_untouched_until_it_is_adopted() {
    let mut lab = Lab::new("a");
    lab.write("world/a", "theirs\n");
    assert_has(lab.plan("")["steps"][0]["error"].as_str().unwrap(), &["already exists", "adopt"]);
    assert_has(&lab.operate("update").exits(1).stdout, &["already exists", "adopt"]);
    lab.operate("update --recover").exits(1);
    lab.operate("destroy --all").ok();
    assert_eq!((lab.writes().len(), lab.read("world/a").as_str()), (0, "theirs\n"));

    assert_eq!(lab.plan("--adopt")["steps"][0]["action"], "adopt");
    lab.operate("update --adopt").ok();
    lab.operate("destroy --all").ok();
    assert_eq!(lab.writes(), ["update a", "delete a"]);
}

#[test]
fn a_clone_leaves_marked_objects_untouched_and_recover_takes_back_only_those() {
    let mut lab = Lab::new("");
    lab.set("marked", file("marked.txt"));
    lab.deploy();
    std::fs::remove_dir_all(lab.path(".wirebay")).unwrap();
    lab.set("marked", json!({"args": {"path": "marked.txt", "content": "newer"}}));
    lab.set("foreign", file("foreign.txt"));
    lab.write("foreign.txt", "theirs");

    let refused = lab.operate("update").exits(1).json();
    assert_has(refused["units"]["marked"]["error"].as_str().unwrap(), &["our mark", "lost state", "recover"]);
    assert_eq!(lab.read("marked.txt"), "ours");

    assert_eq!(lab.operate("update --recover").exits(1).outcomes(), ["foreign failed", "marked changed"]);
    assert_eq!([lab.read("marked.txt"), lab.read("foreign.txt")], ["newer", "theirs"]);
}

#[test]
fn two_resources_with_one_path_refuse_the_update() {
    let mut lab = Lab::new("");
    lab.set("a", file("same.txt"));
    lab.set("b", file("./same.txt"));
    assert_has(&lab.operate("update").exits(2).stdout, &["same.txt", "file of a", "file of b"]);
    assert!(!lab.exists("same.txt"));

    lab.operate("update a").ok();
    lab.operate("update --adopt").exits(2);
    lab.operate("update b --adopt").exits(2);
}

#[test]
fn adopting_what_another_record_holds_moves_that_record() {
    let command = |component| json!({"type": component, "args": {"name": "x"}});
    for (instance, object) in [(file("x"), "x"), (command("rig.named"), "world/x"), (command("rig.marked"), "world/x")]
    {
        for options in ["--adopt", "--adopt --prune"] {
            let mut lab = Lab::new("");
            lab.set("old", instance.clone());
            lab.deploy();
            lab.drop_instance("old");
            lab.set("new", instance.clone());
            assert_has(&lab.operate("update").exits(1).stdout, &["of old", "adopt"]);

            lab.operate(&format!("update {options}")).ok();
            lab.operate("update --prune").ok();
            assert!(lab.exists(object), "{object} {options}");
            lab.operate("destroy new").ok();
            assert!(!lab.exists(object));
        }
    }
}

#[test]
fn an_adoption_takes_nothing_from_a_protected_unit() {
    let mut lab = Lab::new("");
    lab.set("a", file("x"));
    lab.deploy();
    lab.set("a", json!({"protect": true}));
    lab.set("b", file("x"));
    assert_has(&lab.operate("update b --adopt").exits(1).stdout, &["protected"]);
    lab.operate("destroy b").ok();
    assert!(lab.exists("x"));
}

#[test]
fn two_units_can_swap_their_paths() {
    let mut lab = Lab::new("");
    let at = |path: &str, content: &str| json!({"type": "rig.file", "args": {"path": path, "content": content}});
    lab.set("a", at("one", "a"));
    lab.set("b", at("two", "b"));
    lab.deploy();
    lab.set("a", at("two", "a"));
    lab.set("b", at("one", "b"));
    lab.operate("update").ok();
    assert_eq!([lab.read("one"), lab.read("two")], ["b", "a"]);
}

#[test]
fn a_file_that_another_workspace_has_taken_is_not_deleted() {
    let (mut ours, mut theirs) = (Lab::new(""), Lab::new(""));
    let shared = file(ours.path("shared.txt").to_str().unwrap());
    ours.set("a", shared.clone());
    ours.deploy();
    theirs.set("a", shared);
    theirs.operate("update --recover").exits(1);
    theirs.operate("update --adopt").ok();
    ours.operate("destroy a").ok();
    assert!(ours.exists("shared.txt"));
}

#[test]
fn forget_drops_the_record_and_leaves_the_object() {
    let mut lab = Lab::deployed("a -> b");
    lab.run("forget p b --yes").ok();
    assert_eq!(each(&lab.states(), "status"), ["a created", "b not_created"]);
    lab.operate("destroy --all").ok();
    assert_eq!(lab.writes(), ["delete a"]);
    assert!(lab.exists("world/b"));
}

#[test]
fn a_mended_delete_script_counts_while_the_delete_is_in_doubt() {
    let mut lab = Lab::new("");
    let module = "version: 1\ncomponents:\n  my.thing:\n    resources:\n      \
                  it: {type: command.local, with: {create: touch thing, delete: mr thing}}\n";
    lab.write("library/my/module.yaml", module);
    lab.set("a", json!({"type": "my.thing"}));
    lab.deploy();
    lab.operate("destroy a").exits(1);
    lab.write("library/my/module.yaml", module.replace("mr thing", "rm thing"));
    assert_has(&lab.plan("").to_string(), &["may still exist"]);
    lab.operate("update").ok();
    lab.operate("destroy a").ok();
    assert!(!lab.exists("thing"));
}

#[test]
fn a_plan_sees_that_a_path_is_another_projects_even_while_its_content_is_unknown() {
    let mut lab = Lab::new("");
    lab.set("a", json!({"type": "lab.note"}));
    lab.deploy();
    lab.write("projects/copy.yaml", lab.read("projects/p.yaml"));
    let plan = lab.run("plan copy --json").exits(1).json();
    assert_has(plan["steps"][0]["error"].as_str().unwrap(), &["out/a.txt", "another project"]);
}

#[test]
fn a_create_in_doubt_does_not_take_a_file_that_lacks_our_mark() {
    let mut lab = Lab::new("");
    lab.set("a", file("folder/x"));
    // A folder where the temporary file goes makes the write fail after its intent.
    let name = "folder/.wirebay-2d711642b726b044.tmp";
    std::fs::create_dir_all(lab.path(name)).unwrap();
    lab.operate("update").exits(1);
    std::fs::remove_dir(lab.path(name)).unwrap();
    lab.write("folder/x", "theirs");
    assert_has(&lab.operate("update").exits(1).stdout, &["not ours"]);
    lab.operate("destroy a").ok();
    assert_eq!(lab.read("folder/x"), "theirs");
}

#[test]
fn two_commands_for_one_object_make_it_once_and_protection_keeps_it() {
    let mut lab = Lab::new("");
    for id in ["a", "b"] {
        lab.set(id, json!({"type": "rig.named", "args": {"name": "x"}, "protect": true}));
    }
    lab.operate("update").exits(1);
    assert_has(&lab.operate("update --adopt").exits(1).stdout, &["protected"]);
    assert_eq!(lab.writes(), ["create x"]);
}

#[test]
fn a_replacement_or_a_recreate_sees_beforehand_that_the_new_place_is_taken() {
    let mut lab = Lab::new("");
    lab.set("a", file("old"));
    lab.deploy();
    lab.set("a", file("new"));
    let id = lab.plan("--adopt")["id"].as_str().unwrap().to_owned();
    lab.write("new", "theirs");
    assert_has(lab.plan("")["steps"][0]["error"].as_str().unwrap(), &["already exists"]);
    lab.operate("recreate a").exits(2);
    assert_eq!(lab.operate(&format!("update --adopt --plan-id {id}")).exits(2).json()["code"], "stale_plan");
    assert_eq!([lab.read("old"), lab.read("new")], ["ours", "theirs"]);
}

#[test]
fn a_protected_file_is_not_taken_over_from_an_orphan_that_is_pruned() {
    let mut lab = Lab::new("");
    lab.set("a", json!({"type": "rig.file", "args": {"path": "x", "content": "kept", "protect": true}}));
    lab.deploy();
    lab.drop_instance("a");
    lab.set("b", file("x"));
    lab.operate("update --prune").exits(2);
    assert_eq!(lab.read("x"), "kept");
}

#[test]
fn the_plan_of_an_adoption_shows_what_it_overwrites() {
    let mut lab = Lab::new("");
    lab.set("a", file("x"));
    lab.write("x", "precious");
    let changes = &lab.plan("--adopt")["steps"][0]["resources"][0]["changes"];
    assert_eq!(changes[0], json!({"path": "content", "before": "precious", "after": "ours"}));

    lab.write("answers.yaml", "a: {adopt.fiel: true}");
    assert_has(&lab.operate("update --answers answers.yaml").exits(2).stdout, &["did you mean `adopt.file`"]);
}
