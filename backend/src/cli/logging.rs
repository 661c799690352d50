//! The process's own log, on standard error.

use tracing::Level;
use tracing_subscriber::{EnvFilter, Layer, filter::filter_fn, fmt, layer::SubscriberExt, util::SubscriberInitExt};

use super::args::{Cli, Command};
use crate::Settings;

pub(super) fn start(cli: &Cli) {
    let serves = matches!(cli.command, Command::Serve { .. });
    // Settings that are wrong are reported by the command.
    let json = serves && Settings::load(&cli.workspace).is_ok_and(|settings| settings.team.json_logs);
    let usual = match (json, serves) {
        (true, _) => "warn,wirebay=info",
        (_, true) => "warn,wirebay::workspace=info",
        // A command tells of its operation's end by itself.
        _ => "warn,wirebay::workspace::monitor=off",
    };
    let levels = std::env::var(EnvFilter::DEFAULT_ENV).ok().filter(|levels| !levels.is_empty());
    let levels = EnvFilter::builder().parse_lossy(levels.as_deref().unwrap_or(usual));
    // Below `info`, libraries quote headers and messages, and a server's log is kept.
    let without_library_debug =
        filter_fn(move |it| !serves || it.target().starts_with("wirebay") || *it.level() <= Level::INFO);
    let lines = fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    let lines = match json {
        true => lines.json().flatten_event(true).with_current_span(false).with_span_list(false).boxed(),
        false => lines.with_ansi(console::colors_enabled_stderr()).boxed(),
    };
    // A program that embeds this one may have a logger already.
    if tracing_subscriber::registry().with(lines).with(levels).with(without_library_debug).try_init().is_ok() && json {
        std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    }
}
