//! The `plugin` commands.

use std::time::Duration;

use axum::http::Method;
use clap::Subcommand;
use console::Term;
use indicatif::{HumanBytes, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    Exit, Session,
    args::name,
    client::{Client, Route},
    output::{block, count, line, table, to_stderr, warn},
};
use crate::{
    Error,
    model::{AddedPlugin, Plugin, PluginDownload, PluginList, PluginRequest, PluginUpgrade, UpgradedPlugin},
};

const POLL_EVERY: Duration = Duration::from_millis(200);
const NONE: &str = "No plugin is pinned.";

#[derive(Subcommand)]
pub(super) enum PluginCommand {
    /// Pin and install a plugin, and make each of its resource types a component
    Add {
        /// [HOST/]NAMESPACE/NAME, as in hashicorp/random
        plugin: String,
        /// Such as '~> 3.9'; the newest by default
        #[arg(long, value_name = "CONSTRAINT")]
        version: Option<String>,
        /// What its components start with; the plugin's own name by default
        #[arg(long)]
        name: Option<String>,
    },
    /// List the plugins that wirebay.lock pins
    List,
    /// Install every plugin that wirebay.lock pins
    Install,
    /// Install and pin the newest version that the modules in use allow
    Upgrade {
        /// Its name or its address; every plugin by default
        #[arg(value_parser = name())]
        plugin: Option<String>,
        /// Take the newest that fits this instead, even an older one
        #[arg(long, value_name = "CONSTRAINT", requires = "plugin")]
        version: Option<String>,
    },
    /// Remove a plugin that nothing uses
    Remove {
        /// Its name or its address
        #[arg(value_parser = name())]
        plugin: String,
    },
}

impl Session<'_> {
    pub(super) async fn plugin(&self, command: PluginCommand) -> Result<Exit, Error> {
        match command {
            PluginCommand::Add { plugin, version, name } => {
                let request = PluginRequest { plugin, version, name };
                let added: AddedPlugin = self.post_with_progress(Route::new(["plugins"]), &request).await?;
                self.pass_on_warning(&added.entry);
                let (name, types) =
                    (added.entry.name.as_deref().unwrap_or_default(), count(added.types, "resource type"));
                let text = format!("Added {} as {name}, with {name}.provider and {types}.", title(&added.entry));
                self.out.result(&added, || line(&text).into_owned());
            }
            PluginCommand::List => {
                let plugins = self.plugins().await?.plugins;
                let rows = plugins.iter().map(|it| {
                    let installed = if it.installed { "yes" } else { "no" };
                    [&it.plugin, &it.version, it.name.as_deref().unwrap_or("-"), installed].map(|it| line(it).into())
                });
                let heading = ["PLUGIN", "VERSION", "NAME", "INSTALLED"];
                self.out.result(&plugins, || if plugins.is_empty() { NONE.into() } else { table(heading, rows) });
            }
            PluginCommand::Install => {
                return self.for_each_plugin(None, "install", &(), |it: &Plugin| (it, "is installed".into())).await;
            }
            PluginCommand::Upgrade { plugin, version } => {
                fn outcome(UpgradedPlugin { entry, from }: &UpgradedPlugin) -> (&Plugin, String) {
                    let moved = *from != entry.version;
                    (
                        entry,
                        if moved { format!("is pinned in place of {from}") } else { "is the newest that fits".into() },
                    )
                }
                return self.for_each_plugin(plugin, "upgrade", &PluginUpgrade { version }, outcome).await;
            }
            PluginCommand::Remove { plugin } => {
                let before = self.plugins().await?.plugins.len();
                self.client.call::<()>(Method::DELETE, Route::new(["plugins", &plugin]), &()).await?;
                let plugins = self.plugins().await?.plugins;
                let kept =
                    if plugins.len() == before { " Its version stays pinned, since modules use it." } else { "" };
                self.out.result(&plugins, || format!("Removed {}.{kept}", line(&plugin)));
            }
        }
        Ok(Exit::Done)
    }

    async fn plugins(&self) -> Result<PluginList, Error> {
        self.client.get(Route::new(["plugins"])).await
    }

    /// Runs a request for each plugin. A failure does not stop the others.
    async fn for_each_plugin<T: Serialize + DeserializeOwned>(
        &self,
        only: Option<String>,
        verb: &str,
        body: &impl Serialize,
        outcome: fn(&T) -> (&Plugin, String),
    ) -> Result<Exit, Error> {
        let all = match only {
            Some(only) => vec![only],
            None => self.plugins().await?.plugins.into_iter().map(|it| it.plugin).collect(),
        };
        let (mut done, mut errors) = (Vec::new(), Vec::new());
        for plugin in &all {
            match self.post_with_progress(Route::new(["plugins", plugin, verb]), body).await {
                Ok(answer) => {
                    let (entry, outcome) = outcome(&answer);
                    self.pass_on_warning(entry);
                    self.out.say(&line(&format!("{} {outcome}.", title(entry))));
                    done.push(answer);
                }
                Err(error) => errors.push(error),
            }
        }
        let failure = errors.into_iter().reduce(|all, next| Error { message: format!("{all}\n{next}"), ..all });
        match &failure {
            Some(failure) if done.is_empty() => return Err(failure.clone()),
            Some(failure) => to_stderr(&format!("error: {}\n", block(&failure.message, 2))),
            None if all.is_empty() => self.out.say(NONE),
            None => {}
        }
        self.out.document(&done);
        Ok(if failure.is_some() { Exit::Failed } else { Exit::Done })
    }

    /// With no server, this process has logged it already.
    fn pass_on_warning(&self, plugin: &Plugin) {
        if let (Client::Remote(_), Some(warning)) = (&self.client, &plugin.warning) {
            warn(warning);
        }
    }

    async fn post_with_progress<T: DeserializeOwned>(&self, route: Route, body: &impl Serialize) -> Result<T, Error> {
        let follow = async {
            let mut shown = None;
            loop {
                tokio::time::sleep(POLL_EVERY).await;
                let downloads = self.plugins().await.map(|list| list.downloads).unwrap_or_default();
                let Some(download) = downloads.into_iter().find(|download| download.done > 0) else {
                    shown = None;
                    continue;
                };
                let (plugin, bar) = shown
                    .take()
                    .filter(|(it, _)| *it == download.plugin)
                    .unwrap_or_else(|| (download.plugin.clone(), bar(&download)));
                bar.set_position(download.done);
                shown = Some((plugin, bar));
            }
        };
        tokio::select! {
            answer = self.client.post(route, body) => answer,
            never = follow => never,
        }
    }
}

fn title(plugin: &Plugin) -> String {
    format!("{} {}", plugin.plugin, plugin.version)
}

/// With no terminal, one line stands in for it.
fn bar(download: &PluginDownload) -> ProgressBar {
    let heading = format!("Downloading {}", line(&download.plugin));
    if !Term::stderr().is_term() || console::is_dumb() {
        let size = download.total.map(|total| format!(" ({})", HumanBytes(total))).unwrap_or_default();
        to_stderr(&format!("{heading}{size}\n"));
        return ProgressBar::hidden();
    }
    let template =
        if download.total.is_some() { "{msg} {bar:24.cyan/dim} {bytes}/{total_bytes}" } else { "{msg} {bytes}" };
    let look = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::with_draw_target(download.total, ProgressDrawTarget::stderr());
    bar.with_style(look.progress_chars("━━─")).with_message(heading).with_finish(ProgressFinish::AndClear)
}
