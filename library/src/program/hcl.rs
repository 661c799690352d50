//! What an OpenTofu module declares, put together from its files the way the tool does it.

use hcl::{Body, Expression};
use indexmap::IndexMap;

use super::parse_hcl;
use crate::decode;

pub(crate) type Attributes = IndexMap<String, Expression>;

/// A `resource` or a `data` block.
#[derive(Default)]
pub(crate) struct Resource {
    /// The name of the last file that has a part of it.
    pub(crate) file: String,
    pub(crate) attributes: Attributes,
}

#[derive(Default)]
pub(crate) struct Declarations {
    pub(crate) variables: IndexMap<String, Attributes>,
    pub(crate) outputs: IndexMap<String, Attributes>,
    pub(crate) modules: IndexMap<String, Attributes>,
    /// By address, such as `local_file.a` or `data.archive_file.b`.
    pub(crate) resources: IndexMap<String, Resource>,
    pub(crate) locals: Attributes,
    /// The type of its `backend` block, or `cloud`.
    pub(crate) backend: Option<String>,
    /// Each file that cannot be parsed, and why.
    pub(crate) faults: Vec<(String, String)>,
}

pub(crate) fn is_configuration(name: &str) -> bool {
    let plain = name.strip_suffix(".json").unwrap_or(name);
    !name.starts_with('.') && (plain.ends_with(".tf") || plain.ends_with(".tofu"))
}

/// Whether the tool takes variables from this file without being told to.
pub(crate) fn is_auto_vars(name: &str) -> bool {
    let plain = name.strip_suffix(".json").unwrap_or(name);
    plain == "terraform.tfvars" || plain.ends_with(".auto.tfvars")
}

fn is_override(name: &str) -> bool {
    let stem = name.trim_end_matches(".json").rsplit_once('.').map_or(name, |(stem, _)| stem);
    stem == "override" || stem.ends_with("_override")
}

/// The file that the tool reads in place of this one, if it is there.
fn overriding_name(name: &str) -> Option<String> {
    let plain = name.strip_suffix(".tf").map(|stem| format!("{stem}.tofu"));
    plain.or_else(|| name.strip_suffix(".tf.json").map(|stem| format!("{stem}.tofu.json")))
}

fn json(content: &[u8]) -> Result<serde_json::Value, String> {
    let (text, _) = decode(content).map_err(|_| "it is not UTF-8 text")?;
    serde_json::from_str(&text).map_err(|error| error.to_string())
}

/// In the JSON syntax, a list of objects may stand wherever one object does.
fn members(json: &serde_json::Value) -> Vec<(&String, &serde_json::Value)> {
    match json {
        serde_json::Value::Array(items) => items.iter().flat_map(members).collect(),
        other => other.as_object().into_iter().flatten().filter(|(name, _)| *name != "//").collect(),
    }
}

/// By hand, since serde would hand a number over as a map.
fn expression(json: &serde_json::Value) -> Option<Expression> {
    use serde_json::Value as Json;
    Some(match json {
        Json::Null => Expression::Null,
        Json::Bool(flag) => Expression::Bool(*flag),
        Json::Number(number) => number.to_string().parse().ok()?,
        Json::String(text) => Expression::String(text.clone()),
        Json::Array(items) => Expression::Array(items.iter().map(expression).collect::<Option<_>>()?),
        Json::Object(map) => {
            let member =
                |(name, json): (&String, _)| Some((Expression::String(name.clone()).into(), expression(json)?));
            Expression::Object(
                map.iter().map(member).collect::<Option<Vec<(hcl::ObjectKey, _)>>>()?.into_iter().collect(),
            )
        }
    })
}

/// The variables that a `.tfvars` or a `.tfvars.json` file sets.
pub(crate) fn assigned(name: &str, content: &[u8]) -> Result<Vec<String>, String> {
    Ok(match name.ends_with(".json") {
        true => members(&json(content)?).into_iter().map(|(name, _)| name.clone()).collect(),
        false => parse_hcl(content)?.attributes().map(|attribute| attribute.key().to_owned()).collect(),
    })
}

