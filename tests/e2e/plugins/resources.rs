//! A plugin's resources under the engine's rules.

use std::{fs, path::PathBuf};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{Workspace, assert_has, each, files, wait_until};

/// Each component has the providers `random`, `local`, `time` and `tls`, and one instance of its own name.
fn workspace(components: Value) -> Workspace {
    let workspace = Workspace::empty().with_plugins();
    define(&workspace, components);
    workspace
}

fn define(workspace: &Workspace, mut components: Value) {
    for component in components.as_object_mut().unwrap().values_mut() {
        for name in ["random", "local", "time", "tls"] {
            component["providers"][name]["plugin"] = format!("hashicorp/{name}").into();
        }
    }
    let instances = components.as_object().unwrap().keys().map(|name| (name.clone(), json!({"type": name})));
    workspace.write("projects/p.yaml", json!({"version": 1, "instances": Value::from_iter(instances)}).to_string());
    workspace.write("library/m/module.yaml", json!({"version": 1, "components": components}).to_string());
}

fn resource(resource_type: &str, with: Value) -> Value {
    json!({"provider": resource_type.split('_').next(), "type": resource_type, "with": with})
}

fn output(expression: &str) -> Value {
    json!({"out": {"entity": "any", "value": format!("${{{{ {expression} }}}}")}})
}

fn out(workspace: &Workspace, rest: &str) -> Value {
    workspace.run(&format!("outputs p {rest} --json")).ok().json()["out"].take()
}

#[track_caller]
fn failure(workspace: &Workspace, line: &str) -> String {
    let ran = workspace.run(line);
    assert_ne!(ran.code, Some(0), "{}", ran.stdout);
    ran.stdout + &ran.stderr
}

fn actions(workspace: &Workspace) -> Vec<String> {
    let plan = workspace.run("plan p --json").ok().json();
    let resources = plan["steps"].as_array().unwrap().iter().flat_map(|step| step["resources"].as_array().unwrap());
    resources.map(|it| format!("{} {}", it["action"].as_str().unwrap(), it["name"].as_str().unwrap())).collect()
}

fn processes(workspace: &Workspace, plugin: &str) -> Vec<PathBuf> {
    let is_it = |process: &PathBuf| {
        fs::read_link(process.join("exe"))
            .is_ok_and(|exe| exe.to_string_lossy().contains(&format!("terraform-provider-{plugin}")))
    };
    workspace.processes().into_iter().filter(is_it).collect()
}

#[test]
fn each_mistake_is_named_at_its_attribute_and_stops_only_its_unit() {
    let one = |resource_type, with| json!({"resources": {"r": resource(resource_type, with)}});
    let mut missing = one("random_id", json!({"byte_length": 1}));
    missing["providers"]["random"]["version"] = "~> 99.0".into();
    let workspace = workspace(json!({
        "spelling": one("random_id", json!({"byte_lenght": 4})),
        "kind": one("random_idd", json!({})),
        "invalid": one("tls_private_key", json!({"algorithm": "ROT13"})),
        "missing": missing,
        "sound": one("local_file", json!({"filename": "a", "content": 7})),
    }));
    let expected = [
        "random_id has no attribute `byte_lenght`; did you mean `byte_length`?",
        "has no resource type `random_idd`; did you mean `random_id`?",
        "r: `algorithm`: Invalid Attribute Value Match",
        "~> 99.0",
    ];
    assert_has(&failure(&workspace, "update p --yes"), &expected);
    assert_eq!(workspace.read("a"), "7");
}

