//! The resource engine, which runs one job on one unit, and the drivers that it calls.
//!
//! The runner knows no project, route or database. It is handed a unit, its record, and a journal to write to.

mod contract;
mod drivers;
mod engine;
mod model;
mod support;

pub use contract::context::{CallPurpose, Context, Records};
pub use contract::diff::{Diff, Effect, Failure, Observation, Owner, Prior};
pub use contract::machine::{GuestResults, Machine, NoteLine};
pub use contract::probe::HealthProbe;
pub use contract::provider::{Call, ObjectKind, Provider, ServerStatus};
pub use contract::registry::Providers;
pub use drivers::plugin::{Installed, OnDownload, PluginSource, Plugins};
pub use drivers::{BUILT_IN, current_server, is_renewal, is_same_answer, quote};
pub use engine::{Engine, OfflineEngine, OfflinePreview, PROGRAM};
pub use model::binding::{Binding, Find, MarkLocation, PluginBinding, ProgramRef};
pub use model::error::{Obstacle, ProviderError};
pub use model::health::CheckResult;
pub use model::host::{Claim, Host, JournalError, Line, Progress};
pub use model::inputs::{Ancestor, Credential, Origin, ResolvedInputs, SecretHome};
pub use model::job::{
    Annotation, End, Job, JobOptions, Mode, Objection, OwnerScope, Recipe, Report, RotatedInputs, ScriptPurpose,
    ScriptTask, Since, Task, Wire,
};
pub use model::journal::{BadTransition, Entry, Event};
pub use model::object::{Object, Part};
pub use model::ordering::{Collision, Holder, Loss, LossKind, Rename, Renaming, Reservation, Twin, Wait};
pub use model::prompt::{Ask, Choice, Prompt, PromptKind};
pub use model::record::{Head, RemoteJob, RunKind, Slot, Unfinished, UnitRecord};
pub use model::resource::{FormerPlace, Guard, Identity, Phase, ResourceRecord, Retirement, Spec};
pub use model::sharing::{SharedUse, Sharing};
pub use model::step::{Action, Impact, ResourceStep};
pub use model::terminal::{
    Consumed, Pty, SendWindow, Terminal, TerminalInput, TerminalOutput, TerminalPeer, TerminalProgram, TerminalSpec,
    WindowSize,
};
pub use support::cancel::Cancel;
pub use support::environment::Environment;
pub use support::log::Log;
pub use support::open_files::{max_client_connections, raise_open_file_limit};
pub use support::random::random_text;
