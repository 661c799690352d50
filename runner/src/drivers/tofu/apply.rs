//! Carrying out a saved plan, and keeping track of what it makes until the state shows it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use tokio::sync::Notify;
use wirebay_library::{Map, Value};

use super::{
    Deployment,
    book::{Pending, shown},
    cli::Streamed,
    documents::State,
    events::Event,
    home::Home,
    lock::{Attempt, Lock},
    plan::Saved,
    unprepared,
};
use crate::{Progress, ProviderError, drivers::programs::call::OnCancel, support::process::Memory};

/// How far one run of `apply` has come.
#[derive(Default)]
struct Course {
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
    pub(super) async fn carry_out(&self, saved: &Saved) -> Result<Map, ProviderError> {
        let (cancel, errored) = (self.cli.site.cancel, self.added.begin_apply().map_err(unprepared)?);
        let (earlier, mut course) = (self.book.lock().memo.pending.clone(), Course::default());
        for change in saved.plan.changes().filter(|change| change.writes() > 0) {
            *course.left.entry(change.address.clone()).or_default() += change.writes();
            if change.does("create") {
                let resource_type = change.resource_type.clone();
                let pending = Pending { resource_type, replaces: change.old_id(), ..Pending::default() };
                self.book.lock().memo.pending.entry(change.address.clone()).or_insert(pending);
            }
        }
        course.total = course.left.len();
        let streamed = self.apply_past_our_lock(saved, &mut course).await;

        // Any other code is a crash's.
        let ended = streamed.as_ref().ok().filter(|it| matches!(it.called.status.code(), Some(0 | 1)));
        let stored = self.rescue(&errored).await;
        let state = match ended {
            Some(_) => Some(self.cli.show::<State>(None, OnCancel::Finish).await),
            None => None,
        };
        let durable = {
            let book = &mut *self.book.lock();
            if let Some(Ok(state)) = &state {
                book.list(state.parts(&self.tainted));
            }
            let succeeded = ended.is_some_and(|it| it.called.status.success());
            let crashed = |it: &Streamed| it.errors.iter().any(|error| error.summary.starts_with("Plugin did not"));
            let cut_short = cancel.is_requested() || ended.is_some_and(crashed);
            // A refresh creates nothing, and so settles no doubt but by what it lists.
            let settles = succeeded && !saved.only_reads;
            if stored.is_ok() && (ended.is_some() || !course.launched) {
                book.memo.pending.retain(|address, _| match course.begun.contains(address) {
                    _ if settles => false,
                    true if course.created.contains(address) => false,
                    true => cut_short || earlier.contains_key(address),
                    false => earlier.contains_key(address),
                });
            }
            book.keep()
        };
        durable.await.map_err(ProviderError::Failed)?;

        let streamed = streamed?;
        stored?;
        match state {
            Some(state) if streamed.called.status.success() => {
                // The state leaves out an output that is null.
                let mut outputs: Map =
                    saved.plan.outputs(&self.tainted).into_keys().map(|it| (it, Value::Null)).collect();
                outputs.extend(state?.outputs(&self.tainted));
                Ok(outputs)
            }
            _ if cancel.is_requested() => Err(ProviderError::Cancelled),
            _ => Err(self.cli.failure("apply", &streamed)),
        }
    }

    async fn apply_past_our_lock(&self, saved: &Saved, course: &mut Course) -> Result<Streamed, ProviderError> {
        let cli = &self.cli;
        let mut attempts = self.book.lock().memo.attempts.clone();
        loop {
            let streamed = self.run_apply(saved, course).await?;
            let lock = streamed.errors.iter().find_map(Lock::named_in);
            let memo_attempts = |kept: Vec<Attempt>| self.book.lock().memo.attempts = kept;
            let Some(lock) = lock else {
                let unlocked = !streamed.errors.iter().any(|error| error.summary.contains("state lock"));
                if unlocked && matches!(streamed.called.status.code(), Some(0 | 1)) {
                    memo_attempts(if streamed.called.status.success() { Vec::new() } else { attempts });
                }
                return Ok(streamed);
            };
            memo_attempts(attempts.clone());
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
            memo_attempts(Vec::new());
        }
    }

