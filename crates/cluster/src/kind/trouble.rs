//! The cause and the cure for each way in which Docker or kind can let us down.

use crate::{
    last_lines,
    linux::{HAS_SERVERS, raise_inotify},
};

fn message(cause: &str, said: &str, cure: &str) -> String {
    let or_else = if HAS_SERVERS { "\nOr do without Docker: add CLUSTER=embedded." } else { "" };
    let said = if said.is_empty() { String::new() } else { format!("{}\n", last_lines(said, 5)) };
    format!("{cause}\n{said}{cure}{or_else}")
}

pub fn no_docker() -> String {
    let cure = "Install Docker Engine, or on a Mac Docker Desktop or Colima, then run this again.";
    message("kind needs Docker, and there is no `docker` on the PATH.", "", cure)
}

pub fn of_engine(said: &str) -> String {
    if said.to_lowercase().contains("permission denied") {
        let cure = "Run `sudo usermod -aG docker \"$USER\"`, log in again, then run this again.";
        return message("you are not permitted to use Docker.", said, cure);
    }
    let cure =
        "Start it (open Docker Desktop, or `sudo systemctl start docker`), then run this again.";
    message("Docker is not running.", said, cure)
}

pub fn of_pull(image: &str, said: &str) -> String {
    let cure = "Check Docker's network and proxy settings, or set KIND_IMAGE to a node image that you have.";
    message(&format!("Docker cannot pull the node image {image}."), said, cure)
}

pub fn of_create(log: &str, inotify_is_low: bool) -> String {
    // kind follows its error with the output of the command that failed, which has the cause.
    let said = log.rsplit("Command Output:").next().unwrap_or(log);
    let said: Vec<&str> = said.lines().filter(|line| !line.starts_with("Run 'docker")).collect();
    let said = said.join("\n");
    let raise = format!("Run `{}`, then run this again.", raise_inotify());
    let has = |words: &[&str]| words.iter().any(|words| said.to_lowercase().contains(words));

    if has(&["unable to apply caps", "privileged mode is", "privileged containers"]) {
        let cause = "this Docker engine cannot run a privileged container, and a kind node is one.";
        message(
            cause,
            &said,
            "Use an engine that can, such as one that is not itself in a sandbox.",
        )
    } else if has(&["too many open files", "inotify"]) {
        message("kind's node ran out of inotify resources.", &said, &raise)
    } else if has(&["no space left"]) {
        message("Docker's disk is full.", &said, "Free some space, then run this again.")
    } else if inotify_is_low {
        let cause = "kind could not make its cluster. This machine's inotify limits are low, which is a common cause.";
        message(cause, &said, &raise)
    } else {
        let cure = "See https://kind.sigs.k8s.io/docs/user/known-issues/, then run this again.";
        message("kind could not make its cluster.", &said, cure)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn low_inotify_limits_are_blamed_only_when_nothing_else_is() {
        let unexplained = "ERROR: could not find a log line that matches";
        assert!(of_create(unexplained, true).contains("sysctl fs.inotify.max_user_watches=524288"));
        assert!(!of_create(unexplained, false).contains("inotify"));
        assert!(of_create("Command Output: Too many open files", false).contains("sysctl"));
        assert!(!of_create("Command Output: no space left on device", true).contains("inotify"));
    }
}
