//! Edits a blueprint's text in place, so that what an edit does not touch stays as it was written.
//!
//! [`tree`] finds where each value lies, [`document`] works out the value that the whole file should have, and
//! [`splice`] changes the text where the two differ. The result is read back, and becomes the cached blueprint.

mod excerpt;
mod headings;
mod layout;
mod splice;
#[cfg(test)]
mod tests;
mod text;
mod transfer;
mod tree;

use wirebay_library::{Annotations, Blueprint, Instances, ProblemKind, Value, decode};

use crate::{
    Error, ErrorCode,
    ports::project::{BlueprintChange, Hunk, InstanceEdit, Transfer, document, hunks},
    util::yaml::Blocks,
};

/// What a file parses as, and its bytes.
type Written = (Blueprint, Vec<u8>);

/// Applies `change` to the file `bytes`, which parses as `old`. Returns `None` if that changes nothing.
pub(crate) fn apply(bytes: &[u8], old: &Blueprint, change: &BlueprintChange) -> Result<Option<Written>, Error> {
    match &change.transfer {
        None => with_change(bytes, old, change),
        Some(Transfer::Away) => match transfer::before_removal(bytes, old, &change.edits) {
            Some((old, bytes)) => with_change(&bytes, &old, change),
            None => with_change(bytes, old, change),
        },
        Some(Transfer::From(origin)) => {
            let written = with_change(bytes, old, change)?;
            Ok(written.map(|plain| transfer::after_addition(&plain, &change.edits, origin).unwrap_or(plain)))
        }
    }
}

fn with_change(bytes: &[u8], old: &Blueprint, change: &BlueprintChange) -> Result<Option<Written>, Error> {
    if let Some(document) = &change.document {
        return with_document(bytes, old, document, change);
    }
    if let [InstanceEdit::Change { before, after }] = &change.edits[..]
        && (change.annotations.is_none() && change.hunks.is_empty() && change.renamed.is_none())
        && (before != after && old.instances.get(&after.id) == Some(before))
        && let Some(written) = excerpt::with_instance(bytes, old, after)
    {
        return Ok(Some(written));
    }
    let instances = Instances::from(InstanceEdit::apply_all(&change.edits, old)?);
    let annotations = change.annotations.as_ref().unwrap_or(&old.annotations);
    let is_wanted = |blueprint: &Blueprint| blueprint.instances == instances && *blueprint.annotations == *annotations;
    if is_wanted(old) {
        return Ok(None);
    }
    let rewritten = |bytes, old| rewrite(bytes, old, &instances, annotations, change.renamed.as_ref());
    // The hunks only restore layout and comments. A rewrite afterwards corrects any value that they miss or get wrong.
    let restored = with_hunks(bytes, old, &change.hunks);
    match restored {
        Some((blueprint, bytes)) if is_wanted(&blueprint) => Ok((blueprint, bytes)),
        Some((ref blueprint, ref patched)) => rewritten(patched, blueprint).or_else(|_| rewritten(bytes, old)),
        None => rewritten(bytes, old),
    }
    .map(Some)
}

fn with_document(
    bytes: &[u8],
    old: &Blueprint,
    document: &Value,
    change: &BlueprintChange,
) -> Result<Option<Written>, Error> {
    let is_wanted = |blueprint: &Blueprint| blueprint.document() == *document;
    if is_wanted(old) {
        return Ok(None);
    }
    if let Some(restored) = with_hunks(bytes, old, &change.hunks).filter(|(blueprint, _)| is_wanted(blueprint)) {
        return Ok(Some(restored));
    }
    let written = old.document();
    let has = |document: &Value, id: &str| Blueprint::path_of(id).get(document).is_some();
    let renamed = change.renamed.as_ref().filter(|(from, to)| !has(document, from) && !has(&written, to));
    spliced(bytes, &old.file, renamed, |_| document.clone(), is_wanted).map(Some)
}

/// Hunks come from a client, and may not change what the file extends.
fn with_hunks(bytes: &[u8], old: &Blueprint, hunks: &[Hunk]) -> Option<Written> {
    let (text, encoding) = (!hunks.is_empty()).then(|| decode(bytes).ok())??;
    let edited = encoding.encode(&hunks::apply(&text, hunks));
    let new = Blueprint::parse(&old.file, &edited).ok()?;
    (new.extends == old.extends && new.is_abstract == old.is_abstract).then_some((new, edited))
}

/// The file that holds exactly `instances` and `annotations`.
fn rewrite(
    bytes: &[u8],
    old: &Blueprint,
    instances: &Instances,
    annotations: &Annotations,
    renamed: Option<&(String, String)>,
) -> Result<Written, Error> {
    let renamed = renamed.filter(|(from, to)| old.instances.contains_key(from) && !old.instances.contains_key(to));
    let wanted = |written: Option<&Value>| document::wanted(written, old, instances, annotations, renamed);
    spliced(bytes, &old.file, renamed, wanted, |new| new.instances == *instances && *new.annotations == *annotations)
}

/// The file with the value that `wanted` makes of the one that it has.
fn spliced(
    bytes: &[u8],
    file: &str,
    renamed: Option<&(String, String)>,
    wanted: impl FnOnce(Option<&Value>) -> Value,
    is_wanted: impl Fn(&Blueprint) -> bool,
) -> Result<Written, Error> {
    let refuse = |cause: &str| Error::new(ErrorCode::Invalid, format!("{file} was left as it is: {cause}"));
    let (text, encoding) = decode(bytes).map_err(|problem| refuse(&problem.message))?;
    let mut root = tree::parse(&text).map_err(|cause| refuse(&cause))?;
    if let Some((root, (from, to))) = root.as_mut().zip(renamed) {
        root.rename("instances", from, to);
    }
    let wanted = wanted(root.as_ref().map(|root| &root.value));
    for blocks in [Blocks::Literal, Blocks::Quoted] {
        let edited = encoding.encode(&splice::apply(&text, root.as_ref(), &wanted, blocks));
        match Blueprint::parse(file, &edited) {
            Ok(new) if is_wanted(&new) => return Ok((new, edited)),
            Err(ref problems)
                if let Some(limit) = problems.iter().find(|problem| problem.kind == ProblemKind::Limit) =>
            {
                return Err(refuse(&limit.message).with_problems(vec![limit.clone()]));
            }
            _ => {}
        }
    }
    Err(refuse("the edit cannot be written so that it reads back the same; make it in an editor"))
}
