//! What an edit would do to a guest, told with no request to its cluster.

use serde_json::{Value, json};

use super::Site;
use crate::impact::{impact, marks};

#[test]
fn only_an_edit_that_takes_a_new_machine_or_drops_a_disk_loses_data() {
    let mut site = Site::new();
    site.add_clone("web", json!({}));
    site.add("data", "disk", json!({"size": 1, "retain": false}));
    site.add_note();
    site.edit("note", json!({"text": "first"}));
    site.update("");
    // The server's health checks would read the guest too, so the test takes that duty.
    let duty = std::fs::File::create(site.workspace.path(".wirebay/locks/duty.health.hold")).unwrap();
    duty.lock().unwrap();
    let server = site.workspace.serve();

    site.edit("web", json!({"cores": 3}));
    site.edit("data", json!({"size": 2}));
    site.pve.requests();
    assert_eq!(impact(&server)["web"]["notes"], json!(["`guest` is rebooted or shut down"]));
    assert_eq!(site.pve.requests(), Vec::<Value>::new());
    // A reboot may bring another address, which the wire to the note holds.
    assert_eq!(marks(&server), ["data runs", "note may_run", "web runs"]);

    site.edit("web", json!({"vmid": 777}));
    site.remove("data");
    assert_eq!(marks(&server), ["data loses_data", "note may_run", "web loses_data"]);
}
