//! Chapter 5 teaches what kube 5.3.0's `default_backoff` does while lists fail. These tests say
//! when a new kube does something else.

use std::time::{Duration, Instant};

use futures::{Stream, StreamExt, future::ready};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, Config,
    runtime::{WatchStreamExt, watcher},
};
use tokio::{net::TcpListener, time::timeout};

/// The third of kube's delays, which double from 800 ms. Jitter only adds to a delay, and leaves
/// the first at half of this or less.
const THIRD_DELAY: Duration = Duration::from_millis(3200);

const KUBE_HAS_CHANGED: &str = "kube no longer behaves as 5.3.0 did. \
    Revise src/05-watch-backoff.md, and the starter, hints, notes and variants of exercise 5";

#[tokio::test]
async fn straight_after_a_watcher_the_delay_does_not_grow() {
    let pause = third_pause(failing_watcher().await.default_backoff()).await;
    assert!(pause < THIRD_DELAY, "The third pause grew to {pause:?}: {KUBE_HAS_CHANGED}");
}

#[tokio::test]
async fn after_applied_objects_the_delay_grows() {
    let pause = third_pause(failing_watcher().await.applied_objects().default_backoff()).await;
    assert!(pause >= THIRD_DELAY, "The third pause was only {pause:?}: {KUBE_HAS_CHANGED}");
}

/// A watcher whose every request goes to a port that hangs up.
async fn failing_watcher() -> impl Stream<Item = watcher::Result<watcher::Event<ConfigMap>>> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    let client = Client::try_from(Config::new(url.parse().unwrap())).unwrap();
    watcher(Api::all(client), watcher::Config::default())
}

/// The time from the third error to the fourth.
async fn third_pause<T>(items: impl Stream<Item = watcher::Result<T>>) -> Duration {
    let errors = items.filter(|item| ready(item.is_err())).map(|_| Instant::now()).take(4);
    let times = timeout(Duration::from_secs(60), errors.collect::<Vec<_>>()).await;
    let Ok([_, _, third, fourth]) = times.as_deref() else {
        panic!("Four failed lists did not come as four errors: {KUBE_HAS_CHANGED}");
    };
    *fourth - *third
}
