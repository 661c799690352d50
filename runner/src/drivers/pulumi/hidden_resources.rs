//! Holds an update to its plan although the plan lacks resources that are made inside `apply`.
//!
//! They depend on a resource that changes in every update. A preview that targets others leaves that one as it is, so its
//! values are known and the rest shows. What such previews tell is added to the plan, and the update itself is whole.

use std::collections::HashSet;

use serde_json::{Value as Json, json};

use super::{Goal, RefreshMode, Stack, items, plan::Preview, state::Deployment, text, values::UNKNOWN};
use crate::ProviderError;

impl Stack<'_> {
    /// Adds the hidden resources to `preview`. Of those that exist, only the `expendable` may be replaced.
    pub(super) async fn admit_hidden(
        &mut self,
        preview: &mut Preview,
        expendable: &HashSet<String>,
        refresh_mode: RefreshMode,
    ) -> Result<(), ProviderError> {
        // A lone star matches no URN.
        let at_rest = self.preview(Goal::Update, refresh_mode, &["--target=*".to_owned()]).await?.0;
        // Only a target's inputs are worked out, and a target cannot depend on a create that is none.
        let new = preview.allowed.creates.difference(&preview.allowed.deletes);
        let hidden = at_rest.declared().map(|(urn, _)| urn).filter(|urn| !preview.declares(urn));
        // As a pattern, a target need not exist, and the mask of a secret in its name matches that secret.
        let targets: Vec<_> = hidden.chain(new).map(|urn| format!("--target=*{}", self.secrets.name(urn))).collect();
        if targets.is_empty() {
            return Ok(());
        }
        let targeted = self.preview(Goal::Update, refresh_mode, &targets).await?.0;
        for (urn, plan) in targeted.declared().chain(at_rest.declared()) {
            if preview.declares(urn) {
                // It may use a hidden one. The targeted preview misses those behind a target that changes.
                let goal = &mut preview.plan_of(urn)["goal"];
                if items(&plan["goal"]["dependencies"]).len() > items(&goal["dependencies"]).len() {
                    ["dependencies", "propertyDependencies"].iter().for_each(|it| goal[it] = plan["goal"][it].clone());
                }
                continue;
            }
            let admitted = admitted(urn, plan, &self.record.deployment, expendable.contains(urn));
            if admitted["steps"] == json!(["create"]) {
                preview.allowed.creates.insert(urn.clone());
            }
            *preview.plan_of(urn) = admitted;
        }
        Ok(())
    }
}

/// `plan` was made from the values of the last update, so any attribute may yet change.
fn admitted(urn: &str, plan: &Json, deployment: &Deployment, expendable: bool) -> Json {
    let mut plan = plan.clone();
    let state = deployment.resources().iter().find(|it| it["urn"] == urn && it["delete"] != true);
    for (side, diff) in [("inputs", "inputDiff"), ("outputs", "outputDiff")] {
        let diff = &mut plan["goal"][diff];
        for name in state.and_then(|it| it[side].as_object()).into_iter().flat_map(|it| it.keys()) {
            // The tool takes an attribute that stays or changes for one that is added.
            if !items(&diff["deletes"]).iter().any(|it| it == name) {
                diff["adds"][name] = UNKNOWN.into();
            }
        }
    }
    let first = text(&plan["steps"][0]);
    let deletes_first = first == "delete-replaced" || plan["goal"]["deleteBeforeReplace"] == true;
    // Each of these admits a lesser step too.
    plan["steps"] = match first {
        "create" | "import" | "read" => json!([first]),
        _ if !expendable || state.is_none_or(|it| it["custom"] != true) => json!(["update"]),
        _ if deletes_first => json!(["delete-replaced", "replace", "create-replacement"]),
        _ => json!(["create-replacement", "replace", "delete-replaced"]),
    };
    plan
}
