//! Merges an edit with what others have changed since its sender last looked.

use indexmap::IndexSet;
use serde_json::{Map, Value as Json};
use wirebay_library::{Problem, ProblemKind, ValuePath};

use crate::model::OnClash;

/// A longer value is cut short in a clash's message.
const SHOWN: usize = 80;

/// How the two sides' changes to one place go together.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Entry,
    /// A map that each side may change other members of, at any depth.
    Members,
    Inputs,
    /// A map whose members are each one value.
    Wholes,
    /// A list, or a lone item, that each side may add to and take from.
    Wires,
    Whole,
}

impl Place {
    fn of_member(self, name: &str) -> Place {
        match (self, name) {
            (Place::Entry, "args") | (Place::Members, _) => Place::Members,
            (Place::Entry, "inputs") => Place::Inputs,
            (Place::Entry, "argsFrom" | "secretsFrom" | "schedule") => Place::Wholes,
            (Place::Entry, "dependsOn") | (Place::Inputs, _) => Place::Wires,
            _ => Place::Whole,
        }
    }
}

pub(super) struct Merger {
    on_clash: OnClash,
    pub clashes: Vec<Problem>,
}

impl Merger {
    pub(super) fn new(on_clash: OnClash) -> Merger {
        Merger { on_clash, clashes: Vec::new() }
    }

    /// Whether the sender's side counts.
    pub(super) fn clash(&mut self, id: &str, field: Option<String>, message: String) -> bool {
        if self.on_clash == OnClash::Refuse {
            self.clashes.push(Problem { field, ..Problem::error(ProblemKind::Conflict, message).of(id.into()) });
        }
        self.on_clash == OnClash::Mine
    }

    /// Takes an instance, a frame or a note as the sender saw it, as it wants it, and as it is.
    pub(super) fn entry(&mut self, id: &str, sides: [&Json; 3]) -> Json {
        self.merge(id, &ValuePath::default(), Place::Entry, sides.map(Some)).unwrap_or_default()
    }

    fn merge(&mut self, id: &str, path: &ValuePath, place: Place, sides: [Option<&Json>; 3]) -> Option<Json> {
        let [base, mine, theirs] = sides;
        if alike(base, mine) || alike(mine, theirs) {
            return theirs.cloned();
        }
        let are_maps = sides.iter().flatten().all(|it| it.is_object());
        match place {
            // Going through the members keeps the spelling of those that the sender has not touched.
            Place::Entry | Place::Members | Place::Inputs | Place::Wholes
                if are_maps && (place != Place::Members || mine.is_some() && theirs.is_some()) =>
            {
                let names: IndexSet<_> = [theirs, mine].into_iter().flatten().flat_map(keys).collect();
                let member = |name: &String| {
                    let sides = sides.map(|side| side.and_then(|it| it.get(name)));
                    Some((name.clone(), self.merge(id, &path.field(name), place.of_member(name), sides)?))
                };
                Some(names.into_iter().filter_map(member).collect::<Map<_, _>>().into())
            }
            _ if alike(base, theirs) => mine.cloned(),
            // Two lone wires are rivals for an input that takes one.
            Place::Wires if !(mine.is_some_and(Json::is_object) && theirs.is_some_and(Json::is_object)) => wires(sides),
            _ => {
                let message =
                    format!("`{path}` of {id} is now {}, and this edit makes it {}", shown(theirs), shown(mine));
                if self.clash(id, Some(path.to_string()), message) { mine } else { theirs }.cloned()
            }
        }
    }
}

fn keys(json: &Json) -> impl Iterator<Item = &String> {
    json.as_object().into_iter().flat_map(Map::keys)
}

fn wires(sides: [Option<&Json>; 3]) -> Option<Json> {
    let [base, mine, theirs] =
        sides.map(|side| side.map_or(&[][..], |it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice)));
    let kept = theirs.iter().filter(|wire| mine.contains(wire) || !base.contains(wire));
    let added = mine.iter().filter(|wire| !base.contains(wire) && !theirs.contains(wire));
    let mut merged: Vec<_> = kept.chain(added).cloned().collect();
    let is_list = sides[1..].iter().flatten().any(|it| it.is_array());
    if merged.is_empty() || !is_list { merged.pop() } else { Some(merged.into()) }
}

/// Equal, but for what a browser makes of a number: 1.1 of 1.10, and text of a long integer.
pub(super) fn alike(one: Option<&Json>, other: Option<&Json>) -> bool {
    match (one, other) {
        (Some(Json::Object(one)), Some(Json::Object(other))) => {
            one.len() == other.len() && one.iter().all(|(name, it)| alike(Some(it), other.get(name)))
        }
        (Some(Json::Array(one)), Some(Json::Array(other))) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| alike(Some(one), Some(other)))
        }
        (Some(Json::Number(one)), Some(Json::Number(other))) if one.is_f64() || other.is_f64() => {
            one.as_f64() == other.as_f64()
        }
        (Some(Json::Number(number)), Some(Json::String(text)))
        | (Some(Json::String(text)), Some(Json::Number(number))) => text.len() >= 16 && number.to_string() == *text,
        _ => one == other,
    }
}

fn shown(value: Option<&Json>) -> String {
    let Some(value) = value else { return "unset".to_owned() };
    let text = match value["instanceId"].as_str().zip(value["output"].as_str()) {
        Some((id, output)) if let Some(project) = value["project"].as_str() => {
            format!("wired to {project}/{id}.{output}")
        }
        Some((id, output)) => format!("wired to {id}.{output}"),
        None => value.to_string(),
    };
    text.char_indices().nth(SHOWN).map_or_else(|| text.clone(), |(end, _)| format!("{}…", &text[..end]))
}
