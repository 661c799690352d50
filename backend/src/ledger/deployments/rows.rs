//! Deployments as rows. Each definition, secret and large value has one row, which deployments name by its hash.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use wirebay_library::{Definition, Digest, Map, Seal, Value, sealed};

use super::{Checkpoint, Deployment, DeploymentEvent, instance_id};
use crate::{
    Error, ErrorCode,
    ledger::{DataKey, Fingerprints, Keyless, Ledger},
    ports::state::{Batch, RowId, StateBackend},
    util::files::blocking,
};

const DEPLOYMENT: &str = "deployment";
const VALUE: &str = "value";
const DEFINITION: &str = "definition";

/// A value whose JSON is no longer than this takes less room in place than under a hash.
const LONGEST_IN_PLACE: usize = 64;

type Rows = BTreeMap<RowId, String>;

/// A deployment before [`DeploymentStore::open`]: it lacks its definition, and its secrets and large values are null.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredDeployment {
    pub deployment: Deployment,
    /// The hash of each of those values, by its place.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    values: BTreeMap<String, Digest>,
}

impl Deployment {
    /// Each arg, input and secret, with its place.
    fn values_mut(&mut self) -> impl Iterator<Item = (String, &mut Value)> {
        let mut maps: Vec<(&str, &mut Map)> = Vec::new();
        maps.extend(self.instance.as_mut().map(|instance| ("instance", &mut instance.args)));
        if let Some(it) = &mut self.inputs {
            maps.extend([("args", &mut it.args), ("inputs", &mut it.inputs)]);
            maps.extend([("secrets", &mut it.secrets), ("wired", &mut it.wired)]);
        }
        maps.into_iter().flat_map(|(part, map)| map.iter_mut().map(move |(name, it)| (format!("{part}.{name}"), it)))
    }

    /// The rows of one instance sort by time.
    pub(crate) fn row_id(&self) -> RowId {
        let name = format!("{:020} {}", self.at.as_nanosecond(), self.key);
        RowId { kind: DEPLOYMENT.to_owned(), key: instance_id(&self.key).to_owned(), name }
    }
}

fn hashed_row(kind: &str, digest: &Digest) -> RowId {
    RowId { kind: kind.to_owned(), key: digest.to_string(), name: String::new() }
}

fn json(seal: Arc<dyn Seal>, value: &impl Serialize) -> Result<String, Error> {
    sealed(seal, || serde_json::to_string(value))
        .map_err(|cause| Error::new(ErrorCode::Unavailable, format!("a deployment cannot be written as JSON: {cause}")))
}

/// Adds deployments to the batch of the project whose data key is `key`.
pub(crate) fn put(deployments: Vec<Deployment>, key: &Arc<DataKey>, batch: &mut Batch) -> Result<(), Error> {
    put_new(deployments, key, &mut HashSet::new(), batch)
}

/// Leaves out the values and definitions in `written`, and adds the others to it.
pub(super) fn put_new(
    deployments: Vec<Deployment>,
    key: &Arc<DataKey>,
    written: &mut HashSet<RowId>,
    batch: &mut Batch,
) -> Result<(), Error> {
    let fingerprints = Arc::new(Fingerprints(key.fingerprint_key()));
    for mut deployment in deployments {
        if let Some(definition) = deployment.definition.take() {
            let id = hashed_row(DEFINITION, &definition.id);
            if written.insert(id.clone()) {
                batch.deployments.insert(id, Some(json(key.clone(), &definition)?));
            }
        }
        let mut values = BTreeMap::new();
        for (place, value) in deployment.values_mut() {
            let fingerprint = json(fingerprints.clone(), &*value)?;
            if fingerprint.len() > LONGEST_IN_PLACE || value.has_secret() {
                let (digest, value) = (Digest::of(fingerprint), std::mem::take(value));
                let id = hashed_row(VALUE, &digest);
                if written.insert(id.clone()) {
                    batch.deployments.insert(id, Some(json(key.clone(), &value)?));
                }
                values.insert(place, digest);
            }
        }
        let id = deployment.row_id();
        batch.deployments.insert(id, Some(json(key.clone(), &StoredDeployment { deployment, values })?));
    }
    Ok(())
}

fn damaged(project: &str, id: &RowId, cause: impl std::fmt::Display) -> Error {
    let row = format!("{} {} {}", id.kind, id.key, id.name);
    Error::new(
        ErrorCode::Unavailable,
        format!("the deployments of {project} cannot be read at `{}`: {cause}", row.trim()),
    )
}

/// The rows of one kind, by their keys.
fn parse<T: DeserializeOwned>(
    project: &str,
    rows: &Rows,
    kind: &str,
    seal: Arc<dyn Seal>,
) -> Result<Vec<(String, T)>, Error> {
    let read = |(id, json): (&RowId, &String)| match serde_json::from_str(json) {
        Ok(parsed) => Ok((id.key.clone(), parsed)),
        Err(cause) => Err(damaged(project, id, cause)),
    };
    sealed(seal, || rows.iter().filter(|(id, _)| id.kind == kind).map(read).collect())
}

/// Oldest first.
fn listed(project: &str, rows: &Rows) -> Result<Vec<StoredDeployment>, Error> {
    let parsed = parse::<StoredDeployment>(project, rows, DEPLOYMENT, Arc::new(Keyless))?;
    let mut all: Vec<_> = parsed.into_iter().map(|(_, stored)| stored).collect();
    all.sort_by_key(|stored| stored.deployment.at);
    Ok(all)
}

