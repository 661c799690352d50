//! Carrying out a saved plan, and keeping track of what it makes until the state shows it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use tokio::sync::Notify;
use wirebay_library::{Map, Value};

use super::{
    Deployment,
    cli::Streamed,
    events::Event,
    lock::{Attempt, Lock},
    plan::SavedPlan,
    setup_error,
    show_json::State,
    state_location::StateLocation,
    state_tracker::{PendingCreate, shown},
};
use crate::{Progress, ProviderError, drivers::programs::call::OnCancel, support::process::Memory};

/// How far one run of `apply` has come.
#[derive(Default)]
struct ApplyProgress {
    /// The provider calls that each address still waits for.
    left: BTreeMap<String, usize>,
    total: usize,
    /// The addresses whose create has begun.
    begun: BTreeSet<String>,
    created: BTreeSet<String>,
    launched: bool,
}

impl Deployment<'_> {
    /// Returns the outputs.
    pub(super) async fn apply_plan(&self, saved: &SavedPlan) -> Result<Map, ProviderError> {
        let (cancel, errored) = (self.cli.site.cancel, self.added.begin_apply().map_err(setup_error)?);
        let (earlier, mut progress) = (self.tracker.lock().record.pending.clone(), ApplyProgress::default());
        for change in saved.plan.changes().filter(|change| change.writes() > 0) {
            *progress.left.entry(change.address.clone()).or_default() += change.writes();
            if change.does("create") {
                let resource_type = change.resource_type.clone();
                let pending = PendingCreate { resource_type, replaces: change.old_id(), ..PendingCreate::default() };
                self.tracker.lock().record.pending.entry(change.address.clone()).or_insert(pending);
            }
        }
        progress.total = progress.left.len();
        let streamed = self.apply_past_our_lock(saved, &mut progress).await;

        // Any other exit code means a crash.
        let ended = streamed.as_ref().ok().filter(|it| matches!(it.called.status.code(), Some(0 | 1)));
        let stored = self.recover_errored_state(&errored).await;
        let state = match ended {
            Some(_) => Some(self.cli.show::<State>(None, OnCancel::Finish).await),
            None => None,
        };
        let durable = {
            let tracker = &mut *self.tracker.lock();
            if let Some(Ok(state)) = &state {
                tracker.list(state.parts(&self.secret_derived));
            }
            let succeeded = ended.is_some_and(|it| it.called.status.success());
            let crashed = |it: &Streamed| it.errors.iter().any(|error| error.summary.starts_with("Plugin did not"));
            let cut_short = cancel.is_requested() || ended.is_some_and(crashed);
            // A refresh creates nothing, and so settles no doubt but by what it lists.
            let settles = succeeded && !saved.only_reads;
            if stored.is_ok() && (ended.is_some() || !progress.launched) {
                tracker.record.pending.retain(|address, _| match progress.begun.contains(address) {
                    _ if settles => false,
                    true if progress.created.contains(address) => false,
                    true => cut_short || earlier.contains_key(address),
                    false => earlier.contains_key(address),
                });
            }
            tracker.checkpoint()
        };
        durable.await.map_err(ProviderError::Failed)?;

        let streamed = streamed?;
        stored?;
        match state {
            Some(state) if streamed.called.status.success() => {
                // The state leaves out an output that is null.
                let mut outputs: Map =
                    saved.plan.outputs(&self.secret_derived).into_keys().map(|it| (it, Value::Null)).collect();
                outputs.extend(state?.outputs(&self.secret_derived));
                Ok(outputs)
            }
            _ if cancel.is_requested() => Err(ProviderError::Cancelled),
            _ => Err(self.cli.failure("apply", &streamed)),
        }
    }

    async fn apply_past_our_lock(
        &self,
        saved: &SavedPlan,
        progress: &mut ApplyProgress,
    ) -> Result<Streamed, ProviderError> {
        let cli = &self.cli;
        let mut attempts = self.tracker.lock().record.attempts.clone();
        loop {
            let streamed = self.run_apply(saved, progress).await?;
            let lock = streamed.errors.iter().find_map(Lock::named_in);
            let set_attempts = |kept: Vec<Attempt>| self.tracker.lock().record.attempts = kept;
            let Some(lock) = lock else {
                let unlocked = !streamed.errors.iter().any(|error| error.summary.contains("state lock"));
                if unlocked && matches!(streamed.called.status.code(), Some(0 | 1)) {
                    set_attempts(if streamed.called.status.success() { Vec::new() } else { attempts });
                }
                return Ok(streamed);
            };
            set_attempts(attempts.clone());
            let Lock { id, who, created, .. } = &lock;
            if !attempts.iter().any(|attempt| attempt.made(&lock)) {
                let mut streamed = streamed;
                streamed.errors.truncate(1);
                streamed.errors[0].detail = format!(
                    "{who} has held it since {created}; if that run is over, `{} force-unlock {id}` clears it",
                    cli.name()
                );
                return Ok(streamed);
            }
            cli.text(&cli.with_vars(&["force-unlock", "-no-color", "-force"], &[id]), &[], OnCancel::Finish).await?;
            cli.site.log.line(&format!("cleared the lock {id}, which a killed run had left"));
            attempts.clear();
            set_attempts(Vec::new());
        }
    }

    async fn run_apply(&self, saved: &SavedPlan, progress: &mut ApplyProgress) -> Result<Streamed, ProviderError> {
        let (cli, site) = (&self.cli, self.cli.site);
        let durable = {
            let mut tracker = self.tracker.lock();
            tracker.record.attempts.extend(matches!(self.location, StateLocation::Backend(_)).then(Attempt::now));
            tracker.checkpoint()
        };
        durable.await.map_err(ProviderError::Failed)?;
        let mut args = ["apply", "-json", "-input=false"].map(str::to_owned).to_vec();
        // `apply` compares the variables with the plan's, and would otherwise take those of a `.tfvars` file.
        args.extend([cli.var_file(), saved.file.path()]);
        (site.progress)(Progress::Message(None));
        (site.progress)(Progress::Count { done: 0, total: progress.total });
        progress.launched |= !site.cancel.is_requested();

        // The tool saves its state only every 20 seconds, so ids are kept as they come. Those that come together share a write.
        let changed = Notify::new();
        let checkpoint = async {
            loop {
                changed.notified().await;
                let durable = self.tracker.lock().checkpoint();
                durable.await.ok();
            }
        };
        let on_event = |event| {
            if self.follow(event, progress) {
                changed.notify_one();
            }
        };
        tokio::select! {
            streamed = cli.stream(&args, OnCancel::Interrupt, on_event) => streamed,
            never = checkpoint => never,
        }
    }

    /// Follows one event of `apply`. Returns whether a checkpoint is due.
    fn follow(&self, event: Event, progress: &mut ApplyProgress) -> bool {
        let site = self.cli.site;
        if let Some(warning) = &event.diagnostic {
            site.log.line(&format!("warning: {}", self.cli.describe(warning)));
        }
        let Some(hook) = event.hook else { return false };
        let (address, mut changed) = (hook.resource.addr, false);
        let text = event.message.strip_prefix(&address).map_or(&*event.message, |it| it.trim_start_matches([':', ' ']));
        site.log.for_resource(&shown(site.log, &address)).line(text);

        let record = &mut self.tracker.lock().record;
        if let Some(attempt) = record.attempts.last_mut().filter(|attempt| attempt.held.is_none()) {
            (attempt.held, changed) = (Some(Timestamp::now()), true);
        }
        match (event.kind.as_str(), hook.action.as_str()) {
            ("apply_start", "create") => _ = progress.begun.insert(address),
            ("apply_complete", action) => {
                if let Some(pending) = record.pending.get_mut(&address).filter(|_| action == "create") {
                    (pending.created, pending.id, changed) = (true, hook.id_value, true);
                    progress.created.insert(address.clone());
                }
                if let Some(left) = progress.left.get_mut(&address) {
                    *left -= 1;
                    if *left == 0 {
                        progress.left.remove(&address);
                        (site.progress)(Progress::Count {
                            done: progress.total - progress.left.len(),
                            total: progress.total,
                        });
                    }
                }
            }
            _ => {}
        }
        changed
    }

    /// Takes the state that the tool writes beside the module when its backend fails.
    async fn recover_errored_state(&self, errored: &Memory) -> Result<(), ProviderError> {
        let state = errored.take().map_err(setup_error)?;
        match self.location {
            _ if state.is_empty() => return Ok(()),
            StateLocation::Wirebay => self.tracker.lock().store(&state),
            _ => self.tracker.lock().record.unsaved = Some(state),
        }
        self.push_unsaved().await
    }

    pub(super) async fn push_unsaved(&self) -> Result<(), ProviderError> {
        let Some(state) = self.tracker.lock().record.unsaved.clone() else { return Ok(()) };
        let file = Memory::new(&state).map_err(setup_error)?;
        let args = self.cli.with_vars(&["state", "push", "-no-color"], &[&file.path()]);
        match self.cli.text(&args, &[], OnCancel::Finish).await {
            Ok(_) => {}
            // Someone has written a later state since, and the doubts still name what this one had.
            Err(ProviderError::Failed(cause))
                if cause.contains("cannot import state") || cause.contains("overwrite") =>
            {
                self.cli.site.log.line(&format!("the state that was not saved is out of date: {cause}"));
            }
            Err(cause) => {
                return Err(ProviderError::Failed(format!(
                    "the module's backend did not take its state; Wirebay holds it, and a refresh writes it there: {cause}"
                )));
            }
        }
        self.tracker.lock().record.unsaved = None;
        Ok(())
    }
}
