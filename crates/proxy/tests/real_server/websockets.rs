//! Tests a watch that a client opens as a WebSocket.

use futures::{SinkExt, StreamExt};
use http::{StatusCode, header};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use proxy::{Action, Filter, Interruption, Refusal};
use serde_json::Value;
use tokio_websockets::{ClientBuilder, Message, WebSocketStream};
use trace::EventKind;

use crate::fixture::{Fixture, with_timeout};

type Socket = WebSocketStream<TokioIo<Upgraded>>;

async fn open(fixture: &Fixture) -> Result<Socket, StatusCode> {
    let (path, version) = (fixture.proxied.resource_url(), fixture.version().await);
    // The key and its answer are the example in RFC 6455.
    let request = http::Request::get(format!("{path}?watch=true&resourceVersion={version}"))
        .header(header::CONNECTION, "Upgrade")
        .header(header::UPGRADE, "websocket")
        .header(header::SEC_WEBSOCKET_VERSION, "13")
        .header(header::SEC_WEBSOCKET_KEY, "dGhlIHNhbXBsZSBub25jZQ==");
    let client = fixture.access.client("default").unwrap();
    let response = client.send(request.body(Vec::new().into()).unwrap()).await.unwrap();
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        return Err(response.status());
    }
    assert_eq!(response.headers()[header::SEC_WEBSOCKET_ACCEPT], "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=");
    let connection = hyper::upgrade::on(response).await.unwrap();
    Ok(ClientBuilder::new().take_over(TokioIo::new(connection)))
}

async fn next(socket: &mut Socket) -> String {
    match with_timeout(socket.next()).await {
        Some(Ok(message)) if message.is_close() => "closed".into(),
        Some(Ok(message)) if message.is_pong() => "pong".into(),
        Some(Ok(message)) => {
            let event: Value = serde_json::from_str(message.as_text().unwrap()).unwrap();
            let name = event["object"]["metadata"]["name"].as_str().unwrap_or("-");
            format!("{} {name}", event["type"].as_str().unwrap())
        }
        Some(Err(_)) | None => "broken".into(),
    }
}

#[tokio::test]
async fn each_event_is_a_message_and_can_be_held() {
    let fixture = Fixture::with(&[]).await;
    let mut socket = open(&fixture).await.unwrap();
    let hold = fixture.inject(Action::HoldWatch);
    fixture.create("a").await;
    fixture.create("b").await;
    fixture.until(|| hold.hits().len() == 2).await;
    socket.send(Message::ping("")).await.unwrap();
    assert_eq!(next(&mut socket).await, "pong");
    fixture.lift(&hold);
    assert_eq!([next(&mut socket).await, next(&mut socket).await], ["ADDED a", "ADDED b"]);

    socket.close().await.unwrap();
    let ended = |event: &EventKind| matches!(event, EventKind::WatchEnded { .. }).then_some(());
    fixture.until(|| !fixture.recorded(ended).is_empty()).await;
}

#[tokio::test]
async fn it_ends_as_a_plain_watch_does() {
    for (interruption, expected) in [
        (Interruption::Close, "closed"),
        (Interruption::Cut, "broken"),
        (Interruption::Expire, "ERROR -"),
    ] {
        let fixture = Fixture::with(&[]).await;
        let mut socket = open(&fixture).await.unwrap();
        fixture.proxy.interrupt(&Filter::all(), &interruption);
        assert_eq!(next(&mut socket).await, expected);
    }
}

#[tokio::test]
async fn a_refused_watch_is_not_upgraded() {
    let fixture = Fixture::with(&[]).await;
    fixture.inject(Action::Fail(Refusal::new(500, "InternalError", "no watches today")));
    assert_eq!(open(&fixture).await.err(), Some(StatusCode::INTERNAL_SERVER_ERROR));
}
