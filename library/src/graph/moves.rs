//! Works out the keys that instances had before a `movedFrom`.

use std::collections::HashMap;

use super::tree::Tree;
use crate::{Key, MovedFrom, ProblemKind, blueprint::field, module::FieldError};

/// Each level of composites that has a `movedFrom` doubles the keys that a child may have had.
const MAX_FORMER_KEYS: usize = 8;

/// By index, each item's possible former keys. The first is the one that has every move undone.
pub(super) fn former_keys(tree: &mut Tree, live: &[usize]) -> Vec<Vec<Key>> {
    let mut former = vec![Vec::new(); tree.items.len()];
    for &index in live {
        former[index] = candidates(tree, &former, index);
    }
    report_conflicts(tree, live, &former);
    former
}

fn candidates(tree: &Tree, former: &[Vec<Key>], index: usize) -> Vec<Key> {
    let item = &tree.items[index];
    let own = if let Some(MovedFrom::Key(old)) = &item.instance.moved_from { Some(old) } else { None };
    let Some(parent) = item.parent() else { return own.map(|old| old.as_str().into()).into_iter().collect() };
    let below = |above: usize| &item.key[tree.items[above].key.len() + 1..];
    // `.KEY` for a copy from a `forEach`, and otherwise nothing.
    let copy = &below(parent)[item.instance.id.len()..];
    let mut keys = Vec::new();
    for above in tree.lineage(parent) {
        let Some(MovedFrom::Children(moves)) = &tree.items[above].instance.moved_from else { continue };
        let name = below(above);
        let all_copies = || moves.get(&name[..name.len() - copy.len()]).map(|old| format!("{old}{copy}"));
        let Some(old) = moves.get(name).cloned().or_else(all_copies) else { continue };
        let home = tree.items[above].parent().map(|home| former[home].first().unwrap_or(&tree.items[home].key));
        keys.insert(0, home.map_or_else(|| old.as_str().into(), |home| home.child(&old)));
    }
    for home in former[parent].iter().chain([&tree.items[parent].key]) {
        keys.extend(own.map(|old| home.child(&format!("{old}{copy}"))));
        keys.extend((*home != tree.items[parent].key).then(|| home.child(below(parent))));
    }
    keys.truncate(MAX_FORMER_KEYS);
    keys
}

fn report_conflicts(tree: &mut Tree, live: &[usize], former: &[Vec<Key>]) {
    let mut claims: HashMap<&Key, Vec<usize>> = HashMap::new();
    for &index in live {
        former[index].first().into_iter().for_each(|old| claims.entry(old).or_default().push(index));
    }
    if claims.is_empty() {
        return;
    }
    let declared: HashMap<Key, usize> = live.iter().map(|index| (tree.items[*index].key.clone(), *index)).collect();
    let mut in_conflict = vec![false; former.len()];
    for &index in live {
        let (item, Some(old)) = (&tree.items[index], former[index].first()) else { continue };
        // A composite has no records of its own, so a unit may hand its key to one.
        let is_composite = |other: usize| tree.items[other].component.is_some() && !tree.items[other].is_unit();
        let overriding_name = claims.get(old).into_iter().flatten().find(|other| **other != index);
        let cause = match (overriding_name, declared.get(old)) {
            _ if tree.lineage(index).any(|above| in_conflict[above]) => continue,
            (Some(overriding_name), _) => {
                format!("`{}` is moved from `{old}` too, and only one can be", tree.items[*overriding_name].key)
            }
            (None, Some(holder)) if !(item.is_unit() && is_composite(*holder)) => {
                format!("`{old}` is still declared; remove that instance, or this `movedFrom`")
            }
            _ => continue,
        };
        in_conflict[index] = true;
        tree.report(index, FieldError::new(ProblemKind::Conflict, field(&["movedFrom"]), cause));
    }
}
