//! The state that a program keeps of its own: what names it, and whether a record stands for it.

use wirebay_library::{Map, ProgramDef};

use super::Program;
use crate::{
    Entry, Identity, Objection, Slot, Spec,
    contract::tool::Session,
    engine::{PROGRAM, Run, Stop},
};

impl Run<'_> {
    /// The state that a program keeps of its own.
    pub(super) fn state_name(&self, definition: &ProgramDef, settings: &Map) -> Result<Option<Identity>, Stop> {
        let state_name = self.engine.providers.tool(definition.tool)?.state_name(
            &self.engine.environment,
            &definition.sources,
            settings,
        )?;
        Ok(state_name.map(|state_name| Identity { text: self.log.guarded(&state_name.into()), exclusive: true }))
    }

    /// A program that was retired and is wanted again still has its objects, which a sweep would delete.
    pub(super) fn reuse_retired_program(&self, tool: &str, identity: Option<&Identity>) -> Result<(), Stop> {
        let to = Slot::current(PROGRAM);
        let from = {
            let record = &self.state.lock().record;
            let fits = |spec: &Spec| spec.resource_type == tool && self.is_same_state(spec.identity.as_ref(), identity);
            let retired = record.named(PROGRAM).filter(|(slot, it)| slot.is_retired() && fits(&it.spec));
            retired.map(|(slot, _)| slot.clone()).last().filter(|_| !record.resources.contains_key(&to))
        };
        from.map_or(Ok(()), |from| self.append(Entry::Moved { from, to }))
    }

    /// Whether both name the same state, even if only one of them is a secret.
    pub(super) fn is_same_state(&self, recorded: Option<&Identity>, today: Option<&Identity>) -> bool {
        match [recorded, today].map(|state_name| state_name.map(|it| it.text.as_str().unwrap_or_default())) {
            [Some(recorded), Some(today)] => {
                self.engine.providers.is_recorded_state(&self.engine.environment, recorded, today)
            }
            [recorded, today] => recorded == today,
        }
    }
}

pub(super) fn describe_state(state_name: Option<&Identity>) -> &str {
    match state_name {
        Some(state_name) => {
            state_name.text.as_str().filter(|_| !state_name.text.is_secret()).unwrap_or("a backend of its own")
        }
        None => "Wirebay's state",
    }
}

pub(super) fn moved_state_error(before: Option<&Identity>, after: Option<&Identity>) -> String {
    let [before, after] = [before, after].map(describe_state);
    format!(
        "it is deployed in {before}, and its settings now lead to {after}; change that back, or forget the instance"
    )
}

impl Program<'_> {
    /// One state may be spelt in many ways, such as with an expression, which only the tool can work out.
    pub(super) async fn resolve_state_name(&self, session: &mut dyn Session) -> Result<(), Stop> {
        let resolved = session.resolved_state_name().await?;
        let identity = self.spec.identity.as_ref().and_then(|it| it.text.as_str());
        let Some(name) = resolved.filter(|name| Some(name.as_str()) != identity) else { return Ok(()) };
        self.resolved_state_name.get_or_init(|| self.run.log.guarded(&name.into()));
        self.require_unshared().await
    }

    /// Until its tool has reported, a record does not hold a state of the program's own against other projects.
    pub(super) async fn require_unshared(&self) -> Result<(), Stop> {
        let is_new = self.before.as_ref().is_none_or(|record| record.object().is_none());
        let (run, Some(state_name)) = (self.run, self.spec.identity.as_ref().filter(|_| is_new)) else { return Ok(()) };
        let names = self.spec().state_names();
        let Err(cause) = run.unless_cancelled(async { Ok(run.host.require_unshared(&names).await) }).await? else {
            return Ok(());
        };
        let message = format!("{} {cause}", describe_state(Some(state_name)));
        run.raise(Objection::Duplicate(message.clone())).and(Err(Stop::Failed(message)))
    }
}
