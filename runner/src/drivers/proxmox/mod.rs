//! Guests on a Proxmox VE cluster.

mod access;
mod api;
mod attachments;
mod cluster;
mod compression;
mod config;
mod description;
mod disk;
mod eject;
mod find;
mod guest;
mod image;
mod lifecycle;
mod note_line;
mod placement;
mod power;
mod session;
mod storage;
mod tls;
mod token_upgrade;
mod unpack;

use std::sync::Arc;

use wirebay_library::{Change, Map, Value};

use self::{
    cluster::Clusters, config::Kind, disk::Disk, guest::Guests, image::Image, note_line::Note,
    token_upgrade::DropClusterTokens,
};
use super::common::settings::{Reading, Settings};
use crate::{Context, Diff, Effect, GuestResults, Machine, Prior, Provider, ProviderError, Providers};

/// The resource types whose objects are machines.
const GUESTS: [&str; 2] = [guest::VM.name, guest::CONTAINER.name];

pub(super) fn add(providers: Providers) -> Providers {
    let clusters = Arc::new(Clusters::default());
    let machine = Machine::Guest(GuestResults { machine_id: "machineId", node: "node", number: "vmid" });
    providers
        .with(guest::VM, Guests { kind: Kind::Qemu, clusters: clusters.clone() })
        .with(guest::CONTAINER, Guests { kind: Kind::Lxc, clusters: clusters.clone() })
        .with(Image::TYPE, Image(clusters.clone()))
        .with(Disk::TYPE, Disk(clusters))
        .with(Note::TYPE, Note)
        .with_machine(guest::VM.name, machine)
        .with_machine(guest::CONTAINER.name, machine)
        .with_upgrade(DropClusterTokens)
}

/// The name of a node, a storage or a bridge. These go into paths and property strings.
fn identifier(value: &Value) -> Reading {
    let fits = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let text = value.as_text().filter(|text| fits(text));
    text.map(|text| text.as_ref().into()).ok_or_else(|| "a name of letters, digits, `-`, `_` and `.`".into())
}

/// A field of a map that may be secret, unknown or absent.
fn part(value: &Value, name: &str) -> Value {
    wirebay_library::ValuePath::default().field(name).get(value).unwrap_or_default()
}

/// Whether a setting changes, or may. Becoming a secret is no change.
fn differs(before: &Value, after: &Value) -> bool {
    after.has_unknown() || before.revealed() != after.revealed()
}

/// The plan of a create. How the cluster is reached, and how long to wait, say nothing about the object.
fn creation(desired: &Map, results: Map) -> Diff {
    let mut changes = Change::between(&Map::default(), desired);
    let hidden = ["cluster", "timeout", "defaultName", "replace", "replaceOn", "snapshot"];
    changes.retain(|change| !hidden.iter().any(|name| change.touches(name)));
    Diff { effect: Effect::Write, changes, results, ..Diff::default() }
}

/// Another address may lead to another node of the same cluster, or to another cluster.
fn new_address(before: &Map, after: &Map) -> Option<Change> {
    let (old, new) = cluster_url(before).zip(cluster_url(after))?;
    (old != new && !after.value("cluster").has_unknown()).then(|| Change::of("cluster", old, new))
}

/// For a type whose `diff` asks the cluster only about a create or a new address.
async fn diff_offline(
    provider: &dyn Provider,
    cx: &Context<'_>,
    desired: &Map,
    prior: Option<Prior<'_>>,
) -> Result<Diff, ProviderError> {
    match prior.is_some_and(|prior| new_address(prior.settings, desired).is_none()) {
        true => provider.diff(cx, desired, prior).await,
        false => Ok(Diff::at_worst(cx.binding, desired, prior)),
    }
}

/// For an object that the cluster at the new address does not have.
fn relocation(change: Change) -> Diff {
    let effect = Effect::Replace { because: "cluster changes".to_owned(), coexist: true, certain: true };
    Diff { effect, changes: vec![change], ..Diff::default() }
}

/// The cluster's address as an identity names it.
fn cluster_url(settings: &Map) -> Option<String> {
    part(settings.value("cluster"), "url").as_str().map(str::to_owned)
}
