//! The providers that an engine can call.

use std::{collections::BTreeMap, sync::Arc};

use wirebay_library::ResourceType;

use crate::{Plugins, Provider};

/// Providers by the name of their resource type.
#[derive(Clone, Default)]
pub struct Providers {
    types: BTreeMap<&'static str, (ResourceType, Arc<dyn Provider>)>,
    pub(crate) plugins: Option<Arc<Plugins>>,
}

impl Providers {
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
