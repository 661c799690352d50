//! `random.id` and `random.password`.

use async_trait::async_trait;
use wirebay_library::{Map, ResourceType};

use super::recorded::RecordedType;
use crate::{
    Context, Object, ProviderError,
    drivers::{
        common::settings::{Check, Settings, integer, optional},
        object,
    },
    support::random::{fill, random_text},
};

pub(super) struct Id;

#[async_trait]
impl RecordedType for Id {
    const TYPE: ResourceType =
        ResourceType { name: "random.id", attributes: &[optional("bytes")], results: &["hex"], verbs: &[] };

    fn check(with: Check) -> Result<Check, ProviderError> {
        with.or("bytes", 8).read("bytes", integer(1..=4096))
    }

    fn is_secret(_: &Map, _: &str) -> bool {
        false
    }

    async fn generate(_: &Context<'_>, settings: &Map, _: Option<&Object>) -> Result<Object, ProviderError> {
        let mut bytes = vec![0; settings.need_count("bytes")?];
        fill(&mut bytes);
        Ok(object([("hex", hex::encode(bytes).into())]))
    }
}

pub(super) struct Password;

#[async_trait]
impl RecordedType for Password {
    const TYPE: ResourceType =
        ResourceType { name: "random.password", attributes: &[optional("length")], results: &["value"], verbs: &[] };

    fn check(with: Check) -> Result<Check, ProviderError> {
        with.or("length", 32).read("length", integer(1..=4096))
    }

    fn is_secret(_: &Map, _: &str) -> bool {
        true
    }

    async fn generate(_: &Context<'_>, settings: &Map, _: Option<&Object>) -> Result<Object, ProviderError> {
        Ok(object([("value", random_text(settings.need_count("length")?).into())]))
    }
}

#[cfg(test)]
mod tests {
    use crate::support::random::ALPHABET;
    use serde_json::json;
    use wirebay_library::Value;

    use super::*;
    use crate::{
        Effect,
        drivers::harness::{Bench, replaces},
    };

    #[test]
    fn every_letter_and_digit_is_equally_likely() {
        let text = random_text(62 * 10_000);
        for letter in ALPHABET {
            // Eight standard deviations. Folding bytes by a remainder would put some near 12,100.
            assert!(text.bytes().filter(|byte| byte == letter).count().abs_diff(10_000) < 800);
        }
    }

    #[tokio::test]
    async fn an_id_is_kept_until_its_size_changes() {
        let bench = Bench::new("random.id");
        assert_eq!(bench.look(json!({})).await, Ok(None));
        let made = bench.refresh(bench.create(json!({"bytes": "4"})).await).await;
        assert_eq!(hex::decode(made.text("hex")).unwrap().len(), 4);
        let same = bench.diff(json!({"bytes": 4}), made.unverified()).await;
        assert_eq!((same.effect, &same.results), (Effect::Keep, &made.object.results));
        assert_eq!(bench.write(json!({"bytes": 4}), Some(made.unverified())).await.unwrap().object, made.object);
        assert_eq!(replaces(&bench.diff(json!({"bytes": 5}), made.prior()).await), Some((true, true)));
        assert_eq!(
            replaces(&bench.diff(json!({"bytes": {"$unknown": true}}), made.prior()).await),
            Some((true, false))
        );
    }

    #[tokio::test]
    async fn a_password_is_secret_even_in_a_plan() {
        let bench = Bench::new("random.password");
        assert_eq!(bench.plan(json!({})).await.results["value"], Value::secret(Value::Unknown));
        let made = bench.create(json!({"length": null})).await;
        assert_eq!((made.text("value").len(), made.secrets()), (32, vec!["value"]));
    }

    #[tokio::test]
    async fn a_wrong_setting_is_named_and_a_secret_one_is_not_quoted() {
        let bench = Bench::new("random.id");
        assert_eq!(bench.refusal(json!({"bytes": 0})).await, "`bytes` must be a whole number from 1 to 4096, but is 0");
        assert_eq!(bench.refusal(json!({"byte": 1})).await, "random.id has no setting `byte`; did you mean `bytes`?");
        assert!(!bench.refusal(json!({"bytes": {"$secret": "hunter2"}})).await.contains("hunter2"));
    }
}
