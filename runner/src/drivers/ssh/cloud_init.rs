//! Waits for cloud-init, and parses its status.

/// Cloud-init makes new host keys whenever its data change, unless it is told not to.
pub(super) const KEEP_HOST_KEYS: &str = r#"file=${CLOUD_CFG:-/etc/cloud/cloud.cfg}.d/99-wirebay-host-keys.cfg
line='ssh_deletekeys: false'
if [ -d "${file%/*}" ] && ! grep -qsx "$line" "$file"; then
    { echo "$line" | tee "$file" || echo "$line" | sudo -n tee "$file"; } >/dev/null 2>&1 ||
        echo "warning: cannot write $file, so a change to cloud-init's data may give this machine new host keys" >&2
fi"#;

/// Falls back on sudo, since some versions of cloud-init answer only root.
pub(super) const WAIT: &str = r#"command -v cloud-init >/dev/null || { echo 'status: disabled'; exit; }
said=$(cloud-init status --wait --long 2>&1)
code=$?
case $said in *status:*) ;; *)
    if sudo -n true 2>/dev/null; then said=$(sudo -n cloud-init status --wait --long 2>&1); code=$?; fi
esac
printf '%s\n' "$said"
exit "$code""#;

/// The exit status for errors that cloud-init recovered from.
const RECOVERABLE_ERROR: i32 = 2;
const MAX_DETAIL_LEN: usize = 2000;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum BootStatus {
    Done,
    Running,
    Degraded(String),
    Failed(String),
}

impl BootStatus {
    pub(super) fn from_status(code: Option<i32>, output: &str) -> BootStatus {
        let lines = || output.lines().map(|line| line.trim_start_matches('.').trim()).filter(|line| !line.is_empty());
        let field = |name: &str| lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        let routine = ["status:", "extended_status:", "boot_status_code:", "last_update:", "time:"];
        let is_empty = |line: &str| line.ends_with(": []") || line.ends_with(": {}");
        let is_informative = |line: &&str| !routine.iter().any(|name| line.starts_with(name)) && !is_empty(line);
        let mut detail = lines().filter(is_informative).collect::<Vec<_>>().join(" ");
        detail.truncate(detail.floor_char_boundary(MAX_DETAIL_LEN));
        let degraded =
            code == Some(RECOVERABLE_ERROR) || field("extended_status:").is_some_and(|it| it.contains("degraded"));
        match field("status:") {
            Some("running" | "not run" | "not started") => BootStatus::Running,
            Some("degraded done") => BootStatus::Degraded(detail),
            Some("done") if degraded => BootStatus::Degraded(detail),
            Some("done" | "disabled") => BootStatus::Done,
            _ => BootStatus::Failed(detail),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{BootStatus, WAIT};

    #[test]
    fn a_machine_without_cloud_init_is_ready() {
        let nothing = tempfile::tempdir().unwrap();
        let ran =
            std::process::Command::new("/bin/sh").args(["-c", WAIT]).env("PATH", nothing.path()).output().unwrap();
        assert_eq!(BootStatus::from_status(ran.status.code(), &String::from_utf8_lossy(&ran.stdout)), BootStatus::Done);
    }

    #[test]
    fn the_status_of_old_and_new_versions_is_understood() {
        assert_eq!(BootStatus::from_status(Some(0), "....\nstatus: done\ntime: now\n"), BootStatus::Done);
        assert_eq!(BootStatus::from_status(Some(0), "..status: running\n"), BootStatus::Running);
        let degraded = "status: done\nextended_status: degraded done\nerrors: []\nDEPRECATED:\n\t- user [x]\n";
        assert_eq!(BootStatus::from_status(Some(2), degraded), BootStatus::Degraded("DEPRECATED: - user [x]".into()));
        assert_eq!(
            BootStatus::from_status(Some(1), "status: error\ndetail:\nno apt"),
            BootStatus::Failed("detail: no apt".into())
        );
        assert_eq!(
            BootStatus::from_status(Some(1), "Permission denied"),
            BootStatus::Failed("Permission denied".into())
        );
    }
}
