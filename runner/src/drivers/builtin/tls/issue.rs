//! Signs a certificate, and works out when to renew it.

use jiff::Timestamp;
use rcgen::{CertificateParams, DistinguishedName, DnType, Issuer, KeyPair};
use sha2::{Digest, Sha256};
use time::{Duration, OffsetDateTime};
use wirebay_library::Map;
use x509_parser::pem::Pem;

use crate::{
    Object, ProviderError,
    drivers::{
        common::settings::{Settings, failed},
        object,
    },
    support::random::random_bytes,
};

/// A certificate starts in the past, for the sake of clocks that run behind.
pub(super) const BACKDATE: Duration = Duration::minutes(5);

struct Parent {
    issuer: Issuer<'static, KeyPair>,
    not_after: OffsetDateTime,
    /// The issuer's certificate first, and the root last.
    chain: Vec<String>,
}

/// The parser's error is dropped, since it may quote the key.
fn key(settings: &Map, name: &str) -> Result<KeyPair, ProviderError> {
    KeyPair::from_pem(settings.need_text(name)?)
        .map_err(|_| failed(format!("`{name}` must be a private key in PEM that starts with BEGIN PRIVATE KEY")))
}

/// Extracts only the certificates, so that a key pasted along with them does not reach a plain result.
fn certificates(pem: &str) -> Vec<String> {
    const END: &str = "-----END CERTIFICATE-----";
    let block = |piece: &str| Some(format!("{}\n", &piece[piece.rfind("-----BEGIN CERTIFICATE-----")?..]));
    pem.split_inclusive(END).filter(|piece| piece.ends_with(END)).filter_map(block).collect()
}

fn parent(settings: &Map, now: OffsetDateTime) -> Result<Parent, ProviderError> {
    let unreadable = || failed("`issuerChain` must hold the issuer's certificate in PEM");
    let (chain, key) = (certificates(settings.need_text("issuerChain")?), key(settings, "issuerKey")?);
    let first = chain.first().ok_or_else(unreadable)?;
    let pem = Pem::iter_from_buffer(first.as_bytes()).next().and_then(Result::ok).ok_or_else(unreadable)?;
    let certificate = pem.parse_x509().map_err(|_| unreadable())?;
    let not_after = certificate.validity().not_after.to_datetime();
    if !certificate.is_ca() {
        return Err(failed("the first certificate in `issuerChain` is not an authority's"));
    }
    if *certificate.public_key().subject_public_key.data != *key.public_key_raw() {
        return Err(failed("`issuerKey` is not the key of the first certificate in `issuerChain`"));
    }
    if not_after <= now {
        return Err(failed(format!("the issuer expired at {}; renew it first", timestamp(not_after))));
    }
    Ok(Parent { issuer: Issuer::from_ca_cert_pem(first, key).map_err(|_| unreadable())?, not_after, chain })
}

fn timestamp(time: OffsetDateTime) -> Timestamp {
    Timestamp::from_second(time.unix_timestamp()).unwrap_or(Timestamp::MAX)
}

pub(super) fn issue(
    mut params: CertificateParams,
    common_name: Option<&str>,
    settings: &Map,
) -> Result<Object, ProviderError> {
    let now = OffsetDateTime::now_utc();
    let key = key(settings, "key")?;
    let parent = settings.contains_key("issuerChain").then(|| parent(settings, now)).transpose()?;
    let validity = settings.need_duration("validity")?;
    let wanted = now + validity;
    let not_after = parent.as_ref().map_or(wanted, |parent| parent.not_after.min(wanted));

    params.distinguished_name = DistinguishedName::new();
    for (part, name) in [(DnType::OrganizationName, settings.text("organization")), (DnType::CommonName, common_name)] {
        name.into_iter().for_each(|name| params.distinguished_name.push(part.clone(), name));
    }
    (params.not_before, params.not_after) = (now - BACKDATE, not_after);
    params.serial_number = Some(random_bytes::<16>().to_vec().into());
    params.use_authority_key_identifier_extension = true;
    let signed = match &parent {
        Some(parent) => params.signed_by(&key, &parent.issuer),
        None => params.self_signed(&key),
    };
    let signed = signed.map_err(|error| failed(format!("cannot sign the certificate: {error}")))?;

    let chain: Vec<_> = [signed.pem()].into_iter().chain(parent.into_iter().flat_map(|parent| parent.chain)).collect();
    let results = object([
        ("certificate", signed.pem().into()),
        ("chain", chain.concat().into()),
        ("root", chain.last().map_or("", String::as_str).into()),
        ("fingerprint", hex::encode(Sha256::digest(signed.der())).into()),
        ("notAfter", timestamp(not_after).to_string().into()),
    ]);
    // A certificate that expires with its issuer gains nothing by renewal. It is reissued when the issuer changes.
    let renew_before = settings.duration("renewBefore").unwrap_or(validity / 3);
    Ok(Object { renew_at: (not_after == wanted).then(|| timestamp(not_after - renew_before)), ..results })
}
