//! Downloads and unpacks a package, with micromamba or with the *fetcher*, a small program in
//! `crates/fetch`. A released `workbook` contains the fetcher. Any other builds it on first use,
//! unless micromamba is on the `PATH` and can fetch the package.

use std::{
    env,
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use super::packages::{Package, Source};
use crate::{files::find_on_path, last_lines, process::ProcessGroup, show_progress};

pub const TRY_AGAIN: &str = "Nothing of it was kept. Check the network, then run this again.";

const CHANNEL: &str = "conda-forge";

/// The compiled fetcher, which `scripts/dist.sh` supplies. It is a program and not a library so that
/// its many dependencies stay out of the course's workspace.
const BUILT_IN_FETCHER: Option<&[u8]> = cfg_select! {
    feature = "built-in-fetcher" => Some(include_bytes!(env!("WORKBOOK_FETCHER"))),
    _ => None,
};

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
    /// One that can download all of `packages`. It works for as long as `temp_folder` exists.
    pub async fn choose(
        packages: &[&Package],
        source: &FetcherSource,
        temp_folder: &Path,
    ) -> Result<Self> {
        if let Some(bytes) = BUILT_IN_FETCHER {
            let program = temp_folder.join("fetch");
            std::fs::write(&program, bytes)?;
            std::fs::set_permissions(&program, Permissions::from_mode(0o700))?;
            return Ok(Self::Fetcher(program));
        }
        let are_conda = !packages.iter().any(|it| matches!(it.source, Source::Release { .. }));
        if are_conda && find_on_path("micromamba").is_some() {
            return Ok(Self::Micromamba);
        }
        let _spinner = spinner("Building the fetcher. The first time takes a minute or two.")?;
        let mut cargo = Command::new("cargo");
        cargo.args(["build", "--quiet", "--locked"]).current_dir(&source.folder);
        let output =
            ProcessGroup::new()?.output(cargo.env("CARGO_TARGET_DIR", &source.target)).await;
        let output = output.context(
            "the tools are fetched by a program that cargo builds from crates/fetch, and cargo \
             does not run. `make doctor` says what is missing",
        )?;
        ensure!(
            output.status.success(),
            "cannot build the program that fetches the tools. cargo said:\n{}\n\
             Fix what it names{}, then run this again.",
            last_lines(&String::from_utf8_lossy(&output.stderr), 10),
            if are_conda { ", or install micromamba" } else { "" },
        );
        Ok(Self::Fetcher(source.target.join("debug/fetch")))
    }

    /// Unpacks `package` into `prefix`. Any other files go into `temp_folder`.
    pub async fn unpack(&self, package: &Package, prefix: &Path, temp_folder: &Path) -> Result<()> {
        let mirror = env::var("WORKBOOK_MIRROR").ok().filter(|url| !url.is_empty());
        let Package { name, version, source, .. } = package;
        let mut command = match self {
            Self::Micromamba => micromamba(package, mirror.as_deref(), prefix, temp_folder),
            Self::Fetcher(program) => {
                let mut fetcher = Command::new(program);
                fetcher.arg(prefix).args(fetcher_arguments(package, mirror.as_deref()));
                fetcher
            }
        };
        let bar = spinner(&format!("Fetching {name} {version} (once)"))?;
        let (status, errors) = run_with_progress(&mut command, &bar).await?;
        let origin = match source {
            _ if mirror.is_some() => "WORKBOOK_MIRROR",
            Source::Release { url, .. } => url,
            Source::Conda { .. } | Source::CondaIndex => CHANNEL,
        };
        let errors = last_lines(&errors, 6);
        ensure!(status.success(), "cannot fetch {name} from {origin}:\n{errors}\n{TRY_AGAIN}");
        Ok(())
    }
}

fn micromamba(package: &Package, mirror: Option<&str>, prefix: &Path, temp: &Path) -> Command {
    let Package { name, version, source, .. } = package;
    let build = match source {
        Source::Conda { build, .. } => format!("={build}"),
        _ => String::new(),
    };
    let mut command = Command::new("micromamba");
    command.args(["create", "--yes", "--no-deps", "--override-channels"]);
    command.args(["-c", mirror.unwrap_or(CHANNEL)]);
    command.arg("--prefix").arg(prefix).arg(format!("{name}=={version}{build}"));
    // Keep micromamba's caches and its list of environments out of the user's home folder.
    command.env("MAMBA_ROOT_PREFIX", temp.join("root"));
    command.env("MAMBA_REGISTER_ENVS", "false");
    command.env("CONDA_PKGS_DIRS", temp.join("packages"));
    command
}

