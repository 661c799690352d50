//! Changing the keys that the workspace is encrypted to.

use std::path::{Path, PathBuf};

use super::{
    Store,
    keys::{self, Keys},
    read,
};
use crate::{
    Error, ErrorCode,
    backends::secret::AccessChange,
    files::{self, Mode},
    wire::{Identity, IdentityStatus},
};

fn write(path: &Path, text: &str) -> Result<(), Error> {
    files::write_atomic(path, text.as_bytes(), Mode::Keep).map_err(|cause| files::unavailable("write", path, cause))
}

/// The lines of the list after `change`. Our newest key takes the place of our older ones.
fn amended(list: &str, keys: &Keys, change: &AccessChange) -> Result<String, Error> {
    let mut lines: Vec<_> = list.lines().map(|it| if keys.owns(it.trim()) { keys.public() } else { it }).collect();
    let has = |lines: &[&str], key: &str| lines.iter().any(|line| line.trim() == key);
    match change {
        // Never quoted, since a private key is easily pasted in its place.
        AccessChange::Add(key) | AccessChange::Remove(key) if !keys::is_public(key) => {
            let message = "that is not an age public key (age1…); `wirebay identity show` prints one";
            return Err(Error::new(ErrorCode::Invalid, message));
        }
        AccessChange::Add(key) => {
            // Ours too, or the newcomer's first write would shut us out.
            for key in [keys.public(), if keys.owns(key) { keys.public() } else { key }] {
                if !has(&lines, key) {
                    lines.push(key);
                }
            }
        }
        AccessChange::Remove(key) if keys.owns(key) => {
            let message = "that key is this identity's own, and may be the last that opens the secrets; \
                           another recipient can remove it, and `wirebay identity rotate` replaces it";
            return Err(Error::new(ErrorCode::Refused, message));
        }
        AccessChange::Remove(key) if !has(&lines, key) => {
            let advice = "if it was taken off the list already, run `wirebay identity reencrypt`";
            return Err(Error::new(ErrorCode::NotFound, format!("{key} is not a recipient; {advice}")));
        }
        AccessChange::Remove(key) => lines.retain(|line| line.trim() != key),
        AccessChange::Rotate | AccessChange::Reencrypt => {}
    }
    Ok(lines.iter().flat_map(|line| [line, "\n"]).collect())
}

impl Store {
    pub(super) fn recipients(&self) -> Result<(PathBuf, String), Error> {
        let path = self.folder.join("recipients.txt");
        let text = files::decode_text(&read(&path)?.unwrap_or_default());
        Ok((path, text))
    }

    pub(super) fn describe(&self) -> Result<Identity, Error> {
        let (status, public_keys) = match self.identity.load() {
            Ok(None) => (IdentityStatus::Missing, Vec::new()),
            Ok(Some(keys)) if self.identity.has_passphrase()? => (IdentityStatus::Unlocked, keys.all_public()),
            Ok(Some(keys)) => (IdentityStatus::Plain, keys.all_public()),
            Err(error) if error.code == ErrorCode::Locked => (IdentityStatus::Locked, Vec::new()),
            Err(error) => return Err(error),
        };
        let list = self.recipients()?.1;
        let public = keys::key_lines(&list).map(|(_, key)| key).filter(|key| keys::is_public(key));
        let path = self.identity.path().map(|path| path.display().to_string());
        Ok(Identity { path, status, public_keys, recipients: public.map(str::to_owned).collect() })
    }

    /// The identity is written first, then the list, then the files: wherever it stops, the identity opens them all.
    pub(super) fn change_access(&self, change: &AccessChange) -> Result<(), Error> {
        let rehearse = |keys: &Keys| {
            let (path, old) = self.recipients()?;
            let list = amended(&old, keys, change)?;
            keys.seal(&list, b"").map_err(|cause| files::unavailable("encrypt to", &path, cause))?;
            let mut plain = Vec::new();
            for (what, project, sealed) in self.sealed_files()? {
                plain.push((self.path(&project), self.open(&what, &sealed)?.1));
            }
            Ok::<_, Error>(((list != old).then_some(path), list, plain))
        };
        let mut keys = self.identity.require()?;
        rehearse(&keys)?;
        if *change == AccessChange::Rotate {
            keys = self.identity.rotate()?;
        }
        let _lock = self.lock()?;
        let (changed, list, plain) = rehearse(&keys)?;
        changed.iter().try_for_each(|path| write(path, &list))?;
        plain.iter().try_for_each(|(path, plain)| write(path, &self.seal(&keys, plain)?))
    }
}
