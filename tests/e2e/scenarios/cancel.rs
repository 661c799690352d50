use rustix::process::Signal;
use serde_json::json;

use crate::support::{Lab, each, wait_until};

#[test]
fn a_cancel_records_the_write_in_flight_and_starts_nothing_new() {
    let mut lab = Lab::new("a -> b");
    lab.fault("hold-a");
    let server = lab.serve();
    let id = server.launch("p", json!({"type": "update", "instanceIds": []}));
    wait_until("a to be under way", || lab.exists("world/a"));
    assert!(server.post(&format!("/projects/p/operations/{id}/cancel"), json!({})).status < 300);
    assert_eq!(server.state("p")["currentOperation"]["cancelling"], true);
    lab.mend("hold-a");

    let operation = server.finished("p", &id);
    assert_eq!(operation["status"], "cancelled");
    assert_eq!(each(&operation["units"], "outcome"), ["a changed", "b cancelled"]);
    assert_eq!(each(&server.state("p")["instances"], "status"), ["a created", "b not_created"]);
    assert_eq!(lab.writes(), ["create a"]);

    assert_eq!(server.operate("p", json!({"type": "update", "instanceIds": []}))["status"], "succeeded");
    assert_eq!(lab.writes(), ["create b"]);
}

#[test]
fn a_second_cancel_kills_the_write_and_leaves_it_in_doubt() {
    let mut lab = Lab::new("a");
    lab.fault("hold-a");
    let mut update = lab.start("update p --yes --json");
    wait_until("a to be under way", || lab.exists("world/a"));
    // One comes from another process, through state, and one as a signal.
    lab.run("cancel p").ok();
    update.signal(Signal::TERM);
    assert_eq!(update.wait().exits(1).json()["status"], "cancelled");
    assert_eq!(lab.statuses(), ["a error"]);

    lab.operate("destroy --all").ok();
    assert_eq!(lab.writes(), ["create a", "delete a"]);
}
