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
