//! Writes a step: the blueprint, and the secrets that follow its instances.

use std::{collections::BTreeSet, sync::Arc};

use indexmap::IndexMap;
use wirebay_library::{Blueprint, Graph, Instance, Key, Library, is_id};

use super::{
    TRIES, Written,
    environments::{SecretMoves, follow_moves, with_all_secrets},
    identities::{Identities, IdentityLookup},
    keeps_changing,
    rebase::Rebase,
    records_and_secrets::{Holdings, Move, moved},
    resolve::{Resolved, Resolver, Writes},
    rules,
    step::{Step, Undone},
};
use crate::{
    Error, ErrorCode, Services,
    ledger::Ledger,
    model::{EditRequest, EditResult, Rename},
    ports::{
        project::{BlueprintChange, ChangedBlueprint, InstanceEdit},
        secret::{ProjectSecrets, SecretChanges},
    },
    project::{ProjectOperator, snapshot::ProjectSnapshot},
    util::files::blocking,
};

/// What a step is worked out against.
#[derive(Clone)]
pub(super) struct EditBase {
    pub blueprint: Arc<Blueprint>,
    pub library: Arc<Library>,
    graph: Arc<Graph>,
    ledger: Arc<Ledger>,
    running: Vec<Key>,
    pub secrets: Result<Arc<ProjectSecrets>, Error>,
}

impl EditBase {
    /// Of a project in which no operation runs.
    pub(super) fn at_rest(snapshot: ProjectSnapshot) -> Result<EditBase, Error> {
        Ok(EditBase {
            running: Vec::new(),
            ledger: snapshot.stored.ledger.clone(),
            secrets: snapshot.require_secrets().and(snapshot.secrets),
            blueprint: snapshot.blueprint?,
            library: snapshot.library,
            graph: snapshot.graph,
        })
    }

    pub(super) fn holdings(&self) -> Holdings<'_> {
        Holdings::new(&self.graph, &self.ledger, &self.running, self.secrets.as_deref().ok())
    }
}

impl ProjectOperator {
    pub async fn make_edit(&self, request: EditRequest) -> Result<Written<EditResult>, Error> {
        if !is_id(&request.id) {
            return Err(Error::new(ErrorCode::Invalid, "an edit's `id` must be 1 to 64 of A-Z a-z 0-9 _ -"));
        }
        let id = request.id.clone();
        let (step, turn) = (Step::try_from(request)?, self.editing.lock().await);
        if let Some(result) = self.edit_history.lock().answer_to(&id) {
            return Ok(Written { saved: result, touched: Vec::new() });
        }
        let made = self.take_step(step).await?;
        self.edit_history.lock().note_answer(&id, &made.saved);
        drop(turn);
        self.catch_up().await;
        Ok(made)
    }

    /// The caller holds `editing`.
    pub(in crate::project) async fn take_step(&self, step: Step) -> Result<Written<EditResult>, Error> {
        let mut coming_back = Vec::new();
        let made = self.write_step(&Arc::new(step), &mut coming_back).await;
        if !coming_back.is_empty()
            && let Err(error) = self.bring_back(&coming_back).await
        {
            let ids: Vec<_> = coming_back.iter().map(|(_, id)| id.as_str()).collect();
            tracing::warn!(project = self.name, "the secrets of {} stay set aside: {error}", ids.join(", "));
        }
        made
    }

    /// Without `has_holdings`, records and secrets are not read.
    pub(super) async fn standing(&self, has_holdings: bool) -> Result<EditBase, Error> {
        if !has_holdings {
            let (blueprint, library) = self.editor().load().await?;
            let (graph, ledger, running, secrets) = Default::default();
            return Ok(EditBase { blueprint, library, graph, ledger, running, secrets: Ok(secrets) });
        }
        let base = EditBase::at_rest(self.sync().await?)?;
        let live = self.live.lock();
        Ok(EditBase {
            running: live
                .projection
                .running()
                .filter(|it| it.holds_units())
                .flat_map(|it| it.units.keys().cloned())
                .collect(),
            // While an operation of our own runs, state is behind.
            ledger: if live.is_own() { live.view.ledger.clone() } else { base.ledger.clone() },
            ..base
        })
    }

