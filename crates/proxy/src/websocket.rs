//! Serves a watch over a WebSocket, which is how the Java client fabric8 asks for it.
//!
//! The proxy opens an ordinary watch on the server, so every fault acts on it as usual. Only the
//! framing differs: each event is one text message.

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use bytes::Bytes;
use futures::{SinkExt, StreamExt};
use http::{HeaderValue, StatusCode, header};
use http_body_util::BodyExt;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use tokio_websockets::{Message, ServerBuilder};

use crate::response::{Response, full_body};

/// RFC 6455 has the server append this to the client's key.
const KEY_SUFFIX: &[u8] = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11";

/// A client's request to turn its connection into a WebSocket.
pub struct Handshake {
    key: HeaderValue,
    connection: OnUpgrade,
}

impl Handshake {
    pub fn of(request: &mut http::request::Parts) -> Option<Self> {
        let key = request.headers.get(header::SEC_WEBSOCKET_KEY)?.clone();
        Some(Self { key, connection: request.extensions.remove()? })
    }

    /// Returns the response that accepts the request, and the task that then relays the `watch`.
    pub fn accept(self, watch: Response) -> (Response, impl Future<Output = ()>) {
        let proof = digest(&SHA1_FOR_LEGACY_USE_ONLY, &[self.key.as_bytes(), KEY_SUFFIX].concat());
        let response = http::Response::builder()
            .status(StatusCode::SWITCHING_PROTOCOLS)
            .header(header::CONNECTION, "Upgrade")
            .header(header::UPGRADE, "websocket")
            .header(header::SEC_WEBSOCKET_ACCEPT, BASE64.encode(proof))
            .body(full_body(Bytes::new()));
        // An error means that the client or a fault has broken the connection.
        (response.expect("the headers are valid"), async {
            drop(relay(self.connection, watch).await)
        })
    }
}

async fn relay(connection: OnUpgrade, mut watch: Response) -> anyhow::Result<()> {
    let mut socket = ServerBuilder::new().serve(TokioIo::new(connection.await?));
    loop {
        tokio::select! {
            frame = watch.frame() => {
                let Some(frame) = frame else { return Ok(socket.close().await?) };
                let event = frame?.into_data().unwrap_or_default();
                // A client is never given part of a message, so half an event is not sent.
                if event.ends_with(b"\n") {
                    socket.send(Message::text(event)).await?;
                }
            }
            // Reading answers the client's pings, and its request to close.
            message = socket.next() => if message.transpose()?.is_none() {
                return Ok(());
            },
        }
    }
}
