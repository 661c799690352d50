//! A PostgreSQL server that lets nobody in over TCP without a password.

use std::{
    fs,
    net::TcpStream,
    path::PathBuf,
    process::{Command, Output},
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use super::{Authority, Tethered, free_port, installed, wait_to_answer};

/// PostgreSQL refuses to be root. As nobody, it must still read its installation, which may be in root's home.
const AS_NOBODY: &str = "--reuid 65534 --regid 65534 --clear-groups \
    --securebits +no_setuid_fixup --inh-caps +dac_override --ambient-caps +dac_override";

const LIFE: &str = r#"initdb -D data -U postgres -E UTF8 --no-locale --no-sync --auth-local trust --auth-host scram-sha-256
pg_ctl -D data -l log -o "-F -h 127.0.0.1 -p $1 -k $PWD/data -c max_connections=300" start
read -r _
pg_ctl -D data -m immediate stop
rm -rf "$PWD""#;

const POOLER_LIFE: &str = r#"/usr/sbin/pgbouncer "$1" &
read -r _
kill -9 $!"#;

/// A PgBouncer in front of one database.
pub(crate) struct Pooler {
    pub(crate) url: String,
    _life: Tethered,
}

pub(crate) struct Postgres {
    pub(crate) port: u16,
    folder: PathBuf,
    databases: AtomicUsize,
    life: Option<Tethered>,
}

impl Postgres {
    /// One for all the tests that do not disturb it.
    pub(crate) fn shared() -> &'static Postgres {
        static SHARED: LazyLock<Postgres> = LazyLock::new(Postgres::start);
        &SHARED
    }

    pub(crate) fn start() -> Postgres {
        let folder = tempfile::tempdir().unwrap().keep();
        let mut server = Postgres { port: free_port(), folder, databases: 0.into(), life: None };
        server.life = Some(Tethered::start(server.command("sh").args(["-c", LIFE, "sh", &server.port.to_string()])));
        wait_to_answer("PostgreSQL", || server.psql("postgres", "select 1").status.success());
        server
    }

    /// The URL of a new, empty database, whose owner is no superuser.
    pub(crate) fn database(&self) -> String {
        let name = format!("db{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.sql(&format!("set scram_iterations = 1; create role {name} login password 'db-password'"));
        self.sql(&format!("create database {name} owner {name}"));
        format!("postgres://{name}:db-password@127.0.0.1:{}/{name}", self.port)
    }

    /// With stock settings but for `settings`. `url` is from [`Postgres::database`].
    pub(crate) fn pooler(&self, url: &str, settings: &str) -> Pooler {
        let (name, port) = (url.rsplit('/').next().unwrap(), free_port());
        let [users, config] = ["users", "ini"].map(|kind| self.folder.join(format!("pooler-{port}.{kind}")));
        fs::write(&users, format!("\"{name}\" \"db-password\"\n")).unwrap();
        let databases = format!("[databases]\n{name} = host=127.0.0.1 port={}", self.port);
        let listening = format!("listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =");
        let logins = format!("auth_type = scram-sha-256\nauth_file = {}", users.display());
        fs::write(&config, format!("{databases}\n[pgbouncer]\n{listening}\n{logins}\n{settings}\n")).unwrap();
        let _life = Tethered::start(self.command("sh").args(["-c", POOLER_LIFE, "sh"]).arg(config));
        wait_to_answer("PgBouncer", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Pooler { url: url.replace(&format!(":{}/", self.port), &format!(":{port}/")), _life }
    }

    /// From now on it offers TLS, as `name`.
    pub(crate) fn offer_tls(&self, authority: &Authority, name: &str) {
        let [certificate, key] = authority.issue(name);
        self.sql(&format!("alter system set ssl_cert_file = '{}'", certificate.display()));
        self.sql(&format!("alter system set ssl_key_file = '{}'", key.display()));
        self.sql("alter system set ssl = on");
        self.restart();
    }

    /// Every connection becomes read-only, as in the first half of a failover.
    pub(crate) fn demote(&self) {
        self.sql("alter system set default_transaction_read_only = on");
        self.sql("select pg_reload_conf()");
        wait_to_answer("the reload", || self.sql("show transaction_read_only") == "on");
    }

    /// New connections to this database may write again. Those that are open stay read-only.
    pub(crate) fn promote(&self, url: &str) {
        let name = url.rsplit('/').next().unwrap();
        self.sql(&format!("begin read write; alter database {name} set default_transaction_read_only = off; commit"));
    }

    /// Cuts every connection without a checkpoint, and returns once it serves again.
    pub(crate) fn restart(&self) {
        let mut restart = self.command("pg_ctl");
        assert!(
            restart.args(["-D", "data", "-l", "log", "-m", "immediate", "restart"]).output().unwrap().status.success()
        );
    }

    /// As the superuser, who needs no password on the socket.
    #[track_caller]
    pub(crate) fn sql(&self, statement: &str) -> String {
        self.sql_in("postgres", statement)
    }

    /// `database` is a name, or a URL from [`Postgres::database`].
    #[track_caller]
    pub(crate) fn sql_in(&self, database: &str, statement: &str) -> String {
        let output = self.psql(database.rsplit('/').next().unwrap(), statement);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    fn psql(&self, database: &str, statement: &str) -> Output {
        let url = format!("postgresql://postgres@/{database}?host={}/data&port={}", self.folder.display(), self.port);
        let mut psql = Command::new(installed("psql"));
        psql.env_clear().env("PGCLIENTENCODING", "UTF8").args(["-XAtqw", "-c", statement, &url]).output().unwrap()
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new("/usr/bin/setpriv");
        let privileges = if rustix::process::geteuid().is_root() { AS_NOBODY } else { "" };
        let path = format!("{}:/usr/bin:/bin", installed("psql").parent().unwrap().display());
        command
            .args(privileges.split_whitespace())
            .arg(program)
            .current_dir(&self.folder)
            .env_clear()
            .env("PATH", path);
        command
    }
}
