//! Checks a path against a JSON Schema.

use serde_json::Value as Json;

use super::Schema;
use crate::{Segment, ValuePath, nearest};

impl Schema {
    /// Refuses a path that no value of this schema has. Where the schema does not plainly say, the path passes.
    pub(crate) fn check_path(&self, path: &ValuePath) -> Result<(), String> {
        let (mut here, mut above) = (self.source(), ValuePath::default());
        for segment in path.segments() {
            let subject = if above.is_empty() { "it".to_owned() } else { format!("`{above}`") };
            let (wanted, kind) = match segment {
                Segment::Field(_) => ("object", "a map"),
                Segment::Index(_) => ("array", "a list"),
            };
            let types =
                here.get("type").map(|types| types.as_array().map_or(std::slice::from_ref(types), Vec::as_slice));
            if let Some(types) = types.filter(|types| types.iter().all(|name| name != wanted)) {
                let types: Vec<_> = types.iter().filter_map(Json::as_str).collect();
                return Err(format!("{subject} is of type {}, not {kind}", types.join(" or ")));
            }
            let below = match segment {
                Segment::Index(index) => here["prefixItems"].get(index).or(here.get("items")),
                Segment::Field(name) if let Some(property) = here["properties"].get(name) => Some(property),
                Segment::Field(_) if here.get("patternProperties").is_some() => None,
                Segment::Field(name) if here["additionalProperties"] == false => {
                    let known = here["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str());
                    return Err(format!("{subject} has no property `{name}`{}", nearest(name, known)));
                }
                Segment::Field(_) => here.get("additionalProperties"),
            };
            let Some(below) = below else { break };
            (here, above) = (below, above.then([segment.clone()]));
        }
        Ok(())
    }
}
