//! Remote runners, as the API shows them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Runner {
    pub name: String,
    pub connected: bool,
    /// When it last connected or went away.
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    /// The version of Wirebay that it runs.
    pub version: String,
    /// How many of its jobs an operation or a plan is waiting for.
    pub jobs: usize,
}
