//! End-to-end tests: the real binary, on real workspaces, over loopback. One binary, with a module for each topic.

mod audit;
mod backup;
mod bad_input;
mod commands;
mod compatibility;
mod drawing;
mod editors;
mod edits;
mod environments;
mod frames;
mod identity;
mod impact;
mod layout;
mod logs;
mod machines;
mod manual;
mod plugins;
mod programs;
mod requests;
mod review;
mod round_trip;
mod routes;
mod safety;
mod scenarios;
#[path = "../servers/mod.rs"]
mod servers;
mod serving;
mod sharing;
mod sign_in;
mod sign_out;
mod starter;
mod statuses;
mod support;
mod team;
mod terminal;
mod vault;
