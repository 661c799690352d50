//! One run of `ansible-playbook`.

use std::{
    ffi::{OsStr, OsString},
    io,
    path::{Path, PathBuf},
    process::ExitStatus,
    time::Duration,
};

use tokio::{
    io::{AsyncBufReadExt, AsyncRead, BufReader},
    sync::SemaphorePermit,
    time,
};
use wirebay_library::{Map, Value};

use super::{inputs::PlaybookInputs, report::Report, work_dir::WorkDir};
use crate::{
    Context, ProviderError,
    drivers::{
        common::{
            settings::{Settings, failed},
            unstarted::{not_started, reserve},
        },
        ssh::{pool, server::Server},
    },
    random_text,
    support::{
        open_files::Use,
        process::{Spawned, locate},
    },
};

/// The environment outranks `ansible.cfg`.
const FIXED_VARIABLES: [(&str, &str); 26] = [
    // Reach only the wired servers, and only through OpenSSH with the pinned host keys.
    ("ANSIBLE_INVENTORY_ENABLED", "wirebay_inventory"),
    ("ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED", "false"),
    ("ANSIBLE_INVENTORY_UNPARSED_FAILED", "true"),
    ("ANSIBLE_TRANSPORT", "ssh"),
    ("ANSIBLE_SSH_EXECUTABLE", "ssh"),
    ("ANSIBLE_SCP_EXECUTABLE", "scp"),
    ("ANSIBLE_SFTP_EXECUTABLE", "sftp"),
    ("ANSIBLE_HOST_KEY_CHECKING", "true"),
    ("ANSIBLE_SSH_HOST_KEY_CHECKING", "true"),
    // A module's arguments may be secret, so nothing may store them here or on the server.
    ("ANSIBLE_PIPELINING", "true"),
    ("ANSIBLE_SSH_PIPELINING", "true"),
    ("ANSIBLE_KEEP_REMOTE_FILES", "false"),
    ("ANSIBLE_NO_TARGET_SYSLOG", "true"),
    ("ANSIBLE_LOG_PATH", "/dev/null"),
    // There is no terminal to prompt on.
    ("ANSIBLE_ASK_PASS", "false"),
    ("ANSIBLE_BECOME_ASK_PASS", "false"),
    ("ANSIBLE_ASK_VAULT_PASS", "false"),
    // Keep to an output format in which the log can find secrets.
    ("ANSIBLE_STDOUT_CALLBACK", "default"),
    ("ANSIBLE_CALLBACK_RESULT_FORMAT", "json"),
    ("ANSIBLE_DIFF_ALWAYS", "false"),
    ("ANSIBLE_FORCE_COLOR", "false"),
    ("ANSIBLE_NOCOLOR", "true"),
    ("ANSIBLE_NOCOWS", "true"),
    ("PYTHONUNBUFFERED", "1"),
    // No caches in the user's folders, and integers of any length.
    ("PYTHONDONTWRITEBYTECODE", "1"),
    ("PYTHONINTMAXSTRDIGITS", "0"),
];
/// Keep check mode from writing local files: a fact cache, a retry file or a callback's report.
const CHECK_MODE_VARIABLES: [(&str, &str); 4] = [
    ("ANSIBLE_WIREBAY_GUARD", "1"),
    ("ANSIBLE_CACHE_PLUGIN", "memory"),
    ("ANSIBLE_RETRY_FILES_ENABLED", "false"),
    ("ANSIBLE_CALLBACKS_ENABLED", "default"),
];
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Apply,
    Check,
}

/// An `ansible-playbook` process, with the resources that must live as long as it does.
struct RunningPlaybook {
    spawned: Spawned,
    work_dir: WorkDir,
    servers: Vec<Server>,
    inputs: PlaybookInputs,
    /// The random prefix that tells event lines from other output.
    prefix: String,
    files: SemaphorePermit<'static>,
}

/// Succeeds only if tasks ran and no host failed, or if the guard stopped a check, which the report then says.
pub(super) async fn playbook(cx: &Context<'_>, settings: &Map, mode: Mode) -> Result<Report, ProviderError> {
    let started = start(cx, settings, mode).await;
    let RunningPlaybook { spawned, work_dir, servers, inputs, prefix, files: _files } =
        started.map_err(|error| if mode == Mode::Apply { not_started(error) } else { error })?;
    let name = settings.need_text("playbook")?;
    let (mut report, limit) = (Report::default(), settings.duration("timeout").unwrap_or(Duration::MAX));
    // A run that stopped between tasks would forget the handlers that it had notified, so a first cancel lets it finish.
    let stop = async { if mode == Mode::Check { cx.cancel.requested().await } else { cx.cancel.killed().await } };
    let ended = tokio::select! {
        ended = time::timeout(limit, follow(cx, spawned, &inputs, &prefix, &mut report)) => Some(ended),
        () = stop => None,
    };
    if mode == Mode::Apply {
        servers.iter().for_each(pool::invalidate);
    }
    let ended = ended.ok_or(ProviderError::Cancelled)?;
    work_dir.require_complete().map_err(|missing| failed(format!("{name} cannot run here: {missing}")))?;
    if report.guard_refusal.is_some() {
        return Ok(report);
    }
    let Ok(ended) = ended else {
        let task = report.task.map(|task| format!(", in the task `{task}`")).unwrap_or_default();
        return Err(failed(format!("{name} timed out after {}{task}", settings.shown("timeout"))));
    };
    let (status, error_output) = ended.map_err(|cause| cannot_run(name, cause))?;
    if !status.success() {
        let error_output = work_dir.with_short_paths(&error_output);
        return Err(report.failure().unwrap_or_else(|| failed(format!("{name} failed ({status}): {error_output}"))));
    }
    report.why_nothing_ran().map_or(Ok(report), |why| Err(failed(format!("{name} applied nothing: {why}"))))
}

