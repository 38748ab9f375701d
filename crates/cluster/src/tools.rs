//! The programs that the workbook needs, fetched once from conda-forge into a cache folder.

use std::{
    env,
    io::IsTerminal,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use crate::{
    last_lines,
    linux::HAS_SERVERS,
    process::{Group, Scratch, lock},
};

/// One conda-forge package, and the programs that we take from it.
#[derive(Clone, Copy, Debug)]
pub struct Package {
    pub name: &'static str,
    pub version: &'static str,
    /// The build for Linux on x86-64. Other systems take any build of the version.
    pub build: &'static str,
    pub programs: &'static [&'static str],
}

pub const ETCD: Package =
    Package { name: "etcd", version: "3.4.16", build: "ha8f183a_0", programs: &["etcd"] };
pub const SERVER: Package = Package {
    name: "kubernetes-server",
    version: "1.34.3",
    build: "h6950dcc_0",
    programs: &["kube-apiserver", "kube-controller-manager", "kube-scheduler"],
};
/// From before the fix to the ReplicaSet controller that chapter 19 is about.
pub const OLD_CONTROLLERS: Package = Package {
    name: "kubernetes-server",
    version: "1.18.2",
    build: "haa36a5b_0",
    programs: &["kube-controller-manager"],
};
pub const KUBECTL: Package = Package {
    name: "kubernetes-client",
    version: "1.34.3",
    build: "h6950dcc_0",
    programs: &["kubectl"],
};
pub const KIND: Package = Package {
    name: "kubernetes-kind",
    version: "0.31.0",
    build: "ha770c72_0",
    programs: &["kind"],
};
pub const MDBOOK: Package =
    Package { name: "mdbook", version: "0.5.2", build: "hb17b654_0", programs: &["mdbook"] };

impl Package {
    fn spec(&self) -> String {
        match HAS_SERVERS {
            true => format!("{}=={}={}", self.name, self.version, self.build),
            false => format!("{}=={}", self.name, self.version),
        }
    }
}

/// The cache folder. A package's folder in it is either absent or complete.
#[derive(Clone)]
pub struct Tools {
    cache: PathBuf,
}

impl Tools {
    /// `WORKBOOK_CACHE`, or `cache-and-effect` in the user's cache folder.
    pub fn from_env() -> Result<Self> {
        let set = |name: &str| env::var_os(name).filter(|v| !v.is_empty()).map(PathBuf::from);
        let caches = || set("XDG_CACHE_HOME").or_else(|| Some(set("HOME")?.join(".cache")));
        let cache = set("WORKBOOK_CACHE")
            .or_else(|| Some(caches()?.join("cache-and-effect")))
            .context("HOME is not set, so there is no cache folder. Set WORKBOOK_CACHE to one.")?;
        Ok(Self { cache: std::path::absolute(cache)? })
    }

    /// The folder that holds the programs of `package`, once it has been fetched.
    pub fn folder(&self, package: &Package) -> PathBuf {
        self.cache.join(format!("{}-{}", package.name, package.version))
    }

    fn has(&self, package: &Package) -> bool {
        let folder = self.folder(package);
        package.programs.iter().all(|program| folder.join(program).is_file())
    }

    /// The path of the first program of `package`, which is fetched if need be.
    pub async fn program(&self, package: &Package) -> Result<PathBuf> {
        self.fetch(&[*package]).await?;
        Ok(self.folder(package).join(package.programs[0]))
    }

    /// Fetches those of `packages` that the cache lacks.
    pub async fn fetch(&self, packages: &[Package]) -> Result<()> {
        if packages.iter().all(|package| self.has(package)) {
            return Ok(());
        }
        let _lock = lock(&self.cache.join("lock")).await?;
        let missing: Vec<&Package> = packages.iter().filter(|package| !self.has(package)).collect();
        let scratch = Scratch::within(&self.cache)?;
        let bar = ProgressBar::new(missing.len() as u64);
        bar.set_style(ProgressStyle::with_template(
            "{spinner} {bar:20} {pos}/{len} {msg} {elapsed}",
        )?);
        for package in missing {
            announce(&bar, format!("Fetching {} {} (once)", package.name, package.version));
            let fetched = self.fetch_one(package, scratch.path()).await;
            fetched.inspect_err(|_| bar.finish_and_clear())?;
            bar.inc(1);
        }
        bar.finish_and_clear();
        Ok(())
    }

    async fn fetch_one(&self, package: &Package, scratch: &Path) -> Result<()> {
        let prefix = scratch.join(package.name);
        let mut command = tokio::process::Command::new("micromamba");
        command.args(["create", "--yes", "--no-deps", "--override-channels", "-c", "conda-forge"]);
        command.arg("--prefix").arg(&prefix).arg(package.spec());
        // Its downloads, and its list of environments, go where they are thrown away.
        command.env("MAMBA_ROOT_PREFIX", scratch.join("root")).env("MAMBA_REGISTER_ENVS", "false");
        command.env("CONDA_PKGS_DIRS", scratch.join("packages"));
        let Ok(output) = Group::new()?.output(&mut command).await else {
            bail!(
                "micromamba is needed to fetch {}, and it is not on the PATH.\n\
                 Install it (https://mamba.readthedocs.io), then run this again.",
                package.name
            );
        };
        let again = "Nothing of it was kept. Check the network, then run this again.";
        ensure!(
            output.status.success(),
            "cannot fetch {} from conda-forge. micromamba said:\n{}\n{again}",
            package.name,
            last_lines(&String::from_utf8_lossy(&output.stderr), 6),
        );

        let whole = scratch.join(format!("{}-programs", package.name));
        std::fs::create_dir(&whole)?;
        for program in package.programs {
            let from = prefix.join("bin").join(program).canonicalize();
            from.and_then(|from| std::fs::rename(from, whole.join(program))).map_err(|_| {
                anyhow::anyhow!("the download of {} has no {program}.\n{again}", package.name)
            })?;
        }
        let folder = self.folder(package);
        let _ = std::fs::remove_dir_all(&folder);
        std::fs::rename(whole, &folder).with_context(|| format!("cannot fill {}", folder.display()))
    }
}

/// Shows `message` on `bar`, or as a plain line where there is no terminal to draw on.
pub(crate) fn announce(bar: &ProgressBar, message: String) {
    if std::io::stderr().is_terminal() {
        bar.enable_steady_tick(Duration::from_millis(120));
        bar.set_message(message);
    } else {
        eprintln!("{message}");
    }
}