impl Declarations {
    /// Takes the name and content of each file in the module's folder.
    pub(crate) fn read<'a>(files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Declarations {
        let mut files: IndexMap<_, _> = files.into_iter().filter(|(name, _)| is_configuration(name)).collect();
        files.sort_by_cached_key(|name, _| (is_override(name), *name));
        let mut all = Declarations::default();
        for (name, content) in &files {
            let read = match name.ends_with(".json") {
                _ if overriding_name(name)
                    .is_some_and(|overriding_name| files.contains_key(overriding_name.as_str())) =>
                {
                    continue;
                }
                true => json(content).map(|json| all.add_json(name, &json)),
                false => parse_hcl(content).map(|body| all.add_native(name, &body)),
            };
            all.faults.extend(read.err().map(|cause| ((*name).to_owned(), cause)));
        }
        all
    }

    fn add(&mut self, kind: &str, name: &str, attributes: impl Iterator<Item = (String, Expression)>) {
        let blocks = match kind {
            "variable" => &mut self.variables,
            "output" => &mut self.outputs,
            "module" => &mut self.modules,
            _ => return,
        };
        blocks.entry(name.to_owned()).or_default().extend(attributes);
    }

    fn add_resource(
        &mut self,
        file: &str,
        [kind, of, name]: [&str; 3],
        attributes: impl Iterator<Item = (String, Expression)>,
    ) {
        let prefix = if kind == "data" { "data." } else { "" };
        let resource = self.resources.entry(format!("{prefix}{of}.{name}")).or_default();
        resource.file = file.to_owned();
        resource.attributes.extend(attributes);
    }

    fn add_native(&mut self, file: &str, body: &Body) {
        for block in body.blocks() {
            let attributes = block.body.attributes().map(|it| (it.key().to_owned(), it.expr.clone()));
            match (block.identifier(), block.labels()) {
                ("locals", []) => self.locals.extend(attributes),
                (kind, [name]) => self.add(kind, name.as_str(), attributes),
                (kind @ ("resource" | "data"), [of, name]) => {
                    self.add_resource(file, [kind, of.as_str(), name.as_str()], attributes)
                }
                _ => {}
            }
            for inner in block.body.blocks().filter(|_| block.identifier() == "terraform") {
                match (inner.identifier(), inner.labels()) {
                    ("backend", [kind]) => self.backend = Some(kind.as_str().to_owned()),
                    ("cloud", _) => self.backend = Some("cloud".to_owned()),
                    _ => {}
                }
            }
        }
    }

    fn add_json(&mut self, file: &str, json: &serde_json::Value) {
        let attribute =
            |(key, json): (&String, &serde_json::Value)| (key.clone(), expression(json).unwrap_or(Expression::Null));
        for (kind, blocks) in members(json) {
            for (name, block) in members(blocks) {
                match (kind.as_str(), name.as_str()) {
                    ("terraform", "backend") => self.backend = members(block).first().map(|it| it.0.clone()),
                    ("terraform", "cloud") => self.backend = Some(name.clone()),
                    ("locals", _) => self.locals.extend([attribute((name, block))]),
                    (kind @ ("resource" | "data"), of) => {
                        for (name, block) in members(block) {
                            self.add_resource(
                                file,
                                [kind, of, name.as_str()],
                                members(block).into_iter().map(attribute),
                            );
                        }
                    }
                    _ => self.add(kind, name, members(block).into_iter().map(attribute)),
                }
            }
        }
    }

    /// The name and the source of each child module that lies on this disk.
    pub(crate) fn local_modules(&self) -> impl Iterator<Item = (&String, String)> {
        self.modules.iter().filter_map(|(name, attributes)| {
            let Expression::String(source) = attributes.get("source")? else { return None };
            let source = source.replace('\\', "/");
            (source.starts_with("./") || source.starts_with("../")).then_some((name, source))
        })
    }
}
