//! Planning, and taking back what a killed run created.

use std::{collections::BTreeMap, sync::atomic::Ordering};

use super::{
    Deployment, IMPORTS,
    cli::Streamed,
    events::Event,
    sensitive::check_addresses,
    settings::quoted,
    setup_error,
    show_json::Plan,
    state_file::has_history,
    state_tracker::{PendingCreate, shown},
};
use crate::{
    Action, Progress, ProviderError, ResourceStep,
    contract::tool::{Goal, Planned, RefreshMode},
    drivers::programs::{call::OnCancel, shared::lost_state},
    support::process::Memory,
};

/// What providers give as the id of an object that has none. To import `none` as a password would make it the password.
const NO_IDS: [&str; 4] = ["", "-", "none", "static"];

pub(super) const REFRESH_ONLY: &str = "-refresh-only";

pub(super) struct SavedPlan {
    pub file: Memory,
    pub plan: Plan,
    pub only_reads: bool,
    /// A module that lists its own folder must find the same files when the plan is applied.
    imports: Option<Memory>,
}

/// An address and an id.
type Import = (String, String);

impl Deployment<'_> {
    pub(super) async fn make_plan(&mut self, goal: Goal, refresh_mode: RefreshMode) -> Result<Planned, ProviderError> {
        if self.tracker.lock().record.unsaved.is_some() {
            let text =
                "the module's backend did not take its last state, which Wirebay holds; a refresh writes it there";
            return Err(ProviderError::Failed(text.to_owned()));
        }
        self.saved = None;
        let mut flags = Vec::from_iter((goal == Goal::Destroy).then_some("-destroy"));
        flags.extend((refresh_mode == RefreshMode::State).then_some("-refresh=false"));
        let mut saved = self.save(&flags).await?;
        self.check_state(&saved.plan).await?;
        check_addresses(&saved.plan, &self.settings.vars, self.cli.site.sources)?;
        if goal == Goal::Destroy {
            self.check_none_importable().await?;
        }
        let mut notes = self.import_lost(&flags, &mut saved).await?;

        let log = self.cli.site.log;
        let mut steps = Vec::new();
        for change in saved.plan.changes() {
            let sides = change.sides(&self.secret_derived);
            sides.iter().flat_map(|side| side.values()).for_each(|value| log.conceal(value));
            steps.extend(change.step(&sides));
        }
        for step in &mut steps {
            step.notes.extend(notes.remove(&step.name).map(|(_, note)| note));
        }
        steps.extend(
            notes.into_iter().map(|(at, (kind, note))| ResourceStep::new(&at, &kind, Action::Refresh).noting(note)),
        );
        steps.iter_mut().for_each(|step| step.name = shown(log, &step.name));
        let has_resources = !saved.plan.recorded().is_empty();
        let planned = Planned {
            steps,
            has_resources,
            outputs: saved.plan.outputs(&self.secret_derived).into(),
            drifted: saved.plan.drifted(),
        };
        self.saved = Some(saved);
        Ok(planned)
    }

    pub(super) async fn save(&self, flags: &[&str]) -> Result<SavedPlan, ProviderError> {
        let mut outcome = self.try_plan(flags, &[]).await?;
        let wants_init = |failed: &Streamed| {
            failed.errors.iter().any(|it| [&it.summary, &it.detail].iter().any(|text| text.contains(" init")))
                || failed.errors.iter().any(|it| it.summary.contains("plugin"))
        };
        // Variables can choose a child module's source, and installed files can go.
        if outcome.as_ref().is_err_and(wants_init) && !self.initialized.swap(true, Ordering::Relaxed) {
            self.init().await?;
            outcome = self.try_plan(flags, &[]).await?;
        }
        while outcome
            .as_ref()
            .is_err_and(|it| self.sensitive.lock().adjust_after_failure(&it.errors, flags.contains(&"-destroy")))
        {
            self.write_override()?;
            outcome = self.try_plan(flags, &[]).await?;
        }
        outcome.map_err(|failed| {
            let (failure, advice) = (self.cli.failure("plan", &failed), self.sensitive.lock().advice(&failed.errors));
            advice.map_or(failure.clone(), |advice| ProviderError::Failed(format!("{failure}\n{advice}")))
        })
    }

    async fn try_plan(&self, flags: &[&str], imports: &[Import]) -> Result<Result<SavedPlan, Streamed>, ProviderError> {
        let (cli, site) = (&self.cli, self.cli.site);
        (site.progress)(Progress::Message(Some(format!("{} plan", cli.name()))));
        let block = |(address, id): &Import| format!("import {{\n  to = {address}\n  id = {}\n}}\n", quoted(id));
        let blocks: String = imports.iter().map(block).collect();
        let blocks = (!blocks.is_empty()).then(|| Memory::at(site.dir.join(IMPORTS), &blocks));
        let (blocks, file) = (blocks.transpose().map_err(setup_error)?, Memory::new("").map_err(setup_error)?);
        // With no lock, a plan that is killed leaves none. `apply` refuses a plan whose state has changed since.
        let mut args: Vec<_> =
            ["plan", "-json", "-input=false", "-lock=false"].iter().chain(flags).map(|it| (*it).to_owned()).collect();
        args.extend([cli.var_file(), format!("-out={}", file.path())]);
        let mut warnings = Vec::new();
        let streamed = cli.stream(&args, OnCancel::Kill, |event: Event| warnings.extend(event.diagnostic)).await?;
        if imports.is_empty() {
            warnings.iter().for_each(|warning| site.log.line(&format!("warning: {}", cli.describe(warning))));
        }
        if !streamed.called.status.success() {
            return Ok(Err(streamed));
        }
        let plan = cli.show(Some(&file), OnCancel::Kill).await?;
        Ok(Ok(SavedPlan { file, plan, only_reads: flags.contains(&REFRESH_ONLY), imports: blocks }))
    }

    /// Plans again, to import each lost object that would be created twice. Returns a type and a note by address.
    async fn import_lost(
        &self,
        flags: &[&str],
        saved: &mut SavedPlan,
    ) -> Result<BTreeMap<String, (String, String)>, ProviderError> {
        let pending = self.tracker.lock().record.pending.clone();
        let mut by_type = BTreeMap::<String, Vec<Import>>::new();
        for change in saved.plan.changes().filter(|it| it.does("create") && it.old_id().is_none()) {
            if let Some(id) = pending.get(&change.address).and_then(import_id) {
                by_type.entry(change.resource_type.clone()).or_default().push((change.address.clone(), id));
            }
        }
        // One import that fails spoils a whole plan, and its error need not say which it was.
        let (mut waiting, mut taken) = (Vec::from_iter(by_type.into_values()), Vec::new());
        let mut refusals = BTreeMap::new();
        while let Some(mut batch) = waiting.pop() {
            drop(saved.imports.take());
            match self.try_plan(flags, &[&taken[..], &batch[..]].concat()).await? {
                Ok(better) => {
                    *saved = better;
                    taken.append(&mut batch);
                }
                Err(failed) => {
                    let why = failed.errors.first().map_or("the plan failed", |error| &error.summary);
                    if batch.len() > 1 && !why.contains("Not Implemented") && !why.contains("support import") {
                        waiting.extend([batch.split_off(batch.len() / 2), batch]);
                    } else {
                        refusals.extend(batch.into_iter().map(|(address, _)| (address, why.to_owned())));
                    }
                }
            }
        }
        let recorded = saved.plan.recorded();
        let changes: BTreeMap<_, _> = saved.plan.changes().map(|it| (it.address.as_str(), it)).collect();
        let note = |address: &str| match (changes.get(address), refusals.get(address)) {
            (Some(change), _) if change.imports() => Some("it is imported by that id".to_owned()),
            (_, Some(why)) => Some(format!("it cannot be imported ({why}), so it is created again")),
            (Some(change), _) if change.does("create") => Some("it is created anew; look for a stray one".to_owned()),
            _ if recorded.contains(address) => None,
            _ => Some("it is not in the state, so nothing deletes it; look for it".to_owned()),
        };
        let entry =
            |(address, it): (String, PendingCreate)| Some((address.clone(), (it.resource_type, note(&address)?)));
        Ok(pending.into_iter().filter_map(entry).collect())
    }

    /// A destroy cannot import, and would leave behind what an update can take back. Only an import that is seen to
    /// work holds it up, or else nothing could ever destroy the rest.
    async fn check_none_importable(&self) -> Result<(), ProviderError> {
        let pending = self.tracker.lock().record.pending.clone();
        if pending.values().all(|it| import_id(it).is_none()) {
            return Ok(());
        }
        let Ok(mut update) = self.try_plan(&[], &[]).await? else { return Ok(()) };
        self.import_lost(&[], &mut update).await?;
        let named = |address: &String| {
            Some(format!("{} (id {})", shown(self.cli.site.log, address), import_id(pending.get(address)?)?))
        };
        let lost: Vec<_> =
            update.plan.changes().filter(|it| it.imports()).filter_map(|it| named(&it.address)).collect();
        if lost.is_empty() {
            return Ok(());
        }
        Err(ProviderError::Failed(format!(
            "a destroy would leave behind what an interrupted run created and the state does not have: {}; run \
             `wirebay update` first, with the instance in its blueprint, to import that, or let go of the instance \
             with `wirebay forget`",
            lost.join(", ")
        )))
    }

    /// A state of the module's own can be emptied by a kill, or be lost with its folder. One whose resources were
    /// destroyed by hand is still there.
    pub(super) async fn check_state(&self, plan: &Plan) -> Result<(), ProviderError> {
        let (resources, environment) = (self.tracker.lock().parts.len(), self.cli.site.environment);
        let Some(name) = self.location.name(&self.settings, &self.module, environment) else { return Ok(()) };
        if resources == 0 || !plan.recorded().is_empty() {
            return Ok(());
        }
        let args = self.cli.with_vars(&["state", "pull", "-no-color"], &[]);
        if has_history(&self.cli.text(&args, &[], OnCancel::Kill).await?) {
            return Ok(());
        }
        let backup = match self.location.file(&self.settings.workspace, environment) {
            Some(file) => format!("{}.backup or another copy", file.display()),
            None => format!("a backup with `{} state push`", self.cli.name()),
        };
        Err(lost_state(&format!("the module's state ({name})"), resources, &backup))
    }
}

fn import_id(pending: &PendingCreate) -> Option<String> {
    pending.id.clone().filter(|id| !NO_IDS.contains(&id.as_str()))
}
