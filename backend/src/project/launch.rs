//! From a request to an operation that runs or waits: its locks, its place in the queue, and its checks.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;
use wirebay_library::Key;
use wirebay_runner::random_text;

use super::{
    ProjectOperator,
    coordinator::{Task, gives_way},
    inheritance::{as_caller, current_caller, require_editable},
    planning::PreparedRequest,
    source,
};
use crate::{
    Error, ErrorCode,
    executor::{Claimant, Obstacle, PreflightResult},
    ledger::{Difference, deployments::DeploymentStore},
    model::{Caller, Operation, OperationRequest, OperationStatus, OperationType, Plan, Rollback, SCHEDULE, UnitRun},
    planner::Footprint,
};

/// How often a launch that waits asks for the lease of a process that takes no launches.
const LEASE_RETRY: Duration = Duration::from_millis(200);

/// How a launch came about.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct LaunchOrigin {
    /// Who history says launched it.
    pub by: Option<String>,
    /// The interval of a scheduled refresh, which starts only if it is still due.
    pub every: Option<Duration>,
}

/// A request with the id that its operation is to have.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Launch {
    pub id: String,
    pub request: Arc<OperationRequest>,
    pub origin: LaunchOrigin,
    /// The units that its checks have found it to need beyond its selection.
    #[serde(skip)]
    also_holds: BTreeSet<Key>,
}

/// A request that has its locks, and has passed its checks.
pub(super) struct Admitted {
    pub prepared: PreparedRequest,
    pub preflight: PreflightResult,
    plan: Option<Plan>,
    /// What its start changes in the records, such as by `movedFrom`.
    pub difference: Difference,
}

enum Admission {
    Granted(Box<Admitted>),
    Blocked(Box<PreparedRequest>, Vec<Obstacle>),
}

impl Launch {
    fn is_scheduled(&self) -> bool {
        self.origin.by.as_deref() == Some(SCHEDULE)
    }

    fn lock(&self, task: &Task, footprint: Footprint) -> Result<(), Vec<Obstacle>> {
        let yields = self.is_scheduled() && self.request.kind == OperationType::Refresh;
        let claimant = Claimant {
            name: format!("the {} {}", self.request.kind, self.id),
            is_scheduled: self.is_scheduled(),
            gives_way: yields.then(|| task.cancel.clone()),
        };
        task.writer.lock(claimant, footprint, !self.is_scheduled())
    }

    pub(super) fn operation(&self, prepared: &PreparedRequest, status: OperationStatus) -> Operation {
        let (request, selection) = (&prepared.run_input.request, &prepared.run_input.selection);
        Operation {
            id: self.id.clone(),
            kind: request.kind,
            instance_ids: prepared.rollback.as_ref().map_or(&request.instance_ids, |it| &it.keys).clone(),
            options: request.options,
            launched_by: self.origin.by.clone(),
            source: request.source.clone(),
            rollback: prepared.rollback.as_ref().map(|it| Rollback { to: it.plan.to.clone() }),
            unit_list: None,
            action: selection.action.as_ref().map(|action| Box::new(action.masked.clone())),
            started_at: Timestamp::now(),
            finished_at: None,
            status,
            cancelling: false,
            units: selection.keys().into_iter().map(|key| (key.clone(), UnitRun::default())).collect(),
            error: None,
            notes: selection.notes.clone(),
            plan: None,
        }
    }
}

impl ProjectOperator {
    /// Returns once the operation is recorded, with what its checks found as its `plan`, or with the status `queued`. A caller
    /// that goes away during the checks launches nothing. After them, it goes on whatever becomes of the caller.
    pub async fn launch(self: &Arc<Self>, request: OperationRequest) -> Result<Operation, Error> {
        self.launch_for(request, LaunchOrigin::default()).await
    }

    pub(crate) async fn launch_for(
        self: &Arc<Self>,
        request: OperationRequest,
        origin: LaunchOrigin,
    ) -> Result<Operation, Error> {
        let id = format!("{}-{}", Timestamp::now().strftime("%Y%m%d-%H%M%S"), random_text(6).to_lowercase());
        let (request, synced) = tokio::join!(self.with_source(request), self.sync());
        synced?;
        self.launch_anywhere(Launch { id, request: Arc::new(request), origin, also_holds: BTreeSet::new() }).await
    }

