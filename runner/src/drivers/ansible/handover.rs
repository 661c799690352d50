//! Hands Ansible its inventory, keys and variables, none of which may lie on a disk or in a process's arguments.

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

use super::{inventory, place::Place};
use crate::{
    drivers::{common::settings::Settings, ssh::server::Server},
    support::process::{Memory, folder_in_memory},
};

/// They come first on ssh's command line, where the first value of an option wins. A server may be just coming up, so ssh
/// tries to connect again. Ansible's own retries would also send a task again that had started.
const SSH_OPTIONS: &str = "-F /dev/null -o StrictHostKeyChecking=yes -o GlobalKnownHostsFile=/dev/null \
    -o KnownHostsCommand=none -o VerifyHostKeyDNS=no -o NoHostAuthenticationForLocalhost=no -o UpdateHostKeys=no \
    -o ConnectionAttempts=4 \
    -o BatchMode=yes -o ServerAliveInterval=15 -o ServerAliveCountMax=8 -o ControlMaster=auto -o ControlPersist=10m";
/// A socket's path has 107 bytes, of which ssh takes 58 for the name.
const LONGEST_SOCKET_FOLDER: usize = 48;
const PLUGINS: [(&str, &str); 3] = [
    ("inventory/wirebay_inventory.py", include_str!("plugins/wirebay_inventory.py")),
    ("callback/wirebay_events.py", include_str!("plugins/wirebay_events.py")),
    ("wirebay_guard.py", include_str!("plugins/wirebay_guard.py")),
];

pub(super) struct Handover {
    pub(super) args: Vec<OsString>,
    variables: String,
    files: Vec<Memory>,
    scratch: TempDir,
}

impl Handover {
    /// `servers` are those of `settings`, in their order.
    pub(super) fn new(settings: &Map, servers: &[Server], place: &Place) -> io::Result<Handover> {
        let scratch = folder_in_memory("wirebay-ansible-")?;
        let mut handover = Handover { args: Vec::new(), variables: String::new(), files: Vec::new(), scratch };

        for (name, code) in PLUGINS {
            let path = handover.scratch().join(name);
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            fs::write(path, code)?;
        }
        let (inventory, path) =
            (handover.inventory(settings, servers, place)?, handover.scratch().join("inventory.json"));
        handover.files.push(Memory::at(path.clone(), &inventory.to_string())?);
        // Ours comes last, and takes out the hosts that the others have brought.
        for path in place.inventories.iter().chain([&path]) {
            handover.args.extend(["--inventory".into(), path.into()]);
        }

        // Ansible resolves the links in this one path, so it cannot lead to a file in memory.
        make_pipe(&handover.pipe())?;
        handover.variables = handover.extra_variables(settings, servers)?.to_string();
        let mut variables = OsString::from("--extra-vars=@");
        variables.push(handover.pipe());
        handover.args.push(variables);

        if let Some(password) = settings.text("vaultPassword") {
            let path = handover.keep(password)?;
            handover.args.extend(["--vault-password-file".into(), path.into()]);
        }
        Ok(handover)
    }

    /// In memory where the system allows, since Ansible renders templates into it.
    pub(super) fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// Waits for Ansible to ask for its variables, and gives them once.
    pub(super) async fn feed(&self) -> io::Result<()> {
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

    fn keep(&mut self, content: &str) -> io::Result<String> {
        let file = Memory::new(content)?;
        let path = file.path();
        self.files.push(file);
        Ok(path)
    }

    fn inventory(&mut self, settings: &Map, servers: &[Server], place: &Place) -> io::Result<Json> {
        let mut all = json!({"hosts": {}, "children": {}});
        let inventory_dir = match place.inventories.first() {
            Some(inventory) => inventory.parent().filter(|_| !inventory.is_dir()).unwrap_or(inventory),
            None => &place.dir,
        };
        for (server, given) in servers.iter().zip(settings.value("servers").children()) {
            let mut host = json!({
                "ansible_host": verbatim(&address(server)),
                "ansible_port": server.port,
                "ansible_user": verbatim(&server.user),
                "inventory_dir": verbatim(&inventory_dir.to_string_lossy()),
            });
            if let Some(file) = place.inventories.first().filter(|path| path.is_file()) {
                host["inventory_file"] = verbatim(&file.to_string_lossy());
            }
            if let Some(key) = &server.private_key {
                host["ansible_ssh_private_key_file"] = self.keep(key)?.into();
                host["wirebay_ssh_args"] = "-o IdentitiesOnly=yes".into();
            }
            all["hosts"][&server.name] = host;
            for group in inventory::groups(settings, given).unwrap_or_default() {
                all["children"][group]["hosts"][&server.name] = Json::Null;
            }
        }
        Ok(json!({"all": all}))
    }

    /// No other source of variables, and no `ansible.cfg`, outranks these.
    fn extra_variables(&mut self, settings: &Map, servers: &[Server]) -> io::Result<Json> {
        let given = ["vars", "secretVars"].into_iter().filter_map(|name| settings.value(name).as_map()).flatten();
        let mut variables: Json = given.map(|(name, value)| (name.clone(), data(value))).collect();
        if let Some(password) = settings.text("becomePassword") {
            variables["ansible_become_password"] = verbatim(password);
        }
        let pins = self.keep(&servers.iter().map(pin).collect::<String>())?;
        let plain = |path: &&str| path.chars().all(|sign| sign.is_ascii_alphanumeric() || "/-_.".contains(sign));
        let folder = self.scratch().to_str().filter(plain).filter(|path| path.len() <= LONGEST_SOCKET_FOLDER);
        let socket = folder.map_or("none".to_owned(), |folder| format!("{folder}/%C"));
        let own = "{{ wirebay_ssh_args | default('') }}";
        variables["ansible_ssh_args"] =
            format!("{SSH_OPTIONS} -o UserKnownHostsFile={pins} -o ControlPath={socket} {own}").into();
        Ok(variables)
    }
}

/// As ssh spells it when it looks for a host key.
fn address(server: &Server) -> String {
    server.address.parse::<IpAddr>().map_or_else(|_| server.address.to_lowercase(), |address| address.to_string())
}

fn pin(server: &Server) -> String {
    match server.port {
        22 => format!("{} {}\n", address(server), server.host_key),
        port => format!("[{}]:{port} {}\n", address(server), server.host_key),
    }
}

/// Text that Ansible does not take for a template.
fn verbatim(text: &str) -> Json {
    json!({"__ansible_unsafe": text})
}

fn data(value: &Value) -> Json {
    match value.exposed() {
        Value::String(text) => verbatim(text),
        Value::List(items) => items.iter().map(data).collect(),
        Value::Map(map) => map.iter().map(|(name, value)| (name.clone(), data(value))).collect(),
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
