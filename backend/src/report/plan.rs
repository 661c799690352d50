//! Plans and drift, for a person to read.

use std::{collections::BTreeMap, fmt::Write};

use console::{Style, style, truncate_str};
use wirebay_library::{Change, MaskedText, Value, ValuePath};

use super::{
    diff_lines::{VALUE_WIDTH, diff_lines},
    text::{block, count, inline, line, marker, word},
};
use crate::model::{Action, Impact, InstanceState, Plan, Reason, ReasonKind, ResourceStep, RollbackPlan, Step};

/// With more, a resource's unknown attributes share one line.
const UNKNOWNS_SHOWN: usize = 2;
const ROW_VALUE_WIDTH: usize = 80;

fn sign(action: Action) -> (&'static str, Style) {
    match action {
        Action::Create => ("+", Style::new().green()),
        Action::Update => ("~", Style::new().yellow()),
        Action::Replace => ("±", Style::new().red()),
        Action::Destroy => ("-", Style::new().red()),
        Action::Refresh => ("=", Style::new().cyan()),
        Action::Move => (">", Style::new().cyan()),
        Action::Adopt => ("<", Style::new().cyan()),
        Action::Deferred => ("?", Style::new().magenta()),
    }
}

pub(crate) fn render(plan: &Plan) -> String {
    let mut text = plan.rollback.as_ref().map(rollback).unwrap_or_default();
    plan.steps.iter().for_each(|step| write_step(&mut text, step));
    write_losses(&mut text, plan);
    for note in &plan.notes {
        _ = writeln!(text, "{} {}", style("Note:").cyan(), block(note, 2));
    }
    if plan.steps.is_empty() {
        return text + if plan.is_empty() { "There is nothing to do.\n" } else { "No unit has to run.\n" };
    }
    let mut resources = BTreeMap::<Action, usize>::new();
    let written = plan.steps.iter().flat_map(|step| &step.resources).map(|resource| resource.action);
    for action in written.filter(|action| !matches!(action, Action::Deferred | Action::Refresh)) {
        *resources.entry(action).or_default() += 1;
    }
    if !resources.is_empty() {
        let parts: Vec<_> = resources.into_iter().map(|(action, many)| format!("{many} to {}", word(action))).collect();
        _ = writeln!(text, "Resources: {}.", parts.join(", "));
    }
    text + &format!("{} {}.\n", style("Plan:").bold(), tally(plan))
}

/// What comes before the steps in a rollback's plan.
fn rollback(RollbackPlan { to, edits }: &RollbackPlan) -> String {
    let target =
        to.as_deref().map_or("what was first recorded".into(), |id| format!("what was deployed after {}", line(id)));
    let edited =
        if edits.is_empty() { "The blueprint says that already." } else { "This is written into the blueprint:" };
    let mut text = format!("{} to {target}. {edited}\n", style("Rollback").bold());
    for (id, changes) in edits {
        _ = writeln!(text, "    {}", line(id));
        write_changes(&mut text, changes, &Default::default());
    }
    text + "\n"
}

/// As in `1 unit to create, 2 units to update`.
pub(super) fn tally(plan: &Plan) -> String {
    let mut actions = BTreeMap::<Action, usize>::new();
    plan.steps.iter().for_each(|step| *actions.entry(step.action).or_default() += 1);
    let mut parts: Vec<_> = actions
        .into_iter()
        .map(|(action, units)| match action {
            Action::Deferred => format!("{} deferred", count(units, "unit")),
            action => format!("{} to {}", count(units, "unit"), word(action)),
        })
        .collect();
    let failing = plan.steps.iter().filter(|step| step.error.is_some()).count();
    if failing > 0 {
        parts.push(style(format!("{failing} would fail")).red().to_string());
    }
    parts.join(", ")
}

pub(super) fn is_loss(resource: &ResourceStep) -> bool {
    matches!(resource.action, Action::Destroy | Action::Replace) && !resource.retained
}

