//! Tofu's side of a history: one root module, applied in a world of its own.

use std::{collections::BTreeMap, env, fs, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    config::{Config, Resource},
    history::Step,
    judge::{Outcome, differences},
};
use crate::support::{Workspace, files, world::tofu_settings};

/// How often a step is applied again from the same start, to tell a sure result from a race that tofu won.
const REPEATS: usize = 4;

/// How tofu did in a step. It sorts Wirebay's failures for the reader, and excuses none.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Standing {
    Right,
    /// Wrong in a repeat. Tofu does not order a delete and a create of one name that no reference connects.
    RightByARace,
    /// Its exit status was not 0, as when a create is refused because the object that it describes is there.
    RightThoughItFailed,
    Wrong,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Applied {
    pub outcome: Outcome,
    /// The root module's folder, with its state and its world, as the step found it.
    files: BTreeMap<PathBuf, String>,
}

/// One result for each step, up to the first that goes wrong with no fault switched on.
pub(super) fn run(seed: u64, steps: &[Step]) -> Vec<Applied> {
    let Some(cache) = env::var_os("ORACLE_CACHE").map(PathBuf::from) else { return run_uncached(steps) };
    let inputs = steps.iter().map(|it| format!("{} {:?}", root(&it.config), (it.destroys, &it.failing, &it.tampering)));
    let digest = blake3::hash(inputs.collect::<String>().as_bytes()).to_hex();
    let path = cache.join(format!("{seed}-{}.json", &digest[..16]));
    fs::read(&path).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_else(|| {
        let applied = run_uncached(steps);
        fs::create_dir_all(&cache).unwrap();
        fs::write(&path, serde_json::to_vec(&applied).unwrap()).unwrap();
        applied
    })
}

fn run_uncached(steps: &[Step]) -> Vec<Applied> {
    let (folder, mut results) = (Workspace::empty(), Vec::new());
    for step in steps {
        folder.write("main.tf.json", format!("{:#}", root(&step.config)));
        step.prepare(&folder.world());
        let files = files(&folder.path("")).into_iter().map(|(path, content)| {
            (path.strip_prefix(folder.path("")).unwrap().to_owned(), String::from_utf8(content).unwrap())
        });
        let applied = Applied { files: files.collect(), outcome: apply(&folder, step) };
        let is_right = applied.outcome.code == Some(0) && differences(step, &applied.outcome.world).is_empty();
        let log = &applied.outcome.world.log;
        let has_met_fault = log.iter().any(|it| it.action == "create" && step.failing.as_ref() == Some(&it.name));
        results.push(applied);
        if !is_right && !has_met_fault {
            break;
        }
    }
    results
}

pub(super) fn arguments(step: &Step) -> [&'static str; 5] {
    [if step.destroys { "destroy" } else { "apply" }, "-auto-approve", "-no-color", "-compact-warnings", "-backup=-"]
}

fn apply(folder: &Workspace, step: &Step) -> Outcome {
    let ran = folder.start_tofu(&arguments(step)).wait();
    Outcome { code: ran.code, output: ran.stderr, world: folder.world().read() }
}

impl Applied {
    pub(super) fn files(&self) -> BTreeMap<PathBuf, String> {
        self.files.clone().into_iter().chain([("tofurc".into(), tofu_settings())]).collect()
    }

    pub(super) fn standing(&self, step: &Step) -> Standing {
        if !differences(step, &self.outcome.world).is_empty() {
            Standing::Wrong
        } else if self.outcome.code != Some(0) {
            Standing::RightThoughItFailed
        } else if (0..REPEATS).all(|_| self.is_right_again(step)) {
            Standing::Right
        } else {
            Standing::RightByARace
        }
    }

    fn is_right_again(&self, step: &Step) -> bool {
        let folder = Workspace::empty();
        self.files.iter().for_each(|(path, content)| folder.write(path.to_str().unwrap(), content));
        differences(step, &apply(&folder, step).world).is_empty()
    }
}

fn root(config: &Config) -> Value {
    let name = |it: &Resource| format!("{}_{}", config.units[&it.unit].key.current, it.label.current);
    let address = |it: &Resource| format!("{}.{}", it.type_name, name(it));
    let mut root = json!({
        "terraform": {"required_providers": {"world": {"source": "test/world"}}},
        "provider": {"world": {"folder": "world"}},
    });
    let mut moves = Vec::new();
    for resource in config.resources.values() {
        let lifecycle = json!({"create_before_destroy": resource.create_first});
        let mut body = json!({"must_be_empty": resource.must_be_empty, "lifecycle": lifecycle, "depends_on": []});
        resource.texts().into_iter().for_each(|(attribute, text)| body[attribute] = json!(text));
        resource.write_only().for_each(|(attribute, text)| body[attribute] = json!(text));
        for (slot, reference) in &resource.references {
            let target = &config.resources[&reference.target];
            let value = reference.attribute.map(|read| format!("${{{}.{read}}}", address(target)));
            if value.is_none() {
                body["depends_on"].as_array_mut().unwrap().push(json!(address(target)));
            }
            if let Some(attribute) = slot.attribute() {
                body[attribute] = json!(value.as_ref().unwrap_or(&target.name));
            }
        }
        root["resource"][resource.type_name][name(resource)] = body;

        let unit = config.units[&resource.unit].key.former();
        let former = format!("{}.{unit}_{}", resource.type_name, resource.label.former());
        if former != address(resource) {
            moves.push(json!({"from": former, "to": address(resource)}));
        }
    }
    if !moves.is_empty() {
        root["moved"] = moves.into();
    }
    root
}
