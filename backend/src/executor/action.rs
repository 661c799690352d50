//! Runs an action on a unit as it was last applied.

use std::sync::Arc;

use wirebay_library::Key;
use wirebay_runner::{End, Mode, Progress, ScriptPurpose, ScriptTask, Task};

use super::{NoJournal, Run, applied_job, schedule::StepResult};
use crate::{
    model::{Outcome, Status},
    planner::SelectedAction,
};

impl Run {
    /// The one step of an operation of the type `action`. A failure is the operation's, and leaves the unit's status alone.
    pub(super) async fn execute_action(self: Arc<Self>) -> StepResult {
        let Some(SelectedAction { key, name, read_only, script, params, .. }) = self.selection.action.clone() else {
            return StepResult::Done;
        };
        if self.mode != Mode::Apply {
            self.state.lock().notes.push(format!("It runs the action `{name}` of {key}."));
            return StepResult::Done;
        }
        self.begin(&key, Status::Created);
        let purpose = if read_only { ScriptPurpose::Read } else { ScriptPurpose::Write };
        match self.run_script(&key, &key, ScriptTask { name, script, params, purpose }).await {
            End::Done | End::Waiting => {
                self.end(&key, if read_only { Outcome::Unchanged } else { Outcome::Changed }, None)
            }
            End::Failed(error) => self.end(&key, Outcome::Failed, Some(error)),
            End::Cancelled => self.end(&key, Outcome::Cancelled, None),
        }
        StepResult::Done
    }

    /// Runs an action of the unit `key`. Watchers see it on `shown_on`, and its output is in that unit's log.
    pub(super) async fn run_script(self: &Arc<Self>, key: &Key, shown_on: &Key, task: ScriptTask) -> End {
        let show = |message: Option<String>| {
            self.observer.iter().for_each(|it| it.progress(shown_on, Progress::Message(message.clone())))
        };
        let owner = if key == shown_on { String::new() } else { format!(" of {key}") };
        show(Some(format!("running {}{owner}", task.name)));
        let job = {
            let (ledger, task) = (&self.writer.pending().ledger, Task::Script(Box::new(task)));
            applied_job(&self.declared, ledger, &self.owner_scope, &*self.runner, key, task)
        };
        let (run, logged) = (Arc::downgrade(self), shown_on.clone());
        let host = NoJournal(Box::new(move |line| {
            if let Some(run) = run.upgrade() {
                run.writer.log(&logged, line);
            }
        }));
        let ran = self.runner.run(job, Arc::new(host), self.cancel.clone()).await;
        show(None);
        ran.map_or_else(|error| End::Failed(error.message), |report| report.end)
    }
}
