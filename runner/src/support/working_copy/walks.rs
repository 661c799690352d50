//! Tells whether the program has walked a folder of the copy without following its links, and so missed real folders.
//!
//! A probe is a hidden folder with one link in it. Code that lists the probe is walking, and if it does not then list the
//! link's target, it follows no links. The folders above the program's own get no probe, since a walk of one reaches
//! the probe in the program's folder.
//!
//! A walk that skips hidden folders never lists a probe. `os.walk` is still known by the type of every link that it asks
//! for, which sets the link's time of access: an import lists the same folders, and touches no link.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    fs, io,
    mem::MaybeUninit,
    os::{fd::OwnedFd, unix::fs::symlink},
    path::{Path, PathBuf},
};

use parking_lot::{Mutex, MutexGuard};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use wirebay_library::relative;

use super::{
    WorkingCopy, absent_is_fine,
    placeholders::{mark_unfollowed, was_followed},
};

const PROBE: &str = ".zzz_wirebay_probe";
/// A link in the program's folder, which may have no other.
const LINK_PROBE: &str = ".zzz_wirebay_link";

/// What a watch is on. Each path is a real one.
#[derive(Clone, PartialEq)]
enum Watched {
    /// The program's folder, or one above it, in the copy.
    Folder(PathBuf),
    /// The probe in this folder.
    Probe(PathBuf),
    /// What the probes' links lead to.
    Target,
    /// The real folder that a link of the copy leads to.
    Linked(PathBuf),
}

pub(super) struct Walks {
    inotify: OwnedFd,
    watches: BTreeMap<i32, Watched>,
    /// The probes, in the copy.
    probes: Vec<PathBuf>,
    /// What has been opened so far, in order.
    opened: Mutex<Vec<Watched>>,
}

impl WorkingCopy {
    pub(crate) fn notice_walks(&mut self) -> io::Result<()> {
        let inotify = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC)?;
        let mut walks = Walks { inotify, watches: BTreeMap::new(), probes: Vec::new(), opened: Mutex::default() };
        let target = self.top.with_file_name("probe");
        fs::create_dir_all(&target)?;
        walks.watch(&target, Watched::Target)?;
        let parents = self.linked_folders.iter().filter_map(|it| it.parent());
        let beside = parents.filter(|it| !self.origin.starts_with(it) && !it.starts_with(&self.origin));
        for folder in BTreeSet::from_iter(beside.chain([self.origin.as_path()])) {
            let probe = self.place(folder).join(PROBE);
            fs::create_dir(&probe)?;
            walks.probes.push(probe.clone());
            symlink(&target, probe.join("link"))?;
            walks.watch(&probe, Watched::Probe(folder.to_owned()))?;
        }
        symlink(&target, self.dir.join(LINK_PROBE))?;
        walks.probes.push(self.dir.join(LINK_PROBE));
        mark_unfollowed(&self.dir.join(LINK_PROBE))?;
        let above = self.linked_folders.iter().filter(|it| it.parent().is_some_and(|it| self.origin.starts_with(it)));
        above.map(|it| self.place(it)).filter(|it| it.is_symlink()).try_for_each(|link| mark_unfollowed(&link))?;
        for folder in self.origin.ancestors() {
            walks.watch(&self.place(folder), Watched::Folder(folder.to_owned()))?;
        }
        for folder in self.linked_folders.iter().filter(|it| self.is_near(it)) {
            // One that cannot be watched cannot be listed either.
            walks.watch(folder, Watched::Linked(folder.clone())).ok();
        }
        self.walks = Some(walks);
        Ok(())
    }

    /// Fails if a walk has gone past a folder outside the program's own.
    pub(crate) fn require_no_skip(&self) -> Result<(), String> {
        let Some(skipped) = self.skipped(|folder| !folder.starts_with(&self.origin)) else { return Ok(()) };
        Err(format!(
            "it walks a folder without following links, and so misses `{skipped}`, which its working copy only links to; \
             list that under `include`, or give the program paths that start at `self.workspace`"
        ))
    }

    /// The excluded folders that a walk has gone past. It may have left them out on purpose, as by a `.dockerignore`.
    pub(crate) fn skipped_exclusions(&self) -> Option<String> {
        self.skipped(|folder| folder.starts_with(&self.origin))
    }

    /// Names, from the program's own folder, the linked ones that a walk has gone past and that `picks` takes.
    fn skipped(&self, picks: impl Fn(&Path) -> bool) -> Option<String> {
        let walks = self.walks.as_ref()?;
        let opened = walks.opened();
        let mut walked = walks_without_links(&opened, &self.origin);
        walked.extend(self.walk_past_probes(&opened));
        let skipped =
            self.linked_folders.iter().filter(|folder| picks(folder) && walked.iter().any(|it| folder.starts_with(it)));
        // A walk of limited depth, such as `*/*/*`, may follow links and still end at the probe.
        let skipped = skipped.filter(|folder| !opened.contains(&Watched::Linked(folder.to_path_buf())));
        let skipped: Vec<_> = skipped.map(|it| relative(&self.origin, it).display().to_string()).collect();
        (!skipped.is_empty()).then(|| skipped.join("`, `"))
    }

    /// The folder above the program's own at which a walk has started that skips hidden folders.
    fn walk_past_probes<'a>(&'a self, opened: &[Watched]) -> Option<&'a Path> {
        let own = Watched::Folder(self.origin.clone());
        let descents = opened.iter().enumerate().filter(|(_, it)| **it == own);
        let mut starts = descents.map(|(at, _)| start_of_descent(&opened[..=at], &self.origin));
        let has_asked_types = |start: &&Path| {
            let mut links = self.linked_folders.iter().filter(|it| it.parent() == Some(start)).peekable();
            links.peek().is_some() && links.all(|it| was_followed(&self.place(it)))
        };
        let may_walk =
            was_followed(&self.dir.join(LINK_PROBE)) && !opened.contains(&Watched::Probe(self.origin.clone()));
        starts.find(|start| may_walk && *start != self.origin && has_asked_types(start))
    }
}

