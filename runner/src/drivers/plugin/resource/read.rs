//! Finding an object that has no record, and reading one that has.

use wirebay_library::{Change, Files, Scope, Template, Value, ValuePath, Verb};

use super::{
    conform::conform,
    loaded_type::LoadedType,
    ownership_tag,
    protocol_value::{to_plain, to_protocol},
    session::{PlannedChange, Session},
    stored_state::StoredState,
    value_type::ValueType,
};
use crate::{
    CallPurpose, Find, Object, Observation, Spec, contract::plugin::DataSources, drivers::plugin::host::State,
    model::matching::member, support::expression::eval,
};

/// Stands in drift for a value that only the plugin's write can tell.
const DUE: &str = "(due to change)";

/// Brings `find.with` to one spelling.
pub(super) fn check_find(loaded_type: &LoadedType, find: &mut Find, registered: &DataSources) -> Result<(), String> {
    if let Some(name) = find.data.as_deref().filter(|name| !find.with.is_unknown() && !registered.contains_key(name)) {
        let source = loaded_type.data_source(name).map_err(|cause| format!("find: {cause}"))?;
        find.with = conform(name, &source.block, &find.with).map_err(|cause| format!("find: {cause}"))?.into();
    }
    Ok(())
}

impl Session<'_> {
    pub(super) async fn read_recorded(&self, object: &Object, stored: &StoredState) -> Result<Observation, String> {
        let before = self.restore(object, stored).await?;
        let state = self.read(&before).await?;
        if state.value.is_null() {
            // Some plugins take a refusal for "not found".
            let confirms = self.binding.find.as_ref().is_some_and(|find| find.confirm);
            let refusal = if confirms { self.import_id().await.err() } else { None };
            return refusal.map_or(Ok(Observation::Gone), |cause| self.gone_if_absent(&cause));
        }
        let spec = self.cx.records.spec();
        let may_differ = stored.drifted
            || spec.as_ref().is_some_and(|spec| self.may_be_due(spec))
            || !self.is_same(&state.value, &before.value);
        let ignored = spec.map(|spec| spec.ignored).unwrap_or_default();
        self.observation(state, may_differ, Some(object), &ignored).await
    }

    /// Whether to ask for a plan though the read may have changed nothing, since only the plugin knows what is due.
    /// A secret that has changed since is no drift, and the update that it calls for asks for the plan.
    fn may_be_due(&self, recorded: &Spec) -> bool {
        self.cx.purpose == CallPurpose::Refresh && recorded.retirement.is_none() && recorded.settings == *self.settings
    }

    pub(super) async fn find(&self) -> Result<Observation, String> {
        match self.import().await {
            Ok(Some(state)) => self.observation(state, true, None, &[]).await,
            Ok(None) => Ok(Observation::Gone),
            Err(cause) => self.gone_if_absent(&cause),
        }
    }

    fn gone_if_absent(&self, cause: &str) -> Result<Observation, String> {
        match self.binding.find.iter().flat_map(|find| &find.absent).any(|text| cause.contains(text)) {
            true => Ok(Observation::Gone),
            false => Err(format!("cannot tell whether it exists: {cause}")),
        }
    }

    pub(super) async fn read(&self, state: &State) -> Result<State, String> {
        self.value_of(self.connection.read(&self.loaded_type.name, state).await?)
    }

    /// Returns a protocol value.
    pub(super) async fn read_data(&self, name: &str, config: &Value) -> Result<Value, String> {
        self.value_of(self.connection.validate(Verb::Read, name, config).await?)?;
        self.value_of(self.connection.read_data(name, config).await?)
    }

    async fn query_data_source(&self, name: &str, with: &Value) -> Result<Value, String> {
        if let Some(source) = self.data_sources.get(name) {
            return source.read(self.cx.environment, &self.binding.provider, with).await;
        }
        let (source, mark) = (self.loaded_type.data_source(name)?, self.cx.mark);
        let with = with.with_text(&|text| text.replace(mark, &ownership_tag::tag(mark)));
        let value_type = ValueType::Block(&source.block);
        Ok(to_plain(value_type, &self.read_data(name, &to_protocol(value_type, &with)).await?))
    }

    async fn import_id(&self) -> Result<Option<String>, String> {
        let id = match &self.binding.find {
            Some(Find { data: Some(name), with, id, .. }) => {
                let found = self.query_data_source(name, with).await?;
                let id = Template::parse(id.clone()).map_err(|error| error.message)?;
                eval(&id, &Scope::new(Files::default()).with("found", found), "find.id")?
            }
            _ => self.binding.import.clone(),
        };
        match id.as_list().unwrap_or(std::slice::from_ref(&id)) {
            [] => Ok(None),
            [id] if id.is_null() => Ok(None),
            [id] => match id.as_text() {
                Some(id) => Ok(Some(id.into_owned()).filter(|id| !id.is_empty())),
                None => Err(format!("an id must be a string, not {}", id.kind())),
            },
            several => Err(format!("{} objects fit: {id}", several.len())),
        }
    }

    async fn import(&self) -> Result<Option<State>, String> {
        let Some(id) = self.import_id().await? else { return Ok(None) };
        let stubs = self.value_of(self.connection.import(&self.loaded_type.name, &id).await?)?;
        let Some(stub) = stubs.first().filter(|stub| !stub.value.is_null()) else { return Ok(None) };
        let state = self.read(stub).await?;
        if state.value.is_null() {
            return Ok(None);
        }
        self.fill_unread_attributes(state).await.map(Some)
    }

    /// An import leaves null what a plugin cannot read back. That alone must not replace the object.
    async fn fill_unread_attributes(&self, state: State) -> Result<State, String> {
        let planned = self.plan(state.clone(), self.config(&state, &[])).await?;
        let Some(mut filled) = state.value.as_map().cloned() else { return Ok(state) };
        let replacing = self.replacing(&planned);
        for (name, value) in filled.iter_mut().filter(|(_, value)| value.is_null()) {
            let wanted = member(&planned.plan.state.value, name);
            if !wanted.has_unknown() && replacing.iter().any(|(path, _)| *path == ValuePath::default().field(name)) {
                value.clone_from(wanted);
            }
        }
        if state.value.as_map() == Some(&filled) {
            return Ok(state);
        }
        // Where it is null in truth, a read says so again.
        let again = self.read(&State { value: filled.into(), ..state.clone() }).await?;
        Ok(if again.value.is_null() { state } else { again })
    }

    /// Drift is what the plugin's plan would change, so a value that a server fills in or normalizes is not drift.
    async fn observation(
        &self,
        state: State,
        may_differ: bool,
        recorded: Option<&Object>,
        ignored: &[ValuePath],
    ) -> Result<Observation, String> {
        let owner = ownership_tag::owner(&self.binding.mark, self.cx.mark, &self.plain(&state.value));
        let (mut object, mut drift) = (self.object(&state), Vec::new());
        if may_differ {
            let planned = self.plan(state.clone(), self.config(&state, ignored)).await?;
            if !self.is_no_op(&planned) {
                drift = self.drift(&planned, recorded.unwrap_or(&object), &object, ignored);
                let mut stored = self.stored(&state);
                stored.drifted = true;
                object.private = stored.sealed();
            }
        }
        Ok(Observation::Found { object, owner, drift })
    }

    /// Of a plan that is not idle: the values that it would put back, or else what the read changed, or else all that it
    /// would change.
    fn drift(&self, planned: &PlannedChange, recorded: &Object, read: &Object, ignored: &[ValuePath]) -> Vec<Change> {
        let watched = |mut changes: Vec<Change>| {
            changes.retain(|it| !ignored.iter().any(|path| it.path.segments().starts_with(path.segments())));
            Some(changes).filter(|changes| !changes.is_empty())
        };
        let undone = |Change { path, before, after }| Change {
            path,
            before: if after.has_unknown() { DUE.into() } else { after },
            after: before,
        };
        let known = self.changes(planned, None).into_iter().filter(|it| !it.after.has_unknown());
        let planned_results = || self.results(&planned.plan.state.value, None);
        watched(known.map(undone).collect())
            .or_else(|| watched(Change::between(&recorded.results, &read.results)))
            .or_else(|| watched(Change::between(&read.results, &planned_results()).into_iter().map(undone).collect()))
            .unwrap_or_default()
    }
}
