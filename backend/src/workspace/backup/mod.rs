//! Exporting, importing and checking state.

mod export_bundle;
mod overlap;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use wirebay_library::{Problem, ProblemKind, is_id};

use self::overlap::{Marks, replacement_notes};
use super::OperatorManager;
use crate::{
    Error, ErrorCode,
    ledger::{DataKey, Keyless, Ledger, deployments},
    model::{
        Backup, BackupOperation, BackupProject, BackupRow, ImportRequest, Imported, LogLine, Opened, Operation,
        OperationStatus,
    },
    ports::{
        secret::{data_key_of, key_from},
        state::{Batch, Contents, History, ProjectLease, RowId},
    },
    project::inheritance::dependents,
    util::{
        encryption::{is_encrypted, seal_to},
        files,
        text::listed,
    },
};

pub(super) type Rows = BTreeMap<RowId, String>;

const EXPORT_TRIES: usize = 5;

/// A project of an export that has passed its checks.
struct CheckedProject {
    source: String,
    name: String,
    key: Arc<DataKey>,
    rows: Rows,
    deployments: Rows,
    history: Vec<History>,
}

pub(super) fn invalid(message: String) -> Error {
    Error::new(ErrorCode::Invalid, format!("{message}; nothing was imported"))
}

/// Every row that cannot be read or, if all can, every invariant that does not hold and the first fault of the deployments.
fn faults(project: &str, rows: &Rows, deployed: &Rows, key: &Arc<DataKey>) -> Vec<Problem> {
    let unreadable = |error: Error| Problem::error(ProblemKind::Record, error.message);
    match Ledger::from_rows(project, rows, key.clone()) {
        Ok(ledger) => {
            let place = |it: Problem| Problem { message: format!("in {project}, {}", it.message), ..it };
            let damage = deployments::from_rows(project, deployed, key).err().map(unreadable);
            ledger.violations().into_iter().map(place).chain(damage).collect()
        }
        Err(_) => {
            let alone = rows.iter().map(|(id, json)| Rows::from([(id.clone(), json.clone())]));
            alone.filter_map(|row| Ledger::from_rows(project, &row, key.clone()).err()).map(unreadable).collect()
        }
    }
}

pub(super) fn history_of(BackupOperation { mut operation, logs }: BackupOperation) -> History {
    if operation.status.is_active() {
        operation.status = OperationStatus::Interrupted;
    }
    History { id: operation.id.clone(), operation: Some(operation), units: BTreeMap::new(), logs }
}

impl OperatorManager {
    /// These projects, or all if none is named. Secrets stay encrypted as they are, which needs no identity, unless
    /// they are to be encrypted to `recipient`, an age public key.
    pub async fn export_state(&self, projects: &[String], recipient: Option<&str>) -> Result<Backup, Error> {
        let services = self.services();
        services.require_backend_types().await?;
        let stateful = services.state.projects().await?;
        let mut names = BTreeSet::from_iter(projects.iter().cloned());
        for name in &names {
            self.project(name).await?;
        }
        if names.is_empty() {
            names.extend(
                [stateful.clone(), services.projects.list().await?, services.secrets.projects().await?].concat(),
            );
        }
        if names.is_empty() {
            return Err(Error::new(ErrorCode::NotFound, "this workspace has no project to export"));
        }
        let mut backup = Backup { version: Backup::VERSION, owner: services.owner().await?, ..Backup::default() };
        for name in names.iter().filter(|name| stateful.contains(name)) {
            let mut project = self.export_project(name).await?;
            if let Some((recipient, wrapped)) = recipient.zip(project.data_key.as_mut()) {
                *wrapped = seal_to(recipient, &services.secrets.unwrap(name, wrapped).await?)?;
            }
            backup.projects.insert(name.clone(), project);
        }
        self.export_bundle(&names, recipient, &mut backup).await?;
        Ok(backup)
    }

