//! What the OpenTofu and Pulumi drivers share.

pub(crate) mod call;
pub(crate) mod endpoint;
pub(crate) mod shared;

use super::{pulumi, tofu};
use crate::{Environment, contract::tool::Tool};

pub(crate) fn tool(tool: wirebay_library::Tool) -> &'static dyn Tool {
    match tool {
        wirebay_library::Tool::Pulumi => &pulumi::Pulumi,
        wirebay_library::Tool::Tofu => &tofu::Tofu,
    }
}

/// The one spelling of a state's name, from one that a record holds. Links may have been made since it was recorded.
pub fn resolved_home(environment: &Environment, name: &str) -> String {
    tofu::resolved_home(environment, name)
        .or_else(|| pulumi::resolved_home(environment, name))
        .unwrap_or_else(|| name.to_owned())
}

/// Whether today's settings lead to the state that a record names, however either is spelt.
pub(crate) fn is_recorded_home(environment: &Environment, recorded: &str, today: &str) -> bool {
    let [recorded, today] = [recorded, today].map(|name| resolved_home(environment, name));
    recorded == today || recorded == tofu::as_recorded(&today, &recorded)
}
