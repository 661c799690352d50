//! The provider registry protocol.

use crate::util::urls;
use std::collections::BTreeSet;

use reqwest::{Response, StatusCode};
use semver::Version;
use serde::{Deserialize, de::DeserializeOwned};
use url::Url;
use wirebay_library::PluginAddress;

use super::{
    mirror,
    retry::RequestError,
    signature::{self, Signed},
    web::{HttpClient, Page},
};

/// One plugin's place in its registry. Errors here are causes, which leave it to the caller to name the plugin.
pub(super) struct Registry<'a> {
    web: &'a HttpClient,
    plugin: &'a PluginAddress,
    origin: Url,
    /// The base URL of the plugin's routes.
    base: Url,
}

/// What a registry says of a plugin as a whole.
pub(super) struct Listing {
    /// Those that can run here.
    pub(super) versions: BTreeSet<Version>,
    /// Such as that the plugin is archived, or has moved.
    pub(super) warning: Option<String>,
}

/// A version whose checksums have been verified.
pub(super) struct Release {
    url: Url,
    /// The hash of this platform's package, as `zh:SHA256`.
    pub(super) hash: String,
    /// The hashes of every platform's package, sorted.
    pub(super) hashes: Vec<String>,
    pub(super) warning: Option<String>,
}

#[derive(Deserialize)]
struct Services {
    #[serde(rename = "providers.v1")]
    providers: Option<String>,
}

#[derive(Deserialize)]
struct Versions {
    versions: Option<Vec<Listed>>,
    warnings: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Listed {
    version: String,
    protocols: Option<Vec<String>>,
    platforms: Option<Vec<Platform>>,
}

#[derive(Deserialize)]
struct Platform {
    os: String,
    arch: String,
}

#[derive(Deserialize)]
struct Package {
    filename: String,
    download_url: String,
    shasums_url: String,
    shasums_signature_url: Option<String>,
    shasum: String,
    signing_keys: Option<Keys>,
}

#[derive(Deserialize)]
struct Keys {
    gpg_public_keys: Option<Vec<Key>>,
}

#[derive(Deserialize)]
struct Key {
    ascii_armor: String,
}

impl<'a> Registry<'a> {
    pub(super) async fn discover(web: &'a HttpClient, plugin: &'a PluginAddress) -> Result<Registry<'a>, String> {
        let host = plugin.host();
        let at = |scheme: &str| {
            Url::parse(&format!("{scheme}://{host}/.well-known/terraform.json"))
                .map_err(|cause| format!("`{host}` is not a host: {cause}"))
        };
        let mut origin = at("https")?;
        if urls::is_loopback(&origin) {
            // A port that speaks TLS hangs up on a plain request, or calls it a bad one.
            let plain = at("http")?;
            if web.get(&plain, &plain).await.is_ok_and(|it| it.status() != StatusCode::BAD_REQUEST) {
                origin = plain;
            }
        }
        let no_registry = || format!("{host} is not a provider registry");
        let (Services { providers }, url) =
            document(web.page_if_any(&origin, &origin).await?.ok_or_else(no_registry)?)?;
        let routes = format!(
            "{}/{}/{}/",
            providers.ok_or_else(no_registry)?.trim_end_matches('/'),
            plugin.namespace(),
            plugin.name()
        );
        Ok(Registry { web, plugin, origin, base: link(&url, &routes)? })
    }

    /// `None` if the registry does not know the plugin.
    pub(super) async fn listing(&self) -> Result<Option<Listing>, String> {
        let Some((Versions { versions, warnings }, _)) = self.ask("versions").await? else { return Ok(None) };
        let runs_here = |listed: &&Listed| {
            let (protocols, platforms) = (listed.protocols.as_deref(), listed.platforms.as_deref());
            let is_spoken = |protocol: &String| matches!(protocol.split('.').next(), Some("5" | "6"));
            let is_ours = |it: &Platform| (it.os.as_str(), it.arch.as_str()) == mirror::platform();
            protocols.is_none_or(|all| all.is_empty() || all.iter().any(is_spoken))
                && platforms.is_none_or(|all| all.is_empty() || all.iter().any(is_ours))
        };
        let versions = versions.iter().flatten().filter(runs_here).filter_map(|it| it.version.parse().ok()).collect();
        // The text goes to a terminal.
        let said = warnings.unwrap_or_default().join(" ").replace(char::is_control, " ");
        let warning = (!said.trim().is_empty()).then(|| format!("{}: its registry says: {}", self.plugin, said.trim()));
        Ok(Some(Listing { versions, warning }))
    }

