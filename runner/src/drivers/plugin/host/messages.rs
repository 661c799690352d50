//! The calls and the fields of protocols 5 and 6 that are used. On the wire, only a field's number and kind matter.

use prost::{Message, bytes::Bytes};
use wirebay_library::{Segment, ValuePath};

use super::Diagnostic;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Protocol {
    Five,
    Six,
}

/// A call's name in protocol 5, and in protocol 6.
#[derive(Clone, Copy)]
pub(super) struct Call(&'static str, &'static str);

impl Call {
    pub(super) const SCHEMAS: Call = Call("GetSchema", "GetProviderSchema");
    pub(super) const IDENTITY_SCHEMAS: Call = Call::same("GetResourceIdentitySchemas");
    pub(super) const VALIDATE_PROVIDER: Call = Call("PrepareProviderConfig", "ValidateProviderConfig");
    pub(super) const CONFIGURE: Call = Call("Configure", "ConfigureProvider");
    pub(super) const VALIDATE: Call = Call("ValidateResourceTypeConfig", "ValidateResourceConfig");
    pub(super) const VALIDATE_DATA: Call = Call("ValidateDataSourceConfig", "ValidateDataResourceConfig");
    pub(super) const UPGRADE: Call = Call::same("UpgradeResourceState");
    pub(super) const UPGRADE_IDENTITY: Call = Call::same("UpgradeResourceIdentity");
    pub(super) const READ: Call = Call::same("ReadResource");
    pub(super) const PLAN: Call = Call::same("PlanResourceChange");
    pub(super) const APPLY: Call = Call::same("ApplyResourceChange");
    pub(super) const IMPORT: Call = Call::same("ImportResourceState");
    pub(super) const READ_DATA: Call = Call::same("ReadDataSource");
    pub(super) const STOP: Call = Call("Stop", "StopProvider");

    const fn same(name: &'static str) -> Call {
        Call(name, name)
    }

    pub(super) fn route(self, protocol: Protocol) -> String {
        match protocol {
            Protocol::Five => format!("/tfplugin5.Provider/{}", self.0),
            Protocol::Six => format!("/tfplugin6.Provider/{}", self.1),
        }
    }
}

/// An empty message. It also stands for a response whose fields are not needed.
#[derive(Message)]
pub(super) struct Empty {}

/// A value, in one of two encodings.
#[derive(Message)]
pub(super) struct DynamicValue {
    #[prost(bytes = "vec", tag = "1")]
    pub msgpack: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub json: Vec<u8>,
}

#[derive(Message)]
pub(super) struct Identity {
    #[prost(message, optional, tag = "1")]
    pub data: Option<DynamicValue>,
}

/// A diagnostic.
#[derive(Message)]
pub(super) struct RawDiagnostic {
    #[prost(int32, tag = "1")]
    pub severity: i32,
    #[prost(string, tag = "2")]
    pub summary: String,
    #[prost(string, tag = "3")]
    pub detail: String,
    #[prost(message, optional, tag = "4")]
    pub path: Option<Path>,
}

#[derive(Message)]
pub(super) struct Path {
    #[prost(message, repeated, tag = "1")]
    pub steps: Vec<Step>,
}

/// One step of an attribute's path. At most one field is set.
#[derive(Message)]
pub(super) struct Step {
    #[prost(string, optional, tag = "1")]
    pub attribute: Option<String>,
    #[prost(string, optional, tag = "2")]
    pub key: Option<String>,
    #[prost(int64, optional, tag = "3")]
    pub index: Option<i64>,
}

/// What Wirebay supports as a host.
#[derive(Message)]
pub(super) struct ClientCapabilities {
    #[prost(bool, tag = "2")]
    pub write_only: bool,
}

#[derive(Message)]
pub(super) struct RawDiagnostics {
    #[prost(message, repeated, tag = "1")]
    pub notes: Vec<RawDiagnostic>,
}

/// The schemas stay encoded, so that reading this is quick.
#[derive(Message)]
pub(super) struct Schemas {
    #[prost(bytes = "bytes", tag = "1")]
    pub provider: Bytes,
    #[prost(message, repeated, tag = "2")]
    pub resources: Vec<Named>,
    #[prost(message, repeated, tag = "3")]
    pub data_sources: Vec<Named>,
    #[prost(message, repeated, tag = "4")]
    pub notes: Vec<RawDiagnostic>,
    #[prost(message, optional, tag = "6")]
    pub capabilities: Option<Capabilities>,
}

/// An entry of a map.
#[derive(Message)]
pub(super) struct Named {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes = "bytes", tag = "2")]
    pub encoded: Bytes,
}

/// What the plugin supports.
#[derive(Message)]
pub(super) struct Capabilities {
    #[prost(bool, tag = "1")]
    pub plans_destroy: bool,
    #[prost(bool, tag = "2")]
    pub is_schema_optional: bool,
}

