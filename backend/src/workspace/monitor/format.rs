//! A stored notice as the request that each kind of webhook takes. Its text never becomes markup, a mention or a header.

use jiff::{SignedDuration, Timestamp};
use reqwest::{Client, RequestBuilder, header::CONTENT_TYPE};
use serde::Deserialize;
use serde_json::json;
use url::Url;

use crate::settings::WebhookFormat;

/// Each service's longest text. Counted in bytes, it is within the limit however the service counts characters.
const SLACK_LIMIT: usize = 3000;
const DISCORD_LIMIT: usize = 2000;
/// From 4,096 bytes on, ntfy takes a body for an attachment.
const NTFY_LIMIT: usize = 4000;

/// Discord's message flag that keeps an address in the text from getting a preview.
const SUPPRESS_EMBEDS: u32 = 1 << 2;

/// A chat shows when a message arrived, so one that comes later than this says when it happened.
const LATE: SignedDuration = SignedDuration::from_mins(1);

/// A notice from the outbox.
#[derive(Deserialize)]
pub(super) struct StoredNotice {
    pub event: String,
    pub time: Timestamp,
    pub project: String,
    pub operation: Option<String>,
    text: String,
    /// The whole notice.
    #[serde(skip)]
    json: String,
}

impl StoredNotice {
    pub(super) fn parse(json: String) -> serde_json::Result<StoredNotice> {
        serde_json::from_str(&json).map(|notice| StoredNotice { json, ..notice })
    }

    pub(super) fn request(&self, client: &Client, url: &Url, format: WebhookFormat) -> RequestBuilder {
        let mut url = url.clone();
        match format {
            WebhookFormat::Json => client.post(url).header(CONTENT_TYPE, "application/json").body(self.json.clone()),
            WebhookFormat::Slack => {
                let text = self.line(SLACK_LIMIT, escape_for_slack);
                client.post(url).json(&json!({"text": text, "mrkdwn": false, "unfurl_links": false}))
            }
            WebhookFormat::Discord => {
                // Without `wait`, Discord answers with success even if it drops the message.
                if !url.query_pairs().any(|(name, _)| name == "wait") {
                    url.query_pairs_mut().append_pair("wait", "true");
                }
                let content = self.line(DISCORD_LIMIT, escape_for_discord);
                let body = json!({"content": content, "allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS});
                client.post(url).json(&body)
            }
            WebhookFormat::Ntfy => {
                let (priority, tag) =
                    if self.event == "recovered" { ("default", "white_check_mark") } else { ("high", "warning") };
                let request = client.post(url).header(CONTENT_TYPE, "text/plain; charset=utf-8");
                let request = request.header("X-Title", format!("Wirebay: {}", self.event));
                request.header("X-Priority", priority).header("X-Tags", tag).body(self.line(NTFY_LIMIT, String::from))
            }
        }
    }

    /// The text on one line, escaped, and cut to `limit` bytes but never inside an escape.
    fn line(&self, limit: usize, escape: fn(char) -> String) -> String {
        let is_late = Timestamp::now().duration_since(self.time) > LATE;
        let when = if is_late { format!("{}, ", self.time.strftime("%F %H:%M UTC")) } else { String::new() };
        let mut line = String::new();
        for character in when.chars().chain(self.text.chars()) {
            let escaped = escape(if character.is_control() { ' ' } else { character });
            if line.len() + escaped.len() + '…'.len_utf8() > limit {
                line.push('…');
                break;
            }
            line += &escaped;
        }
        line
    }
}

/// Slack reads mentions and links between angle brackets.
fn escape_for_slack(character: char) -> String {
    match character {
        '&' => "&amp;".to_owned(),
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        other => other.into(),
    }
}

fn escape_for_discord(character: char) -> String {
    if r"\*_~`|<>#[]@".contains(character) { format!("\\{character}") } else { character.into() }
}
