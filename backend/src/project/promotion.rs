//! The values that one environment gives to another: those that it last deployed with success.

use std::collections::BTreeSet;

use wirebay_library::{Map, Value, ValuePath};

use super::ProjectOperator;
use crate::{
    Error, ErrorCode,
    ledger::deployments::{Deployment, DeploymentStore, instance_id},
    model::Outcome,
};

struct DeployedArgs {
    args: Map,
    /// The paths that wires have filled.
    wired: BTreeSet<ValuePath>,
}

/// The values at `paths` in the args of the instance `id`. A secret or a wired value is refused.
pub(crate) async fn deployed_args(
    source: &ProjectOperator,
    id: &str,
    paths: &[ValuePath],
) -> Result<Vec<Value>, Error> {
    let refused = |cause: String| Err(Error::new(ErrorCode::Refused, format!("{id} in {} {cause}", source.name)));
    let Some(DeployedArgs { args, wired }) = last_success(source, id).await? else {
        return refused("has not been deployed with success".to_owned());
    };
    let (args, mut values) = (Value::from(args), Vec::new());
    for path in paths {
        let overlaps = |wire: &ValuePath| wire.segments().iter().zip(path.segments()).all(|(one, other)| one == other);
        match path.get(&args).filter(|value| !value.is_null()) {
            _ if wired.iter().any(overlaps) => return refused(format!("gets `{path}` by a wire, which is not copied")),
            Some(value) if value.has_secret() => {
                return refused(format!("has a secret in `{path}`, which is not copied"));
            }
            Some(value) => values.push(value),
            None => return refused(format!("was deployed with no value for `{path}`")),
        }
    }
    Ok(values)
}

async fn last_success(source: &ProjectOperator, id: &str) -> Result<Option<DeployedArgs>, Error> {
    let snapshot = source.sync().await?;
    let ledger = source.live.lock().view.records().clone();
    if let Some(unit) = ledger.record(id).and_then(|record| record.head.applied.as_ref()) {
        return Ok(Some(DeployedArgs { args: unit.args.clone(), wired: unit.wiring.args.keys().cloned().collect() }));
    }
    // A composite has no record, but each deployment of a child holds it.
    let former_ids: BTreeSet<_> = (ledger.records().filter(|(key, _)| key.is_within(id)))
        .filter_map(|(_, record)| Some(instance_id(&record.head.applied.as_ref()?.key).to_owned()))
        .collect();
    let Some(key) = snapshot.stored.key.clone()?.filter(|_| !former_ids.is_empty()) else { return Ok(None) };
    let (store, ids) =
        (DeploymentStore { state: &*source.services.state, project: &source.name }, Vec::from_iter(former_ids));
    let mut deployments = store.read(Some(&ids), &snapshot.stored.ledger, &key).await?;
    while let Some(deployment) = deployments.pop() {
        if !has_succeeded(source, &deployment).await? {
            continue;
        }
        let Some(instance) = deployment.instance else { continue };
        let specs = snapshot.library.get(&instance.component).into_iter().flat_map(|it| &it.args);
        let mut args: Map = specs.filter_map(|(name, spec)| Some((name.clone(), spec.default.clone()?))).collect();
        args.extend(snapshot.library.typed(&instance).args);
        let wired = instance.args_from.keys().filter_map(|path| path.parse().ok()).collect();
        return Ok(Some(DeployedArgs { args, wired }));
    }
    Ok(None)
}

/// Whether all the units of its instance that its operation took have succeeded.
async fn has_succeeded(source: &ProjectOperator, deployment: &Deployment) -> Result<bool, Error> {
    let Some(id) = &deployment.operation else { return Ok(true) };
    let Some(operation) = source.services.state.operation(&source.name, id).await? else { return Ok(true) };
    let mut runs = operation.units.iter().filter(|(key, _)| key.is_within(instance_id(&deployment.key)));
    Ok(runs.all(|(_, run)| matches!(run.outcome, Some(Outcome::Changed | Outcome::Unchanged))))
}
