//! The bases of a checkout's blueprints, beside the server's.

use std::sync::Arc;

use wirebay_library::{Blueprint, Map, Value, ValuePath};

use super::{
    Session,
    checkout::{differing, found, parse, with_lf},
    client::Route,
    output::warn,
    transfer::Direction,
};
use crate::{
    Error, ErrorCode,
    model::BlueprintText,
    ports::project::ProjectBackend,
    project::inheritance::{InheritingProjects, bases, summary, summary_of_text},
    util::text::listed,
};

/// The ids whose patches differ in more than a place on the canvas.
pub(super) fn differing_patches(ours: &Blueprint, theirs: &Blueprint) -> Vec<String> {
    let meaning = |(id, patch): (&String, &Value)| {
        let mut patch = patch.clone();
        ValuePath::default().field("position").remove(&mut patch);
        patch.as_map().is_none_or(|fields| !fields.is_empty()).then(|| (id.clone(), patch))
    };
    let [ours, theirs] = [ours, theirs].map(|own| {
        let patches = ValuePath::default().field("instances").get(&own.document()).unwrap_or_default();
        patches.as_map().into_iter().flatten().filter_map(meaning).collect::<Map>()
    });
    let ids = ours.keys().chain(theirs.keys().filter(|id| !ours.contains_key(*id)));
    ids.filter(|id| ours.get(*id) != theirs.get(*id)).cloned().collect()
}

impl Session<'_> {
    /// The checkout's blueprint with its bases merged in. `None` unless it has bases, and the checkout has them all.
    pub(super) async fn merged_checkout(&self, project: &str) -> Result<Option<Arc<Blueprint>>, Error> {
        let checkout = self.checkout();
        let (chain, present) = (bases(&checkout, project).await?, checkout.list().await?);
        let extends = summary(&checkout, project).await?.extends.is_some();
        if !extends || !chain.iter().all(|base| present.contains(base)) {
            return Ok(None);
        }
        InheritingProjects::new(Arc::new(checkout)).blueprint(project).await.map(Some)
    }

    /// Compares what the project inherits, which takes no role on its bases.
    pub(super) async fn compare_bases(&self, project: &str) -> Result<(), Error> {
        let Some(ours) = self.merged_checkout(project).await.transpose() else { return Ok(()) };
        let (ours, theirs) =
            match (ours, self.client.get::<BlueprintText>(Route::of(project, &["blueprint", "merged"])).await) {
                // The command itself says best what is wrong.
                (Err(_), Err(_)) => return Ok(()),
                (ours, theirs) => (ours?, theirs?),
            };
        let ids = differing(&ours, &parse(project, &theirs.text)?);
        if ids.is_empty() {
            return Ok(());
        }
        let (side, bases) = (self.other_side(), ours.layers().filter_map(|it| it.extends.as_ref()));
        let message = format!(
            "what {project} inherits from {} in this checkout differs from {side}'s in {}; nothing was done\n\
             `wirebay push {project}` sends your bases too, and `wirebay pull {project}` takes {side}'s.",
            listed(&bases.collect::<Vec<_>>()),
            listed(&ids)
        );
        Err(Error::new(ErrorCode::Refused, message))
    }

    /// The projects with their bases, each base first. A base that the source lacks, or the caller may not read, is left out.
    pub(super) async fn with_bases(&self, direction: Direction, projects: Vec<String>) -> Result<Vec<String>, Error> {
        let mut all: Vec<String> = Vec::new();
        for project in projects {
            let (mut chain, mut next) = (Vec::new(), Some(project));
            while let Some(name) = next.take().filter(|name| !all.contains(name) && !chain.contains(name)) {
                let theirs = match self.their_text(&name).await {
                    Err(error) if error.code == ErrorCode::Forbidden => {
                        // A base is left out here. For the project itself, the transfer decides.
                        chain.extend(chain.is_empty().then_some(name));
                        break;
                    }
                    theirs => theirs?,
                };
                let source =
                    if direction == Direction::Push { found(self.checkout().text(&name).await)? } else { theirs };
                next = source.as_ref().and_then(|it| summary_of_text(&name, &it.text).extends);
                if source.is_some() || chain.is_empty() {
                    chain.push(name);
                }
            }
            all.extend(chain.into_iter().rev());
        }
        Ok(all)
    }

    /// The checkout's text of a blueprint, if that is a copy of the one that commands act on.
    pub(super) async fn text_in_line(&self, project: &str) -> Option<BlueprintText> {
        if self.uses_own_files() {
            return None;
        }
        let (ours, theirs) = (self.checkout().text(project).await.ok()?, self.their_text(project).await.ok()??);
        (with_lf(&ours.text) == with_lf(&theirs.text)).then_some(ours)
    }

    /// Brings a command's own edit into a checkout that held `ours`, or the next command would find the two different.
    pub(super) async fn keep_in_line(&self, project: &str, ours: &BlueprintText) {
        let pull = async {
            let Some(theirs) = self.their_text(project).await? else { return Ok(()) };
            let line_end = if ours.text.contains("\r\n") { "\r\n" } else { "\n" };
            let text = with_lf(&theirs.text).replace('\n', line_end);
            // The server may serve this very file.
            if with_lf(&self.checkout().text(project).await?.text) != with_lf(&text) {
                self.checkout().replace(project, Some(&ours.revision), &text).await?;
                self.remember_base(project, &text);
            }
            Ok::<_, Error>(())
        };
        if let Err(error) = pull.await {
            warn(&format!("this checkout lacks the change: {error}; `wirebay pull {project}` takes it"));
        }
    }
}
