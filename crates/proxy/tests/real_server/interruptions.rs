//! The ways in which a watch can end, or seem not to.

use futures::{AsyncReadExt, StreamExt};
use kube::api::WatchParams;
use proxy::{Action, Filter, Interruption, Recipe};

use crate::bench::{Bench, next};

fn interrupt(bench: &Bench, how: Interruption) -> usize {
    bench.proxy.interrupt(&Filter::all(), &how).len()
}

#[tokio::test]
async fn a_closed_watch_resumes_with_what_was_queued() {
    let bench = Bench::with(&[]).await;
    let version = bench.version().await;
    let (mut events, hold) = (bench.watch_from(&version).await, bench.inject(Action::HoldWatch));
    bench.create("a").await;
    bench.until(|| hold.hits().len() == 1).await;
    assert_eq!(interrupt(&bench, Interruption::Close), 1);
    bench.lift(&hold);
    assert_eq!(next(&mut events).await, "ended");
    assert_eq!(next(&mut bench.watch_from(&version).await).await, "ADDED a");
}

#[tokio::test]
async fn a_cut_leaves_the_client_with_half_an_event_and_a_broken_connection() {
    let bench = Bench::with(&["a"]).await;
    let hold = bench.inject(Action::HoldWatch);
    let uri = format!("/api/v1/namespaces/{}/configmaps?watch=1", bench.namespace);
    let request = http::Request::get(uri).body(Vec::new()).unwrap();
    let body = bench.through.clone().into_client().request_stream(request).await.unwrap();
    bench.until(|| hold.hits().len() == 1).await;
    assert_eq!(interrupt(&bench, Interruption::CutMidEvent), 1);

    let mut bytes = Vec::new();
    assert!(std::pin::pin!(body).read_to_end(&mut bytes).await.is_err());
    assert!(bytes.starts_with(br#"{"type":"ADDED""#) && !bytes.ends_with(b"\n"));
}

#[tokio::test]
async fn an_expired_watch_and_its_resumption_get_410_and_a_new_list_mends_it() {
    let bench = Bench::with(&[]).await;
    let old = bench.version().await;
    let (mut events, hold) = (bench.watch_from(&old).await, bench.inject(Action::HoldWatch));
    bench.create("unseen").await;
    bench.proxy.forget_before(Filter::all(), bench.version().await.parse().unwrap());
    assert_eq!(interrupt(&bench, Interruption::Expire), 1);
    bench.lift(&hold);
    for events in [&mut events, &mut bench.watch_from(&old).await] {
        assert_eq!([next(events).await, next(events).await], ["ERROR 410", "ended"]);
    }

    let mut events = bench.watch().await;
    bench.create("seen").await;
    assert_eq!(next(&mut events).await, "ADDED seen");
    assert_eq!(next(&mut bench.watch_from("0").await).await, "ADDED seen");
}

#[tokio::test]
async fn a_silent_watch_says_nothing_while_a_new_one_works() {
    let bench = Bench::with(&[]).await;
    let _silent = bench.watch().await;
    assert_eq!(interrupt(&bench, Interruption::Silence), 1);
    let mut fresh = bench.watch().await;
    for name in ["a", "b"] {
        bench.create(name).await;
        assert_eq!(next(&mut fresh).await, format!("ADDED {name}"));
    }
    assert_eq!(bench.delivered(), ["ADDED a", "ADDED b"]);
    assert_eq!(bench.recorded(|what| matches!(what, trace::What::Ended { .. }).then_some(())), []);
}

#[tokio::test]
async fn a_bookmark_queues_behind_held_events_and_goes_only_to_who_asked() {
    let bench = Bench::with(&[]).await;
    let without = WatchParams::default().disable_bookmarks();
    let _plain = bench.through.watch(&without, &bench.version().await).await.unwrap().boxed();
    let (mut events, hold) = (bench.watch().await, bench.inject(Action::HoldWatch));
    bench.create("a").await;
    bench.until(|| hold.hits().len() == 2).await;
    let version = bench.version().await.parse().unwrap();
    assert_eq!(bench.proxy.bookmark(&Filter::all(), "v1", "ConfigMap", version).len(), 1);
    bench.lift(&hold);
    assert_eq!([next(&mut events).await, next(&mut events).await], ["ADDED a", "BOOKMARK"]);
}

#[tokio::test]
async fn a_fault_interrupts_a_watch_at_the_change_that_it_names() {
    let bench = Bench::with(&[]).await;
    let mut events = bench.watch().await;
    bench.proxy.inject(Recipe::new(Action::Interrupt(Interruption::Expire), Filter::all()).nth(2));
    bench.create("a").await;
    bench.create("b").await;
    for expected in ["ADDED a", "ERROR 410", "ended"] {
        assert_eq!(next(&mut events).await, expected);
    }
}
