//! The merge patch that a project's own file holds, as values.

use indexmap::IndexSet;
use wirebay_library::{Blueprint, Instances, Map, Segment, Value, ValuePath};

use crate::{
    Error,
    ports::project::{BlueprintChange, InstanceEdit, document},
};

fn names(path: &ValuePath) -> Vec<&str> {
    path.segments().iter().map(|it| if let Segment::Field(name) = it { name.as_str() } else { "" }).collect()
}

/// A map that means the same whether it is empty or absent.
fn is_container(path: &ValuePath) -> bool {
    matches!(
        names(path)[..],
        [_] | ["instances", _, "args" | "inputs" | "argsFrom" | "secretsFrom" | "schedule" | "share"]
    )
}

/// A map that makes sense only as a whole, such as a wire. Half of one would change its meaning with the base.
fn is_whole(path: &ValuePath) -> bool {
    matches!(
        names(path)[..],
        [_, _, "position" | "size" | "mark" | "movedFrom"] | [_, _, "inputs" | "argsFrom" | "secretsFrom", _]
    )
}

/// The own file of `old` once `change` is made, and the instances that it is meant to give.
pub(super) fn edited(old: &Blueprint, change: &BlueprintChange) -> Result<(Value, Instances), Error> {
    let instances = Instances::from(InstanceEdit::apply_all(&change.edits, old)?);
    let annotations = change.annotations.as_ref().unwrap_or(&old.annotations);
    let merged = old.merged_document();
    let wanted = document::wanted(Some(&merged), old, &instances, annotations, change.renamed.as_ref());
    Ok((own_document(old, &merged, wanted, &change.pinned), instances))
}

/// The own file of `old` that gives `wanted` in place of `merged`. It stays as it is wherever the two are equal, and
/// elsewhere holds what differs from the base, and what is `pinned`.
pub(in crate::project) fn own_document(old: &Blueprint, merged: &Value, wanted: Value, pinned: &[ValuePath]) -> Value {
    let Some(base) = old.base() else { return wanted };
    let (own, base) = (old.document(), base.merged_document());
    let mut root = own.as_map().cloned().unwrap_or_default();
    for section in Blueprint::SECTIONS {
        let sides = [&own, &base, merged, &wanted].map(|it| member(Some(it), section).filter(|it| !it.is_null()));
        match smallest(&ValuePath::default().field(section), sides, pinned) {
            Some(patch) => drop(root.insert(section.to_owned(), patch)),
            None if sides[0].is_none() => {}
            None if section == "instances" => drop(root.insert(section.to_owned(), Map::default().into())),
            None => drop(root.shift_remove(section)),
        }
    }
    root.into()
}

fn member<'a>(value: Option<&'a Value>, name: &str) -> Option<&'a Value> {
    value?.as_map()?.get(name)
}

/// `sides` are the patch, the base, what the two give, and what they are to give.
fn smallest(path: &ValuePath, sides: [Option<&Value>; 4], pinned: &[ValuePath]) -> Option<Value> {
    let [patch, base, old, new] = sides;
    let is_pinned =
        pinned.iter().any(|pin| pin.segments().iter().zip(path.segments()).all(|(one, other)| one == other));
    if old == new && !is_pinned {
        return patch.cloned();
    }
    let empty = Value::from(Map::default());
    let new = new.or(base.filter(|_| is_container(path)).map(|_| &empty));
    let (Some(inherited), Some(wanted)) = (base.and_then(Value::as_map), new.and_then(Value::as_map)) else {
        return (new != base || is_pinned && new.is_some()).then(|| new.cloned().unwrap_or_default());
    };
    if is_whole(path) && new == base && !is_pinned {
        return None;
    }
    let whole = [path.clone()];
    let pinned = if is_whole(path) { &whole[..] } else { pinned };
    // A patch that is no map has hidden the base, which shows again under a map.
    let (patch, old) = if patch.is_some_and(|it| it.as_map().is_none()) { (None, base) } else { (patch, old) };
    let written = patch.and_then(Value::as_map).into_iter().flat_map(Map::keys);
    let all: IndexSet<_> = written.chain(wanted.keys()).chain(inherited.keys()).collect();
    let below = |name: &String| {
        let sides = [patch, base, old, new].map(|side| member(side, name));
        Some((name.clone(), smallest(&path.field(name), sides, pinned)?))
    };
    let members: Map = all.into_iter().filter_map(below).collect();
    (!members.is_empty()).then(|| members.into())
}

/// The paths at and below `path` at which the patch overrides the base.
pub(in crate::project) fn overrides(path: &ValuePath, patch: &Value) -> Vec<ValuePath> {
    match patch.as_map().filter(|_| !is_whole(path)) {
        Some(members) => members.iter().flat_map(|(name, it)| overrides(&path.field(name), it)).collect(),
        None => vec![path.clone()],
    }
}

/// Takes `path` out of a project's own file, and the maps above it that then say nothing.
pub(in crate::project) fn remove_override(own: &mut Value, base: &Value, path: &ValuePath) {
    path.remove(own);
    for length in (2..path.segments().len()).rev() {
        let above = ValuePath::default().then(path.segments()[..length].to_vec());
        let is_empty = above.get(own).is_some_and(|it| it.as_map().is_some_and(Map::is_empty));
        if is_empty && (is_container(&above) || above.get(base).is_some_and(|it| it.as_map().is_some())) {
            above.remove(own);
        }
    }
}
