//! A data source that the AWS provider lacks: the EKS pod identity associations of one service account.
//!
//! Their import id holds a random part, so without this no association could be looked for.

use std::{ffi::OsStr, time::Duration};

use async_trait::async_trait;
use axum::{body::Bytes, http};
use reqsign_aws_v4::{
    AssumeRoleCredentialProvider, Credential, DefaultCredentialProvider, EMPTY_STRING_SHA256, RequestSigner,
    StaticCredentialProvider,
};
use reqsign_core::{CommandExecute, CommandOutput, Error, FileRead, HttpSend, Signer, StaticEnv};
use url::Url;
use wirebay_library::{Map, Value};

use crate::{
    Environment, Log,
    contract::plugin::DataSource,
    model::matching::member,
    support::{
        http::{client, root_cause},
        process::{Ending, Process, Stdout},
    },
};

pub(super) const NAME: &str = "wirebay_eks_pod_identity_associations";

const TIMEOUT: Duration = Duration::from_secs(30);
/// EKS throttles, as when many units look at once.
const RETRY_DELAYS: [Duration; 4] =
    [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(2), Duration::from_secs(4)];

pub(super) struct PodIdentityAssociations;

#[async_trait]
impl DataSource for PodIdentityAssociations {
    async fn read(&self, environment: &Environment, config: &Value, with: &Value) -> Result<Value, String> {
        list(environment, config, with).await
    }
}

/// Gives `ids`, the import ids. `provider` is the AWS provider's configuration.
async fn list(environment: &Environment, provider: &Value, with: &Value) -> Result<Value, String> {
    let (account, with) = (Account { environment, provider: provider.revealed() }, with.revealed());
    let need = |name| text(&with, name).ok_or_else(|| format!("{NAME} needs `{name}`"));
    let cluster = need("cluster_name")?;
    let region = account.region().ok_or("the provider has no `region`")?;
    let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
    let base = account.endpoint("eks").unwrap_or_else(|| format!("https://eks.{region}.{domain}"));
    let mut url = Url::parse(&base).ok().filter(Url::has_host).ok_or("the endpoint of EKS is not a URL")?;
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(["clusters", &cluster, "pod-identity-associations"]);
    }
    url.query_pairs_mut()
        .extend_pairs([("namespace", need("namespace")?), ("serviceAccount", need("service_account")?)]);

    let io = CredentialIo { environment: environment.clone(), sts: account.endpoint("sts") };
    let signer = account.signer(&io, &region);
    let failed = |cause: String| format!("listing the pod identity associations of {cluster}: {cause}");
    let (mut ids, mut page) = (Vec::new(), url.clone());
    loop {
        let listed = get(&io, &signer, &page).await.map_err(failed)?;
        for association in listed["associations"].as_array().into_iter().flatten() {
            let id = association["associationId"].as_str().ok_or_else(|| failed("one has no id".to_owned()))?;
            ids.push(Value::from(format!("{cluster},{id}")));
        }
        let Some(token) = listed["nextToken"].as_str().filter(|token| !token.is_empty()) else {
            return Ok(Map::from_iter([("ids".to_owned(), ids.into())]).into());
        };
        page = url.clone();
        page.query_pairs_mut().append_pair("nextToken", token);
    }
}

/// Null if there is no such cluster, whose associations are then gone too.
async fn get(io: &CredentialIo, signer: &Signer<Credential>, url: &Url) -> Result<serde_json::Value, String> {
    let mut delays = RETRY_DELAYS.into_iter();
    loop {
        let request = http::Request::get(url.as_str()).header("x-amz-content-sha256", EMPTY_STRING_SHA256);
        let (mut head, body) = request.body(Bytes::new()).map_err(|error| error.to_string())?.into_parts();
        signer.sign(&mut head, None).await.map_err(|error| format!("cannot sign in: {error}"))?;
        let answer = io.http_send(http::Request::from_parts(head, body)).await.map_err(|it| it.to_string())?;
        let status = answer.status();
        let body: serde_json::Value = serde_json::from_slice(answer.body()).unwrap_or_default();
        let kind = answer.headers().get("x-amzn-errortype").and_then(|kind| kind.to_str().ok()).unwrap_or_default();
        if status.is_success() && body["associations"].is_array() {
            return Ok(body);
        } else if kind.starts_with("ResourceNotFoundException") {
            return Ok(serde_json::Value::Null);
        }
        match delays.next().filter(|_| status.is_server_error() || status == http::StatusCode::TOO_MANY_REQUESTS) {
            Some(delay) => tokio::time::sleep(delay).await,
            None => return Err(format!("{status}: {}", body["message"].as_str().unwrap_or("not an answer of EKS"))),
        }
    }
}

fn text(map: &Value, name: &str) -> Option<String> {
    member(map, name).as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// The provider's settings, with environment variables as the fallback.
struct Account<'a> {
    environment: &'a Environment,
    provider: Value,
}

