//! The steps of a move that change blueprints. Each works on the text as it is now, so an editor's change is kept.

use std::sync::Arc;

use wirebay_library::{Blueprint, Instance, Position, ValuePath};

use super::steps::Steps;
use crate::{
    Error, ErrorCode,
    ledger::MoveIntent,
    ports::project::{BlueprintChange, InstanceEdit, ProjectBackend, Transfer, broken},
    project::inheritance::inherit,
    util::{files::blocking, state_folder::keep_replaced},
};

/// Each try that is lost is a change that someone else has made.
const TRIES: usize = 20;

/// `None` for what does not exist.
pub(super) fn found<T>(read: Result<T, Error>) -> Result<Option<T>, Error> {
    match read {
        Err(error) if error.code == ErrorCode::NotFound => Ok(None),
        read => read.map(Some),
    }
}

/// The edits of the instances that stay in `project`.
pub(super) fn edits_of(intent: &MoveIntent, project: &str, blueprint: &Blueprint) -> Vec<InstanceEdit> {
    let edit = |before: &Instance| {
        let after = intent.instance_after(project, before);
        (after != *before).then(|| InstanceEdit::Change { before: Box::new(before.clone()), after: Box::new(after) })
    };
    blueprint.instances.values().filter(|it| intent.home(project, &it.id) == project).filter_map(edit).collect()
}

/// An instance of the source as the target is to have it.
pub(super) fn arriving(intent: &MoveIntent, instance: &Instance) -> Instance {
    let position = instance.position.map(|at| Position { y: at.y + intent.shift, ..at });
    Instance { position, ..intent.instance_after(&intent.from, instance) }
}

/// Whether a write was made. If not, the blueprint has changed since it was read.
fn is_written<T>(write: Result<T, Error>) -> Result<bool, Error> {
    match write {
        Err(error) if error.code == ErrorCode::StaleEdit => Ok(false),
        write => write.map(|_| true),
    }
}

fn keeps_changing(project: &str) -> Error {
    Error::new(ErrorCode::Unavailable, format!("the blueprint of {project} keeps changing"))
}

impl Steps {
    fn projects(&self) -> Arc<dyn ProjectBackend> {
        self.manager.services().projects.clone()
    }

    /// Makes the change that `make` works out, if the project has a blueprint and there is anything to change.
    async fn change(&self, project: &str, make: impl Fn(&Blueprint) -> BlueprintChange) -> Result<(), Error> {
        for _ in 0..TRIES {
            let Some(blueprint) = found(self.projects().blueprint(project).await)? else { return Ok(()) };
            let change = make(&blueprint);
            if change.edits.is_empty() && change.document.is_none() {
                return Ok(());
            }
            self.before_write()?;
            if is_written(self.projects().change(project, &blueprint.revision, change).await)? {
                return Ok(());
            }
        }
        Err(keeps_changing(project))
    }

    async fn change_followers(&self) -> Result<(), Error> {
        let intent = &self.intent;
        for project in &intent.followers {
            let new_base = |blueprint: &Blueprint| {
                let mut change = BlueprintChange::default();
                if intent.is_rename() && blueprint.extends.as_ref() == Some(&intent.from) {
                    let document = change.document.insert(blueprint.document());
                    ValuePath::default().field("extends").set(document, intent.to.as_str().into());
                }
                change
            };
            self.change(project, new_base).await?;
            self.change(project, |blueprint| edits_of(intent, project, blueprint)[..].into()).await?;
        }
        Ok(())
    }

    /// The instances leave the source before they reach the target. So they are never in two files, where an editor could
    /// change both.
    pub(super) async fn move_in_blueprints(&mut self) -> Result<(), Error> {
        self.take_out_of_source().await?;
        let text = self.intent.text.clone().unwrap_or_default();
        if let Err(error) = self.put_into_target(&text).await {
            let (folder, from) = (self.manager.services().environment.private.clone(), self.intent.from.clone());
            let copy = blocking(move || keep_replaced(&folder, &from, &text)).await?;
            let message = format!("{error} (the instances are as in {})", copy.display());
            return Err(Error { message, ..error });
        }
        self.change_followers().await
    }