    /// Takes no lease, so that a backup never blocks an operation. The revision tells whether all reads saw the same
    /// state.
    pub(super) async fn export_project(&self, name: &str) -> Result<BackupProject, Error> {
        let state = &self.services().state;
        for _ in 0..EXPORT_TRIES {
            let snapshot = state.load(name).await?;
            let deployed = self.operator(name).deployments().rows().await?;
            let (mut history, mut before) = (Vec::new(), None);
            loop {
                let page = state.operations(name, 200, before.as_deref()).await?;
                for operation in page.operations {
                    history.push(self.with_logs(name, operation).await?);
                }
                before = page.next;
                if before.is_none() {
                    break;
                }
            }
            if state.version(name).await?.revision == snapshot.revision {
                history.reverse();
                let row = |(RowId { kind, key, name }, body)| BackupRow { kind, key, name, body };
                let rows = snapshot.rows.into_iter().map(row).collect();
                let deployments = deployed.into_iter().map(row).collect();
                return Ok(BackupProject { data_key: snapshot.data_key, rows, history, deployments });
            }
        }
        Err(Error::new(ErrorCode::Busy, format!("{name} keeps changing; export it when its operation has ended")))
    }

    async fn with_logs(&self, project: &str, operation: Operation) -> Result<BackupOperation, Error> {
        let mut logs: Vec<LogLine> = Vec::new();
        loop {
            let offset = logs.last().map_or(0, |line| line.offset + 1);
            let page = self.services().state.logs(project, &operation.id, None, offset, 10_000).await?;
            if page.is_empty() {
                return Ok(BackupOperation { operation, logs });
            }
            logs.extend(page);
        }
    }

    /// Decodes and decrypts every row of one project, or of all, and checks the invariants.
    pub async fn check_state(&self, project: Option<&str>) -> Result<Vec<Problem>, Error> {
        let names = match project {
            Some(name) => self.project(name).await.map(|_| vec![name.to_owned()])?,
            None => self.services().state.projects().await?,
        };
        let mut marks = self.marks_outside(&names).await?;
        let mut problems = Vec::new();
        for name in names {
            let snapshot = self.services().state.load(&name).await?;
            problems.extend(marks.add(&name, &snapshot.rows).into_iter().map(|shared| {
                let advice = "a destroy of either would delete them, so `wirebay forget` them in one";
                Problem::error(ProblemKind::Record, format!("{shared}; {advice}"))
            }));
            let deployed = self.operator(&name).deployments().rows().await?;
            match self.data_key(&name, snapshot.data_key.as_deref()).await {
                Ok(key) => {
                    problems.extend(files::blocking(move || Ok(faults(&name, &snapshot.rows, &deployed, &key))).await?)
                }
                Err(error) if error.code == ErrorCode::Locked => return Err(error),
                Err(error) => problems.push(Problem::error(ProblemKind::Record, error.message)),
            }
        }
        Ok(problems)
    }

    /// The ownership marks that all other projects record.
    async fn marks_outside(&self, names: &[String]) -> Result<Marks, Error> {
        let (state, mut marks) = (&self.services().state, Marks::default());
        for other in state.projects().await?.iter().filter(|other| !names.contains(other)) {
            marks.add(other, &state.load(other).await?.rows);
        }
        Ok(marks)
    }

    /// The project's data key or, if it has none, a key that opens nothing.
    pub(super) async fn data_key(&self, project: &str, wrapped: Option<&str>) -> Result<Arc<DataKey>, Error> {
        Ok(Arc::new(match wrapped {
            Some(wrapped) => DataKey::new(self.services().secrets.unwrap(project, wrapped).await?),
            None => DataKey::generate(),
        }))
    }

