//! Which plugins' tags get the mark. The real provider stands in for an unknown one under another address.

use std::{fs, os::unix::fs::symlink, path::Path};

use serde_json::{Value, json};

use super::cloud::{ACCOUNT, Cloud, REGION};

#[test]
fn an_unknown_plugins_tags_get_no_mark_unless_asked_and_keep_one_that_they_have() {
    let mut cloud = Cloud::start();
    let (real, mirror) = (std::env::var("TEST_PLUGINS").unwrap(), cloud.workspace.path("mirror/registry.opentofu.org"));
    fs::create_dir_all(&mirror).unwrap();
    symlink(Path::new(&real).join("registry.opentofu.org/hashicorp"), mirror.join("acme")).unwrap();
    cloud.set_env("WIREBAY_PLUGIN_DIRS", "mirror");
    cloud.ask(json!(["key", "AKIAAMBIENT", ACCOUNT]));
    cloud.workspace.run("plugin add acme/aws --name acme").ok();
    let settings = json!({"region": REGION, "skip_credentials_validation": true, "skip_metadata_api_check": "true"});
    cloud.set("main", json!({"type": "acme.provider", "args": settings}));
    let card = |name: &str, team: &str, mark: Value| {
        let args = json!({"name": name, "importId": name, "tags": {"team": team}});
        json!({"type": "acme.aws_cloudwatch_log_group", "inputs": {"provider": "main.provider"}, "args": args, "mark": mark})
    };
    let keys = |cloud: &Cloud| {
        ["marked", "plain"].map(|name| {
            let tags = cloud.call("logs list_tags_log_group", json!({"logGroupName": name}))["tags"].take();
            let mut keys: Vec<_> = tags.as_object().unwrap().keys().cloned().collect();
            keys.sort();
            format!("{} of {}", keys.join(" and "), tags["team"])
        })
    };
    cloud.set("marked", card("marked", "a", true.into()));
    cloud.set("plain", card("plain", "a", Value::Null));
    cloud.operate("update").ok();
    assert_eq!(keys(&cloud), [r#"team and wirebay of "a""#, r#"team of "a""#]);

    // Its record is now as a release that marked all tags left it.
    cloud.set("marked", card("marked", "a", Value::Null));
    let groups = |cloud: &Cloud| cloud.call("logs describe_log_groups", json!({}))["logGroups"].take();
    let before = groups(&cloud);
    cloud.operate("update --refresh --no-delete").ok();
    assert_eq!(keys(&cloud), [r#"team and wirebay of "a""#, r#"team of "a""#]);

    for name in ["marked", "plain"] {
        cloud.set(name, card(name, "b", Value::Null));
    }
    cloud.operate("update --refresh").ok();
    assert_eq!(keys(&cloud), [r#"team and wirebay of "b""#, r#"team of "b""#]);
    assert_eq!(groups(&cloud), before);
    cloud.operate("destroy --all").ok();
    assert_eq!(groups(&cloud), json!([]));
    assert!(!cloud.requests().is_empty());
}
