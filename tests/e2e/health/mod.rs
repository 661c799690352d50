//! A component's `health`: the command, a server's checks, and updates that wait for them.

mod command;
mod modules;
mod serving;
mod updates;

use std::{collections::VecDeque, sync::Arc};

use axum::{
    Json, Router,
    http::StatusCode,
    routing::{get, post},
};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{net::TcpListener, runtime::Runtime};

use crate::support::{Server, Workspace, wait_for, wait_until};

const MODULE: &str = r#"
components:
  my.site:
    args: {url: {type: string}}
    health:
      every: 100ms
      timeout: 30s
      http: {url: "${{ args.url }}", contains: fine}
  my.app:
    args: {version: {type: string, default: "1"}, enabled: {type: boolean, default: true}}
    secrets: {token: {generate: {length: 24}}}
    inputs: {after: {entity: any, optional: true}}
    resources:
      file:
        type: fs.file
        with: {path: "apps/${{ self.key }}", content: "${{ args.version }}"}
    outputs: {file: {entity: any, value: "${{ resources.file.path }}"}}
    health:
      if: ${{ args.enabled }}
      every: 100ms
      wait: 300ms
      env: {FILE: "${{ resources.file.path }}", VERSION: "${{ args.version }}", TOKEN: "${{ secrets.token }}"}
      script: |
        if [ "$VERSION" = bad ] || [ -e "$FILE.down" ]; then echo "version $VERSION is down, token $TOKEN" >&2; exit 1; fi
    actions:
      look: {readOnly: true, env: {VERSION: "${{ args.version }}"}, script: 'echo "it runs $VERSION"'}
  my.fleet:
    args: {versions: {type: object}}
    instances:
      web:
        type: my.app
        forEach: ${{ args.versions }}
        rollout: {batch: 2}
        args: {version: "${{ each.value }}"}
"#;

fn workspace(instances: &[&str]) -> Workspace {
    let workspace = Workspace::empty();
    workspace.write("library/my/module.yaml", MODULE);
    workspace.blueprint("p", instances);
    workspace
}

fn deployed(instances: &[&str]) -> Workspace {
    let workspace = workspace(instances);
    workspace.run("update p --yes").ok();
    workspace
}

#[track_caller]
fn await_health(server: &Server, key: &str, status: &str) -> Value {
    wait_for(&format!("{key} to be {status}"), || {
        Some(server.state("p")["instances"][key]["health"].take()).filter(|health| health["status"] == status)
    })
}

/// The statuses that a unit has had, newest first.
fn history(report: &Value, key: &str) -> Vec<String> {
    let changes = report["units"][key]["history"].as_array().unwrap();
    changes.iter().map(|change| change["status"].as_str().unwrap().to_owned()).collect()
}

#[derive(Default)]
struct Traffic {
    is_down: bool,
    /// The statuses of the next answers, whether it is down or not.
    next: VecDeque<u16>,
    checks: usize,
    notices: Vec<Value>,
}

/// An application to check at `/health`, one that never answers at `/hang`, and a webhook at `/hook`.
struct Site {
    url: String,
    traffic: Arc<Mutex<Traffic>>,
    _runtime: Runtime,
}

impl Site {
    fn start() -> Site {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, traffic) = (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<Traffic>>::default());
        let (checked, told) = (traffic.clone(), traffic.clone());
        let check = move || async move {
            let mut traffic = checked.lock();
            traffic.checks += 1;
            let status = traffic.next.pop_front().unwrap_or(if traffic.is_down { 503 } else { 200 });
            (StatusCode::from_u16(status).unwrap(), "all is fine")
        };
        let hook = move |Json(notice): Json<Value>| async move { told.lock().notices.push(notice) };
        let routes = Router::new().route("/health", get(check)).route("/hook", post(hook));
        runtime.spawn(axum::serve(listener, routes.route("/hang", get(std::future::pending::<()>))).into_future());
        Site { url, traffic, _runtime: runtime }
    }

    /// The project `p`, with the deployed instance `web` that checks it. Notices come here too.
    fn deployed(&self) -> Workspace {
        deployed(&[&self.instance()]).with_env("WIREBAY_WEBHOOK_URL", &format!("{}/hook", self.url))
    }

    fn instance(&self) -> String {
        format!("web: {{type: my.site, args: {{url: '{}/health'}}}}", self.url)
    }

    fn set_down(&self, is_down: bool) {
        self.traffic.lock().is_down = is_down;
    }

    #[track_caller]
    fn await_checks(&self, more: usize) {
        let wanted = self.traffic.lock().checks + more;
        wait_until("more checks", || self.traffic.lock().checks >= wanted);
    }

    fn events(&self) -> Vec<String> {
        self.traffic.lock().notices.iter().map(|notice| notice["event"].as_str().unwrap().to_owned()).collect()
    }

    #[track_caller]
    fn await_notice(&self, number: usize) -> Value {
        wait_for("a notice", || self.traffic.lock().notices.get(number).cloned())
    }
}
