//! A plugin's resource type or data source, as a [`Provider`].

mod check;
mod conform;
mod identity;
mod loaded_type;
mod ownership_tag;
mod protocol_value;
mod read;
mod session;
mod stored_state;
#[cfg(test)]
mod tests;
mod value_type;
mod write;

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use wirebay_library::{Change, Hasher, Map, PluginAddress, Value, Verb};

use self::{
    conform::conform,
    loaded_type::LoadedType,
    session::{PlannedChange, Session},
    stored_state::StoredState,
};
use super::host::State;
use crate::{
    Binding, CallPurpose, Context, Diff, Effect, Failure, Object, ObjectKind, Observation, Owner, PluginBinding,
    Plugins, Prior, Provider, ProviderError, ResourceRecord,
    contract::{
        plugin::{DataSources, PluginRequest},
        provider::HIDDEN_SUFFIX,
    },
    model::{binding::DATA, matching::place},
};

pub(super) use loaded_type::TypeCache;

/// Serves one resource for one run.
pub(super) struct PluginResource {
    plugins: Arc<Plugins>,
    data_sources: DataSources,
    project: String,
    verb: Verb,
    name: String,
    /// See [`crate::JobOptions::skip_create_plans`].
    skip_create_plans: bool,
    /// The type that was loaded last, with the plugin and version that were asked for.
    loaded_type: Mutex<Option<LastLoaded>>,
    /// The last plan and the valid settings that it is of. A write reuses it if its settings and prior state are the same.
    planned: Mutex<Option<(Map, PluginBinding, Arc<PlannedChange>)>>,
}

type LastLoaded = (PluginAddress, Option<String>, Arc<LoadedType>);

/// A plugin resource's settings, with the binding that they go through.
#[derive(Clone, Copy)]
struct BoundSettings<'a> {
    settings: &'a Map,
    binding: &'a PluginBinding,
}

impl<'a> BoundSettings<'a> {
    fn new(binding: &'a Binding, settings: &'a Map) -> Result<BoundSettings<'a>, String> {
        Ok(BoundSettings { settings, binding: plugin_of(binding)? })
    }
}

fn plugin_of(binding: &Binding) -> Result<&PluginBinding, String> {
    binding.plugin().ok_or_else(|| "its record names no plugin".to_owned())
}

impl PluginResource {
    pub(super) fn new(plugins: Arc<Plugins>, request: PluginRequest<'_>, data_sources: DataSources) -> PluginResource {
        let PluginRequest { project, resource_type, skip_create_plans } = request;
        let (verb, name) =
            resource_type.strip_prefix(DATA).map_or((Verb::Manage, resource_type), |name| (Verb::Read, name));
        PluginResource {
            plugins,
            data_sources,
            project: project.to_owned(),
            verb,
            name: name.to_owned(),
            skip_create_plans,
            loaded_type: Mutex::default(),
            planned: Mutex::default(),
        }
    }

    async fn loaded_type(&self, cx: &Context<'_>, binding: &PluginBinding) -> Result<Arc<LoadedType>, String> {
        if let Some((address, version, loaded_type)) = &*self.loaded_type.lock()
            && (address, version) == (&binding.address, &binding.version)
        {
            return Ok(loaded_type.clone());
        }
        let loaded_type = LoadedType::get(&self.plugins, cx, binding, self.verb, &self.name).await?;
        *self.loaded_type.lock() = Some((binding.address.clone(), binding.version.clone(), loaded_type.clone()));
        Ok(loaded_type)
    }

