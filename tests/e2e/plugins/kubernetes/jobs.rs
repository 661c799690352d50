//! A job's create waits for it to complete, and no read shows that it did not.

use serde_json::{Value, json};

use super::cluster::{Cluster, TOKENS};
use crate::support::{Workspace, each};

const JOB: &str = "/apis/batch/v1/namespaces/default/jobs/migrate";
const RELEASE: &str = "/api/v1/namespaces/default/configmaps/release";

#[test]
fn a_job_that_timed_out_is_not_green_on_the_next_update_and_its_dependents_do_not_run() {
    // The cluster has no node, so no job ever completes.
    let cluster = Cluster::start();
    cluster.let_in("first");
    let login = json!({"host": cluster.host, "cluster_ca_certificate": cluster.pem("ca.crt"), "token": TOKENS[0]});
    let component = |type_name: &str, with: Value| {
        json!({
            "providers": {"k8s": {"plugin": "hashicorp/kubernetes", "with": login}},
            "resources": {"it": {"provider": "k8s", "type": type_name, "with": with}},
        })
    };
    let pod = json!({"restart_policy": "Never", "container": {"name": "migrate", "image": "migrate"}});
    let job = json!({
        "metadata": {"name": "migrate"},
        "spec": {"template": {"metadata": {}, "spec": pod}},
        "wait_for_completion": true,
        "timeouts": {"create": "2s", "update": "2s", "delete": "2s"},
    });
    let components = json!({
        "m.job": component("kubernetes_job_v1", job),
        "m.release": component("kubernetes_config_map_v1", json!({"metadata": {"name": "release"}})),
    });
    let workspace = Workspace::empty().with_plugins();
    workspace.write("library/m/module.yaml", json!({"components": components}).to_string());
    workspace.blueprint("p", &["job: {type: m.job}", "release: {type: m.release, dependsOn: [job]}"]);

    for _ in 0..2 {
        workspace.run("update p --yes").exits(1);
        let state = workspace.run("status p --json").ok().json();
        assert_eq!(each(&state["instances"], "status"), ["job error", "release not_created"]);
        assert_ne!(cluster.get(JOB), Value::Null);
        assert_eq!(cluster.get(RELEASE), Value::Null);
    }
}
