//! The commands that we give kind, and what we make of Docker's troubles.
//!
//! kind is the real one, so it parses our flags and derives its own Docker calls from them.
//! `docker` is a script that notes each call and never makes a node. A real node is what
//! `make test-kind-vm` is for.

use std::{fs, os::unix::fs::symlink, process::Command};

use cluster::{DEFAULT_IMAGE, OFFLINE_IMAGE};
use host::tools::KIND;

use crate::desk::{Desk, Ran, fetched, root, run};

const RECORD: &str = include_str!("../fixtures/kind-cluster-1.json");
const NAME: &str = "cache-and-effect-0123abcd";
const USERS_KUBECONFIG: &str = "not even YAML: [";

/// A desk whose `docker` has these arms of a `case` on its arguments, and else succeeds.
fn desk_with_docker(arms: &str) -> Desk {
    let desk = Desk::new();
    let script = format!(
        r#"echo "$*" >> "$HOME/calls"
        case "$*" in
            {arms}
            'info --format {{{{json'*) echo '{{"CgroupDriver":"systemd","CgroupVersion":"2"}}' ;;
            'network ls'*) echo 1 ;;
            'network inspect'*) echo '[{{"Id":"1"}}]' ;;
            '-v') echo 'Docker version 28' ;;
            run*) echo 'docker: unable to apply caps: operation not permitted' >&2; exit 125 ;;
        esac"#
    );
    desk.script("bin/docker", &script);
    symlink(fetched(&KIND).join("kind"), desk.path("bin/kind")).unwrap();
    desk
}

fn workbook(desk: &Desk, words: &[&str]) -> Command {
    let mut command = desk.workbook(words);
    // Only the desk's `docker` is within reach.
    for tool in ["grep", "rm"] {
        fs::create_dir_all(desk.path("bin")).unwrap();
        let _ = symlink(format!("/bin/{tool}"), desk.path("bin").join(tool));
    }
    fs::write(desk.path("kubeconfig"), USERS_KUBECONFIG).unwrap();
    command.env("PATH", desk.path("bin")).env("HOME", desk.path("")).env_remove("KIND_IMAGE");
    command.env("KUBECONFIG", desk.path("kubeconfig")).env("KIND_CLUSTER_NAME", "theirs");
    command
}

fn up(desk: &Desk) -> Ran {
    run(&mut workbook(desk, &["cluster", "up", "--cluster", "kind"]))
}

fn calls(desk: &Desk) -> String {
    fs::read_to_string(desk.path("calls")).unwrap()
}

fn leave_record(desk: &Desk, record: &str) {
    fs::create_dir_all(desk.path("state/kind")).unwrap();
    fs::write(desk.path("state/kind/cluster.json"), record).unwrap();
}

#[test]
fn each_trouble_with_docker_has_its_cause_and_cure() {
    up(&Desk::new()).ends(2, &["no `docker` on the PATH", "Install Docker", "CLUSTER=embedded"]);
    for (arms, words) in [
        (
            "*) echo 'Cannot connect to the Docker daemon' >&2; exit 1 ;;",
            ["not running", "`colima start`"],
        ),
        ("*) echo 'connect: permission denied' >&2; exit 1 ;;", ["not permitted", "usermod"]),
        ("image*|pull*) echo 'no such host' >&2; exit 1 ;;", ["no such host", "set KIND_IMAGE"]),
        ("run*) echo 'too many open files' >&2; exit 1 ;;", ["inotify resources", "sudo sysctl"]),
        ("run*) echo inotify >&2; exit 1 ;;", ["On a Mac", "--privileged busybox sysctl"]),
        ("", ["cannot run a privileged container", "unable to apply caps"]),
    ] {
        let desk = desk_with_docker(arms);
        up(&desk).ends(2, &words);
        assert!(!desk.path("state/kind").exists());
    }
}

#[test]
fn kind_makes_one_node_of_ours_from_the_pinned_image_or_the_one_asked_for() {
    for (asked, image) in [("", DEFAULT_IMAGE), ("mine:1", "mine:1")] {
        let desk = desk_with_docker("");
        let mut check = workbook(&desk, &["check", "1", "--probe", "true", "--cluster", "kind"]);
        run(check.env("KIND_IMAGE", asked)).ends(2, &["kind: Preparing nodes"]);

        let calls = calls(&desk);
        let runs: Vec<&str> = calls.lines().filter(|call| call.starts_with("run ")).collect();
        assert_eq!(runs.len(), 1);
        assert!(runs[0].contains("--label io.x-k8s.kind.cluster=cache-and-effect-"), "{calls}");
        assert!(runs[0].contains("--publish=127.0.0.1:") && runs[0].ends_with(image), "{calls}");
        assert!(!calls.contains("theirs"));
        assert_eq!(fs::read_to_string(desk.path("kubeconfig")).unwrap(), USERS_KUBECONFIG);
        assert!(!desk.path(".kube").exists());
    }
}

