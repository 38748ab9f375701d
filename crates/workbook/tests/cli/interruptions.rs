//! Tests what `workbook check` does when it or its API server is killed or paused. A probe is the
//! learner's program, which the check runs against a local control plane.

use std::{
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    time::Duration,
};

use crate::test_env::{CommandOutput, TestEnv, WORKBOOK, kubectl, run};

/// Starts `command` as a terminal would, as the leader of a new process group.
fn start(command: &mut Command) -> Child {
    command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn signal(name: &str, target: &str) {
    let status =
        Command::new("sh").args(["-c", r#"kill -s "$1" -- "$2""#, "sh", name, target]).status();
    assert!(status.unwrap().success());
}

#[test]
fn ctrl_c_or_sigkill_at_any_moment_leaves_nothing_and_the_next_check_works() {
    let env = TestEnv::new();
    let check = ["check", "1", "--probe", "setsid sleep 1000 & exec tail -f /dev/null"];
    for (args, process, name) in [
        (&check[..], "etcd", "KILL"),
        (&check[..], "kube-apiserver", "INT"),
        (&check[..], "tail", "INT"),
        (&check[..], "tail", "KILL"),
        (&["cluster", "up"][..], "kube-apiserver", "KILL"),
    ] {
        // A background job of a script inherits an ignored SIGINT, which no program at a prompt has.
        let mut interactive = env.command("env", &["--default-signal=INT", WORKBOOK]);
        let mut checker = start(interactive.args(args));
        env.wait_for_process(process);
        // Ctrl-C goes to the whole group. SIGKILL goes to the checker alone.
        signal(name, &format!("{}{}", if name == "INT" { "-" } else { "" }, checker.id()));
        assert_eq!(checker.wait().unwrap().code(), None);
        env.assert_nothing_is_left();
    }
    run(&mut env.workbook(&["check", "1", "--solution"]))
        .assert_exit(0, &["PASS", "ends with this command"]);
}

/// A check whose probe connects, and then does nothing, so the checker keeps waiting.
fn start_an_idle_probe(env: &TestEnv) -> Child {
    let probe = format!("{} get configmaps; exec tail -f /dev/null", kubectl());
    let checker = start(&mut env.workbook(&["check", "1", "--probe", &probe]));
    env.wait_for_process("tail");
    checker
}

#[test]
fn a_server_that_dies_makes_the_run_inconclusive() {
    let env = TestEnv::new();
    let checker = start_an_idle_probe(&env);
    signal("KILL", &env.wait_for_process("kube-apiserver"));
    CommandOutput::from(checker.wait_with_output().unwrap())
        .assert_exit(3, &["INCONCLUSIVE", "nothing about your probe"]);
}

#[test]
fn a_deadline_missed_among_stalls_is_inconclusive_and_not_a_failure() {
    let env = TestEnv::with_shared_cluster();
    let mut checker = start_an_idle_probe(&env);
    let id = checker.id().to_string();
    while checker.try_wait().unwrap().is_none() {
        for (name, millis) in [("STOP", 1500), ("CONT", 300)] {
            signal(name, &id);
            std::thread::sleep(Duration::from_millis(millis));
        }
    }
    CommandOutput::from(checker.wait_with_output().unwrap())
        .assert_exit(3, &["INCONCLUSIVE", "stalled", "It starts again."]);
}
