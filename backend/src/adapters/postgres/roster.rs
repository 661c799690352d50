//! Which servers are alive on the database.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures::StreamExt;
use serde::{Deserialize, Serialize};
use tokio::{sync::watch, time::sleep};

use super::{Database, Notification, notify};

const TOPIC: &str = "roster";

/// The verbs of an announcement: a heartbeat is sent periodically, and a greeting answers a new server at once.
const BEATS: &str = "beats";
const GREETS: &str = "greets";

const BEAT: Duration = Duration::from_secs(2);

/// Time is measured in this server's own echoed heartbeats, so no server is missed while the database is down.
const MIN_MISSED_HEARTBEATS: u64 = 5;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Roster {
    /// Each live server's [`Database::address`].
    pub live: BTreeSet<String>,
    /// This server has listened for long enough to have heard every other.
    pub complete: bool,
}

impl Roster {
    pub(crate) fn has_lost(&self, server: &str) -> bool {
        self.complete && !self.live.contains(server)
    }
}

impl Database {
    /// Announces this server, and keeps `roster` up to date. Never ends. No server is given up while its `lease` may last.
    pub(crate) async fn keep_roster(self: &Arc<Self>, lease: Duration, roster: &watch::Sender<Roster>) {
        let patience = MIN_MISSED_HEARTBEATS.max(lease.as_secs().div_ceil(BEAT.as_secs()));
        let beat = async {
            loop {
                sleep(BEAT).await;
                self.announce(BEATS).await;
            }
        };
        let listen = async {
            let mut notifications = self.subscribe(TOPIC);
            let (mut silent, mut beats) = (BTreeMap::from([(self.address().to_owned(), 0)]), 0);
            while let Some(notifications) = notifications.next().await {
                let introduce = match notifications {
                    Notification::Gap => {
                        silent.values_mut().for_each(|missed| *missed = 0);
                        true
                    }
                    Notification::Payload(told) => match told.split_once(' ') {
                        Some((server, BEATS)) if server == self.address() => {
                            beats += 1;
                            silent.retain(|it, missed| {
                                *missed += 1;
                                *missed <= patience || it == server
                            });
                            false
                        }
                        Some((server, _)) => silent.insert(server.to_owned(), 0).is_none(),
                        None => false,
                    },
                };
                let now = Roster { live: silent.keys().cloned().collect(), complete: beats >= patience };
                roster.send_if_modified(|roster| std::mem::replace(roster, now.clone()) != now);
                if introduce {
                    self.announce(GREETS).await;
                }
            }
        };
        tokio::join!(beat, listen);
    }

    /// Errors are ignored, since the next announcement replaces a lost one.
    async fn announce(&self, verb: &str) {
        if let Ok(mut connection) = self.reserve.acquire().await {
            _ = notify(&mut connection, TOPIC, &format!("{} {verb}", self.address())).await;
        }
    }
}
