//! The facts that `status` shows.

use std::fmt::Write;

use console::style;
use indexmap::IndexMap;
use wirebay_library::Map;

use super::{
    Exit, Session,
    client::Route,
    inspect::{render_map, render_state},
    output::line,
};
use crate::{
    Error,
    model::{Fact, InstanceState, ProjectState},
};

impl Session<'_> {
    /// The state of one instance and of those below it, with all their facts.
    pub(super) async fn status_of_instance(&self, project: &str, key: &str, show_secrets: bool) -> Result<Exit, Error> {
        let route = |key: &str| Route::of(project, &["instances", key, "facts"]);
        // It fails, with a hint, if there is no such instance.
        self.client.get::<IndexMap<String, Fact>>(route(key)).await?;
        let mut state: ProjectState = self.client.get(Route::of(project, &["state"])).await?;
        state.instances.retain(|other, _| other.is_within(key));
        for instance in state.instances.values_mut().filter(|it| show_secrets && !it.show.is_empty()) {
            let facts: IndexMap<String, Fact> =
                self.client.get(route(&instance.key).with("showSecrets", Some(true))).await?;
            instance.show = facts.into_iter().map(|(label, fact)| (label, fact.value)).collect();
        }
        self.out.result(&state, || render_state(&state) + &render_facts(&state, |_, _| true));
        Ok(Exit::Done)
    }
}

/// The facts that are `wanted`, by their labels, under each instance's key.
pub(super) fn render_facts(state: &ProjectState, wanted: impl Fn(&InstanceState, &str) -> bool) -> String {
    let mut text = String::new();
    for instance in state.instances.values() {
        let facts = instance.show.iter().filter(|(label, value)| !value.is_null() && wanted(instance, label));
        let facts: Map = facts.map(|(label, value)| (label.clone(), value.clone())).collect();
        if !facts.is_empty() {
            _ = write!(text, "\n{}\n{}", style(line(&instance.key)).bold(), render_map(&facts, 2));
        }
    }
    text
}
