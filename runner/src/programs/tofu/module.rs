//! What the root module's files say, as far as it is needed before the tool runs.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::Regex;
use serde_json::Value as Json;
use wirebay_library::{Map, Sources, parse_hcl};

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
    /// `None` if a file could not be parsed. The tool has the last word on such a file.
    pub variables: Option<BTreeSet<String>>,
    /// Each `var.NAME` and `output.NAME` that the code declares sensitive.
    pub sensitive: BTreeSet<String>,
    /// A saved plan holds no ephemeral variable, and an encrypted one needs its key's variables to be opened.
    pub applies_with_vars: bool,
    /// The names that each `local.NAME`, `output.NAME`, `module.NAME`, `data.TYPE.NAME` and `TYPE.NAME.ATTRIBUTE` is
    /// worked out from. `TYPE.NAME.*` and `var.NAME.*` stand for a value that is taken whole.
    reads: BTreeMap<String, BTreeSet<String>>,
}

impl Module {
    pub(super) fn read(sources: &Sources) -> Result<Module, String> {
        let files = sources.files().ok_or("the module's recorded files cannot be opened")?;
        let prefix = if sources.dir.is_empty() { String::new() } else { format!("{}/", sources.dir) };
        let mut own = BTreeMap::new();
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
            }
        }
        let mut module = Module { variables: Some(BTreeSet::new()), ..Module::default() };
        for ((_, _, json), (name, content)) in own {
            let text = String::from_utf8_lossy(content);
            let parsed = match json {
                true => serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|cause| cause.to_string()),
                false => parse_hcl(content).and_then(|body| hcl::from_body(body).map_err(|cause| cause.to_string())),
            };
            match parsed {
                Ok(body) => module.take(&body),
                Err(cause) if BACKEND.is_match(&text) => return Err(format!("cannot read {name}: {cause}")),
                Err(_) => module.variables = None,
            }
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
                    ("terraform", "encryption") => self.applies_with_vars |= inner.to_string().contains("var."),
                    ("terraform", "backend") => {
                        self.backend = members(inner).pop().map(|(kind, it)| (kind.to_owned(), settings(it)));
                    }
                    ("variable", _) => {
                        self.variables.iter_mut().for_each(|names| _ = names.insert(name.to_owned()));
                        self.applies_with_vars |= settings(inner).get("ephemeral") == Some(&Json::Bool(true));
                    }
                    ("locals", _) => self.note(format!("local.{name}"), inner),
                    ("output", _) => {
                        settings(inner).get("value").into_iter().for_each(|it| self.note(format!("output.{name}"), it));
                    }
                    ("module", _) => self.note_block(inner, |_| vec![format!("module.{name}")]),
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

    /// The variables that `text` is worked out from.
    pub(super) fn variables_behind(&self, text: &str) -> BTreeSet<String> {
        let (mut waiting, mut seen) = (Vec::from_iter(references(text)), BTreeSet::new());
        while let Some(name) = waiting.pop() {
            if seen.insert(name.clone()) {
                waiting.extend(self.reads.get(&name).into_iter().flatten().cloned());
            }
        }
        seen.iter().filter_map(|name| Some(name.strip_prefix("var.")?.to_owned())).collect()
    }

    /// All that is worked out from a secret var. The tool knows this only of variables that are declared sensitive.
    pub(super) fn tainted(&self, vars: &Map) -> BTreeSet<String> {
        let mut tainted = BTreeSet::new();
        for (name, value) in vars.iter().filter(|(_, value)| value.has_secret()) {
            match value.as_map().filter(|_| !value.is_secret()) {
                Some(map) => {
                    let fields = map.iter().filter(|(_, it)| it.has_secret()).map(|(field, _)| field.as_str());
                    tainted.extend(fields.chain(["*"]).map(|field| format!("var.{name}.{field}")));
                }
                None => _ = tainted.insert(format!("var.{name}")),
            }
        }
        loop {
            let touched = self.reads.iter().filter(|(name, it)| !tainted.contains(*name) && !it.is_disjoint(&tainted));
            let more: Vec<_> = touched.map(|(name, _)| name.clone()).collect();
            if more.is_empty() {
                return tainted;
            }
            tainted.extend(more);
        }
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
