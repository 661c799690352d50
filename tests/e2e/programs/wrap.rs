//! `wirebay wrap`.

use serde_json::json;

use crate::support::{Workspace, assert_has};

const SITE: &str = r#"variable "title" {
  type        = string
  description = "Says: \"$${{ args.x }}\" # and more"
}
variable "note" { default = "no: $${x} 'y'" }
variable "size" { default = 1 }
variable "key" { sensitive = true }
output "page" { value = "${var.title}|${var.note}|${var.size}" }
output "nothing" { value = null }
"#;

/// With no tool to be found, since wrapping needs none.
fn site() -> Workspace {
    let workspace = Workspace::empty().with_env("PATH", "");
    workspace.write("code/site/main.tf", SITE);
    workspace
}

#[test]
fn the_module_is_plain_yaml_and_the_snippet_that_is_printed_is_a_valid_blueprint() {
    let workspace = site();
    let ran = workspace.run("wrap code/site").ok();
    assert_has(&ran.stdout, &["Wrote library/site/module.yaml.", "wirebay secret set PROJECT site key", "site.page"]);
    let lines = [
        "    tofu:\n      dir: \"../../code/site\"\n      vars:\n        title: \"${{ args.title }}\"\n",
        r#"description: "Says: \"${{ args.x }}\" # and more""#,
        r#"(Default in the code: \"no: ${x} 'y'\")"#,
    ];
    assert_has(&workspace.read("library/site/module.yaml"), &lines);
    let snippet = ran.stdout.lines().skip_while(|line| *line != "  instances:").take_while(|line| !line.is_empty());
    workspace.write("projects/p.yaml", snippet.map(|line| format!("{}\n", &line[2..])).collect::<String>());
    assert_has(&workspace.read("projects/p.yaml"), &["type: site", "title:"]);
    workspace.run_with_input("secret set p site key", "text").ok();
    workspace.run("validate").ok();
}

#[test]
fn nothing_is_overwritten_or_hidden_unasked() {
    let workspace = site();
    let printed = workspace.run("wrap code/site --print").ok().stdout;
    assert!(!workspace.exists("library"));
    workspace.write("library/site/module.yaml", "# mine\n");
    assert_has(&workspace.run("wrap code/site").exits(2).stderr, &["is there already", "--force"]);
    assert_eq!(workspace.read("library/site/module.yaml"), "# mine\n");
    assert_eq!(workspace.run("wrap code/site --force --json").ok().json()["written"], true);
    assert_eq!(workspace.read("library/site/module.yaml"), printed);

    workspace.write("library/other/module.yaml", "components: {taken: {}}");
    for (name, cause) in [("taken", "library/other/module.yaml"), ("random.password", "hides the standard one")] {
        assert_has(&workspace.run(&format!("wrap code/site --name {name}")).exits(2).stderr, &[cause, "--name"]);
        assert!(!workspace.exists(&format!("library/{name}")));
    }
    assert_has(&workspace.run("wrap code/gone").exits(2).stderr, &["cannot read the folder code/gone"]);
}

#[test]
fn a_deployed_folder_is_pointed_out_and_one_that_holds_the_workspace_leaves_it_out() {
    let workspace = Workspace::empty();
    workspace.write("main.tf", "");
    workspace.write("terraform.tfstate", "{}");
    let ran = workspace.run("wrap workspace --print").ok();
    assert_has(&ran.stderr, &["terraform.tfstate, so it looks deployed", "--keep-state"]);
    let ran = workspace.run("wrap workspace --print --keep-state").ok();
    assert_has(&ran.stdout, &["state: own", "/library", "/projects", "/secrets", "/wirebay.lock"]);
    assert_eq!(ran.stderr, "");
}

#[test]
fn one_wrapped_module_feeds_another_and_a_tfvars_file_counts_for_an_arg_that_is_not_given() {
    let workspace = Workspace::empty();
    workspace.write("code/site/main.tf", SITE);
    workspace.write("code/site/terraform.tfvars", "size = 2\nkey = \"filed\"\n");
    workspace.run("wrap code/site").ok();
    let second = "b: {type: site, args: {note: given, size: 3}, argsFrom: {title: a.page}}";
    workspace.blueprint("p", &["a: {type: site, args: {title: A}}", second]);
    workspace.run("update p --yes").ok();
    let outputs = workspace.run("outputs p b --json").ok().json();
    assert_eq!(outputs, json!({"page": "A|no: ${x} 'y'|2|given|3", "nothing": null}));
}

#[test]
fn a_wrapped_pulumi_program_feeds_a_wrapped_module_a_value_and_a_secret() {
    let workspace = Workspace::empty();
    let home = workspace.path("pulumi-home").display().to_string();
    let workspace = workspace.with_env("PULUMI_HOME", &home);
    let program = "import pulumi\nconfig = pulumi.Config()\n\
        pulumi.export('site name', f\"{config.require('user')} {config.get_int('size') or 7}\")\n\
        pulumi.export('key', config.require_secret('token'))\n";
    workspace.write("code/account/__main__.py", program);
    workspace.write("code/account/Pulumi.yaml", "name: account\nruntime: python\n");
    workspace.write("code/site/main.tf", format!("{SITE}output \"key\" {{\n value = var.key\n sensitive = true\n}}\n"));
    workspace.run("wrap code/account").ok();
    workspace.run("wrap code/site").ok();
    let site = "site: {type: site, argsFrom: {title: account.site_name}, secretsFrom: {key: account.key}}";
    workspace.blueprint("p", &["account: {type: account, args: {user: ann}}", site]);
    workspace.run_with_input("secret set p account token", "Tk77").ok();
    workspace.run("update p --yes").ok();
    let outputs = workspace.run("outputs p site --json --show-secrets").ok().json();
    assert_eq!(outputs, json!({"page": "ann 7|no: ${x} 'y'|1", "nothing": null, "key": "Tk77"}));
    assert!(!workspace.run("outputs p site --json").ok().stdout.contains("Tk77"));
    workspace.run("plan p --exit-code").ok();
}
