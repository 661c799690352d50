//! Who is asking, and what they may do.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt, future::BoxFuture};
use tokio::task::JoinSet;

use super::{Access, Cookie};
use crate::{
    Error, Settings,
    model::{Role, Session, Token},
};

/// In place of a project's name in a token's roles. It also stands for the workspace as a whole.
pub(crate) const EVERY_PROJECT: &str = "*";

pub(super) const OWNER: &str = "owner";

const RETRY: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(crate) struct Caller {
    who: Arc<Who>,
    /// If they came with a cookie.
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

enum Who {
    /// Holds the server's own token.
    Owner,
    /// Runs a command that does the work itself.
    LocalUser(String),
    Named {
        token: Token,
        credential: Credential,
    },
}

impl Caller {
    fn new(who: Who) -> Caller {
        Caller { who: Arc::new(who), session: None }
    }

    pub(crate) fn owner() -> Caller {
        Caller::new(Who::Owner)
    }

    pub(crate) fn local_user(settings: &Settings) -> Caller {
        let variable = |name: &str| settings.environment.variables.get(std::ffi::OsStr::new(name))?.to_str();
        let name = ["USER", "LOGNAME"].into_iter().filter_map(variable).find(|name| !name.is_empty());
        let name = name.map_or_else(|| format!("uid {}", rustix::process::getuid().as_raw()), str::to_owned);
        Caller::new(Who::LocalUser(name))
    }

    pub(super) fn named(token: Token, hash: String, access: Access) -> Caller {
        Caller::new(Who::Named { token, credential: Credential { kind: CredentialKind::Token, hash, access } })
    }

    pub(crate) fn in_session(self, cookie: &Cookie, access: Access) -> Caller {
        Caller { session: Some(Credential { kind: CredentialKind::Session, hash: cookie.hash(), access }), ..self }
    }

    pub(crate) fn name(&self) -> &str {
        match &*self.who {
            Who::Owner => OWNER,
            Who::LocalUser(name) => name,
            Who::Named { token, .. } => &token.name,
        }
    }

    fn token(&self) -> Option<&Token> {
        match &*self.who {
            Who::Named { token, .. } => Some(token),
            Who::Owner | Who::LocalUser(_) => None,
        }
    }

    /// The runner whose token this is.
    pub(crate) fn runner(&self) -> Option<&str> {
        self.token()?.runner.as_deref()
    }

    pub(crate) fn is_owner(&self) -> bool {
        self.token().is_none()
    }

    pub(crate) fn is_local_user(&self) -> bool {
        matches!(*self.who, Who::LocalUser(_))
    }

    /// `project` may be [`EVERY_PROJECT`].
    pub(crate) fn role(&self, project: &str) -> Option<Role> {
        let Some(Token { roles, .. }) = self.token() else { return Some(Role::Admin) };
        roles.get(project).max(roles.get(EVERY_PROJECT)).copied()
    }

    pub(crate) fn sees(&self, project: &str) -> bool {
        self.role(project).is_some()
    }

    pub(crate) fn session(&self) -> Session {
        let everything = || BTreeMap::from([(EVERY_PROJECT.to_owned(), Role::Admin)]);
        let roles = self.token().map_or_else(everything, |token| token.roles.clone());
        Session { name: self.name().to_owned(), roles, owner: self.is_owner() }
    }

    /// Ends once the token is revoked, through any server or command. The owner's never is.
    pub(crate) fn revoked(&self) -> BoxFuture<'static, ()> {
        let Who::Named { credential, .. } = &*self.who else { return std::future::pending().boxed() };
        credential.clone().removed()
    }

    /// Ends once the browser has signed out, through any server. A bearer of a token never does.
    pub(crate) fn signed_out(&self) -> BoxFuture<'static, ()> {
        self.session.clone().map_or_else(|| std::future::pending().boxed(), Credential::removed)
    }
}

impl Credential {
    /// How much longer it counts, unless it is removed. `None` if it counts no more.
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
