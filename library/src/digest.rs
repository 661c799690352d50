//! Fingerprints of structured data.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Map, Value};

/// A 128-bit fingerprint, in hexadecimal.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Digest(String);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Digest {
        Hasher::default().bytes(bytes).finish()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Builds a [`Digest`] from parts, so that no two sequences of parts run together.
#[derive(Default)]
pub struct Hasher {
    state: blake3::Hasher,
    secret_key: Option<[u8; 32]>,
}

impl Hasher {
    /// A hasher that includes secrets, keyed with `key`. The default hasher records only where a secret is.
    pub fn with_secrets(key: [u8; 32]) -> Hasher {
        Hasher { state: blake3::Hasher::new(), secret_key: Some(key) }
    }

    pub fn bytes(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        let bytes = bytes.as_ref();
        self.state.update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
        self
    }

    /// Takes in a map, whatever the order of its keys.
    pub fn map(&mut self, map: &Map) -> &mut Self {
        let mut entries: Vec<_> = map.iter().collect();
        entries.sort_unstable_by_key(|(name, _)| *name);
        self.bytes("{");
        for (name, value) in entries {
            self.bytes("key").bytes(name).value(value);
        }
        self.bytes("}")
    }

    pub fn value(&mut self, value: &Value) -> &mut Self {
        match value {
            Value::Null => self.bytes("null"),
            Value::Unknown => self.bytes("unknown"),
            Value::Bool(flag) => self.bytes(if *flag { "true" } else { "false" }),
            Value::Number(number) => self.bytes("number").bytes(number.as_str()),
            Value::String(text) => self.bytes("string").bytes(&**text),
            Value::List(items) => items.iter().fold(self.bytes("["), |hasher, item| hasher.value(item)).bytes("]"),
            Value::Map(map) => self.map(map),
            Value::Secret(inner) => match self.secret_key {
                Some(key) => {
                    let mut keyed = Hasher { state: blake3::Hasher::new_keyed(&key), secret_key: Some(key) };
                    self.bytes("secret").bytes(keyed.value(inner).finish().0)
                }
                None => self.bytes("secret"),
            },
        }
    }

    pub fn finish(&self) -> Digest {
        Digest(hex::encode(&self.state.finalize().as_bytes()[..16]))
    }
}
