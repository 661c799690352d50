//! How many writes a provider gets at once, and what a cancel does to them.

use serde_json::{Value, json};

use super::cards::{draw, update, workspace};
use crate::support::{Server, Workspace, each, wait_until};

/// Its one instance has `count` objects.
fn define(workspace: &Workspace, count: usize, parallelism: Value) {
    let provider = json!({"plugin": "test/world", "with": {"folder": "world"}, "parallelism": parallelism});
    let names: Vec<_> = (0..count).map(|number| format!("n{number}")).collect();
    let all = json!({"provider": "w", "type": "world_numbered", "forEach": names, "with": {"name": "${{ each.key }}"}});
    let component = json!({"providers": {"w": provider}, "resources": {"all": all}});
    workspace.write("library/m/module.yaml", json!({"components": {"t.it": component}}).to_string());
    workspace.blueprint("p", &["a: {type: t.it}"]);
}

/// Launches an update, and returns once `count` creates have made their objects and are held.
fn launch_held(workspace: &Workspace, server: &Server, count: usize) -> String {
    workspace.world().fault("hold");
    let id = server.launch("p", json!({"type": "update"}));
    wait_until("the creates to be held", || workspace.world().names().len() >= count);
    id
}

fn cancel(server: &Server, id: &str) {
    server.post(&format!("/projects/p/operations/{id}/cancel"), json!({}));
}

#[test]
fn a_provider_gets_ten_writes_at_once_or_as_many_as_its_module_says() {
    for (parallelism, most) in [(Value::Null, 10), (json!(3), 3), (json!(14), 14)] {
        let workspace = workspace();
        define(&workspace, 24, parallelism);
        let (server, world) = (workspace.serve(), workspace.world());
        let id = launch_held(&workspace, &server, most);
        world.fault("slow");
        world.mend("hold");
        assert_eq!(server.finished("p", &id)["status"], "succeeded");
        assert_eq!(world.names().len(), 24);
        workspace.run("destroy p --all --yes").ok();
        assert_eq!((world.names().len(), world.read().most_in_flight as usize), (0, most));
    }
}

#[test]
fn a_providers_card_bounds_the_writes_of_all_its_users_and_a_new_bound_changes_no_object_or_process() {
    let workspace = workspace();
    let cards = ["a", "b", "c", "d"].map(|id| (id, "args: {name: it}"));
    draw(&workspace, "parallelism: 1", &cards);
    let (_server, world) = (workspace.serve(), workspace.world());
    world.fault("slow");
    assert_eq!((update(&workspace, "").len(), world.read().most_in_flight), (4, 1));

    let before = workspace.processes();
    draw(&workspace, "parallelism: 2", &cards);
    assert_eq!(update(&workspace, ""), [""; 0]);
    assert!(workspace.processes().iter().all(|process| before.contains(process)));
    workspace.run("destroy p --all --yes").ok();
    assert!(world.names().is_empty() && world.read().most_in_flight <= 2);
}

#[test]
fn a_cancel_lets_the_write_in_flight_finish_and_starts_none_that_waits() {
    let workspace = workspace();
    define(&workspace, 4, json!(1));
    let (server, world) = (workspace.serve(), workspace.world());
    let id = launch_held(&workspace, &server, 1);
    cancel(&server, &id);
    world.mend("hold");
    assert_ne!(server.finished("p", &id)["status"], "succeeded");
    assert_eq!(world.take_writes().len(), 1);
    assert_eq!((update(&workspace, "").len(), world.names().len()), (3, 4));
}

#[test]
fn a_second_cancel_records_the_id_of_every_create_in_flight_and_its_process_is_not_used_again() {
    let workspace = workspace();
    let cards = [("a", "args: {name: a}"), ("b", "args: {name: b}"), ("c", "args: {name: c}")];
    draw(&workspace, "", &cards);
    let (server, world) = (workspace.serve(), workspace.world());
    let id = launch_held(&workspace, &server, 3);
    (0..2).for_each(|_| cancel(&server, &id));
    let outcomes = each(&server.finished("p", &id)["units"], "outcome");
    assert_eq!(outcomes[..3], ["a cancelled", "b cancelled", "c cancelled"]);
    // Only their ids can find these objects.
    workspace.run("destroy p --all --yes").ok();
    assert_eq!(world.names(), [""; 0]);

    // The stopped process would end these creates at once.
    let id = launch_held(&workspace, &server, 3);
    world.mend("hold");
    assert_eq!(server.finished("p", &id)["status"], "succeeded");
}
