//! The workspace as a move's plan sees it, and the checks that moves and renames have in common.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use wirebay_library::{Blueprint, Graph, Key, Library, is_id};

use super::{blueprints::edits_of, records::Stored, refused};
use crate::{
    Error, ErrorCode, OperatorManager,
    ledger::{Ledger, MoveIntent},
    model::{Caller, Permission, Role},
    ports::{library::LibraryBackend, project::bad_name},
    project::inheritance::{dependents, require_editable},
};

pub(super) struct Survey {
    /// Every blueprint that parses, with its bases merged in.
    pub blueprints: BTreeMap<String, Arc<Blueprint>>,
    /// The projects whose blueprints do not.
    broken: BTreeSet<String>,
    /// Of the source, the target, and the projects that are wired to or from one of them.
    pub ledgers: BTreeMap<String, Ledger>,
    pub library: Arc<Library>,
    evaluator: Arc<dyn LibraryBackend>,
    pub caller: Caller,
}

impl Survey {
    /// Also notes the source's text and the ids of its units in `intent`.
    pub(super) async fn read(manager: &OperatorManager, intent: &mut MoveIntent, by: &Caller) -> Result<Survey, Error> {
        let (services, from, to) = (manager.services(), intent.from.clone(), intent.to.clone());
        manager.project_among(&from, |name| by.sees(name)).await?;
        if !is_id(&to) {
            return Err(bad_name(&to));
        }
        // The records of a running operation would be refused as unfinished, which misleads.
        for project in [&from, &to] {
            if let Some(id) = services.state.version(project).await?.active.keys().next() {
                let message = format!("{project} is busy with the operation {id}; wait for its end, or cancel it");
                return Err(Error::new(ErrorCode::Busy, message));
            }
        }
        let (blueprints, broken, ledgers) = Default::default();
        let (library, evaluator) = (manager.library().await?, services.library.clone());
        let mut survey = Survey { blueprints, broken, ledgers, library, evaluator, caller: by.clone() };
        for name in services.projects.list().await? {
            match services.projects.blueprint(&name).await {
                Ok(blueprint) => drop(survey.blueprints.insert(name, blueprint)),
                Err(error) if error.code != ErrorCode::BrokenBlueprint || name == from || name == to => {
                    return Err(error);
                }
                Err(_)
                    if services
                        .projects
                        .text(&name)
                        .await
                        .is_ok_and(|it| !it.text.contains(&from) && !it.text.contains(&to)) =>
                {
                    survey.broken.insert(name);
                }
                Err(_) => return Err(survey.unparsed(&name)),
            }
        }
        let mut near = BTreeSet::from([from.clone(), to.clone()]);
        near.extend(services.state.projects_with(&Ledger::consumer_row(&from)).await?);
        near.extend(
            [&from, &to].into_iter().filter_map(|name| survey.blueprints.get(name)).flat_map(|it| it.providers()),
        );
        for name in near {
            let ledger = Stored::open(manager, &name).await?.ledger;
            survey.ledgers.insert(name, ledger);
        }
        let moved = survey.ledgers[&from].records().filter(|(key, _)| intent.takes(key));
        intent.unit_ids = moved.map(|(_, record)| record.head.sharing.id.clone()).collect();
        if survey.blueprints.contains_key(&from) {
            intent.text = Some(services.projects.text(&from).await?.text);
        }
        Ok(survey)
    }

    fn unparsed(&self, project: &str) -> Error {
        refused(format!("the blueprint of {} may have to follow, and does not parse", self.name_of(project)))
    }

