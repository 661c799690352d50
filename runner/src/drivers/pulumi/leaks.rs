//! Keeps a unit's secrets from being written in clear to a stack of the program's own.
//!
//! Pulumi encrypts only what the program has kept as a secret `Output`, and writes the rest to its backend and its history.
//! Nothing can be taken back from there, so the update is refused before it starts.

use std::collections::HashSet;

use serde_json::Value as Json;

use super::{
    Stack, failed,
    plan::Preview,
    secrets,
    state::is_root,
    values::{UNKNOWN, is_secret},
};
use crate::{ProviderError, drivers::programs::shared::given_map};

impl Stack<'_> {
    pub(super) fn require_no_leak(&self, preview: &Preview) -> Result<(), ProviderError> {
        let given = secrets::given(&self.settings, self.site.settings);
        if self.service.is_some() || given.is_empty() {
            return Ok(());
        }
        let holds_secret = self.secrets.detector(&given);
        // A stack that was taken over may have had it all along, and then nothing is given away.
        let mut stored = HashSet::new();
        clear_texts(&self.record.deployment.body["resources"], &mut stored);
        let refusal = |what: String| {
            failed(format!(
                "{what} in clear in the stack {}; read it with a getter for secrets, such as `require_secret`, keep it out \
                 of names, and mark what you make of it inside `apply` with `Output.secret`",
                self.cli.stack
            ))
        };
        let mut has_unknown = false;
        for (urn, plan) in preview.declared() {
            let (mut planned, inputs) = (HashSet::from([urn.as_str()]), &plan["goal"]["inputDiff"]);
            let exports = is_root(urn).then_some(&plan["state"]);
            [&inputs["adds"], &inputs["updates"]]
                .into_iter()
                .chain(exports)
                .for_each(|it| clear_texts(it, &mut planned));
            if planned.difference(&stored).any(|text| holds_secret(text)) {
                let holder = if is_root(urn) { "an export".to_owned() } else { preview.names.of(urn) };
                return Err(refusal(format!("{holder} would put a secret")));
            }
            has_unknown |= planned.contains(UNKNOWN);
        }
        // Text that is joined to an unknown value is unknown as a whole, so the preview cannot clear it.
        if !has_unknown || stored.iter().any(|text| holds_secret(text)) {
            return Ok(());
        }
        let (reads, env) = (self.site.sources.plain_reads(), given_map(self.site.settings, "env")?);
        let is_read = |key: &str| self.project.spellings(key).iter().any(|it| reads.contains(it));
        let config = self.settings.config.iter().filter(|(key, _)| is_read(key));
        let variables = env.iter().filter(|(name, _)| reads.contains(&format!("${name}")));
        match config.chain(variables).find(|(_, value)| value.has_secret()) {
            Some((key, _)) => {
                Err(refusal(format!("the program reads the secret `{key}` as plain text, which may end")))
            }
            None => Ok(()),
        }
    }
}

/// Each name and text that is not inside a secret.
fn clear_texts<'a>(json: &'a Json, found: &mut HashSet<&'a str>) {
    match json {
        Json::String(text) => _ = found.insert(text),
        Json::Array(items) => items.iter().for_each(|item| clear_texts(item, found)),
        Json::Object(members) if !is_secret(json) => {
            found.extend(members.keys().map(String::as_str));
            members.values().for_each(|member| clear_texts(member, found));
        }
        _ => {}
    }
}
