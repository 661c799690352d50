//! An authenticated SSH connection to a server whose host key has been verified.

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
    host_key::{ExpectedKey, fingerprint},
    login::Login,
};
use crate::{
    Environment, Obstacle, ProviderError,
    support::open_files::{self, Use},
};

/// By default, sshd starts to drop connections when ten have yet to log in. This leaves room for other clients.
const MAX_CONCURRENT_LOGINS: usize = 4;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const LOGIN_TIMEOUT: Duration = Duration::from_secs(30);
const KEEPALIVE: Duration = Duration::from_secs(15);
/// A server in FIPS mode accepts no other key exchanges, and russh leaves these out by default.
const NIST_KEY_EXCHANGES: [kex::Name; 3] = [kex::ECDH_SHA2_NISTP256, kex::ECDH_SHA2_NISTP384, kex::ECDH_SHA2_NISTP521];

pub(super) struct Target<'a> {
    pub(super) address: &'a str,
    pub(super) port: u16,
    pub(super) user: &'a str,
    pub(super) private_key: Option<&'a str>,
    pub(super) expected: ExpectedKey,
}

impl fmt::Display for Target<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.address.contains(':') {
            true => write!(f, "[{}]:{}", self.address, self.port),
            false => write!(f, "{}:{}", self.address, self.port),
        }
    }
}

/// Each variant holds its cause as a clause, for the end of a message.
#[derive(Debug)]
pub(super) enum SshError {
    Unreachable(String),
    Refused(String),
    /// Trying again would not help.
    Permanent(String),
}

impl SshError {
    /// `what` starts the message, as in "cannot reach web".
    pub(super) fn into_error(self, what: &str) -> ProviderError {
        match self {
            SshError::Unreachable(cause) => {
                ProviderError::Obstructed(Obstacle::Unreachable, format!("{what}: {cause}"))
            }
            SshError::Refused(cause) => ProviderError::Obstructed(Obstacle::NotPermitted, format!("{what}: {cause}")),
            SshError::Permanent(cause) => ProviderError::Failed(format!("{what}: {cause}")),
        }
    }
}

impl From<russh::Error> for SshError {
    fn from(error: russh::Error) -> SshError {
        match error {
            russh::Error::NoCommonAlgo { .. } => SshError::Permanent(error.to_string()),
            _ => SshError::Unreachable(format!("the SSH connection broke off ({error})")),
        }
    }
}

impl From<io::Error> for SshError {
    fn from(error: io::Error) -> SshError {
        SshError::Unreachable(error.to_string())
    }
}

struct HostKeyVerifier {
    expected: ExpectedKey,
    shown: Arc<Mutex<Option<PublicKey>>>,
}

impl Handler for HostKeyVerifier {
    type Error = russh::Error;

    async fn check_server_key(&mut self, shown: &PublicKeyOrCertificate) -> Result<bool, russh::Error> {
        let PublicKeyOrCertificate::PublicKey { key, .. } = shown else { return Ok(false) };
        *self.shown.lock() = Some(key.clone());
        Ok(self.expected.accepts(key))
    }
}

/// Shuts the socket down when dropped, whatever russh's task for the connection is waiting for.
struct SocketGuard(std::net::TcpStream);

impl Drop for SocketGuard {
    fn drop(&mut self) {
        _ = self.0.shutdown(Shutdown::Both);
    }
}

pub(super) struct Connection {
    pub(super) host_key: PublicKey,
    handle: Handle<HostKeyVerifier>,
    _socket: SocketGuard,
    /// The reservation of open files, once logged in.
    _files: Option<SemaphorePermit<'static>>,
}

enum Handshake {
    Verified(Box<Connection>),
    UnexpectedKey(Box<PublicKey>),
}

impl Connection {
    pub(super) async fn open(target: &Target<'_>, environment: &Environment) -> Result<Connection, SshError> {
        let login_limiter = login_limiter(target);
        let _permit = login_limiter.acquire().await;
        let files = open_files::reserve(Use::SshConnection).await;
        let open = async {
            let login = Login::prepare(target.private_key, environment).await.map_err(SshError::Permanent)?;
            let mut connection = connect_verified(target).await?;
            login.authenticate(&mut connection.handle, target.user).await?;
            Ok(Connection { _files: Some(files), ..connection })
        };
        let late = |_| SshError::Unreachable(format!("no SSH login within {}s", LOGIN_TIMEOUT.as_secs()));
        timeout(LOGIN_TIMEOUT, Box::pin(open)).await.map_err(late)?
    }

