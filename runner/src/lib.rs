//! One unit made real: the resource engine and its providers.
//!
//! The runner knows no project, route or database. It is handed a unit, its record, and a journal to write to.

mod cancel;
mod data_holders;
mod engine;
mod environment;
mod evaluate;
mod job;
mod journal;
mod log;
mod open_files;
mod ordering;
mod plugins;
mod process;
mod programs;
mod prompt;
mod provider;
mod providers;
mod record;
mod step;

pub use cancel::Cancel;
pub use engine::{Engine, OfflineEngine, PROGRAM};
pub use environment::Environment;
pub use job::{
    Annotation, Claim, End, Host, Job, JournalError, Mode, Objection, Policy, Progress, Realm, Recalled, Recipe,
    Report, Since, Task, Wire,
};
pub use journal::{BadTransition, Entry, Event};
pub use log::{Line, Log};
pub use open_files::{max_client_connections, raise_open_file_limit};
pub use ordering::{Collision, Holder, Loss, LossKind, Rename, Reservation, Twin, Wait};
pub use plugins::{Installed, OnDownload, PluginSource, Plugins};
pub use programs::resolved_home;
pub use prompt::{Ask, Choice, Prompt, PromptKind};
pub use provider::{
    Context, Diff, Effect, Failure, Nature, Object, Observation, Obstacle, Occasion, Owner, Part, Prior, Provider,
    ProviderError, Records, ServerStatus,
};
pub use providers::{GUESTS, Providers, is_same_answer, may_need_upgrade, parse_duration, random_text};
pub use record::{
    Ancestor, Basis, Credential, Errand, FormerPlace, Guard, Head, Identity, Phase, ProgramRef, ResourceRecord,
    Retirement, RunKind, SecretHome, Slot, Spec, Unfinished, UnitRecord,
};
pub use step::{Action, Impact, ResourceStep};
