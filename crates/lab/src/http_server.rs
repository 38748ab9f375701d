//! Serves HTTP with whole bodies, for the lab's small services.

use anyhow::{Result, anyhow};
use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper::{
    body::{Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use tokio::{net::TcpListener, task::JoinSet};
use tokio_rustls::TlsAcceptor;

const MAX_BODY_BYTES: usize = 4 << 20;

/// Answers each request with `respond`, until the result is dropped.
pub fn spawn<F: Future<Output = Response<Bytes>> + Send + 'static>(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    respond: impl Fn(Request<Bytes>) -> F + Clone + Send + Sync + 'static,
) -> JoinSet<()> {
    let service = service_fn(move |request: Request<Incoming>| {
        let (respond, (head, body)) = (respond.clone(), request.into_parts());
        async move {
            anyhow::Ok(respond(Request::from_parts(head, read(body).await?)).await.map(Full::new))
        }
    });
    JoinSet::from_iter([async move {
        let mut connections = JoinSet::new();
        while let Ok((socket, _)) = listener.accept().await {
            let (service, tls, http) = (service.clone(), tls.clone(), http1::Builder::new());
            connections.spawn(async move {
                socket.set_nodelay(true)?;
                match tls {
                    Some(tls) => {
                        http.serve_connection(TokioIo::new(tls.accept(socket).await?), service)
                            .await?
                    }
                    None => http.serve_connection(TokioIo::new(socket), service).await?,
                }
                anyhow::Ok(())
            });
        }
    }])
}

pub async fn read(body: Incoming) -> Result<Bytes> {
    let whole = Limited::new(body, MAX_BODY_BYTES).collect().await;
    Ok(whole.map_err(|error| anyhow!(error))?.to_bytes())
}

pub fn json_response(status: StatusCode, body: &serde_json::Value) -> Response<Bytes> {
    let mut response = Response::new(format!("{body}\n").into());
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
