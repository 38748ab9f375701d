//! Tests the proxy's faults that act on a single request.

use kube::api::{ListParams, Patch, PatchParams, PostParams};
use proxy::{Action, FaultRule, Filter, Refusal};
use serde_json::json;
use trace::history::Effect;

use crate::fixture::{Fixture, config_map};

async fn create(fixture: &Fixture, name: &str) -> kube::Result<()> {
    fixture.proxied.create(&PostParams::default(), &config_map(name)).await.map(drop)
}

async fn exists(fixture: &Fixture, name: &str) -> bool {
    fixture.direct.get_opt(name).await.unwrap().is_some()
}

#[tokio::test]
async fn a_held_write_applies_to_the_state_at_its_release() {
    let fixture = Fixture::with(&[]).await;
    let hold = fixture.inject(Action::HoldRequest);
    let (outcome, ()) = tokio::join!(create(&fixture, "a"), async {
        fixture.until(|| hold.hits().len() == 1).await;
        fixture.create("a").await;
        fixture.lift(&hold);
    });
    assert!(matches!(outcome, Err(kube::Error::Api(status)) if status.code == 409));
    assert!(!fixture.replies()[0].injected);
}

#[tokio::test]
async fn a_held_write_is_overtaken_and_still_applied_after_its_sender_has_gone() {
    let fixture = Fixture::with(&[]).await;
    let hold = fixture.proxy.inject(FaultRule::new(Action::HoldRequest, Filter::all()).nth(1));
    tokio::select! {
        _ = create(&fixture, "late") => panic!("it got through"),
        () = fixture.until(|| hold.hits().len() == 1) => {}
    }
    create(&fixture, "early").await.unwrap();
    assert!(!exists(&fixture, "late").await);
    fixture.lift(&hold);
    fixture.until(|| fixture.replies().len() == 2).await;
    assert!(exists(&fixture, "late").await);
}

#[tokio::test]
async fn a_refused_write_never_reaches_the_server_and_others_pass() {
    let fixture = Fixture::with(&[]).await;
    let refusal = Refusal::new(403, "Forbidden", "not today");
    let fault = fixture
        .proxy
        .inject(FaultRule::new(Action::Fail(refusal), Filter::all().writes().named("a")));
    let Err(kube::Error::Api(status)) = create(&fixture, "a").await else { panic!("it passed") };
    assert_eq!((status.code, status.message.as_str()), (403, "not today"));
    assert!(fixture.replies()[0].injected && !exists(&fixture, "a").await);
    create(&fixture, "b").await.unwrap();
    fixture.lift(&fault);
    create(&fixture, "a").await.unwrap();
}

#[tokio::test]
async fn a_lost_reply_is_an_error_for_a_write_that_happened() {
    let fixture = Fixture::with(&[]).await;
    fixture.proxy.inject(FaultRule::new(Action::LoseReply, Filter::all()).nth(2));
    create(&fixture, "a").await.unwrap();
    assert!(!matches!(create(&fixture, "b").await, Ok(()) | Err(kube::Error::Api(_))));
    create(&fixture, "c").await.unwrap();
    assert!(exists(&fixture, "b").await);
    assert_eq!(
        fixture.replies().iter().map(|reply| reply.lost).collect::<Vec<_>>(),
        [false, true, false]
    );
}

#[tokio::test]
async fn a_write_whose_reply_is_held_has_already_happened() {
    let fixture = Fixture::with(&[]).await;
    let hold = fixture.inject(Action::HoldReply);
    let mut creating = std::pin::pin!(create(&fixture, "a"));
    tokio::select! {
        _ = &mut creating => panic!("it was answered"),
        () = fixture.until(|| hold.hits().len() == 1) => {}
    }
    assert!(exists(&fixture, "a").await);
    fixture.lift(&hold);
    creating.await.unwrap();
}

#[tokio::test]
async fn pages_are_shortened_only_for_a_client_that_takes_pages() {
    let fixture = Fixture::with(&["a", "b", "c"]).await;
    fixture.inject(Action::ShortPages(2));
    for (params, count) in [(ListParams::default().limit(500), 2), (ListParams::default(), 3)] {
        assert_eq!(fixture.proxied.list(&params).await.unwrap().items.len(), count);
    }
}

#[tokio::test]
async fn a_fault_that_waits_for_an_effect_counts_no_other_write() {
    let fixture = Fixture::with(&[]).await;
    let rule = FaultRule::new(Action::LoseReply, Filter::all()).with_effect(Effect::Changed);
    fixture.proxy.inject(rule.nth(2));
    create(&fixture, "a").await.unwrap();
    for (value, is_answered) in [("0", true), ("1", true), ("1", true), ("2", false), ("3", true)] {
        let patch = Patch::Merge(json!({ "data": { "k": value } }));
        let reply = fixture.proxied.patch("a", &PatchParams::default(), &patch).await;
        assert_eq!(reply.is_ok(), is_answered, "{value}");
    }
}
