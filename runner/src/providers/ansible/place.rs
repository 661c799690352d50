//! Where a playbook runs: in the user's own folder, or in a copy if the files there are not the recorded ones.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
};

use wirebay_library::{Digest, Map, PlaybookFolder, Reading, SourceFile, Sources, joined, settled};

use super::copy::WorkingCopy;
use crate::{Context, Environment, Occasion, providers::settings::Settings};

pub(super) struct Place {
    /// The playbook's folder.
    pub(super) dir: PathBuf,
    pub(super) config: Option<PathBuf>,
    /// The user's.
    pub(super) inventories: Vec<PathBuf>,
    workspace: PathBuf,
    /// With the files that it was made from.
    copy: Option<(WorkingCopy, Sources)>,
}

pub(super) fn workspace(environment: &Environment) -> PathBuf {
    settled(&environment.workspace)
}

fn variable<'a>(environment: &'a Environment, name: &str) -> Option<&'a str> {
    environment.variables.get(OsStr::new(name))?.to_str().filter(|value| !value.is_empty())
}

impl Place {
    pub(super) async fn find(cx: &Context<'_>, settings: &Map) -> io::Result<Place> {
        let (environment, workspace) = (cx.environment, workspace(cx.environment));
        let sources =
            recorded(cx, settings).ok_or_else(|| io::Error::other("its files are not on record; update it"))?;
        let scans = if cx.occasion == Occasion::Refresh { scans(cx, settings) } else { Vec::new() };
        let (own, recorded) = (environment.clone(), sources.clone());
        let compare = move || (recorded.is_in_place(&self::workspace(&own)), added(&own, &scans, &recorded));
        let (is_in_place, added) = tokio::task::spawn_blocking(compare).await?;
        // A runner's folder may match today and not tomorrow, and what the playbook has written must not be left behind.
        let is_remote = cx.records.is_remote();
        if is_in_place && added.is_empty() && !is_remote {
            return Ok(Place::at(environment, settings, &workspace, joined(&workspace, &sources.dir)));
        }
        // The playbooks of a folder share what they write, such as a password.
        let name = is_remote.then(|| format!("playbooks-{}", Digest::of(sources.dir.as_bytes())));
        let open = async |left_out: &[String]| {
            let copy = WorkingCopy::open(environment, name.as_deref(), &sources, left_out).await?;
            added.iter().try_for_each(|path| copy.hide(path)).map(|()| copy)
        };
        // Our own search for the inventory must not count as the playbook reaching for what is left out.
        let mut copy = open(&[]).await?;
        let place = Place::at(environment, settings, &copy.workspace, copy.folder.dir.clone());
        if is_remote {
            drop(copy);
            copy = open(cx.records.left_out()).await?;
        }
        Ok(Place { copy: Some((copy, sources)), ..place })
    }

    /// As Ansible would choose, if it were started beside the nearest `ansible.cfg`.
    fn at(environment: &Environment, settings: &Map, workspace: &Path, dir: PathBuf) -> Place {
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
        Place { dir, config, inventories, workspace: workspace.to_owned(), copy: None }
    }

    /// Fails if the playbook has reached for something that only the server has.
    pub(super) fn require_complete(&self) -> Result<(), String> {
        self.copy.as_ref().map_or(Ok(()), |(copy, _)| copy.folder.require_complete())
    }

    /// After a run that an edit has driven into a temporary copy.
    pub(super) fn keep_written(&self, cx: &Context<'_>) -> io::Result<()> {
        let temporary = self.copy.as_ref().filter(|_| !cx.records.is_remote());
        temporary.map_or(Ok(()), |(copy, sources)| copy.hand_back(&workspace(cx.environment), sources))
    }

    /// `text` with its paths from the workspace.
    pub(super) fn with_short_paths(&self, text: &str) -> String {
        text.replace(&*self.workspace.join("").to_string_lossy(), "")
    }
}

/// All of its files, with paths from the workspace.
fn recorded(cx: &Context<'_>, settings: &Map) -> Option<Sources> {
    let own = cx.records.sources(settings.text("files")?)?;
    let mut files = placed(own)?;
    for digest in settings.value("include").children().chain(settings.get("inventoryFiles")) {
        files.extend(placed(cx.records.sources(digest.as_str()?)?)?);
    }
    Some(Sources::new(String::new(), from_workspace(own, &own.dir), Vec::new(), files))
}

fn from_workspace(sources: &Sources, path: &str) -> String {
    joined(sources.root.as_ref(), path).to_string_lossy().into_owned()
}

fn placed(sources: &Sources) -> Option<Vec<SourceFile>> {
    let place = |file: SourceFile| SourceFile { path: from_workspace(sources, &file.path), ..file };
    Some(sources.files()?.into_iter().map(place).collect())
}

fn paths(sources: &Sources) -> BTreeSet<PathBuf> {
    placed(sources).into_iter().flatten().map(|file| file.path.into()).collect()
}

/// How its files were taken. Only the digest of an `include` is known, and one file alone is taken to be no folder.
fn scans(cx: &Context<'_>, settings: &Map) -> Vec<(Reading, String)> {
    let named = [(Reading::Playbook, "playbook"), (Reading::Inventory, "inventory")].into_iter();
    let included = settings.value("include").children().filter_map(|digest| cx.records.sources(digest.as_str()?));
    let folders = included.filter(|it| !matches!(it.files().as_deref(), Some([only]) if !only.path.contains('/')));
    let named = named.filter_map(|(reading, name)| Some((reading, settings.text(name)?.to_owned())));
    named.chain(folders.map(|sources| (Reading::Folder, sources.root.clone()))).collect()
}

/// The files that would be taken today, and were not. They are an edit that is not applied.
fn added(environment: &Environment, scans: &[(Reading, String)], recorded: &Sources) -> Vec<PathBuf> {
    let today = scans.iter().filter_map(|(reading, path)| {
        Sources::take(&environment.workspace, |name| variable(environment, name), *reading, path).ok()
    });
    let today: BTreeSet<_> = today.flat_map(|sources| paths(&sources)).collect();
    today.difference(&paths(recorded)).cloned().collect()
}

/// Version 0.1.0 took no inventory, and took what a playbook writes. That difference alone must run no playbook.
pub(super) fn differs_only_by_upgrade(cx: &Context<'_>, before: &Map, desired: &Map) -> Option<bool> {
    if before.contains_key("unguardedCheck") || !desired.contains_key("unguardedCheck") {
        return None;
    }
    let [old, new] = [before, desired].map(|settings| cx.records.sources(settings.text("files")?));
    let (old, new, workspace) = (old?, new?, workspace(cx.environment));
    let place = Place::at(cx.environment, desired, &workspace, joined(&workspace, from_workspace(new, &new.dir)));
    let is_of_inventory = |path: &Path| {
        place.inventories.iter().any(|inventory| {
            let beside = ["group_vars", "host_vars"].map(|name| inventory.with_file_name(name));
            path.starts_with(inventory)
                || inventory.parent() != Some(&place.dir) && beside.iter().any(|it| path.starts_with(it))
        })
    };
    let (had, has) = (paths(old), paths(new));
    Some(old.changes_in_place(new).iter().map(Path::new).all(|path| match (had.contains(path), has.contains(path)) {
        (false, _) => is_of_inventory(&joined(&workspace, path)),
        (true, false) => workspace.join(path).exists(),
        (true, true) => false,
    }))
}
