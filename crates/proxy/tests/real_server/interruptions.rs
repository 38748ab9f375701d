//! Tests the ways in which the proxy can end or silence a watch.

use std::time::Duration;

use futures::{AsyncReadExt, StreamExt};
use kube::api::WatchParams;
use proxy::{Action, FaultRule, Filter, Interruption};

use crate::fixture::{Fixture, next};

fn interrupt(fixture: &Fixture, how: Interruption) -> usize {
    fixture.proxy.interrupt(&Filter::all(), &how).len()
}

#[tokio::test]
async fn a_closed_watch_resumes_with_what_was_queued() {
    let fixture = Fixture::with(&[]).await;
    let version = fixture.version().await;
    let (mut events, hold) =
        (fixture.watch_from(&version).await, fixture.inject(Action::HoldWatch));
    fixture.create("a").await;
    fixture.until(|| hold.hits().len() == 1).await;
    assert_eq!(interrupt(&fixture, Interruption::Close), 1);
    fixture.lift(&hold);
    assert_eq!(next(&mut events).await, "ended");
    assert_eq!(next(&mut fixture.watch_from(&version).await).await, "ADDED a");
}

#[tokio::test]
async fn a_watch_ends_when_its_timeout_has_passed_on_the_clock_of_the_run() {
    let fixture = Fixture::with(&[]).await;
    let (params, version) = (WatchParams::default().timeout(200), fixture.version().await);
    let mut events = fixture.proxied.watch(&params, &version).await.unwrap().boxed();
    fixture.recorder.skip(Duration::from_secs(100));
    fixture.create("a").await;
    assert_eq!(next(&mut events).await, "ADDED a");
    fixture.recorder.skip(Duration::from_secs(100));
    assert_eq!(next(&mut events).await, "ended");
}

#[tokio::test]
async fn a_cut_leaves_the_client_with_half_an_event_and_a_broken_connection() {
    let fixture = Fixture::with(&["a"]).await;
    let hold = fixture.inject(Action::HoldWatch);
    let uri = format!("/api/v1/namespaces/{}/configmaps?watch=1", fixture.namespace);
    let request = http::Request::get(uri).body(Vec::new()).unwrap();
    let body = fixture.proxied.clone().into_client().request_stream(request).await.unwrap();
    fixture.until(|| hold.hits().len() == 1).await;
    assert_eq!(interrupt(&fixture, Interruption::CutMidEvent), 1);

    let mut bytes = Vec::new();
    assert!(std::pin::pin!(body).read_to_end(&mut bytes).await.is_err());
    assert!(bytes.starts_with(br#"{"type":"ADDED""#) && !bytes.ends_with(b"\n"));
}

#[tokio::test]
async fn an_expired_watch_gets_410_until_the_client_lists_again() {
    let fixture = Fixture::with(&[]).await;
    let old = fixture.version().await;
    let (mut events, hold) = (fixture.watch_from(&old).await, fixture.inject(Action::HoldWatch));
    fixture.create("unseen").await;
    fixture.proxy.expire_versions_before(Filter::all(), fixture.version().await.parse().unwrap());
    assert_eq!(interrupt(&fixture, Interruption::Expire), 1);
    fixture.lift(&hold);
    for events in [&mut events, &mut fixture.watch_from(&old).await] {
        assert_eq!([next(events).await, next(events).await], ["ERROR 410", "ended"]);
    }

    let mut events = fixture.watch().await;
    fixture.create("seen").await;
    assert_eq!(next(&mut events).await, "ADDED seen");
    assert_eq!(next(&mut fixture.watch_from("0").await).await, "ADDED seen");
}

#[tokio::test]
async fn a_silent_watch_says_nothing_while_a_new_one_works() {
    let fixture = Fixture::with(&[]).await;
    let _silent = fixture.watch().await;
    assert_eq!(interrupt(&fixture, Interruption::Silence), 1);
    let mut fresh = fixture.watch().await;
    for name in ["a", "b"] {
        fixture.create(name).await;
        assert_eq!(next(&mut fresh).await, format!("ADDED {name}"));
    }
    assert_eq!(fixture.delivered(), ["ADDED a", "ADDED b"]);
    assert_eq!(
        fixture
            .recorded(|event| matches!(event, trace::EventKind::WatchEnded { .. }).then_some(())),
        []
    );
}

#[tokio::test]
async fn a_bookmark_queues_behind_held_events_and_goes_only_to_who_asked() {
    let fixture = Fixture::with(&[]).await;
    let without = WatchParams::default().disable_bookmarks();
    let _plain = fixture.proxied.watch(&without, &fixture.version().await).await.unwrap().boxed();
    let (mut events, hold) = (fixture.watch().await, fixture.inject(Action::HoldWatch));
    fixture.create("a").await;
    fixture.until(|| hold.hits().len() == 2).await;
    let version = fixture.version().await.parse().unwrap();
    assert_eq!(fixture.proxy.bookmark(&Filter::all(), "v1", "ConfigMap", version).len(), 1);
    fixture.lift(&hold);
    assert_eq!([next(&mut events).await, next(&mut events).await], ["ADDED a", "BOOKMARK"]);
}

#[tokio::test]
async fn a_fault_interrupts_a_watch_at_the_change_that_it_names() {
    let fixture = Fixture::with(&[]).await;
    let mut events = fixture.watch().await;
    fixture
        .proxy
        .inject(FaultRule::new(Action::Interrupt(Interruption::Expire), Filter::all()).nth(2));
    fixture.create("a").await;
    fixture.create("b").await;
    for expected in ["ADDED a", "ERROR 410", "ended"] {
        assert_eq!(next(&mut events).await, expected);
    }
}
