//! The traits that backends implement. Their implementations are in `adapters`.

pub(crate) mod access;
mod backend_types;
pub(crate) mod cluster;
pub(crate) mod library;
pub(crate) mod monitor;
pub(crate) mod plugins;
pub(crate) mod project;
pub(crate) mod remote;
pub(crate) mod runner;
pub(crate) mod secret;
mod services;
pub(crate) mod state;

pub use self::services::Services;
