//! Tests that with no fault active, the proxy forwards and records everything that a client sends.

use futures::StreamExt;
use host::tools::{KUBECTL, Tools};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api,
    api::{ListParams, PartialObjectMeta, Patch, PatchParams, WatchParams},
};
use proxy::{Action, FaultRule, Filter};
use serde_json::{Value, from_value, json};
use trace::{
    EventKind, Verb,
    history::{Effect, History},
};

use crate::fixture::{Fixture, next};

#[tokio::test]
async fn single_paged_and_streaming_lists_pass() {
    let fixture = Fixture::with(&["a", "b", "c"]).await;
    assert_eq!(fixture.proxied.list(&ListParams::default()).await.unwrap().items.len(), 3);
    let pages = ListParams::default().limit(2);
    let token = fixture.proxied.list(&pages).await.unwrap().metadata.continue_.unwrap();
    assert_eq!(fixture.proxied.list(&pages.continue_token(&token)).await.unwrap().items.len(), 1);
    let counts: Vec<_> =
        fixture.replies().iter().map(|reply| (reply.count.unwrap(), reply.more)).collect();
    assert_eq!(counts, [(3, false), (2, true), (1, false)]);

    let mut events =
        fixture.proxied.watch(&WatchParams::streaming_lists(), "").await.unwrap().boxed();
    for expected in ["ADDED a", "ADDED b", "ADDED c", "BOOKMARK"] {
        assert_eq!(next(&mut events).await, expected);
    }
    fixture.create("d").await;
    assert_eq!(next(&mut events).await, "ADDED d");
}

#[tokio::test]
async fn a_metadata_watch_gets_metadata_alone() {
    let fixture = Fixture::with(&["a"]).await;
    let api = Api::<PartialObjectMeta<ConfigMap>>::default_namespaced(
        fixture.proxied.clone().into_client(),
    );
    let mut events = api.watch(&WatchParams::default(), "").await.unwrap().boxed();
    let Some(Ok(kube::api::WatchEvent::Added(object))) = events.next().await else { panic!() };
    assert_eq!(object.types.unwrap().kind, "PartialObjectMetadata");
}

#[tokio::test]
async fn every_patch_type_passes_and_its_result_is_recorded() {
    let fixture = Fixture::with(&["a"]).await;
    let data = |value| json!({ "apiVersion": "v1", "kind": "ConfigMap", "data": { "k": value } });
    let steps = json!([{ "op": "replace", "path": "/data/k", "value": "json" }]);
    let plain = PatchParams::default();
    for (params, patch) in [
        (&plain, Patch::Merge(data("merge"))),
        (&plain, Patch::Strategic(data("strategic"))),
        (&plain, Patch::Json(from_value::<json_patch::Patch>(steps).unwrap())),
        (&PatchParams::apply("test").force(), Patch::Apply(data("apply"))),
    ] {
        fixture.proxied.patch("a", params, &patch).await.unwrap();
    }
    let results =
        fixture.replies().into_iter().map(|reply| reply.object.unwrap()["data"]["k"].clone());
    assert_eq!(results.collect::<Vec<_>>(), ["merge", "strategic", "json", "apply"]);
}

