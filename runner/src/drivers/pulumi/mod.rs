//! Runs a Pulumi program, with its stack in Wirebay's state or in a backend of its own.

mod advice;
mod ciphertexts;
mod cli;
mod config;
mod events;
mod hidden_resources;
mod leaks;
mod lock;
mod plan;
mod secrets;
mod service;
mod settings;
mod stack_file;
mod state;
mod update;
mod values;

use std::fs;

use async_trait::async_trait;
use serde_json::{Value as Json, json};
use wirebay_library::{Map, Sources, Value};

use self::{
    cli::Cli,
    events::Events,
    plan::Preview,
    secrets::Secrets,
    service::Service,
    settings::{Project, Settings},
    state::Record,
};
use super::programs::{
    call::OnCancel,
    shared::{items, lost_state, parts_differ},
};
use crate::{
    Action, Environment, Part, ProviderError, ResourceStep,
    contract::tool::{Checkpoint, Goal, Planned, RefreshMode, Refreshed, Session, Site, Tool},
};

pub(super) struct Pulumi;

#[async_trait]
impl Tool for Pulumi {
    fn canonical_state_name(&self, environment: &Environment, name: &str) -> Option<String> {
        settings::resolved_state_name(environment, name)
    }

    fn state_name(
        &self,
        environment: &Environment,
        sources: &Sources,
        settings: &Map,
    ) -> Result<Option<String>, String> {
        let settings = Settings::read(settings)?;
        let files = sources.files().ok_or("the program's recorded files cannot be opened")?;
        let project = Project::find(|name| {
            let path = if sources.dir.is_empty() { name.to_owned() } else { format!("{}/{name}", sources.dir) };
            files.iter().find(|file| file.path == path).map(|file| file.content.clone())
        })?;
        Ok(settings.state_name(environment, &project, &crate::support::program_folder::origin(environment, sources)))
    }

    async fn open<'a>(&self, site: &'a Site<'a>, kept: Checkpoint) -> Result<Box<dyn Session + 'a>, ProviderError> {
        let settings = Settings::read(site.settings).map_err(ProviderError::Failed)?;
        let project = Project::find(|name| fs::read(site.dir.join(name)).ok()).map_err(ProviderError::Failed)?;
        let mut record = Record::read(&kept.state).map_err(ProviderError::Failed)?;
        record.secrets.extend(secrets::given(&settings, site.settings));
        let secrets = Secrets::conceal(site, &record.secrets);
        let (mut cli, service);
        if let Some(stack) = &settings.stack {
            (cli, service) = (Cli::new(site, &settings, stack.clone()), None);
            if let Some(backend) = settings.backend(site.environment, &project, site.origin) {
                cli.set("PULUMI_BACKEND_URL", backend);
            }
        } else {
            record.stack.get_or_insert_with(|| settings::stack_name(site.project, site.key));
            let started = Service::start(site, &project.name, record.clone(), secrets.clone()).await?;
            cli = Cli::new(site, &settings, started.stack.clone());
            started.variables().into_iter().for_each(|(name, value)| cli.set(name, value));
            service = Some(started);
        }
        let known = kept.parts;
        Ok(Box::new(Stack { site, settings, project, cli, service, secrets, record, known, ready: false, last: None }))
    }
}

struct Stack<'a> {
    site: &'a Site<'a>,
    settings: Settings,
    project: Project,
    cli: Cli<'a>,
    /// `None` if the stack has a backend of its own.
    service: Option<Service>,
    secrets: Secrets,
    /// As of the last call of the tool.
    record: Record,
    /// The parts that the engine had when the session began.
    known: Vec<Part>,
    ready: bool,
    last: Option<(Goal, RefreshMode, Preview)>,
}

