//! What a user declares: resources of the test provider, the references between them, and the units that hold them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

/// Identifies a resource or a unit to the generator, through every rename. No tool takes it for an identity.
pub(super) type Serial = u32;

#[derive(Clone, Debug, Default)]
pub(super) struct Config {
    pub resources: BTreeMap<Serial, Resource>,
    pub units: BTreeMap<Serial, Unit>,
    /// Whether Wirebay is also told `create-first` for the dependencies to which tofu spreads it by itself.
    pub spreads_create_first: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Unit {
    pub key: Label,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    /// A module whose values are written into its definition.
    Literals,
    /// A module whose values come from its instance's args.
    Args,
    /// A generated component, which has one resource.
    Card,
}

/// A resource's name in its unit, or a unit's key.
#[derive(Clone, Debug)]
pub(super) struct Label {
    pub current: String,
    pub moved_from: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Resource {
    pub unit: Serial,
    pub label: Label,
    pub type_name: &'static str,
    /// The object's name, which no two resources of one configuration share.
    pub name: String,
    pub value: String,
    pub edition: String,
    pub password: Option<String>,
    pub key: Option<String>,
    pub must_be_empty: bool,
    pub create_first: bool,
    /// Whether Wirebay is told to look for the object by its name before a create.
    pub imports: bool,
    pub references: BTreeMap<Slot, Reference>,
}

/// What a reference feeds.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Slot {
    Parent,
    Link,
    /// Takes the target's `value`, so that a change in place there is a replacement here.
    Edition,
    /// Feeds nothing, and only orders.
    Order,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Reference {
    pub target: Serial,
    /// The target's attribute that is read. With none, its name is written out beside an explicit dependency.
    pub attribute: Option<&'static str>,
    /// Whether it passes through a unit with no objects, if it leaves its own unit.
    pub relayed: bool,
}

impl Slot {
    pub(super) fn attribute(self) -> Option<&'static str> {
        match self {
            Slot::Parent => Some("parent"),
            Slot::Link => Some("link"),
            Slot::Edition => Some("edition"),
            Slot::Order => None,
        }
    }
}

impl Label {
    pub(super) fn new(current: String) -> Label {
        Label { current, moved_from: None }
    }

    pub(super) fn former(&self) -> &str {
        self.moved_from.as_ref().unwrap_or(&self.current)
    }
}

impl Resource {
    pub(super) fn name_is_id(&self) -> bool {
        !matches!(self.type_name, "world_numbered" | "world_unique")
    }

    /// The attributes that are plain text, less one that a reference feeds.
    pub(super) fn texts(&self) -> Vec<(&'static str, &str)> {
        let mut texts = vec![("name", self.name.as_str()), ("value", &self.value)];
        if !self.references.contains_key(&Slot::Edition) {
            texts.push(("edition", &self.edition));
        }
        texts
    }

    pub(super) fn write_only(&self) -> impl Iterator<Item = (&'static str, &String)> {
        [("password_wo", &self.password), ("key_wo", &self.key)]
            .into_iter()
            .filter_map(|(attribute, value)| Some((attribute, value.as_ref()?)))
    }

    fn targets(&self) -> impl Iterator<Item = Serial> {
        self.references.values().map(|reference| reference.target)
    }
}

impl Config {
    pub(super) fn members(&self, unit: Serial) -> impl Iterator<Item = (Serial, &Resource)> {
        self.resources.iter().filter(move |(_, it)| it.unit == unit).map(|(&serial, it)| (serial, it))
    }

    pub(super) fn is_create_first_in_wirebay(&self, serial: Serial) -> bool {
        let mut users = self.resources.iter().filter(|(_, user)| user.targets().any(|target| target == serial));
        self.resources[&serial].create_first
            || self.spreads_create_first && users.any(|(&user, _)| self.is_create_first_in_wirebay(user))
    }

    /// Whether both tools can be given it: it has no cycle among resources or units, and no card of two resources.
    pub(super) fn is_valid(&self) -> bool {
        let edges = self.resources.iter().flat_map(|(&user, it)| it.targets().map(move |target| (user, target)));
        let edges: Vec<_> = edges.collect();
        let between_units = edges.iter().map(|(user, target)| (self.resources[user].unit, self.resources[target].unit));
        !self.resources.is_empty()
            && self.units.iter().all(|(&unit, it)| it.form != Form::Card || self.members(unit).count() == 1)
            && is_acyclic(between_units.filter(|(user, target)| user != target).collect())
            && is_acyclic(edges)
    }
}

fn is_acyclic(mut edges: Vec<(Serial, Serial)>) -> bool {
    loop {
        let (users, count): (BTreeSet<_>, _) = (edges.iter().map(|(user, _)| *user).collect(), edges.len());
        edges.retain(|(_, target)| users.contains(target));
        if edges.len() == count {
            return edges.is_empty();
        }
    }
}

impl fmt::Display for Config {
    /// One line for each resource.
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (&serial, resource) in &self.resources {
            let Resource { label, type_name, name, .. } = resource;
            let unit = &self.units[&resource.unit];
            write!(out, "    {}.{}: {type_name} {name}", unit.key.current, label.current)?;
            for (slot, Reference { target, attribute, relayed }) in &resource.references {
                let target = &self.resources[target];
                let relay = if *relayed && target.unit != resource.unit { " relayed" } else { "" };
                write!(out, ", {slot:?} {} by {}{relay}", target.name, attribute.unwrap_or("dependsOn"))?;
            }
            let is_spread = !resource.create_first && self.is_create_first_in_wirebay(serial);
            let flags = [
                (unit.form == Form::Card, "card"),
                (resource.must_be_empty, "must be empty"),
                (resource.create_first, "create-first"),
                (is_spread, "create-first by spreading"),
                (resource.imports, "imports"),
            ];
            flags.iter().filter(|(is_set, _)| *is_set).try_for_each(|(_, flag)| write!(out, ", {flag}"))?;
            writeln!(out)?;
        }
        Ok(())
    }
}
