//! Writing a unit's lines into the notes of Proxmox guests. That takes the cluster's token, which only a guest's own unit has.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use async_trait::async_trait;
use wirebay_library::{Key, Value};
use wirebay_runner::{
    Annotation, Ask, Claim, End, Entry, Errand, Host, Identity, Job, JournalError, Line, Policy, Progress, Prompt,
    ProviderError, ResourceRecord, Task, UnitRecord,
};

use super::{GUESTS, Run};

/// The texts of a unit's lines, by their guest's machine and their mark.
fn lines<'a>(records: impl DoubleEndedIterator<Item = &'a ResourceRecord>) -> BTreeMap<(String, String), String> {
    // Backwards, so that a record in use wins over a retired one.
    records.rev().filter_map(ResourceRecord::guest_note).collect()
}

impl Run {
    /// Follows what a job has done to a unit's `proxmox.note` records. The lines are for people, so a failure is only told.
    pub(super) async fn annotate_guests(&self, key: &Key, before: &UnitRecord) {
        let (old, new) = (lines(before.resources.values()), lines(self.record(key).resources.values()));
        let retained = lines(before.resources.values().filter(|record| record.spec.guard.retain));
        let dropped = old.keys().filter(|id| !new.contains_key(id) && !retained.contains_key(id)).map(|id| (id, None));
        let written = new.iter().filter(|(id, text)| old.get(id) != Some(text)).map(|(id, text)| (id, Some(text)));
        let changes: Vec<_> = dropped.chain(written).collect();
        for ((machine, mark), text) in changes {
            let Some((guest, annotation)) = self.annotation(machine, mark, text) else { continue };
            if let Some(cause) = self.annotate(key, &guest, annotation).await {
                self.tally
                    .lock()
                    .notes
                    .push(format!("The line of {key} in the notes of {guest} is not up to date: {cause}."));
            }
        }
    }

    /// With the unit that has the guest, if one still does.
    fn annotation(&self, machine: &str, mark: &str, text: Option<&String>) -> Option<(Key, Annotation)> {
        let ledger = &self.book.pages().ledger;
        let mut records = ledger.deployed().flat_map(|(key, unit)| unit.resources.values().map(move |it| (key, it)));
        records.find_map(|(key, record)| {
            let object = record.object().filter(|_| GUESTS.contains(&record.spec.resource_type.as_str()))?;
            object.results.get("machineId").filter(|id| id.as_str() == Some(machine))?;
            let annotation = Annotation {
                resource_type: record.spec.resource_type.clone(),
                settings: self.with_todays_secrets(ledger, key, &record.spec.settings.clone().into()).as_map()?.clone(),
                object: object.clone(),
                mark: mark.to_owned(),
                text: text.cloned(),
            };
            Some((key.clone(), annotation))
        })
    }

    /// Returns why it failed. The job goes by the writer's key, which is at rest, while the guest's unit may be busy.
    async fn annotate(&self, key: &Key, guest: &Key, annotation: Annotation) -> Option<String> {
        let id = format!("{}-{:x}", self.id, RandomState::new().hash_one(guest));
        let job = Job {
            realm: self.realm.clone(),
            run: self.id.clone(),
            key: key.clone(),
            task: Task::Annotate(Box::new(annotation)),
            mode: self.mode,
            record: UnitRecord::default(),
            policy: Policy::default(),
            recalled: Vec::new(),
            definitions: Vec::new(),
            wires: Vec::new(),
            errand: self.runner_of(guest, &Task::Sweep).map(|runner| Errand { runner, id, entries: 0 }),
        };
        match self.runner.run(job, Arc::new(Unrecorded), self.cancel.clone()).await {
            Err(error) => Some(error.message),
            Ok(mut report) => match report.end {
                End::Failed(error) => Some(error),
                End::Cancelled => Some("it was cancelled".to_owned()),
                End::Done | End::Waiting => report.notes.pop(),
            },
        }
    }
}

/// The host of a job that changes no record.
struct Unrecorded;

#[async_trait]
impl Ask for Unrecorded {
    async fn ask(&self, _: Prompt) -> Result<Option<Value>, ProviderError> {
        Ok(None)
    }
}

#[async_trait]
impl Host for Unrecorded {
    fn append(&self, _: Entry) {}

    async fn sync(&self) -> Result<(), JournalError> {
        Ok(())
    }

    async fn claim(&self, _: &str, _: &Identity) -> Claim {
        Claim::Free
    }

    fn progress(&self, _: Progress) {}

    fn log(&self, _: Line) {}
}
