//! Wire values to msgpack and back, by their type.

use std::fmt;

use rmpv::Value as Pack;
use wirebay_library::{Map, Number, Segment, Type, Value, ValuePath};

/// Bounds what an exponent can make of a short text. The largest float has 309 digits.
const MOST_DIGITS: i64 = 4096;

/// A value that does not fit its type. It never quotes the value, which may be a secret.
#[derive(Debug)]
pub(super) struct Misfit {
    /// Innermost first.
    path: Vec<Segment>,
    cause: String,
}

impl Misfit {
    fn new(cause: impl Into<String>) -> Misfit {
        Misfit { path: Vec::new(), cause: cause.into() }
    }

    fn unlike(wanted: &Type, found: &str) -> Misfit {
        let wanted = match wanted {
            Type::String => "a string".to_owned(),
            Type::Number => "a number".to_owned(),
            Type::Bool => "a boolean".to_owned(),
            Type::Dynamic => "a type with a value".to_owned(),
            Type::List(_) | Type::Set(_) => "a list".to_owned(),
            Type::Tuple(items) => format!("a list of {}", items.len()),
            Type::Map(_) | Type::Object(_) => "a map".to_owned(),
        };
        Misfit::new(format!("must be {wanted}, but is {found}"))
    }

    fn in_field(mut self, name: &str) -> Misfit {
        self.path.push(Segment::Field(name.to_owned()));
        self
    }

    fn in_item(mut self, index: usize) -> Misfit {
        self.path.push(Segment::Index(index));
        self
    }
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match ValuePath::default().then(self.path.iter().rev().cloned()) {
            path if path.is_empty() => write!(f, "the value {}", self.cause),
            path => write!(f, "`{path}` {}", self.cause),
        }
    }
}

/// The bytes depend neither on the order of a map's keys nor on a number's spelling. An absent attribute is null.
pub(super) fn encode(value: &Value, of: &Type) -> Result<Vec<u8>, Misfit> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, &pack(value, of)?).expect("memory can be written to");
    Ok(bytes)
}

pub(super) fn decode(mut bytes: &[u8], of: &Type) -> Result<Value, Misfit> {
    // The reader counts two for each level, and a few more for a leaf.
    let packed = rmpv::decode::read_value_with_max_depth(&mut bytes, 2 * Value::MAX_DEPTH + 4);
    unpack(&packed.map_err(|cause| Misfit::new(format!("cannot be read as msgpack: {cause}")))?, of)
}

/// A plugin may answer in JSON too.
pub(super) fn decode_json(bytes: &[u8], of: &Type) -> Result<Value, Misfit> {
    let json = serde_json::from_slice::<serde_json::Value>(bytes).map_err(|_| Misfit::new("cannot be read as JSON"))?;
    unpack(&pack(&json.into(), of)?, of)
}

/// The value without the attributes that its type does not have.
pub(super) fn pruned(value: &Value, of: &Type) -> Value {
    match (value.exposed(), of) {
        (Value::List(items), Type::List(of) | Type::Set(of)) => items.iter().map(|it| pruned(it, of)).collect(),
        (Value::Map(map), Type::Map(of)) => map.iter().map(|(key, it)| (key.clone(), pruned(it, of))).collect(),
        (Value::Map(map), Type::Object(fields)) => {
            map.iter().filter_map(|(name, it)| Some((name.clone(), pruned(it, fields.get(name)?)))).collect()
        }
        _ => value.clone(),
    }
}

/// Converts the items of a list, a set or a tuple. `None` if the type is none of these, or of another length.
fn each_item<A, B>(
    items: &[A],
    of: &Type,
    convert: fn(&A, &Type) -> Result<B, Misfit>,
) -> Option<Result<Vec<B>, Misfit>> {
    let one = |(index, (item, of))| convert(item, of).map_err(|misfit| misfit.in_item(index));
    match of {
        Type::List(of) | Type::Set(of) => {
            Some(items.iter().zip(std::iter::repeat(&**of)).enumerate().map(one).collect())
        }
        Type::Tuple(types) if types.len() == items.len() => {
            Some(items.iter().zip(types).enumerate().map(one).collect())
        }
        _ => None,
    }
}

fn pack(value: &Value, of: &Type) -> Result<Pack, Misfit> {
    let entry = |name: &str, value: &Value, of: &Type| match pack(value, of) {
        Ok(packed) => Ok((Pack::from(name), packed)),
        Err(misfit) => Err(misfit.in_field(name)),
    };
    Ok(match (value.exposed(), of) {
        (Value::Null, _) => Pack::Nil,
        (Value::Unknown, _) => Pack::Ext(0, vec![0]),
        (Value::Bool(flag), Type::Bool) => Pack::Boolean(*flag),
        (Value::String(text), Type::String) => Pack::from(&**text),
        (Value::Number(number), Type::Number) => {
            let plain = plain(number.as_str())?;
            plain.parse::<i64>().map_or_else(|_| Pack::from(plain.as_str()), Pack::from)
        }
        (Value::List(items), _) => {
            let unlike = || Misfit::unlike(of, &format!("a list of {}", items.len()));
            Pack::Array(each_item(items.as_slice(), of, pack).ok_or_else(unlike)??)
        }
        (Value::Map(map), Type::Map(of)) => {
            let mut sorted = Vec::from_iter(map.iter());
            sorted.sort_by_key(|(key, _)| *key);
            Pack::Map(sorted.into_iter().map(|(key, value)| entry(key, value, of)).collect::<Result<_, _>>()?)
        }
        (Value::Map(map), Type::Object(fields)) => {
            if let Some(name) = map.keys().find(|name| !fields.contains_key(*name)) {
                return Err(Misfit::new("is not in the schema").in_field(name));
            }
            let entries = fields.iter().map(|(name, of)| entry(name, map.get(name).unwrap_or(&Value::Null), of));
            Pack::Map(entries.collect::<Result<_, _>>()?)
        }
        (Value::Map(map), Type::Dynamic) => {
            let actual = map.get("type").and_then(|it| Type::from_json(&it.revealed().shown()));
            let (Some(actual), Some(value), 2) = (actual, map.get("value"), map.len()) else {
                return Err(Misfit::unlike(of, "some other map"));
            };
            Pack::Array(vec![Pack::Binary(actual.to_json().to_string().into_bytes()), pack(value, &actual)?])
        }
        (other, _) => return Err(Misfit::unlike(of, other.kind())),
    })
}

