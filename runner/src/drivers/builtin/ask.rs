//! `ask`: a value that a person gives while the operation runs.

use async_trait::async_trait;
use serde_json::json;
use wirebay_library::{Map, ResourceType, Schema, Value};

use super::recorded::RecordedType;
use crate::{
    Choice, Context, Object, Prompt, PromptKind, ProviderError,
    drivers::{
        common::settings::{Check, Reading, Settings, failed, list, map, one_of, optional, required, text},
        object,
    },
};

/// The settings that decide which answers are valid.
const SCHEMA_SETTINGS: [&str; 4] = ["kind", "type", "pattern", "choices"];

pub(super) struct Question;

fn choice(given: &Value) -> Reading {
    let must = "text, a number, a boolean, or a map of `value` and `label`";
    let (value, label) = match given.as_map() {
        Some(parts) if parts.keys().any(|name| name != "value" && name != "label") => return Err(must.into()),
        Some(parts) => (parts.value("value"), parts.get("label").unwrap_or(parts.value("value"))),
        None => (given, given),
    };
    if given.has_unknown() {
        return Ok(Value::Unknown);
    }
    text(value)
        .and(text(label))
        .map(|label| map([("value", value.clone()), ("label", label)]).into())
        .or(Err(must.into()))
}

fn choices(settings: &Map) -> Vec<Choice> {
    let choice = |parts: &Map| Choice { value: parts.value("value").clone(), label: parts.shown("label") };
    settings.value("choices").children().filter_map(Value::as_map).map(choice).collect()
}

fn kind(settings: &Map) -> PromptKind {
    match settings.text("kind") {
        Some("secret") => PromptKind::Secret,
        Some("select") => PromptKind::Select,
        Some("multiselect") => PromptKind::Multiselect,
        Some("confirm") => PromptKind::Confirm,
        _ => PromptKind::Text,
    }
}

/// The user counts on a setting having an effect, so one that would be ignored is an error.
fn reject_ignored_settings(settings: &Map) -> Result<(), ProviderError> {
    let takes: &[&str] = match kind(settings) {
        PromptKind::Text | PromptKind::Secret if matches!(settings.text("type"), None | Some("string")) => {
            &["type", "pattern"]
        }
        PromptKind::Text | PromptKind::Secret => &["type"],
        PromptKind::Select | PromptKind::Multiselect => &["choices"],
        PromptKind::Confirm => &[],
    };
    if let Some(ignored) =
        SCHEMA_SETTINGS[1..].iter().find(|name| settings.contains_key(**name) && !takes.contains(name))
    {
        return Err(failed(format!("`{ignored}` has no meaning for a question of this kind and type")));
    }
    if takes == ["choices"] && !settings.contains_key("choices") {
        return Err(failed(format!("a {} question needs `choices`", settings.shown("kind"))));
    }
    Ok(())
}

fn schema(settings: &Map) -> Result<Schema, ProviderError> {
    let values: Vec<_> = choices(settings).iter().map(|choice| choice.value.shown()).collect();
    let mut one = json!({"enum": values});
    // With a type, an answer that was typed as text is read as the number or boolean that it spells.
    for (name, is) in
        [("string", serde_json::Value::is_string as fn(&_) -> _), ("number", serde_json::Value::is_number)]
    {
        if values.iter().all(is) {
            one["type"] = name.into();
        }
    }
    let source = match (kind(settings), settings.text("pattern")) {
        (PromptKind::Select, _) => one,
        (PromptKind::Multiselect, _) => json!({"type": "array", "items": one, "uniqueItems": true}),
        (PromptKind::Confirm, _) => json!({"type": "boolean"}),
        (_, Some(pattern)) => json!({"type": "string", "pattern": pattern}),
        (_, None) => json!({"type": settings.text("type").unwrap_or("string")}),
    };
    Schema::new(source).map_err(|error| failed(format!("`pattern` is not a regular expression: {error}")))
}

fn read(schema: &Schema, value: &Value, what: &str) -> Result<Value, ProviderError> {
    schema.read(value).map_err(|errors| {
        let causes: Vec<_> = errors.iter().map(ToString::to_string).collect();
        failed(format!("{what} does not fit the question: {}", causes.join("; ")))
    })
}

fn default(settings: &Map, schema: &Schema) -> Result<Option<Value>, ProviderError> {
    settings.get("default").map(|default| read(schema, default, "`default`")).transpose()
}

/// Whether `answer` equals the recorded answer to the question with these settings. Null stands for its default.
pub fn is_same_answer(settings: &Map, recorded: &Object, answer: &Value) -> bool {
    let answer = if answer.is_null() { settings.value("default") } else { answer };
    let read = schema(settings).and_then(|schema| read(&schema, answer, "the answer"));
    read.is_ok_and(|answer| answer.revealed() == recorded.results.value("value").revealed())
}

#[async_trait]
impl RecordedType for Question {
    const TYPE: ResourceType = ResourceType {
        name: "ask",
        attributes: &[
            optional("kind"),
            required("message"),
            optional("description"),
            optional("type"),
            optional("pattern"),
            optional("default"),
            optional("choices"),
        ],
        results: &["value"],
        verbs: &[],
    };

