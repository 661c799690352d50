//! `examples/existing-code`: a built-in unit, a Pulumi program and an OpenTofu module, through their whole life.

use std::fs;

use base64::{Engine, engine::general_purpose::STANDARD};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Server, Workspace, assert_has, each, files, wait_until};

const SECRET: &str = "Vq83kTravelsFar61xWz";

/// One more resource for the Pulumi program. Its create tells that it has begun, and ends once `hold` is gone.
const SLOW: &str = r#"
class Slow(dynamic.ResourceProvider):
    def create(self, props):
        import time
        folder = Path(props["folder"])
        with (folder / "begun").open("a") as begun:
            begun.write(props["name"] + "\n")
        while (folder / "hold").exists():
            time.sleep(0.05)
        return dynamic.CreateResult("slow", props)

class Step(dynamic.Resource):
    def __init__(self, name):
        super().__init__(Slow(), name, {"folder": config.require("folder"), "name": name})
"#;

#[track_caller]
fn assert_clean(place: &str, content: &[u8]) {
    let text = String::from_utf8_lossy(content);
    let in_base64 = SECRET.as_bytes().windows(12).map(|window| STANDARD.encode(window));
    for form in in_base64.chain([SECRET.to_owned()]) {
        assert!(!text.contains(&form), "the secret is in {place}");
    }
}

struct Shop(Workspace);

impl Shop {
    fn new() -> Shop {
        let workspace = Workspace::copy_of("examples/existing-code").with_plugins();
        let [temporary, home] = ["tmp", "pulumi-home"].map(|name| workspace.path(name).display().to_string());
        workspace.write("tmp/.keep", "");
        let workspace = workspace.with_env("TMPDIR", &temporary).with_env("PULUMI_HOME", &home);
        let shop = Shop(workspace.with_env("PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION", "true"));
        shop.0.run_with_input("secret set shop password value", SECRET).ok();
        shop
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        let ran = self.0.run(&format!("{line} --json")).ok();
        assert_clean(line, format!("{}{}", ran.stdout, ran.stderr).as_bytes());
        ran.json()
    }

    fn file(&self, name: &str) -> Value {
        serde_json::from_str(&self.0.read(&format!("out/{name}.json"))).unwrap()
    }

    fn add_to_program(&self, code: &str) {
        let path = "code/accounts/__main__.py";
        self.0.write(path, self.0.read(path) + code);
    }

    /// Launches an update, and returns once the Pulumi program is in the middle of creating the resource `name`.
    fn hold_in(&self, server: &Server, name: &str) -> String {
        self.add_to_program(&format!("Step({name:?})\n"));
        self.0.write("out/hold", "");
        let id = server.launch("shop", json!({"type": "update"}));
        wait_until("the create", || fs::read_to_string(self.0.path("out/begun")).is_ok_and(|it| it.contains(name)));
        id
    }

    fn search_files(&self) {
        for (path, content) in files(&self.0.path("..")) {
            if !path.to_string_lossy().contains("terraform-provider-") {
                assert_clean(&path.to_string_lossy(), &content);
            }
        }
    }

    fn search_replies(&self, server: &Server) {
        let history = server.get("/projects/shop/operations").json(200);
        let ids = history["operations"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap());
        let logs = ids.map(|id| format!("operations/{id}/logs"));
        let parts = ["account", "site"].map(|key| ["outputs", "resources"].map(|it| format!("instances/{key}/{it}")));
        for path in logs.chain(parts.into_iter().flatten()).chain(["state".to_owned(), "operations".to_owned()]) {
            assert_clean(&path, server.get(&format!("/projects/shop/{path}")).json(200).to_string().as_bytes());
        }
    }
}

/// `KEY RESOURCE ACTION` for each resource in a plan.
fn actions(plan: &Value) -> Vec<String> {
    let steps = plan["steps"].as_array().unwrap().iter();
    let resources = steps.flat_map(|step| step["resources"].as_array().unwrap().iter().map(move |it| (step, it)));
    let words = resources.map(|(step, it)| [&step["key"], &it["name"], &it["action"]].map(|it| it.as_str().unwrap()));
    words.map(|words| words.join(" ")).collect()
}

