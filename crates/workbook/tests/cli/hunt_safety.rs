//! What a hunt keeps out of its results, and what it keeps one run from doing to the next.

use std::fs;

use crate::{
    desk::{Desk, run},
    hunting::{hunt, office, shell, write},
};

/// Adds `line` to what the controller does for each order.
fn also_do(desk: &Desk, line: &str) {
    let clerk = fs::read_to_string(desk.path("clerk")).unwrap();
    desk.script("clerk", &clerk.replace("    echo '{", &format!("    {line}\n    echo '{{")));
}

#[test]
fn no_secret_is_printed_or_saved() {
    let desk = office();
    let create = "kubectl create secret generic login --from-literal=password=from-the-command";
    let step = "apiVersion: kuttl.dev/v1beta1\nkind: TestStep\ncommands:\n";
    write(&desk, "00-login.yaml", &format!("{step}- command: {create}\n  namespaced: true\n"));
    let settings =
        "kinds = ['kill']\nquiet = '1s'\npatience = '20s'\nenv.URL = 'db://me:$MINE@host'\n";
    write(&desk, "hunt.toml", settings);
    // It prints a password of its own before it stores it, and copies the scenario's.
    also_do(
        &desk,
        r#"echo "$URL made-by-it$((1 + 1))"; k get secret login --output json
        copy=$(k get secret login --output 'jsonpath={.data.password}' | base64 -d)
        k patch secret login --patch '{"stringData":{"own":"made-by-it2"}}'
        k annotate --overwrite "$order" "copy=$copy""#,
    );
    let ran = run(
        shell(&desk, "./workbook hunt 'my case' --probe ./clerk").env("MINE", "from-the-shell")
    );
    ran.ends(1, &["extra-create"]);

    let files = host::files::files_below(&desk.path("hunts")).unwrap();
    let saved: String = files.iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    let all = [ran.stdout, ran.stderr, saved].concat();
    let encoded = "ZnJvbS10aGUtY29tbWFuZA";
    for secret in ["from-the-command", encoded, "from-the-shell", "made-by-it2"] {
        assert!(!all.contains(secret), "{secret} leaked");
    }
    for replacement in [r#""copy":"[redacted password]""#, "[redacted $URL] [redacted own]"] {
        assert!(all.contains(replacement), "no {replacement}");
    }
}

/// The controller labels a namespace that was there before, and its first run also leaves a policy
/// that keeps the cluster from being cleared.
#[test]
fn each_run_starts_from_the_same_cluster() {
    let desk = office();
    let policy = "\
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: keep}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [DELETE], resources: [namespaces]}]
  validations: [{expression: 'false'}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: keep}
spec: {policyName: keep, validationActions: [Deny]}
";
    fs::write(desk.path("policy.yaml"), policy).unwrap();
    also_do(&desk, "! mkdir once || k create --validate=false -f policy.yaml");
    // It labels the namespace only after the order, so a kill between the two loses the label.
    let clerk = fs::read_to_string(desk.path("clerk")).unwrap();
    let clerk = clerk.replace(r#""generateName":"receipt-""#, r#""name":"receipt""#);
    let clerk = clerk.replace("| k create", "| k apply");
    desk.script(
        "clerk",
        &clerk.replace("\ndone", "\n    k label namespace default seen=yes\ndone"),
    );
    write(&desk, "hunt.toml", "kinds = ['kill']\nquiet = '1s'\npatience = '4s'\n");

    let results = hunt(&desk, "--probe ./clerk --jobs 1 --json").ends(1, &[]).json();
    assert_eq!([&results["plans"]["run"], &results["plans"]["fired"]], [3, 3], "{results}");
    let [finding] = &results["findings"].as_array().unwrap()[..] else { panic!("{results}") };
    let message = finding["message"].as_str().unwrap();
    assert!(message.contains("labels.seen of Namespace default stayed absent"), "{message}");
}

/// The controller changes `default` twice, which no rival may delete. Without its order, it writes
/// for ever, so the one plan that is left has no control to be compared with.
#[test]
fn a_plan_whose_control_goes_wrong_is_not_judged() {
    let desk = office();
    also_do(&desk, "for n in 1 2; do k label --overwrite namespace default seen=$n; done");
    let clerk = fs::read_to_string(desk.path("clerk")).unwrap();
    let spin = "while :; do n=$((n + 1)); k label --overwrite secrets --all n=$n; done";
    let wait = "while k get \"$order\"; do sleep 0.1; done";
    desk.script("clerk", &clerk.replace("\ndone", &format!("\n    {wait}; {spin}\ndone")));
    write(&desk, "hunt.toml", "kinds = ['rival-delete']\nquiet = '1s'\npatience = '3s'\n");
    hunt(&desk, "--probe ./clerk --jobs 1")
        .ends(3, &["1 plan, 1 run", "could not be judged", "goes wrong with no race too"]);
}