async fn start(cx: &Context<'_>, settings: &Map, mode: Mode) -> Result<RunningPlaybook, ProviderError> {
    if cx.cancel.is_requested() {
        return Err(ProviderError::Cancelled);
    }
    settings.values().for_each(|value| cx.log.conceal(value));
    let servers = settings.value("servers").children().map(|server| Server::of(server, cx.log));
    let servers = servers.collect::<Result<Vec<_>, _>>()?;
    let program = require_tool(cx, "ansible-playbook", "install it with `pipx install ansible-core`")?;
    require_tool(cx, "ssh", "install OpenSSH's client, which Ansible connects with")?;

    let name = settings.need_text("playbook")?;
    let cannot = |cause| cannot_run(name, cause);
    let files = reserve(cx, Use::Tool).await?;
    let work_dir = tokio::select! {
        work_dir = WorkDir::find(cx, settings) => work_dir.map_err(cannot)?,
        () = cx.cancel.requested() => return Err(ProviderError::Cancelled),
    };
    let inputs = PlaybookInputs::new(settings, &servers, &work_dir).map_err(cannot)?;

    let mut command = vec![program.into_os_string()];
    command.extend(inputs.args.iter().cloned().chain(options(settings, mode)));
    command.push(work_dir.dir.join(Path::new(name).file_name().unwrap_or_default()).into());
    let prefix = random_text(24);
    let mut variables = cx.environment.variables.clone();
    variables.extend(FIXED_VARIABLES.map(|(name, value)| (name.into(), value.into())));
    if mode == Mode::Check && settings.value("unguardedCheck").as_bool() != Some(true) {
        variables.extend(CHECK_MODE_VARIABLES.map(|(name, value)| (name.into(), value.into())));
    }
    variables.insert("ANSIBLE_INVENTORY_PLUGINS".into(), inputs.scratch().join("inventory").into());
    variables.extend(work_dir.config.iter().map(|path| ("ANSIBLE_CONFIG".into(), path.into())));
    variables.insert("ANSIBLE_LOCAL_TEMP".into(), inputs.scratch().into());
    variables.insert("ANSIBLE_WIREBAY_PREFIX".into(), prefix.as_str().into());

    (cx.status)(if mode == Mode::Check { "starting Ansible in check mode" } else { "starting Ansible" });
    let command: Vec<_> = command.iter().map(OsString::as_os_str).collect();
    let dir = work_dir.config.as_deref().and_then(Path::parent).unwrap_or(&work_dir.dir);
    let spawned = Spawned::start(&command, variables, dir).await.map_err(cannot)?;
    Ok(RunningPlaybook { spawned, work_dir, servers, inputs, prefix, files })
}

fn cannot_run(playbook: &str, cause: io::Error) -> ProviderError {
    failed(format!("cannot run {playbook}: {cause}"))
}

fn require_tool(cx: &Context<'_>, name: &str, remedy: &str) -> Result<PathBuf, ProviderError> {
    locate(cx.environment, OsStr::new(name)).ok_or_else(|| failed(format!("{name} is not on PATH; {remedy}")))
}

fn options(settings: &Map, mode: Mode) -> Vec<OsString> {
    let mut options = Vec::new();
    options.extend((mode == Mode::Check).then(|| "--check".into()));
    options.extend((settings.value("become").as_bool() == Some(true)).then(|| "--become".into()));
    for (setting, option) in [("tags", "--tags"), ("skipTags", "--skip-tags")] {
        let tags = settings.value(setting).children().filter_map(Value::as_str);
        options.extend(tags.map(|tag| format!("{option}={tag}").into()));
    }
    options
}

/// Logs Ansible's output and records its events until it exits. Returns its status and last error. Dropping the future
/// kills it.
async fn follow(
    cx: &Context<'_>,
    spawned: Spawned,
    inputs: &PlaybookInputs,
    prefix: &str,
    report: &mut Report,
) -> io::Result<(ExitStatus, String)> {
    let Spawned { mut child, family, stdin, stdout, stderr } = spawned;
    drop(stdin);
    let is_event = |line: &[u8]| {
        let event = line.strip_prefix(prefix.as_bytes());
        event.into_iter().flat_map(serde_json::from_slice).for_each(|event| report.record(cx, event));
        event.is_some()
    };
    let pipes = futures::future::join(relay(cx, stdout, is_event), relay(cx, stderr, |_| false));
    let mut pipes = Box::pin(futures::future::maybe_done(pipes));
    let status = tokio::select! {
        biased;
        status = child.wait() => status?,
        Err(error) = inputs.send_variables() => return Err(error),
        never = async { (&mut pipes).await; std::future::pending().await } => never,
    };
    // This kills the ssh control masters too.
    drop(family);
    time::timeout(DRAIN_TIMEOUT, &mut pipes).await.ok();
    let (_, lines) = pipes.as_mut().take_output().unwrap_or_default();
    let start = lines.iter().rposition(|line| line.starts_with("[ERROR]") || line.starts_with("ERROR!"));
    Ok((status, lines[start.unwrap_or(0)..].join("\n")))
}

/// Logs each line for which `consume` returns false. Returns the last ones, masked.
async fn relay(cx: &Context<'_>, pipe: impl AsyncRead + Unpin, mut consume: impl FnMut(&[u8]) -> bool) -> Vec<String> {
    let (mut pipe, mut stream, mut line) = (BufReader::new(pipe), cx.log.stream(), Vec::new());
    while let Ok(1..) = pipe.read_until(b'\n', &mut line).await {
        if !consume(&line) {
            stream.push(&line);
        }
        line.clear();
    }
    stream.finish()
}
