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

#[test]
fn a_rotated_credential_needs_no_update_before_a_read_or_a_delete() {
    let mut lab = logins();
    lab.run_with_input("secret set p a password", PASSWORD).ok();
    lab.deploy();
    lab.write("world/password", "rotated-password");
    lab.operate("refresh").exits(1);

    lab.run_with_input("secret set p a password", "rotated-password").ok();
    lab.set("a", json!({"args": {"host": "elsewhere"}}));
    lab.operate("refresh").ok();
    lab.operate("destroy b").ok();
    assert_eq!(std::fs::read_dir(lab.path("world/db.example.test")).unwrap().count(), 0);
}

#[test]
fn an_address_inside_a_secret_misleads_no_delete_even_once_it_is_applied_upstream() {
    let mut lab = Lab::new("");
    lab.set("a", json!({"type": "rig.url", "args": {"host": "old"}}));
    lab.set("b", json!({"type": "rig.by-url", "inputs": {"url": "a.url"}}));
    lab.run_with_input("secret set p a password", "first").ok();
    lab.deploy();
    lab.set("a", json!({"args": {"host": "new"}}));
    lab.run_with_input("secret set p a password", "second").ok();
    lab.operate("update a").ok();
    lab.operate("destroy b").ok();
    assert_eq!(lab.writes(), ["delete old:second"]);
}

#[test]
fn a_credential_that_the_connection_encodes_is_todays_too() {
    let mut lab = Lab::new("");
    lab.set("a", json!({"type": "rig.url", "args": {"host": "h"}}));
    lab.set("b", json!({"type": "rig.by-url", "inputs": {"url": "a.header"}}));
    lab.run_with_input("secret set p a password", "first").ok();
    lab.deploy();
    lab.run_with_input("secret set p a password", "second").ok();
    lab.operate("destroy b").ok();
    assert_eq!(lab.writes(), ["delete aDpzZWNvbmQ="]);
}

#[test]
fn a_rotated_secret_counts_from_the_next_update_that_succeeds() {
    let mut lab = Lab::new("");
    lab.set("a", json!({"type": "rig.generated"}));
    lab.set("b", json!({"type": "rig.account", "inputs": {"login": "a.login"}}));
    lab.deploy();
    let first = lab.read("world/password");
    lab.run("secret rotate p a password").ok();
    assert_eq!(lab.outdated("a"), ["secret_changed"]);
    lab.operate("refresh").ok();
    assert_eq!(lab.run("outputs p a --show-secrets --json").ok().json()["password"], first);

    lab.operate("update a").ok();
    assert_ne!(lab.read("world/password"), first);
    lab.operate("destroy b").ok();
}

#[test]
fn a_secret_saved_on_windows_is_the_clean_one_and_an_empty_one_is_refused() {
    let lab = logins();
    lab.run_with_input("secret set p a password", &format!("\u{feff}{PASSWORD}\r\n")).ok();
    assert_has(&lab.run_with_input("secret set p a password", "\n").exits(2).stderr, &["empty", "nothing was set"]);
    assert_has(&lab.run("secret unset p a pasword").exits(2).stderr, &["did you mean `password`"]);
    lab.operate("update").ok();
    assert_has(&lab.run("logs p nowhere").exits(2).stderr, &["no instance `nowhere`"]);
}

/// A command for each name, whose scripts are `scripts` and see `$NAME` and `$TOKEN`.
fn with_token(scripts: &str) -> Lab {
    let mut lab = Lab::new("");
    let env = r#"{NAME: "${{ each.key }}", TOKEN: "${{ secrets.token }}"}"#;
    let resource =
        format!(r#"{{type: command.local, forEach: "${{{{ args.names }}}}", with: {{env: {env}, {scripts}}}}}"#);
    let component =
        format!("{{args: {{names: {{type: array}}}}, secrets: {{token: {{}}}}, resources: {{it: {resource}}}}}");
    lab.write("library/my/module.yaml", format!("version: 1\ncomponents:\n  my.things: {component}\n"));
    lab.set("a", json!({"type": "my.things", "args": {"names": ["x", "y"]}}));
    lab.run_with_input("secret set p a token", "first").ok();
    lab.deploy();
    lab
}

#[test]
fn a_dropped_resource_gets_a_credential_that_was_rotated_after_it_was_dropped() {
    for finish in ["update", "destroy a"] {
        let mut lab = with_token(r#"create: 'touch $NAME', update: 'true', delete: '[ $TOKEN = second ] && rm $NAME'"#);
        lab.set("a", json!({"args": {"names": ["x"]}}));
        lab.operate("update").exits(1);
        lab.run_with_input("secret set p a token", "second").ok();
        lab.operate(finish).ok();
        assert!(!lab.exists("y"));
    }
}

#[test]
fn an_object_that_a_secret_names_is_not_lost_when_the_secret_changes() {
    let lab =
        with_token("create: 'touch $NAME$TOKEN', read: 'test -e $NAME$TOKEN || exit 3', delete: 'rm $NAME$TOKEN'");
    lab.run_with_input("secret set p a token", "second").ok();
    lab.operate("update").ok();
    assert_eq!(["xfirst", "xsecond"].map(|name| lab.exists(name)), [false, true]);
}
