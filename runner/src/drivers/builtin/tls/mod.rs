//! `tls.key`, `tls.authority` and `tls.certificate`.
//!
//! A key is a resource of its own, so renewing a certificate keeps it, and what an authority has issued stays valid.

mod expiry;
mod issue;
pub(super) mod renewal;
#[cfg(test)]
mod tests;

use std::{net::IpAddr, time::Duration};

use async_trait::async_trait;
use rcgen::{
    BasicConstraints, CertificateParams, ExtendedKeyUsagePurpose, IsCa, KeyPair, KeyUsagePurpose,
    PKCS_ECDSA_P256_SHA256, PKCS_ECDSA_P384_SHA384, PKCS_ED25519,
};
use url::Host;
use wirebay_library::{Map, ResourceType, Value};

use super::recorded::RecordedType;
use crate::{
    CheckResult, Context, Object, ProviderError,
    drivers::{
        common::settings::{Check, Reading, Settings, duration, failed, label, list, one_of, optional, required, text},
        object,
    },
};

const RESULTS: &[&str] = &["certificate", "chain", "root", "fingerprint", "notAfter"];

/// A renewed issuer must reach a protected certificate too, so reissuing is an update and not a replacement.
const REISSUED_IN_PLACE: (&[&str], &[&str]) = (&["issuerChain", "issuerKey"], RESULTS);

/// X.509's bound on a common name and an organization.
const MAX_NAME_LEN: usize = 64;

pub(super) struct Key;

#[async_trait]
impl RecordedType for Key {
    const TYPE: ResourceType = ResourceType {
        name: "tls.key",
        attributes: &[optional("algorithm")],
        results: &["privateKey", "publicKey"],
        verbs: &[],
    };

    fn check(with: Check) -> Result<Check, ProviderError> {
        with.or("algorithm", "ecdsa-p256").read("algorithm", one_of(&["ecdsa-p256", "ecdsa-p384", "ed25519"]))
    }

    fn is_secret(_: &Map, result: &str) -> bool {
        result == "privateKey"
    }

    async fn generate(_: &Context<'_>, settings: &Map, _: Option<&Object>) -> Result<Object, ProviderError> {
        let key = match settings.need_text("algorithm")? {
            "ecdsa-p384" => KeyPair::generate_for(&PKCS_ECDSA_P384_SHA384),
            "ed25519" => ed25519(),
            _ => KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256),
        };
        let key = key.map_err(|error| failed(format!("cannot make the key: {error}")))?;
        Ok(object([("privateKey", key.serialize_pem().into()), ("publicKey", key.public_key_pem().into())]))
    }
}

/// Generates the key as version 1 of PKCS #8. rcgen would write version 2, which OpenSSL 3.0 cannot read.
fn ed25519() -> Result<KeyPair, rcgen::Error> {
    const HEADER: [u8; 16] = [0x30, 0x2e, 2, 1, 0, 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 4, 0x22, 4, 0x20];
    let der = [&HEADER[..], &crate::support::random::random_bytes::<32>()].concat();
    KeyPair::from_pkcs8_der_and_sign_algo(&der.into(), &PKCS_ED25519)
}

fn subject_name(value: &Value) -> Reading {
    let fits = |name: &Value| name.as_str().is_some_and(|name| name.chars().count() <= MAX_NAME_LEN);
    label(value).ok().filter(fits).ok_or_else(|| format!("one line of 1 to {MAX_NAME_LEN} characters"))
}

