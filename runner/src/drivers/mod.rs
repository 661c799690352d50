//! The implementations of `contract`: one folder for each outside system.

mod ansible;
mod aws;
mod builtin;
mod common;
#[cfg(test)]
mod harness;
pub(crate) mod plugin;
pub(crate) mod programs;
mod proxmox;
mod pulumi;
mod ssh;
#[cfg(test)]
mod standard_tests;
mod terminal;
mod tofu;

use std::sync::LazyLock;

use wirebay_library::Value;

use self::common::settings::map;
pub use self::{
    builtin::{is_renewal, is_same_answer},
    ssh::{location::current_server, shell::quote},
};
use crate::{Object, Providers};

/// The built-in drivers, for questions about records and definitions that call nothing outside.
pub static BUILT_IN: LazyLock<Providers> = LazyLock::new(Providers::built_in);

impl Providers {
    /// Every driver but the plugin host, which [`Providers::with_plugins`] adds.
    pub fn built_in() -> Providers {
        let drivers = [ansible::add, aws::add, builtin::add, programs::add, proxmox::add, ssh::add];
        drivers.into_iter().fold(Providers::default(), |all, add| add(all))
    }
}

fn object<const N: usize>(results: [(&str, Value); N]) -> Object {
    Object { results: map(results), ..Object::default() }
}
