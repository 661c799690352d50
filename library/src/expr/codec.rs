//! Values to and from text: JSON, YAML, URLs and network addresses.

use std::net::{Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Serialize, Serializer, ser::Error as _};

use super::{
    budget::Budget,
    excerpt,
    operators::{float, is_integer},
    val::{EvalResult, Taint, sorted},
};
use crate::{Number, Value};

/// A value with its secrets in the clear and its keys sorted.
#[derive(Clone, Copy)]
struct Plain<'a>(&'a Value, Format);

#[derive(Clone, Copy)]
enum Format {
    Json,
    Yaml,
}

impl Serialize for Plain<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Plain(value, format) = *self;
        match (value.exposed(), format) {
            (Value::List(items), _) => serializer.collect_seq(items.iter().map(|item| Plain(item, format))),
            (Value::Map(map), _) => {
                serializer.collect_map(sorted(map).into_iter().map(|(name, item)| (name, Plain(item, format))))
            }
            // Only serde_json understands the way in which an exact number serializes.
            (Value::Number(number), Format::Yaml) if is_integer(number) => {
                serializer.serialize_i128(number.as_i128().ok_or_else(|| S::Error::custom("an integer is too large"))?)
            }
            (Value::Number(number), Format::Yaml) => serializer.serialize_f64(float(number)),
            (scalar, _) => scalar.serialize(serializer),
        }
    }
}

pub(super) fn to_json(value: &Value, budget: &mut Budget) -> EvalResult<Value> {
    let text = serde_json::to_string(&Plain(value, Format::Json)).map_err(|error| error.to_string())?;
    budget.spend_bytes(text.len())?;
    Ok(text.into())
}

pub(super) fn to_yaml(value: &Value, taint: Taint, budget: &mut Budget) -> EvalResult<Value> {
    let text = serde_saphyr::to_string(&Plain(value, Format::Yaml))
        .map_err(|error| format!("`toYaml` failed: {}", taint.detail(error)))?;
    budget.spend_bytes(text.len())?;
    Ok(text.into())
}

pub(super) fn from_json(text: &str, taint: Taint, budget: &mut Budget) -> EvalResult<Value> {
    budget.spend(text.len() / 4)?;
    let json: serde_json::Value =
        serde_json::from_str(text).map_err(|error| format!("the text is not JSON: {}", taint.detail(error)))?;
    let value = json.into();
    budget.inspect(&value)?;
    Ok(value)
}

pub(super) fn from_yaml(text: &str, taint: Taint, budget: &mut Budget) -> EvalResult<Value> {
    budget.spend(text.len())?;
    let options =
        serde_saphyr::options! { strict_booleans: true, leading_zero_numbers_as_strings: true, with_snippet: false };
    let json: serde_json::Value = serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| format!("the text is not YAML: {}", taint.detail(excerpt(&error.to_string()))))?;
    let value = json.into();
    budget.inspect(&value)?;
    Ok(value)
}

/// Every document that is not empty. Such streams are Kubernetes manifests, where `defaultMode: 0644` is octal.
pub(super) fn from_yaml_all(text: &str, taint: Taint, budget: &mut Budget) -> EvalResult<Value> {
    budget.spend(text.len())?;
    let options = serde_saphyr::options! { strict_booleans: true, legacy_octal_numbers: true, with_snippet: false };
    let documents: Vec<serde_json::Value> = serde_saphyr::from_str_multiple_with_options(text, options)
        .map_err(|error| format!("the text is not YAML: {}", taint.detail(excerpt(&error.to_string()))))?;
    let value = documents.into_iter().filter(|document| !document.is_null()).map(Value::from).collect();
    budget.inspect(&value)?;
    Ok(value)
}

/// Leaves only what RFC 3986 calls unreserved, so the result fits any part of a URL.
pub(super) fn url_encode(text: &str, budget: &mut Budget) -> EvalResult<Value> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    budget.spend_bytes(text.len().saturating_mul(3))?;
    Ok(utf8_percent_encode(text, RESERVED).to_string().into())
}

/// The address of a network's host by its number. A negative number counts back from the end.
pub(super) fn cidr_host(network: &str, host: &Number, taint: Taint) -> EvalResult<Value> {
    let shown = |text: &str| if taint.secret { "(hidden)".to_owned() } else { format!("`{}`", excerpt(text)) };
    let net: IpNet =
        network.parse().map_err(|_| format!("{} is not a network such as 10.0.0.0/24 or fd00::/64", shown(network)))?;
    let (first, last) = match net {
        IpNet::V4(net) => (net.network().to_bits().into(), net.broadcast().to_bits().into()),
        IpNet::V6(net) => (net.network().to_bits(), net.broadcast().to_bits()),
    };
    let address = match host.as_i128() {
        Some(back @ ..0) => last.checked_sub(back.unsigned_abs() - 1),
        _ => host.as_u128().and_then(|host| first.checked_add(host)),
    };
    let address = address
        .filter(|address| (first..=last).contains(address))
        .ok_or_else(|| format!("the network {} has no host number {}", shown(network), shown(host.as_str())))?;
    Ok(match net {
        IpNet::V4(_) => Ipv4Addr::from_bits(address as u32).to_string().into(),
        IpNet::V6(_) => Ipv6Addr::from_bits(address).to_string().into(),
    })
}
