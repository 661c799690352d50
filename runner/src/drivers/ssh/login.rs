//! SSH authentication, with a private key or through the agent.

use std::{ffi::OsStr, sync::Arc};

use russh::{
    client::{Handle, Handler},
    keys::{
        self, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey,
        agent::{AgentIdentity, client::AgentClient},
    },
};
use tokio::net::UnixStream;

use super::{connection::SshError, host_key::fingerprint};
use crate::Environment;

pub(super) enum Login {
    Key(Arc<PrivateKey>),
    Agent(AgentClient<UnixStream>, Vec<AgentIdentity>),
}

/// Parses a private key. The error never quotes it.
pub(super) fn decode(text: &str) -> Result<PrivateKey, String> {
    keys::decode_secret_key(text, None).map_err(|error| {
        if matches!(error, keys::Error::KeyIsEncrypted) || text.contains("ENCRYPTED") {
            "the private key is under a passphrase; load it into the SSH agent with ssh-add, and give no key here"
        } else if PublicKey::from_openssh(text.trim()).is_ok() {
            "the private key is a public key; give the file without .pub"
        } else {
            "the private key cannot be read; it must be a whole Ed25519, ECDSA or RSA key, in OpenSSH or PEM format"
        }
        .to_owned()
    })
}

impl Login {
    pub(super) async fn prepare(private_key: Option<&str>, environment: &Environment) -> Result<Login, String> {
        if let Some(text) = private_key {
            return Ok(Login::Key(decode(text)?.into()));
        }
        let socket = environment.variables.get(OsStr::new("SSH_AUTH_SOCK")).filter(|socket| !socket.is_empty());
        let socket = socket.ok_or("there is no private key, and no SSH agent: SSH_AUTH_SOCK is not set")?;
        let silent = |error| format!("there is no private key, and the SSH agent at SSH_AUTH_SOCK fails: {error}");
        let mut agent = AgentClient::connect_uds(socket).await.map_err(silent)?;
        match agent.request_identities().await.map_err(silent)? {
            none if none.is_empty() => Err("there is no private key, and the SSH agent holds none; run ssh-add".into()),
            identities => Ok(Login::Agent(agent, identities)),
        }
    }

    pub(super) async fn authenticate(self, handle: &mut Handle<impl Handler>, user: &str) -> Result<(), SshError> {
        let offered = match self {
            Login::Key(key) => {
                let (offered, hash) = (fingerprint(key.public_key()), rsa_hash(handle, key.public_key()).await?);
                if handle.authenticate_publickey(user, PrivateKeyWithHashAlg::new(key, hash)).await?.success() {
                    return Ok(());
                }
                format!("the key {offered}")
            }
            Login::Agent(mut agent, identities) => {
                for identity in identities {
                    let hash = rsa_hash(handle, &identity.public_key()).await?;
                    let answer = match identity {
                        AgentIdentity::PublicKey { key, .. } => {
                            handle.authenticate_publickey_with(user, key, hash, &mut agent).await
                        }
                        AgentIdentity::Certificate { certificate, .. } => {
                            handle.authenticate_certificate_with(user, certificate, hash, &mut agent).await
                        }
                    };
                    match answer {
                        Ok(answer) if answer.success() => return Ok(()),
                        // A server hangs up after a few wrong keys.
                        _ if handle.is_closed() => break,
                        Ok(_) => {}
                        Err(error) => return Err(SshError::Permanent(format!("the SSH agent did not sign: {error}"))),
                    }
                }
                "the keys of the SSH agent".to_owned()
            }
        };
        Err(SshError::Refused(format!("it refused the login of {user} with {offered}")))
    }
}

async fn rsa_hash(handle: &Handle<impl Handler>, key: &PublicKey) -> Result<Option<HashAlg>, SshError> {
    if !key.algorithm().is_rsa() {
        return Ok(None);
    }
    Ok(handle.best_supported_rsa_hash().await?.flatten().or(Some(HashAlg::Sha256)))
}
