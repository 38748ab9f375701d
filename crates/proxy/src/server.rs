//! The listener on loopback, who may use it, and the handle that a drill steers it with.

use std::{
    collections::HashMap,
    io,
    net::SocketAddr,
    ops::Range,
    sync::{Arc, Mutex},
};

use anyhow::Result;
use http::header;
use http_body_util::{BodyExt, Limited};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{oneshot, watch},
};
use tokio_rustls::TlsAcceptor;
use trace::{EventId, Recorder, Request, What};

use crate::{
    Action, Fault, Filter, Interruption,
    exchange::{Exchange, Response, status},
    faults::{Faults, locked},
    request::{describe, upstream_headers},
    watches::Watch,
};

/// A little above the API server's own limit, so that it is the server that refuses.
const LARGEST_BODY: usize = 4 << 20;

/// A running proxy. Dropping it closes every connection.
pub struct Proxy {
    address: SocketAddr,
    shared: Arc<Shared>,
    _running: watch::Sender<()>,
}

pub(crate) struct Shared {
    pub upstream: kube::Client,
    pub recorder: Recorder,
    pub faults: Arc<Faults>,
    /// From a token to the name of its holder.
    callers: Mutex<HashMap<String, String>>,
    watches: Mutex<Vec<Arc<Mutex<Watch>>>>,
    /// The watches that start in history which is gone.
    forgotten: Mutex<Vec<Filter>>,
    running: watch::Receiver<()>,
}

impl Proxy {
    /// Listens on a free port with this certificate and key (PEM). The server sees every request
    /// as coming from `upstream`, which must not retry by itself.
    pub async fn start(
        certificate: &str,
        key: &str,
        upstream: kube::Client,
        recorder: Recorder,
    ) -> Result<Self> {
        #[expect(deprecated, reason = "this picks the provider that kube is built with")]
        let tls = rustls::ServerConfig::builder().with_no_client_auth().with_single_cert(
            vec![CertificateDer::from_pem_slice(certificate.as_bytes())?],
            PrivateKeyDer::from_pem_slice(key.as_bytes())?,
        )?;
        let tls = TlsAcceptor::from(Arc::new(tls));
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        let (_running, running) = watch::channel(());
        let shared = Arc::new(Shared {
            upstream,
            recorder,
            faults: Arc::default(),
            callers: Mutex::default(),
            watches: Mutex::default(),
            forgotten: Mutex::default(),
            running,
        });
        let accepting = shared.clone();
        shared.spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((socket, _)) => {
                        accepting.spawn(accepting.clone().serve(socket, tls.clone()))
                    }
                    // Out of file descriptors, most likely. Some will be closed.
                    Err(_) => tokio::time::sleep(std::time::Duration::from_millis(50)).await,
                }
            }
        });
        Ok(Self { address, shared, _running })
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.address)
    }

    /// Lets the holder of `token` in, and calls it `who` in the trace.
    pub fn admit(&self, who: &str, token: &str) {
        locked(&self.shared.callers).insert(token.to_owned(), who.to_owned());
    }

    pub fn inject(&self, action: Action, filter: Filter) -> Fault {
        self.inject_for(action, filter, 0..usize::MAX)
    }

    /// Acts only on some of the requests that match: `0..1` is the next one. Holds on lists and
    /// watches do not count turns.
    pub fn inject_for(&self, action: Action, filter: Filter, turns: Range<usize>) -> Fault {
        self.shared.faults.add(action, filter, turns, &self.shared.recorder)
    }

    /// Interrupts the open watches that match, and returns those on which that took effect.
    pub fn interrupt(&self, filter: &Filter, how: &Interruption) -> Vec<EventId> {
        let interrupt = |watch: &Arc<Mutex<Watch>>| {
            let mut watch = locked(watch);
            (filter.matches(watch.request()) && watch.interrupt(how)).then(|| watch.id())
        };
        locked(&self.shared.watches).iter().filter_map(interrupt).collect()
    }

    /// From now on, a watch that matches and starts before `version` is told that it is too old,
    /// in an event within a 200, as a server that has discarded that history would tell it.
    pub fn forget_before(&self, filter: Filter, version: u64) {
        // 0 is no point in history: it asks for any recent state.
        let too_old = move |request: &Request| {
            !request.streams_list
                && request.version.parse().is_ok_and(|from| (1..version).contains(&from))
        };
        locked(&self.shared.forgotten).push(filter.and(too_old));
    }

    /// Ends every fault that is in force, with no row in the timeline.
    pub fn lift_all(&self) {
        for fault in self.shared.faults.in_force() {
            self.lift(&fault, String::new());
        }
    }

    /// Ends `fault` and lets go of what it held. `text` is the timeline's row for that.
    pub fn lift(&self, fault: &Fault, text: String) -> EventId {
        let event = self.shared.faults.lift(fault, text);
        for watch in locked(&self.shared.watches).iter() {
            locked(watch).flush();
        }
        event
    }
}

impl Shared {
    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        let mut running = self.running.clone();
        tokio::spawn(async move {
            tokio::select! {
                () = work => {}
                _ = running.changed() => {}
            }
        });
    }

    /// Adds `watch` to the open ones. No drill can act on it before `announce` has run.
    pub fn open_watch(&self, watch: &Arc<Mutex<Watch>>, announce: impl FnOnce()) {
        let mut open = locked(&self.watches);
        open.retain(|watch| !locked(watch).is_over());
        open.push(watch.clone());
        announce();
        let mut watch = locked(watch);
        if locked(&self.forgotten).iter().any(|filter| filter.matches(watch.request())) {
            watch.interrupt(&Interruption::Expire);
        }
    }

    async fn serve(self: Arc<Self>, socket: TcpStream, tls: TlsAcceptor) {
        // Otherwise a small event can wait 40 ms for the acknowledgement of the one before.
        let _ = socket.set_nodelay(true);
        let Ok(socket) = tls.accept(socket).await else { return };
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
        let request = describe(&who, &head.method, &head.uri, &body);

        let mut upstream = http::Request::new(body.into());
        *upstream.headers_mut() = upstream_headers(&request, &head.headers);
        *upstream.method_mut() = head.method;
        // The path and query alone: a client does not get to name the host.
        *upstream.uri_mut() =
            head.uri.path_and_query().cloned().map(Into::into).unwrap_or_default();

        let id = self.recorder.record(What::Request(request.clone()));
        let (client, response) = oneshot::channel();
        self.spawn(Exchange { shared: self.clone(), id, request, client }.run(upstream));
        response.await.map_err(io::Error::other)
    }
}
