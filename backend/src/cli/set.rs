//! `set`, `unset` and `diff`.

use clap::Args;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use wirebay_library::{Change, Value};

use super::{
    Exit, Session,
    args::{ProjectArg, name},
    client::Route,
    output::{inline, line, table},
};
use crate::{
    Error, ErrorCode,
    model::{ArgsEdit, InstanceDifference, Side},
};

#[derive(Args)]
pub(super) struct SetArgs {
    #[command(flatten)]
    pub(super) project: ProjectArg,
    /// The instance
    #[arg(value_parser = name())]
    id: String,
    /// An arg, or a path inside one such as env.MODE, and its value. With --from, only the name
    #[arg(required = true, value_name = "NAME=VALUE")]
    values: Vec<String>,
    /// Take the values that were last deployed with success in this project
    #[arg(long, value_name = "OTHER", value_parser = name())]
    from: Option<String>,
}

#[derive(Args)]
pub(super) struct UnsetArgs {
    #[command(flatten)]
    pub(super) project: ProjectArg,
    /// The instance
    #[arg(value_parser = name())]
    id: String,
    /// An arg, or a path inside one
    #[arg(required = true, value_name = "NAME")]
    names: Vec<String>,
}

#[derive(Args)]
pub(super) struct DiffArgs {
    #[command(flatten)]
    pub(super) project: ProjectArg,
    /// The project to compare it with
    #[arg(value_parser = name())]
    pub(super) other: String,
}

#[derive(Serialize, Deserialize)]
struct Changed {
    changes: Vec<Change>,
}

/// Splits at the first `=` that ends a whole path, since a quoted name in one may hold another.
fn assignment(text: &str) -> Result<(String, String), Error> {
    let mut ends = text.match_indices('=').map(|(at, _)| at);
    let end = ends.clone().find(|at| text[..*at].parse::<wirebay_library::ValuePath>().is_ok()).or_else(|| ends.next());
    let refusal = || Error::new(ErrorCode::Invalid, format!("`{text}` has no value; write NAME=VALUE, or use --from"));
    end.map(|end| (text[..end].to_owned(), text[end + 1..].to_owned())).ok_or_else(refusal)
}

fn shown(value: &Value) -> String {
    if value.is_null() { "(unset)".to_owned() } else { inline(value) }
}

impl Session<'_> {
    pub(super) async fn set(&self, SetArgs { project, id, values, from }: SetArgs) -> Result<Exit, Error> {
        let edit = match from {
            Some(from) => ArgsEdit::Promote { from, names: values },
            None => ArgsEdit::Set(values.iter().map(|it| assignment(it)).collect::<Result<IndexMap<_, _>, _>>()?),
        };
        self.edit_args(&project.project, &id, edit).await
    }

    pub(super) async fn unset(&self, UnsetArgs { project, id, names }: UnsetArgs) -> Result<Exit, Error> {
        self.edit_args(&project.project, &id, ArgsEdit::Unset(names)).await
    }

    async fn edit_args(&self, project: &str, id: &str, edit: ArgsEdit) -> Result<Exit, Error> {
        let in_line = self.text_in_line(project).await;
        let changed: Changed = self.client.post(Route::of(project, &["instances", id, "args"]), &edit).await?;
        if let Some(ours) = in_line {
            self.keep_in_line(project, &ours).await;
        }
        self.out.result(&changed, || {
            let describe = |Change { path, before, after }: &Change| {
                format!("{}: {} → {}\n", line(&format!("{id} {path}")), shown(before), shown(after))
            };
            match &changed.changes[..] {
                [] => format!("The args of {} have the same values as before.", line(id)),
                changes => changes.iter().map(describe).collect(),
            }
        });
        Ok(Exit::Done)
    }

    pub(super) async fn diff(&self, DiffArgs { project, other }: DiffArgs) -> Result<Exit, Error> {
        let project = project.project;
        let differences: Vec<InstanceDifference> = self.client.get(Route::of(&project, &["diff", &other])).await?;
        let rows = |InstanceDifference { id, only_in, changes }: &InstanceDifference| {
            let sides = match only_in {
                Some(Side::Project) => vec![[String::new(), "present".to_owned(), "absent".to_owned()]],
                Some(Side::Other) => vec![[String::new(), "absent".to_owned(), "present".to_owned()]],
                None => changes.iter().map(|it| [it.path.to_string(), shown(&it.before), shown(&it.after)]).collect(),
            };
            sides.into_iter().map(|[field, ours, theirs]| [id.clone(), field, ours, theirs]).collect::<Vec<_>>()
        };
        self.out.result(&differences, || match differences.is_empty() {
            true => format!("{} and {} have the same instances.", line(&project), line(&other)),
            false => table(["INSTANCE", "FIELD", &project, &other], differences.iter().flat_map(rows)),
        });
        Ok(Exit::Done)
    }
}
