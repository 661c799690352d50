//! Reading and editing a project's instances.

use indexmap::IndexMap;
use wirebay_library::Instance;

use super::ProjectOperator;
use crate::Error;

impl ProjectOperator {
    /// With args read by their schemas.
    pub async fn instances(&self) -> Result<IndexMap<String, Instance>, Error> {
        todo!()
    }
    /// The instance and its version, which changes when it does.
    pub async fn instance(&self, _id: &str) -> Result<(Instance, String), Error> {
        todo!()
    }
    /// Adds or replaces an instance. `if_match` is a version, or `*` for any.
    pub async fn put_instance(
        &self,
        _id: &str,
        _instance: serde_json::Value,
        _if_match: Option<&str>,
    ) -> Result<(Instance, String), Error> {
        todo!()
    }
    /// Applies a JSON merge patch.
    pub async fn patch_instance(
        &self,
        _id: &str,
        _patch: serde_json::Value,
        _if_match: Option<&str>,
    ) -> Result<(Instance, String), Error> {
        todo!()
    }
    /// Removes an instance, and the wires from it, in one write.
    pub async fn delete_instance(&self, _id: &str, _if_match: Option<&str>) -> Result<(), Error> {
        todo!()
    }
}
