//! Secrets stay secret, and reads and deletes use today's.

use futures::{FutureExt, StreamExt};
use serde_json::{Value, json};

use super::lab::{Lab, PASSWORD_FILE, assert_has};
use crate::model::ReasonKind::SecretChanged;

const PASSWORD: &str = "correct-horse-battery";

/// `a` is a connection, and `b` and `c` sign in with what it hands on.
async fn logins() -> Lab {
    let mut lab = Lab::new("").await;
    lab.set("a", json!({"type": "lab.connection", "args": {"host": "db.example.test"}}));
    lab.set("b", json!({"type": "lab.account", "inputs": {"login": "a.login"}}));
    lab.set("c", json!({"type": "lab.account", "inputs": {"login": "b.login"}}));
    lab.write(PASSWORD_FILE, PASSWORD);
    lab
}

#[tokio::test(start_paused = true)]
async fn a_host_is_shown_along_the_wires_and_the_password_beside_it_never() {
    let mut lab = logins().await;
    lab.set_secret("a", "password", PASSWORD).await;
    let mut watcher = lab.operator.watch().await.unwrap();
    let plan = lab.plan("").await.to_string();
    lab.update("").await.succeeded();
    let frames = json!(Vec::from_iter(std::iter::from_fn(|| watcher.next().now_or_never()?))).to_string();
    assert_has(&frames, &["succeeded"]);

    assert_eq!(lab.outputs("c").await, json!({"login": {"host": "db.example.test", "password": {"$secret": true}}}));
    let logs = lab.logs().await;
    assert_has(&logs, &["signing in to db.example.test/b with"]);
    assert_has(&plan, &["db.example.test"]);
    for text in [plan, logs, frames] {
        assert!(!text.contains(PASSWORD), "{text}");
    }
    assert_eq!(lab.revealed_outputs("c").await["login"]["password"], PASSWORD);
}

#[tokio::test(start_paused = true)]
async fn a_missing_secret_refuses_the_update_and_a_changed_one_outdates_its_unit() {
    let mut lab = logins().await;
    assert_has(&lab.update("").await.refused().message, &["a needs the secret `password`"]);
    lab.set_secret("a", "password", PASSWORD).await;
    lab.deploy().await;
    lab.set_secret("a", "password", "another-password").await;
    assert_eq!(lab.outdated("a").await, [SecretChanged]);
}

#[tokio::test(start_paused = true)]
async fn a_secret_can_come_from_the_environment_or_a_wire() {
    let mut lab = logins().await;
    lab.write(".env", format!("DB_PASSWORD={PASSWORD}\n"));
    lab.restart().await;
    lab.set("a", json!({"secretsFrom": {"password": {"env": "DB_PASSWORD"}}}));
    let part = |path| json!({"instanceId": "c", "output": "login", "path": path});
    let copy = json!({"argsFrom": {"host": part("host")}, "secretsFrom": {"password": part("password")}});
    lab.set("copy", copy);
    lab.set("copy", json!({"type": "lab.connection"}));
    lab.deploy().await;
    let outputs = lab.revealed_outputs("copy").await;
    assert_eq!(outputs, json!({"login": {"host": "db.example.test", "password": PASSWORD}}));
}

#[tokio::test(start_paused = true)]
async fn a_generated_secret_outlives_a_destroy() {
    let mut lab = Lab::new("").await;
    lab.set("password", json!({"type": "lab.generated"}));
    lab.deploy().await;
    let first = lab.revealed_outputs("password").await["password"].take();
    assert!(first.as_str().unwrap().len() >= 16);
    lab.recreate("password").await.succeeded();
    assert_eq!(lab.revealed_outputs("password").await["password"], first);
}

