//! The provider plugin `test/world` of `tests/provider`, and a folder of its objects.

#[path = "../../provider/src/store.rs"]
mod store;

use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

pub(crate) use store::{Object, Store};

use super::{Process, Workspace};

/// What `tofu` needs to run the plugin, beside `tofu_settings()` in the file `tofurc`. `GOGC` only saves time.
pub(crate) const TOFU_VARIABLES: [(&str, &str); 4] =
    [("TF_CLI_CONFIG_FILE", "tofurc"), ("TF_DISABLE_PLUGIN_TLS", "1"), ("CHECKPOINT_DISABLE", "1"), ("GOGC", "off")];

/// The plugin's program. `cargo test --workspace` builds it, as an example.
fn provider_binary() -> PathBuf {
    let binary = Path::new(env!("CARGO_BIN_EXE_wirebay")).with_file_name("examples/terraform-provider-world");
    assert!(binary.exists(), "first run `cargo build --workspace --example terraform-provider-world`");
    binary
}

pub(crate) fn install_provider(mirror: &Path) {
    let architecture = if env::consts::ARCH == "x86_64" { "amd64" } else { "arm64" };
    let platform = format!("{}_{architecture}", env::consts::OS);
    let folder = mirror.join(format!("registry.opentofu.org/test/world/1.0.0/{platform}"));
    fs::create_dir_all(&folder).unwrap();
    symlink(provider_binary(), folder.join("terraform-provider-world")).unwrap();
}

/// With an override there is nothing to install, so tofu needs no `init` and asks no registry.
pub(crate) fn tofu_settings() -> String {
    let binary = provider_binary();
    format!("provider_installation {{\n  dev_overrides {{ \"test/world\" = {:?} }}\n}}\n", binary.parent().unwrap())
}

impl Workspace {
    /// Gives it the plugin `test/world`, and no other. With the setting `folder: world`, its objects are `world()`.
    pub(crate) fn with_test_provider(self) -> Workspace {
        install_provider(&self.path("mirror"));
        self.with_env("WIREBAY_PLUGIN_DIRS", "mirror")
    }

    /// Starts `tofu` on the root module in this folder, with the plugin `test/world` and no other.
    pub(crate) fn start_tofu(&self, arguments: &[&str]) -> Process {
        self.write("tofurc", tofu_settings());
        let mut command = Command::new("tofu");
        command.args(arguments).envs(TOFU_VARIABLES).current_dir(self.path(""));
        Process::start(command, "")
    }

    pub(crate) fn world(&self) -> World {
        World { folder: self.path("world") }
    }
}

pub(crate) struct World {
    folder: PathBuf,
}

impl World {
    pub(crate) fn read(&self) -> Store {
        Store::read(&self.folder)
    }

    /// The names of all objects, sorted.
    pub(crate) fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.read().objects.into_iter().map(|object| object.name).collect();
        names.sort();
        names
    }

    #[track_caller]
    pub(crate) fn object(&self, name: &str) -> Object {
        self.read().objects.into_iter().find(|object| object.name == name).expect(name)
    }

    /// Empties the log, and gives its writes in order, as in `create a`.
    pub(crate) fn take_writes(&self) -> Vec<String> {
        self.edit(|store| store.log.drain(..).map(|write| format!("{} {}", write.action, write.name)).collect())
    }

    /// Changes objects by hand.
    pub(crate) fn edit<T>(&self, change: impl FnOnce(&mut Store) -> T) -> T {
        Store::edit(&self.folder, change)
    }

    /// `fault` is such as `after-id-a` or `hold`; `tests/provider/src/writes.rs` lists them.
    pub(crate) fn fault(&self, fault: &str) {
        fs::create_dir_all(self.folder.join("faults")).unwrap();
        fs::write(self.folder.join("faults").join(fault), "").unwrap();
    }

    pub(crate) fn mend(&self, fault: &str) {
        fs::remove_file(self.folder.join("faults").join(fault)).expect(fault);
    }

    pub(crate) fn mend_all(&self) {
        _ = fs::remove_dir_all(self.folder.join("faults"));
    }
}