    /// Launches here, or on the server that has the lease.
    async fn launch_anywhere(self: &Arc<Self>, launch: Launch) -> Result<Operation, Error> {
        loop {
            let busy = match self.join(&launch).await {
                Ok((task, prepared)) => return Box::pin(self.launch_here(task, launch, prepared)).await,
                Err(error) if error.code == ErrorCode::Busy => error,
                Err(error) => return Err(error),
            };
            match Box::pin(self.forward_launch(&launch)).await.transpose().unwrap_or(Err(busy)) {
                Ok(Some(operation)) => return Ok(operation),
                // That server has given up the lease meanwhile.
                Ok(None) => {}
                Err(error) if error.code == ErrorCode::Busy && launch.request.options.queue => sleep(LEASE_RETRY).await,
                Err(error) => return Err(error),
            }
            self.sync().await?;
        }
    }

    async fn join(self: &Arc<Self>, launch: &Launch) -> Result<(Task, Option<PreparedRequest>), Error> {
        self.require_open()?;
        let mut prepared = None;
        if self.coordinator().is_none() {
            self.require_idle()?;
            // An invalid request is refused before the lease is taken, which is the first write to disk.
            prepared = Some(self.prepare(self.sync().await?, launch.request.clone()).await?);
        }
        let task = self.begin_task().await?;
        self.serve_others(&task.coordinator);
        Ok((task, prepared))
    }

    pub(super) async fn launch_here(
        self: &Arc<Self>,
        task: Task,
        mut launch: Launch,
        mut prepared: Option<PreparedRequest>,
    ) -> Result<Operation, Error> {
        loop {
            let (blocked, obstacles) = match self.admit(&task, &mut launch, prepared.take()).await? {
                Admission::Granted(mut admitted) => {
                    let (operator, plan) = (self.clone(), admitted.plan.take().map(Box::new));
                    let started = async move { operator.start(task, &launch, *admitted).await };
                    let operation = tokio::spawn(started).await.map_err(crashed)?.map_err(|it| it.1)?;
                    return Ok(Operation { plan, ..operation });
                }
                Admission::Blocked(prepared, obstacles) => (prepared, obstacles),
            };
            match () {
                () if launch.is_scheduled() => return Err(self.busy(&obstacles, "")),
                () if gives_way(&obstacles) => task.writer.until_free(gives_way).await,
                () if launch.request.options.queue => {
                    let queued = launch.operation(&blocked, OperationStatus::Queued);
                    return tokio::spawn(self.clone().enqueue(task, launch, queued, current_caller()))
                        .await
                        .map_err(crashed)?;
                }
                () => return Err(self.busy(&obstacles, ", or queue this one with `queue` (`--wait`)")),
            }
        }
    }

    /// Takes the locks, and makes the checks that come before the first write.
    async fn admit(
        &self,
        task: &Task,
        launch: &mut Launch,
        prepared: Option<PreparedRequest>,
    ) -> Result<Admission, Error> {
        let turn = self.admitting.lock().await;
        let (prepared, mut footprint, difference) = self.select(task, launch, prepared).await?;
        if let Err(obstacles) = launch.lock(task, footprint.clone()) {
            return Ok(Admission::Blocked(Box::new(prepared), obstacles));
        }
        drop(turn);
        let (plan, preflight) = tokio::select! {
            checked = self.preflight(&prepared) => checked?,
            () = task.cancel.requested(), if !launch.is_scheduled() => return Err(cancelled()),
        };
        if preflight.holders.iter().any(|key| !footprint.may_write(key)) {
            launch.also_holds.extend(preflight.holders.iter().cloned());
            footprint.holds.extend(preflight.holders.iter().cloned());
            if let Err(obstacles) = launch.lock(task, footprint) {
                return Ok(Admission::Blocked(Box::new(prepared), obstacles));
            }
        }
        if prepared.advance_answers.values().flat_map(|answers| answers.keys()).any(|it| it.starts_with("args.")) {
            require_editable(&*self.services.projects, &self.name).await?;
        }
        if let Some(rollback) = &prepared.rollback {
            self.require_open()?;
            task.coordinator.ledger.require_lease().await?;
            Box::pin(rollback.restoration.write(self)).await?;
        }
        Ok(Admission::Granted(Box::new(Admitted { prepared, preflight, plan, difference })))
    }

