//! The interface of a Pulumi program: what its project file declares, its source reads and its stack files set.

use std::{collections::BTreeSet, path::Path};

use serde_json::{Value as Json, json};

use super::{
    Interface, Parameter, Requirement,
    scan::{self, Language},
};
use crate::{
    decode,
    program::{PULUMI_PROJECTS, Snapshot, joined},
    read_data,
};

struct Project {
    name: String,
    interface: Interface,
    /// The keys that the source reads with a getter that is not for secrets.
    read_plainly: BTreeSet<String>,
}

pub(super) fn read(dir: &Path, snapshot: &mut Snapshot, stack: Option<&str>) -> Result<Interface, String> {
    let file = PULUMI_PROJECTS.iter().find_map(|name| document(snapshot, &dir.join(name))).transpose()?;
    let file = file.unwrap_or_default();
    let name = text(&file["name"]).ok_or_else(|| format!("the Pulumi.yaml in {} has no `name`", dir.display()))?;
    let interface = Interface { title: Some(name.clone()), description: text(&file["description"]), ..<_>::default() };
    let mut project = Project { name, interface, read_plainly: BTreeSet::new() };

    let main = joined(dir, file["main"].as_str().unwrap_or_default());
    let code = main.parent().filter(|_| main.is_file()).unwrap_or(&main);
    let stacks = file["stackConfigDir"].as_str().unwrap_or_default();
    let environment = file["runtime"]["options"]["virtualenv"].as_str().unwrap_or_default();
    for path in [&*crate::program::relative(dir, code).to_string_lossy(), stacks, environment] {
        project.interface.reads(dir, path);
    }
    project.interface.include.iter().try_for_each(|path| snapshot.include(path))?;

    match file["runtime"].as_str().or(file["runtime"]["name"].as_str()).unwrap_or_default() {
        "python" => project.scan(snapshot, Language::Python, &main, code),
        "nodejs" | "bun" => project.scan(snapshot, Language::Script, &main, code),
        "go" => project.scan(snapshot, Language::Go, &main, code),
        "yaml" => {
            let program = document(snapshot, &code.join("Main.yaml")).transpose()?.unwrap_or_else(|| file.clone());
            project.declare(&program["configuration"]);
            project.declare(&program["config"]);
            project.interface.outputs.extend(members(&program["outputs"]).map(|(name, _)| (name.clone(), None)));
        }
        other => project.interface.warnings.push(format!(
            "the source of a `{other}` program is not read, so add any config and outputs that the module lacks"
        )),
    }
    project.suggest(&file["template"]["config"]);
    project.declare(&file["config"]);
    let stacks = project.learn_from_stacks(snapshot, &joined(dir, stacks));
    project.choose_stack(stack, &stacks);
    project.warn_of_plain_reads();
    Ok(project.interface)
}

/// The exports that the source spells out, in whichever of the program's files.
pub(crate) fn literal_exports(dir: &Path, snapshot: &Snapshot) -> Vec<String> {
    let file = PULUMI_PROJECTS.iter().find_map(|name| document(snapshot, &dir.join(name))?.ok()).unwrap_or_default();
    let language = match file["runtime"].as_str().or(file["runtime"]["name"].as_str()) {
        Some("python") => Language::Python,
        Some("nodejs" | "bun") => Language::Script,
        Some("go") => Language::Go,
        _ => return Vec::new(),
    };
    let sources =
        snapshot.files_below(Path::new("/")).filter(|(path, _)| language.reads(&crate::program::relative(dir, path)));
    let codes = sources.filter_map(|(_, content)| Some(language.code(&decode(content).ok()?.0)));
    let names: BTreeSet<_> = codes.flat_map(|code| language.exports(&code)).collect();
    names.into_iter().collect()
}

fn document(snapshot: &Snapshot, path: &Path) -> Option<Result<Json, String>> {
    let content = snapshot.file(path)?;
    Some(read_data(&path.display().to_string(), content).map(|it| it.shown()).map_err(|problem| problem.to_string()))
}

fn text(json: &Json) -> Option<String> {
    crate::Value::from(json.clone()).as_text().map(String::from)
}

fn members(json: &Json) -> impl Iterator<Item = (&String, &Json)> {
    json.as_object().into_iter().flatten()
}

impl Project {
    /// The project's own keys go without their namespace.
    fn parameter(&mut self, key: &str) -> &mut Parameter {
        let key = key.replacen(":config:", ":", 1);
        let own = key.split_once(':').filter(|(namespace, _)| *namespace == self.name).map(|(_, own)| own);
        self.interface.parameters.entry(own.unwrap_or(&key).to_owned()).or_default()
    }

    fn scan(&mut self, snapshot: &Snapshot, language: Language, main: &Path, code: &Path) {
        let sources =
            snapshot.files_below(code).filter(|(path, _)| language.reads(path.strip_prefix(code).unwrap_or(path)));
        let sources: Vec<_> =
            sources.filter_map(|(path, it)| Some((path, language.code(&decode(it).ok()?.0)))).collect();
        for read in scan::config_reads(sources.iter().map(|(_, code)| code.as_str())) {
            self.read_plainly.extend((!read.secret).then(|| read.key.clone()));
            let parameter = self.parameter(&read.key);
            parameter.secret |= read.secret;
            if read.required {
                parameter.requirement = Requirement::Required;
            }
            // Any value can be read as a string, so a typed getter says more about the type.
            if parameter.schema == json!({}) || read.schema["type"] != "string" {
                parameter.schema = read.schema;
            }
        }
        // Only what a script's entry file exports is an output.
        let package = document(snapshot, &code.join("package.json")).and_then(Result::ok).unwrap_or_default();
        let named = package["main"].as_str().map(|path| joined(code, path));
        let entries = [Some(main.to_owned()).filter(|main| main != code), named, Some(code.join("index"))];
        let source_of = |entry: &std::path::PathBuf| {
            sources.iter().find(|(path, _)| path.with_extension("") == entry.with_extension(""))
        };
        let exporting = match language {
            Language::Script => Vec::from_iter(entries.iter().flatten().find_map(source_of)),
            Language::Python | Language::Go => sources.iter().collect(),
        };
        let names = exporting.into_iter().flat_map(|(_, code)| language.exports(code));
        self.interface.outputs.extend(names.map(|name| (name, None)));
    }

