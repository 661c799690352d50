//! Most edits change one instance. Only its lines are then searched for places, and the whole file is still read back.

use indexmap::IndexMap;
use wirebay_library::{Blueprint, Instance, decode};

use super::{Written, splice, text::Text, tree};
use crate::{ports::project::document, util::yaml::Blocks};

/// `None` if the instance's lines cannot be edited alone, as when they have an anchor or an alias.
pub(super) fn with_instance(bytes: &[u8], old: &Blueprint, new: &Instance) -> Option<Written> {
    let (text, encoding) = decode(bytes).ok()?;
    let start = start_of(&text, old, &new.id)?;
    let next = old.instances.keys().nth(old.instances.get_index_of(&new.id)? + 1);
    let end = next.map_or(Some(text.len()), |id| start_of(&text, old, id))?;
    let head = format!("instances:{}", Text(&text).line_break());
    let excerpt = head.clone() + text.get(start..end)?;
    let root = tree::parse(&excerpt).ok()?.filter(|root| !root.is_shared)?;
    let alone = IndexMap::from([(new.id.clone(), new.clone())]).into();
    let wanted = document::wanted(Some(&root.value), old, &alone, &old.annotations, None);
    let lines = splice::apply(&excerpt, Some(&root), &wanted, Blocks::Literal);
    let edited = encoding.encode(&[&text[..start], lines.strip_prefix(&head)?, &text[end..]].concat());

    let (read, mut instances) = (Blueprint::parse(&old.file, &edited).ok()?, old.instances.clone());
    instances.get_mut(&new.id)?.clone_from(new);
    (read.instances == instances && read.annotations == old.annotations).then_some((read, edited))
}

/// Where the line starts that begins with the instance's id.
fn start_of(text: &str, blueprint: &Blueprint, id: &str) -> Option<usize> {
    let (mut at, mut start) = (0, None);
    for line in text.split_inclusive('\n').take(usize::try_from(blueprint.place(id, "").line).ok()?) {
        if line.trim_start().strip_prefix(id).is_some_and(|rest| rest.starts_with(':')) {
            start = Some(at);
        }
        at += line.len();
    }
    start
}