    /// Has the server prove its host key, and does not log in.
    pub(super) async fn verify_host(target: &Target<'_>) -> Result<(), SshError> {
        let login_limiter = login_limiter(target);
        let _permit = login_limiter.acquire().await;
        let _files = open_files::reserve(Use::SshConnection).await;
        Box::pin(connect_verified(target)).await.map(drop)
    }

    /// Gives its share of the open files back. A connection that stays open for hours must not make jobs wait.
    pub(super) fn into_lasting(self) -> Connection {
        Connection { _files: None, ..self }
    }

    /// Pings the server. The reply also shows that it has closed the last session, as it may allow only one at a time.
    pub(super) async fn is_alive(&self) -> bool {
        matches!(timeout(CONNECT_TIMEOUT, self.handle.send_ping()).await, Ok(Ok(()))) && !self.handle.is_closed()
    }

    pub(super) async fn channel(&self) -> Result<Channel<Msg>, SshError> {
        Ok(self.handle.channel_open_session().await?)
    }
}

fn login_limiter(target: &Target<'_>) -> Arc<Semaphore> {
    static ALL: Mutex<BTreeMap<String, Weak<Semaphore>>> = Mutex::new(BTreeMap::new());
    let mut all = ALL.lock();
    all.retain(|_, login_limiter| login_limiter.strong_count() > 0);
    let entry = all.entry(target.to_string()).or_default();
    let login_limiter = entry.upgrade().unwrap_or_else(|| Arc::new(Semaphore::new(MAX_CONCURRENT_LOGINS)));
    *entry = Arc::downgrade(&login_limiter);
    login_limiter
}

fn is_algorithm_of(algorithm: &Algorithm, key: &PublicKey) -> bool {
    *algorithm == key.algorithm() || algorithm.clone().is_rsa() && key.algorithm().is_rsa()
}

/// A server has several host keys and presents one. A fingerprint does not name its algorithm, so each is tried in
/// turn.
async fn connect_verified(target: &Target<'_>) -> Result<Connection, SshError> {
    let mut algorithms = Preferred::DEFAULT.key.to_vec();
    algorithms.retain(|algorithm| *algorithm != Algorithm::Rsa { hash: None });
    if let ExpectedKey::Key(key) = &target.expected {
        algorithms.sort_by_key(|algorithm| !is_algorithm_of(algorithm, key));
    }
    let mut shown = Vec::new();
    while !algorithms.is_empty() {
        match handshake(target, algorithms.clone()).await {
            Ok(Handshake::Verified(connection)) => return Ok(*connection),
            Ok(Handshake::UnexpectedKey(key)) => {
                shown.push(fingerprint(&key));
                algorithms.retain(|algorithm| {
                    matches!(target.expected, ExpectedKey::Fingerprint(_)) && !is_algorithm_of(algorithm, &key)
                });
            }
            Err(error) if shown.is_empty() => return Err(error),
            Err(_) => break,
        }
    }
    Err(SshError::Permanent(format!(
        "its host key has changed: {} is expected, and it shows {}. Another machine may be answering in its place. If the \
         new key is right, set `hostKey` on the server's instance to it, as a key line or a SHA256 fingerprint",
        target.expected.fingerprint().unwrap_or_default(),
        shown.join(" and "),
    )))
}

async fn handshake(target: &Target<'_>, algorithms: Vec<Algorithm>) -> Result<Handshake, SshError> {
    let silent = |_| SshError::Unreachable(format!("no answer within {}s", CONNECT_TIMEOUT.as_secs()));
    let stream =
        timeout(CONNECT_TIMEOUT, TcpStream::connect((target.address, target.port))).await.map_err(silent)??;
    stream.set_nodelay(true)?;
    let stream = stream.into_std()?;
    let socket = SocketGuard(stream.try_clone()?);
    let mut config = Config::default();
    config.preferred.key = algorithms.into();
    config.preferred.kex.to_mut().extend(NIST_KEY_EXCHANGES);
    config.keepalive_interval = Some(KEEPALIVE);
    let shown = Arc::new(Mutex::new(None));
    let verifier = HostKeyVerifier { expected: target.expected.clone(), shown: Arc::clone(&shown) };
    let handle = client::connect_stream(Arc::new(config), TcpStream::from_std(stream)?, verifier).await;
    let shown = shown.lock().take();
    match (handle, shown) {
        (_, Some(key)) if !target.expected.accepts(&key) => Ok(Handshake::UnexpectedKey(key.into())),
        (Ok(handle), Some(host_key)) => {
            Ok(Handshake::Verified(Connection { host_key, handle, _socket: socket, _files: None }.into()))
        }
        (Ok(_), None) => Err(SshError::Permanent("it showed no host key".to_owned())),
        (Err(error), _) => Err(error.into()),
    }
}
