//! What a provider gets with every call.

use async_trait::async_trait;
use wirebay_library::Sources;

use crate::{Ask, Binding, Cancel, Environment, Holder, Log, Object, ProviderError, Spec, Wire};

pub struct Context<'a> {
    pub environment: &'a Environment,
    /// The resource's name in its unit: `file`, or `file[red]` for a `forEach` copy.
    pub resource: &'a str,
    /// The ownership mark to write, and to expect when reading or deleting.
    pub mark: &'a str,
    /// The binding that goes with the call's settings.
    pub binding: &'a Binding,
    pub log: &'a Log,
    pub cancel: &'a Cancel,
    pub ask: &'a dyn Ask,
    /// Tells watchers what the unit is waiting for.
    pub status: &'a (dyn Fn(&str) + Send + Sync),
    pub purpose: CallPurpose,
    /// Objects may exist that have no record, and are to be taken back.
    pub recover: bool,
    /// The same for every job of one plan or operation, and for no other.
    pub run: &'a str,
    pub records: &'a dyn Records,
}

/// Why a provider is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallPurpose {
    /// An update, a sweep or a destroy.
    Apply,
    /// A plan that someone will read.
    Preview,
    /// The checks before an operation's first write.
    Preflight,
    /// A refresh, alone or ahead of an update or its plan.
    Refresh,
}

/// The unit's record, as far as one resource's provider may reach it.
#[async_trait]
pub trait Records: Sync {
    /// The resource as it is recorded, with the secrets that it was written with.
    fn spec(&self) -> Option<Spec> {
        None
    }

    /// The other objects that are recorded under the resource's name, and so bear its mark: the halves of a replacement.
    fn namesakes(&self) -> Vec<Object>;

    /// The workspace's files with this digest, if an arg of the unit names them, or did when it was last applied.
    fn sources(&self, digest: &str) -> Option<&Sources>;

    /// Adds a note to the operation that the object was not checked for drift, and why.
    fn note_unread(&self, _cause: &str) {}

    /// Whether a remote runner has the job.
    fn is_remote(&self) -> bool {
        false
    }

    /// See [`crate::JobOptions::left_out`].
    fn left_out(&self) -> &[String] {
        &[]
    }

    /// See [`crate::Host::holder`].
    async fn holder(&self, _mark: &str) -> Holder {
        Holder::Stays
    }

    /// What has become of the values on the unit's wires.
    fn wires(&self) -> &[Wire];

    /// During a write: makes durable what is known so far. If the write is cut off, `read` gets this as the recorded object.
    async fn checkpoint(&self, object: Object) -> Result<(), ProviderError>;
}
