//! Bounds the writes that one provider gets at once.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::sync::watch;
use wirebay_library::{Digest, Hasher};

use crate::PluginBinding;

/// By project, plugin and configuration. A queue outlasts its provider's process, so a crash fails no write that waits.
#[derive(Default)]
pub(super) struct WriteLimits(Mutex<HashMap<Digest, Weak<Queue>>>);

#[derive(Default)]
struct Queue {
    /// Held by the write that is next. The lock is fair.
    head: tokio::sync::Mutex<()>,
    /// The limit of each write in flight. They differ where providers are configured alike but for `parallelism`.
    running: watch::Sender<Vec<usize>>,
}

/// A write counts as in flight until this is dropped.
pub(super) struct Permit {
    queue: Arc<Queue>,
    limit: usize,
}

impl WriteLimits {
    /// Waits until the write would exceed neither its own limit nor that of one in flight. `None` if it has no limit.
    pub(super) async fn acquire(&self, project: &str, binding: &PluginBinding) -> Option<Permit> {
        let limit = binding.parallelism.filter(|count| *count > 0).or_else(|| binding.address.default_parallelism())?;
        let queue = self.queue(project, binding);
        {
            let _head = queue.head.lock().await;
            let has_room = |running: &Vec<usize>| running.iter().chain([&limit]).all(|limit| running.len() < *limit);
            queue.running.subscribe().wait_for(has_room).await.ok()?;
            queue.running.send_modify(|running| running.push(limit));
        }
        Some(Permit { queue, limit })
    }

    fn queue(&self, project: &str, binding: &PluginBinding) -> Arc<Queue> {
        let key = Hasher::default()
            .bytes(project)
            .bytes(binding.address.to_string())
            .value(&binding.provider.revealed())
            .finish();
        let mut queues = self.0.lock();
        queues.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let queue = Arc::default();
            queues.retain(|_, queue| queue.strong_count() > 0);
            queues.insert(key, Arc::downgrade(&queue));
            queue
        })
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.queue.running.send_modify(|running| {
            if let Some(at) = running.iter().position(|limit| *limit == self.limit) {
                running.swap_remove(at);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use serde_json::json;

    use super::*;

    /// The permits that can be had at once, of 50 that are asked for.
    fn admitted(limits: &WriteLimits, plugin: &str, host: &str, parallelism: Option<usize>) -> Vec<Option<Permit>> {
        let binding =
            PluginBinding { parallelism, ..PluginBinding::new(plugin.parse().unwrap(), json!({"host": host}).into()) };
        (0..50).map_while(|_| limits.acquire("p", &binding).now_or_never()).collect()
    }

    #[test]
    fn each_provider_gets_ten_writes_at_once_unless_it_is_local_or_says_otherwise() {
        let limits = WriteLimits::default();
        let mut first = admitted(&limits, "acme/cloud", "a", None);
        assert_eq!((first.len(), admitted(&limits, "acme/cloud", "b", None).len()), (10, 10));
        first.truncate(7);
        assert_eq!(admitted(&limits, "acme/cloud", "a", None).len(), 3);
        assert_eq!(admitted(&limits, "acme/cloud", "c", Some(25)).len(), 25);
        assert_eq!([None, Some(2)].map(|it| admitted(&limits, "hashicorp/random", "", it).len()), [50, 2]);
    }

    #[test]
    fn of_two_limits_on_one_provider_the_lower_holds_while_its_writes_are_in_flight() {
        let limits = WriteLimits::default();
        let strict = admitted(&limits, "acme/cloud", "a", Some(1));
        assert_eq!((strict.len(), admitted(&limits, "acme/cloud", "a", None).len()), (1, 0));
        drop(strict);
        assert_eq!(admitted(&limits, "acme/cloud", "a", None).len(), 10);
    }
}
