//! Runs an action's script, or its call of a resource's verb. Neither changes the unit's record.

use wirebay_library::{CallDef, Map, Scope, ScriptDef, Template, Value, spell_duration};

use super::{Run, Stop, masking::conceal_map, run::State};
use crate::{
    Call, End, Report, RotatedInputs, ScriptPurpose, ScriptTask, ServerStatus, Slot, Spec, UnitRecord,
    contract::registry::ScriptPlace, support::expression::eval,
};

impl Run<'_> {
    pub(super) async fn script(&self, task: &ScriptTask, rotated: &[RotatedInputs]) -> Result<(), Stop> {
        let ScriptTask { name, script, params, purpose } = task;
        conceal_map(&self.log, params);
        let scope = self.applied_scope(rotated)?.with_files(script.files.clone()).with("params", params.clone());
        self.check_cancel()?;
        if *purpose != ScriptPurpose::Read {
            // A remote job that the server has heard from is never sent to its runner a second time.
            self.sync().await?;
        }
        let work = async {
            match &script.call {
                Some(call) => self.call_verb(call, &scope).await,
                None => self.run_in_shell(task, &scope).await,
            }
        };
        let cancelled = async {
            if *purpose == ScriptPurpose::Read { self.cancel.requested().await } else { self.cancel.killed().await }
        };
        tokio::select! {
            biased;
            ended = work => ended,
            () = cancelled => Err(Stop::Cancelled),
            () = tokio::time::sleep(script.timeout) => {
                Err(Stop::Failed(format!("`{name}` timed out after {}", spell_duration(script.timeout))))
            }
        }
    }

    pub(super) fn evaluated(&self, template: &Template, scope: &Scope, place: &str) -> Result<Value, Stop> {
        let value = eval(template, scope, place)?;
        self.log.conceal(&value);
        if value.has_unknown() { Err(Stop::Failed(format!("`{place}` is not known"))) } else { Ok(value) }
    }

    pub(super) async fn run_in_shell(&self, task: &ScriptTask, scope: &Scope) -> Result<(), Stop> {
        let ScriptDef { server, env, script, .. } = &task.script;
        let mut settings = Map::from_iter(script.iter().map(|text| ("script".to_owned(), text.as_str().into())));
        for (name, template) in [("server", server), ("env", env)] {
            if let Some(template) = template {
                settings.insert(name.to_owned(), self.evaluated(template, scope, name)?);
            }
        }
        let place = if server.is_some() { ScriptPlace::Server } else { ScriptPlace::Runner };
        let spec = Spec { settings, ..Spec::default() };
        let shell = self.resource(Slot::current(&task.name), self.engine.providers.shell(place)?, &spec.binding)?;
        match (shell.server(&spec), task.purpose) {
            (ServerStatus::Lost, ScriptPurpose::BeforeDelete) => {
                shell.log.line("it is not run, as its server is gone");
                Ok(())
            }
            (ServerStatus::Lost, _) => {
                Err(Stop::Failed(format!("its server is gone or replaced; update {} first", self.key)))
            }
            _ => Ok(shell.provider.run_script(&shell.context(&spec), spec.settings.clone()).await?),
        }
    }

    async fn call_verb(&self, call: &CallDef, scope: &Scope) -> Result<(), Stop> {
        let slot = Slot::current(&call.resource);
        let missing = || Stop::Failed(format!("{} of {} has no object; update it first", call.resource, self.key));
        let (resource, record) = self.recorded_resource(&slot)?.zip(self.recorded(&slot)).ok_or_else(missing)?;
        let (object, spec) = (record.object().ok_or_else(missing)?, resource.with_todays_secrets(&record.spec));
        conceal_map(&self.log, &spec.settings);
        let with = self.evaluated(&call.with, scope, "call.with")?.as_map().cloned().unwrap_or_default();
        let call = Call { verb: &call.verb, with: &with, settings: &spec.settings, object };
        Ok(resource.provider.call(&resource.context(&spec), call).await?)
    }

    /// Ends a job that has written no journal entry, and writes none for its failure either.
    pub(super) fn finish_unrecorded(self, ran: Result<(), Stop>) -> (Report, UnitRecord) {
        let end = match ran {
            Ok(()) => End::Done,
            Err(Stop::Cancelled) => End::Cancelled,
            Err(stop) => End::Failed(self.log.mask_error(&stop.to_string())),
        };
        self.log.close();
        let State { record, .. } = self.state.into_inner();
        (Report { end, ..Report::default() }, record)
    }
}
