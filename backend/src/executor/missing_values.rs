//! Values that a unit lacks when its update step starts: generated secrets, and what has to be asked for.

use std::{borrow::Cow, sync::Arc};

use serde_json::json;
use tokio::sync::OnceCell;
use wirebay_library::{ArgSpec, Key, Node, ProblemKind, Schema, SecretOrigin, SecretSpec, Unit, Value};
use wirebay_runner::{Choice, End, Mode, Progress, Prompt, PromptKind, ProviderError, SecretHome, random_text};

use super::Run;
use crate::{
    model::Status,
    planner::{missing_args, with_args},
};

pub(super) type Asked = Arc<OnceCell<Result<(), ProviderError>>>;

impl Run {
    /// An answer given in advance, or else by whoever is watching. `None` if there is nobody to ask.
    pub(super) async fn ask(&self, key: &Key, prompt: Prompt) -> Result<Option<Value>, ProviderError> {
        if let Some(answer) = self.request.answers.get(key.as_str()).and_then(|answers| answers.get(&prompt.name)) {
            let refused =
                |cause| ProviderError::Failed(format!("the answer given for `{}` is refused: {cause}", prompt.name));
            return prompt.read(answer).map(Some).map_err(refused);
        }
        match self.observer.as_ref().filter(|_| self.request.options.ask) {
            Some(observer) => observer.ask(key, prompt, &self.cancel).await.map(Some),
            None => Ok(None),
        }
    }

    /// Asks for a unit's missing args and secrets, and generates secrets. In a preview those values stay unknown.
    pub(super) async fn supply_missing_values<'a>(&self, node: &Node, unit: &'a Unit) -> Result<Cow<'a, Unit>, End> {
        if self.mode != Mode::Apply {
            return Ok(Cow::Borrowed(unit));
        }
        self.ask_for_missing(node).await.map_err(|error| match error {
            ProviderError::Cancelled => End::Cancelled,
            error => End::Failed(error.to_string()),
        })?;
        self.generate(unit);
        self.with_answered_files(node, unit)
    }

    /// An answered arg may name files, which the definition from the launch lacks, so the unit is expanded again.
    fn with_answered_files<'a>(&self, node: &Node, unit: &'a Unit) -> Result<Cow<'a, Unit>, End> {
        if !missing_args(node).filter_map(|name| unit.component.args.get(name)).any(ArgSpec::names_files) {
            return Ok(Cow::Borrowed(unit));
        }
        let blueprint = with_args(&self.declared.blueprint, &self.given.lock());
        let graph = self.library.evaluate(&self.owner_scope.project, &blueprint, &self.declared.library);
        let mut problems = graph.nodes.get(&node.key).into_iter().flat_map(|node| &node.problems);
        if let Some(problem) = problems.find(|problem| problem.kind == ProblemKind::BadArg) {
            return Err(End::Failed(problem.message.clone()));
        }
        let definition = graph.unit(&node.key).unwrap_or(unit).definition.clone();
        Ok(Cow::Owned(Unit { definition, ..unit.clone() }))
    }

    pub(super) async fn ask_for_missing(&self, node: &Node) -> Result<(), ProviderError> {
        let component = self.declared.library.get(&node.component);
        let specs = missing_args(node).filter_map(|name| component?.args.get_key_value(name));
        let mut prompts: Vec<_> =
            specs.map(|(name, spec)| (&node.key, Ok(arg_prompt(&node.key, name, spec)))).collect();
        prompts.extend(self.declared.missing_secrets(node).filter_map(|(_, origin)| match origin {
            SecretOrigin::Instance { key, name, spec } => Some((key, secret_prompt(key, name, spec))),
            SecretOrigin::Env { .. } => None,
        }));
        if !prompts.is_empty() && node.unit().is_some() {
            self.begin(&node.key, Status::Updating);
            let waiting = || Progress::Message(Some("it waits for an answer".to_owned()));
            self.observer.iter().for_each(|observer| observer.progress(&node.key, waiting()));
        }
        for (key, prompt) in prompts {
            self.ask_once(key, prompt.map_err(ProviderError::Failed)?).await?;
        }
        Ok(())
    }

    async fn ask_once(&self, key: &Key, prompt: Prompt) -> Result<(), ProviderError> {
        let field = prompt.name.clone();
        let asked = self.asked.lock().entry((key.clone(), field.clone())).or_default().clone();
        let ask = || async {
            let nobody = || ProviderError::Failed(format!("{key} lacks `{field}`, and there is nobody to ask"));
            let answer = self.ask(key, prompt).await?.ok_or_else(nobody)?;
            if let Some(observer) = &self.observer {
                let unsaved =
                    |error| ProviderError::Failed(format!("the answer for `{field}` cannot be saved: {error}"));
                observer.save(key, &field, &answer).await.map_err(unsaved)?;
            }
            self.given.lock().entry(key.clone()).or_default().insert(field.clone(), answer);
            // The instance's deployments are to have the answer too.
            let answered = with_args(&self.declared.blueprint, &self.given.lock());
            if let Some(instance) = answered.instances.get(key.as_str()) {
                self.writer.pending().ledger.keep_instance(instance);
            }
            Ok(())
        };
        asked.get_or_init(ask).await.clone()
    }

    /// Generates the unit's secrets. They are committed with its first journal entry, before any provider uses them.
    fn generate(&self, unit: &Unit) {
        for origin in unit.secrets.values() {
            let SecretOrigin::Instance { key, name, spec: SecretSpec { generate: Some(generate), .. } } = origin else {
                continue;
            };
            let is_set =
                self.declared.secret_at(&SecretHome::Instance { key: key.clone(), name: name.clone() }).is_some();
            let ledger = &mut self.writer.pending().ledger;
            if !is_set && ledger.generated(key, name).is_none() {
                ledger.set_generated(key, name, Value::secret(random_text(generate.length)));
            }
        }
    }
}

fn arg_prompt(key: &Key, name: &str, spec: &ArgSpec) -> Prompt {
    let source = spec.schema.source();
    let (kind, listed) = match (&source["enum"], &source["items"]["enum"]) {
        (serde_json::Value::Array(listed), _) => (PromptKind::Select, &listed[..]),
        (_, serde_json::Value::Array(listed)) => (PromptKind::Multiselect, &listed[..]),
        _ if source["type"] == "boolean" => (PromptKind::Confirm, &[][..]),
        _ => (PromptKind::Text, &[][..]),
    };
    let choice = |json: &serde_json::Value| {
        let value = Value::from(json.clone());
        Choice { label: value.as_text().map_or_else(|| value.to_string(), Into::into), value }
    };
    Prompt {
        name: format!("args.{name}"),
        kind,
        message: format!("{} for {key}", source["title"].as_str().unwrap_or(name)),
        description: source["description"].as_str().map(str::to_owned),
        schema: spec.schema.clone(),
        default: None,
        choices: listed.iter().map(choice).collect(),
    }
}

fn secret_prompt(key: &Key, name: &str, spec: &SecretSpec) -> Result<Prompt, String> {
    Ok(Prompt {
        name: format!("secrets.{name}"),
        kind: PromptKind::Secret,
        message: format!("{} for {key}", spec.title.as_deref().unwrap_or(name)),
        description: spec.description.clone(),
        schema: Schema::new(json!({"type": "string", "minLength": 1}))?,
        default: None,
        choices: Vec::new(),
    })
}