#[tokio::test(start_paused = true)]
async fn a_rotated_credential_needs_no_update_before_a_read_or_a_delete() {
    let mut lab = logins().await;
    lab.set_secret("a", "password", PASSWORD).await;
    lab.deploy().await;
    lab.write(PASSWORD_FILE, "rotated-password");
    lab.refresh().await.failed();

    lab.set_secret("a", "password", "rotated-password").await;
    lab.set("a", json!({"args": {"host": "elsewhere"}}));
    lab.refresh().await.succeeded();
    lab.destroy("b").await.succeeded();
    assert_eq!(lab.objects(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn an_address_inside_a_secret_misleads_no_delete_even_once_it_is_applied_upstream() {
    let mut lab = Lab::new("").await;
    lab.set("a", json!({"type": "lab.url", "args": {"host": "old"}}));
    lab.set("b", json!({"type": "lab.by-url", "inputs": {"url": "a.url"}}));
    lab.set_secret("a", "password", "first").await;
    lab.deploy().await;
    lab.set("a", json!({"args": {"host": "new"}}));
    lab.set_secret("a", "password", "second").await;
    lab.update("a").await.succeeded();
    lab.destroy("b").await.succeeded();
    assert_eq!(lab.writes(), ["delete old:second"]);
}

#[tokio::test(start_paused = true)]
async fn a_credential_that_the_connection_encodes_is_todays_too() {
    let mut lab = Lab::new("").await;
    lab.set("a", json!({"type": "lab.url", "args": {"host": "h"}}));
    lab.set("b", json!({"type": "lab.by-url", "inputs": {"url": "a.header"}}));
    lab.set_secret("a", "password", "first").await;
    lab.deploy().await;
    lab.set_secret("a", "password", "second").await;
    lab.destroy("b").await.succeeded();
    assert_eq!(lab.writes(), ["delete aDpzZWNvbmQ="]);
}

#[tokio::test(start_paused = true)]
async fn a_rotated_secret_counts_from_the_next_update_that_succeeds() {
    let mut lab = Lab::new("").await;
    lab.set("a", json!({"type": "lab.generated"}));
    lab.set("b", json!({"type": "lab.account", "inputs": {"login": "a.login"}}));
    lab.deploy().await;
    let first = lab.read(PASSWORD_FILE);
    lab.operator.rotate_secret("a", "password").await.unwrap();
    assert_eq!(lab.outdated("a").await, [SecretChanged]);
    lab.refresh().await.succeeded();
    assert_eq!(lab.revealed_outputs("a").await["password"], first);

    lab.update("a").await.succeeded();
    assert_ne!(lab.read(PASSWORD_FILE), first);
    lab.destroy("b").await.succeeded();
}

/// An object for each of the names `x` and `y`, with the settings `with`. They may use the secret `token`.
async fn with_token(with: Value) -> Lab {
    let mut lab = Lab::new("").await;
    lab.write(PASSWORD_FILE, "first");
    let resource = json!({"type": "fake.object", "forEach": "${{ args.names }}", "with": with});
    let component =
        format!("{{args: {{names: {{type: array}}}}, secrets: {{token: {{}}}}, resources: {{it: {resource}}}}}");
    lab.write("library/my/module.yaml", format!("version: 1\ncomponents:\n  my.things: {component}\n"));
    lab.set("a", json!({"type": "my.things", "args": {"names": ["x", "y"]}}));
    lab.set_secret("a", "token", "first").await;
    lab.deploy().await;
    lab
}

#[tokio::test(start_paused = true)]
async fn a_dropped_resource_gets_a_credential_that_was_rotated_after_it_was_dropped() {
    for finish in ["update", "destroy a"] {
        let mut lab =
            with_token(json!({"name": "${{ each.key }}", "password": "${{ secrets.token }}", "updatable": true})).await;
        lab.write(PASSWORD_FILE, "second");
        lab.set("a", json!({"args": {"names": ["x"]}}));
        lab.update("").await.failed();
        lab.set_secret("a", "token", "second").await;
        lab.operate(finish).await.succeeded();
        assert!(!lab.has_object("y"));
    }
}

#[tokio::test(start_paused = true)]
async fn an_object_that_a_secret_names_is_not_lost_when_the_secret_changes() {
    let mut lab = with_token(json!({"name": "${{ each.key }}${{ secrets.token }}", "readable": true})).await;
    lab.set_secret("a", "token", "second").await;
    lab.update("").await.succeeded();
    assert_eq!(["xfirst", "xsecond"].map(|name| lab.has_object(name)), [false, true]);
}

#[tokio::test(start_paused = true)]
async fn an_encoded_credential_is_todays_after_its_connection_alone_was_updated_and_the_address_is_the_applied_one() {
    for host in ["h", "edited"] {
        let mut lab = Lab::new("").await;
        lab.set("a", json!({"type": "lab.url", "args": {"host": "h"}}));
        lab.set("b", json!({"type": "lab.by-url", "inputs": {"url": "a.header"}}));
        lab.set_secret("a", "password", "first").await;
        lab.deploy().await;
        lab.set("a", json!({"args": {"host": host}}));
        lab.set_secret("a", "password", "second").await;
        lab.update("a").await.succeeded();
        lab.destroy("b").await.succeeded();
        // That is `h:second`.
        assert_eq!(lab.writes(), ["delete aDpzZWNvbmQ="]);
    }
}
