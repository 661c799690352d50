//! The OpenPGP signature on a release's checksums.

use pgp::{
    composed::{Deserializable, DetachedSignature, SignedPublicKey},
    packet::{Signature, SignatureType},
    types::{ExpirationDuration, KeyDetails, Timestamp},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Signed {
    Validly,
    /// The signature is valid, but it or its key has expired since.
    Expired,
}

/// `keys` are armored, and each may hold several. The best verdict counts.
pub(super) fn verify(document: &[u8], signature: &[u8], keys: &[&str]) -> Result<Signed, String> {
    let (signature, _) = DetachedSignature::from_reader_single(signature)
        .map_err(|_| "the signature on its checksums is not an OpenPGP signature".to_owned())?;
    let rings = keys.iter().filter_map(|armored| SignedPublicKey::from_string_many(armored.trim()).ok());
    let keys: Vec<_> = rings.flat_map(|(ring, _)| ring.flatten()).collect();
    if keys.is_empty() {
        return Err("the registry gives no signing key for it that can be read".to_owned());
    }
    let verdict = keys.iter().filter_map(|key| verdict(document, &signature.signature, key)).min();
    verdict.ok_or_else(|| "the signature on its checksums is not by any valid key that the registry gives".to_owned())
}

fn verdict(document: &[u8], signature: &Signature, key: &SignedPublicKey) -> Option<Signed> {
    let (primary, details) = (&key.primary_key, &key.details);
    if details.revocation_signatures.iter().any(|it| it.verify_key(primary).is_ok()) {
        return None;
    }
    // Third parties sign a key's user ids too, but only its own signatures set its expiry.
    let on_names = details.users.iter().flat_map(|user| {
        let is_own = |it: &&Signature| it.verify_certification(primary, pgp::types::Tag::UserId, &user.id).is_ok();
        user.signatures.iter().filter(is_own)
    });
    let mut expired = key_has_expired(primary, on_names.chain(&details.direct_signatures));
    if signature.verify(primary, document).is_err() {
        let subkey = key.public_subkeys.iter().find(|subkey| signature.verify(&subkey.key, document).is_ok())?;
        let is_revoked = subkey.signatures.iter().any(|it| it.typ() == Some(SignatureType::SubkeyRevocation));
        if is_revoked || subkey.verify_bindings(primary).is_err() {
            return None;
        }
        expired |= key_has_expired(&subkey.key, subkey.signatures.iter());
    }
    expired |= signature.created().is_some_and(|at| has_passed(at, signature.signature_expiration_time()));
    Some(if expired { Signed::Expired } else { Signed::Validly })
}

fn key_has_expired<'a>(key: &impl KeyDetails, bindings: impl Iterator<Item = &'a Signature>) -> bool {
    let latest = bindings.max_by_key(|it| it.created().map(Timestamp::as_secs));
    has_passed(key.created_at(), latest.and_then(Signature::key_expiration_time))
}

fn has_passed(start: Timestamp, life: Option<ExpirationDuration>) -> bool {
    let end = life.and_then(ExpirationDuration::as_secs).map(|life| start.as_secs().saturating_add(life));
    end.is_some_and(|end| end < Timestamp::now().as_secs())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_that_gnupg_made_with_an_rsa_subkey_holds_for_its_document_alone() {
        let key = include_str!("../../../../tests/fixtures/rsa-signature/key.asc");
        let signature = include_bytes!("../../../../tests/fixtures/rsa-signature/checksums.sig");
        assert_eq!(verify(b"checksums", signature, &[key]), Ok(Signed::Validly));
        assert!(verify(b"other checksums", signature, &[key]).unwrap_err().contains("not by any valid key"));
    }
}
