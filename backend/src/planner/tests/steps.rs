use super::{declared, deployed, edges, label};
use crate::{
    planner::{GraphStep, Milestone, Selection, StepGraph, select},
    scenarios::request,
};

fn selection(graph: &str, line: &str) -> Selection {
    let today = declared(graph);
    select(&today, &deployed(&today), &request(line)).unwrap()
}

#[test]
fn the_branches_of_a_diamond_do_not_wait_for_each_other() {
    let steps = StepGraph::of(&selection("a -> b -> d, a -> c -> d", "update").update, GraphStep::Update);
    assert_eq!(
        edges(&steps),
        ["update a < update b", "update a < update c", "update b < update d", "update c < update d"]
    );
}

#[test]
fn a_milestone_waits_for_the_last_step_of_every_branch() {
    let steps = StepGraph::of(&selection("a -> b, c", "update").update, GraphStep::Update).until(Milestone::Updated);
    assert_eq!(edges(&steps), ["update a < update b", "update b < Updated", "update c < Updated"]);
}

#[test]
fn no_update_of_a_recreate_starts_before_the_last_destroy_has_ended() {
    let Selection { destroy, update, .. } = selection("a -> b", "recreate a");
    let destroys = StepGraph::of(&destroy, GraphStep::Destroy).until(Milestone::Destroyed);
    assert_eq!(
        edges(&destroys.then(StepGraph::of(&update, GraphStep::Update))),
        [
            "Destroyed < update a",
            "Destroyed < update b",
            "destroy a < Destroyed",
            "destroy b < destroy a",
            "update a < update b"
        ]
    );
}

#[test]
fn a_graph_with_no_units_still_reaches_its_milestones_in_order() {
    let empty = |milestone| StepGraph::default().until(milestone);
    let steps = empty(Milestone::Destroyed).then(empty(Milestone::Updated));
    assert_eq!(Vec::from_iter(steps.steps.iter().map(label)), ["Destroyed", "Updated"]);
    assert_eq!(edges(&steps), ["Destroyed < Updated"]);
}
