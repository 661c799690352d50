//! One unit made real: the resource engine and its providers.
//!
//! The runner knows no project, route or database. It is handed a unit, its record, and a journal to write to.

mod contract;
mod drivers;
mod engine;
mod model;
mod support;

pub use contract::provider::{
    Context, Diff, Effect, Failure, Nature, Object, Observation, Obstacle, Occasion, Owner, Part, Prior, Provider,
    ProviderError, Records, ServerStatus,
};
pub use contract::registry::Providers;
pub use drivers::plugin::{Installed, OnDownload, PluginSource, Plugins};
pub use drivers::programs::resolved_home;
pub use drivers::{GUESTS, is_same_answer, may_need_upgrade, parse_duration, random_text};
pub use engine::{Engine, OfflineEngine, PROGRAM};
pub use model::job::{
    Annotation, Claim, End, Host, Job, JobOptions, JournalError, Mode, Objection, OwnerScope, Progress, Recipe, Report,
    RotatedInputs, Since, Task, Wire,
};
pub use model::journal::{BadTransition, Entry, Event};
pub use model::ordering::{Collision, Holder, Loss, LossKind, Rename, Reservation, Twin, Wait};
pub use model::prompt::{Ask, Choice, Prompt, PromptKind};
pub use model::record::{
    Ancestor, Credential, FormerPlace, Guard, Head, Identity, Phase, ProgramRef, RemoteJob, ResolvedInputs,
    ResourceRecord, Retirement, RunKind, SecretHome, Slot, Spec, Unfinished, UnitRecord,
};
pub use model::step::{Action, Impact, ResourceStep};
pub use support::cancel::Cancel;
pub use support::environment::Environment;
pub use support::log::{Line, Log};
pub use support::open_files::{max_client_connections, raise_open_file_limit};
