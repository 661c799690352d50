//! `test/world`, a provider plugin for tests. It keeps its objects, and a log of every write, in a folder.
//!
//! | Setting | Meaning |
//! |---|---|
//! | `folder` | Holds `world.json` and `faults/`. |
//! | `account` | Objects of other accounts read as gone. Default: `main`. |
//! | `token` | A sensitive `ACCOUNT` or `ACCOUNT:ANYTHING`, which wins over `account`. |
//! | `label` | Has no effect. |
//!
//! `schema.rs` lists the resource types and their attributes, and `writes.rs` the faults. Every type imports by id.
//! The plugin speaks protocol 6 without TLS, so `tofu` needs `TF_DISABLE_PLUGIN_TLS=1`.

mod calls;
mod messages;
mod plan;
mod schema;
mod store;
mod values;
mod writes;

use std::{env, error::Error, fs, path::PathBuf, process, sync::Arc, time::Duration};

use h2::{RecvStream, server::SendResponse};
use http::{HeaderMap, HeaderValue, Request, Response};
use prost::bytes::Bytes;
use tokio::{
    net::{UnixListener, UnixStream},
    signal::unix::{SignalKind, signal},
    sync::Notify,
};

use crate::calls::Plugin;

type Fallible = Result<(), Box<dyn Error + Send + Sync>>;

/// A gRPC message follows one byte for compression and four for its length.
const PREFIX: usize = 5;

static SHUTDOWN: Notify = Notify::const_new();

#[tokio::main(flavor = "current_thread")]
async fn main() -> Fallible {
    // Real plugins survive the Ctrl-C that reaches their host's process group.
    let _interrupts = signal(SignalKind::interrupt())?;
    let folder = env::var_os("PLUGIN_UNIX_SOCKET_DIR").map_or_else(env::temp_dir, PathBuf::from);
    let socket = folder.join(format!("world{}", process::id()));
    _ = fs::remove_file(&socket);
    let listener = UnixListener::bind(&socket)?;
    println!("1|6|unix|{}|grpc|", socket.display());

    let plugin = Arc::new(Plugin::default());
    loop {
        tokio::select! {
            accepted = listener.accept() => drop(tokio::spawn(serve(accepted?.0, plugin.clone()))),
            () = SHUTDOWN.notified() => break,
        }
    }
    _ = fs::remove_file(&socket);
    // The answer to `Shutdown` has yet to be flushed, and a held create must not delay the exit.
    tokio::time::sleep(Duration::from_millis(1)).await;
    process::exit(0)
}

async fn serve(stream: UnixStream, plugin: Arc<Plugin>) -> Fallible {
    let mut connection = h2::server::handshake(stream).await?;
    while let Some((request, reply)) = connection.accept().await.transpose()? {
        tokio::spawn(answer(request, reply, plugin.clone()));
    }
    Ok(())
}

async fn answer(request: Request<RecvStream>, mut reply: SendResponse<Bytes>, plugin: Arc<Plugin>) -> Fallible {
    let (head, mut body) = request.into_parts();
    let route = head.uri.path();
    let message = if let Some(call) = route.strip_prefix("/tfplugin6.Provider/").map(str::to_owned) {
        let mut received = Vec::new();
        while let Some(chunk) = body.data().await.transpose()? {
            body.flow_control().release_capacity(chunk.len())?;
            received.extend(chunk);
        }
        tokio::task::spawn_blocking(move || plugin.call(&call, &received[PREFIX..])).await?
    } else if route == "/plugin.GRPCController/Shutdown" {
        SHUTDOWN.notify_one();
        Some(Vec::new())
    } else {
        None
    };

    let response = Response::builder().header("content-type", "application/grpc");
    let Some(message) = message else {
        const UNIMPLEMENTED: &str = "12";
        reply.send_response(response.header("grpc-status", UNIMPLEMENTED).body(())?, true)?;
        return Ok(());
    };
    let mut stream = reply.send_response(response.body(())?, false)?;
    stream.send_data([&[0][..], &u32::try_from(message.len())?.to_be_bytes(), &message].concat().into(), false)?;
    stream.send_trailers(HeaderMap::from_iter([("grpc-status".parse()?, HeaderValue::from_static("0"))]))?;
    Ok(())
}
