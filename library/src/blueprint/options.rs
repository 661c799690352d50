//! Reads the options that a plugin's card shares with a module's resources and providers.

use super::Mark;
use crate::{
    ReplaceOrder, ValuePath,
    yaml::{Node, Reader, boolean},
};

pub(crate) fn ignore_changes(reader: &mut Reader, owner: &Node) -> Vec<ValuePath> {
    let paths = reader.texts(owner.get("ignoreChanges"));
    paths.into_iter().map(|(path, at)| reader.path(&path, at)).collect()
}

pub(crate) fn replace(reader: &mut Reader, owner: &Node) -> Option<ReplaceOrder> {
    let node = owner.get("replace")?;
    match reader.text(Some(node))?.as_str() {
        "delete-first" => Some(ReplaceOrder::DeleteFirst),
        "create-first" => Some(ReplaceOrder::CreateFirst),
        other => {
            reader.fail(node, format_args!("must be `delete-first` or `create-first`, not `{other}`"));
            None
        }
    }
}

pub(crate) fn mark(reader: &mut Reader, owner: &Node) -> Option<Mark> {
    let node = owner.get("mark")?;
    if node.is_map() {
        reader.keys(node, &["write", "read"]);
        let [write, read] =
            ["write", "read"].map(|key| reader.required_text(node, key).map(|text| reader.path(&text, node)));
        return Some(Mark::Paths { write: write?, read: read? });
    }
    let text = reader.text(Some(node))?;
    Some(boolean(&text).map_or_else(|| Mark::Path(reader.path(&text, node)), Mark::Flag))
}

pub(crate) fn parallelism(reader: &mut Reader, owner: &Node) -> Option<u32> {
    let node = owner.get("parallelism")?;
    let text = reader.text(Some(node))?;
    let count = text.parse().ok().filter(|count| *count > 0);
    if count.is_none() {
        reader.fail(node, format_args!("must be a whole number of at least 1, not `{text}`"));
    }
    count
}
