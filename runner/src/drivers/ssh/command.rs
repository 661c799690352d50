//! `ssh.command`: an object that shell scripts make, look for and delete on a server.

use async_trait::async_trait;
use wirebay_library::{Map, ResourceType, Value};

use super::{
    exec::{self, ConnectionMode},
    location::{self, ServerLocation},
    machine_change::MachineChange,
    server::Server,
    shell::{self, RemoteScript, SentFlag, quote, quote_path},
};
use crate::{
    Context, Diff, Effect, Failure, Object, ObjectKind, Observation, Prior, Provider, ProviderError, ServerStatus,
    drivers::{
        builtin::command::{
            lifecycle,
            script::{ScriptCall, Shell},
        },
        common::settings::{Check, Settings, boolean, failed, optional, required, script},
    },
    support::process::Finished,
};

pub(super) struct Command;

impl Command {
    pub(super) const TYPE: ResourceType = ResourceType {
        name: "ssh.command",
        attributes: &[
            required("server"),
            optional("sudo"),
            script(required("create")),
            script(optional("read")),
            script(optional("update")),
            script(optional("delete")),
            optional("env"),
            optional("deleteEnv"),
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
        let exports = shell::exports(call.env);
        let sent = &SentFlag::default();
        let remote = RemoteScript {
            script: &format!("cd {} || exit 1\n{exports}eval {}", quote_path(call.dir), quote(call.script)),
            input: None,
            sudo: settings.contains_key("sudo"),
            timeout: settings.duration("timeout"),
            log: cx.log,
            stdout: call.stdout,
            sent,
        };
        let action = format!("run the {} script", call.name);
        let finished = exec::run(cx, settings, &action, ConnectionMode::Fresh, remote, call.stop(cx)).await;
        finished.map_err(|error| if sent.is_set() { error } else { call.not_started(error) })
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

    async fn check(&self, _cx: &Context<'_>, with: Map) -> Result<Map, ProviderError> {
        let with = Check::new(&Command::TYPE, with)?.read("server", Server::check)?.read("sudo", boolean)?;
        lifecycle::check(with.read("deleteEnv", lifecycle::variables)?, shell::path)
    }

    fn is_unreadable(&self, settings: &Map) -> bool {
        !settings.contains_key("read")
    }

    fn reruns_in_place(&self, settings: &Map) -> bool {
        settings.contains_key("update")
    }

    fn likeness(&self, settings: &Map) -> Option<String> {
        lifecycle::likeness(settings, Some(Server::machine(settings.value("server")).revealed()))
    }

    fn server(&self, cx: &Context<'_>, settings: &Map) -> ServerStatus {
        location::status(cx, settings.value("server"))
    }

    async fn read(
        &self,
        cx: &Context<'_>,
        settings: &Map,
        recorded: Option<&Object>,
    ) -> Result<Observation, ProviderError> {
        match ServerLocation::of_settings(cx, settings) {
            ServerLocation::Lost => Ok(Observation::Gone),
            ServerLocation::At(server) if !settings.value("sudo").is_unknown() => {
                lifecycle::read(self, cx, &location::with_server(server, settings), recorded).await
            }
            _ => Ok(Observation::CannotLook),
        }
    }

    fn has_pure_diff(&self) -> bool {
        true
    }

    async fn diff(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Diff, ProviderError> {
        let machine = MachineChange::of(cx, desired, prior);
        let effect = prior.map_or(Effect::Write, |prior| lifecycle::effect(desired, prior));
        let effect = machine.adjust_effect(cx, desired, effect)?;
        Ok(Diff { notes: machine.note().into_iter().collect(), ..lifecycle::diff(effect, desired, prior) })
    }

    async fn reconcile(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Object, Failure> {
        lifecycle::reconcile(
            self,
            cx,
            desired,
            prior.filter(|_| MachineChange::of(cx, desired, prior) == MachineChange::Same),
        )
        .await
    }

    async fn run_script(&self, cx: &Context<'_>, settings: Map) -> Result<(), ProviderError> {
        let settings = Check::of(settings).read("server", Server::check)?.done();
        let ServerLocation::At(server) = ServerLocation::of_settings(cx, &settings) else {
            return Err(failed("its server is not known"));
        };
        lifecycle::run_action(self, cx, Check::of(location::with_server(server, &settings))).await
    }

    async fn delete(&self, cx: &Context<'_>, settings: &Map, _: Option<&Object>) -> Result<(), ProviderError> {
        let ServerLocation::At(server) = ServerLocation::of_settings(cx, settings) else { return Ok(()) };
        let env = ["env", "deleteEnv"].into_iter().filter_map(|name| settings.value(name).as_map()).flatten();
        let env: Map = env.map(|(name, value)| (name.clone(), value.clone())).collect();
        let secret = ["env", "deleteEnv"].iter().any(|name| settings.value(name).is_secret());
        let mut settings = location::with_server(server, settings);
        settings.insert("env".to_owned(), Value::from(env).secret_if(secret));
        lifecycle::delete(self, cx, &settings).await
    }
}
