//! The calls that one resource makes to its plugin, in Wirebay's terms.

use std::{collections::BTreeSet, pin::pin, sync::Arc, time::Duration};

use wirebay_library::{Change, Map, Segment, Value, ValuePath, Verb};

use super::{
    Configured, PluginResource,
    form::Form,
    kind::Kind,
    mark,
    stored::Stored,
    wire::{proposed, to_plain, to_wire, with_secrecy},
};
use crate::{
    Context, Object, PluginBinding,
    contract::plugin::DataSources,
    drivers::plugin::host::{Answer, Connection, Diagnostic, Plan, Reply, State},
};

/// A write that takes longer than this is named to watchers.
const SLOW: Duration = Duration::from_secs(1);

pub(super) struct Session<'a> {
    pub kind: Arc<Kind>,
    pub connection: Connection,
    pub cx: &'a Context<'a>,
    pub settings: &'a Map,
    pub binding: &'a PluginBinding,
    pub data_sources: DataSources,
}

/// A plugin's plan, with what it was made from.
pub(super) struct Planned {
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
pub(super) fn complaint(cx: &Context<'_>, diagnostics: &[Diagnostic]) -> Option<String> {
    let (errors, warnings): (Vec<_>, Vec<_>) = diagnostics.iter().partition(|it| it.is_error);
    warnings.into_iter().for_each(|warning| cx.log.line(&format!("warning: {}", describe(warning))));
    let errors: BTreeSet<_> = errors.into_iter().map(describe).collect();
    (!errors.is_empty()).then(|| Vec::from_iter(errors).join("\n"))
}

impl<'a> Session<'a> {
    pub(super) async fn open(
        resource: &PluginResource,
        kind: Arc<Kind>,
        cx: &'a Context<'a>,
        Configured { settings, binding }: Configured<'a>,
    ) -> Result<Session<'a>, String> {
        let config = to_wire(Form::Block(&kind.plugin.schema.provider), &binding.provider);
        let answer = resource.plugins.pool.connect(&resource.project, &kind.plugin, &config).await?;
        let cause = complaint(cx, &answer.diagnostics).unwrap_or_default();
        let connection =
            answer.value.ok_or_else(|| format!("cannot configure {}: {cause}", kind.installed().plugin))?;
        Ok(Session { kind, connection, cx, settings, binding, data_sources: resource.data_sources.clone() })
    }

    pub(super) fn take<T>(&self, answer: Answer<T>) -> Result<T, String> {
        complaint(self.cx, &answer.diagnostics).map_or(Ok(answer.value), Err)
    }

    pub(super) fn plain(&self, wire: &Value) -> Value {
        to_plain(self.kind.form(), wire)
    }

    /// What expressions and plans see of a state. `formerly` are settings whose secrets it may still hold.
    pub(super) fn results(&self, wire: &Value, formerly: Option<&Map>) -> Map {
        let given = formerly.into_iter().chain([self.settings]).filter(|it| it.values().any(Value::has_secret));
        let given: Vec<Value> = given.map(|it| it.clone().into()).collect();
        let marked = with_secrecy(self.kind.form(), &self.plain(wire), &given.iter().collect::<Vec<_>>());
        marked.as_map().map(|map| self.cx.log.guarded_map(map)).unwrap_or_default()
    }

    pub(super) fn stored(&self, state: &State) -> Stored {
        let identity_version = self.kind.schema.identity.as_ref().map_or(0, |(version, _)| *version);
        Stored::new(state, &self.kind.installed().version, identity_version)
    }

    pub(super) fn object(&self, state: &State) -> Object {
        let (results, private) = (self.results(&state.value, None), self.stored(state).sealed());
        Object { results, private, schema_version: self.kind.schema.version, ..Object::default() }
    }

    /// A recorded state, in today's schema.
    pub(super) async fn restore(&self, object: &Object, stored: &Stored) -> Result<State, String> {
        if stored.version == self.kind.installed().version && object.schema_version == self.kind.schema.version {
            return Ok(stored.state());
        }
        let upgraded = self
            .connection
            .upgrade(&self.kind.name, &stored.state(), object.schema_version, stored.identity_version)
            .await?;
        self.take(upgraded)
            .map_err(|cause| format!("cannot upgrade its state from version {}: {cause}", stored.version))
    }

