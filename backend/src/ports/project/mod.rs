//! Where blueprints are kept.

mod change;
pub(crate) mod document;
pub(crate) mod hunks;

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use wirebay_library::{Blueprint, Digest, Problem};

pub(crate) use self::change::{EnvironmentChange, rename_source, rename_sources, sources, wire_starts};
pub use self::{
    change::{BlueprintChange, ChangedBlueprint, InstanceEdit},
    hunks::Hunk,
};
use crate::{Error, ErrorCode, model::BlueprintText};

/// The text of a new project.
pub(crate) const EMPTY: &str = "version: 1\ninstances: {}\n";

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

    /// Like `edit`, for a backend that keeps text. With the default, there are no frames and notes, a project that
    /// extends another cannot be edited, and an undo restores only values.
    async fn change(
        &self,
        project: &str,
        revision: &Digest,
        change: BlueprintChange,
    ) -> Result<ChangedBlueprint, Error> {
        if change.annotations.is_some() || change.document.is_some() {
            return Err(no_text());
        }
        self.edit(project, revision, &change.edits).await.map(ChangedBlueprint::from)
    }

    /// The blueprint as it is written, whether or not it parses. Without it, blueprints cannot be pulled or exported.
    async fn text(&self, _project: &str) -> Result<BlueprintText, Error> {
        Err(no_text())
    }

    /// Keeps `text` as it is, whether or not it parses. Fails with `StaleEdit` unless the blueprint is still at
    /// `revision`, or for `None`, unless there is none yet.
    async fn replace(&self, _project: &str, _revision: Option<&str>, _text: &str) -> Result<BlueprintText, Error> {
        Err(no_text())
    }

    /// The project is out of use, so whatever is cached of it may go.
    fn release(&self, _project: &str) {}

    /// Yields soon after the project's blueprint may have changed, appeared or gone.
    fn watch(&self, project: &str) -> BoxStream<'static, ()>;
}

fn no_text() -> Error {
    Error::new(ErrorCode::Refused, "this project backend keeps no text of its blueprints")
}

pub(crate) fn bad_name(project: &str) -> Error {
    Error::new(ErrorCode::Invalid, format!("`{project}` cannot name a project; use 1 to 64 of A-Z a-z 0-9 _ -"))
}

pub(crate) fn broken(problems: Vec<Problem>) -> Error {
    let message = match &problems[..] {
        [first, others @ ..] if !others.is_empty() => format!("{first} (and {} more)", others.len()),
        problems => problems.iter().map(Problem::to_string).collect(),
    };
    Error::new(ErrorCode::BrokenBlueprint, message).with_problems(problems)
}