impl Stack<'_> {
    async fn prepare(&mut self) -> Result<(), ProviderError> {
        if !self.ready {
            let loaded = self.load(OnCancel::Kill).await;
            self.check_stack(loaded)?;
            self.cli.config_file =
                config::write(&self.cli, &self.project, &self.settings, self.service.as_ref()).await?;
            self.ready = true;
        }
        Ok(())
    }

    /// A stack of the program's own can be removed, and be made again. One that was destroyed by hand has a past.
    fn check_stack(&self, loaded: Result<(), ProviderError>) -> Result<(), ProviderError> {
        let lost = match &loaded {
            Ok(()) => self.record.deployment.is_blank(),
            Err(cause) => advice::is_missing_stack(cause),
        };
        let resources = self.known.iter().filter(|part| part.doubt.is_none() || !part.results.is_empty()).count();
        match self.settings.state_name(self.site.environment, &self.project, self.site.origin) {
            Some(stack) if lost && resources > 0 => Err(lost_state(
                &stack,
                resources,
                "an export with `pulumi stack import`, or from the `.json.bak` file that a file backend keeps",
            )),
            _ => loaded,
        }
    }

    async fn load(&mut self, on_cancel: OnCancel) -> Result<(), ProviderError> {
        match &self.service {
            Some(service) => self.record = service.record(),
            None => self.record.deployment = self.cli.export(true, on_cancel).await?,
        }
        Ok(())
    }

    async fn checkpoint(&self) -> Result<(), ProviderError> {
        self.site.checkpoints.save(self.record.kept(&self.secrets)).await.map_err(ProviderError::Failed)
    }

    /// Runs a command that writes, and saves a checkpoint after it.
    async fn write(&mut self, args: &[&str], input: &[u8], events: &mut Events<'_>) -> Result<(), ProviderError> {
        let ran = self.cli.operate(args, input, true, events).await;
        let settled = self.settle().await;
        match self.service.as_ref().and_then(Service::refusal) {
            Some(refusal) => Err(ProviderError::Failed(refusal)),
            None => ran.and(settled),
        }
    }

    async fn settle(&mut self) -> Result<(), ProviderError> {
        let loaded = self.load(OnCancel::Finish).await;
        loaded.and(self.checkpoint().await)
    }

    /// Runs a preview. Returns it with its steps, and whether it found an object changed or gone.
    async fn preview(
        &mut self,
        goal: Goal,
        refresh_mode: RefreshMode,
        flags: &[String],
    ) -> Result<(Preview, Vec<ResourceStep>, bool), ProviderError> {
        let mut events = Events::of_preview(self.site, self.record.deployment.names([], &self.secrets));
        if !self.has_nothing_to_destroy(goal) {
            self.prepare().await?;
            let mut args = match goal {
                // Only the update plan holds the values of secret outputs. It follows the events down the pipe.
                Goal::Update => vec!["preview", "--save-plan=/dev/stdout", "--show-secrets"],
                Goal::Destroy => [self.destroy_args(), vec!["--preview-only"]].concat(),
            };
            args.extend(refresh_flag(refresh_mode));
            args.extend(flags.iter().map(String::as_str));
            self.cli.operate(&args, b"", false, &mut events).await?;
        }
        let update_plan = match goal {
            Goal::Update => events.document().ok_or_else(|| failed("pulumi's preview ended with no plan"))?,
            Goal::Destroy => json!({}),
        };
        let (preview, steps) = Preview::of(&events.steps, update_plan, &self.record.deployment, &self.secrets);
        self.require_no_leak(&preview)?;
        Ok((preview, steps, events.drifted))
    }

    /// The program runs only if it has to, so that one that fails by now can still be destroyed.
    fn destroy_args(&self) -> Vec<&'static str> {
        let run_program = self.record.deployment.has_delete_hooks().then_some("--run-program");
        ["destroy"].into_iter().chain(run_program).collect()
    }

    /// Takes what a killed run left pending out of a stack's own backend, once the record holds it.
    async fn clear_pending(&mut self) -> Result<(), ProviderError> {
        if self.service.is_some() || !self.record.deployment.has_pending() {
            return Ok(());
        }
        self.record.take_pending();
        self.checkpoint().await?;
        // Its secrets stay encrypted as they are.
        let mut deployment = self.cli.export(false, OnCancel::Kill).await?;
        deployment.retain_pending(|_| false);
        self.cli.import(&deployment).await
    }

    /// There is nothing to destroy, which needs no tool.
    fn has_nothing_to_destroy(&self, goal: Goal) -> bool {
        goal == Goal::Destroy && self.service.is_some() && self.record.deployment.resources().is_empty()
    }
}

