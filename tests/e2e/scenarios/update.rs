use crate::support::{Lab, Workspace, each, wait_until};

#[test]
fn the_lab_goes_through_all_four_operations() {
    let lab = Workspace::lab();
    let units = ["bottom", "left", "note", "right.blade.green", "right.blade.red", "right.hub", "top"];
    let all = |outcome| units.map(|key| format!("{key} {outcome}"));
    assert_eq!(lab.run("update diamond --yes --json").ok().outcomes(), all("changed"));
    assert_eq!(lab.read("world/right.hub"), "right.hub:\n\nright.blade.green:green,right.blade.red:red\n");
    let note = lab.read("out/note.txt");
    assert!(note.ends_with(" after bottom:"), "{note}");

    assert_eq!(lab.run("refresh diamond --json").ok().outcomes(), all("unchanged"));
    assert_eq!(lab.run("update diamond --yes --json").ok().outcomes(), all("unchanged"));
    assert_eq!(lab.trace().len(), 6);

    assert_eq!(lab.run("recreate diamond --all --yes --json").ok().outcomes(), all("changed"));
    assert_ne!(lab.read("out/note.txt"), note);

    assert_eq!(lab.run("destroy diamond --all --yes --json").ok().outcomes(), all("changed"));
    assert_eq!(std::fs::read_dir(lab.path("world")).unwrap().count(), 0);
    assert!(!lab.exists("out/note.txt"));
}

#[test]
fn a_project_runs_one_operation_at_a_time_and_projects_run_side_by_side() {
    let lab = Lab::new("a");
    lab.fault("hold-a");
    let mut update = lab.start("update p --yes");
    wait_until("another process to see it running", || lab.statuses() == ["a updating"]);
    assert_eq!(lab.operate("refresh").exits(2).json()["code"], "busy");
    lab.run("update diamond --yes").ok();
    lab.mend("hold-a");
    update.wait().ok();
    assert_eq!(each(&lab.states(), "status"), ["a created"]);
}

#[test]
fn a_thousand_notes_are_all_made() {
    let lab = Workspace::lab();
    let chain = |at: usize| format!("n{at}: {{type: lab.note, inputs: {{after: n{}.token}}}}", at / 2);
    let lines: Vec<_> = ["n0: {type: lab.note}".to_owned()].into_iter().chain((1..1000).map(chain)).collect();
    lab.blueprint("notes", &lines.iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(lab.run("update notes --yes --json").ok().outcomes().len(), 1000);
    assert!(lab.read("out/n999.txt").ends_with(&lab.read("out/n499.txt")[..16]));
    lab.run("plan notes --exit-code").ok();
}
