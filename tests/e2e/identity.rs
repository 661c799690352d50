//! The identity, its passphrase and the recipients, checked with the stock `age`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Instant,
};

use serde_json::json;

use crate::{
    backup::{deployed, export, login},
    support::{Process, Ran, Workspace, assert_has},
};

fn identity(lab: &Workspace) -> PathBuf {
    lab.config_home().join("wirebay/identity.txt")
}

/// A new identity's path and public key.
fn keygen(lab: &Workspace) -> (PathBuf, String) {
    let path = lab.config_home().join("other.txt");
    assert!(Command::new("age-keygen").arg("-o").arg(&path).output().unwrap().status.success());
    let public = Command::new("age-keygen").arg("-y").arg(&path).output().unwrap().stdout;
    (path, String::from_utf8(public).unwrap().trim().to_owned())
}

fn run_as(lab: &Workspace, identity: &Path, line: &str) -> Ran {
    let mut command = lab.command(line);
    command.env("WIREBAY_SECRET_IDENTITY_FILE", identity);
    Process::start(command, "another-value").wait()
}

/// The secrets file and the data key, as far as `identity` opens them.
fn opened(lab: &Workspace, identity: &Path) -> [Option<Vec<u8>>; 2] {
    lab.write("key.age", export(lab)["projects"]["vault"]["dataKey"].as_str().unwrap());
    ["secrets/vault.age", "key.age"].map(|file| {
        let output = Command::new("age").args(["-d", "-i"]).arg(identity).arg(lab.path(file)).output().unwrap();
        output.status.success().then_some(output.stdout)
    })
}

#[test]
fn a_recipient_works_with_its_own_identity_until_it_is_removed() {
    let lab = deployed();
    let ((other, key), before) = (keygen(&lab), login(&lab));
    assert_has(&lab.run("recipients add nonsense").exits(2).stderr, &["not an age public key"]);
    let listed = lab.run(&format!("recipients add {key} --json")).ok().json();
    assert_eq!(run_as(&lab, &other, "outputs vault db --show-secrets --json").ok().json(), before);
    run_as(&lab, &other, "secret set vault db password").ok();
    run_as(&lab, &other, "update vault --yes").ok();
    assert_eq!(login(&lab)["login"]["password"], "another-value");

    let known = opened(&lab, &other)[1].clone().unwrap();
    assert_has(&lab.run(&format!("recipients remove {key}")).ok().stderr, &["change the secret values"]);
    assert_eq!(opened(&lab, &other), [None, None]);
    assert_ne!(opened(&lab, &identity(&lab))[1].clone().unwrap(), known);
    let own = listed[0].as_str().unwrap();
    assert_has(&lab.run(&format!("recipients remove {own}")).exits(2).stderr, &["the last"]);
    assert_eq!(lab.run("recipients list --json").ok().json(), json!([own]));
}

#[test]
fn rotation_shuts_out_the_old_key_and_keeps_other_workspaces_working() {
    let (lab, sibling) = (deployed(), crate::vault::workspace());
    let (path, old, before) = (identity(&lab), lab.path("old.txt"), login(&lab));
    run_as(&sibling, &path, "secret set vault db password").ok();
    run_as(&sibling, &path, "update vault --yes").ok();
    fs::copy(&path, &old).unwrap();
    let keys = lab.run("identity rotate --json").ok().json()["publicKeys"].take();
    assert_eq!(keys.as_array().unwrap().len(), 2);
    assert_eq!(opened(&lab, &old), [None, None]);

    // The sibling is as a rotation leaves things if it is killed once the identity is written.
    run_as(&sibling, &path, "plan vault --exit-code").ok();
    run_as(&sibling, &path, "identity reencrypt").ok();
    assert_eq!(opened(&sibling, &old), [None, None]);
    fs::write(&path, fs::read_to_string(&path).unwrap().replace(&lab.read("old.txt"), "")).unwrap();
    run_as(&sibling, &path, "plan vault --exit-code").ok();
    assert_eq!(login(&lab), before);
}

#[test]
fn a_server_locks_and_unlocks_while_an_operation_goes_on() {
    let lab = deployed();
    assert_has(&lab.run("identity lock").exits(2).stderr, &["no server"]);
    let (server, before) = (lab.serve(), login(&lab));
    assert_has(&lab.run("identity lock").exits(2).stderr, &["no passphrase"]);
    lab.run_with_input("identity passphrase", "open sesame\n").ok();
    assert!(!fs::read_to_string(identity(&lab)).unwrap().contains("AGE-SECRET-KEY"));
    let mut watcher = server.watch("vault");
    lab.write("faults/hold-top", "");
    let id = server.launch("diamond", json!({"type": "update"}));

    assert_eq!(lab.run("identity lock --json").ok().json()["status"], "locked");
    watcher.until("the lock", |it| it.events("secrets").any(|event| event["locked"] == true));
    assert_has(&lab.run("outputs vault db --show-secrets").exits(2).stderr, &["locked", "wirebay identity unlock"]);
    for part in ["outputs", "resources"] {
        let shown = server.get(&format!("/projects/vault/instances/db/{part}")).json(200).to_string();
        assert!(shown.contains("$secret") && !shown.contains("$unknown"), "{shown}");
    }
    lab.remove("faults/hold-top");
    assert_eq!(server.finished("diamond", &id)["status"], "succeeded");
    assert_has(&lab.run("outputs diamond top --show-secrets").exits(2).stderr, &["locked"]);

    assert_has(&lab.run_with_input("identity unlock", "wrong").exits(2).stderr, &["wrong passphrase"]);
    lab.run_with_input("identity unlock", "open sesame").ok();
    assert_eq!(login(&lab), before);
    assert_eq!(lab.run("identity passphrase --remove --json").ok().json()["status"], "plain");
    assert!(opened(&lab, &identity(&lab)).iter().all(Option::is_some));
}

#[test]
fn with_a_wrong_or_missing_identity_no_command_changes_anything() {
    let lab = deployed();
    let ((wrong, key), missing) = (keygen(&lab), lab.path("missing.txt"));
    lab.run("state export -o all.json").ok();
    let files = || (export(&lab), lab.read("secrets/vault.age"), fs::read(&wrong).unwrap(), lab.trace(), login(&lab));
    let before = files();
    let add = format!("recipients add {key}");
    for identity in [&wrong, &missing] {
        for line in [
            "update vault --force --yes",
            "update diamond --yes",
            "refresh vault",
            "destroy vault --all --yes",
            "recreate vault --all --yes",
            "forget vault db --yes",
            "secret set vault db password",
            "secret unset vault db password",
            "secret rotate vault db pin",
            "state import all.json --replace",
            "identity rotate",
            "identity reencrypt",
            &add,
        ] {
            assert_has(&run_as(&lab, identity, line).exits(2).stderr, &["the age identity"]);
        }
        assert_eq!(files(), before);
    }
    assert_has(&run_as(&lab, &missing, "plan vault").exits(2).stderr, &["age-keygen", "recipients add"]);
    assert!(!missing.exists() && !lab.exists("secrets/recipients.txt"));
}

#[test]
fn a_rotation_that_is_killed_at_any_point_loses_nothing() {
    let lab = deployed();
    let before = login(&lab);
    let start = Instant::now();
    lab.run("identity rotate").ok();
    let whole = start.elapsed();
    for tenth in 1..=10 {
        let rotation = lab.start("identity rotate");
        std::thread::sleep(whole * tenth / 10);
        drop(rotation);
        lab.run("plan vault --exit-code").ok();
        assert_eq!(login(&lab), before);
    }
}
