//! Works out the module for a Pulumi program or an OpenTofu module from its files alone.

mod document;
mod pulumi;
mod scan;
#[cfg(test)]
mod tests;
mod tofu;
mod written_files;

use std::{
    fs,
    path::{Path, PathBuf},
};

use indexmap::IndexMap;
use serde_json::{Value as Json, json};

pub(crate) use self::{
    pulumi::literal_exports,
    tofu::{constant, is_sensitive, schema as type_schema},
};
use crate::{
    Map, Tool, Value, is_id,
    program::{PULUMI_PROJECTS, Rules, Snapshot, is_configuration, joined, relative, settled},
};

/// What to wrap, and where. All paths are absolute, or start at the current folder.
pub struct Wrap<'a> {
    pub dir: &'a Path,
    /// The library folder that the module is for.
    pub library: &'a Path,
    /// The workspace's own files and folders, which are no part of a program that holds them.
    pub ours: &'a [PathBuf],
    pub name: Option<&'a str>,
    pub keep_state: bool,
    pub stack: Option<&'a str>,
    /// The names of the environment variables that the tool would get.
    pub variables: &'a [String],
}

#[derive(Debug)]
pub struct Wrapped {
    pub tool: Tool,
    /// Of the component's type.
    pub name: String,
    /// Where the module belongs.
    pub path: PathBuf,
    pub module: Value,
    /// A placeholder value for each required arg.
    pub required_args: Map,
    pub required_secrets: Vec<String>,
    pub outputs: Vec<String>,
    /// What the user must know before the first update.
    pub warnings: Vec<String>,
}

/// What a program takes and gives, under its own names.
#[derive(Default)]
struct Interface {
    title: Option<String>,
    description: Option<String>,
    parameters: IndexMap<String, Parameter>,
    /// With their descriptions.
    outputs: IndexMap<String, Option<String>>,
    /// What it reads outside its folder.
    include: Vec<String>,
    exclude: Vec<String>,
    /// Further keys of the body.
    settings: IndexMap<&'static str, String>,
    warnings: Vec<String>,
}

#[derive(Clone)]
struct Parameter {
    schema: Json,
    description: Option<String>,
    secret: bool,
    requirement: Requirement,
}

#[derive(Clone, PartialEq)]
enum Requirement {
    Required,
    /// When it is not given, the tool finds a value or does without.
    Optional,
}

impl Default for Parameter {
    fn default() -> Parameter {
        Parameter { schema: json!({}), description: None, secret: false, requirement: Requirement::Optional }
    }
}

impl Wrap<'_> {
    /// Writes nothing, and starts no process.
    pub fn draft(&self) -> Result<Wrapped, String> {
        let unreadable = |error| format!("cannot read the folder {}: {error}", self.dir.display());
        let dir = fs::canonicalize(self.dir).map_err(unreadable)?;
        if dir.is_file() {
            let folder = self.dir.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
            return Err(format!(
                "{} is a file; name its folder: `wirebay wrap {}`",
                self.dir.display(),
                folder.display()
            ));
        }
        let entries = fs::read_dir(&dir).map_err(unreadable)?;
        let names: Vec<_> = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect();
        let tool = self.tool(&names)?;

        let within = self.ours.iter().filter_map(|path| Some(settled(path).strip_prefix(&dir).ok()?.to_owned()));
        let exclude: Vec<_> = within.filter(|path| path.file_name().is_some()).map(|path| pattern(&path)).collect();
        let patterns: Vec<_> = exclude.iter().map(String::as_str).collect();
        let mut snapshot = Snapshot::new(Rules::new(&dir, Path::new(""), &patterns).map_err(|(_, cause)| cause)?);
        snapshot.take_program(tool)?;
        let mut interface = match tool {
            Tool::Pulumi => pulumi::read(&dir, &mut snapshot, self.stack)?,
            Tool::Tofu => tofu::read(&dir, &snapshot, self)?,
        };
        if tool == Tool::Pulumi && self.stack.is_none() && names.iter().any(|name| is_configuration(name)) {
            interface.warnings.push("the folder has OpenTofu files too; only its Pulumi program is wrapped".to_owned());
        }

        let title = interface.title.get_or_insert_with(|| dir.file_name().unwrap_or_default().display().to_string());
        let name = self.name.map_or_else(|| document::as_id(title), str::to_owned);
        if !name.split('.').all(is_id) {
            return Err(format!(
                "{name:?} cannot name a type: a name is words of A-Z a-z 0-9 _ - with dots between, such as `shop.site`"
            ));
        }
        let folder = self.library.join(&name);
        let path = Some(folder.join("module.yml")).filter(|it| it.exists()).unwrap_or(folder.join("module.yaml"));
        let portable_path =
            portable_path(&settled(&folder), &dir).ok_or_else(|| format!("the path {} is not UTF-8", dir.display()))?;
        interface.exclude.splice(..0, exclude);
        Ok(document::write(tool, name, path, &portable_path, interface))
    }

    fn tool(&self, names: &[String]) -> Result<Tool, String> {
        let is_pulumi = names.iter().any(|name| PULUMI_PROJECTS.contains(&name.as_str()));
        let (is_tofu, dir) = (names.iter().any(|name| is_configuration(name)), self.dir.display());
        match (is_pulumi, is_tofu) {
            (false, false) => Err(format!(
                "{dir} has no Pulumi.yaml and no *.tf, *.tofu or *.tf.json file; name the folder that has them"
            )),
            (true, false) if self.keep_state => {
                Err(format!("{dir} is a Pulumi program: take its stack over with `--stack NAME`, not `--keep-state`"))
            }
            (false, true) if self.stack.is_some() => {
                Err(format!("{dir} is an OpenTofu module: take its state over with `--keep-state`, not `--stack`"))
            }
            _ if is_pulumi && !self.keep_state => Ok(Tool::Pulumi),
            _ => Ok(Tool::Tofu),
        }
    }
}

/// The path from `from` to `to`. It is relative, so that both can move together, unless they share no top-level folder.
fn portable_path(from: &Path, to: &Path) -> Option<String> {
    let portable_path = if from.iter().nth(1) == to.iter().nth(1) { relative(from, to) } else { to.to_owned() };
    portable_path.to_str().map(|portable_path| if portable_path.is_empty() { "." } else { portable_path }.to_owned())
}

/// The gitignore pattern for just this path.
fn pattern(path: &Path) -> String {
    let escape = |letter: char| if "*?[]{}\\".contains(letter) { format!("\\{letter}") } else { letter.to_string() };
    format!("/{}", path.to_string_lossy().chars().map(escape).collect::<String>())
}

impl Interface {
    /// Notes a path that the program names, if that exists and lies outside its folder.
    fn reads(&mut self, dir: &Path, path: &str) {
        let whole = joined(dir, path);
        let is_outside = Path::new(path).is_relative() && !whole.starts_with(dir) && whole.exists();
        let portable_path = relative(dir, &whole).display().to_string();
        if is_outside && !self.include.contains(&portable_path) {
            self.include.push(portable_path);
        }
    }
}
