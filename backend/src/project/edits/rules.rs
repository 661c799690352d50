//! What a request does to a blueprint, and whether it may.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde_json::Value as Json;
use wirebay_library::{
    Blueprint, Graph, Hasher, Instance, Key, Library, Map, Problem, ProblemKind, SecretRef, Value, Wires, nearest,
};

use crate::{
    Error, ErrorCode,
    ports::project::{InstanceEdit, ProjectBackend},
    project::sharing::read_offers,
};

pub(super) struct Request {
    pub(super) id: String,
    pub(super) change: Change,
    pub(super) if_match: Option<String>,
}

pub(super) enum Change {
    Put(Json),
    Patch(Json),
    Delete,
    /// A patch or, with none, a deletion, for an instance that need not exist.
    Merge(Option<Json>),
}

pub(super) fn find<'a>(blueprint: &'a Blueprint, id: &str) -> Result<&'a Instance, Error> {
    blueprint.instances.get(id).ok_or_else(|| {
        let hint = nearest(id, blueprint.instances.keys().map(String::as_str));
        Error::new(ErrorCode::NotFound, format!("{} has no instance `{id}`{hint}", blueprint.file))
    })
}

/// Of an instance as it is shown.
pub(super) fn version(typed: &Instance) -> String {
    Hasher::default().value(&json(typed).into()).finish().to_string()
}

fn json(instance: &Instance) -> Json {
    serde_json::to_value(instance).unwrap_or_default()
}

/// The instance that an edit leaves.
pub(super) fn outcome(edit: &InstanceEdit) -> Option<&Instance> {
    match edit {
        InstanceEdit::Add(instance) => Some(instance),
        InstanceEdit::Change { after, .. } => Some(after),
        InstanceEdit::Remove { .. } => None,
    }
}

/// How the audit log names an edit. `None` if it only moves a card.
pub(super) fn touched(edit: &InstanceEdit) -> Option<String> {
    match edit {
        InstanceEdit::Add(instance) => Some(instance.id.clone()),
        InstanceEdit::Change { before, after } => {
            (Instance { position: after.position, ..Instance::clone(before) } != **after).then(|| after.id.clone())
        }
        InstanceEdit::Remove { id } => Some(format!("{id} (deleted)")),
    }
}

/// The least that has to be written.
pub(super) fn edits(
    blueprint: &Blueprint,
    library: &Library,
    requests: &[Request],
) -> Result<Vec<InstanceEdit>, Error> {
    let mut outcomes = IndexMap::new();
    for request in requests {
        outcomes.insert(request.id.as_str(), requested(blueprint, library, request)?);
    }
    let is_deleted = |id: &&str| outcomes[id].is_none() && blueprint.instances.contains_key(id);
    let deleted: HashSet<_> = outcomes.keys().copied().filter(is_deleted).collect();
    if !deleted.is_empty() {
        for (id, instance) in blueprint.instances.iter() {
            if wires(instance).any(|wire| deleted.contains(wire.from)) {
                outcomes.entry(id).or_insert_with(|| Some(instance.clone()));
            }
        }
        outcomes.values_mut().flatten().for_each(|instance| unwire(instance, |id| deleted.contains(id)));
    }
    Ok(least_edits(blueprint, outcomes))
}

/// `None` is an instance that is to be gone.
pub(super) fn least_edits<'a>(
    blueprint: &Blueprint,
    outcomes: impl IntoIterator<Item = (&'a str, Option<Instance>)>,
) -> Vec<InstanceEdit> {
    let edits = outcomes.into_iter().filter_map(|(id, after)| match (blueprint.instances.get(id), after) {
        (None, after) => after.map(InstanceEdit::Add),
        (Some(_), None) => Some(InstanceEdit::Remove { id: id.to_owned() }),
        (Some(before), Some(after)) => (*before != after)
            .then(|| InstanceEdit::Change { before: Box::new(before.clone()), after: Box::new(after) }),
    });
    edits.collect()
}

