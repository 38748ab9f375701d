use serde_json::{Value, json};

use super::{action::Edit, *};

fn definition(kind: &str, spec: Value) -> Value {
    let schema = json!({ "openAPIV3Schema": { "properties": { "spec": spec } } });
    let versions = json!([{ "name": "v1", "served": true, "schema": schema }]);
    json!({ "spec": { "group": "lab.example", "names": { "kind": kind }, "versions": versions } })
}

fn object(api_version: &str, kind: &str, name: &str, rest: &str) -> String {
    format!("---\napiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: {name}}}\n{rest}\n")
}

fn read_files(spec: Value, files: &[(&str, String)]) -> (Vec<Sample>, Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        host::files::write(&folder.path().join("samples").join(name), text).unwrap();
    }
    let definitions = ["Topic", "Broker"].map(|kind| definition(kind, spec.clone()));
    read(&["samples".into()], folder.path(), &definitions).unwrap()
}

fn sample(schema: Value, spec: &str) -> Sample {
    let file = object("lab.example/v1", "Topic", "a", &format!("spec: {spec}"));
    read_files(schema, &[("a.yaml", file)]).0.remove(0)
}

fn edits(properties: Value, required: &[&str], spec: &str) -> Vec<String> {
    let schema = json!({ "type": "object", "properties": properties, "required": required });
    let edits = edits_of(&[&sample(schema, spec)], 30).remove(0).into_iter();
    edits.map(|it| SampleAction::Edit(it).to_string()).collect()
}

#[test]
fn a_sample_gets_what_it_mentions_and_the_objects_that_belong_to_no_other() {
    let custom =
        |kind, name, spec: &str| object("lab.example/v1", kind, name, &format!("spec: {spec}"));
    let (samples, notes) = read_files(
        json!({}),
        &[
            ("broker.yaml", custom("Broker", "main", "{}") + &object("v1", "ConfigMap", "own", "")),
            ("more/topic.yaml", custom("Topic", "news, namespace: default", "{broker: main}")),
            ("secret.yaml", object("v1", "Secret", "common", "")),
            ("kustomization.yaml", "resources: [broker.yaml]".into()),
            ("issuer.yaml", object("cert-manager.io/v1", "Issuer", "unknown", "")),
            ("template.yaml", "{{ if .Values }}: [".into()),
        ],
    );
    let needs = |it: &Sample| Vec::from_iter(it.prerequisites.iter().map(lab::name_of)).join(" ");
    assert_eq!(Vec::from_iter(samples.iter().map(needs)), ["own common", "common main"]);
    assert_eq!(samples[1].id.file, "samples/more/topic.yaml");
    assert_eq!(samples[1].manifest["metadata"], json!({ "name": "news" }));
    assert!(notes[0].starts_with("samples/template.yaml was left out: line 1"), "{notes:?}");
    assert!(notes[1].contains("no CRD serves it in cert-manager.io/v1") && notes.len() == 2);
}

