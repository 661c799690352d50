//! What holds for tokens and the audit log, wherever they are kept. `one` and `other` stand for two servers.

use std::time::Duration;

use futures::FutureExt;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::*;
use crate::{
    Error, ErrorCode,
    adapters::{
        postgres::{Database, PostgresAccess},
        sqlite::SqliteAccess,
    },
    model::{AuditEntry, AuditOutcome, AuditQuery, Caller, CreatedToken, Role},
    test_servers::Postgres,
};

#[tokio::test]
async fn sqlite_keeps_tokens_and_the_audit_log() {
    let dir = tempfile::tempdir().unwrap();
    let open = || Access { store: Arc::new(SqliteAccess::new(dir.path().join(".wirebay"))) };
    nothing_is_there_at_first(&open()).await;
    assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 0);
    suite(&open(), &open()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn postgres_keeps_tokens_and_the_audit_log() {
    let url = Postgres::shared().database();
    let open = || Access { store: Arc::new(PostgresAccess(Database::new(&url.as_str().into()).unwrap())) };
    nothing_is_there_at_first(&open()).await;
    suite(&open(), &open()).await;
}

async fn suite(one: &Access, other: &Access) {
    a_token_is_known_everywhere_until_it_is_revoked(one, other).await;
    a_token_that_makes_no_sense_is_refused(one).await;
    the_log_is_paged_and_shows_each_reader_their_projects(one, other).await;
}

async fn create(access: &Access, request: Value) -> Result<CreatedToken, Error> {
    access.create_token(serde_json::from_value(request).unwrap(), &Caller::Owner).await
}

async fn holder(access: &Access, created: &CreatedToken) -> Option<Authenticated> {
    access.identify(&TokenDigest::of_token(&created.secret)).await.unwrap()
}

async fn nothing_is_there_at_first(access: &Access) {
    assert_eq!(access.tokens().await.unwrap(), []);
    assert!(access.identify(&TokenDigest::of_token("wbt_guess")).await.unwrap().is_none());
    assert_eq!(access.audit(&AuditQuery::default(), &Caller::Owner).await.unwrap().entries, []);
    for name in ["ci", "owner", "a\0b", "wbt_secret"] {
        let error = access.revoke_token(name).await.unwrap_err();
        assert!(error.code == ErrorCode::NotFound && !error.message.contains("wbt_secret"), "{error}");
    }
}

async fn a_token_is_known_everywhere_until_it_is_revoked(one: &Access, other: &Access) {
    let request = json!({"name": "ci", "roles": {"*": "editor", "lab": "admin", "prod": "viewer"}});
    let runner = create(one, json!({"name": "edge-1", "runner": "edge"})).await.unwrap();
    let ci = match tokio::join!(create(one, request.clone()), create(other, request.clone())) {
        (Ok(ci), Err(error)) | (Err(error), Ok(ci)) if error.message.contains("already") => ci,
        _ => panic!("exactly one of two tokens with one name is made"),
    };
    assert_eq!(other.tokens().await.unwrap(), [ci.token.clone(), runner.token.clone()]);
    let holders = [holder(other, &ci).await.unwrap(), holder(other, &runner).await.unwrap()];
    let [caller, edge] = holders.each_ref().map(|it| &it.caller);
    let roles = ["lab", "prod", "new"].map(|project| caller.role(project).unwrap());
    assert_eq!(roles, [Role::Admin, Role::Editor, Role::Editor]);
    assert_eq!(
        (caller.runner(), edge.runner().map(|it| it.name.as_str()), edge.role("lab")),
        (None, Some("edge"), None)
    );

    let (mut revoked, mut kept) = (holders[0].revoked(), holders[1].revoked());
    assert_eq!(((&mut revoked).now_or_never(), (&mut kept).now_or_never()), (None, None));
    one.revoke_token("ci").await.unwrap();
    // A new token of the same name does not make the old one valid again.
    let again = create(one, request).await.unwrap();
    timeout(Duration::from_secs(60), revoked).await.unwrap();
    assert!(holder(other, &ci).await.is_none() && holder(other, &again).await.is_some());
    assert_eq!(kept.now_or_never(), None);
}

async fn a_token_that_makes_no_sense_is_refused(access: &Access) {
    for (request, cause) in [
        (json!({"name": "a b", "runner": "edge"}), "not a valid name for a token"),
        (json!({"name": "Owner", "runner": "edge"}), "reserved"),
        (json!({"name": "wbt_a", "runner": "edge"}), "cannot start with"),
        (json!({"name": "a"}), "at least one role"),
        (json!({"name": "a", "runner": ""}), "not a valid name for a runner"),
        (json!({"name": "a", "roles": {"prod*": "admin"}}), "\"prod*\""),
        (json!({"name": "a", "roles": {"prod": "admin"}, "runner": "edge"}), "no roles"),
    ] {
        let error = create(access, request).await.err().unwrap();
        assert!(error.code == ErrorCode::Invalid && error.message.contains(cause), "{error}");
    }
}

async fn the_log_is_paged_and_shows_each_reader_their_projects(one: &Access, other: &Access) {
    let owner = Caller::Owner;
    for (action, project) in
        [("a", Some("lab")), ("b", None), ("c", Some("prod")), ("d", Some("lab")), ("e", Some("\0"))]
    {
        let (project, subject) = (project.map(str::to_owned), Some("'\0é".repeat(1000)));
        one.record(&AuditEntry { project, subject, ..owner.audit_entry(action, AuditOutcome::Done) }).await.unwrap();
    }
    let read = async |reader: &Caller, project: Option<&str>| {
        let mut query = AuditQuery { project: project.map(str::to_owned), limit: Some(2), before: None };
        let mut pages = Vec::new();
        while pages.is_empty() || query.before.is_some() {
            let page = other.audit(&query, reader).await.unwrap();
            assert!(page.entries.iter().all(|entry| entry.subject.as_ref().unwrap().ends_with("'\0é…")));
            pages.push(page.entries.into_iter().map(|entry| entry.action).collect::<String>());
            query.before = page.next;
        }
        pages.join(" ")
    };
    assert_eq!(read(&owner, None).await, "ed cb a");
    assert_eq!(read(&owner, Some("lab")).await, "da");
    assert_eq!(read(&owner, Some("\0")).await, "");
    for (name, roles, all, prod) in
        [("x", json!({"*": "operator"}), "dc a", "c"), ("y", json!({"lab": "admin"}), "da", "")]
    {
        let reader =
            holder(one, &create(one, json!({"name": name, "roles": roles})).await.unwrap()).await.unwrap().caller;
        assert_eq!([read(&reader, None).await, read(&reader, Some("prod")).await], [all, prod]);
    }
}
