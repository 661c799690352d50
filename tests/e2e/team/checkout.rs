//! A command through a server, from a checkout whose modules or named files are not the server's.

use serde_json::json;

use crate::support::{Server, Workspace, assert_has};

const MODULE: &str = r#"components:
  my.note:
    args:
      text: {type: string, reads: text}
      folder: {type: string, reads: folder}
    resources:
      file:
        type: fs.file
        with: {path: out, content: '${{ file("head.txt") }}${{ workspaceFile(args.text) }}'}
"#;

const FILES: [(&str, &str); 5] = [
    ("library/my/module.yaml", MODULE),
    ("library/my/head.txt", "head\n"),
    ("note.txt", "hunter-two\n"),
    ("site/a.txt", "a\n"),
    ("site/b.txt", "b\n"),
];

fn with_blueprint(workspace: Workspace) -> Workspace {
    workspace.blueprint("p", &["a: {type: my.note, args: {text: note.txt, folder: site}}"]);
    workspace
}

fn with_files(workspace: Workspace, line_end: &str) -> Workspace {
    FILES.iter().for_each(|(path, text)| workspace.write(path, text.replace('\n', line_end)));
    with_blueprint(workspace)
}

fn client_of(server: &Server) -> Workspace {
    Workspace::empty().with_env("WIREBAY_URL", &server.url).with_env("WIREBAY_TOKEN", &server.token)
}

#[test]
fn a_command_stops_and_names_each_module_or_named_file_that_differs() {
    let served = with_files(Workspace::empty(), "\n");
    let server = served.serve();
    for (path, text, named) in [
        ("library/my/module.yaml", Some(&*MODULE.replace("path: out", "path: other")), "library/my/module.yaml;"),
        ("library/my/head.txt", Some("edited"), "library/my/head.txt;"),
        ("note.txt", Some("edited"), "note.txt;"),
        ("site/c.txt", Some("new"), "site/c.txt (only here);"),
        ("site/b.txt", None, "site/b.txt (only on the server);"),
    ] {
        let checkout = with_files(client_of(&server), "\n");
        text.map_or_else(|| checkout.remove(path), |text| checkout.write(path, text));
        for line in ["update p --yes", "plan p", "validate"] {
            assert_has(&checkout.run(line).exits(2).stderr, &[&format!("the server's: {named} nothing was done")]);
        }
    }
    assert!(!served.exists("out"));

    with_files(client_of(&server), "\r\n").run("update p --yes").ok();
    assert_eq!(served.read("out"), "head\nhunter-two\n");
    for bare in [client_of(&server), with_blueprint(client_of(&server))] {
        bare.run("plan p --exit-code").ok();
    }
}

#[test]
fn a_comparison_tells_a_viewer_nothing_and_reads_only_what_args_name() {
    let served = with_files(Workspace::empty(), "\n");
    served.write("other.txt", "unnamed");
    let server = served.serve();
    let guess = |path: &str| json!({"named": [{"named": {"path": path, "reads": "text"}, "files": {path: "0"}}]});
    let (route, nothing) = ("/projects/p/files/compare", json!({"modules": {}, "named": {}}));
    assert_eq!(server.post(route, guess("note.txt")).json(200)["named"], json!({"note.txt": "changed"}));
    assert_eq!(server.post(route, guess("other.txt")).json(200), nothing);

    let viewer = server.post("/tokens", json!({"name": "v", "roles": {"p": "viewer"}})).json(201);
    let request = server.anonymous("POST", &format!("/api/v1{route}")).bearer_auth(viewer["secret"].as_str().unwrap());
    assert_eq!(server.send(request.json(&guess("note.txt"))).json(200), nothing);
}