    /// Starts again if another process or an editor writes first. `coming_back` is left with the former and present ids of those whose secrets are to be brought back.
    async fn write_step(
        &self,
        step: &Arc<Step>,
        coming_back: &mut Vec<(String, String)>,
    ) -> Result<Written<EditResult>, Error> {
        for _ in 0..TRIES {
            let standing = self.standing(step.adds_or_moves()).await?;
            let before = Arc::new(self.identities_of(&standing.blueprint));
            let Writes { mut change, secrets, ids, returned, restored } =
                match self.resolve(step, &standing, &before).await? {
                    Resolved::Write(writes) => *writes,
                    Resolved::InTheWay(id) => {
                        self.move_secrets(&standing, &Holdings::set_aside(&id)).await?;
                        coming_back.push((id.to_string(), id.to_string()));
                        continue;
                    }
                };
            let (projects, old) = (&*self.services.projects, &standing.blueprint);
            rules::check_shared(projects, &self.name, old, &change.edits, &standing.library).await?;
            let mut moving = follow_moves(self, &step.moves, &mut change).await?;
            moving.push(SecretMoves { project: self.name.clone(), before: standing.secrets.clone(), changes: secrets });
            let write = self.services.projects.change(&self.name, &standing.blueprint.revision, change.clone());
            let changed = match with_all_secrets(&self.services, moving, write).await {
                Err(error) if error.code == ErrorCode::StaleEdit => continue,
                changed => changed?,
            };
            let mut bare = BTreeSet::new();
            if step.adds_or_moves() {
                let (mut history, holdings) = (self.edit_history.lock(), standing.holdings());
                if let Some((from, to)) = change.renamed.clone() {
                    history.note_rename(holdings.ledger, Rename { from, to });
                }
                for said in step.changes.instances.keys().filter(|id| step.adds(id)) {
                    let (id, had) = (ids.get(said).unwrap_or(said), step.identities.get(said));
                    // One that is back under its id still has its serial there.
                    let is_back = had.is_none() && returned.get(said) == Some(said);
                    if !is_back && !standing.blueprint.instances.contains_key(id) {
                        history.identities.note_added(&standing.blueprint, id, had);
                    }
                }
                history.note_returns(holdings.ledger, &returned);
                history.note_removals((&standing.blueprint, &change.edits, &changed), &holdings, step);
                bare.extend(removed(&change).filter(|id| holdings.secrets.is_some() && !holdings.belong_to(id)));
                *coming_back =
                    restored.into_iter().filter(|(was, id)| holdings.bring_back(was, id).is_some()).collect();
            }
            let (step, after) = (step.clone(), self.identities_of(&changed.blueprint));
            return blocking(move || {
                let (old, new) = (&standing.blueprint, &changed.blueprint);
                let undone = Undone { bare, ..Undone::of(&changed) };
                let back = (old.revision != new.revision)
                    .then(|| Step::back(old, new, &change, &step, undone, [&before, &after]));
                let typed = |it: &Instance| (it.id.clone(), standing.library.typed(it));
                let instances: IndexMap<_, _> = change.edits.iter().filter_map(rules::outcome).map(typed).collect();
                let result = EditResult {
                    identities: after.of(new, |id| instances.contains_key(id)),
                    instances,
                    removed: removed(&change).collect(),
                    annotations: change.annotations.clone(),
                    ids,
                    undo: back.and_then(|it| serde_json::to_string(&it).ok()),
                };
                Ok(Written { saved: result, touched: summary(old, &change) })
            })
            .await;
        }
        Err(keeps_changing(&self.name))
    }

    async fn resolve(
        &self,
        step: &Arc<Step>,
        standing: &EditBase,
        identities: &Arc<Identities>,
    ) -> Result<Resolved, Error> {
        let (renames, removals) = {
            let history = self.edit_history.lock();
            let removals =
                history.removals(&standing.ledger).into_iter().rev().map(|(_, it)| (it.instance.id.clone(), it));
            (history.renames.clone(), removals.collect())
        };
        let (step, standing, backend, name) =
            (step.clone(), standing.clone(), self.services.library.clone(), self.name.clone());
        let identities = identities.clone();
        blocking(move || {
            let (old, library, holdings) = (&*standing.blueprint, &*standing.library, &standing.holdings());
            let mut displaced = identities.displaced(old, &step.identities);
            // An undo works on any server, and its versions are out of date after each later edit. Its merge guards it.
            displaced.retain(|id, now| !(step.adds(id) || step.undoes.is_some() && *now == IdentityLookup::Unknown));
            let (displaced, removals) = (&displaced, &removals);
            Resolver {
                rebase: Rebase { old, library, holdings, renames: &renames, removals, displaced, step: &step },
                secrets_fault: standing.secrets.as_ref().err(),
                expand: &|blueprint| backend.evaluate(&name, blueprint, library),
            }
            .run()
        })
        .await
    }

