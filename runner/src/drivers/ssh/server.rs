//! The checked form of a `server` value.

use wirebay_library::{Map, Value};

use crate::{
    Log, ProviderError,
    drivers::common::settings::{Reading, Settings, failed, integer, keeping_marks, label, text},
};

type Reader<'a> = &'a dyn Fn(&Value) -> Reading;

/// A server whose every part is known, and whose host key is pinned.
#[derive(Clone)]
pub(in crate::drivers) struct Server {
    pub(in crate::drivers) name: String,
    pub(in crate::drivers) address: String,
    pub(in crate::drivers) port: u16,
    pub(in crate::drivers) user: String,
    /// With LF line endings and a final newline. `None` means the SSH agent.
    pub(in crate::drivers) private_key: Option<String>,
    /// As `ssh-ed25519 AAAA…`.
    pub(in crate::drivers) host_key: String,
}

impl Server {
    /// A reader for `Check::read` that keeps and normalises the fields that SSH and inventories need. Any may be
    /// unknown.
    pub(in crate::drivers) fn check(value: &Value) -> Reading {
        let given = value.as_map().ok_or("a server")?;
        let mut server = Map::default();
        let readers: [(&str, Reader<'_>); 8] = [
            ("name", &label),
            ("address", &address),
            ("port", &port),
            ("user", &user),
            ("privateKey", &private_key),
            ("hostKey", &label),
            ("machine", &text),
            ("groups", &groups),
        ];
        for (name, reader) in readers {
            if !given.value(name).is_null() {
                let part = keeping_marks(given.value(name), reader);
                server.insert(name.to_owned(), part.map_err(|must| format!("a server whose {name} is {must}"))?);
            } else if matches!(name, "name" | "user" | "machine") {
                return Err(format!("a server with a {name}"));
            }
        }
        server.entry("port".to_owned()).or_insert_with(|| 22_i64.into());
        Ok(server.into())
    }

    /// Parses a value from [`Server::check`], and masks its private key in `log`. Fails if a field is unknown, or no
    /// host key is pinned.
    pub(in crate::drivers) fn of(value: &Value, log: &Log) -> Result<Server, ProviderError> {
        let server =
            value.as_map().filter(|_| !value.has_unknown()).ok_or_else(|| failed("the server is not known"))?;
        log.conceal(server.value("privateKey"));
        let name = server.need_text("name")?.to_owned();
        let (Some(address), Some(host_key)) = (server.text("address"), server.text("hostKey")) else {
            return Err(failed(format!(
                "{name} was never contacted over SSH, so no host key is pinned. On its instance, set `ssh: true` and \
                 `started: true`, and give it a key to log in with"
            )));
        };
        Ok(Server {
            name,
            address: address.to_owned(),
            port: server.need_count("port")? as u16,
            user: server.need_text("user")?.to_owned(),
            private_key: server.text("privateKey").map(str::to_owned),
            host_key: host_key.to_owned(),
        })
    }

    /// The `machine` of a checked value: unknown if the whole server is.
    pub(in crate::drivers) fn machine(value: &Value) -> Value {
        value.as_map().map_or(Value::Unknown, |server| server.value("machine").clone())
    }
}

/// Text that no tool can take for an option, a pattern or a template.
fn plain_word(value: &Value, punctuation: &str) -> Option<Value> {
    let text = value.as_text()?;
    let text = text.trim();
    let plain = text.chars().all(|character| character.is_alphanumeric() || punctuation.contains(character));
    (plain && !text.is_empty() && !text.starts_with('-')).then(|| text.into())
}

pub(super) fn address(value: &Value) -> Reading {
    let bare = value.as_str().map(|text| Value::from(text.trim().trim_start_matches('[').trim_end_matches(']')));
    let address = plain_word(bare.as_ref().unwrap_or(value), ".-_:%");
    let portless = address.filter(|address| address.as_str().is_some_and(|text| text.matches(':').count() != 1));
    portless.ok_or_else(|| "a host name or an IP address, with no user, port or prefix".into())
}

pub(super) fn port(value: &Value) -> Reading {
    integer(1..=65_535)(value)
}

pub(super) fn user(value: &Value) -> Reading {
    plain_word(value, ".-_@$\\").ok_or_else(|| "an account's name".into())
}

pub(super) fn private_key(value: &Value) -> Reading {
    let key = value.as_str().ok_or("the text of a private key")?.trim_start_matches('\u{feff}');
    let lines: String = key.trim().lines().map(|line| format!("{}\n", line.trim())).collect();
    Ok(Value::from(lines).secret_if(true))
}

fn groups(value: &Value) -> Reading {
    value.as_list().ok_or("a list")?.iter().map(|group| keeping_marks(group, label)).collect()
}
