//! A request that a component's `health` can ask the runner to make.

use async_trait::async_trait;
use wirebay_library::Map;

use crate::{CheckResult, Environment};

#[async_trait]
pub trait HealthProbe: Send + Sync {
    /// Makes one attempt. `with` holds no unknown, and is otherwise unchecked. The future is dropped at the check's
    /// timeout.
    async fn probe(&self, environment: &Environment, with: &Map) -> CheckResult;
}
