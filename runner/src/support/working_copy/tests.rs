use wirebay_library::SourceFile;

use super::*;

fn sources(files: &[(&str, &str)]) -> Sources {
    let file = |(path, text): &(&str, &str)| SourceFile {
        path: (*path).to_owned(),
        content: text.as_bytes().to_vec(),
        executable: path.ends_with(".sh"),
    };
    Sources::new("code".into(), "app".into(), Vec::new(), files.iter().map(file))
}

fn open(workspace: &Path, sources: &Sources, left_out: &[String]) -> WorkingCopy {
    let private = workspace.join(".wirebay");
    let folder = private.join("programs/x");
    fs::create_dir_all(&folder).unwrap();
    let environment = Environment { workspace: workspace.into(), private, ..Environment::default() };
    WorkingCopy::fill(&folder, &environment, sources, left_out).unwrap()
}

fn put(folder: &Path, name: &str, text: &str) {
    write(&folder.join(name), text.as_bytes(), 0o644).unwrap();
}

fn read<const N: usize>(copy: &WorkingCopy, names: [&str; N]) -> [String; N] {
    names.map(|name| fs::read_to_string(copy.dir.join(name)).unwrap_or_default())
}

#[test]
fn a_copy_follows_its_sources_and_keeps_what_the_program_wrote_when_the_workspace_or_its_folder_moves() {
    let folder = tempfile::tempdir().unwrap();
    let [old, new] = ["old", "new"].map(|name| folder.path().join(name));
    let copy = open(&old, &sources(&[("app/a", "1"), ("app/b", "1"), ("app/made", "1"), ("lib/run.sh", "1")]), &[]);
    ["made", "extra"].iter().for_each(|name| put(&copy.dir, name, "by the program"));
    drop(copy);

    fs::rename(&old, &new).unwrap();
    let copy = open(&new, &sources(&[("app/a", "2"), ("app/made", "1"), ("lib/run.sh", "1")]), &[]);
    assert_eq!(read(&copy, ["a", "b", "made", "extra"]), ["2", "", "by the program", "by the program"]);
    assert_ne!(copy.dir.join("../lib/run.sh").metadata().unwrap().permissions().mode() & 0o100, 0);
    drop(copy);

    let mut elsewhere = sources(&[("app/made", "1")]);
    elsewhere.root = "other".to_owned();
    assert_eq!(read(&open(&new, &elsewhere, &[]), ["a", "made", "extra"]), ["", "by the program", "by the program"]);
}

#[test]
fn what_a_program_wrote_into_a_copy_of_the_first_release_is_still_there() {
    let workspace = tempfile::tempdir().unwrap();
    let folder = workspace.path().join(".wirebay/programs/x");
    ["copy/app/dropped", "copy/app/extra"].iter().for_each(|name| put(&folder, name, "old"));
    put(&folder, "manifest.json", &serde_json::json!({"app/dropped": [Digest::of(b"old"), false]}).to_string());
    let copy = open(workspace.path(), &sources(&[("app/a", "1")]), &[]);
    assert_eq!(read(&copy, ["a", "dropped", "extra"]), ["1", "", "old"]);
}

#[test]
fn all_else_on_the_disk_shows_but_the_tools_own_files_and_code_that_is_not_recorded() {
    let folder = tempfile::tempdir().unwrap();
    let workspace = folder.path().join("workspace");
    let names =
        ["main.tf", "big", "../pages/a", "../../../above", "../terraform.tfstate", "new.tf", "terraform.tfstate"];
    names
        .iter()
        .for_each(|name| put(Path::new(""), joined(&workspace.join("code/app"), name).to_str().unwrap(), "disk"));
    let copy = open(&workspace, &sources(&[("app/main.tf", "recorded")]), &[]);
    assert_eq!(read(&copy, names), ["recorded", "disk", "disk", "disk", "disk", "", ""]);
}

#[test]
fn a_file_of_variables_and_a_link_out_of_the_workspace_are_there_only_while_the_copy_is_open() {
    let folder = tempfile::tempdir().unwrap();
    put(folder.path(), "above", "");
    let sources = sources(&[("app/main.tf", "1"), ("app/terraform.tfvars", "1"), ("app/.env", "1")]);
    for _ in 0..2 {
        let copy = open(&folder.path().join("workspace"), &sources, &[]);
        let dir = copy.dir.clone();
        let there = || ["main.tf", "terraform.tfvars", ".env", "../../../above"].map(|name| dir.join(name).exists());
        assert_eq!(there(), [true; 4]);
        drop(copy);
        assert_eq!(there(), [true, false, false, false]);
    }
}

#[test]
fn a_look_for_what_only_the_server_has_is_noticed_and_a_listing_is_not() {
    let workspace = tempfile::tempdir().unwrap();
    let copy = open(workspace.path(), &sources(&[("app/a", "1")]), &["code/pages".into(), "code/other".into()]);
    assert_eq!((fs::read_dir(copy.dir.join("..")).unwrap().count(), copy.missed().len()), (3, 0));
    assert!(!copy.dir.join("../pages/a.html").exists());
    assert_eq!(copy.missed(), ["code/pages"]);
    assert!(!copy.top.join("usr/bin").exists());
    assert!(copy.missed().contains(&"/usr".to_owned()));
}