#[test]
fn the_pinned_image_is_found_under_the_tag_that_the_docs_give_it() {
    let desk = desk_with_docker("image*@sha256*|pull*) exit 1 ;;");
    up(&desk).ends(2, &["kind: Preparing nodes"]);
    let calls = calls(&desk);
    assert!(
        calls.lines().any(|it| it.starts_with("run ") && it.ends_with(OFFLINE_IMAGE)),
        "{calls}"
    );

    let docs = fs::read_to_string(root().join("docs/installing.md")).unwrap();
    assert!(docs.contains(DEFAULT_IMAGE) && docs.contains(OFFLINE_IMAGE));
    assert!(DEFAULT_IMAGE.contains(&OFFLINE_IMAGE[OFFLINE_IMAGE.find(':').unwrap()..]));
}

#[test]
fn all_that_a_failed_kind_said_is_kept() {
    let desk = desk_with_docker("run*) printf '%s\\n' first 2 3 4 5 6 last >&2; exit 1 ;;");
    let ran = up(&desk);
    ran.ends(2, &["last", "state/kind.log"]);
    assert!(!ran.stderr.contains("first"));
    assert!(fs::read_to_string(desk.path("state/kind.log")).unwrap().contains("first"));
}

#[test]
fn down_deletes_the_recorded_cluster_and_refuses_any_other() {
    let desk = desk_with_docker(&format!("'ps -a'*={NAME}*) echo {NAME}-control-plane ;;"));
    leave_record(&desk, RECORD);
    fs::write(desk.path("state/kind/kubeconfig.lock"), "").unwrap();
    // kind would fail on the user's kubeconfig if it read it.
    run(&mut workbook(&desk, &["cluster", "down"])).ends(0, &["The kind cluster is gone"]);
    assert!(calls(&desk).ends_with(&format!("rm -f -v {NAME}-control-plane\n")));

    let before = calls(&desk);
    leave_record(&desk, &RECORD.replace(NAME, "kind"));
    run(&mut workbook(&desk, &["cluster", "down"])).ends(2, &["does not name a cluster of"]);
    assert_eq!(calls(&desk), before);
}

#[test]
fn a_half_made_cluster_is_deleted_before_a_new_one_is_made() {
    let desk = desk_with_docker(&format!("'ps -a'*={NAME}*) echo {NAME}-control-plane ;;"));
    leave_record(&desk, &RECORD.replace("true", "false"));
    up(&desk).ends(2, &["was left half made", "kind: Preparing nodes"]);
    let calls = calls(&desk);
    assert!(calls.find(&format!("rm -f -v {NAME}")).unwrap() < calls.find("\nrun ").unwrap());
}

#[test]
fn a_cluster_that_does_not_answer_has_its_node_started() {
    // The API server at the recorded address is a real one, which sleeps until `docker start`.
    let other = Desk::new();
    run(&mut other.workbook(&["cluster", "up"])).ends(0, &[]);
    let server = other.wait_for_process("kube-apiserver");
    let desk = desk_with_docker(&format!("'start {NAME}-control-plane') kill -s CONT {server} ;;"));
    leave_record(&desk, RECORD);
    fs::copy(other.path("state/embedded/kubeconfig"), desk.path("state/kind/kubeconfig")).unwrap();
    run(&mut other.command("sh", &["-c", &format!("kill -s STOP {server}")])).ends(0, &[]);

    let check = || workbook(&desk, &["check", "1", "--probe", "true"]);
    run(&mut check()).ends(1, &["Starting its node", "Using the kind cluster"]);
    run(check().env("KIND_IMAGE", "another:1"))
        .ends(2, &["runs some/node:v1", "make cluster-down"]);
}

#[test]
fn members_are_two_more_clusters_of_ours_and_down_deletes_them() {
    // A real API server stands in for the host, whose node cannot be made.
    let other = Desk::new();
    run(&mut other.workbook(&["cluster", "up"])).ends(0, &[]);
    let member = "cache-and-effect-4567cdef";
    let desk = desk_with_docker(&format!("'ps -a'*={member}*) echo {member}-control-plane ;;"));
    leave_record(&desk, RECORD);
    fs::copy(other.path("state/embedded/kubeconfig"), desk.path("state/kind/kubeconfig")).unwrap();

    run(&mut workbook(&desk, &["cluster", "up", "--fleet"]))
        .ends(2, &["the member east", "cannot run a privileged container"]);
    let made = calls(&desk);
    let labels = made.split(' ').filter_map(|word| word.strip_prefix("io.x-k8s.kind.cluster="));
    let names: std::collections::HashSet<&str> = labels.collect();
    assert_eq!(names.len(), 2, "{made}");
    assert!(names.iter().all(|name| name.starts_with("cache-and-effect-") && *name != NAME));

    fs::create_dir_all(desk.path("state/west/kind")).unwrap();
    fs::write(desk.path("state/west/kind/cluster.json"), RECORD.replace(NAME, member)).unwrap();
    run(&mut workbook(&desk, &["cluster", "down"])).ends(0, &["The kind member west is gone"]);
    assert!(calls(&desk).ends_with(&format!("rm -f -v {member}-control-plane\n")));
}
