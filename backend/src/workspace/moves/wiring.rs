//! What a move does to wires: which outputs it shares, and how the records' wiring has to read afterwards.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use wirebay_library::{Blueprint, Graph, Instance, Key, Offers, OutputRef, Problem, Source, Wiring};
use wirebay_runner::UnitRecord;

use super::{
    blueprints::{arriving, edits_of},
    refused,
    survey::Survey,
};
use crate::{
    Error,
    ledger::{Ledger, MoveIntent, Rewired},
    model::ShareGrant,
    ports::project::{InstanceEdit, wire_starts},
};

type Blueprints = BTreeMap<String, Arc<Blueprint>>;

/// The outputs that the move shares, and those that it leaves unused by a project and no longer shares with it.
pub(super) fn grants(survey: &Survey, intent: &MoveIntent) -> (Vec<ShareGrant>, Vec<ShareGrant>) {
    let (mut shared, mut unshared, mut used) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for (project, blueprint) in survey.blueprints.iter().filter(|(name, _)| [&intent.from, &intent.to].contains(name)) {
        for mut instance in blueprint.instances.values().cloned() {
            let home = intent.home(project, &instance.id);
            for (named, id, output) in wire_starts(&mut instance) {
                let provider = named.as_ref().unwrap_or(project);
                let Some(start) = survey.blueprints.get(provider).and_then(|it| it.instances.get(&*id)) else {
                    continue;
                };
                let is_shared = |with: &str| start.share.get(&*output).is_some_and(|it| it.includes(with));
                let grant = |with: &str| ShareGrant {
                    project: intent.home(provider, id).to_owned(),
                    instance_id: id.clone(),
                    output: output.clone(),
                    with: with.to_owned(),
                };
                used.insert(grant(home));
                if grant(home).project != home && !is_shared(home) && (provider == project || is_shared(project)) {
                    shared.insert(grant(home));
                }
                let is_listed = start.share.get(&*output).is_some_and(|it| it.as_slice().contains(project));
                if home != project && *provider == intent.to && is_listed {
                    unshared.insert(grant(project));
                }
            }
        }
    }
    (shared.into_iter().collect(), unshared.difference(&used).cloned().collect())
}

/// Every blueprint as it will be, with no text.
fn blueprints_after(survey: &Survey, intent: &MoveIntent) -> Result<Blueprints, Error> {
    let mut all = survey.blueprints.clone();
    let moved = survey.blueprints[&intent.from].instances.values().filter(|instance| intent.takes(&instance.id));
    for project in intent.projects() {
        let blueprint = Arc::make_mut(all.entry(project.to_owned()).or_default());
        let mut edits = edits_of(intent, project, blueprint);
        if project == intent.from {
            edits.extend(moved.clone().map(|instance| InstanceEdit::Remove { id: instance.id.clone() }));
        } else if project == intent.to {
            edits.extend(moved.clone().map(|instance| InstanceEdit::Add(arriving(intent, instance))));
        }
        blueprint.instances = InstanceEdit::apply_all(&edits, blueprint)?.into();
    }
    Ok(all)
}

/// A way over shared wires from the last project of `way` back to its first.
fn circle(blueprints: &Blueprints, way: &mut Vec<String>, seen: &mut BTreeSet<String>) -> bool {
    let consumer = way[way.len() - 1].clone();
    let wires =
        blueprints.get(&consumer).into_iter().flat_map(|it| it.instances.values()).flat_map(Instance::shared_wires);
    let provider = |wire: OutputRef| {
        wire.project.clone().filter(|name| blueprints.get(name).is_some_and(|it| it.shares(&wire, &consumer)))
    };
    for provider in wires.filter_map(provider).collect::<BTreeSet<_>>() {
        let (is_first, is_new) = (provider == way[0], seen.insert(provider.clone()));
        way.push(provider);
        if is_first || (is_new && circle(blueprints, way, seen)) {
            return true;
        }
        way.pop();
    }
    false
}

/// A project's graph, linked to what the others in `blueprints` share. `ledger_of` finds a unit of a project.
fn linked<'a>(
    survey: &Survey,
    blueprints: &Blueprints,
    project: &str,
    ledger_of: impl Fn(&str, &Key) -> Option<&'a Ledger>,
) -> Graph {
    let blueprint = blueprints.get(project).cloned().unwrap_or_default();
    let (mut graph, mut offers) =
        (survey.expand(project, &blueprint), Offers { consumer: project.to_owned(), ..Offers::default() });
    for (provider, its) in blueprint.providers().iter().filter_map(|name| blueprints.get_key_value(name)) {
        offers.add(provider, its, &survey.library);
        offers.find_units(provider, &survey.expand(provider, its), |key, output| {
            ledger_of(provider, key)?.shared_unit(key, output)
        });
    }
    graph.link(&blueprint, &survey.library, &offers);
    graph
}

