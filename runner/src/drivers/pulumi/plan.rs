//! A preview's steps as a plan.

use std::collections::{HashMap, HashSet};

use serde_json::{Value as Json, json};
use wirebay_library::{Change, Map, ReplaceOrder, Value};

use super::{
    items,
    secrets::Secrets,
    state::{Deployment, Names, is_listed, is_root, type_of},
    text,
    values::{self, MASK, UNKNOWN},
};
use crate::{Action, ResourceStep};

/// By URN, what a plan has shown.
#[derive(Clone, Default)]
pub(super) struct AllowedSteps {
    pub creates: HashSet<String>,
    pub deletes: HashSet<String>,
}

pub(super) struct Preview {
    pub names: Names,
    /// How many resources an apply goes through.
    pub total: usize,
    pub allowed: AllowedSteps,
    /// Pulumi's update plan, with its secrets in clear.
    update_plan: Json,
}

impl Preview {
    pub(super) fn of(
        events: &[Json],
        update_plan: Json,
        deployment: &Deployment,
        secrets: &Secrets,
    ) -> (Preview, Vec<ResourceStep>) {
        let events: Vec<_> = events.iter().filter(|event| is_listed(text(&event["urn"]))).collect();
        let mut operations: HashMap<_, Vec<_>> = HashMap::new();
        events.iter().for_each(|it| operations.entry(text(&it["urn"])).or_default().push(text(&it["op"])));
        let names = deployment.names(operations.keys().copied(), secrets);
        let (mut steps, mut allowed) = (Vec::new(), AllowedSteps::default());
        for event in events {
            let (urn, operation) = (text(&event["urn"]), text(&event["op"]));
            let action = match operation {
                "create" => Action::Create,
                "update" => Action::Update,
                "replace" => Action::Replace,
                "import" => Action::Adopt,
                "delete" => Action::Destroy,
                "delete-replaced" if !operations[urn].contains(&"replace") => Action::Destroy,
                // A create that finishes a replacement whose delete was done in an earlier run.
                "create-replacement" if !operations[urn].contains(&"replace") => Action::Create,
                _ => continue,
            };
            let name = if action == Action::Destroy { names.of_state(&event["old"]) } else { names.of(urn) };
            let mut step = ResourceStep::new(&name, type_of(urn), action);
            if action != Action::Destroy {
                step.changes = changes(event, &update_plan["resourcePlans"][urn]["goal"]["inputDiff"], secrets);
            }
            if matches!(action, Action::Create | Action::Replace) {
                allowed.creates.insert(urn.to_owned());
            }
            if matches!(action, Action::Destroy | Action::Replace) {
                allowed.deletes.insert(urn.to_owned());
                step.retained = event["old"]["retainOnDelete"] == true;
            }
            if action == Action::Replace {
                let first = operations[urn].iter().find(|it| matches!(**it, "delete-replaced" | "create-replacement"));
                let deletes = first == Some(&"delete-replaced");
                step.order = Some(if deletes { ReplaceOrder::DeleteFirst } else { ReplaceOrder::CreateFirst });
                let keys: Vec<_> = items(&event["keys"]).iter().map(text).collect();
                step.notes.extend(keys.iter().map(|key| format!("a change to `{key}` replaces it")));
                step.possible = !keys.is_empty()
                    && keys.iter().all(|key| values::decode(&event["new"]["inputs"][key]).is_unknown());
            }
            if action == Action::Update && step.changes.is_empty() {
                step.notes.push("its provider asks for an update, and names no attribute".to_owned());
            }
            step.adopted = action == Action::Adopt;
            steps.push(step);
        }
        (Preview { names, total: operations.len(), allowed, update_plan }, steps)
    }

    /// Whether the program had the resource.
    pub(super) fn declares(&self, urn: &str) -> bool {
        !self.update_plan["resourcePlans"][urn]["goal"].is_null()
    }

    /// The update plan's entry for each resource that the program had.
    pub(super) fn declared(&self) -> impl Iterator<Item = (&String, &Json)> {
        self.update_plan["resourcePlans"].as_object().into_iter().flatten().filter(|(urn, _)| self.declares(urn))
    }

    pub(super) fn plan_of(&mut self, urn: &str) -> &mut Json {
        &mut self.update_plan["resourcePlans"][urn]
    }

    pub(super) fn outputs(&self, secrets: &Secrets) -> Value {
        let root = self.declared().find(|(urn, _)| is_root(urn));
        secrets.guard(&root.map_or_else(Map::default, |(_, plan)| values::decode_map(&plan["state"])).into())
    }

