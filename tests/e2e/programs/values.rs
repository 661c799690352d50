//! What a program is given arrives exactly, and what it is not given is left to its tool.

use serde_json::json;

use super::{
    seeing::{deploy_by_hand, outputs},
    tofu::{assert_in_no_file, update_fails, workspace},
};
use crate::support::{Workspace, assert_has};

fn wrapped(main: &str, instance: &str) -> Workspace {
    let workspace = workspace(&[instance]);
    workspace.write("code/site/main.tf", main);
    workspace.run("wrap code/site").ok();
    workspace
}

#[test]
fn a_null_that_is_written_reaches_the_variable_and_an_arg_that_is_left_out_does_not() {
    let main = r#"variable "days" {
      type    = number
      default = 30
    }
    variable "rules" { type = list(object({ name = string, size = optional(number, 5) })) }
    output "all" { value = [var.days, var.rules] }"#;
    let workspace = wrapped(main, "a: {type: site, args: {rules: [null, {name: null}]}}");
    workspace.run("update p --yes").ok();
    assert_eq!(outputs(&workspace)["all"], json!([30, [null, {"name": null, "size": 5}]]));

    workspace.blueprint("p", &["a: {type: site, args: {days: null, rules: null}}"]);
    workspace.run("update p --yes").ok();
    assert_eq!(outputs(&workspace)["all"], json!([null, null]));
    workspace.blueprint("p", &["a: {type: site, args: {rules: null}}"]);
    assert_has(&workspace.run("update p --yes").ok().stdout, &["the arg `days` changed"]);
    assert_eq!(outputs(&workspace)["all"], json!([30, null]));
}

#[test]
fn the_tools_own_order_of_precedence_holds_in_a_takeover() {
    let main = r#"variable "stage" { default = "dev" }
    variable "world" {}
    variable "a" { default = "default" }
    variable "b" { default = "default" }
    resource "terraform_data" "db" { triggers_replace = var.stage }
    output "all" { value = "${var.stage} ${var.a} ${var.b}" }"#;
    let workspace = workspace(&["a: {type: site, args: {b: arg}}"]).with_env("TF_VAR_stage", "prod");
    workspace.write("code/site/main.tf", main);
    workspace.write("code/site/x.auto.tfvars", "a = \"file\"\nb = \"file\"\n");
    deploy_by_hand(&workspace, &["-var=stage=prod", "-var=world=any"]);
    workspace.run("wrap code/site --keep-state").ok();
    workspace.run("update p --yes").ok();
    assert_eq!(outputs(&workspace)["all"], "prod file arg");
}

#[test]
fn valid_code_that_is_hard_to_read_is_wrapped_and_keeps_its_values() {
    let main =
        "variable \"empty\" {\n default = <<-END\n END\n}\nvariable \"motd\" {\n default = <<-END\n  hello\n  END\n}
        variable \"large\" { default = 123456789012345678901234567890 }
        variable \"given\" {}
        output \"all\" { value = [var.empty, var.motd, var.large, var.given] }";
    let workspace = wrapped(main, "a: {type: site, args: {given: [False, 'False', no]}}");
    workspace.run("update p --yes").ok();
    let wanted = r#"["","hello\n",123456789012345678901234567890,[false,"False","no"]]"#;
    assert_eq!(outputs(&workspace)["all"].to_string(), wanted);
}

#[test]
fn a_secret_is_sensitive_inside_the_module_and_its_parts_reach_no_address() {
    let module = |value: &str| {
        format!(
            "components: {{site: {{secrets: {{tokens: {{}}}}, tofu: {{dir: ../../code/site, vars: {{given: {value}}}}}, \
             outputs: {{all: {{entity: any, value: '${{{{ program }}}}'}}}}}}}}"
        )
    };
    let workspace = workspace(&["a: {type: site}"]);
    workspace.run_with_input("secret set p a tokens", "zebraQ1w2,zebraE3r4").ok();
    for (value, text, cause) in [
        ("'${{ secrets.tokens }}'", "var.given", "nonsensitive()"),
        ("{tokens: '${{ secrets.tokens }}'}", "var.given.tokens", "a part of a secret"),
    ] {
        let each = format!("resource \"terraform_data\" \"t\" {{ for_each = toset(split(\",\", {text})) }}");
        workspace.write("code/site/main.tf", format!("variable \"given\" {{}}\n{each}"));
        workspace.write("library/site/module.yaml", module(value));
        update_fails(&workspace, &[cause]);
    }

    let main = r#"variable "given" {}
    resource "terraform_data" "t" {
      count = 1
      input = split(",", var.given)[0]
      provisioner "local-exec" { command = "echo ${self.input} ${split(",", var.given)[1]}" }
    }
    output "part" { value = terraform_data.t.0.input }
    output "plain" { value = "seen" }"#;
    workspace.write("code/site/main.tf", main);
    workspace.write("library/site/module.yaml", module("'${{ secrets.tokens }}'"));
    let update = workspace.run("update p --yes").ok().stdout;
    let shown = workspace.run("outputs p a --json").ok().json();
    assert_eq!(shown["all"], json!({"part": {"$secret": true}, "plain": "seen"}));
    workspace.write("seen", update + &workspace.run("logs p").ok().stdout);
    assert_in_no_file(&workspace.path(".."), &["zebra"]);
    assert_eq!(outputs(&workspace)["all"]["part"], "zebraQ1w2");
}
