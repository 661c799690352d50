//! What a driver implements, and the registry through which the engine finds it.

pub(crate) mod context;
mod data_holders;
pub(crate) mod diff;
pub(crate) mod machine;
pub(crate) mod plugin;
pub(crate) mod probe;
pub(crate) mod provider;
pub(crate) mod registry;
pub(crate) mod tool;
pub(crate) mod upgrade;
