//! A plugin's types as components, with no module written.

use serde_json::{Value, json};

use crate::support::{Workspace, wait_for};

fn with(plugins: &[&str]) -> Workspace {
    let workspace = Workspace::empty().with_plugins();
    for plugin in plugins {
        workspace.run(&format!("plugin add hashicorp/{plugin}")).ok();
    }
    workspace
}

fn has(map: &Value, name: &str) -> bool {
    map.get(name).is_some()
}

#[test]
fn a_running_server_gains_the_types_of_a_plugin_with_sensitive_attributes_as_secrets() {
    let workspace = Workspace::empty().with_plugins();
    let server = workspace.serve();
    let unknown = server.get("/library/components/tls.tls_cert_request").problem(404, "not_found");
    assert!(unknown.contains("wirebay plugin add"), "{unknown}");
    server.post("/plugins", json!({"plugin": "hashicorp/tls"}));
    let library = wait_for("the plugin's types", || {
        Some(server.get("/library").json(200)).filter(|library| has(&library["components"], "tls.provider"))
    });
    assert_eq!(library["problems"], json!([]));
    let components = &library["components"];
    assert_eq!(components["tls.authority"]["standard"], true);
    assert_eq!(components["tls.provider"]["outputs"]["provider"]["entity"], "tls.provider");
    assert!(has(&library["entities"], "tls.provider"));

    let request = &components["tls.tls_cert_request"];
    assert_eq!(*request, server.get("/library/components/tls.tls_cert_request").json(200));
    assert!(has(&request["secrets"], "private_key_pem") && !has(&request["args"], "private_key_pem"));
    assert_eq!(request["args"]["dns_names"]["schema"]["items"], json!({"type": "string"}));
    let provider = &components["tls.provider"];
    assert!(has(&provider["secrets"], "proxy-password"), "{provider}");
    assert!(!provider["args"].to_string().contains("\"password\""));
}

#[test]
fn cards_feed_one_another_their_attributes_and_secrets() {
    let workspace = with(&["random", "local", "tls"]);
    let draw = |bytes: u32| {
        workspace.blueprint(
            "p",
            &[
                &format!("name: {{type: random.random_id, args: {{byte_length: {bytes}}}}}"),
                "settings: {type: tls.provider}",
                "key: {type: tls.tls_private_key, args: {algorithm: ED25519},",
                "  inputs: {provider: {instanceId: settings, output: provider}}}",
                "note: {type: local.local_file, args: {filename: note.txt},",
                "  argsFrom: {content: {instanceId: name, output: hex}}}",
                "vault: {type: local.local_sensitive_file, args: {filename: key.pem},",
                "  secretsFrom: {content: {instanceId: key, output: private_key_pem}}}",
            ],
        );
    };
    draw(4);
    workspace.run("validate").ok();
    let first = workspace.run("update p --yes").ok();
    let outputs = workspace.run("outputs p name --json").ok().json();
    assert_eq!((workspace.read("note.txt").len(), &outputs["hex"]), (8, &workspace.read("note.txt").into()));
    assert_eq!(outputs["allAttributes"]["id"], outputs["id"]);
    let key = workspace.read("key.pem");
    let printed = first.stdout + &first.stderr + &workspace.run("outputs p key --json").ok().stdout;
    assert!(key.contains("PRIVATE KEY") && !printed.contains(key.lines().nth(1).unwrap()));

    draw(6);
    workspace.run("update p --yes").ok();
    assert_eq!((workspace.read("note.txt").len(), workspace.read("key.pem")), (12, key));
    workspace.run("destroy p --all --yes").ok();
    assert!(!workspace.exists("note.txt") && !workspace.exists("key.pem"));
}

#[test]
fn a_sensitive_attribute_is_refused_as_an_arg() {
    let workspace = with(&["local"]);
    workspace.blueprint("p", &["a: {type: local.local_sensitive_file, args: {filename: a, content: hunter2}}"]);
    let ran = workspace.run("validate");
    let printed = ran.stdout + &ran.stderr;
    assert!(ran.code != Some(0) && printed.contains("`content` is a secret, not an arg"), "{printed}");
}

#[test]
fn a_large_plugin_is_listed_in_stubs_and_its_largest_types_can_be_had_whole() {
    let workspace = with(&["aws"]);
    let server = workspace.serve();
    let components = server.get("/library").json(200)["components"].take();
    assert!(components.as_object().unwrap().len() > 1600);
    assert_eq!((&components["aws.aws_vpc"]["stub"], &components["aws.aws_vpc"]["args"]), (&json!(true), &json!({})));
    assert!(has(&components["aws.provider"]["args"], "region"));
    let whole = |name: &str| server.get(&format!("/library/components/aws.aws_{name}"));
    assert!(has(&whole("vpc").json(200)["args"], "cidr_block"));
    assert!(has(&whole("mq_broker").json(200)["secrets"], "user-password"));
    for name in ["wafv2_web_acl", "quicksight_dashboard", "appflow_connector_profile"] {
        let reply = whole(name);
        assert!(reply.status == 200 && reply.text.len() < 200_000, "{name}: {}", reply.text.len());
    }
}
