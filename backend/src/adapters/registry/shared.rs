//! The pins of servers that share their state. The database is authoritative, and `wirebay.lock` is a copy.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use futures::{StreamExt, stream::BoxStream};
use sqlx::{query, query_as, query_scalar};

use super::lock_file::{self, Pins};
use crate::{
    Error, ErrorCode,
    adapters::postgres::{Database, notify},
    ports::plugins::Pin,
    util::files,
};

const TOPIC: &str = "plugins";

pub(super) struct SharedPins {
    database: Arc<Database>,
    lock_file: PathBuf,
    known: parking_lot::Mutex<Option<Arc<Pins>>>,
    /// Held from a query until its answer is known, so that an older answer never replaces a newer one.
    turn: tokio::sync::Mutex<()>,
}

fn encode(pins: &Pins) -> String {
    serde_json::json!(pins).to_string()
}

fn decode(text: &str) -> Result<Pins, Error> {
    let broken = |cause| Error::new(ErrorCode::Unavailable, format!("the database's plugin pins are broken: {cause}"));
    let pins: BTreeMap<String, Pin> = serde_json::from_str(text).map_err(|error| broken(error.to_string()))?;
    pins.into_iter().map(|(plugin, pin)| Ok((plugin.parse().map_err(broken)?, pin))).collect()
}

impl SharedPins {
    pub(super) fn new(database: Arc<Database>, lock_file: PathBuf) -> SharedPins {
        SharedPins { database, lock_file, known: Default::default(), turn: Default::default() }
    }

    /// As they were last read.
    pub(super) fn known(&self) -> Option<Arc<Pins>> {
        self.known.lock().clone()
    }

    pub(super) fn changes(&self) -> BoxStream<'static, ()> {
        self.database.subscribe(TOPIC).map(drop).boxed()
    }

    /// A database that has never had a pin takes the file's.
    pub(super) async fn refresh(&self) -> Result<(), Error> {
        let _turn = self.turn.lock().await;
        let read = || query_as::<_, (String,)>("SELECT pins FROM wirebay_plugin_pins");
        if let Some((text,)) = self.database.fetch("read the plugin pins", read).await?.pop() {
            self.learn(decode(&text)?).await;
            return Ok(());
        }
        let seed = self.in_file().await?;
        if seed.is_empty() {
            self.learn(seed).await;
            return Ok(());
        }
        self.change(seed, |_| Ok(())).await
    }

    /// Changes the pins as they are in the database, with no other writer in between.
    pub(super) async fn edit<T>(&self, change: impl FnOnce(&mut Pins) -> Result<T, Error>) -> Result<T, Error> {
        self.refresh().await?;
        let _turn = self.turn.lock().await;
        self.change(Pins::new(), change).await
    }

    async fn change<T>(&self, seed: Pins, change: impl FnOnce(&mut Pins) -> Result<T, Error>) -> Result<T, Error> {
        let failed = |error| self.database.failure("keep the plugin pins", &error);
        let mut transaction = self.database.pool().await?.begin().await.map_err(failed)?;
        let lock = query_scalar(
            "INSERT INTO wirebay_plugin_pins AS kept (pins) VALUES ($1)
             ON CONFLICT (single) DO UPDATE SET pins = kept.pins RETURNING pins",
        );
        let text: String = lock.bind(encode(&seed)).fetch_one(&mut *transaction).await.map_err(failed)?;
        let mut pins = decode(&text)?;
        let result = change(&mut pins)?;
        let update = query("UPDATE wirebay_plugin_pins SET pins = $1").bind(encode(&pins));
        update.execute(&mut *transaction).await.map_err(failed)?;
        notify(&mut transaction, TOPIC, "").await.map_err(failed)?;
        transaction.commit().await.map_err(failed)?;
        self.learn(pins).await;
        Ok(result)
    }

    async fn in_file(&self) -> Result<Pins, Error> {
        let path = self.lock_file.clone();
        files::blocking(move || lock_file::pins(&path)).await
    }

    /// Caches the pins, and copies them to `wirebay.lock` for a move back to local state. A read-only workspace works
    /// without the copy.
    async fn learn(&self, pins: Pins) {
        let before = self.known.lock().replace(Arc::new(pins.clone()));
        if before.as_deref() == Some(&pins) || self.in_file().await.is_ok_and(|copy| copy == pins) {
            return;
        }
        let path = self.lock_file.clone();
        let copy = move || lock_file::edit(&path, |copy| Ok(std::mem::replace(copy, pins)));
        if let Err(error) = files::blocking(copy).await {
            tracing::warn!("wirebay.lock does not show the database's plugin pins: {error}");
        }
    }
}
