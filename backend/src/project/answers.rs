//! Args and secrets that a request gives in advance. They fill in the values that are missing.

use std::{collections::BTreeMap, sync::Arc};

use indexmap::IndexMap;
use serde_json::json;
use wirebay_library::{Key, Map, SecretOrigin, Value};

use super::{
    ProjectOperator,
    snapshot::{MovedSnapshot, ProjectSnapshot},
    unused_answers::AnswerCheck,
};
use crate::{
    Error, ErrorCode,
    model::{OperationRequest, OperationType},
    planner::{Answers, missing_args, with_args},
    ports::secret::SecretChanges,
};

impl ProjectOperator {
    /// The snapshot as it will be once the answers are saved, and the answers that fill in a missing value.
    pub(super) async fn with_answers(
        &self,
        snapshot: &ProjectSnapshot,
        request: &OperationRequest,
    ) -> Result<(ProjectSnapshot, Answers), Error> {
        let (mut snapshot, mut advance_answers) = (snapshot.clone(), Answers::new());
        if request.answers.is_empty() {
            return Ok((snapshot, advance_answers));
        }
        let (blueprint, secrets) = (snapshot.blueprint.clone()?, snapshot.secrets.clone()?);
        let asks = !matches!(request.kind, OperationType::Destroy | OperationType::Refresh);
        let answer = |key: &Key, field: &str| request.answers.get(key.as_str())?.get(field).filter(|_| asks);
        for node in snapshot.graph.nodes.values().filter(|node| node.parent.is_none()) {
            for field in missing_args(node).map(|name| format!("args.{name}")) {
                if let Some(value) = answer(&node.key, &field) {
                    advance_answers.entry(node.key.clone()).or_default().insert(field, value.clone());
                }
            }
        }
        if !advance_answers.is_empty() {
            let blueprint = Arc::new(with_args(&blueprint, &advance_answers));
            snapshot.graph = self.evaluate(blueprint.clone(), snapshot.library.clone()).await?;
            snapshot.blueprint = Ok(blueprint);
        }
        let declared = snapshot.moved().declared;
        let mut secrets = BTreeMap::clone(&secrets);
        for (_, origin) in declared.graph.nodes.values().flat_map(|node| declared.missing_secrets(node)) {
            let SecretOrigin::Instance { key, name, .. } = origin else { continue };
            let field = format!("secrets.{name}");
            let Some(value) = answer(key, &field) else { continue };
            let refused =
                || Error::new(ErrorCode::Refused, format!("the answer for `{field}` of {key} must be some text"));
            let text = value.as_text().filter(|text| !text.is_empty()).ok_or_else(refused)?;
            secrets.entry(key.clone()).or_default().insert(name.clone(), Value::secret(&*text));
            advance_answers.entry(key.clone()).or_default().insert(field, value.clone());
        }
        snapshot.secrets = Ok(Arc::new(secrets));
        let MovedSnapshot { declared, ledger, .. } = snapshot.moved();
        AnswerCheck { declared: &declared, ledger: &ledger, request, taken: &advance_answers }.run()?;
        Ok((snapshot, advance_answers))
    }

    /// Saves answered args in the blueprint, and answered secrets in the secret backend.
    pub(super) async fn save(&self, given: Answers) -> Result<(), Error> {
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
