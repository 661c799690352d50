//! The implementations of the traits in `ports`.

pub(crate) mod age;
pub(crate) mod git;
pub(crate) mod local_library;
pub(crate) mod local_runner;
pub(crate) mod postgres;
pub(crate) mod registry;
pub(crate) mod remote;
pub(crate) mod sqlite;
#[cfg(test)]
mod suites;
mod unit_lists;
pub(crate) mod vault;
pub(crate) mod yaml;
