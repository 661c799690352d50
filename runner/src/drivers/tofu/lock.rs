//! Telling a lock that a killed run of ours left on a module's own backend from anyone else's.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::events::Diagnostic;

/// How long the tool may take to ask for the lock, where nothing showed that it had it.
const START_UP: SignedDuration = SignedDuration::from_secs(15);

/// One run of `apply`. The tool picks a lock's id and tells nobody, so a lock is known by where and when it was made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Attempt {
    host: String,
    began: Timestamp,
    /// When it first showed that it had the lock.
    pub held: Option<Timestamp>,
}

#[derive(Debug)]
pub(super) struct Lock {
    pub id: String,
    /// `USER@HOST`
    pub who: String,
    pub created: String,
    operation: String,
}

impl Attempt {
    pub(super) fn now() -> Attempt {
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_owned();
        Attempt { host, began: Timestamp::now(), held: None }
    }

    pub(super) fn made(&self, lock: &Lock) -> bool {
        let span = self.began..=self.held.unwrap_or(self.began + START_UP);
        let created = Timestamp::strptime("%F %T%.f %z", lock.created.trim_end_matches(" UTC"));
        lock.operation == "OperationTypeApply"
            && lock.who.rsplit_once('@').is_some_and(|(_, host)| host == self.host)
            && created.is_ok_and(|created| span.contains(&created))
    }
}

impl Lock {
    /// The lock that kept the tool out.
    pub(super) fn named_in(error: &Diagnostic) -> Option<Lock> {
        let (_, info) = error.detail.split_once("Lock Info:").filter(|_| error.summary.contains("acquiring"))?;
        let field = |name| info.lines().find_map(|line| line.trim().strip_prefix(name)).map(|it| it.trim().to_owned());
        Some(Lock {
            id: field("ID:")?,
            who: field("Who:")?,
            created: field("Created:")?,
            operation: field("Operation:")?,
        })
    }
}
