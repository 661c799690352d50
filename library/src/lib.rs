//! What Wirebay can build: values, schemas, expressions, modules, blueprints, and their expansion into a graph of units.
//!
//! Nothing here is async, and nothing touches the network.

mod attach;
mod blueprint;
mod data;
mod definition;
mod digest;
mod duration;
mod encoding;
mod expr;
mod file_digests;
mod graph;
mod key;
mod mirror;
mod module;
mod plugin;
mod problem;
mod program;
mod schema;
#[cfg(test)]
mod testing;
mod toposort;
mod value;
mod wrap;
mod yaml;

pub use self::plugin::known::is_named_as_holder;
pub use attach::{Consulted, NamedPath, PlaybookFolder, Reading, scanned_variables};
pub use blueprint::{
    Annotation, Annotations, Blueprint, Instance, Instances, Mark, MovedFrom, OutputRef, Position, SecretRef,
    SharedWith, Size, ValueRef, Wires,
};
pub use data::read_data;
pub use definition::{
    Body, Definition, FactFormat, Files, FindDef, MarkDef, OutputDef, ProviderDef, ReplaceOrder, ResourceDef, Verb,
};
pub use digest::{Digest, Hasher};
pub use duration::{DURATION_SYNTAX, parse_duration, spell_duration};
pub use encoding::{Encoding, decode};
pub use expr::{EvalError, Reads, Scope, Template, TemplateError};
pub use file_digests::FileDigests;
pub use graph::{Graph, Node, NodeKind, Offer, Offers, Rollout, SecretOrigin, SharedUnit, Source, Unit, Wiring};
pub use key::{Key, is_id};
pub use mirror::Mirror;
pub use module::{
    ActionDef, ArgSpec, Attribute, CallDef, Component, ComponentKind, Cron, Entity, Generate, HealthDef, HealthMethod,
    InputSpec, Library, OutputSpec, PinnedPlugin, ResourceType, ScriptDef, SecretSpec, Trigger,
};
pub use plugin::{Block, Field, Nesting, PluginAddress, PluginSchema, Shape, Type, TypeSchema, Types};
pub use problem::{Place, Problem, ProblemKind, Severity, nearest};
pub use program::{
    Listing, ProgramDef, SourceFile, Sources, Tool, is_tofu_input, joined, parse_hcl, relative, settled,
};
pub use schema::{Schema, SchemaError};
pub use value::{Change, Map, MaskedText, Number, PathError, Seal, Secret, Segment, Value, ValuePath, sealed};
pub use wrap::{Wrap, Wrapped};
