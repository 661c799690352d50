//! `set` and `unset`, and the edits of what a project's own file says over its base.

use std::sync::Arc;

use indexmap::IndexMap;
use wirebay_library::{Blueprint, Change, Instance, Library, Segment, Value, ValuePath, nearest};

use super::{
    TRIES, Written, keeps_changing,
    rules::{self, find, invalid, least_edits},
    step::{Step, Undone},
};
use crate::{
    Error, ErrorCode,
    model::{ArgsChanged, EditResult, InheritanceEdit},
    ports::project::BlueprintChange,
    project::{
        ProjectOperator,
        inheritance::{
            patch::{overrides, own_document, remove_override},
            require_editable,
        },
    },
    util::files::blocking,
};

/// A value for an arg, or for a path inside one.
pub(crate) enum ArgValue {
    /// As on a command line.
    Text(String),
    Data(Value),
}

fn refused(message: String) -> Error {
    Error::new(ErrorCode::Invalid, message)
}

fn of_document(document: Value) -> BlueprintChange {
    BlueprintChange { document: Some(document), ..BlueprintChange::default() }
}

fn of_instance(old: &Blueprint, new: Instance) -> BlueprintChange {
    let id = new.id.clone();
    least_edits(old, [(id.as_str(), Some(new))])[..].into()
}

fn arg_path(id: &str, path: &ValuePath) -> ValuePath {
    Blueprint::path_of(id).field("args").then(path.segments().to_vec())
}

fn base_of(blueprint: &Blueprint) -> Result<(&String, &Arc<Blueprint>), Error> {
    blueprint.extends.as_ref().zip(blueprint.base()).ok_or_else(|| refused(format!("{} has no base", blueprint.file)))
}

/// The own file of `old` without its overrides at `paths`.
fn without(old: &Blueprint, paths: &[ValuePath]) -> Result<BlueprintChange, Error> {
    let (mut own, base) = (old.document(), base_of(old)?.1.merged_document());
    for path in paths {
        let above = |length: usize| ValuePath::default().then(path.segments()[..length].to_vec());
        let is_opaque = |above: &ValuePath| above.get(&own).is_some_and(|it| it.as_map().is_none());
        if let Some(whole) = (2..path.segments().len()).map(above).find(is_opaque)
            && path.get(&base).is_some()
        {
            return Err(refused(format!("{} overrides `{whole}` as a whole; take that out instead", old.file)));
        }
        remove_override(&mut own, &base, path);
    }
    Ok(of_document(own))
}

/// The overrides of an instance at and below `field`. Where it came from is no override, but a fact of this project.
fn overridden(old: &Blueprint, id: &str, field: &ValuePath) -> Vec<ValuePath> {
    let (path, moved_from) =
        (Blueprint::path_of(id).then(field.segments().to_vec()), Blueprint::path_of(id).field("movedFrom"));
    let all = path.get(&old.document()).map(|patch| overrides(&path, &patch)).unwrap_or_default();
    all.into_iter().filter(|it| *it != moved_from).collect()
}

impl ProjectOperator {
    /// Sets args, all or none. Each stays in the project's own file, also where it equals the base's.
    pub(crate) async fn set_args(
        &self,
        id: &str,
        values: Vec<(ValuePath, ArgValue)>,
    ) -> Result<Written<ArgsChanged>, Error> {
        self.change_instance(id, |old, library| {
            let instance = find(old, id)?;
            let read = |(path, value): &(ValuePath, ArgValue)| match value {
                ArgValue::Text(text) => (path.clone(), library.read_arg(instance, path, text)),
                ArgValue::Data(value) => (path.clone(), value.clone()),
            };
            let new = library.with_args(instance, &values.iter().map(read).collect::<Vec<_>>()).map_err(invalid)?;
            let pinned = values.iter().map(|(path, _)| arg_path(id, path)).collect();
            Ok(BlueprintChange { pinned, ..of_instance(old, new) })
        })
        .await
    }

    /// Takes args out of the project's own file, so that the base's value or the default counts.
    pub(crate) async fn unset_args(&self, id: &str, paths: Vec<ValuePath>) -> Result<Written<ArgsChanged>, Error> {
        self.change_instance(id, |old, library| {
            let instance = find(old, id)?;
            let declared = library.get(&instance.component).into_iter().flat_map(|it| it.args.keys());
            let known: Vec<_> = declared.chain(instance.args.keys()).map(String::as_str).collect();
            let mut args = Value::from(instance.args.clone());
            for path in &paths {
                match (path.segments().first(), path.segments().last()) {
                    (Some(Segment::Field(name)), _) if !known.contains(&name.as_str()) => {
                        let hint = nearest(name, known.iter().copied());
                        return Err(refused(format!("`{}` has no arg `{name}`{hint}", instance.component)));
                    }
                    (Some(Segment::Field(_)), Some(Segment::Field(_))) => path.remove(&mut args),
                    _ => {
                        return Err(refused(format!(
                            "`{path}` is no arg, and no field of one; set the list without it"
                        )));
                    }
                }
            }
            if old.extends.is_some() {
                return without(old, &paths.iter().map(|path| arg_path(id, path)).collect::<Vec<_>>());
            }
            Ok(of_instance(old, Instance { args: args.as_map().cloned().unwrap_or_default(), ..instance.clone() }))
        })
        .await
    }

