//! Helpers that several drivers share.

pub(crate) mod compare;
pub(crate) mod home;
pub(crate) mod settings;
pub(crate) mod unstarted;
