//! Bounds the values in the reasons of an instance's state, which every watcher gets with each change to that instance.

use wirebay_library::{Change, Value};

use crate::model::{Reason, ReasonKind};

/// For one instance, over all its reasons.
const MAX_CHANGES: usize = 6;
/// For one side of a change.
const MAX_BYTES: usize = 300;
/// How much of the common start of two texts is kept before their first difference.
const CONTEXT_BYTES: usize = 60;

/// Drift stays whole, since a refresh has no other place to show what it found.
pub(crate) fn abridge(reasons: &mut [Reason]) {
    let mut room = MAX_CHANGES;
    for reason in reasons.iter_mut().filter(|reason| reason.kind != ReasonKind::Drifted) {
        let found = reason.changes.len();
        let mut masked = std::mem::take(&mut reason.masked);
        let mut kept = Vec::new();
        for mut change in std::mem::take(&mut reason.changes).into_iter().take(room) {
            let path = change.path.to_string();
            if path.len() > MAX_BYTES || [&change.before, &change.after].into_iter().any(is_too_large) {
                continue;
            }
            reason.abridged |= shorten_texts(&mut change);
            if let Some(mut texts) = masked.remove(&path) {
                if let Some([before, after]) = excerpts([&texts.before, &texts.after].map(Option::as_deref)) {
                    (texts.before, texts.after, reason.abridged) = (before, after, true);
                }
                reason.masked.insert(path, texts);
            }
            kept.push(change);
        }
        room -= kept.len();
        reason.abridged |= kept.len() < found;
        reason.changes = kept;
    }
}

/// Whether it is a list, a map or a number that takes more than [`MAX_BYTES`]. It reads no further than that.
fn is_too_large(value: &Value) -> bool {
    fn room_after(value: &Value, room: usize) -> Option<usize> {
        match value {
            Value::List(items) => items.iter().try_fold(room, |room, item| room_after(item, room.checked_sub(1)?)),
            Value::Map(map) => {
                map.iter().try_fold(room, |room, (name, it)| room_after(it, room.checked_sub(name.len() + 4)?))
            }
            Value::Secret(_) | Value::Unknown => room.checked_sub(r#"{"$unknown":true}"#.len()),
            scalar => room.checked_sub(scalar.as_text().map_or(4, |text| text.len() + 2)),
        }
    }
    !matches!(value, Value::String(_)) && room_after(value, MAX_BYTES).is_none()
}

/// Returns whether anything was cut.
fn shorten_texts(change: &mut Change) -> bool {
    let plain = [&change.before, &change.after].map(|value| value.as_str().filter(|_| !value.is_secret()));
    let Some(texts) = excerpts(plain) else { return false };
    for (value, text) in [&mut change.before, &mut change.after].into_iter().zip(texts) {
        if let Some(text) = text {
            *value = text.into();
        }
    }
    true
}

/// The two texts around their first difference, with `…` for what is cut. `None` if both are short.
fn excerpts(texts: [Option<&str>; 2]) -> Option<[Option<String>; 2]> {
    let [one, other] = texts.map(Option::unwrap_or_default);
    if one.len().max(other.len()) <= MAX_BYTES {
        return None;
    }
    let head = one.bytes().zip(other.bytes()).take_while(|(one, other)| one == other).count();
    let tail = one.bytes().skip(head).rev().zip(other.bytes().skip(head).rev()).take_while(|(one, other)| one == other);
    let tail = tail.count();
    let excerpt = |text: &str| {
        let start = text.floor_char_boundary(head.saturating_sub(CONTEXT_BYTES));
        let end = text.floor_char_boundary((text.len() - tail + CONTEXT_BYTES).min(start + MAX_BYTES));
        let ellipsis = |is_cut| if is_cut { "…" } else { "" };
        [ellipsis(start > 0), &text[start..end], ellipsis(end < text.len())].concat()
    };
    Some(texts.map(|text| text.map(excerpt)))
}