    async fn take_out_of_source(&mut self) -> Result<(), Error> {
        let (projects, from, to) = (self.projects(), self.intent.from.clone(), self.intent.to.clone());
        for _ in 0..TRIES {
            let Some(blueprint) = found(projects.blueprint(&from).await)? else { return Ok(()) };
            let present: Vec<_> =
                self.intent.ids.iter().filter(|id| blueprint.instances.contains_key(id)).cloned().collect();
            if present.is_empty() {
                return Ok(());
            }
            let target = found(projects.blueprint(&to).await)?.unwrap_or_default();
            if let Some(id) = present.iter().find(|id| target.instances.contains_key(id)) {
                let message = format!("both {from} and {to} have an instance `{id}` now; take it out of one");
                return Err(Error::new(ErrorCode::Refused, message));
            }
            // The write below fails unless the blueprint, and so this text, is still as it was read.
            let text = Some(projects.text(&from).await?.text);
            if self.intent.text != text {
                self.intent.text = text;
                self.save_intent().await?;
            }
            let mut edits = edits_of(&self.intent, &from, &blueprint);
            edits.extend(present.into_iter().map(|id| InstanceEdit::Remove { id }));
            let change = BlueprintChange { edits, transfer: Some(Transfer::Away), ..BlueprintChange::default() };
            self.before_write()?;
            if is_written(projects.change(&from, &blueprint.revision, change).await)? {
                return Ok(());
            }
        }
        Err(keeps_changing(&from))
    }

    async fn put_into_target(&self, text: &str) -> Result<(), Error> {
        let (projects, intent) = (self.projects(), &self.intent);
        let own = Blueprint::parse(&format!("projects/{}.yaml", intent.from), text.as_bytes()).map_err(broken)?;
        let source = inherit(&*projects, &intent.from, own).await?;
        self.before_write()?;
        projects.create(&intent.to).await?;
        let arrival = |target: &Blueprint| {
            let mut edits = edits_of(intent, &intent.to, target);
            let missing =
                source.instances.values().filter(|it| intent.takes(&it.id) && !target.instances.contains_key(&it.id));
            edits.extend(missing.map(|instance| InstanceEdit::Add(arriving(intent, instance))));
            BlueprintChange { edits, transfer: Some(Transfer::From(text.to_owned())), ..BlueprintChange::default() }
        };
        self.change(&intent.to, arrival).await
    }

    /// Both files stand while the followers change, since those that extend the project cannot be read without it.
    pub(super) async fn rename_blueprint(&mut self) -> Result<(), Error> {
        let (projects, from) = (self.projects(), self.intent.from.clone());
        for _ in 0..TRIES {
            let Some(old) = found(projects.text(&from).await)? else { return self.change_followers().await };
            if self.copy_text(&old.text).await? {
                self.change_followers().await?;
                self.before_write()?;
                if projects.text(&from).await? == old {
                    return projects.remove(&from).await;
                }
            }
        }
        Err(keeps_changing(&from))
    }

    /// Gives the new name this text, merged with what has been changed under that name. False if it has to be tried again.
    async fn copy_text(&mut self, text: &str) -> Result<bool, Error> {
        let (projects, MoveIntent { from, to, text: base, .. }) = (self.projects(), &self.intent);
        let new = found(projects.text(to).await)?;
        let merged = match &new {
            Some(new) => diffy::merge(base.as_deref().unwrap_or_default(), &new.text, text).map_err(|_| {
                let message =
                    format!("the blueprints of {from} and {to} have both been changed; give them the same text");
                Error::new(ErrorCode::Refused, message)
            })?,
            None => text.to_owned(),
        };
        if new.as_ref().is_none_or(|new| new.text != merged) {
            self.before_write()?;
            if !is_written(projects.replace(to, new.as_ref().map(|it| it.revision.as_str()), &merged).await)? {
                return Ok(false);
            }
        }
        if base.as_deref() != Some(text) {
            self.intent.text = Some(text.to_owned());
            self.save_intent().await?;
        }
        Ok(true)
    }
}
