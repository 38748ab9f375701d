//! Tests how the lab handles replicas that exit or are killed, and how it cleans up after a run.
//! The program under test (the probe) is a shell script that calls kubectl on a real cluster.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use cluster::{Backend, Cluster, ClusterStore, Profile};
use drills::{install_resources, models::mirrors, script::*};
use futures::future::LocalBoxFuture;
use host::{
    process::TempFolder,
    shell_quote,
    tools::{KUBECTL, Tools},
};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::{Api, ResourceExt, api::ListParams};
use lab::Program;
use probe::mirror::Mirror;
use trace::{EventKind, Finding, Recorder};

const FINDING: FindingType = FindingType::new("test-rule", "");

type Script = fn(&Lab) -> LocalBoxFuture<'_, Outcome>;

/// Every replica receives each input line, which names the replica that should act.
const REPLICA: &str = r#"k get configmaps; while read -r step who; do
    [ "$who" = "$LAB_IDENTITY" ] && case $step in
    create) k create configmap "$who" ;;
    panic) echo "thread 'main' panicked at $who" >&2; exit 101 ;;
    exit) exit 3 ;;
    esac; done"#;

async fn start_two(lab: &Lab) -> Outcome {
    for who in ["a", "b"] {
        lab.set_env("LAB_IDENTITY", who);
        lab.start_replica(who).await?;
    }
    Ok(())
}

async fn has_exited(lab: &Lab, wanted: &str) -> Outcome {
    let is_match = |event_kind: &EventKind| matches!(event_kind, EventKind::Exited { who, .. } if who == wanted);
    lab.eventually(FINDING, async || succeed_if(lab.find(0, is_match).is_some(), "")).await
}

async fn one_replica_is_faulted_and_killed_alone(lab: &Lab) -> Outcome {
    start_two(lab).await?;
    let request_hold = lab.hold_requests(requests_for::<ConfigMap>().writes().from("a"), "a write");
    lab.send_input("create a");
    let held_request = request_hold.fired().await?;
    lab.kill_replica("a").await?;
    lab.send_input("create b");
    lab.eventually(FINDING, async || succeed_if(lab.writes::<ConfigMap>(0).len() == 1, "")).await?;
    request_hold.release();
    assert_eq!(lab.wait_for_reply(held_request).await?.status, 201);
    let writers: Vec<String> = lab.writes::<ConfigMap>(0).into_iter().map(|it| it.who).collect();
    assert_eq!(writers, ["b", "a"]);

    let asked = lab.send_input("exit a");
    lab.give_probe_time_to_react().await?;
    assert_eq!(lab.find(asked, |event_kind| matches!(event_kind, EventKind::Exited { .. })), None);
    Ok(())
}

async fn only_an_allowed_replica_may_exit(lab: &Lab) -> Outcome {
    start_two(lab).await?;
    lab.allow_exit("a");
    lab.send_input("panic a");
    has_exited(lab, "a").await?;
    lab.give_probe_time_to_react().await?;
    lab.send_input("exit b");
    lab.eventually(FINDING, async || succeed_if(false, "")).await
}

async fn finalizers_are_left_in_both_namespaces(lab: &Lab) -> Outcome {
    let mut copy = ConfigMap { metadata: meta("held", &[]), ..ConfigMap::default() };
    copy.finalizers_mut().push("test.example/held".into());
    let mut mirror = mirrors::new_mirror(lab, &copy);
    mirror.metadata.finalizers = copy.metadata.finalizers.clone();
    lab.create(mirror).await?;
    lab.second_namespace().create(copy).await.map(drop)
}

async fn findings(
    tools: &Tools,
    cluster: &Cluster,
    script: Script,
) -> anyhow::Result<Vec<Finding>> {
    let kubectl = shell_quote(tools.program(&KUBECTL).await?);
    let program = Program::Shell(format!("k() {{ {kubectl} \"$@\"; }}; {REPLICA}"));
    const GRANTS: &[Grant] = &[Grant::CONFIG_MAPS, Grant::CONFIG_MAPS.in_second_namespace()];
    let drill = Drill { grants: GRANTS, ..Drill::new(0, script) };
    let recorder = Recorder::default();
    drill.run(cluster, &program, None, 1, &recorder).await?;
    let finding = |event: &trace::Event| match &event.kind {
        EventKind::Finding(finding) => Some(finding.clone()),
        _ => None,
    };
    Ok(recorder.read(|events| events.iter().filter_map(finding).collect()))
}

#[tokio::test(flavor = "multi_thread")]
async fn replicas_end_one_at_a_time() -> anyhow::Result<()> {
    let tools = Tools::from_env()?;
    let cluster = Cluster::temporary(&tools, Profile::Minimal).await?;
    let script: Script = |lab| Box::pin(one_replica_is_faulted_and_killed_alone(lab));
    assert_eq!(findings(&tools, &cluster, script).await?, []);

    let script: Script = |lab| Box::pin(only_an_allowed_replica_may_exit(lab));
    let found = findings(&tools, &cluster, script).await?;
    let [Finding { code, message, .. }] = &found[..] else { panic!("{found:?}") };
    assert_eq!(code, "probe-exited");
    assert!(message.starts_with("Your b exited with status 3"), "{message}");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_leaves_no_finalizer_to_keep_its_namespaces() -> anyhow::Result<()> {
    let (tools, folder) = (Tools::from_env()?, TempFolder::new()?);
    let home = ClusterStore::new(folder.path(), &tools);
    // Nothing here may panic, or the cluster would not be removed.
    let look = async {
        let cluster = home.up(Some(Backend::Embedded), install_resources).await?;
        let script: Script = |lab| Box::pin(finalizers_are_left_in_both_namespaces(lab));
        let found = findings(&tools, &cluster, script).await?;
        let (client, all) = (cluster.access.client("default")?, ListParams::default());
        let spaces =
            Api::<Namespace>::all(client.clone()).list(&all.clone().labels(RUN_LABEL)).await?;
        let mirrors = Api::<Mirror>::all(client.clone()).list(&all).await?;
        let copies = Api::<ConfigMap>::all(client).list(&all).await?;
        let mut left: Vec<String> =
            mirrors.iter().flat_map(|it| it.finalizers().to_vec()).collect();
        left.extend(copies.iter().flat_map(|it| it.finalizers().to_vec()));
        let staying = spaces.iter().filter(|it| it.metadata.deletion_timestamp.is_none());
        left.extend(staying.map(ResourceExt::name_any));
        anyhow::Ok((found, left))
    };
    let outcome = look.await;
    home.down(Some(Backend::Embedded)).await?;
    assert_eq!(outcome?, (vec![], vec![]));
    Ok(())
}
