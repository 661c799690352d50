//! The calls that a running job makes back to the operator.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use wirebay_library::{Key, Value};

use crate::{Ask, Entry, Holder, Identity, Reservation, Slot, Spec, Twin};

/// The operator, as one job sees it.
#[async_trait]
pub trait Host: Ask {
    /// Adds to the unit's journal. Entries become durable in order, and by the end of the next `sync`.
    fn append(&self, entry: Entry);

    async fn sync(&self) -> Result<(), JournalError>;

    /// A sync in the middle of a write. A host that is out of touch may keep the entries, and let the write finish.
    async fn checkpoint(&self) -> Result<(), JournalError> {
        self.sync().await
    }

    /// Declares that `resource` stands for the object with this identity, and says who else does.
    async fn claim(&self, resource: &str, identity: &Identity) -> Claim;

    /// Fails if an instance of another project holds this state of a program's own, or one of this project does under another
    /// spelling. It takes [`Spec::state_names`]. The error completes a sentence that begins with the state's name.
    async fn require_unshared(&self, _names: &[Value]) -> Result<(), String> {
        Ok(())
    }

    /// Whether the object of a plugin with this id is recorded, and the operation deletes it or may rename it. One that is
    /// a [file](Spec::overwritten_file) goes by its path.
    async fn is_leaving(&self, _wanted: &Spec, _id: &str) -> bool {
        false
    }

    /// What becomes of the object with this ownership mark.
    async fn holder(&self, _mark: &str) -> Holder {
        Holder::Stays
    }

    /// Waits until no write of the other kind is under way on what may be the same object. It returns the records
    /// in use that have the object's id or, for a write, one of its settings for their id.
    async fn reserve(&self, _reservation: Reservation) -> Vec<Twin> {
        Vec::new()
    }

    /// Ends a reservation. `lost` names the units whose objects have turned out to be gone with the one that was deleted.
    fn unreserve(&self, _slot: Slot, _lost: Vec<Key>) {}

    fn progress(&self, progress: Progress);

    fn log(&self, line: Line);
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[error("state cannot be written: {0}")]
pub struct JournalError(pub String);

/// Each holder is named as `RESOURCE of KEY`. Recording a claimed object releases it from the record that held it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Claim {
    Free,
    /// This run has deleted the object. In a preview it is therefore still there to be found.
    Vacated,
    /// A record holds it that this run has yet to update or delete.
    Pending(String),
    /// A record holds it that is about to be deleted, so it may simply be taken.
    Leaving {
        holder: String,
        tainted: bool,
    },
    /// A record holds it that may be given up to an adoption.
    Held {
        holder: String,
        tainted: bool,
    },
    /// A record holds it that cannot give it up just now.
    InUse(String),
    /// Another resource declares it too.
    Declared(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Progress {
    Count { done: usize, total: usize },
    Message(Option<String>),
}

/// One line of a unit's log, with its secrets masked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    pub resource: Option<String>,
    pub text: String,
}
