//! Where an instance's state is stored, and the name by which two instances are found to share it.

use std::{
    fs,
    path::{Component, Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;
use serde_json::{Value as Json, json};
use wirebay_library::joined;

use super::{
    module::Module,
    settings::{DEFAULT_WORKSPACE, Settings, StateOwner},
};
use crate::Environment;

const STATE_FILE: &str = "terraform.tfstate";
/// How the name of a local state begins.
const FILE: &str = "the file ";
const WORKSPACES: &str = "terraform.tfstate.d";

/// The backends' settings that tell one state from another. Credentials are not among them: they change.
const LOCATION_SETTINGS: [&str; 19] = [
    "address",
    "bucket",
    "config_context",
    "conn_str",
    "container_name",
    "endpoint",
    "endpoints",
    "hostname",
    "key",
    "namespace",
    "organization",
    "path",
    "prefix",
    "schema_name",
    "secret_suffix",
    "storage_account_name",
    "table_name",
    "workspace_key_prefix",
    "workspaces",
];

/// The variables that stand in for such a setting: the backend, the setting, the variable.
const LOCATION_VARIABLES: [(&str, &str, &str); 7] = [
    ("http", "address", "TF_HTTP_ADDRESS"),
    ("pg", "conn_str", "PG_CONN_STR"),
    ("pg", "schema_name", "PG_SCHEMA_NAME"),
    ("pg", "table_name", "PG_TABLE_NAME"),
    ("kubernetes", "namespace", "KUBE_NAMESPACE"),
    ("cloud", "hostname", "TF_CLOUD_HOSTNAME"),
    ("cloud", "organization", "TF_CLOUD_ORGANIZATION"),
];

/// A URL's user and password, and the like in a query or in a connection string of `name=value` pairs.
static CREDENTIALS: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"[\w-]*(?:password|token|secret|signature|credential|api[_-]?key)|\bsig";
    Regex::new(&format!(r"(?i)(://)[^/\s]*@|(?:{name})\s*=\s*(?:'(?:\\.|[^'\\])*'|[^\s&]*)")).expect("it is a pattern")
});

#[derive(Debug, PartialEq, Eq)]
pub(super) enum StateLocation {
    Wirebay,
    /// The `local` backend, with its paths led back from the working copy to the module's own folder.
    Files {
        state: PathBuf,
        workspaces: PathBuf,
    },
    /// Any other backend that the module declares, by its type.
    Backend(String),
}

impl StateLocation {
    pub(super) fn of(settings: &Settings, module: &Module, origin: &Path) -> Result<StateLocation, String> {
        let declared = match &module.backend {
            _ if settings.state_owner != StateOwner::Own => return Ok(StateLocation::Wirebay),
            Some((kind, _)) if kind != "local" => return Ok(StateLocation::Backend(kind.clone())),
            declared => declared.as_ref().map(|(_, declared)| declared),
        };
        if let Some(name) = settings.backend.keys().find(|name| !["path", "workspace_dir"].contains(&name.as_str())) {
            return Err(format!(
                "`backend.{name}` means nothing to a local state; does the module declare its backend?"
            ));
        }
        let path = |name: &str, usual: &str| {
            let written = declared.and_then(|it| it.get(name)?.as_str());
            match settings.backend.get(name).and_then(|it| it.as_str()) {
                Some(given) => Ok(located(origin, given)),
                None if written.is_some_and(|it| it.contains("${")) => {
                    Err(format!("the local backend's `{name}` is an expression; give its value as `backend.{name}`"))
                }
                None => Ok(located(origin, written.unwrap_or(usual))),
            }
        };
        Ok(StateLocation::Files { state: path("path", STATE_FILE)?, workspaces: path("workspace_dir", WORKSPACES)? })
    }

    /// The file of a local state.
    pub(super) fn file(&self, workspace: &str, environment: &Environment) -> Option<PathBuf> {
        let StateLocation::Files { state, workspaces } = self else { return None };
        let usual = workspace == DEFAULT_WORKSPACE;
        let file = if usual { state.clone() } else { workspaces.join(workspace).join(STATE_FILE) };
        Some(real_path_in(environment, &file))
    }

