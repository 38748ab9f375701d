//! A test case means what it means to kuttl.

use std::time::Duration;

use serde_json::json;

use crate::scenario::{Scenario, Step, Workload};

fn pod(name: &str) -> String {
    format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: {name}}}\n")
}

fn kuttl(kind: &str, rest: &str) -> String {
    format!("apiVersion: kuttl.dev/v1beta1\nkind: {kind}\n{rest}\n---\n")
}

fn open(files: &[(&str, String)]) -> Scenario {
    let folder = tempfile::tempdir().unwrap();
    for (file, text) in files {
        host::files::write(&folder.path().join(file), text).unwrap();
    }
    futures::executor::block_on(Scenario::open(
        folder.path(),
        &host::tools::Tools::from_env().unwrap(),
    ))
    .unwrap()
}

fn applied(step: &Step) -> Vec<&str> {
    step.applied().map(lab::name_of).collect()
}

#[track_caller]
fn assert_notes(scenario: &Scenario, expected: &[&str]) {
    let notes = &scenario.notes;
    assert_eq!(notes.len(), expected.len(), "{notes:#?}");
    assert!(notes.iter().zip(expected).all(|(note, start)| note.starts_with(start)), "{notes:#?}");
}

#[test]
fn a_step_is_put_together_as_kuttl_does_it() {
    let Scenario { workload: Workload { steps }, .. } = open(&[
        ("10-last.yaml", kuttl("TestStep", "apply: [named.yaml]") + &pod("inline")),
        ("named.yaml", pod("named")),
        ("2-folder/a.yaml", pod("applied")),
        ("2-folder/assert.yaml", pod("wanted")),
        ("2-folder/02-Errors-more.yaml", pod("unwanted")),
    ]);
    assert_eq!(
        Vec::from_iter(steps.iter().map(applied)),
        [vec!["applied"], vec!["inline", "named"]]
    );
    let expected = steps[0].expectations.iter().map(|it| (lab::name_of(&it.object), it.must_match));
    assert_eq!(Vec::from_iter(expected), [("unwanted", false), ("wanted", true)]);
}

#[test]
fn named_files_are_applied_before_later_files_and_override_them() {
    let scenario = open(&[
        ("0-a.yaml", pod("before")),
        ("0-b.yaml", kuttl("TestStep", "apply: [named.yaml]")),
        ("0-c.yaml", pod("after")),
        ("0-d.yaml", pod("named") + "spec: {hostname: later}"),
        ("named.yaml", pod("named") + "spec: {hostname: named}"),
    ]);
    assert_eq!(
        applied(&scenario.workload.steps[0]),
        ["before", "named", "after", "named", "named"]
    );
    assert_eq!(scenario.workload.manifest(1, "Pod", "named").unwrap()["spec"]["hostname"], "named");
}

#[test]
fn only_the_last_test_assert_counts() {
    let scenario = open(&[
        ("0-assert-a.yaml", kuttl("TestAssert", "timeout: 5\ncommands: [command: a]") + &pod("a")),
        ("0-assert-b.yaml", kuttl("TestAssert", "commands: [command: b]")),
    ]);
    let step = &scenario.workload.steps[0];
    assert_eq!(Vec::from_iter(step.checks.iter().map(|it| &it.command)), ["b"]);
    assert_eq!((step.timeout, step.expectations.len()), (None, 1));
    assert_notes(&scenario, &["0-assert-a.yaml: as in kuttl, a TestAssert is ignored"]);
}

#[test]
fn only_the_word_after_the_first_number_says_what_a_file_is_for() {
    let scenario = open(&[("01-02-assert.yaml", pod("a")), ("01-folder/b", pod("b"))]);
    assert_eq!(applied(&scenario.workload.steps[0]), ["a", "b"]);
    assert_notes(&scenario, &["01-02-assert.yaml: as in kuttl, its objects are applied"]);
}

#[test]
fn yml_and_json_files_are_read_only_when_named_one_by_one() {
    let json = |name| json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": name } });
    let scenario = open(&[
        ("0-step.yaml", kuttl("TestStep", "apply: [files, one.yml, two.json]")),
        ("1-skipped.yml", pod("skipped")),
        ("files/a.yaml", pod("a")),
        ("files/b.yml", pod("b")),
        ("files/c.json", json("c").to_string()),
        ("one.yml", pod("one")),
        ("two.json", format!("{:#}", json("two")).replace("  ", "\t")),
    ]);
    assert_eq!(Vec::from_iter(scenario.workload.steps.iter().map(applied)), [["a", "one", "two"]]);
    assert_notes(&scenario, &["1-skipped.yml", "files/b.yml", "files/c.json"]);
}

#[test]
fn unknown_fields_and_collectors_are_ignored_with_a_note() {
    let step = "comands: []\ncontext: ''\ncommands: [{command: a, shell: b, timeout: 90}]\n\
        delete: [{apiVersion: v1, kind: Pod, name: a, uid: u}]";
    let assert =
        "collectors: [type: pod]\ncommands: [{command: a, ignoreFailure: true, timeout: 1}]";
    let scenario = open(&[
        ("0-a.yaml", kuttl("TestStep", step)),
        ("0-assert.yaml", kuttl("TestAssert", assert)),
    ]);
    assert!(!scenario.workload.steps[0].checks[0].ignore_failure);
    assert_eq!(scenario.workload.steps[0].stated_time(), Duration::from_secs(90));
    assert_notes(
        &scenario,
        &[
            "0-a.yaml: delete[0]: as in kuttl, `uid` is ignored",
            "0-a.yaml: commands[0]: as in kuttl, `shell` is ignored",
            "0-a.yaml: as in kuttl, `comands` is ignored",
            "0-assert.yaml: `collectors` only gather logs",
            "0-assert.yaml: commands[0]: as in kuttl, `ignoreFailure` is ignored",
            "0-assert.yaml: commands[0]: as in kuttl, `timeout` is ignored",
        ],
    );
}

/// cargo sets `CARGO_PKG_NAME` for a test.
#[test]
fn the_users_variables_are_expanded_in_a_path() {
    let scenario = open(&[
        ("0-step.yaml", kuttl("TestStep", "apply: [$CARGO_PKG_NAME/a$NOT_SET_ANYWHERE.yaml]")),
        ("hunt/a.yaml", pod("a")),
    ]);
    assert_eq!(applied(&scenario.workload.steps[0]), ["a"]);
}
