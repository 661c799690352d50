//! One operator for each project, made on first use and dropped when idle.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use wirebay_library::{Library, Problem, is_id, nearest};

use super::{
    access::Access,
    monitor::{Monitor, UnitCounts},
};
use crate::{
    Error, ErrorCode, Services,
    model::{ProjectSummary, ReasonKind},
    ports::state::Batch,
    project::{
        ProjectOperator,
        inheritance::{InheritingProjects, require_unextended, summary},
    },
    util::text::listed,
};

const IDLE: Duration = Duration::from_secs(15);

/// The idle time of an operator that will be needed again, as it is at each metrics scrape.
const IDLE_IF_EXPECTED: Duration = Duration::from_mins(10);

/// Clones share their operators.
#[derive(Clone)]
pub struct OperatorManager {
    services: Arc<Services>,
    pub(super) operators: Arc<Mutex<HashMap<String, Arc<ProjectOperator>>>>,
    closing: CancellationToken,
    monitor: Arc<Monitor>,
    is_for_one_command: bool,
}

impl OperatorManager {
    pub fn new(mut services: Services) -> OperatorManager {
        services.projects = Arc::new(InheritingProjects::new(services.projects));
        OperatorManager {
            services: Arc::new(services),
            operators: Arc::default(),
            closing: CancellationToken::new(),
            monitor: Arc::default(),
            is_for_one_command: false,
        }
    }

    /// For a command with no server. It reads its own checkout and soon exits, so it shares no operations with servers.
    pub(crate) fn for_one_command(services: Services) -> OperatorManager {
        OperatorManager { is_for_one_command: true, ..OperatorManager::new(services) }
    }

    pub fn services(&self) -> &Services {
        &self.services
    }

    pub(crate) fn access(&self) -> Access {
        Access::new(self.services.access.clone())
    }

    pub(crate) fn monitor(&self) -> &Arc<Monitor> {
        &self.monitor
    }

    pub async fn library(&self) -> Result<Arc<Library>, Error> {
        self.services.library.load().await
    }

    /// Those with a blueprint, and those that have none but are still deployed.
    pub async fn projects(&self) -> Result<Vec<ProjectSummary>, Error> {
        let mut names = BTreeSet::from_iter(self.services.projects.list().await?);
        for name in self.services.state.projects().await? {
            if !names.contains(&name) && self.operator(&name).sync().await?.stored.ledger.deployed().next().is_some() {
                names.insert(name);
            }
        }
        let mut all = Vec::new();
        for name in names {
            // One that cannot be read is still a project, and says why when it is opened.
            all.push(summary(&*self.services.projects, &name).await.unwrap_or_else(|_| ProjectSummary::named(&name)));
        }
        Ok(all)
    }

    /// False if it was there already.
    pub async fn create_project(&self, name: &str) -> Result<bool, Error> {
        self.services.projects.create(name).await
    }

    /// Removes its blueprint, secrets and history. Refused while anything in it is deployed, or another extends it.
    pub async fn delete_project(&self, name: &str) -> Result<(), Error> {
        let operator = self.project(name).await?;
        require_unextended(&*self.services.projects, name).await?;
        let lease = operator.lease().await?;
        let snapshot = operator.sync().await?;
        let deployed: Vec<_> = snapshot.stored.ledger.deployed().map(|(key, _)| key).collect();
        if !deployed.is_empty() {
            let message = format!("{name} still has {} deployed; destroy or forget all of it first", listed(&deployed));
            return Err(Error::new(ErrorCode::Deployed, message));
        }
        // An empty commit checks that the lease is still held, since only writes to state are fenced.
        lease.commit(Batch::default()).await?;
        self.services.secrets.remove(name).await?;
        if !snapshot.lacks_blueprint() {
            self.services.projects.remove(name).await?;
        }
        self.services.monitor_store.remove_project(name).await?;
        lease.erase().await?;
        self.operators.lock().remove(name);
        operator.note_deleted();
        Ok(())
    }

    /// Fails with `NotFound` unless it has a blueprint or state.
    pub async fn project(&self, name: &str) -> Result<Arc<ProjectOperator>, Error> {
        self.project_among(name, |_| true).await
    }

    /// Like `project`, but the error's hint names only projects that are `shown`.
    pub(crate) async fn project_among(
        &self,
        name: &str,
        shown: impl Fn(&str) -> bool,
    ) -> Result<Arc<ProjectOperator>, Error> {
        let Services { projects, state, .. } = self.services();
        let has_blueprint =
            async || projects.blueprint(name).await.err().is_none_or(|it| it.code != ErrorCode::NotFound);
        if is_id(name) && (has_blueprint().await || state.projects().await?.iter().any(|other| other == name)) {
            return Ok(self.operator(name));
        }
        let all = projects.list().await?;
        let known: Vec<_> = all.iter().filter(|name| shown(name)).cloned().collect();
        let hint = match nearest(name, known.iter().map(String::as_str)) {
            _ if all.is_empty() => "; this workspace has none yet, and `wirebay init` writes a first one".to_owned(),
            hint if hint.is_empty() && !known.is_empty() => format!("; there is {}", listed(&known)),
            hint => hint,
        };
        Err(Error::new(ErrorCode::NotFound, format!("there is no project `{name}`{hint}")))
    }

