use serde_json::json;

use crate::support::{Lab, assert_has};

const PASSWORD: &str = "correct-horse-battery";

/// `a` is a connection, and `b` and `c` sign in with what it hands on.
fn logins() -> Lab {
    let mut lab = Lab::new("");
    lab.set("a", json!({"type": "rig.connection", "args": {"host": "db.example.test"}}));
    lab.set("b", json!({"type": "rig.account", "inputs": {"login": "a.login"}}));
    lab.set("c", json!({"type": "rig.account", "inputs": {"login": "b.login"}}));
    lab.write("world/password", PASSWORD);
    lab
}

#[test]
fn a_host_is_shown_along_the_wires_and_the_password_beside_it_never() {
    let lab = logins();
    lab.run_with_input("secret set p a password", PASSWORD).ok();
    let server = lab.serve();
    let mut watcher = server.watch("p");
    let plan = lab.plan("").to_string();
    let id = server.launch("p", json!({"type": "update", "instanceIds": []}));
    assert_eq!(watcher.until_ended(&id)["status"], "succeeded");

    let outputs = lab.run("outputs p c --json").ok();
    assert_eq!(outputs.json(), json!({"login": {"host": "db.example.test", "password": {"$secret": true}}}));
    let logs = lab.run("logs p").ok().stdout;
    assert_has(&logs, &["signing in to db.example.test with"]);
    assert_has(&plan, &["db.example.test"]);
    for text in [plan, logs, json!(watcher.frames).to_string()] {
        assert!(!text.contains(PASSWORD), "{text}");
    }
    assert_eq!(lab.run("outputs p c --show-secrets --json").ok().json()["login"]["password"], PASSWORD);
}

#[test]
fn a_missing_secret_refuses_the_update_and_a_changed_one_outdates_its_unit() {
    let mut lab = logins();
    assert_has(&lab.operate("update").exits(2).stdout, &["a needs the secret `password`"]);
    lab.run_with_input("secret set p a password", PASSWORD).ok();
    lab.deploy();
    lab.run_with_input("secret set p a password", "another-password").ok();
    assert_eq!(lab.outdated("a"), ["secret_changed"]);
}

#[test]
fn a_secret_can_come_from_the_environment_or_a_wire() {
    let mut lab = logins();
    lab.write(".env", format!("DB_PASSWORD={PASSWORD}\n"));
    lab.set("a", json!({"secretsFrom": {"password": {"env": "DB_PASSWORD"}}}));
    let part = |path| json!({"instanceId": "c", "output": "login", "path": path});
    let copy = json!({"argsFrom": {"host": part("host")}, "secretsFrom": {"password": part("password")}});
    lab.set("copy", copy);
    lab.set("copy", json!({"type": "rig.connection"}));
    lab.deploy();
    let outputs = lab.run("outputs p copy --show-secrets --json").ok().json();
    assert_eq!(outputs, json!({"login": {"host": "db.example.test", "password": PASSWORD}}));
}

#[test]
fn a_generated_secret_outlives_a_destroy() {
    let mut lab = Lab::new("");
    lab.set("password", json!({"type": "rig.generated"}));
    lab.deploy();
    let shown = || lab.run("outputs p password --show-secrets --json").ok().json()["password"].take();
    let first = shown();
    assert!(first.as_str().unwrap().len() >= 16);
    lab.operate("recreate password").ok();
    assert_eq!(shown(), first);
}
