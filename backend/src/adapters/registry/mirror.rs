//! Folders laid out as `HOST/NAMESPACE/NAME/VERSION/OS_ARCH/BINARY`. Everything here blocks.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use semver::Version;
use wirebay_library::PluginAddress;

/// The two public registries serve the same plugins, and a mirror is often made with the other tool.
const PUBLIC_REGISTRIES: [&str; 2] = [PluginAddress::DEFAULT_HOST, "registry.terraform.io"];

/// This machine's system and processor, by Go's names.
pub(super) fn platform() -> (&'static str, &'static str) {
    let os = match std::env::consts::OS {
        "macos" => "darwin",
        other => other,
    };
    let arch = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        other => other,
    };
    (os, arch)
}

pub(super) fn platform_name() -> String {
    let (os, arch) = platform();
    format!("{os}_{arch}")
}

pub(super) fn versions(mirrors: &[PathBuf], plugin: &PluginAddress) -> BTreeSet<Version> {
    let entries = homes(mirrors, plugin).flat_map(fs::read_dir).flatten().flatten();
    let usable = entries.filter(|entry| binary_in(&entry.path().join(platform_name()), plugin).is_some());
    usable.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub(super) fn find(mirrors: &[PathBuf], plugin: &PluginAddress, version: &Version) -> Option<PathBuf> {
    homes(mirrors, plugin).find_map(|home| binary_in(&home.join(version.to_string()).join(platform_name()), plugin))
}

fn homes<'a>(mirrors: &'a [PathBuf], plugin: &'a PluginAddress) -> impl Iterator<Item = PathBuf> + 'a {
    let own = plugin.host();
    let hosts = [own]
        .into_iter()
        .chain(PUBLIC_REGISTRIES.into_iter().filter(move |twin| PUBLIC_REGISTRIES.contains(&own) && *twin != own));
    hosts.flat_map(move |host| mirrors.iter().map(move |it| it.join(host).join(plugin.namespace()).join(plugin.name())))
}

/// The program among a package's files: `terraform-provider-NAME`, with or without a version after it.
pub(super) fn binary_in(folder: &Path, plugin: &PluginAddress) -> Option<PathBuf> {
    let stem = format!("terraform-provider-{}", plugin.name());
    let is_named = |name: &str| name.strip_prefix(&stem).is_some_and(|it| it.is_empty() || it.starts_with(['_', '.']));
    let named = fs::read_dir(folder).ok()?.flatten().filter(|it| is_named(&it.file_name().to_string_lossy()));
    named.map(|entry| entry.path()).filter(|path| path.is_file()).min()
}
