//! What all the units that use one cluster share.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    sync::Arc,
};

use parking_lot::Mutex;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};
use tokio::sync::{OnceCell, watch};

use super::{
    access::Access,
    api::{Api, Cause, Fault, Outcome},
    config::{Endpoint, Kind, items, number, plain},
    find::Survey,
    place::Promise,
};
use crate::Environment;

/// How many plans and operations may use one cluster side by side before one of them has to list it again.
const RUNS_KEPT: usize = 8;

#[derive(Default)]
pub(super) struct Clusters(tokio::sync::Mutex<HashMap<Vec<u8>, Arc<Cluster>>>);

impl Clusters {
    pub(super) async fn get(&self, environment: &Environment, access: &Access) -> Outcome<Arc<Cluster>> {
        let key = format!("{:?}", (&access.url, &access.token_id, &access.token, &access.ca, &access.fingerprints));
        let (key, mut clusters) = (Sha256::digest(key).to_vec(), self.0.lock().await);
        if let Some(cluster) = clusters.get(&key) {
            return Ok(cluster.clone());
        }
        let cluster = Cluster {
            api: Api::new(environment, access).await.map_err(Fault::refused)?,
            heavy: watch::Sender::new(0),
            promises: Mutex::default(),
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
    pub promises: Mutex<Vec<Promise>>,
    /// A lock for each data disk.
    pub volumes: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    runs: Mutex<VecDeque<(String, Arc<Run>)>>,
}

/// What one plan or operation has learnt, failures included.
#[derive(Default)]
pub(super) struct Run {
    pub listing: OnceCell<Outcome<Arc<Listing>>>,
    pub survey: OnceCell<Outcome<Arc<Survey>>>,
    /// The vmids that its instances ask for by number.
    pub spoken_for: Mutex<BTreeSet<u64>>,
    /// The static addresses that its instances are to have: the mark of the first that asked, and whether it is new to that.
    pub addresses: Mutex<HashMap<Endpoint, (String, bool)>>,
    /// By mark: the vmid in the record of a guest that changes. A replacement may have that guest's addresses.
    pub recorded: Mutex<HashMap<String, u64>>,
}

/// One of the places for a heavy task.
pub(super) struct Turn<'a>(&'a watch::Sender<usize>);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|running| *running -= 1);
    }
}

impl Cluster {
    pub(super) fn run(&self, id: &str) -> Arc<Run> {
        let mut runs = self.runs.lock();
        let known = runs.iter().position(|(known, _)| known == id).and_then(|at| runs.remove(at));
        let (id, run) = known.unwrap_or_else(|| (id.to_owned(), Arc::default()));
        runs.push_front((id, run.clone()));
        runs.truncate(RUNS_KEPT);
        run
    }

    pub(super) async fn turn(&self, limit: usize) -> Turn<'_> {
        let mut changes = self.heavy.subscribe();
        let take = |running: &mut usize| {
            let is_free = *running < limit;
            *running += usize::from(is_free);
            is_free
        };
        while !self.heavy.send_if_modified(take) {
            changes.changed().await.ok();
        }
        Turn(&self.heavy)
    }

    pub(super) async fn list(&self) -> Outcome<Arc<Listing>> {
        let resources = self.api.get("/cluster/resources").await?;
        let nodes = items(&resources).iter().filter(|it| it["type"] == "node").filter_map(Node::of).collect();
        let pools = items(&resources).iter().filter(|it| it["type"] == "pool").filter_map(|it| plain(&it["pool"]));
        let guests = items(&resources).iter().filter_map(Listed::of).collect();
        Ok(Arc::new(Listing { nodes, guests, pools: pools.collect() }))
    }
}

pub(super) struct Listing {
    pub nodes: Vec<Node>,
    pub guests: Vec<Listed>,
    pub pools: Vec<String>,
}

pub(super) struct Node {
    pub name: String,
    pub status: String,
    /// In bytes. Nought for a token that may not audit the node.
    pub free: u64,
}

impl Node {
    fn of(json: &Json) -> Option<Node> {
        let free = number(&json["maxmem"]).unwrap_or(0).saturating_sub(number(&json["mem"]).unwrap_or(0));
        Some(Node { name: plain(&json["node"])?, status: plain(&json["status"]).unwrap_or_default(), free })
    }
}

#[derive(Clone)]
pub(super) struct Listed {
    pub kind: Kind,
    pub vmid: u64,
    pub node: String,
    pub pool: Option<String>,
    /// From statistics, which lag.
    pub name: Option<String>,
    /// Likewise: the bytes of memory that it uses.
    pub memory: u64,
}

impl Listed {
    fn of(json: &Json) -> Option<Listed> {
        Some(Listed {
            kind: Kind::of(json["type"].as_str()?)?,
            vmid: number(&json["vmid"])?,
            node: plain(&json["node"])?,
            pool: plain(&json["pool"]),
            name: plain(&json["name"]),
            memory: number(&json["mem"]).unwrap_or(0),
        })
    }
}

impl Listing {
    pub(super) fn guest(&self, vmid: u64) -> Option<&Listed> {
        self.guests.iter().find(|guest| guest.vmid == vmid)
    }

    pub(super) fn online(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| node.status == "online")
    }

    /// A node whose status is unknown may still answer.
    pub(super) fn require_reachable(&self, node: &str) -> Outcome<()> {
        match self.nodes.iter().any(|it| it.name == node && it.status == "offline") {
            true => Err(Fault::new(Cause::Unreachable, format!("the node {node} is offline"))),
            false => Ok(()),
        }
    }
}
