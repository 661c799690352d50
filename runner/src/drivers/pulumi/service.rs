//! As much of Pulumi's service API as the tool needs for one stack.
//!
//! The tool sends a checkpoint before and after each step, and waits for the answer. So every step is durable before it
//! begins, and a step whose checkpoint is refused never begins.

use std::{ffi::OsString, fs, io::Read, path::PathBuf, sync::Arc};

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode, Uri, header::CONTENT_ENCODING},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::read::GzDecoder;
use parking_lot::Mutex;
use serde_json::{Value as Json, json};

use super::{
    ciphertexts::Ciphertexts,
    failed, items,
    plan::AllowedSteps,
    secrets::Secrets,
    state::{Deployment, PendingOperation, Record, is_provider},
    text, unplanned_loss,
};
use crate::{
    ProviderError,
    contract::tool::{CheckpointSink, Site},
    drivers::programs::endpoint::Endpoint,
    random_text,
};

/// The organization's name, which is the same as in a file backend.
const OWNER: &str = "organization";

pub(super) struct Service {
    /// The stack's full name.
    pub stack: String,
    shared: Arc<Shared>,
    endpoint: Endpoint,
    /// The tool saves the token in this folder, in place of the user's own.
    credentials: PathBuf,
}

struct Shared {
    project: String,
    stack: String,
    token: String,
    checkpoints: CheckpointSink,
    secrets: Secrets,
    held: Mutex<ServiceState>,
}

#[derive(Default)]
struct ServiceState {
    url: String,
    record: Record,
    ciphertexts: Ciphertexts,
    allowed: AllowedSteps,
    refused: Vec<PendingOperation>,
    refusal: Option<String>,
}

type Failure = (StatusCode, String);

impl Service {
    pub(super) async fn start(
        site: &Site<'_>,
        project: &str,
        record: Record,
        secrets: Secrets,
    ) -> Result<Service, ProviderError> {
        let (token, stack) = (random_text(32), record.stack.clone().unwrap_or_default());
        let authorizations = vec![format!("token {token}"), format!("update-token {token}")];
        let held = Mutex::new(ServiceState { record, ..ServiceState::default() });
        let shared = Arc::new(Shared {
            project: project.to_owned(),
            stack,
            token,
            checkpoints: site.checkpoints.clone(),
            secrets,
            held,
        });
        let endpoint = Endpoint::serve(Router::new().fallback(answer).with_state(shared.clone()), authorizations).await;
        let endpoint =
            endpoint.map_err(|cause| failed(format!("cannot serve the stack's state on loopback: {cause}")))?;
        shared.held.lock().url = endpoint.url.clone();
        let stack = format!("{OWNER}/{project}/{}", shared.stack);
        Ok(Service { stack, shared, endpoint, credentials: site.scratch.join("login") })
    }

    pub(super) fn variables(&self) -> [(&'static str, OsString); 4] {
        [
            ("PULUMI_BACKEND_URL", self.endpoint.url.as_str().into()),
            ("PULUMI_ACCESS_TOKEN", self.shared.token.as_str().into()),
            ("PULUMI_CREDENTIALS_PATH", self.credentials.clone().into()),
            ("PULUMI_SKIP_CHECKPOINTS", "false".into()),
        ]
    }

    pub(super) fn encrypt(&self, secret: &str) -> String {
        self.shared.held.lock().ciphertexts.encrypt(&STANDARD.encode(secret))
    }

    pub(super) fn allow(&self, allowed: AllowedSteps) {
        self.shared.held.lock().allowed = allowed;
    }

    pub(super) fn record(&self) -> Record {
        self.shared.held.lock().record.clone()
    }

    /// Why a step was kept from beginning.
    pub(super) fn refusal(&self) -> Option<String> {
        self.shared.held.lock().refusal.take()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.credentials).ok();
    }
}

async fn answer(State(shared): State<Arc<Shared>>, uri: Uri, headers: HeaderMap, body: Bytes) -> (StatusCode, String) {
    match shared.route(uri.path(), &headers, &body).await {
        Ok(reply) => (StatusCode::OK, reply.to_string()),
        Err((status, message)) => (status, json!({"code": status.as_u16(), "message": message}).to_string()),
    }
}

fn parse<T: serde::de::DeserializeOwned>(headers: &HeaderMap, body: &[u8]) -> Result<T, Failure> {
    let unreadable = || (StatusCode::BAD_REQUEST, "Wirebay cannot read the request".to_owned());
    let mut plain = Vec::new();
    let zipped = headers.get(CONTENT_ENCODING).is_some_and(|it| it == "gzip");
    if zipped {
        GzDecoder::new(body).read_to_end(&mut plain).map_err(|_| unreadable())?;
    }
    serde_json::from_slice(if zipped { &plain } else { body }).map_err(|_| unreadable())
}

