//! Plans a rename, so that nobody and nothing gains access to the project by its new name.

use wirebay_library::Blueprint;

use super::{Planned, refused, survey::Survey};
use crate::{
    Error, OperatorManager,
    ledger::MoveIntent,
    model::{Caller, EVERY_PROJECT, Permission, Role, Token},
    util::text::listed,
};

fn names(blueprint: &Blueprint, project: &str) -> bool {
    let shares = blueprint.instances.values().flat_map(|instance| instance.share.values());
    blueprint.extends.as_deref() == Some(project)
        || blueprint.providers().contains(project)
        || shares.flat_map(|with| with.as_slice()).any(|name| name == project)
}

fn would_gain(token: &Token, MoveIntent { from, to, .. }: &MoveIntent) -> bool {
    let holder = Caller::from(token.clone());
    holder.role(to) > holder.role(from) || (token.projects.contains(to) && !token.projects.contains(from))
}

pub(super) async fn plan(manager: &OperatorManager, mut intent: MoveIntent, by: &Caller) -> Result<Planned, Error> {
    by.authorize(Permission::Role { role: Role::Editor, project: EVERY_PROJECT })?;
    let (survey, services) = (Survey::read(manager, &mut intent, by).await?, manager.services());
    let (from, to) = (intent.from.clone(), intent.to.clone());
    if survey.blueprints.contains_key(&to) || services.state.projects().await?.contains(&to) {
        return Err(refused(format!("there is already a project `{to}`")));
    }
    services.secrets.get(&from).await?;
    if !services.secrets.get(&to).await?.is_empty() {
        return Err(refused(format!(
            "there are still secrets of a project `{to}`; create that project, and delete it"
        )));
    }
    if let Some((other, _)) = survey.blueprints.iter().find(|(_, blueprint)| names(blueprint, &to)) {
        return Err(refused(format!(
            "{other} already names {to} in `share`, `extends` or a wire, which would then mean {from}; take that out"
        )));
    }
    let tokens = manager.access().tokens().await?;
    let gainers: Vec<_> = tokens.iter().filter(|token| would_gain(token, &intent)).map(|token| &token.name).collect();
    if !gainers.is_empty() {
        let may_list = by.role(EVERY_PROJECT) == Some(Role::Admin);
        let who = if may_list { format!("the token {}", listed(&gainers)) } else { "a token".to_owned() };
        return Err(refused(format!("{who} would gain access to {from}, since it names {to}; revoke it first")));
    }
    survey.require_same_units(&intent)?;
    intent.followers = survey.followers(&intent);
    survey.require_followers(manager, &intent).await?;

    let mut notes = Vec::new();
    if tokens.iter().any(|token| token.roles.contains_key(&from)) {
        notes.push(format!("The roles that tokens have on {from} go to {to}."));
    }
    if tokens.iter().any(|token| token.projects.contains(&from)) {
        notes.push(format!("A runner that is kept to {from} serves {to} once it has connected again."));
    }
    notes.extend(super::plan::marks_note(&survey, &intent));
    Ok((intent, notes))
}
