//! A playbook's servers, and the groups that each is in.

use std::collections::BTreeSet;

use wirebay_library::{Map, Value, nearest};

use crate::{
    ProviderError,
    drivers::{
        common::settings::{Settings, failed},
        ssh::server::Server,
    },
};

/// Ansible fills these groups itself.
pub(super) const IMPLICIT_GROUPS: [&str; 2] = ["all", "ungrouped"];

pub(super) fn name(server: &Value) -> Option<&str> {
    server.as_map()?.text("name")
}

/// Rejects names that would give the inventory other hosts than the wired ones.
pub(super) fn validate(settings: &Map) -> Result<(), ProviderError> {
    let Some(servers) = settings.value("servers").as_list() else { return Ok(()) };
    let mut names = BTreeSet::new();
    for name in servers.iter().filter_map(name) {
        if name.contains('[') || name.matches(':').count() == 1 {
            return Err(failed(format!(
                "Ansible would read a range or a port in the name `{name}`; rename that server"
            )));
        }
        if !names.insert(name) {
            return Err(failed(format!("two servers are named `{name}`; each needs a name of its own")));
        }
    }
    let all_named = names.len() == servers.len();
    for (group, members) in settings.value("groups").as_map().into_iter().flatten().filter(|_| all_named) {
        if let Some(unknown) = members.children().filter_map(Value::as_str).find(|member| !names.contains(member)) {
            let hint = nearest(unknown, names.iter().copied());
            return Err(failed(format!(
                "the group `{group}` lists `{unknown}`, which is no wired server's name{hint}"
            )));
        }
    }
    Ok(())
}

/// A server's own groups, and those in `groups` that list it. `None` if they are not known yet.
pub(super) fn groups<'a>(settings: &'a Map, server: &'a Value) -> Option<BTreeSet<&'a str>> {
    let (own, listed) = (server.as_map()?.value("groups"), settings.value("groups"));
    if own.has_unknown() || listed.has_unknown() {
        return None;
    }
    let mut groups: BTreeSet<_> = own.children().filter_map(Value::as_str).collect();
    for (group, members) in listed.as_map().into_iter().flatten() {
        let name = name(server)?;
        if members.children().any(|member| member.as_str() == Some(name)) {
            groups.insert(group);
        }
    }
    groups.retain(|group| !IMPLICIT_GROUPS.contains(group));
    Some(groups)
}

pub(super) fn machines(settings: &Map) -> Value {
    by_machine(settings, |_| Some(BTreeSet::new()))
}

pub(super) fn names(settings: &Map) -> Value {
    by_machine(settings, |server| Some([name(server)?].into()))
}

pub(super) fn memberships(settings: &Map) -> Value {
    by_machine(settings, |server| groups(settings, server))
}

/// A row for each machine, with its id and its `words`. The rows are sorted, so the order of the wires does not count.
fn by_machine<'a>(settings: &'a Map, words: impl Fn(&'a Value) -> Option<BTreeSet<&'a str>>) -> Value {
    let row = |server| Some((Server::machine(server).as_str()?.to_owned(), words(server)?));
    let rows = settings.value("servers").as_list().and_then(|servers| servers.iter().map(row).collect());
    rows.map_or(Value::Unknown, |mut rows: Vec<_>| {
        rows.sort();
        let value = |(machine, words): (String, BTreeSet<&str>)| -> Value {
            [machine.as_str()].into_iter().chain(words).map(Value::from).collect()
        };
        rows.into_iter().map(value).collect()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_inventory_that_would_differ_from_the_wires_is_refused() {
        for (names, member, said) in [
            (["web", "web"], "web", "two servers are named `web`"),
            (["web", "db[1:3]"], "web", "a range or a port in the name `db[1:3]`"),
            (["web", "db:22"], "web", "a range or a port"),
            (["web", "db"], "wbe", "the group `front` lists `wbe`"),
        ] {
            let settings = json!({"servers": names.map(|name| json!({"name": name})), "groups": {"front": [member]}});
            let error = validate(Value::from(settings).as_map().unwrap()).unwrap_err().to_string();
            assert!(error.contains(said), "{error}");
        }
    }
}
