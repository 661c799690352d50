//! One edit, as the writes to a project's own file and to the files of those that extend it.

use std::{collections::HashSet, sync::Arc};

use wirebay_library::{Blueprint, Digest, Instance, MovedFrom, Value};

use super::{
    InheritingProjects,
    chain::{dependents, inherit},
    follow::Follow,
    patch,
    rights::{self, Transition},
};
use crate::{
    Error, ErrorCode,
    ledger::deployments::instance_id,
    model::ProjectSummary,
    ports::project::{BlueprintChange, ChangedBlueprint, Hunk, InstanceEdit, ProjectBackend, broken, hunks},
    util::files::blocking,
};

struct FileWrite {
    project: String,
    before: Arc<Blueprint>,
    change: BlueprintChange,
}

/// Whether no environment's file can be at odds with the change.
fn changes_only_values(change: &BlueprintChange) -> bool {
    let is_of_values = |edit: &InstanceEdit| {
        let InstanceEdit::Change { before, after } = edit else { return false };
        Instance { args: after.args.clone(), position: after.position, ..Instance::clone(before) } == **after
    };
    change.document.is_none() && change.annotations.is_none() && change.edits.iter().all(is_of_values)
}

/// The removed instances that the `movedFrom` of an added one names.
fn moved_away(edits: &[InstanceEdit]) -> Vec<String> {
    let (mut removed, mut named) = (Vec::new(), HashSet::new());
    for edit in edits {
        match edit {
            InstanceEdit::Remove { id } => removed.push(id.clone()),
            InstanceEdit::Add(Instance { moved_from: Some(MovedFrom::Key(key)), .. }) => {
                _ = named.insert(instance_id(key))
            }
            InstanceEdit::Add(Instance { moved_from: Some(MovedFrom::Children(keys)), .. }) => {
                named.extend(keys.values().map(|key| instance_id(key)));
            }
            InstanceEdit::Add(_) | InstanceEdit::Change { .. } => {}
        }
    }
    removed.retain(|id| named.contains(id.as_str()));
    removed
}

/// With no text, so only fit to be checked.
fn with_edits(old: &Blueprint, change: &BlueprintChange) -> Result<Arc<Blueprint>, Error> {
    let mut new = old.clone();
    new.instances = InstanceEdit::apply_all(&change.edits, old)?.into();
    Ok(Arc::new(new))
}

fn base_among<'a>(transitions: &'a [Transition], dependent: &ProjectSummary) -> &'a Transition {
    transitions.iter().find(|it| dependent.extends.as_ref() == Some(&it.project)).unwrap_or(&transitions[0])
}

impl InheritingProjects {
    pub(super) async fn write_change(
        &self,
        project: &str,
        revision: &Digest,
        mut change: BlueprintChange,
    ) -> Result<ChangedBlueprint, Error> {
        let before = self.blueprint(project).await?;
        if before.revision != *revision {
            return Err(Error::new(ErrorCode::StaleEdit, format!("{} has changed since it was read", before.file)));
        }
        let is_checked = rights::restricted_caller().is_some();
        let others = match !is_checked && changes_only_values(&change) {
            true => Vec::new(),
            false => dependents(&*self.files, project).await?,
        };
        let is_patch = before.extends.is_some() || change.document.is_some();
        if !is_patch && others.is_empty() {
            if is_checked {
                let after = with_edits(&before, &change);
                rights::check(&[Transition { project: project.to_owned(), before: Ok(before), after }])?;
            }
            return self.files.change(project, revision, change).await;
        }

        let (document, after) = self.outcome(project, &before, &change).await?;
        if change.document.is_some() {
            change.carried_off =
                before.instances.keys().filter(|id| !after.instances.contains_key(id)).cloned().collect();
        }
        if change.renamed.is_none() {
            change.carried_off.extend(moved_away(&change.edits));
        }
        let first = Transition { project: project.to_owned(), before: Ok(before.clone()), after: Ok(Arc::new(after)) };
        let (mut transitions, mut writes) = (vec![first], Vec::new());
        for dependent in others {
            let base = base_among(&transitions, &dependent).after.clone();
            let (transition, write) = self.follow(dependent.name, base, &change).await?;
            transitions.push(transition);
            writes.extend(write);
        }
        rights::check(&transitions)?;
        if let Some(refusal) = transitions.iter().filter(|it| it.before.is_ok()).find_map(|it| it.after.as_ref().err())
        {
            return Err(refusal.clone());
        }
        // A crash between two files must leave an environment with an error, and never valid without its overrides or its
        // `movedFrom`. So patches are dropped after the base is written, and renamed or put back before.
        let is_base_last = change.edits.iter().any(|edit| matches!(edit, InstanceEdit::Add(_)));
        change.document = is_patch.then_some(document);
        writes.insert(0, FileWrite { project: project.to_owned(), before, change });
        if is_base_last {
            writes.reverse();
        }
        self.write_all(project, writes).await
    }

