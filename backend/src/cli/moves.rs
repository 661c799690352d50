//! The `move` and `rename` commands.

use clap::Args;
use serde::Serialize;

use super::{
    Exit, Session,
    args::{ProjectArg, name},
    client::Route,
    output::line,
    prompt::{Consent, Terminal},
};
use crate::{
    Error,
    model::{MoveRequest, Moved, RenameRequest, ShareGrant},
    settings::StorageType,
};

#[derive(Args)]
pub(super) struct MoveArgs {
    #[command(flatten)]
    pub(super) project: ProjectArg,
    /// The instances to move
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// The project that takes them, which is created if there is none
    #[arg(long, value_name = "OTHER", value_parser = name())]
    pub(super) to: String,
    /// Do not ask; needed without a terminal
    #[arg(short, long)]
    yes: bool,
}

#[derive(Args)]
pub(super) struct RenameArgs {
    #[command(flatten)]
    pub(super) project: ProjectArg,
    /// Its new name
    #[arg(value_parser = name())]
    new: String,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

/// One line for each thing that changes beside the instances or the name.
fn details(moved: &Moved) -> String {
    let output = |it: &ShareGrant, verb| format!("{}/{}.{} {verb} {}.", it.project, it.instance_id, it.output, it.with);
    let shared = moved.shared.iter().map(|it| output(it, "is shared with"));
    let unshared = moved.unshared.iter().map(|it| output(it, "is no longer shared with"));
    let followers = moved.followers.iter().map(|project| format!("The project {project} follows."));
    let all = shared.chain(unshared).chain(followers).chain(moved.notes.iter().cloned());
    all.map(|it| format!("\n  {}", line(&it))).collect()
}

impl Session<'_> {
    pub(super) async fn move_instances(&self, args: MoveArgs) -> Result<Exit, Error> {
        let (from, to) = (&args.project.project, &args.to);
        let what = format!("{} from {from} to {to}", args.ids.join(", "));
        let request = |dry_run| MoveRequest { instance_ids: args.ids.clone(), to: to.clone(), dry_run };
        self.confirm_and_send([from, "move"], request, Consent::from_yes_flag(args.yes), ["Move", "Moved"], &what).await
    }

    /// Another rename takes it back, so with no terminal it goes ahead unasked.
    pub(super) async fn rename_project(&self, args: RenameArgs) -> Result<Exit, Error> {
        let (from, to) = (&args.project.project, &args.new);
        let consent = Consent::from_yes_flag(args.yes || Terminal::on_stdin().is_none());
        let request = |dry_run| RenameRequest { to: to.clone(), dry_run };
        self.confirm_and_send([from, "rename"], request, consent, ["Rename", "Renamed"], &format!("{from} to {to}"))
            .await
    }

    async fn confirm_and_send<R: Serialize>(
        &self,
        [project, action]: [&str; 2],
        request: impl Fn(bool) -> R,
        consent: Consent,
        [verb, past]: [&str; 2],
        what: &str,
    ) -> Result<Exit, Error> {
        let (route, what) = (|| Route::of(project, &[action]), line(what));
        if consent == Consent::Ask {
            let preview: Moved = self.client.post(route(), &request(true)).await?;
            self.out.say(&format!("{verb} {what}. No object is made, changed or restarted.{}", details(&preview)));
            consent.require("Go ahead?").await?;
        }
        let mut moved: Moved = self.client.post(route(), &request(false)).await?;
        if self.settings.url.is_some() || self.settings.team.projects != StorageType::Local {
            let side = self.other_side();
            moved
                .notes
                .push(format!("The blueprints have changed in {side}: `wirebay pull` brings them into a checkout."));
        }
        self.out.result(&moved, || format!("{past} {what}.{}", details(&moved)));
        Ok(Exit::Done)
    }
}