fn refresh_flag(refresh_mode: RefreshMode) -> Option<&'static str> {
    match refresh_mode {
        RefreshMode::State => Some("--refresh=false"),
        RefreshMode::Usual => None,
        RefreshMode::Reality => Some("--refresh=true"),
    }
}

#[async_trait]
impl Session for Stack<'_> {
    /// In Pulumi Cloud, the user's login and settings decide which organization a bare name is in.
    async fn resolved_state_name(&mut self) -> Result<Option<String>, ProviderError> {
        let Site { environment, origin, .. } = self.site;
        if self.cli.stack.contains('/') || !self.settings.is_in_cloud(self.site, &self.project) {
            return Ok(None);
        }
        match self.cli.full_name().await {
            Ok(stack) => Ok(Some(self.settings.state_name_of(&stack, environment, &self.project, origin))),
            Err(cause) => self.check_stack(Err(cause)).map(|()| None),
        }
    }

    async fn plan(&mut self, goal: Goal, refresh_mode: RefreshMode) -> Result<Planned, ProviderError> {
        if goal == Goal::Update {
            self.project.check_nulls(&self.settings.config).map_err(failed)?;
        }
        let (preview, mut steps, drifted) = self.preview(goal, refresh_mode, &[]).await?;
        // A backend of its own may hold doubts of which the engine has not heard.
        let is_news = |part: &Part| !self.known.iter().any(|it| it.name == part.name && it.doubt.is_some());
        for part in self.record.parts(&self.secrets).into_iter().filter(is_news) {
            let Some(doubt) = part.doubt else { continue };
            match steps.iter_mut().find(|step| step.name == part.name) {
                Some(step) => step.notes.insert(0, doubt),
                None => steps.push(ResourceStep::new(&part.name, &part.part_type, Action::Refresh).noting(doubt)),
            }
        }
        let has_resources = !self.record.parts(&self.secrets).is_empty();
        let planned = Planned { steps, has_resources, outputs: preview.outputs(&self.secrets), drifted };
        self.last = Some((goal, refresh_mode, preview));
        Ok(planned)
    }

    async fn apply(&mut self) -> Result<Value, ProviderError> {
        let (goal, refresh_mode, preview) = self.last.take().ok_or_else(|| failed("there is no plan to apply"))?;
        self.checkpoint().await?;
        if !self.has_nothing_to_destroy(goal) {
            self.clear_pending().await?;
            if goal == Goal::Update && self.service.is_none() {
                self.update_own(preview, refresh_mode).await?;
            } else {
                let mut args = if goal == Goal::Update { vec!["up"] } else { self.destroy_args() };
                args.extend(["--yes", "--skip-preview"].into_iter().chain(refresh_flag(refresh_mode)));
                self.service.iter().for_each(|service| service.allow(preview.allowed.clone()));
                self.write(&args, b"", &mut Events::of_write(self.site, preview.names, preview.total)).await?;
            }
        }
        let given = secrets::given(&self.settings, self.site.settings);
        if !self.record.unsettled.is_empty() || self.record.secrets != given {
            (self.record.unsettled, self.record.secrets) = (Vec::new(), given);
            self.checkpoint().await?;
        }
        Ok(self.record.deployment.outputs(&self.secrets))
    }

    async fn refresh(&mut self) -> Result<Refreshed, ProviderError> {
        self.prepare().await?;
        let before = self.record.parts(&self.secrets);
        if self.record.deployment.resources().is_empty() {
            let drifted = parts_differ(&before, &self.known);
            return self.checkpoint().await.map(|()| Refreshed { drifted, ..Refreshed::default() });
        }
        let mut events = Events::of_write(self.site, self.record.deployment.names([], &self.secrets), before.len());
        events.counts_refreshes = true;
        self.write(&["refresh", "--yes", "--skip-preview", "--skip-pending-creates"], b"", &mut events).await?;
        let after = self.record.parts(&self.secrets);
        let drifted = parts_differ(&after, &before) || parts_differ(&after, &self.known);
        Ok(Refreshed { drifted, outputs: self.record.deployment.outputs(&self.secrets) })
    }
}

fn failed(message: impl Into<String>) -> ProviderError {
    ProviderError::Failed(message.into())
}

fn unplanned_loss(name: &str) -> String {
    format!("pulumi was about to delete or replace {name}, which its plan did not show, and was stopped; plan again")
}

fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}
