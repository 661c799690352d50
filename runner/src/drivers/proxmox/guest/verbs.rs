//! What an action can ask of a guest.

use reqwest::Method;
use serde_json::json;
use wirebay_library::{Attribute, Map, ResourceType};

use super::super::{config::Kind, find::Guest, session::Session};
use crate::{
    Call, ProviderError,
    drivers::common::settings::{Check, Settings, boolean, failed, label, optional, text},
};

pub(super) const VERBS: &[&str] = &["start", "stop", "reboot", "snapshot"];

const STOP: &[Attribute] = &[optional("force")];
const SNAPSHOT: &[Attribute] = &[optional("name"), optional("description"), optional("memory")];

fn checked(name: &'static str, attributes: &'static [Attribute], with: &Map) -> Result<Check, ProviderError> {
    Check::new(&ResourceType { name, attributes, results: &[], verbs: &[] }, with.clone())
}

pub(super) async fn call(session: &Session<'_>, guest: &Guest, call: Call<'_>) -> Result<(), ProviderError> {
    let (timeout, log) = (session.shutdown_timeout(), session.cx.log);
    match call.verb {
        "start" => {
            checked("start", &[], call.with)?;
            session.power(guest, "start", json!({})).await?;
            log.line(&format!("{guest} runs"));
        }
        "stop" => {
            let with = checked("stop", STOP, call.with)?.read("force", boolean)?.done();
            let force = u8::from(with.value("force").as_bool() == Some(true));
            session.power(guest, "shutdown", json!({"timeout": timeout, "forceStop": force})).await?;
            log.line(&format!("{guest} is stopped"));
        }
        "reboot" => {
            checked("reboot", &[], call.with)?;
            if !session.is_running(guest).await? {
                return Err(failed(format!("{guest} is stopped, so it cannot be rebooted; start it")));
            }
            session.power(guest, "reboot", json!({"timeout": timeout})).await?;
            log.line(&format!("{guest} runs again"));
        }
        "snapshot" => snapshot(session, guest, call.with).await?,
        verb => return Err(failed(format!("a guest has no verb `{verb}`"))),
    }
    Ok(())
}

/// The default name differs from those of an update's snapshots, of which only the last few are kept.
async fn snapshot(session: &Session<'_>, guest: &Guest, with: &Map) -> Result<(), ProviderError> {
    let default_name = jiff::Timestamp::now().strftime("snapshot-%Y%m%d-%H%M%S").to_string();
    let with = checked("snapshot", SNAPSHOT, with)?.or("name", default_name).read("name", label)?;
    let with = with.read("description", text)?.read("memory", boolean)?.done();
    let name = with.need_text("name")?;
    let mut body = json!({"snapname": name});
    if let Some(description) = with.text("description") {
        body["description"] = description.into();
    }
    if with.value("memory").as_bool() == Some(true) {
        if guest.kind != Kind::Qemu {
            return Err(failed("the snapshot of a container cannot hold its memory"));
        }
        body["vmstate"] = 1.into();
    }
    session.run_task(&format!("the snapshot of {guest}"), Method::POST, &guest.path("/snapshot"), &body).await?;
    session.cx.log.line(&format!("took the snapshot {name}"));
    Ok(())
}
