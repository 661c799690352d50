//! Which key a server must show.

use russh::keys::{HashAlg, PublicKey};
use wirebay_library::Value;

use crate::drivers::common::settings::Reading;

const SHA256_IN_BASE64: usize = 43;

#[derive(Clone)]
pub(super) enum Expected {
    /// Nothing is pinned yet.
    Any,
    Key(Box<PublicKey>),
    Fingerprint(String),
}

impl Expected {
    /// Takes a line of a `.pub` file or of `known_hosts`, or text with a SHA256 fingerprint, as ssh-keygen prints it.
    pub(super) fn parse(text: &str) -> Option<Expected> {
        let words: Vec<_> = text.trim_start_matches('\u{feff}').split_whitespace().collect();
        let key = words.windows(2).find_map(|pair| PublicKey::from_openssh(&pair.join(" ")).ok());
        key.map(|key| Expected::Key(key.into())).or_else(|| {
            let hash = words.iter().find_map(|word| word.strip_prefix("SHA256:"))?.trim_end_matches(['=', '.']);
            let is_base64 = hash.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte));
            (is_base64 && hash.len() == SHA256_IN_BASE64).then(|| Expected::Fingerprint(format!("SHA256:{hash}")))
        })
    }

    pub(super) fn fingerprint(&self) -> Option<String> {
        match self {
            Expected::Any => None,
            Expected::Key(key) => Some(fingerprint(key)),
            Expected::Fingerprint(fingerprint) => Some(fingerprint.clone()),
        }
    }

    pub(super) fn admits(&self, key: &PublicKey) -> bool {
        self.fingerprint().is_none_or(|expected| expected == fingerprint(key))
    }
}

pub(super) fn fingerprint(key: &PublicKey) -> String {
    key.fingerprint(HashAlg::Sha256).to_string()
}

/// As `ssh-ed25519 AAAA…`.
pub(super) fn line(key: &PublicKey) -> String {
    PublicKey::from(key.key_data().clone()).to_string()
}

pub(super) fn check(value: &Value) -> Reading {
    match value.as_str().and_then(Expected::parse) {
        Some(Expected::Key(key)) => Ok(line(&key).into()),
        Some(Expected::Fingerprint(fingerprint)) => Ok(fingerprint.into()),
        _ => Err("a public key such as `ssh-ed25519 AAAA…`, or a fingerprint such as `SHA256:…`".into()),
    }
}
