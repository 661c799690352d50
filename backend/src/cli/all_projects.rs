//! What `status` and `plan` share when they are given no project, and that form of `status`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::{Exit, Session, client::Route, inspect::render_state};
use crate::{
    Error,
    api::ProblemDocument,
    model::{self, EVERY_PROJECT, ProjectState, ProjectSummary},
    ports::project::ProjectBackend,
    project::inheritance::summary,
    report::ByProject,
};

impl<T: serde::Serialize> ByProject<T> {
    pub(super) fn document(&self) -> serde_json::Value {
        let refused = self.refusals().map(|(project, error)| (project, ProblemDocument::from(error.clone())));
        json!({"projects": BTreeMap::from_iter(self.answers()), "refused": BTreeMap::from_iter(refused)})
    }
}

/// Whose blueprint says whether a project is abstract, where the checkout and the server both have one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Checkout,
    Server,
}

impl Session<'_> {
    /// The projects that are not abstract and that the caller may see, on the server or in the checkout.
    pub(super) async fn concrete_projects(&self, side: Side) -> Result<BTreeSet<String>, Error> {
        let listed: Vec<ProjectSummary> = self.client.get(Route::new(["projects"])).await?;
        let mut is_abstract: BTreeMap<_, _> = listed.into_iter().map(|it| (it.name, it.is_abstract)).collect();
        if !self.uses_own_files() {
            let model::Session { roles, .. } = self.client.get(Route::new(["session"])).await?;
            for project in self.checkout().list().await? {
                let is_seen = roles.contains_key(&project) || roles.contains_key(EVERY_PROJECT);
                if is_seen && (side == Side::Checkout || !is_abstract.contains_key(&project)) {
                    let own = summary(&self.checkout(), &project).await?;
                    is_abstract.insert(project, own.is_abstract);
                }
            }
        }
        Ok(is_abstract.into_iter().filter(|(_, is_abstract)| !is_abstract).map(|(name, _)| name).collect())
    }

    pub(super) async fn status_of_all(&self) -> Result<Exit, Error> {
        let mut states = ByProject::<ProjectState>(BTreeMap::new());
        for project in self.concrete_projects(Side::Server).await? {
            let state = match self.require_project_matches(&project).await {
                Ok(()) => self.client.get(Route::of(&project, &["state"])).await,
                Err(error) => Err(error),
            };
            states.0.insert(project, state);
        }
        self.out.result(&states.document(), || states.render(render_state));
        let has_refusal = states.refusals().next().is_some();
        Ok(if has_refusal { Exit::Refused } else { Exit::Done })
    }
}
