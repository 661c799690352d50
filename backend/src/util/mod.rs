//! Errors, files, text, URLs and watching. Nothing here knows of projects or backends.

pub(crate) mod data_key;
pub(crate) mod encryption;
pub(crate) mod error;
pub(crate) mod files;
pub(crate) mod local_user;
pub(crate) mod single_flight;
pub(crate) mod state_folder;
pub(crate) mod text;
pub(crate) mod urls;
pub(crate) mod watching;
pub(crate) mod yaml;