#[derive(Message)]
pub(super) struct Schema {
    #[prost(uint64, tag = "1")]
    pub version: u64,
    #[prost(message, optional, tag = "2")]
    pub block: Option<Block>,
}

/// Each attribute is to be read as an [`Attribute`], and again as an [`Attribute5`] or an [`Attribute6`].
#[derive(Message)]
pub(super) struct Block {
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub attributes: Vec<Bytes>,
    #[prost(message, repeated, tag = "3")]
    pub blocks: Vec<NestedBlock>,
    #[prost(string, tag = "4")]
    pub description: String,
    #[prost(bool, tag = "6")]
    pub deprecated: bool,
}

/// What both protocols agree on.
#[derive(Message)]
pub(super) struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes = "bytes", tag = "2")]
    pub type_json: Bytes,
    #[prost(string, tag = "3")]
    pub description: String,
    #[prost(bool, tag = "4")]
    pub required: bool,
    #[prost(bool, tag = "5")]
    pub optional: bool,
    #[prost(bool, tag = "6")]
    pub computed: bool,
    #[prost(bool, tag = "7")]
    pub sensitive: bool,
    #[prost(bool, tag = "9")]
    pub deprecated: bool,
}

#[derive(Message)]
pub(super) struct Attribute5 {
    #[prost(bool, tag = "10")]
    pub write_only: bool,
}

#[derive(Message)]
pub(super) struct Attribute6 {
    #[prost(message, optional, tag = "10")]
    pub nested: Option<NestedAttributes>,
    #[prost(bool, tag = "11")]
    pub write_only: bool,
}

#[derive(Message)]
pub(super) struct NestedAttributes {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub attributes: Vec<Bytes>,
    #[prost(int32, tag = "3")]
    pub nesting: i32,
}

#[derive(Message)]
pub(super) struct NestedBlock {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub block: Option<Block>,
    #[prost(int32, tag = "3")]
    pub nesting: i32,
    #[prost(uint64, tag = "4")]
    pub least: u64,
    #[prost(uint64, tag = "5")]
    pub most: u64,
}

#[derive(Message)]
pub(super) struct IdentitySchemas {
    #[prost(message, repeated, tag = "1")]
    pub resources: Vec<Named>,
    #[prost(message, repeated, tag = "2")]
    pub notes: Vec<RawDiagnostic>,
}

#[derive(Message)]
pub(super) struct IdentitySchema {
    #[prost(uint64, tag = "1")]
    pub version: u64,
    #[prost(message, repeated, tag = "2")]
    pub attributes: Vec<IdentityAttribute>,
}

#[derive(Message)]
pub(super) struct IdentityAttribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes = "bytes", tag = "2")]
    pub type_json: Bytes,
    #[prost(bool, tag = "3")]
    pub required: bool,
    #[prost(bool, tag = "4")]
    pub optional: bool,
    #[prost(string, tag = "5")]
    pub description: String,
}

#[derive(Message)]
pub(super) struct ValidateProvider {
    #[prost(message, optional, tag = "1")]
    pub config: Option<DynamicValue>,
}

/// Protocol 5 also gives the configuration with its defaults, which a plugin fills in again when it is configured.
#[derive(Message)]
pub(super) struct ProviderValidated {
    #[prost(message, repeated, tag = "2")]
    pub notes: Vec<RawDiagnostic>,
}

#[derive(Message)]
pub(super) struct Configure {
    #[prost(string, tag = "1")]
    pub host_version: String,
    #[prost(message, optional, tag = "2")]
    pub config: Option<DynamicValue>,
    #[prost(message, optional, tag = "3")]
    pub client_capabilities: Option<ClientCapabilities>,
}

#[derive(Message)]
pub(super) struct Validate {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub config: Option<DynamicValue>,
    #[prost(message, optional, tag = "3")]
    pub client_capabilities: Option<ClientCapabilities>,
}

/// Of a state or of an identity.
#[derive(Message)]
pub(super) struct Upgrade {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(uint64, tag = "2")]
    pub version: u64,
    #[prost(message, optional, tag = "3")]
    pub stored: Option<Stored>,
}

#[derive(Message)]
pub(super) struct Stored {
    #[prost(bytes = "vec", tag = "1")]
    pub json: Vec<u8>,
}

/// The answer to an upgrade of a state, and to a read of a data source.
#[derive(Message)]
pub(super) struct ValueResponse {
    #[prost(message, optional, tag = "1")]
    pub value: Option<DynamicValue>,
    #[prost(message, repeated, tag = "2")]
    pub notes: Vec<RawDiagnostic>,
}

#[derive(Message)]
pub(super) struct IdentityUpgraded {
    #[prost(message, optional, tag = "1")]
    pub identity: Option<Identity>,
    #[prost(message, repeated, tag = "2")]
    pub notes: Vec<RawDiagnostic>,
}

