//! Refuses an operation or a plan that needs a runner which is kept to other projects.

use crate::{
    Error, ErrorCode,
    executor::RunInput,
    ledger::Ledger,
    model::{RunnerGrant, Token},
    ports::access::AccessStore,
};

/// The refusal names none of the runner's projects. The runner's connection holds to its token as well.
pub(super) async fn require_runners(access: &dyn AccessStore, input: &RunInput, ledger: &Ledger) -> Result<(), Error> {
    let RunInput { runner, declared, selection, owner_scope, .. } = input;
    let updated = selection.update.keys.iter().chain(&selection.deferred);
    let declared = updated.filter_map(|key| Some((key, &declared.graph.nodes.get(key)?.runner)));
    let read_or_deleted = selection.destroy.keys.iter().chain(&selection.refresh.keys).chain(&selection.remove);
    let recorded = read_or_deleted
        .chain(selection.action.as_ref().map(|action| &action.key))
        .filter(|key| ledger.is_deployed(key));
    let recorded = recorded.filter_map(|key| Some((key, &ledger.record(key)?.resolved()?.runner)));
    let remote: Vec<_> =
        declared.chain(recorded).filter_map(|(key, named)| Some((key, runner.place(named.as_deref())?))).collect();
    if remote.is_empty() {
        return Ok(());
    }
    let grants: Vec<RunnerGrant> = access.all_tokens().await?.iter().filter_map(Token::runner_grant).collect();
    let project = &owner_scope.project;
    for (key, runner) in remote {
        let of_runner = || grants.iter().filter(|grant| grant.name == runner);
        if of_runner().next().is_some() && !of_runner().any(|grant| grant.serves(project)) {
            let message = format!(
                "{key} needs the runner `{runner}`, which does not serve {project}; give it another runner, or have an \
                 admin make that one's token with `--project {project}`"
            );
            return Err(Error::new(ErrorCode::Refused, message));
        }
    }
    Ok(())
}
