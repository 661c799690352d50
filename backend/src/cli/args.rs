//! The commands and their flags.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, builder::TypedValueParser};
use wirebay_library::Key;

use super::{
    access::{AuditArgs, TokenCommand},
    history::HistoryArgs,
    identity::{IdentityCommand, RecipientsCommand},
    library::LibraryCommand,
    plan_command::PlanArgs,
    plugins::PluginCommand,
    rollback::RollbackArgs,
    schema::FileKind,
    set::{DiffArgs, SetArgs, UnsetArgs},
    state::StateCommand,
    transfer::TransferArgs,
    wrap::WrapArgs,
};
use crate::model::{OperationOptions, OperationType, Rollback};

/// A visual infrastructure operator
#[derive(Parser)]
#[command(name = "wirebay", version, max_term_width = 110)]
#[command(after_help = "Exit status: 0 done; 1 the operation failed or was cancelled; 2 refused or invalid, with \
                        nothing changed; 3 from `plan --exit-code` when there is something to do, and from \
                        `refresh --exit-code` when there is drift.")]
pub(super) struct Cli {
    /// The workspace
    #[arg(short = 'C', long, global = true, value_name = "DIR", default_value = ".", help_heading = "Global options")]
    pub(super) workspace: PathBuf,
    /// Print JSON on standard output, and all else on standard error
    #[arg(long, global = true, help_heading = "Global options")]
    pub(super) json: bool,
    #[command(subcommand)]
    pub(super) command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Write the starter workspace, overwriting nothing
    Init,
    /// Serve the API and the canvas, and print a link that signs in
    Serve {
        /// Port 0 picks a free one
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7310")]
        listen: String,
    },
    /// Run units for a server, from a machine that dials out to it
    Runner,
    /// Write the module for a Pulumi program or an OpenTofu module
    Wrap(WrapArgs),
    #[command(flatten)]
    Client(ClientCommand),
    /// Print the script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Print the JSON Schema that lets an editor complete and check a file
    Schema { kind: FileKind },
    /// Print the API's OpenAPI document
    #[command(hide = true)]
    Openapi,
}

/// What goes through a server, if there is one.
#[derive(Subcommand)]
pub(super) enum ClientCommand {
    /// Report every problem of the library and the blueprints
    Validate {
        /// Every project by default
        project: Option<String>,
    },
    /// Show what an operation would do
    Plan(PlanArgs),
    /// Bring instances, and all that they depend on, in line with the blueprint
    Update(OperationArgs),
    /// Delete the objects of instances, and of all that is deployed on top of them
    Destroy(OperationArgs),
    /// Destroy instances, then create them again
    Recreate(OperationArgs),
    /// Read what really exists, and record it
    Refresh {
        #[command(flatten)]
        args: OperationArgs,
        /// Exit with 3 if there is drift
        #[arg(long)]
        exit_code: bool,
    },
    /// Renew the certificates of instances now, and update their users
    Renew(OperationArgs),
    /// List an instance's actions, or run one
    Run(super::run::RunArgs),
    /// Show each instance's state
    Status {
        /// Every project that is not abstract by default
        #[arg(value_parser = name())]
        project: Option<String>,
        /// Only this instance and those below it, with all their facts
        #[arg(value_parser = name())]
        key: Option<String>,
        /// Print secret facts in the clear
        #[arg(long, requires = "key")]
        show_secrets: bool,
    },
    /// Check the health of deployed instances now, and exit with 1 if any is unhealthy
    Health(super::health::HealthArgs),
    /// Show an instance's outputs
    Outputs {
        #[command(flatten)]
        instance: InstanceArgs,
        /// Print secrets in the clear
        #[arg(long)]
        show_secrets: bool,
    },
    /// Set an instance's args in the project's own file, and run nothing
    Set(SetArgs),
    /// Take args out of the project's own file, so that the base's value or the default counts
    Unset(UnsetArgs),
    /// Show how the instances of two projects differ
    Diff(DiffArgs),
    /// Set, rotate, list and remove an instance's secrets
    #[command(subcommand)]
    Secret(SecretCommand),
    /// Show and move the commit that a git library is pinned to
    #[command(subcommand)]
    Library(LibraryCommand),
    /// Add, list, install, upgrade and remove provider plugins
    #[command(subcommand)]
    Plugin(PluginCommand),
    /// Put this checkout's blueprints on the server
    Push(TransferArgs),
    /// Bring the server's blueprints into this checkout
    Pull(TransferArgs),
    /// Export, import and check state
    #[command(subcommand)]
    State(StateCommand),
    /// Show, protect, lock and rotate the key that opens the secrets
    #[command(subcommand)]
    Identity(IdentityCommand),
    /// Add, remove and list the keys that secrets are encrypted to
    #[command(subcommand)]
    Recipients(RecipientsCommand),
    /// Create, list and revoke named tokens
    #[command(subcommand)]
    Token(TokenCommand),
    /// List who did what, newest first
    Audit(AuditArgs),
    /// Open a shell, or run a command, on an instance's server
    Ssh(super::ssh::SshArgs),
    /// Follow a project's states
    Watch(ProjectArg),
    /// Read an operation's log
    Logs(LogArgs),
    /// List operations, newest first
    History(HistoryArgs),
    /// Put instances back as they were once deployed, in the blueprint too
    Rollback(RollbackArgs),
    /// Cancel an operation; a second cancel kills what still runs
    Cancel {
        #[command(flatten)]
        project: ProjectArg,
        /// Needed only if several run or wait
        id: Option<String>,
    },
    /// Move instances to another project, with their records and secrets
    Move(super::moves::MoveArgs),
    /// Give a project another name
    Rename(super::moves::RenameArgs),
    /// List the remote runners
    Runners,
    /// Stop waiting for the runner that blocks an instance, or for a former server or runner of its
    Release {
        #[command(flatten)]
        instance: InstanceArgs,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
    },
    /// Drop the state of instances, and leave their objects standing
    Forget {
        #[command(flatten)]
        project: ProjectArg,
        /// Instances, or children as PARENT.CHILD
        #[arg(required = true, value_name = "KEY", value_parser = name())]
        keys: Vec<String>,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
    },
}

