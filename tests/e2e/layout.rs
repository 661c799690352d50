//! Each folder of a crate imports only from the folders before it. `docs/architecture.md` describes the layers.

use std::{collections::BTreeMap, fs, path::Path, sync::LazyLock};

use regex::Regex;

/// Each folder, with the last folder that it may import from. Test code may import from anywhere.
type Layers = [(&'static str, &'static str)];

const BACKEND: &Layers = &[
    ("util", "util"),
    ("model", "util"),
    ("report", "model"),
    ("settings", "model"),
    ("ports", "settings"),
    ("ledger", "ports"),
    ("planner", "ledger"),
    ("executor", "planner"),
    ("project", "executor"),
    ("workspace", "project"),
    ("api", "workspace"),
    ("adapters", "ports"),
    ("app", "adapters"),
    ("cli", "app"),
];

const RUNNER: &Layers = &[
    ("model", "model"),
    ("support", "model"),
    ("contract", "support"),
    ("engine", "contract"),
    ("drivers", "contract"),
];

/// The paths that start at the head of `text`: one, or all of a `use` tree. Returns the rest of the text.
fn read_paths<'a>(text: &'a str, mut prefix: Vec<&'a str>, paths: &mut Vec<Vec<&'a str>>) -> &'a str {
    if let Some(mut rest) = text.trim_start().strip_prefix('{') {
        loop {
            rest = read_paths(rest, prefix.clone(), paths);
            let end = rest.find([',', '}']).unwrap();
            if rest[end..].starts_with('}') {
                return &rest[end + 1..];
            }
            rest = &rest[end + 1..];
        }
    }
    let text = text.trim_start();
    let (name, rest) = text.split_at(text.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(text.len()));
    prefix.push(name);
    if let Some(rest) = rest.strip_prefix("::") {
        return read_paths(rest, prefix, paths);
    }
    paths.extend((!name.is_empty()).then_some(prefix));
    rest
}

/// The first segment, from the crate's root, of each `crate::` and `super::` path in the module at `depth`.
fn imports(source: &str, depth: usize) -> Vec<String> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code = Regex::new(r"(?m)^\s*(//.*|#\[cfg\(test\)\]\n.*)$").unwrap().replace_all(code, "");
    let mut paths = Vec::new();
    for start in Regex::new(r"(?:^|[^:\w])((?:crate|super)::)").unwrap().captures_iter(&code) {
        read_paths(&code[start.get(1).unwrap().start()..], Vec::new(), &mut paths);
    }
    let root = |path: Vec<&str>| {
        let up = path.iter().take_while(|name| **name == "super").count();
        (path[0] == "crate" || up == depth).then(|| path[up.max(1)].to_owned())
    };
    paths.into_iter().filter_map(root).collect()
}

/// The folder that each name re-exported by `lib.rs` comes from.
fn re_exports(lib: &str) -> BTreeMap<String, String> {
    let mut paths = Vec::new();
    for found in Regex::new(r"(?m)^pub(?:\(crate\))? use (?:self::)?").unwrap().find_iter(lib) {
        read_paths(&lib[found.end()..], Vec::new(), &mut paths);
    }
    paths.iter().map(|path| (path[path.len() - 1].to_owned(), path[0].to_owned())).collect()
}

/// The files below `folder` that are not tests, with their paths from `root` and their texts.
fn sources(root: &Path, folder: &Path) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let stem = path.file_stem().unwrap().to_str().unwrap();
        if stem.ends_with("tests") || ["suite", "suites", "harness", "scenarios", "simulation"].contains(&stem) {
            continue;
        }
        if path.is_dir() {
            found.extend(sources(root, &path));
        } else if path.extension().is_some_and(|it| it == "rs") {
            found.push((path.strip_prefix(root).unwrap().display().to_string(), fs::read_to_string(&path).unwrap()));
        }
    }
    found
}

fn crate_sources(name: &str) -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name).join("src");
    sources(&root, &root)
}

fn wrong_imports(files: &[(String, String)], layers: &Layers) -> Vec<String> {
    let re_exports = re_exports(&files.iter().find(|(path, _)| path == "lib.rs").unwrap().1);
    let rank = |folder: &str| layers.iter().position(|(name, _)| *name == folder);
    let mut faults = Vec::new();
    for (path, source) in files {
        let Some((own, _)) = path.split_once('/') else { continue };
        let last = rank(layers[rank(own).unwrap_or_else(|| panic!("{own} is not among the layers"))].1);
        for name in imports(source, path.trim_end_matches("/mod.rs").split('/').count()) {
            let folder = re_exports.get(&name).unwrap_or(&name);
            if folder != own && rank(folder).is_none_or(|rank| Some(rank) > last) {
                faults.push(format!("{path} imports {name} from {folder}"));
            }
        }
    }
    faults.dedup();
    faults
}

#[test]
fn no_folder_imports_from_a_later_one() {
    let faults = [("backend", BACKEND), ("runner", RUNNER)].map(|(name, it)| wrong_imports(&crate_sources(name), it));
    assert!(faults.concat().is_empty(), "\n{}\n", faults.concat().join("\n"));
}

#[test]
fn an_import_in_the_wrong_direction_is_found_however_it_is_spelled() {
    let faults = |path: &str, source: &str| {
        let lib = "pub use self::{engine::Engine, model::job::{Job, Task}};";
        wrong_imports(&[("lib.rs".into(), lib.into()), (path.into(), source.into())], RUNNER).len()
    };
    assert_eq!(faults("support/log.rs", "use crate::{Job, model::{self, job::Task as T}};\nuse super::drivers;"), 0);
    assert_eq!(faults("support/log.rs", "use crate::{model::{job::Task, step}, contract::Provider};"), 1);
    assert_eq!(faults("support/log.rs", "use crate::Engine;"), 1);
    assert_eq!(faults("support/mod.rs", "use super::engine::Engine;"), 1);
    assert_eq!(faults("drivers/ssh/host.rs", "fn f() { super::super::super::engine::run() }"), 1);
}

/// The first vendor that a file names outside its tests. The name that the API documents for a field may be a vendor's.
fn named_vendor(source: &str) -> Option<String> {
    static VENDOR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)proxmox|vmid|ansible|docker|(\b|_)(aws|eks)(\b|_)").unwrap());
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap().replace(r#"#[serde(rename = "vmid""#, "");
    VENDOR.find(&code).map(|found| found.as_str().to_owned())
}

#[test]
fn generic_code_names_no_vendor() {
    let is_generic = |path: &str| !path.starts_with("drivers/") || path.starts_with("drivers/plugin/");
    let mut faults = Vec::new();
    for name in ["backend", "runner"] {
        for (path, source) in crate_sources(name).iter().filter(|(path, _)| is_generic(path)) {
            faults.extend(named_vendor(source).map(|vendor| format!("{name}/src/{path} names {vendor}")));
        }
    }
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}
