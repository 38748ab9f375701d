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
    Scenario::open(folder.path()).err().map(|error| format!("{error:#}")).unwrap_or_default()
}

#[test]
fn all_that_is_not_supported_is_named_at_once() {
    let step = kuttl("TestStep", "kubeconfig: other\ncommands:\n- command: x\n  background: true");
    let assert = kuttl("TestAssert", "assertAll: [{celExpr: x}]\ncollectors: [{type: pod}]");
    let said = refusal(&[
        ("00-step.yaml", &step),
        ("00-assert.yaml", &assert),
        ("01-url.yaml", &kuttl("TestStep", "apply: [https://example.org/a.yaml]")),
        ("02-typo.yaml", &kuttl("TestStep", "comands: []")),
        ("03-file.yaml", &kuttl("TestFile", "")),
        ("04-a.gotmpl.yaml", OBJECT),
        ("05-short.yml", OBJECT),
        ("06-untyped.yaml", "metadata: {name: a}"),
        ("07-broken.yaml", "a: [1"),
        ("08-name.yaml", &OBJECT.replace("name: a", "name:a")),
        ("chainsaw-test.yaml", OBJECT),
    ]);
    let named = "00-step.yaml: `kubeconfig`|`background`|00-assert.yaml: `collectors`|`assertAll`|no URL|comands|\
        TestFile|templates|05-short.yml|06-untyped.yaml: document 1|07-broken.yaml|not a map|chainsaw-test.yaml";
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
fn a_webhook_gets_a_message_wherever_it_is() {
    let admits = "apiVersion: admissionregistration.k8s.io/v1\nkind: MutatingWebhookConfiguration\nmetadata: {name: w}";
    let converts = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n\
        metadata: {name: a.b}\nspec: {conversion: {strategy: Webhook}}";
    for file in [("01-hook.yaml", admits), ("crds/a.yaml", converts)] {
        assert!(refusal(&[("00-a.yaml", OBJECT), file]).contains("cannot serve webhooks"));
    }
}

#[test]
fn a_suite_is_told_from_a_case() {
    let said = refusal(&[("scale/00-a.yaml", OBJECT), ("upgrade/00-a.yaml", OBJECT)]);
    assert!(said.ends_with("Name one of its folders: scale, upgrade."), "{said}");
}
