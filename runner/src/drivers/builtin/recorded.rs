//! The provider for the types whose objects exist only in the record, such as keys and passwords.

use async_trait::async_trait;
use jiff::Timestamp;
use wirebay_library::{Map, ResourceType, Value};

use crate::{
    CheckResult, Context, Diff, Effect, Failure, Object, ObjectKind, Observation, Owner, Prior, Provider,
    ProviderError,
    contract::provider::NO_HEALTH,
    drivers::common::{
        compare::{self, Coexist, Comparison},
        settings::Check,
    },
};

/// A type whose object is generated once, and kept until its settings change or it is due for renewal.
#[async_trait]
pub(super) trait RecordedType: Send + Sync {
    const TYPE: ResourceType;

    /// The settings that can change without a new object, and the results that change with them.
    const IN_PLACE: (&[&str], &[&str]) = (&[], &[]);

    /// See [`Provider::is_renewable`].
    const IS_RENEWABLE: bool = false;

    fn check(with: Check) -> Result<Check, ProviderError>;

    fn is_secret(settings: &Map, result: &str) -> bool;

    /// See [`Provider::health`]. `None` if the type has no check.
    fn health(_object: &Object) -> Option<CheckResult> {
        None
    }

    /// Generates the object, or updates `kept` in place. The caller marks the secret results.
    async fn generate(cx: &Context<'_>, settings: &Map, kept: Option<&Object>) -> Result<Object, ProviderError>;
}

pub(super) struct Recorded<R>(pub(super) R);

impl<R: RecordedType> Recorded<R> {
    fn results(settings: &Map, known: impl Fn(&str) -> Option<Value>) -> Map {
        let result = |name| known(name).unwrap_or(Value::Unknown).secret_if(R::is_secret(settings, name));
        R::TYPE.results.iter().map(|name| ((*name).to_owned(), result(name))).collect()
    }

    fn effect(comparison: Comparison<'_>) -> Effect {
        if comparison.prior.object.renew_at.is_some_and(|time| time <= Timestamp::now()) {
            return compare::replacement_because("its time for renewal has come", Coexist::Can);
        }
        let names = R::TYPE.attributes.iter().map(|attribute| attribute.name);
        let fixed: Vec<_> = names.filter(|name| !R::IN_PLACE.0.contains(name)).collect();
        let in_place = if comparison.changes_any(R::IN_PLACE.0) { Effect::Write } else { Effect::Keep };
        comparison.replacement(&fixed, Coexist::Can).unwrap_or(in_place)
    }
}

#[async_trait]
impl<R: RecordedType> Provider for Recorded<R> {
    fn nature(&self) -> ObjectKind {
        ObjectKind::Recorded
    }

    async fn check(&self, _cx: &Context<'_>, with: Map) -> Result<Map, ProviderError> {
        Ok(R::check(Check::new(&R::TYPE, with)?)?.done())
    }

    async fn read(&self, _: &Context<'_>, _: &Map, recorded: Option<&Object>) -> Result<Observation, ProviderError> {
        let found = |object: &Object| Observation::Found { object: object.clone(), owner: Owner::Us, drift: vec![] };
        Ok(recorded.map_or(Observation::Gone, found))
    }

    async fn health(&self, _: &Context<'_>, _: &Map, object: &Object) -> Result<CheckResult, ProviderError> {
        R::health(object).ok_or_else(|| ProviderError::Failed(NO_HEALTH.to_owned()))
    }

    fn is_renewable(&self) -> bool {
        R::IS_RENEWABLE
    }

    fn has_pure_diff(&self) -> bool {
        true
    }

    async fn diff(&self, _cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Diff, ProviderError> {
        let effect = prior.map_or(Effect::Write, |prior| Self::effect(Comparison { desired, prior }));
        let results = Self::results(desired, |name| {
            let stays = effect == Effect::Keep || (effect == Effect::Write && !R::IN_PLACE.1.contains(&name));
            prior.filter(|_| stays)?.object.results.get(name).cloned()
        });
        Ok(compare::diff(effect, desired, prior, results))
    }

    async fn reconcile(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Object, Failure> {
        let object = match prior {
            Some(prior) if !(Comparison { desired, prior }).changes_any(R::IN_PLACE.0) => prior.object.clone(),
            _ => R::generate(cx, desired, prior.map(|prior| prior.object)).await?,
        };
        Ok(Object { results: Self::results(desired, |name| object.results.get(name).cloned()), ..object })
    }

    async fn delete(&self, _: &Context<'_>, _: &Map, _: Option<&Object>) -> Result<(), ProviderError> {
        Ok(())
    }
}
