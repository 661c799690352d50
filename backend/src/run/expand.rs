//! A composite that lacks args has no children yet. They are asked for while other branches run, and then the run goes on
//! over the graph that the answers give.

use std::sync::Arc;

use parking_lot::Mutex;
use wirebay_library::{Key, Node, NodeKind};
use wirebay_runner::Mode;

use super::{Assignment, Clearance, Run, Tally, doomed::Doomed};
use crate::{
    Error,
    planner::{Declared, GraphStep, Selection, StepGraph, select, with_args},
    wire::{Outcome, UnitRun},
};

impl Run {
    /// Updates what does not wait for such a composite. Returns the run that is to do the rest.
    pub(super) async fn expand_meanwhile(self: Arc<Self>) -> Arc<Run> {
        let graph = &self.declared.graph;
        let composites = self.selection.unexpanded.iter().filter_map(|key| graph.nodes.get(key));
        let questions = futures::future::join_all(composites.map(|node| self.ask_for_missing(node)));
        let updates = self.walk(StepGraph::of(&self.selection.update, GraphStep::Update));
        let (answers, ()) = tokio::join!(questions, updates);
        let unanswered = answers.into_iter().find_map(Result::err).map(|error| error.to_string());
        let (assignment, clearance, cause) = match self.assign_again().await {
            Ok((assignment, clearance)) => (assignment, clearance, unanswered),
            Err(error) => (
                self.assignment(self.declared.clone(), self.selection.clone()),
                Clearance::default(),
                Some(error.message),
            ),
        };
        let run = Arc::new(self.continued(assignment, clearance));
        let outcome = if run.cancel.is_requested() { Outcome::Cancelled } else { Outcome::Blocked };
        run.selection.deferred.iter().for_each(|key| run.end(key, outcome, cause.clone()));
        run.tally.lock().error = cause.filter(|_| outcome == Outcome::Blocked);
        run
    }

    fn assignment(&self, declared: Declared, selection: Arc<Selection>) -> Assignment {
        let (runner, library, request) = (self.runner.clone(), self.library.clone(), self.request.clone());
        let other_projects = self.other_projects.clone();
        Assignment { runner, library, other_projects, realm: self.realm.clone(), declared, request, selection }
    }

    /// Over the graph that the answers give, and checked as a launch is.
    async fn assign_again(&self) -> Result<(Assignment, Clearance), Error> {
        let Declared { blueprint, library, .. } = &self.declared;
        let mut given = self.given.lock().clone();
        given.retain(|key, _| self.selection.unexpanded.contains(key));
        let mut graph = self.library.evaluate(&self.realm.project, &with_args(blueprint, &given), library);
        // The files that args name stay as they were at the launch, which is what a plan has shown.
        let has_files = |node: &&Node| node.unit().is_some_and(|unit| !unit.definition.attached.is_empty());
        for before in self.declared.graph.nodes.values().filter(has_files) {
            if let Some(Node { kind: NodeKind::Unit(unit), .. }) = graph.nodes.get_mut(&before.key) {
                unit.definition = before.unit().unwrap_or(unit).definition.clone();
            }
        }
        let graph = Arc::new(graph);
        let (declared, ledger) = (Declared { graph, ..self.declared.clone() }, self.book.pages().ledger.clone());
        let selection = Arc::new(select(&declared, &ledger, &self.request)?);
        let assignment = self.assignment(declared, selection);
        let preview = assignment.clone().preview(&ledger, Mode::Preflight).await?;
        Ok((assignment, preview.clearance))
    }

    fn continued(&self, assignment: Assignment, clearance: Clearance) -> Run {
        self.book.pages().doomed = Doomed::of(&clearance.replacements);
        let mut tally: Tally = std::mem::take(&mut self.tally.lock());
        let new: Vec<Key> =
            assignment.selection.keys().into_iter().filter(|it| !tally.units.contains_key(*it)).cloned().collect();
        tally.units.extend(new.iter().map(|key| (key.clone(), UnitRun::default())));
        let run = Run {
            cancel: self.cancel.clone(),
            clearance: Clearance { reviewed: self.clearance.reviewed.clone(), just_read: Arc::default(), ..clearance },
            audience: self.audience.clone(),
            tally: Mutex::new(tally),
            given: Mutex::new(self.given.lock().clone()),
            asked: Mutex::new(self.asked.lock().clone()),
            ..assignment.start(self.mode, self.book.clone())
        };
        for key in &new {
            run.book.note_unit(key, &UnitRun::default());
            run.pause(key);
        }
        run
    }
}