/// The fetcher's arguments after the prefix. A mirror holds the makers' archives beside conda's.
fn fetcher_arguments(package: &Package, mirror: Option<&str>) -> Vec<String> {
    let Package { name, version, programs, source } = *package;
    let paths = Vec::from_iter(programs.iter().map(|it| package.path_of(it))).join(",");
    let mut arguments = vec![paths, mirror.unwrap_or(CHANNEL).into(), name.into(), version.into()];
    match source {
        Source::CondaIndex => {}
        Source::Conda { build, extension, sha256 } => {
            arguments.extend([format!("{name}-{version}-{build}.{extension}"), sha256.into()]);
        }
        Source::Release { url, sha512, .. } => {
            // The name of Kubernetes' archives has no version, so a mirror has them in a folder.
            let in_mirror = mirror.and(url.rmatch_indices('/').nth(1));
            arguments
                .extend([in_mirror.map_or(url, |(at, _)| &url[at + 1..]).into(), sha512.into()]);
        }
    }
    arguments
}

/// It is cleared from the terminal when it is dropped.
fn spinner(message: &str) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{spinner} {msg} {elapsed}")?;
    let bar = ProgressBar::no_length().with_style(style);
    show_progress(&bar, message.into());
    Ok(bar)
}

/// Runs `command`, and returns its status and stderr. Each line `progress RECEIVED TOTAL` that it
/// prints moves `bar`.
async fn run_with_progress(
    command: &mut Command,
    bar: &ProgressBar,
) -> Result<(ExitStatus, String)> {
    let style = ProgressStyle::with_template("{spinner} {msg} {bar:20} {bytes}/{total_bytes}")?;
    let group = ProcessGroup::new()?;
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = group.spawn(command)?;
    let mut lines = BufReader::new(child.stdout.take().context("no output")?).lines();
    let follow = async {
        while let Some(line) = lines.next_line().await? {
            let numbers = line.strip_prefix("progress ").and_then(|it| it.split_once(' '));
            if let Some((Ok(received), Ok(total))) = numbers.map(|(a, b)| (a.parse(), b.parse())) {
                bar.set_style(style.clone());
                bar.set_length(total);
                bar.set_position(received);
            }
        }
        Ok(())
    };
    let (output, ()) = tokio::try_join!(child.wait_with_output(), follow)?;
    Ok((output.status, String::from_utf8_lossy(&output.stderr).into_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tools::{
        Platform::*,
        packages::{etcd, kubectl, kubernetes_server},
    };

    /// The archive that the fetcher is asked for, and the length of its pinned checksum.
    fn archive(package: Package, mirror: Option<&str>) -> Option<(String, usize)> {
        match &fetcher_arguments(&package, mirror)[4..] {
            [location, checksum] => Some((location.clone(), checksum.len())),
            _ => None,
        }
    }

    #[test]
    fn each_platform_gets_its_own_archives() {
        let files = |platform| {
            [etcd, kubernetes_server, kubectl].map(|package| {
                let pinned = archive(package(platform), Some("http://127.0.0.1/mirror"));
                pinned.map_or("by the index".into(), |(file, digits)| format!("{file} {digits}"))
            })
        };
        let linux_x86 = [
            "etcd-3.4.16-ha8f183a_0.tar.bz2 64",
            "kubernetes-server-1.34.3-h6950dcc_0.conda 64",
            "kubernetes-client-1.34.3-h6950dcc_0.conda 64",
        ];
        let linux_arm = [
            "envtest-v1.34.1/envtest-v1.34.1-linux-arm64.tar.gz 128",
            "v1.34.3/kubernetes-server-linux-arm64.tar.gz 128",
            "v1.34.3/kubernetes-client-linux-arm64.tar.gz 128",
        ];
        let mac_arm = [
            "envtest-v1.34.1/envtest-v1.34.1-darwin-arm64.tar.gz 128",
            "by the index",
            "v1.34.3/kubernetes-client-darwin-arm64.tar.gz 128",
        ];
        assert_eq!([LinuxX86, LinuxArm, MacArm].map(files), [linux_x86, linux_arm, mac_arm]);
        assert_eq!(files(Other), ["by the index"; 3]);
    }

    #[test]
    fn with_no_mirror_a_release_comes_from_its_makers() {
        let arguments = fetcher_arguments(&kubectl(LinuxArm), None);
        assert_eq!(arguments[0], "kubernetes/client/bin/kubectl");
        assert_eq!(arguments[4], "https://dl.k8s.io/v1.34.3/kubernetes-client-linux-arm64.tar.gz");
    }
}
