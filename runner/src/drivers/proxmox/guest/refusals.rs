//! The settings that Proxmox would refuse, or take and then ignore.

use serde_json::Value as Json;
use wirebay_library::Value;

use super::{
    field_table::fields,
    fields::{Field, Requires},
    record::{ConfigView, Observed},
    steps::GuestPlanner,
};
use crate::drivers::{common::settings::Settings, proxmox::config::scalar_text};

pub(super) fn is_q35(machine: &str) -> bool {
    machine.contains("q35")
}

/// Why the disk in `slot` cannot have this option turned on.
pub(super) fn disk_refusal(slot: &str, option: &str, view: &ConfigView) -> Option<String> {
    let is_virtio = slot.starts_with("virtio");
    let has_own_controller = slot.starts_with("scsi") && view.controller.as_deref() == Some("virtio-scsi-single");
    match option {
        "ssd" if is_virtio => Some(format!("{slot} cannot have `ssd`, which takes a SCSI, SATA or IDE disk")),
        "iothread" if !is_virtio && !has_own_controller => Some(format!(
            "{slot} cannot have `iothread`, which takes a virtio disk, or a SCSI disk on the controller \
             VirtIO SCSI single; choose that under the Hardware of the VM or its template"
        )),
        _ => None,
    }
}

impl GuestPlanner<'_> {
    /// Why `field` cannot be changed to `given`.
    pub(super) fn refusal(&self, field: &Field, given: &Value, observed: &Observed) -> Option<String> {
        let (name, view) = (&field.name, &observed.configured);
        if let Some(file) = view.snippet_for(field).filter(|_| !given.is_null()) {
            return Some(format!(
                "`{name}` would have no effect, since `cicustom` of the VM or its template gives cloud-init {}={file} \
                 in its place; take one of the two out, or make the snippet a `vendor` one",
                field.snippet()?
            ));
        }
        let machine = self.desired.text("machine").or(view.field("machine").as_str());
        let is_on = given.as_bool() == Some(true);
        match field.option() {
            _ if given.has_unknown() => None,
            _ if field.requires == Requires::Root => Some(self.root_only_message(field, view)),
            "nesting" if view.field("unprivileged") == false => Some(format!(
                "only root@pam, and no token, may change `nesting` of a privileged container; make it unprivileged, or {}",
                self.manual_command(field, view)
            )),
            "pcie" if is_on && !machine.is_some_and(is_q35) && !self.desired.value("machine").is_unknown() => {
                Some(format!("`{name}` takes `machine: q35`"))
            }
            option if is_on && field.is_disk_option() => {
                disk_refusal(field.slot().or(view.boot_disk.as_deref())?, option, view)
            }
            _ => None,
        }
    }

    fn root_only_message(&self, field: &Field, view: &ConfigView) -> String {
        format!("only root@pam, and no token, may set `{}`; {}", field.name, self.manual_command(field, view))
    }

    /// The `pct set` command that root can run instead. It writes the whole key, so it names the other properties too.
    fn manual_command(&self, field: &Field, view: &ConfigView) -> String {
        let property = |it: &Field| {
            let given = Some(it.given(self.desired)).filter(|it| !it.is_null());
            let value = given.map_or_else(|| view.field(&it.name).clone(), |given| given.shown());
            Some(format!("{}={}", it.property?, scalar_text(&value).filter(|_| value != Json::Bool(false))?))
        };
        let properties: Vec<_> =
            fields(self.kind).iter().filter(|it| it.key == field.key).filter_map(property).collect();
        let option = match properties.join(",").replace('\'', r"'\''") {
            all if all.is_empty() => format!("--delete {}", field.key),
            all => format!("--{} '{all}'", field.key),
        };
        match self.vmid {
            Some(vmid) => format!("run `pct set {vmid} {option}` on its node, and update again"),
            None => format!(
                "make it without `{}` first, then run `pct set VMID {option}` on its node, and put that arg back",
                field.setting()
            ),
        }
    }
}
