//! Answers the calls of the provider protocol.

use std::sync::OnceLock;

use prost::Message;

use crate::{
    messages::{
        ApplyResponse, ChangeRequest, ConfigureRequest, Diagnostic, ImportRequest, ImportResponse, ReadRequest,
        StateResponse, Stub, UpgradeRequest,
    },
    plan::plan,
    schema,
    values::{Values, pack, private, unpack},
    writes::{Client, Failure},
};

#[derive(Default)]
pub(crate) struct Plugin {
    client: OnceLock<Client>,
}

impl Plugin {
    /// `None` for a call that the plugin does not have.
    pub(crate) fn call(&self, name: &str, request: &[u8]) -> Option<Vec<u8>> {
        Some(match name {
            "GetProviderSchema" => schema::schemas().encode_to_vec(),
            "GetResourceIdentitySchemas" | "ValidateProviderConfig" | "ValidateResourceConfig" => Vec::new(),
            "ConfigureProvider" => handle(request, |request| self.configure(request)),
            "UpgradeResourceState" => handle(request, upgrade),
            "ReadResource" => handle(request, |request| self.read(request)),
            "PlanResourceChange" => handle(request, plan),
            "ApplyResourceChange" => handle(request, |request| self.apply(request)),
            "ImportResourceState" => handle(request, import),
            "StopProvider" => handle(request, |()| self.client.get().into_iter().for_each(Client::stop)),
            _ => return None,
        })
    }

    fn configure(&self, request: ConfigureRequest) {
        self.client.get_or_init(|| Client::new(&unpack(request.config).unwrap_or_default()));
    }

    fn client(&self) -> &Client {
        self.client.get().expect("the host configures the provider first")
    }

    fn read(&self, request: ReadRequest) -> StateResponse {
        let state = unpack(request.state).unwrap_or_default();
        match self.client().read(&request.type_name, &state) {
            Ok(object) => StateResponse {
                state: pack(object.as_ref().map(Values::of)),
                private: object.as_ref().map(private).unwrap_or_default(),
                diagnostics: Vec::new(),
            },
            Err(message) => {
                StateResponse { state: pack(Some(state)), private: Vec::new(), diagnostics: error(message) }
            }
        }
    }

    fn apply(&self, request: ChangeRequest) -> ApplyResponse {
        let (prior, config) = (unpack(request.prior), unpack(request.wanted).and(unpack(request.config)));
        let (object, diagnostics) = match self.client().apply(&request.type_name, prior.as_ref(), config.as_ref()) {
            Ok(object) => (object, Vec::new()),
            Err(Failure { message, left: Some(left) }) => (Some(*left), error(message)),
            Err(Failure { message, left: None }) => {
                return ApplyResponse { state: pack(prior), private: request.private, diagnostics: error(message) };
            }
        };
        let private = object.as_ref().map(private).unwrap_or_default();
        ApplyResponse { state: pack(object.as_ref().map(Values::of)), private, diagnostics }
    }
}

fn handle<Q: Message + Default, A: Message>(request: &[u8], answer: impl FnOnce(Q) -> A) -> Vec<u8> {
    answer(Q::decode(request).expect("the request is well formed")).encode_to_vec()
}

fn error(summary: String) -> Vec<Diagnostic> {
    const ERROR: i32 = 1;
    vec![Diagnostic { severity: ERROR, summary }]
}

fn upgrade(request: UpgradeRequest) -> StateResponse {
    let state = request.stored.map(|stored| Values::from_json(&stored.json));
    StateResponse { state: pack(state), ..StateResponse::default() }
}

/// The read that follows an import tells whether the object exists.
fn import(ImportRequest { type_name, id }: ImportRequest) -> ImportResponse {
    ImportResponse { stubs: vec![Stub { type_name, state: pack(Some(Values::default().with("id", id))) }] }
}