/// An IP address, or a DNS name in lower-case ASCII.
fn host_name(value: &Value) -> Reading {
    let must = "a DNS name, such as example.test or *.example.test, or an IP address";
    let name = value.as_text().ok_or(must)?;
    if let Ok(address) = name.parse::<IpAddr>() {
        return Ok(address.to_string().into());
    }
    let (wildcard, rest) = name.strip_prefix("*.").map_or(("", &*name), |rest| ("*.", rest));
    let Ok(Host::Domain(domain)) = Host::parse(rest.strip_suffix('.').unwrap_or(rest)) else { return Err(must.into()) };
    let fits = |part: &str| {
        (1..=63).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    if domain.len() <= 253 && domain.split('.').all(fits) {
        Ok(format!("{wildcard}{domain}").into())
    } else {
        Err(must.into())
    }
}

/// Checks the settings that authorities and certificates share.
fn check_signed(with: Check, validity: &str) -> Result<Check, ProviderError> {
    let with = with.read("key", text)?.read("issuerChain", text)?.read("issuerKey", text)?;
    let with = with.read("commonName", subject_name)?.read("organization", subject_name)?;
    let with = with.or("validity", validity).read("validity", duration)?.read("renewBefore", duration)?;
    let settings = with.settings();
    let given = |name| settings.contains_key(name);
    let unknown = ["issuerChain", "issuerKey"].iter().any(|name| settings.value(name).is_unknown());
    if given("issuerChain") != given("issuerKey") && !unknown {
        return Err(failed("`issuerChain` and `issuerKey` go together: give both, or neither"));
    }
    match (settings.duration("validity"), settings.duration("renewBefore")) {
        (Some(validity), _) if validity < Duration::from_secs(1) => Err(failed("`validity` must be a second or more")),
        (Some(validity), Some(before)) if before >= validity => {
            Err(failed("`renewBefore` must be shorter than `validity`, or every update would renew the certificate"))
        }
        _ => Ok(with),
    }
}

/// A certificate contains its names in plain text, so it is as secret as they are.
fn has_secret_name(settings: &Map, result: &str) -> bool {
    result != "notAfter" && ["commonName", "organization", "names"].iter().any(|name| settings.value(name).has_secret())
}

pub(super) struct Authority;

#[async_trait]
impl RecordedType for Authority {
    const TYPE: ResourceType = ResourceType {
        name: "tls.authority",
        attributes: &[
            required("key"),
            required("commonName"),
            optional("organization"),
            optional("issuerChain"),
            optional("issuerKey"),
            optional("validity"),
            optional("renewBefore"),
        ],
        results: RESULTS,
        verbs: &[],
    };
    const IN_PLACE: (&[&str], &[&str]) = REISSUED_IN_PLACE;
    const IS_RENEWABLE: bool = true;

    fn check(with: Check) -> Result<Check, ProviderError> {
        check_signed(with, "3650d")
    }

    fn is_secret(settings: &Map, result: &str) -> bool {
        has_secret_name(settings, result)
    }

    fn health(object: &Object) -> Option<CheckResult> {
        expiry::health(object)
    }

    async fn generate(_: &Context<'_>, settings: &Map, _: Option<&Object>) -> Result<Object, ProviderError> {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages =
            vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        issue::issue(params, settings.text("commonName"), settings)
    }
}

pub(super) struct Certificate;

#[async_trait]
impl RecordedType for Certificate {
    const TYPE: ResourceType = ResourceType {
        name: "tls.certificate",
        attributes: &[
            required("key"),
            required("names"),
            required("issuerChain"),
            required("issuerKey"),
            optional("commonName"),
            optional("organization"),
            optional("usages"),
            optional("validity"),
            optional("renewBefore"),
        ],
        results: RESULTS,
        verbs: &[],
    };
    const IN_PLACE: (&[&str], &[&str]) = REISSUED_IN_PLACE;
    const IS_RENEWABLE: bool = true;

    fn check(with: Check) -> Result<Check, ProviderError> {
        let with = check_signed(with, "90d")?.read("names", list(host_name))?;
        with.or("usages", "server").read("usages", list(one_of(&["server", "client"])))
    }

    fn is_secret(settings: &Map, result: &str) -> bool {
        has_secret_name(settings, result)
    }

    fn health(object: &Object) -> Option<CheckResult> {
        expiry::health(object)
    }

    async fn generate(_: &Context<'_>, settings: &Map, _: Option<&Object>) -> Result<Object, ProviderError> {
        let words = |name| settings.value(name).children().filter_map(Value::as_str);
        let names: Vec<_> = words("names").map(str::to_owned).collect();
        let mut params = CertificateParams::new(names).map_err(|_| failed("`names` holds a name that is not ASCII"))?;
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        for usage in words("usages") {
            use ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
            params.insert_extended_key_usage(if usage == "client" { ClientAuth } else { ServerAuth });
        }
        let common_name =
            settings.text("commonName").or_else(|| words("names").find(|name| name.len() <= MAX_NAME_LEN));
        issue::issue(params, common_name, settings)
    }
}
