//! Paths into values, such as `disks[0].size` or `tags["app.kubernetes.io/name"]`.

use std::{fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Map, Value};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    Field(String),
    Index(usize),
}

/// The empty path is the value itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ValuePath(Vec<Segment>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not a path: {cause}; write it like `disks[0].size` or `tags[\"a.b\"]`")]
pub struct PathError {
    text: String,
    cause: &'static str,
}

impl ValuePath {
    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn field(&self, name: &str) -> ValuePath {
        self.then([Segment::Field(name.to_owned())])
    }

    pub fn then(&self, more: impl IntoIterator<Item = Segment>) -> ValuePath {
        ValuePath(self.0.iter().cloned().chain(more).collect())
    }

    /// What lies at this path. A part of a secret is secret, and a part of an unknown is unknown.
    pub fn get(&self, value: &Value) -> Option<Value> {
        let (mut here, mut secret) = (value, false);
        for segment in &self.0 {
            secret |= here.is_secret();
            here = match (here.exposed(), segment) {
                (Value::Unknown, _) => break,
                (Value::Map(map), Segment::Field(name)) => map.get(name)?,
                (Value::List(items), Segment::Index(index)) => items.get(*index)?,
                _ => return None,
            };
        }
        Some(here.clone().secret_if(secret))
    }

    /// Puts `new` at this path, making the maps on the way. False if something else is in the way.
    pub fn set(&self, value: &mut Value, new: Value) -> bool {
        let mut here = value;
        for segment in &self.0 {
            while let Value::Secret(inner) = here {
                here = Arc::make_mut(inner).value_mut();
            }
            if here.is_null() {
                *here = if matches!(segment, Segment::Field(_)) { Map::default().into() } else { Vec::new().into() };
            }
            here = match (here, segment) {
                (Value::Map(map), Segment::Field(name)) => Arc::make_mut(map).entry(name.clone()).or_default(),
                (Value::List(items), Segment::Index(index)) if *index <= items.len() => {
                    let items = Arc::make_mut(items);
                    items.resize(items.len().max(index + 1), Value::Null);
                    &mut items[*index]
                }
                _ => return false,
            };
        }
        *here = new;
        true
    }

    /// Takes the field at this path out of its map, if it is there.
    pub fn remove(&self, value: &mut Value) {
        let Some((Segment::Field(name), above)) = self.0.split_last() else { return };
        let above = ValuePath(above.to_vec());
        if let Some(holder) = above.get(value)
            && let Some(mut map) = holder.as_map().cloned()
            && map.shift_remove(name).is_some()
        {
            above.set(value, Value::from(map).secret_if(holder.is_secret()));
        }
    }
}

fn is_bare(character: char) -> bool {
    character.is_alphanumeric() || "_-".contains(character)
}

/// Reads what follows a `[`, and returns the text after the matching `]`.
fn bracketed(text: &str) -> Result<(Segment, &str), &'static str> {
    let (segment, rest) = if text.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
        let name = strings.next().and_then(Result::ok).ok_or("a quote is not closed")?;
        (Segment::Field(name), &text[strings.byte_offset()..])
    } else {
        let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        (Segment::Index(digits.parse().map_err(|_| "brackets hold a number or a quoted name")?), rest)
    };
    Ok((segment, rest.strip_prefix(']').ok_or("a bracket is not closed")?))
}

fn segments(mut rest: &str) -> Result<Vec<Segment>, &'static str> {
    let mut segments = Vec::new();
    while !rest.is_empty() {
        if segments.len() == Value::MAX_DEPTH {
            return Err("it is deeper than the limit of 64 levels");
        }
        if let Some(inside) = rest.strip_prefix('[') {
            let (segment, after) = bracketed(inside)?;
            segments.push(segment);
            rest = after;
            continue;
        }
        if !segments.is_empty() {
            rest = rest.strip_prefix('.').ok_or("a `.` or a `[` is missing")?;
        }
        let (name, after) = rest.split_at(rest.find(|c| !is_bare(c)).unwrap_or(rest.len()));
        if name.is_empty() {
            return Err("a name is missing");
        }
        segments.push(Segment::Field(name.to_owned()));
        rest = after;
    }
    Ok(segments)
}

impl FromStr for ValuePath {
    type Err = PathError;

    fn from_str(text: &str) -> Result<ValuePath, PathError> {
        segments(text).map(ValuePath).map_err(|cause| PathError { text: text.to_owned(), cause })
    }
}

impl fmt::Display for ValuePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(position, segment)| match segment {
            Segment::Index(index) => write!(f, "[{index}]"),
            Segment::Field(name) if name.is_empty() || !name.chars().all(is_bare) => {
                write!(f, "[{}]", serde_json::Value::from(name.as_str()))
            }
            Segment::Field(name) if position == 0 => f.write_str(name),
            Segment::Field(name) => write!(f, ".{name}"),
        })
    }
}

impl TryFrom<String> for ValuePath {
    type Error = PathError;

    fn try_from(text: String) -> Result<ValuePath, PathError> {
        text.parse()
    }
}

impl From<ValuePath> for String {
    fn from(path: ValuePath) -> String {
        path.to_string()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn paths() -> impl Strategy<Value = ValuePath> {
        let segment = prop_oneof![
            "[a-z_-]{1,4}".prop_map(Segment::Field),
            any::<String>().prop_map(Segment::Field),
            Just(Segment::Index(0))
        ];
        prop::collection::vec(segment, 0..6).prop_map(ValuePath)
    }

    proptest! {
        #[test]
        fn a_printed_path_reads_back(path in paths()) {
            prop_assert_eq!(path.to_string().parse(), Ok(path));
        }

        #[test]
        fn what_is_set_can_be_got(path in paths()) {
            let mut value = Value::Null;
            prop_assert!(path.set(&mut value, "here".into()));
            prop_assert_eq!(path.get(&value), Some("here".into()));
        }

        #[test]
        fn any_text_is_refused_or_means_one_path(text in r#"[a-c0-9.\[\]"\\ é]{0,10}"#) {
            match text.parse::<ValuePath>() {
                Ok(path) => prop_assert_eq!(path.to_string().parse(), Ok(path)),
                Err(error) => prop_assert!(error.to_string().contains(&text)),
            }
        }
    }

    #[test]
    fn a_part_of_a_secret_is_secret() {
        let value = Value::secret(serde_json::json!({"a": [1]}));
        assert_eq!("a[0]".parse::<ValuePath>().unwrap().get(&value), Some(Value::secret(1)));
    }
}
