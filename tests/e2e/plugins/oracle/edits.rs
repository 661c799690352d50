//! Random changes to a configuration. They know nothing of what either tool can do.

use std::collections::BTreeMap;

use rand::{
    Rng, SeedableRng,
    rngs::StdRng,
    seq::{IteratorRandom, SliceRandom},
};

use super::config::{Config, Form, Label, Reference, Resource, Serial, Slot, Unit};

const TYPES: [&str; 6] =
    ["world_named", "world_predictable", "world_overwriting", "world_renamable", "world_numbered", "world_unique"];

#[derive(Clone, Copy, Debug)]
pub(super) enum Edit {
    Add,
    ChangeInPlace,
    Replace,
    ReplaceCreateFirst,
    RenameObject,
    TradeNames,
    /// One object gets a new name, and another takes its old one.
    PassName,
    Reparent,
    Relink,
    /// Its children stay declared, with no parent.
    Remove,
    RemoveWithChildren,
    RenameResource,
    RenameUnit,
    MoveToOtherUnit,
    RotateWriteOnly,
}

pub(super) struct Editor {
    pub random: StdRng,
    pub config: Config,
    /// Few types to a history, so that two resources often have the same.
    types: Vec<&'static str>,
    has_cards: bool,
    last_serial: Serial,
}

impl Editor {
    pub(super) fn new(seed: u64) -> Editor {
        let mut random = StdRng::seed_from_u64(seed);
        let count = random.gen_range(1..=3);
        let types = TYPES.choose_multiple(&mut random, count).copied().collect();
        let config = Config { spreads_create_first: random.gen_bool(0.5), ..Config::default() };
        Editor { has_cards: random.gen_bool(0.3), random, config, types, last_serial: 0 }
    }

    /// Makes the edit at a random place. Gives that resource and what was done, or `None` if it fits nowhere.
    pub(super) fn edit(&mut self, edit: Edit) -> Option<(Serial, String)> {
        (0..20).find_map(|_| {
            let before = self.config.clone();
            let serial = if matches!(edit, Edit::Add) { self.add() } else { self.pick(|_, _| true)? };
            let name = self.config.resources[&serial].name.clone();
            let detail = self.change(edit, serial);
            let Config { units, resources, .. } = &mut self.config;
            units.retain(|&unit, _| resources.values().any(|resource| resource.unit == unit));
            if detail.is_none() || !self.config.is_valid() {
                self.config = before;
                return None;
            }
            Some((serial, format!("{edit:?} {name}{}", detail?)))
        })
    }

    pub(super) fn forget_moves(&mut self) {
        self.config.units.values_mut().for_each(|unit| unit.key.moved_from = None);
        self.config.resources.values_mut().for_each(|resource| resource.label.moved_from = None);
    }

    pub(super) fn pick(&mut self, fits: impl Fn(Serial, &Resource) -> bool) -> Option<Serial> {
        let fitting = self.config.resources.iter().filter(|(serial, resource)| fits(**serial, resource));
        fitting.map(|(&serial, _)| serial).choose(&mut self.random)
    }

    fn serial(&mut self) -> Serial {
        self.last_serial += 1;
        self.last_serial
    }

    /// A text that was never used before.
    fn fresh(&mut self, prefix: &str) -> String {
        format!("{prefix}{}", self.serial())
    }

    fn resource(&mut self, serial: Serial) -> &mut Resource {
        self.config.resources.get_mut(&serial).unwrap()
    }

    fn change(&mut self, edit: Edit, serial: Serial) -> Option<String> {
        let old = self.config.resources[&serial].clone();
        match edit {
            Edit::Add => {}
            Edit::ChangeInPlace => self.resource(serial).value = self.fresh("v"),
            Edit::Replace | Edit::ReplaceCreateFirst => {
                self.resource(serial).edition = self.fresh("e");
                self.resource(serial).references.remove(&Slot::Edition);
                if matches!(edit, Edit::ReplaceCreateFirst) {
                    self.resource(serial).create_first = true;
                    if self.random.gen_bool(0.5) {
                        return self.change(Edit::RenameObject, serial);
                    }
                }
            }
            Edit::RenameObject => {
                self.resource(serial).name = self.fresh("n");
                return Some(format!(" to {}", self.resource(serial).name));
            }
            Edit::TradeNames | Edit::PassName => {
                let other = self.pick(|other, it| other != serial && it.type_name == old.type_name)?;
                let theirs = std::mem::replace(&mut self.resource(other).name, old.name);
                self.resource(serial).name =
                    if matches!(edit, Edit::PassName) { self.fresh("n") } else { theirs.clone() };
                return Some(format!(" and {theirs}"));
            }
            Edit::Reparent => self.repoint(serial, Slot::Parent)?,
            Edit::Relink => self.repoint(serial, Slot::Link)?,
            Edit::Remove => self.remove(serial),
            Edit::RemoveWithChildren => {
                self.child_of(serial)?;
                self.remove_with_children(serial);
            }
            Edit::RenameResource if self.config.units[&old.unit].form == Form::Card => return None,
            Edit::RenameResource => {
                self.resource(serial).label = self.relabel(&old.label, "r");
                return Some(format!(", moved from {:?}", self.resource(serial).label.moved_from));
            }
            Edit::RenameUnit => {
                let key = self.relabel(&self.config.units[&old.unit].key.clone(), "u");
                self.config.units.get_mut(&old.unit)?.key = key.clone();
                return Some(format!(", moved from {:?}", key.moved_from));
            }
            Edit::MoveToOtherUnit => {
                self.resource(serial).unit = Some(self.some_unit()).filter(|&unit| unit != old.unit)?;
                self.resource(serial).label = Label::new(self.fresh("r"));
            }
            Edit::RotateWriteOnly if old.key.is_some() && self.random.gen_bool(0.6) => {
                self.resource(serial).key = Some(self.fresh("secret-key-"));
                return Some(", key_wo".to_owned());
            }
            Edit::RotateWriteOnly => {
                old.password?;
                self.resource(serial).password = Some(self.fresh("secret-password-"));
            }
        }
        Some(String::new())
    }

