//! The host key that a server must present.

use russh::keys::{HashAlg, PublicKey};
use wirebay_library::Value;

use crate::drivers::common::settings::Reading;

const SHA256_IN_BASE64: usize = 43;

#[derive(Clone)]
pub(super) enum ExpectedKey {
    /// Nothing is pinned yet.
    Any,
    Key(Box<PublicKey>),
    Fingerprint(String),
}

impl ExpectedKey {
    /// Takes a line of a `.pub` file or of `known_hosts`, or text with a SHA256 fingerprint, as ssh-keygen prints it.
    pub(super) fn parse(text: &str) -> Option<ExpectedKey> {
        let words: Vec<_> = text.trim_start_matches('\u{feff}').split_whitespace().collect();
        let key = words.windows(2).find_map(|pair| PublicKey::from_openssh(&pair.join(" ")).ok());
        key.map(|key| ExpectedKey::Key(key.into())).or_else(|| {
            let hash = words.iter().find_map(|word| word.strip_prefix("SHA256:"))?.trim_end_matches(['=', '.']);
            let is_base64 = hash.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte));
            (is_base64 && hash.len() == SHA256_IN_BASE64).then(|| ExpectedKey::Fingerprint(format!("SHA256:{hash}")))
        })
    }

    pub(super) fn fingerprint(&self) -> Option<String> {
        match self {
            ExpectedKey::Any => None,
            ExpectedKey::Key(key) => Some(fingerprint(key)),
            ExpectedKey::Fingerprint(fingerprint) => Some(fingerprint.clone()),
        }
    }

    pub(super) fn accepts(&self, key: &PublicKey) -> bool {
        self.fingerprint().is_none_or(|expected| expected == fingerprint(key))
    }
}

pub(super) fn fingerprint(key: &PublicKey) -> String {
    key.fingerprint(HashAlg::Sha256).to_string()
}

/// The key as `ssh-ed25519 AAAA…`, without its comment.
pub(super) fn openssh_line(key: &PublicKey) -> String {
    PublicKey::from(key.key_data().clone()).to_string()
}

pub(super) fn check(value: &Value) -> Reading {
    match value.as_str().and_then(ExpectedKey::parse) {
        Some(ExpectedKey::Key(key)) => Ok(openssh_line(&key).into()),
        Some(ExpectedKey::Fingerprint(fingerprint)) => Ok(fingerprint.into()),
        _ => Err("a public key such as `ssh-ed25519 AAAA…`, or a fingerprint such as `SHA256:…`".into()),
    }
}
