//! The work on one resource within a job.

use wirebay_library::ReplaceOrder;

use crate::{Action, Loss, ResourceStep, Spec};

/// The progress of one resource's update: what is wanted, and what has been decided so far.
pub(super) struct ResourceOp {
    pub desired: Spec,
    /// The most drastic action so far, and `None` while there is nothing to do.
    pub action: Option<Action>,
    pub step: ResourceStep,
    /// Whether its record is known to be fresh.
    pub was_read: bool,
    /// The already-exists error of its create.
    pub collision: Option<String>,
    /// Its old object, which had the identity that the new one wants, has been deleted.
    pub frees_place: bool,
    pub force: bool,
    pub order: Option<ReplaceOrder>,
    /// An object has been replaced already. The one that follows it is not replaced in turn.
    pub has_replaced: bool,
    /// The object that it replaces.
    pub replaced: Option<Spec>,
    /// For a preview to report, if the whole replacement can be planned.
    pub loss: Option<Loss>,
}

impl ResourceOp {
    pub(super) fn new(desired: Spec, step: ResourceStep) -> ResourceOp {
        ResourceOp {
            desired,
            action: None,
            step,
            was_read: false,
            collision: None,
            frees_place: false,
            force: false,
            order: None,
            has_replaced: false,
            replaced: None,
            loss: None,
        }
    }
}
