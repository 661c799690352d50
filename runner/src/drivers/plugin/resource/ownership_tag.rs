//! Writes and reads the ownership mark, as a tag on a plugin's object.

use wirebay_library::{Block, Change, Digest, Segment, Type, Value, ValuePath};

use super::value_type::{ElementType, ValueType};
use crate::{MarkLocation, Owner, PluginBinding};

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

/// Checks the paths that a module gave, or finds the tags.
pub(super) fn check(subject: &str, block: &Block, binding: &PluginBinding, mark: &str) -> Result<MarkLocation, String> {
    let is_text_map = |value_type| matches!(value_type, ValueType::Map(ElementType::Typed(Type::String)));
    match &binding.mark {
        MarkLocation::Nowhere | MarkLocation::Parent => {}
        MarkLocation::Tags { requested } => {
            if !block.fields.get(TAGS).is_some_and(|it| it.is_configurable() && is_text_map(ValueType::of(it))) {
                return Ok(MarkLocation::Nowhere);
            }
            // A resource that is looked for by its mark could not be found without one.
            let writes = *requested || holds(binding.find_with(), mark) || binding.address.has_free_tags(block);
            let tags = ValuePath::default().field(TAGS);
            return Ok(MarkLocation::At { write: writes.then(|| tags.clone()), read: tags });
        }
        MarkLocation::At { write, read } => {
            for path in write.iter().chain([read]) {
                let value_type = path.segments().iter().try_fold(ValueType::Block(block), ValueType::at);
                if !value_type
                    .is_some_and(|value_type| is_text_map(value_type) || matches!(value_type, ValueType::Dynamic))
                {
                    return Err(format!("mark: {subject} has no map of text at `{path}`"));
                }
            }
        }
    }
    Ok(binding.mark.clone())
}

fn holds(value: &Value, mark: &str) -> bool {
    value.as_str().is_some_and(|text| text.contains(mark)) || value.children().any(|it| holds(it, mark))
}

/// Whether a new object gets the mark.
pub(super) fn is_marked(location: &MarkLocation) -> bool {
    matches!(location, MarkLocation::At { write: Some(_), .. })
}

/// Adds the mark to `config`, unless its tags are unknown.
/// Where no mark is added, one that is there stays: to take it off could replace the object.
pub(super) fn write(location: &MarkLocation, mark: &str, config: &mut Value, prior: impl FnOnce() -> Value) {
    let MarkLocation::At { write, read } = location else { return };
    let is_there = |path: &ValuePath| {
        [&*config, &prior()].into_iter().any(|value| path.get(value).is_some_and(|it| it.as_str().is_some()))
    };
    if let Some(path) = write.as_ref().map(|path| path.field(KEY)).or_else(|| Some(read.field(KEY)).filter(is_there)) {
        path.set(config, tag(mark).into());
    }
}

pub(super) fn owner(location: &MarkLocation, mark: &str, plain: &Value) -> Owner {
    let path = match location {
        MarkLocation::At { read, .. } => read.field(KEY),
        MarkLocation::Parent => return Owner::Parent,
        MarkLocation::Nowhere | MarkLocation::Tags { .. } => return Owner::Unmarked,
    };
    match path.get(plain).as_ref().and_then(Value::as_str) {
        Some(found) if found == tag(mark) => Owner::Us,
        Some(_) => Owner::Another,
        None if is_marked(location) => Owner::Bare,
        None => Owner::Unmarked,
    }
}

/// Whether a change only writes the mark, which a plan need not show. That it had been taken off is shown.
pub(super) fn only_writes_mark(change: &Change, mark: &str, creating: bool) -> bool {
    matches!(change.path.segments().last(), Some(Segment::Field(name)) if name == KEY)
        && change.after.as_str() == Some(&tag(mark))
        && (creating || !change.before.is_null())
}
