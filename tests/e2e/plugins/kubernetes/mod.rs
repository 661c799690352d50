//! The standard Kubernetes module, on a real API server.

mod cluster;
mod jobs;

use base64::{Engine, engine::general_purpose::STANDARD};
use cluster::{Cluster, TOKENS};
use serde_json::{Value, json};

use super::discreet::Discreet;
use crate::support::{Workspace, assert_has, each};

const SHOP: &str = include_str!("shop.yaml");
const SETTINGS: &str = "/api/v1/namespaces/shop/configmaps/settings";
const WEB: &str = "/apis/apps/v1/namespaces/shop/deployments/web";
const SHELF: &str = "/apis/shop.test/v1/namespaces/shop/shelves/top";
const READER: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles/shop:reader";

fn in_cluster(component: &str, args: Value) -> Value {
    json!({"type": component, "args": args, "inputs": {"cluster": "k8s.cluster"}})
}

#[track_caller]
fn decoded(secret: &Value, key: &str) -> String {
    String::from_utf8(STANDARD.decode(secret["data"][key].as_str().expect(key)).unwrap()).unwrap()
}

#[track_caller]
fn guard_password(project: &mut Discreet) -> String {
    let password = project.revealed("pw")["password"].as_str().unwrap().to_owned();
    project.guard(&password);
    project.guard(&STANDARD.encode(&password));
    password
}

#[test]
fn manifests_live_through_changes_drift_a_lost_state_and_a_new_token() {
    let cluster = Cluster::start();
    cluster.let_in("first");
    let saved_on_windows = format!("\u{feff}{}", SHOP.replace('\n', "\r\n"));
    let instances = json!({
        "k8s": {"type": "kubernetes.cluster", "args": {"host": cluster.host, "ca": cluster.pem("ca.crt")}},
        "shop": in_cluster("kubernetes.manifests", json!({"yaml": saved_on_windows, "namespace": "shop"})),
    });
    let mut project = Discreet::new(Workspace::empty(), instances);
    project.set_secret("k8s", "token", TOKENS[0]);
    let planned = [
        "shop base[CustomResourceDefinition/shelves.shop.test] create",
        "shop base[Namespace/shop] create",
        "shop builtIn[ClusterRole/shop:reader] create",
        "shop builtIn[ConfigMap/shop/settings] create",
        "shop builtIn[Deployment/shop/web] create",
        "shop custom[Shelf/shop/top] deferred",
        "shop defined deferred",
    ];
    assert_eq!(project.planned(""), planned);
    project.operate("update").ok();
    let web = cluster.get(WEB);
    assert_eq!(web["spec"]["template"]["spec"]["volumes"][0]["configMap"]["defaultMode"], 0o440);
    assert_has(web["metadata"]["annotations"]["wirebay"].as_str().unwrap(), &["/p/shop/"]);
    assert_eq!(cluster.get(SETTINGS)["data"]["notes"], "---\n${{ not.an.expression }}\n");
    assert_eq!(cluster.get(SHELF)["spec"], json!({"width": 3}));
    project.assert_settled();

    // A definition gains a field, which its resource uses at once.
    let edited = SHOP
        .replace("replicas: 2", "replicas: 3")
        .replace("{width: {type: integer}}", "{width: {type: integer}, color: {type: string}}")
        .replace("{width: 3}", "{width: 3, color: red}")
        .replace("shop:reader", "shop:viewer");
    project.instances["shop"]["args"]["yaml"] = json!(edited);
    project.operate("update").ok();
    assert_eq!(cluster.get(SHELF)["spec"], json!({"width": 3, "color": "red"}));
    assert_eq!((&cluster.get(WEB)["spec"]["replicas"], cluster.get(READER)), (&json!(3), Value::Null));

    cluster.apply(WEB, json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"replicas": 9}}));
    cluster.delete(SETTINGS);
    let repairs = ["shop builtIn[ConfigMap/shop/settings] create", "shop builtIn[Deployment/shop/web] update"];
    assert_eq!(project.planned("--refresh"), repairs);
    project.operate("update --refresh").ok();
    assert_eq!(cluster.get(WEB)["spec"]["replicas"], 3);
    assert_ne!(cluster.get(SETTINGS), Value::Null);

    project.lose_state();
    assert_has(&project.operate("update").exits(1).stdout, &["our mark", "recover"]);
    project.operate("update --recover").ok();
    assert_eq!(cluster.get(WEB)["metadata"]["uid"], web["metadata"]["uid"]);

    // A server that refuses us has not said that anything is gone.
    cluster.let_in("second");
    assert_has(&project.operate("refresh").exits(1).stdout, &["forbidden"]);
    project.set_secret("k8s", "token", TOKENS[1]);
    project.operate("destroy --all").ok();
    for path in [WEB, SHELF, "/api/v1/namespaces/shop", &READER.replace("reader", "viewer")] {
        assert_eq!(cluster.get(path), Value::Null, "{path}");
    }
    project.assert_nothing_leaked();
}

