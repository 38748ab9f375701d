//! Tests the lab's fault injection, and how it classifies the effect of each write. The program
//! under test (the probe) is a shell script that calls kubectl on a real cluster.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use cluster::{Cluster, Profile};
use drills::{models::roster, script::*};
use futures::future::{LocalBoxFuture, join_all};
use host::{
    shell_quote,
    tools::{KUBECTL, Tools},
};
use k8s_openapi::api::core::v1::ConfigMap;
use lab::Program;
use trace::{EventKind, Recorder, Verdict};

const FINDING: FindingType = FindingType::new("test-rule", "");

type Script = fn(&Lab) -> LocalBoxFuture<'_, Outcome>;

fn writes() -> proxy::Filter {
    requests_for::<ConfigMap>().writes()
}

fn effects(lab: &Lab) -> Vec<(Effect, String)> {
    lab.writes::<ConfigMap>(0).into_iter().map(|write| (write.effect, write.name)).collect()
}

async fn every_verb_is_read_as_its_effect(lab: &Lab) -> Outcome {
    use Effect::{Changed, Created, Deleted, Nothing};
    lab.expect_printed(FINDING, lab.start_probe().await?, &["READY"]).await?;
    for step in ["a", "b", "c", "d", "e", "f", "g", "h"] {
        lab.expect_printed(FINDING, lab.send_input(step), &["DONE", step]).await?;
    }
    let expected = [
        (Created, "x"),
        (Changed, "x"),
        (Nothing, "x"),
        (Deleted, "x"),
        (Created, "y"),
        (Deleted, "y"),
    ];
    assert_eq!(effects(lab), expected.map(|(effect, name)| (effect, name.to_owned())));
    let change = lab.writes::<ConfigMap>(0).remove(1);
    assert_eq!((change.before.unwrap().data, change.after.unwrap().data.unwrap().len()), (None, 1));
    Ok(())
}

/// A dry run and a refused write come in the middle, and have no effect.
const EVERY_VERB: &str = r#"k get configmaps; echo READY; while read -r step; do case $step in
    a | g) k create configmap "$(echo $step | tr ag xy)" ;;
    b | c) k patch configmap x --patch '{"data":{"k":"v"}}' ;;
    d) k delete configmap x --dry-run=server ;;
    e) k create configmap x ;;
    f) k delete configmap x --wait=false ;;
    h) k delete --raw "/api/v1/namespaces/$(k config view -o 'jsonpath={..namespace}')/configmaps" ;;
    esac; echo "DONE $step"; done"#;

async fn a_held_write_lands_after_its_sender_is_killed(lab: &Lab) -> Outcome {
    let request_hold = lab.hold_requests(writes(), "a write");
    lab.start_probe().await?;
    let request = request_hold.fired().await?;
    lab.kill_probe().await?;
    assert!(lab.get::<ConfigMap>("x").await?.is_none());
    request_hold.release();
    lab.eventually(FINDING, async || succeed_if(lab.reply_to(request).is_some(), "")).await?;
    assert_eq!(effects(lab), [(Effect::Created, "x".into())]);
    Ok(())
}

async fn a_kill_is_sigkill_and_the_next_start_is_a_new_process(lab: &Lab) -> Outcome {
    let mut pids = Vec::new();
    for _ in 0..2 {
        let (_, mark) = lab.expect_printed(FINDING, lab.start_probe().await?, &["READY"]).await?;
        lab.kill_probe().await?;
        let status = std::fs::read_to_string(format!("/proc/{}/stat", mark.field(0)));
        assert!(status.is_err() || status.is_ok_and(|status| status.contains(") Z ")));
        pids.push(mark.fields);
    }
    assert!(pids[0] != pids[1] && lab.printed_lines(0, "DONE").is_empty());
    Ok(())
}

async fn a_refused_write_has_no_effect_until_the_fault_lifts(lab: &Lab) -> Outcome {
    let refusal = lab.refuse(writes(), INTERNAL_ERROR, "a write");
    lab.start_probe().await?;
    refusal.fired().await?;
    assert!(lab.get::<ConfigMap>("x").await?.is_none() && effects(lab).is_empty());
    refusal.release();
    lab.eventually(FINDING, async || succeed_if(effects(lab).len() == 1, "")).await
}

