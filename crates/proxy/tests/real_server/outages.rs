//! Tests the proxy's simulation of an unreachable server, and the recovery afterwards.

use cluster::Access;
use kube::api::PostParams;
use proxy::{Action, Outage};
use tokio::net::{TcpListener, TcpStream};
use trace::EventKind;

use crate::fixture::{Fixture, config_map, next, server, with_timeout};

#[tokio::test]
async fn a_refusing_server_breaks_watches_and_requests_at_once() {
    let fixture = Fixture::with(&[]).await;
    let mut events = fixture.watch().await;
    let outage = fixture.inject(Action::Unreachable(Outage::Refusing));
    assert_eq!(next(&mut events).await, "ended");
    let refused =
        with_timeout(fixture.proxied.create(&PostParams::default(), &config_map("a"))).await;
    assert!(!matches!(refused, Ok(_) | Err(kube::Error::Api(_))), "{refused:?}");

    fixture.lift(&outage);
    assert!(fixture.proxied.get_opt("a").await.unwrap().is_none());
}

#[tokio::test]
async fn a_hanging_server_says_nothing_and_never_gets_what_was_sent_meanwhile() {
    let fixture = Fixture::with(&[]).await;
    let mut events = fixture.watch().await;
    let outage = fixture.inject(Action::Unreachable(Outage::Hanging));
    fixture.create("unseen").await;
    let api = fixture.proxied.clone();
    let write =
        tokio::spawn(async move { api.create(&PostParams::default(), &config_map("a")).await });
    fixture.until(|| outage.hits().len() == 1).await;
    assert!(!write.is_finished());
    assert_eq!(
        fixture.recorded(|event| matches!(event, EventKind::WatchEnded { .. }).then_some(())),
        []
    );

    fixture.lift(&outage);
    assert!(with_timeout(write).await.unwrap().is_err());
    assert_eq!(next(&mut events).await, "ended");
    assert!(fixture.proxied.get_opt("a").await.unwrap().is_none());
}

#[tokio::test]
async fn a_watch_that_breaks_on_the_servers_side_breaks_for_the_client() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let relay_url = format!("https://{}", listener.local_addr().unwrap());
    let tcp_relay = tokio::spawn(async move {
        let mut downstream = listener.accept().await.unwrap().0;
        let address = server().server.trim_start_matches("https://");
        let mut upstream = TcpStream::connect(address).await.unwrap();
        tokio::io::copy_bidirectional(&mut downstream, &mut upstream).await
    });
    let fixture =
        Fixture::with_upstream(&Access { server: relay_url, ..server().clone() }, &[]).await;
    // Read the raw body, because kube's watch reader treats a broken stream as one that ended
    // normally.
    let path = format!("/api/v1/namespaces/{}/configmaps?watch=1", fixture.namespace);
    let request = http::Request::get(path).body(Vec::new().into()).unwrap();
    let watch = fixture.proxied.clone().into_client().send(request).await.unwrap();
    tcp_relay.abort();
    assert!(with_timeout(watch.into_body().collect_bytes()).await.is_err());
}