#[test]
fn secrets_are_fed_by_wires_and_what_is_not_ours_waits_for_an_adoption() {
    const APP: &str = "/api/v1/namespaces/default/secrets/app";
    const NOTE: &str = "/api/v1/namespaces/default/configmaps/note";
    const INLINE: &str = "/api/v1/namespaces/default/secrets/inline";
    let cluster = Cluster::start();
    cluster.apply(APP, json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"old": "Their-old-value"}}));
    cluster.apply(NOTE, json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"by": "them"}}));
    let theirs = [cluster.get(APP), cluster.get(NOTE)];

    let connection =
        json!({"host": cluster.host, "ca": cluster.pem("ca.crt"), "clientCertificate": cluster.pem("admin.crt")});
    let objects = json!([
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "note"}, "data": {"by": "us"}},
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "inline"}},
    ]);
    let mut instances = json!({
        "k8s": {"type": "kubernetes.cluster", "args": connection},
        "pw": {"type": "random.password"},
        "ca": {"type": "tls.authority", "args": {"commonName": "Shop"}},
        "site": {"type": "tls.certificate", "args": {"names": ["shop.test"]}, "inputs": {"authority": "ca.authority"}},
        "app": in_cluster("kubernetes.secret", json!({"name": "app", "data": {"PORT": 5432}})),
        "tls": in_cluster("kubernetes.secret", json!({"name": "tls"})),
        "more": in_cluster("kubernetes.manifests", json!({"objects": objects})),
    });
    instances["app"]["argsFrom"] = json!({"data.PASSWORD": "pw.password"});
    instances["app"]["inputs"]["from"] = json!(["pw.password", "ca.trust"]);
    instances["tls"]["inputs"]["certificate"] = json!("site.certificate");
    instances["more"]["argsFrom"] = json!({"objects[1].stringData.password": "pw.password"});
    // The provider reads these, and must be left no gap for them to fill.
    let workspace = Workspace::empty().with_env("KUBE_HOST", &format!("{}/elsewhere", cluster.host));
    let mut project = Discreet::new(workspace.with_env("KUBE_TOKEN", "a-strangers"), instances);
    project.set_secret("k8s", "clientKey", &cluster.pem("admin.key"));
    project.guard(cluster.pem("admin.key").lines().nth(2).unwrap());
    project.guard("Their-old-value");

    let refused = project.operate("update --recover").exits(1).json();
    for key in ["app", "more"] {
        assert_has(refused["units"][key]["error"].as_str().unwrap(), &["already exists", "adopt"]);
    }
    assert_eq!([cluster.get(APP), cluster.get(NOTE)], theirs);

    project.operate("update --adopt").ok();
    let password = guard_password(&mut project);
    let (app, tls) = (cluster.get(APP), cluster.get("/api/v1/namespaces/default/secrets/tls"));
    assert_eq!(["PASSWORD", "value", "PORT"].map(|key| decoded(&app, key)), [&password, &password, "5432"]);
    assert_eq!(decoded(&app, "root"), decoded(&tls, "ca.crt"));
    assert_eq!(decoded(&tls, "tls.key"), project.revealed("site")["certificate"]["key"]);
    project.guard(decoded(&tls, "tls.key").lines().nth(2).unwrap());
    assert_eq!([&tls["type"], &cluster.get(NOTE)["data"]["by"]], ["kubernetes.io/tls", "us"]);
    assert_eq!(decoded(&cluster.get(INLINE), "password"), password);
    project.assert_settled();

    // The same cluster by another way, whatever context is current.
    project.write("kubeconfig", cluster.kubeconfig("anonymous"));
    project.instances["file"] =
        json!({"type": "kubernetes.context", "args": {"kubeconfig": "kubeconfig", "context": "ours"}});
    project.instances["app"]["inputs"]["cluster"] = json!("file.cluster");
    project.instances["pw"]["args"] = json!({"length": 24});
    project.operate("update").ok();
    let password = guard_password(&mut project);
    assert_eq!(decoded(&cluster.get(INLINE), "password"), password);
    assert_eq!(decoded(&cluster.get(APP), "PASSWORD"), password);
    assert_eq!(cluster.get(APP)["metadata"]["uid"], theirs[0]["metadata"]["uid"]);

    cluster.apply(APP, json!({"apiVersion": "v1", "kind": "Secret", "data": {"PASSWORD": STANDARD.encode("edited")}}));
    assert_eq!(project.planned("--refresh"), ["app secret update"]);
    project.lose_state();
    project.operate("update --recover").ok();
    assert_eq!(decoded(&cluster.get(APP), "PASSWORD"), guard_password(&mut project));

    project.operate("destroy --all").ok();
    assert_eq!(cluster.get("/api/v1/namespaces/default/secrets")["items"], json!([]));
    assert_eq!(cluster.get(NOTE), Value::Null);
    project.assert_nothing_leaked();
}

