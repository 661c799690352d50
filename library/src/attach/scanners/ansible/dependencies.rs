//! Follows a playbook's references to its roles, tasks, variables, templates and files.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use super::{
    config::Config,
    finder::Finder,
    inventory::{PlaybookFolder, USUAL_FOLDERS, VARIABLE_FOLDERS},
    references::{self, PLAYBOOK_DIR, ROLE_PATH, Reference, ReferenceKind, WILDCARD},
    scalars,
};
use crate::{
    attach::scanners::ScanTarget,
    decode,
    program::{Kind, Snapshot},
};

/// Folders that a guessed name never matches. Their names are common words, and they belong to other playbooks or to
/// Wirebay.
const NEVER_GUESSED: [&str; 3] = ["roles", "library", "projects"];
/// The longest string that is tried as a path.
const MAX_NAME: usize = 1024;

/// A file whose text may name others.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Referrer {
    path: PathBuf,
    usage: ReferenceKind,
    /// The folder of the playbook that it serves, which may be an imported one.
    base: PathBuf,
    role: Option<PathBuf>,
}

struct DependencyWalker<'a> {
    finder: Finder<'a>,
    /// Where a role's name may lead, after `roles/`.
    role_folders: Vec<PathBuf>,
    config_folder: Option<PathBuf>,
    pending: Vec<Referrer>,
    seen: HashSet<Referrer>,
}

/// The playbook itself is in the snapshot already.
pub(super) fn of_playbook(snapshot: &mut Snapshot, target: &ScanTarget) -> Result<(), String> {
    let (base, workspace) = (snapshot.dir().to_owned(), target.workspace);
    let folder = PlaybookFolder { dir: &base, workspace, home: None };
    let mut walker = DependencyWalker::new(snapshot, workspace);
    // Listing these folders records them, so a configuration or an inventory that is added later is noticed.
    for above in folder.folders() {
        USUAL_FOLDERS.iter().for_each(|name| drop(walker.finder.entries(&above.join(name))));
    }
    let config = folder.config();
    config.iter().try_for_each(|config| walker.take_config(config, &base))?;
    // The variable may be unset on the runner, so its inventories are taken in addition to the default ones.
    let named = target.variables.get(PlaybookFolder::INVENTORY_VARIABLE).map(|list| folder.listed(workspace, list));
    for inventory in folder.inventories(config.as_deref()).into_iter().chain(named.into_iter().flatten()) {
        if walker.finder.is_in_workspace_or_playbook_dir(&inventory) {
            walker.take_inventory(&inventory, &base)?;
        }
    }
    walker.pending.push(Referrer { path: target.path.to_owned(), usage: ReferenceKind::Playbook, base, role: None });
    walker.follow_all()
}

pub(super) fn of_inventory(snapshot: &mut Snapshot, workspace: &Path, inventory: &Path) -> Result<(), String> {
    let base = snapshot.dir().to_owned();
    let mut walker = DependencyWalker::new(snapshot, workspace);
    walker.take_inventory(inventory, &base)?;
    walker.follow_all()
}

