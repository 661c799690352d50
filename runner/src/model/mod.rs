//! The data that a runner and an operator exchange: jobs, records, the journal and steps.

pub(crate) mod binding;
pub(crate) mod error;
pub(crate) mod health;
pub(crate) mod host;
pub(crate) mod inputs;
pub(crate) mod job;
pub(crate) mod journal;
pub(crate) mod matching;
pub(crate) mod object;
pub(crate) mod ordering;
pub(crate) mod prompt;
pub(crate) mod record;
pub(crate) mod resource;
pub(crate) mod sharing;
pub(crate) mod step;
mod stored_spec;
pub(crate) mod terminal;
