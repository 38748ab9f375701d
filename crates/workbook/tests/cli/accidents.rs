//! The checker or its cluster is killed, or stands still.

use std::{
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    time::Duration,
};

use crate::desk::{Desk, Ran, kubectl, run};

/// Starts it as a terminal would, at the head of a process group.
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
    let desk = Desk::new();
    let check = ["check", "1", "--probe", "setsid sleep 1000 & exec tail -f /dev/null"];
    for (words, once_running, name) in [
        (&check[..], "etcd", "KILL"),
        (&check[..], "kube-apiserver", "INT"),
        (&check[..], "tail", "INT"),
        (&check[..], "tail", "KILL"),
        (&["cluster", "up"][..], "kube-apiserver", "KILL"),
    ] {
        // A background job of a script inherits an ignored SIGINT, which no program at a prompt has.
        let mut at_a_prompt =
            desk.command("env", &["--default-signal=INT", env!("CARGO_BIN_EXE_workbook")]);
        let mut checker = start(at_a_prompt.args(words));
        desk.wait_for_process(once_running);
        // Ctrl-C goes to the whole group. SIGKILL goes to the checker alone.
        signal(name, &format!("{}{}", if name == "INT" { "-" } else { "" }, checker.id()));
        assert_eq!(checker.wait().unwrap().code(), None);
        desk.assert_nothing_is_left();
    }
    run(&mut desk.workbook(&["check", "1", "--solution"]))
        .ends(0, &["PASS", "ends with this command"]);
}

/// A check whose probe connects, and then lets the drill wait in vain.
fn start_an_idle_probe(desk: &Desk) -> Child {
    let probe = format!("{} get configmaps; exec tail -f /dev/null", kubectl());
    let checker = start(&mut desk.workbook(&["check", "1", "--probe", &probe]));
    desk.wait_for_process("tail");
    checker
}

#[test]
fn a_server_that_dies_makes_the_run_inconclusive() {
    let desk = Desk::new();
    let checker = start_an_idle_probe(&desk);
    signal("KILL", &desk.wait_for_process("kube-apiserver"));
    Ran::from(checker.wait_with_output().unwrap())
        .ends(3, &["INCONCLUSIVE", "nothing about your probe"]);
}

#[test]
fn a_deadline_missed_among_stalls_is_inconclusive_and_not_a_failure() {
    let desk = Desk::new();
    let mut checker = start_an_idle_probe(&desk);
    let id = checker.id().to_string();
    while checker.try_wait().unwrap().is_none() {
        for (name, millis) in [("STOP", 1500), ("CONT", 300)] {
            signal(name, &id);
            std::thread::sleep(Duration::from_millis(millis));
        }
    }
    Ran::from(checker.wait_with_output().unwrap()).ends(3, &["INCONCLUSIVE", "stalled"]);
}
