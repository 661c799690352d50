//! Plumbing for the engine and the drivers: cancellation, logs, processes, HTTP and working copies.

pub(crate) mod cancel;
pub(crate) mod environment;
pub(crate) mod expression;
pub(crate) mod http;
pub(crate) mod log;
pub(crate) mod open_files;
pub(crate) mod process;
pub(crate) mod program_folder;
pub(crate) mod random;
mod working_copy;
