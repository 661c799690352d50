//! Facts as links, code and QR codes.

use std::os::unix::fs::MetadataExt;

use serde_json::json;

use crate::support::{Workspace, assert_has};

const MODULE: &str = r#"version: 1
components:
  my.site:
    resources:
      file: {type: fs.file, with: {path: site.txt, content: kept}}
    show:
      Address: "https://${{ self.key }}.example.test/"
      Script: "javascript:alert(1)//https://"
      Pair: {value: 1, unit: GB}
"#;

fn with_module(module: &str) -> Workspace {
    let workspace = Workspace::empty();
    workspace.write("library/my/module.yaml", module);
    workspace.blueprint("p", &["site: {type: my.site}"]);
    workspace
}

#[test]
fn as_needs_no_update_and_only_a_web_address_is_a_link() {
    let workspace = with_module(MODULE);
    workspace.run("update p --yes").ok();
    let site = || workspace.run("status p --json").ok().json()["instances"]["site"].take();
    let (plain, file) =
        (site(), || workspace.path("site.txt").metadata().map(|it| (it.ino(), it.mtime_nsec())).unwrap());
    assert_eq!((&plain["show"]["Pair"], plain.get("showAs")), (&json!({"value": 1, "unit": "GB"}), None));

    let linked = MODULE.replace(": \"", ": {as: link, value: \"").replace("/\"\n", "/\"}\n");
    workspace.write("library/my/module.yaml", &linked);
    let site_now = site();
    assert_eq!((&site_now["show"], &site_now["outdated"]), (&plain["show"], &json!([])));
    assert_eq!(site_now["showAs"], json!({"Address": "link"}));
    let printed = workspace.run("status p").ok().stdout;
    assert!(printed.contains("Address: https://site.example.test/") && !printed.contains("javascript"), "{printed}");

    let before = file();
    workspace.write("library/my/module.yaml", linked + "      Text: {value: new, as: qr}\n");
    workspace.run("update p --yes --no-delete").ok();
    assert_eq!((file(), &site()["showAs"]["Text"]), (before, &json!("qr")));
}

#[test]
fn an_unknown_as_is_named_when_the_module_loads() {
    let workspace = with_module(&format!("{MODULE}      Other: {{value: x, as: lnk}}\n"));
    assert_has(&workspace.run("validate").exits(2).stdout, &["show.Other.as", "must be `link`, `qr` or `code`"]);
}

#[test]
fn a_secret_fact_is_shown_only_to_an_admin_who_asks_and_that_is_audited() {
    let workspace = Workspace::empty();
    workspace.blueprint("p", &["vpn: {type: wireguard.network, args: {dir: out, peers: {phone: {host: 2}}}}"]);
    workspace.run("update p --yes").ok();
    let configuration = workspace.read("out/phone.conf");
    let key = configuration.lines().find(|line| line.starts_with("PrivateKey")).unwrap();
    let server = workspace.serve();
    let route = "/projects/p/instances/vpn.config.phone/facts";
    assert_eq!(server.get(route).json(200)["Configuration"], json!({"value": {"$secret": true}, "as": "qr"}));
    let masked = workspace.run("status p vpn").ok().stdout;
    assert!(masked.contains("Configuration: (secret)") && !masked.contains(key), "{masked}");
    assert!(!server.state("p").to_string().contains(key));
    assert_has(&workspace.run("status p vnp").exits(2).stderr, &["no instance `vnp`"]);

    let token = server.post("/tokens", json!({"name": "olive", "roles": {"p": "operator"}})).json(201)["secret"].take();
    let mut denied = workspace.command("status p vpn.config.phone --show-secrets");
    denied.env("WIREBAY_TOKEN", token.as_str().unwrap());
    assert_has(&crate::support::Process::start(denied, "").wait().exits(2).stderr, &["admin"]);
    let shown = workspace.run("status p vpn --show-secrets --json").ok().json();
    assert_eq!(shown["instances"]["vpn.config.phone"]["show"]["Configuration"], configuration);

    let log = server.get("/audit").json(200);
    let reveals = log["entries"].as_array().unwrap().iter().filter(|it| it["action"] == "secret.reveal");
    let reveals = Vec::from_iter(reveals.map(|it| json!([it["name"], it["subject"], it["outcome"]])));
    assert_eq!(reveals, [json!(["owner", "vpn.config.phone", "done"]), json!(["olive", "vpn.config.phone", "denied"])]);
}
