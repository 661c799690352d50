//! A stack's state, and what Wirebay keeps of it.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use wirebay_library::{Map, Value};

use super::{items, secrets::Secrets, text, values};
use crate::{Part, contract::tool::Checkpoint};

/// The `deployment` of a checkpoint or an export.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Deployment {
    pub version: Option<u64>,
    #[serde(default, rename = "deployment")]
    pub body: Json,
    /// The features of the state format, which Pulumi needs back unchanged.
    #[serde(default, skip_serializing_if = "Json::is_null")]
    features: Json,
}

/// An operation that began, and whose end the tool never saw.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct PendingOperation {
    pub urn: String,
    /// `creating`, `updating` or `deleting`.
    pub kind: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Record {
    /// The name that Wirebay gave the stack. A stack of the program's own has none, and its deployment is not kept.
    pub stack: Option<String>,
    pub deployment: Deployment,
    /// Taken out of the deployment, so that the tool can go on. They are named until an apply succeeds.
    pub unsettled: Vec<PendingOperation>,
    /// Every secret that the program was given since an apply last succeeded. Parts of an old secret may still name resources.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub secrets: BTreeSet<String>,
    /// The URNs of resources that a preview has missed twice in a row.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unforeseeable: BTreeSet<String>,
}

/// Each resource goes by its own name, with its type where two share one, and with no secret in it.
#[derive(Clone)]
pub(super) struct Names {
    by_urn: HashMap<String, String>,
    secrets: Secrets,
}

/// `urn:pulumi:STACK::PROJECT::PARENT$TYPE::NAME` gives `PARENT$TYPE` and `NAME`.
fn split(urn: &str) -> (&str, &str) {
    let mut pieces = urn.splitn(4, "::").skip(2);
    pieces.next().zip(pieces.next()).unwrap_or(("", urn))
}

pub(super) fn type_of(urn: &str) -> &str {
    split(urn).0.rsplit('$').next().unwrap_or_default()
}

pub(super) fn is_root(urn: &str) -> bool {
    split(urn).0 == "pulumi:pulumi:Stack"
}

pub(super) fn is_provider(urn: &str) -> bool {
    type_of(urn).starts_with("pulumi:providers:")
}

/// Whether the program declared it.
pub(super) fn is_listed(urn: &str) -> bool {
    let name = split(urn).1;
    let is_default = is_provider(urn) && (name == "default" || name.starts_with("default_"));
    !(urn.is_empty() || is_root(urn) || is_default)
}

impl Names {
    pub(super) fn of(&self, urn: &str) -> String {
        self.by_urn.get(urn).cloned().unwrap_or_else(|| self.secrets.name(split(urn).1))
    }

    /// An object that has been replaced and is still to be deleted shares its URN with its successor.
    pub(super) fn of_state(&self, state: &Json) -> String {
        let name = self.of(text(&state["urn"]));
        let id = || self.secrets.name(text(&state["id"]));
        if state["delete"] == true { format!("{name} (replaced, {})", id()) } else { name }
    }
}

impl Deployment {
    pub(super) fn resources(&self) -> &[Json] {
        items(&self.body["resources"])
    }

    pub(super) fn has(&self, urn: &str) -> bool {
        self.resources().iter().any(|it| it["urn"] == urn)
    }

    /// Only the program can run delete hooks. A version of the tool that records any has `--run-program`.
    pub(super) fn has_delete_hooks(&self) -> bool {
        let has_one =
            |state: &Json| ["BeforeDelete", "AfterDelete"].iter().any(|it| !state["resourceHooks"][it].is_null());
        self.resources().iter().any(has_one)
    }

    /// Nothing has been run on it since `pulumi stack init`, which leaves the time at Go's zero.
    pub(super) fn is_blank(&self) -> bool {
        let time = text(&self.body["manifest"]["time"]);
        self.resources().is_empty() && (time.is_empty() || time.starts_with("0001-"))
    }

    pub(super) fn has_pending(&self) -> bool {
        !items(&self.body["pending_operations"]).is_empty()
    }

    pub(super) fn pending(&self) -> impl Iterator<Item = (PendingOperation, &Json)> {
        items(&self.body["pending_operations"]).iter().map(|it| (PendingOperation::of(it), &it["resource"]))
    }

    pub(super) fn retain_pending(&mut self, checkpoint: impl Fn(&PendingOperation) -> bool) {
        if let Some(Json::Array(operations)) = self.body.get_mut("pending_operations") {
            operations.retain(|it| checkpoint(&PendingOperation::of(it)));
        }
    }

    pub(super) fn names<'a>(&'a self, more: impl IntoIterator<Item = &'a str>, secrets: &Secrets) -> Names {
        let own: BTreeSet<_> = self.resources().iter().map(|it| text(&it["urn"])).collect();
        let more: BTreeSet<_> = more.into_iter().collect();
        let urns: Vec<_> = own.iter().chain(more.difference(&own)).copied().filter(|urn| is_listed(urn)).collect();
        let (mut sharers, mut namesakes, mut by_urn) = (HashMap::new(), HashMap::new(), HashMap::new());
        urns.iter().for_each(|urn| *sharers.entry(split(urn).1).or_insert(0) += 1);
        for urn in urns {
            let (types, name) = split(urn);
            let shown =
                if sharers[name] > 1 { format!("{} ({types})", secrets.name(name)) } else { secrets.name(name) };
            // Masks can make names alike.
            let count = *namesakes.entry(shown.clone()).and_modify(|count| *count += 1).or_insert(1);
            by_urn.insert(urn.to_owned(), if count > 1 { format!("{shown} ({count})") } else { shown });
        }
        Names { by_urn, secrets: secrets.clone() }
    }

    pub(super) fn outputs(&self, secrets: &Secrets) -> Value {
        let root = self.resources().iter().find(|it| is_root(text(&it["urn"])));
        secrets.guard(&root.map_or_else(Map::default, |root| values::decode_map(&root["outputs"])).into())
    }
}

