//! Provider plugins, on the real providers and real servers.

mod aws;
mod cards;
mod components;
mod differential;
mod discreet;
mod due;
mod kubernetes;
mod layers;
mod options;
mod oracle;
mod postgres;
mod registry;
mod registry_server;
mod resources;
mod retries;
mod test_provider;
mod writes;
