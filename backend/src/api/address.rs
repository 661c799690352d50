//! `server.json`: how commands find a workspace's server, and know that it is alive.
//!
//! The server holds a lock on that very file. The kernel drops it however the server ends, so a file without one is a
//! leftover, and its token is never sent to whatever has the port now.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::{Error, ErrorCode, Settings};

const FILE: &str = "server.json";

#[derive(Serialize, Deserialize)]
pub(crate) struct Address {
    pub(crate) url: String,
    pub(crate) token: String,
}

impl Address {
    pub(crate) fn of_running_server(settings: &Settings) -> Option<Address> {
        let file = File::open(settings.state_path.join(FILE)).ok()?;
        match file.try_lock_shared() {
            Err(TryLockError::WouldBlock) => serde_json::from_reader(io::BufReader::new(file)).ok(),
            _ => None,
        }
    }
}

/// The lock that makes this process the workspace's only server.
pub(super) struct ServerLock {
    dir: PathBuf,
    published: Option<File>,
    _lock: File,
}

impl ServerLock {
    pub(super) fn take(settings: &Settings) -> Result<ServerLock, Error> {
        let dir = settings.private_dir()?;
        let path = dir.join("server.lock");
        let lock = File::create(&path).map_err(|error| cannot_write(&path, error))?;
        match lock.try_lock() {
            Ok(()) => Ok(ServerLock { dir, published: None, _lock: lock }),
            Err(TryLockError::Error(error)) => Err(cannot_write(&path, error)),
            Err(TryLockError::WouldBlock) => {
                let at = Address::of_running_server(settings).map(|address| format!(" at {}", address.url));
                let message = format!("this workspace already has a server{}", at.unwrap_or_default());
                Err(Error::new(ErrorCode::Busy, message))
            }
        }
    }

    /// A random token that outlives the server, so that an open canvas stays signed in across a restart.
    pub(super) fn persistent_token(&self) -> Result<String, Error> {
        let path = self.dir.join("token");
        let mut bytes = [0; 32];
        if fs::read_to_string(&path).is_ok_and(|kept| hex::decode_to_slice(kept.trim(), &mut bytes).is_ok()) {
            return Ok(hex::encode(bytes));
        }
        getrandom::fill(&mut bytes).map_err(|error| cannot_write(&path, io::Error::other(error.to_string())))?;
        let token = hex::encode(bytes);
        self.write_locked(&path, token.as_bytes()).map_err(|error| cannot_write(&path, error))?;
        Ok(token)
    }

    pub(super) fn publish(&mut self, address: &Address) -> Result<(), Error> {
        let path = self.dir.join(FILE);
        let written = serde_json::to_vec(address).map_err(io::Error::from);
        let written = written.and_then(|json| self.write_locked(&path, &json));
        self.published = Some(written.map_err(|error| cannot_write(&path, error))?);
        Ok(())
    }

    /// The file appears whole, with mode 0600, and locked for as long as the result is held.
    fn write_locked(&self, path: &Path, content: &[u8]) -> io::Result<File> {
        let mut file = NamedTempFile::new_in(&self.dir)?;
        file.write_all(content)?;
        file.write_all(b"\n")?;
        file.as_file().lock()?;
        Ok(file.persist(path)?)
    }
}

impl Drop for ServerLock {
    fn drop(&mut self) {
        if self.published.is_some() {
            // A file that cannot be removed does no harm: without its lock, commands ignore it.
            _ = fs::remove_file(self.dir.join(FILE));
        }
    }
}

fn cannot_write(path: &Path, error: io::Error) -> Error {
    Error::new(ErrorCode::Unavailable, format!("cannot write {}: {error}", path.display()))
}

/// Where this machine reaches a server that listens on `socket`.
pub(super) fn local_url(mut socket: SocketAddr) -> String {
    match socket.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => socket.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => socket.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    format!("http://{socket}")
}
