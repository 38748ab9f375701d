//! Tests that the recorded history and the verdict do not depend on how a client encodes its
//! requests, or on stalls of the checker. The program under test (the probe) calls kubectl on a
//! real cluster.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::{
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use cluster::{Access, Cluster, Profile};
use drills::script::*;
use futures::future::LocalBoxFuture;
use host::{
    shell_quote,
    tools::{KUBECTL, Tools},
};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{
    Api, Client, ResourceExt,
    api::{Patch, PatchParams, PostParams},
};
use lab::Program;
use serde_json::{Value, json};
use trace::{Recorder, Verb, Verdict};

const FINDING: FindingType = FindingType::new("test-rule", "");

/// One cluster for all the tests. It is never dropped: its supervisor stops it when this process
/// exits.
fn server() -> &'static Cluster {
    static CLUSTER: OnceLock<Cluster> = OnceLock::new();
    let start = || {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        runtime.block_on(Cluster::temporary(&Tools::from_env().unwrap(), Profile::Minimal)).unwrap()
    };
    CLUSTER.get_or_init(|| std::thread::spawn(start).join().unwrap())
}

/// Runs `script`, and returns its verdict. The probe passes each input line to kubectl as
/// arguments.
async fn verdict(script: fn(&Lab) -> LocalBoxFuture<'_, Outcome>) -> Verdict {
    const GRANTS: &[Grant] = &[Grant::CONFIG_MAPS, Grant::within_namespace("", "secrets")];
    let cluster = server();
    let kubectl = shell_quote(Tools::from_env().unwrap().program(&KUBECTL).await.unwrap());
    let program = Program::Shell(format!(
        r#"{kubectl} get --raw /version >&2; echo "READY $KUBECONFIG"
        while read -r words; do {kubectl} $words 2>/dev/null; echo DONE; done"#
    ));
    let output_keywords = &["READY", "DONE"];
    let drill = Drill { grants: GRANTS, output_keywords, ..Drill::new(0, script) };
    drill.run(cluster, &program, None, 1, &Recorder::default()).await.unwrap().verdict
}

/// Starts the probe, and returns a client that has its credentials.
async fn as_probe(lab: &Lab) -> Outcome<Client> {
    let (_, ready) = lab.expect_printed(FINDING, lab.start_probe().await?, &["READY"]).await?;
    Ok(Access::read_kubeconfig(ready.field(0).as_ref())?.client(lab.namespace())?)
}

fn config_map(name: &str) -> ConfigMap {
    let data = Some([("k".to_owned(), "v".to_owned())].into());
    ConfigMap { metadata: meta(name, &[]), data, ..ConfigMap::default() }
}

macro_rules! verdict_test {
    ($verdict:ident: $name:ident($lab:ident) $body:block) => {
        #[tokio::test(flavor = "multi_thread")]
        async fn $name() {
            async fn script($lab: &Lab) -> Outcome $body
            assert_eq!(verdict(|lab| Box::pin(script(lab))).await, Verdict::$verdict);
        }
    };
}

verdict_test!(Pass: removing_the_last_finalizer_is_a_change(lab) {
    let mut held = config_map("x");
    held.finalizers_mut().push("test.example/held".into());
    lab.create(held).await?;
    lab.delete::<ConfigMap>("x").await?;
    let api = Api::<ConfigMap>::default_namespaced(as_probe(lab).await?);
    let none = Patch::Merge(json!({ "metadata": { "finalizers": null } }));
    api.patch("x", &PatchParams::default(), &none).await?;

    let write = lab.writes::<ConfigMap>(0).remove(0);
    assert_eq!(write.effect, Effect::Changed);
    assert_eq!([write.before, write.after].map(|it| it.unwrap().finalizers().len()), [1, 0]);
    Ok(())
});

verdict_test!(Pass: a_write_that_asks_for_metadata_is_recorded_whole(lab) {
    lab.create(config_map("x")).await?;
    let label = Patch::Merge(json!({ "metadata": { "labels": { "a": "b" } } }));
    let path = format!("/api/v1/namespaces/{}/configmaps", lab.namespace());
    let request = kube::core::Request::new(path).patch_metadata("x", &PatchParams::default(), &label)?;
    let got: Value = as_probe(lab).await?.request(request).await?;
    assert_eq!((&got["kind"], &got["data"]), (&json!("PartialObjectMetadata"), &Value::Null));
    assert_eq!(got["metadata"]["labels"]["a"], "b");

    let write = lab.writes::<ConfigMap>(0).remove(0);
    assert_eq!(write.effect, Effect::Changed);
    assert_eq!(write.after.map(|it| it.data), Some(config_map("x").data));
    Ok(())
});

verdict_test!(Pass: a_delete_with_a_body_is_a_dry_run_only_if_the_body_says_so(lab) {
    let client = as_probe(lab).await?;
    for (name, body, deletes) in [("x", "", false), ("y", "{}", true)] {
        lab.create(config_map(name)).await?;
        let path = format!("/api/v1/namespaces/{}/configmaps/{name}?dryRun=All", lab.namespace());
        client.request_text(http::Request::delete(path).body(body.into())?).await?;
        assert_eq!(lab.get::<ConfigMap>(name).await?.is_none(), deletes);
        assert_eq!(lab.writes::<ConfigMap>(0).len(), usize::from(deletes));
    }
    Ok(())
});

