//! Wirebay's operator: projects over time.
//!
//! [`Services`] holds the five backends. An [`OperatorManager`] over them gives one [`ProjectOperator`] for each project,
//! which plans, launches, cancels and streams. The HTTP API and the command line are clients of those two.

mod access;
pub mod api;
pub mod backends;
pub mod cli;
mod error;
mod files;
mod ledger;
mod monitor;
mod operator;
mod planner;
mod plugins;
mod run;
mod services;
mod settings;
#[cfg(test)]
mod simulation;
#[cfg(test)]
#[path = "../../tests/servers/mod.rs"]
mod test_servers;
mod text;
mod watching;
pub mod wire;

pub use error::{Error, ErrorCode};
pub use operator::{OperatorManager, ProjectOperator, Written};
pub use services::Services;
pub use settings::Settings;
pub use wirebay_library as library;
pub use wirebay_runner as runner;
