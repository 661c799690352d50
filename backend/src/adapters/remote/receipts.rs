//! A locked file for each job that a runner may be writing for. One that is found unlocked shows that the process which
//! had the job is dead. Without that proof, a new process under the runner's name may be a second one beside it.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
};

use wirebay_library::Digest;

use super::protocol::JobRef;

pub(super) struct Receipts {
    folder: PathBuf,
    /// The jobs that an earlier process died with.
    pub lost: Vec<JobRef>,
}

impl Receipts {
    pub(super) fn open(folder: PathBuf) -> Receipts {
        let read = |entry: fs::DirEntry| {
            let file = File::open(entry.path()).ok()?;
            file.try_lock().ok()?;
            serde_json::from_reader(file).ok()
        };
        let lost = fs::read_dir(&folder).into_iter().flatten().flatten().filter_map(read).collect();
        Receipts { folder, lost }
    }

    fn path(&self, id: &str) -> PathBuf {
        self.folder.join(Digest::of(id).as_str())
    }

    /// It need not be durable: without it, a unit only stays blocked until it is released.
    pub(super) fn write(&self, ticket: &JobRef) -> io::Result<File> {
        fs::create_dir_all(&self.folder)?;
        let mut file = File::create(self.path(&ticket.id))?;
        file.try_lock()?;
        file.write_all(&serde_json::to_vec(ticket)?).map(|()| file)
    }

    pub(super) fn remove(&self, id: &str) {
        _ = fs::remove_file(self.path(id));
    }
}
