//! Provider plugins, on the real providers and real servers.

mod aws;
mod components;
mod differential;
mod discreet;
mod kubernetes;
mod layers;
mod postgres;
mod registry;
mod registry_server;
mod resources;
mod retries;
