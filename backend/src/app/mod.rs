//! Puts the adapters together. Only this folder and the command line name adapters.

mod build_services;