#[derive(Subcommand)]
pub(super) enum SecretCommand {
    /// Set a secret from standard input, less one last newline, or from a hidden prompt
    Set(SecretArgs),
    /// Give a generated secret a new value, which counts from the unit's next successful update
    Rotate(SecretArgs),
    /// List the names of the secrets that are set
    List(InstanceArgs),
    /// Remove a secret
    Unset(SecretArgs),
}

#[derive(Args)]
pub(super) struct ProjectArg {
    /// The project, as in projects/PROJECT.yaml
    #[arg(value_parser = name())]
    pub(super) project: String,
}

#[derive(Args)]
pub(super) struct InstanceArgs {
    #[command(flatten)]
    pub(super) project: ProjectArg,
    /// An instance, or a child as PARENT.CHILD
    #[arg(value_parser = name())]
    pub(super) key: String,
}

#[derive(Args)]
pub(super) struct SecretArgs {
    #[command(flatten)]
    pub(super) instance: InstanceArgs,
    /// The secret's name
    #[arg(value_parser = name())]
    pub(super) name: String,
}

#[derive(Args)]
pub(super) struct LogArgs {
    #[command(flatten)]
    pub(super) project: ProjectArg,
    /// Only this instance and those below it
    pub(super) key: Option<String>,
    /// By default the latest, or with KEY the last that ran it
    #[arg(long, value_name = "ID", value_parser = name())]
    pub(super) operation: Option<String>,
    /// Keep reading until the operation ends
    #[arg(short, long)]
    pub(super) follow: bool,
}

#[derive(Args)]
pub(super) struct OperationArgs {
    #[command(flatten)]
    pub(super) request: RequestArgs,
    /// Do not ask; needed without a terminal
    #[arg(short, long)]
    pub(super) yes: bool,
}

#[derive(Args)]
pub(super) struct RequestArgs {
    #[command(flatten)]
    pub(super) project: ProjectArg,
    /// Instances, or children as PARENT.CHILD; with none, the whole project
    #[arg(value_name = "KEY")]
    pub(super) keys: Vec<Key>,
    /// Let a destroy or a recreate take the whole project
    #[arg(long)]
    all: bool,
    /// Also update all that is downstream of the keys
    #[arg(long)]
    dependents: bool,
    /// Read what really exists before updating
    #[arg(long)]
    refresh: bool,
    /// Run the named units even if they are not outdated
    #[arg(long)]
    force: bool,
    /// Destroy orphans too
    #[arg(long)]
    prune: bool,
    /// Take over objects that are already there
    #[arg(long)]
    adopt: bool,
    /// Take back objects that bear our mark and have no record
    #[arg(long)]
    recover: bool,
    /// Refuse if anything would be deleted or replaced
    #[arg(long)]
    no_delete: bool,
    /// Renew the certificates of the keys, as `renew` does
    #[arg(long)]
    pub(super) renew: bool,
    /// Run from an older commit than the last deployed one
    #[arg(long)]
    allow_older: bool,
    /// After a failure, put the units that the update touched back to their last success
    #[arg(long)]
    rollback_on_failure: bool,
    /// Delete and replace without running the actions that have `before`
    #[arg(long)]
    skip_actions: bool,
    /// Wait for its turn if another operation needs one of its units
    #[arg(long)]
    wait: bool,
    #[arg(skip)]
    pub(super) rollback: Option<Rollback>,
    /// Run only what the plan with this id showed
    #[arg(long, value_name = "ID")]
    pub(super) plan_id: Option<String>,
    /// Answers to questions, as JSON or YAML: by key, then by name. The path starts at the workspace
    #[arg(long, value_name = "FILE")]
    pub(super) answers: Option<PathBuf>,
}

impl RequestArgs {
    pub(super) fn options(&self) -> OperationOptions {
        let RequestArgs { all, dependents, refresh, force, prune, adopt, recover, no_delete, .. } = *self;
        let RequestArgs { allow_older, rollback_on_failure, .. } = *self;
        OperationOptions {
            all,
            dependents,
            refresh,
            force,
            prune,
            adopt,
            recover,
            no_delete,
            renew: self.renew,
            due: false,
            ask: false,
            allow_older,
            rollback_on_failure,
            skip_actions: self.skip_actions,
            queue: self.wait,
        }
    }
}

pub(super) fn operation_type() -> impl TypedValueParser<Value = OperationType> {
    clap::builder::PossibleValuesParser::new(["update", "destroy", "recreate", "refresh"])
        .try_map(|name| serde_json::from_value(name.into()))
}

/// A name goes into a URL's path, where these would mean another route.
pub(super) fn name() -> impl TypedValueParser<Value = String> {
    clap::builder::StringValueParser::new()
        .try_map(|name| if matches!(&*name, "" | "." | "..") { Err("this is not a name") } else { Ok(name) })
}