    /// The attributes with the mark, and with the prior value at each ignored path. No state holds a write-only value,
    /// so there the settings count, which have the one that was last written.
    pub(super) fn config(&self, prior: &State, ignored: &[ValuePath]) -> Value {
        let mut config = Value::from(self.settings.clone()).revealed();
        let is_configurable = |path: &&ValuePath| match path.segments().first() {
            Some(Segment::Field(name)) => {
                self.kind.schema.block.fields.get(name).is_some_and(|it| it.is_configurable())
            }
            _ => false,
        };
        let is_in_state = |path: &&ValuePath| !prior.value.is_null() && !self.kind.schema.block.is_write_only(path);
        for path in ignored.iter().filter(is_configurable).filter(is_in_state) {
            match path.get(&self.plain(&prior.value)) {
                Some(value) => drop(path.set(&mut config, value)),
                None => path.remove(&mut config),
            }
        }
        mark::write(&self.binding.mark, self.cx.mark, &mut config, || self.plain(&prior.value));
        to_wire(self.kind.form(), &config)
    }

    /// Only a plan checks `ignoreChanges`, so that a mistake there keeps nothing from being read or deleted.
    pub(super) async fn validate(&self, config: &Value) -> Result<(), String> {
        for path in &self.binding.ignored {
            let checked = self.kind.schema.block.check_path(&self.kind.name, path);
            checked.map_err(|cause| format!("ignoreChanges: {cause}"))?;
        }
        self.take(self.connection.validate(Verb::Manage, &self.kind.name, config).await?)
    }

    pub(super) async fn plan(&self, prior: State, config: Value) -> Result<Planned, String> {
        let proposed = proposed(&self.kind.schema.block, &prior.value, &config);
        let plan = self.take(self.connection.plan(&self.kind.name, &prior, &proposed, &config).await?)?;
        if plan.state.value.is_null() {
            return Err("the plugin planned no object; this is a fault in the plugin".to_owned());
        }
        Ok(Planned { config, prior, plan })
    }

    pub(super) fn is_idle(&self, planned: &Planned) -> bool {
        !planned.plan.state.value.has_unknown()
            && self.is_same(&planned.plan.state.value, &planned.prior.value)
            && self.replacing_write_only(planned).next().is_none()
    }

    /// The write-only attributes that call for a new object. No state shows their change, so the plugin's word counts.
    fn replacing_write_only<'p>(&'p self, planned: &'p Planned) -> impl Iterator<Item = &'p ValuePath> {
        let paths = planned.plan.requires_replace.iter();
        paths.filter(|path| !planned.prior.value.is_null() && self.is_watched_write_only(path))
    }

    fn is_watched_write_only(&self, path: &ValuePath) -> bool {
        self.kind.schema.block.is_write_only(path) && !self.binding.ignored.contains(path)
    }

    /// Whether two wire values mean the same.
    pub(super) fn is_same(&self, one: &Value, other: &Value) -> bool {
        one == other || self.plain(one) == self.plain(other)
    }

    /// The paths that call for a new object, each with whether it surely changes.
    pub(super) fn replacing(&self, planned: &Planned) -> Vec<(ValuePath, bool)> {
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

    pub(super) fn changes(&self, planned: &Planned, formerly: Option<&Map>) -> Vec<Change> {
        let [before, after] = [&planned.prior, &planned.plan.state].map(|state| self.results(&state.value, formerly));
        let creating = planned.prior.value.is_null();
        let is_empty =
            |value: &Value| value.as_list().is_some_and(<[_]>::is_empty) || value.as_map().is_some_and(Map::is_empty);
        let is_given = |change: &Change| self.settings.keys().any(|name| change.touches(name));
        let is_noise = |change: &Change| {
            mark::is_routine(change, self.cx.mark, creating)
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
        let mut answer = pin!(self.connection.apply(&self.kind.name, prior, planned, config));
        tokio::select! {
            biased;
            answer = &mut answer => answer,
            () = self.cx.cancel.killed() => tokio::join!(answer, self.connection.stop()).0,
            never = slow => never,
        }
    }
}
