//! One resource's calls to its plugin, with values converted both ways.

use std::{collections::BTreeSet, pin::pin, sync::Arc, time::Duration};

use wirebay_library::{Change, Map, Segment, Value, ValuePath, Verb};

use super::{
    BoundSettings, PluginResource,
    loaded_type::LoadedType,
    ownership_tag,
    protocol_value::{proposed, to_plain, to_protocol, with_secrecy},
    stored_state::StoredState,
    value_type::ValueType,
};
use crate::{
    Context, Object, PluginBinding,
    contract::plugin::DataSources,
    drivers::plugin::host::{Answer, Connection, Diagnostic, Plan, Reply, State},
};

/// A write that takes longer than this is named to watchers.
const SLOW: Duration = Duration::from_secs(1);

pub(super) struct Session<'a> {
    pub loaded_type: Arc<LoadedType>,
    pub connection: Connection,
    pub cx: &'a Context<'a>,
    pub settings: &'a Map,
    pub binding: &'a PluginBinding,
    pub data_sources: DataSources,
}

/// A plugin's plan, with what it was made from.
pub(super) struct PlannedChange {
    pub config: Value,
    pub prior: State,
    pub plan: Plan,
}

fn describe(diagnostic: &Diagnostic) -> String {
    let place = Some(&diagnostic.path).filter(|path| !path.is_empty()).map(|path| format!("`{path}`"));
    let detail = diagnostic.detail.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ");
    let parts = place.into_iter().chain([diagnostic.summary.trim().to_owned(), detail]);
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}

/// Logs the warnings, and returns the errors as one.
pub(super) fn errors_of(cx: &Context<'_>, diagnostics: &[Diagnostic]) -> Option<String> {
    let (errors, warnings): (Vec<_>, Vec<_>) = diagnostics.iter().partition(|it| it.is_error);
    warnings.into_iter().for_each(|warning| cx.log.line(&format!("warning: {}", describe(warning))));
    let errors: BTreeSet<_> = errors.into_iter().map(describe).collect();
    (!errors.is_empty()).then(|| Vec::from_iter(errors).join("\n"))
}