    /// The caller holds `admitting`, so no operation starts or ends between this selection and the request for its locks.
    async fn select(
        &self,
        task: &Task,
        launch: &Launch,
        prepared: Option<PreparedRequest>,
    ) -> Result<(PreparedRequest, Footprint, Difference), Error> {
        self.require_due(launch).await?;
        let snapshot = self.current().await?;
        let prepared = match prepared.filter(|it| Arc::ptr_eq(&it.snapshot.stored.ledger, &snapshot.stored.ledger)) {
            Some(prepared) => prepared,
            None => self.prepare(snapshot, launch.request.clone()).await?,
        };
        prepared.require_current_commit()?;
        let (input, stored) = (&prepared.run_input, &prepared.snapshot.stored.ledger);
        // A command with no server runs nothing else, so it is spared the work.
        let mut footprint = match self.is_for_one_command {
            true => Footprint::default(),
            false => Footprint::of(&input.declared, &prepared.ledger, &input.request, &input.selection),
        };
        let mut difference = match Arc::ptr_eq(stored, &prepared.ledger) {
            true => Difference::default(),
            false => Difference::between(stored, &prepared.ledger),
        };
        // Beside other operations, it leaves the changes to a later one unless they concern it.
        if task.writer.has_company() && !difference.keys().iter().any(|key| footprint.uses(key)) {
            difference = Difference::default();
        }
        footprint.holds.extend(difference.keys().into_iter().chain(launch.also_holds.clone()));
        Ok((prepared, footprint, difference))
    }

    /// For work on a schedule. The caller holds `admitting`, so no server can start the same work meanwhile.
    pub(super) async fn require_due(&self, launch: &Launch) -> Result<(), Error> {
        match launch.origin.every {
            Some(every) => self.require_refresh_due(every).await,
            None => self.require_action_due(&launch.request).await,
        }
    }

    async fn enqueue(
        self: Arc<Self>,
        task: Task,
        launch: Launch,
        queued: Operation,
        caller: Option<Caller>,
    ) -> Result<Operation, Error> {
        {
            let _turn = self.admitting.lock().await;
            self.record(&task, &queued, |_| {}).await?;
        }
        let waiting = self.take_turn(task, launch, queued.clone());
        tokio::spawn(as_caller(caller.unwrap_or(Caller::Owner), waiting));
        Ok(queued)
    }

    /// Waits for the locks, and checks the request again as things stand then.
    async fn take_turn(self: Arc<Self>, task: Task, mut launch: Launch, queued: Operation) {
        let checked = async {
            loop {
                tokio::select! {
                    () = task.writer.until_free(|_| true) => {}
                    () = task.cancel.requested() => return Err(cancelled()),
                }
                if let Admission::Granted(admitted) = self.admit(&task, &mut launch, None).await? {
                    return Ok(admitted);
                }
            }
        };
        let started = match checked.await {
            Ok(admitted) => self.clone().start(task, &launch, *admitted).await,
            Err(error) => Err(Box::new((task, error))),
        };
        if let Err(refused) = started {
            let (task, error) = *refused;
            let (status, error) = match task.cancel.is_requested() {
                true => (OperationStatus::Cancelled, None),
                false => (OperationStatus::Failed, Some(format!("when its turn came, it was refused: {error}"))),
            };
            let (units, finished_at) = (Default::default(), Some(Timestamp::now()));
            let monitored = self.monitor.clone().begin(&self.name, &queued, &task.coordinator.ledger.records());
            self.finish(task, Operation { status, error, units, finished_at, ..queued }, monitored).await;
        }
    }

    /// Who history says launched an operation of this caller's.
    pub(crate) async fn launcher(&self, caller: &Caller) -> String {
        source::launcher(&self.services.environment, caller).await
    }

    pub(crate) fn deployments(&self) -> DeploymentStore<'_> {
        DeploymentStore { state: &*self.services.state, project: &self.name }
    }
}

fn cancelled() -> Error {
    Error::new(ErrorCode::Refused, "it was cancelled")
}

fn crashed(_: tokio::task::JoinError) -> Error {
    Error::new(ErrorCode::Unavailable, "the launch crashed; this is a fault in Wirebay")
}
