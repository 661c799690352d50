//! `ssh.command`: an object that shell scripts make, look for and delete on a server.

use async_trait::async_trait;
use wirebay_library::{Map, ResourceType, Value};

use super::{
    route::{self, Machine, Session},
    server::Server,
    shell::{self, Remote, Sent, quote, quote_path},
    whereabouts::{self, Whereabouts},
};
use crate::{
    Context, Diff, Effect, Failure, Nature, Object, Observation, Prior, Provider, ProviderError, ServerStatus,
    drivers::{
        builtin::command::{
            script::{Call, Shell},
            verbs,
        },
        common::settings::{Check, Settings, boolean, optional, required, script},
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
    };
}

#[async_trait]
impl Shell for Command {
    async fn run(&self, cx: &Context<'_>, settings: &Map, call: Call<'_>) -> Result<Finished, ProviderError> {
        let exports: String =
            call.env.iter().map(|(name, value)| format!("export {name}={}\n", quote(value))).collect();
        let sent = &Sent::default();
        let remote = Remote {
            script: &format!("cd {} || exit 1\n{exports}eval {}", quote_path(call.dir), quote(call.script)),
            input: None,
            sudo: settings.contains_key("sudo"),
            timeout: settings.duration("timeout"),
            log: cx.log,
            stdout: call.stdout,
            sent,
        };
        let action = format!("run the {} script", call.name);
        let finished = route::run(cx, settings, &action, Session::Fresh, remote, call.stop(cx)).await;
        finished.map_err(|error| if sent.is_set() { error } else { call.not_started(error) })
    }
}

#[async_trait]
impl Provider for Command {
    fn nature(&self) -> Nature {
        Nature::External
    }

    fn can_verify(&self) -> bool {
        false
    }

    async fn check(&self, _cx: &Context<'_>, with: Map) -> Result<Map, ProviderError> {
        let with = Check::new(&Command::TYPE, with)?.read("server", Server::check)?.read("sudo", boolean)?;
        verbs::check(with.read("deleteEnv", verbs::variables)?, shell::path)
    }

    fn is_unreadable(&self, settings: &Map) -> bool {
        !settings.contains_key("read")
    }

    fn likeness(&self, settings: &Map) -> Option<String> {
        verbs::likeness(settings, Some(Server::machine(settings.value("server")).revealed()))
    }

    fn server(&self, cx: &Context<'_>, settings: &Map) -> ServerStatus {
        whereabouts::status(cx, settings.value("server"))
    }

    async fn read(
        &self,
        cx: &Context<'_>,
        settings: &Map,
        recorded: Option<&Object>,
    ) -> Result<Observation, ProviderError> {
        match route::whereabouts(cx, settings) {
            Whereabouts::Lost => Ok(Observation::Gone),
            Whereabouts::At(server) if !settings.value("sudo").is_unknown() => {
                verbs::read(self, cx, &route::through(server, settings), recorded).await
            }
            _ => Ok(Observation::CannotLook),
        }
    }

    fn has_pure_diff(&self) -> bool {
        true
    }

    async fn diff(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Diff, ProviderError> {
        let machine = Machine::of(cx, desired, prior);
        let effect = prior.map_or(Effect::Write, |prior| verbs::effect(desired, prior));
        let effect = machine.bearing_on(cx, desired, effect)?;
        Ok(Diff { notes: machine.note().into_iter().collect(), ..verbs::diff(effect, desired, prior) })
    }

    async fn reconcile(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Object, Failure> {
        verbs::reconcile(self, cx, desired, prior.filter(|_| Machine::of(cx, desired, prior) == Machine::Same)).await
    }

    async fn delete(&self, cx: &Context<'_>, settings: &Map, _: Option<&Object>) -> Result<(), ProviderError> {
        let Whereabouts::At(server) = route::whereabouts(cx, settings) else { return Ok(()) };
        let env = ["env", "deleteEnv"].into_iter().filter_map(|name| settings.value(name).as_map()).flatten();
        let env: Map = env.map(|(name, value)| (name.clone(), value.clone())).collect();
        let secret = ["env", "deleteEnv"].iter().any(|name| settings.value(name).is_secret());
        let mut settings = route::through(server, settings);
        settings.insert("env".to_owned(), Value::from(env).secret_if(secret));
        verbs::delete(self, cx, &settings).await
    }
}