#[tokio::test]
async fn kubectl_works_through_it() {
    let fixture = Fixture::with(&[]).await;
    let folder = host::process::TempFolder::new().unwrap();
    let kubeconfig = folder.path().join("kubeconfig");
    fixture.access.write_kubeconfig(&kubeconfig, &fixture.namespace).unwrap();
    let program = Tools::from_env().unwrap().program(&KUBECTL).await.unwrap();
    let kubectl = async |words: &str| {
        let mut command = tokio::process::Command::new(&program);
        command
            .args(words.split(' '))
            .env_clear()
            .env("HOME", folder.path())
            .env("KUBECONFIG", &kubeconfig);
        let output = command.output().await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    kubectl("create configmap made --from-literal=k=v").await;
    assert!(kubectl("get configmaps").await.starts_with("NAME   DATA   AGE\nmade   1"));
    assert!(kubectl("explain configmap.data").await.contains("FIELD: data"));
    kubectl("delete configmap made").await;
    let writes = fixture.recorded(|event| match event {
        EventKind::Request(request) if request.verb.writes() => Some(request.verb),
        _ => None,
    });
    assert_eq!(writes, [Verb::Create, Verb::Delete]);
}

#[tokio::test]
async fn an_unknown_token_is_rejected_and_not_recorded() {
    let fixture = Fixture::with(&["a"]).await;
    let unknown_client = fixture.access.with_token("guess").client(&fixture.namespace).unwrap();
    let refused = Api::<ConfigMap>::default_namespaced(unknown_client).get("a").await;
    assert!(matches!(refused, Err(kube::Error::Api(status)) if status.code == 401));
    assert_eq!(fixture.recorder.next_id(), 0);
}

#[tokio::test]
async fn a_client_that_hangs_up_ends_its_watch() {
    let fixture = Fixture::with(&[]).await;
    drop(fixture.watch().await);
    fixture
        .until(|| {
            !fixture
                .recorded(|event| matches!(event, EventKind::WatchEnded { .. }).then_some(()))
                .is_empty()
        })
        .await;
    assert_eq!(fixture.delivered(), [""; 0]);
}

#[tokio::test]
async fn a_refused_secret_keeps_the_servers_message_unless_that_quotes_it() {
    let fixture = Fixture::with(&[]).await;
    let (client, path) = (fixture.proxied.clone().into_client(), &fixture.namespace);
    let secrets = kube::core::Request::new(format!("/api/v1/namespaces/{path}/secrets"));
    let create = |key: &str, value: &str| {
        let secret = json!({ "metadata": { "name": "s" }, "data": { key: value } });
        secrets.create(&Default::default(), secret.to_string().into()).unwrap()
    };
    let patch = Patch::Merge(json!({ "immutable": "no" }));
    let patch = secrets.patch("s", &Default::default(), &patch).unwrap();
    let mut refusals = Vec::new();
    for request in
        [create("k", "sesame!"), create("a b", "c2VzYW1l"), create("k", "c2VzYW1l"), patch]
    {
        refusals.extend(client.request_text(request).await.err().map(|it| it.to_string()));
    }
    assert!(refusals[2].contains("c2VzYW1l"), "{refusals:?}");
    let recorded = Vec::from_iter(fixture.replies().into_iter().map(|it| it.message));
    for (message, words) in recorded.iter().zip(["illegal base64", "data[a b]", "", "left out"]) {
        assert!(message.contains(words), "{message}");
        assert!(!message.contains("sesame") && !message.contains("c2VzYW1l"), "{message}");
    }
}

#[tokio::test]
async fn an_eviction_and_a_binding_act_on_a_privileged_pod() {
    let fixture = Fixture::with(&[]).await;
    let (client, namespace) = (fixture.proxied.clone().into_client(), &fixture.namespace);
    let post = async |path: &str, mut body: Value| {
        body["metadata"]["name"] = "default".into();
        let request = http::Request::post(format!("/api/v1/namespaces/{namespace}/{path}"));
        client.request::<Value>(request.body(body.to_string().into()).unwrap()).await
    };
    let container = json!({ "name": "c", "image": "i", "securityContext": { "privileged": true } });
    post("serviceaccounts", json!({})).await.unwrap();
    post("serviceaccounts/default/token", json!({})).await.unwrap();
    let pod = post("pods", json!({ "spec": { "containers": [container] } })).await.unwrap();

    let lose = |effect| {
        let rule = FaultRule::new(Action::LoseReply, Filter::all().writes());
        fixture.proxy.inject(rule.with_effect(effect))
    };
    let faults = [Effect::Created, Effect::Changed, Effect::Deleted].map(lose);
    let hits = || faults.each_ref().map(|fault| fault.hits().len());
    let eviction = json!({ "apiVersion": "policy/v1", "kind": "Eviction" });
    let mut dry_run = eviction.clone();
    dry_run["deleteOptions"]["dryRun"] = json!(["All"]);
    post("pods/default/eviction", dry_run).await.unwrap();
    post("pods/default/binding", json!({ "target": { "name": "node" } })).await.unwrap_err();
    assert_eq!(hits(), [0, 1, 0]);
    post("pods/default/eviction", eviction).await.unwrap_err();
    assert_eq!(hits(), [0, 1, 1]);

    let history = fixture.recorder.read(History::of);
    let last = history.writes(0..history.accepted_writes()).last().unwrap();
    assert_eq!((last.effect, &json!(last.uid)), (Effect::Deleted, &pod["metadata"]["uid"]));
}
