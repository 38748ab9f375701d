//! A server that cannot be reached, and then can.

use kube::api::PostParams;
use proxy::{Action, Outage};
use trace::What;

use crate::bench::{Bench, config_map, next, soon};

#[tokio::test]
async fn a_refusing_server_breaks_watches_and_requests_at_once() {
    let bench = Bench::with(&[]).await;
    let mut events = bench.watch().await;
    let outage = bench.inject(Action::Unreachable(Outage::Refusing));
    assert_eq!(next(&mut events).await, "ended");
    let refused = soon(bench.through.create(&PostParams::default(), &config_map("a"))).await;
    assert!(!matches!(refused, Ok(_) | Err(kube::Error::Api(_))), "{refused:?}");

    bench.lift(&outage);
    assert!(bench.through.get_opt("a").await.unwrap().is_none());
}

#[tokio::test]
async fn a_hanging_server_says_nothing_and_never_gets_what_was_sent_meanwhile() {
    let bench = Bench::with(&[]).await;
    let mut events = bench.watch().await;
    let outage = bench.inject(Action::Unreachable(Outage::Hanging));
    bench.create("unseen").await;
    let api = bench.through.clone();
    let write =
        tokio::spawn(async move { api.create(&PostParams::default(), &config_map("a")).await });
    bench.until(|| outage.hits().len() == 1).await;
    assert!(!write.is_finished());
    assert_eq!(bench.recorded(|what| matches!(what, What::Ended { .. }).then_some(())), []);

    bench.lift(&outage);
    assert!(soon(write).await.unwrap().is_err());
    assert_eq!(next(&mut events).await, "ended");
    assert!(bench.through.get_opt("a").await.unwrap().is_none());
}
