use rustix::process::Signal;

use crate::support::{Lab, wait_until};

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
