//! A loopback port on which the API server calls webhooks. It plays the part of a Service: each
//! connection goes to a copy of the controller that is listening.
//!
//! While no copy is, the connection waits. A restart of the controller then delays a request, where
//! otherwise it would fail it, or with `failurePolicy: Ignore` let it through unchanged.

use std::{
    io,
    path::PathBuf,
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use anyhow::Result;
use tokio::{
    io::{AsyncRead, AsyncWrite, copy_bidirectional},
    net::{TcpListener, TcpStream, UnixStream},
    task::JoinSet,
    time::{sleep, timeout},
};
use trace::locked;

/// The longest that the API server waits for a webhook.
const MAX_WAIT: Duration = Duration::from_secs(30);

trait Connection: AsyncRead + AsyncWrite + Unpin + Send {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send> Connection for S {}

/// Where one copy of the controller serves its webhooks.
pub enum Address {
    Port(u16),
    Socket(PathBuf),
}

impl Address {
    async fn connect(&self) -> io::Result<Box<dyn Connection>> {
        Ok(match self {
            Self::Socket(path) => Box::new(UnixStream::connect(path).await?),
            Self::Port(port) => {
                let stream = TcpStream::connect(("127.0.0.1", *port)).await?;
                stream.set_nodelay(true)?;
                Box::new(stream)
            }
        })
    }

    pub async fn is_listening(&self) -> bool {
        self.connect().await.is_ok()
    }
}

type Backends = Arc<Mutex<Vec<Weak<Address>>>>;

/// Dropping it closes the port and every connection.
pub struct Relay {
    port: u16,
    backends: Backends,
    _listener: JoinSet<()>,
}

impl Relay {
    pub async fn open() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (port, backends) = (listener.local_addr()?.port(), Backends::default());
        let mut _listener = JoinSet::new();
        _listener.spawn(accept(listener, backends.clone()));
        Ok(Self { port, backends, _listener })
    }

    /// Sends connections to `backend`, until that is dropped.
    pub fn add(&self, backend: &Arc<Address>) {
        let mut backends = locked(&self.backends);
        backends.retain(|it| it.strong_count() > 0);
        backends.push(Arc::downgrade(backend));
    }

    /// A webhook's `clientConfig` that leads here, with the path of the `original`. `authority` is
    /// the one that signed the controller's certificate.
    pub fn client_config(
        &self,
        original: &serde_json::Value,
        authority: &str,
    ) -> serde_json::Value {
        use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
        let url = original["url"].as_str().and_then(|url| url.parse::<http::Uri>().ok());
        let path =
            url.as_ref().map_or(explore::text(&original["service"]["path"]), http::Uri::path);
        let url = format!("https://127.0.0.1:{}{path}", self.port);
        serde_json::json!({ "url": url, "caBundle": BASE64.encode(authority) })
    }
}

async fn accept(listener: TcpListener, backends: Backends) {
    let mut connections = JoinSet::new();
    while let Ok((mut server, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        let backends = backends.clone();
        connections.spawn(async move {
            server.set_nodelay(true)?;
            let mut controller = timeout(MAX_WAIT, connect(&backends)).await?;
            copy_bidirectional(&mut server, &mut controller).await
        });
    }
}

async fn connect(backends: &Backends) -> Box<dyn Connection> {
    loop {
        // The newest copy is the least likely to be stopped soon.
        let newest_first = Vec::from_iter(locked(backends).iter().rev().filter_map(Weak::upgrade));
        for backend in newest_first {
            if let Ok(connection) = backend.connect().await {
                return connection;
            }
        }
        sleep(Duration::from_millis(20)).await;
    }
}