pub(super) fn write_step(text: &mut String, step: &Step) {
    let (sign, colour) = sign(step.action);
    let head = format!("{sign} {}: {}", line(&step.key), word(step.action));
    _ = writeln!(text, "{}", colour.bold().apply_to(head));
    // That it does not exist yet is all that "create" says.
    for reason in step.reasons.iter().filter(|reason| reason.kind != ReasonKind::NotCreated) {
        write_reason(text, reason, &step.resources);
    }
    for resource in &step.resources {
        let (sign, colour) = self::sign(resource.action);
        let head = format!("{sign} {} ({}): {}", line(&resource.name), line(&resource.resource_type), fate(resource));
        _ = writeln!(text, "    {}", colour.apply_to(head));
        for note in &resource.notes {
            _ = writeln!(text, "        {}", style(block(note, 8)).dim());
        }
        let impact = |change: &Change| resource.impacts.get(&change.path.to_string()).copied();
        // A plan that came as JSON holds the marker.
        let is_unknown = |change: &&Change| change.after.shown() == Value::Unknown.shown() && impact(change).is_none();
        let changes: Vec<_> =
            resource.changes.iter().map(|change| with_masked_texts(change, &resource.masked)).collect();
        let (unknown, known): (Vec<_>, Vec<_>) = changes.iter().partition(is_unknown);
        if unknown.len() <= UNKNOWNS_SHOWN {
            changes.iter().for_each(|change| write_change(text, change, resource.action, impact(change)));
            continue;
        }
        known.iter().for_each(|change| write_change(text, change, resource.action, impact(change)));
        let paths: Vec<_> = unknown.iter().map(|change| change.path.to_string()).collect();
        _ = writeln!(text, "        {}", style(format!("known after apply: {}", line(&paths.join(", ")))).dim());
    }
    if let Some(error) = &step.error {
        _ = writeln!(text, "    {} {}", style("would fail:").red().bold(), block(error, 6));
    }
    text.push('\n');
}

pub(super) fn fate(resource: &ResourceStep) -> String {
    let possibly = if resource.possible { "possibly " } else { "" };
    let order = resource.order.map(|order| format!(", {}", word(order))).unwrap_or_default();
    let retained = if resource.retained { ", leaving the object standing" } else { "" };
    let reboot = if resource.reboots() { ", with a reboot" } else { "" };
    format!("{possibly}{}{order}{retained}{reboot}", word(resource.action))
}

/// Lists again what cannot be undone or will be felt, where it is seen just before the question.
fn write_losses(text: &mut String, plan: &Plan) {
    let mut write = |heading: &str, colour: Style, picks: fn(&ResourceStep) -> bool| {
        let mut list = String::new();
        for step in &plan.steps {
            for resource in step.resources.iter().filter(|resource| picks(resource)) {
                let (key, name) = (line(&step.key), line(&resource.name));
                _ = writeln!(list, "  {key}: {name} ({}): {}", line(&resource.resource_type), fate(resource));
            }
        }
        if !list.is_empty() {
            _ = writeln!(text, "{}\n{list}", colour.bold().apply_to(heading));
        }
    };
    write("These are rebooted:", Style::new().yellow(), ResourceStep::reboots);
    write("These are deleted or replaced:", Style::new().red(), is_loss);
}

