//! A running `wirebay serve`, and HTTP requests to it.

use reqwest::{Client, RequestBuilder, header::HeaderMap, redirect::Policy};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use super::{DEADLINE, Process, Watcher, Workspace, wait_for};

/// Killed when it is dropped. Paths are those below `/api/v1`, as in `/projects`.
pub(crate) struct Server {
    pub(crate) url: String,
    pub(crate) token: String,
    pub(crate) process: Process,
    http: Client,
    runtime: Runtime,
}

impl Server {
    #[track_caller]
    pub(crate) fn start(workspace: &Workspace, listen: &str) -> Server {
        Server::around(workspace, workspace.start(&format!("serve --listen {listen}")))
    }

    /// `process` is a `serve` that has just been started.
    #[track_caller]
    pub(crate) fn around(workspace: &Workspace, mut process: Process) -> Server {
        process.wait_to_print("Serving ");
        let address: Value = serde_json::from_str(&workspace.read(".wirebay/server.json")).unwrap();
        let [url, token] = ["url", "token"].map(|field| address[field].as_str().unwrap().to_owned());
        #[expect(deprecated, reason = "ring is the provider that this build has")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = Client::builder().no_proxy().tls_certs_only([]).redirect(Policy::none()).timeout(DEADLINE);
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        Server { url, token, process, http: http.build().unwrap(), runtime }
    }

    /// `127.0.0.1:PORT`.
    pub(crate) fn address(&self) -> &str {
        self.url.trim_start_matches("http://")
    }

    /// A request without the token, to a path from the server's root.
    pub(crate) fn anonymous(&self, method: &str, path: &str) -> RequestBuilder {
        self.http.request(method.parse().unwrap(), format!("{}{path}", self.url))
    }

    pub(crate) fn request(&self, method: &str, path: &str) -> RequestBuilder {
        self.anonymous(method, &format!("/api/v1{path}")).bearer_auth(&self.token)
    }

    pub(crate) fn send(&self, request: RequestBuilder) -> Reply {
        self.runtime.block_on(async {
            let response = request.send().await.unwrap();
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            Reply { status, headers, text: response.text().await.unwrap() }
        })
    }

    pub(crate) fn get(&self, path: &str) -> Reply {
        self.send(self.request("GET", path))
    }

    pub(crate) fn delete(&self, path: &str) -> Reply {
        self.send(self.request("DELETE", path))
    }

    pub(crate) fn post(&self, path: &str, body: Value) -> Reply {
        self.send(self.request("POST", path).json(&body))
    }

    pub(crate) fn put(&self, path: &str, body: Value) -> Reply {
        self.send(self.request("PUT", path).json(&body))
    }

    pub(crate) fn patch(&self, path: &str, body: Value) -> Reply {
        self.send(self.request("PATCH", path).json(&body))
    }

    #[track_caller]
    pub(crate) fn state(&self, project: &str) -> Value {
        self.get(&format!("/projects/{project}/state")).json(200)
    }

    /// Launches an operation, and returns its id.
    #[track_caller]
    pub(crate) fn launch(&self, project: &str, request: Value) -> String {
        self.post(&format!("/projects/{project}/operations"), request).json(202)["id"].as_str().unwrap().to_owned()
    }

    /// Waits for an operation's end.
    #[track_caller]
    pub(crate) fn finished(&self, project: &str, id: &str) -> Value {
        wait_for("the operation to end", || {
            let operation = self.get(&format!("/projects/{project}/operations/{id}")).json(200);
            (operation["status"] != "running" && operation["status"] != "queued").then_some(operation)
        })
    }

    /// Runs an operation to its end.
    #[track_caller]
    pub(crate) fn operate(&self, project: &str, request: Value) -> Value {
        self.finished(project, &self.launch(project, request))
    }

    #[track_caller]
    pub(crate) fn watch(&self, project: &str) -> Watcher {
        Watcher::connect(self, project, &[("authorization", &format!("Bearer {}", self.token))]).unwrap()
    }
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) text: String,
}

impl Reply {
    /// The body of an answer that must have this status; null if there is none.
    #[track_caller]
    pub(crate) fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        if self.text.is_empty() { Value::Null } else { serde_json::from_str(&self.text).expect(&self.text) }
    }

    /// The `detail` of what must be a problem document with this status and code.
    #[track_caller]
    pub(crate) fn problem(&self, status: u16, code: &str) -> String {
        let document = self.json(status);
        assert_eq!(self.header("content-type"), "application/problem+json");
        assert_eq!((&document["status"], &document["code"]), (&status.into(), &code.into()), "{document}");
        document["detail"].as_str().unwrap().to_owned()
    }

    /// Empty if it is absent.
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}
