//! A composite that lacks args has no children yet. They are asked for while other branches run, and then the run goes on
//! over the graph that the answers give.

use std::sync::Arc;

use parking_lot::Mutex;
use wirebay_library::{Key, Node, NodeKind};
use wirebay_runner::Mode;

use super::{PreflightResult, Run, RunInput, RunState, planned_deletes::PlannedDeletes};
use crate::{
    Error, ErrorCode,
    model::{Outcome, UnitRun},
    planner::{Declared, Footprint, Selection, select, with_args},
};

impl Run {
    /// Asks for the missing args while it updates the units that do not need them. Returns the run that does the rest.
    pub(super) async fn expand_composites(self: Arc<Self>) -> Arc<Run> {
        let graph = &self.declared.graph;
        let composites = self.selection.unexpanded.iter().filter_map(|key| graph.nodes.get(key));
        let questions = futures::future::join_all(composites.map(|node| self.ask_for_missing(node)));
        let updates = self.walk(self.update_steps(&self.selection.update));
        let (answers, ()) = tokio::join!(questions, updates);
        let unanswered = answers.into_iter().find_map(Result::err).map(|error| error.to_string());
        let (run_input, preflight, cause) = match self.select_again().await {
            Ok((run_input, preflight)) => (run_input, preflight, unanswered),
            Err(error) => (
                self.run_input(self.declared.clone(), self.selection.clone()),
                PreflightResult { in_use: self.preflight.in_use.clone(), ..PreflightResult::default() },
                Some(error.message),
            ),
        };
        let run = Arc::new(self.continued(run_input, preflight));
        let outcome = if run.cancel.is_requested() { Outcome::Cancelled } else { Outcome::Blocked };
        run.selection.deferred.iter().for_each(|key| run.end(key, outcome, cause.clone()));
        run.state.lock().error = cause.filter(|_| outcome == Outcome::Blocked);
        run
    }

    fn run_input(&self, declared: Declared, selection: Arc<Selection>) -> RunInput {
        let (runner, library, request) = (self.runner.clone(), self.library.clone(), self.request.clone());
        let other_projects = self.other_projects.clone();
        RunInput {
            runner,
            library,
            other_projects,
            owner_scope: self.owner_scope.clone(),
            declared,
            request,
            selection,
        }
    }

    /// Selects and preflights again, over the graph that the answers give.
    async fn select_again(&self) -> Result<(RunInput, PreflightResult), Error> {
        let Declared { blueprint, library, .. } = &self.declared;
        let mut given = self.given.lock().clone();
        given.retain(|key, _| self.selection.unexpanded.contains(key));
        let mut graph = self.library.evaluate(&self.owner_scope.project, &with_args(blueprint, &given), library);
        // The files that args name stay as they were at the launch, which is what a plan has shown.
        let has_files = |node: &&Node| node.unit().is_some_and(|unit| !unit.definition.attached.is_empty());
        for before in self.declared.graph.nodes.values().filter(has_files) {
            if let Some(Node { kind: NodeKind::Unit(unit), .. }) = graph.nodes.get_mut(&before.key) {
                unit.definition = before.unit().unwrap_or(unit).definition.clone();
            }
        }
        let graph = self.declared.shared.link(Arc::new(graph), blueprint, library);
        let (declared, ledger) = (Declared { graph, ..self.declared.clone() }, self.writer.pending().ledger.clone());
        let selection = Arc::new(select(&declared, &ledger, &self.request)?);
        let footprint = Footprint::of(&declared, &ledger, &self.request, &selection);
        let extended = {
            let pending = &mut *self.writer.pending();
            pending.locks.extend(pending.run, footprint)
        };
        extended.map_err(|key| {
            Error::new(
                ErrorCode::Busy,
                format!("the answers call for {key}, which another operation needs; run this one again"),
            )
        })?;
        let run_input = self.run_input(declared, selection);
        let preview = run_input.clone().preview(&ledger, Mode::Preflight).await?;
        Ok((run_input, preview.preflight))
    }

    fn continued(&self, run_input: RunInput, preflight: PreflightResult) -> Run {
        self.writer.pending().planned_deletes = PlannedDeletes::of(&preflight.replacements);
        let mut state: RunState = std::mem::take(&mut self.state.lock());
        state.closed_gates.clear();
        let new: Vec<Key> =
            run_input.selection.keys().into_iter().filter(|it| !state.units.contains_key(*it)).cloned().collect();
        state.units.extend(new.iter().map(|key| (key.clone(), UnitRun::default())));
        let run = Run {
            cancel: self.cancel.clone(),
            preflight: PreflightResult {
                reviewed: self.preflight.reviewed.clone(),
                just_read: Arc::default(),
                ..preflight
            },
            observer: self.observer.clone(),
            state: Mutex::new(state),
            given: Mutex::new(self.given.lock().clone()),
            asked: Mutex::new(self.asked.lock().clone()),
            ..run_input.start(self.mode, self.writer.clone())
        };
        for key in &new {
            run.writer.note_unit(key, &UnitRun::default());
            run.report_idle(key);
        }
        run
    }
}
