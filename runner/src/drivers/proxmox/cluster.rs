//! The state that all units on one cluster share: the client, locks, reservations and caches.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    sync::Arc,
};

use parking_lot::Mutex;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};
use tokio::sync::{OnceCell, watch};

use super::{
    access::ClusterAccess,
    api::{Api, ApiError, ApiResult, Cause},
    config::{Kind, StaticAddress, items, number, scalar_text},
    find::Inventory,
    placement::Reservation,
};
use crate::Environment;

/// How many plans and operations may use one cluster side by side before one of them has to list it again.
const MAX_CACHED_RUNS: usize = 8;

#[derive(Default)]
pub(super) struct Clusters(tokio::sync::Mutex<HashMap<Vec<u8>, Arc<Cluster>>>);

impl Clusters {
    pub(super) async fn get(&self, environment: &Environment, access: &ClusterAccess) -> ApiResult<Arc<Cluster>> {
        let key = format!("{:?}", (&access.url, &access.token_id, &access.token, &access.ca, &access.fingerprints));
        let (key, mut clusters) = (Sha256::digest(key).to_vec(), self.0.lock().await);
        if let Some(cluster) = clusters.get(&key) {
            return Ok(cluster.clone());
        }
        let cluster = Cluster {
            api: Api::new(environment, access).await.map_err(ApiError::refused)?,
            heavy: watch::Sender::new(0),
            reservations: Mutex::default(),
            volumes: Mutex::default(),
            runs: Mutex::default(),
        };
        Ok(clusters.entry(key).or_insert(Arc::new(cluster)).clone())
    }
}

pub(super) struct Cluster {
    pub api: Api,
    /// How many heavy tasks are under way.
    heavy: watch::Sender<usize>,
    pub reservations: Mutex<Vec<Reservation>>,
    /// A lock for each data disk.
    pub volumes: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    runs: Mutex<VecDeque<(String, Arc<RunCache>)>>,
}

/// What one plan or operation has read from the cluster, errors included, and what its guests ask for.
#[derive(Default)]
pub(super) struct RunCache {
    pub listing: OnceCell<ApiResult<Arc<Listing>>>,
    pub inventory: OnceCell<ApiResult<Arc<Inventory>>>,
    /// The vmids that its instances ask for by number.
    pub requested_vmids: Mutex<BTreeSet<u64>>,
    /// For each static address that its guests ask for: the mark of the first to ask, and whether the address is new to
    /// that guest.
    pub addresses: Mutex<HashMap<StaticAddress, (String, bool)>>,
    /// The recorded vmid of each guest that changes, by mark. Its replacement may reuse its addresses.
    pub changing_vmids: Mutex<HashMap<String, u64>>,
}

/// A slot for one clone, download, migration or other task that `heavyTasks` limits.
pub(super) struct HeavyTaskPermit<'a>(&'a watch::Sender<usize>);

impl Drop for HeavyTaskPermit<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|running| *running -= 1);
    }
}

impl Cluster {
    pub(super) fn run_cache(&self, id: &str) -> Arc<RunCache> {
        let mut runs = self.runs.lock();
        let known = runs.iter().position(|(known, _)| known == id).and_then(|at| runs.remove(at));
        let (id, run) = known.unwrap_or_else(|| (id.to_owned(), Arc::default()));
        runs.push_front((id, run.clone()));
        runs.truncate(MAX_CACHED_RUNS);
        run
    }

    pub(super) async fn acquire_permit(&self, limit: usize) -> HeavyTaskPermit<'_> {
        let mut changes = self.heavy.subscribe();
        let take = |running: &mut usize| {
            let is_free = *running < limit;
            *running += usize::from(is_free);
            is_free
        };
        while !self.heavy.send_if_modified(take) {
            changes.changed().await.ok();
        }
        HeavyTaskPermit(&self.heavy)
    }

    pub(super) async fn list(&self) -> ApiResult<Arc<Listing>> {
        let resources = self.api.get("/cluster/resources").await?;
        let nodes = items(&resources).iter().filter(|it| it["type"] == "node").filter_map(Node::of).collect();
        let pools =
            items(&resources).iter().filter(|it| it["type"] == "pool").filter_map(|it| scalar_text(&it["pool"]));
        let guests = items(&resources).iter().filter_map(ListedGuest::of).collect();
        Ok(Arc::new(Listing { nodes, guests, pools: pools.collect() }))
    }
}

pub(super) struct Listing {
    pub nodes: Vec<Node>,
    pub guests: Vec<ListedGuest>,
    pub pools: Vec<String>,
}

pub(super) struct Node {
    pub name: String,
    pub status: String,
    /// Free memory in bytes. Zero if the token may not audit the node.
    pub free: u64,
}

impl Node {
    fn of(json: &Json) -> Option<Node> {
        let free = number(&json["maxmem"]).unwrap_or(0).saturating_sub(number(&json["mem"]).unwrap_or(0));
        Some(Node { name: scalar_text(&json["node"])?, status: scalar_text(&json["status"]).unwrap_or_default(), free })
    }
}

#[derive(Clone)]
pub(super) struct ListedGuest {
    pub kind: Kind,
    pub vmid: u64,
    pub node: String,
    pub pool: Option<String>,
    /// Comes from the cluster's statistics, which lag.
    pub name: Option<String>,
    /// The bytes of memory in use, from the same statistics.
    pub memory: u64,
}

impl ListedGuest {
    fn of(json: &Json) -> Option<ListedGuest> {
        Some(ListedGuest {
            kind: Kind::of(json["type"].as_str()?)?,
            vmid: number(&json["vmid"])?,
            node: scalar_text(&json["node"])?,
            pool: scalar_text(&json["pool"]),
            name: scalar_text(&json["name"]),
            memory: number(&json["mem"]).unwrap_or(0),
        })
    }
}

impl Listing {
    pub(super) fn guest(&self, vmid: u64) -> Option<&ListedGuest> {
        self.guests.iter().find(|guest| guest.vmid == vmid)
    }

    pub(super) fn online(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| node.status == "online")
    }

    /// Fails only for an offline node, since one whose status is unknown may still answer.
    pub(super) fn require_reachable(&self, node: &str) -> ApiResult<()> {
        match self.nodes.iter().any(|it| it.name == node && it.status == "offline") {
            true => Err(ApiError::new(Cause::Unreachable, format!("the node {node} is offline"))),
            false => Ok(()),
        }
    }
}
