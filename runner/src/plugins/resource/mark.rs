//! The ownership mark, as a tag.

use wirebay_library::{Block, Change, Digest, Map, Segment, Type, Value, ValuePath};

use super::{
    form::{Form, Item, member},
    settings::{MARK, PARENT, setting},
};
use crate::Owner;

const KEY: &str = "wirebay";
const LONGEST: usize = 256;

/// The mark in a spelling that every AWS service takes.
pub(super) fn tag(mark: &str) -> String {
    let tag = mark.replacen('[', ":", 1);
    let tag = tag.strip_suffix(']').unwrap_or(&tag);
    let is_safe = tag.len() <= LONGEST && tag.chars().all(|it| it.is_ascii_alphanumeric() || "+-=._:/@".contains(it));
    if is_safe { tag.to_owned() } else { format!("wirebay/{}", &Digest::of(mark).as_str()[..32]) }
}

/// Checks the paths that a module gave, or finds the tags. Null if the object is to bear no mark.
pub(super) fn check(subject: &str, block: &Block, given: &Value) -> Result<Value, String> {
    let is_text_map = |form| matches!(form, Form::Map(Item::Typed(Type::String)));
    if given.as_str() == Some(PARENT) {
        return Ok(given.clone());
    }
    if given.is_null() {
        let has_tags = block.fields.get("tags").is_some_and(|it| it.is_configurable() && is_text_map(Form::of(it)));
        let paths = ["write", "read"].map(|name| (name.to_owned(), "tags".into()));
        return Ok(if has_tags { paths.into_iter().collect() } else { Value::Null });
    }
    for text in given.children().filter_map(Value::as_str) {
        let path: ValuePath = text.parse().map_err(|error| format!("mark: {error}"))?;
        let form = path.segments().iter().try_fold(Form::Block(block), Form::at);
        if !form.is_some_and(|form| is_text_map(form) || matches!(form, Form::Dynamic)) {
            return Err(format!("mark: {subject} has no map of text at `{path}`"));
        }
    }
    Ok(given.as_map().map_or(Value::Null, |_| given.clone()))
}

fn path(settings: &Map, which: &str) -> Option<ValuePath> {
    Some(member(setting(settings, MARK), which).as_str()?.parse::<ValuePath>().ok()?.field(KEY))
}

pub(super) fn is_marked(settings: &Map) -> bool {
    setting(settings, MARK).as_map().is_some()
}

/// Tags that are unknown stay so.
pub(super) fn write(settings: &Map, mark: &str, config: &mut Value) {
    if let Some(path) = path(settings, "write") {
        path.set(config, tag(mark).into());
    }
}

pub(super) fn owner(settings: &Map, mark: &str, plain: &Value) -> Owner {
    if setting(settings, MARK).as_str() == Some(PARENT) {
        return Owner::Parent;
    }
    let Some(path) = path(settings, "read") else { return Owner::Unmarked };
    match path.get(plain).as_ref().and_then(Value::as_str) {
        Some(found) if found == tag(mark) => Owner::Us,
        Some(_) => Owner::Another,
        None => Owner::Bare,
    }
}

/// Whether a change only writes the mark, which a plan need not show. That it had been taken off is shown.
pub(super) fn is_routine(change: &Change, mark: &str, creating: bool) -> bool {
    matches!(change.path.segments().last(), Some(Segment::Field(name)) if name == KEY)
        && change.after.as_str() == Some(&tag(mark))
        && (creating || !change.before.is_null())
}
