//! A node's storages, and the volumes on them.

use reqwest::Method;
use serde_json::{Value as Json, json};

use super::{
    api::{ApiResult, encoded},
    config::{GIB, flag, items, number, scalar_text, storage_of},
    find::Guest,
    session::Session,
};

pub(super) const FORMATS: &[&str] = &["raw", "qcow2", "vmdk"];
/// The types of storage that keep a disk as a file: raw unless told otherwise, and then with no snapshots.
const FILE_BASED: [&str; 4] = ["dir", "nfs", "cifs", "glusterfs"];
const RAW_ONLY: [&str; 7] = ["lvmthin", "zfspool", "zfs", "rbd", "btrfs", "iscsi", "iscsidirect"];
const RESIZE_TRIES: u32 = 5;

pub(super) struct Storage {
    pub name: String,
    pub shared: bool,
    /// Such as `dir` or `lvmthin`.
    plugin: String,
    content: String,
}

impl Storage {
    /// ESXi storages are excluded: they offer their VMs as `import`, but are read-only.
    pub(super) fn accepts_content(&self, content: &str) -> bool {
        self.plugin != "esxi" && self.content.split(',').any(|it| it == content)
    }

    pub(super) fn supports_format(&self, format: &str) -> bool {
        format == "raw" || !RAW_ONLY.contains(&self.plugin.as_str())
    }
}

/// The format to ask for on the storage `name`. Files default to qcow2, since one raw file would keep a VM from all
/// snapshots.
pub(super) fn disk_format_for(storages: &[Storage], name: &str, given: Option<&str>) -> Option<String> {
    let has_files = storages.iter().any(|it| it.name == name && FILE_BASED.contains(&it.plugin.as_str()));
    given.or(has_files.then_some("qcow2")).map(str::to_owned)
}

/// Completes "the node has …".
pub(super) fn describe_missing_storage(storages: &[Storage], name: &str, content: &str) -> String {
    let others: Vec<_> = storages.iter().filter(|it| it.accepts_content(content)).map(|it| it.name.as_str()).collect();
    match others.join(", ") {
        others if others.is_empty() => format!("no storage {name} for `{content}`, nor any that the token may use"),
        others => format!("no storage {name} for `{content}`, only {others}"),
    }
}

impl Session<'_> {
    /// The storages that are active on the node.
    pub(super) async fn storages(&self, node: &str) -> ApiResult<Vec<Storage>> {
        let all = self.get(&format!("/nodes/{node}/storage")).await?;
        let active = items(&all).iter().filter(|it| flag(&it["active"]));
        let storage = |it: &Json| {
            let (name, plugin, content) =
                (scalar_text(&it["storage"])?, scalar_text(&it["type"])?, scalar_text(&it["content"])?);
            Some(Storage { name, shared: flag(&it["shared"]), plugin, content })
        };
        Ok(active.filter_map(storage).collect())
    }

    /// The size of a volume, if the node has it.
    pub(super) async fn volume(&self, node: &str, volume: &str) -> ApiResult<Option<u64>> {
        let storage = encoded(storage_of(volume).unwrap_or_default());
        let content = self.get(&format!("/nodes/{node}/storage/{storage}/content")).await?;
        Ok(items(&content).iter().find(|it| it["volid"] == volume).map(|it| number(&it["size"]).unwrap_or(0)))
    }

    /// Grows a guest's disk to `size` GiB. On a busy storage, Proxmox gives up on that after a few seconds.
    pub(super) async fn grow(&self, guest: &Guest, slot: &str, size: u64) -> ApiResult<()> {
        let (what, mut tries, mut wait) = (format!("the resize of {slot} of {guest}"), 0, self.wait());
        loop {
            let guest = self.reload(guest).await?;
            if guest.config.drives().iter().any(|drive| drive.slot == slot && drive.bytes >= size * GIB) {
                return Ok(());
            }
            // An absolute size, so that a second try cannot add to the first.
            let body = json!({"disk": slot, "size": format!("{size}G"), "digest": guest.config.0["digest"]});
            tries += 1;
            match self.run_task(&what, Method::PUT, &guest.path("/resize"), &body).await {
                Err(error)
                    if tries < RESIZE_TRIES
                        && (error.is_in_doubt() || error.mentions(&["by other user", "got timeout"])) =>
                {
                    wait.pause(&format!("another try at {what}")).await?;
                }
                done => return done,
            }
        }
    }
}
