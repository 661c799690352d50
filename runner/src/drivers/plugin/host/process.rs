//! One plugin process, and the gRPC connection to it.

use std::{
    error::Error,
    ffi::OsStr,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use prost::Message;
use tokio::{
    io::{self, AsyncBufReadExt, AsyncReadExt, BufReader},
    net::UnixStream,
    process::{Child, ChildStderr},
    sync::watch,
    time::timeout,
};
use tonic::{
    Code, Request, Status,
    client::Grpc,
    transport::{Channel, Endpoint},
};
use tonic_prost::ProstCodec;

use super::{
    messages::{Applied, Apply, Call, Empty, Protocol},
    socket,
    stderr::Tail,
    stop::Stop,
};
use crate::{
    Environment, Installed,
    support::process::{Family, Spawned},
};

/// Tells a plugin that a host has started it. It is no secret.
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

const LOGS: [&str; 5] =
    ["TF_LOG_SDK", "TF_LOG_SDK_PROTO", "TF_LOG_SDK_FRAMEWORK", "TF_LOG_SDK_HELPER_SCHEMA", "TF_LOG_SDK_MUX"];

/// A plugin whose program is smaller than this starts at once and has a small heap.
const SMALL: u64 = 64 << 20;

/// With Go's default of 100, a small plugin spends a quarter of its time on collecting garbage.
const SMALL_GOGC: &str = "800";

/// How long a process that is on its way out is waited for.
const GRACE: Duration = Duration::from_secs(2);

/// Dropping it kills the process.
pub(super) struct Process {
    /// For messages: "the plugin hashicorp/random 3.9.0".
    pub name: String,
    pub protocol: Protocol,
    pub is_small: bool,
    calls: AtomicUsize,
    client: Grpc<Channel>,
    life: ChildHandle,
    stop: Stop,
}

struct ChildHandle {
    /// `None` once it has ended or been killed.
    family: Arc<Mutex<Option<Family>>>,
    /// How it ended, once it has and its standard error has been read.
    ending: watch::Receiver<Option<String>>,
    tail: Arc<Tail>,
}

impl ChildHandle {
    fn watch(mut child: Child, family: Family, stderr: ChildStderr) -> ChildHandle {
        let (ended, ending) = watch::channel(None);
        let life = ChildHandle { family: Arc::new(Mutex::new(Some(family))), ending, tail: Arc::default() };
        let (family, tail) = (life.family.clone(), life.tail.clone());
        let drained = tokio::spawn(async move { tail.drain(stderr).await });
        tokio::spawn(async move {
            let status = child.wait().await.map_or_else(|cause| cause.to_string(), |status| status.to_string());
            // Its descendants go with it, which closes the pipe.
            let was_killed = family.lock().take().is_none();
            timeout(GRACE, drained).await.ok();
            ended.send_replace(Some(if was_killed { "was stopped".to_owned() } else { format!("crashed ({status})") }));
        });
        life
    }

    fn kill(&self) {
        self.family.lock().take();
    }

    /// How it ended, if it does so soon.
    async fn ending(&self) -> Option<String> {
        let mut ending = self.ending.clone();
        let ended = timeout(2 * GRACE, ending.wait_for(Option::is_some)).await.ok()?.ok()?;
        Some(self.tail.after(ended.as_deref()?))
    }
}

impl Drop for ChildHandle {
    fn drop(&mut self) {
        self.kill();
    }
}

pub(super) fn name(installed: &Installed) -> String {
    format!("the plugin {} {}", installed.plugin, installed.version)
}

impl Process {
    /// `start_timeout` is how long it may take to say where it listens.
    pub(super) async fn start(
        environment: &Environment,
        installed: &Installed,
        start_timeout: Duration,
    ) -> Result<Process, String> {
        let name = name(installed);
        let failed = |cause: String| format!("cannot start {name} ({}): {cause}", installed.binary.display());
        let folder =
            socket::folder().map_err(|cause| failed(format!("cannot make a folder for its socket: {cause}")))?;
        let is_small = installed.binary.metadata().is_ok_and(|file| file.len() < SMALL);
        let Spawned { child, family, stdout, stderr, .. } =
            spawn(environment, installed, folder.path(), is_small).await.map_err(|cause| failed(cause.to_string()))?;
        let life = ChildHandle::watch(child, family, stderr);

        let (mut stdout, mut line) = (BufReader::new(stdout), Vec::new());
        if timeout(start_timeout, (&mut stdout).take(4096).read_until(b'\n', &mut line)).await.is_err() {
            return Err(failed(life.tail.after(&format!("it did not answer within {start_timeout:?}"))));
        }
        if line.is_empty() {
            let ending = life.ending().await.unwrap_or_else(|| life.tail.after("closed its output"));
            return Err(failed(format!("it {ending}")));
        }
        let (protocol, socket) = handshake(String::from_utf8_lossy(&line).trim()).map_err(failed)?;
        tokio::spawn(async move { io::copy(&mut stdout, &mut io::sink()).await });

        let connector = tower::service_fn(move |_: tonic::transport::Uri| {
            let socket = socket.clone();
            async move { UnixStream::connect(socket).await.map(TokioIo::new) }
        });
        // HTTP/2 wants a host's name, though nothing looks it up.
        let channel = match Endpoint::from_static("http://localhost").connect_with_connector(connector).await {
            Ok(channel) => channel,
            Err(error) => {
                let cause = life.ending().await.unwrap_or_else(|| format!("cannot be reached: {}", root(&error)));
                return Err(failed(format!("it {cause}")));
            }
        };
        let client = Grpc::new(channel).max_decoding_message_size(usize::MAX).max_encoding_message_size(usize::MAX);
        tokio::spawn(discard_stdio(client.clone()));
        Ok(Process { name, protocol, is_small, calls: AtomicUsize::new(0), client, life, stop: Stop::default() })
    }

    pub(super) fn calls(&self) -> usize {
        self.calls.load(Ordering::Relaxed)
    }

    pub(super) fn is_usable(&self) -> bool {
        self.is_alive() && !self.is_stopped()
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.stop.is_requested()
    }

    /// Tells it to stop, gives all its writes in flight a moment to answer, and kills it.
    pub(super) async fn stop(&self) {
        self.stop.request(self.send::<_, Empty>(Call::STOP.route(self.protocol), Empty {})).await;
        self.kill();
    }

    fn is_alive(&self) -> bool {
        self.life.family.lock().is_some()
    }

    pub(super) fn kill(&self) {
        self.life.kill();
    }

    /// Asks the plugin to exit, and gives it a moment to clean up.
    pub(super) async fn shut_down(&self) {
        let asked = self.send::<_, Empty>("/plugin.GRPCController/Shutdown".to_owned(), Empty {});
        if timeout(GRACE, asked).await.is_ok() {
            self.life.ending().await;
        }
        self.kill();
    }

    pub(super) async fn call<Q, A>(&self, call: Call, request: Q) -> Result<A, String>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        self.call_if_known(call, request).await?.ok_or_else(|| self.lacks(call))
    }

    /// The one call whose answer still counts after a stop.
    pub(super) async fn apply(&self, request: Apply) -> Result<Applied, String> {
        self.stop.track(self.exchange(Call::APPLY, request)).await?.ok_or_else(|| self.lacks(Call::APPLY))
    }

    fn lacks(&self, call: Call) -> String {
        format!("{} does not have the call {}", self.name, call.route(self.protocol))
    }

    fn refuse_if_stopped(&self) -> Result<(), String> {
        if self.is_stopped() { Err(format!("{} was stopped", self.name)) } else { Ok(()) }
    }

    /// `None` if the plugin does not have the call.
    pub(super) async fn call_if_known<Q, A>(&self, call: Call, request: Q) -> Result<Option<A>, String>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        let answer = self.exchange(call, request).await?;
        // A plugin may take a read that its stop cut short for "not found".
        self.refuse_if_stopped().map(|()| answer)
    }

    async fn exchange<Q, A>(&self, call: Call, request: Q) -> Result<Option<A>, String>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        self.refuse_if_stopped()?;
        self.calls.fetch_add(1, Ordering::Relaxed);
        match self.send(call.route(self.protocol), request).await {
            Ok(answer) => Ok(Some(answer)),
            Err(status) if status.code() == Code::Unimplemented => Ok(None),
            Err(status) => Err(format!("{} {}", self.name, self.explain(status).await)),
        }
    }

    async fn send<Q, A>(&self, route: String, request: Q) -> Result<A, Status>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        let mut client = self.client.clone();
        client.ready().await.map_err(|cause| Status::from_error(Box::new(cause)))?;
        let route = route.parse().expect("a route is a path");
        Ok(client.unary(Request::new(request), route, ProstCodec::<Q, A>::default()).await?.into_inner())
    }

    /// Tells a call that the plugin refused from the end of the plugin.
    async fn explain(&self, status: Status) -> String {
        let probe = self.send::<_, Empty>("/grpc.health.v1.Health/Check".to_owned(), Empty {});
        let is_cut_off = |it: Status| it.source().is_some() || it.code() == Code::Unavailable;
        if !timeout(GRACE, probe).await.is_ok_and(|answer| answer.is_err_and(is_cut_off)) && self.is_alive() {
            return format!("failed: {}", status.message());
        }
        let ending = self.life.ending().await;
        // With its socket gone, it cannot be reached again.
        self.kill();
        ending.unwrap_or_else(|| format!("closed its connection: {}", root(&status)))
    }
}

