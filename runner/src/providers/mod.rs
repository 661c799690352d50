//! The built-in resource types.

mod ansible;
mod ask;
#[cfg(test)]
mod bench;
mod command;
mod compare;
mod fs;
mod home;
pub(crate) mod http;
mod keys;
mod proxmox;
mod random;
mod recorded;
mod settings;
mod ssh;
#[cfg(test)]
mod standard_tests;
mod tls;
mod unstarted;

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

pub use ask::is_same_answer;
pub(crate) use proxmox::upgrade_outputs;
pub use proxmox::{GUESTS, may_need_upgrade};
pub use random::random_text;
pub(crate) use settings::map;
pub use settings::parse_duration;
use wirebay_library::{ResourceType, Value};

use self::recorded::{Recipe, Recorded};
use crate::{Nature, Object, Plugins, Provider, Spec};

/// Providers by the name of their resource type.
#[derive(Clone, Default)]
pub struct Providers {
    types: BTreeMap<&'static str, (ResourceType, Arc<dyn Provider>)>,
    pub(crate) plugins: Option<Arc<Plugins>>,
}

impl Providers {
    pub fn built_in() -> Providers {
        let families = [ansible::add, proxmox::add, ssh::add];
        families
            .into_iter()
            .fold(Providers::default(), |providers, add| add(providers))
            .with(command::Command::TYPE, command::Command)
            .with(fs::Directory::TYPE, fs::Directory)
            .with(fs::File::TYPE, fs::File)
            .with(http::HttpCheck::TYPE, http::HttpCheck)
            .recorded(ask::Question)
            .recorded(keys::SshKey)
            .recorded(keys::WireGuardKey)
            .recorded(random::Id)
            .recorded(random::Password)
            .recorded(tls::Authority)
            .recorded(tls::Certificate)
            .recorded(tls::Key)
    }

    fn recorded<R: Recipe + 'static>(self, recipe: R) -> Providers {
        self.with(R::TYPE, Recorded(recipe))
    }

    pub fn with(mut self, resource_type: ResourceType, provider: impl Provider + 'static) -> Providers {
        self.types.insert(resource_type.name, (resource_type, Arc::new(provider)));
        self
    }

    pub fn with_plugins(self, plugins: Arc<Plugins>) -> Providers {
        Providers { plugins: Some(plugins), ..self }
    }

    pub fn resource_types(&self) -> Vec<ResourceType> {
        self.types.values().map(|(resource_type, _)| *resource_type).collect()
    }

    pub(crate) fn get(&self, resource_type: &str) -> Option<&Arc<dyn Provider>> {
        self.types.get(resource_type).map(|(_, provider)| provider)
    }
}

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
    Object { results: settings::map(results), ..Object::default() }
}
