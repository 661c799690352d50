//! Lookups in what is declared: whether a record's instance still is, its protection, its secrets and its problems.

use std::{ffi::OsStr, sync::Arc};

use wirebay_library::{Key, Node, Problem, ProblemKind, SecretOrigin, Value};
use wirebay_runner::{SecretHome, UnitRecord};

use super::Declared;
use crate::ErrorCode;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum DeclarationStatus {
    Declared,
    /// The instance `key`, the unit itself or a composite above it, was deployed as another type.
    Retyped {
        key: Key,
        was: String,
    },
    /// A child that its composite no longer has.
    Dropped,
    Orphan,
    /// The blueprint is broken, or the composite above the unit cannot be expanded.
    Unknown,
}

impl Declared {
    /// The declared instance that is `key`, or else the nearest one above it.
    pub(crate) fn nearest(&self, key: &Key) -> Option<&Node> {
        key.lineage().find_map(|key| self.graph.nodes.get(key))
    }

    pub(crate) fn declaration_status(&self, key: &Key, record: &UnitRecord) -> DeclarationStatus {
        let Some(node) = self.nearest(key) else {
            let broken = self.fault.as_ref().is_some_and(|fault| fault.code != ErrorCode::NotFound);
            return if broken { DeclarationStatus::Unknown } else { DeclarationStatus::Orphan };
        };
        if node.is_unexpanded() {
            return DeclarationStatus::Unknown;
        }
        let is_it = node.key == *key;
        if let Some(resolved) = record.resolved().filter(|_| record.is_deployed()) {
            let recorded =
                resolved.ancestors.iter().rev().map(|it| (&it.key, &it.component)).chain([(key, &resolved.component)]);
            for (key, was) in recorded {
                if self.graph.nodes.get(key).is_some_and(|node| !self.library.continues(&node.component, was)) {
                    return DeclarationStatus::Retyped { key: key.clone(), was: was.clone() };
                }
            }
            // The name is the same, but a unit has become a composite or the other way round.
            if is_it != node.unit().is_some() {
                let was = if is_it { "a unit" } else { "a composite" };
                return DeclarationStatus::Retyped { key: node.key.clone(), was: was.to_owned() };
            }
        }
        if is_it { DeclarationStatus::Declared } else { DeclarationStatus::Dropped }
    }

    /// A problem for each record whose instance has changed its type, with that instance's key.
    pub(crate) fn retyped<'a>(
        &self,
        records: impl Iterator<Item = (&'a Key, &'a Arc<UnitRecord>)>,
    ) -> impl Iterator<Item = (Key, Problem)> {
        records.filter_map(|(key, record)| {
            let DeclarationStatus::Retyped { key, was } = self.declaration_status(key, record) else { return None };
            let message = format!("{key} is deployed as {was}, and its type has changed; recreate it");
            Some((key.clone(), Problem::error(ProblemKind::Conflict, message).of(key).in_field("type")))
        })
    }

    /// Protection comes from the blueprint, and from the record for what is no longer declared.
    pub(crate) fn is_protected(&self, key: &Key, record: Option<&UnitRecord>) -> bool {
        let recorded = || record.and_then(UnitRecord::resolved).is_some_and(|resolved| resolved.protect);
        match self.nearest(key) {
            Some(node) if node.key == *key => node.protect,
            Some(node) => node.protect || recorded(),
            None => recorded(),
        }
    }

    /// The current value of a secret that people set. It is unknown while secrets are locked.
    pub(crate) fn secret_at(&self, secret_home: &SecretHome) -> Option<Value> {
        match secret_home {
            SecretHome::Instance { key, name } => match &self.secrets {
                Some(secrets) => secrets.get(key)?.get(name).cloned(),
                None => Some(Value::secret(Value::Unknown)),
            },
            SecretHome::Env(name) => self.environment.variables.get(OsStr::new(name))?.to_str().map(Value::secret),
        }
    }

    /// A unit's required secrets that have no value.
    pub(crate) fn missing_secrets<'a>(
        &'a self,
        node: &'a Node,
    ) -> impl Iterator<Item = (&'a String, &'a SecretOrigin)> {
        node.unit().into_iter().flat_map(|unit| &unit.secrets).filter(|(_, origin)| {
            let required = match origin {
                SecretOrigin::Instance { spec, .. } => !spec.optional && spec.generate.is_none(),
                SecretOrigin::Env { optional, .. } => !optional,
            };
            required && self.secret_at(&secret_home(origin)).is_none()
        })
    }

    /// A node's problems, with one for each missing secret. An abstract project leaves what is missing to its environments.
    pub(crate) fn problems(&self, node: &Node) -> Vec<Problem> {
        use ProblemKind::{MissingArg, MissingInput, MissingSecret};
        let missing = self.missing_secrets(node).map(|(secret, origin)| {
            let (key, name, remedy) = match origin {
                SecretOrigin::Instance { key, name, .. } => (key, name, "set it with `wirebay secret set`".to_owned()),
                SecretOrigin::Env { name, .. } => (&node.key, secret, format!("the variable {name} is not set")),
            };
            let problem = Problem::error(MissingSecret, format!("{key} needs the secret `{name}`; {remedy}"));
            problem.of(key.clone()).in_field(format!("secrets.{name}"))
        });
        let counts = |it: &Problem| {
            !(self.blueprint.is_abstract && matches!(it.kind, MissingArg | MissingInput | MissingSecret))
        };
        node.problems.iter().cloned().chain(missing).filter(counts).collect()
    }
}

pub(super) fn secret_home(origin: &SecretOrigin) -> SecretHome {
    match origin {
        SecretOrigin::Instance { key, name, .. } => SecretHome::Instance { key: key.clone(), name: name.clone() },
        SecretOrigin::Env { name, .. } => SecretHome::Env(name.clone()),
    }
}
