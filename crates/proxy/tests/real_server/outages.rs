//! A server that cannot be reached, and then can.

use cluster::Access;
use kube::api::PostParams;
use proxy::{Action, Outage};
use tokio::net::{TcpListener, TcpStream};
use trace::What;

use crate::bench::{Bench, config_map, next, server, soon};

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

#[tokio::test]
async fn a_watch_that_breaks_on_the_servers_side_breaks_for_the_client() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server_by_wire = format!("https://{}", listener.local_addr().unwrap());
    let wire = tokio::spawn(async move {
        let mut near = listener.accept().await.unwrap().0;
        let address = server().server.trim_start_matches("https://");
        let mut far = TcpStream::connect(address).await.unwrap();
        tokio::io::copy_bidirectional(&mut near, &mut far).await
    });
    let bench = Bench::by_way_of(&Access { server: server_by_wire, ..server().clone() }, &[]).await;
    // kube's own reader of watches takes a broken stream for one that has ended.
    let path = format!("/api/v1/namespaces/{}/configmaps?watch=1", bench.namespace);
    let request = http::Request::get(path).body(Vec::new().into()).unwrap();
    let watch = bench.through.clone().into_client().send(request).await.unwrap();
    wire.abort();
    assert!(soon(watch.into_body().collect_bytes()).await.is_err());
}
