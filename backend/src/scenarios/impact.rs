//! The impact of edits on units whose last update did not succeed.

use serde_json::json;

use super::lab::{Lab, assert_has};
use crate::model::{
    Consequence::{MayBeReplaced, Runs},
    UnitImpact,
};

async fn impact_on(lab: &Lab, key: &str) -> UnitImpact {
    lab.operator.impact(Default::default()).await.unwrap().remove(key).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_unit_whose_first_create_failed_has_nothing_to_replace() {
    let mut lab = Lab::new("").await;
    lab.set("a", json!({"type": "lab.copies", "args": {"names": ["x"]}}));
    lab.fail("create", "x");
    lab.update("").await.failed();
    lab.set("a", json!({"args": {"names": ["x", "y"]}}));
    let impact = impact_on(&lab, "a").await;
    assert_eq!(impact.consequence, Runs, "{impact:?}");
    assert_has(&impact.notes.concat(), &["`object[x]` is created"]);
}

#[tokio::test(start_paused = true)]
async fn an_object_that_a_failed_create_left_may_be_replaced() {
    let mut lab = Lab::new("a").await;
    lab.fail("finish", "a");
    lab.update("").await.failed();
    let impact = impact_on(&lab, "a").await;
    assert!(impact.consequence >= MayBeReplaced, "{impact:?}");
}
