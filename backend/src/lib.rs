//! Wirebay's operator: projects over time.
//!
//! [`Services`] holds the five backends. An [`OperatorManager`] over them gives one [`ProjectOperator`] for each project,
//! which plans, launches, cancels and streams. The HTTP API and the command line are clients of those two.
//!
//! The names that `examples/embed.rs` uses are stable, and so is [`api::Server`]. Every other name may change in any release.

mod adapters;
pub mod api;
mod app;
#[doc(hidden)]
pub mod cli;
mod executor;
mod ledger;
mod model;
mod planner;
mod ports;
mod project;
mod report;
#[cfg(test)]
mod scenarios;
mod settings;
#[cfg(test)]
mod simulation;
#[cfg(test)]
#[path = "../../tests/servers/mod.rs"]
mod test_servers;
mod util;
mod workspace;

pub use self::{
    ports::Services,
    project::{ProjectOperator, Written},
    settings::Settings,
    util::error::{Error, ErrorCode},
    workspace::OperatorManager,
};

/// The five backend traits, with the types that they take and their local implementations.
pub mod backends {
    /// Unstable. Its types are those of the crate `wirebay-library`.
    pub mod library {
        pub use crate::{adapters::local_library::LocalLibrary, ports::library::LibraryBackend};
    }

    pub mod project {
        pub use crate::{
            adapters::yaml::LocalProjects,
            ports::project::{BlueprintChange, ChangedBlueprint, Hunk, InstanceEdit, ProjectBackend},
        };
    }

    /// Unstable. Its types are those of the crate `wirebay-runner`.
    pub mod runner {
        pub use crate::{
            adapters::local_runner::LocalRunner,
            ports::runner::{Admission, RunnerBackend, TerminalJob},
        };
    }

    /// Unstable.
    pub mod secret {
        pub use crate::{
            adapters::age::AgeSecrets,
            ports::secret::{AccessChange, ProjectSecrets, SealedSecrets, SecretBackend, SecretChanges},
        };
    }

    /// Unstable.
    pub mod state {
        pub use crate::{
            adapters::sqlite::SqliteState,
            ports::state::{Batch, Contents, History, ProjectLease, RowId, Snapshot, StateBackend, StateVersion},
        };
    }
}

/// Blueprints and values, as far as a program that embeds Wirebay meets them.
pub mod library {
    pub use wirebay_library::{Blueprint, Digest, Key, Map, Problem, Value};
}

/// The shapes that the API, the WebSocket and `--json` speak.
pub mod wire {
    pub use crate::model::*;
}
