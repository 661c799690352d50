//! Carries out an intent. The source's state changes last, in the commit that removes the intent, so every earlier step can
//! be worked out again from it.

use jiff::Timestamp;
use wirebay_library::Key;

use super::Leases;
use crate::{
    Error, ErrorCode, OperatorManager,
    ledger::MoveIntent,
    model::{AuditEntry, AuditOutcome},
    ports::{secret::SecretChanges, state::Batch},
};

#[cfg(test)]
thread_local! {
    /// How many more writes the moves of this thread get to make.
    pub(crate) static WRITES_BEFORE_DEATH: std::cell::Cell<Option<usize>> = const { std::cell::Cell::new(None) };
}

pub(super) struct Steps {
    pub manager: OperatorManager,
    pub intent: MoveIntent,
    /// Of every project in the intent.
    pub leases: Leases,
}

impl Steps {
    /// Runs in a task of its own, which outlasts a dropped request and has no caller: the plan has checked the rights.
    pub(super) async fn spawn(self) -> Result<(), Error> {
        let crashed = |_| Error::new(ErrorCode::Unavailable, "it crashed; this is a fault in Wirebay");
        tokio::spawn(Box::pin(self.run())).await.map_err(crashed)?
    }

    async fn run(mut self) -> Result<(), Error> {
        let last = self.write_other_states().await?;
        self.move_secrets().await?;
        if self.intent.is_rename() {
            self.rename_blueprint().await?;
            self.before_write()?;
            self.manager.access().rename_project(&self.intent.from, &self.intent.to).await?;
            self.manager.services().monitor_store.rename_project(&self.intent.from, &self.intent.to).await?;
        } else {
            self.move_in_blueprints().await?;
        }
        self.audit().await?;
        let from = &self.intent.from;
        if let Some(mut batch) = last {
            batch.rows.insert(MoveIntent::row(), None);
            return self.commit(from, batch).await;
        }
        self.before_write()?;
        self.leases[from].erase().await?;
        let operator = self.manager.operators.lock().remove(from);
        operator.iter().for_each(|operator| operator.note_deleted());
        Ok(())
    }

    /// Only writes to state are fenced, so any other must not start once a lease is lost.
    pub(super) fn before_write(&self) -> Result<(), Error> {
        #[cfg(test)]
        if let Some(left) = WRITES_BEFORE_DEATH.get() {
            let left = left.checked_sub(1).ok_or_else(|| Error::new(ErrorCode::Unavailable, "the process has died"))?;
            WRITES_BEFORE_DEATH.set(Some(left));
        }
        match self.leases.values().any(|lease| lease.lost().is_cancelled()) {
            true => Err(Error::new(ErrorCode::Unavailable, "the lease on one of its projects was lost")),
            false => Ok(()),
        }
    }

    pub(super) async fn commit(&self, project: &str, batch: Batch) -> Result<(), Error> {
        self.before_write()?;
        self.leases[project].commit(batch).await.map(drop)
    }

    pub(super) async fn save_intent(&self) -> Result<(), Error> {
        let rows = [(MoveIntent::row(), Some(serde_json::json!(self.intent).to_string()))].into();
        self.commit(&self.intent.from, Batch { rows, ..Batch::default() }).await
    }

    async fn move_secrets(&self) -> Result<(), Error> {
        let (store, MoveIntent { from, to, .. }) = (&self.manager.services().secrets, &self.intent);
        let all = store.get(from).await?;
        let changes = |keeps_values: bool| -> SecretChanges {
            let moved = all.iter().filter(|(key, _)| self.intent.takes(key));
            let of_instance = |(key, named): (&Key, &wirebay_library::Map)| {
                let values = named.iter().map(|(name, it)| (name.clone(), it.as_str().filter(|_| keeps_values)));
                (key.clone(), values.map(|(name, it)| (name, it.map(str::to_owned))).collect())
            };
            moved.map(of_instance).collect()
        };
        let (set, unset) = (changes(true), changes(false));
        if !set.is_empty() {
            self.before_write()?;
            store.set(to, set).await?;
        }
        self.before_write()?;
        match self.intent.is_rename() {
            true => store.remove(from).await,
            false if unset.is_empty() => Ok(()),
            false => store.set(from, unset).await,
        }
    }

    /// A crash after this step repeats its entries, which is better than to lose them.
    async fn audit(&self) -> Result<(), Error> {
        self.before_write()?;
        let MoveIntent { from, to, ids, followers, by, .. } = &self.intent;
        let action = if self.intent.is_rename() { "project.rename" } else { "instance.move" };
        let ids = Vec::from_iter(ids.iter().map(String::as_str)).join(", ");
        for project in self.intent.projects() {
            let is_named = !ids.is_empty() && !followers.iter().any(|it| it == project);
            let subject = if is_named { format!("{ids} from {from} to {to}") } else { format!("{from} to {to}") };
            let entry = AuditEntry {
                time: Timestamp::now(),
                name: by.clone(),
                action: action.to_owned(),
                project: Some(project.to_owned()),
                subject: Some(subject),
                outcome: AuditOutcome::Done,
            };
            self.manager.access().record_or_warn(&entry).await;
        }
        Ok(())
    }
}
