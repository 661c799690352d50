//! A browser's session, from signing in to signing out.

use std::{fmt, time::Duration};

use jiff::Timestamp;
use wirebay_runner::random_text;

use super::{Access, TokenDigest};
use crate::Error;

pub(crate) const SESSION_SECONDS: u32 = 30 * 24 * 60 * 60;

const NONCE_LENGTH: usize = 32;

/// A sign-in cookie, valid while both its token and its session are. The database holds only a hash of it.
pub(crate) struct Cookie {
    pub(crate) digest: TokenDigest,
    nonce: String,
}

impl Cookie {
    pub(crate) fn generate(digest: TokenDigest) -> Cookie {
        Cookie { digest, nonce: random_text(NONCE_LENGTH) }
    }

    pub(crate) fn parse(value: &str) -> Option<Cookie> {
        let (digest, nonce) = value.split_once('.')?;
        Some(Cookie { digest: TokenDigest::from_hex(digest)?, nonce: nonce.to_owned() })
    }

    pub(super) fn hash(&self) -> String {
        hex::encode(blake3::derive_key("wirebay stored session", self.to_string().as_bytes()))
    }
}

impl fmt::Display for Cookie {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.digest.to_hex(), self.nonce)
    }
}

impl Access {
    /// Starts a session, or extends an existing one to the full lifetime.
    pub(crate) async fn start_session(&self, cookie: &Cookie) -> Result<(), Error> {
        let now = Timestamp::now().as_second();
        self.store.remove_expired_sessions(now).await?;
        self.store.put_session(&cookie.hash(), now + i64::from(SESSION_SECONDS)).await
    }

    pub(crate) async fn has_session(&self, cookie: &Cookie) -> Result<bool, Error> {
        Ok(self.session_time_left(&cookie.hash()).await?.is_some())
    }

    /// False if it had ended already.
    pub(crate) async fn end_session(&self, cookie: &Cookie) -> Result<bool, Error> {
        self.store.remove_session(&cookie.hash()).await
    }

    pub(super) async fn session_time_left(&self, hash: &str) -> Result<Option<Duration>, Error> {
        let seconds = self.store.session_expiry(hash).await?.map(|expires| expires - Timestamp::now().as_second());
        Ok(seconds.filter(|seconds| *seconds > 0).map(|seconds| Duration::from_secs(seconds.unsigned_abs())))
    }
}
