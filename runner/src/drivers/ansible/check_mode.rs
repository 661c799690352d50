//! Runs Ansible's check mode for a playbook's plan and its refresh.

use wirebay_library::{Change, Map, Value, ValuePath};

use super::{
    machine_locks,
    report::Report,
    run::{self, Mode},
};
use crate::{Context, Object, Observation, Owner, ProviderError};

async fn check(cx: &Context<'_>, settings: &Map) -> Result<Report, ProviderError> {
    let _locks = machine_locks::acquire(cx, settings).await?;
    run::playbook(cx, settings, Mode::Check).await
}

fn skipped(report: &Report) -> Option<String> {
    let cause = report.guard_refusal.as_ref()?;
    Some(format!(
        "check mode is skipped, since {cause}; write `check: true` to let that happen in a plan and a refresh"
    ))
}

/// Notes on what the playbook would change. A failed check does not fail the plan, since its dependencies may not be
/// applied yet.
pub(super) async fn preview(cx: &Context<'_>, desired: &Map) -> Result<Vec<String>, ProviderError> {
    if desired.values().any(Value::has_unknown) {
        return Ok(vec!["check mode cannot run until its servers and variables are known".to_owned()]);
    }
    let report = match check(cx, desired).await {
        Ok(report) => report,
        Err(ProviderError::Cancelled) => return Err(ProviderError::Cancelled),
        Err(error) => return Ok(vec![cx.log.mask(&format!("check mode could not tell what would change: {error}"))]),
    };
    if let Some(note) = skipped(&report) {
        return Ok(vec![note]);
    }
    let changes = report.changes_by_host(|_| true);
    let mut notes: Vec<_> =
        changes.iter().map(|(host, tasks)| format!("would change on {host}: {}", tasks.join("; "))).collect();
    if notes.is_empty() {
        notes.push("check mode found no task that would change".to_owned());
    }
    notes.extend(report.warnings());
    Ok(notes)
}

/// Reports the tasks that would change each host, except those recorded as not idempotent. A recorded task that no
/// longer reports a change is taken off that list.
pub(super) async fn drift(cx: &Context<'_>, applied: &Map, object: &Object) -> Result<Observation, ProviderError> {
    let report = check(cx, applied).await.map_err(|error| match error {
        ProviderError::Failed(cause) => {
            ProviderError::Failed(format!("check mode could not look for drift (`check: false` turns it off): {cause}"))
        }
        other => other,
    })?;
    if let Some(note) = skipped(&report) {
        cx.log.line(&note);
        cx.records.note_unread(&note);
        return Ok(Observation::CannotLook);
    }
    let non_idempotent = |id: &str| object.private.children().any(|known| known.as_str() == Some(id));
    for (host, tasks) in report.changes_by_host(non_idempotent) {
        cx.log.line(&format!("not drift, since they always report a change on {host}: {}", tasks.join("; ")));
    }
    let change = |(host, tasks): (&str, Vec<&str>)| Change {
        path: ValuePath::default().field("changedTasks").field(host),
        before: Value::Null,
        after: tasks.into_iter().map(Value::from).collect(),
    };
    let changes = |id: &&Value| report.changed.iter().any(|task| id.as_str() == Some(&task.id()));
    let still: Vec<_> = object.private.children().filter(changes).cloned().collect();
    let private = if still.len() == object.private.children().count() { object.private.clone() } else { still.into() };
    let drift = report.changes_by_host(|id| !non_idempotent(id)).into_iter().map(change).collect();
    Ok(Observation::Found { object: Object { private, ..object.clone() }, owner: Owner::Unmarked, drift })
}

/// The ids of the tasks that report a change even right after a run, and so would be drift for ever. The caller must
/// still hold the machine locks.
pub(super) async fn non_idempotent_tasks(cx: &Context<'_>, applied: &Map) -> Value {
    cx.log.line("checking that the drift is gone");
    match run::playbook(cx, applied, Mode::Check).await {
        Ok(report) => report.changed.iter().map(|task| Value::from(task.id())).collect(),
        Err(error) => {
            cx.log.line(&format!("the playbook is applied, but the check after it did not finish: {error}"));
            Value::Null
        }
    }
}
