//! What the oracle does not reach of the test provider, shown under the real `tofu`.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Process, Workspace, wait_until};

fn start_apply(folder: &Workspace, account: &str, resources: Value) -> Process {
    let root = json!({
        "terraform": {"required_providers": {"world": {"source": "test/world"}}},
        "provider": {"world": {"folder": "world", "account": account}},
        "resource": {"world_numbered": resources},
    });
    folder.write("main.tf.json", root.to_string());
    folder.start_tofu(&["apply", "-auto-approve"])
}

#[test]
fn held_creates_are_counted_and_answer_a_stop_with_their_ids() {
    let folder = Workspace::empty();
    let world = folder.world();
    world.fault("hold");
    let mut tofu = start_apply(&folder, "main", json!({"a": {"name": "a"}, "b": {"name": "b"}}));
    wait_until("both objects are made", || world.names().len() == 2);
    tofu.signal(Signal::INT);
    tofu.wait().exits(1);

    let state: Value = serde_json::from_str(&folder.read("terraform.tfstate")).unwrap();
    let (recorded, object) = (&state["resources"][0]["instances"][0], world.object("a"));
    assert_eq!([&recorded["status"], &recorded["attributes"]["id"]], ["tainted", &object.id]);
    assert_eq!((object.half_made, world.read().most_in_flight, world.read().in_flight), (true, 2, 0));
}

#[test]
fn an_object_reads_as_gone_to_another_account_and_is_imported_by_its_id() {
    let (folder, resources) = (Workspace::empty(), json!({"a": {"name": "a"}}));
    let world = folder.world();
    for account in ["ours", "theirs"] {
        start_apply(&folder, account, resources.clone()).wait().ok();
        assert_eq!(world.take_writes(), ["create a"]);
    }
    folder.remove("terraform.tfstate");
    folder.start_tofu(&["import", "world_numbered.a", &world.read().objects[1].id]).wait().ok();
    start_apply(&folder, "theirs", resources).wait().ok();
    assert_eq!(world.take_writes(), [""; 0]);
}