    /// Drops the overrides of an inherited instance at and below `field`. One that was removed comes back.
    pub(crate) async fn reset(&self, id: &str, field: &ValuePath) -> Result<Written<ArgsChanged>, Error> {
        self.change_instance(id, |old, _| {
            find(base_of(old)?.1, id).map_err(|_| refused(format!("{} inherits no instance `{id}`", old.file)))?;
            without(old, &overridden(old, id, field))
        })
        .await
    }

    /// Writes the overrides at and below `field`, or an instance of the project's own, into the nearest base.
    pub(crate) async fn move_to_base(&self, id: &str, field: &ValuePath) -> Result<Written<ArgsChanged>, Error> {
        let projects = &*self.services.projects;
        let (old, library) = self.editor().load().await?;
        let (name, base) = base_of(&old)?;
        require_editable(projects, name).await?;
        find(&old, id)?;
        let is_inherited = base.instances.contains_key(id);
        if !is_inherited && !field.is_empty() {
            return Err(refused(format!("{name} has no instance `{id}`; move the whole instance there")));
        }
        let (source, merged) = (old.merged_document(), base.merged_document());
        let mut wanted = merged.clone();
        let paths = if is_inherited { overridden(&old, id, field) } else { vec![Blueprint::path_of(id)] };
        for path in &paths {
            match path.get(&source) {
                Some(value) if path.set(&mut wanted, value.clone()) => {}
                Some(_) => return Err(refused(format!("{name} has no place for `{path}`; move what holds it"))),
                None => path.remove(&mut wanted),
            }
        }
        if !is_inherited {
            Blueprint::path_of(id).field("movedFrom").remove(&mut wanted);
        }
        let written = Blueprint::path_of(id).get(&wanted).unwrap_or_default().shown();
        let edits = least_edits(base, [(id, Some(Instance::from_json(id, &written).map_err(invalid)?))]);
        let (backend, project, before) = (self.services.library.clone(), name.clone(), base.clone());
        blocking(move || rules::check(&before, &edits, |it| backend.evaluate(&project, it, &library))).await?;
        projects.change(name, &base.revision, of_document(own_document(base, &merged, wanted, &[]))).await?;
        let mut written = self.reset(id, field).await?;
        // It would take back only the half in this project.
        written.saved.edit.undo = None;
        written.touched = vec![format!("{id} (moved to {name})")];
        Ok(written)
    }

    /// Sets `extends` and `abstract`. False if they were so already.
    pub(crate) async fn set_inheritance(&self, edit: InheritanceEdit) -> Result<bool, Error> {
        let turn = self.editing.lock().await;
        let old = self.services.projects.blueprint(&self.name).await?;
        if (&old.extends, old.is_abstract) == (&edit.extends, edit.is_abstract) {
            return Ok(false);
        }
        let mut root = old.document().as_map().cloned().unwrap_or_default();
        let fields = [("abstract", edit.is_abstract.then(|| true.into())), ("extends", edit.extends.map(Value::from))];
        for (name, value) in fields {
            root.shift_remove(name);
            if let Some(value) = value {
                root.shift_insert(root.get_index_of("version").map_or(0, |at| at + 1), name.to_owned(), value);
            }
        }
        self.services.projects.change(&self.name, &old.revision, of_document(root.into())).await?;
        drop(turn);
        self.catch_up().await;
        Ok(true)
    }

    /// Writes a change to one instance. It reads no state and expands nothing, unless this process already has.
    async fn change_instance(
        &self,
        id: &str,
        make: impl Fn(&Blueprint, &Library) -> Result<BlueprintChange, Error>,
    ) -> Result<Written<ArgsChanged>, Error> {
        let turn = self.editing.lock().await;
        for _ in 0..TRIES {
            let (old, library) = self.editor().load().await?;
            let (change, before) = (make(&old, &library)?, self.identities_of(&old));
            let changed = match self.services.projects.change(&self.name, &old.revision, change).await {
                Err(error) if error.code == ErrorCode::StaleEdit => continue,
                changed => changed?,
            };
            let (new, after) = (&changed.blueprint, self.identities_of(&changed.blueprint));
            let back = (old.revision != new.revision).then(|| {
                let change: BlueprintChange = least_edits(&old, [(id, new.instances.get(id).cloned())])[..].into();
                Step::back(&old, new, &change, &Step::default(), Undone::of(&changed), [&before, &after])
            });
            let [was, now] = [&old, new].map(|it| it.instances.get(id).map(|instance| library.typed(instance)));
            let [old_args, new_args] = [&was, &now].map(|it| it.as_ref().map(|it| it.args.clone()).unwrap_or_default());
            let touched = Vec::from_iter(back.as_ref().map(|_| id.to_owned()));
            let edit = EditResult {
                instances: now.map(|instance| (id.to_owned(), instance)).into_iter().collect(),
                identities: after.of(new, |it| it == id),
                removed: Vec::new(),
                annotations: None,
                ids: IndexMap::new(),
                undo: back.and_then(|it| serde_json::to_string(&it).ok()),
            };
            drop(turn);
            let is_loaded = self.live.lock().snapshot.is_some();
            if is_loaded {
                self.catch_up().await;
            }
            return Ok(Written {
                saved: ArgsChanged { changes: Change::between(&old_args, &new_args), edit },
                touched,
            });
        }
        Err(keeps_changing(&self.name))
    }
}