pub(super) fn requested(
    blueprint: &Blueprint,
    library: &Library,
    request: &Request,
) -> Result<Option<Instance>, Error> {
    let Request { id, change, if_match } = request;
    let written = match change {
        Change::Patch(_) | Change::Delete => Some(find(blueprint, id)?),
        Change::Put(_) | Change::Merge(_) => blueprint.instances.get(id),
    };
    let shown = written.map(|instance| library.typed(instance));
    if let Some(expected) = if_match
        && !shown.as_ref().is_some_and(|shown| expected == "*" || *expected == version(shown))
    {
        let news = if shown.is_some() { "has changed since it was read; read it again" } else { "is not there" };
        return Err(Error::new(ErrorCode::StaleEdit, format!("instance `{id}` {news}")));
    }
    let read = |json: &Json| Instance::from_json(id, json).map_err(invalid);
    let mut new = library.typed(&match change {
        Change::Delete | Change::Merge(None) => return Ok(None),
        Change::Put(whole) => read(whole)?,
        Change::Patch(patch) | Change::Merge(Some(patch)) => {
            let mut whole = shown.as_ref().map(json).unwrap_or_default();
            merge_patch(&mut whole, patch);
            read(&whole)?
        }
    });
    if let Some((written, shown)) = written.zip(shown) {
        // Another type may read the same spelling as another value.
        let shown = if shown.component == new.component {
            shown
        } else {
            library.typed(&Instance { component: new.component.clone(), ..written.clone() })
        };
        new.args = respell_map(&written.args, &shown.args, &new.args);
    }
    Ok(Some(new))
}

/// RFC 7396.
fn merge_patch(target: &mut Json, patch: &Json) {
    let Json::Object(patch) = patch else { return target.clone_from(patch) };
    let mut members = if let Json::Object(members) = target.take() { members } else { serde_json::Map::new() };
    for (name, patch) in patch {
        if patch.is_null() {
            members.shift_remove(name);
        } else {
            merge_patch(members.entry(name).or_insert(Json::Null), patch);
        }
    }
    *target = members.into();
}

fn respell_map(written: &Map, shown: &Map, new: &Map) -> Map {
    let member = |name, new: &Value| match written.get(name).zip(shown.get(name)) {
        Some((written, shown)) => respell(written, shown, new),
        None => new.clone(),
    };
    new.iter().map(|(name, new)| (name.clone(), member(name, new))).collect()
}

/// `new`, with each part that is still as it was `shown` spelled as it is `written`.
fn respell(written: &Value, shown: &Value, new: &Value) -> Value {
    match (written, shown, new) {
        _ if shown == new => written.clone(),
        // A browser sends 1.10 back as 1.1, and 2.0 as 2.
        (_, Value::Number(shown), Value::Number(new)) if shown.is_f64() && shown.as_f64() == new.as_f64() => {
            written.clone()
        }
        (Value::Map(written), Value::Map(shown), Value::Map(new)) => respell_map(written, shown, new).into(),
        (Value::List(written), Value::List(shown), Value::List(new)) if written.len() == shown.len() => {
            let places: HashMap<_, _> = shown.iter().map(Value::to_string).zip(0..).collect();
            let item = |(index, new): (usize, &Value)| {
                let moved = places.get(&new.to_string()).filter(|_| shown.get(index) != Some(new));
                let index = moved.copied().unwrap_or(index);
                shown.get(index).map_or_else(|| new.clone(), |shown| respell(&written[index], shown, new))
            };
            new.iter().enumerate().map(item).collect()
        }
        _ => new.clone(),
    }
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Wire<'a> {
    pub(super) from: &'a str,
    output: &'a str,
    /// The instance's key, and the member under it.
    into: (&'static str, &'a str),
}

