//! `http.check`: waits until a URL answers as expected.

mod health;
mod probe;
#[cfg(test)]
mod tests;

use std::time::Duration;

use async_trait::async_trait;
use reqwest::Client;
use tokio::time;
use url::Url;
use wirebay_library::{Change, Map, ResourceType, Value};

pub(super) use self::health::HttpProbe;
use self::probe::Probe;
use crate::{
    Context, Diff, Effect, Failure, Object, ObjectKind, Observation, Owner, Prior, Provider, ProviderError,
    drivers::{
        common::{
            compare::{self, Comparison},
            settings::{Check, Reading, Settings, duration, failed, integer, optional, required, text},
        },
        object,
    },
};

/// A server that is starting may take a connection and never answer on it.
const MAX_REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct HttpCheck;

impl HttpCheck {
    pub(super) const TYPE: ResourceType = ResourceType {
        name: "http.check",
        attributes: &[
            required("url"),
            optional("status"),
            optional("contains"),
            optional("ca"),
            optional("timeout"),
            optional("interval"),
        ],
        results: &["url", "status"],
        verbs: &[],
    };
}

fn url(value: &Value) -> Reading {
    let parsed = value.as_str().and_then(|text| Url::parse(text).ok());
    match parsed.filter(|url| matches!(url.scheme(), "http" | "https")) {
        Some(url) => Ok(value.clone().secret_if(url.password().is_some())),
        None => Err("a URL that starts with http:// or https://".into()),
    }
}

fn checked(with: Map) -> Result<Map, ProviderError> {
    let with = Check::new(&HttpCheck::TYPE, with)?.read("url", url)?.read("contains", text)?.read("ca", text)?;
    let with = with.or("status", 200).or("timeout", "60s").or("interval", "1s");
    Ok(with.read("status", integer(200..=599))?.read("timeout", duration)?.read("interval", duration)?.done())
}

async fn probe_with_client<'a>(cx: &Context<'_>, settings: &'a Map) -> Result<(Probe<'a>, Client), ProviderError> {
    let (probe, timeout) = (Probe::of(settings)?, settings.need_duration("timeout")?.min(MAX_REQUEST_TIMEOUT));
    let client = probe.client(cx.environment, timeout).await?;
    Ok((probe, client))
}

fn object_for(settings: &Map) -> Object {
    object([("url", settings.value("url").clone()), ("status", settings.value("status").clone())])
}

async fn unless_cancelled<T>(cx: &Context<'_>, work: impl Future<Output = T>) -> Result<T, ProviderError> {
    tokio::select! {
        biased;
        () = cx.cancel.requested() => Err(ProviderError::Cancelled),
        done = work => Ok(done),
    }
}

#[async_trait]
impl Provider for HttpCheck {
    fn nature(&self) -> ObjectKind {
        ObjectKind::Check
    }

    async fn check(&self, _cx: &Context<'_>, with: Map) -> Result<Map, ProviderError> {
        checked(with)
    }

    async fn read(
        &self,
        cx: &Context<'_>,
        settings: &Map,
        recorded: Option<&Object>,
    ) -> Result<Observation, ProviderError> {
        // The object is the passed check, not the server, so a server that already answers is nothing to adopt.
        let Some(object) = recorded.cloned() else { return Ok(Observation::Gone) };
        let (probe, client) = probe_with_client(cx, settings).await?;
        let failure = unless_cancelled(cx, probe.run(&client)).await?.err();
        let drift = failure.map(|why| Change::of("status", settings.value("status").clone(), why));
        Ok(Observation::Found { object, owner: Owner::Us, drift: drift.into_iter().collect() })
    }

    fn has_pure_diff(&self) -> bool {
        true
    }

    async fn diff(&self, _cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Diff, ProviderError> {
        let current = prior.is_some_and(|prior| {
            let changed = Comparison { desired, prior }.changes_any(&["url", "status", "contains", "ca"]);
            !changed && !prior.unverified && prior.drift.is_empty()
        });
        Ok(compare::diff(
            if current { Effect::Keep } else { Effect::Write },
            desired,
            prior,
            object_for(desired).results,
        ))
    }

    async fn reconcile(&self, cx: &Context<'_>, desired: &Map, _: Option<Prior<'_>>) -> Result<Object, Failure> {
        let (timeout, interval) = (desired.need_duration("timeout")?, desired.need_duration("interval")?);
        let ((probe, client), url) = (probe_with_client(cx, desired).await?, desired.shown("url"));
        let mut last = "no answer".to_owned();
        (cx.status)(&format!("waiting for {url}"));
        let wait = async {
            while let Err(why) = probe.run(&client).await {
                if why != last {
                    let message = format!("waiting for {url}: {why}");
                    (cx.status)(&message);
                    cx.log.line(&message);
                    last = why;
                }
                time::sleep(interval).await;
            }
        };
        match unless_cancelled(cx, time::timeout(timeout, wait)).await? {
            Ok(()) => Ok(object_for(desired)),
            Err(_) => Err(failed(format!("gave up on {url} after {}: {last}", desired.shown("timeout"))).into()),
        }
    }

    async fn delete(&self, _: &Context<'_>, _: &Map, _: Option<&Object>) -> Result<(), ProviderError> {
        Ok(())
    }
}
