use serde_json::json;

use crate::support::{Lab, assert_has};

#[test]
fn an_object_deleted_by_hand_is_created_again_after_a_refresh() {
    let mut lab = Lab::deployed("a");
    lab.remove("world/a");
    assert_eq!(lab.operate("update").ok().outcomes(), ["a unchanged"]);
    assert_eq!(lab.operate("refresh").ok().outcomes(), ["a changed"]);
    assert_eq!(lab.outdated("a"), ["drifted"]);
    assert_eq!(lab.writes(), [""; 0]);
    lab.operate("update").ok();
    assert_eq!(lab.writes(), ["create a"]);
    assert_eq!(lab.outdated("a"), [""; 0]);
}

#[test]
fn an_update_with_refresh_reads_reality_first() {
    let mut lab = Lab::deployed("a, b");
    lab.write("world/a", "tampered\n");
    assert_eq!(lab.operate("update --refresh").ok().outcomes(), ["a changed", "b unchanged"]);
    assert_eq!(lab.writes(), ["update a"]);
}

#[test]
fn a_refresh_says_so_when_drift_has_been_undone_by_hand() {
    let mut lab = Lab::deployed("a");
    let applied = lab.read("world/a");
    lab.write("world/a", "tampered\n");
    lab.operate("refresh").ok();
    lab.write("world/a", applied);
    assert_eq!(lab.operate("update --refresh").ok().outcomes(), ["a changed"]);
    assert_has(&lab.run("logs p").ok().stdout, &["it is as it was applied again"]);
    assert_eq!((lab.writes(), lab.outdated("a")), (vec![], vec![]));
}

/// A deployed lab whose steps note each read in `reads.log`.
fn counting_reads(graph: &str) -> Lab {
    let (mut lab, path) = (Lab::new(graph), "library/lab/module.yaml");
    lab.write(path, lab.read(path).replace("read: |\n", "read: |\n            echo \"$KEY\" >> reads.log\n"));
    lab.deploy();
    lab.write("reads.log", "");
    lab
}

fn reads(lab: &Lab, key: &str) -> usize {
    lab.read("reads.log").lines().filter(|it| *it == key).count()
}

#[test]
fn a_refreshing_update_reads_once_what_is_as_recorded_and_again_what_follows_a_repair() {
    for flags in ["--yes", "--yes --json"] {
        let mut lab = counting_reads("a -> b, c -> d");
        lab.write("world/a", "tampered\n");
        lab.run(&format!("update p --refresh {flags}")).ok();
        assert_eq!(lab.writes(), ["update a"]);
        assert_eq!(["b", "c", "d"].map(|key| reads(&lab, key)), [2, 1, 1], "with {flags}");
    }
}

#[test]
fn a_refreshing_update_repairs_what_drifted_since_a_plan_that_it_does_not_name() {
    let mut lab = Lab::deployed("a");
    let server = lab.serve();
    let request = json!({"type": "update", "options": {"refresh": true}});
    assert_eq!(server.post("/projects/p/plans", request.clone()).json(200)["steps"], json!([]));
    lab.write("world/a", "tampered\n");
    assert_eq!(server.operate("p", request)["status"], "succeeded");
    assert_eq!(lab.writes(), ["update a"]);
}

#[test]
fn a_refreshing_recreate_repairs_what_its_own_deletes_harmed() {
    let (mut lab, path) = (Lab::new("a -> b"), "library/lab/module.yaml");
    lab.write(path, lab.read(path).replace(r#"rm -f "world/$KEY""#, "rm -r world"));
    lab.deploy();
    lab.operate("recreate b --refresh").ok();
    assert_eq!(lab.writes(), ["delete b", "create a", "create b"]);
}

#[test]
fn a_read_that_cannot_tell_keeps_the_record_and_the_others_are_refreshed() {
    let lab = Lab::deployed("a -> b");
    lab.fault("read-a");
    lab.remove("world/b");
    assert_eq!(lab.operate("refresh").exits(1).outcomes(), ["a failed", "b changed"]);
    let a = &lab.states()["a"];
    assert_eq!((&a["status"], &a["resources"]), (&json!("error"), &json!(1)));
    assert_has(a["error"].as_str().unwrap(), &["told to fail"]);

    lab.mend("read-a");
    lab.operate("refresh").ok();
    assert_eq!(lab.statuses(), ["a created", "b created"]);
    assert_eq!(lab.outdated("a"), [""; 0]);
}

#[test]
fn a_refresh_never_makes_an_edit_look_applied() {
    let mut lab = Lab::deployed("a");
    lab.set("a", json!({"args": {"text": "new"}}));
    lab.operate("refresh").ok();
    assert_eq!(lab.outdated("a"), ["arg_changed"]);
}

#[test]
fn a_reviewed_plan_that_reads_reality_does_not_repair_what_drifted_since() {
    let lab = Lab::deployed("a");
    let id = lab.plan("--refresh")["id"].as_str().unwrap().to_owned();
    lab.write("world/a", "a fix by hand\n");
    assert_eq!(lab.operate(&format!("update --refresh --plan-id {id}")).exits(2).json()["code"], "stale_plan");
}