/// Everything that ties an instance to another of its project.
pub(super) fn wires(instance: &Instance) -> impl Iterator<Item = Wire<'_>> {
    let inputs = instance.inputs.iter().flat_map(|(name, wires)| {
        let own = wires.as_slice().iter().filter(|wire| wire.project.is_none());
        own.map(move |wire| (&wire.instance_id, &*wire.output, ("inputs", &**name)))
    });
    let args = instance.args_from.iter().filter(|(_, wire)| wire.project.is_none());
    let args = args.map(|(name, wire)| (&wire.instance_id, &*wire.output, ("argsFrom", &**name)));
    let secrets = instance.secrets_from.iter().filter_map(|(name, secret)| match secret {
        SecretRef::Output(wire) if wire.project.is_none() => {
            Some((&wire.instance_id, &*wire.output, ("secretsFrom", &**name)))
        }
        SecretRef::Output(_) | SecretRef::Env { .. } => None,
    });
    let order = instance.depends_on.iter().map(|id| (id, "", ("dependsOn", "")));
    inputs.chain(args).chain(secrets).chain(order).map(|(from, output, into)| Wire { from, output, into })
}

pub(in crate::project) fn unwire(instance: &mut Instance, is_gone: impl Fn(&str) -> bool) {
    let stands = |project: &Option<String>, id: &String| project.is_some() || !is_gone(id);
    instance.inputs.retain(|_, wires| match wires {
        Wires::One(wire) => stands(&wire.project, &wire.instance_id),
        Wires::Many(wires) if wires.is_empty() => true,
        Wires::Many(wires) => {
            wires.retain(|wire| stands(&wire.project, &wire.instance_id));
            !wires.is_empty()
        }
    });
    instance.args_from.retain(|_, wire| stands(&wire.project, &wire.instance_id));
    instance
        .secrets_from
        .retain(|_, secret| !matches!(secret, SecretRef::Output(wire) if !stands(&wire.project, &wire.instance_id)));
    instance.depends_on.retain(|id| !is_gone(id));
}

/// Whether an edit gives an instance a type or a wire that it did not have.
fn draws(edit: &InstanceEdit) -> bool {
    let InstanceEdit::Change { before, after } = edit else { return matches!(edit, InstanceEdit::Add(_)) };
    let had: HashSet<_> = wires(before).collect();
    before.component != after.component
        || wires(after).count() > wires(before).count()
        || wires(after).any(|wire| !had.contains(&wire))
        || has_other_shared_wires(before, after)
}

fn has_other_shared_wires(before: &Instance, after: &Instance) -> bool {
    after.shared_wires().next().is_some()
        && (&before.inputs, &before.args_from, &before.secrets_from)
            != (&after.inputs, &after.args_from, &after.secrets_from)
}

/// Refuses edits that add a problem with a wire from another project.
pub(super) async fn check_shared(
    projects: &dyn ProjectBackend,
    project: &str,
    old: &Blueprint,
    edits: &[InstanceEdit],
    library: &Library,
) -> Result<(), Error> {
    let takes_shared = |it: &&Instance| it.shared_wires().next().is_some();
    let drawn: Vec<_> = edits.iter().filter(|edit| draws(edit)).filter_map(outcome).filter(takes_shared).collect();
    if drawn.is_empty() || old.is_abstract {
        return Ok(());
    }
    let new = after(old, edits)?;
    let (offers, _) = read_offers(projects, project, &new, new.providers(), library).await;
    // A wire that has stopped being shared must not keep its card from being renamed or rewired.
    let cause = |problem: &Problem| problem.message.split_once(": ").map(|(_, cause)| cause.to_owned());
    let former = edits.iter().filter_map(|edit| match edit {
        InstanceEdit::Add(_) => None,
        InstanceEdit::Change { before, .. } => Some(&**before),
        InstanceEdit::Remove { id } => old.instances.get(id),
    });
    let known: HashSet<_> = former.flat_map(|it| offers.problems(it, old, library)).map(|it| cause(&it)).collect();
    let added = drawn.into_iter().flat_map(|it| offers.problems(it, &new, library));
    let added: Vec<_> =
        added.filter(|it| !known.contains(&cause(it))).map(|it| Problem { place: None, ..it }).collect();
    if added.is_empty() { Ok(()) } else { Err(invalid(added)) }
}