    pub(super) async fn release(&self, version: &Version) -> Result<Release, String> {
        let (os, arch) = mirror::platform();
        let (package, url): (Package, _) = (self.ask(&format!("{version}/download/{os}/{arch}")).await?)
            .ok_or_else(|| format!("{} has no package of it for {os}_{arch}", self.plugin.host()))?;
        let sums = self.read(&link(&url, &package.shasums_url)?).await?;
        let keys = package.signing_keys.iter().flat_map(|keys| keys.gpg_public_keys.iter().flatten());
        let keys: Vec<_> = keys.map(|key| key.ascii_armor.as_str()).collect();
        let is_set = |name| self.web.variable(name) == Some("true");
        let warning = if may_be_unsigned(self.plugin, &keys, is_set("OPENTOFU_ENFORCE_GPG_VALIDATION")) {
            Some("its registry has no signing key for it, so only its checksum is verified")
        } else {
            let place = package.shasums_signature_url.as_deref().filter(|it| !it.is_empty());
            let signature = self.read(&link(&url, place.ok_or("its checksums have no signature")?)?).await?;
            match signature::verify(&sums, &signature, &keys)? {
                Signed::Validly => None,
                Signed::Expired if is_set("OPENTOFU_ENFORCE_GPG_EXPIRATION") => {
                    return Err("its signing key has expired, and OPENTOFU_ENFORCE_GPG_EXPIRATION is true".to_owned());
                }
                Signed::Expired => Some("its signature is true, but the key has expired"),
            }
        };
        let sums = String::from_utf8_lossy(&sums);
        let (sums, hash): (Vec<_>, _) = (sums.lines().filter_map(checksum).collect(), zip_hash(&package.shasum));
        if !sums.contains(&(package.filename.as_str(), hash.clone())) {
            return Err(format!(
                "the checksum that the registry gives for {} is not in the signed list",
                package.filename
            ));
        }
        let packages = sums.into_iter().filter(|(name, _)| name.ends_with(".zip") || *name == package.filename);
        Ok(Release {
            url: link(&url, &package.download_url)?,
            hash,
            hashes: packages.map(|(_, hash)| hash).collect::<BTreeSet<_>>().into_iter().collect(),
            warning: warning.map(|warning| format!("{} {version}: {warning}", self.plugin)),
        })
    }

    /// Requests the release's package. The caller streams the body.
    pub(super) async fn download(&self, release: &Release) -> Result<Response, RequestError> {
        self.web.require_success(&self.origin, self.web.get(&self.origin, &release.url).await?)
    }

    async fn ask<T: DeserializeOwned>(&self, route: &str) -> Result<Option<(T, Url)>, String> {
        self.web.page_if_any(&self.origin, &link(&self.base, route)?).await?.map(document).transpose()
    }

    async fn read(&self, url: &Url) -> Result<Vec<u8>, String> {
        Ok(self.web.page(&self.origin, url).await?.body)
    }
}

/// OpenTofu's own registry lacks the keys of many plugins, and OpenTofu installs those on the strength of TLS alone.
fn may_be_unsigned(plugin: &PluginAddress, keys: &[&str], is_strict: bool) -> bool {
    keys.is_empty() && plugin.host() == PluginAddress::DEFAULT_HOST && !is_strict
}

/// Parses a page, and returns it with the base URL for its relative links.
fn document<T: DeserializeOwned>(Page { url, body }: Page) -> Result<(T, Url), String> {
    match serde_json::from_slice(&body) {
        Ok(document) => Ok((document, url)),
        Err(cause) => Err(format!("{} does not answer {} as a registry does: {cause}", urls::host(&url), url.path())),
    }
}

fn link(from: &Url, to: &str) -> Result<Url, String> {
    from.join(to).map_err(|cause| format!("{} gives a link that cannot be read: {cause}", urls::host(from)))
}

pub(super) fn zip_hash(sha256: &str) -> String {
    format!("zh:{}", sha256.to_ascii_lowercase())
}

/// A file's name and hash, from a line that `sha256sum` wrote.
fn checksum(line: &str) -> Option<(&str, String)> {
    let (sum, name) = line.trim().split_once(char::is_whitespace)?;
    let is_sum = sum.len() == 64 && sum.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_sum.then(|| (name.trim_start().trim_start_matches('*'), zip_hash(sum)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_default_registry_may_lack_a_key_and_only_unless_that_is_forbidden() {
        let [public, other] = ["a/b", "registry.terraform.io/a/b"].map(|it| it.parse().unwrap());
        assert!(may_be_unsigned(&public, &[], false));
        assert!(!may_be_unsigned(&public, &["key"], false) && !may_be_unsigned(&public, &[], true));
        assert!(!may_be_unsigned(&other, &[], false));
    }
}