impl Walks {
    fn watch(&mut self, folder: &Path, what: Watched) -> io::Result<()> {
        self.watches.insert(inotify::add_watch(&self.inotify, folder, WatchFlags::OPEN)?, what);
        Ok(())
    }

    fn opened(&self) -> MutexGuard<'_, Vec<Watched>> {
        let (mut opened, mut buffer) = (self.opened.lock(), [MaybeUninit::uninit(); 8192]);
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        while let Ok(event) = events.next() {
            // An event with a name is about an entry of the folder.
            opened.extend(self.watches.get(&event.wd()).filter(|_| event.file_name().is_none()).cloned());
        }
        opened
    }
}

/// The folders at which a walk that follows no links has started.
fn walks_without_links<'a>(opened: &'a [Watched], origin: &'a Path) -> BTreeSet<&'a Path> {
    let starts = opened.iter().enumerate().filter_map(|(at, watched)| {
        let Watched::Probe(folder) = watched else { return None };
        let next = opened[at + 1..].iter().find(|it| matches!(it, Watched::Probe(_) | Watched::Target));
        let start = if folder == origin { start_of_descent(&opened[..at], origin) } else { folder };
        (next != Some(&Watched::Target)).then_some(start)
    });
    starts.collect()
}

/// The highest folder from which `opened` ends by going straight down to `origin`.
fn start_of_descent<'a>(opened: &[Watched], origin: &'a Path) -> &'a Path {
    let folders = opened.iter().rev().filter_map(|it| if let Watched::Folder(path) = it { Some(path) } else { None });
    origin.ancestors().zip(folders).take_while(|(above, opened)| above == opened).last().map_or(origin, |it| it.0)
}

pub(super) fn is_probe(name: &OsStr) -> bool {
    name == PROBE || name == LINK_PROBE
}

pub(super) fn remove_probe(probe: &Path) -> io::Result<()> {
    absent_is_fine(fs::remove_dir_all(probe))
}

impl Drop for Walks {
    fn drop(&mut self) {
        self.probes.iter().for_each(|probe| drop(remove_probe(probe)));
    }
}
