//! Reading a program's objects, and recording their drift.

use wirebay_library::{Change, ValuePath};

use super::{Program, as_results};
use crate::{
    Action, Event, Mode, ResourceStep,
    contract::tool::{CheckpointSink, Goal, RefreshMode, Session},
    engine::{Stop, refresh::NO_MORE_DRIFT},
    support::program_folder::Folder,
};

impl Program<'_> {
    /// Drift is what the program would put right, once its objects have been found changed.
    pub(super) async fn refresh(
        &self,
        session: &mut dyn Session,
        checkpoints: &CheckpointSink,
        folder: &Folder,
    ) -> Result<(), Stop> {
        let (run, Some(before)) = (self.run, &self.before) else { return Ok(()) };
        let known = !before.drift().is_empty();
        let steps = if run.mode == Mode::Apply {
            let refreshed = session.refresh().await?;
            checkpoints.flush().await?;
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
            let changes = drift_of(&step);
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
fn drift_of(step: &ResourceStep) -> Vec<Change> {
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
