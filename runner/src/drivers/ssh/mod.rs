//! Host keys, commands and files on a server.

mod cloud_init;
mod command;
mod connection;
mod exec;
mod file;
mod host;
mod host_key;
pub(crate) mod location;
mod login;
mod machine_change;
pub(crate) mod pool;
pub(crate) mod server;
pub(crate) mod shell;
pub(super) mod terminal;

use self::{command::Command, file::File, host::Host};
use crate::{Machine, Providers, contract::registry::ScriptPlace};

pub(super) fn add(providers: Providers) -> Providers {
    providers
        .with(Host::TYPE, Host)
        .with(Command::TYPE, Command)
        .with_shell(ScriptPlace::Server, Command::TYPE.name)
        .with(File::TYPE, File)
        .with_machine(Host::TYPE.name, Machine::Existing)
}
