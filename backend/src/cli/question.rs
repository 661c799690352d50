//! An operation's question, put to the person at the terminal.

use std::fmt::Write;

use console::style;
use wirebay_library::Value;
use wirebay_runner::{Choice, Prompt, PromptKind};

use super::{
    output::{block, inline, line, marker, to_stderr, warn},
    prompt::{Terminal, yes_or_no},
};
use crate::model::Question;

/// The answer, or `None` if the person declines with Ctrl-D.
pub(super) async fn ask(terminal: &Terminal, question: Question) -> Option<Value> {
    let Question { key, prompt, .. } = question;
    let mut text = format!("{} {}: {}\n", style("?").cyan().bold().for_stderr(), line(&key), block(&prompt.message, 2));
    if let Some(description) = &prompt.description {
        _ = writeln!(text, "  {}", block(description, 2));
    }
    for (index, choice) in prompt.choices.iter().enumerate() {
        _ = writeln!(text, "  {}) {}", index + 1, line(&choice.label));
    }
    // What was typed before the question showed is no answer to it.
    terminal.discard_input();
    to_stderr(&text);
    loop {
        let label = format!("  {}{}:", hint(&prompt), default_of(&prompt).map_or_else(String::new, shown_default));
        let typed = match prompt.kind {
            PromptKind::Secret => terminal.hidden(&label).await,
            _ => terminal.visible(&label).await,
        };
        let typed = typed.inspect_err(|error| warn(&error.message)).ok()??;
        if terminal.discard_input() {
            warn("the prompt takes one line: give an answer that has several with `--answers`, or on the canvas");
            continue;
        }
        match read(&prompt, &typed) {
            Ok(value) => {
                to_stderr(&echo(&prompt, &value));
                return Some(value);
            }
            Err(reason) => warn(&reason),
        }
    }
}

/// What was chosen, since a number may be a choice or a place in the list.
fn echo(prompt: &Prompt, answer: &Value) -> String {
    let chosen = match (prompt.kind, answer) {
        (PromptKind::Select, one) => vec![one],
        (PromptKind::Multiselect, Value::List(many)) => many.iter().collect(),
        _ => return String::new(),
    };
    let choices = prompt.choices.iter().filter(|choice| chosen.contains(&&choice.value));
    let labels: Vec<_> = choices.map(|choice| line(&choice.label)).collect();
    format!("  Chose {}.\n", if labels.is_empty() { "none".to_owned() } else { labels.join(", ") })
}

fn hint(prompt: &Prompt) -> &'static str {
    match prompt.kind {
        PromptKind::Text if wants_json(prompt) => "Answer, as JSON",
        PromptKind::Text => "Answer",
        PromptKind::Secret => "Answer (hidden)",
        PromptKind::Select => "Number",
        PromptKind::Multiselect => "Numbers, with commas between",
        PromptKind::Confirm => "Yes or no",
    }
}

fn default_of(prompt: &Prompt) -> Option<&Value> {
    prompt.default.as_ref().filter(|default| prompt.kind != PromptKind::Secret && marker(default).is_none())
}

fn shown_default(default: &Value) -> String {
    match default {
        Value::Bool(yes) => format!(" [{}]", if *yes { "yes" } else { "no" }),
        other => format!(" [{}]", inline(other)),
    }
}

/// Scalars travel as text, and the operator reads them by their schema.
fn wants_json(prompt: &Prompt) -> bool {
    matches!(prompt.schema.source()["type"].as_str(), Some("array" | "object"))
}

fn read(prompt: &Prompt, typed: &str) -> Result<Value, String> {
    match prompt.kind {
        _ if let Some(default) = default_of(prompt).filter(|_| typed.is_empty()) => Ok(default.clone()),
        PromptKind::Text if wants_json(prompt) => {
            serde_json::from_str(typed).map_err(|error| format!("that is not JSON: {error}"))
        }
        PromptKind::Text | PromptKind::Secret => Ok(typed.into()),
        PromptKind::Confirm => yes_or_no(typed).map(Value::from).ok_or_else(|| "answer yes or no".to_owned()),
        PromptKind::Select => choose(&prompt.choices, typed),
        PromptKind::Multiselect => {
            typed.split(',').filter(|item| !item.trim().is_empty()).map(|item| choose(&prompt.choices, item)).collect()
        }
    }
}

/// By its label, or else by its number in the list.
fn choose(choices: &[Choice], typed: &str) -> Result<Value, String> {
    let typed = typed.trim();
    let numbered = typed.parse::<usize>().ok().and_then(|number| choices.get(number.checked_sub(1)?));
    let chosen = choices.iter().find(|choice| choice.label == typed).or(numbered);
    chosen.map(|choice| choice.value.clone()).ok_or_else(|| format!("give a number from 1 to {}", choices.len()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn answer(kind: &str, more: serde_json::Value, typed: &str) -> Result<serde_json::Value, String> {
        let choices = json!([{"value": "eu", "label": "Europe"}, {"value": "us", "label": "America"}]);
        let mut prompt = json!({"name": "args.x", "kind": kind, "message": "", "schema": {}, "choices": choices});
        prompt.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        read(&serde_json::from_value(prompt).unwrap(), typed).map(|value| value.shown())
    }

    #[test]
    fn each_kind_of_question_reads_its_answer() {
        assert_eq!(answer("text", json!({}), " 0644"), Ok(json!(" 0644")));
        assert_eq!(answer("text", json!({"default": 80}), ""), Ok(json!(80)));
        assert_eq!(answer("text", json!({"schema": {"type": "array"}}), "[1]"), Ok(json!([1])));
        assert_eq!(answer("confirm", json!({}), "Y"), Ok(json!(true)));
        assert_eq!(answer("select", json!({}), "2"), Ok(json!("us")));
        assert_eq!(answer("multiselect", json!({}), "America, 1"), Ok(json!(["us", "eu"])));
        assert_eq!(answer("multiselect", json!({}), ""), Ok(json!([])));
    }

    #[test]
    fn a_choices_own_text_wins_over_a_number_and_is_echoed() {
        let choices = [10, 2, 1].map(|it| json!({"value": it, "label": it.to_string()}));
        let prompt = json!({"name": "args.x", "kind": "select", "message": "", "schema": {}, "choices": choices});
        let prompt: Prompt = serde_json::from_value(prompt).unwrap();
        let echoes = ["1", "10", "3"].map(|typed| echo(&prompt, &read(&prompt, typed).unwrap()));
        assert_eq!(echoes, ["  Chose 1.\n", "  Chose 10.\n", "  Chose 1.\n"]);
    }

    #[test]
    fn an_answer_that_is_no_choice_says_what_would_do() {
        assert_eq!(answer("select", json!({}), "0"), Err("give a number from 1 to 2".into()));
        assert_eq!(answer("confirm", json!({}), ""), Err("answer yes or no".into()));
    }
}
