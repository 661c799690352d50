//! The private copy of a playbook's files, laid out as they are in the workspace.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

use wirebay_library::{Map, SourceFile, Sources};

use crate::{
    Context,
    programs::{Folder, Placement},
    providers::settings::Settings,
};

const CONFIG: &str = "ansible.cfg";

/// It goes when it is dropped.
pub(super) struct WorkingCopy {
    folder: Folder,
    top: PathBuf,
    /// What `top` stands for: empty for the workspace, or else absolute.
    original: PathBuf,
}

impl WorkingCopy {
    pub(super) async fn make(cx: &Context<'_>, settings: &Map) -> io::Result<WorkingCopy> {
        let lost = || io::Error::other("its files are not on record; update it");
        let workspace = tidy(&cx.environment.workspace);
        let mut parts = Vec::new();
        for digest in [settings.value("files")].into_iter().chain(settings.value("include").children()) {
            let sources = digest.as_str().and_then(|digest| cx.records.sources(digest)).ok_or_else(lost)?;
            parts.push((tidy(&workspace.join(&sources.root)), sources));
        }
        let holds_all = |top: &&Path| parts.iter().all(|(root, _)| root.starts_with(top));
        let top = workspace.ancestors().find(holds_all).ok_or_else(lost)?;
        let place =
            |root: &Path, path: &str| root.strip_prefix(top).unwrap_or(root).join(path).to_string_lossy().into_owned();
        let mut files = Vec::new();
        for (root, sources) in &parts {
            let moved = |file: SourceFile| SourceFile { path: place(root, &file.path), ..file };
            files.extend(sources.files().ok_or_else(lost)?.into_iter().map(moved));
        }
        let dir = place(&parts[0].0, &parts[0].1.dir);
        let depth = Path::new(&dir).components().count();
        let folder = Folder::open(
            cx.environment,
            None,
            &Sources::new(String::new(), dir, Vec::new(), files),
            Placement::Copy(&[]),
        )
        .await?;

        // Beside the playbook, it is found without displacing the callbacks that `ansible.cfg` names.
        let plugins = folder.dir.join("callback_plugins");
        fs::create_dir_all(&plugins)?;
        fs::write(plugins.join("wirebay_events.py"), include_str!("wirebay_events.py"))?;
        let original = if top == workspace { PathBuf::new() } else { top.to_owned() };
        Ok(WorkingCopy { top: folder.dir.ancestors().nth(depth).unwrap_or(&folder.dir).to_owned(), folder, original })
    }

    /// The playbook's folder.
    pub(super) fn dir(&self) -> &Path {
        &self.folder.dir
    }

    /// The nearest, from the playbook's folder up.
    pub(super) fn config(&self) -> Option<PathBuf> {
        let copied = self.dir().ancestors().take_while(|dir| dir.starts_with(&self.top));
        copied.map(|dir| dir.join(CONFIG)).find(|config| config.is_file())
    }

    /// `text` with the user's own paths in place of the copy's.
    pub(super) fn with_original_paths(&self, text: &str) -> String {
        text.replace(&*self.top.join("").to_string_lossy(), &self.original.join("").to_string_lossy())
    }
}

/// Without `.` and `..`.
fn tidy(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut tidy, part| {
        match part {
            Component::ParentDir => drop(tidy.pop()),
            part => tidy.push(part),
        }
        tidy
    })
}
