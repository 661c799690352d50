//! `random.id` and `random.password`.

use async_trait::async_trait;
use wirebay_library::{Map, ResourceType};

use super::{
    object,
    recorded::Recipe,
    settings::{Check, Settings, integer, optional},
};
use crate::{Context, Object, ProviderError};

const ALPHABET: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

fn fill(bytes: &mut [u8]) {
    getrandom::fill(bytes).expect("the system has a random source");
}

pub(super) fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    fill(&mut bytes);
    bytes
}

/// `length` letters and digits from the system's random source.
pub fn random_text(length: usize) -> String {
    // Six bits that fall outside the alphabet are drawn again: folding them back would favour its first letters.
    let draws = std::iter::repeat_with(random_bytes::<64>).flatten();
    draws.filter_map(|byte| ALPHABET.get(usize::from(byte & 63))).take(length).map(|byte| char::from(*byte)).collect()
}

pub(super) struct Id;

#[async_trait]
impl Recipe for Id {
    const TYPE: ResourceType = ResourceType { name: "random.id", attributes: &[optional("bytes")], results: &["hex"] };

    fn check(with: Check) -> Result<Check, ProviderError> {
        with.or("bytes", 8).read("bytes", integer(1..=4096))
    }

    fn is_secret(_: &Map, _: &str) -> bool {
        false
    }

    async fn make(_: &Context<'_>, settings: &Map, _: Option<&Object>) -> Result<Object, ProviderError> {
        let mut bytes = vec![0; settings.need_count("bytes")?];
        fill(&mut bytes);
        Ok(object([("hex", hex::encode(bytes).into())]))
    }
}

pub(super) struct Password;

#[async_trait]
impl Recipe for Password {
    const TYPE: ResourceType =
        ResourceType { name: "random.password", attributes: &[optional("length")], results: &["value"] };

    fn check(with: Check) -> Result<Check, ProviderError> {
        with.or("length", 32).read("length", integer(1..=4096))
    }

    fn is_secret(_: &Map, _: &str) -> bool {
        true
    }

    async fn make(_: &Context<'_>, settings: &Map, _: Option<&Object>) -> Result<Object, ProviderError> {
        Ok(object([("value", random_text(settings.need_count("length")?).into())]))
    }
}