fn write_change(text: &mut String, change: &Change, action: Action, impact: Option<Impact>) {
    let path = change.path.to_string();
    let impact = impact.map(|impact| match impact {
        Impact::Recorded => style(" (only recorded)").dim(),
        Impact::Live => style(" (live)").green(),
        Impact::Reboot => style(" (needs a reboot)").yellow(),
        Impact::Replace => style(" (replaces it)").red(),
    });
    _ = write!(text, "        {}{}:", line(&path), impact.unwrap_or_else(|| style("")));
    let short = |value: &Value| truncate_str(&inline(value), VALUE_WIDTH, "…").into_owned();
    // A script or a file that comes or goes whole would bury the rest of the plan.
    let whole = |value: &Value| match value.as_str().map(|text| (text.lines().next(), text.lines().count())) {
        Some((Some(first), lines @ 2..)) => {
            format!("{} {}", short(&first.into()), style(format!("… ({lines} lines)")).dim())
        }
        _ => short(value),
    };
    match (&change.before, &change.after) {
        (Value::Null, after) if action == Action::Create => _ = writeln!(text, " {}", whole(after)),
        (before, Value::Null) if action == Action::Destroy => _ = writeln!(text, " {}", whole(before)),
        (before, after) if let Some(lines) = diff_lines(before, after) => {
            text.push('\n');
            lines.iter().for_each(|line| _ = writeln!(text, "          {line}"));
        }
        (before, after) => _ = writeln!(text, " {} → {}", short(before), short(after)),
    }
}

/// The changes of a unit in history, or of an instance in a rollback.
pub(crate) fn write_changes(text: &mut String, changes: &[Change], masked: &BTreeMap<String, MaskedText>) {
    for change in changes {
        let action = if change.before.is_null() { Action::Create } else { Action::Update };
        write_change(text, &with_masked_texts(change, masked), action, None);
    }
}

/// The change with its masked texts, if it has any, in place of its secrets.
fn with_masked_texts(change: &Change, masked: &BTreeMap<String, MaskedText>) -> Change {
    let Some(texts) = masked.get(&change.path.to_string()) else { return change.clone() };
    let has_lines = texts.after.as_ref().is_some_and(|text| text.contains('\n'));
    // A diff needs text on both sides.
    let before = texts.before.as_deref().or(marker(&change.before).filter(|_| has_lines));
    Change {
        path: change.path.clone(),
        before: before.map_or_else(|| change.before.clone(), Value::from),
        after: texts.after.as_deref().map_or_else(|| change.after.clone(), Value::from),
    }
}

/// The changes that tell more than a reason's message does. An arg goes by its own name.
fn reason_changes(reason: &Reason) -> impl Iterator<Item = Change> {
    let changes = reason.changes.iter().filter(|_| reason.kind != ReasonKind::Drifted);
    let changes = changes.map(|change| with_masked_texts(change, &reason.masked));
    let tells = |it: &Change| it.after.shown() != Value::Unknown.shown() && it.before != it.after;
    changes.filter(tells).map(|change| {
        let own = change.path.segments().iter().skip(usize::from(change.touches("args"))).cloned();
        Change { path: ValuePath::default().then(own), ..change.clone() }
    })
}

/// `version: 1.1.0 → 1.4.0`. A word has no quotes, unless it could be taken for a number, a boolean or null.
fn side_by_side(change: &Change) -> String {
    let is_word = |text: &&str| {
        !text.is_empty()
            && text.chars().all(|it| it.is_alphanumeric() || "._-:/@+=".contains(it))
            && serde_json::from_str::<serde_json::Value>(text).is_err()
    };
    let [before, after] = [&change.before, &change.after].map(|value| {
        let text = value.as_str().filter(is_word).map_or_else(|| inline(value), str::to_owned);
        truncate_str(&text, VALUE_WIDTH, "…").into_owned()
    });
    format!("{}: {before} → {after}", line(&change.path.to_string()))
}

/// Leaves out a diff that one of `resources` shows too.
fn write_reason(text: &mut String, reason: &Reason, resources: &[ResourceStep]) {
    _ = writeln!(text, "    {}", style(block(&reason.message, 4)).dim());
    let is_repeated = |change: &Change| {
        let mut all = resources.iter().flat_map(|it| it.changes.iter().map(|own| with_masked_texts(own, &it.masked)));
        all.any(|own| own.before == change.before && own.after == change.after)
    };
    for change in reason_changes(reason) {
        match diff_lines(&change.before, &change.after) {
            Some(_) if is_repeated(&change) => {}
            Some(_) => write_change(text, &change, Action::Update, None),
            None => _ = writeln!(text, "        {}", side_by_side(&change)),
        }
    }
}