#[test]
fn a_cluster_must_be_named() {
    let workspace = Workspace::empty();
    let cluster = "b: {type: kubernetes.cluster, args: {host: 'cluster.test:6443', ca: ca.crt}}";
    workspace.blueprint("p", &["a: {type: kubernetes.cluster}", cluster, "c: {type: kubernetes.context}"]);
    let ran = workspace.run("validate").exits(2);
    assert_has(
        &(ran.stdout + &ran.stderr),
        &["`args.host`: this arg is required", "https://", "a certificate in PEM", "`args.context`"],
    );
}

#[test]
fn nested_attributes_are_written_a_half_made_object_is_recorded_and_one_that_was_there_is_not() {
    let cluster = Cluster::start();
    cluster.let_in("first");
    let half = "/apis/apps/v1/namespaces/default/deployments/half";
    let theirs = "/api/v1/namespaces/default/configmaps/theirs";
    let policy = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/nested";
    cluster.apply(theirs, json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"by": "hand"}}));

    let provider = json!({"host": cluster.host, "cluster_ca_certificate": cluster.pem("ca.crt"), "token": TOKENS[0]});
    let unit = |resource_type: &str, with: Value| {
        json!({
            "providers": {"k": {"plugin": "hashicorp/kubernetes", "with": provider}},
            "resources": {"r": {"provider": "k", "type": resource_type, "with": with}},
        })
    };
    let labels = json!({"app": "half"});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"container": {"name": "c", "image": "none"}}});
    // No pod runs here, so the wait for the rollout fails once the object is made.
    let deployment = json!({
        "metadata": {"name": "half"}, "timeouts": {"create": "2s"},
        "spec": {"selector": {"match_labels": labels}, "template": pod},
    });
    let rule =
        json!({"api_groups": ["apps"], "api_versions": ["v1"], "operations": ["CREATE"], "resources": ["deployments"]});
    let spec = json!({
        "failure_policy": "Fail",
        "match_constraints": {"resource_rules": [rule]},
        "validations": [{"expression": "true", "message": "never"}],
        "audit_annotations": [{"key": "seen", "value_expression": "'yes'"}],
    });
    let components = json!({
        "half": unit("kubernetes_deployment_v1", deployment),
        "blind": unit("kubernetes_config_map_v1", json!({"metadata": {"name": "theirs"}})),
        "nested": unit("kubernetes_validating_admission_policy_v1", json!({"metadata": {"name": "nested"}, "spec": spec})),
    });
    let workspace = Workspace::empty().with_plugins();
    workspace.write("library/m/module.yaml", json!({"version": 1, "components": components}).to_string());
    workspace.blueprint("p", &["half: {type: half}", "blind: {type: blind}", "nested: {type: nested}"]);

    let units = workspace.run("update p --yes --json").exits(1).json()["units"].take();
    assert_eq!(each(&units, "outcome"), ["blind failed", "half failed", "nested changed"], "{units}");
    assert_has(units["blind"]["error"].as_str().unwrap(), &["already exists", "left untouched"]);
    assert_eq!(cluster.get(half)["metadata"]["name"], "half");
    assert_eq!(cluster.get(policy)["spec"]["validations"], json!([{"expression": "true", "message": "never"}]));

    workspace.run("destroy p --all --yes").ok();
    assert_eq!([cluster.get(half), cluster.get(policy)], [Value::Null, Value::Null]);
    assert_eq!(cluster.get(theirs)["data"], json!({"by": "hand"}));
}
