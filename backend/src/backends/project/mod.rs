//! Where blueprints are kept.

mod local;
#[cfg(test)]
mod tests;
mod yaml_edit;

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use indexmap::IndexMap;
pub use local::LocalProjects;
use wirebay_library::{Blueprint, Digest, Instance};

pub(crate) use self::yaml_edit::to_yaml;
use crate::{Error, ErrorCode};

/// Project names are spelled like ids.
#[async_trait]
pub trait ProjectBackend: Send + Sync {
    /// Sorted by name.
    async fn list(&self) -> Result<Vec<String>, Error>;

    /// Makes an empty project. False if there is one already, which is left as it is.
    async fn create(&self, project: &str) -> Result<bool, Error>;

    async fn remove(&self, project: &str) -> Result<(), Error>;

    /// The blueprint as it is at this moment. While nothing has changed this is quick, and gives the same `Arc`.
    /// Fails with `NotFound`, or with `BrokenBlueprint` and its problems.
    async fn blueprint(&self, project: &str) -> Result<Arc<Blueprint>, Error>;

    /// Makes all the edits in one write, or none. Fails with `StaleEdit` unless the blueprint is still at `revision`.
    async fn edit(&self, project: &str, revision: &Digest, edits: &[InstanceEdit]) -> Result<Arc<Blueprint>, Error>;

    /// Yields soon after the project's blueprint may have changed, appeared or gone.
    fn watch(&self, project: &str) -> BoxStream<'static, ()>;
}

#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "edits are few and short-lived")]
pub enum InstanceEdit {
    Add(Instance),
    /// Only the fields in which the two differ are written.
    Change {
        before: Box<Instance>,
        after: Box<Instance>,
    },
    Remove {
        id: String,
    },
}

impl InstanceEdit {
    /// What the edits make of a blueprint's instances. Fails with `StaleEdit` if they were meant for others.
    pub fn apply_all(edits: &[InstanceEdit], blueprint: &Blueprint) -> Result<IndexMap<String, Instance>, Error> {
        let mut instances: IndexMap<&String, Option<&Instance>> =
            blueprint.instances.iter().map(|(id, instance)| (id, Some(instance))).collect();
        for edit in edits {
            let (id, fits) = match edit {
                InstanceEdit::Add(new) => (&new.id, instances.insert(&new.id, Some(new)).flatten().is_none()),
                InstanceEdit::Change { before, after } => {
                    (&after.id, instances.insert(&after.id, Some(after)).flatten() == Some(before))
                }
                InstanceEdit::Remove { id } => (id, instances.insert(id, None).flatten().is_some()),
            };
            if !fits {
                return Err(Error::new(ErrorCode::StaleEdit, format!("instance `{id}` is not as the edit expects it")));
            }
        }
        Ok(instances.into_iter().filter_map(|(id, instance)| Some((id.clone(), instance?.clone()))).collect())
    }
}
