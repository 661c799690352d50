//! What an edit of a base makes of an environment's file, so that it keeps its meaning.

use std::sync::Arc;

use wirebay_library::{Blueprint, Instance, Map, Value, ValuePath};

use super::patch;
use crate::{
    Error, ErrorCode,
    ports::project::{BlueprintChange, EnvironmentChange, InstanceEdit, broken, document},
    project::edits::unwire,
};

/// One environment, and an edit of its base.
pub(super) struct Follow {
    pub project: String,
    pub before: Arc<Blueprint>,
    /// Its nearest base, after the edit.
    pub base: Arc<Blueprint>,
    pub renamed: Option<(String, String)>,
    /// The instances that leave the base without being deleted, so that dropping their patches would lose values.
    pub carried_off: Vec<String>,
    pub change: EnvironmentChange,
}

impl Follow {
    /// The environment's own file after the edit, and its blueprint. `restored` is the file as an undo would have it.
    pub(super) fn run(&self, restored: Option<Value>) -> Result<(Value, Blueprint), Error> {
        let Some(former) = self.before.base() else { return Ok((self.before.document(), (*self.before).clone())) };
        let own = self.before.document();
        let is_here = |(from, _): &&(String, String)| {
            former.instances.contains_key(from) && !self.base.instances.contains_key(from)
        };
        let renamed = self.renamed.as_ref().filter(is_here);
        self.require_room(&own, former, renamed)?;
        let restored = restored.and_then(|document| self.followed(document, former, renamed).ok());
        restored.map_or_else(|| self.followed(own, former, renamed), Ok)
    }

    fn require_room(&self, own: &Value, former: &Blueprint, renamed: Option<&(String, String)>) -> Result<(), Error> {
        let refuse = |id: &str, cause: String| {
            let message = format!("the edit was not made: {}: {cause}", self.before.place(id, ""));
            Err(Error::new(ErrorCode::Invalid, message))
        };
        let (project, patches) = (&self.project, patches_of(own));
        let is_dispensable =
            |name: &str| name == "position" || name == "movedFrom" && !self.change.moved_from.is_empty();
        for (id, patch) in &patches {
            let is_new = !former.instances.contains_key(id);
            let rivals = self.base.instances.get(id).zip(self.before.instances.get(id)).filter(|_| is_new);
            if rivals.is_some_and(|(new, it)| new.component != it.component || renamed.is_some_and(|it| it.1 == *id)) {
                return refuse(id, format!("the id `{id}` is taken in {project}"));
            }
            let says_more = |fields: &Map| fields.keys().any(|name| !is_dispensable(name));
            if self.carried_off.contains(id) && !is_new && patch.as_map().is_none_or(says_more) {
                return refuse(id, format!("{project} overrides `{id}`, and that would be lost; reset it there first"));
            }
        }
        Ok(())
    }

    fn followed(
        &self,
        mut own: Value,
        former: &Blueprint,
        renamed: Option<&(String, String)>,
    ) -> Result<(Value, Blueprint), Error> {
        let mut patches = patches_of(&own);
        if let Some((from, to)) = renamed {
            patches = patches.into_iter().filter_map(|patch| self.after_rename(patch, from, to)).collect();
        }
        // A patch with a type stands by itself.
        patches.retain(|id, it| self.base.instances.contains_key(id) || it.as_map().is_some_and(has_type));
        if patches != patches_of(&own) {
            ValuePath::default().field("instances").set(&mut own, patches.into());
        }
        for ((section, had), (_, has)) in
            former.annotations.sections().into_iter().zip(self.base.annotations.sections())
        {
            let gone = had.keys().filter(|id| !has.contains_key(*id));
            gone.for_each(|id| ValuePath::default().field(section).field(id).remove(&mut own));
        }
        let merged = self.merged(&own)?;
        let is_gone = |id: &str| self.before.instances.contains_key(id) && !merged.instances.contains_key(id);
        let mut change = BlueprintChange::default();
        for before in merged.instances.values() {
            let moved_from = self.change.moved_from.get(&before.id);
            let mut after =
                Instance { moved_from: moved_from.or(before.moved_from.as_ref()).cloned(), ..before.clone() };
            unwire(&mut after, is_gone);
            // The base drops its own `movedFrom` once it has no more need of it.
            change.pinned.extend(moved_from.map(|_| Blueprint::path_of(&before.id).field("movedFrom")));
            if after != *before {
                change.edits.push(InstanceEdit::Change { before: Box::new(before.clone()), after: Box::new(after) });
            }
        }
        if change.edits.is_empty() && change.pinned.is_empty() {
            return Ok((own, merged));
        }
        let (own, _) = patch::edited(&merged, &change)?;
        self.merged(&own).map(|merged| (own, merged))
    }

    /// `None` for a patch that has nothing left to say.
    fn after_rename(&self, (id, patch): (String, Value), from: &str, to: &str) -> Option<(String, Value)> {
        let id = if id == from { to.to_owned() } else { id };
        let Some(mut fields) = patch.as_map().cloned() else { return Some((id, patch)) };
        document::follow(&mut fields, from, to);
        if id == to && fields.get("movedFrom").and_then(Value::as_text).is_some_and(|old| old == to) {
            fields.shift_remove("movedFrom");
            if fields.is_empty() && self.base.instances.contains_key(to) {
                return None;
            }
        }
        Some((id, fields.into()))
    }

    fn merged(&self, own: &Value) -> Result<Blueprint, Error> {
        let merged = Blueprint::from_document(&self.before.file, own).and_then(|it| it.over(self.base.clone()));
        merged.map_err(|problems| {
            let cause = broken(problems);
            let message = format!("the edit was not made, since it would break {}: {cause}", self.project);
            Error::new(ErrorCode::Invalid, message).with_problems(cause.problems)
        })
    }
}

fn has_type(fields: &Map) -> bool {
    fields.get("type").is_some_and(|it| !it.is_null())
}

fn patches_of(own: &Value) -> Map {
    own.as_map().and_then(|root| root.get("instances")?.as_map()).cloned().unwrap_or_default()
}
