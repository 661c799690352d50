//! A unit whose body is someone's Pulumi program or OpenTofu module.

mod disk;
mod hcl;
mod hcl_syntax;
mod listing;
mod passing;
mod snapshot;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub(crate) use self::hcl::{Attributes, Declarations, Resource, assigned, is_auto_vars, is_configuration};
use base64::{Engine, engine::general_purpose::STANDARD};
pub use disk::is_tofu_input;
pub use hcl_syntax::parse_hcl;
pub(crate) use listing::{Kind, Rules, is_within, refusal};
pub use listing::{Listing, joined, relative, settled};
pub(crate) use passing::{arg_path, convert_bare_booleans};
use serde::{Deserialize, Serialize};
pub(crate) use snapshot::{PULUMI_PROJECTS, Snapshot};

use crate::{Digest, Hasher, Map, Template, Value, decode};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Tool {
    Pulumi,
    Tofu,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProgramDef {
    pub tool: Tool,
    /// Gives a map of all that the body says, less `dir`, `include` and `exclude`.
    pub settings: Template,
    pub sources: Sources,
}

/// A program's files, as they were when its module was loaded. Every path is parted by `/`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sources {
    /// Of the files and of `dir`.
    pub digest: Digest,
    /// The folder that holds them all: from the workspace, or absolute.
    pub root: String,
    /// The program's own folder, from `root`. Empty if it is `root`.
    pub dir: String,
    /// Folders of installed packages, from `root`. They are not copied, and are used where they lie.
    pub packages: Vec<String>,
    /// The symbolic links that lead to child modules, with their targets. Both are from `root`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub links: BTreeMap<String, String>,
    /// A secret, since such files often hold one: by path, a list of the content in base64 and whether it is executable.
    files: Value,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFile {
    /// From the root.
    pub path: String,
    pub content: Vec<u8>,
    pub executable: bool,
}

impl Tool {
    /// Its key in a module, and the type of the record that stands for its program.
    pub fn name(self) -> &'static str {
        match self {
            Tool::Pulumi => "pulumi",
            Tool::Tofu => "tofu",
        }
    }

    /// The key of its body that holds the program's values.
    pub fn values_key(self) -> &'static str {
        match self {
            Tool::Pulumi => "config",
            Tool::Tofu => "vars",
        }
    }
}

impl Sources {
    pub fn new(
        root: String,
        dir: String,
        packages: Vec<String>,
        files: impl IntoIterator<Item = SourceFile>,
    ) -> Sources {
        let entry = |file: SourceFile| {
            (file.path, vec![STANDARD.encode(file.content).into(), Value::from(file.executable)].into())
        };
        let files: Map = files.into_iter().map(entry).collect();
        let digest = Hasher::default().bytes(&dir).map(&files).finish();
        Sources { digest, root, dir, packages, links: BTreeMap::new(), files: Value::secret(files) }
    }

    fn with_links(mut self, links: BTreeMap<String, String>) -> Sources {
        for (path, target) in &links {
            self.digest = Hasher::default().bytes(self.digest.as_str()).bytes(path).bytes(target).finish();
        }
        Sources { links, ..self }
    }

    /// Of `digest`, and of where the files and packages lie: two folders that are alike may each hold a state.
    pub(crate) fn id(&self) -> Digest {
        let mut hasher = Hasher::default();
        hasher.bytes(self.digest.as_str()).bytes(&self.root);
        self.packages.iter().fold(&mut hasher, |hasher, path| hasher.bytes(path)).finish()
    }

    /// `None` if they come from state whose secrets cannot be opened.
    pub fn files(&self) -> Option<Vec<SourceFile>> {
        let file = |(path, entry): (&String, &Value)| {
            let [content, executable] = entry.as_list()? else { return None };
            let content = STANDARD.decode(content.as_str()?).ok()?;
            Some(SourceFile { path: path.clone(), content, executable: executable.as_bool()? })
        };
        self.files.exposed().as_map()?.iter().map(file).collect()
    }

    /// The text of the file that an arg names by `path`.
    pub(crate) fn text(&self, path: &str) -> Option<String> {
        let own = joined(self.dir.as_ref(), joined("".as_ref(), path).file_name()?);
        let [content, _] = self.files.exposed().as_map()?.get(own.to_str()?)?.as_list()? else { return None };
        decode(&STANDARD.decode(content.as_str()?).ok()?).ok().map(|(text, _)| text)
    }

    /// As [`Sources::changes`], for two whose roots may differ. The paths start where `root` does.
    pub fn changes_in_place(&self, other: &Sources) -> Vec<String> {
        let placed = |it: &Sources| {
            let files = it.files.exposed().as_map()?.iter();
            let place = |path| joined(it.root.as_ref(), path).display().to_string();
            Some(files.map(|(path, entry)| (place(path), entry.clone())).collect::<Map>())
        };
        let (Some(own), Some(other)) = (placed(self), placed(other)) else { return Vec::new() };
        differing(&own, &other).map(str::to_owned).collect()
    }

    /// The paths that are in only one of the two, or differ.
    pub fn changes<'a>(&'a self, other: &'a Sources) -> Vec<&'a str> {
        let (Some(own), Some(other)) = (self.files.exposed().as_map(), other.files.exposed().as_map()) else {
            return Vec::new();
        };
        differing(own, other).collect()
    }
}

fn differing<'a>(own: &'a Map, other: &'a Map) -> impl Iterator<Item = &'a str> {
    let paths = own.keys().chain(other.keys().filter(|path| !own.contains_key(*path)));
    paths.filter(|path| own.get(*path) != other.get(*path)).map(String::as_str)
}
