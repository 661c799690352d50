//! Operations past and present, and their logs.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use wirebay_library::Key;

use super::ProjectOperator;
use crate::{
    Error, ErrorCode,
    model::{LogPage, LogQuery, Operation, OperationPage, PageQuery},
};

/// How often state is asked about what another process is doing, and for new lines.
const POLL: Duration = Duration::from_millis(100);
const FOLLOW: Duration = Duration::from_secs(20);

impl ProjectOperator {
    pub async fn operations(&self, query: &PageQuery) -> Result<OperationPage, Error> {
        let (state, limit, before) = (&self.services.state, query.limit.unwrap_or(20), query.before.as_deref());
        let mut page = match &query.key {
            Some(key) => state.runs(&self.name, &self.key_in_history(key).await?, limit, before).await?,
            None => state.operations(&self.name, limit, before).await?,
        };
        for operation in &mut page.operations {
            self.operation_in_memory(&operation.id).into_iter().for_each(|known| *operation = known);
        }
        page.operations.iter_mut().for_each(Operation::fill_in_effects);
        Ok(page)
    }

    /// An instance that has not run since it was renamed has its runs under its former key.
    async fn key_in_history(&self, key: &str) -> Result<String, Error> {
        let has_run = !self.services.state.runs(&self.name, key, 1, None).await?.operations.is_empty();
        let former = if has_run { None } else { self.former_key(key).await? };
        Ok(former.unwrap_or_else(|| key.to_owned()))
    }

    /// By the `movedFrom` of the instance or of a composite above it.
    async fn former_key(&self, key: &str) -> Result<Option<String>, Error> {
        let graph = self.sync().await?.graph;
        let moved =
            |above: &str| Some(format!("{}{}", graph.nodes.get(above)?.moved_from.as_ref()?, &key[above.len()..]));
        Ok(Key::from(key).lineage().find_map(moved))
    }

    pub async fn operation(&self, id: &str) -> Result<Operation, Error> {
        if let Some(known) = self.operation_in_memory(id) {
            return Ok(known);
        }
        let unknown = || Error::new(ErrorCode::NotFound, format!("{} has no operation `{id}`", self.name));
        let mut operation = self.services.state.operation(&self.name, id).await?.ok_or_else(unknown)?;
        operation.fill_in_effects();
        Ok(operation)
    }

    /// An operation that this process runs or has queued, or whose end it may have failed to record.
    fn operation_in_memory(&self, id: &str) -> Option<Operation> {
        let live = self.live.lock();
        let own = live.projection.operation(id).filter(|_| live.is_own());
        own.into_iter().chain(&live.unrecorded).find(|operation| operation.id == id).cloned()
    }

    /// Waits for an operation's end.
    pub async fn wait(&self, id: &str) -> Result<Operation, Error> {
        let own = self.live.lock().own.get(id).map(|own| own.ended.clone());
        if let Some(ended) = own {
            ended.cancelled().await;
        }
        loop {
            match self.operation(id).await? {
                operation if operation.status.is_active() => sleep(POLL).await,
                ended => return Ok(ended),
            }
        }
    }

    /// Starts nothing new, and lets the writes in flight finish. A second call kills them. Does nothing once it has ended.
    pub async fn cancel(&self, id: &str) -> Result<Operation, Error> {
        self.request_cancel(id).await?;
        self.operation(id).await
    }

    /// False if it has ended.
    pub(crate) async fn request_cancel(&self, id: &str) -> Result<bool, Error> {
        if !self.cancel_own(Some(id)).is_empty() {
            return Ok(true);
        }
        let is_running = self.operation(id).await?.status.is_active();
        if is_running {
            self.services.state.request_cancel(&self.name, id).await?;
        }
        Ok(is_running)
    }

    pub async fn logs(&self, id: &str, query: &LogQuery) -> Result<LogPage, Error> {
        let (offset, limit) = (query.offset.unwrap_or(0), query.limit.unwrap_or(1000));
        let mut key = query.key.clone();
        if let Some(asked) = &query.key
            && !self.operation(id).await?.units.keys().any(|unit| unit.is_within(asked))
        {
            key = self.former_key(asked).await?.or(key);
            self.live.lock().require_instance(&self.name, asked)?;
        }
        let deadline = Instant::now() + if query.follow == Some(true) { FOLLOW } else { Duration::ZERO };
        loop {
            // The status is read before the lines, so that an ended operation's lines are complete.
            let is_own = self.live.lock().own.contains_key(id);
            let ended = !is_own && !self.operation(id).await?.status.is_active();
            let lines = self.services.state.logs(&self.name, id, key.as_deref(), offset, limit).await?;
            if ended || !lines.is_empty() || Instant::now() >= deadline || self.closing.is_cancelled() {
                let next = lines.last().map_or(offset, |line| line.offset + 1);
                return Ok(LogPage { done: ended && lines.len() < limit as usize, next, lines });
            }
            sleep(POLL).await;
        }
    }
}