impl<'a> DependencyWalker<'a> {
    fn new(snapshot: &'a mut Snapshot, workspace: &Path) -> DependencyWalker<'a> {
        let (role_folders, config_folder, pending, seen) = Default::default();
        DependencyWalker { finder: Finder::new(snapshot, workspace), role_folders, config_folder, pending, seen }
    }

    fn follow_all(&mut self) -> Result<(), String> {
        while let Some(referrer) = self.pending.pop() {
            if self.seen.insert(referrer.clone()) {
                self.follow(&referrer)?;
            }
        }
        Ok(())
    }

    /// Takes an inventory and its variable folders. Other subfolders are left out, since playbooks write their output
    /// there.
    fn take_inventory(&mut self, inventory: &Path, base: &Path) -> Result<(), String> {
        let is_folder = self.finder.kind(inventory) == Some(Kind::Folder);
        let folder = inventory.parent().filter(|_| !is_folder).unwrap_or(inventory);
        for (path, kind) in self.finder.entries(folder).iter() {
            match kind {
                Kind::File if is_folder || path == inventory => self.finder.snapshot.include(path)?,
                Kind::Folder if VARIABLE_FOLDERS.iter().any(|name| path.ends_with(name)) => self.take(Referrer {
                    path: path.clone(),
                    usage: ReferenceKind::Vars,
                    base: base.to_owned(),
                    role: None,
                })?,
                _ => {}
            }
        }
        Ok(())
    }

    fn text(&self, path: &Path) -> String {
        self.finder.snapshot.file(path).and_then(|bytes| decode(bytes).ok()).map(|(text, _)| text).unwrap_or_default()
    }

    fn take_config(&mut self, config: &Path, base: &Path) -> Result<(), String> {
        let folder = config.parent().unwrap_or(config);
        self.finder.snapshot.include(config)?;
        let Config { roles, others } = Config::read(folder, &self.text(config));
        (self.role_folders, self.config_folder) = (roles, Some(folder.to_owned()));
        others.iter().filter(|path| !base.starts_with(path)).try_for_each(|path| self.take_code(path))
    }

    /// Takes Ansible's modules and plugins. Wirebay's own modules are in a folder named `library` too, and are skipped.
    fn take_code(&mut self, path: &Path) -> Result<(), String> {
        match self.finder.kind(path) {
            None => Ok(()),
            Some(Kind::Folder) if path.ends_with("library") => {
                let mut pending = vec![path.to_owned()];
                while let Some(folder) = pending.pop() {
                    let entries = self.finder.entries(&folder);
                    if entries.iter().any(|(path, _)| path.ends_with("module.yaml") || path.ends_with("module.yml")) {
                        continue;
                    }
                    for (path, kind) in entries.iter() {
                        match kind {
                            Kind::Folder if !path.is_symlink() => pending.push(path.clone()),
                            Kind::Folder if path.join("module.yaml").exists() => {}
                            _ => self.finder.snapshot.include(path)?,
                        }
                    }
                }
                Ok(())
            }
            Some(_) => self.finder.snapshot.include(path),
        }
    }

    /// What Ansible loads from a playbook's folder without being told to.
    fn take_implicit_folders(&mut self, playbook: &Referrer) -> Result<(), String> {
        for (path, _) in self.finder.entries(&playbook.base).iter().filter(|(_, kind)| *kind == Kind::Folder) {
            match &*path.file_name().unwrap_or_default().to_string_lossy() {
                name if VARIABLE_FOLDERS.contains(&name) => {
                    self.take(Referrer { path: path.clone(), usage: ReferenceKind::Vars, ..playbook.clone() })?
                }
                "library" | "module_utils" | "collections" => self.take_code(path)?,
                name if name.ends_with("_plugins") => self.take_code(path)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Takes a file or a folder, and notes each file in it as one to follow.
    fn take(&mut self, found: Referrer) -> Result<(), String> {
        self.finder.snapshot.include(&found.path)?;
        if found.usage != ReferenceKind::File {
            self.follow_later(&found);
        }
        Ok(())
    }

    fn follow_later(&mut self, found: &Referrer) {
        for (path, _) in self.finder.snapshot.files_below(&found.path) {
            let usage = match found.usage {
                ReferenceKind::Found | ReferenceKind::Word | ReferenceKind::Label if is_yaml(path) => {
                    ReferenceKind::Tasks
                }
                ReferenceKind::Found | ReferenceKind::Word | ReferenceKind::Label => ReferenceKind::Template,
                usage => usage,
            };
            self.pending.push(Referrer { path: path.to_owned(), usage, ..found.clone() });
        }
    }

    fn follow(&mut self, referrer: &Referrer) -> Result<(), String> {
        if referrer.usage == ReferenceKind::Playbook {
            self.take_implicit_folders(referrer)?;
        }
        let text = self.text(&referrer.path);
        let references = match referrer.usage {
            ReferenceKind::Template => references::in_template(&text),
            usage => references::in_yaml(&text, usage),
        };
        let mut done = HashSet::new();
        for Reference { usage, name } in &references {
            let is_path = !name.is_empty() && name.len() <= MAX_NAME && !name.starts_with(['/', '~']);
            match usage {
                _ if !is_path || !done.insert((usage, name)) => {}
                ReferenceKind::Role => self.take_roles(referrer, name)?,
                ReferenceKind::File => {
                    self.take_files(referrer, *usage, &name.replace(['*', '?'], &WILDCARD.to_string()))?
                }
                _ => self.take_files(referrer, *usage, name)?,
            }
        }
        Ok(())
    }

    fn take_roles(&mut self, referrer: &Referrer, name: &str) -> Result<(), String> {
        let Referrer { base, role, .. } = referrer;
        let mut homes: Vec<_> = [base.join("roles")].into_iter().chain(self.role_folders.iter().cloned()).collect();
        homes.extend(role.as_deref().and_then(Path::parent).filter(|it| it != base).map(Path::to_owned));
        let (places, name) = match anchored(referrer, name) {
            Some((anchor, rest)) => (Vec::from_iter(anchor), rest),
            None if name.contains(WILDCARD) && !name.contains('/') => (homes, "\0"),
            None => {
                homes.push(base.clone());
                homes.extend(self.config_folder.clone().filter(|_| name.contains('/')));
                (homes, name)
            }
        };
        let mut roles = Vec::new();
        for place in places {
            if roles.is_empty() || name.contains(WILDCARD) {
                let found = self.finder.matches(&place, name, false).into_iter();
                roles.extend(found.filter(|(path, kind)| *kind == Kind::Folder && !base.starts_with(path)));
            }
        }
        for (role, _) in roles {
            self.finder.snapshot.include(&role)?;
            for (part, usage) in [
                ("meta", ReferenceKind::Meta),
                ("tasks", ReferenceKind::Tasks),
                ("handlers", ReferenceKind::Tasks),
                ("defaults", ReferenceKind::Vars),
                ("vars", ReferenceKind::Vars),
                ("templates", ReferenceKind::Template),
            ] {
                self.follow_later(&Referrer {
                    path: role.join(part),
                    usage,
                    base: base.clone(),
                    role: Some(role.clone()),
                });
            }
        }
        Ok(())
    }

    fn take_files(&mut self, referrer: &Referrer, usage: ReferenceKind, name: &str) -> Result<(), String> {
        let is_sure = !matches!(usage, ReferenceKind::Word | ReferenceKind::Label);
        let (folders, subfolders, name) = match anchored(referrer, name) {
            Some((anchor, rest)) => (Vec::from_iter(anchor), &[][..], rest),
            None => {
                let own = referrer.path.parent().map(Path::to_owned);
                let folders = [referrer.role.clone(), own, Some(referrer.base.clone())];
                (folders.into_iter().flatten().collect(), subfolders(usage), name)
            }
        };
        // A name made only of wildcards would match every file beside the playbook.
        let is_bare = name.chars().all(|it| matches!(it, WILDCARD | '/' | '.'));
        let is_blank = is_bare && name.contains(WILDCARD);
        // Most templated strings are no paths, so one counts only if it starts with a folder.
        let starts_wild = !subfolders.is_empty() && name.split('/').next().is_some_and(|it| it.contains(WILDCARD));
        if !is_sure && (is_bare || starts_wild) {
            return Ok(());
        }
        let mut found = Vec::new();
        for folder in &folders {
            if !is_blank || usage == ReferenceKind::Playbook {
                found.extend(self.finder.matches(folder, name, false));
            }
            for subfolder in subfolders.iter().map(|name| folder.join(name)) {
                if self.finder.kind(&subfolder) == Some(Kind::Folder) {
                    found.extend(self.finder.matches(&subfolder, name, true));
                }
            }
        }
        for (path, kind) in found {
            let is_guess = !is_sure || name.contains(WILDCARD);
            let is_wanted = match kind {
                _ if !is_sure && !self.finder.is_in_workspace_or_playbook_dir(&path) => false,
                Kind::File => !is_guess || (usage == ReferenceKind::Playbook) == is_playbook(&path),
                _ if matches!(
                    usage,
                    ReferenceKind::Playbook | ReferenceKind::Tasks | ReferenceKind::Template | ReferenceKind::Label
                ) =>
                {
                    false
                }
                _ => {
                    !is_guess
                        || !(referrer.base.starts_with(&path) || NEVER_GUESSED.iter().any(|it| path.ends_with(it)))
                }
            };
            if is_wanted {
                let base =
                    path.parent().filter(|_| usage == ReferenceKind::Playbook).unwrap_or(&referrer.base).to_owned();
                self.take(Referrer { path, usage, base, role: referrer.role.clone() })?;
            }
        }
        Ok(())
    }
}

/// For a name that starts with `playbook_dir` or `role_path`: that folder, and the rest of the name.
fn anchored<'a>(referrer: &Referrer, name: &'a str) -> Option<(Option<PathBuf>, &'a str)> {
    let in_playbook = name.strip_prefix(PLAYBOOK_DIR).map(|rest| (Some(referrer.base.clone()), rest));
    let (folder, rest) = in_playbook.or_else(|| Some((referrer.role.clone(), name.strip_prefix(ROLE_PATH)?)))?;
    Some((folder, rest.trim_start_matches('/')))
}

fn subfolders(usage: ReferenceKind) -> &'static [&'static str] {
    match usage {
        ReferenceKind::Playbook | ReferenceKind::Role | ReferenceKind::Meta => &[],
        ReferenceKind::Tasks => &["tasks"],
        ReferenceKind::Vars => &["vars"],
        ReferenceKind::Template => &["templates"],
        ReferenceKind::File => &["files"],
        ReferenceKind::Found | ReferenceKind::Word | ReferenceKind::Label => &["files", "templates", "vars", "tasks"],
    }
}

fn is_yaml(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == "yml" || end == "yaml")
}

/// Whether the file is a list of plays. A guessed name must not pull in a neighbouring playbook.
pub(super) fn is_playbook(path: &Path) -> bool {
    let text = is_yaml(path).then(|| fs::read(path).ok()).flatten().and_then(|bytes| decode(&bytes).ok());
    text.is_some_and(|(text, _)| {
        let starts_play = |key: &str| key == "hosts" || key.ends_with("import_playbook");
        let first = text
            .lines()
            .map(str::trim)
            .find(|line| !line.is_empty() && !line.starts_with(['#', '%']) && !line.starts_with("---"));
        first.is_some_and(|line| line.starts_with(['-', '[']))
            && scalars::scalars(&text).iter().any(|it| matches!(&it.keys[..], [key] if starts_play(key)))
    })
}
