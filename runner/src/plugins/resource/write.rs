//! Creating, changing and deleting an object.

use std::sync::LazyLock;

use regex::Regex;
use wirebay_library::{Value, ValuePath};

use super::{
    mark,
    session::{Planned, Session, complaint},
};
use crate::{Failure, Object, ProviderError, plugins::host::State};

/// How services say that a name is taken.
static TAKEN: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"(?i)already ?(exists|owned|in use)|Duplicate\w*(Name|Listener)|\.Duplicate|ResourceInUse";
    Regex::new(words).expect("a valid pattern")
});

impl Session<'_> {
    pub(super) async fn write(&self, planned: &Planned, ignored: &[ValuePath]) -> Result<Object, Failure> {
        if let Some((path, _)) = self.replacing(planned).first() {
            return Err(ProviderError::Failed(format!("`{path}` cannot change in place; plan again")).into());
        }
        let state = self.carry_out(planned).await?;
        if !(planned.prior.value.is_null() && mark::is_marked(self.settings)) {
            return Ok(self.object(&state));
        }
        // Some services drop the tags that a create gives.
        let made = || Some(Box::new(self.object(&state)));
        let unread =
            |cause| Failure { error: ProviderError::Failed(format!("cannot read it back: {cause}")), partial: made() };
        let read = self.read(&state).await.map_err(unread)?;
        if read.value.is_null() {
            return Ok(self.object(&state));
        }
        let again = self.plan(read.clone(), self.config(&read, ignored)).await.map_err(unread)?;
        if self.is_idle(&again) || !self.replacing(&again).is_empty() {
            return Ok(self.object(&read));
        }
        match self.carry_out(&again).await {
            Ok(state) => Ok(self.object(&state)),
            Err(failure) => Err(Failure { partial: failure.partial.or_else(made), ..failure }),
        }
    }

    async fn carry_out(&self, planned: &Planned) -> Result<State, Failure> {
        let creating = planned.prior.value.is_null();
        let doing = if creating { "creating" } else { "updating" };
        let answer = self.apply(doing, &planned.prior, &planned.plan.state, &planned.config).await;
        let answer = answer.ok_or(ProviderError::Cancelled)?.map_err(ProviderError::Failed)?;
        let (state, cause) = (answer.value, complaint(self.cx, &answer.diagnostics));
        let error = match cause {
            Some(cause) if creating && state.value.is_null() && TAKEN.is_match(&cause) => ProviderError::Exists(cause),
            Some(cause) => ProviderError::Failed(cause),
            None if state.value.is_null() || state.value.has_unknown() => {
                ProviderError::Failed("the plugin left the result unknown; this is a fault in the plugin".to_owned())
            }
            None => return Ok(state),
        };
        // A write that fails may leave the identity blank, and the plugin would refuse the true one as a change to that.
        let known = State { value: known(&state.value), identity: planned.prior.identity.clone(), ..state };
        Err(Failure { error, partial: (!known.value.is_null()).then(|| Box::new(self.object(&known))) })
    }

    pub(super) async fn delete(&self, prior: &State) -> Result<(), ProviderError> {
        let mut planned = State { value: Value::Null, ..prior.clone() };
        if self.kind.plugin.schema.plans_destroy {
            let answer = self.connection.plan(&self.kind.name, prior, &Value::Null, &Value::Null).await;
            planned.private = answer.and_then(|it| self.take(it)).map_err(ProviderError::Failed)?.state.private;
        }
        let answer = self.apply("deleting", prior, &planned, &Value::Null).await.ok_or(ProviderError::Cancelled)?;
        match answer.and_then(|it| self.take(it)).map_err(ProviderError::Failed)?.value {
            Value::Null => Ok(()),
            _ => Err(ProviderError::Failed("the plugin says that it is still there".to_owned())),
        }
    }
}

/// With a null for each unknown.
fn known(value: &Value) -> Value {
    match value {
        Value::Unknown => Value::Null,
        Value::List(items) => items.iter().map(known).collect(),
        Value::Map(map) => map.iter().map(|(name, it)| (name.clone(), known(it))).collect(),
        _ => value.clone(),
    }
}