    /// The state's name. It stays the same when credentials change, and when Wirebay's workspace is moved.
    pub(super) fn name(&self, settings: &Settings, module: &Module, environment: &Environment) -> Option<String> {
        let StateLocation::Backend(kind) = self else {
            return self.file(&settings.workspace, environment).map(|file| format!("{FILE}{}", file.display()));
        };
        let written = |name: &str| {
            let given = settings.backend.get(name).map(|it| it.revealed().shown());
            given.or_else(|| module.backend.as_ref()?.1.get(name).cloned())
        };
        let values_behind = |text: &str| {
            let names = module.names_behind(text).into_iter();
            names.filter_map(|name| Some((value_of(&name, settings, module, environment)?, name))).collect()
        };
        Some(backend_name(kind, settings, environment, written, values_behind))
    }

    /// The name that a backend would have with each setting written out. `initialized` is what `init` has noted of it.
    pub(super) fn resolved_name(
        &self,
        initialized: &Json,
        settings: &Settings,
        environment: &Environment,
    ) -> Option<String> {
        let (StateLocation::Backend(kind), config) = (self, &initialized["backend"]["config"]) else { return None };
        let resolved = |name: &str| {
            let mut value = config.get(name).filter(|it| !it.is_null())?.clone();
            value.as_object_mut().into_iter().for_each(|block| block.retain(|_, it| !it.is_null()));
            Some(value).filter(|_| name != "workspace_key_prefix" || settings.workspace != DEFAULT_WORKSPACE)
        };
        config.is_object().then(|| backend_name(kind, settings, environment, resolved, |_| Vec::new()))
    }

    /// For an override file: what takes the place of the module's `backend` block.
    pub(super) fn overriding(&self) -> Option<Json> {
        let backend = match self {
            StateLocation::Wirebay => json!({"http": {}}),
            StateLocation::Files { state, workspaces } => {
                json!({"local": {"path": state.to_string_lossy(), "workspace_dir": workspaces.to_string_lossy()}})
            }
            StateLocation::Backend(_) => return None,
        };
        Some(json!({"backend": backend}))
    }
}

/// `values_behind` gives the values that a setting's text is worked out from, with their names.
fn backend_name(
    kind: &str,
    settings: &Settings,
    environment: &Environment,
    setting: impl Fn(&str) -> Option<Json>,
    values_behind: impl Fn(&str) -> Vec<(Json, String)>,
) -> String {
    let mut place = Vec::new();
    for name in LOCATION_SETTINGS {
        let stand_in = LOCATION_VARIABLES.iter().find(|it| (it.0, it.1) == (kind, name));
        let value = setting(name).or_else(|| settings.env.variable(environment, stand_in?.2).map(Json::from));
        let Some(value) = value else { continue };
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        place.push(format!("{name} {}", CREDENTIALS.replace_all(&text, "$1")));
        for (value, name) in values_behind(&text) {
            place.push(format!("{name} {}", CREDENTIALS.replace_all(&value.to_string(), "$1")));
        }
    }
    let place = if place.is_empty() { String::new() } else { format!(" at {}", place.join(", ")) };
    format!("the workspace {} of the {kind} backend{place}", settings.workspace)
}

/// The value of `var.NAME`, in the tool's order of precedence, or of a `local.NAME` that is constant.
fn value_of(name: &str, settings: &Settings, module: &Module, environment: &Environment) -> Option<Json> {
    let variable = name.strip_prefix("var.");
    if let Some(passed) = variable.and_then(|it| settings.vars.get(it)) {
        return Some(passed.revealed().shown());
    }
    let inherited = || settings.env.variable(environment, &format!("TF_VAR_{}", variable?)).map(Json::from);
    let value =
        module.tfvars_values.get(name).cloned().or_else(inherited).or_else(|| module.defaults.get(name).cloned());
    value.filter(|it| !module.sensitive.contains(name) && !it.to_string().contains("${"))
}

