//! A project's secrets as layers of encrypted files, so that two git branches which set different secrets share no file.
//!
//! Encrypting twice never gives the same bytes. So a whole document is not cut up when it is first changed, which two
//! branches would do differently: it moves into the project's folder as it is, and files of single secrets override it.

use std::collections::{BTreeMap, BTreeSet};

use wirebay_library::Key;

use crate::{
    ports::secret::{ProjectSecrets, SecretChanges, document},
    util::{encryption, files::NotText},
};

const BASE: &str = "base.age";

/// Starts each layer in an export of a project that has more than a whole document.
pub(super) const EXPORTED_LAYER: &str = "# layer\n";

/// Each layer overrides those before it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Layer {
    /// The whole document that the project had before its first single secret.
    Base,
    /// One secret, or its removal from the base, by the name of its file.
    Single(String),
    /// `PROJECT.age`, or the project's row.
    Whole,
}

/// A project's encrypted files.
pub(super) type Layers = BTreeMap<Layer, Vec<u8>>;

/// Changes to those files, in order. `None` removes one.
pub(super) type LayerWrites = Vec<(Layer, Option<Vec<u8>>)>;

impl Layer {
    /// The hash keeps names apart that differ in case alone, or in what is cut or left out of a file's name.
    pub(super) fn of_secret(key: &str, name: &str) -> Layer {
        let is_plain = |it: &char| it.is_ascii_alphanumeric() || "_-.".contains(*it);
        let label: String = format!("{key}.{name}").chars().filter(is_plain).take(100).collect();
        let hash = blake3::hash(format!("{key}\0{name}").as_bytes()).to_hex();
        Layer::Single(format!("{}-{}.age", label.trim_start_matches('.'), &hash[..8]))
    }

    /// `None` for a file of the project's folder that is no layer.
    pub(super) fn of_file(name: String) -> Option<Layer> {
        let is_layer = name.ends_with(".age") && !name.starts_with('.');
        is_layer.then(|| if name == BASE { Layer::Base } else { Layer::Single(name) })
    }

    /// Its name in the project's folder. `None` for the whole document, which lies beside that.
    pub(super) fn file_name(&self) -> Option<&str> {
        match self {
            Layer::Base => Some(BASE),
            Layer::Single(name) => Some(name),
            Layer::Whole => None,
        }
    }

    /// Lays the layer's decrypted text over `secrets`. A single secret must be the one that its file is named for, so that no
    /// file can stand in for another.
    pub(super) fn lay_over(&self, secrets: &mut ProjectSecrets, plain: &[u8]) -> Result<(), String> {
        if !matches!(self, Layer::Single(_)) {
            document::parse(plain)?.into_iter().for_each(|(key, named)| secrets.entry(key).or_default().extend(named));
            return Ok(());
        }
        let changes = document::parse_changes(plain)?;
        let held = changes.iter().flat_map(|(key, named)| named.keys().map(move |name| Layer::of_secret(key, name)));
        if !held.eq([self.clone()]) {
            return Err("it does not hold the one secret that it is named for; restore it".to_owned());
        }
        apply(secrets, &changes);
        Ok(())
    }
}

pub(super) fn apply(secrets: &mut ProjectSecrets, changes: &SecretChanges) {
    if let Some(changed) = document::changed(secrets, changes) {
        *secrets = changed;
    }
}

pub(super) fn value_of<'a>(secrets: &'a ProjectSecrets, key: &Key, name: &str) -> Option<&'a str> {
    secrets.get(key)?.get(name)?.exposed().as_str()
}

/// The key and the name of each secret whose value differs.
pub(super) fn differing<'a>(one: &'a ProjectSecrets, other: &'a ProjectSecrets) -> BTreeSet<(&'a Key, &'a str)> {
    let all = one.iter().chain(other).flat_map(|(key, named)| named.keys().map(move |name| (key, name.as_str())));
    all.filter(|(key, name)| value_of(one, key, name) != value_of(other, key, name)).collect()
}

/// The layers as one text, which takes no identity to make.
pub(super) fn exported(layers: &Layers) -> Result<String, NotText> {
    let is_whole = layers.keys().eq([&Layer::Whole]);
    let start = if is_whole { "" } else { EXPORTED_LAYER };
    layers.values().map(|sealed| Ok(format!("{start}{}", encryption::armored(sealed)?))).collect()
}
