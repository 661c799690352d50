//! A plugin's resource type or data source, behind the verbs of every provider.

mod check;
mod conform;
mod form;
mod identity;
mod kind;
mod look;
mod mark;
mod session;
mod stored;
#[cfg(test)]
mod tests;
mod wire;
mod write;

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use wirebay_library::{Change, Hasher, Map, Value, Verb};

use self::{
    kind::Kind,
    session::{Planned, Session},
    stored::Stored,
};
use super::host::State;
use crate::{
    Context, Diff, Effect, Failure, Nature, Object, Observation, Occasion, Owner, Plugins, Prior, Provider,
    ProviderError, ResourceRecord,
    contract::{
        plugin::{DataSources, PluginRequest},
        provider::UNSPOKEN,
    },
    model::{
        binding::{DATA, FIND, IMPORT, PLUGIN, PROVIDER, VERSION, attributes, setting, share_provider},
        matching::{member, place},
    },
};

pub(super) use kind::Kinds;

/// Serves one resource for one run.
pub(super) struct PluginResource {
    plugins: Arc<Plugins>,
    data_sources: DataSources,
    project: String,
    verb: Verb,
    name: String,
    /// See [`crate::JobOptions::skip_create_plans`].
    skip_create_plans: bool,
    /// The last that was fetched, with the plugin and version that were asked for.
    kind: Mutex<Option<([Value; 2], Arc<Kind>)>>,
    /// The last plan and the valid settings that it is of. A write carries it out if it is of the same things.
    planned: Mutex<Option<(Map, Arc<Planned>)>>,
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
            kind: Mutex::default(),
            planned: Mutex::default(),
        }
    }

    async fn kind(&self, cx: &Context<'_>, settings: &Map) -> Result<Arc<Kind>, String> {
        let wanted = [PLUGIN, VERSION].map(|name| setting(settings, name).clone());
        if let Some((_, kind)) = self.kind.lock().as_ref().filter(|(last, _)| *last == wanted) {
            return Ok(kind.clone());
        }
        let kind = Kind::get(&self.plugins, cx, settings, self.verb, &self.name).await?;
        *self.kind.lock() = Some((wanted, kind.clone()));
        Ok(kind)
    }

    async fn session<'a>(&self, cx: &'a Context<'a>, settings: &'a Map) -> Result<Session<'a>, String> {
        Session::open(self, self.kind(cx, settings).await?, cx, settings).await
    }

    async fn plan(&self, session: &Session<'_>, prior: Option<Prior<'_>>) -> Result<Arc<Planned>, String> {
        let (is_valid, last) = match &*self.planned.lock() {
            Some((settings, last)) => (settings == session.settings, Some(last.clone())),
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
                let state = session.restore(object, &Stored::of(object)?.ok_or("it has no recorded state")?).await?;
                (session.config(&state, ignored), state)
            }
            None => (fresh, State::default()),
        };
        let planned = match last.filter(|last| last.config == config && last.prior == state) {
            Some(last) => last,
            None => Arc::new(session.plan(state, config).await?),
        };
        *self.planned.lock() = Some((session.settings.clone(), planned.clone()));
        Ok(planned)
    }

    /// A create, without starting the plugin: it shows what is given, and no result is known.
    async fn unplanned_create(&self, cx: &Context<'_>, settings: &Map) -> Result<Diff, String> {
        let kind = self.kind(cx, settings).await?;
        let changes = Change::between(&Map::default(), &cx.log.guarded_map(&attributes(settings)));
        let results = kind.schema.block.fields.keys().map(|name| (name.clone(), Value::Unknown)).collect();
        Ok(Diff { effect: Effect::Write, changes, results, ..Diff::default() })
    }

    async fn read_data(&self, cx: &Context<'_>, settings: &Map) -> Result<Map, String> {
        let session = self.session(cx, settings).await?;
        let found = session.read_data(&self.name, &session.config(&State::default(), &[])).await?;
        Ok(session.results(&found, None))
    }
}

#[async_trait]
impl Provider for PluginResource {
    fn nature(&self) -> Nature {
        // The mark is part of what the plugin plans, so a new one is written like any change.
        if self.verb == Verb::Read { Nature::Recorded } else { Nature::External }
    }

    /// A plugin's read may show nothing wrong with what a failed create left, as with a job that never finished.
    fn can_verify(&self) -> bool {
        false
    }

    async fn check(&self, cx: &Context<'_>, with: Map) -> Result<Map, ProviderError> {
        self.checked(cx, with).await
    }

