use std::fs;

use serde_json::{Value as Json, json};
use tempfile::TempDir;

use super::{Wrap, Wrapped};
use crate::{Files, Library, Scope, Template, Value};

/// Wraps these files in a workspace's `code/`, and checks that the module loads.
fn wrap_with(files: &[(&str, &str)], change: impl FnOnce(&mut Wrap)) -> Result<Wrapped, String> {
    let workspace = TempDir::new().unwrap();
    let (dir, library) = (workspace.path().join("code"), workspace.path().join("library"));
    for (name, text) in files {
        fs::create_dir_all(dir.join(name).parent().unwrap()).unwrap();
        fs::write(dir.join(name), text).unwrap();
    }
    let mut wrap =
        Wrap { dir: &dir, library: &library, ours: &[], name: None, keep_state: false, stack: None, variables: &[] };
    change(&mut wrap);
    let wrapped = wrap.draft()?;
    let text = wrapped.module.shown().to_string();
    assert_eq!(Library::check_module(workspace.path(), &[], &wrapped.path, &text), []);
    Ok(wrapped)
}

fn component(wrapped: &Wrapped) -> Json {
    wrapped.module.shown()["components"][&wrapped.name].clone()
}

fn wrap(files: &[(&str, &str)]) -> Json {
    component(&wrap_with(files, |_| ()).unwrap())
}

fn names(map: &Json) -> String {
    map.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ")
}

fn eval(source: &Json, variable: &'static str, value: Json) -> Json {
    let scope = Scope::new(Files::default()).with(variable, Value::from(value));
    Template::parse(source.clone().into()).unwrap().eval(&scope).unwrap().shown()
}

#[test]
fn type_constraints_become_schemas() {
    let it = wrap(&[(
        "main.tf",
        r#"variable "a" { type = list(bool) }
           variable "b" { type = set(string) }
           variable "c" { type = map(any) }
           variable "d" { type = tuple([string, number]) }
           variable "e" { type = object({ host = string, port = optional(number, 80), tags = optional(map(string)) }) }
           variable "f" {}"#,
    )]);
    let (text, number) = (json!({"type": ["string", "null"]}), json!({"type": ["number", "null"]}));
    let properties =
        json!({"host": text, "port": number, "tags": {"type": ["object", "null"], "additionalProperties": text}});
    let wanted = json!({
        "a": {"type": "array", "items": {"type": ["boolean", "null"]}},
        "b": {"type": "array", "items": text},
        "c": {"type": "object", "additionalProperties": {}},
        "d": {"type": "array", "prefixItems": [text, number], "minItems": 2, "maxItems": 2},
        "e": {"type": "object", "properties": properties, "required": ["host"]},
        "f": {},
    });
    assert_eq!(it["args"], wanted);
    assert_eq!(it["tofu"]["dir"], "../../code");
}

