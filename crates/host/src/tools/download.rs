//! Downloads and unpacks a conda package, with micromamba if it is on the `PATH`, and otherwise
//! with the "fetcher", a small program in `crates/fetch` that is built on first use.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use tokio::process::Command;

use super::packages::Package;
use crate::{
    files::find_on_path, last_lines, linux::HAS_EMBEDDED_CLUSTER, process::ProcessGroup,
    show_progress,
};

pub const TRY_AGAIN: &str = "Nothing of it was kept. Check the network, then run this again.";

/// Where to find the source of `crates/fetch`, and where to build it.
#[derive(Clone)]
pub struct FetcherSource {
    pub folder: PathBuf,
    pub target: PathBuf,
}

pub enum Downloader {
    Micromamba,
    Fetcher(PathBuf),
}

impl Downloader {
    pub async fn choose(source: &FetcherSource, bar: &ProgressBar) -> Result<Self> {
        if find_on_path("micromamba").is_some() {
            return Ok(Self::Micromamba);
        }
        show_progress(bar, "Building the fetcher. The first time takes a minute or two.".into());
        let mut cargo = Command::new("cargo");
        cargo.args(["build", "--quiet", "--locked"]).current_dir(&source.folder);
        let output =
            ProcessGroup::new()?.output(cargo.env("CARGO_TARGET_DIR", &source.target)).await;
        let output = output.context(
            "the tools are fetched by micromamba, or by a program that cargo builds from \
             crates/fetch, and neither can be had. `make doctor` says what is missing",
        )?;
        ensure!(
            output.status.success(),
            "cannot build the program that fetches the tools. cargo said:\n{}\n\
             Fix what it names, or install micromamba, then run this again.",
            last_lines(&String::from_utf8_lossy(&output.stderr), 10),
        );
        Ok(Self::Fetcher(source.target.join("debug/fetch")))
    }

    /// Unpacks `package` into `prefix`. Any other files go into `temp_folder`.
    pub async fn unpack(&self, package: &Package, prefix: &Path, temp_folder: &Path) -> Result<()> {
        let mirror = env::var("WORKBOOK_MIRROR").ok().filter(|url| !url.is_empty());
        let channel = mirror.as_deref().unwrap_or("conda-forge");
        let Package { name, version, pin, .. } = package;
        let pin = HAS_EMBEDDED_CLUSTER.then_some(pin);
        let mut command = match self {
            Self::Micromamba => Command::new("micromamba"),
            Self::Fetcher(program) => Command::new(program),
        };
        if let Self::Micromamba = self {
            let build = pin.map(|pin| format!("={}", pin.build)).unwrap_or_default();
            command.args(["create", "--yes", "--no-deps", "--override-channels", "-c", channel]);
            command.arg("--prefix").arg(prefix).arg(format!("{name}=={version}{build}"));
            // Keep micromamba's caches and its list of environments out of the user's home folder.
            command.env("MAMBA_ROOT_PREFIX", temp_folder.join("root"));
            command.env("MAMBA_REGISTER_ENVS", "false");
            command.env("CONDA_PKGS_DIRS", temp_folder.join("packages"));
        } else {
            command.arg(channel).arg(prefix).args([name, version]);
            if let Some(pin) = pin {
                command.arg(format!("{name}-{version}-{}.{}", pin.build, pin.extension));
                command.arg(pin.sha256);
            }
        }
        let output = ProcessGroup::new()?.output(&mut command).await?;
        ensure!(
            output.status.success(),
            "cannot fetch {name} from {}:\n{}\n{TRY_AGAIN}",
            if mirror.is_some() { "WORKBOOK_MIRROR" } else { channel },
            last_lines(&String::from_utf8_lossy(&output.stderr), 6),
        );
        Ok(())
    }
}