    /// The update plan with every new value unknown. It binds the steps and holds no secret, and a program that works
    /// out another value each time, such as a timestamp, still meets it.
    pub(super) fn loose_plan(&self) -> Json {
        let mut resources = self.update_plan["resourcePlans"].clone();
        for plan in resources.as_object_mut().into_iter().flat_map(|all| all.values_mut()) {
            plan["state"] = Json::Null;
            for place in ["inputDiff/adds", "inputDiff/updates", "outputDiff/adds", "outputDiff/updates"] {
                let changed = plan.pointer_mut(&format!("/goal/{place}")).and_then(Json::as_object_mut);
                changed.into_iter().flat_map(|it| it.values_mut()).for_each(|value| *value = UNKNOWN.into());
            }
        }
        json!({"manifest": self.update_plan["manifest"], "resourcePlans": resources})
    }
}

/// `planned` is the update plan's difference of inputs, which alone tells that a secret has changed.
fn changes(event: &Json, planned: &Json, secrets: &Secrets) -> Vec<Change> {
    let attributes = |json| {
        let mut attributes = secrets.attributes(values::attributes(json));
        attributes.values_mut().for_each(|value| *value = values::masks_as_secrets(value));
        attributes
    };
    let (mut before, after) = (attributes(&event["old"]["inputs"]), attributes(&event["new"]["inputs"]));
    let differing = items(&event["diffs"]);
    // What a refresh has found is in the outputs, and not always in the inputs.
    for (name, found) in attributes(&event["old"]["outputs"]) {
        let named = differing.is_empty() || differing.iter().any(|it| *it == name);
        if named && after.get(&name).is_some_and(|wanted| before.get(&name) == Some(wanted) && !wanted.has_secret()) {
            before.insert(name, found);
        }
    }
    let mut changes = Change::between(&before, &after);
    for name in planned["updates"].as_object().into_iter().flat_map(|it| it.keys()) {
        if after.get(name).is_some_and(Value::has_secret) && !changes.iter().any(|change| change.touches(name)) {
            changes.push(Change::of(name, Value::secret(MASK), Value::secret(MASK)));
        }
    }
    changes
}

#[cfg(test)]
mod tests {
    use super::*;

    const URN: &str = "urn:pulumi:dev::shop::a:b:C::x";

    fn plan(events: &[Json], update_plan: Json) -> (Preview, Json) {
        let (preview, steps) = Preview::of(events, update_plan, &Deployment::default(), &Secrets::of("hunter2"));
        (preview, json!(steps))
    }

    #[test]
    fn the_three_events_of_a_replacement_are_one_step() {
        let event = |op: &str| json!({"op": op, "urn": URN, "keys": ["n"], "old": {"inputs": {"n": 1}}, "new": {"inputs": {"n": UNKNOWN}}});
        let (preview, steps) = plan(&["delete-replaced", "replace", "create-replacement"].map(event), json!({}));
        let expected = json!([{
            "name": "x", "type": "a:b:C", "action": "replace", "order": "delete-first", "possible": true,
            "changes": [{"path": "n", "before": 1, "after": {"$unknown": true}}],
            "notes": ["a change to `n` replaces it"],
        }]);
        assert_eq!(steps, expected);
        assert!(preview.total == 1 && preview.allowed.deletes.contains(URN));
    }

    #[test]
    fn a_changed_secret_and_a_drifted_output_are_changes_and_the_loose_plan_holds_no_value() {
        let inputs = json!({"key": MASK, "size": 1, "__provider": "code"});
        let old = json!({"inputs": inputs, "outputs": {"size": 2, "id": "i"}});
        let goal = json!({"inputDiff": {"updates": {"key": "hunter2"}}});
        let update_plan =
            json!({"config": {"a": "hunter2"}, "resourcePlans": {URN: {"goal": goal, "state": {"key": "hunter2"}}}});
        let (preview, steps) =
            plan(&[json!({"op": "update", "urn": URN, "old": old, "new": {"inputs": inputs}})], update_plan);
        let hidden = json!({"$secret": true});
        let expected =
            json!([{"path": "size", "before": 2, "after": 1}, {"path": "key", "before": hidden, "after": hidden}]);
        assert_eq!(steps[0]["changes"], expected);
        assert!(preview.allowed.deletes.is_empty() && !preview.loose_plan().to_string().contains("hunter2"));
    }
}