    async fn session<'a>(&self, cx: &'a Context<'a>, bound: BoundSettings<'a>) -> Result<Session<'a>, String> {
        Session::open(self, self.loaded_type(cx, bound.binding).await?, cx, bound).await
    }

    async fn plan(&self, session: &Session<'_>, prior: Option<Prior<'_>>) -> Result<Arc<PlannedChange>, String> {
        let (is_valid, last) = match &*self.planned.lock() {
            Some((settings, binding, last)) => {
                (settings == session.settings && binding == session.binding, Some(last.clone()))
            }
            None => (false, None),
        };
        if let Some(last) = last.as_ref().filter(|last| is_valid && prior.is_none() && last.prior.value.is_null()) {
            return Ok(last.clone());
        }
        let fresh = session.config(&State::default(), &[]);
        if !is_valid {
            session.validate(&fresh).await?;
        }
        let (config, state) = match prior {
            Some(Prior { object, ignored, .. }) => {
                let state =
                    session.restore(object, &StoredState::of(object)?.ok_or("it has no recorded state")?).await?;
                (session.config(&state, ignored), state)
            }
            None => (fresh, State::default()),
        };
        let planned = match last.filter(|last| last.config == config && last.prior == state) {
            Some(last) => last,
            None => Arc::new(session.plan(state, config).await?),
        };
        *self.planned.lock() = Some((session.settings.clone(), session.binding.clone(), planned.clone()));
        Ok(planned)
    }

    /// A create, without starting the plugin: it shows what is given, and no result is known.
    async fn unplanned_create(&self, cx: &Context<'_>, bound: BoundSettings<'_>) -> Result<Diff, String> {
        let loaded_type = self.loaded_type(cx, bound.binding).await?;
        let changes = Change::between(&Map::default(), &cx.log.guarded_map(bound.settings));
        let results = loaded_type.schema.block.fields.keys().map(|name| (name.clone(), Value::Unknown)).collect();
        Ok(Diff { effect: Effect::Write, changes, results, ..Diff::default() })
    }

    async fn read_data(&self, cx: &Context<'_>, bound: BoundSettings<'_>) -> Result<Map, String> {
        let session = self.session(cx, bound).await?;
        let found = session.read_data(&self.name, &session.config(&State::default(), &[])).await?;
        Ok(session.results(&found, None))
    }

    /// See [`Provider::read`].
    async fn observe(
        &self,
        cx: &Context<'_>,
        bound: BoundSettings<'_>,
        recorded: Option<&Object>,
    ) -> Result<Observation, String> {
        if let (Verb::Read, Some(object)) = (self.verb, recorded) {
            // What it reads may be among the drift. The update that this calls for reads it again, after the repairs.
            let drift = match self.read_data(cx, bound).await {
                Ok(results) => Change::between(&object.results, &results),
                Err(cause) => vec![Change::of("error", Value::Null, cx.log.mask(&cause))],
            };
            return Ok(Observation::Found { object: object.clone(), owner: Owner::Unmarked, drift });
        }
        match (recorded, recorded.map(StoredState::of).transpose()?.flatten()) {
            (Some(object), Some(stored)) => self.session(cx, bound).await?.read_recorded(object, &stored).await,
            _ if bound.binding.can_find() => self.session(cx, bound).await?.find().await,
            _ => Ok(Observation::CannotLook),
        }
    }
}

#[async_trait]
impl Provider for PluginResource {
    fn nature(&self) -> ObjectKind {
        // The mark is part of what the plugin plans, so a new one is written like any change.
        if self.verb == Verb::Read { ObjectKind::Recorded } else { ObjectKind::External }
    }

    /// A plugin's read may show nothing wrong with what a failed create left, as with a job that never finished.
    fn can_verify(&self) -> bool {
        false
    }

    async fn check_binding(&self, cx: &Context<'_>) -> Result<Binding, ProviderError> {
        Ok(self.checked(cx, plugin_of(cx.binding)?).await?.into())
    }

    async fn check(&self, cx: &Context<'_>, with: Map) -> Result<Map, ProviderError> {
        let loaded_type = self.loaded_type(cx, plugin_of(cx.binding)?).await?;
        Ok(conform(&self.name, &loaded_type.schema.block, &with.into())?)
    }

    /// Records hold this text, so its spelling and its digest must not change.
    fn identity(&self, cx: &Context<'_>, _: &Map) -> Option<String> {
        let binding = cx.binding.plugin().filter(|binding| binding.can_find())?;
        let (import, with) = (binding.import.revealed(), binding.find_with().revealed());
        let provider = place(&binding.provider, &binding.located_by);
        if [&provider, &import, &with].iter().any(|it| it.has_unknown()) {
            return None;
        }
        let which = import.as_text().map_or_else(|| format!("with {with}"), Into::into);
        let place = Hasher::default().value(&binding.address.to_string().into()).value(&provider).finish();
        Some(format!("the {} {which}{HIDDEN_SUFFIX}{}", self.name, &place.as_str()[..12]))
    }

    async fn is_recorded_object(&self, cx: &Context<'_>, recorded: Prior<'_>, new: &Map, found: &Object) -> bool {
        match (BoundSettings::new(recorded.binding, recorded.settings), BoundSettings::new(cx.binding, new)) {
            (Ok(old), Ok(new)) => self.leads_to_recorded(cx, (old, recorded.object), new, found).await,
            _ => false,
        }
    }