/// Today's name of a state, less the values that the recorded name does not give. 0.1.0 recorded only those that it passed.
pub(crate) fn as_recorded(today: &str, recorded: &str) -> String {
    let is_new = |item: &&str| {
        let name = item.split(' ').next().unwrap_or_default();
        (name.starts_with("var.") || name.starts_with("local.")) && !recorded.contains(&format!(", {name} "))
    };
    today.split(", ").filter(|item| !is_new(item)).collect::<Vec<_>>().join(", ")
}

/// The canonical spelling of a state's name. `None` unless it names a local state.
pub(crate) fn resolved_state_name(environment: &Environment, name: &str) -> Option<String> {
    let file = environment.workspace.join(name.strip_prefix(FILE)?);
    Some(format!("{FILE}{}", real_path_in(environment, &file).display()))
}

/// To the tool, `link/..` is the folder above the link's target. But a state that lies beside the link itself is kept: leaving
/// it would create everything twice.
fn located(origin: &Path, path: &str) -> PathBuf {
    let (tidied, real) = (joined(origin, path), real_path(&origin.join(path)));
    if tidied.exists() || real_path(&tidied) == real { tidied } else { real }
}

/// The real path, relative to the workspace if it lies there.
fn real_path_in(environment: &Environment, file: &Path) -> PathBuf {
    let file = real_path(file);
    file.strip_prefix(real_path(&environment.workspace)).unwrap_or(&file).to_owned()
}

/// The path with no link and no `..` in it. Unlike `canonicalize`, it gives the same before and after the file is made.
fn real_path(path: &Path) -> PathBuf {
    fn follow(real: &mut PathBuf, path: &Path, links_left: &mut u32) {
        for part in path.components() {
            match part {
                Component::ParentDir => _ = real.pop(),
                Component::CurDir => {}
                part => real.push(part),
            }
            if let Some(target) = fs::read_link(&*real).ok().filter(|_| *links_left > 0) {
                *links_left -= 1;
                real.pop();
                follow(real, &target, links_left);
            }
        }
    }
    let mut real = PathBuf::new();
    follow(&mut real, path, &mut 40);
    real
}

/// A first `init` moves a state that lies in its folder into the backend, and empties the file, even if the two are one.
pub(super) fn is_safe_in_place(settings: &Settings, module: &Module, origin: &Path) -> bool {
    let has_state = origin.join(STATE_FILE).metadata().is_ok_and(|it| it.len() > 0);
    let has_workspaces = fs::read_dir(origin.join(WORKSPACES)).is_ok_and(|mut it| it.next().is_some());
    match &module.backend {
        None => settings.backend.is_empty(),
        Some((kind, declared)) if kind == "local" => {
            let is_usual = declared.get("path").is_none_or(|path| path == STATE_FILE);
            settings.backend.is_empty() && !has_workspaces && (is_usual || !has_state)
        }
        Some(_) => !has_state && !has_workspaces,
    }
}

/// Why the module may be deployed already, in a state that is not Wirebay's.
pub(super) fn sign_of_own_state(module: &Module, origin: &Path) -> Option<String> {
    if let Some((kind, _)) = &module.backend {
        return Some(format!("the module declares a backend ({kind})"));
    }
    let workspaces = fs::read_dir(origin.join(WORKSPACES)).into_iter().flatten().flatten().map(|entry| entry.path());
    let in_use = |file: &PathBuf| {
        let content = fs::read(file).unwrap_or_default();
        let state = serde_json::from_slice::<Json>(&content).unwrap_or_default();
        !content.trim_ascii().is_empty() && state["resources"] != json!([])
    };
    let file = [origin.to_owned()].into_iter().chain(workspaces).map(|folder| folder.join(STATE_FILE)).find(in_use)?;
    Some(format!("the module's folder holds a state ({})", file.strip_prefix(origin).unwrap_or(&file).display()))
}
