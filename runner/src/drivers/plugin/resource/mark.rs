//! The ownership mark, as a tag.

use wirebay_library::{Block, Change, Digest, Map, Segment, Type, Value, ValuePath};

use super::form::{Form, Item};
use crate::{
    Owner,
    model::{
        binding::{FIND, MARK, PARENT, plugin, setting},
        matching::member,
    },
};

const KEY: &str = "wirebay";
const TAGS: &str = "tags";
const LONGEST: usize = 256;

/// The mark in a spelling that the strictest cloud services accept as the value of a tag.
pub(super) fn tag(mark: &str) -> String {
    let tag = mark.replacen('[', ":", 1);
    let tag = tag.strip_suffix(']').unwrap_or(&tag);
    let is_safe = tag.len() <= LONGEST && tag.chars().all(|it| it.is_ascii_alphanumeric() || "+-=._:/@".contains(it));
    if is_safe { tag.to_owned() } else { format!("wirebay/{}", &Digest::of(mark).as_str()[..32]) }
}

/// Checks the paths that a module gave, or finds the tags. Null if the object is to bear no mark.
pub(super) fn check(subject: &str, block: &Block, settings: &Map, mark: &str) -> Result<Value, String> {
    let given = setting(settings, MARK);
    let is_text_map = |form| matches!(form, Form::Map(Item::Typed(Type::String)));
    if given.as_str() == Some(PARENT) {
        return Ok(given.clone());
    }
    if given.is_null() || given.as_bool() == Some(true) {
        if !block.fields.get(TAGS).is_some_and(|it| it.is_configurable() && is_text_map(Form::of(it))) {
            return Ok(Value::Null);
        }
        // A resource that is looked for by its mark could not be found without one.
        let is_wanted = !given.is_null() || holds(member(setting(settings, FIND), "with"), mark);
        let writes = is_wanted || plugin(settings)?.has_free_tags(block);
        let paths = writes.then_some("write").into_iter().chain(["read"]);
        return Ok(paths.map(|name| (name.to_owned(), TAGS.into())).collect());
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

fn holds(value: &Value, mark: &str) -> bool {
    value.as_str().is_some_and(|text| text.contains(mark)) || value.children().any(|it| holds(it, mark))
}

fn path(settings: &Map, which: &str) -> Option<ValuePath> {
    Some(member(setting(settings, MARK), which).as_str()?.parse::<ValuePath>().ok()?.field(KEY))
}

/// Whether a new object gets the mark.
pub(super) fn is_marked(settings: &Map) -> bool {
    path(settings, "write").is_some()
}

/// Tags that are unknown stay so. Where no mark is added, one that is there stays: to take it off could replace the object.
pub(super) fn write(settings: &Map, mark: &str, config: &mut Value, prior: impl FnOnce() -> Value) {
    let is_there = |path: &ValuePath| {
        [&*config, &prior()].into_iter().any(|value| path.get(value).is_some_and(|it| it.as_str().is_some()))
    };
    if let Some(path) = path(settings, "write").or_else(|| path(settings, "read").filter(is_there)) {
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
        None if is_marked(settings) => Owner::Bare,
        None => Owner::Unmarked,
    }
}

/// Whether a change only writes the mark, which a plan need not show. That it had been taken off is shown.
pub(super) fn is_routine(change: &Change, mark: &str, creating: bool) -> bool {
    matches!(change.path.segments().last(), Some(Segment::Field(name)) if name == KEY)
        && change.after.as_str() == Some(&tag(mark))
        && (creating || !change.before.is_null())
}
