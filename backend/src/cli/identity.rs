//! The `identity` and `recipients` commands.

use axum::http::Method;
use clap::Subcommand;
use serde_json::json;

use super::{
    Exit, Session,
    args::name,
    client::{Client, Route},
    output::{line, warn},
    prompt::Terminal,
    secret::read_value,
};
use crate::{
    Error, ErrorCode,
    model::{Identity, IdentityStatus},
};

#[derive(Subcommand)]
pub(super) enum IdentityCommand {
    /// Show its path, its public keys and whether it is locked
    Show,
    /// Set or change its passphrase, from standard input or a hidden prompt
    Passphrase {
        /// Keep the identity without one
        #[arg(long)]
        remove: bool,
    },
    /// Make the running server forget the passphrase
    Lock,
    /// Give the running server the passphrase, from standard input or a hidden prompt
    Unlock,
    /// Give it a new key, and encrypt the workspace anew
    Rotate,
    /// Encrypt the workspace anew, to the newest key and the recipients
    Reencrypt,
}

#[derive(Subcommand)]
pub(super) enum RecipientsCommand {
    /// Let the holder of a public key read the secrets and state
    Add {
        #[arg(value_parser = name())]
        key: String,
    },
    /// Encrypt the workspace anew without a key
    Remove {
        #[arg(value_parser = name())]
        key: String,
    },
    /// List the public keys
    List,
}

const ROTATED: &str = "Rotated. Keep a new copy of the identity. Its older keys stay in it, for old exports and for \
                       other workspaces: run `wirebay identity reencrypt` in each.\n";

fn render(identity: &Identity) -> String {
    let status = match identity.status {
        IdentityStatus::Missing => "missing",
        IdentityStatus::Plain => "no passphrase",
        IdentityStatus::Locked => "locked",
        IdentityStatus::Unlocked => "unlocked",
    };
    let labels = std::iter::once("Public key").chain(std::iter::repeat("Older key"));
    let keys: String = labels.zip(&identity.public_keys).map(|(label, key)| format!("\n{label}: {key}")).collect();
    format!("Identity: {} ({status}){keys}", line(identity.path.as_deref().unwrap_or("no path")))
}

async fn new_passphrase() -> Result<String, Error> {
    let passphrase = read_value("the new passphrase").await?;
    if Terminal::on_stdin().is_some() && read_value("the new passphrase, again").await? != passphrase {
        return Err(Error::new(ErrorCode::Invalid, "the two passphrases differ; nothing was set"));
    }
    Ok(passphrase)
}

impl Session<'_> {
    pub(super) async fn identity(&self, command: IdentityCommand) -> Result<Exit, Error> {
        let (client, passphrase) = (&self.client, Route::new(["identity", "passphrase"]));
        let said = match command {
            IdentityCommand::Show => "",
            IdentityCommand::Passphrase { remove: true } => {
                client.call::<()>(Method::DELETE, passphrase, &()).await?;
                "Removed the passphrase.\n"
            }
            IdentityCommand::Passphrase { remove: false } => {
                client.call::<()>(Method::PUT, passphrase, &json!({"passphrase": new_passphrase().await?})).await?;
                "Set the passphrase.\n"
            }
            IdentityCommand::Lock | IdentityCommand::Unlock if matches!(client, Client::Local { .. }) => {
                let message = "no server is running on this workspace; without one, each command unlocks for itself";
                return Err(Error::new(ErrorCode::Refused, message));
            }
            IdentityCommand::Lock => client.post(Route::new(["lock"]), &()).await.map(|()| "")?,
            IdentityCommand::Unlock => {
                client.give_passphrase(&read_value("the passphrase").await?).await.map(|()| "")?
            }
            IdentityCommand::Rotate => {
                client.post::<Identity>(Route::new(["identity", "rotate"]), &()).await?;
                ROTATED
            }
            IdentityCommand::Reencrypt => {
                client.post::<Identity>(Route::new(["identity", "reencrypt"]), &()).await?;
                "Encrypted the secrets files and state anew.\n"
            }
        };
        let identity: Identity = client.get(Route::new(["identity"])).await?;
        self.out.result(&identity, || format!("{said}{}", render(&identity)));
        Ok(Exit::Done)
    }

    pub(super) async fn recipients(&self, command: RecipientsCommand) -> Result<Exit, Error> {
        let (method, route) = match &command {
            RecipientsCommand::Add { key } => (Method::PUT, Route::new(["recipients", key.trim()])),
            RecipientsCommand::Remove { key } => (Method::DELETE, Route::new(["recipients", key.trim()])),
            RecipientsCommand::List => (Method::GET, Route::new(["identity"])),
        };
        let Identity { recipients, .. } = self.client.call(method, route, &()).await?;
        if matches!(command, RecipientsCommand::Remove { .. }) {
            warn("that key still opens older versions in git and older exports, so change the secret values too");
        }
        self.out.result(&recipients, || match recipients.is_empty() {
            true => "No recipients: everything is encrypted to the identity alone.".to_owned(),
            false => recipients.join("\n"),
        });
        Ok(Exit::Done)
    }
}