    fn identity(&self, _: &Context<'_>, settings: &Map) -> Option<String> {
        let [plugin, import, find] = [PLUGIN, IMPORT, FIND].map(|name| setting(settings, name).revealed());
        let provider = place(settings, settings);
        if !look::can_find(settings) || [&provider, &import, &find].iter().any(|it| it.has_unknown()) {
            return None;
        }
        let which = import.as_text().map_or_else(|| format!("with {}", member(&find, "with")), Into::into);
        let place = Hasher::default().value(&plugin).value(&provider).finish();
        Some(format!("the {} {which}{UNSPOKEN}{}", self.name, &place.as_str()[..12]))
    }

    async fn is_recorded_object(&self, cx: &Context<'_>, recorded: Prior<'_>, new: &Map, found: &Object) -> bool {
        self.leads_to_recorded(cx, recorded, new, found).await
    }

    async fn is_same_object(
        &self,
        cx: &Context<'_>,
        settings: &Map,
        object: &Object,
        other: &ResourceRecord,
    ) -> Result<bool, ProviderError> {
        self.stands_for_one(cx, settings, object, other).await
    }

    async fn read(
        &self,
        cx: &Context<'_>,
        settings: &Map,
        recorded: Option<&Object>,
    ) -> Result<Observation, ProviderError> {
        if let (Verb::Read, Some(object)) = (self.verb, recorded) {
            // What it reads may be among the drift. The update that this calls for reads it again, after the repairs.
            let drift = match self.read_data(cx, settings).await {
                Ok(results) => Change::between(&object.results, &results),
                Err(cause) => vec![Change::of("error", Value::Null, cx.log.mask(&cause))],
            };
            return Ok(Observation::Found { object: object.clone(), owner: Owner::Unmarked, drift });
        }
        Ok(match (recorded, recorded.map(Stored::of).transpose()?.flatten()) {
            (Some(object), Some(stored)) => self.session(cx, settings).await?.reread(object, &stored).await?,
            _ if look::can_find(settings) => self.session(cx, settings).await?.find().await?,
            _ => Observation::CannotLook,
        })
    }

    async fn diff(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Diff, ProviderError> {
        if self.verb == Verb::Read {
            return Ok(Diff { results: self.read_data(cx, desired).await?, ..Diff::default() });
        }
        let unplanned = |effect, changes| Ok(Diff { effect, changes, ..Diff::default() });
        match prior {
            // A create in doubt. It is of the same object if only the way to find it has been mended.
            Some(prior) if prior.object.private.is_null() => {
                let same = attributes(prior.settings) == attributes(desired) && share_provider(prior.settings, desired);
                return unplanned(if same { Effect::Keep } else { Effect::Write }, Vec::new());
            }
            Some(prior) if !share_provider(prior.settings, desired) => {
                let [before, after] = [prior.settings, desired]
                    .map(|it| Map::from_iter([("provider".to_owned(), setting(it, PROVIDER).clone())]));
                let because = "it is not there with its provider's new settings".to_owned();
                return unplanned(
                    Effect::Replace { because, coexist: true, certain: true },
                    Change::between(&before, &after),
                );
            }
            _ => {}
        }
        if self.skip_create_plans && prior.is_none() {
            return Ok(self.unplanned_create(cx, desired).await?);
        }
        let session = self.session(cx, desired).await.map_err(ProviderError::Unanswered)?;
        let planned = match self.plan(&session, prior).await {
            Ok(planned) => planned,
            Err(cause) => {
                // Settings that are invalid stay so, whatever is done upstream.
                session.validate(&session.config(&State::default(), &[])).await?;
                return Err(ProviderError::Unanswered(cause));
            }
        };
        if cx.occasion == Occasion::Apply && prior.is_none() {
            // Only a plan shows a create's changes, or goes on with its planned results.
            return unplanned(Effect::Write, Vec::new());
        }
        let replacing = session.replacing(&planned);
        let effect = if session.is_idle(&planned) {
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
            let permit = self.plugins.writes.acquire(&self.project, desired).await;
            let session = self.session(cx, desired).await?;
            Ok((permit, self.plan(&session, prior).await?, session))
        });
        let (_permit, planned, session) = prepared.await?;
        self.planned.lock().take();
        session.write(&planned, prior.map_or(&[], |prior| prior.ignored)).await
    }

    async fn delete(&self, cx: &Context<'_>, settings: &Map, recorded: Option<&Object>) -> Result<(), ProviderError> {
        let stored = recorded.map(Stored::of).transpose().map_err(ProviderError::NotStarted)?.flatten();
        let (Some(object), Some(stored)) = (recorded, stored) else { return Ok(()) };
        let prepared = write::prepare(cx, async {
            let permit = self.plugins.writes.acquire(&self.project, settings).await;
            let session = self.session(cx, settings).await?;
            let prior = session.restore(object, &stored).await?;
            Ok((permit, session.plan_delete(&prior).await?, prior, session))
        });
        let (_permit, planned, prior, session) = prepared.await?;
        session.delete(&prior, &planned).await
    }
}
