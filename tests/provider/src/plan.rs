//! Plans a change from the request alone, without a look at the world.

use crate::{
    messages::{ChangeRequest, Path, PlanResponse, Step},
    schema::Kind,
    values::{digests, pack, unknown, unpack},
};

pub(crate) fn plan(request: ChangeRequest) -> PlanResponse {
    let kind = Kind::of(&request.type_name);
    let mut response = PlanResponse { state: pack(None), requires_replace: Vec::new(), private: request.private };
    let (Some(mut planned), Some(config)) = (unpack(request.wanted), unpack(request.config)) else { return response };
    let new_id = if kind == Kind::Predictable { config.get("name").clone() } else { unknown() };
    let Some(prior) = unpack(request.prior) else {
        response.state = pack(Some(planned.with("id", new_id).with("revision", unknown())));
        return response;
    };

    let settable = ["name", "parent", "edition", "value", "link", "must_be_empty"];
    let mut changed: Vec<_> = settable.into_iter().filter(|name| prior.get(name) != config.get(name)).collect();
    let [password, key] = digests(config.get("password_wo").as_str(), config.get("key_wo").as_str());
    if config.get("password_wo").is_ext() || !response.private.starts_with(&password) {
        changed.push("password_wo");
    }
    if !changed.is_empty() {
        planned = planned.with("revision", unknown());
    }
    if kind.name_is_id() && changed.contains(&"name") {
        planned = planned.with("id", new_id);
    }
    if config.get("key_wo").is_ext() || !response.private.ends_with(&key) {
        changed.push("key_wo");
    }

    changed
        .retain(|&name| matches!(name, "parent" | "edition" | "key_wo") || name == "name" && !kind.renames_in_place());
    let path = |name: &str| Path { steps: vec![Step { attribute: name.to_owned() }] };
    PlanResponse { state: pack(Some(planned)), requires_replace: changed.into_iter().map(path).collect(), ..response }
}
