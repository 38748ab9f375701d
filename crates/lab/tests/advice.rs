//! Tests the advice that a timeout gives, with kubectl as the program under test (the probe), on a
//! real cluster.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use cluster::{Cluster, Profile};
use host::tools::{KUBECTL, Tools};
use lab::{FindingType, Grant, Lab, Mismatch, Program, Setup, succeed_if};
use proxy::Filter;
use trace::{EventKind, Recorder};

const FINDING: FindingType =
    FindingType::new("wrong", "What triggers it?").asks_what_triggers_reconcile();

/// Lets the probe create the ConfigMap `written`, and then times out with `mismatch`.
async fn advice_for(cluster: &Cluster, program: &Program, mismatch: Mismatch) -> String {
    let setup = Setup { grants: &[Grant::CONFIG_MAPS], ..Setup::default() };
    let recorder = Recorder::default();
    let lab = Lab::open(&setup, cluster, program, 1, &recorder).await.unwrap();
    lab.run(async |lab| {
        lab.note("starts the probe");
        lab.start_probe().await?;
        let has_written =
            async || succeed_if(!lab.requests(0, &Filter::all().writes()).is_empty(), "");
        lab.eventually_allowing(std::time::Duration::from_secs(60), FINDING, has_written).await?;
        lab.eventually(FINDING, async || succeed_if(false, mismatch.clone())).await
    })
    .await;
    match recorder.read(|events| events.last().unwrap().kind.clone()) {
        EventKind::Finding(finding) => finding.advice,
        other => panic!("{other:?}"),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn advice_describes_the_last_write_only_to_the_object_of_the_mismatch() {
    let tools = Tools::from_env().unwrap();
    let kubectl = host::shell_quote(tools.program(&KUBECTL).await.unwrap());
    let program = Program::Shell(format!("{kubectl} create configmap written; sleep 1000"));
    let cluster = Cluster::temporary(&tools, Profile::Minimal).await.unwrap();

    let (same, other) = tokio::join!(
        advice_for(&cluster, &program, Mismatch::about("written", "It was wrong")),
        advice_for(&cluster, &program, Mismatch::about("other", "It differed from written")),
    );
    assert!(same.contains("CREATE of written, which the server accepted"), "{same}");
    assert_eq!(other, "What triggers it?");
}
