//! The registry: all that the drivers offer, and the only way by which the engine and the operator reach one.

use std::{collections::BTreeMap, sync::Arc};

use wirebay_library::ResourceType;

use super::{
    plugin::{DataSource, DataSources, PluginHost, PluginRequest},
    tool::Tool,
    upgrade::StateUpgrade,
};
use crate::{
    Environment, Guard, HealthProbe, Loss, LossKind, Machine, ObjectKind, Provider, ResourceRecord, Slot, Spec,
    UnitRecord,
};

/// Where a script runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ScriptPlace {
    Runner,
    Server,
}

/// Providers by the name of their resource type, with the plugin host, the programs' tools and the drivers' hooks.
#[derive(Clone, Default)]
pub struct Providers {
    types: BTreeMap<&'static str, (ResourceType, Arc<dyn Provider>)>,
    machines: BTreeMap<&'static str, Machine>,
    shells: BTreeMap<ScriptPlace, &'static str>,
    probes: BTreeMap<&'static str, Arc<dyn HealthProbe>>,
    plugin_host: Option<Arc<dyn PluginHost>>,
    data_sources: DataSources,
    tools: Vec<(wirebay_library::Tool, Arc<dyn Tool>)>,
    pub(super) upgrades: Vec<Arc<dyn StateUpgrade>>,
}

impl Providers {
    pub fn with(mut self, resource_type: ResourceType, provider: impl Provider + 'static) -> Providers {
        self.types.insert(resource_type.name, (resource_type, Arc::new(provider)));
        self
    }

    pub(crate) fn with_machine(mut self, resource_type: &'static str, machine: Machine) -> Providers {
        self.machines.insert(resource_type, machine);
        self
    }

    /// Names the type whose [`Provider::run_script`] runs scripts in that place.
    pub(crate) fn with_shell(mut self, place: ScriptPlace, resource_type: &'static str) -> Providers {
        self.shells.insert(place, resource_type);
        self
    }

    pub(crate) fn shell(&self, place: ScriptPlace) -> Result<&'static str, String> {
        self.shells.get(&place).copied().ok_or_else(|| "this runner runs no scripts".to_owned())
    }

    /// `name` is the key under a component's `health` that asks for it.
    pub fn with_probe(mut self, name: &'static str, probe: impl HealthProbe + 'static) -> Providers {
        self.probes.insert(name, Arc::new(probe));
        self
    }

    pub(crate) fn probe(&self, name: &str) -> Option<&dyn HealthProbe> {
        self.probes.get(name).map(|probe| &**probe)
    }

    pub(crate) fn with_plugin_host(self, host: Arc<dyn PluginHost>) -> Providers {
        Providers { plugin_host: Some(host), ..self }
    }

    pub(crate) fn with_data_source(mut self, name: &'static str, source: impl DataSource + 'static) -> Providers {
        Arc::make_mut(&mut self.data_sources).insert(name, Arc::new(source));
        self
    }

    pub(crate) fn with_tool(mut self, kind: wirebay_library::Tool, tool: impl Tool + 'static) -> Providers {
        self.tools.push((kind, Arc::new(tool)));
        self
    }

    pub(crate) fn with_upgrade(mut self, upgrade: impl StateUpgrade + 'static) -> Providers {
        self.upgrades.push(Arc::new(upgrade));
        self
    }

    pub fn resource_types(&self) -> Vec<ResourceType> {
        self.types.values().map(|(resource_type, _)| *resource_type).collect()
    }

    pub(crate) fn get(&self, resource_type: &str) -> Option<&Arc<dyn Provider>> {
        self.types.get(resource_type).map(|(_, provider)| provider)
    }

    /// `None` unless the type's objects are machines.
    pub fn machine(&self, resource_type: &str) -> Option<Machine> {
        self.machines.get(resource_type).copied()
    }

    /// `None` if there is no plugin host.
    pub(crate) fn plugin_provider(&self, request: PluginRequest<'_>) -> Option<Arc<dyn Provider>> {
        Some(self.plugin_host.clone()?.provider(request, self.data_sources.clone()))
    }

    pub(crate) fn tool(&self, kind: wirebay_library::Tool) -> Result<&dyn Tool, String> {
        let found = self.tools.iter().find(|(registered, _)| *registered == kind);
        found.map(|(_, tool)| &**tool).ok_or_else(|| format!("this runner cannot run {} programs", kind.name()))
    }

    /// The one spelling of the name of a program's own state. Symlinks may have been made since a record took the name.
    pub fn canonical_state_name(&self, environment: &Environment, name: &str) -> String {
        let canonical = self.tools.iter().find_map(|(_, tool)| tool.canonical_state_name(environment, name));
        canonical.unwrap_or_else(|| name.to_owned())
    }

    /// Whether today's settings lead to the state that a record names, however either is spelt.
    pub(crate) fn is_recorded_state(&self, environment: &Environment, recorded: &str, today: &str) -> bool {
        let [recorded, today] = [recorded, today].map(|name| self.canonical_state_name(environment, name));
        recorded == today || self.tools.iter().any(|(_, tool)| tool.is_older_state_name(&recorded, &today))
    }

    fn nature(&self, spec: &Spec) -> Option<ObjectKind> {
        self.get(&spec.resource_type).map(|provider| provider.nature())
    }

    /// False for a check or a data source.
    pub fn stands_for_object(&self, spec: &Spec) -> bool {
        !spec.is_data() && self.nature(spec) != Some(ObjectKind::Check)
    }

    /// Whether the resource is a certificate that can be renewed, built in or a plugin's.
    pub fn is_renewable(&self, spec: &Spec) -> bool {
        match spec.binding.plugin() {
            Some(plugin) => plugin.address.is_certificate(&spec.resource_type),
            None => self.get(&spec.resource_type).is_some_and(|provider| provider.is_renewable()),
        }
    }

    /// Whether a read can tell more about the resource than its record does.
    pub fn is_outside(&self, spec: &Spec) -> bool {
        self.nature(spec) != Some(ObjectKind::Recorded)
    }

    /// What a sweep of one of a unit's records loses, if anything. `slot` is where that record was when the job began.
    pub fn sweep_loss(
        &self,
        unit: &UnitRecord,
        (now, record): (&Slot, &ResourceRecord),
        slot: Slot,
        guard: Guard,
    ) -> Option<Loss> {
        let spec = &record.spec;
        let successor = unit.resources.get(&Slot::current(&now.name)).filter(|_| now.is_retired());
        (!guard.retain && record.left_on().is_none() && self.is_outside(spec) && self.stands_for_object(spec)).then(
            || Loss {
                slot,
                resource: now.name.clone(),
                kind: LossKind::Retired,
                certain: true,
                refusal: None,
                is_move: false,
                successor: successor.map(|it| Box::new(it.spec.clone())),
            },
        )
    }
}
