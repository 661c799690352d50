//! What the tests of modules and graphs share.

use std::fs;

use tempfile::TempDir;

use crate::{Attribute, Library, Problem, ResourceType};

const fn attribute(name: &'static str, required: bool, literal: bool) -> Attribute {
    Attribute { name, required, literal }
}

pub(crate) const TYPES: &[ResourceType] = &[
    ResourceType { name: "random.id", attributes: &[attribute("bytes", false, false)], results: &["hex"], verbs: &[] },
    ResourceType {
        name: "fs.file",
        attributes: &[attribute("path", true, false), attribute("content", false, false)],
        results: &["path", "sha256"],
        verbs: &[],
    },
    ResourceType {
        name: "command.local",
        attributes: &[
            attribute("create", true, true),
            attribute("update", false, true),
            attribute("delete", false, true),
            attribute("read", false, true),
            attribute("env", false, false),
        ],
        results: &["stdout"],
        verbs: &[],
    },
];

/// A workspace with these files below `library/`.
pub(crate) fn workspace(files: &[(&str, &str)]) -> TempDir {
    let workspace = TempDir::new().unwrap();
    for (name, text) in files {
        let path = workspace.path().join("library").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    workspace
}

/// The workspace's library, less the complaints of the standard modules, which need the runner's resource types.
pub(crate) fn load(workspace: impl AsRef<std::path::Path>) -> Library {
    let mut library = Library::load(workspace.as_ref(), &["library".into()], TYPES);
    library.problems.retain(|problem| !problem.to_string().starts_with("std:"));
    library
}

pub(crate) fn library(module: &str) -> Library {
    load(workspace(&[("module.yaml", module)]))
}

/// Asserts that there is one problem, and that it says `words`.
#[track_caller]
pub(crate) fn only<'a>(problems: impl IntoIterator<Item = &'a Problem>, words: &str) -> &'a Problem {
    let problems: Vec<_> = problems.into_iter().collect();
    let texts: Vec<_> = problems.iter().map(ToString::to_string).collect();
    assert!(matches!(&texts[..], [text] if text.contains(words)), "wanted {words:?} alone, got {texts:#?}");
    problems[0]
}
