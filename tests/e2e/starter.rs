//! The starter's results, as tools that we did not write see them.

use std::{os::unix::fs::PermissionsExt, path::Path, process::Command};

use serde_json::{Value, json};

use crate::support::{Process, Workspace, assert_has, each};

/// Runs another program in the workspace, and returns what it printed.
#[track_caller]
fn tool(workspace: &Workspace, line: &str, input: &str) -> String {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    command.args(words).current_dir(workspace.path(""));
    Process::start(command, input).wait().ok().stdout.trim().to_owned()
}

/// Each value of `name` in a WireGuard configuration.
fn settings<'a>(config: &'a str, name: &str) -> Vec<&'a str> {
    config.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix(" = ")).collect()
}

#[test]
fn the_starter_makes_real_keys_certificates_and_files() {
    let starter = Workspace::empty();
    starter.run("init").ok();
    starter.run_with_input("secret set starter password value", "my own password\n").ok();
    starter.run("update starter --yes").ok();
    let statuses = each(&starter.run("status starter --json").ok().json()["instances"], "status");
    assert!(statuses.iter().all(|status| status.ends_with(" created")), "{statuses:?}");

    let verify = "openssl verify -x509_strict -purpose sslserver -verify_hostname example.test";
    assert_has(&tool(&starter, &format!("{verify} -CAfile out/tls/ca.crt out/tls/site.crt"), ""), &["OK"]);
    let of_key = tool(&starter, "openssl pkey -pubout -in out/tls/site.key", "");
    assert_eq!(tool(&starter, "openssl x509 -noout -pubkey -in out/tls/site.crt", ""), of_key);

    assert_eq!(
        tool(&starter, "ssh-keygen -y -f out/ssh/id_ed25519", ""),
        starter.read("out/ssh/id_ed25519.pub").trim()
    );

    let config = |peer| starter.read(&format!("out/vpn/{peer}.conf"));
    let public = |peer| tool(&starter, "wg pubkey", settings(&config(peer), "PrivateKey")[0]);
    assert_eq!(settings(&config("gateway"), "PublicKey"), [public("laptop"), public("phone")]);
    assert_eq!(settings(&config("laptop"), "PublicKey"), [public("gateway"), public("phone")]);

    assert_eq!(starter.read("out/admin-password.txt"), "my own password");
    let identity = starter.config_home().join("wirebay/identity.txt");
    let secrets = tool(&starter, &format!("age -d -i {} secrets/starter.age", identity.display()), "");
    let expected = json!({"version": 1, "instances": {"password": {"value": "my own password"}}});
    assert_eq!(serde_json::from_str::<Value>(&secrets).unwrap(), expected);
    for private in ["out/tls/site.key", "out/ssh/id_ed25519", "out/vpn/laptop.conf", "out/admin-password.txt"] {
        assert_eq!(starter.path(private).metadata().unwrap().permissions().mode() & 0o777, 0o600, "{private}");
    }

    starter.run("plan starter --refresh --exit-code").ok();
    starter.run("destroy starter --all --yes").ok();
    assert_eq!(tool(&starter, "find out -type f", ""), "");
}

#[test]
fn an_update_renews_a_certificate_that_nears_its_expiry() {
    let workspace = Workspace::empty();
    workspace.write("library/my/module.yaml", include_str!("../workspaces/short-lived.yaml"));
    workspace.blueprint("p", &["ca: {type: my.authority, protect: true}"]);
    workspace.run("update p --yes").ok();
    let first = workspace.read("ca.crt");
    crate::support::wait_until("the renewal to come due", || {
        workspace.run("status p --json").ok().json()["instances"]["ca"]["outdated"][0]["kind"] == "renewal_due"
    });
    workspace.run("update p --yes").ok();
    assert_ne!(workspace.read("ca.crt"), first);
    assert_has(&tool(&workspace, "openssl verify -CAfile ca.crt ca.crt", ""), &["OK"]);
}

#[test]
fn a_program_with_a_backend_of_its_own_launches_an_update_and_watches_it() {
    let example = Path::new(env!("CARGO_BIN_EXE_wirebay")).with_file_name("examples/embed");
    assert!(example.exists(), "`cargo test` builds the examples only when it is not told which tests to build");
    let workspace = Workspace::empty();
    let mut command = Command::new(example);
    command.arg(workspace.path("")).env_clear().env("XDG_CONFIG_HOME", workspace.config_home());
    let printed = Process::start(command, "").wait().ok().stdout;
    let seen: Vec<_> = printed.lines().filter(|line| !line.ends_with("NotCreated")).collect();
    assert_eq!(seen, ["password Updating", "password Created", "file Updating", "file Created", "Succeeded"]);
    assert!(workspace.read("password.txt").len() >= 16);
}
