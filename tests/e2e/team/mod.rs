//! Wirebay on shared parts: PostgreSQL, several servers, remote runners, Vault, git and roles.

mod agreement;
mod backends;
mod checkout;
mod connections;
mod git;
mod notices;
mod renewals;
mod retention;
mod roles;
pub(crate) mod runners;
mod running;
mod storage;
mod together;
