//! The implementations of `contract`: one folder for each outside system.

mod ansible;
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
mod tofu;

use crate::Providers;
use std::sync::{Arc, LazyLock};

pub use self::builtin::{is_same_answer, random_text};
pub(crate) use self::common::settings::map;
pub use self::common::settings::parse_duration;
pub(crate) use proxmox::upgrade_outputs;
pub use proxmox::{GUESTS, may_need_upgrade};
use wirebay_library::Value;

use crate::{Nature, Object, Provider, Spec};

impl Spec {
    pub(crate) fn built_in(&self) -> Option<&'static Arc<dyn Provider>> {
        static BUILT_IN: LazyLock<Providers> = LazyLock::new(Providers::built_in);
        BUILT_IN.get(&self.resource_type)
    }

    fn built_in_nature(&self) -> Option<Nature> {
        self.built_in().map(|provider| provider.nature())
    }

    /// False for a check or a data source.
    pub fn stands_for_object(&self) -> bool {
        !self.is_data() && self.built_in_nature() != Some(Nature::Check)
    }

    /// Whether a read can tell more of it than its record does.
    pub fn is_outside(&self) -> bool {
        self.built_in_nature() != Some(Nature::Recorded)
    }
}

fn object<const N: usize>(results: [(&str, Value); N]) -> Object {
    Object { results: map(results), ..Object::default() }
}

impl Providers {
    pub fn built_in() -> Providers {
        [ansible::add, builtin::add, proxmox::add, ssh::add].into_iter().fold(Providers::default(), |all, add| add(all))
    }
}