fn unpack(packed: &Pack, of: &Type) -> Result<Value, Misfit> {
    Ok(match (packed, of) {
        (Pack::Nil, _) => Value::Null,
        (Pack::Ext(..), _) => Value::Unknown,
        (Pack::Boolean(flag), Type::Bool) => Value::Bool(*flag),
        // Go's strings may hold any bytes.
        (Pack::String(text), Type::String) => Value::from(&*String::from_utf8_lossy(text.as_bytes())),
        (Pack::Binary(bytes), Type::String) => Value::from(&*String::from_utf8_lossy(bytes)),
        (Pack::Integer(integer), Type::Number) => number(&integer.to_string())?,
        (Pack::F32(float), Type::Number) => number(&spelled(f64::from(*float)))?,
        (Pack::F64(float), Type::Number) => number(&spelled(*float))?,
        (Pack::String(text), Type::Number) => number(text.as_str().unwrap_or_default())?,
        (Pack::Array(pair), Type::Dynamic) if pair.len() == 2 => {
            let json = pair[0].as_slice().and_then(|bytes| serde_json::from_slice(bytes).ok());
            match json
                .as_ref()
                .and_then(Type::from_json)
                .ok_or_else(|| Misfit::new("has a type that cannot be read"))?
            {
                Type::Dynamic => unpack(&pair[1], of)?,
                actual => {
                    let entries = [("type", Value::from(actual.to_json())), ("value", unpack(&pair[1], &actual)?)];
                    entries.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
                }
            }
        }
        (Pack::Array(items), _) => {
            let unlike = || Misfit::unlike(of, &format!("a list of {}", items.len()));
            Value::from(each_item(items.as_slice(), of, unpack).ok_or_else(unlike)??)
        }
        (Pack::Map(entries), Type::Map(of)) => {
            let mut map = Map::default();
            unpack_entries(entries, &mut map, |_| Some(&**of))?;
            // Go gives a map's keys in any order.
            map.sort_keys();
            map.into()
        }
        (Pack::Map(entries), Type::Object(fields)) => {
            let mut map = fields.keys().map(|name| (name.clone(), Value::Null)).collect();
            unpack_entries(entries, &mut map, |name| fields.get(name))?;
            map.into()
        }
        (Pack::Map(_), _) => return Err(Misfit::unlike(of, "a map")),
        (Pack::Boolean(_), _) => return Err(Misfit::unlike(of, "a boolean")),
        (Pack::String(_) | Pack::Binary(_), _) => return Err(Misfit::unlike(of, "a string")),
        (Pack::Integer(_) | Pack::F32(_) | Pack::F64(_), _) => return Err(Misfit::unlike(of, "a number")),
    })
}

fn unpack_entries<'a>(
    entries: &[(Pack, Pack)],
    map: &mut Map,
    type_of: impl Fn(&str) -> Option<&'a Type>,
) -> Result<(), Misfit> {
    for (key, packed) in entries {
        let key = key.as_str().ok_or_else(|| Misfit::new("has a key that is not text"))?;
        let value = type_of(key).ok_or_else(|| Misfit::new("is not in the schema")).and_then(|of| unpack(packed, of));
        map.insert(key.to_owned(), value.map_err(|misfit| misfit.in_field(key))?);
    }
    Ok(())
}

/// A whole float in all its digits, and any other in the fewest that mean it.
fn spelled(float: f64) -> String {
    if float.fract() == 0.0 { format!("{float:.0}") } else { float.to_string() }
}

fn number(text: &str) -> Result<Value, Misfit> {
    Ok(plain(text)?.parse::<Number>().expect("a plain decimal is JSON").into())
}

/// The one spelling of a decimal: no exponent, no needless zero, and no sign but that of a negative number.
fn plain(text: &str) -> Result<String, Misfit> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let sign = if mantissa.starts_with('-') { "-" } else { "" };
    let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let all = [whole, fraction].concat();
    let is_decimal = !all.is_empty() && all.bytes().all(|it| it.is_ascii_digit());
    let exponent = exponent.parse::<i32>().ok().filter(|_| is_decimal);
    let exponent = exponent.ok_or_else(|| Misfit::new("is not a finite number"))?;

    let significant = all.trim_start_matches('0');
    let digits = significant.trim_end_matches('0');
    if digits.is_empty() {
        return Ok("0".to_owned());
    }
    // How many of the digits stand before the point.
    let point = significant.len() as i64 - fraction.len() as i64 + i64::from(exponent);
    if point.abs() > MOST_DIGITS {
        return Err(Misfit::new(format!("is a number of more than {MOST_DIGITS} digits")));
    }
    let places = point.unsigned_abs() as usize;
    Ok(if point <= 0 {
        format!("{sign}0.{}{digits}", "0".repeat(places))
    } else if places >= digits.len() {
        format!("{sign}{digits}{}", "0".repeat(places - digits.len()))
    } else {
        format!("{sign}{}.{}", &digits[..places], &digits[places..])
    })
}
