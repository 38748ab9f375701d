//! The HTTP server of a validating webhook. It has no TLS, because the checker provides that.

use std::sync::Arc;

use anyhow::Result;
use http_body_util::BodyExt;
use hyper::{
    Request, Response, StatusCode, body::Incoming, server::conn::http1, service::service_fn,
};
use hyper_util::rt::TokioIo;
use kube::{
    Resource,
    core::admission::{AdmissionRequest, AdmissionResponse, AdmissionReview},
};
use serde::de::DeserializeOwned;
use tokio::net::TcpListener;

/// Serves `/readyz` with `is_ready`, and any other path with `review`. Requests are handled
/// concurrently. It listens on a free port, which it prints as a mark.
pub async fn serve<K, C, F>(
    is_ready: fn(&C) -> bool,
    review: fn(AdmissionRequest<K>, Arc<C>) -> F,
    context: Arc<C>,
) -> Result<()>
where
    K: Resource + DeserializeOwned + Send + 'static,
    C: Send + Sync + 'static,
    F: Future<Output = AdmissionResponse> + Send + 'static,
{
    let listener = TcpListener::bind(("127.0.0.1", 0)).await?;
    crate::mark!("LISTENING {}", listener.local_addr()?.port());
    let service = service_fn(move |request: Request<Incoming>| {
        let context = context.clone();
        async move {
            if request.uri().path() == "/readyz" {
                let status = if is_ready(&context) {
                    StatusCode::OK
                } else {
                    StatusCode::SERVICE_UNAVAILABLE
                };
                return Ok(Response::builder().status(status).body(String::new())?);
            }
            let sent: AdmissionReview<K> =
                serde_json::from_slice(&request.collect().await?.to_bytes())?;
            let answer = review(sent.try_into()?, context).await.into_review();
            anyhow::Ok(Response::new(serde_json::to_string(&answer)?))
        }
    });
    loop {
        let (socket, _) = listener.accept().await?;
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service.clone()));
    }
}
