//! Lengths of time, as modules and settings write them.

use std::time::Duration;

/// Completes "must be …".
pub const DURATION_SYNTAX: &str =
    "seconds, or a time such as 500ms, 30s, 5m, 12h or 90d, above zero and at most 100 years";

const UNITS: [(&str, u64); 5] = [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];
const CENTURY: Duration = Duration::from_secs(36_525 * 86_400);

/// Reads seconds, or a time such as `500ms` or `90d`. It must be above zero, and at most a century.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let (number, unit) = text.trim().split_at(text.trim().find(char::is_alphabetic).unwrap_or(text.trim().len()));
    let (_, scale) = UNITS.iter().find(|(name, _)| *name == if unit.is_empty() { "s" } else { unit })?;
    let milliseconds = (number.trim().parse::<f64>().ok()? * *scale as f64).round();
    Some(Duration::from_millis(milliseconds as u64)).filter(|length| !length.is_zero() && *length <= CENTURY)
}

/// Formats a duration in the largest unit that divides it, such as `90s` or `2m`.
pub fn spell_duration(length: Duration) -> String {
    let milliseconds = u64::try_from(length.as_millis()).unwrap_or(u64::MAX);
    let (unit, scale) = UNITS.into_iter().find(|(_, scale)| milliseconds.is_multiple_of(*scale)).unwrap_or(("ms", 1));
    format!("{}{unit}", milliseconds / scale)
}
