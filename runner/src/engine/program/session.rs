//! One session with a program's tool: its working folder, and the checkpoints of its state.

use std::path::PathBuf;

use wirebay_library::Value;

use super::{Program, ProgramTask};
use crate::{
    Event, Mode, Part, Progress,
    contract::tool::{Checkpoint, CheckpointSink, Goal, RefreshMode, Site},
    engine::{Stop, masking::conceal_map},
    support::program_folder::{self, Folder, Placement},
};

/// The format of what the tools keep in a record.
const FORMAT: u64 = 1;

impl Program<'_> {
    /// Runs one session to its end, and records the checkpoints that the tool saves meanwhile.
    pub(super) async fn run_session(&self, task: ProgramTask) -> Result<Value, Stop> {
        let (run, sources) = (self.run, &self.definition.sources);
        let environment = &run.engine.environment;
        if self.object.lock().schema_version > FORMAT {
            return Err(Stop::Failed("a newer Wirebay has recorded this program; upgrade Wirebay".to_owned()));
        }
        self.require_unshared().await?;
        let lasting = run.mode == Mode::Apply || self.before.is_some();
        let name = self.spec.binding.program().filter(|_| lasting).map(|program| program.folder.as_str());
        let tool = run.engine.providers.tool(self.definition.tool)?;
        let in_place = self.spec.binding.program().is_some_and(|program| program.in_place)
            && tool.can_run_in_place(environment, sources, &self.spec.settings);
        let placement = if in_place { Placement::InPlace } else { Placement::Copy(&run.options.left_out) };
        let folder = tokio::select! {
            () = run.cancel.requested() => return Err(Stop::Cancelled),
            folder = Folder::open(environment, name, sources, placement) => folder,
        };
        let folder = folder
            .and_then(Folder::notice_walks)
            .map_err(|cause| format!("cannot copy the program's files: {cause}"))?;
        let (checkpoints, mut requests) = CheckpointSink::new();
        let site = Site {
            environment,
            project: &run.owner_scope.project,
            key: run.key,
            settings: &self.spec.settings,
            sources,
            dir: &folder.dir,
            origin: &program_folder::origin(environment, sources),
            scratch: &folder.scratch,
            wrappers: folder.wrappers(),
            limits_losses: run.options.protect || run.options.no_delete || run.options.reviewed.is_some(),
            log: &run.log,
            cancel: run.cancel,
            progress: &|progress| match progress {
                Progress::Message(text) => run.host.progress(Progress::Message(text.map(|it| run.log.mask(&it)))),
                count => run.host.progress(count),
            },
            checkpoints,
        };
        let checkpoint = {
            let object = self.object.lock();
            Checkpoint { state: object.private.revealed(), parts: object.parts.clone() }
        };
        let work = async {
            let mut session = tool.open(&site, checkpoint).await?;
            if task == ProgramTask::Apply(Goal::Update) {
                self.resolve_state_name(&mut *session).await?;
            }
            match task {
                ProgramTask::Apply(goal) => self.plan_and_apply(&mut *session, goal, &site.checkpoints, &folder).await,
                ProgramTask::DryRun => {
                    self.plan(&mut *session, Goal::Update, RefreshMode::Usual).await.map(|it| it.outputs)
                }
                ProgramTask::Refresh => {
                    self.refresh(&mut *session, &site.checkpoints, &folder).await.map(|()| Value::Null)
                }
            }
        };
        let keep = async {
            while let Some((checkpoint, reply)) = requests.recv().await {
                let durable = checkpoint
                    .map_or(Ok(()), |checkpoint| self.save_checkpoint(checkpoint, task))
                    .and(run.sync().await);
                reply.send(durable.map_err(|stop| stop.to_string())).ok();
            }
            std::future::pending().await
        };
        let ended = tokio::select! { biased; never = keep => never, ended = work => ended };
        let ended = match (ended, folder.require_complete()) {
            (Err(Stop::Failed(cause) | Stop::Unanswered(cause)), Err(missing)) if !cause.starts_with(&missing) => {
                Err(Stop::Failed(format!("{missing}\n{cause}")))
            }
            (ended, _) => ended,
        };
        if let Some(skipped) = folder.skipped_exclusions() {
            let note = format!(
                "{} walks its folder and leaves out `{skipped}`; if it needs that, take it out of `exclude`.",
                run.key
            );
            run.state.lock().report.notes.push(note);
        }
        let late = std::iter::from_fn(|| requests.try_recv().ok()).filter_map(|(checkpoint, _)| checkpoint).last();
        let late = late.map_or(Ok(()), |checkpoint| self.save_checkpoint(checkpoint, task));
        run.host.progress(Progress::Message(None));
        if run.mode == Mode::Apply && run.recorded(&self.slot).is_none() {
            let note = |dir: PathBuf| format!("The files that {} has written stay in {}.", run.key, dir.display());
            let left = folder.remove().map(note);
            run.state.lock().report.notes.extend(left);
        }
        ended.and_then(|outputs| late.map(|()| outputs))
    }

    fn save_checkpoint(&self, Checkpoint { state, parts }: Checkpoint, task: ProgramTask) -> Result<(), Stop> {
        let log = &self.run.log;
        parts.iter().for_each(|part| conceal_map(log, &part.results));
        let guard = |part: Part| Part {
            results: log.guarded_map(&part.results),
            doubt: part.doubt.map(|it| log.mask(&it)),
            ..part
        };
        let object = {
            let object = &mut *self.object.lock();
            (object.private, object.parts) = (Value::secret(state), parts.into_iter().map(guard).collect());
            object.schema_version = FORMAT;
            object.clone()
        };
        match self.run.recorded(&self.slot) {
            Some(record) if record.is_in_doubt() => self.append(Event::Partial(object)),
            // A refresh is recorded together with what it found.
            _ if task == ProgramTask::Refresh => Ok(()),
            _ => Err(Stop::Failed("the tool wrote its state when no write was intended".to_owned())),
        }
    }
}
