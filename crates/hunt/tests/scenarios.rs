//! Scenarios as people have them. None of this needs a cluster.

use hunt::Scenario;

const OBJECT: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n";

fn kuttl(kind: &str, rest: &str) -> String {
    format!("apiVersion: kuttl.dev/v1beta1\nkind: {kind}\n{rest}\n")
}

/// The reason for a refusal, or the empty string.
fn refusal(files: &[(&str, &str)]) -> String {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        host::files::write(&folder.path().join(name), text).unwrap();
    }
    futures::executor::block_on(Scenario::open(
        folder.path(),
        &host::tools::Tools::from_env().unwrap(),
    ))
    .err()
    .map(|error| format!("{error:#}"))
    .unwrap_or_default()
}

#[test]
fn all_that_is_not_supported_is_named_at_once() {
    let step = kuttl("TestStep", "kubeconfig: other\ncommands:\n- command: x\n  background: true");
    let assert = kuttl("TestAssert", "assertAll: [{celExpr: x}]");
    let said = refusal(&[
        ("00-step.yaml", &step),
        ("00-assert.yaml", &assert),
        ("01-url.yaml", &kuttl("TestStep", "apply: [https://example.org/a.yaml]")),
        ("02-folder/a.gotmpl.yaml", OBJECT),
        ("03-file.yaml", &kuttl("TestFile", "")),
        ("04-a.gotmpl.yaml", OBJECT),
        ("05-folder/short.yml", OBJECT),
        ("05-folder/inner/a.yaml", OBJECT),
        ("06-untyped.yaml", "metadata: {name: a}"),
        ("07-broken.yaml", "a: [1"),
        ("08-name.yaml", &OBJECT.replace("name: a", "name:a")),
    ]);
    let named = "00-step.yaml: `kubeconfig`|commands[0]: `background`|00-assert.yaml: `assertAll`|not fetch URLs|\
        02-folder/a.gotmpl.yaml: templates|TestFile|04-a.gotmpl.yaml: templates|05-folder/short.yml|\
        05-folder/inner|06-untyped.yaml: document 1|07-broken.yaml: line 1, column 4|not a map";
    named.split('|').for_each(|words| assert!(said.contains(words), "no {words:?} in {said}"));
}

#[test]
fn what_kuttl_takes_is_taken() {
    let step = kuttl(
        "TestStep",
        "timeout: 60\nunitTest: true\ndelete:\napply: [files/a.yaml]\ncommands:\n- script: cat 09-data.yml\n  background: false",
    );
    let saved_on_windows =
        format!("\u{feff}---\n{OBJECT}---\n# nothing\n---\n{OBJECT}").replace('\n', "\r\n");
    let files = [
        ("0-step.yaml", &*step),
        ("files/a.yaml", OBJECT),
        ("09-data.yml", OBJECT),
        ("1-assert-more.yaml", &saved_on_windows),
        ("1-assert-more.yaml~", "{"),
        ("._1-assert.yaml", "\0"),
        ("2-folder/a.yaml", OBJECT),
        ("README.md", "{"),
    ];
    assert_eq!(refusal(&files), "");
}

#[test]
fn a_project_that_lacks_a_part_is_told_which() {
    let definition = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: a.b}";
    let webhook = "apiVersion: admissionregistration.k8s.io/v1\nkind: MutatingWebhookConfiguration";
    for (files, expected) in [
        (&[("config/crd/bases/a.yaml", definition)][..], "it has no config/samples"),
        (&[("samples/a.yaml", OBJECT)], "no CRD in config/crd or crds"),
        (
            &[("crds/a.yaml", definition), ("samples/a.yaml", OBJECT)],
            "samples has no object of a type",
        ),
        (&[("crds/a.yaml", definition), ("hunt.toml", "samples = ['examples']")], "there is no"),
        (&[("crds/a.yaml", webhook), ("samples/a.yaml", OBJECT)], "in webhooks/"),
    ] {
        assert!(refusal(files).contains(expected), "{}", refusal(files));
    }
}

#[test]
fn a_suite_is_told_from_a_case() {
    let said = refusal(&[("scale/00-a.yaml", OBJECT), ("upgrade/00-a.yaml", OBJECT)]);
    assert!(said.ends_with("Name one of its folders: scale, upgrade."), "{said}");
}

#[test]
fn a_test_step_or_a_test_assert_is_refused_where_kuttl_fails_on_it() {
    let (step, assert) = (kuttl("TestStep", "assert: [more.yaml]"), kuttl("TestAssert", ""));
    for (files, expected) in [
        (&[("0-a.yaml", &*step), ("0-b.yaml", &step), ("more.yaml", OBJECT)][..], "only one"),
        (&[("0-a.yaml", &step), ("more.yaml", &assert)], "more.yaml: a TestAssert belongs in"),
        (&[("0-errors.yaml", &assert)], "a TestAssert belongs in 00-assert.yaml"),
        (&[("0-assert.yaml", &step)], "a TestStep belongs in"),
    ] {
        assert!(refusal(files).contains(expected), "{}", refusal(files));
    }
}

/// cargo sets `CARGO_PKG_NAME` for a test.
#[test]
fn a_variable_of_the_users_is_never_replaced_by_nothing() {
    for field in ["command", "script"] {
        let step = |name| kuttl("TestStep", &format!("commands: [{field}: echo $HOME ${name}]"));
        let uses_it = ("0-a.yaml", &*step("CARGO_PKG_NAME"));
        assert!(refusal(&[uses_it]).ends_with(r#"add: CARGO_PKG_NAME = "$CARGO_PKG_NAME""#));
        assert_eq!(
            refusal(&[uses_it, ("hunt.toml", "env.CARGO_PKG_NAME = '$CARGO_PKG_NAME'")]),
            ""
        );
        assert_eq!(refusal(&[("0-a.yaml", &step("NOT_SET_ANYWHERE"))]), "");
    }
}

#[test]
fn a_mistake_in_a_test_step_is_named_without_its_value() {
    for (fields, expected) in [
        ("commands: [login hunter2]", "`commands` must be a list of maps"),
        ("commands: [{command: a, timeout: hunter2}]", "commands[0]: `timeout` must be a whole"),
        ("commands: [command: login 'hunter2]", "commands[0]: a quote is not closed"),
        ("apply: ['https://me:hunter2@example.org']", "not fetch URLs"),
        ("delete: [name: hunter2]", "delete[0]: it needs `apiVersion` and `kind`"),
    ] {
        let said = refusal(&[("0-a.yaml", &kuttl("TestStep", fields))]);
        assert!(said.contains(expected) && !said.contains("hunter2"), "{said}");
    }
}

#[test]
fn long_files_are_read() {
    let lines = |count, line: fn(usize) -> String| String::from_iter((0..count).map(line));
    let property = |n| format!("  p{n}:\n    type: string\n");
    for text in [
        format!("{OBJECT}data:\n{}  a: b\n", "  # a comment\n".repeat(200)),
        format!("{OBJECT}list:\n-\n{}  a: b\n", "  # a comment\n".repeat(200)),
        format!("{OBJECT}properties:\n{}", lines(120_000, property)),
        format!("{OBJECT}---\n").repeat(1100),
        format!("{OBJECT}data:\n  a: &a b\n{}", lines(120, |n| format!("  k{n}: *a\n"))),
    ] {
        assert_eq!(refusal(&[("0-a.yaml", &text)]), "");
    }
    assert!(refusal(&[("0-a.yaml", &"#".repeat(17 << 20))]).contains("larger than 16 MB"));
}
