//! A unit whose body is a program. One record stands for all of it, and holds the tool's state and its list of resources.

use std::{path::PathBuf, sync::OnceLock};

use parking_lot::Mutex;
use wirebay_library::{Change, Map, ProgramDef, Value, ValuePath};

use super::{
    Run, Stop, conceal_map,
    evaluate::Evaluator,
    program_home::{home_name, moved_home},
    refresh::NO_MORE_DRIFT,
};
use crate::{
    Action, Claim, Entry, Event, Guard, Mode, Object, Objection, Part, Phase, ProgramRef, Progress, Recipe,
    ResourceRecord, ResourceStep, Slot, Spec,
    contract::tool::{Checkpoint, CheckpointSink, Goal, Planned, RefreshMode, Session, Site},
    drivers::programs,
    random_text,
    support::program_folder::{self, Folder, Placement},
};

/// The name of a program's record, and of its outputs in expressions.
pub const PROGRAM: &str = "program";

/// The format of what the tools keep in a record.
const FORMAT: u64 = 1;

/// The names of results are stored in clear, so outputs that are secret as a whole are one result of this name.
const ALL_OUTPUTS: &str = "(all outputs)";

fn as_results(outputs: &Value) -> Map {
    match outputs.as_map() {
        Some(map) if !outputs.is_secret() && !map.contains_key(ALL_OUTPUTS) => map.clone(),
        Some(_) => Map::from_iter([(ALL_OUTPUTS.to_owned(), outputs.clone())]),
        None => Map::default(),
    }
}

/// The outputs that a program's record holds.
pub(crate) fn program_outputs(results: &Map) -> Value {
    results.get(ALL_OUTPUTS).cloned().unwrap_or_else(|| results.clone().into())
}

/// One recorded or wanted program.
struct Program<'a> {
    run: &'a Run<'a>,
    slot: Slot,
    definition: &'a ProgramDef,
    spec: Spec,
    /// Its record when the job began.
    before: Option<ResourceRecord>,
    /// What the tool has left with its keeper, or else the recorded object.
    object: Mutex<Object>,
    /// See [`ProgramRef::resolved_home`].
    resolved_home: OnceLock<Value>,
}

/// What is asked of a session.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ProgramTask {
    Reach(Goal),
    /// Plans only to learn whether that fails.
    Rehearse,
    Refresh,
}

impl<'a> Run<'a> {
    /// Returns the program's outputs.
    pub(super) async fn update_program(
        &'a self,
        recipe: &Recipe,
        definition: &'a ProgramDef,
        evaluator: &Evaluator<'_>,
    ) -> Result<Value, Stop> {
        self.check_cancel()?;
        let (slot, tool) = (Slot::current(PROGRAM), definition.tool.name());
        if self.recorded(&slot).is_some_and(|record| record.spec.resource_type != tool) {
            self.retire(PROGRAM, None)?;
        }
        let settings = evaluator.program_settings(definition, &recipe.resolved, &self.engine.environment.workspace)?;
        let defer = |why: String| {
            self.step(ResourceStep::new(PROGRAM, tool, Action::Deferred).noting(why));
            Ok(Value::Unknown)
        };
        let unknown = Change::between(&Map::default(), &settings).into_iter().find(|it| it.after.has_unknown());
        match (unknown, self.mode) {
            (Some(Change { path, .. }), Mode::Apply) => return Err(Stop::Failed(format!("`{path}` is not known"))),
            (Some(Change { path, .. }), _) => {
                return defer(format!("`{path}` is not known yet, so {tool} cannot plan"));
            }
            (None, _) => conceal_map(&self.log, &settings),
        }
        let identity = self.home(definition, &settings)?;
        self.take_back_program(tool, identity.as_ref())?;
        let before = self.recorded(&slot);
        if let Some(record) =
            before.as_ref().filter(|record| !self.is_same(record.spec.identity.as_ref(), identity.as_ref()))
        {
            return Err(Stop::Failed(moved_home(record.spec.identity.as_ref(), identity.as_ref())));
        }
        let claim = self.claim(PROGRAM, identity.as_ref()).await?;
        if let (Claim::Held { holder: other, .. } | Claim::Pending(other), false) = (&claim, self.options.adopt) {
            return Err(Stop::Failed(format!("its state belongs to {other}; `adopt` (`--adopt`) moves it here")));
        }
        let recorded = before.as_ref().and_then(|record| record.spec.program.as_ref());
        let folder = recorded.map_or_else(|| random_text(16).to_lowercase(), |program| program.folder.clone());
        // Each fetch replaces the checkout of a git library, with all that a program has written there.
        let environment = &self.engine.environment;
        let is_fetched = program_folder::origin(environment, &definition.sources).starts_with(&environment.private);
        let in_place = recorded.map_or(identity.is_some() && !is_fetched, |program| program.in_place);
        let spec = Spec {
            resource_type: tool.to_owned(),
            program: Some(ProgramRef {
                definition: recipe.definition.id.clone(),
                folder,
                in_place,
                resolved_home: None,
            }),
            settings,
            identity,
            ..Spec::default()
        };
        let program = Program::new(self, slot, definition, spec);
        if claim != Claim::Vacated || self.mode == Mode::Apply {
            return match program.attend(ProgramTask::Reach(Goal::Update)).await {
                Err(Stop::Unanswered(cause)) if self.options.upstream_pending => {
                    defer(format!("it is planned once what it needs is done; for now, {}", self.log.mask(&cause)))
                }
                outputs => outputs,
            };
        }
        program.attend(ProgramTask::Rehearse).await?;
        defer(format!("{tool} can plan only once the destroy is done"))
    }

