//! Plans as a comment for a pull request.
//!
//! Whatever a person wrote stands in a code span or a code block, where Markdown, HTML, links and mentions mean nothing.

use console::strip_ansi_codes;
use wirebay_library::is_id;

use super::{
    by_project::{ByProject, refusal},
    plan::{fate, is_loss, tally, write_step},
    text::{block, count, line},
};
use crate::model::{Plan, ResourceStep, Step};

/// In bytes, which are never fewer than characters. GitHub takes 65,536 characters.
const LIMIT: usize = 60_000;
/// Set aside for the headings, and for the lines that say what was cut.
const FRAME: usize = 2_500;
/// The most that the summary takes, so that the deletes always have room.
const SUMMARY: usize = 25_000;
/// The least that the deletes leave for what follows them.
const AFTER_DELETES: usize = 8_000;
const NAME_CHARS: usize = 200;
/// Of one error or note.
const MESSAGE_BYTES: usize = 2_000;
/// Of one unit's details.
const STEP_BYTES: usize = 12_000;

/// A name as a code span, which may stand in a table's cell.
fn code(name: &str) -> String {
    let mut text: String = name.chars().take(NAME_CHARS).collect();
    if text.is_empty() || text.len() < name.len() {
        text.push('…');
    }
    format!("`{}`", line(&text).replace('`', "\\u{60}").replace('|', "\\u{7c}"))
}

/// Lines for a code block, cut to about `limit` bytes. A sign moves to the margin, where it colours its line.
fn block_lines(text: &str, limit: usize) -> String {
    let (text, mut lines) = (strip_ansi_codes(text), String::new());
    let kept = &text[..text.floor_char_boundary(limit)];
    for whole in kept.lines() {
        let rest = whole.trim_start();
        let indent = &whole[..whole.len() - rest.len()];
        lines += &match rest.split_at_checked(2) {
            Some((sign @ ("+ " | "- "), rest)) => format!("{sign}{indent}{rest}\n"),
            // Four spaces keep a line from closing the block, or from passing for a plan's id in a script.
            _ if rest.starts_with('`') || rest.starts_with("<!") => format!("    {whole}\n"),
            _ => format!("{whole}\n"),
        };
    }
    if kept.len() < text.len() { lines + "    … (cut short)\n" } else { lines }
}

struct Comment {
    text: String,
    /// The bytes that are left for items.
    room: usize,
}

impl Comment {
    /// The first of the items that together fit into `limit` and the room that is left, and how many do not.
    fn take(&mut self, items: &[String], limit: usize) -> (String, usize) {
        let (limit, mut text) = (limit.min(self.room), String::new());
        let mut left = items.len();
        for item in items {
            if text.len() + item.len() > limit {
                break;
            }
            text += item;
            left -= 1;
        }
        self.room -= text.len();
        (text, left)
    }

    fn say_cut(&mut self, left: usize, what: &str) {
        if left > 0 {
            self.text += &format!("\n**Cut to fit: {left} more {what}.** `wirebay plan` shows all.\n");
        }
    }

    /// A heading that counts all the items, and as many of them as fit. `fence` stands above and below them.
    fn section(&mut self, heading: &str, items: &[String], limit: usize, fence: &str) {
        if items.is_empty() {
            return;
        }
        let (shown, left) = self.take(items, limit);
        self.text += &format!("\n### {heading}: {}\n\n{fence}{shown}{fence}", items.len());
        self.say_cut(left, &format!("under \"{heading}\""));
    }

