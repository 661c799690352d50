//! An OpenTofu module that is cancelled or killed, or whose backend fails.

use std::{fs, sync::Arc};

use axum::{
    Router,
    extract::State,
    http::{Method, StatusCode},
};
use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use super::tofu::{actions, assert_fails, assert_in_no_file, planned, update_fails, workspace};
use crate::support::{Process, Workspace, assert_has, wait_for, wait_until};

/// An update that has come to `terraform_data.held`.
fn held(workspace: &Workspace) -> Process {
    workspace.write("world/hold", "");
    let update = workspace.start("update p --yes");
    wait_until("the provisioner to start", || workspace.exists("world/holding"));
    update
}

fn kill(workspace: &Workspace, mut update: Process) {
    update.signal(Signal::KILL);
    update.wait();
    let status = format!("/proc/{}/status", workspace.read("world/holding").trim());
    wait_until("the provisioner to die", || !fs::read_to_string(&status).is_ok_and(|it| !it.contains("zombie")));
    workspace.remove("world/hold");
}

#[test]
fn a_cancel_saves_the_state_and_the_next_update_goes_on_from_it() {
    let workspace = workspace(&["a: {type: m.slow}"]);
    let mut update = held(&workspace);
    update.signal(Signal::INT);
    update.wait().exits(1);
    workspace.remove("world/hold");
    let steps = planned(&workspace, "");
    assert_eq!(actions(&steps), ["replace terraform_data.held"]);
    assert!(!json!(steps).to_string().contains("may exist"));
    workspace.run("update p --yes").ok();
}

#[test]
fn after_a_kill_what_was_lost_is_named_and_imported_where_it_can_be() {
    let workspace = workspace(&["a: {type: m.slow}"]);
    let update = held(&workspace);
    // Another process sees only what is durable.
    let server = workspace.serve();
    let id_of = |resources: Value, name: &str| {
        let found = resources.as_array()?.iter().find(|it| it["name"] == name)?;
        Some(found["results"]["id"].as_str()?.to_owned())
    };
    let [uuid, number, _] = ["random_uuid.kept", "random_integer.odd", "random_password.nameless"].map(|name| {
        wait_for("an id to be kept", || id_of(server.get("/projects/p/instances/a/resources").json(200), name))
    });
    kill(&workspace, update);

    assert_fails(
        &workspace,
        "destroy p --all --yes",
        &["random_uuid.kept", &uuid, "`wirebay update`", "`wirebay forget`"],
    );
    let steps = planned(&workspace, "");
    let expected = [
        "create random_integer.odd",
        "create random_password.nameless",
        "adopt random_uuid.kept",
        "create terraform_data.held",
    ];
    assert_eq!(actions(&steps), expected);
    steps.iter().for_each(|step| assert_has(&step["notes"].to_string(), &["may exist"]));
    assert_has(&steps[0]["notes"].to_string(), &[&number, "cannot be imported"]);
    assert_has(&steps[2]["notes"].to_string(), &[&uuid]);

    workspace.run("update p --yes").ok();
    let resources = server.get("/projects/p/instances/a/resources").json(200);
    assert!(resources.as_array().unwrap().iter().all(|it| it["inDoubt"] == false), "{resources}");
    assert_eq!(id_of(resources, "random_uuid.kept"), Some(uuid));
}

#[test]
fn a_lost_object_that_cannot_be_imported_does_not_hold_up_a_destroy() {
    let workspace = workspace(&["a: {type: m.slow}"]);
    let main = "library/m/slow/main.tf";
    workspace.write(
        main,
        workspace.read(main).replace("random_uuid.kept, ", "").replace(r#"resource "random_uuid" "kept" {}"#, ""),
    );
    let (update, server) = (held(&workspace), workspace.serve());
    wait_until("an id to be kept", || {
        let resources = server.get("/projects/p/instances/a/resources").json(200);
        resources
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["name"] == "random_integer.odd" && it["results"]["id"].is_string())
    });
    kill(&workspace, update);
    assert_has(&workspace.run("destroy p --all --yes").ok().stdout, &["random_integer.odd", "nothing deletes it"]);
}

/// What a team's `http` backend holds.
#[derive(Default)]
pub(super) struct Remote {
    state: String,
    lock: Option<String>,
    full: bool,
}