    async fn run_apply(&self, saved: &Saved, course: &mut Course) -> Result<Streamed, ProviderError> {
        let (cli, site) = (&self.cli, self.cli.site);
        let durable = {
            let mut book = self.book.lock();
            book.memo.attempts.extend(matches!(self.home, Home::Backend(_)).then(Attempt::now));
            book.keep()
        };
        durable.await.map_err(ProviderError::Failed)?;
        let mut args = ["apply", "-json", "-input=false"].map(str::to_owned).to_vec();
        // `apply` compares the variables with the plan's, and would otherwise take those of a `.tfvars` file.
        args.extend([cli.var_file(), saved.file.path()]);
        (site.progress)(Progress::Message(None));
        (site.progress)(Progress::Count { done: 0, total: course.total });
        course.launched |= !site.cancel.is_requested();

        // The tool saves its state only every 20 seconds, so ids are kept as they come. Those that come together share a write.
        let news = Notify::new();
        let keep = async {
            loop {
                news.notified().await;
                let durable = self.book.lock().keep();
                durable.await.ok();
            }
        };
        let on_event = |event| {
            if self.follow(event, course) {
                news.notify_one();
            }
        };
        tokio::select! {
            streamed = cli.stream(&args, OnCancel::Interrupt, on_event) => streamed,
            never = keep => never,
        }
    }

    /// Returns whether there is something new to keep.
    fn follow(&self, event: Event, course: &mut Course) -> bool {
        let site = self.cli.site;
        if let Some(warning) = &event.diagnostic {
            site.log.line(&format!("warning: {}", self.cli.describe(warning)));
        }
        let Some(hook) = event.hook else { return false };
        let (address, mut news) = (hook.resource.addr, false);
        let text = event.message.strip_prefix(&address).map_or(&*event.message, |it| it.trim_start_matches([':', ' ']));
        site.log.for_resource(&shown(site.log, &address)).line(text);

        let memo = &mut self.book.lock().memo;
        if let Some(attempt) = memo.attempts.last_mut().filter(|attempt| attempt.held.is_none()) {
            (attempt.held, news) = (Some(Timestamp::now()), true);
        }
        match (event.kind.as_str(), hook.action.as_str()) {
            ("apply_start", "create") => _ = course.begun.insert(address),
            ("apply_complete", action) => {
                if let Some(pending) = memo.pending.get_mut(&address).filter(|_| action == "create") {
                    (pending.created, pending.id, news) = (true, hook.id_value, true);
                    course.created.insert(address.clone());
                }
                if let Some(left) = course.left.get_mut(&address) {
                    *left -= 1;
                    if *left == 0 {
                        course.left.remove(&address);
                        (site.progress)(Progress::Count {
                            done: course.total - course.left.len(),
                            total: course.total,
                        });
                    }
                }
            }
            _ => {}
        }
        news
    }

    /// Takes the state that the tool writes beside the module when its backend fails.
    async fn rescue(&self, errored: &Memory) -> Result<(), ProviderError> {
        let state = errored.take().map_err(unprepared)?;
        match self.home {
            _ if state.is_empty() => return Ok(()),
            Home::Wirebay => self.book.lock().store(&state),
            _ => self.book.lock().memo.unsaved = Some(state),
        }
        self.push_unsaved().await
    }

    pub(super) async fn push_unsaved(&self) -> Result<(), ProviderError> {
        let Some(state) = self.book.lock().memo.unsaved.clone() else { return Ok(()) };
        let file = Memory::new(&state).map_err(unprepared)?;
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
        self.book.lock().memo.unsaved = None;
        Ok(())
    }
}
