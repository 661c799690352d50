//! The five backend traits, with the types that they take and their local implementations.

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
        ports::runner::{Admission, RunnerBackend},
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
