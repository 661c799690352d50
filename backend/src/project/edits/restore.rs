//! Whole instances that are put in place: tried on a copy of the blueprint first, and written later.

use std::sync::Arc;

use indexmap::IndexMap;
use wirebay_library::{Blueprint, Instance, Library};

use super::rules::{self, Change, Request};
use crate::{Error, ports::project::InstanceEdit, project::ProjectOperator};

/// Instances by id, with `None` for one to remove, and the blueprint that they were worked out against.
#[derive(Clone)]
pub(in crate::project) struct Restoration {
    pub blueprint: Arc<Blueprint>,
    pub library: Arc<Library>,
    pub instances: IndexMap<String, Option<Instance>>,
}

impl Restoration {
    /// Each fails if its instance has changed since.
    fn requests(&self) -> Vec<Request> {
        let request = |(id, instance): (&String, &Option<Instance>)| Request {
            id: id.clone(),
            change: instance.as_ref().map_or(Change::Delete, |it| Change::Put(serde_json::json!(it))),
            if_match: self.blueprint.instances.get(id).map(|it| rules::version(&self.library.typed(it))),
        };
        let differs =
            |(id, instance): &(&String, &Option<Instance>)| self.blueprint.instances.get(id) != instance.as_ref();
        self.instances.iter().filter(differs).map(request).collect()
    }

    /// The edits that it comes to, and the blueprint after them.
    pub(in crate::project) fn draft(&self) -> Result<(Vec<InstanceEdit>, Blueprint), Error> {
        let edits = rules::edits(&self.blueprint, &self.library, &self.requests())?;
        let after = rules::after(&self.blueprint, &edits)?;
        Ok((edits, after))
    }

    pub(in crate::project) async fn write(&self, operator: &ProjectOperator) -> Result<(), Error> {
        match self.requests() {
            requests if requests.is_empty() => Ok(()),
            requests => operator.change_all(requests).await.map(drop),
        }
    }
}