/// A reason's message, with those of its values that fit into a row of a table.
pub(crate) fn reason_line(reason: &Reason) -> String {
    let values = reason_changes(reason).map(|change| side_by_side(&change));
    match values.filter(|text| text.chars().count() <= ROW_VALUE_WIDTH).collect::<Vec<_>>() {
        values if values.is_empty() => reason.message.clone(),
        values => format!("{} ({})", reason.message, values.join(", ")),
    }
}

/// What was changed outside, from what was applied to what is there now. Empty if nothing was.
pub(crate) fn render_drift<'a>(states: impl IntoIterator<Item = &'a InstanceState>) -> String {
    let mut text = String::new();
    for state in states {
        for reason in state.outdated.iter().filter(|reason| reason.kind == ReasonKind::Drifted) {
            _ = writeln!(text, "{} {}", style(format!("~ {}:", line(&state.key))).yellow(), block(&reason.message, 4));
            reason.changes.iter().for_each(|change| write_change(&mut text, change, Action::Refresh, None));
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_plan_shows_each_change_and_sets_losses_apart() {
        let changes = json!([
            {"path": "mode", "before": "0644", "after": {"$unknown": true}},
            {"path": "key", "before": {"$secret": true}, "after": {"$secret": true}},
            {"path": "content", "before": "a\nb\nc\nd\n", "after": "a\nb\nC\x1b\nd\n"},
        ]);
        let plan = json!({"id": "1", "type": "update", "notes": ["old is an orphan"], "steps": [{
            "key": "site", "action": "update", "error": "it is not ours",
            "reasons": [{"kind": "arg_changed", "message": "its arg path changed"}],
            "resources": [{"name": "file", "type": "fs.file", "action": "replace", "possible": true, "changes": changes}],
        }]});
        let expected = r#"~ site: update
    its arg path changed
    ± file (fs.file): possibly replace
        mode: "0644" → (known after apply)
        key: (secret) → (secret)
        content:
            (2 lines unchanged)
          - c
          + C\u{1b}
            (1 line unchanged)
    would fail: it is not ours

These are deleted or replaced:
  site: file (fs.file): possibly replace

Note: old is an orphan
Resources: 1 to replace.
Plan: 1 unit to update, 1 would fail.
"#;
        assert_eq!(console::strip_ansi_codes(&render(&serde_json::from_value(plan).unwrap())), expected);
    }

    #[test]
    fn many_unknown_attributes_share_a_line() {
        let unknown = ["a", "b", "c"].map(|path| json!({"path": path, "before": "old", "after": {"$unknown": true}}));
        let changes = [&unknown[..], &[json!({"path": "size", "before": 1, "after": 2})]].concat();
        let resource = json!({"name": "r", "type": "t", "action": "update", "changes": changes});
        let step = json!({"key": "k", "action": "update", "reasons": [], "resources": [resource]});
        let mut text = String::new();
        write_step(&mut text, &serde_json::from_value(step).unwrap());
        assert!(console::strip_ansi_codes(&text).ends_with("size: 1 → 2\n        known after apply: a, b, c\n\n"));
    }

    #[test]
    fn a_machines_changes_say_what_they_take() {
        let changes =
            json!([{"path": "cores", "before": 1, "after": 2}, {"path": "tags", "before": "a", "after": "b"}]);
        let impacts = json!({"cores": "reboot", "tags": "live"});
        let resource = json!({"name": "vm", "type": "t", "action": "update", "changes": changes, "impacts": impacts});
        let step = json!({"key": "k", "action": "update", "reasons": [], "resources": [resource]});
        let plan = serde_json::from_value(json!({"id": "1", "type": "update", "steps": [step]})).unwrap();
        let expected = "cores (needs a reboot): 1 → 2\n        tags (live): \"a\" → \"b\"\n\n\
                        These are rebooted:\n  k: vm (t): update, with a reboot\n";
        assert!(console::strip_ansi_codes(&render(&plan)).contains(expected));
    }
}
