//! Writing a unit's lines into the notes of guests. That takes the hypervisor's credentials, which only a guest's own unit has.

use std::{
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use wirebay_library::Key;
use wirebay_runner::{Annotation, BUILT_IN, End, Job, JobOptions, Mode, RemoteJob, Task, UnitRecord};

use super::{NoJournal, Run};

impl Run {
    /// Writes the lines that are due: one unit's, or all. They are for people, so a failure is only reported, and retried by the next run.
    pub(super) async fn annotate_guests(&self, of: Option<&Key>) {
        if self.mode != Mode::Apply || !self.request.kind.deploys() {
            return;
        }
        let due: Vec<_> = {
            let pending = self.writer.pending();
            let due = pending.ledger.due_lines().filter(|(_, key)| of.is_none_or(|of| of == *key));
            let due = due.filter(|(_, key)| !pending.is_held_by_another(key));
            due.map(|(id, key)| (id.clone(), key.clone(), pending.ledger.line(id))).collect()
        };
        for (id, key, text) in due {
            if self.state.lock().tried_lines.insert(id.clone(), text.clone()).is_some_and(|tried| tried == text) {
                continue;
            }
            if let Some((guest, annotation)) = self.annotation(&id.0, &id.1, text.as_ref())
                && let Some(cause) = self.annotate(&key, &guest, annotation).await
            {
                self.state.lock().notes.push(format!(
                    "The line of {key} in the notes of {guest} is not up to date: {cause}. The next update tries again."
                ));
                continue;
            }
            self.state.lock().tried_lines.remove(&id);
            self.writer.pending().ledger.settle_line(&id);
        }
    }

    /// The unit that holds the guest, and the annotation to send to its runner. `None` if no unit holds it any more.
    fn annotation(&self, machine: &str, mark: &str, text: Option<&String>) -> Option<(Key, Annotation)> {
        let ledger = &self.writer.pending().ledger;
        let mut records = ledger.deployed().flat_map(|(key, unit)| unit.resources.values().map(move |it| (key, it)));
        records.find_map(|(key, record)| {
            let object = record.object().filter(|_| BUILT_IN.guest_id(record) == Some(machine))?;
            let annotation = Annotation {
                resource_type: record.spec.resource_type.clone(),
                settings: self
                    .todays_secrets()
                    .with_todays_secrets(ledger, key, &record.spec.settings.clone().into())
                    .as_map()?
                    .clone(),
                object: object.clone(),
                mark: mark.to_owned(),
                text: text.cloned(),
            };
            Some((key.clone(), annotation))
        })
    }

    /// Returns why it failed. The job runs under the key of the line's author, which is idle, since the guest's unit may be busy.
    async fn annotate(&self, key: &Key, guest: &Key, annotation: Annotation) -> Option<String> {
        let id = format!("{}-{:x}", self.id, RandomState::new().hash_one(guest));
        let job = Job {
            owner_scope: self.owner_scope.clone(),
            run: self.id.clone(),
            key: key.clone(),
            task: Task::Annotate(Box::new(annotation)),
            mode: self.mode,
            record: UnitRecord::default(),
            options: JobOptions::default(),
            rotated: Vec::new(),
            definitions: Vec::new(),
            wires: Vec::new(),
            remote_job: self.runner_of(guest, &Task::Sweep).map(|runner| RemoteJob { runner, id, entries: 0 }),
        };
        match self.runner.run(job, Arc::new(NoJournal::silent()), self.cancel.clone()).await {
            Err(error) => Some(error.message),
            Ok(mut report) => match report.end {
                End::Failed(error) => Some(error),
                End::Cancelled => Some("it was cancelled".to_owned()),
                End::Done | End::Waiting => report.notes.pop(),
            },
        }
    }
}
