//! `init`: the backend, the child modules and the providers.

use std::{
    ffi::OsString,
    fs::{self, File},
    os::unix::fs::symlink,
    sync::LazyLock,
};

use regex::Regex;
use wirebay_library::Hasher;

use super::{
    Deployment, LOCK_FILE,
    cli::error_text,
    mirror::{Mirror, shared},
    settings::{DEFAULT_WORKSPACE, assignments},
    setup_error,
    state_location::StateLocation,
    user_config,
};
use crate::{
    Progress, ProviderError,
    drivers::programs::call::OnCancel,
    support::{process::Memory, program_folder::lock},
};

static UNAVAILABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:versions\s+for|resolve)\s+provider\s+(?:[\w.:-]+/)?([\w-]+/[\w-]+)").expect("it is a pattern")
});

impl Deployment<'_> {
    /// Runs `init` unless all that it depends on is as it was last time. Returns whether it ran.
    pub(super) async fn init_if_needed(&self) -> Result<bool, ProviderError> {
        // A backend's settings may hold secrets, so they last only as long as a session.
        let lasting = !matches!(self.location, StateLocation::Backend(_));
        let needed = !lasting || fs::read_to_string(self.cli.data_dir().join("stamp")).ok() != Some(self.stamp()?);
        if needed {
            self.init().await?;
        }
        Ok(needed)
    }

    fn stamp(&self) -> Result<String, ProviderError> {
        let site = self.cli.site;
        let mirror = Mirror::list(site.environment).place(site.environment).map_err(setup_error)?;
        let mut hasher = Hasher::default();
        hasher
            .bytes(site.sources.digest.as_str())
            .bytes(&self.cli.version)
            .bytes(format!("{mirror:?} {:?} {:?}", self.location, site.dir));
        Ok(hasher.bytes(fs::read(site.dir.join(LOCK_FILE)).unwrap_or_default()).finish().as_str().to_owned())
    }

    pub(super) async fn init(&self) -> Result<(), ProviderError> {
        let (site, stamp) = (self.cli.site, self.cli.data_dir().join("stamp"));
        (site.progress)(Progress::Message(Some(format!("{} init", self.cli.name()))));
        fs::remove_file(&stamp).ok();
        let mut outcome = self.install().await?;
        // A lock file that an earlier `init` left in the working copy must not hold back the module's new constraints.
        let is_users = self.added.has_users_lock_file(site);
        if outcome.as_ref().is_err_and(|text| text.contains("-upgrade")) && !is_users {
            fs::remove_file(site.dir.join(LOCK_FILE)).ok();
            outcome = self.install().await?;
        }
        let Err(text) = outcome else { return fs::write(stamp, self.stamp()?).map_err(setup_error) };
        let advice = unavailable(&text).into_iter().map(|provider| {
            format!(
                "the provider {provider} cannot be had; install a version that the module accepts in a folder of \
                 WIREBAY_PLUGIN_DIRS, as HOST/{provider}/VERSION/OS_ARCH/BINARY, or let the tool reach its registry\n"
            )
        });
        Err(ProviderError::Failed(format!("{}`{} init` failed: {text}", advice.collect::<String>(), self.cli.name())))
    }

    /// Tries the plugin folders alone first, which asks no registry.
    async fn install(&self) -> Result<Result<(), String>, ProviderError> {
        let environment = self.cli.site.environment;
        let mirror = Mirror::list(environment);
        let only = format!("-plugin-dir={}", mirror.place(environment).map_err(setup_error)?.display());
        let missing = match self.run_init(&[&only], Vec::new()).await? {
            Err(text) if !unavailable(&text).is_empty() => unavailable(&text),
            outcome => return Ok(outcome),
        };
        fs::remove_file(self.cli.data_dir().join("plugin_path")).ok();

        let (mut env, mut config) = (Vec::new(), None);
        // Where the configuration names no method, this folder is a mirror, and no registry is asked about what it has.
        let (implied, mirror) = (self.cli.site.dir.join("terraform.d/plugins"), mirror.without(&missing));
        let may_add = !self.cli.site.is_in_place() && !self.cli.site.dir.join("terraform.d").is_symlink();
        if may_add && implied.is_symlink() {
            fs::remove_file(&implied).map_err(setup_error)?;
        }
        if !mirror.is_empty() {
            let place = mirror.place(environment).map_err(setup_error)?;
            if let Some(text) = user_config::with_mirror(&self.cli, &place) {
                let file = config.insert(Memory::new(&text).map_err(setup_error)?);
                env.push(("TF_CLI_CONFIG_FILE".into(), file.path().into()));
            } else if may_add && !implied.exists() {
                fs::create_dir_all(self.cli.site.dir.join("terraform.d")).map_err(setup_error)?;
                symlink(place, &implied).map_err(setup_error)?;
            }
        }

        // Downloads are shared through a cache, which is safe to fill only one at a time.
        let shared = shared(environment).map_err(setup_error)?;
        let _turn = tokio::select! {
            () = self.cli.site.cancel.requested() => return Err(ProviderError::Cancelled),
            turn = lock(File::create(shared.join("lock")).map_err(setup_error)?) => turn.map_err(setup_error)?,
        };
        let name = "TF_PLUGIN_CACHE_DIR";
        if self.cli.variable(name).is_none() {
            fs::create_dir_all(shared.join("cache")).map_err(setup_error)?;
            env.push((name.into(), shared.join("cache").into()));
            // Or else a module with no lock file downloads again, over a provider that another instance is running.
            env.push(("TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE".into(), "1".into()));
        }
        self.run_init(&[], env).await
    }

    async fn run_init(
        &self,
        flags: &[&str],
        mut env: Vec<(OsString, OsString)>,
    ) -> Result<Result<(), String>, ProviderError> {
        let mut args = self.cli.with_vars(&["init", "-no-color", "-input=false"], flags);
        let backend = Memory::new(&assignments(&self.settings.backend)).map_err(setup_error)?;
        match &self.location {
            StateLocation::Backend(kind) if kind == "cloud" => {}
            StateLocation::Backend(_) if !self.settings.backend.is_empty() => {
                args.extend(["-reconfigure".to_owned(), format!("-backend-config={}", backend.path())]);
            }
            _ => args.push("-reconfigure".to_owned()),
        }
        env.extend(self.neutral_workspace());
        let called = self.cli.call(&args, &env, OnCancel::Kill, |_| {}).await?;
        Ok(if called.status.success() { Ok(()) } else { Err(error_text(&called.stderr)) })
    }

    /// Most backends make the workspace that is selected, if it is not there.
    fn neutral_workspace(&self) -> Option<(OsString, OsString)> {
        let has_default =
            !matches!(&self.location, StateLocation::Backend(kind) if kind == "cloud" || kind == "remote");
        let name = if has_default { DEFAULT_WORKSPACE } else { "" };
        (has_default || self.settings.workspace == DEFAULT_WORKSPACE).then(|| ("TF_WORKSPACE".into(), name.into()))
    }

    /// A mistyped workspace would be an empty state, and all of the module would be created again.
    pub(super) async fn check_workspace(&mut self) -> Result<(), ProviderError> {
        let (wanted, env) = (self.settings.workspace.clone(), Vec::from_iter(self.neutral_workspace()));
        if wanted == DEFAULT_WORKSPACE {
            self.cli.env.extend(env);
            return Ok(());
        }
        let args = self.cli.with_vars(&["workspace", "list", "-no-color"], &[]);
        let list = self.cli.text(&args, &env, OnCancel::Kill).await?;
        let names: Vec<_> =
            list.lines().filter_map(|line| line.strip_prefix("* ").or(line.strip_prefix("  "))).collect();
        if names.contains(&wanted.as_str()) {
            return Ok(());
        }
        Err(ProviderError::Failed(format!(
            "the module's state has no workspace {wanted}, only {}; `{} workspace new {wanted}` makes it",
            names.join(", "),
            self.cli.name()
        )))
    }
}

/// The providers, as `NAMESPACE/NAME`, that `init` found no version of.
fn unavailable(error_text: &str) -> Vec<String> {
    UNAVAILABLE.captures_iter(error_text).map(|found| found[1].to_owned()).collect()
}
