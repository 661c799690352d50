//! Managing the workspace's plugins, and finding who uses one in any project.

use crate::{
    model::{AddedPlugin, Plugin, PluginList, PluginRequest, UpgradedPlugin},
    ports::plugins::{PluginUsage, PluginUses},
};
use async_trait::async_trait;

use wirebay_library::{Definition, PluginAddress};

use super::OperatorManager;
use crate::{Error, ErrorCode};

impl OperatorManager {
    pub fn plugins(&self) -> Result<PluginList, Error> {
        self.services().plugins.list()
    }

    /// Makes a plugin's resource types components.
    pub async fn add_plugin(&self, request: PluginRequest) -> Result<AddedPlugin, Error> {
        self.services().plugins.add(request, self).await
    }

    /// Here and below, `which` is a plugin's name in the workspace, or its address.
    pub async fn install_plugin(&self, which: &str) -> Result<Plugin, Error> {
        self.services().plugins.install(which).await
    }

    pub async fn upgrade_plugin(&self, which: &str, version: Option<&str>) -> Result<UpgradedPlugin, Error> {
        self.services().plugins.upgrade(which, version, self).await
    }

    pub async fn remove_plugin(&self, which: &str) -> Result<(), Error> {
        self.services().plugins.remove(which, self).await
    }
}

#[async_trait]
impl PluginUsage for OperatorManager {
    async fn plugin_uses(&self, plugin: &PluginAddress, name: Option<&str>) -> Result<PluginUses, Error> {
        let mut uses = PluginUses::default();
        let constraints_of = |definition: &Definition| -> Vec<_> {
            let ours = definition.providers.values().filter(|it| it.plugin == *plugin);
            ours.map(|it| it.version.clone()).collect()
        };
        for project in self.projects().await? {
            let snapshot = self.operator(&project.name).sync().await?;
            if let Some(error) = snapshot.blueprint.as_ref().err().filter(|it| it.code != ErrorCode::NotFound) {
                let message = format!("cannot tell whether {} uses {plugin}: {error}", project.name);
                return Err(Error { message, ..error.clone() });
            }
            // A module may have types under the same first word.
            let is_direct = |component: &str| {
                component.split_once('.').is_some_and(|(first, _)| Some(first) == name)
                    && !snapshot.library.is_of_a_module(component)
            };
            let ledger = &snapshot.stored.ledger;
            let deployed = ledger.deployed().flat_map(|(key, record)| {
                let bases = record.head.applied.iter().chain(&record.head.attempted);
                bases.map(move |it| (key, &it.component, ledger.definition(&it.definition), false))
            });
            let nodes = snapshot.graph.nodes.values().filter(|_| !snapshot.lacks_blueprint());
            let declared = nodes.map(|it| (&it.key, &it.component, it.unit().map(|unit| &unit.definition), true));
            for (key, component, definition, is_declared) in declared.chain(deployed) {
                let constraints = definition.map(|it| constraints_of(it)).unwrap_or_default();
                if is_direct(component) {
                    uses.direct.insert(format!("{}/{key}", project.name));
                } else if !constraints.is_empty() {
                    uses.through_modules.insert(format!("{}/{key}", project.name));
                    uses.constraints.extend(constraints.into_iter().flatten().filter(|_| is_declared));
                }
            }
        }
        Ok(uses)
    }
}