async fn an_expiry_discards_what_was_held(lab: &Lab) -> Outcome {
    let started = lab.start_probe().await?;
    lab.watching::<ConfigMap>().await?;
    let held = lab.hold_watch::<ConfigMap>();
    roster::add_input(lab).await?;
    held.fired().await?;
    lab.expire_watch::<ConfigMap>(held).await?;
    lab.expect_printed(FINDING, started, &["DONE"]).await?;
    let delivered = lab.collect(started, |event_kind| match event_kind {
        EventKind::Delivered { name, .. } => Some(name.clone()),
        _ => None,
    });
    assert_eq!(delivered.into_iter().map(|(_, name)| name).collect::<Vec<_>>(), ["410 Expired"]);
    Ok(())
}

async fn a_fault_that_cannot_fire_is_a_finding(lab: &Lab) -> Outcome {
    let request_hold = lab.hold_requests(writes(), "a write");
    lab.start_probe().await?;
    request_hold.fired().await.map(drop)
}

async fn a_violated_invariant_takes_precedence_over_later_results(lab: &Lab) -> Outcome {
    lab.forbid_writes::<ConfigMap>(FindingType::new("forbidden", ""), |write| {
        Some(write.name.clone())
    });
    lab.expect_printed(FINDING, lab.start_probe().await?, &["DONE"]).await.map(drop)
}

/// One test, because the cases share a cluster.
#[tokio::test(flavor = "multi_thread")]
async fn the_lab_does_what_its_drills_rely_on() {
    let create = "until k create configmap x; do sleep 0.1; done";
    let stubborn = "trap 'echo DONE' EXIT HUP INT TERM; k get configmaps; echo READY $$";
    let cases: [(Script, &str, Option<&str>); 7] = [
        (|lab| Box::pin(every_verb_is_read_as_its_effect(lab)), EVERY_VERB, None),
        (|lab| Box::pin(a_held_write_lands_after_its_sender_is_killed(lab)), create, None),
        (
            |lab| Box::pin(a_kill_is_sigkill_and_the_next_start_is_a_new_process(lab)),
            stubborn,
            None,
        ),
        (|lab| Box::pin(a_refused_write_has_no_effect_until_the_fault_lifts(lab)), create, None),
        (
            |lab| Box::pin(an_expiry_discards_what_was_held(lab)),
            "k get cm --watch; echo DONE",
            None,
        ),
        (
            |lab| Box::pin(a_fault_that_cannot_fire_is_a_finding(lab)),
            "k get cm",
            Some("never-sent"),
        ),
        (
            |lab| Box::pin(a_violated_invariant_takes_precedence_over_later_results(lab)),
            create,
            Some("forbidden"),
        ),
    ];

    let tools = Tools::from_env().unwrap();
    let kubectl = shell_quote(tools.program(&KUBECTL).await.unwrap());
    let cluster = Cluster::temporary(&tools, Profile::Minimal).await.unwrap();
    for pair in cases.chunks(2) {
        join_all(pair.iter().map(async |(script, probe, expected)| {
            let drill = Drill {
                grants: const { &[Grant::CONFIG_MAPS] },
                output_keywords: &["READY", "DONE"],
                ..Drill::new(0, *script)
            };
            let program =
                Program::Shell(format!("k() {{ {kubectl} \"$@\"; }}; {probe}; sleep 1000"));
            let recorder = Recorder::default();
            let result = drill.run(&cluster, &program, None, 1, &recorder).await.unwrap();
            let findings: Vec<trace::Finding> = recorder.read(|events| {
                let finding = |event: &trace::Event| match &event.kind {
                    EventKind::Finding(finding) => Some(finding.clone()),
                    _ => None,
                };
                events.iter().filter_map(finding).collect()
            });
            let codes: Vec<&str> = findings.iter().map(|finding| finding.code.as_str()).collect();
            assert_eq!(codes, expected.as_slice(), "{probe}: {findings:?}");
            assert_eq!(result.verdict == Verdict::Pass, expected.is_none());
        }))
        .await;
    }
}