#[test]
fn an_edit_keeps_to_the_schema() {
    let string = json!({ "type": "string" });
    let properties = json!({
        "image": string, "mode": { "type": "string", "enum": ["Fast", "Safe"] }, "policy": string,
        "code": { "type": "string", "pattern": "^[a-z]+$" }, "size": { "x-kubernetes-int-or-string": true },
        "replicas": { "type": "integer", "maximum": 3 },
    });
    let required = ["code", "image", "mode", "policy", "replicas", "size"];
    let spec = "{image: 'web:1.9', mode: Fast, policy: Always, code: abc, replicas: 3, size: 10Gi}";
    let mut found = edits(properties, &required, spec);
    found.sort();
    let expected =
        [r#"image to "web:1.10""#, r#"mode to "Safe""#, "replicas to 2", r#"size to "11Gi""#];
    assert_eq!(found, expected.map(|it| format!("set spec.{it}")));
}

#[test]
fn the_samples_own_fields_come_first_and_a_pause_is_never_set() {
    let flag = json!({ "type": "boolean" });
    let properties = json!({
        "debug": flag, "paused": flag, "ports": { "type": "array", "items": { "type": "integer" } },
        "labels": { "type": "object", "additionalProperties": { "type": "string" } },
        "tls": { "type": "object", "required": ["secret", "key"], "properties": { "verify": flag } },
    });
    assert_eq!(
        edits(properties, &[], "{ports: [80, 443]}"),
        [
            "set spec.ports[0] to 81",
            "remove spec.ports",
            "remove spec.ports[1]",
            "set spec.debug to true",
            r#"set spec.labels.lab.example/edited to "edited""#,
        ]
    );
}

#[test]
fn changing_back_removes_what_the_edit_added() {
    let sample = sample(json!({}), "{size: 1}");
    let edit =
        Edit { path: ["spec", "tls", "on"].map(String::from).into(), value: Some(json!(true)) };
    let actions = [SampleAction::Create {}, SampleAction::Edit(edit), SampleAction::Revert {}];
    let steps =
        Vec::from_iter((1..).zip(actions).map(|(step, action)| SampleStep { step, action }));
    let workload = sample.workload(&steps).unwrap();
    let spec_after = |phase| workload.manifest(phase, "Topic", "a").unwrap()["spec"].clone();
    assert_eq!(spec_after(2), json!({ "size": 1, "tls": { "on": true } }));
    assert_eq!(spec_after(3), json!({ "size": 1 }));
    for impossible in [&steps[1..], &[steps[0].clone(), steps[2].clone()]] {
        assert!(sample.workload(impossible).err().unwrap().to_string().contains("cannot follow"));
    }
}

#[test]
fn prerequisites_follow_what_they_need_and_may_share_the_samples_name() {
    let custom = |kind, spec| object("lab.example/v1", kind, "example", spec);
    let support = object("v1", "Pod", "user", "spec: {serviceAccountName: account}")
        + &object("v1", "ServiceAccount", "account", "")
        + &object("v1", "ConfigMap", "last", "");
    let (samples, _) = read_files(
        json!({}),
        &[
            ("broker.yaml", custom("Broker", "spec: {title: example}")),
            ("support.yaml", support),
            ("topic.yaml", custom("Topic", "spec: {brokerRef: {name: example}}")),
        ],
    );
    let needs = |it: &Sample| Vec::from_iter(it.prerequisites.iter().map(lab::name_of)).join(" ");
    let needed = Vec::from_iter(samples.iter().map(needs));
    assert_eq!(needed, ["account user last", "account user last example"]);
}

#[test]
fn samples_with_one_name_take_turns_in_the_survey_unless_they_share_a_file() {
    let topic = |size| object("lab.example/v1", "Topic", "a", &format!("spec: {{size: {size}}}"));
    let (samples, notes) =
        read_files(json!({}), &[("a.yaml", topic(1) + &topic(2)), ("b.yaml", topic(3))]);
    let steps = survey(&samples).steps;
    let sizes = steps.iter().flat_map(|it| it.applied()).map(|it| &it["spec"]["size"]);
    assert_eq!((steps.len(), json!(Vec::from_iter(sizes))), (4, json!([1, 3])));
    assert!(notes[0].contains("a second Topic a was left out"), "{notes:?}");
}

#[test]
fn a_secret_in_a_map_or_a_variable_is_not_edited_and_the_largest_integer_is() {
    let string = json!({ "type": "string" });
    let variable =
        json!({ "type": "object", "required": ["value"], "properties": { "value": string } });
    let properties = json!({
        "login": { "type": "object", "additionalProperties": string },
        "env": { "type": "array", "items": variable }, "limit": { "type": "integer" },
    });
    let spec = "{login: {password: hunter2}, env: [{name: DB_PASSWORD, value: hunter2}], limit: 9223372036854775807}";
    assert_eq!(
        edits(properties, &["login", "env", "limit"], spec),
        [
            "set spec.limit to 9223372036854775806",
            r#"set spec.login.lab.example/edited to "edited""#
        ]
    );
}
