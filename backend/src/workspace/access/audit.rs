//! Writing and reading the audit log.

use wirebay_library::is_id;

use super::{Access, decode, encode};
use crate::{
    Error, ErrorCode,
    model::{AuditEntry, AuditPage, AuditQuery, Caller, EVERY_PROJECT, Role},
    ports::access::AuditSelection,
};

/// In characters. Even a caller who is denied chooses the subject, so its length needs a limit.
const MAX_SUBJECT: usize = 300;

impl Access {
    /// Whether recording anything would make the workspace's first file of state.
    pub(crate) fn is_uncreated(&self) -> bool {
        self.store.is_uncreated()
    }

    pub(crate) async fn record(&self, entry: &AuditEntry) -> Result<(), Error> {
        let entry = bounded(entry);
        self.store.append(entry.project.as_deref(), &encode(&entry)).await
    }

    /// For what has happened and cannot be taken back. If the database refuses the entry, it goes to the process's log.
    pub(crate) async fn record_or_warn(&self, entry: &AuditEntry) {
        if let Err(error) = self.record(entry).await {
            tracing::warn!("the audit log lacks {}: {error}", encode(&bounded(entry)));
        }
    }

    /// The entries of the projects that `reader` has a role on. Those of no project are for an admin of all.
    pub(crate) async fn audit(&self, query: &AuditQuery, reader: &Caller) -> Result<AuditPage, Error> {
        let before = query.before.as_deref().map_or(Ok(i64::MAX), str::parse);
        let before = before.map_err(|_| Error::new(ErrorCode::Invalid, "`before` is not the `next` of a page"))?;
        let projects = match &query.project {
            Some(project) => Some(Vec::from_iter((is_id(project) && reader.sees(project)).then(|| project.clone()))),
            None if reader.sees(EVERY_PROJECT) => None,
            None => Some(reader.session().roles.into_keys().collect()),
        };
        let workspace = query.project.is_none() && reader.role(EVERY_PROJECT) == Some(Role::Admin);
        let limit = query.limit.unwrap_or(50) as usize;
        let mut rows =
            self.store.entries(&AuditSelection { projects, workspace, before, limit: limit as i64 + 1 }).await?;
        let has_more = rows.len() > limit;
        rows.truncate(limit);
        Ok(AuditPage {
            next: rows.last().filter(|_| has_more).map(|(number, _)| number.to_string()),
            entries: rows.iter().map(|(_, body)| decode("an audit entry", body)).collect::<Result<_, _>>()?,
        })
    }
}

fn bounded(entry: &AuditEntry) -> AuditEntry {
    let subject = entry.subject.as_ref().map(|subject| match subject.char_indices().nth(MAX_SUBJECT) {
        Some((end, _)) => format!("{}…", &subject[..end]),
        None => subject.clone(),
    });
    AuditEntry { project: entry.project.clone().filter(|project| is_id(project)), subject, ..entry.clone() }
}
