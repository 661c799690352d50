//! A first cancel lets the writes in flight finish, and a second one kills them.

use super::lab::Lab;
use crate::model::{
    Outcome::{Cancelled, Changed},
    Status::{Created, Error, NotCreated},
};

#[tokio::test(start_paused = true)]
async fn a_cancel_records_the_write_in_flight_and_starts_nothing_new() {
    let mut lab = Lab::new("a -> b").await;
    lab.hold("a");
    let update = lab.start("update").await;
    lab.run_until_idle().await;
    assert!(lab.has_object("a"));
    update.cancel().await;
    assert!(lab.state().await.current_operation.unwrap().cancelling);
    lab.release("a");

    assert_eq!(update.wait().await.cancelled().outcomes(), [("a", Changed), ("b", Cancelled)]);
    assert_eq!(lab.statuses().await, [("a", Created), ("b", NotCreated)]);
    assert_eq!(lab.writes(), ["create a"]);

    lab.update("").await.succeeded();
    assert_eq!(lab.writes(), ["create b"]);
}

#[tokio::test(start_paused = true)]
async fn a_write_that_a_second_cancel_killed_is_found_by_the_next_update_and_not_made_twice() {
    let mut lab = Lab::new("a").await;
    lab.hold("a");
    let update = lab.start("update").await;
    lab.run_until_idle().await;
    update.cancel().await;
    update.cancel().await;
    update.wait().await.cancelled();
    assert_eq!(lab.statuses().await, [("a", Error)]);
    assert_eq!(lab.writes(), ["create a"]);

    lab.release("a");
    lab.update("").await.succeeded();
    assert_eq!(lab.writes(), ["update a"]);
    lab.destroy("a").await.succeeded();
    assert_eq!(lab.objects(), [""; 0]);
}
