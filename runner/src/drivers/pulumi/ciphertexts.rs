//! The encryption that our service offers the tool.
//!
//! Newer versions keep logs of property values on disk, under a key that they have the service encrypt. So a ciphertext
//! is random text that stands for its plaintext in this process's memory, and means nothing once the session has ended.

use std::collections::HashMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value as Json;

use super::values::is_secret;
use crate::random_text;

/// Both sides are in base64, as the API has them.
#[derive(Default)]
pub(super) struct Ciphertexts {
    by_plaintext: HashMap<String, String>,
    plaintexts: HashMap<String, String>,
}

impl Ciphertexts {
    pub(super) fn encrypt(&mut self, plaintext: &str) -> String {
        let new = || {
            let ciphertext = STANDARD.encode(random_text(24));
            self.plaintexts.insert(ciphertext.clone(), plaintext.to_owned());
            ciphertext
        };
        self.by_plaintext.entry(plaintext.to_owned()).or_insert_with(new).clone()
    }

    pub(super) fn decrypt(&self, ciphertext: &str) -> Option<&String> {
        self.plaintexts.get(ciphertext)
    }

    /// A deployment as Wirebay's state has it, which encrypts all of it, becomes one for the tool.
    pub(super) fn encrypt_all(&mut self, deployment: &mut Json) {
        each_ciphertext(deployment, &mut |text| *text = self.encrypt(text));
    }

    pub(super) fn decrypt_all(&self, deployment: &mut Json) {
        each_ciphertext(deployment, &mut |text| self.decrypt(text).into_iter().for_each(|it| text.clone_from(it)));
    }
}

fn each_ciphertext(json: &mut Json, change: &mut dyn FnMut(&mut String)) {
    let secret = is_secret(json);
    match json {
        Json::Object(members) if secret => {
            if let Some(Json::String(text)) = members.get_mut("ciphertext") {
                change(text);
            }
        }
        Json::Object(members) => members.values_mut().for_each(|member| each_ciphertext(member, change)),
        Json::Array(items) => items.iter_mut().for_each(|item| each_ciphertext(item, change)),
        _ => {}
    }
}
