//! Passes Ansible its inventory, keys and variables, none of which may reach a disk or a process's arguments.

use std::{
    ffi::OsString,
    fs, io,
    net::IpAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use serde_json::{Value as Json, json};
use tempfile::TempDir;
use tokio::{io::AsyncWriteExt, net::unix::pipe};
use wirebay_library::{Map, Value};

use super::{inventory, work_dir::WorkDir};
use crate::{
    drivers::{common::settings::Settings, ssh::server::Server},
    support::process::{Memory, folder_in_memory},
};

/// These come first on ssh's command line, where the first value of an option wins. A server may be just coming up, so
/// ssh retries the connection. Ansible's own retries would also resend a task that had started.
const SSH_OPTIONS: &str = "-F /dev/null -o StrictHostKeyChecking=yes -o GlobalKnownHostsFile=/dev/null \
    -o KnownHostsCommand=none -o VerifyHostKeyDNS=no -o NoHostAuthenticationForLocalhost=no -o UpdateHostKeys=no \
    -o ConnectionAttempts=4 \
    -o BatchMode=yes -o ServerAliveInterval=15 -o ServerAliveCountMax=8 -o ControlMaster=auto -o ControlPersist=10m";
/// A socket's path has 107 bytes, of which ssh takes 58 for the name.
const MAX_SOCKET_FOLDER_LEN: usize = 48;
const PLUGINS: [(&str, &str); 3] = [
    ("inventory/wirebay_inventory.py", include_str!("plugins/wirebay_inventory.py")),
    ("callback/wirebay_events.py", include_str!("plugins/wirebay_events.py")),
    ("wirebay_guard.py", include_str!("plugins/wirebay_guard.py")),
];

pub(super) struct PlaybookInputs {
    pub(super) args: Vec<OsString>,
    variables: String,
    files: Vec<Memory>,
    scratch: TempDir,
}

impl PlaybookInputs {
    /// `servers` are those of `settings`, in their order.
    pub(super) fn new(settings: &Map, servers: &[Server], work_dir: &WorkDir) -> io::Result<PlaybookInputs> {
        let scratch = folder_in_memory("wirebay-ansible-")?;
        let mut inputs = PlaybookInputs { args: Vec::new(), variables: String::new(), files: Vec::new(), scratch };

        for (name, code) in PLUGINS {
            let path = inputs.scratch().join(name);
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            fs::write(path, code)?;
        }
        let (inventory, path) =
            (inputs.inventory(settings, servers, work_dir)?, inputs.scratch().join("inventory.json"));
        inputs.files.push(Memory::at(path.clone(), &inventory.to_string())?);
        // Our inventory comes last, so that it can override the hosts of the user's.
        for path in work_dir.inventories.iter().chain([&path]) {
            inputs.args.extend(["--inventory".into(), path.into()]);
        }

        // Ansible resolves symlinks in the path of extra variables, which rules out a memfd, so they go through a FIFO.
        make_pipe(&inputs.pipe())?;
        inputs.variables = inputs.extra_variables(settings, servers)?.to_string();
        let mut variables = OsString::from("--extra-vars=@");
        variables.push(inputs.pipe());
        inputs.args.push(variables);

        if let Some(password) = settings.text("vaultPassword") {
            let path = inputs.memory_file(password)?;
            inputs.args.extend(["--vault-password-file".into(), path.into()]);
        }
        Ok(inputs)
    }

    /// A private folder, in memory where the system allows, since Ansible renders templates into it.
    pub(super) fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// Waits for Ansible to open the FIFO, and writes the variables to it once.
    pub(super) async fn send_variables(&self) -> io::Result<()> {
        loop {
            match pipe::OpenOptions::new().open_sender(self.pipe()) {
                Ok(mut sender) => return sender.write_all(self.variables.as_bytes()).await,
                Err(error) if error.raw_os_error() == Some(rustix::io::Errno::NXIO.raw_os_error()) => {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn pipe(&self) -> PathBuf {
        self.scratch().join("variables.json")
    }

    fn memory_file(&mut self, content: &str) -> io::Result<String> {
        let file = Memory::new(content)?;
        let path = file.path();
        self.files.push(file);
        Ok(path)
    }

    fn inventory(&mut self, settings: &Map, servers: &[Server], work_dir: &WorkDir) -> io::Result<Json> {
        let mut all = json!({"hosts": {}, "children": {}});
        let inventory_dir = match work_dir.inventories.first() {
            Some(inventory) => inventory.parent().filter(|_| !inventory.is_dir()).unwrap_or(inventory),
            None => &work_dir.dir,
        };
        for (server, given) in servers.iter().zip(settings.value("servers").children()) {
            let mut host = json!({
                "ansible_host": verbatim(&address(server)),
                "ansible_port": server.port,
                "ansible_user": verbatim(&server.user),
                "inventory_dir": verbatim(&inventory_dir.to_string_lossy()),
            });
            if let Some(file) = work_dir.inventories.first().filter(|path| path.is_file()) {
                host["inventory_file"] = verbatim(&file.to_string_lossy());
            }
            if let Some(key) = &server.private_key {
                host["ansible_ssh_private_key_file"] = self.memory_file(key)?.into();
                host["wirebay_ssh_args"] = "-o IdentitiesOnly=yes".into();
            }
            all["hosts"][&server.name] = host;
            for group in inventory::groups(settings, given).unwrap_or_default() {
                all["children"][group]["hosts"][&server.name] = Json::Null;
            }
        }
        Ok(json!({"all": all}))
    }

    /// Extra variables outrank every other source of variables, and `ansible.cfg`.
    fn extra_variables(&mut self, settings: &Map, servers: &[Server]) -> io::Result<Json> {
        let given = ["vars", "secretVars"].into_iter().filter_map(|name| settings.value(name).as_map()).flatten();
        let mut variables: Json = given.map(|(name, value)| (name.clone(), to_json(value))).collect();
        if let Some(password) = settings.text("becomePassword") {
            variables["ansible_become_password"] = verbatim(password);
        }
        let known_hosts = self.memory_file(&servers.iter().map(known_hosts_line).collect::<String>())?;
        let plain =
            |path: &&str| path.chars().all(|character| character.is_ascii_alphanumeric() || "/-_.".contains(character));
        let folder = self.scratch().to_str().filter(plain).filter(|path| path.len() <= MAX_SOCKET_FOLDER_LEN);
        let socket = folder.map_or("none".to_owned(), |folder| format!("{folder}/%C"));
        let own = "{{ wirebay_ssh_args | default('') }}";
        variables["ansible_ssh_args"] =
            format!("{SSH_OPTIONS} -o UserKnownHostsFile={known_hosts} -o ControlPath={socket} {own}").into();
        Ok(variables)
    }
}

/// The address as ssh normalises it to look up a host key.
fn address(server: &Server) -> String {
    server.address.parse::<IpAddr>().map_or_else(|_| server.address.to_lowercase(), |address| address.to_string())
}

fn known_hosts_line(server: &Server) -> String {
    match server.port {
        22 => format!("{} {}\n", address(server), server.host_key),
        port => format!("[{}]:{port} {}\n", address(server), server.host_key),
    }
}

/// Text that Ansible does not take for a template.
fn verbatim(text: &str) -> Json {
    json!({"__ansible_unsafe": text})
}

fn to_json(value: &Value) -> Json {
    match value.exposed() {
        Value::String(text) => verbatim(text),
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Map(map) => map.iter().map(|(name, value)| (name.clone(), to_json(value))).collect(),
        plain => plain.shown(),
    }
}

#[cfg(target_os = "linux")]
fn make_pipe(path: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, Mode, mkfifoat};
    Ok(mkfifoat(CWD, path, Mode::RUSR | Mode::WUSR)?)
}

#[cfg(not(target_os = "linux"))]
fn make_pipe(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
