//! Running operations in a lab, and what they come to.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::{Lab, leaked};
use crate::{
    Error, ProjectOperator,
    model::{LogQuery, Operation, OperationRequest, OperationStatus, Outcome},
};

/// `line` is spelled as a command with no project, as in `update a b --prune`.
pub(crate) fn request(line: &str) -> OperationRequest {
    let mut words = line.split_whitespace();
    let (mut request, mut keys) = (json!({"type": words.next(), "options": {}}), Vec::new());
    while let Some(word) = words.next() {
        match word.strip_prefix("--") {
            Some("plan-id") => request["planId"] = json!(words.next()),
            Some("no-delete") => request["options"]["noDelete"] = json!(true),
            Some(option) => request["options"][option] = json!(true),
            None => keys.push(word),
        }
    }
    request["instanceIds"] = json!(keys);
    serde_json::from_value(request).unwrap()
}

/// An operation that has ended, or why it was refused.
#[must_use = "say how it should have ended"]
pub(in crate::scenarios) struct Ended(Result<Operation, Error>);

impl Ended {
    #[track_caller]
    fn with_status(self, status: OperationStatus) -> Operation {
        let operation = self.0.expect("the operation was refused");
        assert_eq!((operation.status, &operation.error), (status, &None), "{:#?}", operation.units);
        operation
    }

    #[track_caller]
    pub(in crate::scenarios) fn succeeded(self) -> Operation {
        self.with_status(OperationStatus::Succeeded)
    }

    #[track_caller]
    pub(in crate::scenarios) fn failed(self) -> Operation {
        self.with_status(OperationStatus::Failed)
    }

    #[track_caller]
    pub(in crate::scenarios) fn cancelled(self) -> Operation {
        self.with_status(OperationStatus::Cancelled)
    }

    #[track_caller]
    pub(in crate::scenarios) fn refused(self) -> Error {
        self.0.expect_err("the operation was launched")
    }
}

impl Operation {
    pub(in crate::scenarios) fn outcomes(&self) -> Vec<(&'static str, Outcome)> {
        self.units.iter().map(|(key, run)| (leaked(key), run.outcome.unwrap())).collect()
    }

    /// The errors of its units, one after the other.
    pub(in crate::scenarios) fn errors(&self) -> String {
        Vec::from_iter(self.units.values().filter_map(|run| run.error.as_deref())).join("\n")
    }
}

pub(in crate::scenarios) struct Running {
    operator: Arc<ProjectOperator>,
    id: String,
}

impl Running {
    pub(in crate::scenarios) async fn cancel(&self) {
        self.operator.cancel(&self.id).await.unwrap();
    }

    pub(in crate::scenarios) async fn wait(self) -> Ended {
        Ended(Ok(self.operator.wait(&self.id).await.unwrap()))
    }
}

impl Lab {
    /// Returns once the operation is launched.
    pub(in crate::scenarios) async fn start(&mut self, line: &str) -> Running {
        Running { id: self.operator.launch(request(line)).await.unwrap().id, operator: self.operator.clone() }
    }

    /// Restarts afterwards, so that all that a scenario sees next has been through state.
    pub(in crate::scenarios) async fn run(&mut self, request: OperationRequest) -> Ended {
        let ended = match self.operator.launch(request).await {
            Ok(launched) => Ok(self.operator.wait(&launched.id).await.unwrap()),
            Err(refusal) => Err(refusal),
        };
        self.restart().await;
        Ended(ended)
    }

    pub(in crate::scenarios) async fn operate(&mut self, line: &str) -> Ended {
        self.run(request(line)).await
    }

    /// Here and below, `rest` is keys and options, as in `a --prune`.
    pub(in crate::scenarios) async fn update(&mut self, rest: &str) -> Ended {
        self.operate(&format!("update {rest}")).await
    }

    pub(in crate::scenarios) async fn destroy(&mut self, rest: &str) -> Ended {
        self.operate(&format!("destroy {rest}")).await
    }

    pub(in crate::scenarios) async fn recreate(&mut self, rest: &str) -> Ended {
        self.operate(&format!("recreate {rest}")).await
    }

    pub(in crate::scenarios) async fn refresh(&mut self) -> Ended {
        self.operate("refresh").await
    }

    /// Updates everything, and leaves those writes out of [`Lab::writes`].
    pub(in crate::scenarios) async fn deploy(&mut self) {
        self.update("").await.succeeded();
        self.writes();
    }

    /// The plan of an update, as the API spells it.
    pub(in crate::scenarios) async fn plan(&self, rest: &str) -> Json {
        json!(self.operator.plan(request(&format!("update {rest}"))).await.unwrap())
    }

    /// The log of the last operation.
    pub(in crate::scenarios) async fn logs(&self) -> String {
        let last = self.operator.operations(&Default::default()).await.unwrap().operations.remove(0);
        let page = self.operator.logs(&last.id, &LogQuery::default()).await.unwrap();
        Vec::from_iter(page.lines.iter().map(|line| format!("{}: {}", line.key, line.text))).join("\n")
    }
}
