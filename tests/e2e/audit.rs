//! The audit log records what happened, and not what was merely asked for.

use serde_json::{Value, json};

use crate::{
    support::{Lab, Reply, Server, wait_until},
    vault,
};

/// Oldest first, as in `ci done instance.edit p a`.
pub(crate) fn told(page: &Value) -> Vec<String> {
    let words = |entry: &Value| {
        let fields = ["name", "outcome", "action", "project", "subject"];
        fields.iter().filter_map(|field| entry[field].as_str()).collect::<Vec<_>>().join(" ")
    };
    page["entries"].as_array().unwrap().iter().rev().map(words).collect()
}

/// Sends the same request twice. The second has nothing left to do.
#[track_caller]
fn twice(request: impl Fn() -> Reply) {
    for reply in [request(), request()] {
        assert!(reply.status < 300, "{reply:?}");
    }
}

/// What the server's own token has done, as in `instance.edit p a`.
fn done(server: &Server) -> Vec<String> {
    let all = told(&server.get("/audit").json(200));
    all.iter().filter_map(|entry| entry.strip_prefix("owner done ")).map(str::to_owned).collect()
}

#[test]
fn a_removed_secret_is_told_from_a_set_one() {
    let workspace = vault::workspace();
    let server = workspace.serve();
    let change = |changes| server.put("/projects/vault/instances/db/secrets", changes);
    change(json!({})).json(200);
    change(json!({"password": null, "unheardOf": null})).json(200);
    twice(|| change(json!({"password": "first-value"})));
    change(json!({"password": null, "pin": "second-value"})).json(200);
    workspace.run("secret unset vault db pin").ok();
    change(json!({"unheardOf": "third-value"})).json(422);
    server.put("/projects/vault/instances/nowhere/secrets", json!({"pin": null})).json(404);
    let expected = [
        "owner done secret.set vault db password",
        "owner done secret.set vault db password",
        "owner done secret.set vault db pin",
        "owner done secret.remove vault db password",
        "owner done secret.remove vault db pin",
        "owner failed secret.set vault db",
        "owner failed secret.remove vault nowhere",
    ];
    assert_eq!(told(&server.get("/audit").json(200)), expected);
}

#[test]
fn an_edit_is_recorded_as_what_it_came_to() {
    let lab = Lab::new("a -> b");
    let server = lab.serve();
    twice(|| server.put("/projects/q", Value::Null));
    twice(|| server.put("/projects/p/instances/c", json!({"type": "lab.step"})));
    server.put("/projects/p/instances/c", json!({"type": "lab.step", "position": {"x": 1, "y": 2}})).json(200);
    twice(|| server.patch("/projects/p/instances/c", json!({"name": "Third"})));
    twice(|| server.patch("/projects/p/instances", json!({"c": {"name": "Third"}, "a": null, "never": null})));
    twice(|| {
        let revision = server.get("/projects/q/blueprint").json(200)["revision"].take();
        server.put("/projects/q/blueprint", json!({"text": "# New\nversion: 1\ninstances: {}\n", "revision": revision}))
    });
    let expected = [
        "project.create q",
        "instance.edit p c",
        "instance.edit p c",
        "instance.edit p a (deleted), b",
        "blueprint.push q",
    ];
    assert_eq!(done(&server), expected);
}

#[test]
fn a_cancel_a_forget_and_a_reveal_that_find_nothing_are_not_recorded() {
    let lab = Lab::new("a");
    let server = lab.serve();
    lab.fault("hold-a");
    let id = server.launch("p", json!({"type": "update"}));
    wait_until("the write to be under way", || lab.exists("world/a"));
    let cancel = || server.post(&format!("/projects/p/operations/{id}/cancel"), Value::Null).json(200);
    cancel();
    lab.mend("hold-a");
    server.finished("p", &id);
    cancel();
    assert_eq!(server.get("/projects/p/instances/a/outputs?showSecrets=true").json(200), json!({"token": "a:"}));
    twice(|| server.post("/projects/p/instances/a/forget", Value::Null));
    let expected =
        [&format!("operation.launch p update {id}"), &format!("operation.cancel p {id}"), "instance.forget p a"];
    assert_eq!(done(&server), expected);
}

#[test]
fn the_identity_is_recorded_as_changed_only_when_it_was() {
    let workspace = vault::workspace();
    workspace.run_with_input("secret set vault db password", vault::PASSWORD).ok();
    let server = workspace.serve();
    let own = server.get("/identity").json(200)["publicKeys"][0].as_str().unwrap().to_owned();
    let passphrase = || json!({"passphrase": "open sesame"});
    server.post("/unlock", passphrase()).json(204);
    twice(|| server.put(&format!("/recipients/{own}"), Value::Null));
    server.put("/identity/passphrase", passphrase()).json(204);
    twice(|| server.post("/lock", Value::Null));
    server.post("/unlock", passphrase()).json(204);
    twice(|| server.delete("/identity/passphrase"));
    let added = format!("recipient.add {own}");
    let expected =
        [&added, "identity.reencrypt", "passphrase.set", "identity.lock", "identity.unlock", "passphrase.remove"];
    assert_eq!(done(&server), expected);
}

#[test]
fn a_plugin_that_stays_as_it_is_is_not_recorded_as_added_installed_or_upgraded() {
    let lab = Lab::with_test_provider();
    let server = lab.serve();
    twice(|| server.post("/plugins", json!({"plugin": "test/world"})));
    server.post("/plugins/world/install", Value::Null).json(200);
    server.post("/plugins/world/upgrade", json!({})).json(200);
    let log = told(&server.get("/audit").json(200));
    assert!(matches!(&log[..], [only] if only.ends_with(" done plugin.add test/world")), "{log:?}");
}
