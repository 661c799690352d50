//! Wire values to msgpack and back, by their type.

use std::fmt;

use rmp::{
    Marker,
    encode::{ValueWriteError, write_array_len, write_bin, write_map_len, write_sint, write_str},
};
use rmpv::ValueRef as Pack;
use wirebay_library::{Map, Number, Segment, Type, Value, ValuePath};

/// Bounds what an exponent can make of a short text. The largest float has 309 digits.
const MAX_DIGITS: i64 = 4096;

/// A value that does not fit its type. It never quotes the value, which may be a secret.
#[derive(Debug)]
pub(super) struct TypeMismatch {
    /// Innermost first.
    path: Vec<Segment>,
    cause: String,
}

impl TypeMismatch {
    fn new(cause: impl Into<String>) -> TypeMismatch {
        TypeMismatch { path: Vec::new(), cause: cause.into() }
    }

    fn unlike(wanted: &Type, found: &str) -> TypeMismatch {
        let wanted = match wanted {
            Type::String => "a string".to_owned(),
            Type::Number => "a number".to_owned(),
            Type::Bool => "a boolean".to_owned(),
            Type::Dynamic => "a type with a value".to_owned(),
            Type::List(_) | Type::Set(_) => "a list".to_owned(),
            Type::Tuple(items) => format!("a list of {}", items.len()),
            Type::Map(_) | Type::Object(_) => "a map".to_owned(),
        };
        TypeMismatch::new(format!("must be {wanted}, but is {found}"))
    }

    fn in_field(mut self, name: &str) -> TypeMismatch {
        self.path.push(Segment::Field(name.to_owned()));
        self
    }

    fn in_item(mut self, index: usize) -> TypeMismatch {
        self.path.push(Segment::Index(index));
        self
    }
}

impl From<ValueWriteError> for TypeMismatch {
    fn from(cause: ValueWriteError) -> TypeMismatch {
        TypeMismatch::new(format!("cannot be written as msgpack: {cause}"))
    }
}

impl fmt::Display for TypeMismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match ValuePath::default().then(self.path.iter().rev().cloned()) {
            path if path.is_empty() => write!(f, "the value {}", self.cause),
            path => write!(f, "`{path}` {}", self.cause),
        }
    }
}

/// The bytes depend neither on the order of a map's keys nor on a number's spelling. An absent attribute is null.
pub(super) fn encode(value: &Value, of: &Type) -> Result<Vec<u8>, TypeMismatch> {
    let mut bytes = Vec::with_capacity(512);
    pack(value, of, &mut bytes).map(|()| bytes)
}

pub(super) fn decode(mut bytes: &[u8], of: &Type) -> Result<Value, TypeMismatch> {
    // The reader counts two for each level, and a few more for a leaf.
    let packed = rmpv::decode::read_value_ref_with_max_depth(&mut bytes, 2 * Value::MAX_DEPTH + 4);
    unpack(&packed.map_err(|cause| TypeMismatch::new(format!("cannot be read as msgpack: {cause}")))?, of)
}

