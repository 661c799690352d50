//! A connection to a server that has shown the right host key, and has let us in.

use std::{
    collections::BTreeMap,
    fmt, io,
    net::Shutdown,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use russh::{
    Channel, Preferred,
    client::{self, Config, Handle, Handler, Msg},
    kex,
    keys::{Algorithm, PublicKey, PublicKeyOrCertificate},
};
use tokio::{
    net::TcpStream,
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

use super::{
    host_key::{Expected, fingerprint},
    login::Login,
};
use crate::{
    Environment, Obstacle, ProviderError,
    support::open_files::{self, Use},
};

/// By default, sshd starts to drop connections when ten have yet to log in. This leaves room for other clients.
const LOGINS_AT_ONCE: usize = 4;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const LOGIN_TIMEOUT: Duration = Duration::from_secs(30);
const KEEPALIVE: Duration = Duration::from_secs(15);
/// A server in FIPS mode takes no others, and russh leaves them out by default.
const NIST_KEY_EXCHANGES: [kex::Name; 3] = [kex::ECDH_SHA2_NISTP256, kex::ECDH_SHA2_NISTP384, kex::ECDH_SHA2_NISTP521];

pub(super) struct Target<'a> {
    pub(super) address: &'a str,
    pub(super) port: u16,
    pub(super) user: &'a str,
    pub(super) private_key: Option<&'a str>,
    pub(super) expected: Expected,
}

impl fmt::Display for Target<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.address.contains(':') {
            true => write!(f, "[{}]:{}", self.address, self.port),
            false => write!(f, "{}:{}", self.address, self.port),
        }
    }
}

/// Each holds its cause, as a clause.
#[derive(Debug)]
pub(super) enum Trouble {
    Unreachable(String),
    Refused(String),
    /// Trying again would not help.
    Unusable(String),
}

impl Trouble {
    /// `what` failed, as in "cannot reach web".
    pub(super) fn into_error(self, what: &str) -> ProviderError {
        match self {
            Trouble::Unreachable(cause) => ProviderError::Obstructed(Obstacle::Unreachable, format!("{what}: {cause}")),
            Trouble::Refused(cause) => ProviderError::Obstructed(Obstacle::NotPermitted, format!("{what}: {cause}")),
            Trouble::Unusable(cause) => ProviderError::Failed(format!("{what}: {cause}")),
        }
    }
}

impl From<russh::Error> for Trouble {
    fn from(error: russh::Error) -> Trouble {
        match error {
            russh::Error::NoCommonAlgo { .. } => Trouble::Unusable(error.to_string()),
            _ => Trouble::Unreachable(format!("the SSH connection broke off ({error})")),
        }
    }
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Trouble {
        Trouble::Unreachable(error.to_string())
    }
}

struct Doorman {
    expected: Expected,
    shown: Arc<Mutex<Option<PublicKey>>>,
}

impl Handler for Doorman {
    type Error = russh::Error;

    async fn check_server_key(&mut self, shown: &PublicKeyOrCertificate) -> Result<bool, russh::Error> {
        let PublicKeyOrCertificate::PublicKey { key, .. } = shown else { return Ok(false) };
        *self.shown.lock() = Some(key.clone());
        Ok(self.expected.admits(key))
    }
}

/// Ends the connection when it is dropped, whatever the task that serves it is waiting for.
struct Line(std::net::TcpStream);

impl Drop for Line {
    fn drop(&mut self) {
        _ = self.0.shutdown(Shutdown::Both);
    }
}

pub(super) struct Connection {
    pub(super) host_key: PublicKey,
    handle: Handle<Doorman>,
    _line: Line,
    /// From when it has logged in.
    _files: Option<SemaphorePermit<'static>>,
}

enum Greeting {
    Known(Box<Connection>),
    Stranger(Box<PublicKey>),
}

impl Connection {
    pub(super) async fn open(target: &Target<'_>, environment: &Environment) -> Result<Connection, Trouble> {
        let turnstile = turnstile(target);
        let _turn = turnstile.acquire().await;
        let files = open_files::reserve(Use::SshConnection).await;
        let open = async {
            let login = Login::prepare(target.private_key, environment).await.map_err(Trouble::Unusable)?;
            let mut connection = recognise(target).await?;
            login.present(&mut connection.handle, target.user).await?;
            Ok(Connection { _files: Some(files), ..connection })
        };
        let late = |_| Trouble::Unreachable(format!("no SSH login within {}s", LOGIN_TIMEOUT.as_secs()));
        timeout(LOGIN_TIMEOUT, Box::pin(open)).await.map_err(late)?
    }

