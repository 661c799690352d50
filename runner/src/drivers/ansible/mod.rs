//! `ansible.playbook`: one playbook over the servers that are wired to it.

mod check_mode;
mod inputs;
mod inventory;
mod machine_locks;
mod report;
mod rerun_reasons;
mod run;
mod unused_vars;
mod work_dir;
mod working_copy;

use async_trait::async_trait;
use jiff::Timestamp;
use wirebay_library::{Hasher, Map, ResourceType, Value};

use self::run::Mode;
use super::{
    common::{
        compare,
        settings::{Check, Reading, Settings, boolean, duration, keeping_marks, label, list, optional, required, text},
        unstarted::not_started,
    },
    object,
    ssh::{
        location::{self, ServerLocation},
        server::Server,
    },
};
use crate::{
    CallPurpose, Context, Diff, Effect, Failure, Object, ObjectKind, Observation, Owner, Prior, Provider,
    ProviderError, contract::registry::Providers,
};

pub(super) fn add(providers: Providers) -> Providers {
    providers.with(Playbook::TYPE, Playbook)
}

struct Playbook;

impl Playbook {
    const TYPE: ResourceType = ResourceType {
        name: "ansible.playbook",
        attributes: &[
            required("playbook"),
            required("files"),
            required("servers"),
            optional("include"),
            optional("inventory"),
            optional("inventoryFiles"),
            optional("vars"),
            optional("secretVars"),
            optional("groups"),
            optional("become"),
            optional("becomePassword"),
            optional("vaultPassword"),
            optional("tags"),
            optional("skipTags"),
            optional("timeout"),
            optional("check"),
            optional("unguardedCheck"),
        ],
        results: &["digest", "appliedAt", "summary"],
        verbs: &[],
    };
}

fn variables(value: &Value) -> Reading {
    value.as_map().map(|_| value.clone()).ok_or_else(|| "a map of names to values".into())
}

/// A list of names, sorted because their order has no meaning.
fn names(value: &Value) -> Reading {
    if value.as_list().is_some_and(<[Value]>::is_empty) {
        return Ok(value.clone());
    }
    let mut names: Vec<_> = list(label)(value)?.children().cloned().collect();
    names.sort_by(|one, other| one.as_str().cmp(&other.as_str()));
    Ok(names.into())
}

fn groups(value: &Value) -> Reading {
    let must = "a map of groups to lists of servers' names";
    let group = |(name, members): (&String, &Value)| Ok((name.clone(), keeping_marks(members, names).or(Err(must))?));
    value.as_map().ok_or(must)?.iter().map(group).collect()
}

fn uses_check_mode(settings: &Map) -> bool {
    settings.get("check").is_none_or(|check| check.as_bool() == Some(true))
}

fn short_digest(settings: &Map) -> Value {
    let parts = ["files", "include"].into_iter().chain(Some("inventoryFiles").filter(|it| settings.contains_key(*it)));
    let files: Value = parts.map(|name| settings.value(name).clone()).collect();
    if files.has_unknown() { Value::Unknown } else { Hasher::default().value(&files).finish().as_str()[..12].into() }
}

#[async_trait]
impl Provider for Playbook {
    fn nature(&self) -> ObjectKind {
        ObjectKind::External
    }

    async fn check(&self, _cx: &Context<'_>, with: Map) -> Result<Map, ProviderError> {
        let mut settings = Check::new(&Playbook::TYPE, with)?
            .read("playbook", label)?
            .read("files", label)?
            .read("servers", list(Server::check))?
            .read("include", names)?
            .read("inventory", label)?
            .read("inventoryFiles", label)?
            .read("vars", variables)?
            .read("secretVars", variables)?
            .read("groups", groups)?
            .read("become", boolean)?
            .read("becomePassword", text)?
            .read("vaultPassword", text)?
            .read("tags", names)?
            .read("skipTags", names)?
            .read("timeout", duration)?
            .read("check", boolean)?
            .read("unguardedCheck", boolean)?
            .done();
        // Empty and default values are dropped, so that writing one out is not a change.
        settings.retain(|name, value| match value.exposed() {
            Value::Map(_) | Value::List(_) => value.children().next().is_some(),
            _ => name != "become" || value.as_bool() != Some(false),
        });
        inventory::validate(&settings)?;
        Ok(settings)
    }

    async fn read(
        &self,
        cx: &Context<'_>,
        settings: &Map,
        recorded: Option<&Object>,
    ) -> Result<Observation, ProviderError> {
        let Some(object) = recorded.filter(|_| cx.purpose == CallPurpose::Refresh) else {
            return Ok(Observation::CannotLook);
        };
        let mut servers = Vec::new();
        for recorded in settings.value("servers").children() {
            match ServerLocation::of(cx, recorded) {
                ServerLocation::At(server) => servers.push(server),
                ServerLocation::Unknown => servers.push(Value::Unknown),
                ServerLocation::Lost => {
                    let drift = vec![location::lost_machine_drift(recorded)];
                    return Ok(Observation::Found { object: object.clone(), owner: Owner::Unmarked, drift });
                }
            }
        }
        if !uses_check_mode(settings) || servers.iter().any(Value::is_unknown) {
            return Ok(Observation::CannotLook);
        }
        let mut settings = settings.clone();
        settings.insert("servers".to_owned(), servers.into());
        check_mode::drift(cx, &settings, object).await
    }

    fn has_pure_diff(&self) -> bool {
        true
    }

    async fn diff(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Diff, ProviderError> {
        let mut notes = Vec::new();
        if let Some(prior) = prior {
            let same = |files: &str| {
                unused_vars::is_all_that_changed(cx, files, prior.settings, desired) == Some(true)
                    || files == "files" && work_dir::differs_only_by_upgrade(cx, prior.settings, desired) == Some(true)
            };
            notes = rerun_reasons::to_run_again(desired, prior, same);
            if notes.is_empty() {
                return Ok(compare::diff(Effect::Keep, desired, Some(prior), prior.object.results.clone()));
            }
        }
        if cx.purpose == CallPurpose::Preview && uses_check_mode(desired) {
            notes.extend(check_mode::preview(cx, desired).await?);
        }
        let after =
            object([("digest", short_digest(desired)), ("appliedAt", Value::Unknown), ("summary", Value::Unknown)]);
        Ok(Diff { notes, ..compare::diff(Effect::Write, desired, prior, after.results) })
    }

    async fn reconcile(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Object, Failure> {
        let _locks = machine_locks::acquire(cx, desired).await.map_err(not_started)?;
        let report = run::playbook(cx, desired, Mode::Apply).await?;
        report.warnings().for_each(|warning| cx.log.line(&warning));
        let applied = object([
            ("digest", short_digest(desired)),
            ("appliedAt", Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string().into()),
            ("summary", report.summary().into()),
        ]);
        let private = match prior {
            Some(prior) if rerun_reasons::has_drifted(prior) && !prior.unverified && uses_check_mode(desired) => {
                check_mode::non_idempotent_tasks(cx, desired).await
            }
            _ => Value::Null,
        };
        Ok(Object { private, ..applied })
    }

    async fn delete(&self, _: &Context<'_>, _: &Map, _: Option<&Object>) -> Result<(), ProviderError> {
        Ok(())
    }
}
