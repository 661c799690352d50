//! The safety rules under stress: kills, full disks, careless scripts, stale plans and open questions.

mod answers;
mod disk;
mod fragile;
mod kills;
mod leaks;
mod plans;
mod questions;
mod strain;

use crate::support::{Lab, files};

/// A lab that also has the `trial` components.
fn lab(graph: &str) -> Lab {
    let lab = Lab::new(graph);
    lab.write("library/trial/module.yaml", include_str!("../../workspaces/trials.yaml"));
    lab
}