// The server shows a write to other clients before the proxy has recorded its reply.
verdict_test!(Pass: a_wait_that_succeeds_leaves_no_forwarded_write_out_of_the_history(lab) {
    let api = Api::<ConfigMap>::default_namespaced(as_probe(lab).await?);
    for count in 1..=10 {
        let (object, params) = (config_map(&format!("x{count}")), PostParams::default());
        let recorded = async {
            while let next = lab.next_event_id()
                && lab.requests(0, &requests_for::<ConfigMap>().writes()).len() < count
            {
                lab.wait_for_event(next).await;
            }
            lab.eventually(FINDING, async || succeed_if(true, "")).await?;
            Outcome::Ok(lab.writes::<ConfigMap>(0).len())
        };
        let (created, recorded) = tokio::join!(api.create(&params, &object), recorded);
        created?;
        assert_eq!(recorded?, count);
    }
    Ok(())
});

// kubectl's `create` goes through client-go's typed clients, which send protobuf.
verdict_test!(Pass: a_create_in_protobuf_has_its_name(lab) {
    lab.start_probe().await?;
    lab.expect_printed(FINDING, lab.send_input("create configmap x"), &["DONE"]).await?;
    let (_, create) = lab.requests(0, &requests_for::<ConfigMap>().verb(Verb::Create)).remove(0);
    assert_eq!(create.name, "x");
    Ok(())
});

verdict_test!(Pass: a_secret_is_in_the_history_and_its_contents_are_not(lab) {
    lab.start_probe().await?;
    let create = "create secret generic s --save-config --from-literal=k=sesame";
    let asked = lab.send_input(create);
    lab.expect_printed(FINDING, asked, &["DONE"]).await?;
    let patch = r#"patch secret s --patch {"stringData":{"k":"sesame2"}}"#;
    lab.expect_printed(FINDING, lab.send_input(patch), &["DONE"]).await?;
    let refused = r#"patch secret s --type merge --patch {"immutable":"no"}"#;
    lab.expect_printed(FINDING, lab.send_input(refused), &["DONE"]).await?;

    let effects: Vec<Effect> = lab.writes::<Secret>(0).iter().map(|it| it.effect).collect();
    assert_eq!(effects, [Effect::Created, Effect::Changed]);
    let not_asked = |event_kind: &trace::EventKind| !matches!(event_kind, trace::EventKind::Input { .. });
    let trace = json!(lab.collect(0, |event_kind| not_asked(event_kind).then(|| event_kind.clone()))).to_string();
    assert!(!trace.contains("sesame") && !trace.contains("c2VzYW1l"), "{trace}");
    Ok(())
});

const REQUIREMENT: Requirement = Requirement { code: "test", text: "", points: 1, chapters: &[] };

verdict_test!(Inconclusive: a_failed_requirement_is_inconclusive_if_the_next_cannot_be_tested(lab) {
    let broken = RequirementTest::new(REQUIREMENT, |lab| Box::pin(async { Err(lab.fail(FINDING, String::new(), &[])) }));
    let away = RequirementTest::new(REQUIREMENT, |_| Box::pin(async { Err(Stop::Inconclusive("the server is away".into())) }));
    lab.test_requirements(&[broken, away], |_| {}).await.map(drop)
});

verdict_test!(Pass: only_the_requirement_that_a_stall_ends_is_tested_again(lab) {
    static RUNS: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
    let steady = RequirementTest::new(REQUIREMENT, |_| Box::pin(async {
        RUNS[0].fetch_add(1, Relaxed);
        Ok(())
    }));
    let stalls_once = RequirementTest::new(REQUIREMENT, |lab| Box::pin(async {
        let before = lab.note("blocks its thread, the first time");
        if RUNS[1].fetch_add(1, Relaxed) > 0 {
            return Ok(());
        }
        std::thread::sleep(Duration::from_secs(1));
        lab.ensure_no_stall_since(before)
    }));
    assert_eq!(lab.test_requirements(&[steady, stalls_once], |_| {}).await?, [true, true]);
    assert_eq!(RUNS.each_ref().map(|it| it.load(Relaxed)), [1, 2]);
    Ok(())
});

verdict_test!(Inconclusive: a_stall_of_the_drills_own_thread_is_seen(lab) {
    let before = lab.note("blocks its thread");
    std::thread::sleep(Duration::from_secs(1));
    lab.ensure_no_stall_since(before)
});

verdict_test!(Inconclusive: a_stall_outranks_a_broken_rule(lab) {
    lab.never_event(FINDING, |_| Some(String::new()));
    let before = lab.note("blocks its thread");
    std::thread::sleep(Duration::from_secs(1));
    lab.ensure_no_stall_since(before)
});

verdict_test!(Fail: a_probe_that_destroys_what_the_drill_needs_is_to_blame(lab) {
    lab.forbid_changes_to([&lab.create(config_map("x")).await?]);
    let api = Api::<ConfigMap>::default_namespaced(as_probe(lab).await?);
    api.delete("x", &Default::default()).await?;
    lab.edit("x", |it: &mut ConfigMap| it.data = None).await.map(drop)
});
