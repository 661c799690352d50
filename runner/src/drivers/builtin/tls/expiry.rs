//! A certificate's health: whether it is near its end.

use jiff::Timestamp;
use x509_parser::pem::Pem;

use super::issue::BACKDATE;
use crate::{CheckResult, Object, drivers::common::settings::Settings};

/// Unhealthy from halfway between its time for renewal and its end, so a renewal that comes on time raises no alarm. One
/// that ends with its issuer has no such time, and is unhealthy for the last sixth of its life.
pub(super) fn health(object: &Object) -> Option<CheckResult> {
    let pem = Pem::iter_from_buffer(object.results.text("certificate")?.as_bytes()).next()?.ok()?;
    let certificate = pem.parse_x509().ok()?;
    let validity = certificate.validity();
    let (issued, end) = (validity.not_before.timestamp() + BACKDATE.whole_seconds(), validity.not_after.timestamp());
    let renew_before = object.renew_at.map_or((end - issued) / 3, |at| end - at.as_second());
    let (left, end) = (end - Timestamp::now().as_second(), Timestamp::from_second(end).ok()?);
    Some(match left {
        ..=0 => CheckResult::Unhealthy(format!("the certificate expired at {end}")),
        _ if left <= renew_before / 2 => CheckResult::Unhealthy(format!("the certificate expires at {end}")),
        _ => CheckResult::Healthy,
    })
}
