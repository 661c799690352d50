//! Verifies a cluster's certificate against pinned fingerprints, a CA file, or else the system's roots.

use std::sync::Arc;

use rustls::{
    ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
};
use sha2::{Digest, Sha256};

#[derive(Debug)]
struct PinningVerifier {
    pins: Vec<String>,
    /// `None` if only the pins count.
    roots: Option<Arc<dyn ServerCertVerifier>>,
    provider: Arc<CryptoProvider>,
}

/// Upper-case hex with colons, as Proxmox shows it.
pub(super) fn format_fingerprint(digest: &[u8]) -> String {
    digest.iter().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(":")
}

/// Blocks, since it may read the system's certificates from disk.
pub(super) fn config(ca: Option<&str>, pins: Vec<String>) -> Result<ClientConfig, String> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but rcgen is built on it too")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let roots: Option<Arc<dyn ServerCertVerifier>> = match ca {
        Some(pem) => {
            let mut store = RootCertStore::empty();
            let pem = pem.trim_start_matches('\u{feff}').as_bytes();
            store.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).flatten());
            let verifier = WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone()).build();
            Some(verifier.map_err(|_| "the cluster's CA file holds no certificate in PEM form")?)
        }
        None if pins.is_empty() => {
            let verifier = rustls_platform_verifier::Verifier::new(provider.clone());
            // With no roots on this machine, the first request still tells which fingerprint to pin.
            verifier.ok().map(|verifier| Arc::new(verifier) as _)
        }
        None => None,
    };
    let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| error.to_string())?.dangerous();
    Ok(builder
        .with_custom_certificate_verifier(Arc::new(PinningVerifier { pins, roots, provider }))
        .with_no_client_auth())
}

impl ServerCertVerifier for PinningVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let fingerprint = format_fingerprint(&Sha256::digest(certificate));
        if self.pins.contains(&fingerprint) {
            return Ok(ServerCertVerified::assertion());
        }
        let verdict = match &self.roots {
            Some(roots) => {
                roots.verify_server_cert(certificate, intermediates, name, ocsp, now).map_err(|it| it.to_string())
            }
            None => Err("it is not pinned".to_owned()),
        };
        verdict.map_err(|cause| {
            Error::General(format!(
                "its certificate is not trusted ({cause}). Its fingerprint is {fingerprint}; if the node shows the \
                 same, give it as the cluster's `fingerprint`, or give the cluster's CA as `caFile`"
            ))
        })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
