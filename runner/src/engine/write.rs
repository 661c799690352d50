//! The calls that change an object: each is reserved, intended, made and recorded.

use wirebay_library::{Key, Map, ReplaceOrder, Value};

use super::{Resource, Stop, resource_op::ResourceOp};
use crate::{
    Collision, Event, Failure, Mode, Object, ObjectKind, Observation, Owner, Prior, Progress, ProviderError,
    Reservation, ResourceRecord, Spec, Twin, Wait,
};

/// Ends a reservation when it is dropped.
struct Reserved<'a> {
    resource: &'a Resource<'a>,
    twins: Vec<Twin>,
    lost: Vec<Key>,
}

impl Drop for Reserved<'_> {
    fn drop(&mut self) {
        self.resource.run.host.unreserve(self.resource.slot.clone(), std::mem::take(&mut self.lost));
    }
}

impl Resource<'_> {
    /// Reserves a write. Only a plugin's objects need that: any other has an identity, which a claim guards.
    async fn reserve(&self, spec: &Spec, is_delete: bool) -> Result<Option<Reserved<'_>>, Stop> {
        if !(is_delete || self.run.options.reserve_writes) || spec.plugin().is_none() {
            return Ok(None);
        }
        let mut reserved = Reserved { resource: self, twins: Vec::new(), lost: Vec::new() };
        let reservation = Reservation { slot: self.slot.clone(), spec: spec.clone(), is_delete };
        reserved.twins = self.run.unless_cancelled(async { Ok(self.run.host.reserve(reservation).await) }).await?;
        Ok(Some(reserved))
    }

    /// Stops a resource whose name is taken. In an apply it waits, and the operator fails it unless the holder is about to go.
    /// There is no `cause` where another record's claim is in the way.
    pub(super) fn collide(&self, op: &ResourceOp, cause: Option<&str>, error: String) -> Stop {
        if self.run.mode != Mode::Apply {
            return Stop::Failed(error);
        }
        Stop::Waiting(Wait::Name(Box::new(Collision {
            resource: self.slot.name.clone(),
            wanted: op.desired.clone(),
            cause: self.log.mask(cause.unwrap_or_default()),
            is_claimed: cause.is_none(),
            error: self.log.mask_error(&error),
            keeps_old_half: op.order == Some(ReplaceOrder::CreateFirst),
            held_by: None,
        })))
    }

    /// Turns an error into a stop. In an apply, a resource waits for what another object holds.
    pub(super) fn stop_or_wait(&self, wanted: &Spec, error: ProviderError) -> Stop {
        match error {
            ProviderError::Held { mark, cause } if self.run.mode == Mode::Apply => {
                Stop::Waiting(Wait::Name(Box::new(Collision {
                    resource: self.slot.name.clone(),
                    wanted: wanted.clone(),
                    cause: self.log.mask(&cause),
                    is_claimed: false,
                    error: self.log.mask_error(&cause),
                    keeps_old_half: true,
                    held_by: Some(mark),
                })))
            }
            error => self.stop_for(error),
        }
    }

    /// Has the provider create the object, or bring `prior` in line. A preview takes `planned` for the results.
    /// `None` if a create found its object there already, which is then to be looked for again.
    pub(super) async fn write(
        &self,
        op: &mut ResourceOp,
        prior: Option<Prior<'_>>,
        planned: Map,
    ) -> Result<Option<Map>, Stop> {
        let reserved = self.reserve(&op.desired, false).await?;
        if let Some(reserved) = reserved.as_ref().filter(|it| prior.is_none() && !it.twins.is_empty()) {
            op.desired.imported = Box::pin(self.would_overwrite_any(&op.desired, &reserved.twins)).await?;
        }
        let desired = &op.desired;
        let spec = || Box::new(desired.clone());
        let outside = self.provider.nature() != ObjectKind::Recorded;
        let before = self.read_record(|record| Box::new(record.phase.clone()));
        match prior {
            _ if !outside => self.run.check_cancel()?,
            Some(_) => self.intend(Event::IntendUpdate(spec())).await?,
            None => self.intend(Event::IntendCreate(spec())).await?,
        }
        let written = match self.run.mode {
            Mode::Apply if desired.has_unknown() => {
                Err(ProviderError::NotStarted("one of its settings is not known".to_owned()).into())
            }
            Mode::Apply => self.provider.reconcile(&self.context(desired), &desired.settings, prior).await,
            Mode::Preview | Mode::Preflight => {
                let is_generated = |it: &Value| it.has_unknown() && (!outside || it.is_secret());
                if prior.is_none() && (!outside || desired.plugin().is_some()) && planned.values().any(is_generated) {
                    self.run.state.lock().report.generated.insert(self.slot.name.clone());
                }
                Ok(Object { results: planned, ..Object::default() })
            }
        };
        self.run.host.progress(Progress::Message(None));
        let Failure { error, partial } = match written {
            Ok(object) => {
                let results = object.results.clone();
                self.append(if outside { Event::Written(object) } else { Event::Recorded(spec(), object) })?;
                return Ok(Some(results));
            }
            Err(failure) if !outside => return Err(self.stop_for(failure.error)),
            Err(failure) => failure,
        };
        let made_nothing = partial.is_none();
        let is_cut_off = error == ProviderError::Cancelled && made_nothing;
        partial.map_or(Ok(()), |object| self.append(Event::Partial(*object)))?;
        match error {
            ProviderError::Exists(cause) if prior.is_none() && made_nothing => {
                // With the intent left in doubt, the next run would take someone else's object for ours.
                op.collision = Some(cause);
                return self.append(Event::Gone).map(|()| None);
            }
            ProviderError::Exists(cause) if prior.is_some() => {
                return Err(self.collide(op, Some(&cause), cause.clone()));
            }
            ProviderError::NotStarted(_) => self.append(Event::NotStarted(before))?,
            ProviderError::Held { .. } if prior.is_some() => self.append(Event::NotStarted(before))?,
            _ if prior.is_some() || is_cut_off || self.provider.can_verify() => {}
            _ if made_nothing => Box::pin(self.read_after_failure(&op.desired)).await?,
            _ => self.taint()?,
        }
        Err(self.stop_or_wait(&op.desired, error))
    }

    /// Only what is there straight after a failed create is its doing. What appears later may be someone's own.
    async fn read_after_failure(&self, desired: &Spec) -> Result<(), Stop> {
        match self.read(desired, None).await {
            Ok(Observation::Gone | Observation::Found { owner: Owner::Another | Owner::Bare, .. }) => {
                self.append(Event::Gone)
            }
            Ok(Observation::Found { object, .. }) => self.append(Event::Partial(object)).and_then(|()| self.taint()),
            // The object that is found later may be the recorded one, which the wrong account had read as gone.
            Err(_) if !self.run.state.lock().record.head.gone.contains_key(&self.slot) => self.taint(),
            Ok(Observation::CannotLook) | Err(_) => Ok(()),
        }
    }

    /// Another record's object, under other provider settings, may be in the very place where this one is about to be made.
    async fn would_overwrite_any(&self, desired: &Spec, twins: &[Twin]) -> Result<bool, Stop> {
        for twin in twins.iter().filter(|twin| !twin.record.spec.binding.shares_provider_with(&desired.binding)) {
            match self.read(desired, twin.record.object()).await {
                Ok(Observation::Found { .. }) => return Ok(true),
                Ok(_) | Err(Stop::Unanswered(_)) => {}
                Err(stop) => return Err(stop),
            }
        }
        Ok(false)
    }

    /// Deletes the recorded object, or lets go of it if it is retained. If it is left standing because a record in use
    /// stands for it too, a note says so.
    pub(super) async fn delete(&self) -> Result<Option<String>, Stop> {
        let Some(record) = self.record() else { return Ok(None) };
        if self.guard(&record).retain {
            return self.append(Event::Released).map(|()| None);
        }
        if matches!(self.provider.nature(), ObjectKind::Recorded) {
            return self.append(Event::Deleted).map(|()| None);
        }
        let today = self.with_todays_secrets(&record.spec);
        let mut reserved = self.reserve(&record.spec, true).await?;
        for twin in reserved.iter().flat_map(|it| &it.twins) {
            if Box::pin(self.is_object_of(&record, &today, twin)).await? {
                let note =
                    format!("it is left standing, since it is the object of {} of {} too", twin.slot.name, twin.key);
                self.log.line(&note);
                if twin.key.as_str() == self.run.key && twin.slot.name == self.slot.name {
                    let (name, key) = (&self.slot.name, self.run.key);
                    self.run.state.lock().report.notes.push(format!(
                        "The create of {name} of {key} wrote over its old object, which may keep what that does not set. \
                         `replace: delete-first` makes a new one."
                    ));
                }
                return self.append(Event::Released).map(|()| Some(note));
            }
        }
        self.run.check_cancel()?;
        if self.provider.nature() != ObjectKind::Check {
            self.run.note_recreated(&self.slot)?;
        }
        self.intend(Event::IntendDelete).await?;
        if self.run.mode == Mode::Apply {
            if let Err(error) = self.provider.delete(&self.context(&today), &today.settings, record.object()).await {
                if let ProviderError::NotStarted(_) = error {
                    self.append(Event::NotStarted(Some(Box::new(record.phase))))?;
                }
                return Err(self.stop_for(error));
            }
            if let Some(Reserved { twins, lost, .. }) = &mut reserved {
                for twin in twins {
                    let is_there = matches!(self.read_twin(twin).await, Ok(Observation::Found { .. }));
                    lost.extend((!is_there).then(|| twin.key.clone()));
                }
            }
        }
        self.append(Event::Deleted).map(|()| None)
    }

    async fn read_twin(&self, Twin { record, .. }: &Twin) -> Result<Observation, Stop> {
        let ResourceRecord { spec, .. } = record;
        let twin = self.run.resource(self.slot.clone(), &spec.resource_type, &spec.binding)?;
        twin.call(twin.provider.read(&twin.context(spec), &spec.settings, record.object())).await
    }

    async fn is_object_of(&self, record: &ResourceRecord, today: &Spec, twin: &Twin) -> Result<bool, Stop> {
        let Some(object) = record.object() else { return Ok(false) };
        self.call(self.provider.is_same_object(&self.context(today), &today.settings, object, &twin.record)).await
    }
}
