//! The built-in resource types.

use std::{collections::BTreeMap, sync::Arc};

use wirebay_library::ResourceType;

use crate::Provider;

/// Providers by the name of their resource type.
#[derive(Clone, Default)]
pub struct Providers {
    types: BTreeMap<&'static str, (ResourceType, Arc<dyn Provider>)>,
}

impl Providers {
    pub fn built_in() -> Providers {
        Providers::default()
    }

    pub fn with(mut self, resource_type: ResourceType, provider: impl Provider + 'static) -> Providers {
        self.types.insert(resource_type.name, (resource_type, Arc::new(provider)));
        self
    }

    pub fn resource_types(&self) -> Vec<ResourceType> {
        self.types.values().map(|(resource_type, _)| *resource_type).collect()
    }

    pub(crate) fn get(&self, resource_type: &str) -> Option<&Arc<dyn Provider>> {
        self.types.get(resource_type).map(|(_, provider)| provider)
    }
}

/// `length` letters and digits from the system's random source.
pub fn random_text(_length: usize) -> String {
    todo!()
}
