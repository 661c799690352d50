//! Retries a request after a transient failure.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::{Response, StatusCode, header};

const RETRIES: usize = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(300);
/// The longest `Retry-After` that is honoured in full.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(30);

pub(super) struct RequestError {
    message: String,
    /// The least pause before another try. `None` if that would not help.
    retry_after: Option<Duration>,
}

impl RequestError {
    pub(super) fn transient(message: String) -> RequestError {
        RequestError { message, retry_after: Some(Duration::ZERO) }
    }

    /// For an answer that is no success.
    pub(super) fn of_status(message: String, response: &Response) -> RequestError {
        let status = response.status();
        let may_pass = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
        let seconds = response.headers().get(header::RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        let pause = Duration::from_secs(seconds.unwrap_or(0)).min(MAX_RETRY_AFTER);
        RequestError { message, retry_after: may_pass.then_some(pause) }
    }
}

impl From<String> for RequestError {
    fn from(message: String) -> RequestError {
        RequestError { message, retry_after: None }
    }
}

/// The error is that of the last try.
pub(super) async fn retrying<T, F>(request: impl FnMut() -> F) -> Result<T, String>
where
    F: Future<Output = Result<T, RequestError>>,
{
    let pauses = ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_times(RETRIES);
    let tries = request.retry(pauses).adjust(|error, pause| Some(pause?.max(error.retry_after?)));
    tries.await.map_err(|error| error.message)
}
