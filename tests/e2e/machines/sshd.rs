//! A real sshd on loopback, whose sessions live in a temporary folder.

use std::{
    fs,
    net::TcpStream,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use rustix::process::geteuid;
use tempfile::TempDir;

use crate::support::{
    Process,
    daemon::{bound, free_port, installed, wait_to_serve},
};

/// As root, sshd needs an account and a folder that the system may lack. So root runs it as an ordinary user, who exists
/// only in a namespace of its own.
const AS_TESTER: &str = "--map-user=1000 --map-group=1000 --mount --keep-caps sh as-tester";
const BECOME_TESTER: &str = "mount --bind passwd /etc/passwd && mount --bind group /etc/group &&
exec setpriv --ambient-caps -all --inh-caps -all --pdeathsig KILL \"$@\"";

pub(super) struct Sshd {
    pub(super) port: u16,
    pub(super) user: String,
    process: Option<Process>,
    folder: TempDir,
}

impl Sshd {
    /// It listens on 127.0.0.1, and lets `user` in with `private_key()`.
    pub(super) fn start() -> Sshd {
        let user = match geteuid().is_root() {
            true => "tester".to_owned(),
            false => run(Command::new("id").arg("-un")).trim().to_owned(),
        };
        let mut sshd = Sshd { port: free_port(), user, process: None, folder: TempDir::new().unwrap() };
        sshd.configure();
        sshd.authorize(&sshd.keygen("login", &["-t", "ed25519"]));
        sshd.restart_with_new_host_key();
        sshd
    }

    fn configure(&self) {
        let (top, port, path) = (self.folder.path().display(), self.port, std::env::var("PATH").unwrap());
        for folder in ["home", "bin", "cloud.cfg.d"] {
            fs::create_dir(self.own(folder)).unwrap();
        }
        let sftp = installed("sshd").with_file_name("../libexec/sftp-server");
        let sftp = if sftp.exists() { sftp } else { "/usr/lib/openssh/sftp-server".into() };
        let config = format!(
            "ListenAddress 127.0.0.1:{port}\nAuthorizedKeysFile {top}/authorized_keys\nStrictModes no\nPidFile none\n\
             PasswordAuthentication no\nKbdInteractiveAuthentication no\nPermitUserRC no\nPerSourcePenalties no\n\
             Subsystem sftp {}\nSetEnv HOME={top}/home CLOUD_CFG={top}/cloud.cfg\nForceCommand exec /bin/sh {top}/session\n",
            sftp.display()
        );
        let session =
            format!("cd && PATH='{top}/bin:{path}' exec /bin/sh -c \"${{SSH_ORIGINAL_COMMAND:-exec /bin/sh}}\"\n");
        let passwd = format!("tester:x:1000:1000::{top}/home:/bin/sh\n");
        for (name, content) in [
            ("config", config.as_str()),
            ("session", &session),
            ("passwd", &passwd),
            ("group", "tester:x:1000:\n"),
            ("as-tester", BECOME_TESTER),
            ("authorized_keys", ""),
        ] {
            fs::write(self.own(name), content).unwrap();
        }
    }

    /// A path in the server's folder, which holds `home`, `bin`, the keys, and `cloud.cfg.d` for `$CLOUD_CFG`.
    pub(super) fn own(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A path in the sessions' HOME, which is also their working folder.
    pub(super) fn path(&self, relative: &str) -> PathBuf {
        self.own("home").join(relative)
    }

    #[track_caller]
    pub(super) fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).expect(relative)
    }

    pub(super) fn private_key(&self) -> String {
        fs::read_to_string(self.own("login")).unwrap()
    }

    /// As `ssh-ed25519 AAAA…`.
    pub(super) fn host_key(&self) -> String {
        public_half(&self.own("host"))
    }

    /// Makes the key `own(name)` anew, with these options of ssh-keygen. Returns its public half.
    pub(super) fn keygen(&self, name: &str, options: &[&str]) -> String {
        _ = fs::remove_file(self.own(name));
        run(Command::new(installed("ssh-keygen"))
            .args(["-q", "-N", "", "-C", "", "-f"])
            .arg(self.own(name))
            .args(options));
        public_half(&self.own(name))
    }

    pub(super) fn authorize(&self, public_key: &str) {
        let keys = fs::read_to_string(self.own("authorized_keys")).unwrap();
        fs::write(self.own("authorized_keys"), format!("{keys}{public_key}\n")).unwrap();
    }

    /// Adds a line to its settings, and restarts it.
    pub(super) fn set(&mut self, line: &str) {
        let config = fs::read_to_string(self.own("config")).unwrap();
        fs::write(self.own("config"), format!("{line}\n{config}")).unwrap();
        self.restart(&["host"]);
    }

    /// Puts a shell script first on the sessions' PATH.
    pub(super) fn stand_in(&self, command: &str, script: &str) {
        let path = self.own("bin").join(command);
        fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// What it has logged since it last started.
    pub(super) fn log(&self) -> String {
        self.process.as_ref().map(Process::stderr).unwrap_or_default()
    }

    /// Stops listening. Sessions that are open go on.
    pub(super) fn stop(&mut self) {
        self.process = None;
    }

    pub(super) fn restart_with_new_host_key(&mut self) {
        self.keygen("host", &["-t", "ed25519"]);
        self.restart(&["host"]);
    }

    /// On the same port, with these of its keys as host keys. The first is `host`.
    pub(super) fn restart(&mut self, host_keys: &[&str]) {
        self.stop();
        let (sshd, folder) = (installed("sshd"), self.folder.path());
        let mut command = match geteuid().is_root() {
            true => bound("", Path::new("unshare"), &format!("{AS_TESTER} {}", sshd.display()), folder),
            false => bound("", &sshd, "", folder),
        };
        command.args(["-D", "-e", "-f"]).arg(self.own("config"));
        for key in host_keys {
            command.arg("-h").arg(self.own(key));
        }
        let mut process = Process::start(command, "");
        wait_to_serve(&mut process, || TcpStream::connect(("127.0.0.1", self.port)).is_ok());
        self.process = Some(process);
    }
}

fn public_half(key: &Path) -> String {
    fs::read_to_string(key.with_extension("pub")).unwrap().trim().to_owned()
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
