use crate::support::Lab;

/// A deployed lab whose steps note each read in `reads.log`.
fn counting_reads(graph: &str) -> Lab {
    let (mut lab, path) = (Lab::new(graph), "library/lab/module.yaml");
    lab.write(path, lab.read(path).replace("read: |\n", "read: |\n            echo \"$KEY\" >> reads.log\n"));
    lab.deploy();
    lab.write("reads.log", "");
    lab
}

fn reads(lab: &Lab, key: &str) -> usize {
    lab.read("reads.log").lines().filter(|it| *it == key).count()
}

#[test]
fn a_refreshing_update_reads_once_what_is_as_recorded_and_again_what_follows_a_repair() {
    for flags in ["--yes", "--yes --json"] {
        let mut lab = counting_reads("a -> b, c -> d");
        lab.write("world/a", "tampered\n");
        lab.run(&format!("update p --refresh {flags}")).ok();
        assert_eq!(lab.writes(), ["update a"]);
        assert_eq!(["b", "c", "d"].map(|key| reads(&lab, key)), [2, 1, 1], "with {flags}");
    }
}

#[test]
fn a_refresh_with_exit_code_exits_with_3_for_as_long_as_there_is_drift() {
    let lab = crate::support::Workspace::lab();
    lab.blueprint("p", &["a: {type: lab.step}", "b: {type: lab.step}"]);
    lab.run("update p --yes").ok();
    lab.run("refresh p --exit-code").ok();
    lab.remove("world/a");
    lab.run("refresh p --exit-code").exits(3);
    assert_eq!(lab.run("refresh p --exit-code --json").exits(3).json()["units"]["a"]["effect"], "drifted");
    lab.run("refresh p").ok();
    lab.run("refresh p b --exit-code").ok();
    lab.write("faults/read-b", "");
    lab.run("refresh p --exit-code").exits(1);
    lab.remove("faults/read-b");
    lab.run("update p --yes").ok();
    lab.run("refresh p --exit-code").ok();
}
