//! The key that a project's secrets are encrypted with in state.

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, XNonce, aead::Aead};
use wirebay_library::Seal;

const NONCE_BYTES: usize = 24;

pub(crate) struct DataKey {
    bytes: [u8; 32],
    cipher: XChaCha20Poly1305,
}

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system's random source answers");
    bytes
}

impl DataKey {
    pub(crate) fn generate() -> DataKey {
        DataKey::new(random())
    }

    pub(crate) fn new(bytes: [u8; 32]) -> DataKey {
        DataKey {
            bytes,
            cipher: XChaCha20Poly1305::new(&blake3::derive_key("wirebay state encryption", &bytes).into()),
        }
    }

    pub(crate) fn bytes(&self) -> &[u8; 32] {
        &self.bytes
    }

    pub(crate) fn fingerprint_key(&self) -> [u8; 32] {
        blake3::derive_key("wirebay fingerprints", &self.bytes)
    }
}

impl Seal for DataKey {
    fn seal(&self, plain: &[u8]) -> String {
        let nonce: [u8; NONCE_BYTES] = random();
        let encrypted =
            self.cipher.encrypt(&nonce.into(), plain).expect("a value in memory is short enough to encrypt");
        STANDARD_NO_PAD.encode([&nonce[..], &encrypted].concat())
    }

    fn open(&self, sealed: &str) -> Result<Option<Vec<u8>>, String> {
        let bytes = STANDARD_NO_PAD.decode(sealed).unwrap_or_default();
        let opened = bytes
            .split_first_chunk::<NONCE_BYTES>()
            .and_then(|(nonce, encrypted)| self.cipher.decrypt(&XNonce::from(*nonce), encrypted).ok());
        opened.map(Some).ok_or_else(|| "a secret does not decrypt with the project's data key".to_owned())
    }
}

/// Reads state without its data key. Secrets come out unknown, so the result must never be written back.
pub(crate) struct Keyless;

impl Seal for Keyless {
    fn seal(&self, _plain: &[u8]) -> String {
        String::new()
    }

    fn open(&self, _sealed: &str) -> Result<Option<Vec<u8>>, String> {
        Ok(None)
    }
}

/// Puts a keyed hash in the place of each secret, so that JSON with secrets in it can be compared.
pub(crate) struct Fingerprints(pub [u8; 32]);

impl Seal for Fingerprints {
    fn seal(&self, plain: &[u8]) -> String {
        blake3::keyed_hash(&self.0, plain).to_string()
    }

    fn is_fingerprint(&self) -> bool {
        true
    }

    fn open(&self, _sealed: &str) -> Result<Option<Vec<u8>>, String> {
        Ok(None)
    }
}
