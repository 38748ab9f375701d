//! How a Chainsaw test becomes a hunt's steps, and what is refused.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use crate::{
    scenario::{Action, Scenario, Step, operation::TestNamespace},
    secrets::Secrets,
};

const APPLY: &str = "apply: {resource: {apiVersion: v1, kind: Pod, metadata: {name: a}}}";
const ASSERT: &str = "assert: {resource: {apiVersion: v1, kind: Pod}}";

fn document(kind: &str, spec: &str) -> String {
    format!(
        "apiVersion: chainsaw.kyverno.io/v1alpha1\nkind: {kind}\nspec:\n  {}\n",
        spec.replace('\n', "\n  ")
    )
}

/// Opens a test with this `spec`. The paths of the other `files` are from its folder.
fn open(spec: &str, files: &[(&str, &str)]) -> Result<Scenario> {
    let root = tempfile::tempdir()?;
    let folder = root.path().join("suite/a [test]");
    host::files::write(&folder.join("chainsaw-test.yaml"), &document("Test", spec))?;
    for (file, text) in files {
        host::files::write(&folder.join(file), text)?;
    }
    futures::executor::block_on(Scenario::open(&folder, &host::tools::Tools::from_env().unwrap()))
}

fn steps(spec: &str) -> Vec<Step> {
    open(spec, &[]).unwrap().workload.steps
}

#[test]
fn a_step_is_cut_where_an_action_follows_an_assert() {
    let steps = steps(&format!(
        "steps:\n- {{name: first, try: [{APPLY}, {APPLY}, {ASSERT}, {APPLY}]}}\n\
         - try: [{ASSERT}, {ASSERT}]\n- {{try: [{APPLY}, {ASSERT}], finally: [script: {{content: a}}]}}"
    ));
    let shapes = steps
        .iter()
        .map(|it| format!("{} {} {}", it.title(), it.actions.len(), it.assertions.len()));
    assert_eq!(
        Vec::from_iter(shapes),
        [
            "step 1 (first) 2 1",
            "step 2 (first, try[3]) 1 2",
            "step 3 (steps[2]) 1 1",
            "step 4 (steps[2], finally[0]) 1 0"
        ]
    );
}

#[test]
fn the_nearest_timeout_counts_and_a_step_gets_its_longest() {
    let own = ASSERT.replace("{resource", "{timeout: 1m30s, resource");
    let spec = format!(
        "steps:\n- try: [{APPLY}, {ASSERT}]\n- {{timeouts: {{assert: 7s}}, try: [{APPLY}, {ASSERT}]}}\n\
         - try: [{APPLY}, {own}, {ASSERT}]"
    );
    let configuration = document("Configuration", "timeouts: {assert: 5s}");
    let seconds = |files: &[_]| {
        let steps = open(&spec, files).unwrap().workload.steps;
        Vec::from_iter(steps.iter().map(|it| it.timeout.as_ref().map(Duration::as_secs)))
    };
    assert_eq!(seconds(&[("../../.chainsaw.yaml", &configuration)]), [Some(5), Some(7), Some(90)]);
    let outside_the_repository = [("../../.chainsaw.yaml", &*configuration), ("../.git", "")];
    assert_eq!(seconds(&outside_the_repository), [None, Some(7), Some(90)]);
}

#[test]
fn what_needs_no_run_is_evaluated_at_once() {
    let pod = |label| APPLY.replace("name: a", &format!("name: ($name), labels: {{a: {label}}}"));
    let steps = steps(&format!(
        "bindings: [{{name: name, value: web}}, {{name: out, value: old}}]\nsteps:\n- try:\n  - {}\n  - {}\n  \
         - script: {{content: a, outputs: [{{name: out, value: ($stdout)}}]}}\n  - {}",
        pod("($out)"),
        pod("($namespace)"),
        pod("($out)"),
    ));
    let labels = steps[0].applied().map(|it| it["metadata"].clone());
    let wanted =
        ["old", "($namespace)", "($out)"].map(|a| json!({ "name": "web", "labels": { "a": a } }));
    assert_eq!(Vec::from_iter(labels), wanted);
    let is_plain = steps[0].actions.iter().map(|it| matches!(it, Action::Apply(_)));
    assert_eq!(Vec::from_iter(is_plain), [true, false, false, false]);
}

#[test]
fn a_named_namespace_is_the_runs_own_unless_the_test_depends_on_its_name() {
    let is_alias = |name: &str, operation: &str, files: &[_]| {
        let spec = format!("namespace: {name}\nsteps: [try: [{operation}, {ASSERT}]]");
        let scenario = open(&spec, files).unwrap();
        let namespace = &scenario.workload.steps[0].assertions[0].source.namespace;
        let is_alias = *namespace == TestNamespace::Alias(name.into());
        assert_eq!(scenario.notes.is_empty(), is_alias);
        is_alias
    };
    let script = "script: {content: ./check.sh}";
    assert!(is_alias("shop", &APPLY.replace("name: a", "name: shop-a, namespace: shop"), &[]));
    assert!(is_alias("shop", script, &[("check.sh", "kubectl -n $NAMESPACE")]));
    assert!(!is_alias("shop", script, &[("check.sh", "kubectl -n shop")]));
    assert!(!is_alias("shop", &APPLY.replace("name: a", "name: a.shop.svc"), &[]));
    assert!(!is_alias("shop", "delete: {ref: {apiVersion: v1, kind: Namespace, name: shop}}", &[]));
    assert!(!is_alias("default", script, &[]));
}

