//! When an instance of a base gets another key, its records and secrets follow in every environment.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};
use wirebay_library::Blueprint;

use super::{
    apply::{EditBase, with_secrets},
    draft::Draft,
    rebase::may_have_secrets,
    records_and_secrets::{Move, top},
    rules,
};
use crate::{
    Error, ErrorCode, Services,
    ports::{
        project::{BlueprintChange, ChangedBlueprint, InstanceEdit},
        secret::{ProjectSecrets, SecretChanges},
    },
    project::{
        ProjectOperator,
        inheritance::{dependents, require_editable},
    },
    util::files::blocking,
};

/// The secrets of one project that go to other keys.
pub(super) struct SecretMoves {
    pub project: String,
    pub before: Result<Arc<ProjectSecrets>, Error>,
    pub changes: SecretChanges,
}

/// Whether the instance `id` comes down to `blueprint` from the project `base`.
fn inherits(blueprint: &Blueprint, base: &str, id: &str) -> bool {
    let mut layers = blueprint.layers().take_while(|layer| layer.instances.contains_key(id));
    layers.any(|layer| layer.extends.as_deref() == Some(base))
}

/// Gives `change` the `movedFrom` that each environment of `base` needs, and returns the secrets that need none.
pub(super) async fn follow_moves(
    base: &ProjectOperator,
    moves: &[Move],
    change: &mut BlueprintChange,
) -> Result<Vec<SecretMoves>, Error> {
    let (services, mut secrets) = (&base.services, Vec::new());
    if moves.is_empty() {
        return Ok(secrets);
    }
    require_editable(&*services.projects, &base.name).await?;
    for project in dependents(&*services.projects, &base.name).await?.into_iter().map(|it| it.name) {
        let refused = |error: Error| {
            // A client would take that code for a fault in the file that it edits, and wait.
            let code = if error.code == ErrorCode::BrokenBlueprint { ErrorCode::Refused } else { error.code };
            Error::new(code, format!("{project} cannot follow the edit: {error}"))
        };
        let operator = ProjectOperator::new(
            &project,
            services.clone(),
            base.monitor.clone(),
            base.closing.clone(),
            base.is_for_one_command,
        );
        let standing = operator.read_alone(None, None).await.and_then(EditBase::at_rest).map_err(refused)?;
        let is_inherited = |(from, _): &&Move| inherits(&standing.blueprint, &base.name, top(from));
        let moves: Vec<_> = moves.iter().filter(is_inherited).cloned().collect();
        if moves.is_empty() {
            continue;
        }
        // What it is about to create has no record yet.
        if !services.state.version(&project).await?.active.is_empty() {
            return Err(refused(Error::new(ErrorCode::Busy, "an operation is running there; wait for its end")));
        }
        let (before, edit, backend) = (standing.secrets.clone(), change.clone(), services.library.clone());
        let name = project.clone();
        let work = blocking(move || {
            let (old, holdings) = (&*standing.blueprint, standing.holdings());
            let mut draft = draft_of(old, &edit);
            let mut moved_from = Vec::new();
            for step in &moves {
                let id = top(&step.1);
                let component = draft.get(id).map_or("", |it| &it.component);
                if let Some(fault) = standing.secrets.as_ref().err()
                    && may_have_secrets(&standing.library, component)
                {
                    return Err(fault.clone());
                }
                if holdings.has_leftovers(id, &moves)? {
                    let message = format!("the id `{id}` is taken: a removed instance has secrets there");
                    return Err(Error::new(ErrorCode::Invalid, message));
                }
                if holdings.write_moved_from(&mut draft, step).is_some() {
                    moved_from.extend(draft.get(id).and_then(|it| Some((id.to_owned(), it.moved_from.clone()?))));
                }
            }
            let graph = backend.evaluate(&name, &rules::after(old, &draft.edits())?, &standing.library);
            Ok((moved_from, holdings.secrets_to_move(&moves, &graph)?))
        });
        let (moved_from, changes) = work.await.map_err(refused)?;
        change.environments.entry(project.clone()).or_default().moved_from.extend(moved_from);
        secrets.push(SecretMoves { project, before, changes });
    }
    Ok(secrets)
}

/// An environment's instances under the ids that an edit of its base gives them.
fn draft_of<'a>(old: &'a Blueprint, change: &BlueprintChange) -> Draft<'a> {
    let mut draft = Draft::of(old);
    if let Some((from, to)) = &change.renamed {
        draft.rename(from, to);
        return draft;
    }
    for edit in &change.edits {
        match edit {
            InstanceEdit::Add(instance) => draft.put(instance.clone()),
            InstanceEdit::Remove { id } => draft.remove(id),
            InstanceEdit::Change { .. } => {}
        }
    }
    draft
}

/// Runs `write` while the secrets of each project are under both their keys.
pub(super) fn with_all_secrets<'a>(
    services: &'a Services,
    secrets: Vec<SecretMoves>,
    write: BoxFuture<'a, Result<ChangedBlueprint, Error>>,
) -> BoxFuture<'a, Result<ChangedBlueprint, Error>> {
    secrets.into_iter().fold(write, |write, moves| with_secrets(services, moves, write).boxed())
}
