//! A hold delays, and changes nothing else.

use futures::StreamExt;
use kube::api::{ListParams, WatchParams};
use proxy::Action;

use crate::bench::{Bench, next};

#[tokio::test]
async fn a_held_list_is_the_snapshot_from_before_the_hold() {
    let bench = Bench::with(&["a"]).await;
    let (hold, all) = (bench.inject(Action::HoldList), ListParams::default());
    let (list, ()) = tokio::join!(bench.through.list(&all), async {
        bench.until(|| hold.hits().len() == 1).await;
        bench.create("b").await;
        assert_eq!(bench.replies(), []);
        bench.lift(&hold);
    });
    assert_eq!(list.unwrap().items.len(), 1);
}

#[tokio::test]
async fn of_a_paged_list_only_the_last_page_is_held() {
    let bench = Bench::with(&["a", "b", "c"]).await;
    let (hold, pages) = (bench.inject(Action::HoldList), ListParams::default().limit(2));
    let token = bench.through.list(&pages).await.unwrap().metadata.continue_.unwrap();
    let rest = pages.continue_token(&token);
    let (last, ()) = tokio::join!(bench.through.list(&rest), async {
        bench.until(|| hold.hits().len() == 1).await;
        assert_eq!(bench.replies().len(), 1);
        bench.lift(&hold);
    });
    assert_eq!(last.unwrap().items.len(), 1);
}

#[tokio::test]
async fn of_a_streaming_list_the_last_object_and_all_after_it_are_held() {
    let bench = Bench::with(&["a", "b"]).await;
    let hold = bench.inject(Action::HoldList);
    let mut events =
        bench.through.watch(&WatchParams::streaming_lists(), "").await.unwrap().boxed();
    bench.until(|| hold.hits().len() == 1).await;
    bench.create("c").await;
    assert_eq!(bench.delivered(), ["ADDED a"]);
    bench.lift(&hold);
    for expected in ["ADDED a", "ADDED b", "BOOKMARK", "ADDED c"] {
        assert_eq!(next(&mut events).await, expected);
    }
}

#[tokio::test]
async fn a_held_watch_keeps_every_event_in_order_and_lists_still_pass() {
    let bench = Bench::with(&[]).await;
    let mut events = bench.watch().await;
    let hold = bench.inject(Action::HoldWatch);
    bench.create("a").await;
    bench.direct.delete("a", &Default::default()).await.unwrap();
    bench.create("b").await;
    bench.until(|| hold.hits().len() == 3).await;
    assert_eq!(bench.through.list(&ListParams::default()).await.unwrap().items.len(), 1);
    assert_eq!(bench.delivered(), [""; 0]);
    bench.lift(&hold);
    for expected in ["ADDED a", "DELETED a", "ADDED b"] {
        assert_eq!(next(&mut events).await, expected);
    }
}
