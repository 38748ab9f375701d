//! Tests `workbook hunt` on a project with samples, and on controllers that need a port, start
//! badly or are tested with Chainsaw. Each controller is a shell script. `make test-hunt` has real
//! operators, with webhooks.

use std::fs;

use serde_json::{Value, json};

use crate::{
    hunting::{env_with_controller, hunt, shell, write_scenario_file},
    test_env::{TestEnv, kubectl, run},
};

const DEFINITION: &str = "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: signs.lab.example}
spec:
  group: lab.example
  names: {kind: Sign, plural: signs}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, required: [size], properties: {size: {type: integer, minimum: 1}}}
";

/// Creates a ConfigMap for each Sign. It has a bug: it never updates that.
const CONTROLLER: &str = r#"
k get signs --watch --output 'jsonpath={.metadata.name} {.metadata.uid} {.spec.size}{"\n"}' |
while read -r name uid size; do
    owner="{apiVersion: lab.example/v1, kind: Sign, name: $name, uid: $uid}"
    printf '%s\n' "apiVersion: v1" "kind: ConfigMap" "data: {size: '$size'}" \
        "metadata: {name: $name, ownerReferences: [$owner]}" | k create --validate=false -f -
done"#;

fn sign(name: &str, size: i32) -> String {
    format!(
        "apiVersion: lab.example/v1\nkind: Sign\nmetadata: {{name: {name}}}\nspec: {{size: {size}}}\n"
    )
}

fn env_with_project() -> TestEnv {
    let env = env_with_controller();
    fs::remove_dir_all(env.path("my case")).unwrap();
    env.script("controller", &format!("k() {{ {} \"$@\"; }}\n{CONTROLLER}", kubectl()));
    write_scenario_file(&env, "config/crd/bases/signs.yaml", DEFINITION);
    write_scenario_file(&env, "config/crd/kustomization.yaml", "resources: [bases/signs.yaml]");
    write_scenario_file(&env, "config/samples/exit.yaml", &sign("exit", 1));
    write_scenario_file(&env, "config/samples/tiny.yaml", &sign("tiny", 0));
    write_scenario_file(&env, "hunt.toml", "quiet = '1s'\npatience = '3s'\n");
    env
}

#[test]
fn samples_are_checked_with_no_fault_and_a_finding_is_shrunk_and_replayed() {
    let env = env_with_project();
    let results = hunt(&env, "--probe ./controller --faults 0 --json").assert_exit(1, &[]).json();
    let findings = results["findings"].as_array().unwrap();
    let mut codes = Vec::from_iter(findings.iter().map(|it| it["code"].as_str().unwrap()));
    codes.sort();
    assert_eq!(codes, ["child-not-restored", "edit-differs"], "{results}");
    let notes = results["observations"].to_string();
    assert!(
        notes.contains("tiny.yaml was not tested") && notes.contains("greater than or equal to 1"),
        "{notes}"
    );

    let finding = findings.iter().find(|it| it["code"] == "edit-differs").unwrap();
    let text = |field: &str| finding[field].as_str().unwrap();
    let difference = json!({ "object": "ConfigMap exit", "path": "data.size", "wanted": "\"2\"", "found": "\"1\"" });
    assert_eq!((text("kind"), &finding["differences"]), ("no-fault", &json!([difference])));
    assert_eq!(
        text("cause"),
        "Sign exit: (1) create it, (2) set spec.size to 2. There is no fault."
    );
    assert!(fs::read_to_string(text("page")).unwrap().contains("The controller changed nothing."));

    run(&mut shell(&env, text("replay"))).assert_exit(1, &["edit-differs"]);
    let fixed = env.read("controller").replace("k create", "k apply --server-side");
    env.script("controller", &fixed);
    run(&mut shell(&env, text("replay"))).assert_exit(0, &["PASS"]);
    env.assert_nothing_is_left();
}

#[test]
fn a_sample_that_stays_unready_is_named_with_its_reason() {
    let env = env_with_project();
    let status = "          status: {type: object, x-kubernetes-preserve-unknown-fields: true}\n";
    write_scenario_file(&env, "config/crd/bases/signs.yaml", &format!("{DEFINITION}{status}"));
    write_scenario_file(&env, "hunt.toml", "edits = 0\n");
    let waits = r#"k get signs --watch --output name | while read -r sign; do
        k patch "$sign" --type merge --patch '{"status": {"conditions": [{"type": "Ready", "status": "False", "reason": "NoWall"}]}}'
    done"#;
    env.script("controller", &format!("k() {{ {} \"$@\"; }}\n{waits}", kubectl()));
    hunt(&env, "--probe ./controller --faults 0")
        .assert_exit(0, &["Sign exit stays Ready=False (NoWall)"]);
}

