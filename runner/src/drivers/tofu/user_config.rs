//! The user's own CLI configuration, where it says how providers are installed.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;
use serde_json::Value as Json;

use super::{cli::Cli, settings::quoted};

static FIRST_METHOD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?ms)^\s*provider_installation\s*\{(?:.*?^)??\s*(\w+_mirror|direct)\s*\{").expect("it is a pattern")
});

/// That configuration with `mirror` as its first method. `None` if it names no method, and so takes the implied mirrors.
pub(super) fn with_mirror(cli: &Cli, mirror: &Path) -> Option<String> {
    let named = cli.variable("TF_CLI_CONFIG_FILE").map(|file| cli.site.dir.join(file));
    let home = PathBuf::from(cli.variable("HOME").unwrap_or_default());
    let xdg = cli.variable("XDG_CONFIG_HOME").map(|folder| Path::new(folder).join("opentofu"));
    let tofu = [Some(home.join(".tofurc")), xdg.as_ref().map(|folder| folder.join("tofurc"))];
    let mut usual = tofu.into_iter().flatten().filter(|_| cli.name() == "tofu").chain([home.join(".terraformrc")]);
    let file = named.clone().or_else(|| usual.find(|file| file.exists()))?;
    let mut text = insert_mirror(&fs::read_to_string(file).ok()?, mirror)?;
    // Once a file is named, the tools no longer read the tokens that `login` has saved.
    let folders = [home.join(".terraform.d")].into_iter().chain(xdg).filter(|_| named.is_none());
    let saved = folders.filter_map(|folder| fs::read(folder.join("credentials.tfrc.json")).ok()).next();
    let saved: Json = saved.and_then(|it| serde_json::from_slice(&it).ok()).unwrap_or_default();
    for (host, entry) in saved["credentials"].as_object().into_iter().flatten() {
        let token = entry["token"].as_str().unwrap_or_default();
        text += &format!("\ncredentials {} {{\n  token = {}\n}}\n", quoted(host), quoted(token));
    }
    Some(text)
}

/// Only one `provider_installation` block is allowed, and its `dev_overrides` must stay first.
pub(super) fn insert_mirror(config: &str, mirror: &Path) -> Option<String> {
    let (before, after) = config.split_at(FIRST_METHOD.captures(config)?.get(1)?.start());
    Some(format!("{before}filesystem_mirror {{ path = {} }}\n{after}", quoted(&mirror.to_string_lossy())))
}