#[test]
fn sensitive_and_given_secrets_show_nowhere() {
    let certificate = json!({
        "private_key_pem": "${{ resources.key.private_key_pem }}",
        "validity_period_hours": 1, "allowed_uses": ["server_auth"], "subject": {"common_name": "a.test"},
    });
    let workspace = workspace(json!({"a": {
        "resources": {
            "password": resource("random_password", json!({"length": 24, "special": false})),
            "pet": resource("random_pet", json!({"prefix": "${{ resources.password.result }}"})),
            "key": resource("tls_private_key", json!({"algorithm": "ED25519"})),
            "certificate": resource("tls_self_signed_cert", certificate),
        },
        "outputs": output("{'pet': resources.pet.id, 'password': resources.password.result, 'key': resources.key.private_key_pem, \
            'name': resources.certificate.subject[0].common_name}"),
    }}));
    let lines = ["update p --yes", "refresh p", "plan p --type destroy --all", "plan p --force", "logs p"];
    workspace.write("seen", lines.map(|line| workspace.run(line).ok()).map(|ran| ran.stdout + &ran.stderr).concat());
    let secret = json!({"$secret": true});
    assert_eq!(out(&workspace, "a"), json!({"pet": secret, "password": secret, "key": secret, "name": "a.test"}));
    let clear = out(&workspace, "a --show-secrets");
    let secrets = [clear["password"].as_str().unwrap(), clear["key"].as_str().unwrap().lines().nth(1).unwrap()];
    for (path, content) in files(&workspace.path("..")) {
        assert!(!secrets.iter().any(|secret| String::from_utf8_lossy(&content).contains(secret)), "{path:?}");
    }
}

#[test]
fn a_data_source_waits_for_what_it_needs_drifts_and_is_never_deleted() {
    let data = |name: &str| json!({"provider": "local", "data": "local_file", "with": {"filename": name}});
    let workspace = workspace(json!({"a": {
        "resources": {
            "file": resource("local_file", json!({"filename": "made", "content": "ours"})),
            "made": data("${{ resources.file.filename }}"),
            "given": data("given"),
        },
        "outputs": output("resources.made.content + resources.given.content"),
    }}));
    workspace.write("given", " one");
    assert_eq!(actions(&workspace), ["create file", "deferred made"]);
    workspace.run("update p --yes").ok();
    assert_eq!(out(&workspace, "a"), "ours one");

    workspace.write("given", " two");
    assert_has(&workspace.run("refresh p").ok().stdout, &["given changed outside"]);
    workspace.run("update p --yes --no-delete").ok();
    assert_eq!(out(&workspace, "a"), "ours two");
    workspace.remove("made");
    workspace.run("update p --yes --refresh").ok();
    workspace.run("destroy p --all --yes").ok();
    assert_eq!([workspace.exists("made"), workspace.exists("given")], [false, true]);
}

#[test]
fn what_an_import_finds_is_taken_only_with_adopt() {
    let mut number = resource("random_integer", json!({"min": 1, "max": 1000000}));
    number["import"] = "15,1,1000000".into();
    let workspace = workspace(json!({"a": {"resources": {"n": number}, "outputs": output("resources.n.result")}}));
    assert_has(&failure(&workspace, "update p --yes"), &["the random_integer 15,1,1000000", "is not ours", "--adopt"]);
    workspace.run("update p --yes --adopt").ok();
    assert_eq!(out(&workspace, "a"), 15);
}

#[test]
fn an_unknown_provider_setting_defers_and_ignored_or_protected_resources_stay() {
    let design = |length: u32, options: Value| {
        let mut id = resource("random_id", json!({"byte_length": length}));
        id.as_object_mut().unwrap().extend(options.as_object().unwrap().clone());
        json!({"a": {
            "providers": {"tls": {"with": {"proxy": {"url": "http://127.0.0.1:9/${{ resources.id.hex }}"}}}},
            "resources": {"id": id, "key": resource("tls_private_key", json!({"algorithm": "ED25519"}))},
            "outputs": output("resources.key.id"),
        }})
    };
    let workspace = workspace(design(2, json!({})));
    assert_eq!(actions(&workspace), ["create id", "deferred key"]);
    workspace.run("update p --yes").ok();
    let key = out(&workspace, "a");

    define(&workspace, design(3, json!({"ignoreChanges": ["byte_length"]})));
    assert_eq!(actions(&workspace), [""; 0]);
    define(&workspace, design(3, json!({"protect": true})));
    assert_has(&failure(&workspace, "update p --yes"), &["id of a is protected"]);
    // The provider's new settings still lead to the key.
    define(&workspace, design(3, json!({})));
    workspace.run("update p --yes").ok();
    assert_eq!(out(&workspace, "a"), key);
}