    /// The operator of a project that need not exist yet.
    pub(crate) fn future_project(&self, name: &str) -> Result<Arc<ProjectOperator>, Error> {
        match is_id(name) {
            true => Ok(self.operator(name)),
            false => Err(Error::new(ErrorCode::Invalid, format!("`{name}` cannot be a project's name"))),
        }
    }

    pub(super) fn operator(&self, name: &str) -> Arc<ProjectOperator> {
        let make = || {
            let (services, monitor) = (self.services().clone(), self.monitor.clone());
            Arc::new(ProjectOperator::new(name, services, monitor, self.closing.clone(), self.is_for_one_command))
        };
        let operator = self.operators.lock().entry(name.to_owned()).or_insert_with(make).clone();
        operator.keep_until(Instant::now() + IDLE);
        operator
    }

    /// Frees the memory of the projects that nobody watches, operates or has lately asked about.
    pub(crate) fn release_idle(&self, now: Instant) {
        let is_idle = |_: &String, operator: &mut Arc<ProjectOperator>| {
            // Only the operator knows of an end that could not be recorded.
            if Arc::strong_count(operator) > 1 || operator.has_unrecorded_end() {
                operator.keep_until(now + IDLE);
            }
            now > operator.kept_until()
        };
        // They are dropped outside the lock.
        let idle: Vec<_> = self.operators.lock().extract_if(is_idle).collect();
        idle.iter().for_each(|(name, _)| self.services.projects.release(name));
    }

    /// Every problem of the library and of one project, or of all.
    pub async fn validate(&self, project: Option<&str>) -> Result<Vec<Problem>, Error> {
        self.validate_among(project, |_| true).await
    }

    /// Like `validate`, limited to the projects that are `shown`.
    pub(crate) async fn validate_among(
        &self,
        project: Option<&str>,
        shown: impl Fn(&str) -> bool,
    ) -> Result<Vec<Problem>, Error> {
        let mut problems = self.library().await?.problems.clone();
        let names = match project {
            Some(name) => vec![name.to_owned()],
            None => self.services.projects.list().await?.into_iter().filter(|name| shown(name)).collect(),
        };
        for name in names {
            problems.extend(self.project(&name).await?.problems().await?);
        }
        // Each environment has the problems of its base.
        let mut seen = BTreeSet::new();
        problems.retain(|problem| problem.place.is_none() || seen.insert(problem.to_string()));
        Ok(problems)
    }

    pub async fn unlock(&self, passphrase: &str) -> Result<(), Error> {
        self.services.secrets.unlock(passphrase).await
    }

    pub(crate) async fn unit_counts(&self, project: &str) -> Result<UnitCounts, Error> {
        let operator = self.operator(project);
        operator.keep_until(Instant::now() + IDLE_IF_EXPECTED);
        let mut unit_counts = UnitCounts::default();
        operator
            .for_each_unit(|unit| {
                *unit_counts.statuses.entry(unit.status).or_default() += 1;
                unit.health.iter().for_each(|it| unit_counts.health.add(it.status));
                unit_counts.drifted += i64::from(unit.outdated.iter().any(|reason| reason.kind == ReasonKind::Drifted));
            })
            .await?;
        Ok(unit_counts)
    }

    pub(crate) fn is_closing(&self) -> bool {
        self.closing.is_cancelled()
    }

    /// Refuses new operations, cancels those that this process runs, and waits for their end. A second call kills them.
    pub async fn shutdown(&self) {
        self.closing.cancel();
        let operators: Vec<_> = self.operators.lock().values().cloned().collect();
        let ends: Vec<_> = operators.iter().flat_map(|operator| operator.cancel_own(None)).collect();
        futures::future::join_all(ends.iter().map(CancellationToken::cancelled)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Settings;

    #[tokio::test]
    async fn an_operator_is_released_only_once_nobody_has_used_it_for_a_while() {
        let folder = tempfile::tempdir().unwrap();
        let manager =
            OperatorManager::new(Services::new(&Settings::from_variables(folder.path(), []).unwrap()).await.unwrap());
        manager.create_project("p").await.unwrap();
        let operator = manager.project("p").await.unwrap();
        let blueprint = Arc::downgrade(&manager.services().projects.blueprint("p").await.unwrap());
        let (weak, frames) = (Arc::downgrade(&operator), operator.watch().await.unwrap());
        drop(operator);
        let later = |minutes| Instant::now() + Duration::from_mins(minutes);
        manager.release_idle(later(1));
        drop(frames);
        while weak.strong_count() > 1 {
            tokio::task::yield_now().await;
        }
        manager.release_idle(later(1));
        assert_eq!(weak.strong_count(), 1);
        manager.release_idle(later(2));
        assert_eq!((weak.strong_count(), blueprint.strong_count()), (0, 0));
        assert!(manager.project("p").await.unwrap().state().await.unwrap().instances.is_empty());

        manager.unit_counts("p").await.unwrap();
        manager.release_idle(later(2));
        assert_eq!(manager.operators.lock().len(), 1, "the next scrape would have to read it again");
        manager.release_idle(later(11));
        assert_eq!(manager.operators.lock().len(), 0);
    }
}
