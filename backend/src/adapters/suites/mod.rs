//! One suite of tests for each backend trait, which runs against each of its implementations.

pub(crate) mod library;
mod project;
mod runner;
pub(crate) mod secret;
pub(crate) mod state;
