//! Runs a test on a custom resource that has no Rust type, with kubectl as the program under test
//! (the probe), on a real cluster.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use cluster::{Cluster, Profile};
use host::{
    shell_quote,
    tools::{KUBECTL, Tools},
};
use lab::{
    FindingType, Grant, Invariant, Lab, Outcome, Program, ResourceType, Setup, Topology, succeed_if,
};
use proxy::{Action, FaultRule};
use serde_json::{Value, json};
use trace::{
    Event, EventKind, Recorder, Verdict,
    history::{Author, Effect, History},
};

const FINDING: FindingType = FindingType::new("test-rule", "");

fn kettles() -> ResourceType {
    ResourceType { version: "v1beta7".into(), ..ResourceType::v1("kitchen.example", "kettles") }
}

fn definition() -> Value {
    let schema = json!({ "openAPIV3Schema": { "type": "object" } });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": { "name": "kettles.kitchen.example" },
        "spec": {
            "group": "kitchen.example", "scope": "Namespaced",
            "names": { "kind": "Kettle", "plural": "kettles" },
            "versions": [{ "name": "v1beta7", "served": true, "storage": true, "schema": schema }],
        },
    })
}

/// The probe's shell script. Its first write changes nothing, and its second changes a label.
const PROBE: &str = r#"for value in 1 2; do
    k patch kettle k --type merge --patch "{\"metadata\":{\"labels\":{\"a\":\"$value\"}}}"
    done; sleep 1000"#;

/// The script creates a Kettle, the probe labels it, and the garbage collector removes it.
async fn script(lab: &Lab, rule: FaultRule) -> Outcome {
    let (owners, kettles) =
        (lab.objects(ResourceType::v1("", "configmaps")), lab.objects(kettles()));
    let mut owner = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "o" } });
    let uid = owners.create(owner.clone()).await?["metadata"]["uid"].take();
    owner = json!({ "apiVersion": "v1", "kind": "ConfigMap", "name": "o", "uid": uid });
    let metadata = json!({ "name": "k", "labels": { "a": "1" }, "ownerReferences": [owner] });
    let kettle =
        json!({ "apiVersion": "kitchen.example/v1beta7", "kind": "Kettle", "metadata": metadata });
    kettles.create(kettle).await?;

    let fault = lab.inject(rule);
    lab.start_probe().await?;
    let hit = fault.fired().await?;
    let effects = |history: &History| {
        Vec::from_iter(history.writes(0..2).map(|it| (it.request == hit, it.effect)))
    };
    assert_eq!(lab.history(effects), [(false, Effect::Nothing), (true, Effect::Changed)]);

    lab.enforce(Invariant::on_revisions(FindingType::new("collected", ""), |it| {
        it.gone.then(|| it.resource.clone()).filter(|it| it == "kettles")
    }));
    owners.delete("o").await?;
    let is_gone = |history: &History| {
        history.revisions().iter().any(|it| it.gone && it.resource == "kettles")
    };
    let timer = std::time::Duration::from_secs(60);
    lab.eventually_allowing(timer, FINDING, async || succeed_if(lab.history(is_gone), "")).await
}

async fn run(cluster: &Cluster, program: &Program, rule: FaultRule) -> Vec<Event> {
    let (grants, recorder) = ([Grant::to(kettles())], Recorder::default());
    let setup =
        Setup { topology: Topology::WithGarbageCollector, grants: &grants, ..Setup::default() };
    let lab = Lab::open(&setup, cluster, program, 1, &recorder).await.unwrap();
    assert_eq!(lab.run(async |lab| script(lab, rule).await).await.verdict, Verdict::Fail);
    recorder.read(<[_]>::to_vec)
}

#[tokio::test(flavor = "multi_thread")]
async fn the_history_names_each_author_and_a_saved_fault_does_the_same_again() {
    let tools = Tools::from_env().unwrap();
    let kubectl = shell_quote(tools.program(&KUBECTL).await.unwrap());
    let program = Program::Shell(format!("k() {{ {kubectl} \"$@\"; }}; {PROBE}"));
    let cluster = Cluster::temporary(&tools, Profile::Minimal).await.unwrap();
    lab::install_crds(&cluster.access, &[definition()]).await.unwrap();

    let mut rule = FaultRule::new(Action::LoseReply, kettles().filter().writes())
        .with_effect(Effect::Changed)
        .nth(1);
    for _ in 0..2 {
        let events = run(&cluster, &program, rule.clone()).await;
        let revisions = History::of(&events).revisions().into_iter();
        let versions = Vec::from_iter(
            revisions.filter(|it| it.resource == "kettles").map(|it| (it.author, it.gone)),
        );
        let probe = Author::Program("probe".into());
        assert_eq!(versions, [(Author::Drill, false), (probe, false), (Author::Cluster, true)]);

        let mut codes = Vec::new();
        for event in events {
            match event.kind {
                EventKind::FaultInjected { rule: saved, .. } => {
                    rule = serde_json::from_value(saved.unwrap()).unwrap()
                }
                EventKind::Finding(finding) => codes.push(finding.code),
                _ => {}
            }
        }
        assert_eq!(codes, ["collected"]);
    }
}
