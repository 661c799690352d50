//! The same resources and edits through Wirebay and through the real `tofu`: they must plan the same actions.

use std::{collections::BTreeMap, fs, path::PathBuf, process::Command};

use serde_json::{Map, Value, json};

use crate::support::{Process, Ran, Workspace, files};

const PLUGINS: [&str; 4] = ["local", "random", "time", "tls"];

/// Two folders that hold one configuration. In its texts, `<NAME.ATTRIBUTE>` refers to another resource.
struct Twins {
    wirebay: Workspace,
    tofu: Workspace,
    /// By name: `type` or `data`, and `with`.
    resources: Value,
}

impl Twins {
    fn new(resources: Value) -> Twins {
        let twins = Twins { wirebay: Workspace::empty().with_plugins(), tofu: Workspace::empty(), resources };
        let mirror = std::env::var("TEST_PLUGINS").unwrap();
        twins
            .tofu
            .write("tofurc", format!("provider_installation {{\n filesystem_mirror {{ path = {mirror:?} }}\n}}\n"));
        twins.wirebay.blueprint("p", &["all: {type: twin.all}"]);
        twins.save();
        twins.run_tofu("init");
        twins
    }

    fn save(&self) {
        let (mut ours, mut theirs) = (Map::new(), json!({}));
        for (name, resource) in self.resources.as_object().unwrap() {
            let (section, kind) = kind_of(resource);
            let mut own = self.spelled(resource, |_, path| format!("${{{{ resources.{path} }}}}"));
            own["provider"] = kind.split('_').next().into();
            ours.insert(name.clone(), own);
            theirs[section][kind][name] = self.spelled(&resource["with"], |target, path| match kind_of(target) {
                ("data", kind) => format!("${{data.{kind}.{path}}}"),
                (_, kind) => format!("${{{kind}.{path}}}"),
            });
        }
        let providers = PLUGINS.map(|name| (name.to_owned(), json!({"plugin": format!("hashicorp/{name}")})));
        let component = json!({"providers": Map::from_iter(providers), "resources": ours});
        let module = json!({"version": 1, "components": {"twin.all": component}});
        self.wirebay.write("library/twin/module.yaml", module.to_string());
        self.tofu.write("main.tf.json", theirs.to_string());
    }

    /// `value`, with its references as `spell` writes them.
    fn spelled(&self, value: &Value, spell: impl Fn(&Value, &str) -> String) -> Value {
        let mut text = value.to_string();
        while let Some((start, end)) = text.find('<').zip(text.find('>')) {
            let path = &text[start + 1..end];
            let reference = spell(&self.resources[path.split('.').next().unwrap()], path);
            text.replace_range(start..=end, &reference);
        }
        serde_json::from_str(&text).unwrap()
    }

    #[track_caller]
    fn run_tofu(&self, line: &str) -> Ran {
        let mut command = Command::new("tofu");
        command.args(line.split(' ')).current_dir(self.tofu.path(""));
        command.env("TF_CLI_CONFIG_FILE", self.tofu.path("tofurc"));
        Process::start(command, "").wait().ok()
    }

    /// Plans and applies on both sides. `expected` is as in `create a, replace b`, sorted.
    #[track_caller]
    fn step(&self, expected: &str) {
        self.save();
        let log = self.run_tofu("apply -auto-approve -json").stdout;
        let messages = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let changes: Vec<_> = messages.filter(|message| message["type"] == "planned_change").collect();
        let theirs = changes.iter().map(|it| (&it["change"]["action"], &it["change"]["resource"]["resource_name"]));
        assert_eq!(self.summary(theirs), expected, "tofu's plan");

        let plan = self.wirebay.run("plan p --refresh --json").ok().json();
        assert_eq!(plan["steps"][0]["error"], Value::Null);
        let steps = plan["steps"][0]["resources"].as_array().into_iter().flatten();
        assert_eq!(self.summary(steps.map(|it| (&it["action"], &it["name"]))), expected, "Wirebay's plan: {plan:#}");

        let before = written(&self.wirebay);
        self.wirebay.run(&format!("update p --refresh --yes --plan-id {}", plan["id"].as_str().unwrap())).ok();
        let [ours, theirs] = [&self.wirebay, &self.tofu].map(written);
        assert!(ours.keys().eq(theirs.keys()), "{ours:?} {theirs:?}");
        assert_eq!(ours.get(&PathBuf::from("copy")), theirs.get(&PathBuf::from("copy")));
        assert!(!expected.is_empty() || ours == before, "a no-op has written a file");
    }

