//! The `secret` commands.

use axum::http::Method;
use serde_json::json;
use tokio::io::AsyncReadExt;
use wirebay_library::{decode, nearest};

use super::{
    Exit, Session,
    args::{InstanceArgs, SecretArgs, SecretCommand},
    client::Route,
    output::line,
    prompt::Terminal,
};
use crate::{Error, ErrorCode, api::MAX_BODY};

impl Session<'_> {
    pub(super) async fn secret(&self, command: SecretCommand) -> Result<Exit, Error> {
        match command {
            SecretCommand::List(instance) => {
                let names: Vec<String> = self.client.get(secrets_of(&instance)).await?;
                self.out.result(&names, || names.iter().map(|name| format!("{}\n", line(name))).collect());
            }
            SecretCommand::Set(secret) => {
                // A wrong key or a locked identity shows before the value is typed.
                self.client.get::<Vec<String>>(secrets_of(&secret.instance)).await?;
                self.change_secret(&secret, Some(read_value(&secret.name).await?)).await?;
            }
            SecretCommand::Unset(secret) => {
                let SecretArgs { instance, name } = &secret;
                let names: Vec<String> = self.client.get(secrets_of(instance)).await?;
                if !names.contains(name) {
                    let hint = nearest(name, names.iter().map(String::as_str));
                    return Err(Error::new(
                        ErrorCode::NotFound,
                        format!("{} has no secret `{name}` set{hint}", instance.key),
                    ));
                }
                self.change_secret(&secret, None).await?;
            }
            SecretCommand::Rotate(SecretArgs { instance: InstanceArgs { project, key }, name }) => {
                let route = Route::of(&project.project, &["instances", &key, "secrets", &name, "rotate"]);
                self.client.post::<()>(route, &()).await?;
                let text = format!("Rotated {name}. The new value counts from the next successful update of {key}.");
                self.out.result(&[&name], || line(&text).into_owned());
            }
        }
        Ok(Exit::Done)
    }

    async fn change_secret(&self, secret: &SecretArgs, value: Option<String>) -> Result<(), Error> {
        let SecretArgs { instance, name } = secret;
        let verb = if value.is_some() { "Set" } else { "Removed" };
        let names: Vec<String> = self.client.call(Method::PUT, secrets_of(instance), &json!({name: value})).await?;
        self.out.result(&names, || format!("{verb} the secret {} of {}.", line(name), line(&instance.key)));
        Ok(())
    }
}

fn secrets_of(instance: &InstanceArgs) -> Route {
    Route::of(&instance.project.project, &["instances", &instance.key, "secrets"])
}

pub(super) async fn read_value(name: &str) -> Result<String, Error> {
    let invalid = |message: &str| Error::new(ErrorCode::Invalid, format!("{message}; nothing was set"));
    if let Some(terminal) = Terminal::on_stdin() {
        let value = terminal.hidden(&format!("Value of {} (hidden):", line(name))).await?;
        if terminal.discard_input() {
            return Err(invalid("the prompt takes one line: pipe in a value that has several"));
        }
        return value.filter(|value| !value.is_empty()).ok_or_else(|| invalid("no value was given"));
    }
    let mut bytes = Vec::new();
    let read = tokio::io::stdin().take(MAX_BODY as u64 + 1).read_to_end(&mut bytes).await;
    if read.map_err(|error| invalid(&format!("cannot read standard input: {error}")))? > MAX_BODY {
        return Err(invalid(&format!("the value is larger than the limit of {} MiB", MAX_BODY >> 20)));
    }
    // A file saved on Windows has a byte-order mark, or is in UTF-16, and ends in CRLF.
    let (text, _) =
        decode(&bytes).map_err(|_| invalid("the value is not text: encode it first, as base64 for example"))?;
    match text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(&text) {
        "" => Err(invalid("standard input is empty (`secret unset` removes a secret, and `--remove` a passphrase)")),
        value => Ok(value.to_owned()),
    }
}