/// A plugin may answer in JSON too.
pub(super) fn decode_json(bytes: &[u8], of: &Type) -> Result<Value, TypeMismatch> {
    let json =
        serde_json::from_slice::<serde_json::Value>(bytes).map_err(|_| TypeMismatch::new("cannot be read as JSON"))?;
    decode(&encode(&json.into(), of)?, of)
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

/// Converts the items of a list, a set or a tuple.
fn each_item<A, B>(
    items: &[A],
    of: &Type,
    mut convert: impl FnMut(&A, &Type) -> Result<B, TypeMismatch>,
) -> Result<Vec<B>, TypeMismatch> {
    let one = |(index, (item, of))| convert(item, of).map_err(|misfit| misfit.in_item(index));
    match of {
        Type::List(of) | Type::Set(of) => items.iter().zip(std::iter::repeat(&**of)).enumerate().map(one).collect(),
        Type::Tuple(types) if types.len() == items.len() => items.iter().zip(types).enumerate().map(one).collect(),
        _ => Err(TypeMismatch::unlike(of, &format!("a list of {}", items.len()))),
    }
}

fn pack(value: &Value, of: &Type, out: &mut Vec<u8>) -> Result<(), TypeMismatch> {
    let entry = |name: &str, value: &Value, of: &Type, out: &mut Vec<u8>| {
        write_str(out, name)?;
        pack(value, of, out).map_err(|misfit| misfit.in_field(name))
    };
    let count = |len: usize| u32::try_from(len).map_err(|_| TypeMismatch::new("is too long"));
    match (value.exposed(), of) {
        (Value::Null, _) => out.push(Marker::Null.to_u8()),
        (Value::Unknown, _) => out.extend([Marker::FixExt1.to_u8(), 0, 0]),
        (Value::Bool(flag), Type::Bool) => out.push(if *flag { Marker::True } else { Marker::False }.to_u8()),
        (Value::String(text), Type::String) => write_str(out, text)?,
        (Value::Number(number), Type::Number) => {
            let plain = plain(number.as_str())?;
            match plain.parse() {
                Ok(whole) => write_sint(out, whole).map(drop)?,
                Err(_) => write_str(out, &plain)?,
            }
        }
        (Value::List(items), _) => {
            write_array_len(out, count(items.len())?)?;
            each_item(items, of, |item, of| pack(item, of, out))?;
        }
        (Value::Map(map), Type::Map(of)) => {
            let mut sorted = Vec::from_iter(map.iter());
            sorted.sort_by_key(|(key, _)| *key);
            write_map_len(out, count(sorted.len())?)?;
            sorted.into_iter().try_for_each(|(key, value)| entry(key, value, of, out))?;
        }
        (Value::Map(map), Type::Object(fields)) => {
            write_map_len(out, count(fields.len())?)?;
            let mut known = 0;
            for (name, of) in fields {
                entry(name, map.get(name).inspect(|_| known += 1).unwrap_or(&Value::Null), of, out)?;
            }
            if known < map.len()
                && let Some(name) = map.keys().find(|name| !fields.contains_key(*name))
            {
                return Err(TypeMismatch::new("is not in the schema").in_field(name));
            }
        }
        (Value::Map(map), Type::Dynamic) => {
            let actual = map.get("type").and_then(|it| Type::from_json(&it.revealed().shown()));
            let (Some(actual), Some(value), 2) = (actual, map.get("value"), map.len()) else {
                return Err(TypeMismatch::unlike(of, "some other map"));
            };
            write_array_len(out, 2)?;
            write_bin(out, actual.to_json().to_string().as_bytes())?;
            pack(value, &actual, out)?;
        }
        (other, _) => return Err(TypeMismatch::unlike(of, other.kind())),
    }
    Ok(())
}

fn unpack(packed: &Pack<'_>, of: &Type) -> Result<Value, TypeMismatch> {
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
            let json = match &pair[0] {
                Pack::Binary(bytes) => serde_json::from_slice(bytes).ok(),
                Pack::String(text) => serde_json::from_slice(text.as_bytes()).ok(),
                _ => None,
            };
            match json
                .as_ref()
                .and_then(Type::from_json)
                .ok_or_else(|| TypeMismatch::new("has a type that cannot be read"))?
            {
                Type::Dynamic => unpack(&pair[1], of)?,
                actual => {
                    let entries = [("type", Value::from(actual.to_json())), ("value", unpack(&pair[1], &actual)?)];
                    entries.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
                }
            }
        }
        (Pack::Array(items), _) => each_item(items, of, unpack)?.into(),
        (Pack::Map(entries), Type::Map(of)) => {
            let mut map = Map::default();
            for (key, packed) in entries {
                let key = text_key(key)?;
                map.insert(key.to_owned(), unpack(packed, of).map_err(|misfit| misfit.in_field(key))?);
            }
            // Go gives a map's keys in any order.
            map.sort_keys();
            map.into()
        }
        (Pack::Map(entries), Type::Object(fields)) => {
            let mut map: Map = fields.keys().map(|name| (name.clone(), Value::Null)).collect();
            let types = Vec::from_iter(fields.values());
            for (key, packed) in entries {
                let key = text_key(key)?;
                let (at, _, value) =
                    map.get_full_mut(key).ok_or_else(|| TypeMismatch::new("is not in the schema").in_field(key))?;
                *value = unpack(packed, types[at]).map_err(|misfit| misfit.in_field(key))?;
            }
            map.into()
        }
        (Pack::Map(_), _) => return Err(TypeMismatch::unlike(of, "a map")),
        (Pack::Boolean(_), _) => return Err(TypeMismatch::unlike(of, "a boolean")),
        (Pack::String(_) | Pack::Binary(_), _) => return Err(TypeMismatch::unlike(of, "a string")),
        (Pack::Integer(_) | Pack::F32(_) | Pack::F64(_), _) => return Err(TypeMismatch::unlike(of, "a number")),
    })
}

fn text_key<'a>(key: &'a Pack<'_>) -> Result<&'a str, TypeMismatch> {
    let text = if let Pack::String(text) = key { text.as_str() } else { None };
    text.ok_or_else(|| TypeMismatch::new("has a key that is not text"))
}

/// A whole float in all its digits, and any other in the fewest that mean it.
fn spelled(float: f64) -> String {
    if float.fract() == 0.0 { format!("{float:.0}") } else { float.to_string() }
}

fn number(text: &str) -> Result<Value, TypeMismatch> {
    Ok(plain(text)?.parse::<Number>().expect("a plain decimal is JSON").into())
}

/// The one spelling of a decimal: no exponent, no needless zero, and no sign but that of a negative number.
fn plain(text: &str) -> Result<String, TypeMismatch> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let sign = if mantissa.starts_with('-') { "-" } else { "" };
    let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let all = [whole, fraction].concat();
    let is_decimal = !all.is_empty() && all.bytes().all(|it| it.is_ascii_digit());
    let exponent = exponent.parse::<i32>().ok().filter(|_| is_decimal);
    let exponent = exponent.ok_or_else(|| TypeMismatch::new("is not a finite number"))?;

    let significant = all.trim_start_matches('0');
    let digits = significant.trim_end_matches('0');
    if digits.is_empty() {
        return Ok("0".to_owned());
    }
    // How many of the digits stand before the point.
    let point = significant.len() as i64 - fraction.len() as i64 + i64::from(exponent);
    if point.abs() > MAX_DIGITS {
        return Err(TypeMismatch::new(format!("is a number of more than {MAX_DIGITS} digits")));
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
