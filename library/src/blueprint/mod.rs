//! Blueprints: the files that hold a project's instances.

mod instance;

use indexmap::IndexMap;
pub use instance::{Instance, MovedFrom, OutputRef, Position, SecretRef, ValueRef, Wires};

use crate::{Digest, Place, Problem};

#[derive(Clone, Debug, Default)]
pub struct Blueprint {
    /// The name that problems give the file.
    pub file: String,
    /// A digest of the file's bytes.
    pub revision: Digest,
    /// In the order written. Args are as spelled: [`crate::Library::typed`] reads them by their schemas.
    pub instances: IndexMap<String, Instance>,
}

impl Blueprint {
    /// The largest blueprint or module, in bytes.
    pub const MAX_BYTES: u64 = 32 << 20;

    /// Reads a file however it was saved, and reports all that is wrong with it.
    pub fn parse(_file: &str, _bytes: &[u8]) -> Result<Blueprint, Vec<Problem>> {
        todo!()
    }

    /// Where an instance's field (`args.names`) is written, or the nearest thing above it that is.
    pub fn place(&self, _id: &str, _field: &str) -> Place {
        todo!()
    }
}

impl Instance {
    /// Reads an instance from a request, by the rules of a file. `id` and `name` may be left out.
    pub fn from_json(_id: &str, _json: &serde_json::Value) -> Result<Instance, Vec<Problem>> {
        todo!()
    }
}
