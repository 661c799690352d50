//! Adopting an object that exists, in place of a create. One that is not ours needs someone's consent.

use std::path::Path;

use serde_json::json;
use wirebay_library::{Schema, Value};

use super::{PROGRAM, Resource, Run, Stop, create::subject, resource_op::ResourceOp};
use crate::{
    Action, Claim, Effect, Entry, Event, FormerPlace, Mode, Object, Observation, Owner, Phase, Prompt, PromptKind,
    ResourceRecord, ResourceStep, Spec, Twin,
};

const OVERWRITE: &str = "`adopt` (`--adopt`) takes it over and brings it in line";

impl Resource<'_> {
    /// Takes over the object that has the wanted name and is about to be deleted, if it can be changed in place.
    pub(super) async fn adopt_offered(&self, op: &mut ResourceOp) -> Result<bool, Stop> {
        let offered = self.run.options.offered.get(&self.slot.name);
        let is_fit = |it: &&Twin| !it.record.is_in_doubt() && !self.has_left(&it.record, &op.desired);
        let Some(Twin { key, slot, record }) = offered.filter(is_fit).filter(|_| !op.step.adopted) else {
            return Ok(false);
        };
        let Observation::Found { object, drift, .. } = self.read(&record.spec, record.object()).await? else {
            return Ok(false);
        };
        let phase = Phase::Standing { object: object.clone(), drift, unverified: true };
        let diff = self.diff_from(&ResourceRecord { phase, spec: record.spec.clone() }, op).await?;
        if matches!(diff.effect, Effect::Replace { .. }) {
            return Ok(false);
        }
        self.log.line(&format!("it takes the object over from {} of {key}, which was to be deleted", slot.name));
        (op.action, op.step.adopted, op.was_read) = (Some(Action::Adopt), true, true);
        let spec = Spec { needs: op.desired.needs.clone(), retirement: None, ..record.spec.clone() };
        // The operator releases another unit's record in the same commit.
        if key.as_str() == self.run.key && self.run.recorded(slot).is_some() {
            self.run.append(Entry::Resource(slot.clone(), Event::Released))?;
        }
        self.append(Event::Taken(Box::new(spec), object))?;
        self.note_created(true).map(|()| true)
    }

    /// Puts a retired object of this unit back into use, if it is the one that is wanted.
    pub(super) async fn reuse_retired(&self, op: &mut ResourceOp) -> Result<bool, Stop> {
        let desired = &op.desired;
        let candidates: Vec<_> = {
            let state = self.run.state.lock();
            let alike =
                desired.identity.iter().filter_map(|identity| state.retired.get(identity.text.as_str()?)).flatten();
            let alike = alike.filter_map(|slot| state.record.resources.get_key_value(slot));
            let namesakes = state.record.named(&self.slot.name).filter(|(slot, _)| slot.is_retired());
            // A create that failed may have written over the old object, which is then half made too.
            let is_overwritten = |old: &ResourceRecord| {
                let mut tainted = state.record.named(&self.slot.name).map(|(_, it)| it).filter(|it| it.spec.tainted);
                !old.spec.tainted && old.id().is_some() && tainted.any(|it| it.id() == old.id())
            };
            let fits = |old: &ResourceRecord| {
                let is_back = matches!(old.left_on(), Some(FormerPlace::Runner { .. }));
                old.spec.resource_type == desired.resource_type
                    && self.run.is_here(old)
                    && (old.identity().is_some() || !is_overwritten(old))
                    && (is_back || old.spec.identity == desired.identity)
                    && !(old.left_on().is_some() && self.has_left(old, desired))
            };
            alike.chain(namesakes).filter(|(_, old)| fits(old)).map(|(slot, _)| slot.clone()).collect()
        };
        for slot in candidates {
            let Some(old) = self.run.recorded_resource(&slot)? else { continue };
            if old.record().is_some_and(|record| record.is_in_doubt()) {
                old.read_into_record().await?;
            }
            let Some(record) = old.record().filter(|record| !record.is_in_doubt()) else { continue };
            // One that stands in the very place that is wanted comes back even if only to be replaced.
            if record.identity().is_some()
                || !matches!(old.diff_from(&record, op).await?.effect, Effect::Replace { .. })
            {
                if slot.name != self.slot.name {
                    op.step.notes.push(format!("it takes the object over from {}", slot.name));
                }
                op.action.get_or_insert(Action::Move);
                op.was_read = false;
                self.run.append(Entry::Moved { from: slot, to: self.slot.clone() })?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) async fn adopt(
        &self,
        object: Object,
        owner: Owner,
        claim: Claim,
        op: &mut ResourceOp,
    ) -> Result<(), Stop> {
        let options = self.run.options;
        let subject = describe_object(subject(op.desired.identity.as_ref()), &object);
        let is_tainted = matches!(claim, Claim::Leaving { tainted: true, .. } | Claim::Held { tainted: true, .. });
        let needs_consent = !matches!(claim, Claim::Leaving { .. }) && owner != Owner::Parent;
        let (allowed, found, remedy) = match (claim, owner) {
            (Claim::Pending(other), _) => return Err(self.wait_for(&other, op)),
            (Claim::Leaving { holder: other, .. }, _) => {
                (true, format!("{subject} belongs to {other}, which is going"), "")
            }
            (Claim::Held { holder: other, .. }, _) => {
                (options.adopt, format!("{subject} belongs to {other}"), "`adopt` (`--adopt`) moves it here")
            }
            (_, Owner::Parent) => {
                (true, format!("{subject} is there already, as a part of what this instance holds"), "")
            }
            // A service that is slow to show a new object, or a plugin that tries twice.
            (_, Owner::Us) if op.collision.is_some() => (true, format!("{subject} was made by an earlier try"), ""),
            (_, Owner::Us) => (
                options.recover || options.adopt,
                format!(
                    "{subject} bears our mark and has no record, as after a lost state, in a fresh clone, or once retained"
                ),
                "`recover` (`--recover`) takes it back, with new keys and generated secrets; `state import` of a backup keeps those",
            ),
            (_, Owner::Another) => (
                options.adopt,
                format!("{subject} already exists, and belongs to another project or instance"),
                OVERWRITE,
            ),
            (_, Owner::Bare | Owner::Unmarked) => {
                (options.adopt, format!("{subject} already exists and is not ours"), OVERWRITE)
            }
        };
        if !allowed && !self.has_consent(&found, op).await? {
            let error = format!("{found}; it was left untouched, and an update with {remedy}");
            return Err(match op.desired.plugin() {
                Some(_) => self.collide(op, Some(object.id().unwrap_or_default()), error),
                None => Stop::Failed(error),
            });
        }
        if needs_consent {
            self.run.state.lock().report.adoptions.insert(self.slot.name.clone(), self.log.mask(&subject));
        }
        op.step.notes.push(self.log.mask(&found));
        // A part may come into being with its parent, where no plan can have seen it.
        op.step.adopted = owner != Owner::Parent;
        if op.action != Some(Action::Replace) {
            op.action = Some(Action::Adopt);
        }
        op.was_read = true;
        self.append(Event::Taken(Box::new(op.desired.clone()), object))?;
        if is_tainted { self.taint() } else { Ok(()) }
    }

    /// A create may write over what the unit has made itself, and over what the operation deletes in any case.
    pub(super) async fn permit_overwrite(&self, file: &Path, op: &mut ResourceOp) -> Result<(), Stop> {
        let is_own = {
            let record = &self.run.state.lock().record;
            let own = record.resources.iter().filter(|(slot, _)| slot.is_retired() || **slot == self.slot);
            let mut specs = own.chain(&record.head.gone).map(|(_, it)| &it.spec).chain(&op.replaced);
            specs.any(|spec| spec.overwritten_file().as_deref() == Some(file))
        };
        if is_own || self.run.host.is_leaving(&op.desired, "").await {
            return Ok(());
        }
        let subject = self.log.mask(&format!("the path {}", file.display()));
        let found = format!("{subject} already exists and is not ours");
        if !self.run.options.adopt && !self.has_consent(&found, op).await? {
            return Err(Stop::Failed(format!("{found}; it was left untouched, and an update with {OVERWRITE}")));
        }
        self.run.state.lock().report.adoptions.insert(self.slot.name.clone(), subject);
        op.step.notes.push(found);
        op.action = op.action.filter(|it| *it == Action::Replace).or(Some(Action::Adopt));
        Ok(())
    }

    async fn has_consent(&self, found: &str, op: &mut ResourceOp) -> Result<bool, Stop> {
        let consequence =
            format!("Found: {found}. It would be overwritten where it differs, and deleted by a destroy.");
        let consent = self.run.ask_to_adopt(&self.slot.name, consequence).await?;
        if consent == Consent::ToBeAsked {
            op.step.possible = true;
            op.step.notes.push("you will be asked first".to_owned());
        }
        Ok(consent != Consent::Refused)
    }
}

#[derive(PartialEq, Eq)]
enum Consent {
    Given,
    /// Only in a preview.
    ToBeAsked,
    Refused,
}

impl Run<'_> {
    /// The first plan over a state that someone has deployed changes nothing, unless someone says yes.
    pub(super) async fn adopt_state(
        &self,
        state_name: &str,
        steps: &[ResourceStep],
        is_deployed: bool,
    ) -> Result<(), Stop> {
        const NAMED: usize = 5;
        // An update with no change only marks values as sensitive.
        let is_idle = |it: &ResourceStep| it.action == Action::Update && it.changes.is_empty();
        let changes: Vec<_> = steps.iter().filter(|it| !is_idle(it)).collect();
        let mut effect = if changes.is_empty() { "changes no resource in it" } else { "changes only what is listed" };
        if is_deployed && !changes.is_empty() && !self.options.adopt {
            let mut fates: Vec<_> =
                changes.iter().take(NAMED).map(|it| format!("{} would be {}", it.name, it.action.past())).collect();
            fates.extend((changes.len() > NAMED).then(|| format!("and {} more", changes.len() - NAMED)));
            let found = format!("the first plan over {state_name} is not empty: {}", fates.join(", "));
            match self.ask_to_adopt(PROGRAM, format!("Found: {found}.")).await? {
                Consent::Given => {}
                Consent::ToBeAsked => effect = "asks before it changes what is listed",
                Consent::Refused => {
                    steps.iter().filter(|_| self.mode != Mode::Apply).for_each(|step| self.step(step.clone()));
                    return Err(Stop::Failed(format!(
                        "{found}. Nothing was changed. Give it the values that it was deployed with, or update with \
                         `adopt` (`--adopt`) to make these changes"
                    )));
                }
            }
        }
        self.state.lock().report.notes.push(format!("{} takes over {state_name}, and {effect}.", self.key));
        Ok(())
    }

    async fn ask_to_adopt(&self, name: &str, consequence: String) -> Result<Consent, Stop> {
        let prompt = Prompt {
            name: format!("adopt.{name}"),
            kind: PromptKind::Confirm,
            message: format!("Take over {name} of {}?", self.key),
            description: Some(consequence),
            schema: Schema::new(json!({"type": "boolean"}))?,
            default: Some(false.into()),
            choices: Vec::new(),
        };
        Ok(match self.host.ask(prompt).await?.and_then(|answer| answer.as_bool()) {
            Some(true) => Consent::Given,
            None if self.options.ask && self.mode != Mode::Apply => Consent::ToBeAsked,
            _ => Consent::Refused,
        })
    }
}

/// The subject, with the id or the one result of the object that was found, unless that is secret or said already.
pub(super) fn describe_object(subject: &str, object: &Object) -> String {
    const LONGEST: usize = 200;
    let only = object.results.values().next().filter(|_| object.results.len() == 1);
    let name = object.results.get("id").or(only).filter(|it| !it.is_secret()).and_then(Value::as_str);
    match name.and_then(|name| name.lines().next()).filter(|name| name.len() <= LONGEST && !subject.contains(name)) {
        Some(name) => format!("{subject} ({name})"),
        None => subject.to_owned(),
    }
}
