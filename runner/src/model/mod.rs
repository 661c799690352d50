//! The data that a runner and an operator exchange: jobs, records, the journal and steps.

mod data_holders;
pub(crate) mod job;
pub(crate) mod journal;
pub(crate) mod ordering;
pub(crate) mod prompt;
pub(crate) mod record;
pub(crate) mod step;
