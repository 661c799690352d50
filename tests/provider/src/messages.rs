//! The fields of protocol 6 that this plugin uses. On the wire, only a field's number and kind matter.

use prost::Message;

/// A value in msgpack.
#[derive(Message)]
pub(crate) struct Packed {
    #[prost(bytes = "vec", tag = "1")]
    pub msgpack: Vec<u8>,
}

#[derive(Message)]
pub(crate) struct Diagnostic {
    #[prost(int32, tag = "1")]
    pub severity: i32,
    #[prost(string, tag = "2")]
    pub summary: String,
}

#[derive(Message)]
pub(crate) struct Path {
    #[prost(message, repeated, tag = "1")]
    pub steps: Vec<Step>,
}

#[derive(Message)]
pub(crate) struct Step {
    #[prost(string, tag = "1")]
    pub attribute: String,
}

#[derive(Message)]
pub(crate) struct Schemas {
    #[prost(message, optional, tag = "1")]
    pub provider: Option<Schema>,
    #[prost(message, repeated, tag = "2")]
    pub resources: Vec<NamedSchema>,
}

/// An entry of a map.
#[derive(Message)]
pub(crate) struct NamedSchema {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub schema: Option<Schema>,
}

#[derive(Message)]
pub(crate) struct Schema {
    #[prost(message, optional, tag = "2")]
    pub block: Option<Block>,
}

#[derive(Message)]
pub(crate) struct Block {
    #[prost(message, repeated, tag = "2")]
    pub attributes: Vec<Attribute>,
}

#[derive(Message)]
pub(crate) struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub type_json: String,
    #[prost(bool, tag = "4")]
    pub required: bool,
    #[prost(bool, tag = "5")]
    pub optional: bool,
    #[prost(bool, tag = "6")]
    pub computed: bool,
    #[prost(bool, tag = "7")]
    pub sensitive: bool,
    #[prost(bool, tag = "11")]
    pub write_only: bool,
}

#[derive(Message)]
pub(crate) struct ConfigureRequest {
    #[prost(message, optional, tag = "2")]
    pub config: Option<Packed>,
}

#[derive(Message)]
pub(crate) struct UpgradeRequest {
    #[prost(message, optional, tag = "3")]
    pub stored: Option<StoredState>,
}

#[derive(Message)]
pub(crate) struct StoredState {
    #[prost(bytes = "vec", tag = "1")]
    pub json: Vec<u8>,
}

#[derive(Message)]
pub(crate) struct ReadRequest {
    #[prost(string, tag = "1")]
    pub type_name: String,
    #[prost(message, optional, tag = "2")]
    pub state: Option<Packed>,
}

/// The answer to a read, and to an upgrade.
#[derive(Message)]
pub(crate) struct StateResponse {
    #[prost(message, optional, tag = "1")]
    pub state: Option<Packed>,
    #[prost(message, repeated, tag = "2")]
    pub diagnostics: Vec<Diagnostic>,
    #[prost(bytes = "vec", tag = "3")]
    pub private: Vec<u8>,
}

/// Asks for a plan, or for an apply. `wanted` is the proposed state in one and the planned state in the other.
#[derive(Message)]
pub(crate) struct ChangeRequest {
    #[prost(string, tag = "1")]
    pub type_name: String,
    #[prost(message, optional, tag = "2")]
    pub prior: Option<Packed>,
    #[prost(message, optional, tag = "3")]
    pub wanted: Option<Packed>,
    #[prost(message, optional, tag = "4")]
    pub config: Option<Packed>,
    #[prost(bytes = "vec", tag = "5")]
    pub private: Vec<u8>,
}

#[derive(Message)]
pub(crate) struct PlanResponse {
    #[prost(message, optional, tag = "1")]
    pub state: Option<Packed>,
    #[prost(message, repeated, tag = "2")]
    pub requires_replace: Vec<Path>,
    #[prost(bytes = "vec", tag = "3")]
    pub private: Vec<u8>,
}

#[derive(Message)]
pub(crate) struct ApplyResponse {
    #[prost(message, optional, tag = "1")]
    pub state: Option<Packed>,
    #[prost(bytes = "vec", tag = "2")]
    pub private: Vec<u8>,
    #[prost(message, repeated, tag = "3")]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Message)]
pub(crate) struct ImportRequest {
    #[prost(string, tag = "1")]
    pub type_name: String,
    #[prost(string, tag = "2")]
    pub id: String,
}

#[derive(Message)]
pub(crate) struct ImportResponse {
    #[prost(message, repeated, tag = "1")]
    pub stubs: Vec<Stub>,
}

#[derive(Message)]
pub(crate) struct Stub {
    #[prost(string, tag = "1")]
    pub type_name: String,
    #[prost(message, optional, tag = "2")]
    pub state: Option<Packed>,
}
