//! A plan's id: a keyed digest of the request and of what its units are made from, then one of what it found.

use std::{collections::BTreeSet, sync::Arc};

use serde::Serialize;
use wirebay_library::{Hasher, SecretOrigin, sealed};

use super::{Declared, Selection, declared::secret_home};
use crate::{
    ledger::{Fingerprints, Ledger},
    model::{OperationOptions, OperationRequest},
};

/// The first part of a plan's id: a digest of its inputs, which needs no preview.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PlanId(String);

impl PlanId {
    /// Display names, positions and the options that change no step are left out, so that a plan made in a pipeline can be confirmed by hand.
    pub(crate) fn new(
        owner_scope: &wirebay_runner::OwnerScope,
        secret_key: [u8; 32],
        declared: &Declared,
        ledger: &Ledger,
        request: &OperationRequest,
        selection: &Selection,
    ) -> PlanId {
        let mut hasher = Hasher::with_secrets(secret_key);
        let named: BTreeSet<_> = request.instance_ids.iter().collect();
        let options = OperationOptions {
            ask: false,
            allow_older: false,
            rollback_on_failure: false,
            queue: false,
            ..request.options
        };
        sealed(Arc::new(Fingerprints(secret_key)), || {
            hasher.bytes(json(&(owner_scope, request.kind, named, options)));
            if let Some(action) = &selection.action {
                hasher.bytes(json(&(&action.name, &action.script))).map(&action.params);
            }
            for key in selection.keys() {
                let protected = declared.is_protected(key, None);
                hasher.bytes(json(&(key, protected, ledger.record(key), ledger.recreations().get(key))));
                // Args and secrets given in advance are in the graph by now.
                let answers = request.answers.get(key.as_str()).into_iter().flatten();
                for (name, answer) in answers.filter(|(it, _)| !it.starts_with("args.") && !it.starts_with("secrets."))
                {
                    hasher.bytes(name).value(&answer.clone().secret_if(true));
                }
                let Some(unit) = declared.graph.unit(key) else { continue };
                hasher
                    .bytes(json(&(&unit.component.name, &unit.definition.id, &unit.wiring, &unit.null_args)))
                    .map(&unit.args);
                for source in unit.wiring.shared() {
                    hasher.value(&declared.shared.resolve(source, ledger).unwrap_or_default());
                }
                let plugins = unit.definition.providers.values();
                hasher.bytes(json(&plugins.map(|it| declared.library.pins.get(&it.plugin)).collect::<Vec<_>>()));
                for origin in unit.secrets.values() {
                    let generated = match origin {
                        SecretOrigin::Instance { key, name, .. } => ledger.generated(key, name).cloned(),
                        SecretOrigin::Env { .. } => None,
                    };
                    hasher.value(&declared.secret_at(&secret_home(origin)).or(generated).unwrap_or_default());
                }
            }
        });
        PlanId(hasher.finish().as_str()[..24].to_owned())
    }

    /// The id of a plan that also does `more`.
    pub(crate) fn covering(self, more: &impl Serialize) -> PlanId {
        PlanId(Hasher::default().bytes(&self.0).bytes(json(more)).finish().as_str()[..self.0.len()].to_owned())
    }

    pub(crate) fn is_prefix_of(&self, id: &str) -> bool {
        id.starts_with(&self.0)
    }

    /// The whole id. It covers the findings too, since drift can change what a plan repairs, adopts or deletes with the same
    /// inputs.
    pub(crate) fn with_findings(&self, findings: &impl Serialize) -> String {
        format!("{}{}", self.0, &Hasher::default().bytes(json(findings)).finish().as_str()[..8])
    }
}

fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("records have only text for keys")
}
