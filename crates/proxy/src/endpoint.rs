//! The proxy's HTTPS listener for one API server. It authenticates each request from the program
//! under test, records it in the trace (the record of the test run), and passes it to an
//! [`Exchange`], which forwards it and applies the injected faults.

use std::{
    collections::HashMap,
    io,
    net::SocketAddr,
    path::Path,
    sync::{Arc, Mutex, atomic::Ordering},
    time::Duration,
};

use anyhow::{Context, Result};
use http::header;
use http_body_util::{BodyExt, Limited};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, UnixListener},
    sync::oneshot,
};
use tokio_rustls::TlsAcceptor;
use trace::{EventKind, Request, Verb, locked};

use crate::{
    Refusal,
    exchange::Exchange,
    namespaces,
    redaction::note_secrets,
    request::{describe, upstream_headers},
    response::{Response, error_response},
    rest,
    shared::Shared,
    uri,
    websocket::Handshake,
};

/// A little above the API server's own limit, so that it is the server that refuses.
const MAX_BODY_BYTES: usize = 4 << 20;

trait Socket: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Socket for S {}

/// Accepts connections with this certificate and key (PEM).
pub fn tls_acceptor(certificate: &str, key: &str) -> Result<TlsAcceptor> {
    #[expect(deprecated, reason = "this picks the provider that kube is built with")]
    let config = rustls::ServerConfig::builder().with_no_client_auth().with_single_cert(
        vec![CertificateDer::from_pem_slice(certificate.as_bytes())?],
        PrivateKeyDer::from_pem_slice(key.as_bytes())?,
    )?;
    Ok(Arc::new(config).into())
}

/// A loopback port that leads to one cluster. It stays open as long as its [`crate::Proxy`] exists.
pub struct Endpoint {
    cluster: String,
    address: SocketAddr,
    /// `None` for a plain REST service, whose clients also need no token.
    tls: Option<TlsAcceptor>,
    upstream: kube::Client,
    /// The name of the client that holds each bearer token.
    callers: Mutex<HashMap<String, String>>,
    shared: Arc<Shared>,
}

impl Endpoint {
    pub(crate) async fn open(
        shared: &Arc<Shared>,
        cluster: &str,
        tls: Option<TlsAcceptor>,
        upstream: kube::Client,
    ) -> Result<Arc<Self>> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let endpoint = Arc::new(Self {
            cluster: cluster.to_owned(),
            address: listener.local_addr()?,
            tls,
            upstream,
            callers: Mutex::default(),
            shared: shared.clone(),
        });
        shared.spawn(endpoint.clone().accept(listener));
        Ok(endpoint)
    }

    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.address)
    }

    /// Accepts `token` on this endpoint only. The trace names its holder `who`.
    pub fn authorize(&self, who: &str, token: &str) {
        locked(&self.callers).insert(token.to_owned(), who.to_owned());
    }

    /// Also listens on a Unix socket in `folder`, which is named after the TCP port number.
    pub(crate) fn open_socket(self: &Arc<Self>, folder: &Path) -> Result<()> {
        let listener = UnixListener::bind(folder.join(self.address.port().to_string()));
        let listener =
            listener.context("cannot create a socket. Is the path of TMPDIR very long?")?;
        let endpoint = self.clone();
        self.shared.spawn(async move {
            loop {
                endpoint.spawn_connection(listener.accept().await.map(|(socket, _)| socket)).await;
            }
        });
        Ok(())
    }

    async fn accept(self: Arc<Self>, listener: TcpListener) {
        loop {
            let socket = listener.accept().await.map(|(socket, _)| socket);
            // With Nagle's algorithm, a small watch event can wait 40 ms for the previous one to be
            // acknowledged.
            self.spawn_connection(socket.inspect(|socket| drop(socket.set_nodelay(true)))).await;
        }
    }

    async fn spawn_connection(self: &Arc<Self>, socket: io::Result<impl Socket>) {
        match socket {
            Ok(socket) => self.shared.spawn(self.clone().serve(socket)),
            // The likely cause is a lack of file descriptors, so wait for some to be closed.
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }

    async fn serve(self: Arc<Self>, socket: impl Socket) {
        let handshake = self.shared.in_progress.clone();
        let socket: Box<dyn Socket> = match &self.tls {
            Some(tls) => match tls.accept(socket).await {
                Ok(socket) => Box::new(socket),
                Err(_) => return,
            },
            None => Box::new(socket),
        };
        drop(handshake);
        let service = service_fn(|request| self.clone().handle(request));
        // A broken connection is not an error here: either the client or an injected fault closed
        // it.
        let connection = http1::Builder::new().serve_connection(TokioIo::new(socket), service);
        let _ = connection.with_upgrades().await;
    }

    fn caller(&self, headers: &http::HeaderMap) -> Option<String> {
        let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        let who = locked(&self.callers).get(token).cloned();
        who.filter(|_| scheme.eq_ignore_ascii_case("bearer"))
    }

    async fn handle(self: Arc<Self>, incoming: http::Request<Incoming>) -> io::Result<Response> {
        let who = self.caller(incoming.headers());
        if who.is_none() && self.tls.is_some() {
            return Ok(error_response(&Refusal::new(401, "Unauthorized", "Unauthorized")));
        }
        let (mut head, body) = incoming.into_parts();
        let Ok(body) = Limited::new(body, MAX_BODY_BYTES).collect().await else {
            let refusal = Refusal::new(413, "RequestEntityTooLarge", "the request is too large");
            return Ok(error_response(&refusal));
        };
        let body = body.to_bytes();
        self.shared.bytes_received.fetch_add(body.len(), Ordering::Relaxed);
        let request = match who {
            Some(who) => describe(&who, &head.method, &head.uri, &body),
            None => rest::describe(&head, &body),
        };
        let request = Request { cluster: self.cluster.clone(), ..request };

        let websocket = Handshake::of(&mut head).filter(|_| request.verb == Verb::Watch);

        note_secrets(&self.shared.recorder, &request, &body);

        let mut upstream = http::Request::new(body.into());
        *upstream.headers_mut() = upstream_headers(&request, &head.headers);
        *upstream.method_mut() = head.method;
        // Copy only the path and the query, so that a client cannot choose the upstream host.
        *upstream.uri_mut() =
            head.uri.path_and_query().cloned().map(Into::into).unwrap_or_default();
        let mut visible_namespaces =
            namespaces::visible_to(&request, &locked(&self.shared.visible_namespaces));
        // One namespace can be asked for directly, so the reply needs no filtering.
        if let [namespace] = &visible_namespaces[..] {
            *upstream.uri_mut() =
                uri::in_namespace(upstream.uri(), namespace).map_err(io::Error::other)?;
            visible_namespaces.clear();
        }

        let id = self.shared.recorder.record(EventKind::Request(request.clone()));
        let (client, response) = oneshot::channel();
        let (shared, server) = (self.shared.clone(), self.upstream.clone());
        self.shared.spawn(
            Exchange { shared, server, id, request, visible_namespaces, client }.run(upstream),
        );
        let response = response.await.map_err(io::Error::other)?;
        let Some(websocket) = websocket.filter(|_| response.status().is_success()) else {
            return Ok(response);
        };
        let (accepted, relay) = websocket.accept(response);
        self.shared.spawn(relay);
        Ok(accepted)
    }
}