impl<'a> Session<'a> {
    pub(super) async fn open(
        resource: &PluginResource,
        loaded_type: Arc<LoadedType>,
        cx: &'a Context<'a>,
        BoundSettings { settings, binding }: BoundSettings<'a>,
    ) -> Result<Session<'a>, String> {
        let config = to_protocol(ValueType::Block(&loaded_type.plugin.schema.provider), &binding.provider);
        let answer = resource.plugins.pool.connect(&resource.project, &loaded_type.plugin, &config).await?;
        let cause = errors_of(cx, &answer.diagnostics).unwrap_or_default();
        let connection =
            answer.value.ok_or_else(|| format!("cannot configure {}: {cause}", loaded_type.installed().plugin))?;
        Ok(Session { loaded_type, connection, cx, settings, binding, data_sources: resource.data_sources.clone() })
    }

    pub(super) fn value_of<T>(&self, answer: Answer<T>) -> Result<T, String> {
        errors_of(self.cx, &answer.diagnostics).map_or(Ok(answer.value), Err)
    }

    pub(super) fn plain(&self, encoded: &Value) -> Value {
        to_plain(self.loaded_type.value_type(), encoded)
    }

    /// What expressions and plans see of a state. `formerly` are settings whose secrets it may still hold.
    pub(super) fn results(&self, encoded: &Value, formerly: Option<&Map>) -> Map {
        let given = formerly.into_iter().chain([self.settings]).filter(|it| it.values().any(Value::has_secret));
        let given: Vec<Value> = given.map(|it| it.clone().into()).collect();
        let marked =
            with_secrecy(self.loaded_type.value_type(), &self.plain(encoded), &given.iter().collect::<Vec<_>>());
        marked.as_map().map(|map| self.cx.log.guarded_map(map)).unwrap_or_default()
    }

    pub(super) fn stored(&self, state: &State) -> StoredState {
        let identity_version = self.loaded_type.schema.identity.as_ref().map_or(0, |(version, _)| *version);
        StoredState::new(state, &self.loaded_type.installed().version, identity_version)
    }

    pub(super) fn object(&self, state: &State) -> Object {
        let (results, private) = (self.results(&state.value, None), self.stored(state).sealed());
        Object { results, private, schema_version: self.loaded_type.schema.version, ..Object::default() }
    }

    /// A recorded state, in today's schema.
    pub(super) async fn restore(&self, object: &Object, stored: &StoredState) -> Result<State, String> {
        if stored.version == self.loaded_type.installed().version
            && object.schema_version == self.loaded_type.schema.version
        {
            return Ok(stored.state());
        }
        let upgraded = self
            .connection
            .upgrade(&self.loaded_type.name, &stored.state(), object.schema_version, stored.identity_version)
            .await?;
        self.value_of(upgraded)
            .map_err(|cause| format!("cannot upgrade its state from version {}: {cause}", stored.version))
    }

    /// The attributes with the mark, and with the prior value at each ignored path. No state holds a write-only value,
    /// so there the settings count, which have the one that was last written.
    pub(super) fn config(&self, prior: &State, ignored: &[ValuePath]) -> Value {
        let mut config = Value::from(self.settings.clone()).revealed();
        let is_configurable = |path: &&ValuePath| match path.segments().first() {
            Some(Segment::Field(name)) => {
                self.loaded_type.schema.block.fields.get(name).is_some_and(|it| it.is_configurable())
            }
            _ => false,
        };
        let is_in_state =
            |path: &&ValuePath| !prior.value.is_null() && !self.loaded_type.schema.block.is_write_only(path);
        for path in ignored.iter().filter(is_configurable).filter(is_in_state) {
            match path.get(&self.plain(&prior.value)) {
                Some(value) => drop(path.set(&mut config, value)),
                None => path.remove(&mut config),
            }
        }
        ownership_tag::write(&self.binding.mark, self.cx.mark, &mut config, || self.plain(&prior.value));
        to_protocol(self.loaded_type.value_type(), &config)
    }

    /// Only a plan checks `ignoreChanges`, so that a mistake there keeps nothing from being read or deleted.
    pub(super) async fn validate(&self, config: &Value) -> Result<(), String> {
        for path in &self.binding.ignored {
            let checked = self.loaded_type.schema.block.check_path(&self.loaded_type.name, path);
            checked.map_err(|cause| format!("ignoreChanges: {cause}"))?;
        }
        self.value_of(self.connection.validate(Verb::Manage, &self.loaded_type.name, config).await?)
    }

    pub(super) async fn plan(&self, prior: State, config: Value) -> Result<PlannedChange, String> {
        let proposed = proposed(&self.loaded_type.schema.block, &prior.value, &config);
        let plan = self.value_of(self.connection.plan(&self.loaded_type.name, &prior, &proposed, &config).await?)?;
        if plan.state.value.is_null() {
            return Err("the plugin planned no object; this is a fault in the plugin".to_owned());
        }
        Ok(PlannedChange { config, prior, plan })
    }

    pub(super) fn is_no_op(&self, planned: &PlannedChange) -> bool {
        !planned.plan.state.value.has_unknown()
            && self.is_same(&planned.plan.state.value, &planned.prior.value)
            && self.replacing_write_only(planned).next().is_none()
    }

    /// The write-only attributes that call for a new object. No state shows their change, so the plugin's word counts.
    fn replacing_write_only<'p>(&'p self, planned: &'p PlannedChange) -> impl Iterator<Item = &'p ValuePath> {
        let paths = planned.plan.requires_replace.iter();
        paths.filter(|path| !planned.prior.value.is_null() && self.is_watched_write_only(path))
    }

    fn is_watched_write_only(&self, path: &ValuePath) -> bool {
        self.loaded_type.schema.block.is_write_only(path) && !self.binding.ignored.contains(path)
    }

    /// Whether two protocol values mean the same.
    pub(super) fn is_same(&self, one: &Value, other: &Value) -> bool {
        one == other || self.plain(one) == self.plain(other)
    }

    /// The paths that call for a new object, each with whether it surely changes.
    pub(super) fn replacing(&self, planned: &PlannedChange) -> Vec<(ValuePath, bool)> {
        if planned.prior.value.is_null() || planned.plan.requires_replace.is_empty() {
            return Vec::new();
        }
        let [before, after] = [&planned.prior, &planned.plan.state].map(|state| self.plain(&state.value));
        let differs = |path: &ValuePath| {
            if self.is_watched_write_only(path) {
                return Some((path.clone(), !path.get(&planned.config).is_some_and(|given| given.has_unknown())));
            }
            let [before, after] = [&before, &after].map(|value| path.get(value).unwrap_or_default());
            (before != after || after.has_unknown()).then(|| (path.clone(), !after.has_unknown()))
        };
        planned.plan.requires_replace.iter().filter_map(differs).collect()
    }

    pub(super) fn changes(&self, planned: &PlannedChange, formerly: Option<&Map>) -> Vec<Change> {
        let [before, after] = [&planned.prior, &planned.plan.state].map(|state| self.results(&state.value, formerly));
        let creating = planned.prior.value.is_null();
        let is_empty =
            |value: &Value| value.as_list().is_some_and(<[_]>::is_empty) || value.as_map().is_some_and(Map::is_empty);
        let is_given = |change: &Change| self.settings.keys().any(|name| change.touches(name));
        let is_noise = |change: &Change| {
            ownership_tag::only_writes_mark(change, self.cx.mark, creating)
                || (creating && !is_given(change) && (change.after.is_unknown() || is_empty(&change.after)))
        };
        let write_only = self.replacing_write_only(planned).map(|path| Change {
            path: path.clone(),
            before: Value::secret(""),
            after: Value::secret(""),
        });
        Change::between(&before, &after).into_iter().filter(|change| !is_noise(change)).chain(write_only).collect()
    }

    /// A second cancel stops the plugin, which may still answer with what it has made.
    pub(super) async fn apply(&self, doing: &str, prior: &State, planned: &State, config: &Value) -> Reply<State> {
        let slow = async {
            tokio::time::sleep(SLOW).await;
            (self.cx.status)(doing);
            std::future::pending().await
        };
        let mut answer = pin!(self.connection.apply(&self.loaded_type.name, prior, planned, config));
        tokio::select! {
            biased;
            answer = &mut answer => answer,
            () = self.cx.cancel.killed() => tokio::join!(answer, self.connection.stop()).0,
            never = slow => never,
        }
    }
}
