//! Follows a playbook's references to its roles, tasks, variables, templates and files.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use super::{
    config::{CONFIG, Config},
    finder::Finder,
    inventory::{PlaybookFolder, USUAL_FOLDERS, VARIABLE_FOLDERS},
    mentions::{self, Mention, PLAYBOOK_DIR, ROLE_PATH, Usage, WILD},
    scalars,
};
use crate::{
    attach::scanners::ScanTarget,
    decode,
    program::{Kind, Snapshot},
};

/// Folders with everyday names, which hold what other playbooks, or Wirebay, work from.
const NEVER_GUESSED: [&str; 3] = ["roles", "library", "projects"];
/// A longer string is no path.
const MAX_NAME: usize = 1024;

/// A file whose text may name others.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Referrer {
    path: PathBuf,
    usage: Usage,
    /// The folder of the playbook that it serves, which may be an imported one.
    base: PathBuf,
    role: Option<PathBuf>,
}

struct Closure<'a> {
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
    let mut closure = Closure::new(snapshot, workspace);
    // They are listed, so that a configuration or an inventory which comes later is noticed.
    for above in folder.folders() {
        USUAL_FOLDERS.iter().for_each(|name| drop(closure.finder.entries(&above.join(name))));
    }
    let config = folder.config();
    config.iter().try_for_each(|config| closure.take_config(config, &base))?;
    // The variable may be unset on the runner, so it displaces nothing.
    let named = target.variables.get(PlaybookFolder::INVENTORY_VARIABLE).map(|list| folder.listed(workspace, list));
    for inventory in folder.inventories(config.as_deref()).into_iter().chain(named.into_iter().flatten()) {
        if closure.finder.is_near(&inventory) {
            closure.take_inventory(&inventory, &base)?;
        }
    }
    closure.pending.push(Referrer { path: target.path.to_owned(), usage: Usage::Playbook, base, role: None });
    closure.follow_all()
}

pub(super) fn of_inventory(snapshot: &mut Snapshot, workspace: &Path, inventory: &Path) -> Result<(), String> {
    let base = snapshot.dir().to_owned();
    let mut closure = Closure::new(snapshot, workspace);
    closure.take_inventory(inventory, &base)?;
    closure.follow_all()
}