/// Refuses edits that add a problem of a kind that no later edit is meant to complete.
pub(super) fn check(
    old: &Blueprint,
    edits: &[InstanceEdit],
    expand: impl Fn(&Blueprint) -> Graph,
) -> Result<(), Error> {
    let drawn: HashSet<_> = edits.iter().filter(|edit| draws(edit)).filter_map(outcome).map(|it| &*it.id).collect();
    let sets_args =
        |edit: &InstanceEdit| matches!(edit, InstanceEdit::Change { before, after } if before.args != after.args);
    if drawn.is_empty() && !edits.iter().any(sets_args) {
        return Ok(());
    }
    let faults = |blueprint| -> Vec<Problem> {
        use ProblemKind::{BadWire, Cycle, Limit, UnknownType};
        let is_fault = |it: &&Problem| it.is_error() && matches!(it.kind, BadWire | Cycle | Limit | UnknownType);
        expand(blueprint).all_problems().filter(is_fault).cloned().collect()
    };
    let new = after(old, edits)?;
    let mut added = faults(&new);
    if added.is_empty() {
        return Ok(());
    }
    let mut known = HashMap::<_, usize>::new();
    for problem in faults(old) {
        *known.entry(identity(&problem, &drawn)).or_default() += 1;
    }
    // A new cycle among instances that were in cycles already looks like the old ones.
    let in_cycles: HashSet<_> = added.iter().filter(|it| it.kind == ProblemKind::Cycle).filter_map(owner).collect();
    let mut suspects =
        edits.iter().filter_map(outcome).filter(|it| drawn.contains(&*it.id) && in_cycles.contains(&*it.id));
    let closer = suspects.find(|after| closes_cycle(old.instances.get(&after.id), after, &new)).map(|it| &*it.id);
    added.retain(|problem| {
        let count = known.entry(identity(problem, &drawn)).or_default();
        let is_old = count.checked_sub(1).map(|left| *count = left).is_some();
        !is_old || problem.kind == ProblemKind::Cycle && closer.is_some() && owner(problem) == closer
    });
    // What was not written has no place in the file.
    added.iter_mut().for_each(|problem| problem.place = None);
    if added.is_empty() { Ok(()) } else { Err(invalid(added)) }
}

/// With no text, so only fit to be expanded.
pub(super) fn after(old: &Blueprint, edits: &[InstanceEdit]) -> Result<Blueprint, Error> {
    let mut new = Blueprint::default();
    (new.file, new.instances) = (old.file.clone(), InstanceEdit::apply_all(edits, old)?.into());
    Ok(new)
}

/// The instance of the blueprint in which, or below which, a problem lies.
fn owner(problem: &Problem) -> Option<&str> {
    problem.key.as_ref()?.as_str().split('.').next()
}

/// What makes a problem the same one before and after an edit. Its message may change with what stands around it, so
/// that counts only where something was drawn.
fn identity(problem: &Problem, drawn: &HashSet<&str>) -> (u8, Option<Key>, [Option<String>; 2]) {
    let before = |text: &str, mark| text.split(mark).next().map(str::to_owned);
    let is_drawn = owner(problem).is_some_and(|id| drawn.contains(id));
    let details = match problem.kind {
        ProblemKind::Cycle => [None, None],
        _ => [
            problem.field.as_ref().and_then(|field| before(field, "[")),
            before(&problem.message, "; did you mean").filter(|_| is_drawn),
        ],
    };
    (problem.kind as u8, problem.key.clone(), details)
}

/// Whether one of an instance's new wires comes from something that depends on it.
fn closes_cycle(before: Option<&Instance>, after: &Instance, blueprint: &Blueprint) -> bool {
    let had: HashSet<_> = before.into_iter().flat_map(wires).collect();
    let mut pending: Vec<_> = wires(after).filter(|wire| !had.contains(wire)).map(|wire| wire.from).collect();
    let mut seen = HashSet::new();
    while let Some(id) = pending.pop() {
        if seen.insert(id) {
            pending.extend(blueprint.instances.get(id).into_iter().flat_map(wires).map(|wire| wire.from));
        }
    }
    seen.contains(&*after.id)
}

pub(super) fn invalid(problems: Vec<Problem>) -> Error {
    let cause = problems.first().map_or("", |problem| &problem.message);
    Error::new(ErrorCode::Invalid, format!("the edit was not made: {cause}")).with_problems(problems)
}