    /// Checks every project and takes every lease before it writes anything. Each project is then written in one step.
    pub async fn import_state(&self, request: ImportRequest) -> Result<Imported, Error> {
        let ImportRequest { mut backup, name, replace, overwrite, opened } = request;
        Backup::require_version(backup.version)?;
        let opened = opened.unwrap_or_default();
        // Bases keep their names.
        let mere_bases = export_bundle::mere_bases(&backup);
        let in_use = self.extended_by_others(&mere_bases, &backup).await?;
        let bases = if name.is_some() { mere_bases } else { in_use.clone() };
        // Only a project with state needs an import to be renamed.
        let sources = match name {
            Some(_) if !backup.projects.is_empty() => backup.projects.keys().cloned().collect(),
            _ => &backup.names() - &bases,
        };
        match sources.len() {
            0 => return Err(invalid("the export holds no project".to_owned())),
            2.. if name.is_some() => return Err(invalid("only an export of one project can take a new name".into())),
            _ => {}
        }
        let (mut checked_projects, mut bundle) = (Vec::new(), Vec::new());
        for base in &bases {
            bundle.push(self.check_bundle(base.clone(), base, &backup, &opened, false).await?);
        }
        for source in sources {
            let name = name.clone().unwrap_or_else(|| source.clone());
            if let Some(bad) = [&source, &name].into_iter().find(|name| !is_id(name)) {
                return Err(invalid(format!("{bad:?} is not a valid name for a project")));
            }
            if let Some(project) = backup.projects.remove(&source) {
                checked_projects.push(self.admit(name.clone(), source.clone(), project, &opened).await?);
            }
            bundle.push(self.check_bundle(name, &source, &backup, &opened, overwrite).await?);
        }
        let (mut held, mut leaving) = (Vec::new(), Vec::new());
        for checked in checked_projects {
            let lease = self.operator(&checked.name).lease().await?;
            if !replace {
                self.require_vacant(&checked.name).await?;
            }
            let former = self.lease_old_name(&checked, &backup.owner).await?;
            leaving.push(checked.name.clone());
            leaving.extend(former.is_some().then(|| checked.source.clone()));
            held.push((checked, lease, former));
        }
        let mut marks = self.marks_outside(&leaving).await?;
        let (mut writes, mut notes) = (Vec::new(), Vec::new());
        for (checked, lease, former) in held {
            if let Some(shared) = marks.add(&checked.name, &checked.rows).first() {
                return Err(invalid(format!("{shared}, and a destroy of either would delete them")));
            }
            let replaced = self.services().state.load(&checked.name).await?.rows;
            notes.extend(replacement_notes(&checked.name, &replaced, &checked.rows));
            // The export's key may be known to someone who has lost access since.
            let (key, batch) =
                super::identity::with_new_data_key(&checked.name, checked.rows, checked.deployments, checked.key)
                    .await?;
            let data_key = self.services().secrets.wrap(&checked.name, key.bytes()).await?;
            let records = Batch { data_key: Some(data_key), ..batch };
            writes.push((checked.source, checked.name, lease, former, Contents { records, history: checked.history }));
        }
        if let Some(cluster) = self.services().cluster.as_ref().filter(|_| is_id(&backup.owner)) {
            cluster.adopt_owner(&backup.owner, &leaving).await?;
        }
        let spared = |base| format!("{base} is never overwritten, since projects that the export lacks extend it.");
        notes.extend(in_use.iter().filter(|_| overwrite).map(spared));
        let mut imported = Imported { projects: Vec::new(), notes };
        // Before state, so that an import that is cut short can be run again as it was.
        for bundle in bundle {
            imported.projects.push(bundle.name.clone());
            imported.notes.extend(self.import_bundle(bundle).await?);
        }
        imported.notes.extend(self.recipients_left_out(&backup).await);
        imported.notes.append(&mut backup.omitted);
        let mut done = Vec::new();
        for (source, name, lease, former, contents) in writes {
            lease.replace(contents).await.map_err(|error| match done.as_slice() {
                [] => error,
                done => Error::new(error.code, format!("{error}; only the state of {} was imported", listed(done))),
            })?;
            if let Some(former) = former {
                self.services().monitor_store.remove_project(&source).await?;
                former.erase().await?;
                imported.notes.push(format!("{source} has no state any more: it is now {name}."));
            }
            if source != name {
                imported.notes.push(match backup.blueprints.contains_key(&source) {
                    true => format!("The blueprint and the secrets of {source} are left for you to delete."),
                    false => format!("Give the blueprint and the secrets file of {source} the name {name}."),
                });
                imported.notes.push(format!(
                    "Its objects keep the ownership marks of {source} until their units next run: \
                     `wirebay update {name} --force` runs them all."
                ));
            }
            done.push(name);
        }
        self.services().record_backend_types(true).await?;
        match self.services().owner().await {
            Ok(owner) if owner == backup.owner => {}
            Ok(owner) if self.services().cluster.is_some() => imported.notes.push(format!(
                "The export comes from a workspace with the owner id {}, and this database keeps {owner} for the \
                 projects that it had. The imported objects bear the former until their units next run.",
                backup.owner
            )),
            Ok(owner) => imported.notes.push(format!(
                "The export comes from a workspace with the owner id {}, and this one has {owner}. Its objects bear \
                 the former: put that in wirebay.lock, unless this workspace has objects of its own.",
                backup.owner
            )),
            Err(error) => imported.notes.push(format!("The owner id cannot be compared: {error}")),
        }
        Ok(imported)
    }

