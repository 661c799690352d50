//! The steps of a move that change state: records and deployments.

use std::sync::Arc;

use super::steps::Steps;
use crate::{
    Error, OperatorManager,
    ledger::{
        DataKey, Ledger, MoveIntent,
        deployments::{self, Deployment},
        origins,
    },
    ports::state::{Batch, Contents},
    util::files::blocking,
    workspace::backup::{Rows, history_of},
};

/// A project's state, opened.
pub(super) struct Stored {
    pub ledger: Ledger,
    rows: Rows,
    key: Arc<DataKey>,
    /// If not, the project has no records yet, and `key` is a new one.
    has_key: bool,
}

impl Stored {
    pub(super) async fn open(manager: &OperatorManager, project: &str) -> Result<Stored, Error> {
        let snapshot = manager.services().state.load(project).await?;
        let key = manager.data_key(project, snapshot.data_key.as_deref()).await?;
        let (project, has_key) = (project.to_owned(), snapshot.data_key.is_some());
        blocking(move || {
            let ledger = Ledger::from_rows(&project, &snapshot.rows, key.clone())?;
            Ok(Stored { ledger, rows: snapshot.rows, key, has_key })
        })
        .await
    }

    /// The changed records, and `all` in place of the deployments `old`.
    fn batch(&mut self, old: &Rows, all: Vec<Deployment>) -> Result<Batch, Error> {
        let mut batch = Batch { rows: self.ledger.take_rows(self.key.clone())?, ..Batch::default() };
        batch.deployments.extend(old.keys().map(|id| (id.clone(), None)));
        deployments::put(all, &self.key, &mut batch)?;
        Ok(batch)
    }
}

impl Steps {
    /// A project's state as it is to be after the move, its stored deployments, and those that stay and that go.
    async fn followed(&self, project: &str, owner: &str) -> Result<(Stored, Rows, [Vec<Deployment>; 2]), Error> {
        let (mut stored, operator) = (Stored::open(&self.manager, project).await?, self.manager.operator(project));
        let rows = operator.deployments().rows().await?;
        let mut all = deployments::from_rows(project, &rows, &stored.key)?;
        // A project that keeps no deployments yet makes its own baseline later, of the records that it has then.
        if project == self.intent.from && !self.intent.is_rename() && stored.ledger.deployments_since().is_none() {
            let (_, baseline) = operator.deployments().baseline(&stored.ledger).await?;
            all.extend(baseline.into_iter().filter(|deployment| self.intent.takes(&deployment.key)));
        }
        stored.ledger.follow_move(project, &self.intent, owner);
        let parts = self.intent.part_deployments(project, all, &stored.ledger);
        Ok((stored, rows, parts))
    }

    /// Writes the state of the target and the followers. Returns the batch for the source, unless that is to be erased.
    pub(super) async fn write_other_states(&self) -> Result<Option<Batch>, Error> {
        let (services, intent) = (self.manager.services(), &self.intent);
        let owner = services.owner().await?;
        for project in &intent.followers {
            let (mut stored, rows, [all, _]) = self.followed(project, &owner).await?;
            if stored.has_key {
                self.commit(project, stored.batch(&rows, all)?).await?;
            }
        }
        let (mut source, rows, [staying, going]) = self.followed(&intent.from, &owner).await?;
        if intent.is_rename() {
            return self.copy_state(source, going).await.map(|()| None);
        }
        let (mut target, old, [mut all, _]) = self.followed(&intent.to, &owner).await?;
        if source.has_key || target.has_key {
            target.ledger.receive(&source.ledger, intent);
            // The moved units and the target's own may hold one another's credentials, which are local now.
            target.ledger.follow_move(&intent.to, intent, &owner);
            all.retain(|deployment| !intent.takes(&deployment.key));
            all.extend(going);
            let mut batch = target.batch(&old, all)?;
            batch.rows.extend(origins::after_move(&intent.from, &intent.ids, [&source.rows, &target.rows]));
            if !target.has_key {
                batch.data_key = Some(services.secrets.wrap(&intent.to, target.key.bytes()).await?);
            }
            self.commit(&intent.to, batch).await?;
        }
        source.ledger.give_up(intent);
        Ok(Some(if source.has_key { source.batch(&rows, staying)? } else { Batch::default() }))
    }

    /// Writes all of the source's state under the new name, with its operations and logs.
    async fn copy_state(&self, mut source: Stored, deployments: Vec<Deployment>) -> Result<(), Error> {
        let MoveIntent { from, to, .. } = &self.intent;
        let mut contents = Contents::default();
        if source.has_key {
            contents.history = self.manager.export_project(from).await?.history.into_iter().map(history_of).collect();
            contents.records = source.batch(&Rows::new(), deployments)?;
            let ids = origins::recorded_ids(&source.rows).into_iter().map(str::to_owned).collect();
            contents.records.rows.extend(origins::after_move(from, &ids, [&source.rows, &Rows::new()]));
            for (id, json) in source.rows.into_iter().filter(|(id, _)| *id != MoveIntent::row()) {
                contents.records.rows.entry(id).or_insert(Some(json));
            }
            contents.records.data_key = Some(self.manager.services().secrets.wrap(to, source.key.bytes()).await?);
        }
        self.before_write()?;
        self.leases[to].replace(contents).await
    }
}
