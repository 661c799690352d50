//! Edits a blueprint's text in place, so that what an edit does not touch stays as it was written.
//!
//! [`tree`] finds where each value lies, [`document`] works out the value that the whole file should have, and
//! [`splice`] changes the text where the two differ. An edit parses the file twice: once for those places, and once
//! to read the result back, which becomes the cached blueprint.

mod document;
mod headings;
mod layout;
mod splice;
#[cfg(test)]
mod tests;
mod text;
mod transfer;
mod tree;

use wirebay_library::{Annotations, Blueprint, Instances, ProblemKind, decode};

use crate::{
    Error, ErrorCode,
    ports::project::{BlueprintChange, Hunk, InstanceEdit, hunks},
    util::yaml::Blocks,
};

/// What a file parses as, and its bytes.
type Written = (Blueprint, Vec<u8>);

/// Applies `change` to the file `bytes`, which parses as `old`. Returns `None` if that changes nothing.
pub(crate) fn apply(bytes: &[u8], old: &Blueprint, change: &BlueprintChange) -> Result<Option<Written>, Error> {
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

fn with_hunks(bytes: &[u8], old: &Blueprint, hunks: &[Hunk]) -> Option<Written> {
    let (text, encoding) = (!hunks.is_empty()).then(|| decode(bytes).ok())??;
    let edited = encoding.encode(&hunks::apply(&text, hunks));
    Some((Blueprint::parse(&old.file, &edited).ok()?, edited))
}

/// The file that holds exactly `instances` and `annotations`.
fn rewrite(
    bytes: &[u8],
    old: &Blueprint,
    instances: &Instances,
    annotations: &Annotations,
    renamed: Option<&(String, String)>,
) -> Result<Written, Error> {
    let refuse = |cause: &str| Error::new(ErrorCode::Invalid, format!("{} was left as it is: {cause}", old.file));
    let (text, encoding) = decode(bytes).map_err(|problem| refuse(&problem.message))?;
    let mut root = tree::parse(&text).map_err(|cause| refuse(&cause))?;
    let renamed = renamed.filter(|(from, to)| old.instances.contains_key(from) && !old.instances.contains_key(to));
    if let Some((root, (from, to))) = root.as_mut().zip(renamed) {
        root.rename("instances", from, to);
    }
    let wanted = document::wanted(root.as_ref().map(|root| &root.value), old, instances, annotations, renamed);
    for blocks in [Blocks::Literal, Blocks::Quoted] {
        let edited = encoding.encode(&splice::apply(&text, root.as_ref(), &wanted, blocks));
        match Blueprint::parse(&old.file, &edited) {
            Ok(new) if new.instances == *instances && *new.annotations == *annotations => return Ok((new, edited)),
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
