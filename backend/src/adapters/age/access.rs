//! Changing the keys that the workspace is encrypted to.

use super::{
    storage::{Contents, Writes},
    store::Store,
};
use crate::{
    Error, ErrorCode,
    model::{Identity, IdentityStatus},
    ports::secret::AccessChange,
    util::{encryption as keys, encryption::Keys},
};

/// The lines of the list after `change`. Our newest key takes the place of our older ones.
fn amended(list: &str, keys: &Keys, change: &AccessChange) -> Result<String, Error> {
    let mut lines: Vec<_> = list.lines().map(|it| if keys.owns(it.trim()) { keys.public() } else { it }).collect();
    let has = |lines: &[&str], key: &str| lines.iter().any(|line| line.trim() == key);
    match change {
        AccessChange::Add(key) | AccessChange::Remove(key) if !keys::is_public(key) => {
            return Err(keys::not_public());
        }
        AccessChange::Add(key) => {
            // Our own key is listed too, or the new recipient's first write would lock us out.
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
    pub(super) fn describe(&self, contents: &Contents) -> Result<Identity, Error> {
        let (status, public_keys) = match self.identity.load() {
            Ok(None) => (IdentityStatus::Missing, Vec::new()),
            Ok(Some(keys)) if self.identity.has_passphrase()? => (IdentityStatus::Unlocked, keys.all_public()),
            Ok(Some(keys)) => (IdentityStatus::Plain, keys.all_public()),
            Err(error) if error.code == ErrorCode::Locked => (IdentityStatus::Locked, Vec::new()),
            Err(error) => return Err(error),
        };
        let path = self.identity.path().map(|path| path.display().to_string());
        Ok(Identity { path, status, public_keys, recipients: keys::listed(&contents.recipients) })
    }

    /// The list after `change`, and every document encrypted anew.
    pub(super) fn change_access(&self, change: &AccessChange, contents: &Contents) -> Result<Writes, Error> {
        let keys = self.identity.require()?;
        let list = amended(&contents.recipients, &keys, change)?;
        self.seal(&keys, &list, b"")?;
        let mut writes = Writes::default();
        for (project, sealed) in &contents.documents {
            let (_, plain) = self.identity.decrypt(&self.storage.document_name(project), sealed)?;
            writes.documents.insert(project.clone(), Some(self.seal(&keys, &list, &plain)?));
        }
        Ok(Writes { recipients: (list != contents.recipients).then_some(list), ..writes })
    }
}
