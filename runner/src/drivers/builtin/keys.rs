//! `ssh.key` and `wireguard.key`.

use async_trait::async_trait;
use base64::{Engine, engine::general_purpose::STANDARD};
use ssh_key::{HashAlg, LineEnding, PrivateKey, private::Ed25519Keypair};
use wirebay_library::{Map, ResourceType, Value};
use x25519_dalek::{PublicKey, StaticSecret};

use super::recorded::RecordedType;
use crate::{
    Context, Object, ProviderError,
    drivers::{
        common::settings::{Check, Settings, failed, label, optional},
        object,
    },
    support::random::random_bytes,
};

pub(super) struct SshKey;

fn ssh_key(comment: &str, kept: Option<&str>) -> ssh_key::Result<Object> {
    let mut key = match kept {
        Some(kept) => PrivateKey::from_openssh(kept)?,
        None => Ed25519Keypair::from_seed(&random_bytes()).into(),
    };
    key.set_comment(comment);
    Ok(object([
        ("privateKey", key.to_openssh(LineEnding::LF)?.as_str().into()),
        ("publicKey", key.public_key().to_openssh()?.into()),
        ("fingerprint", key.fingerprint(HashAlg::Sha256).to_string().into()),
    ]))
}

#[async_trait]
impl RecordedType for SshKey {
    const TYPE: ResourceType = ResourceType {
        name: "ssh.key",
        attributes: &[optional("comment")],
        results: &["privateKey", "publicKey", "fingerprint"],
        verbs: &[],
    };
    const IN_PLACE: (&[&str], &[&str]) = (&["comment"], &["privateKey", "publicKey"]);

    fn check(with: Check) -> Result<Check, ProviderError> {
        let comment = |value: &Value| if value.as_str() == Some("") { Ok(value.clone()) } else { label(value) };
        with.or("comment", "").read("comment", comment)
    }

    fn is_secret(settings: &Map, result: &str) -> bool {
        result == "privateKey" || (result == "publicKey" && settings.value("comment").is_secret())
    }

    async fn generate(_: &Context<'_>, settings: &Map, kept: Option<&Object>) -> Result<Object, ProviderError> {
        let kept = kept.map(|kept| kept.results.need_text("privateKey")).transpose()?;
        ssh_key(settings.need_text("comment")?, kept)
            .map_err(|error| failed(format!("cannot make the SSH key: {error}")))
    }
}

pub(super) struct WireGuardKey;

#[async_trait]
impl RecordedType for WireGuardKey {
    const TYPE: ResourceType =
        ResourceType { name: "wireguard.key", attributes: &[], results: &["privateKey", "publicKey"], verbs: &[] };

    fn check(with: Check) -> Result<Check, ProviderError> {
        Ok(with)
    }

    fn is_secret(_: &Map, result: &str) -> bool {
        result == "privateKey"
    }

    async fn generate(_: &Context<'_>, _: &Map, _: Option<&Object>) -> Result<Object, ProviderError> {
        // Clamped as `wg genkey` does, so that `wg show` prints the very same key, and the log masks it.
        let mut private = random_bytes::<32>();
        private[0] &= 0b1111_1000;
        private[31] = (private[31] & 0b0111_1111) | 0b0100_0000;
        let public = PublicKey::from(&StaticSecret::from(private));
        Ok(object([("privateKey", STANDARD.encode(private).into()), ("publicKey", STANDARD.encode(public).into())]))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{
        Effect,
        drivers::{
            common::settings::Settings,
            harness::{Bench, replaces},
        },
    };

    #[tokio::test]
    async fn ssh_keygen_agrees_on_the_public_key_and_a_new_comment_keeps_the_key() {
        let bench = Bench::new("ssh.key");
        let first = bench.create(json!({"comment": "old"})).await;
        let diff = bench.diff(json!({"comment": "new one"}), first.prior()).await;
        assert_eq!(diff.effect, Effect::Write);
        assert_eq!(diff.results["fingerprint"], first.object.results["fingerprint"]);

        let second = bench.write(json!({"comment": "new one"}), Some(first.prior())).await.unwrap();
        assert_eq!(second.text("fingerprint"), first.text("fingerprint"));
        assert_eq!(second.secrets(), ["privateKey"]);
        bench.put("key", second.text("privateKey"));
        assert_eq!(bench.sh("chmod 600 key; ssh-keygen -y -f key"), second.text("publicKey"));
        assert!(second.text("publicKey").ends_with(" new one"));
        assert!(bench.sh("ssh-keygen -l -f key").contains(second.text("fingerprint")));
        assert_eq!(replaces(&bench.diff(json!({"comment": "new one"}), second.prior()).await), None);
    }

    #[tokio::test]
    async fn wg_derives_the_same_public_key() {
        let bench = Bench::new("wireguard.key");
        let key = bench.create(json!({})).await;
        bench.put("key", key.object.results.need_text("privateKey").unwrap());
        assert_eq!(bench.sh("wg pubkey < key"), key.text("publicKey"));
        assert_eq!(key.secrets(), ["privateKey"]);
    }
}
