//! Finds where a template puts its secrets, by rendering it once more without them.
//!
//! That rendering is given a marker for each secret that a tag such as `{{ db.password }}` prints as it is. Any other read of
//! a secret, as by a condition, a filter or a loop, makes the whole text secret.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use minijinja::value::{Enumerator, Object, ObjectRepr};
use regex::Regex;

use super::{
    jinja::{ENVIRONMENT, convert, with_enough_stack},
    val::sorted,
};
use crate::{Value, value::TextBuilder};

/// From Unicode's private use area.
const MARKER: &str = "\u{f8ff}";
/// The variables whose reads tell that a printing tag begins and ends.
const BEGIN: &str = "__wirebay_begin";
const END: &str = "__wirebay_end";

static PRINTING_TAG: LazyLock<Regex> = LazyLock::new(|| {
    let path = r#"[A-Za-z_]\w*(?:\.\w+|\[\d+\]|\["[\w .-]*"\]|\['[\w .-]*'\])*"#;
    Regex::new(&format!(r"(\{{\{{[-+]?)\s*({path})\s*([-+]?\}}\}})")).expect("a valid pattern")
});

/// The statements that turn printed text back into a value, which a condition could then test.
static CAPTURE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b(?:end(?:set|filter|macro|call|block)|recursive)\b").expect("a valid pattern"));

#[derive(Debug, Default)]
struct SecretReads {
    is_printing: bool,
    printed: Vec<Value>,
    has_other_read: bool,
}

/// A plain list or map that has secrets in it.
#[derive(Debug)]
struct Holder {
    value: Value,
    reads: Arc<Mutex<SecretReads>>,
}

impl Object for Holder {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if self.value.as_list().is_some() { ObjectRepr::Seq } else { ObjectRepr::Map }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match self.value.as_map() {
            Some(map) => Enumerator::Values(sorted(map).into_iter().map(|(name, _)| name.clone().into()).collect()),
            None => Enumerator::Seq(self.value.children().count()),
        }
    }

    fn get_value(self: &Arc<Self>, key: &minijinja::Value) -> Option<minijinja::Value> {
        let mut reads = self.reads.lock().unwrap_or_else(PoisonError::into_inner);
        let item = match key.as_str() {
            Some(name @ (BEGIN | END)) => {
                reads.is_printing = name == BEGIN;
                return Some(true.into());
            }
            Some(name) => self.value.as_map()?.get(name)?,
            None => self.value.as_list()?.get(key.as_usize()?)?,
        };
        Some(match item {
            Value::Secret(_) => {
                reads.has_other_read |= !reads.is_printing;
                reads.printed.push(item.clone());
                MARKER.into()
            }
            _ if item.has_secret() => {
                minijinja::Value::from_object(Holder { value: item.clone(), reads: self.reads.clone() })
            }
            _ => convert(item),
        })
    }
}

/// The template's text with its plain parts noted. `None` if it does more with a secret than print it.
pub(super) fn render_in_parts(path: &str, source: &str, variables: &Value) -> Option<Value> {
    if CAPTURE.is_match(source) || source.contains("__wirebay") {
        return None;
    }
    let source = PRINTING_TAG.replace_all(source, format!("${{1}} [{BEGIN}, ${{2}}, {END}][1] ${{3}}"));
    let reads = Arc::<Mutex<SecretReads>>::default();
    let render = |source: &str| {
        let context = minijinja::Value::from_object(Holder { value: variables.clone(), reads: reads.clone() });
        let template = ENVIRONMENT.template_from_named_str(path, source).ok()?;
        let rendered = template.render_captured(context).ok()?;
        Some(rendered.output().to_owned())
    };
    let rendered = with_enough_stack(path, &source, render).ok()??;
    let reads = reads.lock().unwrap_or_else(PoisonError::into_inner);
    if reads.has_other_read || rendered.matches(MARKER).count() != reads.printed.len() {
        return None;
    }
    let (mut text, mut secrets) = (TextBuilder::default(), reads.printed.iter());
    for plain in rendered.split(MARKER) {
        text.push_plain(plain);
        secrets.next().map_or(Some(()), |secret| text.push(secret))?;
    }
    Some(text.finish())
}
