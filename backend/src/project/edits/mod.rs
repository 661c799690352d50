//! Reading and editing a project's instances.

mod apply;
mod draft;
mod environments;
mod history;
mod identities;
mod lost_wires;
mod merge;
#[cfg(test)]
mod move_tests;
mod overrides;
mod rebase;
mod records_and_secrets;
mod resolve;
mod restore;
mod rules;
mod step;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use indexmap::IndexMap;
use wirebay_library::{Annotations, Blueprint, Instance, Library};

pub(crate) use self::overrides::ArgValue;
use self::rules::{Change, Request};
pub(super) use self::{
    draft::with_id,
    history::EditHistory,
    records_and_secrets::without_moves,
    restore::Restoration,
    rules::unwire,
    step::{Step, delta},
};
use super::{ProjectOperator, inheritance::inherit};
use crate::{
    Error, ErrorCode,
    model::{BlueprintEdit, BlueprintText},
    ports::{
        library::LibraryBackend,
        project::{ChangedBlueprint, InstanceEdit, ProjectBackend, broken},
    },
    util::files::blocking,
};

/// Each try that is lost is an edit that someone else has made, so only a file that never rests uses them all.
const TRIES: usize = 100;

#[derive(Debug)]
pub struct Written<T> {
    pub saved: T,
    /// For the audit log: the instances that came out different in more than their position.
    pub touched: Vec<String>,
}

impl ProjectOperator {
    /// With args read by their schemas.
    pub async fn instances(&self) -> Result<IndexMap<String, Instance>, Error> {
        let (blueprint, library) = self.editor().load().await?;
        blocking(move || Ok(blueprint.instances.iter().map(|(id, it)| (id.clone(), library.typed(it))).collect())).await
    }

    /// The instance and its version, which changes when it does.
    pub async fn instance(&self, id: &str) -> Result<(Instance, String), Error> {
        let (blueprint, library) = self.editor().load().await?;
        rules::find(&blueprint, id).map(|instance| versioned(library.typed(instance)))
    }

    /// Adds or replaces an instance. `if_match` is a version, or `*` for any.
    pub async fn put_instance(
        &self,
        id: &str,
        instance: serde_json::Value,
        if_match: Option<&str>,
    ) -> Result<Written<(Instance, String)>, Error> {
        let edited = self.change_one(id, Change::Put(instance), if_match).await?;
        Ok(Written { saved: edited.instance(id)?, touched: edited.touched })
    }

    /// Applies a JSON merge patch.
    pub async fn patch_instance(
        &self,
        id: &str,
        patch: serde_json::Value,
        if_match: Option<&str>,
    ) -> Result<Written<(Instance, String)>, Error> {
        let edited = self.change_one(id, Change::Patch(patch), if_match).await?;
        Ok(Written { saved: edited.instance(id)?, touched: edited.touched })
    }

    /// Removes an instance, and the wires from it, in one write.
    pub async fn delete_instance(&self, id: &str, if_match: Option<&str>) -> Result<(), Error> {
        self.change_one(id, Change::Delete, if_match).await.map(drop)
    }

    /// Applies a JSON merge patch to the map of all instances, in one write: what is absent is made, and `None` deletes.
    /// Gives the instances that are new or changed, those that lost a wire from a deleted one among them.
    pub async fn edit_instances(
        &self,
        changes: IndexMap<String, Option<serde_json::Value>>,
    ) -> Result<Written<IndexMap<String, Instance>>, Error> {
        let edited = self.change_all(merges(changes)).await?;
        let touched = edited.touched.clone();
        let saved = blocking(move || edited.changed.iter().map(|id| Ok((id.clone(), edited.typed(id)?))).collect());
        Ok(Written { saved: saved.await?, touched })
    }

    pub async fn annotations(&self) -> Result<Annotations, Error> {
        Ok(Annotations::clone(&self.services.projects.blueprint(&self.name).await?.annotations))
    }

    /// The blueprint as it is written.
    pub async fn text(&self) -> Result<BlueprintText, Error> {
        self.services.projects.text(&self.name).await
    }

    /// The text must parse, and fit its base. Any other problem shows as it would after a change in an editor.
    pub async fn replace_text(&self, edit: BlueprintEdit) -> Result<BlueprintText, Error> {
        let (file, text) = (format!("projects/{}.yaml", self.name), edit.text.clone());
        let own = blocking(move || Blueprint::parse(&file, text.as_bytes()).map_err(broken)).await?;
        inherit(&*self.services.projects, &self.name, own).await?;
        let saved = self.services.projects.replace(&self.name, edit.revision.as_deref(), &edit.text).await?;
        self.catch_up().await;
        Ok(saved)
    }

