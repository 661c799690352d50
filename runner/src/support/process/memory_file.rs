//! Files that a tool can open by a path, and that never reach a disk.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::{
        fd::AsRawFd,
        unix::fs::{PermissionsExt, symlink},
    },
    path::PathBuf,
};

pub(crate) struct Memory {
    file: File,
    link: Option<PathBuf>,
}

impl Memory {
    pub(crate) fn new(content: &str) -> io::Result<Memory> {
        let mut file = create()?;
        // A new memfd has mode 0777, so tools would execute it or refuse it.
        file.set_permissions(fs::Permissions::from_mode(0o600))?;
        file.write_all(content.as_bytes())?;
        Ok(Memory { file, link: None })
    }

    /// Also creates a symlink at `link`, for a tool that expects a certain path. Dropping the file removes the link.
    pub(crate) fn at(link: PathBuf, content: &str) -> io::Result<Memory> {
        let mut memory = Memory::new(content)?;
        fs::remove_file(&link).ok();
        symlink(memory.path(), &link)?;
        memory.link = Some(link);
        Ok(memory)
    }

    /// A path that only this user's processes can open.
    pub(crate) fn path(&self) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.file.as_raw_fd())
    }

    /// Returns the content, and truncates the file.
    pub(crate) fn take(&self) -> io::Result<String> {
        let content = fs::read_to_string(self.path())?;
        self.file.set_len(0).map(|()| content)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.link.take().map(fs::remove_file);
    }
}

/// A private folder, in memory where the machine has a place for that.
pub(crate) fn folder_in_memory(prefix: &str) -> io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(prefix).permissions(fs::Permissions::from_mode(0o700));
    builder.tempdir_in("/dev/shm").or_else(|_| builder.tempdir())
}

#[cfg(target_os = "linux")]
fn create() -> io::Result<File> {
    Ok(rustix::fs::memfd_create("wirebay", rustix::fs::MemfdFlags::CLOEXEC)?.into())
}

#[cfg(not(target_os = "linux"))]
fn create() -> io::Result<File> {
    Err(io::Error::other("only on Linux can the tool be handed secrets without a file"))
}
