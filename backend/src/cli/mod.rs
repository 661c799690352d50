//! The command line. It is a client of the API, whether a server or this process answers.

mod access;
mod all_projects;
mod answers;
mod args;
mod checkout;
mod checkout_bases;
mod checkout_files;
mod checkout_plan;
mod client;
mod completions;
mod facts;
mod follow;
mod health;
mod history;
mod identity;
mod init;
mod inspect;
mod library;
mod logging;
mod moves;
mod operate;
mod output;
mod plan_command;
mod plugins;
mod progress;
mod prompt;
mod question;
mod remote;
mod rollback;
mod run;
mod runner;
mod runtime;
mod schema;
mod secret;
mod serve;
mod set;
mod signals;
mod ssh;
mod state;
mod terminal_client;
mod transfer;
mod watch;
mod wrap;

use std::process::ExitCode;

use clap::Parser;

use self::{
    args::{Cli, ClientCommand, Command},
    client::Client,
    output::{Format, Output},
};
use crate::{Error, ErrorCode, Settings, model::OperationType, report::plan};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Done,
    /// The operation failed or was cancelled.
    Failed,
    /// Nothing was changed.
    Refused,
    SomethingToDo,
    /// That of a command in a terminal.
    Status(u8),
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> ExitCode {
        ExitCode::from(match exit {
            Exit::Done => 0,
            Exit::Failed => 1,
            Exit::Refused => 2,
            Exit::SomethingToDo => 3,
            Exit::Status(status) => status,
        })
    }
}

/// The settings, the API client and the output of one command.
struct Session<'a> {
    settings: Settings,
    client: Client,
    out: &'a Output,
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return usage(&error),
    };
    let out = Output::new(if cli.json { Format::Json } else { Format::Text });
    logging::start(&cli);
    wirebay_runner::raise_open_file_limit();
    let result = match runtime::new() {
        Ok(runtime) => {
            let result = runtime.block_on(run(cli, &out));
            // Dropping the runtime would wait for a blocked read of standard input, which may never return.
            runtime.shutdown_background();
            result
        }
        Err(error) => Err(Error::new(ErrorCode::Unavailable, format!("cannot start threads: {error}"))),
    };
    let exit = result.unwrap_or_else(|error| {
        out.error(error);
        Exit::Refused
    });
    ExitCode::from(if out.report_lost_output() && exit == Exit::Done { Exit::Failed } else { exit })
}

fn usage(error: &clap::Error) -> ExitCode {
    _ = error.print();
    if !error.use_stderr() {
        return ExitCode::SUCCESS;
    }
    if std::env::args_os().any(|arg| arg == "--json") {
        let text = error.to_string();
        let detail = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        Output::new(Format::Json).problem_document(Error::new(ErrorCode::BadRequest, detail));
    }
    ExitCode::from(Exit::Refused)
}

async fn run(cli: Cli, out: &Output) -> Result<Exit, Error> {
    signals::ignore_file_size_signal();
    match cli.command {
        Command::Init => init::init(&cli.workspace, out),
        Command::Wrap(args) => wrap::wrap(&Settings::load(&cli.workspace)?, &args, out),
        Command::Completions { shell } => Ok(completions::completions(shell, out)),
        Command::Schema { kind } => Ok(schema::schema(kind, out)),
        Command::Openapi => {
            out.data(crate::api::document());
            Ok(Exit::Done)
        }
        Command::Serve { listen } => serve::serve(&Settings::load(&cli.workspace)?, &listen, out).await,
        Command::Runner => runner::runner(&Settings::load(&cli.workspace)?, out).await,
        Command::Client(command) => {
            let settings = Settings::load(&cli.workspace)?;
            let mut session = Session { client: Client::open(&settings).await?, settings, out };
            let result = session.run(command).await;
            session.client.close().await;
            result
        }
    }
}

impl Session<'_> {
    async fn run(&mut self, command: ClientCommand) -> Result<Exit, Error> {
        use ClientCommand::*;
        self.require_checkout_matches(&command).await?;
        match command {
            Update(args) => self.operate(OperationType::Update, args).await,
            Destroy(args) => self.operate(OperationType::Destroy, args).await,
            Recreate(args) => self.operate(OperationType::Recreate, args).await,
            Refresh { args, exit_code } => {
                let if_drifted = if exit_code { Exit::SomethingToDo } else { Exit::Done };
                self.operate_exiting(OperationType::Refresh, args, if_drifted).await
            }
            Renew(mut args) => {
                args.request.renew = true;
                self.operate(OperationType::Update, args).await
            }
            Run(args) => self.run_action(args).await,
            Watch(args) => signals::until_interrupted(self.watch(&args.project)).await.unwrap_or(Ok(Exit::Done)),
            Ssh(args) => self.ssh(args).await,
            Logs(args) => signals::until_interrupted(self.logs(args)).await.unwrap_or(Ok(Exit::Done)),
            Plan(args) => signals::interruptible(self.plan(args)).await,
            Validate { project } => signals::interruptible(self.validate(project)).await,
            Health(args) => signals::interruptible(self.health(args)).await,
            Status { project: Some(project), key: Some(key), show_secrets } => {
                signals::interruptible(self.status_of_instance(&project, &key, show_secrets)).await
            }
            Status { project: Some(project), .. } => signals::interruptible(self.status(&project)).await,
            Status { project: None, .. } => signals::interruptible(self.status_of_all()).await,
            Outputs { instance, show_secrets } => {
                signals::interruptible(self.outputs(instance, show_secrets.then_some(true))).await
            }
            Set(args) => signals::interruptible(self.set(args)).await,
            Unset(args) => signals::interruptible(self.unset(args)).await,
            Diff(args) => signals::interruptible(self.diff(args)).await,
            Secret(command) => signals::interruptible(self.secret(command)).await,
            Library(command) => signals::interruptible(self.library(command)).await,
            Plugin(command) => signals::interruptible(self.plugin(command)).await,
            Push(args) => signals::interruptible(self.transfer(transfer::Direction::Push, args)).await,
            Pull(args) => signals::interruptible(self.transfer(transfer::Direction::Pull, args)).await,
            State(command) => signals::interruptible(self.state(command)).await,
            Identity(command) => signals::interruptible(self.identity(command)).await,
            Recipients(command) => signals::interruptible(self.recipients(command)).await,
            Token(command) => signals::interruptible(self.token(command)).await,
            Audit(args) => signals::interruptible(self.audit(args)).await,
            History(args) => signals::interruptible(self.history(args)).await,
            Rollback(args) => self.rollback(args).await,
            Cancel { project, id } => signals::interruptible(self.cancel(&project.project, id)).await,
            Move(args) => signals::interruptible(self.move_instances(args)).await,
            Rename(args) => signals::interruptible(self.rename_project(args)).await,
            Runners => signals::interruptible(self.runners()).await,
            Release { instance, yes } => {
                let consent = prompt::Consent::from_yes_flag(yes);
                signals::interruptible(self.release(&instance.project.project, &instance.key, consent)).await
            }
            Forget { project, keys, yes } => {
                signals::interruptible(self.forget(&project.project, keys, prompt::Consent::from_yes_flag(yes))).await
            }
        }
    }
}
