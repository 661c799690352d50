//! What a driver implements, and the registry through which the engine finds it.

pub(crate) mod provider;
pub(crate) mod registry;
pub(crate) mod tool;
