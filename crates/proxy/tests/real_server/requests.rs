//! The faults that act on one request.

use kube::api::{ListParams, Patch, PatchParams, PostParams};
use proxy::{Action, Filter, Recipe, Refusal};
use serde_json::json;
use trace::history::Effect;

use crate::bench::{Bench, config_map};

async fn create(bench: &Bench, name: &str) -> kube::Result<()> {
    bench.through.create(&PostParams::default(), &config_map(name)).await.map(drop)
}

async fn exists(bench: &Bench, name: &str) -> bool {
    bench.direct.get_opt(name).await.unwrap().is_some()
}

#[tokio::test]
async fn a_gated_write_meets_the_world_as_it_is_on_release() {
    let bench = Bench::with(&[]).await;
    let gate = bench.inject(Action::Gate);
    let (outcome, ()) = tokio::join!(create(&bench, "a"), async {
        bench.until(|| gate.hits().len() == 1).await;
        bench.create("a").await;
        bench.lift(&gate);
    });
    assert!(matches!(outcome, Err(kube::Error::Api(status)) if status.code == 409));
    assert!(!bench.replies()[0].injected);
}

#[tokio::test]
async fn a_gated_write_is_overtaken_and_still_lands_after_its_sender_has_gone() {
    let bench = Bench::with(&[]).await;
    let gate = bench.proxy.inject(Recipe::new(Action::Gate, Filter::all()).nth(1));
    tokio::select! {
        _ = create(&bench, "late") => panic!("it got through"),
        () = bench.until(|| gate.hits().len() == 1) => {}
    }
    create(&bench, "early").await.unwrap();
    assert!(!exists(&bench, "late").await);
    bench.lift(&gate);
    bench.until(|| bench.replies().len() == 2).await;
    assert!(exists(&bench, "late").await);
}

#[tokio::test]
async fn a_refused_write_never_reaches_the_server_and_others_pass() {
    let bench = Bench::with(&[]).await;
    let refusal = Refusal::new(403, "Forbidden", "not today");
    let fault =
        bench.proxy.inject(Recipe::new(Action::Fail(refusal), Filter::all().writes().named("a")));
    let Err(kube::Error::Api(status)) = create(&bench, "a").await else { panic!("it passed") };
    assert_eq!((status.code, status.message.as_str()), (403, "not today"));
    assert!(bench.replies()[0].injected && !exists(&bench, "a").await);
    create(&bench, "b").await.unwrap();
    bench.lift(&fault);
    create(&bench, "a").await.unwrap();
}

#[tokio::test]
async fn a_lost_reply_is_an_error_for_a_write_that_happened() {
    let bench = Bench::with(&[]).await;
    bench.proxy.inject(Recipe::new(Action::LoseReply, Filter::all()).nth(2));
    create(&bench, "a").await.unwrap();
    assert!(!matches!(create(&bench, "b").await, Ok(()) | Err(kube::Error::Api(_))));
    create(&bench, "c").await.unwrap();
    assert!(exists(&bench, "b").await);
    assert_eq!(
        bench.replies().iter().map(|reply| reply.lost).collect::<Vec<_>>(),
        [false, true, false]
    );
}

#[tokio::test]
async fn a_write_whose_reply_is_held_has_already_happened() {
    let bench = Bench::with(&[]).await;
    let hold = bench.inject(Action::HoldReply);
    let mut creating = std::pin::pin!(create(&bench, "a"));
    tokio::select! {
        _ = &mut creating => panic!("it was answered"),
        () = bench.until(|| hold.hits().len() == 1) => {}
    }
    assert!(exists(&bench, "a").await);
    bench.lift(&hold);
    creating.await.unwrap();
}

#[tokio::test]
async fn pages_are_shortened_only_for_a_client_that_takes_pages() {
    let bench = Bench::with(&["a", "b", "c"]).await;
    bench.inject(Action::ShortPages(2));
    for (params, count) in [(ListParams::default().limit(500), 2), (ListParams::default(), 3)] {
        assert_eq!(bench.through.list(&params).await.unwrap().items.len(), count);
    }
}

#[tokio::test]
async fn a_fault_that_waits_for_an_effect_counts_no_other_write() {
    let bench = Bench::with(&[]).await;
    let recipe = Recipe::new(Action::LoseReply, Filter::all()).with_effect(Effect::Changed);
    bench.proxy.inject(recipe.nth(2));
    create(&bench, "a").await.unwrap();
    for (value, is_answered) in [("0", true), ("1", true), ("1", true), ("2", false), ("3", true)] {
        let patch = Patch::Merge(json!({ "data": { "k": value } }));
        let reply = bench.through.patch("a", &PatchParams::default(), &patch).await;
        assert_eq!(reply.is_ok(), is_answered, "{value}");
    }
}
