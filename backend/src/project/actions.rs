//! An instance's actions, and whether a scheduled run of one is still due.

use std::{collections::BTreeMap, sync::Arc};

use indexmap::IndexMap;
use jiff::{SignedDuration, Timestamp};
use wirebay_library::{ActionDef, ComponentKind, Cron, Key, Library};

use super::{ProjectOperator, snapshot::MovedSnapshot};
use crate::{
    Error, ErrorCode,
    model::{ActionArg, InstanceAction, OperationRequest, SCHEDULE},
};

/// How far the clocks of two servers may differ, for each scheduled run to happen only once.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);

fn described(name: &str, action: &ActionDef, schedule: Option<&String>) -> InstanceAction {
    let args = action.args.iter().map(|(name, spec)| {
        let secret = action.secret_args.contains(name);
        (name.clone(), ActionArg { schema: spec.schema.clone(), required: spec.required, secret })
    });
    InstanceAction {
        name: name.to_owned(),
        title: action.title.clone(),
        description: action.description.clone(),
        args: args.collect(),
        before: action.before.clone(),
        confirm: action.confirm,
        read_only: action.read_only,
        terminal: action.terminal,
        schedule: schedule.cloned(),
        next_run: schedule.and_then(|line| line.parse::<Cron>().ok()?.next_after(Timestamp::now())),
    }
}

impl ProjectOperator {
    /// The actions of the type that the instance is deployed as, or else is declared as.
    pub async fn actions(&self, key: &str) -> Result<Vec<InstanceAction>, Error> {
        let MovedSnapshot { declared, ledger, .. } = self.sync().await?.moved();
        self.live.lock().require_instance(&self.name, key)?;
        let key = Key::from(key);
        let component = declared.component_of(&key, ledger.record(&key).map(|record| &**record));
        let component = component.map_err(|cause| Error::new(ErrorCode::Refused, cause))?;
        let line = |name: &String| declared.graph.schedules.get(&key)?.get(name);
        Ok(component.actions.iter().map(|(name, action)| described(name, action, line(name))).collect())
    }

    /// Each instance's cron lines, by action. It reads no state.
    pub(crate) async fn schedules(
        &self,
        library: Arc<Library>,
    ) -> Result<BTreeMap<Key, IndexMap<String, String>>, Error> {
        let blueprint = self.services.projects.blueprint(&self.name).await?;
        let is_composite = |name: &str| library.get(name).is_some_and(|it| it.kind == ComponentKind::Composite);
        let may_have_any =
            blueprint.instances.values().any(|it| !it.schedule.is_empty() || is_composite(&it.component));
        if blueprint.is_abstract || !may_have_any {
            return Ok(BTreeMap::new());
        }
        Ok(self.evaluate(blueprint, library).await?.schedules.clone())
    }

    pub(crate) async fn is_applied(&self, key: &Key) -> Result<bool, Error> {
        Ok(self.sync().await?.moved().ledger.record(key).is_some_and(|record| record.in_effect().is_some()))
    }

    /// Call it with the project held, so that no other server can start the same run meanwhile.
    pub(super) async fn require_action_due(&self, request: &OperationRequest) -> Result<(), Error> {
        match self.has_scheduled_run(request).await? {
            true => Err(Error::new(ErrorCode::Busy, "the scheduled action has already been started")),
            false => Ok(()),
        }
    }

    /// Whether history has the scheduled run that `request` asks for, or a later one. One that was interrupted counts.
    pub(crate) async fn has_scheduled_run(&self, request: &OperationRequest) -> Result<bool, Error> {
        let Some((wanted, time)) = request.action.as_ref().and_then(|it| Some((it, it.scheduled_for?))) else {
            return Ok(false);
        };
        let mut before = None;
        loop {
            let page = self.services.state.operations(&self.name, 20, before.as_deref()).await?;
            for operation in page.operations {
                let is_scheduled = operation.launched_by.as_deref() == Some(SCHEDULE);
                let is_same = is_scheduled && operation.instance_ids == request.instance_ids;
                if let Some(run) = operation.action.filter(|run| is_same && run.name == wanted.name) {
                    return Ok(run.scheduled_for >= Some(time));
                }
                if time.duration_since(operation.started_at) > CLOCK_SKEW {
                    return Ok(false);
                }
            }
            before = page.next;
            if before.is_none() {
                return Ok(false);
            }
        }
    }
}