    /// The project's own file after `change`, and its blueprint.
    async fn outcome(
        &self,
        project: &str,
        before: &Arc<Blueprint>,
        change: &BlueprintChange,
    ) -> Result<(Value, Blueprint), Error> {
        if let Some(document) = &change.document {
            let own = Blueprint::from_document(&before.file, document).map_err(broken)?;
            return Ok((document.clone(), inherit(self, project, own).await?));
        }
        let restored = self.with_hunks(project, before, &change.hunks).await?;
        let (old, change) = (before.clone(), change.clone());
        blocking(move || {
            let (document, instances) = patch::edited(&old, &change)?;
            let annotations = change.annotations.as_ref().unwrap_or(&old.annotations);
            let read = |document: Value| {
                let own = Blueprint::from_document(&old.file, &document).ok()?;
                let new = if let Some(base) = old.base() { own.over(base.clone()).ok()? } else { own };
                (new.instances == instances && *new.annotations == *annotations).then_some((document, new))
            };
            // The lines that an undo brings back may hold an override that equals the base's value.
            restored.and_then(read).or_else(|| read(document)).ok_or_else(|| {
                let cause =
                    "the edit cannot be written so that it reads back the same; under `extends`, null removes a field";
                Error::new(ErrorCode::Invalid, format!("{} was left as it is: {cause}", old.file))
            })
        })
        .await
    }

    /// The project's own file with the lines of an undo. Those come from a client, so they may not change what it extends.
    async fn with_hunks(&self, project: &str, old: &Blueprint, lines: &[Hunk]) -> Result<Option<Value>, Error> {
        if lines.is_empty() || old.extends.is_none() {
            return Ok(None);
        }
        let text = hunks::apply(&self.files.text(project).await?.text, lines);
        let own = blocking(move || Ok(Blueprint::parse("", text.as_bytes()).ok())).await?;
        Ok(own.filter(|it| it.extends == old.extends && it.is_abstract == old.is_abstract).map(|it| it.document()))
    }

    /// What becomes of an environment whose nearest base becomes `base`. One that is broken already is left as it is.
    async fn follow(
        &self,
        project: String,
        base: Result<Arc<Blueprint>, Error>,
        edit: &BlueprintChange,
    ) -> Result<(Transition, Option<FileWrite>), Error> {
        let (before, base) = match (self.blueprint(&project).await, base) {
            (Ok(before), Ok(base)) => (before, base),
            (Err(error), _) if error.code == ErrorCode::Unavailable => return Err(error),
            (before, base) => {
                let after = self.merged_over(&project, base).await;
                return Ok((Transition { project, before, after }, None));
            }
        };
        let change = edit.environments.get(&project).cloned().unwrap_or_default();
        let (restored, hunks) = (self.with_hunks(&project, &before, &change.hunks).await?, change.hunks.clone());
        let (renamed, carried_off) = (edit.renamed.clone(), edit.carried_off.clone());
        let follow = Follow { project: project.clone(), before: before.clone(), base, renamed, carried_off, change };
        let (document, after) = match blocking(move || follow.run(restored)).await {
            Ok((document, after)) => (Some(document).filter(|it| *it != before.document()), Ok(Arc::new(after))),
            Err(error) => (None, Err(error)),
        };
        let write = document.map(|document| {
            let (document, renamed) = (Some(document), edit.renamed.clone());
            let change = BlueprintChange { document, renamed, hunks, ..BlueprintChange::default() };
            FileWrite { project: project.clone(), before: before.clone(), change }
        });
        Ok((Transition { project, before: Ok(before), after }, write))
    }

    async fn merged_over(&self, project: &str, base: Result<Arc<Blueprint>, Error>) -> Result<Arc<Blueprint>, Error> {
        let (own, base) = (self.files.blueprint(project).await?, base?);
        blocking(move || own.over(base).map(Arc::new).map_err(broken)).await
    }

    /// If one write fails, those before it are taken back.
    async fn write_all(&self, project: &str, writes: Vec<FileWrite>) -> Result<ChangedBlueprint, Error> {
        let mut done: Vec<(String, Arc<Blueprint>, ChangedBlueprint)> = Vec::new();
        for FileWrite { project, before, change } in writes {
            match self.files.change(&project, before.own_revision(), change).await {
                Ok(changed) => done.push((project, before, changed)),
                Err(error) => {
                    for (project, before, changed) in done.into_iter().rev() {
                        let (document, hunks) = (Some(before.document()), changed.undo_hunks());
                        let back = BlueprintChange { document, hunks, ..BlueprintChange::default() };
                        if let Err(cause) = self.files.change(&project, &changed.blueprint.revision, back).await {
                            let message = format!("{error}; and the part of the edit in {project} stays: {cause}");
                            return Err(Error::new(ErrorCode::Unavailable, message));
                        }
                    }
                    return Err(error);
                }
            }
        }
        let (_, _, mut changed) = done.remove(done.iter().position(|it| it.0 == project).unwrap_or_default());
        changed.environments = done.into_iter().map(|(name, _, it)| (name, it.undo_hunks())).collect();
        changed.blueprint = self.merge(project, changed.blueprint.clone()).await?;
        Ok(changed)
    }

    /// Checks the caller's right to put `text` in the place of a project's file.
    pub(super) async fn check_text(&self, project: &str, text: &str) -> Result<(), Error> {
        if rights::restricted_caller().is_none() {
            return Ok(());
        }
        let (file, text) = (format!("projects/{project}.yaml"), text.to_owned());
        let own = blocking(move || Blueprint::parse(&file, text.as_bytes()).map_err(broken)).await?;
        let after = match inherit(self, project, own).await {
            Err(error) if error.code != ErrorCode::BrokenBlueprint => return Err(error),
            after => after.map(Arc::new),
        };
        let before = self.blueprint(project).await;
        let mut transitions = vec![Transition { project: project.to_owned(), before, after }];
        for dependent in dependents(&*self.files, project).await? {
            let base = base_among(&transitions, &dependent).after.clone();
            let (before, after) =
                (self.blueprint(&dependent.name).await, self.merged_over(&dependent.name, base).await);
            transitions.push(Transition { project: dependent.name, before, after });
        }
        rights::check(&transitions)
    }
}
