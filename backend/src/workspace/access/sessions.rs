//! A browser's session, from signing in to signing out.

use std::{fmt, time::Duration};

use jiff::Timestamp;
use wirebay_runner::random_text;

use super::{Access, Proof};
use crate::Error;

pub(crate) const SESSION_SECONDS: u32 = 30 * 24 * 60 * 60;

const NONCE_LENGTH: usize = 32;

/// It counts while both its token and its session do. The database holds only a hash of the whole.
pub(crate) struct Cookie {
    pub(crate) proof: Proof,
    nonce: String,
}

impl Cookie {
    pub(crate) fn generate(proof: Proof) -> Cookie {
        Cookie { proof, nonce: random_text(NONCE_LENGTH) }
    }

    pub(crate) fn parse(value: &str) -> Option<Cookie> {
        let (proof, nonce) = value.split_once('.')?;
        Some(Cookie { proof: Proof::from_hex(proof)?, nonce: nonce.to_owned() })
    }

    pub(super) fn hash(&self) -> String {
        hex::encode(blake3::derive_key("wirebay stored session", self.to_string().as_bytes()))
    }
}

impl fmt::Display for Cookie {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.proof.to_hex(), self.nonce)
    }
}

impl Access {
    /// One that has started already gets its whole time again.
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