/// The module is one resource that can be held, and its backend is served until the runtime is dropped.
pub(super) fn with_remote() -> (Workspace, Arc<Mutex<Remote>>, Runtime) {
    async fn answer(State(remote): State<Arc<Mutex<Remote>>>, method: Method, body: String) -> (StatusCode, String) {
        let mut remote = remote.lock();
        match (method.as_str(), remote.lock.clone()) {
            ("GET", _) => return (StatusCode::OK, remote.state.clone()),
            ("POST", _) if remote.full => return (StatusCode::BAD_REQUEST, String::new()),
            ("POST", _) => remote.state = body,
            ("LOCK", Some(lock)) => return (StatusCode::LOCKED, lock),
            ("LOCK", None) => remote.lock = Some(body),
            _ => remote.lock = None,
        }
        (StatusCode::OK, String::new())
    }
    let (remote, runtime) =
        (Arc::default(), Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}/state", listener.local_addr().unwrap());
    runtime.spawn(axum::serve(listener, Router::new().fallback(answer).with_state(Arc::clone(&remote))).into_future());

    let workspace = workspace(&[&format!("a: {}", json!({"type": "m.bare", "args": {"backend": {"url": url}}}))]);
    let slow = workspace.read("library/m/slow/main.tf");
    let provisioner = &slow[slow.find("provisioner").unwrap()..];
    let head = "terraform {\n backend \"http\" {}\n}\nvariable \"world\" {}\nresource \"terraform_data\" \"held\" {\n";
    workspace.write("library/m/bare/main.tf", format!("{head}{provisioner}"));
    workspace.run_with_input("secret set p a password", "Pw9backend").ok();
    (workspace, remote, runtime)
}

pub(super) fn url_of_remote(workspace: &Workspace) -> String {
    workspace.read("projects/p.yaml").split('"').find(|text| text.starts_with("http://")).unwrap().to_owned()
}

#[test]
fn our_lock_on_a_modules_own_backend_is_cleared_and_anyone_elses_is_named() {
    let (workspace, remote, _runtime) = with_remote();
    kill(&workspace, held(&workspace));
    assert_in_no_file(&workspace.path(".."), &["Pw9backend"]);
    let ours = remote.lock().lock.clone().unwrap();

    let mut theirs: Value = serde_json::from_str(&ours).unwrap();
    (theirs["ID"], theirs["Who"]) = ("their-lock".into(), "ada@elsewhere".into());
    remote.lock().lock = Some(theirs.to_string());
    update_fails(&workspace, &["ada@elsewhere", "force-unlock their-lock"]);
    assert_eq!(remote.lock().lock.replace(ours), Some(theirs.to_string()));

    workspace.run("update p --yes").ok();
    assert_has(&workspace.run("logs p").ok().stdout, &["may exist", "cleared the lock"]);
    assert_eq!(remote.lock().lock, None);
    assert_has(&remote.lock().state, &["held"]);
}

#[test]
fn a_state_that_the_modules_backend_refuses_is_held_until_a_refresh_can_write_it() {
    let (workspace, remote, _runtime) = with_remote();
    let mut update = held(&workspace);
    remote.lock().full = true;
    workspace.remove("world/hold");
    update.wait().exits(1);
    assert_in_no_file(&workspace.path(".."), &["lineage"]);
    remote.lock().full = false;
    update_fails(&workspace, &["a refresh writes it"]);
    workspace.run("refresh p").ok();
    assert_has(&remote.lock().state, &["held"]);
    assert_eq!(planned(&workspace, ""), [Value::Null; 0]);
}

#[test]
fn a_backend_can_read_a_variable_that_is_given_a_secret() {
    let (workspace, remote, _runtime) = with_remote();
    let url = url_of_remote(&workspace);
    let backend = format!("backend \"http\" {{\n address = \"{url}\"\n username = \"u\"\n password = var.key\n}}");
    let main = format!("terraform {{\n{backend}\n}}\nvariable \"key\" {{}}\nresource \"terraform_data\" \"made\" {{}}");
    workspace.write("code/main.tf", main);
    let body = "tofu: {dir: ../../code, state: own, vars: {key: '${{ secrets.password }}'}}";
    workspace.write("library/own/module.yaml", format!("components: {{own: {{secrets: {{password: {{}}}}, {body}}}}}"));
    workspace.blueprint("p", &["a: {type: own}"]);
    workspace.run("update p --yes").ok();
    assert_has(&remote.lock().state, &["made"]);
}