#[test]
fn a_secret_travels_through_pulumi_and_opentofu_in_every_operation_and_is_found_nowhere() {
    let shop = Shop::new();
    let sources = files(&shop.0.path("code"));
    let plan = shop.json("plan shop");
    assert_eq!(actions(&plan), ["password password create", "account account create", "site program deferred"]);
    assert!(!shop.0.exists("out"));

    let mut server = shop.0.serve();
    let mut watcher = server.watch("shop");
    let first = server.launch("shop", json!({"type": "update", "planId": plan["id"]}));
    assert_eq!(
        each(&watcher.until_ended(&first)["units"], "outcome"),
        ["account changed", "password changed", "site changed"]
    );
    let site = &watcher.state["instances"]["site"];
    assert_eq!([&site["resources"], &site["totalResources"]], [3, 3]);
    assert_eq!(shop.file("site")["account"], watcher.state["instances"]["account"]["show"]["Id"]);
    assert_eq!(shop.json("outputs shop site")["site"]["environment"], json!({"$secret": true}));
    let revealed = shop.0.run("outputs shop site --show-secrets --json").ok().json();
    assert_eq!(revealed["site"]["environment"], format!("DATABASE_URL=postgres://shop:{SECRET}@db.example.test/shop"));
    let idle = shop.json("update shop --yes");
    assert_eq!(each(&idle["units"], "outcome"), ["account unchanged", "password unchanged", "site unchanged"]);

    let (account, settings) = (shop.file("shop"), shop.file("site"));
    shop.0.write("out/shop.json", r#"{"grants": ["read", "admin"]}"#);
    shop.0.remove("out/site.json");
    shop.json("refresh shop");
    let state = server.state("shop");
    let drift = |key: &str| state["instances"][key]["outdated"][0].clone();
    assert_eq!(drift("account")["changes"][0], json!({"path": "grants[1]", "before": "write", "after": "admin"}));
    assert_eq!(drift("site")["message"], "local_file.settings is gone");
    assert_eq!(server.operate("shop", json!({"type": "update"}))["status"], "succeeded");
    assert_eq!([shop.file("shop"), shop.file("site")], [account, settings.clone()]);

    assert_eq!(server.operate("shop", json!({"type": "recreate", "instanceIds": ["account"]}))["status"], "succeeded");
    assert_ne!(shop.file("site")["account"], settings["account"]);
    assert_eq!(files(&shop.0.path("code")), sources);

    shop.add_to_program(SLOW);
    let cancelled = shop.hold_in(&server, "patient");
    shop.search_files();
    let arguments =
        shop.0.processes().into_iter().flat_map(|process| fs::read(process.join("cmdline")).unwrap_or_default());
    let arguments: Vec<u8> = arguments.collect();
    assert_has(&String::from_utf8_lossy(&arguments), &["pulumi"]);
    assert_clean("process arguments", &arguments);
    // The first has answered no ping for a long while.
    assert_clean("frames", json!(watcher.frames).to_string().as_bytes());
    let mut watcher = server.watch("shop");
    server.post(&format!("/projects/shop/operations/{cancelled}/cancel"), json!({}));
    shop.0.remove("out/hold");
    assert_eq!(watcher.until_ended(&cancelled)["status"], "cancelled");
    assert_clean("frames", json!(watcher.frames).to_string().as_bytes());

    shop.hold_in(&server, "doomed");
    server.process.signal(Signal::KILL);
    let killed = server.process.wait();
    assert_clean("the server's output", (killed.stdout + &killed.stderr).as_bytes());
    wait_until("the tool's processes to be gone", || shop.0.processes().is_empty());
    shop.0.remove("out/hold");
    shop.search_files();
    assert_has(shop.json("status shop")["instances"]["account"]["error"].as_str().unwrap(), &["interrupted", "doomed"]);
    assert_has(&shop.0.run("update shop --yes").ok().stdout, &["doomed", "may exist"]);
    assert_eq!(shop.0.read("out/begun"), "patient\ndoomed\ndoomed\n");
    shop.search_replies(&shop.0.serve());

    shop.json("destroy shop --all --yes");
    assert_eq!(
        each(&shop.json("status shop")["instances"], "status"),
        ["account not_created", "password not_created", "site not_created"]
    );
    assert!(!shop.0.exists("out/shop.json") && !shop.0.exists("out/site.json"));
    assert_eq!(fs::read_dir(shop.0.path(".wirebay/programs")).unwrap().count(), 0);
    shop.0.run("state check").ok();
    shop.search_files();
}