#[test]
fn a_controller_that_never_becomes_ready_is_named_with_its_error() {
    let env = env_with_project();
    env.script("controller", "echo 'error: no licence file'; exec sleep 600");
    hunt(&env, "--probe ./controller").assert_exit(2, &["never became ready", "no licence file"]);
}

/// Like a controller's health endpoint, this listens on a fixed port and fails if that is taken.
const LISTENER: &str = r#"k proxy --port 18081 >/dev/null & sleep 0.5; kill -0 $! || exit 1"#;

#[test]
fn a_fixed_port_needs_no_setting_and_works_without_a_private_network_too() {
    for settings in ["", "network = 'host'"] {
        let env = env_with_controller();
        let script = env.read("controller");
        env.script("controller", &script.replace("\nk get c", &format!("\n{LISTENER}\nk get c")));
        write_scenario_file(&env, "hunt.toml", &format!("quiet = '1s'\n{settings}"));
        hunt(&env, "--probe ./controller --kinds restart").assert_exit(0, &["1 run, 1 fired"]);
        env.assert_nothing_is_left();
    }
}

#[test]
fn a_chainsaw_test_is_hunted_and_its_plan_loses_the_steps_that_do_not_matter() {
    let env = env_with_controller();
    ["00-order.yaml", "00-assert.yaml"]
        .iter()
        .for_each(|it| fs::remove_file(env.path("my case").join(it)).unwrap());
    let map = |metadata: Value| json!({ "resource": { "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata } });
    let step = |name: &str, expected: Value| json!({ "try": [{ "apply": map(json!({ "name": name })) }, { "assert": map(expected) }] });
    let steps = [
        step("unrelated", json!({ "name": "unrelated" })),
        step("order", json!({ "name": "order", "(length(labels))": 1 })),
    ];
    let test = json!({ "apiVersion": "chainsaw.kyverno.io/v1alpha1", "kind": "Test", "metadata": { "name": "a" }, "spec": { "steps": steps } });
    write_scenario_file(&env, "chainsaw-test.yaml", &test.to_string());
    let results = hunt(&env, "--probe ./controller --json").assert_exit(1, &[]).json();
    let finding = &results["findings"][0];
    assert_eq!(finding["code"], "extra-create", "{results}");
    assert!(
        finding["cause"].as_str().unwrap().starts_with("Only these steps are run: 2."),
        "{finding}"
    );
    let page = fs::read_to_string(finding["page"].as_str().unwrap()).unwrap();
    let (_, after) = page.split_once("The runs diverge here").unwrap();
    assert!(after.split("</tr>").nth(1).unwrap().contains("creates Secret receipt-*"), "{after}");
}

#[test]
fn a_hunt_stops_if_its_first_plans_cannot_be_judged() {
    let env = env_with_controller();
    // After the survey and the three reference runs, it does nothing but watch.
    let give_up = "for n in 1 2 3 4 none; do ! mkdir run-$n 2>/dev/null || break; done\n\
        [ $n != none ] || { k get configmaps --all-namespaces --watch; exit; }";
    env.script(
        "controller",
        &env.read("controller").replace("\nk get c", &format!("\n{give_up}\nk get c")),
    );
    write_scenario_file(
        &env,
        "hunt.toml",
        "quiet = '500ms'\npatience = '3s'\nkinds = ['kill', 'lose-reply', 'refuse', 'rival-edit']",
    );
    let results = hunt(&env, "--probe ./controller --jobs 4 --json").assert_exit(3, &[]).json();
    assert_eq!(results["ending"], "not-judged", "{results}");
    assert!(results["plans"]["run"].as_u64() < results["plans"]["selected"].as_u64(), "{results}");
    assert!(
        results["observations"].to_string().contains("failed before the fault fired"),
        "{results}"
    );
}

#[test]
fn plans_for_like_objects_and_for_a_repeated_write_are_run_once() {
    let derived = |copies: u32, updates: u32| {
        let env = env_with_controller();
        let create = format!(
            "for n in $(seq {copies}); do k create configmap copy-$n --from-literal=a=b$n --validate=false; done
            for n in $(seq {updates}); do k patch configmap copy-1 --patch \"data: {{a: c$n}}\"; done"
        );
        env.script(
            "controller",
            &env.read("controller").replace("    echo '{", &format!("    {create}\n    echo '{{")),
        );
        write_scenario_file(
            &env,
            "hunt.toml",
            "quiet = '1s'\nkinds = ['kill', 'refuse', 'lose-reply']",
        );
        hunt(&env, "--probe ./controller --budget 1s --json").json()["plans"]["derived"].clone()
    };
    let (none, few, many) = (derived(0, 0), derived(2, 10), derived(6, 13));
    assert!(none.as_u64() < few.as_u64() && few == many, "{none} {few} {many}");
}
