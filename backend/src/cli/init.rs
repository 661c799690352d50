//! The `init` command.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use include_dir::{Dir, include_dir};
use serde_json::json;

use super::{
    Exit,
    output::{Output, line},
};
use crate::{Error, ErrorCode};

/// The starter's projects and `.gitignore`, and no more: someone who has run the example has its state and its keys in
/// the same folder. Both are links into `examples/starter`, which `cargo package` follows.
static PROJECTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/starter/projects");
const GITIGNORE: &[u8] = include_bytes!("../../starter/gitignore");

pub(super) fn init(workspace: &Path, out: &Output) -> Result<Exit, Error> {
    let blueprints = || PROJECTS.files().filter(|file| file.path().extension().is_some_and(|suffix| suffix == "yaml"));
    let files = blueprints().map(|file| (Path::new("projects").join(file.path()), file.contents()));
    let (mut written, mut kept) = (Vec::new(), Vec::new());
    for (name, content) in files.chain([(PathBuf::from(".gitignore"), GITIGNORE)]) {
        let path = workspace.join(&name);
        // `NAME.yml` is the same project, and would clash with ours.
        let other_spelling = name.extension().is_some() && path.with_extension("yml").exists();
        let cannot = |error| Error::new(ErrorCode::Unavailable, format!("cannot write {}: {error}", path.display()));
        if other_spelling || path.symlink_metadata().is_ok() {
            out.say(&format!("Kept {}, which is there already.", name.display()));
            kept.push(name);
        } else {
            create(&path, content).map_err(cannot)?;
            out.say(&format!("Wrote {}.", name.display()));
            written.push(name);
        }
    }
    if kept.contains(&PathBuf::from(".gitignore")) && fs::read(workspace.join(".gitignore")).is_ok_and(lacks_ours) {
        out.say(&format!("Add these lines to it:\n{}", String::from_utf8_lossy(GITIGNORE)));
    }
    let project = blueprints().find_map(|file| file.path().file_stem()).unwrap_or_default().display();
    let command = match workspace.to_string_lossy() {
        here if here == "." => "wirebay".to_owned(),
        folder => format!("wirebay -C {}", quoted(&line(&folder))),
    };
    out.say(&format!(
        "\nOpen the canvas:\n  {command} serve\nor run the project from here:\n  {command} update {project}"
    ));
    out.document(&json!({"written": written, "kept": kept}));
    Ok(Exit::Done)
}

fn lacks_ours(gitignore: Vec<u8>) -> bool {
    let theirs = String::from_utf8_lossy(&gitignore);
    let ours = String::from_utf8_lossy(GITIGNORE);
    ours.lines().any(|rule| !rule.is_empty() && !rule.starts_with('#') && !theirs.lines().any(|line| line == rule))
}

fn create(path: &Path, content: &[u8]) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    // A partly written file is removed, since the next `init` skips files that exist.
    fs::File::create_new(path)?.write_all(content).inspect_err(|_| _ = fs::remove_file(path))
}

/// Quotes `text` as one word for a shell.
fn quoted(text: &str) -> String {
    match text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
