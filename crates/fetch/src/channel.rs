//! Downloads packages over HTTP from a conda channel's folder for this platform.

use std::{
    collections::HashMap,
    io::{BufReader, Read, Write},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use rattler_conda_types::{ChannelConfig, Subdir};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use ureq::tls::{RootCerts, TlsConfig};

pub struct Artifact {
    pub file: String,
    pub sha256: String,
}

pub struct Channel {
    /// The URL of the platform's folder, which ends in a slash.
    url: String,
    agent: ureq::Agent,
}

#[derive(Deserialize)]
struct Index {
    #[serde(default)]
    packages: HashMap<String, Entry>,
    #[serde(default, rename = "packages.conda")]
    newer_packages: HashMap<String, Entry>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    version: String,
    build_number: u64,
    sha256: Option<String>,
}

impl Channel {
    /// Trusts the system's certificates, and obeys the usual proxy variables.
    pub fn new(name_or_url: &str) -> Result<Self> {
        let config = ChannelConfig::default_with_root_dir("/".into());
        let channel = rattler_conda_types::Channel::from_str(name_or_url, &config)?;
        let system = Subdir::current().context("conda has no packages for this system")?;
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
        Ok(Self { url: channel.platform_url(system).into(), agent: agent.build().into() })
    }

    fn get(&self, file: &str) -> Result<impl Read + use<>> {
        let reply = self.agent.get(format!("{}{file}", self.url)).call();
        Ok(reply.with_context(|| format!("cannot download {file}"))?.into_body().into_reader())
    }

    /// The latest build of one version of a package.
    pub fn look_up(&self, name: &str, version: &str) -> Result<Artifact> {
        let text = BufReader::new(zstd::Decoder::new(self.get("repodata.json.zst")?)?);
        let index: Index = serde_json::from_reader(text).context("cannot read the index")?;
        let builds = index.packages.into_iter().chain(index.newer_packages);
        let builds = builds.filter(|(_, entry)| entry.name == name && entry.version == version);
        let builds = builds.filter_map(|(file, it)| Some((it.build_number, file, it.sha256?)));
        let (_, file, sha256) = builds
            .max()
            .with_context(|| format!("there is no {name} {version} for this system"))?;
        Ok(Artifact { file, sha256 })
    }

    /// Downloads the artifact into `sink`. Fails unless what was written has the artifact's hash.
    pub fn download(
        &self,
        Artifact { file, sha256 }: &Artifact,
        mut sink: impl Write,
    ) -> Result<()> {
        let (mut body, mut hasher, mut buffer) = (self.get(file)?, Sha256::new(), vec![0; 1 << 16]);
        loop {
            match body.read(&mut buffer).with_context(|| format!("{file} was cut short"))? {
                0 => break,
                length => {
                    hasher.update(&buffer[..length]);
                    sink.write_all(&buffer[..length])?;
                }
            }
        }
        let found: String = hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
        ensure!(found == *sha256, "{file} has the SHA-256 {found}, and should have {sha256}");
        Ok(())
    }
}
