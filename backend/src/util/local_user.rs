//! Who runs a command that has no token.

use std::{ffi::OsStr, fs};

use wirebay_runner::Environment;

/// A CI system: the variable that it sets, its name, and the variables with a job's number and with who started it.
/// Forgejo and Gitea set GitHub's variables too, so they come first.
const CI_SYSTEMS: [[&str; 4]; 10] = [
    ["FORGEJO_ACTIONS", "Forgejo Actions run", "FORGEJO_RUN_ID GITHUB_RUN_ID", "FORGEJO_ACTOR GITHUB_ACTOR"],
    ["GITEA_ACTIONS", "Gitea Actions run", "GITHUB_RUN_ID", "GITHUB_ACTOR"],
    ["GITHUB_ACTIONS", "GitHub Actions run", "GITHUB_RUN_ID", "GITHUB_TRIGGERING_ACTOR GITHUB_ACTOR"],
    ["GITLAB_CI", "GitLab CI job", "CI_JOB_ID", "GITLAB_USER_LOGIN"],
    ["BUILDKITE", "Buildkite build", "BUILDKITE_BUILD_NUMBER", "BUILDKITE_BUILD_CREATOR"],
    ["CIRCLECI", "CircleCI job", "CIRCLE_BUILD_NUM", "CIRCLE_USERNAME"],
    ["TF_BUILD", "Azure Pipelines build", "BUILD_BUILDID", "BUILD_REQUESTEDFOR"],
    ["BITBUCKET_BUILD_NUMBER", "Bitbucket Pipelines build", "BITBUCKET_BUILD_NUMBER", ""],
    ["JENKINS_URL", "Jenkins build", "BUILD_TAG", "BUILD_USER_ID"],
    ["CI_PIPELINE_NUMBER", "Woodpecker pipeline", "CI_PIPELINE_NUMBER", "CI_COMMIT_AUTHOR"],
];

/// The first of `names`, which spaces separate, that is set and not empty.
pub(crate) fn variable<'a>(environment: &'a Environment, names: &str) -> Option<&'a str> {
    let value = |name: &str| environment.variables.get(OsStr::new(name))?.to_str();
    names.split(' ').filter_map(value).find(|value| !value.is_empty())
}

/// Such as `GitHub Actions run 42 (ada)`.
pub(crate) fn ci_job(environment: &Environment) -> Option<String> {
    let [_, system, number, actor] = CI_SYSTEMS.into_iter().find(|[set, ..]| variable(environment, set).is_some())?;
    let number = variable(environment, number).map(|number| format!(" {number}")).unwrap_or_default();
    let actor = variable(environment, actor).map(|actor| format!(" ({actor})")).unwrap_or_default();
    Some(format!("{system}{number}{actor}"))
}

/// Containers and cron often set no `USER`, and may run as a user that has no name at all.
pub(crate) fn user_name(environment: &Environment) -> String {
    let listed = || {
        let (users, uid) = (fs::read_to_string("/etc/passwd").ok()?, rustix::process::getuid().as_raw().to_string());
        users.lines().find(|line| line.split(':').nth(2) == Some(&uid))?.split(':').next().map(str::to_owned)
    };
    variable(environment, "USER LOGNAME").map(str::to_owned).or_else(listed).unwrap_or_else(|| "local user".to_owned())
}
