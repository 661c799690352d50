//! Tells a renewal from any other change of a value that holds certificates.

use wirebay_library::Value;
use x509_parser::pem::Pem;

/// The fields that describe the certificate beside them, and change with it.
const DESCRIPTIONS: [&str; 2] = ["fingerprint", "notAfter"];

/// Whether two values differ, and only by certificates that were issued anew for the same subjects and keys.
pub fn is_renewal(before: &Value, after: &Value) -> bool {
    let fits = |before: &Value, after: &Value| before == after || is_renewal(before, after);
    let (before, after) = (before.exposed(), after.exposed());
    if let Some((before, after)) = before.as_map().zip(after.as_map()) {
        let pairs = || {
            let fields = before.iter().filter(|(name, _)| !DESCRIPTIONS.contains(&name.as_str()));
            fields.map(|(name, value)| (value, after.get(name).unwrap_or(&Value::Null)))
        };
        before.len() == after.len() && pairs().any(|(old, new)| old != new) && pairs().all(|(old, new)| fits(old, new))
    } else if let Some((before, after)) = before.as_list().zip(after.as_list()) {
        before != after && before.len() == after.len() && before.iter().zip(after).all(|(old, new)| fits(old, new))
    } else if let Some((before, after)) = before.as_str().zip(after.as_str()) {
        before != after && lasting_parts(before) == lasting_parts(after)
    } else {
        false
    }
}

/// The text in pieces, with each certificate's subject and public key in its place.
fn lasting_parts(text: &str) -> Vec<Vec<u8>> {
    let without_certificate = |piece: &str| {
        let (lead, block) = piece.as_bytes().split_at(piece.rfind("-----BEGIN CERTIFICATE-----")?);
        let pem = Pem::iter_from_buffer(block).next()?.ok()?;
        let certificate = pem.parse_x509().ok()?;
        Some([lead, certificate.subject().as_raw(), certificate.public_key().raw].concat())
    };
    let pieces = text.split_inclusive("-----END CERTIFICATE-----");
    pieces.map(|piece| without_certificate(piece).unwrap_or_else(|| piece.as_bytes().to_vec())).collect()
}
