//! Stands between the API server and the probe's webhook, as a Service would. It ends TLS, passes a
//! call on only if the probe is ready, and records the call and its answer.

use std::sync::{
    Arc,
    atomic::{AtomicU16, Ordering},
};

use anyhow::{Context, Result, ensure};
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::{body::Bytes, client::conn::http1};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    net::{TcpStream, UnixListener},
    sync::RwLock,
};
use trace::{EventKind, Recorder, WebhookAnswer, WebhookCall};

use crate::http_server::{self, json_response};

/// The relay itself denies an object with this name, to show that the server calls it.
pub const TEST_NAME: &str = "lab-relay-test";

pub struct Relay {
    pub recorder: Recorder,
    /// The probe's port on its loopback interface, or 0 while it is down.
    pub port: AtomicU16,
    /// For a sandboxed probe: the socket to which the sandbox connects, to wait for a call.
    pub sandbox: Option<UnixListener>,
    /// No answer reaches the API server while this is locked for writing.
    pub answers: RwLock<()>,
}

impl Relay {
    pub async fn respond(self: Arc<Self>, call: Request<Bytes>) -> Response<Bytes> {
        let mut review: Value = serde_json::from_slice(call.body()).unwrap_or_default();
        let text = |path: &str| {
            review.pointer(path).and_then(Value::as_str).unwrap_or_default().to_owned()
        };
        let name = text("/request/name");
        if name == TEST_NAME {
            let denial = json!({ "message": TEST_NAME });
            review["response"] =
                json!({ "uid": text("/request/uid"), "allowed": false, "status": denial });
            return json_response(StatusCode::OK, &review);
        }
        self.recorder.record(EventKind::WebhookCall(WebhookCall {
            operation: text("/request/operation"),
            resource: text("/request/resource/resource"),
            name: name.clone(),
        }));
        let (answer, response) = match self.forward(call.into_body()).await {
            Ok(review) => {
                let (allowed, status) =
                    (&review["response"]["allowed"], &review["response"]["status"]);
                let message = status["message"].as_str().unwrap_or_default().to_owned();
                let answer = WebhookAnswer { name, allowed: Some(*allowed == true), message };
                (answer, json_response(StatusCode::OK, &review))
            }
            Err(error) => {
                let answer = WebhookAnswer { name, allowed: None, message: error.to_string() };
                (answer, json_response(StatusCode::SERVICE_UNAVAILABLE, &Value::Null))
            }
        };
        self.recorder.record(EventKind::WebhookAnswer(answer));
        drop(self.answers.read().await);
        response
    }

    pub async fn check_readiness(&self) -> Result<()> {
        let (status, _) = self.send(Method::GET, "/readyz", Bytes::new()).await?;
        ensure!(status.is_success(), "the probe is not ready");
        Ok(())
    }

    async fn forward(&self, review: Bytes) -> Result<Value> {
        self.check_readiness().await?;
        let (status, body) = self.send(Method::POST, "/validate", review).await?;
        ensure!(status.is_success(), "the probe answers {status}");
        serde_json::from_slice(&body).context("the probe's answer is not JSON")
    }

    async fn send(&self, method: Method, path: &str, body: Bytes) -> Result<(StatusCode, Bytes)> {
        let port = self.port.load(Ordering::Relaxed);
        ensure!(port != 0, "the probe is down");
        let request = Request::builder().method(method).uri(path).header(header::HOST, "127.0.0.1");
        let request =
            request.header(header::CONTENT_TYPE, "application/json").body(Full::new(body))?;
        let Some(sandbox) = &self.sandbox else {
            return exchange(TcpStream::connect(("127.0.0.1", port)).await?, request).await;
        };
        loop {
            // A sandbox that has been killed leaves a connection behind, which refuses the write.
            let (mut socket, _) = sandbox.accept().await?;
            if socket.write_u16(port).await.is_ok() {
                return exchange(socket, request).await;
            }
        }
    }
}

async fn exchange(
    socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    request: Request<Full<Bytes>>,
) -> Result<(StatusCode, Bytes)> {
    let (mut sender, connection) = http1::handshake(TokioIo::new(socket)).await?;
    tokio::spawn(connection);
    let (head, body) = sender.send_request(request).await?.into_parts();
    Ok((head.status, http_server::read(body).await?))
}
