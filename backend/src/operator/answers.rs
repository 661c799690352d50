//! Args and secrets that a request gives in advance. They count only where a value is missing.

use std::{collections::BTreeMap, sync::Arc};

use indexmap::IndexMap;
use serde_json::json;
use wirebay_library::{Key, Map, SecretOrigin, Value, nearest};

use super::{ProjectOperator, situation::Situation};
use crate::{
    Error, ErrorCode,
    backends::secret::SecretChanges,
    planner::{Declared, Given, missing_args, with_args},
    wire::{OperationRequest, OperationType},
};

/// An answer to what could never be asked is a slip, and a default would silently take its place.
fn require_askable(declared: &Declared, request: &OperationRequest) -> Result<(), Error> {
    let refused = |message| Err(Error::new(ErrorCode::Refused, message));
    for (key, answers) in &request.answers {
        let Some(node) =
            declared.nearest(&key.as_str().into()).filter(|it| it.key.as_str() == key || it.is_unexpanded())
        else {
            let hint = nearest(key, declared.graph.nodes.keys().map(Key::as_str));
            return refused(format!("the answers name `{key}`, which the project does not have{hint}"));
        };
        let Some(component) = declared.library.get(&node.component).filter(|_| node.key.as_str() == key) else {
            continue;
        };
        let resources = component.definition.iter().flat_map(|it| it.resources()).map(|(name, _)| name);
        let args = component.args.keys().map(|name| format!("args.{name}"));
        let secrets = component.secrets.keys().map(|name| format!("secrets.{name}"));
        let known: Vec<_> =
            args.chain(secrets).chain(resources.flat_map(|it| [it.clone(), format!("adopt.{it}")])).collect();
        if let Some(name) = answers.keys().find(|name| !known.iter().any(|it| name.split('[').next() == Some(it))) {
            return refused(format!(
                "{key} asks nothing called `{name}`{}",
                nearest(name, known.iter().map(String::as_str))
            ));
        }
    }
    Ok(())
}

impl ProjectOperator {
    /// The situation as it will be once the answers are saved.
    pub(super) async fn with_answers(
        &self,
        situation: &Situation,
        request: &OperationRequest,
    ) -> Result<(Situation, Given), Error> {
        let (mut situation, mut advance) = (situation.clone(), Given::new());
        let (Ok(blueprint), Ok(secrets)) = (situation.blueprint.clone(), situation.secrets.clone()) else {
            return Ok((situation, advance));
        };
        if request.answers.is_empty() || matches!(request.kind, OperationType::Destroy | OperationType::Refresh) {
            return Ok((situation, advance));
        }
        let answer = |key: &Key, field: &str| request.answers.get(key.as_str())?.get(field);
        for node in situation.graph.nodes.values().filter(|node| node.parent.is_none()) {
            for field in missing_args(node).map(|name| format!("args.{name}")) {
                if let Some(value) = answer(&node.key, &field) {
                    advance.entry(node.key.clone()).or_default().insert(field, value.clone());
                }
            }
        }
        if !advance.is_empty() {
            let blueprint = Arc::new(with_args(&blueprint, &advance));
            situation.graph = self.evaluate(blueprint.clone(), situation.library.clone()).await?;
            situation.blueprint = Ok(blueprint);
        }
        let declared = situation.moved().declared;
        require_askable(&declared, request)?;
        let mut secrets = BTreeMap::clone(&secrets);
        for (_, origin) in declared.graph.nodes.values().flat_map(|node| declared.missing_secrets(node)) {
            let SecretOrigin::Instance { key, name, .. } = origin else { continue };
            let field = format!("secrets.{name}");
            let Some(value) = answer(key, &field) else { continue };
            let refused =
                || Error::new(ErrorCode::Refused, format!("the answer for `{field}` of {key} must be some text"));
            let text = value.as_text().filter(|text| !text.is_empty()).ok_or_else(refused)?;
            secrets.entry(key.clone()).or_default().insert(name.clone(), Value::secret(&*text));
            advance.entry(key.clone()).or_default().insert(field, value.clone());
        }
        situation.secrets = Ok(Arc::new(secrets));
        Ok((situation, advance))
    }

    /// Keeps args in the blueprint, and secrets with the others.
    pub(super) async fn save(&self, given: Given) -> Result<(), Error> {
        let (mut secrets, mut args) = (SecretChanges::new(), IndexMap::<_, Map>::new());
        for (key, (field, value)) in given.iter().flat_map(|(key, answers)| answers.iter().map(move |it| (key, it))) {
            if let Some(name) = field.strip_prefix("args.") {
                args.entry(key.to_string()).or_default().insert(name.to_owned(), value.clone());
            } else if let Some(name) = field.strip_prefix("secrets.") {
                secrets.entry(key.clone()).or_default().insert(name.to_owned(), value.as_text().map(Into::into));
            }
        }
        if !secrets.is_empty() {
            self.services.secrets.set(&self.name, secrets).await?;
        }
        let patches: IndexMap<_, _> = args.into_iter().map(|(id, args)| (id, Some(json!({ "args": args })))).collect();
        if patches.is_empty() { self.sync().await.map(drop) } else { self.edit_instances(patches).await.map(drop) }
    }
}
