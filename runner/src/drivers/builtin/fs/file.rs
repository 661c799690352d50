//! `fs.file`: a file on the runner's machine.

use std::{
    fs::{self, OpenOptions, Permissions},
    io::{self, Read, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::PathBuf,
};

use async_trait::async_trait;
use sha2::{Digest, Sha256};
use wirebay_library::{Change, Map, ResourceType, Value};

use super::target::{self, Kind, Target, if_present};
use crate::{
    Context, Diff, Failure, Object, ObjectKind, Observation, Prior, Provider, ProviderError,
    drivers::{
        common::{
            compare::{self, Comparison},
            settings::{Check, Settings, optional, required, text},
        },
        object,
    },
};

/// Drift shows a file's text up to this size.
const MAX_SHOWN_BYTES: u64 = 64 << 10;

pub(in crate::drivers) struct File;

impl File {
    pub(in crate::drivers) const TYPE: ResourceType = ResourceType {
        name: "fs.file",
        attributes: &[required("path"), optional("content"), optional("mode")],
        results: &["path", "sha256"],
        verbs: &[],
    };
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A hash lets a guess at a secret be tested, so it is as secret as the content.
fn object_for(settings: &Map, sha256: Value) -> Object {
    let sha256 = sha256.secret_if(settings.value("content").is_secret());
    object([("path", settings.value("path").clone()), ("sha256", sha256)])
}

fn desired_object(settings: &Map) -> Object {
    object_for(settings, settings.text("content").map_or(Value::Unknown, |content| sha256(content).into()))
}

/// The name depends only on the path, so that the next write or delete finds what a killed one left.
pub(super) fn temporary(path: &std::path::Path) -> PathBuf {
    let name = sha256(path.file_name().unwrap_or_default().as_encoded_bytes());
    path.with_file_name(format!(".wirebay-{}.tmp", &name[..16]))
}

fn write(target: &Target, content: &str, mode: u32) -> io::Result<()> {
    let temporary = temporary(&target.path);
    target.make_parents()?;
    if_present(fs::remove_file(&temporary))?;
    // Only the owner may open the file until it is complete. Setting the mark needs write permission.
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o200 | (mode & 0o400)).open(&temporary)?;
    target.set_mark(&temporary);
    file.write_all(content.as_bytes())
        .and_then(|()| file.set_permissions(Permissions::from_mode(mode)))
        .and_then(|()| file.sync_all())
        .and_then(|()| fs::rename(&temporary, &target.path))
        .inspect_err(|_| drop(fs::remove_file(&temporary)))?;
    target.sync_parent()
}

/// The file's hash, and what to show as its content.
fn summarise(mut file: fs::File) -> io::Result<(String, String)> {
    let (mut hasher, mut length, mut chunk) = (Sha256::new(), 0, Vec::new());
    loop {
        chunk.clear();
        let read = (&mut file).take(MAX_SHOWN_BYTES).read_to_end(&mut chunk)? as u64;
        hasher.update(&chunk);
        length += read;
        if read < MAX_SHOWN_BYTES {
            let hash = hex::encode(hasher.finalize());
            let text = String::from_utf8(chunk).ok().filter(|_| length == read);
            let shown = text.unwrap_or_else(|| format!("({length} bytes with the SHA-256 {hash})"));
            return Ok((hash, shown));
        }
    }
}

fn observe(target: &Target, settings: &Map, recorded: Option<Object>) -> io::Result<Observation> {
    let has_leftover = temporary(&target.path).is_file();
    let Some(metadata) = target.stat(Kind::File)? else {
        let empty = object_for(settings, sha256("").into());
        return Ok(if has_leftover { super::only_leftover(recorded, empty) } else { Observation::Gone });
    };
    let (hash, shown) = summarise(fs::File::open(&target.path)?)?;
    let owner = target.owner();
    let Some(object) = recorded else {
        // A file that is not world-readable is treated as a secret.
        let (wanted, private) = (settings.value("content"), metadata.permissions().mode() & 0o004 == 0);
        let other = (settings.text("content").map(sha256).as_ref() != Some(&hash)).then(|| {
            Change::of("content", wanted.clone(), Value::from(shown).secret_if(private || wanted.is_secret()))
        });
        let drift = other.into_iter().chain(super::mode_drift(settings, &metadata)).collect();
        return Ok(Observation::Found { object: object_for(settings, hash.into()), owner, drift });
    };
    // Compare with the recorded hash, since the settings may hold secrets that have changed since the write.
    let edited = (object.results.text("sha256") != Some(&hash)).then(|| {
        let applied = settings.value("content");
        let secret = applied.is_secret() || object.results.value("sha256").is_secret();
        Change::of("content", applied.clone().secret_if(secret), Value::from(shown).secret_if(secret))
    });
    let leftover = has_leftover.then(super::leftover_drift);
    let drift = edited.into_iter().chain(super::mode_drift(settings, &metadata)).chain(leftover).collect();
    Ok(Observation::Found { object, owner, drift })
}

#[async_trait]
impl Provider for File {
    fn nature(&self) -> ObjectKind {
        ObjectKind::Marked
    }

    async fn check(&self, cx: &Context<'_>, with: Map) -> Result<Map, ProviderError> {
        let with = Check::new(&File::TYPE, with)?
            .read("path", |path| target::path(cx, path))?
            .or("content", "")
            .read("content", text)?;
        let default = match with.settings().value("content") {
            Value::Secret(_) => "0600".into(),
            // The content may yet turn out to be secret.
            Value::Unknown => Value::Unknown,
            _ => "0644".into(),
        };
        Ok(with.or("mode", default).read("mode", super::mode)?.done())
    }

    fn identity(&self, cx: &Context<'_>, settings: &Map) -> Option<String> {
        target::identity(cx, settings)
    }

    async fn read(
        &self,
        cx: &Context<'_>,
        settings: &Map,
        recorded: Option<&Object>,
    ) -> Result<Observation, ProviderError> {
        let (applied, recorded) = (settings.clone(), recorded.cloned());
        target::run_blocking(cx, settings, "read the file", move |target| observe(target, &applied, recorded)).await
    }

    fn has_pure_diff(&self) -> bool {
        true
    }

    async fn diff(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Diff, ProviderError> {
        let effect = super::effect(cx, desired, prior, &["content", "mode"]);
        Ok(compare::diff(effect, desired, prior, desired_object(desired).results))
    }

    async fn reconcile(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Object, Failure> {
        let (content, mode) = (desired.need_text("content")?.to_owned(), super::need_mode(desired)?);
        // If changes to the content are ignored, a new mode must not rewrite it.
        let mode_alone = prior.is_some_and(|prior| {
            let comparison = Comparison { desired, prior };
            let edited = prior.drift.iter().any(|change| change.touches("content"));
            prior.ignores("content") || (!prior.unverified && !edited && !comparison.changes_any(&["content"]))
        });
        let keep_mode = prior.is_some_and(|prior| prior.ignores("mode"));
        target::run_write(cx, desired, "write the file", move |target| {
            let found = target.stat(Kind::File)?;
            let mode = found.as_ref().filter(|_| keep_mode).map_or(mode, |found| found.permissions().mode() & 0o7777);
            if found.is_none() || !mode_alone {
                return write(target, &content, mode);
            }
            target.set_mark(&target.path);
            if_present(fs::remove_file(temporary(&target.path)))?;
            fs::set_permissions(&target.path, Permissions::from_mode(mode))?;
            fs::File::open(&target.path).map_or(Ok(()), |file| file.sync_all())
        })
        .await?;
        Ok(desired_object(desired))
    }

    async fn delete(&self, cx: &Context<'_>, settings: &Map, _: Option<&Object>) -> Result<(), ProviderError> {
        target::run_write(cx, settings, "delete the file", |target| {
            let mut removed = if_present(fs::remove_file(temporary(&target.path)))?;
            if target.is_ours_to_delete(Kind::File)? {
                removed = if_present(fs::remove_file(&target.path))?;
            }
            removed.map_or(Ok(()), |()| target.sync_parent())
        })
        .await
    }
}