impl<'a> Closure<'a> {
    fn new(snapshot: &'a mut Snapshot, workspace: &Path) -> Closure<'a> {
        let (role_folders, config_folder, pending, seen) = Default::default();
        Closure { finder: Finder::new(snapshot, workspace), role_folders, config_folder, pending, seen }
    }

    fn follow_all(&mut self) -> Result<(), String> {
        while let Some(referrer) = self.pending.pop() {
            if self.seen.insert(referrer.clone()) {
                self.follow(&referrer)?;
            }
        }
        Ok(())
    }

    /// Other folders in it are left out, since playbooks keep what they write there.
    fn take_inventory(&mut self, inventory: &Path, base: &Path) -> Result<(), String> {
        let is_folder = self.finder.kind(inventory) == Some(Kind::Folder);
        let folder = inventory.parent().filter(|_| !is_folder).unwrap_or(inventory);
        for (path, kind) in self.finder.entries(folder).iter() {
            match kind {
                Kind::File if is_folder || path == inventory => self.finder.snapshot.include(path)?,
                Kind::Folder if VARIABLE_FOLDERS.iter().any(|name| path.ends_with(name)) => {
                    self.take(Referrer { path: path.clone(), usage: Usage::Vars, base: base.to_owned(), role: None })?
                }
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

    /// Modules and plugins. Wirebay keeps its own modules in a `library` too, and those are none of Ansible's.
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
    fn take_surroundings(&mut self, playbook: &Referrer) -> Result<(), String> {
        for (path, _) in self.finder.entries(&playbook.base).iter().filter(|(_, kind)| *kind == Kind::Folder) {
            match &*path.file_name().unwrap_or_default().to_string_lossy() {
                name if VARIABLE_FOLDERS.contains(&name) => {
                    self.take(Referrer { path: path.clone(), usage: Usage::Vars, ..playbook.clone() })?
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
        if found.usage != Usage::File {
            self.follow_later(&found);
        }
        Ok(())
    }

    fn follow_later(&mut self, found: &Referrer) {
        for (path, _) in self.finder.snapshot.files_below(&found.path) {
            let usage = match found.usage {
                Usage::Found | Usage::Word | Usage::Label if is_yaml(path) => Usage::Tasks,
                Usage::Found | Usage::Word | Usage::Label => Usage::Template,
                usage => usage,
            };
            self.pending.push(Referrer { path: path.to_owned(), usage, ..found.clone() });
        }
    }

    fn follow(&mut self, referrer: &Referrer) -> Result<(), String> {
        if referrer.usage == Usage::Playbook {
            self.take_surroundings(referrer)?;
        }
        let text = self.text(&referrer.path);
        let mentions = match referrer.usage {
            Usage::Template => mentions::in_template(&text),
            usage => mentions::in_yaml(&text, usage),
        };
        let mut done = HashSet::new();
        for Mention { usage, name } in &mentions {
            let is_path = !name.is_empty() && name.len() <= MAX_NAME && !name.starts_with(['/', '~']);
            match usage {
                _ if !is_path || !done.insert((usage, name)) => {}
                Usage::Role => self.take_roles(referrer, name)?,
                Usage::File => self.take_files(referrer, *usage, &name.replace(['*', '?'], &WILD.to_string()))?,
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
            None if name.contains(WILD) && !name.contains('/') => (homes, "\0"),
            None => {
                homes.push(base.clone());
                homes.extend(self.config_folder.clone().filter(|_| name.contains('/')));
                (homes, name)
            }
        };
        let mut roles = Vec::new();
        for place in places {
            if roles.is_empty() || name.contains(WILD) {
                let found = self.finder.matches(&place, name, false).into_iter();
                roles.extend(found.filter(|(path, kind)| *kind == Kind::Folder && !base.starts_with(path)));
            }
        }
        for (role, _) in roles {
            self.finder.snapshot.include(&role)?;
            for (part, usage) in [
                ("meta", Usage::Meta),
                ("tasks", Usage::Tasks),
                ("handlers", Usage::Tasks),
                ("defaults", Usage::Vars),
                ("vars", Usage::Vars),
                ("templates", Usage::Template),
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

    fn take_files(&mut self, referrer: &Referrer, usage: Usage, name: &str) -> Result<(), String> {
        let is_sure = !matches!(usage, Usage::Word | Usage::Label);
        let (folders, subfolders, name) = match anchored(referrer, name) {
            Some((anchor, rest)) => (Vec::from_iter(anchor), &[][..], rest),
            None => {
                let own = referrer.path.parent().map(Path::to_owned);
                let folders = [referrer.role.clone(), own, Some(referrer.base.clone())];
                (folders.into_iter().flatten().collect(), subfolders(usage), name)
            }
        };
        // With nothing to go by, a pattern would match all that lies beside the playbook.
        let is_bare = name.chars().all(|it| matches!(it, WILD | '/' | '.'));
        let is_blank = is_bare && name.contains(WILD);
        // Most templated strings are no paths, so one counts only if it starts with a folder.
        let starts_wild = !subfolders.is_empty() && name.split('/').next().is_some_and(|it| it.contains(WILD));
        if !is_sure && (is_bare || starts_wild) {
            return Ok(());
        }
        let mut found = Vec::new();
        for folder in &folders {
            if !is_blank || usage == Usage::Playbook {
                found.extend(self.finder.matches(folder, name, false));
            }
            for subfolder in subfolders.iter().map(|name| folder.join(name)) {
                if self.finder.kind(&subfolder) == Some(Kind::Folder) {
                    found.extend(self.finder.matches(&subfolder, name, true));
                }
            }
        }
        for (path, kind) in found {
            let is_guess = !is_sure || name.contains(WILD);
            let is_wanted = match kind {
                _ if !is_sure && !self.finder.is_near(&path) => false,
                Kind::File => !is_guess || (usage == Usage::Playbook) == is_playbook(&path),
                _ if matches!(usage, Usage::Playbook | Usage::Tasks | Usage::Template | Usage::Label) => false,
                _ => {
                    !is_guess
                        || !(referrer.base.starts_with(&path) || NEVER_GUESSED.iter().any(|it| path.ends_with(it)))
                }
            };
            if is_wanted {
                let base = path.parent().filter(|_| usage == Usage::Playbook).unwrap_or(&referrer.base).to_owned();
                self.take(Referrer { path, usage, base, role: referrer.role.clone() })?;
            }
        }
        Ok(())
    }
}

/// The folder that a name starts at, if it says so itself, and the rest of it.
fn anchored<'a>(referrer: &Referrer, name: &'a str) -> Option<(Option<PathBuf>, &'a str)> {
    let in_playbook = name.strip_prefix(PLAYBOOK_DIR).map(|rest| (Some(referrer.base.clone()), rest));
    let (folder, rest) = in_playbook.or_else(|| Some((referrer.role.clone(), name.strip_prefix(ROLE_PATH)?)))?;
    Some((folder, rest.trim_start_matches('/')))
}

fn subfolders(usage: Usage) -> &'static [&'static str] {
    match usage {
        Usage::Playbook | Usage::Role | Usage::Meta => &[],
        Usage::Tasks => &["tasks"],
        Usage::Vars => &["vars"],
        Usage::Template => &["templates"],
        Usage::File => &["files"],
        Usage::Found | Usage::Word | Usage::Label => &["files", "templates", "vars", "tasks"],
    }
}

fn is_yaml(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == "yml" || end == "yaml")
}

/// Whether it is a list of plays. A guess at a name must not take the playbook next door.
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