    /// A template's config is what `pulumi new` asks for. The tool applies none of it, so its defaults tell only types.
    fn suggest(&mut self, config: &Json) {
        for (key, entry) in members(config) {
            let parameter = self.parameter(key);
            parameter.annotate(entry);
            parameter.learn(&entry["default"]);
        }
    }

    fn declare(&mut self, config: &Json) {
        for (key, entry) in members(config) {
            let is_own = key.split_once(':').is_none_or(|(namespace, _)| namespace == self.name);
            let (parameter, short) = (self.parameter(key), json!({"default": entry}));
            let entry = if entry.is_object() { entry } else { &short };
            parameter.annotate(entry);
            match entry["type"].as_str() {
                Some(name) => parameter.schema = schema(name, &entry["items"]),
                None => [&entry["default"], &entry["value"]].into_iter().for_each(|it| parameter.learn(it)),
            }
            // Pulumi applies the default itself. A copy in the module would be passed as config, and override a later
            // edit.
            if !entry["default"].is_null() || !entry["value"].is_null() {
                parameter.requirement = Requirement::Optional;
            } else if is_own {
                parameter.requirement = Requirement::Required;
            }
        }
    }

    /// Learns config keys and their types from the stack files, but never their values. Returns the stacks' names.
    fn learn_from_stacks(&mut self, snapshot: &Snapshot, folder: &Path) -> Vec<String> {
        let mut stacks = Vec::new();
        for (name, _) in snapshot.files_in(folder) {
            let parts = name.strip_prefix("Pulumi.").and_then(|rest| rest.rsplit_once('.'));
            let Some((stack, "yaml" | "yml" | "json")) = parts.filter(|it| !it.0.ends_with(".deploy")) else {
                continue;
            };
            // Only a warning, since Pulumi accepts YAML that our reader refuses.
            let file = document(snapshot, &folder.join(name)).transpose().unwrap_or_else(|cause| {
                self.interface
                    .warnings
                    .push(format!("add any args that only {name} has, since it was not read: {cause}"));
                None
            });
            let file = file.unwrap_or_default();
            for (key, value) in members(&file["config"]) {
                let parameter = self.parameter(key);
                parameter.secret |= has_secure(value);
                parameter.learn(value);
            }
            stacks.push(stack.to_owned());
        }
        stacks
    }

    fn warn_of_plain_reads(&mut self) {
        for key in std::mem::take(&mut self.read_plainly) {
            if self.parameter(&key).secret {
                self.interface.warnings.push(format!(
                    "the program reads the secret `{key}` as plain text, so Pulumi does not follow what it makes of it; \
                     use a getter for secrets, such as `require_secret`"
                ));
            }
        }
    }

    fn choose_stack(&mut self, stack: Option<&str>, known: &[String]) {
        let Interface { parameters, settings, warnings, .. } = &mut self.interface;
        let listed = known.join(", ");
        let Some(stack) = stack else {
            return warnings.extend(known.first().map(|first| {
                format!(
                    "the folder has stack files ({listed}), so it looks deployed. To take a stack over, wrap it with \
                     `--stack {first}`; as it is, each instance makes a new stack, with new resources"
                )
            }));
        };
        settings.insert("stack", stack.to_owned());
        // Whatever the module passed would win over the stack's own config, some of which may be in no file.
        parameters.values_mut().for_each(|parameter| parameter.requirement = Requirement::Optional);
        let short = stack.rsplit('/').next().unwrap_or(stack);
        if !known.is_empty() && !known.iter().any(|name| name == short) {
            warnings.push(format!("there is no Pulumi.{short}.yaml; the stacks that have a file are {listed}"));
        }
    }
}

impl Parameter {
    fn annotate(&mut self, entry: &Json) {
        self.secret |= entry["secret"] == true;
        self.description = text(&entry["description"]).or(self.description.take());
    }

    /// Infers the type from a value, unless it is known already.
    fn learn(&mut self, value: &Json) {
        let name = match value {
            _ if self.schema != json!({}) => return,
            Json::Null => return,
            _ if is_secure(value) => "string",
            Json::String(_) => "string",
            Json::Bool(_) => "boolean",
            Json::Number(_) => "number",
            Json::Array(_) => "array",
            Json::Object(_) => "object",
        };
        self.schema = json!({"type": name});
    }
}

fn is_secure(value: &Json) -> bool {
    value["secure"].is_string() && members(value).count() == 1
}

fn has_secure(value: &Json) -> bool {
    is_secure(value) || value.as_array().into_iter().flatten().chain(members(value).map(|it| it.1)).any(has_secure)
}

/// A project's type, or a YAML program's, such as `List<String>`.
fn schema(name: &str, items: &Json) -> Json {
    let name = name.to_lowercase();
    let listed = name.strip_prefix("list<").and_then(|rest| rest.strip_suffix('>'));
    match (name.as_str(), listed.or(items["type"].as_str())) {
        (_, Some(item)) => json!({"type": "array", "items": schema(item, &items["items"])}),
        ("string" | "integer" | "number" | "boolean" | "array" | "object", _) => json!({"type": name}),
        _ => json!({}),
    }
}
