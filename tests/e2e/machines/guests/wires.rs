//! A server's wire holds no token of the cluster, and a wired unit's line still reaches the guest's notes.

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use serde_json::{Value, json};

use super::Site;
use crate::{
    support::{Process, Server, Workspace, assert_has},
    team::runners::{proxy::Proxy, start_runner},
};

/// A server for the site, and its runner `edge`.
struct Edge {
    runner: Process,
    proxy: Proxy,
    _server: Server,
    _folder: Workspace,
}

impl Edge {
    fn of(site: &Site) -> Edge {
        let server = site.workspace.serve();
        let token = server.post("/tokens", json!({"name": "edge", "runner": "edge"})).json(201);
        let proxy = Proxy::to(server.address());
        let folder = Workspace::empty().with_env("WIREBAY_URL", &proxy.url);
        let folder = folder.with_env("WIREBAY_TOKEN", token["secret"].as_str().unwrap());
        Edge { runner: start_runner(&folder), proxy, _server: server, _folder: folder }
    }

    fn has_got(&self, secret: &str) -> bool {
        let sent = self.proxy.sent_by_server();
        sent.contains(secret) || sent.contains(&STANDARD_NO_PAD.encode(format!("\"{secret}\"")))
    }
}

/// The guest `web` and the unit `note` that is wired to it, one of which runs on `edge`.
fn noting(on_edge: &str) -> Site {
    let mut site = Site::new();
    site.add_clone("web", json!({}));
    site.add_note();
    site.instances.get_mut(on_edge).unwrap()["runner"] = "edge".into();
    site.edit("note", json!({"text": "first"}));
    site
}

fn revealed_guest(site: &Site) -> Value {
    site.workspace.run("outputs p web --show-secrets --json").ok().json()["server"]["guest"].take()
}

#[test]
fn a_unit_that_is_wired_to_a_guest_gets_no_token_and_its_line_is_written_with_todays() {
    let site = noting("note");
    let edge = Edge::of(&site);
    site.update("");
    assert_has(&site.config("web", "description"), &["site.yml, first"]);
    assert_eq!(revealed_guest(&site)["cluster"], json!({"url": site.pve.fact("url")}));

    site.pve.control("token", json!({"secret": "the-rotated-token"}));
    site.workspace.run_with_input("secret set p pve token", "the-rotated-token").ok();
    site.run("destroy note").ok();
    assert!(!site.config("web", "description").contains("site.yml"));
    assert!(edge.has_got("site.yml") && !edge.has_got(&site.pve.fact("token")) && !edge.has_got("the-rotated-token"));
}

#[test]
fn a_line_is_written_from_the_guests_own_runner_and_a_failure_there_is_told() {
    let mut site = noting("web");
    let mut edge = Edge::of(&site);
    site.update("");
    assert_has(&site.config("web", "description"), &["site.yml, first"]);
    assert!(edge.has_got(&site.pve.fact("token")) && edge.has_got("site.yml, first"));

    site.pve.control("token", json!({"without": ["VM.Config.Options"]}));
    site.edit("note", json!({"text": "second"}));
    let said = site.run("update").ok().stdout;
    assert_has(&said, &["The line of note in the notes of web is not up to date", "VM.Config.Options"]);
    assert!(!edge.runner.has_ended());
}

#[test]
fn the_next_update_writes_or_removes_a_line_that_could_not_be() {
    let mut site = Site::new();
    site.add_clone("web", json!({}));
    site.update("");
    site.add_note();
    site.edit("note", json!({"text": "first"}));
    for (line, is_there) in [("update", true), ("update --prune", false)] {
        site.pve.control("fail", json!({"request": "(PUT|POST) .*/config", "status": 403}));
        assert_has(&site.run(line).ok().stdout, &["is not up to date", "The next update tries again"]);
        assert_eq!(site.config("web", "description").contains("site.yml, first"), !is_there);
        assert_eq!(site.update(""), ["config"]);
        assert_eq!(site.config("web", "description").contains("site.yml, first"), is_there);
        site.run("update").ok();
        assert!(site.pve.requests().is_empty());
        site.remove("note");
    }
}

#[test]
fn a_state_whose_server_wires_hold_the_token_hands_it_out_no_more() {
    let mut site = noting("note");
    let edge = Edge::of(&site);
    site.update("");
    drop(edge);

    // Into the shape that 0.1.0 recorded: all of the cluster in each `guest`, and in the definition that gives it.
    let mut export = site.workspace.run("state export").ok().json();
    let rows = export["projects"]["p"]["rows"].as_array_mut().unwrap();
    let head = |key: &str| -> Value {
        let row = rows.iter().find(|row| row["kind"] == "unit" && row["key"] == key).unwrap();
        serde_json::from_str(row["body"].as_str().unwrap()).unwrap()
    };
    let (cluster, credentials) = (&head("pve")["outputs"]["cluster"], &head("web")["applied"]["credentials"]);
    let swaps = [
        (json!({"url": site.pve.fact("url")}).to_string(), cluster.to_string()),
        (json!({"url": "${{ inputs.cluster.url }}"}).to_string(), json!("${{ inputs.cluster }}").to_string()),
        (r#""component":"t.note","#.to_owned(), format!(r#""component":"t.note","credentials":{credentials},"#)),
    ];
    for (new, old) in swaps {
        let holding: Vec<_> = rows.iter_mut().filter(|row| row["body"].as_str().unwrap().contains(&new)).collect();
        assert!(!holding.is_empty(), "{new}");
        holding.into_iter().for_each(|row| row["body"] = row["body"].as_str().unwrap().replace(&new, &old).into());
    }
    // A resource or a program's part may have given the guest back as a result.
    let row = rows.iter_mut().find(|row| row["kind"] == "resource" && row["key"] == "note").unwrap();
    let mut record: Value = serde_json::from_str(row["body"].as_str().unwrap()).unwrap();
    let results = json!({"guest": record["spec"]["settings"]["guest"]});
    record["phase"]["standing"]["object"]["parts"] = json!([{"name": "it", "results": results}]);
    record["phase"]["standing"]["object"]["results"] = results;
    row["body"] = record.to_string().into();
    site.workspace.write("old.json", export.to_string());
    site.lose_state();
    site.workspace.run("state import old.json").ok();

    let edge = Edge::of(&site);
    assert_eq!(revealed_guest(&site)["cluster"], json!({"url": site.pve.fact("url")}));
    site.pve.control("token", json!({"secret": "the-rotated-token"}));
    site.workspace.run_with_input("secret set p pve token", "the-rotated-token").ok();
    site.run("refresh").ok();
    assert_eq!(revealed_guest(&site)["cluster"], json!({"url": site.pve.fact("url")}));
    site.edit("note", json!({"text": "second"}));
    assert_eq!(site.update(""), ["config"]);
    assert_has(&site.config("web", "description"), &["site.yml, second"]);
    assert!(edge.has_got("site.yml") && !edge.has_got(&site.pve.fact("token")) && !edge.has_got("the-rotated-token"));
}