#[test]
fn no_default_is_copied_and_what_a_file_sets_is_optional() {
    let main = "variable \"size\" { default = 3 }\nvariable \"filed\" {}\nvariable \"auto\" {}\nvariable \"wanted\" {}";
    let it = wrap(&[("main.tf", main), ("terraform.tfvars", "filed = 2"), ("x.auto.tfvars.json", r#"{"auto": 1}"#)]);
    let size = json!({"description": "(Default in the code: 3)", "optional": true});
    assert_eq!(
        it["args"],
        json!({"size": size, "filed": {"optional": true}, "auto": {"optional": true}, "wanted": {}})
    );
}

#[test]
fn json_files_overrides_and_tofu_files_count_as_they_do_for_the_tool() {
    let it = wrap(&[
        ("a_override.tf", "variable \"n\" { description = \"New\" }"),
        ("b.tf.json", r#"{"variable": {"n": {"type": "list(number)", "default": [1.5, 2], "description": "Old"}}}"#),
        ("c.tf", "output \"hidden\" { value = 1 }"),
        ("c.tofu", "output \"seen\" { value = file(\"${path.module}/../key.pub\") }"),
        ("../key.pub", ""),
    ]);
    let (description, items) = ("New (Default in the code: [1.5,2])", json!({"type": ["number", "null"]}));
    let wanted = json!({"description": description, "type": "array", "items": items, "optional": true});
    assert_eq!(it["args"]["n"], wanted);
    assert_eq!((names(&it["outputs"]).as_str(), &it["tofu"]["include"]), ("seen", &json!(["../key.pub"])));
}

#[test]
fn a_sensitive_variable_is_a_secret_whose_default_is_not_copied() {
    let it = wrap(&[(
        "main.tf",
        "variable \"key\" {\n sensitive = true\n default = \"hunter2\"\n }
         variable \"users\" {\n sensitive = true\n type = map(string)\n default = {}\n }",
    )]);
    assert_eq!(
        it["secrets"],
        json!({"key": {"optional": true}, "users": {"description": "As JSON.", "optional": true}})
    );
    let users = |given: Json| eval(&it["tofu"]["vars"]["users"], "secrets", json!({"users": given}));
    assert_eq!([users(json!(null)), users(json!(r#"{"a": "b"}"#))], [json!(null), json!({"a": "b"})]);
}

#[test]
fn odd_names_are_mapped_and_still_reach_the_program() {
    let source = "import pulumi\nc = pulumi.Config()\n\
        c.get('a.b'); c.get('a_b'); c.get('in'); c.get('namespace'); c.get('x-y'); c.get('größe')\n\
        pulumi.export(\"it's }} here\", 1); pulumi.export('all', 2); pulumi.export('for', 3)";
    let wrapped = wrap_with(&[("Pulumi.yaml", "name: my.app\nruntime: python"), ("__main__.py", source)], |_| ());
    let wrapped = wrapped.unwrap();
    let it = component(&wrapped);
    assert_eq!((wrapped.name.as_str(), names(&it["args"]).as_str()), ("my_app", "a_b_2 a_b in namespace x-y gr_e"));
    let args = json!({"a_b_2": 1, "a_b": 2, "in": 3, "namespace": 4, "x-y": 5, "gr_e": 6});
    let config = json!({"a.b": 1, "a_b": 2, "in": 3, "namespace": 4, "x-y": 5, "größe": 6});
    assert_eq!(eval(&it["pulumi"]["config"], "args", args), config);
    let program = json!({"it's }} here": 1, "all": 2});
    let value = |name: &str| eval(&it["outputs"][name]["value"], "program", program.clone());
    assert_eq!(["it_s_here", "all", "for", "all_2"].map(value), [json!(1), json!(2), json!(null), program.clone()]);
}

const SHOP: [(&str, &str); 4] = [
    (
        "Pulumi.yaml",
        "name: shop\nruntime: {name: python}\nconfig:\n  size: {type: integer, default: 2, description: How many}\n  \
         zones: {type: array, items: {type: string}}\n  pulumi:tags: {value: {a: b}}\n\
         template:\n  config:\n    aws:region: {default: eu-west-1}",
    ),
    (
        "__main__.py",
        "\"\"\"config.require('doc')\"\"\"\nconfig = pulumi.Config()\nuser = config.require(\"user\")  # config.get('no')\n\
         config.require_int('size'); config.get_bool(key='debug'); config.require_secret(\n  'token',\n)\n\
         os.environ.get('HOME'); config.get('a' + b); pulumi.Config('gcp').get('zone'); config.require('password')",
    ),
    ("other.py", "config = {}\nconfig.get('dict')\npulumi.export('url', 1)"),
    ("Pulumi.prod.yaml", "config:\n  shop:password: {secure: abc}\n  shop:db: {key: {secure: abc}}\n  shop:user: ann"),
];

#[test]
fn a_python_programs_config_comes_from_its_project_its_source_and_its_stacks() {
    let wrapped = wrap_with(&SHOP, |_| ()).unwrap();
    let it = component(&wrapped);
    let args = json!({
        "user": {"type": "string"},
        "size": {"description": "How many", "type": "integer", "optional": true},
        "debug": {"type": "boolean", "optional": true},
        "gcp_zone": {"title": "gcp:zone", "type": "string", "optional": true},
        "aws_region": {"title": "aws:region", "type": "string", "optional": true},
        "zones": {"type": "array", "items": {"type": "string"}},
        "pulumi_tags": {"title": "pulumi:tags", "type": "object", "optional": true},
    });
    assert_eq!(it["args"], args);
    assert_eq!(
        it["secrets"],
        json!({"token": {}, "password": {}, "db": {"description": "As JSON.", "optional": true}})
    );
    assert_eq!(wrapped.outputs, ["url", "all"]);
    let [deployed, plain] = &wrapped.warnings[..] else { panic!("{:?}", wrapped.warnings) };
    assert!(deployed.contains("`--stack prod`") && plain.contains("the secret `password` as plain text"));
}

#[test]
fn a_stack_that_is_taken_over_gets_only_the_args_that_are_given() {
    let wrapped = wrap_with(&SHOP, |wrap| wrap.stack = Some("acme/prod")).unwrap();
    let it = component(&wrapped);
    assert_eq!((&it["pulumi"]["stack"], wrapped.warnings.len()), (&json!("acme/prod"), 1));
    let mut specs = ["args", "secrets"].into_iter().flat_map(|side| it[side].as_object().unwrap().values());
    assert!(specs.all(|spec| spec["optional"] == true && spec.get("default").is_none()));
}

#[test]
fn scripts_go_and_yaml_are_read_too() {
    let index = "import {cfg} from './config'\nconst aws: pulumi.Config = new pulumi.Config(\"aws\");\n\
        cfg.requireObject<string[]>(`zones`); aws.get('region') /* cfg.get('no') */; cfg.getSecretNumber('pin')\n\
        const site = 'http://a'; export const url: string = site; export { a, b as c, type T }\nexports.d = 1";
    let config = "export const cfg = new pulumi.Config(pulumi.getProject())";
    let it = wrap(&[("Pulumi.yaml", "name: a\nruntime: nodejs"), ("index.ts", index), ("config.ts", config)]);
    assert_eq!(
        ["args", "secrets", "outputs"].map(|it_s| names(&it[it_s])),
        ["zones aws_region", "pin", "url d a c all"]
    );
    assert_eq!(it["args"]["zones"], json!({"type": "array", "items": {"type": "string"}}));

    let main = "module.exports = async () => { f(() => { return {no: 1} }); return {a, 'b c': g(1, {x: 2}), ...d, e: [1, 2]} }";
    let it = wrap(&[("Pulumi.yaml", "name: a\nruntime: nodejs\nmain: ../src/app.js"), ("../src/app.js", main)]);
    assert_eq!((names(&it["outputs"]).as_str(), &it["pulumi"]["include"]), ("a b_c e all", &json!(["../src"])));

    let main = "conf := config.New(ctx, \"\")\nconf.RequireFloat64(\"rate\"); conf.TrySecret(\"key\")\n\
        config.Get(ctx, \"aws:region\"); config.Require(ctx, \"a:name\"); ctx.Export(\"ip\", ip)";
    let it =
        wrap(&[("Pulumi.yaml", "name: a\nruntime: go"), ("main.go", main), ("a_test.go", "ctx.Export(\"no\", 1)")]);
    assert_eq!(["args", "secrets", "outputs"].map(|side| names(&it[side])), ["rate aws_region name", "key", "ip all"]);

    let it =
        wrap(&[("Pulumi.yaml", "name: a\nruntime: yaml\nconfig:\n  n: {type: List<Number>}\noutputs:\n  o: ${n}")]);
    assert_eq!(it["args"], json!({"n": {"type": "array", "items": {"type": "number"}}}));
    assert_eq!(names(&it["outputs"]), "o all");
}

#[test]
fn a_deployed_module_is_pointed_out_or_keeps_its_state_and_workspace() {
    let files = [("main.tf", "terraform {\n backend \"s3\" {}\n}"), (".terraform/environment", "prod")];
    assert!(wrap_with(&files, |_| ()).unwrap().warnings[0].contains("a `s3` backend, so it looks deployed"));
    let kept = wrap_with(&files, |wrap| wrap.keep_state = true).unwrap();
    assert_eq!(component(&kept)["tofu"], json!({"dir": "../../code", "state": "own", "workspace": "prod"}));
    assert_eq!(kept.warnings, [""; 0]);
}

#[test]
fn what_cannot_be_wrapped_is_told_why() {
    let fault = |file, change: fn(&mut Wrap)| wrap_with(&[file], change).unwrap_err();
    for (cause, words) in [
        (fault(("a.txt", ""), |_| ()), "has no Pulumi.yaml and no *.tf"),
        (fault(("a.tf", "\nvariable {{"), |_| ()), "a.tf: line 2"),
        (fault(("Pulumi.yaml", "name: [a"), |_| ()), "Pulumi.yaml:1"),
        (fault(("a.tf", ""), |wrap| wrap.stack = Some("a")), "with `--keep-state`"),
        (fault(("Pulumi.yaml", "name: a"), |wrap| wrap.keep_state = true), "with `--stack NAME`"),
        (fault(("a.tf", ""), |wrap| wrap.name = Some("../a")), "cannot name a type"),
    ] {
        assert!(cause.contains(words), "{cause}");
    }
}

#[test]
fn a_file_that_is_written_beside_the_module_is_pointed_out() {
    let main = r#"locals { out = "${abspath(path.root)}/gen" }
        variable "root" {}
        module "child" { source = "./child" }
        resource "local_file" "a" { filename = "${path.module}/gen/inventory.ini" }
        resource "local_sensitive_file" "b" { filename = "${local.out}/key" }
        data "archive_file" "c" { output_path = "out.zip" }
        resource "local_file" "fed" { filename = "${var.root}/a" }
        resource "local_file" "absolute" {
          filename = "/srv/a"
          content = file("${path.module}/a")
        }
        data "local_file" "read" { filename = "a" }
        resource "aws_lambda_function" "read" { filename = "out.zip" }"#;
    let child = r#"{"resource": {"local_file": {"d": {"filename": "${path.cwd}/d"}}}}"#;
    let files = [("main.tf", main), ("child/a.tf.json", child)];
    let kept = wrap_with(&files, |wrap| wrap.keep_state = true).unwrap();
    assert_eq!(component(&kept)["tofu"]["exclude"], json!(["/gen/inventory.ini", "/out.zip", "/d"]));
    assert!(kept.warnings[1].contains("`local_sensitive_file.b`") && kept.warnings[1].contains("`exclude`"));
    let warnings = wrap_with(&files, |_| ()).unwrap().warnings;
    let subjects: Vec<_> = warnings.iter().map(|it| it.split(" writes").next().unwrap()).collect();
    let wanted = [
        "main.tf: `local_file.a`",
        "main.tf: `local_sensitive_file.b`",
        "main.tf: `data.archive_file.c`",
        "child/a.tf.json: `local_file.d`",
    ];
    assert_eq!(subjects, wanted);
    for words in [".wirebay/programs", "${{ self.workspace }}"] {
        assert!(warnings[0].contains(words), "{}", warnings[0]);
    }
}

#[test]
fn a_file_in_place_of_a_folder_is_answered_with_its_folder() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("Pulumi.yaml");
    fs::write(&file, "name: a").unwrap();
    let wrap = Wrap {
        dir: &file,
        library: folder.path(),
        ours: &[],
        name: None,
        keep_state: false,
        stack: None,
        variables: &[],
    };
    assert!(wrap.draft().unwrap_err().ends_with(&format!("`wirebay wrap {}`", folder.path().display())));
}
