//! `command.local`: an object that shell scripts make, look for and delete.

pub(crate) mod lifecycle;
pub(crate) mod script;
#[cfg(test)]
mod tests;

use std::{ffi::OsStr, io};

use async_trait::async_trait;
use wirebay_library::{Map, ResourceType};

use self::script::{ScriptCall, Shell};
use crate::{
    Context, Diff, Effect, Failure, Object, ObjectKind, Observation, Prior, Provider, ProviderError,
    drivers::common::{
        home,
        settings::{Check, Settings, failed, optional, required, script},
        unstarted::reserve,
    },
    support::{
        open_files::Use,
        process::{Finished, Process, SHELL},
    },
};

pub(super) struct Command;

impl Command {
    pub(super) const TYPE: ResourceType = ResourceType {
        name: "command.local",
        attributes: &[
            script(required("create")),
            script(optional("update")),
            script(optional("delete")),
            script(optional("read")),
            optional("env"),
            optional("dir"),
            optional("timeout"),
            optional("secretStdout"),
        ],
        results: &["stdout"],
        verbs: &[],
    };
}

#[async_trait]
impl Shell for Command {
    async fn run(&self, cx: &Context<'_>, settings: &Map, call: ScriptCall<'_>) -> Result<Finished, ProviderError> {
        let dir = cx.environment.workspace.join(call.dir);
        let process = Process {
            command: &[SHELL, "-c", "--", call.script, "sh"].map(OsStr::new),
            environment: cx.environment,
            env: call.env,
            dir: &dir,
            timeout: settings.duration("timeout"),
            log: cx.log,
            stdout: call.stdout,
        };
        let _files = reserve(cx, Use::Script).await.map_err(|error| call.not_started(error))?;
        let spawned = process.start().await.map_err(|error| {
            let cause = match error.kind() {
                io::ErrorKind::ArgumentListTooLong => {
                    "it, or a value in `env`, is longer than the system allows".into()
                }
                _ if settings.contains_key("dir") && !dir.is_dir() => {
                    format!("there is no folder {}", settings.shown("dir"))
                }
                _ => error.to_string(),
            };
            call.not_started(failed(format!("cannot start the {} script: {cause}", call.name)))
        })?;
        let lost = |error| failed(format!("cannot wait for the {} script: {error}", call.name));
        process.follow(spawned, call.stop(cx)).await.map_err(lost)
    }
}

#[async_trait]
impl Provider for Command {
    fn nature(&self) -> ObjectKind {
        ObjectKind::External
    }

    fn can_verify(&self) -> bool {
        false
    }

    fn is_local(&self) -> bool {
        true
    }

    async fn check(&self, cx: &Context<'_>, with: Map) -> Result<Map, ProviderError> {
        let with = Check::new(&Command::TYPE, with)?;
        lifecycle::check(with, |dir| Ok(home::expanded(cx, &dir.as_text().unwrap_or_default())?.into()))
    }

    fn is_unreadable(&self, settings: &Map) -> bool {
        !settings.contains_key("read")
    }

    fn reruns_in_place(&self, settings: &Map) -> bool {
        settings.contains_key("update")
    }

    fn likeness(&self, settings: &Map) -> Option<String> {
        lifecycle::likeness(settings, None)
    }

    async fn read(
        &self,
        cx: &Context<'_>,
        settings: &Map,
        recorded: Option<&Object>,
    ) -> Result<Observation, ProviderError> {
        lifecycle::read(self, cx, settings, recorded).await
    }

    fn has_pure_diff(&self) -> bool {
        true
    }

    async fn diff(&self, _cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Diff, ProviderError> {
        Ok(lifecycle::diff(prior.map_or(Effect::Write, |prior| lifecycle::effect(desired, prior)), desired, prior))
    }

    async fn reconcile(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Object, Failure> {
        lifecycle::reconcile(self, cx, desired, prior).await
    }

    async fn run_script(&self, cx: &Context<'_>, settings: Map) -> Result<(), ProviderError> {
        lifecycle::run_action(self, cx, Check::of(settings)).await
    }

    async fn delete(&self, cx: &Context<'_>, settings: &Map, _: Option<&Object>) -> Result<(), ProviderError> {
        lifecycle::delete(self, cx, settings).await
    }
}
