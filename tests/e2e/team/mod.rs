//! Wirebay on shared parts: PostgreSQL, several servers, remote runners, Vault, git and roles.

mod agreement;
mod backends;
mod checkout;
mod connections;
mod git;
mod roles;
mod runners;
mod running;
mod together;
