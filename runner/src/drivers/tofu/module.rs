//! What the root module's files say, as far as it is needed before the tool runs.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::Regex;
use serde_json::Value as Json;
use wirebay_library::{Map, Sources, is_tofu_input, parse_hcl};

static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"([A-Za-z_][\w-]*\.[\w-]+)(\[[^\]]*\])?(\.[\w-]+)?").expect("it is a pattern"));
static BACKEND: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?m)^\s*(backend\s+"?\w+"?|cloud)\s*\{"#).expect("it is a pattern"));

/// The arguments that steer the tool, and put no value in an object.
const META: [&str; 8] =
    ["connection", "count", "depends_on", "for_each", "lifecycle", "provider", "providers", "provisioner"];

#[derive(Debug, Default)]
pub(super) struct Module {
    /// Its type, and its settings with each expression as `${…}`. A `cloud` block has the type `cloud`.
    pub backend: Option<(String, serde_json::Map<String, Json>)>,
    /// `None` if a file could not be parsed. The tool then decides whether that file is valid.
    pub variables: Option<BTreeSet<String>>,
    /// Each `var.NAME` and `output.NAME` that the code declares sensitive.
    pub sensitive: BTreeSet<String>,
    /// By `var.NAME` and `local.NAME`: what the code writes for it.
    pub defaults: BTreeMap<String, Json>,
    /// By `var.NAME`: what the `.tfvars` files set that the tool loads automatically.
    pub tfvars_values: BTreeMap<String, Json>,
    /// The sources and versions of child modules. Like the backend, `init` works them out, and takes nothing sensitive.
    child_sources: String,
    /// The names that each `local.NAME`, `output.NAME`, `module.NAME`, `data.TYPE.NAME` and `TYPE.NAME.ATTRIBUTE` is
    /// worked out from. `TYPE.NAME.*` and `var.NAME.*` stand for a value that is taken whole.
    reads: BTreeMap<String, BTreeSet<String>>,
}

impl Module {
    pub(super) fn read(sources: &Sources) -> Result<Module, String> {
        let files = sources.files().ok_or("the module's recorded files cannot be opened")?;
        let prefix = if sources.dir.is_empty() { String::new() } else { format!("{}/", sources.dir) };
        let (mut own, mut assigning) = (BTreeMap::new(), BTreeMap::new());
        for file in &files {
            let Some(name) = file.path.strip_prefix(&prefix).filter(|it| !it.contains('/') && !it.starts_with('.'))
            else {
                continue;
            };
            let json = name.strip_suffix(".json");
            if let Some((stem, kind @ ("tf" | "tofu"))) = json.unwrap_or(name).rsplit_once('.') {
                // Overrides count last, and `x.tofu` hides `x.tf`.
                let place = (stem == "override" || stem.ends_with("_override"), stem, json.is_some());
                if kind == "tofu" || !own.contains_key(&place) {
                    own.insert(place, (name, &file.content));
                }
            } else if is_tofu_input(name) {
                assigning.insert((name.contains(".auto."), name), &file.content);
            }
        }
        let mut module = Module { variables: Some(BTreeSet::new()), ..Module::default() };
        for (name, content) in own.into_values() {
            match parse(name, content) {
                Ok(body) => module.take(&body),
                Err(cause) if BACKEND.is_match(&String::from_utf8_lossy(content)) => {
                    return Err(format!("cannot read {name}: {cause}"));
                }
                Err(_) => module.variables = None,
            }
        }
        for ((_, name), content) in assigning {
            let values = settings(&parse(name, content).unwrap_or_default());
            module.tfvars_values.extend(values.into_iter().map(|(name, value)| (format!("var.{name}"), value)));
        }
        Ok(module)
    }

    fn take(&mut self, body: &Json) {
        for (kind, block) in members(body) {
            for (name, inner) in members(block) {
                if matches!(kind, "variable" | "output") && settings(inner).get("sensitive") == Some(&Json::Bool(true))
                {
                    self.sensitive.insert(format!("{}.{name}", if kind == "output" { kind } else { "var" }));
                }
                match (kind, name) {
                    ("terraform", "cloud") => self.backend = Some((name.to_owned(), settings(inner))),
                    ("terraform", "backend") => {
                        self.backend = members(inner).pop().map(|(kind, it)| (kind.to_owned(), settings(it)));
                    }
                    ("variable", _) => {
                        self.defaults.extend(settings(inner).remove("default").map(|it| (format!("var.{name}"), it)));
                        self.variables.iter_mut().for_each(|names| _ = names.insert(name.to_owned()));
                    }
                    ("locals", _) => {
                        self.defaults.insert(format!("local.{name}"), inner.clone());
                        self.note(format!("local.{name}"), inner);
                    }
                    ("output", _) => {
                        settings(inner).get("value").into_iter().for_each(|it| self.note(format!("output.{name}"), it));
                    }
                    ("module", _) => {
                        let call = Json::from(settings(inner));
                        self.child_sources += &format!("{} {} ", call["source"], call["version"]);
                        self.note_block(inner, |_| vec![format!("module.{name}")]);
                    }
                    ("data", _) => {
                        for (label, block) in members(inner) {
                            self.note_block(block, |_| vec![format!("data.{name}.{label}")]);
                        }
                    }
                    ("resource", _) => {
                        for (label, block) in members(inner) {
                            self.note_block(block, |it| [it, "*"].map(|it| format!("{name}.{label}.{it}")).into());
                        }
                    }
                    _ => {}
                }
            }
        }
    }

    fn note(&mut self, name: String, expression: &Json) {
        self.reads.insert(name, references(&expression.to_string()));
    }

    /// `fed` gives the names that an argument goes into.
    fn note_block(&mut self, block: &Json, fed: impl Fn(&str) -> Vec<String>) {
        let each = settings(block).get("for_each").map(|it| references(&it.to_string())).unwrap_or_default();
        let arguments = members(block).into_iter().filter(|(name, _)| !META.contains(name));
        for (argument, value) in arguments.flat_map(|it| if it.0 == "dynamic" { members(it.1) } else { vec![it] }) {
            let mut read = references(&value.to_string());
            if read.contains("each.value") {
                read.extend(each.iter().cloned());
            }
            fed(argument).into_iter().for_each(|name| self.reads.entry(name).or_default().extend(read.iter().cloned()));
        }
    }

    /// Whether `init` needs the variable's value.
    pub(super) fn is_read_by_init(&self, variable: &str) -> bool {
        let backend = self.backend.as_ref().map(|(_, settings)| Json::from(settings.clone())).unwrap_or_default();
        self.names_behind(&format!("{backend} {}", self.child_sources)).contains(&format!("var.{variable}"))
    }

    /// All that `text` is worked out from, such as `var.NAME` and `local.NAME`.
    pub(super) fn names_behind(&self, text: &str) -> BTreeSet<String> {
        let (mut waiting, mut seen) = (Vec::from_iter(references(text)), BTreeSet::new());
        while let Some(name) = waiting.pop() {
            if seen.insert(name.clone()) {
                waiting.extend(self.reads.get(&name).into_iter().flatten().cloned());
            }
        }
        seen
    }

    /// All that is worked out from a secret var. The tool knows this only of variables that are declared sensitive.
    pub(super) fn secret_derived(&self, vars: &Map) -> BTreeSet<String> {
        let mut secret_derived = BTreeSet::new();
        for (name, value) in vars.iter().filter(|(_, value)| value.has_secret()) {
            match value.as_map().filter(|_| !value.is_secret()) {
                Some(map) => {
                    let fields = map.iter().filter(|(_, it)| it.has_secret()).map(|(field, _)| field.as_str());
                    secret_derived.extend(fields.chain(["*"]).map(|field| format!("var.{name}.{field}")));
                }
                None => _ = secret_derived.insert(format!("var.{name}")),
            }
        }
        loop {
            let touched = self
                .reads
                .iter()
                .filter(|(name, it)| !secret_derived.contains(*name) && !it.is_disjoint(&secret_derived));
            let more: Vec<_> = touched.map(|(name, _)| name.clone()).collect();
            if more.is_empty() {
                return secret_derived;
            }
            secret_derived.extend(more);
        }
    }
}

/// Parses a file into HCL's JSON form.
fn parse(name: &str, content: &[u8]) -> Result<Json, String> {
    match name.ends_with(".json") {
        true => serde_json::from_slice(content.strip_prefix(b"\xef\xbb\xbf").unwrap_or(content))
            .map_err(|it| it.to_string()),
        false => hcl::from_body(parse_hcl(content)?).map_err(|cause| cause.to_string()),
    }
}

/// In HCL's JSON form, a block that is written several times is a list.
fn members(json: &Json) -> Vec<(&str, &Json)> {
    match json {
        Json::Object(map) => map.iter().map(|(name, value)| (name.as_str(), value)).collect(),
        Json::Array(blocks) => blocks.iter().flat_map(members).collect(),
        _ => Vec::new(),
    }
}

fn settings(block: &Json) -> serde_json::Map<String, Json> {
    members(block).into_iter().map(|(name, value)| (name.to_owned(), value.clone())).collect()
}

/// Each as its first two parts, and as its first three, where the third is `*` if no field is named.
fn references(text: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for found in REFERENCE.captures_iter(text) {
        let (head, index) = (&found[1], found.get(2));
        // After a variable an index picks the field, and after a resource only the instance.
        let field = found.get(3).filter(|_| index.is_none() || !head.starts_with("var."));
        names.extend([head.to_owned(), format!("{head}{}", field.map_or(".*", |it| it.as_str()))]);
        names.extend(index.into_iter().flat_map(|it| references(it.as_str())));
    }
    names
}
