//! The library: every module's entities and components under one space of type names.

mod component;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use component::{
    ArgSpec, Attribute, Component, ComponentKind, Entity, Generate, InputSpec, OutputSpec, ResourceType, SecretSpec,
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Digest, Instance, Problem};

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct Library {
    pub components: BTreeMap<String, Arc<Component>>,
    pub entities: BTreeMap<String, Entity>,
    /// What is wrong with the modules. Whatever is broken is left out of the two maps.
    pub problems: Vec<Problem>,
    /// Changes whenever a module, or a file that one reads, does.
    #[serde(skip)]
    pub revision: Digest,
    /// Every file on disk that went into it, or would have if it existed.
    #[serde(skip)]
    pub sources: Vec<PathBuf>,
}

impl Library {
    /// The standard modules, and every `module.yaml` below `folders`. Problems name files from `workspace`.
    pub fn load(_workspace: &Path, _folders: &[PathBuf], _resource_types: &[ResourceType]) -> Library {
        todo!()
    }

    /// The instance with its args read by their schemas. No default is added, and what does not fit stays as it is.
    pub fn typed(&self, _instance: &Instance) -> Instance {
        todo!()
    }
}