impl Shared {
    async fn route(&self, path: &str, headers: &HeaderMap, body: &[u8]) -> Result<Json, Failure> {
        let absent = |message: &str| Err((StatusCode::NOT_FOUND, message.to_owned()));
        let path: Vec<_> = path.split('/').skip(2).collect();
        let rest = match path[..] {
            ["user"] => return Ok(json!({"githubLogin": OWNER})),
            ["capabilities"] => return Ok(json!({})),
            ["stacks", OWNER, project, stack, ref rest @ ..] if project == self.project && stack == self.stack => rest,
            _ => return absent("a stack in Wirebay's state sees no other; wire that value into `config`"),
        };
        let request = || parse::<Json>(headers, body);
        let encrypt = |plain: &Json| self.held.lock().ciphertexts.encrypt(text(plain));
        let decrypt = |sealed: &Json| {
            let plain = self.held.lock().ciphertexts.decrypt(text(sealed)).cloned();
            plain.ok_or((StatusCode::BAD_REQUEST, "a secret was not encrypted for this stack".to_owned()))
        };
        let lease = || json!({"version": 1, "token": self.token, "tokenExpiration": i32::MAX});
        Ok(match rest {
            [] => json!({"orgName": OWNER, "projectName": self.project, "stackName": self.stack}),
            ["export"] => self.export(),
            ["encrypt"] => json!({"ciphertext": encrypt(&request()?["plaintext"])}),
            ["batch-encrypt"] => {
                json!({"ciphertexts": items(&request()?["plaintexts"]).iter().map(encrypt).collect::<Json>()})
            }
            ["decrypt"] => json!({"plaintext": decrypt(&request()?["ciphertext"])?}),
            ["batch-decrypt"] => {
                let request = request()?;
                let pairs = items(&request["ciphertexts"]).iter().map(|it| Ok((text(it), decrypt(it)?)));
                json!({"plaintexts": pairs.collect::<Result<Json, Failure>>()?})
            }
            ["decrypt", _] | [_, _, "complete" | "events"] | [_, _, "events", "batch"] => json!({}),
            ["preview" | "update" | "refresh" | "destroy"] => json!({"updateID": "wirebay"}),
            ["preview" | "update" | "refresh" | "destroy", _] | [_, _, "renew_lease"] => lease(),
            [_, _, "checkpoint"] => self.checkpoint(parse(headers, body)?).await?,
            _ => return absent("Wirebay does not serve this"),
        })
    }

    fn export(&self) -> Json {
        let mut held = self.held.lock();
        let mut deployment = held.record.deployment.clone();
        held.ciphertexts.encrypt_all(&mut deployment.body);
        deployment.version.get_or_insert(3);
        // It names the service that decrypts it, whose port is new in each session.
        if let Some(provider) = deployment.body.get_mut("secrets_providers").filter(|it| it["type"] == "service") {
            provider["state"] = json!({"url": held.url, "owner": OWNER, "project": self.project, "stack": self.stack});
        }
        json!(deployment)
    }

    async fn checkpoint(&self, mut deployment: Deployment) -> Result<Json, Failure> {
        // The tool would try again after a server's error.
        let conflict = |message| (StatusCode::BAD_REQUEST, message);
        let durable = {
            let held = &mut *self.held.lock();
            if deployment.body.is_null() {
                return Ok(json!({}));
            }
            // The tool goes on listing a refused step, while those that were under way still have to be saved.
            deployment.retain_pending(|it| !held.refused.contains(it));
            if let Some(step) = unplanned(&deployment, &held.allowed) {
                let name = deployment.names([step.urn.as_str()], &self.secrets).of(&step.urn);
                held.refused.push(step);
                return Err(conflict(held.refusal.insert(unplanned_loss(&name)).clone()));
            }
            held.ciphertexts.decrypt_all(&mut deployment.body);
            held.record.deployment = deployment;
            self.checkpoints.save(held.record.kept(&self.secrets))
        };
        durable.await.map(|()| json!({})).map_err(conflict)
    }
}

/// A step about to begin that would lose an object.
fn unplanned(deployment: &Deployment, allowed: &AllowedSteps) -> Option<PendingOperation> {
    let is_object = |state: &Json| {
        state["custom"] == true && ["external", "pendingReplacement"].iter().all(|flag| state[flag] != true)
    };
    let exists = |urn: &str| deployment.resources().iter().any(|it| it["urn"] == urn && is_object(it));
    let loses = |(step, state): &(PendingOperation, &Json)| match step.kind.as_str() {
        _ if is_provider(&step.urn) => false,
        "deleting" => is_object(state) && !allowed.deletes.contains(&step.urn),
        // What is made inside `apply` may be shown as deleted, and then be replaced.
        "creating" => !allowed.creates.contains(&step.urn) && !allowed.deletes.contains(&step.urn) && exists(&step.urn),
        _ => false,
    };
    deployment.pending().find(loses).map(|(step, _)| step)
}