impl PendingOperation {
    fn of(operation: &Json) -> PendingOperation {
        PendingOperation {
            urn: text(&operation["resource"]["urn"]).to_owned(),
            kind: text(&operation["type"]).to_owned(),
        }
    }

    fn doubt(&self) -> Option<&'static str> {
        match self.kind.as_str() {
            "creating" => Some("its create was interrupted, so an object may exist that the stack does not know"),
            "updating" => Some("its update was interrupted, so it may be partly changed"),
            "deleting" => Some("its delete was interrupted, so it may be gone"),
            _ => None,
        }
    }
}

impl Record {
    pub(super) fn read(state: &Value) -> Result<Record, String> {
        if state.is_null() {
            return Ok(Record::default());
        }
        let record = state.as_str().and_then(|text| serde_json::from_str::<Record>(text).ok());
        let mut record = record.ok_or("the stack's recorded state cannot be read; `wirebay state check` tells more")?;
        record.take_pending();
        Ok(record)
    }

    pub(super) fn take_pending(&mut self) {
        self.unsettled = self.doubts();
        self.deployment.retain_pending(|_| false);
    }

    fn doubts(&self) -> Vec<PendingOperation> {
        let pending = self.deployment.pending().map(|(it, _)| it).filter(|it| !self.unsettled.contains(it));
        self.unsettled.iter().cloned().chain(pending).filter(|it| it.doubt().is_some() && is_listed(&it.urn)).collect()
    }

    pub(super) fn parts(&self, secrets: &Secrets) -> Vec<Part> {
        let doubts = self.doubts();
        let names = self.deployment.names(doubts.iter().map(|it| it.urn.as_str()), secrets);
        let part = |state: &Json| {
            let mut results = secrets.attributes(values::attributes(&state["outputs"]));
            if let Some(id) = state["id"].as_str() {
                results.entry("id".to_owned()).or_insert(id.into());
            }
            Part { name: names.of_state(state), part_type: text(&state["type"]).to_owned(), results, doubt: None }
        };
        let listed = self.deployment.resources().iter().filter(|it| is_listed(text(&it["urn"])));
        let mut parts: Vec<_> = listed.map(part).collect();
        for pending in &doubts {
            let (name, doubt) = (names.of(&pending.urn), pending.doubt().map(str::to_owned));
            match parts.iter_mut().find(|part| part.name == name) {
                Some(part) if part.doubt.is_none() || pending.kind == "creating" => part.doubt = doubt,
                None if pending.kind == "creating" => {
                    parts.push(Part { name, part_type: type_of(&pending.urn).to_owned(), doubt, ..Part::default() });
                }
                _ => {}
            }
        }
        parts
    }

    pub(super) fn kept(&self, secrets: &Secrets) -> Checkpoint {
        // As text, since a deployment may nest deeper than a value can.
        let state = match self.stack {
            Some(_) => json!(self),
            None => json!(Record { deployment: Deployment::default(), ..self.clone() }),
        };
        Checkpoint { state: state.to_string().into(), parts: self.parts(secrets) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn urn(rest: &str) -> String {
        format!("urn:pulumi:dev::shop::{rest}")
    }

    fn record(stack: Option<&str>, body: Json) -> Record {
        let deployment = Deployment { body, ..Deployment::default() };
        Record { stack: stack.map(str::to_owned), deployment, ..Record::default() }
    }

    #[test]
    fn parts_have_unique_names_and_leave_out_what_the_program_did_not_declare() {
        let urns =
            ["pulumi:pulumi:Stack::s", "pulumi:providers:a::default_1_0", "a:b:C::x", "a:b:D$a:b:C::x", "a:b:C::y::z"];
        let mut resources = urns.map(|it| json!({"urn": urn(it)})).to_vec();
        resources.push(json!({"urn": urn("a:b:C::y::z"), "id": "old", "delete": true}));
        let names: Vec<_> = record(None, json!({"resources": resources}))
            .parts(&Secrets::of("hunter2"))
            .into_iter()
            .map(|it| it.name)
            .collect();
        assert_eq!(names, ["x (a:b:C)", "x (a:b:D$a:b:C)", "y::z", "y::z (replaced, old)"]);
    }

    #[test]
    fn a_pending_create_leaves_the_deployment_and_stays_a_doubt() {
        let body = json!({"pending_operations": [{"type": "creating", "resource": {"urn": urn("a:b:C::x")}}]});
        let secrets = Secrets::of("hunter2");
        let kept = record(Some("dev"), body).kept(&secrets);
        assert!(kept.parts[0].doubt.as_ref().unwrap().contains("may exist"));
        let next = Record::read(&kept.state).unwrap();
        assert!(!next.deployment.has_pending());
        assert_eq!(Record::read(&next.kept(&secrets).state).unwrap().parts(&secrets), kept.parts);
    }
}