impl Account<'_> {
    fn variable(&self, name: &str) -> Option<String> {
        self.environment.variables.get(OsStr::new(name))?.to_str().filter(|text| !text.is_empty()).map(str::to_owned)
    }

    fn region(&self) -> Option<String> {
        text(&self.provider, "region").or(self.variable("AWS_REGION")).or(self.variable("AWS_DEFAULT_REGION"))
    }

    fn endpoint(&self, service: &str) -> Option<String> {
        let given = member(&self.provider, "endpoints").children().find_map(|block| text(block, service));
        let named = self.variable(&format!("AWS_ENDPOINT_URL_{}", service.to_uppercase()));
        given.or(named).or(self.variable("AWS_ENDPOINT_URL"))
    }

    /// As the provider does it: keys, or else the profile, or else the environment; and then each role in turn.
    fn signer(&self, io: &CredentialIo, region: &str) -> Signer<Credential> {
        let names = self.environment.variables.keys().filter_map(|name| name.to_str());
        let envs = names.filter_map(|name| Some((name.to_owned(), self.variable(name)?))).collect();
        let context = reqsign_core::Context::new()
            .with_env(StaticEnv { home_dir: self.variable("HOME").map(Into::into), envs })
            .with_file_read(io.clone())
            .with_http_send(io.clone())
            .with_command_execute(io.clone());
        let setting = |name| text(&self.provider, name);
        let roles = member(&self.provider, "assume_role").children();
        let roles: Vec<_> = roles.filter_map(|role| Some((text(role, "role_arn")?, role))).collect();
        let after = |assumed: usize| RequestSigner::new(if assumed == roles.len() { "eks" } else { "sts" }, region);

        let mut signer = if let Some((id, secret)) = setting("access_key").zip(setting("secret_key")) {
            let keys = StaticCredentialProvider::new(&id, &secret);
            let keys = setting("token").iter().fold(keys, |keys, token| keys.with_session_token(token));
            Signer::new(context.clone(), keys, after(0))
        } else {
            let mut chain = DefaultCredentialProvider::builder();
            if let Some(profile) = setting("profile") {
                chain = chain.no_env().with_profile(profile);
            }
            if setting("skip_metadata_api_check").is_some_and(|skip| skip == "true") {
                chain = chain.no_imds();
            }
            Signer::new(context.clone(), chain.build(), after(0))
        };
        for (index, (arn, role)) in roles.iter().enumerate() {
            let assumed = AssumeRoleCredentialProvider::new(arn.clone(), signer)
                .with_region(region.to_owned())
                .with_regional_sts_endpoint()
                .with_role_session_name(text(role, "session_name").unwrap_or("wirebay".to_owned()));
            let assumed = text(role, "external_id").into_iter().fold(assumed, |it, id| it.with_external_id(id));
            signer = Signer::new(context.clone(), assumed, after(index + 1));
        }
        signer
    }
}

/// The files, programs and servers that credentials come from, as a plugin would see them.
#[derive(Clone, Debug)]
struct CredentialIo {
    environment: Environment,
    /// Takes the place of AWS's token service.
    sts: Option<String>,
}

fn unexpected(error: impl std::error::Error + 'static) -> Error {
    Error::unexpected(root_cause(&error))
}

impl FileRead for CredentialIo {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        let read = tokio::fs::read(self.environment.workspace.join(path)).await;
        read.map_err(|error| Error::unexpected(format!("cannot read {path}: {error}")).with_source(error))
    }
}

impl HttpSend for CredentialIo {
    async fn http_send(&self, request: http::Request<Bytes>) -> reqsign_core::Result<http::Response<Bytes>> {
        let mut request = reqwest::Request::try_from(request).map_err(unexpected)?;
        if let Some(sts) = &self.sts
            && request.url().host_str().is_some_and(|host| host.starts_with("sts."))
        {
            let mut url = Url::parse(sts).map_err(unexpected)?;
            url.set_query(request.url().query());
            *request.url_mut() = url;
            request.headers_mut().remove(http::header::HOST);
        }
        let client = client(&self.environment, request.url(), TIMEOUT, false, None).await;
        let answer = client.map_err(Error::unexpected)?.execute(request).await.map_err(unexpected)?;
        let mut response = http::Response::new(Bytes::new());
        (*response.status_mut(), *response.headers_mut()) = (answer.status(), answer.headers().clone());
        *response.body_mut() = answer.bytes().await.map_err(unexpected)?;
        Ok(response)
    }
}

impl CommandExecute for CredentialIo {
    async fn command_execute<'a>(
        &'a self,
        program: &'a str,
        args: &'a [&'a str],
    ) -> reqsign_core::Result<CommandOutput> {
        let command: Vec<_> = [program].iter().chain(args).map(|word| OsStr::new(*word)).collect();
        let (environment, log) = (&self.environment, Log::new(|_| {}));
        let process = Process {
            command: &command,
            environment,
            env: &[],
            dir: &environment.workspace,
            timeout: Some(TIMEOUT * 2),
            log: &log,
            stdout: Stdout::Secret,
        };
        let finished = process.run(std::future::pending()).await.map_err(unexpected)?;
        let status = if let Ending::Exited(status) = finished.ending { status.code() } else { None };
        let stderr = finished.last_stderr_lines.join("\n").into_bytes();
        Ok(CommandOutput { status: status.unwrap_or(-1), stdout: finished.stdout, stderr })
    }
}
