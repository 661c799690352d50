//! Args and secrets that a request gives in advance. They count only where a value is missing.

use std::{collections::BTreeMap, sync::Arc};

use indexmap::IndexMap;
use serde_json::json;
use wirebay_library::{Blueprint, Key, Map, ProblemKind, SecretOrigin, Value};

use super::{ProjectOperator, situation::Situation};
use crate::{
    Error, ErrorCode,
    backends::secret::SecretChanges,
    wire::{OperationRequest, OperationType},
};

#[derive(Default)]
pub(super) struct Advance {
    args: BTreeMap<Key, Map>,
    secrets: SecretChanges,
}

impl Advance {
    pub(super) fn of(key: &Key, field: &str, value: &Value) -> Advance {
        let mut advance = Advance::default();
        advance.add(key, field, value);
        advance
    }

    fn add(&mut self, key: &Key, field: &str, value: &Value) {
        if let Some(name) = field.strip_prefix("args.") {
            self.args.entry(key.clone()).or_default().insert(name.to_owned(), value.clone());
        } else if let Some(name) = field.strip_prefix("secrets.") {
            self.secrets.entry(key.clone()).or_default().insert(name.to_owned(), value.as_text().map(Into::into));
        }
    }
}

impl ProjectOperator {
    /// The situation as it will be once the answers are saved.
    pub(super) async fn with_answers(
        &self,
        situation: &Situation,
        request: &OperationRequest,
    ) -> Result<(Situation, Advance), Error> {
        let (mut situation, mut advance) = (situation.clone(), Advance::default());
        let (Ok(blueprint), Ok(secrets)) = (situation.blueprint.clone(), situation.secrets.clone()) else {
            return Ok((situation, advance));
        };
        if request.answers.is_empty() || matches!(request.kind, OperationType::Destroy | OperationType::Refresh) {
            return Ok((situation, advance));
        }
        let answer = |key: &Key, field: &str| request.answers.get(key.as_str())?.get(field);
        for node in situation.graph.nodes.values().filter(|node| node.parent.is_none()) {
            let missing = node.problems.iter().filter(|problem| problem.kind == ProblemKind::MissingArg);
            for field in missing.filter_map(|problem| problem.field.as_deref()) {
                answer(&node.key, field).into_iter().for_each(|value| advance.add(&node.key, field, value));
            }
        }
        if !advance.args.is_empty() {
            let mut blueprint = Blueprint::clone(&blueprint);
            for (key, args) in &advance.args {
                blueprint.instances.get_mut(key.as_str()).into_iter().for_each(|it| it.args.extend(args.clone()));
            }
            situation.graph = self.evaluate(Arc::new(blueprint), situation.library.clone()).await?;
        }
        let declared = situation.moved().declared;
        let mut secrets = BTreeMap::clone(&secrets);
        for (_, origin) in declared.graph.nodes.values().flat_map(|node| declared.missing_secrets(node)) {
            let SecretOrigin::Instance { key, name, .. } = origin else { continue };
            let field = format!("secrets.{name}");
            let Some(value) = answer(key, &field) else { continue };
            let refused =
                || Error::new(ErrorCode::Refused, format!("the answer for `{field}` of {key} must be some text"));
            let text = value.as_text().filter(|text| !text.is_empty()).ok_or_else(refused)?;
            secrets.entry(key.clone()).or_default().insert(name.clone(), Value::secret(&*text));
            advance.add(key, &field, value);
        }
        situation.secrets = Ok(Arc::new(secrets));
        Ok((situation, advance))
    }

    pub(super) async fn save(&self, advance: Advance) -> Result<(), Error> {
        if !advance.secrets.is_empty() {
            self.services.secrets.set(&self.name, advance.secrets).await?;
        }
        let patches = advance.args.into_iter().map(|(key, args)| (key.to_string(), Some(json!({ "args": args }))));
        let patches: IndexMap<_, _> = patches.collect();
        if patches.is_empty() { self.sync().await.map(drop) } else { self.edit_instances(patches).await.map(drop) }
    }
}
