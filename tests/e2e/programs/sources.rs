//! A server follows the files of a program.

use crate::support::Workspace;

#[test]
fn a_server_sees_a_program_outside_the_library_change_and_names_the_file() {
    let workspace = Workspace::empty();
    workspace.write("code/app/main.tf", "module \"child\" { source = \"../child\" }\n");
    workspace.write("code/child/main.tf", "");
    workspace.write("library/app/module.yaml", "components: {app: {tofu: {dir: ../../code/app}}}");
    workspace.blueprint("p", &["app: {type: app}"]);
    workspace.run("update p --yes").ok();
    let server = workspace.serve();
    let mut watcher = server.watch("p");
    let mut until = |reason: &str| {
        watcher.until(reason, |watcher| {
            let instance = watcher.state["instances"]["app"].to_string();
            if reason.is_empty() { !instance.contains("its program changed") } else { instance.contains(reason) }
        });
    };

    workspace.write("code/app/.terraform/cache", "left out");
    workspace.write("code/child/main.tf", "# edited\n");
    until("its program changed: child/main.tf\"");
    workspace.write("code/child/main.tf", "");
    until("");
    workspace.write("code/app/new/file.txt", "");
    until("its program changed: app/new/file.txt\"");
}
