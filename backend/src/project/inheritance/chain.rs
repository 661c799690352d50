//! Which project extends which.

use std::{collections::BTreeMap, sync::Arc};

use wirebay_library::{Blueprint, Problem, ProblemKind};

use super::rights;
use crate::{
    Error, ErrorCode,
    model::ProjectSummary,
    ports::project::{ProjectBackend, broken},
    util::files::blocking,
};

fn summary_of(name: &str, blueprint: &Blueprint) -> ProjectSummary {
    ProjectSummary { name: name.to_owned(), extends: blueprint.extends.clone(), is_abstract: blueprint.is_abstract }
}

/// A file with a mistake in it still extends its base, or a typo in an environment would open that base to others.
pub(crate) fn summary_of_text(name: &str, text: &str) -> ProjectSummary {
    let extends = || text.lines().find(|line| line.starts_with("extends:")).unwrap_or_default();
    let parsed = Blueprint::parse("", text.as_bytes()).or_else(|_| Blueprint::parse("", extends().as_bytes()));
    summary_of(name, &parsed.unwrap_or_default())
}

pub(crate) async fn summary(projects: &dyn ProjectBackend, name: &str) -> Result<ProjectSummary, Error> {
    let text = match projects.blueprint(name).await {
        Ok(blueprint) => return Ok(summary_of(name, &blueprint)),
        Err(error) if error.code == ErrorCode::NotFound => return Ok(ProjectSummary::named(name)),
        Err(error) if error.code == ErrorCode::BrokenBlueprint => projects.text(name).await,
        Err(error) => return Err(error),
    };
    let name = name.to_owned();
    match text {
        Ok(it) => blocking(move || Ok(summary_of_text(&name, &it.text))).await,
        Err(error) if error.code == ErrorCode::Unavailable => Err(error),
        Err(_) => Ok(ProjectSummary::named(&name)),
    }
}

/// The projects that `project` extends, from the nearest. In a circle, each is named once.
pub(crate) async fn bases(projects: &dyn ProjectBackend, project: &str) -> Result<Vec<String>, Error> {
    let mut chain = vec![project.to_owned()];
    while let Some(base) = summary(projects, &chain[chain.len() - 1]).await?.extends
        && !chain.contains(&base)
    {
        chain.push(base);
    }
    Ok(chain.split_off(1))
}

/// The projects that extend `project`, directly or not. Each comes after its base.
pub(crate) async fn dependents(projects: &dyn ProjectBackend, project: &str) -> Result<Vec<ProjectSummary>, Error> {
    let mut others = Vec::new();
    for name in projects.list().await? {
        if name != project {
            others.push(summary(projects, &name).await?);
        }
    }
    let (mut found, mut next) = (vec![ProjectSummary::named(project)], 0);
    while let Some(base) = found.get(next).map(|it| it.name.clone()) {
        found.extend(others.extract_if(.., |it| it.extends.as_ref() == Some(&base)));
        next += 1;
    }
    Ok(found.split_off(1))
}

/// The blueprint that `own`, the file of `project`, is to be merged over. `files` tells the chain, and `merged` reads it.
pub(super) async fn base_of(
    files: &dyn ProjectBackend,
    merged: &dyn ProjectBackend,
    project: &str,
    own: &Blueprint,
) -> Result<Option<Arc<Blueprint>>, Error> {
    let Some(base) = &own.extends else { return Ok(None) };
    let chain = [vec![base.clone()], bases(files, base).await?].concat();
    if let Some(end) = chain.iter().position(|name| name == project) {
        return Err(circle(own, &[vec![project.to_owned()], chain[..end].to_vec()].concat()));
    }
    match merged.blueprint(base).await {
        // The backend's own message has a hint, which may name any project.
        Err(error) if error.code == ErrorCode::NotFound => {
            Err(bad_extends(own, format!("there is no project `{base}`")))
        }
        read => read.map(Some),
    }
}

/// What the blueprint of `project` would be with `own` for its file. `projects` is the backend of `Services`. A new
/// `extends` takes the caller's right to read the bases, before anything is said of them.
pub(crate) async fn inherit(projects: &dyn ProjectBackend, project: &str, own: Blueprint) -> Result<Blueprint, Error> {
    rights::require_readable_bases(projects, project, &own).await?;
    match base_of(projects, projects, project, &own).await? {
        Some(base) => blocking(move || own.over(base).map_err(broken)).await,
        None => Ok(own),
    }
}

/// What the blueprint of `project` would be with these files, by project. A base that is not among them is the stored one, and
/// takes the rights that `project` would need to extend it.
pub(crate) async fn inherit_from_texts(
    projects: &dyn ProjectBackend,
    project: &str,
    texts: BTreeMap<String, String>,
) -> Result<Arc<Blueprint>, Error> {
    let name = project.to_owned();
    let mut layers = blocking(move || parse_chain(name, &texts)).await?;
    let missing = || Error::new(ErrorCode::Invalid, format!("`blueprints` has no text for {project}"));
    let farthest = layers.pop().ok_or_else(missing)?;
    let base = Arc::new(inherit(projects, project, farthest).await?);
    blocking(move || layers.iter().try_rfold(base, |base, own| own.over(base).map(Arc::new)).map_err(broken)).await
}

/// The files of a project and of its bases, from the nearest, as far as `texts` has them.
fn parse_chain(project: String, texts: &BTreeMap<String, String>) -> Result<Vec<Blueprint>, Error> {
    let (mut names, mut layers, mut next) = (Vec::<String>::new(), Vec::<Blueprint>::new(), Some(project));
    while let Some((name, text)) = next.and_then(|name| texts.get_key_value(&name)) {
        if let Some(start) = names.iter().position(|it| it == name) {
            return Err(circle(&layers[start], &names[start..]));
        }
        let own = Blueprint::parse(&format!("projects/{name}.yaml"), text.as_bytes()).map_err(broken)?;
        next = own.extends.clone();
        names.push(name.clone());
        layers.push(own);
    }
    Ok(layers)
}

fn bad_extends(own: &Blueprint, cause: String) -> Error {
    let problem = Problem::error(ProblemKind::Syntax, format!("the blueprint, `extends`: {cause}"));
    broken(vec![problem.at(own.place_of_extends())])
}

/// `own` is the file of the first of `names`.
fn circle(own: &Blueprint, names: &[String]) -> Error {
    bad_extends(own, format!("it goes in a circle: {} → {}", names.join(" → "), names[0]))
}
