//! Getting plugins: from a registry and from mirrors, pinned in `wirebay.lock`.

use std::{fs, os::unix::fs::PermissionsExt};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::registry_server::{Delivery, PROGRAM, Package, Registry, expired, new_key, platform};
use crate::support::{Ran, Workspace, assert_has, files, wait_for, wait_until};

fn online() -> Workspace {
    Workspace::empty().with_env("WIREBAY_PLUGIN_DOWNLOADS", "on")
}

/// As in a fresh clone: it has a pin, and an empty cache.
pub(super) fn pinned(registry: &Registry, version: &str) -> Workspace {
    let workspace = online();
    let pins = format!("plugins:\n  {}:\n    version: {version}\n", registry.plugin);
    workspace.write("wirebay.lock", format!("version: 1\nowner: a\n{pins}"));
    workspace
}

pub(super) fn small(versions: &[&'static str]) -> Registry {
    Registry::start(versions.iter().map(|version| (*version, Package::small(version))))
}

/// The names of the files in its cache, less those that only lock or label.
fn cached(workspace: &Workspace) -> Vec<String> {
    fs::create_dir_all(workspace.cache_home().join("wirebay/plugins")).unwrap();
    let paths = files(&workspace.cache_home().join("wirebay/plugins")).into_keys();
    let names = paths.map(|path| path.file_name().unwrap().to_str().unwrap().to_owned());
    names.filter(|name| !name.ends_with(".lock") && !name.starts_with('.')).collect()
}

#[track_caller]
fn refused(workspace: &Workspace, line: &str, parts: &[&str]) -> Ran {
    let before = fs::read(workspace.path("wirebay.lock")).ok();
    let ran = workspace.run(line).exits(2);
    assert_has(&ran.stderr, parts);
    assert_eq!(fs::read(workspace.path("wirebay.lock")).ok(), before);
    ran
}

/// Gives it the type `own.pet`.
fn write_module(workspace: &Workspace, registry: &Registry, constraint: &str) {
    let provider = format!("{{plugin: '{}', version: '{constraint}'}}", registry.plugin);
    let component = format!("{{providers: {{r: {provider}}}, resources: {{pet: {{provider: r, type: random_pet}}}}}}");
    workspace.write("library/own/module.yaml", format!("version: 1\ncomponents:\n  own.pet: {component}\n"));
}

fn upgraded(workspace: &Workspace, rest: &str) -> Value {
    workspace.run(&format!("plugin upgrade {rest} --json")).ok().json()[0]["version"].clone()
}

#[test]
fn an_added_plugin_is_pinned_with_its_hashes_and_a_fresh_clone_gets_that_very_version() {
    let real = Package::real();
    let registry = Registry::start(["3.8.0", "3.9.0", "3.10.0-rc1", "4.0.0"].map(|version| (version, real.clone())));
    let (workspace, plugin) = (online(), &registry.plugin);
    let added = workspace.run(&format!("plugin add {plugin} --version ~>3.8 --json")).ok().json();
    assert_eq!(added, json!({"plugin": plugin, "version": "3.9.0", "name": "random", "installed": true, "types": 10}));
    let lock = workspace.read("wirebay.lock");
    assert_has(&lock, &["# Keep this file in git", "name: random", &format!("zh:{}", real.sum), "zh:0000"]);
    assert_eq!(lock.matches("zh:").count(), 2, "{lock}");
    assert_has(&workspace.run(&format!("plugin add {plugin}")).ok().stdout, &["3.9.0 as random", "10 resource types"]);
    refused(&workspace, &format!("plugin add {plugin} --version >=4"), &["3.9.0", "wirebay plugin upgrade"]);
    refused(&workspace, "plugin add hashicorp/random", &["`random` is the name of", plugin]);
    assert_eq!(registry.downloads(), 1);

    registry.stock.lock().versions.insert("3.11.0", real);
    let clone = online();
    clone.write("wirebay.lock", &lock);
    assert_eq!(clone.run("plugin list --json").ok().json()[0]["installed"], false);
    assert_has(&clone.run("plugin install").ok().stdout, &["3.9.0 is installed"]);
    let clone = clone.with_env("WIREBAY_PLUGIN_DOWNLOADS", "off");
    assert_has(&clone.run("plugin list").ok().stdout, &[plugin, "3.9.0", "random", "yes"]);
    assert_eq!(clone.read("wirebay.lock"), lock);
}

#[test]
fn the_first_update_pins_and_downloads_once_and_a_pin_that_no_longer_fits_names_its_remedy() {
    let registry = Registry::start(["3.8.0", "3.9.0"].map(|version| (version, Package::real())));
    let workspace = online();
    write_module(&workspace, &registry, "~> 3.8.0");
    workspace.blueprint("p", &["a: {type: own.pet}", "b: {type: own.pet}", "c: {type: own.pet}"]);
    workspace.run("update p --yes").ok();
    assert_has(&workspace.read("wirebay.lock"), &["version: 3.8.0", &Package::real().sum]);
    assert_eq!(registry.downloads(), 1);

    write_module(&workspace, &registry, ">= 3.9");
    let ran = workspace.run("update p --yes");
    assert_ne!(ran.code, Some(0));
    assert_has(&(ran.stdout + &ran.stderr), &["at 3.8.0", "wirebay plugin upgrade"]);

    workspace.blueprint("p", &[]);
    refused(&workspace, "plugin remove random", &["used by p/a, p/b and p/c"]);
}

#[test]
fn a_request_that_cannot_be_met_says_why_and_pins_nothing() {
    let (registry, workspace) = (small(&["1.0.0", "1.1.0"]), online());
    let plugin = &registry.plugin;
    refused(&workspace, &format!("plugin add {plugin} --version >2"), &["no version of", "`>2`", "1.1.0 and 1.0.0"]);
    refused(&workspace, &format!("plugin add {plugin} --version latest"), &["`latest` is not a version constraint"]);
    refused(&workspace, &format!("plugin add {plugin} --name a.b"), &["`a.b` cannot be the name"]);
    refused(&workspace, &format!("plugin add {plugin}x"), &["has no plugin acme/randomx"]);
    refused(&workspace, "plugin add a/b/c/d", &["does not name a plugin"]);
    refused(&workspace, "plugin upgrade random", &["no plugin `random`"]);
    // Its program is a line of text.
    refused(&workspace, &format!("plugin add {plugin}"), &["acme/random"]);

    let asked = registry.stock.lock().requests.len();
    refused(&Workspace::empty(), &format!("plugin add {plugin}"), &["WIREBAY_PLUGIN_DOWNLOADS is off"]);
    assert_eq!(registry.stock.lock().requests.len(), asked);
}

#[test]
fn a_package_that_is_tampered_with_cut_off_or_unsafe_installs_nothing() {
    let registry = small(&["1.0.0"]);
    let workspace = pinned(&registry, "1.0.0");
    let host = format!("cut off by 127.0.0.1:{}", registry.ports[1]);
    for (delivery, cause) in [(Delivery::Tampered, "does not match its checksum"), (Delivery::CutOff, &host)] {
        registry.stock.lock().delivery = delivery;
        refused(&workspace, "plugin install", &["acme/random 1.0.0", cause]);
        assert_eq!(cached(&workspace), [""; 0]);
    }
    registry.stock.lock().delivery = Delivery::Whole;
    for (entries, cause) in [
        ([PROGRAM, "../../out"], "`../../out` is a link, or lies outside"),
        ([PROGRAM, "link@"], "`link` is a link"),
        (["README", "terraform-provider-randomly"], "holds no program terraform-provider-random"),
    ] {
        registry.stock.lock().versions.insert("1.0.0", Package::of(&entries.map(|name| (name, &b"x"[..]))));
        refused(&workspace, "plugin install", &[cause]);
        assert_eq!(cached(&workspace), [""; 0]);
    }
}

#[test]
fn a_signature_must_be_by_a_key_of_the_registry_and_one_that_has_expired_warns() {
    let registry = small(&["1.0.0"]);
    let (workspace, signer) = (pinned(&registry, "1.0.0"), registry.stock.lock().signer.clone());
    for (keys, cause) in [(vec![new_key()], "not by any valid key"), (vec![], "gives no signing key")] {
        registry.stock.lock().keys = keys;
        refused(&workspace, "plugin install", &[cause]);
    }
    registry.stock.lock().keys = vec![expired(signer)];
    let strict = pinned(&registry, "1.0.0").with_env("OPENTOFU_ENFORCE_GPG_EXPIRATION", "true");
    refused(&strict, "plugin install", &["has expired"]);
    assert_eq!(registry.downloads(), 0);
    assert_has(&workspace.run("plugin install").ok().stderr, &["the key has expired"]);
}

#[test]
fn a_package_that_was_signed_anew_after_it_was_pinned_is_refused_even_from_the_cache() {
    let registry = small(&["1.0.0", "1.1.0"]);
    let first = pinned(&registry, "1.0.0");
    assert_eq!(upgraded(&first, ""), "1.1.0");
    registry.stock.lock().versions.insert("1.1.0", Package::small("changed"));

    let clone = pinned(&registry, "1.1.0");
    clone.run("plugin install").ok();
    clone.write("wirebay.lock", first.read("wirebay.lock"));
    assert_eq!(clone.run("plugin list --json").ok().json()[0]["installed"], false);
    for line in ["plugin install", "plugin upgrade"] {
        refused(&clone, line, &[&Package::small("changed").sum, "not among its `hashes` in wirebay.lock"]);
    }

    registry.stock.lock().versions.insert("1.1.0", Package::small("1.1.0"));
    clone.run("plugin install").ok();
    let program =
        clone.cache_home().join(format!("wirebay/plugins/{}/1.1.0/{}/{PROGRAM}", registry.plugin, platform()));
    assert_eq!(fs::read_to_string(&program).unwrap(), "1.1.0");
    assert_eq!(program.metadata().unwrap().permissions().mode() & 0o777, 0o755);
}

#[test]
fn an_upgrade_keeps_to_the_modules_in_use_and_those_keep_the_pin_from_being_removed() {
    let registry = small(&["1.0.0", "1.4.0", "2.0.0", "2.1.0-rc1"]);
    let workspace = pinned(&registry, "1.0.0");
    write_module(&workspace, &registry, "~> 1.0");
    workspace.blueprint("p", &["a: {type: own.pet}"]);
    assert_has(&workspace.run("plugin upgrade").ok().stdout, &["1.4.0 is pinned in place of 1.0.0"]);
    refused(&workspace, "plugin remove random", &["used by p/a"]);

    workspace.blueprint("p", &[]);
    assert_eq!(upgraded(&workspace, "random"), "2.0.0");
    assert_eq!(upgraded(&workspace, "random --version 2.1.0-rc1"), "2.1.0-rc1");
    assert_eq!(upgraded(&workspace, ""), "2.1.0-rc1");
    assert_eq!(upgraded(&workspace, "random --version <2,!=1.4"), "1.0.0");
    workspace.run("plugin remove random").ok();
    assert_eq!(workspace.read("wirebay.lock"), "version: 1\nowner: a\n");
}

#[test]
fn a_mirror_comes_first_and_the_registry_is_asked_only_for_what_it_lacks() {
    let registry = small(&["1.0.0", "1.1.0", "2.0.0"]);
    let workspace = pinned(&registry, "1.0.0").with_env("WIREBAY_PLUGIN_DIRS", "mirror");
    workspace.write(&format!("mirror/{}/1.1.0/{}/{PROGRAM}", registry.plugin, platform()), "");
    assert_eq!(upgraded(&workspace, ""), "1.1.0");
    assert!(registry.stock.lock().requests.is_empty() && !workspace.read("wirebay.lock").contains("hashes"));
    assert_eq!(upgraded(&workspace, "random --version >=2"), "2.0.0");
    assert_eq!((upgraded(&workspace, ""), registry.downloads()), (json!("2.0.0"), 1));
}

#[test]
fn a_token_goes_to_its_registry_alone() {
    let registry = small(&["1.0.0"]);
    registry.stock.lock().token = Some("sesame");
    let workspace = pinned(&registry, "1.0.0");
    refused(&workspace, "plugin install", &["401", "put a token in TF_TOKEN_127_0_0_1"]);
    workspace.write(".env", "TF_TOKEN_127_0_0_1=sesame\n");
    workspace.run("plugin install").ok();
    let stock = registry.stock.lock();
    let elsewhere = stock.requests.iter().filter(|(port, ..)| *port == registry.ports[1]);
    assert_eq!(elsewhere.map(|(.., had_token)| *had_token).collect::<Vec<_>>(), [false; 3]);
}

#[test]
fn a_killed_download_leaves_nothing_installed_and_two_at_once_download_once() {
    let registry = small(&["1.0.0"]);
    registry.stock.lock().delivery = Delivery::Stalled;
    let workspace = pinned(&registry, "1.0.0");
    let mut killed = workspace.start_on_terminal("plugin install");
    killed.wait_to_print("━");
    killed.signal(Signal::KILL);
    wait_until("it to end", || killed.has_ended());
    assert_eq!(workspace.run("plugin list --json").ok().json()[0]["installed"], false);

    let mut both = [(); 2].map(|()| workspace.start("plugin install"));
    let signatures = || registry.stock.lock().requests.iter().filter(|(_, path, _)| path.ends_with(".sig")).count();
    // Each is asked for twice, on account of the redirect.
    wait_until("both to want it", || signatures() == 6 && registry.downloads() == 2);
    registry.stock.lock().delivery = Delivery::Whole;
    for process in &mut both {
        process.wait().ok();
    }
    assert_eq!((cached(&workspace), registry.downloads()), (vec![PROGRAM.to_owned()], 2));
}

#[test]
fn a_server_reports_a_download_and_keeps_a_plugin_whose_components_are_in_use() {
    let registry = Registry::start([("3.9.0", Package::real())]);
    registry.stock.lock().delivery = Delivery::Stalled;
    let (workspace, plugin) = (online(), &registry.plugin);
    let server = workspace.serve();
    let mut adding = workspace.start(&format!("plugin add {plugin} --name dice"));
    let list = wait_for("progress", || {
        Some(server.get("/plugins").json(200)).filter(|it| it["downloads"][0]["total"].is_u64())
    });
    let download = &list["downloads"][0];
    assert!(download["plugin"] == *plugin && download["done"].as_u64() < download["total"].as_u64(), "{download}");
    assert_eq!(list["plugins"], json!([]));
    registry.stock.lock().delivery = Delivery::Whole;
    adding.wait().ok();
    let entry = json!({"plugin": plugin, "version": "3.9.0", "name": "dice", "installed": true});
    assert_eq!(server.get("/plugins").json(200), json!({"plugins": [entry], "downloads": []}));

    workspace.blueprint("p", &["a: {type: dice.provider}"]);
    assert_has(&server.delete("/plugins/dice").problem(409, "deployed"), &["used by p/a"]);
    let renaming = server.post("/plugins", json!({"plugin": plugin, "name": "other"}));
    assert_has(&renaming.problem(409, "deployed"), &["keeps the name `dice`"]);
    workspace.blueprint("p", &[]);
    assert_has(&workspace.run(&format!("plugin remove {plugin}")).ok().stdout, &["Removed"]);
    server.delete("/plugins/dice").problem(404, "not_found");
}
