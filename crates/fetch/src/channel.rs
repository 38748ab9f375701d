//! Finds packages in a conda channel's folder for this platform.

use std::{
    collections::HashMap,
    io::{BufReader, Read},
};

use anyhow::{Context, Result};
use rattler_conda_types::{ChannelConfig, Subdir};
use serde::Deserialize;
use url::Url;

pub const INDEX: &str = "repodata.json.zst";

/// The URL of the platform's folder, which ends in a slash.
pub struct Channel(Url);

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
    pub fn new(name_or_url: &str) -> Result<Self> {
        let config = ChannelConfig::default_with_root_dir("/".into());
        let channel = rattler_conda_types::Channel::from_str(name_or_url, &config)?;
        let system = Subdir::current().context("conda has no packages for this system")?;
        Ok(Self(channel.platform_url(system)))
    }

    /// Resolves `location` against the folder. An absolute URL stays as it is.
    pub fn url_of(&self, location: &str) -> Result<Url> {
        Ok(self.0.join(location)?)
    }
}

/// The file name and SHA-256 of the latest build of one version of a package.
pub fn latest_build(index: impl Read, name: &str, version: &str) -> Result<(String, String)> {
    let text = BufReader::new(zstd::Decoder::new(index)?);
    let index: Index = serde_json::from_reader(text).context("cannot read the index")?;
    let builds = index.packages.into_iter().chain(index.newer_packages);
    let builds = builds.filter(|(_, entry)| entry.name == name && entry.version == version);
    let builds = builds.filter_map(|(file, it)| Some((it.build_number, file, it.sha256?)));
    let (_, file, sha256) =
        builds.max().with_context(|| format!("there is no {name} {version} for this system"))?;
    Ok((file, sha256))
}