    fn check(with: Check) -> Result<Check, ProviderError> {
        if let Some(name) = SCHEMA_SETTINGS.iter().find(|name| with.settings().value(name).has_secret()) {
            return Err(failed(format!("`{name}` is shown to whoever answers, so it cannot be secret")));
        }
        let with =
            with.or("kind", "text").read("kind", one_of(&["text", "secret", "select", "multiselect", "confirm"]))?;
        let with = with.read("message", text)?.read("description", text)?.read("pattern", text)?;
        let mut with =
            with.read("type", one_of(&["string", "integer", "number", "boolean"]))?.read("choices", list(choice))?;
        if kind(with.settings()) == PromptKind::Secret {
            with = with.read("default", |default| Ok(Value::secret(default.clone())))?;
        }
        if !SCHEMA_SETTINGS.iter().any(|name| with.settings().value(name).has_unknown()) {
            reject_ignored_settings(with.settings())?;
            default(with.settings(), &schema(with.settings())?)?;
        }
        Ok(with)
    }

    fn is_secret(settings: &Map, _: &str) -> bool {
        kind(settings) == PromptKind::Secret || settings.value("default").has_secret()
    }

    async fn generate(cx: &Context<'_>, settings: &Map, _: Option<&Object>) -> Result<Object, ProviderError> {
        let schema = schema(settings)?;
        let default = default(settings, &schema)?;
        let masked = |name| {
            cx.log.conceal(settings.value(name));
            settings.text(name).map(|text| cx.log.mask(text))
        };
        let message = masked("message").unwrap_or_default();
        let prompt = Prompt {
            name: cx.resource.to_owned(),
            kind: kind(settings),
            message: message.clone(),
            description: masked("description"),
            schema: schema.clone(),
            default: default.clone(),
            choices: choices(settings),
        };
        let answer = cx.ask.ask(prompt).await?.or(default).ok_or_else(|| {
            failed(format!(
                "nobody is there to answer \"{message}\"; give `{}` with --answers, or run in a terminal without --yes",
                cx.resource
            ))
        })?;
        Ok(object([("value", read(&schema, &answer.secret_if(Self::is_secret(settings, "value")), "the answer")?)]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Effect,
        drivers::harness::{Bench, replaces},
    };

    #[tokio::test]
    async fn each_kind_admits_exactly_its_valid_answers() {
        let choices = json!(["a", {"value": "b", "label": "Bee"}]);
        for (mut with, good, bad) in [
            (json!({"pattern": "^[a-z]+$"}), json!("abc"), json!("ABC")),
            (json!({"type": "integer"}), json!(8), json!("eight")),
            (json!({"kind": "select", "choices": choices}), json!("b"), json!("Bee")),
            (json!({"kind": "multiselect", "choices": choices}), json!(["b", "a"]), json!(["a", "a"])),
            (json!({"kind": "confirm"}), json!(false), json!("perhaps")),
        ] {
            with["message"] = "Which?".into();
            let bench = Bench::new("ask");
            *bench.person.answer.lock() = Some(good.clone().into());
            assert_eq!(bench.create(with).await.object.results["value"], good.clone().into());
            let prompt = bench.person.asked.lock().remove(0);
            assert_eq!(prompt.name, "thing");
            assert!(prompt.schema.check(&good.into()).is_ok() && prompt.schema.check(&bad.into()).is_err());
        }
    }

    #[tokio::test]
    async fn it_is_asked_once_and_again_only_if_its_settings_change() {
        let (bench, with) = (Bench::new("ask"), json!({"kind": "secret", "message": "Token?"}));
        assert_eq!(bench.plan(with.clone()).await.results["value"], Value::secret(Value::Unknown));
        *bench.person.answer.lock() = Some("hunter2".into());
        let made = bench.create(with.clone()).await;
        assert_eq!(made.object.results["value"], Value::secret("hunter2"));
        assert_eq!(bench.diff(with, made.unverified()).await.effect, Effect::Keep);
        assert_eq!(replaces(&bench.diff(json!({"message": "Name?"}), made.prior()).await), Some((true, true)));
        assert_eq!(bench.person.asked.lock().len(), 1);
    }

    #[tokio::test]
    async fn with_nobody_to_ask_it_takes_the_default_or_says_how_to_answer() {
        let bench = Bench::new("ask");
        let made = bench.create(json!({"message": "Port?", "type": "integer", "default": "80"})).await;
        assert_eq!(made.object.results["value"], 80.into());
        assert!(bench.refusal(json!({"message": "Port?"})).await.contains("give `thing` with --answers"));
    }

    #[tokio::test]
    async fn a_question_that_cannot_be_answered_is_refused() {
        for (mut with, cause) in [
            (json!({"kind": "select"}), "needs `choices`"),
            (json!({"kind": "select", "choices": ["a"], "default": "z"}), "`default` does not fit"),
            (json!({"kind": "select", "choices": [{"$secret": "a"}]}), "cannot be secret"),
            (json!({"kind": "confirm", "pattern": "y"}), "`pattern` has no meaning"),
            (json!({"pattern": "("}), "not a regular expression"),
        ] {
            with["message"] = "Which?".into();
            let refusal = Bench::new("ask").refusal(with).await;
            assert!(refusal.contains(cause), "{refusal}");
        }
    }
}
