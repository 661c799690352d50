//! What a plan or an operation has to say about the project as a whole.

use std::collections::BTreeSet;

use wirebay_library::{Key, SecretOrigin};
use wirebay_runner::SecretHome;

use super::Run;
use crate::{model::ReasonKind, planner::Answers, util::text::listed};

impl Run {
    /// Names the deployed units that the operation does not take, and that it has left with an old value or unread.
    pub(super) fn note_outdated_users(&self) {
        let (taken, changed) = {
            let state = self.state.lock();
            if state.changed.is_empty() || self.selection.update.keys.is_empty() || self.request.instance_ids.is_empty()
            {
                return;
            }
            (BTreeSet::from_iter(state.units.keys().cloned()), state.changed.clone())
        };
        let (mut users, mut causes) = (Vec::new(), BTreeSet::new());
        {
            let ledger = &self.writer.pending().ledger;
            for (key, record) in ledger.deployed().filter(|(key, _)| !taken.contains(*key)) {
                let Some(node) = self.declared.graph.nodes.get(key) else { continue };
                let mut from: Vec<Key> = record.head.recheck.iter().cloned().collect();
                if let Some(unit) = node.unit().filter(|_| record.upstream().iter().any(|it| changed.contains(*it))) {
                    let reasons = self.declared.check_outdated(ledger, node, unit, &Answers::new()).0.into_iter();
                    from.extend(reasons.filter(|it| it.kind == ReasonKind::InputChanged).filter_map(|it| it.from));
                }
                from.retain(|cause| changed.contains(cause));
                users.extend((!from.is_empty()).then(|| key.clone()));
                causes.extend(from);
            }
        }
        if !users.is_empty() {
            let (users, causes) = (listed(&users), listed(&Vec::from_iter(causes)));
            self.state.lock().notes.push(format!(
                "The change to {causes} leaves {users} outdated. Update with `dependents` (`--dependents`) to bring all that \
                 is downstream in line."
            ));
        }
    }

    /// After the preview of a `recover`: lists the generated values that were lost with the state.
    pub(super) fn note_generated(&self) {
        let generated = std::mem::take(&mut self.state.lock().findings.generated);
        let mut names: BTreeSet<_> = generated.into_iter().map(|(key, name)| format!("{name} of {key}")).collect();
        {
            let ledger = &self.writer.pending().ledger;
            let units = self.selection.update.keys.iter().filter_map(|key| self.declared.graph.unit(key));
            for origin in units.flat_map(|unit| unit.secrets.values()) {
                if let SecretOrigin::Instance { key, name, spec } = origin
                    && spec.generate.is_some()
                    && ledger.generated(key, name).is_none()
                    && self.declared.secret_at(&SecretHome::Instance { key: key.clone(), name: name.clone() }).is_none()
                {
                    names.insert(format!("the secret `{name}` of {key}"));
                }
            }
        }
        if !names.is_empty() {
            self.state.lock().notes.push(format!(
                "These keys, passwords and random values cannot be recovered, and are made anew: {}. `wirebay state import` \
                 of a backup keeps them.",
                Vec::from_iter(names).join(", ")
            ));
        }
    }
}
