//! Values as JSON: masked by default, and whole only inside [`sealed`].

use std::{cell::RefCell, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _, ser::SerializeMap};

use super::{Secret, Value};

pub(super) const SECRET: &str = "$secret";
pub(super) const UNKNOWN: &str = "$unknown";
const SEALED: &str = "$sealed";
/// Beside `$sealed`: where the secrets lie in a text that has plain parts. It tells their lengths, so it is sealed too.
const HIDDEN: &str = "$hidden";

/// Encrypts the secrets in values that are stored or sent to a runner.
pub trait Seal: Send + Sync {
    fn seal(&self, plain: &[u8]) -> String;

    /// `Ok(None)` if the key is not at hand: the secret then reads as a secret that is not known.
    fn open(&self, sealed: &str) -> Result<Option<Vec<u8>>, String>;

    /// Whether it only fingerprints secrets, so that equal values must give equal JSON.
    fn is_fingerprint(&self) -> bool {
        false
    }
}

thread_local! {
    static SEAL: RefCell<Option<Arc<dyn Seal>>> = const { RefCell::new(None) };
}

/// Runs `work` with every [`Value`] serialized, and deserialized, without loss and with its secrets under `seal`.
///
/// Serde passes no context down, and the default must be the form that cannot leak. Hence a scope.
pub fn sealed<T>(seal: Arc<dyn Seal>, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Arc<dyn Seal>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            SEAL.set(self.0.take());
        }
    }
    let _restore = Restore(SEAL.replace(Some(seal)));
    work()
}

fn current_seal() -> Option<Arc<dyn Seal>> {
    SEAL.with_borrow(Clone::clone)
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Value::Null => serializer.serialize_unit(),
            Value::Bool(flag) => flag.serialize(serializer),
            Value::Number(number) => number.serialize(serializer),
            Value::String(text) => text.serialize(serializer),
            Value::List(items) => items.serialize(serializer),
            Value::Map(map) => {
                let mut entries = serializer.serialize_map(Some(map.len()))?;
                for (name, value) in map.iter() {
                    // A second `$` keeps a user's key apart from the markers.
                    if name.starts_with('$') && current_seal().is_some() {
                        entries.serialize_entry(&format!("${name}"), value)?;
                    } else {
                        entries.serialize_entry(name, value)?;
                    }
                }
                entries.end()
            }
            Value::Secret(inner) if let Some(seal) = current_seal() => {
                let plain = serde_json::to_vec::<Value>(inner).map_err(serde::ser::Error::custom)?;
                let mut entries = vec![(SEALED, seal.seal(&plain))];
                if !inner.hidden().is_empty() && !seal.is_fingerprint() {
                    let ranges: Vec<_> = inner.hidden().iter().map(|range| [range.start, range.end]).collect();
                    entries.push((HIDDEN, seal.seal(&serde_json::to_vec(&ranges).map_err(serde::ser::Error::custom)?)));
                }
                serializer.collect_map(entries)
            }
            Value::Secret(_) | Value::Unknown => self.shown().serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
        let json = serde_json::Value::deserialize(deserializer)?;
        match current_seal() {
            Some(seal) => unseal(json, &*seal).map_err(D::Error::custom),
            None => Ok(json.into()),
        }
    }
}

fn unseal(json: serde_json::Value, seal: &dyn Seal) -> Result<Value, String> {
    match json {
        serde_json::Value::Array(items) => items.into_iter().map(|item| unseal(item, seal)).collect(),
        serde_json::Value::Object(map) if map.contains_key(UNKNOWN) => Ok(Value::Unknown),
        serde_json::Value::Object(ref map) if let Some(text) = map.get(SEALED).and_then(|text| text.as_str()) => {
            let Some(plain) = seal.open(text)? else { return Ok(Value::secret(Value::Unknown)) };
            let json = serde_json::from_slice(&plain).map_err(|_| "a sealed value is not JSON")?;
            let value = unseal(json, seal)?;
            let Some(hidden) = map.get(HIDDEN).and_then(|text| text.as_str()) else { return Ok(Value::secret(value)) };
            let ranges: Vec<[usize; 2]> = serde_json::from_slice(&seal.open(hidden)?.unwrap_or_default())
                .map_err(|_| "the parts of a sealed text are not a list of ranges")?;
            let ranges = ranges.into_iter().map(|[start, end]| start..end).collect();
            Ok(Value::Secret(Arc::new(Secret::in_parts(value, ranges))))
        }
        serde_json::Value::Object(map) => map
            .into_iter()
            .map(|(name, value)| Ok((name.strip_prefix('$').unwrap_or(&name).to_owned(), unseal(value, seal)?)))
            .collect(),
        scalar => Ok(scalar.into()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    struct Hex;

    impl Seal for Hex {
        fn seal(&self, plain: &[u8]) -> String {
            hex::encode(plain)
        }

        fn open(&self, sealed: &str) -> Result<Option<Vec<u8>>, String> {
            hex::decode(sealed).map(Some).map_err(|error| error.to_string())
        }
    }

    fn sample() -> Value {
        let exact: Value = serde_json::from_str("[1.10, 123456789012345678901234567890]").unwrap();
        let lookalike = Value::from(json!({"$sealed": "00", "$unknown": true}));
        vec![Value::secret("hunter2"), Value::Unknown, exact, lookalike].into()
    }

    #[test]
    fn a_secret_prints_in_no_form() {
        let value = sample();
        for text in [format!("{value}"), format!("{value:?}"), serde_json::to_string(&value).unwrap()] {
            assert!(text.starts_with(r#"[{"$secret":true},{"$unknown":true},[1.10,"#), "{text}");
        }
    }

    #[test]
    fn a_sealed_value_comes_back_whole() {
        let text = sealed(Arc::new(Hex), || serde_json::to_string(&sample())).unwrap();
        assert!(!text.contains("hunter2"));
        assert_eq!(sealed(Arc::new(Hex), || serde_json::from_str::<Value>(&text)).unwrap(), sample());
    }
}