fn opened(
    project: &str,
    stored: Vec<StoredDeployment>,
    rows: &Rows,
    key: &Arc<DataKey>,
) -> Result<Vec<Deployment>, Error> {
    let values: HashMap<String, Value> = HashMap::from_iter(parse(project, rows, VALUE, key.clone())?);
    let definitions: HashMap<String, Arc<Definition>> =
        HashMap::from_iter(parse(project, rows, DEFINITION, key.clone())?);
    let open = |StoredDeployment { mut deployment, values: digests }| {
        for (place, value) in deployment.values_mut() {
            if let Some(digest) = digests.get(&place) {
                let missing = || damaged(project, &hashed_row(VALUE, digest), "it is missing");
                *value = values.get(digest.as_str()).ok_or_else(missing)?.clone();
            }
        }
        deployment.definition =
            deployment.inputs.as_ref().and_then(|it| definitions.get(it.definition.as_str())).cloned();
        Ok(deployment)
    };
    stored.into_iter().map(open).collect()
}

/// Opens all the deployments in the rows of [`DeploymentStore::rows`], oldest first.
pub(crate) fn from_rows(project: &str, rows: &Rows, key: &Arc<DataKey>) -> Result<Vec<Deployment>, Error> {
    opened(project, listed(project, rows)?, rows, key)
}

/// Reads one project's deployments.
#[derive(Clone, Copy)]
pub(crate) struct DeploymentStore<'a> {
    pub state: &'a dyn StateBackend,
    pub project: &'a str,
}

impl DeploymentStore<'_> {
    /// All of them as they are stored, which needs no data key.
    pub(crate) async fn rows(self) -> Result<Rows, Error> {
        let mut rows = Rows::new();
        for kind in [DEPLOYMENT, VALUE, DEFINITION] {
            rows.append(&mut self.state.deployment_rows(self.project, kind, None).await?);
        }
        Ok(rows)
    }

    /// Those of the instances `ids`, or of all, oldest first.
    pub(crate) async fn list(self, ids: Option<&[String]>) -> Result<Vec<StoredDeployment>, Error> {
        let (project, rows) =
            (self.project.to_owned(), self.state.deployment_rows(self.project, DEPLOYMENT, ids).await?);
        blocking(move || listed(&project, &rows)).await
    }

    pub(crate) async fn open(
        self,
        stored: Vec<StoredDeployment>,
        key: &Arc<DataKey>,
    ) -> Result<Vec<Deployment>, Error> {
        let values: BTreeSet<_> = stored.iter().flat_map(|it| it.values.values()).map(Digest::to_string).collect();
        let definitions: BTreeSet<_> =
            stored.iter().filter_map(|it| Some(it.deployment.inputs.as_ref()?.definition.to_string())).collect();
        let mut rows = Rows::new();
        for (kind, digests) in [(VALUE, values), (DEFINITION, definitions)] {
            rows.append(&mut self.state.deployment_rows(self.project, kind, Some(&Vec::from_iter(digests))).await?);
        }
        let (project, key) = (self.project.to_owned(), key.clone());
        blocking(move || opened(&project, stored, &rows, &key)).await
    }

    /// All deployments of the instances `ids`, or of all, opened and oldest first. `ledger` is the project's.
    pub(crate) async fn read(
        self,
        ids: Option<&[String]>,
        ledger: &Ledger,
        key: &Arc<DataKey>,
    ) -> Result<Vec<Deployment>, Error> {
        let mut all = self.open(self.list(ids).await?, key).await?;
        if ledger.deployments_since().is_none() {
            let is_wanted = |it: &Deployment| ids.is_none_or(|ids| ids.iter().any(|id| it.key.is_within(id)));
            all.extend(self.baseline(ledger).await?.1.into_iter().filter(is_wanted));
            all.sort_by_key(|deployment| deployment.at);
        }
        Ok(all)
    }

    /// For a project that keeps no deployments yet: what is applied, as of the last operation that could have changed it.
    pub(crate) async fn baseline(self, ledger: &Ledger) -> Result<(Checkpoint, Vec<Deployment>), Error> {
        if ledger.deployed().next().is_none() {
            return Ok(Default::default());
        }
        let mut before = None;
        let since = loop {
            let page = self.state.operations(self.project, 20, before.as_deref()).await?;
            let last = page.operations.into_iter().find(|operation| operation.kind.deploys());
            before = page.next;
            if last.is_some() || before.is_none() {
                break last.map(|it| Checkpoint { at: it.started_at, operation: Some(it.id) }).unwrap_or_default();
            }
        };
        // Units that were moved here from another project have brought theirs.
        let known: HashSet<_> = self.list(None).await?.into_iter().map(|stored| stored.deployment.key).collect();
        let applied = ledger.records().filter_map(|(_, record)| record.head.applied.as_ref());
        let baseline = applied.filter(|applied| !known.contains(&applied.key)).map(|applied| {
            ledger.deployment(applied.key.clone(), &since, DeploymentEvent::Baseline, Some(applied.clone()))
        });
        let baseline = baseline.collect();
        Ok((since, baseline))
    }
}

impl From<Deployment> for StoredDeployment {
    /// With all its values in place.
    fn from(deployment: Deployment) -> StoredDeployment {
        StoredDeployment { deployment, values: BTreeMap::new() }
    }
}