    pub(super) async fn refresh_program(&'a self, slot: &Slot) -> Result<(), Stop> {
        self.recorded_program(slot)?.attend(ProgramTask::Refresh).await.map(drop)
    }

    pub(super) async fn remove_program(&'a self, slot: &Slot) -> Result<(), Stop> {
        let program = self.recorded_program(slot)?;
        if !self.options.protect {
            return program.attend(ProgramTask::Reach(Goal::Destroy)).await.map(drop);
        }
        let parts = program.object.lock().parts.clone();
        if parts.is_empty() && self.options.protect {
            self.permit(PROGRAM, Default::default(), Action::Destroy)?;
        }
        program.permit(
            &parts.iter().map(|it| ResourceStep::new(&it.name, &it.part_type, Action::Destroy)).collect::<Vec<_>>(),
        )?;
        program.append(Event::IntendDelete)?;
        program.append(Event::Deleted)
    }

    /// As it was last run, with today's secrets.
    fn recorded_program(&'a self, slot: &Slot) -> Result<Program<'a>, Stop> {
        let lost = || "state has lost the program's files; `wirebay state check` tells more".to_owned();
        let record = self.recorded(slot).ok_or_else(lost)?;
        let spec = if let Phase::Updating { to, .. } = record.phase { *to } else { record.spec };
        let id = &spec.program.as_ref().ok_or_else(lost)?.definition;
        let definition =
            self.definitions.iter().find(|it| it.id == *id).and_then(|it| it.program()).ok_or_else(lost)?;
        let settings = self.with_todays_secrets(&slot.name, &spec);
        // A login or an environment variable may by now lead to another stack of the same name.
        let home = self.home(definition, &settings)?;
        if !self.is_same(spec.identity.as_ref(), home.as_ref()) {
            return Err(Stop::Failed(moved_home(spec.identity.as_ref(), home.as_ref())));
        }
        Ok(Program::new(self, slot.clone(), definition, Spec { settings, ..spec }))
    }
}

impl<'a> Program<'a> {
    fn new(run: &'a Run<'a>, slot: Slot, definition: &'a ProgramDef, spec: Spec) -> Program<'a> {
        let before = run.recorded(&slot);
        let object = before.as_ref().and_then(ResourceRecord::object).cloned().unwrap_or_default();
        Program { run, slot, definition, spec, before, object: Mutex::new(object), resolved_home: OnceLock::new() }
    }

    fn append(&self, event: Event) -> Result<(), Stop> {
        self.run.append(Entry::Resource(self.slot.clone(), event))
    }

    /// With what the tool has told of it.
    fn spec(&self) -> Spec {
        let mut spec = self.spec.clone();
        spec.program.iter_mut().for_each(|program| program.resolved_home = self.resolved_home.get().cloned());
        spec
    }

    /// One state may be spelt in many ways, such as with an expression, which only the tool can work out.
    async fn resolve_home(&self, session: &mut dyn Session) -> Result<(), Stop> {
        let resolved = session.resolved_home().await?;
        let identity = self.spec.identity.as_ref().and_then(|it| it.text.as_str());
        let Some(name) = resolved.filter(|name| Some(name.as_str()) != identity) else { return Ok(()) };
        self.resolved_home.get_or_init(|| self.run.log.guarded(&name.into()));
        self.require_unshared().await
    }

    /// Until its tool has reported, a record does not hold a state of the program's own against other projects.
    async fn require_unshared(&self) -> Result<(), Stop> {
        let is_new = self.before.as_ref().is_none_or(|record| record.object().is_none());
        let (run, Some(home)) = (self.run, self.spec.identity.as_ref().filter(|_| is_new)) else { return Ok(()) };
        let names = self.spec().state_names();
        let Err(cause) = run.unless_cancelled(async { Ok(run.host.require_unshared(&names).await) }).await? else {
            return Ok(());
        };
        let message = format!("{} {cause}", home_name(Some(home)));
        run.object(Objection::Duplicate(message.clone())).and(Err(Stop::Failed(message)))
    }

    /// Sees one session through, and records what the tool leaves with its keeper meanwhile.
    async fn attend(&self, task: ProgramTask) -> Result<Value, Stop> {
        let (run, sources) = (self.run, &self.definition.sources);
        let environment = &run.engine.environment;
        if self.object.lock().schema_version > FORMAT {
            return Err(Stop::Failed("a newer Wirebay has recorded this program; upgrade Wirebay".to_owned()));
        }
        self.require_unshared().await?;
        let lasting = run.mode == Mode::Apply || self.before.is_some();
        let name = self.spec.program.as_ref().filter(|_| lasting).map(|program| program.folder.as_str());
        let tool = programs::tool(self.definition.tool);
        let in_place = self.spec.program.as_ref().is_some_and(|program| program.in_place)
            && tool.can_run_in_place(environment, sources, &self.spec.settings);
        let placement = if in_place { Placement::InPlace } else { Placement::Copy(&run.options.left_out) };
        let folder = tokio::select! {
            () = run.cancel.requested() => return Err(Stop::Cancelled),
            folder = Folder::open(environment, name, sources, placement) => folder,
        };
        let folder = folder.map_err(|cause| format!("cannot copy the program's files: {cause}"))?;
        let (checkpoints, mut deposits) = CheckpointSink::new();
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
        let kept = {
            let object = self.object.lock();
            Checkpoint { state: object.private.revealed(), parts: object.parts.clone() }
        };
        let work = async {
            let mut session = tool.open(&site, kept).await?;
            if task == ProgramTask::Reach(Goal::Update) {
                self.resolve_home(&mut *session).await?;
            }
            match task {
                ProgramTask::Reach(goal) => self.reach(&mut *session, goal, &site.checkpoints, &folder).await,
                ProgramTask::Rehearse => {
                    self.plan(&mut *session, Goal::Update, RefreshMode::Usual).await.map(|it| it.outputs)
                }
                ProgramTask::Refresh => {
                    self.refresh(&mut *session, &site.checkpoints, &folder).await.map(|()| Value::Null)
                }
            }
        };
        let keep = async {
            while let Some((kept, reply)) = deposits.recv().await {
                let durable = kept.map_or(Ok(()), |kept| self.deposit(kept, task)).and(run.sync().await);
                reply.send(durable.map_err(|stop| stop.to_string())).ok();
            }
            std::future::pending().await
        };
        let ended = tokio::select! { biased; never = keep => never, ended = work => ended };
        let ended = match (ended, folder.require_complete()) {
            (Err(Stop::Failed(cause) | Stop::Unanswered(cause)), Err(missing)) if cause != missing => {
                Err(Stop::Failed(format!("{missing}\n{cause}")))
            }
            (ended, _) => ended,
        };
        let late = std::iter::from_fn(|| deposits.try_recv().ok()).filter_map(|(kept, _)| kept).last();
        let late = late.map_or(Ok(()), |kept| self.deposit(kept, task));
        run.host.progress(Progress::Message(None));
        if run.mode == Mode::Apply && run.recorded(&self.slot).is_none() {
            let note = |dir: PathBuf| format!("The files that {} has written stay in {}.", run.key, dir.display());
            let left = folder.remove().map(note);
            run.state.lock().report.notes.extend(left);
        }
        ended.and_then(|outputs| late.map(|()| outputs))
    }

    fn deposit(&self, Checkpoint { state, parts }: Checkpoint, task: ProgramTask) -> Result<(), Stop> {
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

    /// The tool's plan, with no secret left unmarked in it, and with all that an earlier run left in doubt.
    async fn plan(&self, session: &mut dyn Session, goal: Goal, refresh_mode: RefreshMode) -> Result<Planned, Stop> {
        let log = &self.run.log;
        let mut planned = session.plan(goal, refresh_mode).await.map_err(|error| Stop::from(error).unanswered())?;
        log.conceal(&planned.outputs);
        planned.outputs = log.guarded(&planned.outputs);
        for part in &self.object.lock().parts {
            let Some(doubt) = &part.doubt else { continue };
            let at = planned.steps.iter().position(|step| step.name == part.name).unwrap_or_else(|| {
                planned.steps.push(ResourceStep::new(&part.name, &part.part_type, Action::Refresh));
                planned.steps.len() - 1
            });
            planned.steps[at].notes.insert(0, doubt.clone());
        }
        for step in &mut planned.steps {
            step.notes.iter_mut().for_each(|note| *note = log.mask(note));
            for Change { before, after, .. } in &mut step.changes {
                let (old, new) = (log.guarded(before), log.guarded(after));
                // Where one side is a secret, the other is most likely its former or its next value.
                let hidden = old.has_secret() != new.has_secret() && !old.is_null() && !new.is_null();
                (*before, *after) = (old.secret_if(hidden), new.secret_if(hidden));
            }
        }
        Ok(planned)
    }

    fn permit(&self, steps: &[ResourceStep]) -> Result<(), Stop> {
        let mut losses = steps.iter().filter(|it| matches!(it.action, Action::Destroy | Action::Replace));
        losses.try_for_each(|it| self.run.permit(&it.name, Guard { protect: false, retain: it.retained }, it.action))
    }

    async fn reach(
        &self,
        session: &mut dyn Session,
        goal: Goal,
        checkpoints: &CheckpointSink,
        folder: &Folder,
    ) -> Result<Value, Stop> {
        let run = self.run;
        let is_unsure = |record: &ResourceRecord| run.rechecks || record.is_in_doubt() || !record.drift().is_empty();
        let unsure = self.before.as_ref().is_some_and(is_unsure);
        let Planned { steps, outputs, has_resources, .. } =
            self.plan(session, goal, if unsure { RefreshMode::Reality } else { RefreshMode::Usual }).await?;
        // A destroy deletes what the state has, whatever the program reads.
        let require_complete = || if goal == Goal::Update { folder.require_complete() } else { Ok(()) };
        require_complete()?;
        self.permit(&steps)?;
        if let (None, Some(home)) = (&self.before, &self.spec.identity) {
            Box::pin(run.take_over_state(home_name(Some(home)), &steps, has_resources)).await?;
        }
        run.check_cancel()?;
        if steps.iter().any(|it| matches!(it.action, Action::Create | Action::Replace | Action::Destroy)) {
            run.note_anew(&self.slot)?;
        }
        run.state.lock().report.writes |= !steps.is_empty();
        self.intend(goal)?;
        run.sync().await?;
        // Of two projects that have got this far at once, at least one sees the other's intent now.
        if self.before.is_none()
            && run.mode == Mode::Apply
            && let Err(stop) = self.require_unshared().await
        {
            return self.append(Event::NotStarted(None)).and(Err(stop));
        }
        for step in steps {
            step.notes
                .iter()
                .filter(|_| run.mode == Mode::Apply)
                .for_each(|it| run.log.for_resource(&step.name).line(it));
            run.step(step);
        }
        let outputs = match run.mode {
            Mode::Apply => {
                let in_place = self.spec.program.as_ref().is_some_and(|program| program.in_place);
                let outputs = folder.writing(in_place, session.apply()).await?;
                checkpoints.settled().await?;
                require_complete()?;
                run.log.conceal(&outputs);
                run.log.guarded(&outputs)
            }
            Mode::Preview | Mode::Preflight => outputs,
        };
        let object = Object { results: as_results(&outputs), ..self.object.lock().clone() };
        self.append(if goal == Goal::Update { Event::Written(object) } else { Event::Deleted })?;
        Ok(outputs)
    }

    fn intend(&self, goal: Goal) -> Result<(), Stop> {
        let spec = Box::new(self.spec());
        let Some(record) = &self.before else { return self.append(Event::IntendCreate(spec)) };
        if record.is_in_doubt() {
            // The tool's state says what came of the last write.
            let updated = matches!(record.phase, Phase::Updating { .. });
            self.append(Event::Seen { object: self.object.lock().clone(), drift: Vec::new(), updated })?;
        }
        self.append(if goal == Goal::Update { Event::IntendUpdate(spec) } else { Event::IntendDelete })
    }

    /// Drift is what the program would put right, once its objects have been found changed.
    async fn refresh(
        &self,
        session: &mut dyn Session,
        checkpoints: &CheckpointSink,
        folder: &Folder,
    ) -> Result<(), Stop> {
        let (run, Some(before)) = (self.run, &self.before) else { return Ok(()) };
        let known = !before.drift().is_empty();
        let steps = if run.mode == Mode::Apply {
            let refreshed = session.refresh().await?;
            checkpoints.settled().await?;
            run.log.conceal(&refreshed.outputs);
            self.object.lock().results = as_results(&run.log.guarded(&refreshed.outputs));
            match (refreshed.drifted || known) && !before.is_in_doubt() {
                true => self.plan(session, Goal::Update, RefreshMode::State).await?.steps,
                false => Vec::new(),
            }
        } else {
            let planned = self.plan(session, Goal::Update, RefreshMode::Reality).await?;
            if planned.drifted || known { planned.steps } else { Vec::new() }
        };
        folder.require_complete()?;
        if known && steps.is_empty() && !before.is_in_doubt() {
            run.log.line(NO_MORE_DRIFT);
        }
        let (object, mut drift) = (self.object.lock().clone(), Vec::new());
        for step in steps {
            let changes = undone(&step);
            run.log.for_resource(&step.name).line(if step.action == Action::Create {
                "it is gone"
            } else {
                "it changed outside"
            });
            drift.extend(changes.iter().cloned());
            run.step(ResourceStep { changes, ..ResourceStep::new(&step.name, &step.resource_type, Action::Refresh) });
        }
        match before.is_in_doubt() || (before.object() == Some(&object) && before.drift() == drift) {
            true => Ok(()),
            false => self.append(Event::Seen { object, drift, updated: false }),
        }
    }
}

/// How reality differs from what was applied, given the step that would repair it.
fn undone(step: &ResourceStep) -> Vec<Change> {
    let path = ValuePath::default().field(&step.name);
    let repairs = step.changes.iter().filter(|change| step.action != Action::Create && !change.after.has_unknown());
    let undo = |it: &Change| Change {
        path: path.then(it.path.segments().iter().cloned()),
        before: it.after.clone(),
        after: it.before.clone(),
    };
    let changes: Vec<_> = repairs.map(undo).collect();
    match step.action {
        _ if !changes.is_empty() => changes,
        Action::Create => vec![Change { path, before: "there".into(), after: "gone".into() }],
        _ => vec![Change { path, before: "as applied".into(), after: "changed".into() }],
    }
}
