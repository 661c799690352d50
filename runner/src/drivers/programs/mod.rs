//! What the OpenTofu and Pulumi drivers share.

pub(crate) mod call;
pub(crate) mod endpoint;
pub(crate) mod shared;

use wirebay_library::Tool;

use super::{pulumi::Pulumi, tofu::Tofu};
use crate::Providers;

pub(super) fn add(providers: Providers) -> Providers {
    providers.with_tool(Tool::Tofu, Tofu).with_tool(Tool::Pulumi, Pulumi)
}
