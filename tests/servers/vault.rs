//! A Vault in development mode: unsealed, in memory, with a KV version 2 mount at `secret`.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
    process::Command,
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use serde_json::{Value, json};

use super::{Authority, Tethered, free_port, installed, standby, wait_to_answer};

const ROOT: &str = "root-token";

const LIFE: &str = r#""$0" server -dev -dev-no-store-token -dev-root-token-id="$1" -dev-listen-address="127.0.0.1:$2" -config="$3" &
read -r _
kill -9 $!"#;

pub(crate) struct Vault {
    port: u16,
    /// It is the same Vault there, with a certificate for 127.0.0.1 from `authority`.
    pub(crate) tls_port: u16,
    pub(crate) authority: Authority,
    folders: AtomicUsize,
    _life: Tethered,
}

impl Vault {
    /// One for all the tests that do not disturb it.
    pub(crate) fn shared() -> &'static Vault {
        static SHARED: LazyLock<Vault> = LazyLock::new(Vault::start);
        &SHARED
    }

    pub(crate) fn start() -> Vault {
        let (port, mut command) = (free_port(), Command::new("/bin/sh"));
        command.env_clear().env("HOME", "/nonexistent").args(["-c", LIFE]).arg(installed("vault"));
        let (authority, tls_port) = (Authority::new(), free_port());
        let [certificate, key] = authority.issue("127.0.0.1");
        let config = key.with_extension("json");
        let listener =
            json!({"address": format!("127.0.0.1:{tls_port}"), "tls_cert_file": certificate, "tls_key_file": key});
        std::fs::write(&config, json!({"listener": [{"tcp": listener}]}).to_string()).unwrap();
        let _life = Tethered::start(command.args([ROOT, &port.to_string()]).arg(config));
        let vault = Vault { port, tls_port, authority, folders: 0.into(), _life };
        let is_ready = |answer: String| answer.starts_with("HTTP/1.0 200");
        wait_to_answer("Vault", || vault.send("GET", "secret/config", &json!({})).is_ok_and(is_ready));
        vault
    }

    /// The settings for a new, empty folder, with a token that has the manual's policy for it and nothing more.
    pub(crate) fn folder(&self) -> [(&'static str, String); 4] {
        let name = format!("folder{}", self.folders.fetch_add(1, Ordering::Relaxed));
        let policy = format!(
            r#"path "secret/data/{name}/*" {{ capabilities = ["create", "read", "update"] }}
               path "secret/metadata/{name}/projects/*" {{ capabilities = ["list", "delete"] }}
               path "auth/token/renew-self" {{ capabilities = ["update"] }}"#
        );
        self.ask("PUT", &format!("sys/policies/acl/{name}"), json!({"policy": policy}));
        [
            ("WIREBAY_SECRET_TYPE", "vault".to_owned()),
            ("WIREBAY_SECRET_VAULT_ADDR", format!("http://127.0.0.1:{}", self.port)),
            ("WIREBAY_SECRET_VAULT_TOKEN", self.token(&name, "1h")),
            ("WIREBAY_SECRET_VAULT_PATH", name),
        ]
    }

    /// With the policy of the folder `name` alone.
    pub(crate) fn token(&self, name: &str, lease: &str) -> String {
        let token = json!({"policies": [name], "no_default_policy": true, "ttl": lease});
        self.ask("POST", "auth/token/create", token)["auth"]["client_token"].as_str().unwrap().to_owned()
    }

    pub(crate) fn knows(&self, token: &str) -> bool {
        self.send("POST", "auth/token/lookup", &json!({"token": token})).unwrap().starts_with("HTTP/1.0 200")
    }

    /// The address of a new standby of this Vault.
    pub(crate) fn standby(&self) -> String {
        format!("http://127.0.0.1:{}", standby::start(self.port))
    }

    /// As root. The request must succeed.
    #[track_caller]
    pub(crate) fn ask(&self, method: &str, path: &str, body: Value) -> Value {
        let answer = self.send(method, path, &body).unwrap();
        assert!(answer.starts_with("HTTP/1.0 2"), "{answer}");
        serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap_or_default()
    }

    /// By hand, since it is called both inside and outside a runtime, and the `vault` tool is slow to start.
    fn send(&self, method: &str, path: &str, body: &Value) -> io::Result<String> {
        let (mut stream, body, mut answer) =
            (TcpStream::connect(("127.0.0.1", self.port))?, body.to_string(), String::new());
        let head = format!("Host: 127.0.0.1\r\nX-Vault-Token: {ROOT}\r\nContent-Length: {}", body.len());
        stream.write_all(format!("{method} /v1/{path} HTTP/1.0\r\n{head}\r\n\r\n{body}").as_bytes())?;
        stream.read_to_string(&mut answer).map(|_| answer)
    }
}