    /// Whether the server is still there, and done with the last session: it may allow only one at a time.
    pub(super) async fn answers(&self) -> bool {
        matches!(timeout(CONNECT_TIMEOUT, self.handle.send_ping()).await, Ok(Ok(()))) && !self.handle.is_closed()
    }

    pub(super) async fn channel(&self) -> Result<Channel<Msg>, Trouble> {
        Ok(self.handle.channel_open_session().await?)
    }
}

fn turnstile(target: &Target<'_>) -> Arc<Semaphore> {
    static ALL: Mutex<BTreeMap<String, Weak<Semaphore>>> = Mutex::new(BTreeMap::new());
    let mut all = ALL.lock();
    all.retain(|_, turnstile| turnstile.strong_count() > 0);
    let entry = all.entry(target.to_string()).or_default();
    let turnstile = entry.upgrade().unwrap_or_else(|| Arc::new(Semaphore::new(LOGINS_AT_ONCE)));
    *entry = Arc::downgrade(&turnstile);
    turnstile
}

fn is_of(algorithm: &Algorithm, key: &PublicKey) -> bool {
    *algorithm == key.algorithm() || algorithm.clone().is_rsa() && key.algorithm().is_rsa()
}

/// A server has several host keys and shows one. A fingerprint does not say which is meant, so each is asked for in turn.
async fn recognise(target: &Target<'_>) -> Result<Connection, Trouble> {
    let mut algorithms = Preferred::DEFAULT.key.to_vec();
    algorithms.retain(|algorithm| *algorithm != Algorithm::Rsa { hash: None });
    if let Expected::Key(key) = &target.expected {
        algorithms.sort_by_key(|algorithm| !is_of(algorithm, key));
    }
    let mut shown = Vec::new();
    while !algorithms.is_empty() {
        match greet(target, algorithms.clone()).await {
            Ok(Greeting::Known(connection)) => return Ok(*connection),
            Ok(Greeting::Stranger(key)) => {
                shown.push(fingerprint(&key));
                algorithms
                    .retain(|algorithm| matches!(target.expected, Expected::Fingerprint(_)) && !is_of(algorithm, &key));
            }
            Err(trouble) if shown.is_empty() => return Err(trouble),
            Err(_) => break,
        }
    }
    Err(Trouble::Unusable(format!(
        "its host key has changed: {} is expected, and it shows {}. Another machine may be answering in its place. If the \
         new key is right, set `hostKey` on the server's instance to it, as a key line or a SHA256 fingerprint",
        target.expected.fingerprint().unwrap_or_default(),
        shown.join(" and "),
    )))
}

async fn greet(target: &Target<'_>, algorithms: Vec<Algorithm>) -> Result<Greeting, Trouble> {
    let silent = |_| Trouble::Unreachable(format!("no answer within {}s", CONNECT_TIMEOUT.as_secs()));
    let stream =
        timeout(CONNECT_TIMEOUT, TcpStream::connect((target.address, target.port))).await.map_err(silent)??;
    stream.set_nodelay(true)?;
    let stream = stream.into_std()?;
    let line = Line(stream.try_clone()?);
    let mut config = Config::default();
    config.preferred.key = algorithms.into();
    config.preferred.kex.to_mut().extend(NIST_KEY_EXCHANGES);
    config.keepalive_interval = Some(KEEPALIVE);
    let shown = Arc::new(Mutex::new(None));
    let doorman = Doorman { expected: target.expected.clone(), shown: Arc::clone(&shown) };
    let handle = client::connect_stream(Arc::new(config), TcpStream::from_std(stream)?, doorman).await;
    let shown = shown.lock().take();
    match (handle, shown) {
        (_, Some(key)) if !target.expected.admits(&key) => Ok(Greeting::Stranger(key.into())),
        (Ok(handle), Some(host_key)) => {
            Ok(Greeting::Known(Connection { host_key, handle, _line: line, _files: None }.into()))
        }
        (Ok(_), None) => Err(Trouble::Unusable("it showed no host key".to_owned())),
        (Err(error), _) => Err(error.into()),
    }
}
