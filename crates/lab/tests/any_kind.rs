//! The lab on a kind that no Rust type describes, with kubectl as the probe on a real cluster.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use cluster::{Cluster, Profile};
use host::{
    shell_quote,
    tools::{KUBECTL, Tools},
};
use lab::{Grant, Kind, Lab, Never, Outcome, Program, Rule, Setup, Topology, unless};
use proxy::{Action, Recipe};
use serde_json::{Value, json};
use trace::{
    Event, Recorder, Verdict, What,
    history::{Author, Effect, History},
};

const RULE: Rule = Rule::new("test-rule", "");

fn kettles() -> Kind {
    Kind { version: "v1beta7".into(), ..Kind::v1("kitchen.example", "kettles") }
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

/// Its first write changes nothing, and its second does.
const PROBE: &str = r#"for value in 1 2; do
    k patch kettle k --type merge --patch "{\"metadata\":{\"labels\":{\"a\":\"$value\"}}}"
    done; sleep 1000"#;

/// The drill makes a Kettle, the probe labels it, and the garbage collector removes it.
async fn script(lab: &Lab, recipe: Recipe) -> Outcome {
    let (owners, kettles) = (lab.objects(Kind::v1("", "configmaps")), lab.objects(kettles()));
    let mut owner = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "o" } });
    let uid = owners.create(owner.clone()).await?["metadata"]["uid"].take();
    owner = json!({ "apiVersion": "v1", "kind": "ConfigMap", "name": "o", "uid": uid });
    let metadata = json!({ "name": "k", "labels": { "a": "1" }, "ownerReferences": [owner] });
    let kettle =
        json!({ "apiVersion": "kitchen.example/v1beta7", "kind": "Kettle", "metadata": metadata });
    kettles.create(kettle).await?;

    let fault = lab.inject(recipe);
    lab.start_probe().await?;
    let hit = fault.fired().await?;
    let effects = |history: &History| {
        Vec::from_iter(history.writes(0..2).map(|it| (it.request == hit, it.effect)))
    };
    assert_eq!(lab.history(effects), [(false, Effect::Nothing), (true, Effect::Changed)]);

    lab.forbid(Never::revision(Rule::new("collected", ""), |it| {
        it.gone.then(|| it.resource.clone()).filter(|it| it == "kettles")
    }));
    owners.delete("o").await?;
    let is_gone = |history: &History| {
        history.revisions().iter().any(|it| it.gone && it.resource == "kettles")
    };
    let patience = std::time::Duration::from_secs(60);
    lab.eventually_after(patience, RULE, async || unless(lab.history(is_gone), "")).await
}

async fn run(cluster: &Cluster, program: &Program, recipe: Recipe) -> Vec<Event> {
    let (grants, recorder) = ([Grant::to(kettles())], Recorder::default());
    let setup = Setup { topology: Topology::WithCollector, grants: &grants, ..Setup::default() };
    let lab = Lab::open(&setup, cluster, program, 1, &recorder).await.unwrap();
    assert_eq!(lab.run(async |lab| script(lab, recipe).await).await.verdict, Verdict::Fail);
    recorder.read(<[_]>::to_vec)
}

#[tokio::test(flavor = "multi_thread")]
async fn the_history_names_each_author_and_a_saved_fault_does_the_same_again() {
    let tools = Tools::from_env().unwrap();
    let kubectl = shell_quote(tools.program(&KUBECTL).await.unwrap());
    let program = Program::Shell(format!("k() {{ {kubectl} \"$@\"; }}; {PROBE}"));
    let cluster = Cluster::temporary(&tools, Profile::Lean).await.unwrap();
    lab::install(&cluster.access, &[definition()]).await.unwrap();

    let mut recipe = Recipe::new(Action::LoseReply, kettles().filter().writes())
        .with_effect(Effect::Changed)
        .nth(1);
    for _ in 0..2 {
        let events = run(&cluster, &program, recipe.clone()).await;
        let revisions = History::of(&events).revisions().into_iter();
        let life = Vec::from_iter(
            revisions.filter(|it| it.resource == "kettles").map(|it| (it.author, it.gone)),
        );
        let probe = Author::Program("probe".into());
        assert_eq!(life, [(Author::Drill, false), (probe, false), (Author::Cluster, true)]);

        let mut codes = Vec::new();
        for event in events {
            match event.what {
                What::Armed { recipe: saved, .. } => {
                    recipe = serde_json::from_value(saved.unwrap()).unwrap()
                }
                What::Finding(finding) => codes.push(finding.code),
                _ => {}
            }
        }
        assert_eq!(codes, ["collected"]);
    }
}
