//! The address and credentials of an API server, and conversions to a kube client and to and from a
//! kubeconfig.

use std::{fs::OpenOptions, io::Write, os::unix::fs::OpenOptionsExt, path::Path};

use anyhow::{Context, Result};
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use kube::{Client, Config};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::{Value, json};

/// Everything that is needed to call one API server as one user.
#[derive(Clone)]
pub struct Access {
    pub server: String,
    /// The certificate authority, as PEM.
    pub authority: String,
    pub credentials: Credentials,
}

#[derive(Clone)]
pub enum Credentials {
    Token(String),
    /// Both in base64, as a kubeconfig has them.
    Certificate {
        certificate: String,
        key: String,
    },
}

impl From<&crate::tls::Identity> for Credentials {
    fn from(client: &crate::tls::Identity) -> Self {
        Self::Certificate {
            certificate: BASE64.encode(&client.certificate),
            key: BASE64.encode(&client.key),
        }
    }
}

/// A function that sets up a cluster before anything else uses it, for example by installing CRDs.
pub trait Prepare: AsyncFn(&Access) -> Result<()> {}

impl<F: AsyncFn(&Access) -> Result<()>> Prepare for F {}

impl Access {
    /// The same server, authenticated with `token`.
    pub fn with_token(&self, token: &str) -> Self {
        Self { credentials: Credentials::Token(token.to_owned()), ..self.clone() }
    }

    /// Builds a client that ignores the environment (including `HTTPS_PROXY`), and has no retries
    /// and no read timeout.
    pub fn client(&self, namespace: &str) -> Result<Client> {
        crate::tls::prefer_quick_handshakes();
        let mut config = Config::new(self.server.parse()?);
        config.default_namespace = namespace.to_owned();
        let authority = CertificateDer::from_pem_slice(self.authority.as_bytes())?;
        config.root_cert = Some(vec![authority.to_vec()]);
        config.auth_info = serde_json::from_value(self.user())?;
        config.default_retry = false;
        config.read_timeout = None;
        Ok(config.try_into()?)
    }

    fn user(&self) -> Value {
        match &self.credentials {
            Credentials::Token(token) => json!({ "token": token }),
            Credentials::Certificate { certificate, key } => {
                json!({ "client-certificate-data": certificate, "client-key-data": key })
            }
        }
    }

    /// The text of a kubeconfig.
    pub fn kubeconfig(&self, namespace: &str) -> String {
        let name = "workbook";
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{ "name": name, "cluster": {
                "server": self.server,
                "certificate-authority-data": BASE64.encode(&self.authority),
            }}],
            "users": [{ "name": name, "user": self.user() }],
            "contexts": [{ "name": name, "context": {
                "cluster": name, "user": name, "namespace": namespace,
            }}],
        });
        format!("{kubeconfig:#}\n")
    }

    /// Writes a kubeconfig that only its owner can read.
    pub fn write_kubeconfig(&self, path: &Path, namespace: &str) -> Result<()> {
        OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(path)
            .and_then(|mut file| file.write_all(self.kubeconfig(namespace).as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// Reads the first cluster and the first user of a kubeconfig that this crate or kind wrote.
    pub fn read_kubeconfig(path: &Path) -> Result<Self> {
        let read = || -> Option<Self> {
            let file =
                serde_json::to_value(kube::config::Kubeconfig::read_from(path).ok()?).ok()?;
            let text = |pointer: &str| Some(file.pointer(pointer)?.as_str()?.to_owned());
            let authority = BASE64.decode(text("/clusters/0/cluster/certificate-authority-data")?);
            Some(Self {
                server: text("/clusters/0/cluster/server")?,
                authority: String::from_utf8(authority.ok()?).ok()?,
                credentials: match text("/users/0/user/token") {
                    Some(token) => Credentials::Token(token),
                    None => Credentials::Certificate {
                        certificate: text("/users/0/user/client-certificate-data")?,
                        key: text("/users/0/user/client-key-data")?,
                    },
                },
            })
        };
        read().with_context(|| format!("{} is missing or damaged", path.display()))
    }

    /// Whether the server says that it is ready, within two seconds.
    pub async fn is_ready(&self) -> bool {
        let Ok(client) = self.client("default") else { return false };
        is_ready(&client, &[]).await
    }

    /// Like [`Access::is_ready`], with three tries, for a server that may only be busy.
    pub async fn becomes_ready(&self) -> bool {
        for _ in 0..3 {
            if self.is_ready().await {
                return true;
            }
            tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        }
        false
    }
}

/// Asks `/readyz`, with a timeout of two seconds, leaving out the readiness checks in `excluded`.
pub(crate) async fn is_ready(client: &Client, excluded: &[&str]) -> bool {
    let query: Vec<String> = excluded.iter().map(|check| format!("exclude={check}")).collect();
    let ask = async {
        let request = http::Request::get(format!("/readyz?{}", query.join("&"))).body(Vec::new())?;
        anyhow::Ok(client.request_text(request).await?)
    };
    matches!(tokio::time::timeout(std::time::Duration::from_secs(2), ask).await, Ok(Ok(_)))
}
