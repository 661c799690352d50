//! Detects edits to the variable files of hosts and groups outside a playbook's inventory, which Ansible does not read.

use std::collections::BTreeSet;

use wirebay_library::{Map, SourceFile, Sources};

use super::inventory;
use crate::{Context, drivers::common::settings::Settings};

/// Whether only such unused files changed among those of `setting`. `None` if that cannot be told.
pub(super) fn is_all_that_changed(cx: &Context<'_>, setting: &str, before: &Map, desired: &Map) -> Option<bool> {
    let sources = |settings: &Map, setting| cx.records.sources(settings.text(setting)?);
    let (old, new) = (sources(before, setting)?, sources(desired, setting)?);
    let (mut hosts, mut groups) = (BTreeSet::from(["localhost"]), BTreeSet::from(inventory::IMPLICIT_GROUPS));
    for server in desired.value("servers").as_list()? {
        hosts.insert(inventory::name(server)?);
        groups.extend(inventory::groups(desired, server)?);
    }
    let mut files = sources(desired, "files")?.files()?;
    files.extend(sources(desired, "inventoryFiles").and_then(Sources::files).into_iter().flatten());
    let changed = old.changes_in_place(new);
    Some(!changed.is_empty() && changed.iter().all(|path| is_unused(path, &hosts, &groups, &files)))
}

fn is_unused(path: &str, hosts: &BTreeSet<&str>, groups: &BTreeSet<&str>, files: &[SourceFile]) -> bool {
    let mut parts = path.split('/').take_while(|part| !["roles", "files", "templates"].contains(part));
    let Some((folder, entry)) = parts.find(|part| ["host_vars", "group_vars"].contains(part)).zip(parts.next()) else {
        return false;
    };
    let name = [".yml", ".yaml", ".json"].iter().find_map(|ending| entry.strip_suffix(ending)).unwrap_or(entry);
    let own = if folder == "host_vars" { hosts } else { groups };
    // A play can read the file by its path, or add to the inventory as it runs.
    let signs = [&format!("{folder}/{name}"), &format!("{folder}/{{"), "add_host", "group_by"];
    // The user's inventory may put a server in the group.
    let headings = [format!("[{name}]"), format!("[{name}:"), format!("[{name}."), format!("{name}:")];
    let may_reach = |file: &SourceFile| {
        let text = String::from_utf8_lossy(&file.content);
        let mut lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        lines.any(|line| {
            folder == "group_vars" && headings.iter().any(|heading| line.trim_start().starts_with(heading))
                || signs.iter().any(|sign| line.contains(sign))
                || line.contains("delegate_to") && line.contains(name)
        })
    };
    !own.contains(name) && !own.contains(entry) && !files.iter().any(may_reach)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_variables_of_what_no_play_can_reach_are_foreign() {
        let foreign = |path, play: &str| {
            let files = [SourceFile { path: "site.yml".into(), content: play.into(), executable: false }];
            is_unused(path, &["web.lan"].into(), &["all", "front"].into(), &files)
        };
        for path in ["host_vars/db.yml", "a/host_vars/db/x.yml", "group_vars/back", "host_vars/front.yml"] {
            assert!(foreign(path, "# See host_vars/db.yml"), "{path}");
        }
        for path in ["host_vars/web.lan", "host_vars/web.lan.yaml", "group_vars/all/db.yml", "files/host_vars/db", "db"]
        {
            assert!(!foreign(path, ""), "{path}");
        }
        for play in ["vars_files: [host_vars/db.yml]", "add_host: {name: x}", "delegate_to: db"] {
            assert!(!foreign("host_vars/db.yml", play), "{play}");
        }
        for inventory in ["[back]", "[back:children]", "all:\n  children:\n    back:"] {
            assert!(!foreign("group_vars/back.yml", inventory), "{inventory}");
        }
    }
}
