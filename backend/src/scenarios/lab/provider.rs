//! `fake.object`: a resource type whose objects live in memory. Like a shell command, it has no identity and writes no mark.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use wirebay_library::{Attribute, Change, Hasher, Map, ResourceType, Value};
use wirebay_runner::{
    Context, Diff, Effect, Failure, Object, ObjectKind, Observation, Owner, Prior, Provider, ProviderError, Providers,
};

/// The file in the workspace that holds the password which the fake accepts.
pub(in crate::scenarios) const PASSWORD_FILE: &str = "password";

const fn attribute(name: &'static str) -> Attribute {
    Attribute { name, required: false, literal: false }
}

const ATTRIBUTES: [Attribute; 8] = [
    attribute("name"),
    // Its one result, and all that a read sees. The name by default.
    attribute("output"),
    attribute("content"),
    // The output of the object that it lives in, and whose delete takes it along.
    attribute("parent"),
    attribute("mustBeEmpty"),
    // If set, every call signs in with it.
    attribute("password"),
    attribute("readable"),
    // Without it, every change is a replacement.
    attribute("updatable"),
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(in crate::scenarios) struct FakeObject {
    pub output: String,
    pub content: String,
    pub parent: String,
}

#[derive(Default)]
pub(super) struct FakeCloud {
    pub objects: BTreeMap<String, FakeObject>,
    /// Each write that was asked for, as in `create a`, whether or not it succeeded.
    pub writes: Vec<String>,
    /// Each verb with the name of the object for which it misbehaves.
    pub faults: BTreeSet<(&'static str, String)>,
}

impl FakeCloud {
    fn has_fault(&self, verb: &'static str, name: &str) -> bool {
        self.faults.contains(&(verb, name.to_owned()))
    }

    fn remove_with_children(&mut self, name: &str) {
        let Some(removed) = self.objects.remove(name) else { return };
        self.children_of(&removed).iter().for_each(|child| self.remove_with_children(child));
    }

    fn children_of(&self, parent: &FakeObject) -> Vec<String> {
        self.objects.iter().filter(|(_, it)| it.parent == parent.output).map(|(name, _)| name.clone()).collect()
    }
}

pub(super) fn providers(cloud: &Arc<Mutex<FakeCloud>>) -> Providers {
    let resource_type = ResourceType { name: "fake.object", attributes: &ATTRIBUTES, results: &["output"], verbs: &[] };
    Providers::built_in().with(resource_type, FakeProvider(cloud.clone()))
}

struct FakeProvider(Arc<Mutex<FakeCloud>>);

fn text(settings: &Map, name: &str) -> String {
    settings.get(name).and_then(Value::as_text).unwrap_or_default().into_owned()
}

fn is_set(settings: &Map, name: &str) -> bool {
    settings.get(name).and_then(Value::as_bool) == Some(true)
}

fn with_output(settings: &Map, output: Value) -> Object {
    let output = output.secret_if(settings.values().any(Value::has_secret));
    Object { results: Map::from_iter([("output".to_owned(), output)]), ..Object::default() }
}

fn failure(cx: &Context<'_>, cause: String) -> ProviderError {
    cx.log.line(&cause);
    ProviderError::Failed(cause)
}

impl FakeProvider {
    /// Starts a call, and returns the name of its object.
    fn begin(&self, cx: &Context<'_>, verb: &'static str, settings: &Map) -> Result<String, ProviderError> {
        let (name, mut cloud) = (text(settings, "name"), self.0.lock());
        if verb != "read" {
            cloud.writes.push(format!("{verb} {name}"));
        }
        if let Some(password) = settings.get("password") {
            cx.log.conceal(password);
            let password = text(settings, "password");
            cx.log.line(&format!("signing in to {name} with {password}"));
            if std::fs::read_to_string(cx.environment.workspace.join(PASSWORD_FILE)).ok() != Some(password) {
                return Err(failure(cx, "the password is wrong".to_owned()));
            }
        }
        if cloud.has_fault(verb, &name) { Err(failure(cx, "told to fail".to_owned())) } else { Ok(name) }
    }

    fn is_held(&self, name: &str) -> bool {
        self.0.lock().has_fault("hold", name)
    }
}

#[async_trait]
impl Provider for FakeProvider {
    fn nature(&self) -> ObjectKind {
        ObjectKind::External
    }

    fn can_verify(&self) -> bool {
        false
    }

    async fn check(&self, _cx: &Context<'_>, with: Map) -> Result<Map, ProviderError> {
        Ok(with)
    }

    fn is_unreadable(&self, settings: &Map) -> bool {
        !is_set(settings, "readable")
    }

    fn likeness(&self, settings: &Map) -> Option<String> {
        let all = Value::from(settings.clone()).revealed();
        (is_set(settings, "readable") && !all.has_unknown()).then(|| Hasher::default().value(&all).finish().to_string())
    }

    async fn read(
        &self,
        cx: &Context<'_>,
        settings: &Map,
        recorded: Option<&Object>,
    ) -> Result<Observation, ProviderError> {
        if self.is_unreadable(settings) || settings.values().any(Value::has_unknown) {
            return Ok(Observation::CannotLook);
        }
        let name = self.begin(cx, "read", settings)?;
        let Some(FakeObject { output, .. }) = self.0.lock().objects.get(&name).cloned() else {
            return Ok(Observation::Gone);
        };
        let owner = if output.contains(cx.mark) { Owner::Us } else { Owner::Unmarked };
        let found = with_output(settings, output.into());
        let after = &found.results["output"];
        let before = recorded.map(|it| &it.results["output"]).filter(|before| before.exposed() != after.exposed());
        let drift = before.map(|before| Change::of("output", before.clone(), after.clone())).into_iter().collect();
        Ok(Observation::Found { object: recorded.cloned().unwrap_or(found), owner, drift })
    }

    async fn diff(&self, _cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Diff, ProviderError> {
        let changes = Change::between(prior.map_or(&Map::default(), |prior| prior.settings), desired);
        let effect = match prior {
            None => Effect::Write,
            Some(prior) if changes.is_empty() && prior.drift.is_empty() => {
                if prior.unverified && is_set(desired, "updatable") { Effect::Write } else { Effect::Keep }
            }
            Some(_) if is_set(desired, "updatable") => Effect::Write,
            Some(prior) => {
                let certain = !prior.drift.is_empty() || changes.iter().any(|change| !change.after.has_unknown());
                Effect::Replace { because: "it cannot be updated".to_owned(), coexist: false, certain }
            }
        };
        let results = match prior.filter(|_| effect == Effect::Keep) {
            Some(prior) => prior.object.results.clone(),
            None => with_output(desired, Value::Unknown).results,
        };
        Ok(Diff { effect, changes, results, ..Diff::default() })
    }

    async fn reconcile(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Object, Failure> {
        let name = self.begin(cx, if prior.is_some() { "update" } else { "create" }, desired)?;
        let output = if desired.contains_key("output") { text(desired, "output") } else { name.clone() };
        let object =
            FakeObject { output: output.clone(), content: text(desired, "content"), parent: text(desired, "parent") };
        self.0.lock().objects.insert(name.clone(), object);
        if self.0.lock().has_fault("finish", &name) {
            return Err(failure(cx, "told to fail halfway".to_owned()).into());
        }
        while self.is_held(&name) {
            tokio::select! {
                () = cx.cancel.killed() => return Err(ProviderError::Cancelled.into()),
                () = tokio::time::sleep(Duration::from_secs(1)) => {}
            }
        }
        Ok(with_output(desired, output.into()))
    }

    async fn delete(&self, cx: &Context<'_>, settings: &Map, _: Option<&Object>) -> Result<(), ProviderError> {
        let name = self.begin(cx, "delete", settings)?;
        let mut cloud = self.0.lock();
        let has_children = cloud.objects.get(&name).is_some_and(|it| !cloud.children_of(it).is_empty());
        if has_children && is_set(settings, "mustBeEmpty") {
            return Err(failure(cx, format!("{name} is not empty")));
        }
        cloud.remove_with_children(&name);
        if cloud.has_fault("wipe", &name) {
            cloud.objects.clear();
        }
        Ok(())
    }
}
