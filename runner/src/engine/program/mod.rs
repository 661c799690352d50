//! A unit whose body is a program. One record stands for all of it, and holds the tool's state and its list of resources.

mod apply;
mod own_state;
mod refresh;
mod session;

use std::sync::OnceLock;

use parking_lot::Mutex;
use wirebay_library::{Change, Map, ProgramDef, Value};

use self::own_state::moved_state_error;
use super::{Run, Stop, evaluate::Evaluator, masking::conceal_map};
use crate::{
    Action, Binding, Claim, Entry, Event, Mode, Object, Phase, ProgramRef, Recipe, ResourceRecord, ResourceStep, Slot,
    Spec, contract::tool::Goal, random_text, support::program_folder,
};

/// The name of a program's record, and of its outputs in expressions.
pub const PROGRAM: &str = "program";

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
pub(super) fn program_outputs(results: &Map) -> Value {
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
    /// The tool's last checkpoint, or else the recorded object.
    object: Mutex<Object>,
    /// See [`ProgramRef::resolved_state_name`].
    resolved_state_name: OnceLock<Value>,
}

/// What a session is opened for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ProgramTask {
    Apply(Goal),
    /// Plans only to learn whether that fails.
    DryRun,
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
        let identity = self.state_name(definition, &settings)?;
        self.reuse_retired_program(tool, identity.as_ref())?;
        let before = self.recorded(&slot);
        if let Some(record) =
            before.as_ref().filter(|record| !self.is_same_state(record.spec.identity.as_ref(), identity.as_ref()))
        {
            return Err(Stop::Failed(moved_state_error(record.spec.identity.as_ref(), identity.as_ref())));
        }
        let claim = self.claim(PROGRAM, identity.as_ref()).await?;
        if let (Claim::Held { holder: other, .. } | Claim::Pending(other), false) = (&claim, self.options.adopt) {
            return Err(Stop::Failed(format!("its state belongs to {other}; `adopt` (`--adopt`) moves it here")));
        }
        let recorded = before.as_ref().and_then(|record| record.spec.binding.program());
        let folder = recorded.map_or_else(|| random_text(16).to_lowercase(), |program| program.folder.clone());
        // Each fetch replaces the checkout of a git library, with all that a program has written there.
        let environment = &self.engine.environment;
        let is_fetched = program_folder::origin(environment, &definition.sources).starts_with(&environment.private);
        let in_place = recorded.map_or(identity.is_some() && !is_fetched, |program| program.in_place);
        let spec = Spec {
            resource_type: tool.to_owned(),
            binding: Binding::Program(ProgramRef {
                definition: recipe.definition.id.clone(),
                folder,
                in_place,
                resolved_state_name: None,
            }),
            settings,
            identity,
            ..Spec::default()
        };
        let program = Program::new(self, slot, definition, spec);
        if claim != Claim::Vacated || self.mode == Mode::Apply {
            return match program.run_session(ProgramTask::Apply(Goal::Update)).await {
                Err(Stop::Unanswered(cause)) if self.options.upstream_pending => {
                    defer(format!("it is planned once what it needs is done; for now, {}", self.log.mask(&cause)))
                }
                outputs => outputs,
            };
        }
        program.run_session(ProgramTask::DryRun).await?;
        defer(format!("{tool} can plan only once the destroy is done"))
    }

    pub(super) async fn refresh_program(&'a self, slot: &Slot) -> Result<(), Stop> {
        self.recorded_program(slot)?.run_session(ProgramTask::Refresh).await.map(drop)
    }

    pub(super) async fn remove_program(&'a self, slot: &Slot) -> Result<(), Stop> {
        let program = self.recorded_program(slot)?;
        if !self.options.protect {
            return program.run_session(ProgramTask::Apply(Goal::Destroy)).await.map(drop);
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

    /// The program as it was last run, with today's secrets.
    fn recorded_program(&'a self, slot: &Slot) -> Result<Program<'a>, Stop> {
        let lost = || "state has lost the program's files; `wirebay state check` tells more".to_owned();
        let record = self.recorded(slot).ok_or_else(lost)?;
        let spec = if let Phase::Updating { to, .. } = record.phase { *to } else { record.spec };
        let id = &spec.binding.program().ok_or_else(lost)?.definition;
        let definition =
            self.definitions.iter().find(|it| it.id == *id).and_then(|it| it.program()).ok_or_else(lost)?;
        let Spec { settings, .. } = self.with_todays_secrets(&slot.name, &spec);
        // A login or an environment variable may by now lead to another stack of the same name.
        let state_name = self.state_name(definition, &settings)?;
        if !self.is_same_state(spec.identity.as_ref(), state_name.as_ref()) {
            return Err(Stop::Failed(moved_state_error(spec.identity.as_ref(), state_name.as_ref())));
        }
        Ok(Program::new(self, slot.clone(), definition, Spec { settings, ..spec }))
    }
}

impl<'a> Program<'a> {
    fn new(run: &'a Run<'a>, slot: Slot, definition: &'a ProgramDef, spec: Spec) -> Program<'a> {
        let before = run.recorded(&slot);
        let object = before.as_ref().and_then(ResourceRecord::object).cloned().unwrap_or_default();
        Program {
            run,
            slot,
            definition,
            spec,
            before,
            object: Mutex::new(object),
            resolved_state_name: OnceLock::new(),
        }
    }

    fn append(&self, event: Event) -> Result<(), Stop> {
        self.run.append(Entry::Resource(self.slot.clone(), event))
    }

    /// The spec, with the state's name as the tool has resolved it.
    fn spec(&self) -> Spec {
        let mut spec = self.spec.clone();
        if let Binding::Program(program) = &mut spec.binding {
            program.resolved_state_name = self.resolved_state_name.get().cloned();
        }
        spec
    }
}