    /// Reading is no action, whether of a data source or in a refresh.
    fn summary<'a>(&self, steps: impl Iterator<Item = (&'a Value, &'a Value)>) -> String {
        let steps = steps.map(|(action, name)| (action.as_str().unwrap(), name.as_str().unwrap()));
        let writes = steps.filter(|(action, name)| *action != "refresh" && self.resources[name]["data"].is_null());
        let mut writes: Vec<_> =
            writes.map(|(action, name)| format!("{} {name}", action.replace("destroy", "delete"))).collect();
        writes.sort();
        writes.join(", ")
    }

    fn set(&mut self, name: &str, attribute: &str, value: Value) {
        self.resources[name]["with"][attribute] = value;
    }
}

fn kind_of(resource: &Value) -> (&str, &str) {
    resource["data"].as_str().map_or_else(|| ("resource", resource["type"].as_str().unwrap()), |kind| ("data", kind))
}

fn written(workspace: &Workspace) -> BTreeMap<PathBuf, String> {
    let out = workspace.path("out");
    let all = files(&out).into_iter();
    all.map(|(path, content)| (path.strip_prefix(&out).unwrap().to_owned(), String::from_utf8(content).unwrap()))
        .collect()
}

#[test]
fn wirebay_and_tofu_plan_the_same_actions_at_every_step() {
    let mut twins = Twins::new(json!({
        "pet": {"type": "random_pet", "with": {"keepers": {"round": 1}}},
        "key": {"type": "tls_private_key", "with": {"algorithm": "ED25519"}},
        "cert": {"type": "tls_self_signed_cert", "with": {
            "private_key_pem": "<key.private_key_pem>",
            "subject": {"common_name": "<pet.id>.test", "organization": "One"},
            "validity_period_hours": 48,
            "allowed_uses": ["server_auth"],
        }},
        "pem": {"type": "local_file", "with": {"filename": "out/cert.pem", "content": "<cert.cert_pem>"}},
        "due": {"type": "time_offset", "with": {"base_rfc3339": "2030-01-01T00:00:00Z", "offset_days": 1}},
        "note": {"type": "local_file", "with": {"filename": "out/note", "content": "due <due.rfc3339>"}},
        "seen": {"data": "local_file", "with": {"filename": "<note.filename>"}},
        "copy": {"type": "local_file", "with": {"filename": "out/copy", "content": "seen: <seen.content>"}},
    }));
    twins.step("create cert, create copy, create due, create key, create note, create pem, create pet");
    twins.step("");

    // In place. What is read from it changes, and so does what the data source finds there.
    twins.set("due", "offset_days", json!(2));
    twins.step("replace copy, replace note, update due");
    assert_eq!(twins.wirebay.read("out/copy"), "seen: due 2030-01-03T00:00:00Z");

    // In place, with results that stay as they are. A number written as text is no change.
    twins.set("cert", "early_renewal_hours", json!(1));
    twins.set("due", "offset_days", json!("2"));
    twins.step("update cert");

    twins.set("cert", "subject", json!([{"common_name": "<pet.id>.test", "organization": "Two"}]));
    twins.step("replace cert, replace pem");

    // An unknown goes through a nested block, and on to a third resource.
    twins.set("pet", "keepers", json!({"round": 2}));
    twins.step("replace cert, replace pem, replace pet");

    for side in [&twins.wirebay, &twins.tofu] {
        side.remove("out/cert.pem");
        fs::write(side.path("out/copy"), "edited").unwrap();
    }
    twins.step("create copy, create pem");

    twins.resources.as_object_mut().unwrap().retain(|name, _| !["pem", "cert", "seen"].contains(&name.as_str()));
    twins.set("copy", "content", json!("seen: due 2030-01-03T00:00:00Z"));
    twins.resources["pin"] = json!({"type": "random_integer", "with": {"min": 1, "max": 9}});
    twins.step("create pin, delete cert, delete pem");
    twins.step("");
}
