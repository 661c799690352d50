//! The `cluster` setting: a cluster's address, credentials and defaults.

use serde::Deserialize;
use url::Url;
use wirebay_library::{Map, ResourceType, Value};

use super::identifier;
use crate::{
    ProviderError,
    drivers::common::settings::{Check, Reading, Settings, failed, integer, label, list, optional, required, text},
};

const CLUSTER_TYPE: ResourceType = ResourceType {
    name: "a Proxmox cluster",
    attributes: &[
        required("url"),
        required("tokenId"),
        required("token"),
        optional("ca"),
        optional("fingerprints"),
        optional("nodes"),
        optional("storage"),
        optional("bridge"),
        optional("nameserver"),
        optional("searchDomain"),
        optional("heavyTasks"),
    ],
    results: &[],
    verbs: &[],
};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct ClusterAccess {
    pub url: String,
    pub token_id: String,
    pub token: String,
    pub ca: Option<String>,
    pub fingerprints: Vec<String>,
    pub nodes: Vec<String>,
    pub storage: Option<String>,
    pub bridge: Option<String>,
    pub search_domain: Option<String>,
    pub heavy_tasks: usize,
}

impl ClusterAccess {
    /// Parses a value that [`check`] has normalised.
    pub(super) fn of(cluster: &Value) -> Result<ClusterAccess, ProviderError> {
        let known = Some(cluster).filter(|cluster| !cluster.has_unknown());
        let access = known.and_then(|cluster| serde_json::from_value(cluster.revealed().shown()).ok());
        access.ok_or_else(|| failed("`cluster` is not known"))
    }

    pub(super) fn allows(&self, node: &str) -> bool {
        self.nodes.is_empty() || self.nodes.iter().any(|allowed| allowed == node)
    }
}

/// Checks the `cluster` of some settings.
pub(super) fn check(mut settings: Map) -> Result<Map, ProviderError> {
    let cluster = settings.value("cluster");
    if cluster.is_unknown() {
        return Ok(settings);
    }
    let mut given = cluster.as_map().cloned().ok_or_else(|| failed("`cluster` must be the output of a cluster"))?;
    given.retain(|_, value| value.as_list().is_none_or(|items| !items.is_empty()));
    let checked = Check::new(&CLUSTER_TYPE, given)?
        .read("url", url)?
        .read("tokenId", token_id)?
        .read("token", token)?
        .read("ca", text)?
        .read("fingerprints", list(fingerprint))?
        .read("nodes", list(identifier))?
        .read("storage", identifier)?
        .read("bridge", identifier)?
        .read("nameserver", nameservers)?
        .read("searchDomain", label)?
        .or("heavyTasks", 2)
        .read("heavyTasks", integer(1..=64))?;
    let checked = Value::from(checked.done()).secret_if(cluster.is_secret());
    settings.insert("cluster".to_owned(), checked);
    Ok(settings)
}

/// Also accepts an address copied from the web interface.
fn url(value: &Value) -> Reading {
    let url = value.as_str().and_then(|text| Url::parse(text.trim()).ok());
    let url = url.filter(|url| url.scheme() == "https" && url.username().is_empty() && url.password().is_none());
    let url = url.ok_or("an https address, such as https://pve.example.com:8006")?;
    let prefix = url.path().trim_end_matches('/').trim_end_matches("/api2/json");
    Ok(format!("{}{prefix}", url.origin().ascii_serialization()).into())
}

fn token_id(value: &Value) -> Reading {
    let fits = |id: &&str| id.contains('@') && id.contains('!') && !id.contains(|c: char| c == '=' || c.is_control());
    value.as_str().map(str::trim).filter(fits).map(Value::from).ok_or_else(|| "USER@REALM!NAME".into())
}

fn token(value: &Value) -> Reading {
    let fits = |token: &&str| !token.is_empty() && token.chars().all(|c| c.is_ascii_graphic() && c != '!');
    value.as_str().map(str::trim).filter(fits).map(Value::from).ok_or_else(|| "the token's secret alone".into())
}

fn fingerprint(value: &Value) -> Reading {
    let bytes = value.as_str().and_then(|text| hex::decode(text.trim().replace(':', "")).ok());
    let bytes = bytes.filter(|bytes| bytes.len() == 32).ok_or("a SHA-256 fingerprint, such as AB:CD:… in 32 pairs")?;
    Ok(super::tls::format_fingerprint(&bytes).into())
}

/// IP addresses separated by spaces, as Proxmox stores them.
pub(super) fn nameservers(value: &Value) -> Reading {
    let words: Vec<_> = value.as_str().unwrap_or_default().split([' ', ',', ';']).filter(|it| !it.is_empty()).collect();
    match !words.is_empty() && words.iter().all(|word| word.parse::<std::net::IpAddr>().is_ok()) {
        true => Ok(words.join(" ").into()),
        false => Err("one IP address, or several with spaces between them".into()),
    }
}
