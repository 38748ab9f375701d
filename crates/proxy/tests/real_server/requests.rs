//! The faults that act on one request.

use kube::api::{ListParams, PostParams};
use proxy::{Action, Filter, Refusal};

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
    let gate = bench.proxy.inject_for(Action::Gate, Filter::all(), 0..1);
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
    let refusal = Refusal { code: 403, reason: "Forbidden", message: "not today" };
    let fault = bench.proxy.inject(Action::Fail(refusal), Filter::all().writes().named("a"));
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
    bench.proxy.inject_for(Action::LoseReply, Filter::all(), 1..2);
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
