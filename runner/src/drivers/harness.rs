//! Drives one provider as the engine does, in a temporary workspace.

use std::{fs, path::PathBuf, process::Command, sync::Arc};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value as Json;
use tempfile::TempDir;
use wirebay_library::{Change, Map, Sources, Value};

use super::common::settings::Settings;
use crate::{
    Ask, Binding, CallPurpose, Cancel, Context, Diff, Effect, Environment, Log, Object, Observation, Owner, Prior,
    Prompt, Provider, ProviderError, Records, contract::registry::Providers,
};

#[derive(Default)]
pub(super) struct Person {
    pub(super) answer: Mutex<Option<Value>>,
    pub(super) asked: Mutex<Vec<Prompt>>,
}

#[async_trait]
impl Ask for Person {
    async fn ask(&self, prompt: Prompt) -> Result<Option<Value>, ProviderError> {
        self.asked.lock().push(prompt);
        Ok(self.answer.lock().clone())
    }
}

struct NoRecords;

#[async_trait]
impl Records for NoRecords {
    fn namesakes(&self) -> Vec<Object> {
        Vec::new()
    }

    fn sources(&self, _: &str) -> Option<&Sources> {
        None
    }

    fn wires(&self) -> &[crate::Wire] {
        &[]
    }

    async fn checkpoint(&self, _: Object) -> Result<(), ProviderError> {
        Ok(())
    }
}

pub(super) struct Bench {
    pub(super) provider: Arc<dyn Provider>,
    pub(super) mark: &'static str,
    pub(super) cancel: Cancel,
    pub(super) person: Person,
    pub(super) logged: Arc<Mutex<Vec<String>>>,
    pub(super) statuses: Arc<Mutex<Vec<String>>>,
    environment: Environment,
    log: Log,
    status: Box<dyn Fn(&str) + Send + Sync>,
    workspace: TempDir,
}

#[derive(Debug)]
pub(super) struct Made {
    pub(super) settings: Map,
    pub(super) object: Object,
    pub(super) drift: Vec<Change>,
}

impl Made {
    pub(super) fn prior(&self) -> Prior<'_> {
        Prior {
            settings: &self.settings,
            binding: &Binding::BuiltIn,
            object: &self.object,
            drift: &self.drift,
            ignored: &[],
            unverified: false,
        }
    }

    pub(super) fn unverified(&self) -> Prior<'_> {
        Prior { unverified: true, ..self.prior() }
    }

    pub(super) fn text(&self, result: &str) -> &str {
        self.object.results.text(result).unwrap()
    }

    /// The names of the secret results.
    pub(super) fn secrets(&self) -> Vec<&str> {
        self.object.results.iter().filter(|(_, value)| value.has_secret()).map(|(name, _)| name.as_str()).collect()
    }
}

/// `coexist` and `certain`, if it is a replacement.
pub(super) fn replaces(diff: &Diff) -> Option<(bool, bool)> {
    if let Effect::Replace { coexist, certain, .. } = diff.effect { Some((coexist, certain)) } else { None }
}

/// Reads `{"$secret": VALUE}` and `{"$unknown": true}` as what they stand for.
fn marked(json: Json) -> Value {
    match json {
        Json::Object(map) if map.contains_key("$unknown") => Value::Unknown,
        Json::Object(map) if map.contains_key("$secret") => Value::secret(marked(map["$secret"].clone())),
        Json::Object(map) => map.into_iter().map(|(name, value)| (name, marked(value))).collect(),
        Json::Array(items) => items.into_iter().map(marked).collect(),
        scalar => scalar.into(),
    }
}

impl Bench {
    pub(super) fn new(resource_type: &str) -> Bench {
        let workspace = TempDir::new().unwrap();
        let variables = std::env::vars_os().filter(|(name, _)| name == "PATH").collect();
        let (logged, statuses) = (Arc::<Mutex<Vec<_>>>::default(), Arc::<Mutex<Vec<_>>>::default());
        let (log_sink, status_sink) = (logged.clone(), statuses.clone());
        Bench {
            provider: Providers::built_in().get(resource_type).unwrap().clone(),
            mark: "our-mark",
            cancel: Cancel::default(),
            person: Person::default(),
            environment: Environment { workspace: workspace.path().to_owned(), variables, ..Environment::default() },
            log: Log::new(move |line| log_sink.lock().push(line.text)),
            status: Box::new(move |text| status_sink.lock().push(text.to_owned())),
            logged,
            statuses,
            workspace,
        }
    }

    pub(super) fn with_variable(mut self, name: &str, value: &str) -> Bench {
        self.environment.variables.insert(name.into(), value.into());
        self
    }

    pub(super) fn cx(&self) -> Context<'_> {
        let Bench { environment, mark, log, cancel, person, status, .. } = self;
        Context {
            environment,
            resource: "thing",
            mark,
            binding: &Binding::BuiltIn,
            log,
            cancel,
            ask: person,
            status: &**status,
            purpose: CallPurpose::Apply,
            recover: false,
            run: "run",
            records: &NoRecords,
        }
    }

    pub(super) async fn check(&self, with: Json) -> Result<Map, ProviderError> {
        self.provider.check(&self.cx(), marked(with).as_map().unwrap().clone()).await
    }

    pub(super) async fn plan(&self, with: Json) -> Diff {
        self.provider.diff(&self.cx(), &self.check(with).await.unwrap(), None).await.unwrap()
    }

    pub(super) async fn diff(&self, with: Json, prior: Prior<'_>) -> Diff {
        self.provider.diff(&self.cx(), &self.check(with).await.unwrap(), Some(prior)).await.unwrap()
    }

    pub(super) async fn write(&self, with: Json, prior: Option<Prior<'_>>) -> Result<Made, ProviderError> {
        let settings = self.check(with).await?;
        assert_eq!(self.provider.check(&self.cx(), settings.clone()).await.as_ref(), Ok(&settings));
        let object = self.provider.reconcile(&self.cx(), &settings, prior).await.map_err(|failure| failure.error)?;
        Ok(Made { settings, object, drift: Vec::new() })
    }

    pub(super) async fn create(&self, with: Json) -> Made {
        self.write(with, None).await.unwrap()
    }

    /// Why it cannot be checked or created.
    pub(super) async fn refusal(&self, with: Json) -> String {
        self.write(with, None).await.unwrap_err().to_string()
    }

    /// Reads without a record. `None` if it is gone.
    pub(super) async fn look(&self, with: Json) -> Result<Option<Owner>, ProviderError> {
        match self.provider.read(&self.cx(), &self.check(with).await?, None).await? {
            Observation::Found { owner, .. } => Ok(Some(owner)),
            Observation::Gone => Ok(None),
            Observation::CannotLook => Err(ProviderError::Failed("cannot look".into())),
        }
    }

    pub(super) async fn refresh(&self, made: Made) -> Made {
        match self.provider.read(&self.cx(), &made.settings, Some(&made.object)).await.unwrap() {
            Observation::Found { object, drift, .. } => Made { object, drift, ..made },
            other => panic!("expected to find it, not {other:?}"),
        }
    }

    pub(super) async fn delete(&self, made: &Made) -> Result<(), ProviderError> {
        self.provider.delete(&self.cx(), &made.settings, Some(&made.object)).await
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.workspace.path().join(name)
    }

    pub(super) fn put(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    /// Runs a script in the workspace, which must succeed, and gives its trimmed output.
    pub(super) fn sh(&self, script: &str) -> String {
        let output = Command::new("sh").args(["-ec", script]).current_dir(&self.workspace).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }
}
