//! What operations do, each case as a graph, an action and its right result.
//!
//! They run the real operator, planner, executor and engine in process, on a paused clock. The cases that need the binary, a
//! shell or a plugin are in `tests/e2e/scenarios`.

mod cancel;
mod containment;
mod destroy;
mod impact;
mod lab;
mod moves;
mod notes;
mod ownership;
mod protection;
mod refresh;
mod renaming;
mod replace;
mod secrets;
mod update;

pub(crate) use self::lab::{instances, request};
