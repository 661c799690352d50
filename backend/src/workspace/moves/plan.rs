//! Plans a move of instances, and refuses what cannot be moved.

use wirebay_library::{Blueprint, Instance, Key, Position, Value, nearest};

use super::{Planned, refused, survey::Survey, wiring};
use crate::{
    Error, ErrorCode, OperatorManager,
    ledger::{MoveIntent, Moves},
    model::{Caller, EVERY_PROJECT, Permission, Role, Token},
    ports::secret::ProjectSecrets,
    project::inheritance::dependents,
};

/// The room that a card needs on the canvas, both ways.
const CARD: f64 = 300.0;

pub(super) async fn plan(manager: &OperatorManager, mut intent: MoveIntent, by: &Caller) -> Result<Planned, Error> {
    let (services, from, to) = (manager.services(), intent.from.clone(), intent.to.clone());
    by.authorize(Permission::Role { role: Role::Admin, project: &to })?;
    if from == to {
        return Err(refused(format!("they are in {to} already")));
    }
    let survey = Survey::read(manager, &mut intent, by).await?;
    let [source, target] = [&from, &to].map(|name| survey.blueprints.get(name).cloned().unwrap_or_default());
    let mut notes = Vec::new();
    if !survey.blueprints.contains_key(&to) {
        by.authorize(Permission::Role { role: Role::Editor, project: EVERY_PROJECT })?;
        notes.push(format!("The project {to} is created."));
    }
    for id in &intent.ids {
        require_movable(id, &intent, &source, &target)?;
    }
    for project in [&from, &to] {
        if let Some(heir) = dependents(&*services.projects, project).await?.first() {
            let heir = survey.name_of(&heir.name);
            return Err(refused(format!("{project} is the base of {heir}, whose instances would change too")));
        }
    }
    if target.is_abstract {
        return Err(refused(format!("{to} is abstract, so nothing can be deployed in it")));
    }
    require_order(&intent, &source)?;
    let secrets = [services.secrets.get(&from).await?, services.secrets.get(&to).await?];
    require_settled(&survey, &intent, &source, &secrets[0])?;
    require_vacant(&survey, &intent, &secrets[1])?;
    survey.require_same_units(&intent)?;
    require_runners(manager, &survey, &intent).await?;

    intent.shift = shift(&intent, &source, &target);
    (intent.shared, intent.unshared) = wiring::grants(&survey, &intent);
    intent.followers = survey.followers(&intent);
    survey.require_followers(manager, &intent).await?;
    intent.rewired = wiring::rewired(&survey, &intent)?;
    notes.extend(marks_note(&survey, &intent));
    Ok((intent, notes))
}

pub(super) fn marks_note(survey: &Survey, intent: &MoveIntent) -> Option<String> {
    let (from, to) = (&intent.from, &intent.to);
    let has_objects = survey.ledgers[from].records().any(|(key, it)| intent.takes(key) && !it.resources.is_empty());
    has_objects.then(|| format!("Ownership marks keep the old name until `wirebay update {to}` rewrites them."))
}

/// Whether a merge patch could not say this.
fn has_null(value: &Value) -> bool {
    value.is_null() || value.as_map().is_some_and(|members| members.values().any(has_null))
}

fn require_movable(id: &str, intent: &MoveIntent, source: &Blueprint, target: &Blueprint) -> Result<(), Error> {
    let (from, to) = (&intent.from, &intent.to);
    if let Some((parent, _)) = id.split_once('.') {
        return Err(refused(format!("{id} is a child, which moves only with {parent}")));
    }
    let Some(instance) = source.instances.get(id) else {
        let hint = nearest(id, source.instances.keys().map(String::as_str));
        return Err(Error::new(ErrorCode::NotFound, format!("{from} has no instance `{id}`{hint}")));
    };
    let has = |blueprint: &Blueprint| blueprint.instances.contains_key(id);
    let cause = if source.base().is_some_and(|base| has(base)) {
        format!("{from} inherits {id} from its base")
    } else if target.layers().any(has) {
        format!("{to} already has an instance `{id}`; rename one of the two with `movedFrom`")
    } else if target.extends.is_some() && instance.args.values().any(has_null) {
        format!("{id} has a null among its args, which {to} cannot hold, since it extends another project")
    } else {
        return Ok(());
    };
    Err(refused(cause))
}