    /// Those of the bases that a project here extends, and the export does not hold.
    async fn extended_by_others(&self, bases: &BTreeSet<String>, backup: &Backup) -> Result<BTreeSet<String>, Error> {
        let mut extended = BTreeSet::new();
        for base in bases {
            let heirs = dependents(&*self.services().projects, base).await?;
            extended.extend(heirs.iter().any(|it| !backup.blueprints.contains_key(&it.name)).then(|| base.clone()));
        }
        Ok(extended)
    }

    async fn exported_key(&self, source: &str, wrapped: Option<&str>, opened: &Opened) -> Result<Arc<DataKey>, Error> {
        let what = format!("the export of {}", data_key_of(source));
        let bytes = match (opened.data_keys.get(source), wrapped) {
            (Some(key), _) => hex::decode(key).unwrap_or_default(),
            (None, wrapped) => match (self.data_key(source, wrapped).await, wrapped) {
                // A backend that does not wrap with age may still open an export.
                (Err(_), Some(sealed)) if is_encrypted(sealed.as_bytes()) => {
                    self.services().secrets.decrypt(&what, sealed).await?
                }
                (key, _) => return key,
            },
        };
        Ok(Arc::new(DataKey::new(key_from(&what, bytes)?)))
    }

    async fn admit(
        &self,
        name: String,
        source: String,
        project: BackupProject,
        opened: &Opened,
    ) -> Result<CheckedProject, Error> {
        let key = self.exported_key(&source, project.data_key.as_deref(), opened).await?;
        let count = project.rows.len();
        let row = |BackupRow { kind, key, name, body }| (RowId { kind, key, name }, body);
        let rows: Rows = project.rows.into_iter().map(row).collect();
        if rows.len() < count {
            return Err(invalid(format!("the export of {source} has a row twice")));
        }
        let history = project.history.into_iter().map(history_of).collect();
        let deployments = project.deployments.into_iter().map(row).collect();
        let checked = CheckedProject { source, name, key, rows, deployments, history };
        files::blocking(move || {
            let mut errors = faults(&checked.source, &checked.rows, &checked.deployments, &checked.key);
            errors.retain(Problem::is_error);
            match errors.is_empty() {
                true => Ok(checked),
                false => Err(invalid(format!("the export of {} is damaged", checked.source)).with_problems(errors)),
            }
        })
        .await
    }

    async fn require_vacant(&self, name: &str) -> Result<(), Error> {
        let rows = self.services().state.load(name).await?.rows;
        let held = match Ledger::from_rows(name, &rows, Arc::new(Keyless)) {
            Ok(ledger) => match ledger.deployed().map(|(key, _)| key).collect::<Vec<_>>() {
                deployed if deployed.is_empty() => return Ok(()),
                deployed => format!("{name} has {} deployed", listed(&deployed)),
            },
            Err(error) => error.message,
        };
        Err(Error::new(ErrorCode::Deployed, format!("{held}; pass --replace to put the export in its place")))
    }

    /// The lease on a renamed project's old name. If that project stayed, it would record the same objects a second
    /// time.
    async fn lease_old_name(
        &self,
        checked: &CheckedProject,
        owner: &str,
    ) -> Result<Option<Box<dyn ProjectLease>>, Error> {
        let (source, services) = (&checked.source, self.services());
        if *source == checked.name
            || !services.state.projects().await?.contains(source)
            || services.owner().await? != owner
        {
            return Ok(None);
        }
        if let Some(consumer) = services.state.projects_with(&Ledger::consumer_row(source)).await?.first() {
            return Err(invalid(format!("{consumer} is deployed on what {source} shares; use `wirebay rename`")));
        }
        let lease = self.operator(source).lease().await?;
        if services.state.load(source).await?.rows != checked.rows {
            return Err(invalid(format!("{source} has changed since this export; export it again to rename it")));
        }
        Ok(Some(lease))
    }
}
