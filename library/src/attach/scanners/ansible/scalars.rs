//! The strings of a YAML file, read as leniently as Ansible does: any tag passes, and a key may come twice.

use std::{collections::HashMap, ops::Range, rc::Rc};

use serde_saphyr::granit_parser::{Event, Options, Parser};

/// Aliases are no longer expanded once this many strings have been found.
const MAX_SCALARS: usize = 200_000;

pub(super) struct Scalar {
    /// The map keys that lead to the string. List indexes are left out.
    pub(super) keys: Vec<Rc<str>>,
    pub(super) text: Rc<str>,
}

/// A list or a map whose end has not come yet.
struct OpenCollection {
    is_map: bool,
    key: Option<Rc<str>>,
    anchor: usize,
    first: usize,
}

fn keys(open: &[OpenCollection]) -> Vec<Rc<str>> {
    open.iter().filter_map(|it| it.key.clone()).filter(|key| &**key != "<<").collect()
}

/// Every string value in the file, or those before the first syntax error.
pub(super) fn scalars(text: &str) -> Vec<Scalar> {
    let (mut found, mut open) = (Vec::<Scalar>::new(), Vec::<OpenCollection>::new());
    // The strings below each anchor, and how many keys lead to it.
    let mut anchors = HashMap::<usize, (Range<usize>, usize)>::new();
    let mut options = Options::default();
    options.set_emit_comments(false);
    for (event, _) in Parser::new_from_str_with_options(text, options).map_while(Result::ok) {
        let first = found.len();
        let (anchor, first) = match event {
            Event::MappingStart { anchor_id, .. } => {
                open.push(OpenCollection { is_map: true, key: None, anchor: anchor_id, first });
                continue;
            }
            Event::SequenceStart { anchor_id, .. } => {
                open.push(OpenCollection { is_map: false, key: None, anchor: anchor_id, first });
                continue;
            }
            Event::Scalar { value, anchor_id, .. } => {
                if let Some(OpenCollection { is_map: true, key: key @ None, .. }) = open.last_mut() {
                    *key = Some((*value).into());
                    continue;
                }
                found.push(Scalar { keys: keys(&open), text: (*value).into() });
                (anchor_id, first)
            }
            Event::Alias { anchor_id, .. } => {
                let (range, depth) = anchors.get(&anchor_id).cloned().unwrap_or_default();
                for index in range.take(MAX_SCALARS.saturating_sub(first)) {
                    let keys = [&keys(&open), &found[index].keys[depth..]].concat();
                    found.push(Scalar { keys, text: found[index].text.clone() });
                }
                (0, first)
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                open.pop().map_or((0, 0), |it| (it.anchor, it.first))
            }
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, (first..found.len(), keys(&open).len()));
        }
        if let Some(OpenCollection { is_map: true, key, .. }) = open.last_mut() {
            // The node that just ended was either a value, or a key that is not a string.
            *key = if key.is_some() { None } else { Some("".into()) };
        }
    }
    found
}
