//! The resource types whose objects are machines, which other units run on and leave notes on.

use wirebay_library::{Definition, Value};

use crate::{Providers, ResourceRecord};

/// What kind of machine a resource type stands for.
#[derive(Clone, Copy, Debug)]
pub enum Machine {
    /// A virtual machine or a container that its resource creates on a hypervisor.
    Guest(GuestResults),
    /// A server that exists already.
    Existing,
}

/// The names of the results that describe a guest.
#[derive(Clone, Copy, Debug)]
pub struct GuestResults {
    /// The id that wires and note lines know the machine by.
    pub machine_id: &'static str,
    /// The hypervisor's node that it runs on.
    pub node: &'static str,
    /// Its number on the hypervisor.
    pub number: &'static str,
}

/// A line that a resource asks for in the notes of a guest. The operator has it written as an [`crate::Annotation`].
#[derive(Clone, Debug)]
pub struct NoteLine {
    pub machine_id: String,
    /// The ownership mark that the line bears.
    pub mark: String,
    pub text: String,
}

impl Providers {
    /// `None` unless the type's objects are guests.
    pub fn guest_results(&self, resource_type: &str) -> Option<GuestResults> {
        match self.machine(resource_type)? {
            Machine::Guest(results) => Some(results),
            Machine::Existing => None,
        }
    }

    pub fn makes_guests(&self, definition: &Definition) -> bool {
        definition.resources().any(|(_, it)| self.guest_results(&it.resource_type).is_some())
    }

    /// The result that holds the machine id of the guest that a record stands for. In a preview it may be unknown.
    pub fn guest_id_result<'r>(&self, record: &'r ResourceRecord) -> Option<&'r Value> {
        record.object()?.results.get(self.guest_results(&record.spec.resource_type)?.machine_id)
    }

    pub fn guest_id<'r>(&self, record: &'r ResourceRecord) -> Option<&'r str> {
        self.guest_id_result(record)?.as_str()
    }

    /// See [`crate::Provider::note_line`].
    pub fn note_line(&self, record: &ResourceRecord) -> Option<NoteLine> {
        self.get(&record.spec.resource_type)?.note_line(record)
    }
}