    /// Moves those that are set and those that are generated.
    async fn move_secrets(&self, standing: &EditBase, step: &Move) -> Result<(), Error> {
        let generated: Vec<_> =
            standing.ledger.generated_keys().filter_map(|key| Some((key.clone(), moved(key, step)?))).collect();
        if !generated.is_empty() {
            self.write_stored(|ledger| {
                generated.iter().cloned().for_each(|(old, new)| ledger.move_generated(old, new))
            })
            .await?;
            self.live.lock().recompute_all_states();
        }
        let mut changes = SecretChanges::new();
        for (key, named) in standing.secrets.iter().flat_map(|it| it.iter()) {
            let Some(new) = moved(key, step) else { continue };
            changes.insert(key.clone(), named.keys().map(|name| (name.clone(), None)).collect());
            changes
                .insert(new, named.iter().map(|(name, it)| (name.clone(), it.as_str().map(str::to_owned))).collect());
        }
        if changes.is_empty() { Ok(()) } else { self.services.secrets.set(&self.name, changes).await }
    }

    async fn bring_back(&self, ids: &[(String, String)]) -> Result<(), Error> {
        let standing = self.standing(true).await?;
        let moves: Vec<_> = {
            let holdings = standing.holdings();
            ids.iter().filter_map(|(was, id)| holdings.bring_back(was, id)).collect()
        };
        for step in moves {
            self.move_secrets(&standing, &step).await?;
        }
        Ok(())
    }
}

/// A secret is under both keys while the blueprint is written, so that a crash loses none.
pub(super) async fn with_secrets(
    services: &Services,
    SecretMoves { project, before, changes }: SecretMoves,
    write: impl Future<Output = Result<ChangedBlueprint, Error>>,
) -> Result<ChangedBlueprint, Error> {
    if changes.is_empty() {
        return write.await;
    }
    let before = before?;
    let (mut copies, mut restoring) = (changes.clone(), changes.clone());
    copies.values_mut().for_each(|named| named.retain(|_, value| value.is_some()));
    for (key, named) in &mut restoring {
        let was = |name: &String| Some(before.get(key)?.get(name)?.as_str()?.to_owned());
        named.iter_mut().for_each(|(name, value)| *value = was(name));
    }
    services.secrets.set(&project, copies).await?;
    let written = write.await;
    if let Err(error) = services.secrets.set(&project, if written.is_ok() { changes } else { restoring }).await {
        tracing::warn!(project, "a copy of a secret stays under an id that is not in use: {error}");
    }
    written
}

pub(super) fn removed(change: &BlueprintChange) -> impl Iterator<Item = String> {
    change.edits.iter().filter_map(|edit| if let InstanceEdit::Remove { id } = edit { Some(id.clone()) } else { None })
}

fn summary(old: &Blueprint, change: &BlueprintChange) -> Vec<String> {
    let instances = change.edits.iter().filter_map(|edit| match (edit, &change.renamed) {
        (InstanceEdit::Add(new), Some((from, to))) if new.id == *to => Some(format!("{to} (was {from})")),
        (InstanceEdit::Remove { id }, Some((from, _))) if id == from => None,
        _ => rules::touched(edit),
    });
    let mut edited: Vec<_> = instances.collect();
    for ((section, was), (_, now)) in
        old.annotations.sections().into_iter().zip(change.annotations.iter().flat_map(|it| it.sections()))
    {
        let is_reworded = |id: &&String| was.get(*id).map(|it| &it.text) != now.get(*id).map(|it| &it.text);
        let ids = now.keys().chain(was.keys().filter(|id| !now.contains_key(*id)));
        edited.extend(ids.filter(is_reworded).map(|id| format!("{section}.{id}")));
    }
    edited
}
