//! Sweeps a small controller with every kind of fault, on a real API server. The controller is this
//! test program itself, started again to run just `controller`.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use cluster::{Cluster, Profile};
use explore::{
    Kind,
    sweep::{ConcurrentChange, Model, ObjectLocator, OwnerView, Step, Sweep, Workload},
};
use futures::StreamExt;
use host::tools::Tools;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{
    Api, Client, ResourceExt,
    api::{Patch, PatchParams},
    runtime::{Controller, controller::Action, watcher},
};
use lab::{Grant, Lab, Program, Progress, Setup};
use serde_json::json;
use trace::{EventKind, Recorder, Verdict};

const INPUT: ObjectLocator = ObjectLocator::CONFIG_MAP;
const OUTPUT: ObjectLocator = ObjectLocator::new("", "Secret", "secrets");
const RETRY: Duration = Duration::from_millis(100);
/// Set for the controller, to `retries` or `gives-up`.
const BEHAVIOUR: &str = "TEST_CONTROLLER";

/// Gives each ConfigMap a Secret of the same name, with the ConfigMap's `value` as a label.
#[tokio::test]
#[ignore = "the other tests run it as their controller"]
async fn controller() {
    let client = Client::try_default().await.unwrap();
    let (inputs, outputs) = (
        Api::<ConfigMap>::default_namespaced(client.clone()),
        Api::<Secret>::default_namespaced(client),
    );
    let reconcile = |input: Arc<ConfigMap>, outputs: Arc<Api<Secret>>| async move {
        let labels = json!({ "value": input.data.as_ref().and_then(|data| data.get("value")) });
        let owner = kube::Resource::controller_owner_ref(&*input, &());
        let metadata =
            json!({ "name": input.name_any(), "labels": labels, "ownerReferences": [owner] });
        let output = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata });
        outputs
            .patch(&input.name_any(), &PatchParams::apply("test").force(), &Patch::Apply(output))
            .await?;
        kube::Result::Ok(Action::await_change())
    };
    let on_error = |_, _: &kube::Error, _| match &*std::env::var(BEHAVIOUR).unwrap() {
        "retries" => Action::requeue(RETRY),
        _ => Action::await_change(),
    };
    let from_any_version =
        watcher::Config { page_size: None, ..watcher::Config::default().any_semantic() };
    let controller =
        Controller::new(inputs, from_any_version).owns(outputs.clone(), watcher::Config::default());
    controller.run(reconcile, on_error, Arc::new(outputs)).for_each(async |_| {}).await;
}

fn wanted(view: &OwnerView) -> Progress {
    let Some(input) = view.live(INPUT) else { return Ok(()) };
    match view.get(OUTPUT).filter(|output| explore::is_owned_by(output, input)) {
        Some(output) if output["metadata"]["labels"]["value"] == input["data"]["value"] => Ok(()),
        _ => Err("The Secret was not up to date".into()),
    }
}

const CREATE: Step =
    |view| vec![INPUT.create(view.owner_name, json!({ "data": { "value": "first" } }))];
const EDIT: Step =
    |view| {
        let value = view.unused_name(INPUT, "v");
        vec![INPUT.edit(view.owner_name, "a new value", move |input| {
            input["data"]["value"] = json!(value)
        })]
    };

const WORKLOADS: &[Workload] = &[Workload::new("the input is edited", &[CREATE, EDIT])
    .racing(&[ConcurrentChange::new("it is edited again", EDIT)])];

async fn sweep(
    cluster: &Cluster,
    behaviour: &str,
    faults: &'static [Kind],
) -> (Verdict, Vec<EventKind>) {
    let this_program = host::shell_quote(std::env::current_exe().unwrap());
    let program = Program::Shell(format!("exec {this_program} --ignored --exact controller"));
    let setup = Setup {
        grants: &[Grant::CONFIG_MAPS, Grant::within_namespace("", "secrets")],
        ..Setup::default()
    };
    let recorder = Recorder::default();
    let lab = Lab::open(&setup, cluster, &program, 1, &recorder).await.unwrap();
    let model = Model { owner: INPUT, related: &[OUTPUT], wanted, invariants: &[] };
    let script = async |lab: &Lab| {
        lab.set_env(BEHAVIOUR, behaviour);
        lab.start_probe().await?;
        Sweep { model, workloads: WORKLOADS, faults, retry_delay: RETRY }.run(lab).await
    };
    let verdict = lab.run(script).await.verdict;
    (verdict, recorder.read(|events| events.iter().map(|event| event.kind.clone()).collect()))
}

#[tokio::test(flavor = "multi_thread")]
async fn every_kind_of_fault_fires_in_a_sweep() {
    let cluster = Cluster::temporary(&Tools::from_env().unwrap(), Profile::Minimal).await.unwrap();
    cluster.ensure_controllers().await.unwrap();
    let sweeps =
        Kind::ALL.chunks(1).map(async |kind| (kind[0], sweep(&cluster, "retries", kind).await));
    let mut fired = BTreeSet::new();
    for (kind, (verdict, events)) in
        futures::stream::iter(sweeps).buffered(4).collect::<Vec<_>>().await
    {
        let count = |test: fn(&EventKind) -> bool| events.iter().filter(|it| test(it)).count();
        let findings =
            Vec::from_iter(events.iter().filter(|it| matches!(it, EventKind::Finding(_))));
        assert_eq!(verdict, Verdict::Pass, "{kind:?}: {findings:?}");
        let titles = BTreeSet::from_iter(events.iter().filter_map(|event| match event {
            EventKind::Schedule { title, .. } => Some(title),
            _ => None,
        }));
        // One title is that of the fault-free run.
        if titles.len() - 1 > count(|it| matches!(it, EventKind::NeverFired { .. })) {
            fired.insert(kind);
        }
    }
    assert_eq!(Vec::from_iter(fired), Kind::ALL);

    let (verdict, events) = sweep(&cluster, "gives-up", &[Kind::Outage]).await;
    assert_eq!(verdict, Verdict::Fail);
    assert!(
        events
            .iter()
            .any(|it| matches!(it, EventKind::Finding(it) if it.code == "error-not-retried"))
    );
}
