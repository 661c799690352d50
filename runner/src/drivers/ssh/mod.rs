//! Host keys, commands and files on a server.

mod cloud_init;
mod command;
mod connection;
mod file;
mod host;
mod host_key;
mod login;
pub(crate) mod pool;
mod route;
pub(crate) mod server;
mod shell;
pub(crate) mod whereabouts;

use self::{command::Command, file::File, host::Host};
use crate::{Machine, Providers};

pub(super) fn add(providers: Providers) -> Providers {
    providers
        .with(Host::TYPE, Host)
        .with(Command::TYPE, Command)
        .with(File::TYPE, File)
        .with_machine(Host::TYPE.name, Machine::Existing)
}
