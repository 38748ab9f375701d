//! A listener on loopback that leads to one server, and who may use it.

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
use trace::{Request, What};

use crate::{
    exchange::Exchange,
    faults::locked,
    redaction::note_confidential,
    request::{describe, upstream_headers, within},
    response::{Response, status},
    shared::Shared,
};

/// A little above the API server's own limit, so that it is the server that refuses.
const LARGEST_BODY: usize = 4 << 20;

trait Socket: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Socket for S {}

/// The way to one cluster. It stays open as long as its [`crate::Proxy`] does.
pub struct Door {
    cluster: String,
    address: SocketAddr,
    tls: TlsAcceptor,
    upstream: kube::Client,
    /// From a token to the name of its holder.
    callers: Mutex<HashMap<String, String>>,
    shared: Arc<Shared>,
}

impl Door {
    pub(crate) async fn open(
        shared: &Arc<Shared>,
        cluster: &str,
        certificate: &str,
        key: &str,
        upstream: kube::Client,
    ) -> Result<Arc<Self>> {
        #[expect(deprecated, reason = "this picks the provider that kube is built with")]
        let tls = rustls::ServerConfig::builder().with_no_client_auth().with_single_cert(
            vec![CertificateDer::from_pem_slice(certificate.as_bytes())?],
            PrivateKeyDer::from_pem_slice(key.as_bytes())?,
        )?;
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let door = Arc::new(Self {
            cluster: cluster.to_owned(),
            address: listener.local_addr()?,
            tls: TlsAcceptor::from(Arc::new(tls)),
            upstream,
            callers: Mutex::default(),
            shared: shared.clone(),
        });
        shared.spawn(door.clone().accept(listener));
        Ok(door)
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.address)
    }

    /// Lets the holder of `token` in at this door alone, and calls it `who` in the trace.
    pub fn admit(&self, who: &str, token: &str) {
        locked(&self.callers).insert(token.to_owned(), who.to_owned());
    }

    /// Listens as well on a socket in `folder`, whose name is the number of the port.
    pub(crate) fn open_socket(self: &Arc<Self>, folder: &Path) -> Result<()> {
        let listener = UnixListener::bind(folder.join(self.address.port().to_string()));
        let listener =
            listener.context("cannot make a socket. Is the path of TMPDIR very long?")?;
        let door = self.clone();
        self.shared.spawn(async move {
            loop {
                door.take(listener.accept().await.map(|(socket, _)| socket)).await;
            }
        });
        Ok(())
    }

    async fn accept(self: Arc<Self>, listener: TcpListener) {
        loop {
            let socket = listener.accept().await.map(|(socket, _)| socket);
            // Otherwise a small event can wait 40 ms for the acknowledgement of the one before.
            self.take(socket.inspect(|socket| drop(socket.set_nodelay(true)))).await;
        }
    }

    async fn take(self: &Arc<Self>, socket: io::Result<impl Socket>) {
        match socket {
            Ok(socket) => self.shared.spawn(self.clone().serve(socket)),
            // Out of file descriptors, most likely. Some will be closed.
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }

    async fn serve(self: Arc<Self>, socket: impl Socket) {
        let Ok(socket) = self.tls.accept(socket).await else { return };
        let service = service_fn(|request| self.clone().handle(request));
        // A broken connection is the client's business, or a fault at work.
        let _ = http1::Builder::new().serve_connection(TokioIo::new(socket), service).await;
    }

    fn caller(&self, headers: &http::HeaderMap) -> Option<String> {
        let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        let who = locked(&self.callers).get(token).cloned();
        who.filter(|_| scheme.eq_ignore_ascii_case("bearer"))
    }

    async fn handle(self: Arc<Self>, sent: http::Request<Incoming>) -> io::Result<Response> {
        let Some(who) = self.caller(sent.headers()) else {
            return Ok(status(401, "Unauthorized", "Unauthorized"));
        };
        let (head, body) = sent.into_parts();
        let Ok(body) = Limited::new(body, LARGEST_BODY).collect().await else {
            return Ok(status(413, "RequestEntityTooLarge", "the request is too large"));
        };
        let body = body.to_bytes();
        self.shared.bytes_received.fetch_add(body.len(), Ordering::Relaxed);
        let request = describe(&who, &head.method, &head.uri, &body);
        let request = Request { cluster: self.cluster.clone(), ..request };

        note_confidential(&self.shared.recorder, &request, &body);

        let mut upstream = http::Request::new(body.into());
        *upstream.headers_mut() = upstream_headers(&request, &head.headers);
        *upstream.method_mut() = head.method;
        // The path and query alone: a client does not get to name the host.
        *upstream.uri_mut() =
            head.uri.path_and_query().cloned().map(Into::into).unwrap_or_default();
        let mut sieve =
            self.shared.narrowed.get().map_or_else(Vec::new, |it| it.namespaces(&request));
        if let [namespace] = &sieve[..] {
            *upstream.uri_mut() = within(upstream.uri(), namespace);
            sieve.clear();
        }

        let id = self.shared.recorder.record(What::Request(request.clone()));
        let (client, response) = oneshot::channel();
        let (shared, server) = (self.shared.clone(), self.upstream.clone());
        self.shared.spawn(Exchange { shared, server, id, request, sieve, client }.run(upstream));
        response.await.map_err(io::Error::other)
    }
}
