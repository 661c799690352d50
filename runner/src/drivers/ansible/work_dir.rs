//! Chooses the folder that a playbook runs in: the user's own, or a working copy on a remote runner and in a refresh
//! after an edit.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
};

use wirebay_library::{Digest, Map, PlaybookFolder, Reading, SourceFile, Sources, joined, settled};

use super::working_copy::WorkingCopy;
use crate::{CallPurpose, Context, Environment, drivers::common::settings::Settings};

pub(super) struct WorkDir {
    /// The playbook's folder.
    pub(super) dir: PathBuf,
    pub(super) config: Option<PathBuf>,
    /// The user's inventory files and folders.
    pub(super) inventories: Vec<PathBuf>,
    workspace: PathBuf,
    copy: Option<WorkingCopy>,
}

pub(super) fn workspace(environment: &Environment) -> PathBuf {
    settled(&environment.workspace)
}

fn variable<'a>(environment: &'a Environment, name: &str) -> Option<&'a str> {
    environment.variables.get(OsStr::new(name))?.to_str().filter(|value| !value.is_empty())
}

impl WorkDir {
    pub(super) async fn find(cx: &Context<'_>, settings: &Map) -> io::Result<WorkDir> {
        let (environment, workspace) = (cx.environment, workspace(cx.environment));
        let sources =
            recorded_sources(cx, settings).ok_or_else(|| io::Error::other("its files are not on record; update it"))?;
        let dir = joined(&workspace, &sources.dir);
        // A remote runner always uses a copy. Its workspace may match only some of the time, and switching would lose
        // what the playbook has written.
        let (is_remote, mut added) = (cx.records.is_remote(), Vec::new());
        let mut is_in_place = !is_remote;
        if cx.purpose == CallPurpose::Refresh {
            let (own, recorded, scans) = (environment.clone(), sources.clone(), scans(cx, settings));
            let compare =
                move || (recorded.is_in_place(&self::workspace(&own)), self::added_files(&own, &scans, &recorded));
            let is_unedited;
            (is_unedited, added) = tokio::task::spawn_blocking(compare).await?;
            is_in_place &= is_unedited && added.is_empty();
        } else if !is_remote {
            require_unedited(settings, &sources, &workspace, &dir)?;
        }
        if is_in_place {
            return Ok(WorkDir::at(environment, settings, &workspace, dir));
        }
        // The playbooks of a folder share what they write, such as a password.
        let name = is_remote.then(|| format!("playbooks-{}", Digest::of(sources.dir.as_bytes())));
        let open = async |left_out: &[String]| {
            let copy = WorkingCopy::open(environment, name.as_deref(), &sources, left_out).await?;
            added.iter().try_for_each(|path| copy.hide(path)).map(|()| copy)
        };
        // The first copy has no placeholders, so that our own search for the inventory does not count as a use of a
        // missing file.
        let mut copy = open(&[]).await?;
        let work_dir = WorkDir::at(environment, settings, &copy.workspace, copy.folder.dir.clone());
        if is_remote {
            drop(copy);
            copy = open(cx.records.left_out()).await?;
        }
        Ok(WorkDir { copy: Some(copy), ..work_dir })
    }

    /// Finds the configuration and inventories as Ansible would, if it were started beside the nearest `ansible.cfg`.
    fn at(environment: &Environment, settings: &Map, workspace: &Path, dir: PathBuf) -> WorkDir {
        let home = variable(environment, "HOME").map(Path::new);
        let folder = PlaybookFolder { dir: &dir, workspace, home };
        let config = folder.config();
        let inventories = match settings.text("inventory").or(variable(environment, PlaybookFolder::INVENTORY_VARIABLE))
        {
            Some(list) => folder.listed(workspace, list),
            None => {
                let named = variable(environment, "ANSIBLE_CONFIG").map(|path| dir.join(path));
                let inside = named.as_ref().map(|folder| folder.join("ansible.cfg"));
                let configs = [config.clone(), named, inside, home.map(|home| home.join(".ansible.cfg"))];
                folder.inventories(configs.into_iter().flatten().find(|config| config.is_file()).as_deref())
            }
        };
        WorkDir { dir, config, inventories, workspace: workspace.to_owned(), copy: None }
    }

    /// Fails if the playbook used a file that was not sent to this runner.
    pub(super) fn require_complete(&self) -> Result<(), String> {
        self.copy.as_ref().map_or(Ok(()), |copy| copy.folder.require_complete())
    }

    /// `text` with its paths made relative to the workspace.
    pub(super) fn with_short_paths(&self, text: &str) -> String {
        text.replace(&*self.workspace.join("").to_string_lossy(), "")
    }
}

