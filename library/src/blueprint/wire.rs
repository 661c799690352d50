//! An instance's wires, whichever of its keys they are written under.

use super::{Instance, OutputRef, SecretRef, ValueRef, Wires, field};
use crate::{Segment, ValuePath};

/// Where a wire ends.
#[derive(Clone, Copy)]
pub(crate) enum Slot<'a> {
    Input(&'a str),
    Arg(&'a str),
    Secret(&'a str),
    /// An output of a composite.
    Output(&'a str),
}

#[derive(Clone, Copy)]
pub(crate) struct Wire<'a> {
    pub(crate) slot: Slot<'a>,
    /// Its position, if it is written in a list.
    index: Option<usize>,
    /// Set if `from` is an instance of another project.
    pub(crate) project: Option<&'a str>,
    pub(crate) from: &'a str,
    pub(crate) output: &'a str,
}

impl Slot<'_> {
    pub(crate) fn field(self) -> ValuePath {
        match self {
            Slot::Input(name) => field(&["inputs", name]),
            Slot::Arg(path) => field(&["argsFrom", path]),
            Slot::Secret(name) => field(&["secretsFrom", name]),
            Slot::Output(name) => field(&["outputs", name, "from"]),
        }
    }
}

impl Wire<'_> {
    pub(crate) fn field(self) -> ValuePath {
        self.slot.field().then(self.index.map(Segment::Index))
    }

    pub(crate) fn start(self) -> OutputRef {
        OutputRef { project: self.project.map(Into::into), instance_id: self.from.into(), output: self.output.into() }
    }
}

impl Wires {
    pub(crate) fn ending_in<'a>(&'a self, slot: Slot<'a>) -> impl Iterator<Item = Wire<'a>> {
        self.as_slice().iter().enumerate().map(move |(index, wire)| Wire {
            slot,
            index: matches!(self, Wires::Many(_)).then_some(index),
            project: wire.project.as_deref(),
            from: &wire.instance_id,
            output: &wire.output,
        })
    }
}

impl ValueRef {
    pub(crate) fn ending_in<'a>(&'a self, slot: Slot<'a>) -> Wire<'a> {
        Wire { slot, index: None, project: self.project.as_deref(), from: &self.instance_id, output: &self.output }
    }
}

impl Instance {
    /// Where each of its wires from other projects starts.
    pub fn shared_wires(&self) -> impl Iterator<Item = OutputRef> {
        self.wires().filter(|wire| wire.project.is_some()).map(Wire::start)
    }

    pub(crate) fn wires(&self) -> impl Iterator<Item = Wire<'_>> {
        let inputs = self.inputs.iter().flat_map(|(name, wires)| wires.ending_in(Slot::Input(name)));
        let args = self.args_from.iter().map(|(path, wire)| wire.ending_in(Slot::Arg(path)));
        let secrets = self.secrets_from.iter().filter_map(|(name, secret)| match secret {
            SecretRef::Output(wire) => Some(wire.ending_in(Slot::Secret(name))),
            SecretRef::Env { .. } => None,
        });
        inputs.chain(args).chain(secrets)
    }
}