    async fn is_same_object(
        &self,
        cx: &Context<'_>,
        settings: &Map,
        object: &Object,
        other: &ResourceRecord,
    ) -> Result<bool, ProviderError> {
        self.is_one_object(cx, BoundSettings::new(cx.binding, settings)?, object, other).await
    }

    async fn read(
        &self,
        cx: &Context<'_>,
        settings: &Map,
        recorded: Option<&Object>,
    ) -> Result<Observation, ProviderError> {
        Ok(self.observe(cx, BoundSettings::new(cx.binding, settings)?, recorded).await?)
    }

    async fn diff(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Diff, ProviderError> {
        let bound = BoundSettings::new(cx.binding, desired)?;
        if self.verb == Verb::Read {
            return Ok(Diff { results: self.read_data(cx, bound).await?, ..Diff::default() });
        }
        let unplanned = |effect, changes| Ok(Diff { effect, changes, ..Diff::default() });
        match prior {
            // A create in doubt. It is of the same object if only the way to find it has been mended.
            Some(prior) if prior.object.private.is_null() => {
                let same = prior.settings == desired && prior.binding.shares_provider_with(cx.binding);
                return unplanned(if same { Effect::Keep } else { Effect::Write }, Vec::new());
            }
            Some(prior) if !prior.binding.shares_provider_with(cx.binding) => {
                let [before, after] = [plugin_of(prior.binding)?, bound.binding]
                    .map(|it| Map::from_iter([("provider".to_owned(), it.provider.clone())]));
                let because = "it is not there with its provider's new settings".to_owned();
                return unplanned(
                    Effect::Replace { because, coexist: true, certain: true },
                    Change::between(&before, &after),
                );
            }
            _ => {}
        }
        if self.skip_create_plans && prior.is_none() {
            return Ok(self.unplanned_create(cx, bound).await?);
        }
        let session = self.session(cx, bound).await.map_err(ProviderError::Unanswered)?;
        let planned = match self.plan(&session, prior).await {
            Ok(planned) => planned,
            Err(cause) => {
                // Settings that are invalid stay so, whatever is done upstream.
                session.validate(&session.config(&State::default(), &[])).await?;
                return Err(ProviderError::Unanswered(cause));
            }
        };
        if cx.purpose == CallPurpose::Apply && prior.is_none() {
            // Only a plan shows a create's changes, or goes on with its planned results.
            return unplanned(Effect::Write, Vec::new());
        }
        let replacing = session.replacing(&planned);
        let effect = if session.is_no_op(&planned) {
            Effect::Keep
        } else if replacing.is_empty() {
            Effect::Write
        } else {
            let surely = replacing.iter().any(|(_, certain)| *certain);
            // What is unknown in a plan of known settings is the plugin's to choose, and it has asked for a new object.
            let certain = surely || !planned.config.has_unknown();
            let paths: Vec<_> =
                replacing.iter().filter(|it| it.1 == surely).map(|(path, _)| format!("`{path}`")).collect();
            Effect::Replace { because: format!("{} cannot change in place", paths.join(", ")), coexist: false, certain }
        };
        let changes = session.changes(&planned, prior.map(|prior| prior.settings));
        Ok(Diff { effect, changes, results: session.results(&planned.plan.state.value, None), ..Diff::default() })
    }

    async fn reconcile(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Object, Failure> {
        let prepared = write::prepare(cx, async {
            let bound = BoundSettings::new(cx.binding, desired)?;
            let permit = self.plugins.writes.acquire(&self.project, bound.binding).await;
            let session = self.session(cx, bound).await?;
            Ok((permit, self.plan(&session, prior).await?, session))
        });
        let (_permit, planned, session) = prepared.await?;
        self.planned.lock().take();
        session.write(&planned, prior.map_or(&[], |prior| prior.ignored)).await
    }

    async fn delete(&self, cx: &Context<'_>, settings: &Map, recorded: Option<&Object>) -> Result<(), ProviderError> {
        let stored = recorded.map(StoredState::of).transpose().map_err(ProviderError::NotStarted)?.flatten();
        let (Some(object), Some(stored)) = (recorded, stored) else { return Ok(()) };
        let prepared = write::prepare(cx, async {
            let bound = BoundSettings::new(cx.binding, settings)?;
            let permit = self.plugins.writes.acquire(&self.project, bound.binding).await;
            let session = self.session(cx, bound).await?;
            let prior = session.restore(object, &stored).await?;
            Ok((permit, session.plan_delete(&prior).await?, prior, session))
        });
        let (_permit, planned, prior, session) = prepared.await?;
        session.delete(&prior, &planned).await
    }
}