    fn relabel(&mut self, old: &Label, prefix: &str) -> Label {
        Label { current: self.fresh(prefix), moved_from: self.random.gen_bool(0.6).then(|| old.former().to_owned()) }
    }

    /// An existing unit or a new one.
    fn some_unit(&mut self) -> Serial {
        let existing = self.config.units.keys().copied().choose(&mut self.random);
        existing.filter(|_| self.random.gen_bool(0.5)).unwrap_or_else(|| {
            let is_card = self.has_cards && self.random.gen_bool(0.6);
            let form =
                if is_card { Form::Card } else { *[Form::Literals, Form::Args].choose(&mut self.random).unwrap() };
            let serial = self.serial();
            self.config.units.insert(serial, Unit { key: Label::new(format!("u{serial}")), form });
            serial
        })
    }

    fn add(&mut self) -> Serial {
        let (unit, serial) = (self.some_unit(), self.serial());
        let mut resource = Resource {
            unit,
            label: Label::new(format!("r{serial}")),
            type_name: self.types.choose(&mut self.random).unwrap(),
            name: format!("n{serial}"),
            value: format!("v{serial}"),
            edition: format!("e{serial}"),
            password: self.random.gen_bool(0.25).then(|| format!("secret-password-{serial}")),
            key: self.random.gen_bool(0.25).then(|| format!("secret-key-{serial}")),
            must_be_empty: self.random.gen_bool(0.3),
            create_first: self.random.gen_bool(0.08),
            imports: false,
            references: BTreeMap::new(),
        };
        resource.imports = resource.name_is_id() && self.random.gen_bool(0.2);
        for (slot, chance) in [(Slot::Parent, 0.65), (Slot::Link, 0.25), (Slot::Edition, 0.1), (Slot::Order, 0.12)] {
            if let Some(target) = self.pick(|_, _| true).filter(|_| self.random.gen_bool(chance)) {
                resource.references.insert(slot, self.reference(slot, target));
            }
        }
        self.config.resources.insert(serial, resource);
        serial
    }

    fn reference(&mut self, slot: Slot, target: Serial) -> Reference {
        let attribute = match slot {
            Slot::Order => None,
            Slot::Edition => Some("value"),
            _ if !self.config.resources[&target].name_is_id() || self.random.gen_bool(0.75) => Some("id"),
            _ => self.random.gen_bool(0.5).then_some("name"),
        };
        Reference { target, attribute, relayed: self.random.gen_bool(0.2) }
    }

    /// Points a reference elsewhere. A target that used this resource stops doing so, which turns a wire round.
    fn repoint(&mut self, serial: Serial, slot: Slot) -> Option<()> {
        let old = self.resource(serial).references.remove(&slot).map(|reference| reference.target);
        if old.is_none() || self.random.gen_bool(0.85) {
            let target = self.pick(|other, _| other != serial && Some(other) != old)?;
            self.resource(target).references.retain(|_, reference| reference.target != serial);
            let reference = self.reference(slot, target);
            self.resource(serial).references.insert(slot, reference);
        }
        Some(())
    }

    fn child_of(&mut self, parent: Serial) -> Option<Serial> {
        self.pick(|_, it| it.references.get(&Slot::Parent).is_some_and(|reference| reference.target == parent))
    }

    fn remove_with_children(&mut self, serial: Serial) {
        while let Some(child) = self.child_of(serial) {
            self.remove_with_children(child);
        }
        self.remove(serial);
    }

    fn remove(&mut self, serial: Serial) {
        self.config.resources.remove(&serial);
        for resource in self.config.resources.values_mut() {
            resource.references.retain(|_, reference| reference.target != serial);
        }
    }
}