fn require_order(intent: &MoveIntent, source: &Blueprint) -> Result<(), Error> {
    for Instance { id, depends_on, .. } in source.instances.values() {
        if let Some(other) = depends_on.iter().find(|other| intent.takes(other) != intent.takes(id)) {
            return Err(refused(format!(
                "{}: {id} has a `dependsOn` of {other}, which cannot cross between projects; move both, or use a wire",
                source.place(id, "dependsOn")
            )));
        }
    }
    Ok(())
}

/// Fails if a moved unit is in the middle of a run, a recreate or a `movedFrom`.
fn require_settled(
    survey: &Survey,
    intent: &MoveIntent,
    source: &Blueprint,
    secrets: &ProjectSecrets,
) -> Result<(), Error> {
    let (from, ledger) = (&intent.from, &survey.ledgers[&intent.from]);
    let unfinished = ledger.deployed().filter(|(_, record)| record.head.unfinished.is_some()).map(|(key, _)| key);
    if let Some(key) = unfinished.chain(ledger.recreations().keys()).find(|key| intent.takes(key)) {
        ledger.require_unblocked(key)?;
        return Err(refused(format!("the last run of {key} did not finish; run that operation on {from} again first")));
    }
    let graph = survey.expand(from, source);
    let moves = Moves::of(&graph, ledger);
    let generated = ledger
        .generated_keys()
        .filter(|old| moves.target(old).is_some_and(|new| ledger.generated_keys().all(|it| *it != new)));
    let set = secrets.iter().filter(|(_, named)| !named.is_empty()).map(|(key, _)| key);
    let keys = ledger.deployed().map(|(key, _)| key).chain(generated).chain(set);
    let mut pending = keys.filter_map(|old: &Key| Some((old, moves.target(old)?)));
    match pending.find(|(old, new)| intent.takes(old) || intent.takes(new)) {
        Some((old, new)) => {
            Err(refused(format!("the `movedFrom` of {new} has yet to take over {old}; update {from} first")))
        }
        None => Ok(()),
    }
}

/// Fails if what the target keeps under one of the ids would pass for the moved instance's.
fn require_vacant(survey: &Survey, intent: &MoveIntent, secrets: &ProjectSecrets) -> Result<(), Error> {
    let to = &intent.to;
    if let Some((key, _)) = survey.ledgers[to].deployed().find(|(key, _)| intent.takes(key)) {
        return Err(refused(format!("{to} still has {key} deployed; prune or forget it there first")));
    }
    let set = secrets.iter().filter(|(_, named)| !named.is_empty()).map(|(key, _)| key);
    match set.chain(survey.ledgers[to].generated_keys()).find(|key| intent.takes(key)) {
        Some(key) => Err(refused(format!(
            "{to} still has secrets of an earlier {key}; put that back to unset them, or rename this one with `movedFrom`"
        ))),
        None => Ok(()),
    }
}

/// Fails if a moved unit was made on a runner that is kept to other projects, and so could not even be destroyed.
async fn require_runners(manager: &OperatorManager, survey: &Survey, intent: &MoveIntent) -> Result<(), Error> {
    let tokens = manager.access().tokens().await?;
    let grants: Vec<_> = tokens.iter().filter_map(Token::runner_grant).collect();
    for (key, record) in survey.ledgers[&intent.from].deployed().filter(|(key, _)| intent.takes(key)) {
        let named = record.resolved().and_then(|resolved| resolved.runner.as_deref());
        let Some(runner) = manager.services().runner.place(named) else { continue };
        let own: Vec<_> = grants.iter().filter(|grant| grant.name == runner).collect();
        if !own.is_empty() && !own.iter().any(|grant| grant.serves(&intent.to)) {
            return Err(refused(format!("{key} stands on the runner `{runner}`, which does not serve {}", intent.to)));
        }
    }
    Ok(())
}

/// Cards keep their places unless one would cover another. Then all go below the target's.
fn shift(intent: &MoveIntent, source: &Blueprint, target: &Blueprint) -> f64 {
    let moved: Vec<_> =
        source.instances.values().filter(|it| intent.takes(&it.id)).filter_map(|it| it.position).collect();
    let there: Vec<_> = target.instances.values().filter_map(|it| it.position).collect();
    let covers = |one: &Position| there.iter().any(|it| (it.x - one.x).abs() < CARD && (it.y - one.y).abs() < CARD);
    if !moved.iter().any(covers) {
        return 0.0;
    }
    there.iter().map(|it| it.y).fold(f64::MIN, f64::max) + CARD - moved.iter().map(|it| it.y).fold(f64::MAX, f64::min)
}
