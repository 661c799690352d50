//! Changing the keys that the workspace is encrypted to.

use super::{
    layers::{Layer, LayerWrites, Layers},
    storage::{Contents, Writes},
    store::Store,
};
use crate::{
    Error, ErrorCode,
    model::{Identity, IdentityStatus},
    ports::secret::{AccessChange, document},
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
        for (project, layers) in &contents.documents {
            let seal = |plain: &[u8]| self.seal(&keys, &list, plain).map(String::into_bytes);
            writes.documents.extend(Writes::of(project, self.encrypted_anew(project, layers, &seal)?).documents);
        }
        Ok(Writes { recipients: (list != contents.recipients).then_some(list), ..writes })
    }

    /// A project that has a folder is left with one file for each secret, and with no value that was overridden or removed.
    fn encrypted_anew(
        &self,
        project: &str,
        layers: &Layers,
        seal: &impl Fn(&[u8]) -> Result<Vec<u8>, Error>,
    ) -> Result<LayerWrites, Error> {
        if let Some(sealed) = layers.get(&Layer::Whole).filter(|_| layers.len() == 1) {
            let (_, plain) = self.identity.decrypt(&self.storage.document_name(project, &Layer::Whole), sealed)?;
            return Ok(vec![(Layer::Whole, Some(seal(&plain)?))]);
        }
        let mut files = Vec::new();
        for (key, named) in &self.open(project, layers, |_| true)? {
            for (name, value) in named {
                let plain = document::print_change(key, name, value.exposed().as_str());
                files.push((Layer::of_secret(key, name), Some(seal(plain.as_bytes())?)));
            }
        }
        // The base is the first to go, so that no removed secret comes back if this is cut off.
        let unused = layers.keys().filter(|layer| files.iter().all(|(written, _)| written != *layer));
        let unused: Vec<_> = unused.map(|layer| (layer.clone(), None)).collect();
        Ok([files, unused].concat())
    }
}
