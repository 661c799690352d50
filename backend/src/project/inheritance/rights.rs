//! Who may write a blueprint. A route's rule covers the project in its path, and these cover the others that a write reaches.

use std::{collections::BTreeSet, sync::Arc};

use wirebay_library::Blueprint;

use super::chain::{bases, dependents, summary};
use crate::{
    Error, ErrorCode,
    model::{Caller, EVERY_PROJECT, Permission, Role},
    ports::project::ProjectBackend,
    util::text::listed,
};

tokio::task_local! {
    static CALLER: Caller;
}

/// Checks each write of a blueprint that `work` makes against `caller`. A task that it spawns is not covered, so what
/// such a task will write is checked beforehand with [`require_editable`].
pub(crate) fn as_caller<F: Future>(caller: Caller, work: F) -> impl Future<Output = F::Output> {
    CALLER.scope(caller, work)
}

/// `None` outside a request.
pub(crate) fn current_caller() -> Option<Caller> {
    CALLER.try_with(Caller::clone).ok()
}

/// The caller of the request, unless that is an admin of every project. A program that embeds Wirebay makes no request.
pub(super) fn restricted_caller() -> Option<Caller> {
    current_caller().filter(|caller| caller.role(EVERY_PROJECT) != Some(Role::Admin))
}

/// What a write makes of one project's blueprint, with its bases merged in.
pub(super) struct Transition {
    pub project: String,
    pub before: Result<Arc<Blueprint>, Error>,
    pub after: Result<Arc<Blueprint>, Error>,
}

/// The check of every write. The project that is written comes first, and then all that extend it.
pub(super) fn check(transitions: &[Transition]) -> Result<(), Error> {
    let Some(caller) = restricted_caller() else { return Ok(()) };
    let projects: Vec<_> = transitions.iter().map(|it| it.project.as_str()).collect();
    require_editor(&caller, &projects)?;
    let lacks_admin = |it: &&Transition| caller.role(&it.project) < Some(Role::Admin);
    for Transition { project, before, after } in transitions.iter().filter(lacks_admin) {
        if let Some((id, ..)) = shares(before).symmetric_difference(&shares(after)).next() {
            let message = format!(
                "this changes the `share` of {id}, which takes the role admin on {project}, and `{}` lacks that",
                caller.name()
            );
            return Err(Error::new(ErrorCode::Forbidden, message));
        }
    }
    Ok(())
}

/// Each instance, output and project in a `share`, and whether it is only for environments to inherit. A blueprint that
/// cannot be read shares nothing.
fn shares(blueprint: &Result<Arc<Blueprint>, Error>) -> BTreeSet<(&String, &String, &String, bool)> {
    let Ok(blueprint) = blueprint else { return BTreeSet::new() };
    let mut shares = BTreeSet::new();
    for (id, instance) in blueprint.instances.iter() {
        for (output, with) in &instance.share {
            shares.extend(with.as_slice().iter().map(|project| (id, output, project, blueprint.is_abstract)));
        }
    }
    shares
}

/// Fails unless the caller may edit `project`, and all that extend it.
pub(crate) async fn require_editable(projects: &dyn ProjectBackend, project: &str) -> Result<(), Error> {
    let Some(caller) = restricted_caller() else { return Ok(()) };
    let others = dependents(projects, project).await?;
    let names: Vec<_> = [project].into_iter().chain(others.iter().map(|it| it.name.as_str())).collect();
    require_editor(&caller, &names)
}

fn require_editor(caller: &Caller, projects: &[&str]) -> Result<(), Error> {
    let Some((&base, others)) = projects.split_first() else { return Ok(()) };
    caller.authorize(Permission::Role { role: Role::Editor, project: base })?;
    let closed: Vec<_> = others.iter().copied().filter(|name| caller.role(name) < Some(Role::Editor)).collect();
    if closed.is_empty() {
        return Ok(());
    }
    let message = format!(
        "editing {base} takes the role editor on every project that extends it, and `{}` lacks that on {}",
        caller.name(),
        named_for(Some(caller), &closed)
    );
    Err(Error::new(ErrorCode::Forbidden, message))
}

/// Lists the projects, without the names of those that the caller may not see.
fn named_for(caller: Option<&Caller>, projects: &[&str]) -> String {
    let mut shown: Vec<_> = projects.iter().copied().filter(|name| caller.is_none_or(|it| it.sees(name))).collect();
    if shown.len() < projects.len() {
        shown.push("a project that this token cannot see");
    }
    listed(&shown)
}

/// Whoever extends a project can read it.
pub(super) async fn require_readable_bases(
    projects: &dyn ProjectBackend,
    project: &str,
    own: &Blueprint,
) -> Result<(), Error> {
    let Some((caller, base)) = restricted_caller().zip(own.extends.as_ref()) else { return Ok(()) };
    if summary(projects, project).await?.extends == own.extends {
        return Ok(());
    }
    for name in [vec![base.clone()], bases(projects, base).await?].concat() {
        caller.authorize(Permission::Role { role: Role::Viewer, project: &name }).map_err(|error| {
            Error::new(error.code, format!("{}: {project} cannot extend {base}: {error}", own.place_of_extends()))
        })?;
    }
    Ok(())
}

/// Fails if other projects extend `project`.
pub(crate) async fn require_unextended(projects: &dyn ProjectBackend, project: &str) -> Result<(), Error> {
    let others = dependents(projects, project).await?;
    if others.is_empty() {
        return Ok(());
    }
    let names: Vec<_> = others.iter().map(|it| it.name.as_str()).collect();
    let names = named_for(restricted_caller().as_ref(), &names);
    Err(Error::new(ErrorCode::Refused, format!("{project} cannot be deleted: it is the base of {names}")))
}
