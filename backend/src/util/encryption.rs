//! Encrypting and decrypting with age.

use std::io::{self, Read, Write};

use age::{
    DecryptError, Decryptor, Encryptor, Identity, Recipient,
    armor::{ArmoredReader, ArmoredWriter, Format},
    pq,
    secrecy::SecretString,
    x25519,
};

use super::files;
use crate::{Error, ErrorCode};

/// The keys in an identity file. There is at least one.
pub(crate) struct Keys {
    identities: Vec<Box<dyn Identity + Send + Sync>>,
    public: Vec<String>,
    fingerprint_key: [u8; 32],
}

pub(crate) enum OpenError {
    /// It is encrypted to other keys, or under another passphrase.
    NotOurs,
    Damaged,
}

impl Keys {
    /// An error never quotes the file.
    pub(crate) fn parse(bytes: &[u8]) -> Result<Keys, String> {
        let text = files::decode_text(bytes).map_err(|cause| cause.to_string())?;
        let (_, first) = key_lines(&text).next().ok_or("it holds no key")?;
        let fingerprint_key = blake3::derive_key("wirebay fingerprint key, version 1", first.as_bytes());
        let mut keys = Keys { identities: Vec::new(), public: Vec::new(), fingerprint_key };
        for (number, line) in key_lines(&text) {
            if let Ok(identity) = line.parse::<x25519::Identity>() {
                keys.public.push(identity.to_public().to_string());
                keys.identities.push(Box::new(identity));
            } else if let Ok(identity) = line.parse::<pq::Identity>() {
                keys.public.push(identity.to_public().to_string());
                keys.identities.push(Box::new(identity));
            } else {
                return Err(format!("line {number} is not a key as age-keygen writes them (AGE-SECRET-KEY-…)"));
            }
        }
        Ok(keys)
    }

    pub(crate) fn public(&self) -> &str {
        &self.public[0]
    }

    pub(crate) fn all_public(&self) -> Vec<String> {
        self.public.clone()
    }

    pub(crate) fn owns(&self, public: &str) -> bool {
        self.public.iter().any(|own| own == public)
    }

    pub(crate) fn fingerprint_key(&self) -> [u8; 32] {
        self.fingerprint_key
    }

    pub(crate) fn open(&self, sealed: &[u8]) -> Result<Vec<u8>, OpenError> {
        decrypt(sealed, self.identities.iter().map(|identity| &**identity as _))
    }

    /// Encrypts to the first key, and to others' keys in the text of a recipients file. Our later keys are retired.
    pub(crate) fn seal(&self, recipients: &str, plain: &[u8]) -> Result<String, String> {
        let own = std::iter::once((0, self.public()));
        let others = key_lines(recipients).filter(|(_, key)| !self.owns(key));
        let mut all = Vec::new();
        for (number, key) in own.chain(others) {
            all.push(recipient(key).ok_or_else(|| format!("line {number} is not an age public key (age1…)"))?);
        }
        encrypt(all.iter().map(|recipient| &**recipient), plain).map_err(|cause| cause.to_string())
    }
}

#[expect(deprecated, reason = "X25519 keys are the ones that every release of the age tool makes and reads")]
fn recipient(key: &str) -> Option<Box<dyn Recipient>> {
    match (key.parse::<x25519::Recipient>(), key.parse::<pq::Recipient>()) {
        (Ok(recipient), _) => Some(Box::new(recipient)),
        (_, Ok(recipient)) => Some(Box::new(recipient)),
        _ => None,
    }
}

pub(crate) fn is_public(key: &str) -> bool {
    recipient(key).is_some()
}

/// The key is never quoted, since a private key is easily pasted in its place.
pub(crate) fn not_public() -> Error {
    Error::new(ErrorCode::Invalid, "that is not an age public key (age1…); `wirebay identity show` prints one")
}

/// The public keys in the text of a recipients file.
pub(crate) fn listed(recipients: &str) -> Vec<String> {
    key_lines(recipients).map(|(_, key)| key).filter(|key| is_public(key)).map(str::to_owned).collect()
}

pub(crate) fn seal_to(key: &str, plain: &[u8]) -> Result<String, Error> {
    let recipient = recipient(key).ok_or_else(not_public)?;
    encrypt(std::iter::once(&*recipient), plain)
        .map_err(|cause| Error::new(ErrorCode::Unavailable, format!("cannot encrypt to {key}: {cause}")))
}

/// An age file as text, whichever form it has.
pub(crate) fn armored(sealed: &[u8]) -> Result<String, files::NotText> {
    let armor = || {
        let mut writer = ArmoredWriter::wrap_output(Vec::new(), Format::AsciiArmor)?;
        writer.write_all(sealed)?;
        writer.finish()
    };
    let armor = sealed.starts_with(b"age-encryption.org/").then(armor).and_then(io::Result::ok);
    files::decode_text(armor.as_deref().unwrap_or(sealed))
}

pub(crate) fn key_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}

pub(crate) fn is_encrypted(bytes: &[u8]) -> bool {
    let bytes = bytes.trim_ascii_start();
    bytes.starts_with(b"age-encryption.org/") || bytes.starts_with(b"-----BEGIN AGE")
}

pub(crate) fn seal_under(passphrase: &SecretString, plain: &[u8]) -> io::Result<String> {
    let mut recipient = age::scrypt::Recipient::new(passphrase.clone());
    // The work factor of the `age` command. The library's default is measured, and comes out weak on a busy machine.
    recipient.set_work_factor(18);
    encrypt(std::iter::once(&recipient as _), plain)
}

pub(crate) fn open_under(passphrase: &SecretString, sealed: &[u8]) -> Result<Vec<u8>, OpenError> {
    let mut identity = age::scrypt::Identity::new(passphrase.clone());
    identity.set_max_work_factor(22);
    decrypt(sealed, std::iter::once(&identity as _))
}

fn encrypt<'a>(recipients: impl Iterator<Item = &'a dyn Recipient>, plain: &[u8]) -> io::Result<String> {
    let encryptor = Encryptor::with_recipients(recipients).map_err(io::Error::other)?;
    let mut writer = encryptor.wrap_output(ArmoredWriter::wrap_output(Vec::new(), Format::AsciiArmor)?)?;
    writer.write_all(plain)?;
    String::from_utf8(writer.finish()?.finish()?).map_err(io::Error::other)
}

fn decrypt<'a>(sealed: &[u8], identities: impl Iterator<Item = &'a dyn Identity>) -> Result<Vec<u8>, OpenError> {
    // Armor is text, whose encoding and line ends git and editors may change.
    let armor = (!sealed.starts_with(b"age-encryption.org/")).then(|| files::decode_text(sealed));
    let armor = armor.transpose().map_err(|_| OpenError::Damaged)?;
    let sealed = armor.as_ref().map_or(sealed, |text| text.trim_start().as_bytes());
    let decryptor = Decryptor::new_buffered(ArmoredReader::new(sealed)).map_err(|_| OpenError::Damaged)?;
    let mut reader = decryptor.decrypt(identities).map_err(|error| match error {
        DecryptError::NoMatchingKeys | DecryptError::DecryptionFailed => OpenError::NotOurs,
        _ => OpenError::Damaged,
    })?;
    let mut plain = Vec::new();
    reader.read_to_end(&mut plain).map_err(|_| OpenError::Damaged)?;
    Ok(plain)
}
