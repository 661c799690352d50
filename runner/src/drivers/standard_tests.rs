//! The standard modules, checked against the resource types that they are made from.

use std::path::Path;

use serde_json::json;
use wirebay_library::{Blueprint, Graph, Library, Scope};

use crate::contract::registry::Providers;

fn library() -> Library {
    Library::load(Path::new("."), &[], &Providers::built_in().resource_types()).listed()
}

#[test]
fn every_standard_component_loads_with_what_a_card_needs() {
    let library = library();
    assert_eq!(library.problems, []);
    assert!(library.components.contains_key("wireguard.network"));
    for component in library.components.values() {
        assert!(component.description.is_some() && component.category.is_some() && component.icon.is_some());
    }
    assert!(library.entities.values().all(|entity| entity.color.is_some() && entity.schema.is_some()));
}

#[test]
fn the_starter_expands_with_no_problem() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/starter/projects/starter.yaml");
    let blueprint = Blueprint::parse("starter.yaml", &std::fs::read(path).unwrap()).unwrap();
    let graph = Graph::expand("starter", &blueprint, &library());
    assert_eq!(graph.all_problems().next(), None);
    assert!(graph.unit("vpn.config.laptop").is_some());
}

#[test]
fn a_wireguard_configuration_names_every_peer_but_its_own() {
    let definition = library().components["wireguard.config"].definition.clone().unwrap();
    let peers = [
        json!({"name": "hub", "address": "fd00::1", "publicKey": "HUB", "endpoint": "[2001:db8::1]:51820"}),
        json!({"name": "pad", "address": "fd00::2", "publicKey": "PAD", "endpoint": null}),
    ];
    let configuration = |mut own: serde_json::Value| {
        (own["privateKey"], own["prefix"]) = ("KEY".into(), "64".into());
        let inputs = json!({"identity": own, "peers": {"peers": peers}});
        let output =
            definition.outputs["config"].value.eval(&Scope::new(definition.files.clone()).with("inputs", inputs));
        output.unwrap().as_map().unwrap()["text"].as_str().unwrap().to_owned()
    };
    assert_eq!(
        configuration(peers[0].clone()),
        "[Interface]\nAddress = fd00::1/64\nPrivateKey = KEY\nListenPort = 51820\n\n\
         [Peer]\n# pad\nPublicKey = PAD\nAllowedIPs = fd00::2/128\n"
    );
    assert_eq!(
        configuration(peers[1].clone()),
        "[Interface]\nAddress = fd00::2/64\nPrivateKey = KEY\n\n\
         [Peer]\n# hub\nPublicKey = HUB\nAllowedIPs = fd00::1/128\nEndpoint = [2001:db8::1]:51820\nPersistentKeepalive = 25\n"
    );
}

#[test]
fn a_mistake_in_a_standard_arg_is_told_in_words_before_any_plan() {
    let library = library();
    let problems = |instance: &str| {
        let text = format!("instances:\n  ca: {{type: tls.authority, args: {{commonName: x}}}}\n  it: {{{instance}}}");
        let graph = Graph::expand("p", &Blueprint::parse("p.yaml", text.as_bytes()).unwrap(), &library);
        graph.all_problems().map(ToString::to_string).collect::<String>()
    };
    let certificate = |args| format!("type: tls.certificate, inputs: {{authority: ca.authority}}, args: {{{args}}}");
    let network = |peers| format!("type: wireguard.network, args: {{peers: {{{peers}}}}}");
    assert_eq!(problems(&certificate("names: ['*.a.test', bücher.test., 10.0.0.1, '::1', a_b]")), "");
    for (instance, words) in [
        (certificate("names: [a b]"), "must be a DNS name"),
        (certificate("names: ['https://x.lan']"), "must be a DNS name"),
        (certificate("names: [a], validity: 1y"), "such as 365d"),
        (network("a: {host: 1, endpoint: vpn.example.test}"), "must be HOST:PORT"),
        (network("a b: {host: 1}"), "a key must be 1 to 15"),
        (network("a: {host: 300}"), "has no host number `300`"),
        ("type: fs.file, args: {path: x, mode: rw}".into(), "octal digits"),
        ("type: command.run, args: {script: x, timeout: 5 minutes}".into(), "such as 5m"),
    ] {
        assert!(problems(&instance).contains(words), "{}", problems(&instance));
    }
}
