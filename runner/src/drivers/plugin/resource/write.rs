//! Creating, changing and deleting an object.

use std::sync::LazyLock;

use regex::Regex;
use wirebay_library::{Value, ValuePath};

use super::{
    ownership_tag,
    session::{PlannedChange, Session, errors_of},
};
use crate::{Context, Failure, Object, ProviderError, drivers::plugin::host::State};

/// How services say that a name is taken.
static TAKEN: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"(?i)already ?(exists|owned|in use)|Duplicate\w*(Name|Listener)|\.Duplicate|ResourceInUse";
    Regex::new(words).expect("a valid pattern")
});

/// Runs what leads up to a write, until a cancel. The object is as it was, whatever goes wrong here.
pub(super) async fn prepare<T>(
    cx: &Context<'_>,
    work: impl Future<Output = Result<T, String>>,
) -> Result<T, ProviderError> {
    tokio::select! {
        biased;
        () = cx.cancel.requested() => Err(ProviderError::NotStarted("cancelled before it began".to_owned())),
        prepared = work => prepared.map_err(ProviderError::NotStarted),
    }
}

impl Session<'_> {
    pub(super) async fn write(&self, planned: &PlannedChange, ignored: &[ValuePath]) -> Result<Object, Failure> {
        if let Some((path, _)) = self.replacing(planned).first() {
            return Err(ProviderError::NotStarted(format!("`{path}` cannot change in place; plan again")).into());
        }
        self.connection.require_usable().map_err(ProviderError::NotStarted)?;
        let state = self.apply_plan(planned).await?;
        if !(planned.prior.value.is_null() && ownership_tag::is_marked(&self.binding.mark)) {
            return Ok(self.object(&state));
        }
        // Some services drop the tags that a create gives.
        let made = || Some(Box::new(self.object(&state)));
        let again = tokio::select! {
            biased;
            () = self.cx.cancel.killed() => Err(ProviderError::Cancelled),
            again = self.read_back(&state, ignored) => {
                again.map_err(|cause| self.failed(format!("cannot read it back: {cause}")))
            }
        };
        let Some(again) = again.map_err(|error| Failure { error, partial: made() })? else {
            return Ok(self.object(&state));
        };
        if self.is_no_op(&again) || !self.replacing(&again).is_empty() {
            return Ok(self.object(&again.prior));
        }
        match self.apply_plan(&again).await {
            Ok(state) => Ok(self.object(&state)),
            Err(failure) => Err(Failure { partial: failure.partial.or_else(made), ..failure }),
        }
    }

    /// The plan for a new object as it is read. `None` if it cannot be seen yet.
    async fn read_back(&self, state: &State, ignored: &[ValuePath]) -> Result<Option<PlannedChange>, String> {
        let read = self.read(state).await?;
        if read.value.is_null() {
            return Ok(None);
        }
        let config = self.config(&read, ignored);
        self.plan(read, config).await.map(Some)
    }

    /// An error from a plugin that a cancel has stopped counts as the cancel.
    fn failed(&self, cause: String) -> ProviderError {
        if self.connection.is_stopped() && self.cx.cancel.is_requested() {
            self.cx.log.line(&cause);
            return ProviderError::Cancelled;
        }
        ProviderError::Failed(cause)
    }

    async fn apply_plan(&self, planned: &PlannedChange) -> Result<State, Failure> {
        let creating = planned.prior.value.is_null();
        let doing = if creating { "creating" } else { "updating" };
        let answer = self.apply(doing, &planned.prior, &planned.plan.state, &planned.config).await;
        let answer = answer.map_err(|cause| self.failed(cause))?;
        let (state, cause) = (answer.value, errors_of(self.cx, &answer.diagnostics));
        let error = match cause {
            Some(cause) if (!creating || state.value.is_null()) && TAKEN.is_match(&cause) => {
                ProviderError::Exists(cause)
            }
            Some(cause) => self.failed(cause),
            None if state.value.is_null() || state.value.has_unknown() => {
                ProviderError::Failed("the plugin left the result unknown; this is a fault in the plugin".to_owned())
            }
            None => return Ok(state),
        };
        // A write that fails may leave the identity blank, and the plugin would refuse the true one as a change to that.
        let known = State { value: known(&state.value), identity: planned.prior.identity.clone(), ..state };
        Err(Failure { error, partial: (!known.value.is_null()).then(|| Box::new(self.object(&known))) })
    }

    /// The state that a delete is to reach, with the private bytes of its plan where the plugin makes one.
    pub(super) async fn plan_delete(&self, prior: &State) -> Result<State, String> {
        let mut planned = State { value: Value::Null, ..prior.clone() };
        if self.loaded_type.plugin.schema.plans_destroy {
            let answer = self.connection.plan(&self.loaded_type.name, prior, &Value::Null, &Value::Null).await?;
            planned.private = self.value_of(answer)?.state.private;
        }
        Ok(planned)
    }

    pub(super) async fn delete(&self, prior: &State, planned: &State) -> Result<(), ProviderError> {
        self.connection.require_usable().map_err(ProviderError::NotStarted)?;
        let answer = self.apply("deleting", prior, planned, &Value::Null).await;
        match answer.and_then(|it| self.value_of(it)).map_err(|cause| self.failed(cause))?.value {
            Value::Null => Ok(()),
            _ => Err(ProviderError::Failed("the plugin says that it is still there".to_owned())),
        }
    }
}

/// The value with a null in place of each unknown.
fn known(value: &Value) -> Value {
    match value {
        Value::Unknown => Value::Null,
        Value::List(items) => items.iter().map(known).collect(),
        Value::Map(map) => map.iter().map(|(name, it)| (name.clone(), known(it))).collect(),
        _ => value.clone(),
    }
}
