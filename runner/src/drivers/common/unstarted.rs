//! Failures that come before a write's first effect, and so leave nothing in doubt.

use tokio::sync::SemaphorePermit;

use crate::{
    Context, ProviderError,
    support::open_files::{self, Use},
};

/// Marks the error of a write that has certainly changed nothing.
pub(crate) fn not_started(error: ProviderError) -> ProviderError {
    ProviderError::NotStarted(error.to_string())
}

/// Reserves open files, unless the operation is cancelled first.
pub(crate) async fn reserve(cx: &Context<'_>, files: Use) -> Result<SemaphorePermit<'static>, ProviderError> {
    tokio::select! {
        biased;
        reserved = open_files::reserve(files) => Ok(reserved),
        () = cx.cancel.requested() => Err(ProviderError::Cancelled),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{ProviderError, drivers::harness::Bench};

    /// Its port is held and never listened on, so that nothing else could be reached.
    fn closed_server() -> (tokio::net::TcpSocket, serde_json::Value) {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let bench = Bench::new("fs.file");
        let private_key = bench.sh("ssh-keygen -q -t ed25519 -N '' -C '' -f key; cat key") + "\n";
        let server = json!({
            "name": "web", "address": "127.0.0.1", "port": socket.local_addr().unwrap().port(), "user": "nobody",
            "machine": "m", "hostKey": bench.sh("cat key.pub").trim(), "privateKey": private_key,
        });
        (socket, server)
    }

    #[tokio::test]
    async fn a_write_that_fails_before_its_first_effect_has_not_started() {
        let (_held, server) = closed_server();
        for (resource_type, with, cause) in [
            ("command.local", json!({"create": "true", "dir": "nowhere"}), "there is no folder"),
            ("fs.file", json!({"path": "file/below"}), "a file is in the place"),
            ("fs.directory", json!({"path": "file"}), "a file is in its place"),
            ("ssh.command", json!({"server": server, "create": "true"}), "refused"),
            ("ssh.file", json!({"server": server, "path": "f"}), "refused"),
            ("ansible.playbook", json!({"servers": [server], "playbook": "site.yml", "files": "0"}), "not on PATH"),
        ] {
            let bench = Bench::new(resource_type).with_variable("PATH", "/nowhere");
            bench.put("file", "");
            let error = bench.write(with, None).await.err().unwrap();
            assert!(
                matches!(&error, ProviderError::NotStarted(it) if it.contains(cause)),
                "{resource_type}: {error:?}"
            );
        }
    }

    #[tokio::test]
    async fn a_script_that_ran_and_failed_has_started() {
        let failed = Bench::new("command.local").write(json!({"create": "exit 127"}), None).await.err();
        assert!(matches!(failed, Some(ProviderError::Failed(_))), "{failed:?}");
    }
}