#[test]
fn a_newer_plugin_outdates_its_units_and_upgrades_their_state() {
    let workspace = workspace(
        json!({"a": {"resources": {"id": resource("random_id", json!({"byte_length": 8}))}, "outputs": output("resources.id.hex")}}),
    );
    workspace.run("update p --yes").ok();
    let before = out(&workspace, "a");
    let plugins = PathBuf::from(std::env::var("TEST_PLUGINS").unwrap());
    let folder = workspace.path("mirror/registry.opentofu.org/hashicorp/random");
    fs::create_dir_all(&folder).unwrap();
    std::os::unix::fs::symlink(plugins.join("registry.opentofu.org/hashicorp/random/3.9.0"), folder.join("3.9.1"))
        .unwrap();
    let workspace = workspace.with_env("WIREBAY_PLUGIN_DIRS", "mirror");
    workspace.write("wirebay.lock", workspace.read("wirebay.lock").replace("3.9.0", "3.9.1"));
    assert_has(&workspace.run("status p").ok().stdout, &["hashicorp/random went from 3.9.0 to 3.9.1"]);
    workspace.run("update p --yes").ok();
    assert_eq!(out(&workspace, "a"), before);
    workspace.run("plan p --exit-code").ok();
}

#[test]
fn one_process_serves_many_units_and_its_crash_a_second_cancel_or_our_death_leave_only_doubt() {
    let sleep = |time: &str| json!({"resources": {"wait": resource("time_sleep", json!({"create_duration": time}))}});
    let quick = json!({"resources": {"id": resource("random_id", json!({"byte_length": 1}))}});
    let design = |time| json!({"a": sleep(time), "b": sleep(time), "c": quick});
    let workspace = workspace(design("10m"));
    let mut server = workspace.serve();
    let mut watcher = server.watch("p");
    let launch = || {
        let id = server.launch("p", json!({"type": "update"}));
        wait_until("both creates", || {
            ["a", "b"].iter().all(|key| server.state("p")["instances"][key]["message"] == "wait: creating")
        });
        id
    };

    let crashed = launch();
    let [process] = &processes(&workspace, "time")[..] else { panic!("not one process") };
    let pid = process.file_name().unwrap().to_str().unwrap().parse().unwrap();
    kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();
    assert_eq!(each(&watcher.until_ended(&crashed)["units"], "outcome"), ["a failed", "b failed", "c changed"]);

    let cancelled = launch();
    (0..2).for_each(|_| drop(server.post(&format!("/projects/p/operations/{cancelled}/cancel"), json!({}))));
    assert_eq!(watcher.until_ended(&cancelled)["status"], "cancelled");

    launch();
    server.process.signal(Signal::KILL);
    server.process.wait();
    wait_until("the plugins to be gone", || workspace.processes().is_empty());
    define(&workspace, design("1ms"));
    assert_has(&workspace.run("update p --yes").ok().stdout, &["may exist"]);
    wait_until("the plugins to be gone", || workspace.processes().is_empty());
}

#[test]
fn a_replacement_that_the_plugin_asks_for_by_an_unknown_is_guarded_like_any() {
    let certificate = json!({
        "private_key_pem": "${{ resources.key.private_key_pem }}",
        "validity_period_hours": 1, "early_renewal_hours": 2, "allowed_uses": ["server_auth"],
    });
    let key = resource("tls_private_key", json!({"algorithm": "ED25519"}));
    let mut resources = json!({"key": key, "certificate": resource("tls_self_signed_cert", certificate)});
    let workspace = workspace(json!({"a": {"resources": resources}}));
    workspace.run("update p --yes").ok();
    // With the same key, this would be a renewal, which counts as no replacement.
    resources["other"] = resources["key"].clone();
    resources["certificate"]["with"]["private_key_pem"] = json!("${{ resources.other.private_key_pem }}");
    define(&workspace, json!({"a": {"resources": resources}}));
    assert_has(&failure(&workspace, "update p --yes --force --no-delete"), &["certificate of a would be replaced"]);
}

#[test]
fn an_orphan_does_not_take_along_the_object_that_its_successor_has_written() {
    let file = json!({"resources": {"file": resource("local_file", json!({"filename": "kept", "content": "x"}))}});
    let other = json!({"resources": {"file": resource("local_file", json!({"filename": "other", "content": "x"}))}});
    let workspace = workspace(json!({"a": file, "alike": other}));
    workspace.run("update p --yes").ok();
    define(&workspace, json!({"b": file}));
    workspace.run("update p --yes --prune").ok();
    assert_eq!([workspace.exists("kept"), workspace.exists("other")], [true, false]);
    workspace.run("destroy p --all --yes").ok();
    assert!(!workspace.exists("kept"));
}
