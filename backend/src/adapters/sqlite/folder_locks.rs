//! Locks on single bytes of the state folder itself, which stand when someone removes the lock files in it.
//!
//! A folder cannot be opened for writing, so these are shared locks: they exclude nobody, but others can see them. They belong
//! to the open folder and not to the process, which only Linux offers. Elsewhere the lock files are all that there is.

use std::{fs::File, io, path::Path};

/// The locks are released when they are cleared, or when the process dies.
pub(super) struct FolderMarks(File);

impl FolderMarks {
    pub(super) fn open(folder: &Path) -> io::Result<FolderMarks> {
        File::open(folder).map(FolderMarks)
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use nix::{
        fcntl::{FcntlArg, fcntl},
        libc::{F_RDLCK, F_UNLCK, F_WRLCK, SEEK_SET, c_int, flock, off_t},
    };

    use super::FolderMarks;

    fn byte_of(name: &str, kind: c_int) -> flock {
        let hash = blake3::hash(name.as_bytes());
        let start = off_t::from_le_bytes(std::array::from_fn(|at| hash.as_bytes()[at])) & (off_t::MAX >> 1);
        flock { l_type: kind as _, l_whence: SEEK_SET as _, l_start: start, l_len: 1, l_pid: 0 }
    }

    impl FolderMarks {
        /// Does nothing on a file system that has no such locks.
        pub(in super::super) fn set(&self, name: &str) {
            _ = fcntl(&self.0, FcntlArg::F_OFD_SETLK(&byte_of(name, F_RDLCK)));
        }

        pub(in super::super) fn is_set_by_another(&self, name: &str) -> bool {
            let mut probe = byte_of(name, F_WRLCK);
            fcntl(&self.0, FcntlArg::F_OFD_GETLK(&mut probe)).is_ok() && c_int::from(probe.l_type) != F_UNLCK
        }

        pub(in super::super) fn clear(&self) {
            let all = flock { l_start: 0, l_len: 0, ..byte_of("", F_UNLCK) };
            _ = fcntl(&self.0, FcntlArg::F_OFD_SETLK(&all));
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl FolderMarks {
    pub(super) fn set(&self, _name: &str) {}

    pub(super) fn clear(&self) {}

    pub(super) fn is_set_by_another(&self, _name: &str) -> bool {
        false
    }
}
