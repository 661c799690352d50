//! A composite that lacks args has no children yet. They are asked for while other branches run, and then the run goes on
//! over the graph that the answers give.

use std::sync::Arc;

use parking_lot::Mutex;
use wirebay_library::Key;

use super::{Assignment, Run, Tally, schedule::walk};
use crate::{
    planner::{Declared, Selection, select, with_args},
    wire::{Outcome, UnitRun},
};

impl Run {
    /// Updates what does not wait for such a composite. Returns the run that is to do the rest.
    pub(super) async fn expand_meanwhile(self: Arc<Self>) -> Arc<Run> {
        let graph = &self.declared.graph;
        let composites = self.selection.unexpanded.iter().filter_map(|key| graph.nodes.get(key));
        let questions = futures::future::join_all(composites.map(|node| self.ask_for_missing(node)));
        let updates = walk(&self.selection.update, |key, before| self.clone().update_turn(key, before));
        let (answers, ()) = tokio::join!(questions, updates);
        let answered = answers.into_iter().collect::<Result<(), _>>().map_err(|error| error.to_string());
        let (declared, selection) = answered.and_then(|()| self.select_again()).unwrap_or_else(|cause| {
            let outcome = if self.cancel.is_requested() { Outcome::Cancelled } else { Outcome::Blocked };
            self.selection.deferred.iter().for_each(|key| self.end(key, outcome, Some(cause.clone())));
            self.tally.lock().error = Some(cause).filter(|_| outcome == Outcome::Blocked);
            (self.declared.clone(), self.selection.clone())
        });
        let (runner, library, request) = (self.runner.clone(), self.library.clone(), self.request.clone());
        Arc::new(self.continued(Assignment {
            runner,
            library,
            realm: self.realm.clone(),
            declared,
            request,
            selection,
        }))
    }

    fn select_again(&self) -> Result<(Declared, Arc<Selection>), String> {
        let Declared { blueprint, library, .. } = &self.declared;
        let mut given = self.given.lock().clone();
        given.retain(|key, _| self.selection.unexpanded.contains(key));
        let graph = Arc::new(self.library.evaluate(&self.realm.project, &with_args(blueprint, &given), library));
        let declared = Declared { graph, ..self.declared.clone() };
        let selection = select(&declared, &self.book.pages().ledger, &self.request).map_err(|error| error.message)?;
        Ok((declared, Arc::new(selection)))
    }

    fn continued(&self, assignment: Assignment) -> Run {
        let mut tally: Tally = std::mem::take(&mut self.tally.lock());
        let new: Vec<Key> =
            assignment.selection.keys().into_iter().filter(|it| !tally.units.contains_key(*it)).cloned().collect();
        tally.units.extend(new.iter().map(|key| (key.clone(), UnitRun::default())));
        let run = Run {
            cancel: self.cancel.clone(),
            reviewed: self.reviewed.clone(),
            audience: self.audience.clone(),
            tally: Mutex::new(tally),
            given: Mutex::new(self.given.lock().clone()),
            updated: self.selection.update.keys.iter().cloned().collect(),
            ..assignment.start(self.mode, self.book.clone())
        };
        for key in &new {
            run.book.note_unit(key, &UnitRun::default());
            run.pause(key);
        }
        run
    }
}
