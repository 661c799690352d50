//! Environments: `extends` around any project backend.
//!
//! [`InheritingProjects`] reads each blueprint with its bases merged in, and turns an edit of that into the smallest patch
//! in the project's own file. Every write passes through it, so it also checks the caller's [`rights`].

mod chain;
mod follow;
pub(super) mod patch;
mod rights;
mod write;

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use futures::{
    StreamExt,
    stream::{BoxStream, SelectAll},
};
use parking_lot::Mutex;
use wirebay_library::{Blueprint, Digest};

pub(crate) use self::{
    chain::{bases, dependents, inherit, inherit_from_texts, summary, summary_of_text},
    rights::{as_caller, current_caller, require_editable, require_unextended},
};
use crate::{
    Error,
    model::BlueprintText,
    ports::project::{BlueprintChange, ChangedBlueprint, InstanceEdit, ProjectBackend, broken},
    util::files::blocking,
};

pub(crate) struct InheritingProjects {
    /// Gives each file by itself.
    files: Arc<dyn ProjectBackend>,
    merged: Mutex<HashMap<String, Merged>>,
}

struct Merged {
    /// The name and the revision of the project's own file, and of each base.
    sources: Vec<(String, Digest)>,
    blueprint: Result<Arc<Blueprint>, Error>,
}

impl InheritingProjects {
    pub(crate) fn new(files: Arc<dyn ProjectBackend>) -> InheritingProjects {
        InheritingProjects { files, merged: Mutex::default() }
    }

    async fn merge(&self, project: &str, own: Arc<Blueprint>) -> Result<Arc<Blueprint>, Error> {
        let Some(base) = chain::base_of(&*self.files, self, project, &own).await? else {
            self.merged.lock().remove(project);
            return Ok(own);
        };
        let layers = [&*own].into_iter().chain(base.layers());
        let sources: Vec<_> = layers.map(|it| (it.file.clone(), it.own_revision().clone())).collect();
        let known = |merged: &HashMap<String, Merged>| {
            merged.get(project).filter(|it| it.sources == sources).map(|it| it.blueprint.clone())
        };
        let cached = known(&self.merged.lock());
        if let Some(blueprint) = cached {
            return blueprint;
        }
        let blueprint = blocking(move || own.over(base).map(Arc::new).map_err(broken)).await;
        // Another reader may have merged the same files meanwhile, and all must get one `Arc`.
        let mut merged = self.merged.lock();
        let blueprint = known(&merged).unwrap_or(blueprint);
        merged.insert(project.to_owned(), Merged { sources, blueprint: blueprint.clone() });
        blueprint
    }
}

#[async_trait]
impl ProjectBackend for InheritingProjects {
    async fn list(&self) -> Result<Vec<String>, Error> {
        self.files.list().await
    }

    async fn create(&self, project: &str) -> Result<bool, Error> {
        self.files.create(project).await
    }

    async fn remove(&self, project: &str) -> Result<(), Error> {
        require_unextended(&*self.files, project).await?;
        self.merged.lock().remove(project);
        self.files.remove(project).await
    }

    async fn blueprint(&self, project: &str) -> Result<Arc<Blueprint>, Error> {
        self.merge(project, self.files.blueprint(project).await?).await
    }

    async fn edit(&self, project: &str, revision: &Digest, edits: &[InstanceEdit]) -> Result<Arc<Blueprint>, Error> {
        Ok(self.change(project, revision, edits.into()).await?.blueprint)
    }

    async fn change(
        &self,
        project: &str,
        revision: &Digest,
        change: BlueprintChange,
    ) -> Result<ChangedBlueprint, Error> {
        self.write_change(project, revision, change).await
    }

    async fn text(&self, project: &str) -> Result<BlueprintText, Error> {
        self.files.text(project).await
    }

    async fn replace(&self, project: &str, revision: Option<&str>, text: &str) -> Result<BlueprintText, Error> {
        self.check_text(project, text).await?;
        self.files.replace(project, revision, text).await
    }

    fn release(&self, project: &str) {
        self.merged.lock().remove(project);
        self.files.release(project);
    }

    fn watch(&self, project: &str) -> BoxStream<'static, ()> {
        let (files, project, mut own) = (self.files.clone(), project.to_owned(), self.files.watch(project));
        let stream = async_stream::stream! {
            let (mut watched, mut changes) = (Vec::<String>::new(), SelectAll::<BoxStream<'static, ()>>::new());
            loop {
                // In a task, since a stream that is not being polled would keep the backend's locks from its consumer.
                let (backend, name) = (files.clone(), project.clone());
                let chain = tokio::spawn(async move { bases(&*backend, &name).await }).await;
                match chain {
                    Ok(Ok(chain)) if chain != watched => {
                        changes = chain.iter().map(|base| files.watch(base)).collect();
                        watched = chain;
                    }
                    _ => {
                        let is_open = tokio::select! {
                            change = own.next() => change.is_some(),
                            Some(()) = changes.next() => true,
                        };
                        if !is_open {
                            break;
                        }
                    }
                }
                // Also once new bases are watched, which may have changed just before.
                yield ();
            }
        };
        stream.boxed()
    }
}
