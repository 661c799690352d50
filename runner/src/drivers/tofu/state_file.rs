//! The tool's state file, as a backend holds it.

use serde_json::Value as Json;
use wirebay_library::Value;

use crate::{Part, drivers::programs::shared::items};

/// Whether what `state pull` printed is a state with a past. Some backends answer for a missing state by writing a
/// blank one, whose serial is at most 1; one that was applied and then destroyed has been written twice.
pub(super) fn has_history(pulled: &str) -> bool {
    // A warning about the user's own configuration may come first.
    let start = if pulled.starts_with('{') { Some(0) } else { pulled.find("\n{") };
    let state = start.and_then(|at| serde_json::Deserializer::from_str(&pulled[at..]).into_iter::<Json>().next()?.ok());
    state.is_some_and(|state| {
        state["lineage"].as_str().is_some_and(|it| !it.is_empty())
            && (state["serial"].as_u64() > Some(1) || !items(&state["resources"]).is_empty())
    })
}

/// A state file's resources, by address and id alone.
pub(super) fn outline(state: &str) -> Option<Vec<Part>> {
    let (state, mut parts): (Json, _) = (serde_json::from_str(state).ok()?, Vec::new());
    for resource in state["resources"].as_array()?.iter().filter(|it| it["mode"] == "managed") {
        let module = resource["module"].as_str().map(|module| format!("{module}.")).unwrap_or_default();
        let (kind, name) = (resource["type"].as_str()?, resource["name"].as_str()?);
        for instance in items(&resource["instances"]).iter().filter(|it| it["deposed"].is_null()) {
            let key = instance.get("index_key").map(|key| format!("[{key}]")).unwrap_or_default();
            let marks = items(&instance["sensitive_attributes"]);
            let secret = marks.iter().any(|path| path[0]["value"] == "id");
            let id =
                instance["attributes"]["id"].as_str().map(|id| ("id".to_owned(), Value::from(id).secret_if(secret)));
            let name = format!("{module}{kind}.{name}{key}");
            parts.push(Part { name, part_type: kind.to_owned(), results: id.into_iter().collect(), doubt: None });
        }
    }
    Some(parts)
}
