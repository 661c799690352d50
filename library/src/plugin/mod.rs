//! OpenTofu and Terraform provider plugins, as far as they can be known without running one.

mod address;
pub(crate) mod components;
pub(crate) mod instance_options;
pub(crate) mod known;
mod path;
mod provider_limits;
mod schema;

pub use address::PluginAddress;
pub use schema::{Block, Field, Nesting, PluginSchema, Shape, Type, TypeSchema, Types};