/// cargo sets `CARGO_PKG_NAME` for a test.
#[test]
fn all_that_is_not_supported_is_named_at_once_and_without_its_value() {
    let cases = [
        ("proxy: {name: hunter2}", ": `proxy` is not supported"),
        ("hunter: {}", ": `hunter` is not a field"),
        ("{sleep: {duration: 1s}, script: {content: a}}", ": it must have exactly one"),
        ("sleep: {duration: hunter2}", ".sleep: `duration` must be a time"),
        ("apply: {file: 'https://me:hunter2@example.org'}", ".apply: a hunt does not fetch URLs"),
        ("apply: {file: hunter2.yaml}", ".apply: no file matches"),
        ("apply: {file: ($hunter2)}", ".apply: an expression in `file`"),
        ("apply: {file: broken.yaml}", ".apply (broken.yaml): line 1"),
        ("apply: {dryRun: true}", ".apply: `dryRun`"),
        ("create: {resource: {data: hunter2}}", ".create: an object needs"),
        ("patch: {subresource: hunter2}", ".patch: a `subresource` other"),
        (
            "delete: {ref: {apiVersion: a/v1, kind: CustomResourceDefinition}}",
            ".delete: a hunt cannot",
        ),
        ("assert: {cluster: hunter2}", ".assert: `cluster`"),
        ("assert: {resource: {(cel;'hunter2'): 1}}", ".assert: CEL is not"),
        ("assert: {resource: {a: (random('hunter2'))}}", ".assert: the function `random`"),
        ("assert: {resource: {a: ('hunter2' + b)}}", ".assert: an expression is not valid"),
        ("assert: {resource: {a: hunter2->b}}", ".assert: Chainsaw fails on a value"),
        ("error: {resource: {($client): 1}}", ".error: the binding `$client`"),
        ("error: {resource: {a: (env('CARGO_PKG_NAME'))}}", ".error: it uses $CARGO_PKG_NAME"),
        ("error: {resource: {a: (env('HOME'))}}", ".error: `env()` cannot read $HOME"),
        ("script: {content: hunter2 $CARGO_PKG_NAME}", ".script: it uses $CARGO_PKG_NAME"),
        ("command: {entrypoint: a, args: hunter2}", ".command: `args` must be a list"),
        ("wait: {apiVersion: v1, kind: Pod}", ".wait: `for` needs"),
    ];
    let operations = String::from_iter(cases.iter().map(|it| format!("\n  - {}", it.0)));
    let spec = format!("scenarios: [{{}}]\ncompiler: cel\nsteps:\n- try:{operations}");
    let said = format!("{:#}", open(&spec, &[("broken.yaml", "a: [hunter2")]).err().unwrap());
    let located = cases.iter().enumerate().map(|(i, it)| format!("spec.steps[0].try[{i}]{}", it.1));
    for words in located.chain(["spec: `scenarios`".into(), "spec: `compiler`".into()]) {
        assert!(said.contains(&format!("chainsaw-test.yaml: {words}")), "no {words:?} in {said}");
    }
    assert!(!said.contains("hunter2"), "{said}");
}

#[test]
fn what_is_not_run_gets_one_note() {
    let step = format!("- {{try: [{APPLY}], catch: [events: {{}}], finally: [podLogs: {{}}]}}");
    let notes = open(&format!("steps:\n{step}\n{step}"), &[]).unwrap().notes;
    assert_eq!(notes.len(), 2, "{notes:?}");
    assert!(notes[0].contains("steps[0].finally[0].podLogs only gathers logs"), "{notes:?}");
    assert!(notes[1].contains("steps[0].catch runs only") && notes[1].ends_with("1 more."));
}

#[test]
fn files_saved_on_windows_and_macos_are_read() {
    let pod =
        "\u{feff}---\r\napiVersion: v1\r\nkind: Pod\r\nmetadata: {name: a}\r\n---\r\n# none\r\n";
    let test = document("Test", "steps: [try: [apply: {file: '*pod.yaml'}]]");
    let test = format!("\u{feff}---\n{test}---\n").replace('\n', "\r\n");
    let files = [("chainsaw-test.yaml", &*test), ("pod.yaml", pod), ("._pod.yaml", "\0")];
    assert_eq!(open("", &files).unwrap().workload.steps[0].applied().count(), 1);
}

#[test]
fn the_secrets_of_every_operation_are_known_before_a_run() {
    let secret = |value| {
        format!(
            "{{resource: {{apiVersion: v1, kind: Secret, metadata: {{}}, stringData: {{k: {value}}}}}}}"
        )
    };
    let spec = format!(
        "bindings: [{{name: bound, value: first-one}}]\nsteps:\n- try:\n  - patch: {}\n  - assert: {}\n  \
         - command: {{entrypoint: login, args: [--password, third-one]}}",
        secret("($bound)"),
        secret("second-one"),
    );
    let secrets = Secrets::default();
    secrets.add_scenario(&open(&spec, &[]).unwrap());
    let redacted = secrets.redactor().text("first-one second-one third-one");
    assert!(!redacted.contains("-one"), "{redacted}");
}