async fn spawn(environment: &Environment, installed: &Installed, folder: &Path, is_small: bool) -> io::Result<Spawned> {
    let own_log = format!("TF_LOG_PROVIDER_{}", installed.plugin.name().to_ascii_uppercase().replace('-', "_"));
    let mut variables = environment.variables.clone();
    // These would have it ask for TLS, or share its socket.
    for name in ["PLUGIN_CLIENT_CERT", "PLUGIN_MULTIPLEX_GRPC", "PLUGIN_UNIX_SOCKET_GROUP"] {
        variables.remove(OsStr::new(name));
    }
    variables.extend(LOGS.into_iter().chain([own_log.as_str()]).map(|name| (name.into(), "off".into())));
    if is_small {
        variables.entry("GOGC".into()).or_insert_with(|| SMALL_GOGC.into());
    }
    variables.insert("TF_PLUGIN_MAGIC_COOKIE".into(), COOKIE.into());
    variables.insert("PLUGIN_PROTOCOL_VERSIONS".into(), "5,6".into());
    variables.insert("PLUGIN_UNIX_SOCKET_DIR".into(), folder.into());
    let binary = std::path::absolute(&installed.binary)?;
    Spawned::start(&[binary.as_os_str()], variables, &environment.workspace).await
}

/// Reads a line like `1|5|unix|SOCKET|grpc|`.
fn handshake(line: &str) -> Result<(Protocol, PathBuf), String> {
    match line.split('|').collect::<Vec<_>>()[..] {
        ["1", "5", "unix", socket, "grpc", ..] => Ok((Protocol::Five, socket.into())),
        ["1", "6", "unix", socket, "grpc", ..] => Ok((Protocol::Six, socket.into())),
        ["1", version, "unix", ..] if !["5", "6"].contains(&version) => {
            Err(format!("it speaks protocol {version}, and only 5 and 6 are supported; use another version of it"))
        }
        _ => Err(format!("it is not a provider plugin that listens on a Unix socket: it said `{line}`")),
    }
}

/// Once it serves, a plugin sends what its code prints over this stream, and hangs when nobody takes it.
async fn discard_stdio(mut client: Grpc<Channel>) -> Option<()> {
    client.ready().await.ok()?;
    let (route, codec) = ("/plugin.GRPCStdio/StreamStdio".parse().ok()?, ProstCodec::<Empty, Empty>::default());
    let mut prints = client.server_streaming(Request::new(Empty {}), route, codec).await.ok()?.into_inner();
    loop {
        prints.message().await.ok()??;
    }
}

fn root(mut error: &(dyn Error + 'static)) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
