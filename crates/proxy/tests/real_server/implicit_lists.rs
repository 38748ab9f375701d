//! Tests the proxy on a watch with bookmarks and no resourceVersion, which the server treats as a
//! streaming list although the client did not ask for one.

use futures::StreamExt;
use kube::api::{WatchEvent, WatchParams};
use proxy::{Action, FaultRule, Filter, Refusal};
use trace::EventKind;

use crate::fixture::{Fixture, next, with_timeout};

const NO_VERSION: [&str; 2] = ["", "0"];

#[tokio::test]
async fn the_server_marks_the_end_of_the_initial_events() {
    let fixture = Fixture::with(&["a"]).await;
    for version in NO_VERSION {
        let watch = fixture.direct.watch(&WatchParams::default(), version).await;
        let mut events = watch.unwrap().boxed();
        assert_eq!(next(&mut events).await, "ADDED a");
        let Some(Ok(WatchEvent::Bookmark(end))) = with_timeout(events.next()).await else {
            panic!()
        };
        assert_eq!(end.metadata.annotations["k8s.io/initial-events-end"], "true");
    }
}

#[tokio::test]
async fn without_bookmarks_nothing_marks_it_and_there_is_no_list_to_hold() {
    let fixture = Fixture::with(&["a"]).await;
    let hold = fixture.inject(Action::HoldList);
    let params = WatchParams::default().disable_bookmarks();
    let mut events = fixture.proxied.watch(&params, "").await.unwrap().boxed();
    assert_eq!(next(&mut events).await, "ADDED a");
    fixture.create("b").await;
    assert_eq!(next(&mut events).await, "ADDED b");
    assert!(hold.hits().is_empty());
}

#[tokio::test]
async fn its_end_is_held_as_a_list_is() {
    for version in NO_VERSION {
        let fixture = Fixture::with(&["a", "b"]).await;
        let hold = fixture.inject(Action::HoldList);
        let mut events = fixture.watch_from(version).await;
        fixture.until(|| hold.hits().len() == 1).await;
        fixture.create("c").await;
        assert_eq!(fixture.delivered(), ["ADDED a"]);
        fixture.lift(&hold);
        for expected in ["ADDED a", "ADDED b", "BOOKMARK", "ADDED c"] {
            assert_eq!(next(&mut events).await, expected);
        }
    }
}

#[tokio::test]
async fn it_is_refused_as_a_list_and_not_counted_as_one() {
    let (fixture, lists) = (Fixture::with(&["a"]).await, Filter::all().lists());
    let refusal = Action::Fail(Refusal::new(500, "InternalError", "no lists today"));
    let outage = fixture.proxy.inject(FaultRule::new(refusal, lists.clone()));
    let _events = fixture.proxied.watch(&WatchParams::default(), "").await;
    assert_eq!((outage.hits().len(), fixture.replies()[0].status), (1, 500));

    let counted = fixture.recorded(|event| match event {
        EventKind::Request(request) => Some(lists.matches(request)),
        _ => None,
    });
    assert_eq!(counted, [false]);
}
