//! Edits a blueprint's text in place, so that what an edit does not touch stays as it was written.
//!
//! [`tree`] finds where each value lies, [`document`] works out the value that the whole file should have, and
//! [`splice`] changes the text where the two differ.

mod document;
mod emit;
mod layout;
mod splice;
#[cfg(test)]
mod tests;
mod text;
mod tree;

use indexmap::IndexMap;
use wirebay_library::{Blueprint, Instance, ProblemKind, Value, decode};

use self::emit::{Blocks, Emitter};
use crate::{Error, ErrorCode};

/// A new file that holds the map `value`.
pub(crate) fn to_yaml(value: &Value) -> String {
    let emitter = Emitter { step: 2, blocks: Blocks::Literal };
    emit::members(value).map(|member| emitter.entry(member, 0) + "\n").collect()
}

/// Takes a file and what it parses as. Gives the same for a file that holds exactly `instances`.
pub(super) fn rewrite(
    bytes: &[u8],
    old: &Blueprint,
    instances: &IndexMap<String, Instance>,
) -> Result<(Blueprint, Vec<u8>), Error> {
    let refuse = |cause: &str| Error::new(ErrorCode::Invalid, format!("{} was left as it is: {cause}", old.file));
    let (text, encoding) = decode(bytes).map_err(|problem| refuse(&problem.message))?;
    let root = tree::parse(&text).map_err(|cause| refuse(&cause))?;
    let wanted = document::wanted(root.as_ref().map(|root| &root.value), &old.instances, instances);
    for blocks in [Blocks::Literal, Blocks::Quoted] {
        let edited = encoding.encode(&splice::apply(&text, root.as_ref(), &wanted, blocks));
        match Blueprint::parse(&old.file, &edited) {
            Ok(new) if new.instances == *instances => return Ok((new, edited)),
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
