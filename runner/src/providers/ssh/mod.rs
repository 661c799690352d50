//! Host keys, commands and files on a server.

mod cloud_init;
mod command;
mod connection;
mod file;
mod host;
mod host_key;
mod login;
pub(super) mod pool;
mod route;
pub(super) mod server;
mod shell;
pub(super) mod whereabouts;

use self::{command::Command, file::File, host::Host};
use super::Providers;

pub(super) fn add(providers: Providers) -> Providers {
    providers.with(Host::TYPE, Host).with(Command::TYPE, Command).with(File::TYPE, File)
}
