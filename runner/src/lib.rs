//! One unit made real: the resource engine and its providers.
//!
//! The runner knows no project, route or database. It is handed a unit, its record, and a journal to write to.

mod cancel;
mod environment;
mod log;
mod process;
mod prompt;
mod provider;
mod providers;
mod step;

pub use cancel::Cancel;
pub use environment::Environment;
pub use log::{Line, Log};
pub use prompt::{Ask, Choice, Prompt, PromptKind};
pub use provider::{
    Context, Diff, Effect, Failure, Nature, Object, Observation, Owner, Prior, Provider, ProviderError,
};
pub use providers::{Providers, random_text};
pub use step::{Action, ResourceStep};
