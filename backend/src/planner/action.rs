//! Which action an operation runs, on which unit and with what.

use std::sync::Arc;

use wirebay_library::{Component, Key, Map, ScriptDef, nearest};
use wirebay_runner::UnitRecord;

use super::{Declared, Selection};
use crate::{
    Error, ErrorCode,
    ledger::Ledger,
    model::{ActionRun, OperationOptions, OperationRequest, OperationType},
    util::text::listed,
};

#[derive(Clone, Debug)]
pub(crate) struct SelectedAction {
    pub key: Key,
    pub name: String,
    /// It holds no unit.
    pub read_only: bool,
    pub script: ScriptDef,
    /// Its args, checked and with their defaults.
    pub params: Map,
    /// For history.
    pub masked: ActionRun,
}

impl Declared {
    /// Today's version of the component that a unit is deployed as, or else is declared as.
    pub(crate) fn component_of(&self, key: &Key, record: Option<&UnitRecord>) -> Result<&Arc<Component>, String> {
        let declared = self.graph.nodes.get(key).map(|node| node.component.as_str());
        let Some(deployed) = record.and_then(|it| it.in_effect()).map(|it| it.component.as_str()) else {
            let hint = || nearest(key, self.graph.nodes.keys().map(Key::as_str));
            let declared = declared.ok_or_else(|| format!("the project has no instance `{key}`{}", hint()))?;
            return self.library.require(declared);
        };
        let successor = declared.filter(|it| self.library.continues(it, deployed));
        self.library.require(deployed).or_else(|cause| successor.and_then(|it| self.library.get(it)).ok_or(cause))
    }
}

/// For a request that has the type `action`, or names one.
pub(super) fn select(declared: &Declared, ledger: &Ledger, request: &OperationRequest) -> Result<Selection, Error> {
    let invalid = |message: String| Error::new(ErrorCode::Invalid, message);
    let refused = |message: String| Error::new(ErrorCode::Refused, message);
    let (OperationType::Action, Some(run), [key]) = (request.kind, &request.action, &request.instance_ids[..]) else {
        return Err(invalid("an action needs the type `action`, `action.name` and one key in `instanceIds`".into()));
    };
    let OperationOptions { dependents, refresh, force, prune, adopt, recover, renew, .. } = request.options;
    if dependents || refresh || force || prune || adopt || recover || renew || !request.answers.is_empty() {
        return Err(invalid("an action takes no answers, and none of the options of an update".into()));
    }
    let (name, record) = (&run.name, ledger.record(key).map(|record| &**record));
    let component = declared.component_of(key, record).map_err(refused)?;
    if component.definition.is_none() {
        let children = declared.graph.nodes.values().filter(|it| it.key.is_within(key));
        let having = children.filter(|it| it.unit().is_some_and(|unit| unit.component.actions.contains_key(name)));
        let keys: Vec<_> = having.map(|node| &node.key).collect();
        let hint = if keys.is_empty() { String::new() } else { format!("; `{name}` is one of {}", listed(&keys)) };
        return Err(refused(format!("{key} is a composite, and only its children have actions{hint}")));
    }
    let action = component.action(name).map_err(refused)?;
    if action.terminal {
        return Err(refused(format!("`{name}` of {key} opens a terminal, so it cannot run as an operation")));
    }
    let params = action.read_args(name, &run.args).map_err(invalid)?;
    if record.is_none_or(|record| record.in_effect().is_none()) {
        return Err(refused(format!("{key} is not deployed, so `{name}` has nothing to run on; update it first")));
    }
    if !action.read_only {
        ledger.require_unblocked(key)?;
    }
    let (script, masked) = (action.script.clone(), ActionRun { read_only: action.read_only, ..run.masked(&params) });
    let action =
        SelectedAction { key: key.clone(), name: name.clone(), read_only: action.read_only, script, params, masked };
    Ok(Selection { action: Some(action), ..Selection::default() })
}