/// The records whose wiring changes in more than a project's name. Fails if the move would break a blueprint, or leave a
/// record that cannot say what it stands on.
pub(super) fn rewired(survey: &Survey, intent: &MoveIntent) -> Result<BTreeMap<String, BTreeMap<Key, Rewired>>, Error> {
    let (from, to, after) = (&intent.from, &intent.to, blueprints_after(survey, intent)?);
    for project in [to, from] {
        let mut way = vec![project.clone()];
        if circle(&after, &mut way, &mut BTreeSet::new()) {
            let way: Vec<_> = way.iter().rev().map(|name| survey.name_of(name)).collect();
            let advice = "also move what lies between";
            return Err(refused(format!(
                "the wires between projects would go in a circle: {}; {advice}",
                way.join(" → ")
            )));
        }
    }
    let is_reached = |(name, blueprint): &(&String, &Arc<Blueprint>)| {
        [from, to].into_iter().any(|it| it == *name || blueprint.providers().contains(it))
    };
    let (mut old, mut new) = (BTreeMap::new(), BTreeMap::new());
    for (project, _) in after.iter().filter(is_reached) {
        old.insert(project.as_str(), linked(survey, &survey.blueprints, project, |name, _| survey.ledgers.get(name)));
        let was_in = |name: &str, key: &Key| {
            survey.ledgers.get(if name == to && intent.takes(key) { from.as_str() } else { name })
        };
        new.insert(project.as_str(), linked(survey, &after, project, was_in));
    }
    for (project, graph) in &new {
        let is_old = |problem: &&Problem| {
            let is_moved = project == to && problem.key.as_ref().is_some_and(|key| intent.takes(key));
            let mut known = old[if is_moved { from.as_str() } else { *project }].all_problems();
            known.any(|it| (&it.key, it.kind, &it.field) == (&problem.key, problem.kind, &problem.field))
        };
        if let Some(problem) = graph.all_problems().find(|problem| problem.is_error() && !is_old(problem)) {
            let cause = if survey.caller.sees(project) { format!(": {}", problem.message) } else { String::new() };
            return Err(refused(format!("the move would break {}{cause}", survey.name_of(project))));
        }
    }

    let units: BTreeMap<_, _> = [from, to]
        .into_iter()
        .flat_map(|project| {
            survey.ledgers[project].records().map(move |(key, it)| (&it.head.sharing.id, (project, key)))
        })
        .collect();
    let remade = |id: &String| units.get(id).and_then(|(project, key)| survey.ledgers[*project].last_remade(key));
    let mut all = BTreeMap::<_, BTreeMap<_, _>>::new();
    for project in [from, to] {
        for (key, record) in survey.ledgers[project].deployed().filter(|(key, it)| crosses(intent, project, key, it)) {
            let (home, head) = (intent.home(project, key), &record.head);
            let [before, after] =
                [&old[project.as_str()], &new[home]].map(|it| it.unit(key).map(|it| it.wiring.clone()));
            let ids = |wiring: &Wiring| -> Vec<String> {
                let id = |it: &Source| {
                    if let Source::Shared { unit, .. } = it { unit.clone().map(|it| it.id) } else { None }
                };
                wiring.shared().filter_map(id).collect()
            };
            let is_current = |before: &Wiring| {
                head.applied.as_ref().is_some_and(|applied| applied.wiring == *before)
                    && head.attempted.is_none()
                    && head.formerly.is_empty()
                    && head.sharing.formerly.is_empty()
                    && record.retired().next().is_none()
                    && ids(before).iter().all(|id| head.sharing.seen.get(id).copied() >= remade(id))
            };
            let Some((before, after)) = before.filter(is_current).zip(after) else {
                return Err(refused(format!(
                    "the wires of {key} of {project} would change, and it is not deployed as they are written; update \
                     {project} first, with --prune for an orphan"
                )));
            };
            let seen = ids(&after).into_iter().filter_map(|id| remade(&id).map(|at| (id, at))).collect();
            all.entry(home.to_owned()).or_default().insert(key.clone(), Rewired { before, after, seen });
        }
    }
    Ok(all)
}

/// Whether anything that a record of the source or the target stands on comes to be in another project, or in its own.
fn crosses(intent: &MoveIntent, project: &str, key: &Key, record: &UnitRecord) -> bool {
    let (home, head) = (intent.home(project, key), &record.head);
    let retired = record.retired().flat_map(|(_, it)| &it.spec.retirement).flat_map(|it| &it.stood_on);
    let comes_home = |source: &Source| match source {
        Source::Shared { project, .. } => home == intent.to && (project == home || intent.takes_start_of(source)),
        _ => false,
    };
    let mut formerly = head.sharing.formerly.iter().filter(|_| home == intent.to);
    record.upstream().into_iter().chain(retired).any(|other| intent.home(project, other) != home)
        || head.applied.iter().chain(&head.attempted).flat_map(|it| it.wiring.shared()).any(comes_home)
        || formerly.any(|used| used.project == home || intent.unit_ids.contains(&used.unit.id))
}
