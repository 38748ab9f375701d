//! Tests the messages for a full disk, and `workbook clean`. The full disk is a small tmpfs in the
//! test's own mount namespace.

use std::fs;

use crate::test_env::{CommandOutput, TestEnv, WORKBOOK, run};

/// Runs `check` with a disk of `size` at `folder`, after `prepare` has run in there.
fn check_with(env: &TestEnv, folder: &str, size: &str, prepare: &str) -> CommandOutput {
    fs::create_dir_all(env.path(folder)).unwrap();
    let script = format!(
        r#"mount -t tmpfs -o size={size} none "$1"; (cd "$1"; {prepare}); exec "$0" check 1 --solution"#
    );
    let args = ["--map-root-user", "--mount", "sh", "-c", &script, WORKBOOK];
    run(env.command("unshare", &args).arg(env.path(folder)))
}

#[test]
fn a_server_with_no_room_is_reported_as_a_full_disk() {
    let outcome = check_with(&TestEnv::new(), "tmp", "8m", ":");
    outcome.assert_exit(
        2,
        &["no space left in", "The disk is full", "MB free. Set TMPDIR", "make clean"],
    );
    assert!(
        !outcome.stderr.contains("goroutine") && !outcome.stderr.contains(".go:"),
        "{}",
        outcome.stderr
    );
}

#[test]
fn a_verdict_is_printed_though_its_trace_cannot_be_saved() {
    let outcome = check_with(&TestEnv::new(), "state", "64k", "cat /dev/zero > filler 2>/dev/null");
    outcome.assert_exit(
        0,
        &["PASS", "cannot save the trace", "The disk is full", "state' has 0 MB free"],
    );
}

#[test]
fn doctor_shows_the_traces_and_clean_keeps_the_latest_of_each_exercise() {
    let env = TestEnv::new();
    let traces = env.path("state/traces");
    let [old, page, latest, only] = [
        "01-1700000001-00aa.jsonl",
        "01-1700000001-00aa.html",
        "01-1700000002-00bb.jsonl",
        "09-1700000001-00cc.jsonl",
    ];
    let users = ["01-for-my-report.html", "01-mine.jsonl"];
    for (age, name) in [(1, old), (1, page), (2, latest), (1, only), (1, users[0]), (1, users[1])] {
        host::files::replace(&traces.join(name), vec![0; 1 << 20]).unwrap();
        let time = std::time::UNIX_EPOCH + std::time::Duration::from_secs(age);
        fs::File::open(traces.join(name)).unwrap().set_modified(time).unwrap();
    }
    let hunt = host::output::OutputFolder::open(&env.path("state/hunts/09")).unwrap();
    let users_plan = hunt.write("plans/derived.toml", "").unwrap().with_file_name("mine.toml");
    fs::write(&users_plan, "").unwrap();
    drop(hunt);

    let workbook = |word| run(env.workbook(&[word]).env("CARGO_TARGET_DIR", env.path("target")));
    assert!(workbook("doctor").stdout.contains("Traces take 6 MB"));
    workbook("clean").assert_exit(0, &["Freed", "Traces take 4 MB"]);
    assert_eq!(
        host::files::entries(&traces).unwrap(),
        [latest, users[0], users[1], only].map(|it| traces.join(it))
    );
    assert_eq!(host::files::files_below(&env.path("state/hunts")).unwrap(), [users_plan]);
}
