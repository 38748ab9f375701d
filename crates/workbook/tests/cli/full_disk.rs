//! A disk that is really full: a small one, in a namespace of the test's own.

use std::fs;

use crate::desk::{Desk, Ran, run};

/// Runs `check` with a disk of `size` at `folder`, after `prepare` has run in there.
fn check_with(desk: &Desk, folder: &str, size: &str, prepare: &str) -> Ran {
    fs::create_dir_all(desk.path(folder)).unwrap();
    let script = format!(
        r#"mount -t tmpfs -o size={size} none "$1"; (cd "$1"; {prepare}); exec "$0" check 1 --solution"#
    );
    let words = ["--map-root-user", "--mount", "sh", "-c", &script, env!("CARGO_BIN_EXE_workbook")];
    run(desk.command("unshare", &words).arg(desk.path(folder)))
}

#[test]
fn a_server_with_no_room_is_told_as_that() {
    let ran = check_with(&Desk::new(), "tmp", "8m", ":");
    ran.ends(2, &["no space left in", "The disk is full", "MB free. Set TMPDIR", "make clean"]);
    assert!(!ran.stderr.contains("goroutine") && !ran.stderr.contains(".go:"), "{}", ran.stderr);
}

#[test]
fn a_verdict_is_printed_though_its_trace_cannot_be_saved() {
    let ran = check_with(&Desk::new(), "state", "64k", "cat /dev/zero > filler 2>/dev/null");
    ran.ends(0, &["PASS", "cannot save the trace", "The disk is full", "state' has 0 MB free"]);
}

#[test]
fn doctor_shows_the_traces_and_clean_keeps_the_latest_of_each_exercise() {
    let desk = Desk::new();
    let traces = desk.path("state/traces");
    for (age, name) in [
        (1, "01-1-a.jsonl"),
        (1, "01-1-a.html"),
        (2, "01-2-b.jsonl"),
        (1, "09-1-c.jsonl"),
        (1, "mine.jsonl"),
    ] {
        host::files::replace(&traces.join(name), vec![0; 1 << 20]).unwrap();
        let time = std::time::UNIX_EPOCH + std::time::Duration::from_secs(age);
        fs::File::open(traces.join(name)).unwrap().set_modified(time).unwrap();
    }
    let workbook = |word| run(desk.workbook(&[word]).env("CARGO_TARGET_DIR", desk.path("target")));
    assert!(workbook("doctor").stdout.contains("Traces take 5 MB"));
    workbook("clean").ends(0, &["Freed 2 MB", "Traces take 3 MB"]);
    assert_eq!(
        host::files::entries(&traces).unwrap(),
        ["01-2-b.jsonl", "09-1-c.jsonl", "mine.jsonl"].map(|it| traces.join(it))
    );
}
