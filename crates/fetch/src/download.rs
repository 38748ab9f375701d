//! Downloads a file over HTTP, resumes if the connection breaks, and verifies the checksum.

use std::{
    fs::File,
    io::{Read, Write},
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use ring::digest;
use ureq::{
    http::StatusCode,
    tls::{RootCerts, TlsConfig},
};
use url::Url;

const CHUNK_BYTES: usize = 1 << 16;

pub struct Client(ureq::Agent);

impl Client {
    /// Trusts the system's certificates, and obeys the usual proxy variables.
    pub fn new() -> Self {
        #[expect(
            deprecated,
            reason = "this selects ring, and the default, aws-lc-rs, would double the time of the build"
        )]
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
        let agent = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .timeout_connect(Some(Duration::from_secs(30)))
            .timeout_recv_response(Some(Duration::from_secs(120)))
            .timeout_recv_body(Some(Duration::from_secs(30 * 60)));
        Self(agent.build().into())
    }

    /// If the connection breaks, asks for the rest, for as long as each attempt brings more.
    pub fn download(&self, url: &Url, path: &Path) -> Result<()> {
        // The URL itself stays out of messages, because a mirror's may hold a password.
        let name = url.path().rsplit('/').next().unwrap_or_default();
        let mut reply =
            self.0.get(url.as_str()).call().with_context(|| format!("cannot download {name}"))?;
        let (total, mut file) = (reply.body().content_length(), File::create(path)?);
        let (mut received, mut buffer) = (0, vec![0; CHUNK_BYTES]);
        loop {
            let (mut body, began_at) = (reply.into_body().into_reader(), received);
            let error = loop {
                match body.read(&mut buffer) {
                    Ok(0) => return Ok(()),
                    Ok(length) => {
                        file.write_all(&buffer[..length])?;
                        received += length;
                        total.inspect(|total| println!("progress {received} {total}"));
                    }
                    Err(error) => break error,
                }
            };
            let rest = self.0.get(url.as_str()).header("range", format!("bytes={received}-"));
            let rest = (received > began_at).then(|| rest.call().ok()).flatten();
            match rest.filter(|it| it.status() == StatusCode::PARTIAL_CONTENT) {
                Some(rest) => reply = rest,
                None => return Err(error).context(format!("{name} was cut short")),
            }
        }
    }
}

/// Fails unless `file` has the checksum `wanted`, whose length says if it is a SHA-256 or a SHA-512.
pub fn verify(name: &str, mut file: File, wanted: &str) -> Result<()> {
    let algorithm = if wanted.len() == 64 { &digest::SHA256 } else { &digest::SHA512 };
    let (mut hasher, mut buffer) = (digest::Context::new(algorithm), vec![0; CHUNK_BYTES]);
    while let length @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..length]);
    }
    let found: String = hasher.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    ensure!(found == wanted, "{name} has the checksum {found}, and should have {wanted}");
    Ok(())
}
