//! The cause and the cure for each way in which Docker or kind can let us down.

use host::{
    last_lines,
    linux::{HAS_SERVERS, inotify_settings, raise_inotify},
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
    let cure = "Start it, then run this again. Open Docker Desktop, or run `colima start`, or on \
                Linux `sudo systemctl start docker`.";
    message("Docker is not running.", said, cure)
}

pub fn of_pull(image: &str, said: &str) -> String {
    let cure = "Check Docker's network and proxy settings, or set KIND_IMAGE to a node image that you have.\n\
                docs/installing.md says how to bring this one from another machine.";
    message(&format!("Docker cannot pull the node image {image}."), said, cure)
}

/// `inotify_is_low` is `None` where the node's kernel is not this machine's, as on a Mac.
pub fn of_create(log: &str, inotify_is_low: Option<bool>) -> String {
    // kind follows its error with the output of the command that failed, which has the cause.
    let said = log.rsplit("Command Output:").next().unwrap_or(log);
    let whole = said.to_lowercase();
    let has = |words: &[&str]| words.iter().any(|words| whole.contains(words));
    // kubeadm follows its own with a stack trace.
    let phase = said.lines().rfind(|line| line.contains("error execution phase"));
    // A kubelet that cannot watch files shows only as a control plane that never comes.
    let may_be_inotify = phase.is_none_or(|line| line.contains("wait-control-plane"));
    let said = match phase {
        Some(line) => line.to_owned(),
        None => {
            said.lines().filter(|it| !it.starts_with("Run 'docker")).collect::<Vec<_>>().join("\n")
        }
    };
    let raise = format!(
        "Raise the limits, then run this again. On Linux:\n    {}\n\
         On a Mac they are those of Docker's virtual machine, which forgets them when it stops:\n    \
         docker run --rm --privileged busybox sysctl -w {}",
        raise_inotify(),
        inotify_settings()
    );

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
    } else if inotify_is_low.is_none() && may_be_inotify {
        let cause = "kind could not make its cluster. Low inotify limits are a common cause.";
        message(cause, &said, &raise)
    } else if inotify_is_low == Some(true) && may_be_inotify {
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
        assert!(
            of_create(unexplained, Some(true))
                .contains("sysctl fs.inotify.max_user_watches=524288")
        );
        assert!(of_create(unexplained, None).contains("busybox sysctl"));
        assert!(!of_create(unexplained, Some(false)).contains("inotify"));
        assert!(of_create("Command Output: Too many open files", Some(false)).contains("sysctl"));
        assert!(
            !of_create("Command Output: no space left on device", Some(true)).contains("inotify")
        );
    }

    #[test]
    fn the_cause_that_kubeadm_names_is_shown_and_its_stack_is_not() {
        let cause = "error: error execution phase certs/ca: failure loading ca certificate";
        let stack =
            "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow.(*Runner).Run\n".repeat(20);
        let told = of_create(&format!("Command Output: [certs] …\n{cause}\n{stack}"), Some(true));
        assert!(told.contains(cause) && !told.contains("Runner") && !told.contains("inotify"));
        assert!(
            of_create("error execution phase wait-control-plane: …", Some(true))
                .contains("inotify")
        );
    }
}
