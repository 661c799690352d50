//! `pulumi up` on a stack of the program's own, which deletes nothing that the checked plan did not show.
//!
//! The tool's only means for that is its update plan, which refuses much else. A preview skips each `apply` of an unknown
//! value, so it misses a resource that is made there, or shows it as deleted. After such a refusal the values are known,
//! and the update goes on from a new preview. If that misses it too, the plan is amended where losses are limited, and
//! is left out elsewhere, since the tool is surest to finish without one.

use std::collections::HashSet;

use super::{Goal, RefreshMode, Stack, events::Events, failed, plan::Preview, refresh_flag, unplanned_loss};
use crate::ProviderError;

/// Each level of `apply` inside `apply` may take one more round of preview and update.
const MAX_ROUNDS: usize = 16;

/// Why the update plan has stopped the tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum PlanViolation {
    /// The program has a resource that it did not have in the preview.
    Undeclared,
    /// A delete or a replacement.
    Loss,
    /// At its end, the update had done less than was planned: a replacement that depended on an unknown was not needed.
    NotNeeded,
    Other,
}

impl PlanViolation {
    pub(super) fn of(message: &str) -> Option<PlanViolation> {
        if let Some((lead, _)) = message.split_once(" is not allowed by the plan: ") {
            return Some(match lead.rsplit(' ').next() {
                Some("create" | "import") if message.contains("no steps were expected") => PlanViolation::Undeclared,
                Some("create" | "import" | "update" | "same") => PlanViolation::Other,
                _ => PlanViolation::Loss,
            });
        }
        if let Some((_, cause)) = message.split_once(" violates plan: ") {
            return Some(if cause.contains("unexpectedly not deleted") {
                PlanViolation::Undeclared
            } else {
                PlanViolation::Other
            });
        }
        message.starts_with("expected resource operations for ").then_some(PlanViolation::NotNeeded)
    }
}

impl Stack<'_> {
    pub(super) async fn update_own(
        &mut self,
        mut preview: Preview,
        refresh_mode: RefreshMode,
    ) -> Result<(), ProviderError> {
        let (mut reviewed, mut seen) = (preview.allowed.deletes.clone(), HashSet::new());
        // There is nothing to lose in an empty stack. But what its first preview has missed could give a secret away.
        let was_empty = self.record.deployment.resources().is_empty();
        let mut bound = !was_empty || !self.record.secrets.is_empty();
        self.record.unforeseeable.retain(|urn| self.record.deployment.has(urn));
        for _ in 0..MAX_ROUNDS {
            let mut args = vec!["up", "--yes", "--skip-preview"];
            args.extend(refresh_flag(refresh_mode));
            if let Some(urn) = self.record.unforeseeable.iter().find(|urn| bound && !preview.declares(urn)) {
                let name = preview.names.of(urn);
                if self.site.limits_losses {
                    self.site.log.line(&format!("no whole preview can show {name}; previewing it on its own"));
                    self.admit_hidden(&mut preview, &reviewed, refresh_mode).await?;
                } else {
                    self.site.log.line(&format!("no preview can show {name}, so pulumi is not held to its plan"));
                    bound = false;
                }
            }
            // What this update has made itself is no loss, if a later round replaces it.
            reviewed.extend(preview.allowed.creates.iter().cloned());
            let input = if bound { preview.loose_plan().to_string() } else { String::new() };
            args.extend(bound.then_some("--plan=/dev/stdin"));
            let mut events = Events::of_write(self.site, preview.names.clone(), preview.total);
            let ended = self.write(&args, input.as_bytes(), &mut events).await;

            let refusals = events.refusals;
            match ended {
                Err(ProviderError::Failed(_)) if !refusals.is_empty() && !events.step_failed => {}
                ended => return ended,
            }
            // The refusal may hide that the state could not be recorded.
            self.settle().await?;
            if refusals.iter().all(|(_, kind)| *kind == PlanViolation::NotNeeded) {
                return Ok(());
            }
            let is_new = refusals.iter().all(|refusal| seen.insert(refusal.clone()));
            if !is_new || refusals.iter().any(|(_, kind)| *kind == PlanViolation::Loss) {
                return ended;
            }
            self.site.log.line("the program has come to more than its preview could show; previewing the rest");
            preview = self.preview(Goal::Update, refresh_mode, &[]).await?.0;
            if let Some(urn) = preview.allowed.deletes.difference(&reviewed).next() {
                return Err(failed(unplanned_loss(&preview.names.of(urn))));
            }
            bound &= !was_empty;
            // It depends on a value that is new in each update. Later updates are spared the round that finds that out.
            let unseen =
                refusals.into_iter().filter(|(urn, it)| *it == PlanViolation::Undeclared && !preview.declares(urn));
            self.record.unforeseeable.extend(unseen.map(|(urn, _)| urn));
        }
        Err(failed(format!("the program still had new resources after {MAX_ROUNDS} rounds; update again")))
    }
}