    fn summary(&mut self, plans: &ByProject<Plan>) {
        let row = |(project, plan): (&String, &Result<Plan, crate::Error>)| match plan {
            Err(_) => format!("| {} | **refused** | | |\n", code(project)),
            Ok(plan) => {
                let units = if plan.steps.is_empty() { "nothing to do".to_owned() } else { tally(plan) };
                let losses = plan.steps.iter().flat_map(|step| &step.resources).filter(|it| is_loss(it)).count();
                let losses = if losses == 0 { "none".to_owned() } else { format!("**{losses}**") };
                format!("| {} | {} | {losses} | {} |\n", code(project), strip_ansi_codes(&units), code(&plan.id))
            }
        };
        // For the job that runs the plans after the merge.
        let to_run = plans.answers().filter(|(project, plan)| {
            !plan.steps.is_empty() && is_id(project) && plan.id.bytes().all(|it| it.is_ascii_hexdigit())
        });
        let ids: Vec<_> =
            to_run.map(|(project, plan)| format!("<!-- wirebay-plan {project} {} -->\n", plan.id)).collect();
        let (ids, ids_left) = self.take(&ids, SUMMARY);
        let (rows, left) = self.take(&plans.0.iter().map(row).collect::<Vec<_>>(), SUMMARY - ids.len());
        self.text += &format!(
            "## Wirebay plan\n{ids}\n| Project | Units | Deleted or replaced | Plan id |\n|---|---|---|---|\n{rows}"
        );
        self.say_cut(left, "in the table of projects");
        self.say_cut(ids_left, "plan ids, so plan those projects one by one");
    }

    /// The projects share the room that is left, and one that needs less leaves more for the next.
    fn details(&mut self, plans: &ByProject<Plan>) {
        let changed: Vec<_> = plans.answers().filter(|(_, plan)| !plan.steps.is_empty()).collect();
        let mut left_out = 0;
        for (done, (project, plan)) in changed.iter().enumerate() {
            let mut steps: Vec<_> = plan.steps.iter().collect();
            steps.sort_by_key(|step| !step.resources.iter().any(is_loss));
            let steps: Vec<_> = steps.into_iter().map(step_lines).collect();
            let name: String = project.chars().filter(|it| it.is_alphanumeric() || "_-".contains(*it)).collect();
            let units = count(steps.len(), "unit");
            let head = format!("\n<details><summary>Details of <code>{name}</code>: {units}</summary>\n\n```diff\n");
            let foot = "```\n\n</details>\n";
            let share = (self.room / (changed.len() - done)).saturating_sub(head.len() + foot.len());
            let (shown, left) = self.take(&steps, share);
            if !shown.is_empty() {
                self.room -= head.len() + foot.len();
                self.text += &format!("{head}{}\n{foot}", shown.trim_end());
            }
            left_out += left;
        }
        self.say_cut(left_out, "units in the details");
    }
}

fn step_lines(step: &Step) -> String {
    let mut text = String::new();
    write_step(&mut text, step);
    block_lines(&text, STEP_BYTES)
}

/// A list item for each resource that `picks` takes.
fn resources(plans: &ByProject<Plan>, picks: fn(&ResourceStep) -> bool) -> Vec<String> {
    let mut items = Vec::new();
    for (project, step) in plans.answers().flat_map(|(project, plan)| plan.steps.iter().map(move |it| (project, it))) {
        items.extend(step.resources.iter().filter(|it| picks(it)).map(|it| {
            let [project, key, name, kind] =
                [project.as_str(), step.key.as_str(), &it.name, &it.resource_type].map(code);
            format!("- {project} {key}: {name} ({kind}): **{}**\n", fate(it))
        }));
    }
    items
}

pub(crate) fn render(plans: &ByProject<Plan>) -> String {
    let message = |subject: &str, text: String| block_lines(&format!("{}: {text}", line(subject)), MESSAGE_BYTES);
    let refused: Vec<_> = plans.refusals().map(|(project, error)| message(project, refusal(error))).collect();
    let (mut failures, mut notes) = (Vec::new(), Vec::new());
    for (project, plan) in plans.answers() {
        let failure = |step: &Step| Some(message(&format!("{project} {}", step.key), block(step.error.as_ref()?, 2)));
        failures.extend(plan.steps.iter().filter_map(failure));
        notes.extend(plan.notes.iter().map(|note| message(project, block(note, 2))));
    }
    let mut comment = Comment { text: String::new(), room: LIMIT - FRAME };
    comment.summary(plans);
    comment.section("Deleted or replaced", &resources(plans, is_loss), comment.room - AFTER_DELETES, "");
    comment.section("Rebooted", &resources(plans, ResourceStep::reboots), comment.room / 3, "");
    for (heading, items) in [("Refused", refused), ("Would fail", failures), ("Notes", notes)] {
        comment.section(heading, &items, comment.room / 2, "```\n");
    }
    comment.details(plans);
    comment.text
}