/// An earlier unit may write files that the playbook reads, but the playbook itself must be unchanged since the
/// operation began.
fn require_unedited(settings: &Map, recorded: &Sources, workspace: &Path, dir: &Path) -> io::Result<()> {
    let playbook = dir.join(Path::new(settings.text("playbook").unwrap_or_default()).file_name().unwrap_or_default());
    let own = recorded.files().into_iter().flatten().find(|file| joined(workspace, &file.path) == playbook);
    match own.is_none_or(|own| std::fs::read(&playbook).is_ok_and(|content| content == own.content)) {
        true => Ok(()),
        false => Err(io::Error::other("it has been edited since the operation began; update again")),
    }
}

/// All of the playbook's recorded files, with paths relative to the workspace.
fn recorded_sources(cx: &Context<'_>, settings: &Map) -> Option<Sources> {
    let own = cx.records.sources(settings.text("files")?)?;
    let mut files = workspace_files(own)?;
    for digest in settings.value("include").children().chain(settings.get("inventoryFiles")) {
        files.extend(workspace_files(cx.records.sources(digest.as_str()?)?)?);
    }
    Some(Sources::new(String::new(), from_workspace(own, &own.dir), Vec::new(), files))
}

fn from_workspace(sources: &Sources, path: &str) -> String {
    joined(sources.root.as_ref(), path).to_string_lossy().into_owned()
}

fn workspace_files(sources: &Sources) -> Option<Vec<SourceFile>> {
    let place = |file: SourceFile| SourceFile { path: from_workspace(sources, &file.path), ..file };
    Some(sources.files()?.into_iter().map(place).collect())
}

fn paths(sources: &Sources) -> BTreeSet<PathBuf> {
    workspace_files(sources).into_iter().flatten().map(|file| file.path.into()).collect()
}

/// The scans that collected the playbook's files. Only the digest of an `include` is known, so one with a single file
/// is assumed not to be a folder.
fn scans(cx: &Context<'_>, settings: &Map) -> Vec<(Reading, String)> {
    let named = [(Reading::PLAYBOOK, "playbook"), (Reading::INVENTORY, "inventory")].into_iter();
    let included = settings.value("include").children().filter_map(|digest| cx.records.sources(digest.as_str()?));
    let folders = included.filter(|it| !matches!(it.files().as_deref(), Some([only]) if !only.path.contains('/')));
    let named = named.filter_map(|(reading, name)| Some((reading, settings.text(name)?.to_owned())));
    named.chain(folders.map(|sources| (Reading::FOLDER, sources.root.clone()))).collect()
}

/// New files that Ansible loads automatically, which are edits that have not been applied. Any other new file may be
/// one that the playbook wrote and needs.
fn added_files(environment: &Environment, scans: &[(Reading, String)], recorded: &Sources) -> Vec<PathBuf> {
    const AUTO_LOADED: [&str; 5] = ["group_vars", "host_vars", "ansible.cfg", "main.yml", "main.yaml"];
    let current = scans.iter().flat_map(|(reading, path)| {
        let taken = Sources::take(&environment.workspace, |name| variable(environment, name), *reading, path);
        let is_auto_loaded = |path: &PathBuf| {
            *reading != Reading::PLAYBOOK
                || path
                    .iter()
                    .filter_map(OsStr::to_str)
                    .any(|it| AUTO_LOADED.contains(&it) || it.starts_with("inventor"))
        };
        taken.iter().flat_map(paths).filter(is_auto_loaded).collect::<Vec<_>>()
    });
    current.collect::<BTreeSet<_>>().difference(&paths(recorded)).cloned().collect()
}

/// Version 0.1.0 recorded no inventory, and did record what a playbook writes. That difference alone must not rerun a
/// playbook.
pub(super) fn differs_only_by_upgrade(cx: &Context<'_>, before: &Map, desired: &Map) -> Option<bool> {
    if before.contains_key("unguardedCheck") || !desired.contains_key("unguardedCheck") {
        return None;
    }
    let [old, new] = [before, desired].map(|settings| cx.records.sources(settings.text("files")?));
    let (old, new, workspace) = (old?, new?, workspace(cx.environment));
    let work_dir = WorkDir::at(cx.environment, desired, &workspace, joined(&workspace, from_workspace(new, &new.dir)));
    let is_of_inventory = |path: &Path| {
        work_dir.inventories.iter().any(|inventory| {
            let beside = ["group_vars", "host_vars"].map(|name| inventory.with_file_name(name));
            path.starts_with(inventory)
                || inventory.parent() != Some(&work_dir.dir) && beside.iter().any(|it| path.starts_with(it))
        })
    };
    let (had, has) = (paths(old), paths(new));
    Some(old.changes_in_place(new).iter().map(Path::new).all(|path| match (had.contains(path), has.contains(path)) {
        (false, _) => is_of_inventory(&joined(&workspace, path)),
        (true, false) => workspace.join(path).exists(),
        (true, true) => false,
    }))
}