    /// The edit is in the file, and must not be reported as failed.
    pub(super) async fn catch_up(&self) {
        if let Err(error) = self.sync().await {
            tracing::warn!(project = self.name, "it was edited, but its state cannot be brought up to date: {error}");
        }
        self.write_removals().await;
    }

    fn editor(&self) -> Editor<'_> {
        Editor { project: &self.name, projects: &*self.services.projects, library: self.services.library.clone() }
    }

    async fn change_one(&self, id: &str, change: Change, if_match: Option<&str>) -> Result<Edited, Error> {
        self.change_all(vec![Request { id: id.to_owned(), change, if_match: if_match.map(str::to_owned) }]).await
    }

    async fn change_all(&self, requests: Vec<Request>) -> Result<Edited, Error> {
        let turn = self.editing.lock().await;
        let removes = requests.iter().any(|it| matches!(it.change, Change::Delete | Change::Merge(None)));
        let standing = if removes { Some(self.standing(true).await?) } else { None };
        let edited = self.editor().apply(requests).await?;
        if let Some((standing, (old, edits, changed))) = standing.zip(edited.written.as_ref()) {
            self.edit_history.lock().note_removals((old, edits, changed), &standing.holdings(), &Step::default());
        }
        drop(turn);
        self.catch_up().await;
        Ok(edited)
    }
}

fn merges(changes: IndexMap<String, Option<serde_json::Value>>) -> Vec<Request> {
    changes.into_iter().map(|(id, patch)| Request { if_match: None, id, change: Change::Merge(patch) }).collect()
}

/// The blueprint after a merge patch over its instances. It has no text, so it is only fit to be expanded.
pub(super) fn patched(
    old: &Blueprint,
    library: &Library,
    changes: IndexMap<String, Option<serde_json::Value>>,
) -> Result<Blueprint, Error> {
    rules::after(old, &rules::edits(old, library, &merges(changes))?)
}

fn versioned(instance: Instance) -> (Instance, String) {
    let version = rules::version(&instance);
    (instance, version)
}

struct Editor<'a> {
    project: &'a str,
    projects: &'a dyn ProjectBackend,
    library: Arc<dyn LibraryBackend>,
}

struct Edited {
    blueprint: Arc<Blueprint>,
    library: Arc<Library>,
    /// The ids of the instances that were added or changed.
    changed: Vec<String>,
    touched: Vec<String>,
    /// The blueprint before, the edits, and what came of them.
    written: Option<(Arc<Blueprint>, Vec<InstanceEdit>, ChangedBlueprint)>,
}

impl Edited {
    fn typed(&self, id: &str) -> Result<Instance, Error> {
        rules::find(&self.blueprint, id).map(|instance| self.library.typed(instance))
    }

    fn instance(&self, id: &str) -> Result<(Instance, String), Error> {
        self.typed(id).map(versioned)
    }
}

impl Editor<'_> {
    async fn load(&self) -> Result<(Arc<Blueprint>, Arc<Library>), Error> {
        tokio::try_join!(self.projects.blueprint(self.project), self.library.load())
    }

    /// Starts again from the new blueprint if another process or an editor writes first.
    async fn apply(&self, requests: Vec<Request>) -> Result<Edited, Error> {
        let requests = Arc::new(requests);
        for _ in 0..TRIES {
            let (old, library) = self.load().await?;
            let work = (self.project.to_owned(), self.library.clone(), old.clone(), library.clone(), requests.clone());
            let edits = blocking(move || {
                let (project, backend, old, library, requests) = work;
                let edits = rules::edits(&old, &library, &requests)?;
                rules::check(&old, &edits, |blueprint| backend.evaluate(&project, blueprint, &library))?;
                Ok(edits)
            })
            .await?;
            rules::check_shared(self.projects, self.project, &old, &edits, &library).await?;
            let changed = edits.iter().filter_map(rules::outcome).map(|instance| instance.id.clone()).collect();
            let touched = edits.iter().filter_map(rules::touched).collect();
            if edits.is_empty() {
                return Ok(Edited { blueprint: old, library, changed, touched, written: None });
            }
            match self.projects.change(self.project, &old.revision, edits[..].into()).await {
                Err(error) if error.code == ErrorCode::StaleEdit => {}
                Err(error) => return Err(error),
                Ok(new) => {
                    return Ok(Edited {
                        blueprint: new.blueprint.clone(),
                        library,
                        changed,
                        touched,
                        written: Some((old, edits, new)),
                    });
                }
            }
        }
        Err(keeps_changing(self.project))
    }
}

fn keeps_changing(project: &str) -> Error {
    let message = format!("the blueprint of {project} keeps changing, and the edit was not made; try again");
    Error::new(ErrorCode::Unavailable, message)
}
