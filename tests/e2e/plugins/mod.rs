//! Provider plugins, on the real providers and real servers.

mod components;
mod layers;
mod registry;
mod registry_server;
mod resources;