    /// What a message may call a project.
    pub(super) fn name_of<'a>(&self, project: &'a str) -> &'a str {
        if self.caller.sees(project) { project } else { "a project that this token cannot see" }
    }

    pub(super) fn expand(&self, project: &str, blueprint: &Blueprint) -> Graph {
        self.evaluator.evaluate(project, blueprint, &self.library)
    }

    pub(super) fn is_extended(&self, project: &str) -> bool {
        self.blueprints.values().any(|it| it.extends.as_deref() == Some(project))
    }

    /// The other projects whose blueprints or records change, each after its bases.
    pub(super) fn followers(&self, intent: &MoveIntent) -> Vec<String> {
        let source = self.blueprints.get(&intent.from);
        let follows = |(name, blueprint): &(&String, &Arc<Blueprint>)| {
            if intent.is_rename() {
                return blueprint.extends.as_ref() == Some(&intent.from)
                    || !edits_of(intent, name, blueprint).is_empty();
            }
            // A wire to what is not shared must not let a project hold a move up, or learn where it went.
            let mut wires = blueprint.instances.values().flat_map(|instance| instance.shared_wires());
            intent.shared.iter().any(|grant| grant.project == **name)
                || wires.any(|wire| {
                    wire.project.as_ref() == Some(&intent.from)
                        && intent.takes(&wire.instance_id)
                        && (self.is_extended(name) || source.is_some_and(|it| it.shares(&wire, name)))
                })
        };
        let declared = self.blueprints.iter().filter(follows).map(|(name, _)| name);
        let recorded = self.ledgers.iter().filter(|(_, ledger)| ledger.takes_from_moved(intent)).map(|(name, _)| name);
        let others: BTreeSet<_> =
            declared.chain(recorded).filter(|it| **it != intent.from && **it != intent.to).collect();
        let mut followers: Vec<_> = others.into_iter().cloned().collect();
        followers.sort_by_key(|name| self.blueprints.get(name).map(|it| it.layers().count()));
        followers
    }

    /// Fails unless the caller may change the followers, and all that the steps will read can be read.
    pub(super) async fn require_followers(&self, manager: &OperatorManager, intent: &MoveIntent) -> Result<(), Error> {
        let services = manager.services();
        for project in &intent.followers {
            let shares_more = intent.shared.iter().any(|grant| grant.project == *project);
            let role = if shares_more { Role::Admin } else { Role::Editor };
            if !self.caller.sees(project) {
                let message = format!("{} has to follow, which needs the role {role} on it", self.name_of(project));
                return Err(Error::new(ErrorCode::Forbidden, message));
            }
            self.caller.authorize(Permission::Role { role, project })?;
            require_editable(&*services.projects, project).await?;
            // They inherit the wider `share`.
            let heirs = if shares_more { dependents(&*services.projects, project).await? } else { Vec::new() };
            if let Some(heir) = heirs.iter().find(|heir| self.caller.role(&heir.name) != Some(Role::Admin)) {
                let message =
                    format!("{} would share more too, which needs the role admin on it", self.name_of(&heir.name));
                return Err(Error::new(ErrorCode::Forbidden, message));
            }
            if self.broken.contains(project) {
                return Err(self.unparsed(project));
            }
            if !self.ledgers.contains_key(project) {
                Stored::open(manager, project).await?;
            }
        }
        Ok(())
    }

    /// Fails if a runner may still write to a moved unit, or a deployed composite hands its project's name to its children.
    pub(super) fn require_same_units(&self, intent: &MoveIntent) -> Result<(), Error> {
        let (from, to, ledger) = (&intent.from, &intent.to, &self.ledgers[&intent.from]);
        let deployed: Vec<_> = ledger.deployed().map(|(key, _)| key).filter(|key| intent.takes(key)).collect();
        deployed.iter().try_for_each(|key| ledger.require_unblocked(key))?;
        let Some(blueprint) = self.blueprints.get(from).filter(|_| !deployed.is_empty()) else { return Ok(()) };
        let ids: BTreeSet<_> = deployed.iter().filter_map(|key| key.lineage().last()).collect();
        let [here, there] = [from, to].map(|project| self.expand(project, blueprint));
        let differs = |key: &&Key| {
            let [one, other] = [&here, &there].map(|graph| {
                let (node, unit) = (graph.nodes.get(*key)?, graph.unit(key));
                Some((node.protect, unit.map(|it| (&it.args, &it.wiring, &it.definition.id))))
            });
            one != other
        };
        let changed = here.nodes.keys().chain(there.nodes.keys()).filter(differs);
        match changed.filter_map(|key| key.lineage().last()).find(|id| ids.contains(id)) {
            Some(id) => Err(refused(format!(
                "the children of {id} are made from `self.project`, and would change in {to}; have its component take the \
                 name as an arg"
            ))),
            None => Ok(()),
        }
    }
}
