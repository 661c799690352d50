//! The `http` backend through which the tool reads and writes a state that Wirebay keeps.

use std::io;

use axum::{Router, extract::State, http::StatusCode, routing::get};
use base64::{Engine, engine::general_purpose::STANDARD};
use wirebay_library::Value;

use super::{cli::Cli, state_tracker::Shared};
use crate::{drivers::programs::endpoint::Endpoint, random_text};

/// Serves the tool's `http` backend from the tracker, and points the tool at it.
pub(super) async fn serve(tracker: &Shared, cli: &mut Cli<'_>) -> io::Result<Endpoint> {
    async fn read(State(tracker): State<Shared>) -> (StatusCode, String) {
        let state = tracker.lock().record.state.clone();
        state.map_or((StatusCode::NOT_FOUND, String::new()), |state| (StatusCode::OK, state.to_string()))
    }
    async fn write(State(tracker): State<Shared>, state: String) -> Result<(), (StatusCode, String)> {
        let durable = {
            let mut tracker = tracker.lock();
            tracker.store(&state);
            tracker.checkpoint()
        };
        durable.await.map_err(|cause| (StatusCode::INTERNAL_SERVER_ERROR, cause))
    }
    let password = random_text(32);
    let authorization = format!("Basic {}", STANDARD.encode(format!("wirebay:{password}")));
    let routes = Router::new().route("/state", get(read).post(write)).with_state(tracker.clone());
    let endpoint = Endpoint::serve(routes, vec![authorization]).await?;
    cli.site.log.conceal(&Value::secret(password.as_str()));
    cli.set("TF_HTTP_ADDRESS", format!("{}/state", endpoint.url));
    cli.set("TF_HTTP_USERNAME", "wirebay");
    cli.set("TF_HTTP_PASSWORD", password);
    // These may be set for another backend. The project's lease serves as the lock.
    for name in ["LOCK_ADDRESS", "UNLOCK_ADDRESS", "UPDATE_METHOD"] {
        cli.set(&format!("TF_HTTP_{name}"), "");
    }
    Ok(endpoint)
}
