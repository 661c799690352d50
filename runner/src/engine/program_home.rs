//! The state that a program keeps of its own: what names it, and whether a record stands for it.

use wirebay_library::{Map, ProgramDef};

use super::{PROGRAM, Run, Stop};
use crate::{Entry, Identity, Slot, Spec, drivers::programs};

impl Run<'_> {
    /// The state that a program keeps of its own.
    pub(super) fn home(&self, definition: &ProgramDef, settings: &Map) -> Result<Option<Identity>, Stop> {
        let home = programs::tool(definition.tool).home(&self.engine.environment, &definition.sources, settings)?;
        Ok(home.map(|home| Identity { text: self.log.guarded(&home.into()), exclusive: true }))
    }

    /// A program that was retired and is wanted again still has its objects, which a sweep would delete.
    pub(super) fn take_back_program(&self, tool: &str, identity: Option<&Identity>) -> Result<(), Stop> {
        let to = Slot::current(PROGRAM);
        let from = {
            let record = &self.state.lock().record;
            let fits = |spec: &Spec| spec.resource_type == tool && self.is_same(spec.identity.as_ref(), identity);
            let retired = record.named(PROGRAM).filter(|(slot, it)| slot.is_retired() && fits(&it.spec));
            retired.map(|(slot, _)| slot.clone()).last().filter(|_| !record.resources.contains_key(&to))
        };
        from.map_or(Ok(()), |from| self.append(Entry::Moved { from, to }))
    }

    /// Whether secret or not.
    pub(super) fn is_same(&self, recorded: Option<&Identity>, today: Option<&Identity>) -> bool {
        match [recorded, today].map(|home| home.map(|it| it.text.as_str().unwrap_or_default())) {
            [Some(recorded), Some(today)] => programs::is_recorded_home(&self.engine.environment, recorded, today),
            [recorded, today] => recorded == today,
        }
    }
}

pub(super) fn home_name(home: Option<&Identity>) -> &str {
    match home {
        Some(home) => home.text.as_str().filter(|_| !home.text.is_secret()).unwrap_or("a backend of its own"),
        None => "Wirebay's state",
    }
}

pub(super) fn moved_home(before: Option<&Identity>, after: Option<&Identity>) -> String {
    let [before, after] = [before, after].map(home_name);
    format!(
        "it is deployed in {before}, and its settings now lead to {after}; change that back, or forget the instance"
    )
}
