use std::path::Path;

use serde_json::{Value as Json, json};
use wirebay_library::{SourceFile, Value};

use super::{
    lock::{Attempt, Lock},
    show_json::{Plan, State},
    *,
};

fn sources(files: &[(&str, &str)]) -> Sources {
    let file = |(name, text): &(&str, &str)| SourceFile {
        path: format!("app/{name}"),
        content: text.as_bytes().to_vec(),
        executable: false,
    };
    Sources::new("code".into(), "app".into(), Vec::new(), files.iter().map(file))
}

fn location(files: &[(&str, &str)], settings: Json) -> Result<Option<String>, String> {
    let workspace = tempfile::tempdir().unwrap();
    let environment = Environment { workspace: workspace.path().into(), ..Environment::default() };
    Tofu.state_name(&environment, &sources(files), Value::from(settings).as_map().unwrap())
}

#[test]
fn an_own_state_is_named_by_its_place_and_not_by_its_credentials() {
    let own = json!({"state": "own"});
    let named = |text: &str, settings: Json| location(&[("main.tf", text)], settings).unwrap().unwrap();
    assert_eq!(named("", own.clone()), "the file code/app/terraform.tfstate");
    assert_eq!(
        named("", json!({"state": "own", "workspace": "eu"})),
        "the file code/app/terraform.tfstate.d/eu/terraform.tfstate"
    );
    let local = "\u{feff}terraform {\r\n backend \"local\" { path = \"../s.json\" }\r\n}\r\n";
    assert_eq!(named(local, own.clone()), "the file code/s.json");

    let s3 = r#"
        terraform { required_version = ">= 1" }
        terraform {
          backend "s3" { key = "${local.stage}/app" }
        }
        variable "stage" {}
        variable "size" {}
        locals { stage = lower(var.stage) }"#;
    let settings = json!({"backend": {"bucket": "b", "secret_key": "x"}, "vars": {"stage": "EU", "size": 1}});
    assert_eq!(
        named(s3, settings),
        r#"the workspace default of the s3 backend at bucket b, key ${local.stage}/app, var.stage "EU""#
    );

    let unset = s3.replace("\"stage\" {}", "\"stage\" { default = \"US\" }");
    let by_default = named(&unset, own.clone());
    assert_eq!(by_default, named(&unset, json!({"state": "own", "vars": {"stage": "US"}})));
    let by_file =
        location(&[("main.tf", &unset), ("terraform.tfvars", "stage = \"EU\"")], own.clone()).unwrap().unwrap();
    assert!(by_default.ends_with(r#", var.stage "US""#) && by_file.ends_with(r#", var.stage "EU""#), "{by_file}");
    let is_recorded = |recorded: &str| crate::BUILT_IN.is_recorded_state(&Environment::default(), recorded, &by_file);
    assert_eq!([by_file.split(", var").next().unwrap(), &by_default].map(is_recorded), [true, false]);
    let module = Module::read(&sources(&[("main.tf", s3)])).unwrap();
    assert_eq!(["stage", "size"].map(|name| module.is_read_by_init(name)), [true, false]);

    let files =
        [("a_override.tf.json", r#"{"terraform": [{"backend": {"pg": {}}}]}"#), ("main.tf", s3), ("sub/x.tf", local)];
    let settings = json!({"backend": {"conn_str": "postgres://me:pw@db/states"}});
    assert_eq!(
        location(&files, settings).unwrap().unwrap(),
        "the workspace default of the pg backend at conn_str postgres://db/states"
    );
}

#[test]
fn settings_that_cannot_be_meant_are_refused_by_name() {
    let cloud = [("main.tf", "terraform {\n cloud {}\n}")];
    assert_eq!(location(&cloud, json!({"state": "wirebay"})), Ok(None));
    for (settings, part) in [
        (json!({}), "declares a backend (cloud)"),
        (json!({"state": "mine"}), "`state` must be"),
        (json!({"state": "wirebay", "backend": {"key": "k"}}), "`backend` goes with"),
        (json!({"workspace": "eu"}), "`workspace` goes with"),
        (json!({"state": "own", "workspace": "../x"}), "`workspace` must be"),
        (json!({"vars": [1]}), "`vars` must be a map"),
        (json!({"vars": {"a = 1\nb": 1}}), "not a name"),
        (json!({"env": {"A": {}}}), "`env.A` must be text"),
    ] {
        let refusal = location(&cloud, settings).unwrap_err();
        assert!(refusal.contains(part), "{refusal}");
    }
}

#[test]
fn what_is_worked_out_from_a_secret_var_is_a_secret() {
    let text = r#"
        locals { loud = upper(var.db.password) }
        resource "a_b" "c" {
          x = md5(local.loud)
          y = var.db.host
        }
        output "x" { value = a_b.c[0].x }
        output "y" { value = a_b.c[0].y }"#;
    let db = Map::from_iter([("password".to_owned(), Value::secret("pw")), ("host".to_owned(), "h".into())]);
    let secret_derived = Module::read(&sources(&[("main.tf", text)]))
        .unwrap()
        .secret_derived(&Map::from_iter([("db".to_owned(), db.into())]));
    let resource = json!({"address": "a_b.c[0]", "mode": "managed", "values": {"x": "1", "y": "h"}});
    let outputs = json!({"x": {"value": "1"}, "y": {"value": "h"}});
    let state = json!({"values": {"outputs": outputs, "root_module": {"resources": [resource]}}});
    let state: State = serde_json::from_value(state).unwrap();
    for values in [state.outputs(&secret_derived), state.parts(&secret_derived).remove(0).results] {
        assert_eq!(Value::from(values).shown(), json!({"x": {"$secret": true}, "y": "h"}));
    }
}

#[test]
fn a_secret_is_followed_through_whole_values_child_modules_data_sources_and_for_each() {
    let text = r#"
        module "given" { key = var.db.login.password }
        module "spared" {
          host       = var.db.host
          depends_on = [a_b.each]
        }
        data "a_b" "given" { key = var.db["login"].password }
        data "a_b" "spared" { key = var.db.host }
        resource "a_b" "each" {
          for_each = var.users
          x        = md5(each.value.password)
          y        = each.key
          dynamic "rule" {
            for_each = var.db
            content { z = rule.value }
          }
        }
        output "whole" { value = jsonencode(var.db) }
        output "index" { value = local.table[var.db.login.password] }
        output "module" { value = module.given[0].url }
        output "data" { value = data.a_b.given.id }
        output "each" { value = a_b.each["k"].x }
        output "block" { value = a_b.each["k"].rule }
        output "resource" { value = jsonencode(a_b.each) }
        output "clear" { value = [var.db.host, module.spared.url, data.a_b.spared.id, a_b.each["k"].y] }"#;
    let login = Value::from(Map::from_iter([("password".to_owned(), Value::secret("pw"))]));
    let db = Map::from_iter([("login".to_owned(), login.clone()), ("host".to_owned(), "h".into())]);
    let vars = Map::from_iter([("db".to_owned(), db.into()), ("users".to_owned(), [login].into_iter().collect())]);
    let secret_derived = Module::read(&sources(&[("main.tf", text)])).unwrap().secret_derived(&vars);
    let outputs: Vec<_> = secret_derived.iter().filter_map(|it| it.strip_prefix("output.")).collect();
    assert_eq!(outputs, ["block", "data", "each", "index", "module", "resource", "whole"]);

    let values = json!({"name": "ada", "size": 1, "tags": ["PW"]});
    let resources = ["module.given[0].module.deep.t.n[\"ada\"]", "module.spared.t.n"]
        .map(|address| json!({"address": address, "mode": "managed", "values": values}));
    let state: State = serde_json::from_value(json!({"values": {"root_module": {"resources": resources}}})).unwrap();
    let shown: Vec<_> = state.parts(&secret_derived).into_iter().map(|it| Value::from(it.results).shown()).collect();
    assert_eq!(shown, [json!({"name": "ada", "size": 1, "tags": [{"$secret": true}]}), values]);
}

#[test]
fn an_inherited_variable_places_a_state_and_its_credentials_do_not() {
    let named = |backend: &str, name: &str, value: &str, env: Json| {
        let environment = Environment { variables: [(name.into(), value.into())].into(), ..Environment::default() };
        let sources = sources(&[("main.tf", &format!("terraform {{\n backend \"{backend}\" {{}}\n}}"))]);
        let settings = Value::from(json!({"state": "own", "env": env}));
        let name = Tofu.state_name(&environment, &sources, settings.as_map().unwrap()).unwrap().unwrap();
        name.split_once(" at ").unwrap().1.to_owned()
    };
    let pg = |value| named("pg", "PG_CONN_STR", value, json!({}));
    assert_eq!(pg("postgres://me:p@ss@db/states"), "conn_str postgres://db/states");
    assert_eq!(pg(r"host=db password = 'a \' b' dbname=states"), "conn_str host=db  dbname=states");
    let http = |env| named("http", "TF_HTTP_ADDRESS", "https://a/s?name=x&Access_Token=1", env);
    assert_eq!(http(json!({})), "address https://a/s?name=x&");
    assert_eq!(http(json!({"TF_HTTP_ADDRESS": "https://b/s"})), "address https://b/s");
}

#[test]
fn a_blank_state_that_a_backend_has_just_written_has_no_history() {
    let pulled =
        |serial: u32| format!("Warning: x\n\n{:#}\n", json!({"lineage": "a", "serial": serial, "resources": []}));
    assert!(state_file::has_history(&pulled(2)));
    assert!(!state_file::has_history(&pulled(1)) && !state_file::has_history(""));
}

#[test]
fn each_kind_of_planned_change_becomes_its_step() {
    let change = |name: &str, change: Json| json!({"address": name, "mode": "managed", "type": "t", "change": change});
    let replace = json!({
        "actions": ["create", "delete"], "replace_paths": [["disk", 0, "size"]],
        "before": {"id": "1", "disk": [{"size": 1, "key": "a"}]}, "before_sensitive": {"disk": [{"key": true}]},
        "after": {"disk": [{"size": 2, "key": "b"}]}, "after_sensitive": {"disk": [{"key": true}]},
        "after_unknown": {"id": true, "disk": [{}]},
    });
    let changes = [
        change("t.replaced", replace),
        change("t.same", json!({"actions": ["no-op"]})),
        change("t.imported", json!({"actions": ["no-op"], "importing": {"id": "7"}})),
        change("t.forgotten", json!({"actions": ["forget"], "before": {"id": "2"}})),
        json!({"address": "t.old", "mode": "managed", "type": "t", "deposed": "ab", "change": {"actions": ["delete"]}}),
        json!({"address": "data.t.read", "mode": "data", "change": {"actions": ["delete"]}}),
    ];
    let plan: Plan = serde_json::from_value(json!({"resource_changes": changes})).unwrap();
    let steps: Vec<_> = plan.changes().filter_map(|it| it.step(&it.sides(&SecretDerived::new()))).collect();
    let expected = json!([
        {"name": "t.replaced", "type": "t", "action": "replace", "order": "create-first",
         "notes": ["`disk[0].size` cannot change in place"], "changes": [
            {"path": "disk[0].size", "before": 1, "after": 2},
            {"path": "disk[0].key", "before": {"$secret": true}, "after": {"$secret": true}},
            {"path": "id", "before": "1", "after": {"$unknown": true}},
        ]},
        {"name": "t.imported", "type": "t", "action": "adopt", "adopted": true, "changes": []},
        {"name": "t.forgotten", "type": "t", "action": "destroy", "retained": true, "changes": []},
        {"name": "t.old (deposed ab)", "type": "t", "action": "destroy", "changes": []},
    ]);
    assert_eq!(json!(steps), expected);
}

#[test]
fn a_state_file_is_outlined_by_address_and_id_alone() {
    let instances = json!([{"index_key": "eu", "attributes": {"id": "7", "password": "x"}}, {"index_key": 1}]);
    let resource =
        json!({"module": "module.db[0]", "mode": "managed", "type": "t", "name": "n", "instances": instances});
    let parts = state_file::outline(&json!({"resources": [resource]}).to_string()).unwrap();
    let expected = json!([
        {"name": "module.db[0].t.n[\"eu\"]", "type": "t", "results": {"id": "7"}},
        {"name": "module.db[0].t.n[1]", "type": "t", "results": {}},
    ]);
    assert_eq!(json!(parts), expected);
    assert_eq!(state_file::outline(r#"{"encrypted_data": "x"}"#), None);
}

#[test]
fn a_lock_is_ours_only_if_it_was_made_here_while_our_run_was_starting() {
    let attempt = json!({"host": "here", "began": "2030-01-02T03:04:05Z", "held": "2030-01-02T03:04:07Z"});
    let attempt: Attempt = serde_json::from_value(attempt).unwrap();
    let ours = |who: &str, operation: &str, second: &str| {
        let detail = format!(
            "Error message: locked\nLock Info:\n  ID:        1\n  Operation: OperationType{operation}\n  Who:       {who}\n  \
             Created:   2030-01-02 03:04:{second} +0000 UTC\n"
        );
        let error = serde_json::from_value(json!({"summary": "Error acquiring the state lock", "detail": detail}));
        attempt.made(&Lock::named_in(&error.unwrap()).unwrap())
    };
    assert!(ours("me@here", "Apply", "06.123456789") && ours("me@here", "Apply", "06"));
    assert!(!ours("me@there", "Apply", "06") && !ours("me@here", "Plan", "06"));
    assert!(!ours("me@here", "Apply", "04.9") && !ours("me@here", "Apply", "07.1"));
}

#[test]
fn an_error_names_its_file_in_the_users_folder_and_quotes_no_value() {
    let error = json!({
        "summary": "Bad size", "detail": "Too large.\n\nTry less.", "address": "t.n",
        "range": {"filename": "../lib/x.tf", "start": {"line": 3}}, "snippet": {"values": [{"statement": "is \"pw\""}]},
    });
    let error: events::Diagnostic = serde_json::from_value(error).unwrap();
    assert_eq!(error.describe(Path::new("code/app")), "code/lib/x.tf:3: t.n: Bad size: Too large.\nTry less.");
}

#[test]
fn the_mirror_goes_before_the_users_own_methods_and_after_their_overrides() {
    let with_mirror = |config: &str| user_config::insert_mirror(config, Path::new("/m"));
    let ours = "filesystem_mirror { path = \"/m\" }\n";
    for head in ["provider_installation { ", "provider_installation {\n  dev_overrides {}\n  # direct {}\n  "] {
        let tail = "network_mirror {}\n  direct {}\n}";
        assert_eq!(with_mirror(&format!("{head}{tail}")), Some(format!("{head}{ours}{tail}")));
    }
    assert_eq!(with_mirror("# provider_installation {\n#   direct {}\n# }"), None);
}

#[test]
fn a_tool_before_1_10_is_refused_by_name() {
    let refusal = |version| cli::require_supported(version).err();
    assert_eq!(["OpenTofu v1.10.0-rc1", "Terraform v1.15.2", "OpenTofu v2.0.0"].map(refusal), [None, None, None]);
    assert_eq!(refusal("Terraform v1.9.8").unwrap(), "Terraform v1.9.8 is too old; install version 1.10 or later");
}