#[derive(Message)]
pub(super) struct Read {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub state: Option<DynamicValue>,
    #[prost(bytes = "vec", tag = "3")]
    pub private: Vec<u8>,
    #[prost(message, optional, tag = "4")]
    pub meta: Option<DynamicValue>,
    #[prost(message, optional, tag = "5")]
    pub client_capabilities: Option<ClientCapabilities>,
    #[prost(message, optional, tag = "6")]
    pub identity: Option<Identity>,
}

#[derive(Message)]
pub(super) struct ReadResponse {
    #[prost(message, optional, tag = "1")]
    pub state: Option<DynamicValue>,
    #[prost(message, repeated, tag = "2")]
    pub notes: Vec<RawDiagnostic>,
    #[prost(bytes = "vec", tag = "3")]
    pub private: Vec<u8>,
    #[prost(message, optional, tag = "5")]
    pub identity: Option<Identity>,
}

#[derive(Message)]
pub(super) struct Plan {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub prior: Option<DynamicValue>,
    #[prost(message, optional, tag = "3")]
    pub proposed: Option<DynamicValue>,
    #[prost(message, optional, tag = "4")]
    pub config: Option<DynamicValue>,
    #[prost(bytes = "vec", tag = "5")]
    pub private: Vec<u8>,
    #[prost(message, optional, tag = "6")]
    pub meta: Option<DynamicValue>,
    #[prost(message, optional, tag = "7")]
    pub client_capabilities: Option<ClientCapabilities>,
    #[prost(message, optional, tag = "8")]
    pub identity: Option<Identity>,
}

#[derive(Message)]
pub(super) struct Planned {
    #[prost(message, optional, tag = "1")]
    pub state: Option<DynamicValue>,
    #[prost(message, repeated, tag = "2")]
    pub requires_replace: Vec<Path>,
    #[prost(bytes = "vec", tag = "3")]
    pub private: Vec<u8>,
    #[prost(message, repeated, tag = "4")]
    pub notes: Vec<RawDiagnostic>,
    #[prost(message, optional, tag = "7")]
    pub identity: Option<Identity>,
}

#[derive(Message)]
pub(super) struct Apply {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub prior: Option<DynamicValue>,
    #[prost(message, optional, tag = "3")]
    pub planned: Option<DynamicValue>,
    #[prost(message, optional, tag = "4")]
    pub config: Option<DynamicValue>,
    #[prost(bytes = "vec", tag = "5")]
    pub private: Vec<u8>,
    #[prost(message, optional, tag = "6")]
    pub meta: Option<DynamicValue>,
    #[prost(message, optional, tag = "7")]
    pub identity: Option<Identity>,
}

#[derive(Message)]
pub(super) struct Applied {
    #[prost(message, optional, tag = "1")]
    pub state: Option<DynamicValue>,
    #[prost(bytes = "vec", tag = "2")]
    pub private: Vec<u8>,
    #[prost(message, repeated, tag = "3")]
    pub notes: Vec<RawDiagnostic>,
    #[prost(message, optional, tag = "5")]
    pub identity: Option<Identity>,
}

#[derive(Message)]
pub(super) struct Import {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub id: String,
    #[prost(message, optional, tag = "3")]
    pub client_capabilities: Option<ClientCapabilities>,
}

#[derive(Message)]
pub(super) struct Imported {
    #[prost(message, repeated, tag = "1")]
    pub stubs: Vec<Stub>,
    #[prost(message, repeated, tag = "2")]
    pub notes: Vec<RawDiagnostic>,
}

#[derive(Message)]
pub(super) struct Stub {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub state: Option<DynamicValue>,
    #[prost(bytes = "vec", tag = "3")]
    pub private: Vec<u8>,
    #[prost(message, optional, tag = "4")]
    pub identity: Option<Identity>,
}

#[derive(Message)]
pub(super) struct ReadData {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub config: Option<DynamicValue>,
    #[prost(message, optional, tag = "3")]
    pub meta: Option<DynamicValue>,
    #[prost(message, optional, tag = "4")]
    pub client_capabilities: Option<ClientCapabilities>,
}

impl From<Path> for ValuePath {
    /// It ends before a step that cannot be spelled, such as one into a set.
    fn from(path: Path) -> ValuePath {
        ValuePath::default().then(path.steps.into_iter().map_while(|step| match step.attribute.or(step.key) {
            Some(name) => Some(Segment::Field(name)),
            None => usize::try_from(step.index?).ok().map(Segment::Index),
        }))
    }
}

pub(super) fn diagnostics(notes: Vec<RawDiagnostic>) -> Vec<Diagnostic> {
    const WARNING: i32 = 2;
    let read = |RawDiagnostic { severity, summary, detail, path }| Diagnostic {
        is_error: severity != WARNING,
        summary,
        detail,
        path: path.map(ValuePath::from).unwrap_or_default(),
    };
    notes.into_iter().map(read).collect()
}
