//! Tests that holding a list or a watch in the proxy delays it and changes nothing else.

use futures::StreamExt;
use kube::api::{ListParams, WatchParams};
use proxy::Action;

use crate::fixture::{Fixture, next};

#[tokio::test]
async fn a_held_list_is_the_snapshot_from_before_the_hold() {
    let fixture = Fixture::with(&["a"]).await;
    let (hold, all) = (fixture.inject(Action::HoldList), ListParams::default());
    let (list, ()) = tokio::join!(fixture.proxied.list(&all), async {
        fixture.until(|| hold.hits().len() == 1).await;
        fixture.create("b").await;
        assert_eq!(fixture.replies(), []);
        fixture.lift(&hold);
    });
    assert_eq!(list.unwrap().items.len(), 1);
}

#[tokio::test]
async fn of_a_paged_list_only_the_last_page_is_held() {
    let fixture = Fixture::with(&["a", "b", "c"]).await;
    let (hold, pages) = (fixture.inject(Action::HoldList), ListParams::default().limit(2));
    let token = fixture.proxied.list(&pages).await.unwrap().metadata.continue_.unwrap();
    let rest = pages.continue_token(&token);
    let (last, ()) = tokio::join!(fixture.proxied.list(&rest), async {
        fixture.until(|| hold.hits().len() == 1).await;
        assert_eq!(fixture.replies().len(), 1);
        fixture.lift(&hold);
    });
    assert_eq!(last.unwrap().items.len(), 1);
}

#[tokio::test]
async fn of_a_streaming_list_the_last_object_and_all_after_it_are_held() {
    let fixture = Fixture::with(&["a", "b"]).await;
    let hold = fixture.inject(Action::HoldList);
    let mut events =
        fixture.proxied.watch(&WatchParams::streaming_lists(), "").await.unwrap().boxed();
    fixture.until(|| hold.hits().len() == 1).await;
    fixture.create("c").await;
    assert_eq!(fixture.delivered(), ["ADDED a"]);
    fixture.lift(&hold);
    for expected in ["ADDED a", "ADDED b", "BOOKMARK", "ADDED c"] {
        assert_eq!(next(&mut events).await, expected);
    }
}

#[tokio::test]
async fn a_held_watch_keeps_every_event_in_order_and_lists_still_pass() {
    let fixture = Fixture::with(&[]).await;
    let mut events = fixture.watch().await;
    let hold = fixture.inject(Action::HoldWatch);
    fixture.create("a").await;
    fixture.direct.delete("a", &Default::default()).await.unwrap();
    fixture.create("b").await;
    fixture.until(|| hold.hits().len() == 3).await;
    assert_eq!(fixture.proxied.list(&ListParams::default()).await.unwrap().items.len(), 1);
    assert_eq!(fixture.delivered(), [""; 0]);
    fixture.lift(&hold);
    for expected in ["ADDED a", "DELETED a", "ADDED b"] {
        assert_eq!(next(&mut events).await, expected);
    }
}
