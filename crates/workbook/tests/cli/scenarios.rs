//! Tests that `workbook hunt` carries out the steps of a scenario, which is a kuttl test case, as
//! kuttl and kubectl do.

use crate::test_env::{CommandOutput, TestEnv, kubectl, run};

const TEST_STEP: &str = "apiVersion: kuttl.dev/v1beta1\nkind: TestStep\n";
const SAMPLE: &str = include_str!("../../../hunt/tests/fixtures/yaml-1.1.yaml");
const SAMPLES: &str = "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: samples.test.example}
spec:
  group: test.example
  scope: Namespaced
  names: {kind: Sample, plural: samples}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
";

/// Hunts with a controller that only watches. Each scenario here is meant to fail in its last step.
fn hunt(files: &[(&str, &str)]) -> CommandOutput {
    hunt_in(&TestEnv::new(), files)
}

fn hunt_in(env: &TestEnv, files: &[(&str, &str)]) -> CommandOutput {
    for (name, text) in [("hunt.toml", "quiet = '200ms'\n")].iter().chain(files) {
        host::files::write(&env.path("case").join(name), text).unwrap();
    }
    let (case, out) = (env.path("case"), env.path("out"));
    let probe = format!("{} get pods --watch", kubectl());
    let mut command = env.workbook(&["hunt", "--probe", &probe]);
    run(command.arg(case).arg("--out").arg(out))
}

#[test]
fn steps_mean_what_they_do_to_kuttl_and_a_refusal_has_the_servers_message() {
    let commands = format!(
        r#"{TEST_STEP}commands:
- {{command: kubectl create -f by-kubectl.yaml --validate=false, namespaced: true}}
- script: |
    spec() {{ kubectl get sample -n $NAMESPACE $1 -o 'jsonpath={{.spec}}'; }}
    set -x; [ -n "$(spec sample)" ] && [ "$(spec sample)" = "$(spec by-kubectl)" ]
- command: kubectl create configmap plain
- command: kubectl get configmap plain --namespace default
- {{script: sleep 5; touch finished, timeout: 1, ignoreFailure: true}}
- command: test ! -e finished
- script: |
    set -ex
    # As in kind, a Node may register itself and no other, and tokens name the cluster's domain.
    register() {{
      printf "apiVersion: v1\nkind: Node\nmetadata: {{name: $1}}" |
        kubectl create --dry-run=server --validate=false -f - --as system:node:own --as-group system:nodes
    }}
    register own
    register other 2>&1 | grep 'is not allowed to modify node'
    kubectl get --raw /.well-known/openid-configuration | grep kubernetes.default.svc.cluster.local
"#
    );
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\ndata: {key: not base64}\n";
    hunt(&[
        ("crds/samples.yaml", SAMPLES),
        ("00-sample.yaml", SAMPLE),
        ("by-kubectl.yaml", &SAMPLE.replace("name: sample", "name: by-kubectl")),
        ("01-commands.yaml", &commands),
        ("02-secret.yaml", secret),
    ])
    .assert_exit(2, &["In step 2", "Secret s was refused", "illegal base64 data"]);
}

#[test]
fn ignore_failure_does_not_cover_a_missing_program() {
    let commands = "commands:\n- {command: no-such-program, ignoreFailure: true}\ncomands: []\n";
    hunt(&[("00-run.yaml", &format!("{TEST_STEP}{commands}"))])
        .assert_exit(2, &["cannot start no-such-program", "`comands` is ignored"]);
}

#[test]
fn a_step_looks_up_all_that_it_deletes_before_it_deletes_any() {
    let kept = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: kept}\n";
    let deletes = "delete:\n- {apiVersion: v1, kind: ConfigMap, name: kept}\n- {apiVersion: v1, kind: Unknown}\n";
    let env = TestEnv::new();
    hunt_in(
        &env,
        &[("00-create.yaml", kept), ("01-delete.yaml", &format!("{TEST_STEP}{deletes}"))],
    )
    .assert_exit(2, &["In step 1", "serves no Unknown"]);
    let trace = env.read("out/traces/no-fault.jsonl");
    assert!(
        trace.contains(r#""verb":"create""#) && !trace.contains(r#""verb":"delete""#),
        "{trace}"
    );
}
