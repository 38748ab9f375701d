//! Tests that a host cluster and two member clusters are isolated from each other behind the proxy.
//! The program under test (the probe) is a shell script that calls kubectl.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use cluster::{Cluster, MEMBERS, Profile};
use drills::script::*;
use host::{
    shell_quote,
    tools::{KUBECTL, Tools},
};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use lab::Program;
use proxy::Outage;
use trace::{Recorder, Verdict};

const FINDING: FindingType = FindingType::new("test-rule", "");

/// It prints its credentials in both forms. Then each line names a cluster and a ConfigMap to make
/// there. `mixed` is east's address with west's token.
const PROBE: &str = r#"here=$(dirname "$KUBECONFIG"); cp "$KUBECONFIG" "$here/host"
    for name in east west; do
        encoded=$(k get secret $name-kubeconfig -o 'jsonpath={.data.kubeconfig}'); echo "$encoded"
        echo "$encoded" | base64 -d | tee "$here/$name"
    done
    sed "s/.*\"token\".*/$(grep '"token"' "$here/west")/" "$here/east" > "$here/mixed"
    echo READY
    while read -r cluster name; do
        k --kubeconfig "$here/$cluster" create configmap "$name" && echo "DONE $name yes" || echo "DONE $name no"
    done"#;

async fn creates(lab: &Lab, cluster: &str, name: &str) -> Outcome<bool> {
    let asked = lab.send_input(&format!("{cluster} {name}"));
    Ok(lab.expect_printed(FINDING, asked, &["DONE", name]).await?.1.field(1) == "yes")
}

async fn script(lab: &Lab) -> Outcome {
    for name in MEMBERS {
        lab.join(name).await?;
    }
    lab.expect_printed(FINDING, lab.start_probe().await?, &["READY"]).await?;
    assert!(creates(lab, "east", "a").await?);
    assert!(!creates(lab, "host", "b").await?, "the grant is for members alone");
    assert!(!creates(lab, "mixed", "c").await?, "a token works at one endpoint only");

    let outage = lab.make_unreachable("east", Outage::Refusing);
    assert!(!creates(lab, "east", "d").await? && creates(lab, "west", "e").await?);
    outage.release();
    assert!(creates(lab, "east", "f").await?);

    let writes = lab.writes::<ConfigMap>(0).into_iter().map(|it| it.cluster + " " + &it.name);
    assert_eq!(writes.collect::<Vec<_>>(), ["east a", "west e", "east f"]);
    for (place, has_it) in
        [(&**lab, false), (lab.member("east"), true), (lab.member("west"), false)]
    {
        assert_eq!(place.get::<ConfigMap>("a").await?.is_some(), has_it);
    }

    let trace = serde_json::to_string(&lab.collect(0, |event_kind| Some(event_kind.clone())))?;
    assert_eq!(trace.matches("[token]").count(), 4);
    for secret in lab.list::<Secret>("").await? {
        let bytes = &secret.data.unwrap()["kubeconfig"];
        let kubeconfig: serde_json::Value = serde_json::from_slice(&bytes.0)?;
        assert!(!trace.contains(kubeconfig["users"][0]["user"]["token"].as_str().unwrap()));
        assert!(!trace.contains(serde_json::json!(bytes).as_str().unwrap()));
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn each_member_is_a_cluster_of_its_own_behind_the_proxy() {
    const DRILL: Drill = Drill {
        topology: Topology::Fleet,
        grants: &[Grant::within_namespace("", "secrets"), Grant::CONFIG_MAPS.in_members()],
        output_keywords: &["READY", "DONE"],
        ..Drill::new(0, |lab| Box::pin(script(lab)))
    };
    let tools = Tools::from_env().unwrap();
    let kubectl = shell_quote(tools.program(&KUBECTL).await.unwrap());
    let host = Cluster::temporary(&tools, Profile::Minimal).await.unwrap();
    drills::install_resources(&host.access).await.unwrap();

    let program = Program::Shell(format!("k() {{ {kubectl} \"$@\"; }}; {PROBE}"));
    let recorder = Recorder::default();
    let result = DRILL.run(&host, &program, None, 1, &recorder).await.unwrap();
    assert_eq!(result.verdict, Verdict::Pass, "{:?}", recorder.read(|all| all.last().cloned()));
}
