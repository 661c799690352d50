//! The index that Vault gave for the workspace's last write. A standby serves old data to a request that does not name it.
//! It is kept beside state, because the next read often comes from another command or another server.

use std::{fs, path::PathBuf, sync::Arc, time::Duration};

use sqlx::query_as;

use crate::{
    Error,
    adapters::postgres::Database,
    util::{
        files::{self, Mode},
        state_folder::make_private,
    },
};

const FILE: &str = "vault-index";

/// A Vault that has been restored or replaced never reaches the index, so it is asked for only this long.
const INDEX_LIFETIME: Duration = Duration::from_secs(60);

pub(super) enum LastWrite {
    StateFolder(PathBuf),
    Database(Arc<Database>),
}

impl LastWrite {
    pub(super) async fn index(&self) -> Result<Option<String>, Error> {
        match self {
            LastWrite::StateFolder(folder) => {
                let path = folder.join(FILE);
                files::blocking(move || {
                    let age = fs::metadata(&path).and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
                    let index = age.filter(|age| *age < INDEX_LIFETIME).map(|_| fs::read_to_string(&path));
                    index.transpose().map_err(|cause| files::unavailable("read", &path, cause))
                })
                .await
            }
            LastWrite::Database(database) => {
                let sql = "SELECT value FROM wirebay_vault_index WHERE written > now() - make_interval(secs => $1)";
                let select = || query_as::<_, (String,)>(sql).bind(INDEX_LIFETIME.as_secs_f64());
                Ok(database.fetch("read Vault's last index", select).await?.pop().map(|(index,)| index))
            }
        }
    }

    pub(super) async fn keep(&self, index: String) -> Result<(), Error> {
        match self {
            LastWrite::StateFolder(folder) => {
                let (folder, path) = (folder.clone(), folder.join(FILE));
                files::blocking(move || {
                    make_private(&folder)?;
                    let written = files::write_atomic(&path, index.as_bytes(), Mode::Exactly(0o600));
                    written.map_err(|cause| files::unavailable("write", &path, cause))
                })
                .await
            }
            LastWrite::Database(database) => {
                let sql = "INSERT INTO wirebay_vault_index (value, written) VALUES ($1, now())
                           ON CONFLICT (single) DO UPDATE SET value = $1, written = now()";
                database.fetch("keep Vault's last index", || query_as::<_, ()>(sql).bind(&index)).await.map(drop)
            }
        }
    }
}
