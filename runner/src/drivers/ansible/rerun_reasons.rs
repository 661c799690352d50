//! Why a playbook that was applied runs again.

use wirebay_library::{Map, Value};

use super::inventory;
use crate::{
    Prior,
    drivers::{common::settings::Settings, ssh::location},
};

/// A note for each reason. A change to how servers are reached is never one, nor is a new digest of a setting for which
/// `same_files` holds.
pub(super) fn to_run_again(desired: &Map, prior: Prior<'_>, same_files: impl Fn(&str) -> bool) -> Vec<String> {
    let digests = ["files", "inventoryFiles"].into_iter().filter(|name| !same_files(name));
    let files: Vec<_> = digests.chain(["include", "playbook", "inventory"]).collect();
    let both = |part: &dyn Fn(&Map) -> Value| [prior.settings, desired].map(part);
    let settings =
        |names: &[&str]| both(&|settings| names.iter().map(|name| settings.value(name).revealed()).collect());
    let machines = both(&inventory::machines);
    let same_machines = machines[0] == machines[1];
    let mut parts = vec![
        ("its files", settings(&files)),
        ("its variables", settings(&["vars", "secretVars"])),
        ("its tags", settings(&["tags", "skipTags"])),
        ("`become`", settings(&["become"])),
        ("its machines", machines),
    ];
    if same_machines {
        parts.push(("its servers' names", both(&inventory::names)));
        parts.push(("its groups", both(&inventory::memberships)));
    }
    let mut reasons: Vec<_> = parts
        .into_iter()
        .filter(|(_, [before, after])| before != after || after.has_unknown())
        .map(|(what, [_, after])| match after.has_unknown() {
            true => format!("it runs again if {what} should change"),
            false => format!("it runs again because {what} changed"),
        })
        .collect();
    if has_drifted(prior) {
        reasons.push("it runs again because a refresh found tasks that would change".to_owned());
    }
    if prior.unverified {
        reasons.push("it runs again because it is forced, or its last run did not succeed".to_owned());
    }
    reasons
}

/// Whether a refresh found tasks that would change.
pub(super) fn has_drifted(prior: Prior<'_>) -> bool {
    !prior.drift.is_empty() && !location::is_lost_machine_drift(prior.drift)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Object;

    fn reasons(edit: impl Fn(&mut serde_json::Value)) -> Vec<String> {
        let server = |name: &str| json!({"name": name, "machine": format!("{name}-1"), "address": "127.0.0.1"});
        let before = json!({"files": "a", "servers": [server("web"), server("db")], "groups": {"front": ["web"]}});
        let mut after = before.clone();
        edit(&mut after);
        let [before, after] = [before, after].map(|json| Value::from(json).as_map().unwrap().clone());
        let object = Object::default();
        to_run_again(
            &after,
            Prior {
                settings: &before,
                binding: &crate::Binding::BuiltIn,
                object: &object,
                drift: &[],
                ignored: &[],
                unverified: false,
            },
            |_| false,
        )
    }

    #[test]
    fn another_way_to_the_same_machines_is_no_reason() {
        let found = reasons(|it| {
            for name in ["address", "user", "privateKey", "hostKey"] {
                it["servers"][1][name] = "new".into();
            }
            it["servers"][0]["groups"] = json!(["front"]);
            it["servers"].as_array_mut().unwrap().reverse();
            for name in ["timeout", "becomePassword", "vaultPassword", "check"] {
                it[name] = "new".into();
            }
        });
        assert_eq!(found, [""; 0]);
    }

    #[test]
    fn each_reason_is_named_alone() {
        let because = |what: &str| [format!("it runs again because {what} changed")];
        assert_eq!(reasons(|it| it["files"] = "b".into()), because("its files"));
        assert_eq!(reasons(|it| it["secretVars"] = json!({"a": 1})), because("its variables"));
        assert_eq!(reasons(|it| it["skipTags"] = json!(["slow"])), because("its tags"));
        assert_eq!(reasons(|it| it["servers"][0]["machine"] = "web-2".into()), because("its machines"));
        assert_eq!(reasons(|it| it["servers"][1]["name"] = "new".into()), because("its servers' names"));
        assert_eq!(reasons(|it| it["groups"]["front"] = json!(["db"])), because("its groups"));
        assert_eq!(reasons(|it| it["servers"][1]["groups"] = json!(["back"])), because("its groups"));
    }
}
