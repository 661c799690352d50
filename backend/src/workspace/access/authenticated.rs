//! A caller with the credentials that it came with, so that its sockets can close when those end.

use std::time::Duration;

use futures::{FutureExt, StreamExt, future::BoxFuture};
use tokio::task::JoinSet;

use super::{Access, Cookie};
use crate::{
    Error, Settings,
    model::{Caller, Token},
    util::local_user::{ci_job, user_name},
};

const RETRY: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(crate) struct Authenticated {
    pub(crate) caller: Caller,
    /// Set for a token that can be revoked.
    token: Option<Credential>,
    /// Set if the request came with a cookie.
    session: Option<Credential>,
}

/// A token or a session, as the database knows it.
#[derive(Clone)]
struct Credential {
    kind: CredentialKind,
    hash: String,
    access: Access,
}

#[derive(Clone, Copy)]
enum CredentialKind {
    Token,
    Session,
}

impl Authenticated {
    pub(crate) fn owner() -> Authenticated {
        Authenticated { caller: Caller::Owner, token: None, session: None }
    }

    pub(crate) fn local_user(settings: &Settings) -> Authenticated {
        let name = ci_job(&settings.environment).unwrap_or_else(|| user_name(&settings.environment));
        Authenticated { caller: Caller::LocalUser { name }, token: None, session: None }
    }

    pub(super) fn by_token(token: Token, hash: String, access: Access) -> Authenticated {
        let credential = Credential { kind: CredentialKind::Token, hash, access };
        Authenticated { caller: token.into(), token: Some(credential), session: None }
    }

    pub(crate) fn in_session(self, cookie: &Cookie, access: Access) -> Authenticated {
        Authenticated {
            session: Some(Credential { kind: CredentialKind::Session, hash: cookie.hash(), access }),
            ..self
        }
    }

    /// Completes once the token is revoked, through any server or command. The owner's never is.
    pub(crate) fn revoked(&self) -> BoxFuture<'static, ()> {
        self.token.clone().map_or_else(|| std::future::pending().boxed(), Credential::removed)
    }

    /// Completes once the browser has signed out, through any server. It never does for a bearer token.
    pub(crate) fn signed_out(&self) -> BoxFuture<'static, ()> {
        self.session.clone().map_or_else(|| std::future::pending().boxed(), Credential::removed)
    }
}

impl Credential {
    /// How long the credential stays valid unless it is removed. `None` if it is invalid already.
    async fn time_left(&self) -> Result<Option<Duration>, Error> {
        match self.kind {
            CredentialKind::Token => Ok(self.access.store.token(&self.hash).await?.map(|_| Duration::MAX)),
            CredentialKind::Session => self.access.session_time_left(&self.hash).await,
        }
    }

    fn removed(self) -> BoxFuture<'static, ()> {
        // In a task of its own: a future that is left unpolled halfway through a query would keep its connection.
        async move { drop(JoinSet::from_iter([self.until_removed()]).join_next().await) }.boxed()
    }

    async fn until_removed(self) {
        let (mut removals, mut left) = (self.access.store.removals(), Duration::MAX);
        while tokio::time::timeout(left, removals.next()).await != Ok(None) {
            left = match self.time_left().await {
                Ok(None) => return,
                Ok(Some(left)) => left,
                // An outage removes nothing, and must not hide a removal either.
                Err(_) => RETRY,
            };
        }
    }
}
