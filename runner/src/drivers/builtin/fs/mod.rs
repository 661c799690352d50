//! `fs.file` and `fs.directory`, and what they share: paths, modes and marks.

mod directory;
mod file;
mod target;
#[cfg(test)]
mod tests;

use std::{fs::Metadata, os::unix::fs::MetadataExt};

pub(super) use directory::Directory;
pub(super) use file::File;
use wirebay_library::{Change, Map, Value};

use crate::{
    Context, Effect, Object, Observation, Owner, Prior, ProviderError,
    drivers::common::{
        compare::{Coexist, Comparison},
        settings::{Reading, Settings},
    },
};

fn parse_mode(text: &str) -> Option<u32> {
    let digits = text.strip_prefix("0o").unwrap_or(text);
    let plain = digits.len() >= 3 && digits.bytes().all(|byte| byte.is_ascii_digit());
    u32::from_str_radix(digits, 8).ok().filter(|mode| plain && *mode <= 0o7777)
}

fn format_mode(mode: u32) -> Value {
    format!("{:04o}", mode & 0o7777).into()
}

pub(crate) fn mode(value: &Value) -> Reading {
    value.as_text().and_then(|text| parse_mode(&text)).map(format_mode).ok_or_else(|| "octal, such as 0644".into())
}

fn need_mode(settings: &Map) -> Result<u32, ProviderError> {
    parse_mode(settings.need_text("mode")?)
        .ok_or_else(|| crate::drivers::common::settings::failed("`mode` is not octal"))
}

fn mode_drift(settings: &Map, metadata: &Metadata) -> Option<Change> {
    let (applied, real) = (settings.value("mode"), format_mode(metadata.mode()));
    (*applied.exposed() != real).then(|| Change::of("mode", applied.clone(), real))
}

/// The temporary file of a killed write. It counts as drift, since only another write or a delete removes it.
pub(crate) fn leftover_drift() -> Change {
    Change::of("temporaryFile", Value::Null, "left by a write that was killed")
}

/// The observation when only the temporary file exists. `Gone` would drop the record, and leave that file behind.
pub(crate) fn only_leftover(recorded: Option<Object>, empty: Object) -> Observation {
    Observation::Found { object: recorded.unwrap_or(empty), owner: Owner::Us, drift: vec![leftover_drift()] }
}

/// A new path is a new object. A change to one of `in_place`, or drift, is written over the old one.
fn effect(cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>, in_place: &[&str]) -> Effect {
    let Some(prior) = prior else { return Effect::Write };
    let comparison = Comparison { desired, prior };
    let [old, new] = [prior.settings, desired].map(|settings| settings.text("path").map(|at| target::locate(cx, at)));
    let moved = match old.zip(new) {
        Some((old, new)) if old == new => None,
        Some((old, new)) if old.starts_with(&new) || new.starts_with(&old) => {
            comparison.replacement(&["path"], Coexist::Cannot)
        }
        _ => comparison.replacement(&["path"], Coexist::Can),
    };
    let stale = prior.unverified || !prior.drift.is_empty() || comparison.changes_any(in_place);
    moved.unwrap_or(if stale { Effect::Write } else { Effect::Keep })
}
