//! Vault's key-value engine, version 2.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use reqwest::{Method, StatusCode};
use serde_json::{Value as Json, json};

use super::{
    client::{Answer, Client},
    last_write::LastWrite,
};
use crate::{Error, settings::Vault};

/// For how long a mount that was found to be of version 2 is taken to be so.
const MOUNT_CHECK_LIFETIME: Duration = Duration::from_secs(60);

pub(super) struct Kv {
    settings: Vault,
    client: Arc<Client>,
    mount_checked: Mutex<Option<Instant>>,
}

/// The newest version at a path.
pub(super) struct Entry {
    /// 0 if there has never been one.
    pub version: u64,
    /// `None` also if that version is deleted or destroyed.
    pub data: Option<Json>,
}

impl Kv {
    pub(super) fn new(settings: Vault, last_write: LastWrite) -> Kv {
        Kv { client: Client::start(settings.clone(), last_write), settings, mount_checked: Mutex::default() }
    }

    /// As `vault kv` takes it.
    pub(super) fn shown(&self, name: &str) -> String {
        self.path("", name)
    }

    fn path(&self, section: &str, name: &str) -> String {
        let parts = [&self.settings.mount, section, &self.settings.path, name];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/")
    }

    pub(super) async fn read(&self, name: &str) -> Result<Entry, Error> {
        let path = self.path("data", name);
        let answer = self.client.send(Method::GET, &path, "", None).await?;
        let entry = &answer.body["data"];
        match (answer.status, entry["metadata"]["version"].as_u64()) {
            (StatusCode::OK, Some(version)) => Ok(Entry { version, data: Some(entry["data"].clone()) }),
            (StatusCode::NOT_FOUND, Some(version)) => Ok(Entry { version, data: None }),
            _ => self.require_absent("read", &path, &answer).await.map(|()| Entry { version: 0, data: None }),
        }
    }

    /// False, with nothing written, unless the newest version is still `version`.
    pub(super) async fn write(&self, name: &str, version: u64, data: Json) -> Result<bool, Error> {
        let (path, body) = (self.path("data", name), json!({"options": {"cas": version}, "data": data}));
        let answer = self.client.send(Method::POST, &path, "", Some(body)).await?;
        match answer.status {
            StatusCode::OK if answer.body["data"]["version"].is_u64() => Ok(true),
            StatusCode::BAD_REQUEST if answer.errors().contains("check-and-set") => Ok(false),
            _ => Err(self.refusal("write", &path, &answer)),
        }
    }

    /// With all its versions.
    pub(super) async fn destroy(&self, name: &str) -> Result<(), Error> {
        let path = self.path("metadata", name);
        let answer = self.client.send(Method::DELETE, &path, "", None).await?;
        if answer.status.is_success() { Ok(()) } else { Err(self.refusal("delete", &path, &answer)) }
    }

    pub(super) async fn list(&self, folder: &str) -> Result<Vec<String>, Error> {
        let path = self.path("metadata", folder) + "/";
        let answer = self.client.send(Method::GET, &path, "?list=true", None).await?;
        match answer.body["data"]["keys"].as_array() {
            Some(keys) => Ok(keys.iter().filter_map(Json::as_str).map(str::to_owned).collect()),
            None => self.require_absent("list", &path, &answer).await.map(|()| Vec::new()),
        }
    }

    /// A mount of version 1 answers just as one of version 2 does for a path that holds nothing.
    async fn require_absent(&self, verb: &str, path: &str, answer: &Answer) -> Result<(), Error> {
        let is_absent = answer.status == StatusCode::NOT_FOUND && answer.body["errors"] == json!([]);
        if is_absent || answer.status == StatusCode::OK {
            self.require_mount().await?;
        }
        if is_absent { Ok(()) } else { Err(self.refusal(verb, path, answer)) }
    }

    async fn require_mount(&self) -> Result<(), Error> {
        if self.mount_checked.lock().is_some_and(|at| at.elapsed() < MOUNT_CHECK_LIFETIME) {
            return Ok(());
        }
        // Any token that may do anything in the mount may ask this, as the `vault kv` commands do.
        let path = format!("sys/internal/ui/mounts/{}", self.settings.mount);
        let answer = self.client.send(Method::GET, &path, "", None).await?;
        let mount = &answer.body["data"];
        if !mount.is_object() {
            return Err(self.refusal("read", &path, &answer));
        }
        let is_there = mount["path"].as_str().is_some_and(|at| at.trim_end_matches('/') == self.settings.mount);
        if !is_there || mount["options"]["version"] != "2" {
            let cause = format!("`{}` is not a KV version 2 mount", self.settings.mount);
            return Err(self.client.denied(&format!("{cause}; check WIREBAY_SECRET_VAULT_MOUNT")));
        }
        *self.mount_checked.lock() = Some(Instant::now());
        Ok(())
    }

    fn refusal(&self, verb: &str, path: &str, answer: &Answer) -> Error {
        let said = match answer.errors() {
            errors if errors.is_empty() => format!("it answered {}", answer.status),
            errors => errors,
        };
        let advice = match answer.status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => "the token, its policy and WIREBAY_SECRET_VAULT_MOUNT",
            StatusCode::NOT_FOUND => "WIREBAY_SECRET_VAULT_MOUNT, the namespace and the address",
            status if status.is_redirection() => {
                return self
                    .client
                    .unavailable("it redirects; give the address of the active node, or of a load balancer");
            }
            _ => return self.client.unavailable(&format!("cannot {verb} {path}: {said}")),
        };
        self.client.denied(&format!("cannot {verb} {path} ({said}); check {advice}"))
    }
}
