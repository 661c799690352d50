//! Provider plugins, on the real providers and real servers.

mod layers;
mod resources;
