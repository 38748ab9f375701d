//! The external programs that the course needs, such as etcd and kubectl. Each is downloaded once
//! into a cache folder, from conda-forge or from its makers.

mod download;
mod packages;
mod platform;

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use self::download::{Downloader, FetcherSource, TRY_AGAIN};
use crate::{
    files::{find_on_path, lock},
    process::TempFolder,
};

pub use self::{
    packages::*,
    platform::{HAS_EMBEDDED_CLUSTER, Platform},
};

const NO_KUBECTL: &str = "there is no kubectl on the PATH (https://kubernetes.io/docs/tasks/tools/ \
                          says how to install one), and none could be fetched";

/// The cache of downloaded programs. A package's folder in it is either absent or complete.
#[derive(Clone)]
pub struct Tools {
    cache: PathBuf,
    fetcher: FetcherSource,
}

impl Tools {
    /// For tests in this workspace, which cargo runs from `crates/<name>`.
    pub fn from_env() -> Result<Self> {
        let root = env::current_dir()?.join("../..");
        Self::of_course(&root, &root.join("target"))
    }

    /// Uses the cache in `WORKBOOK_CACHE`, or else `cache-and-effect` in the user's cache folder.
    /// `root` is the course's folder, which has the source of the download program in
    /// `crates/fetch`, and `target` is where to build that program.
    pub fn of_course(root: &Path, target: &Path) -> Result<Self> {
        let path_variable =
            |name: &str| env::var_os(name).filter(|v| !v.is_empty()).map(PathBuf::from);
        let caches = || {
            path_variable("XDG_CACHE_HOME").or_else(|| Some(path_variable("HOME")?.join(".cache")))
        };
        let cache = path_variable("WORKBOOK_CACHE")
            .or_else(|| Some(caches()?.join("cache-and-effect")))
            .context("HOME is not set, so there is no cache folder. Set WORKBOOK_CACHE to one.")?;
        let fetcher =
            FetcherSource { folder: root.join("crates/fetch"), target: target.join("fetch") };
        Ok(Self { cache: std::path::absolute(cache)?, fetcher })
    }

    pub fn cache(&self) -> &Path {
        &self.cache
    }

    /// The folder that holds the programs of `package`, once it has been fetched.
    pub fn folder(&self, package: &Package) -> PathBuf {
        self.cache.join(format!("{}-{}", package.name, package.version))
    }

    pub fn has(&self, package: &Package) -> bool {
        let folder = self.folder(package);
        package.programs.iter().all(|program| folder.join(program).is_file())
    }

    /// Returns the path of the first program in `package`, and downloads the package if needed.
    pub async fn program(&self, package: &Package) -> Result<PathBuf> {
        self.fetch(&[*package]).await?;
        Ok(self.folder(package).join(package.programs[0]))
    }

    /// The pinned kubectl, or else the one on the `PATH`, since not every platform has a pinned one.
    pub async fn kubectl(&self) -> Result<PathBuf> {
        self.program(&KUBECTL).await.or_else(|error| {
            let found = find_on_path("kubectl").and_then(|it| std::path::absolute(it).ok());
            found.ok_or_else(|| error.context(NO_KUBECTL))
        })
    }

    /// Downloads each of `packages` that is not in the cache.
    pub async fn fetch(&self, packages: &[Package]) -> Result<()> {
        if packages.iter().all(|package| self.has(package)) {
            return Ok(());
        }
        let _lock = lock(&self.cache.join("lock")).await?;
        let missing: Vec<&Package> = packages.iter().filter(|package| !self.has(package)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let temp_folder = TempFolder::within(&self.cache)?;
        let downloader = Downloader::choose(&missing, &self.fetcher, temp_folder.path()).await?;
        for package in missing {
            let prefix = temp_folder.path().join(package.name);
            downloader.unpack(package, &prefix, temp_folder.path()).await?;
            self.move_into_cache(package, &prefix, temp_folder.path())?;
        }
        Ok(())
    }

    /// Moves the programs of a package that was unpacked in `prefix` into the cache, with one
    /// atomic rename.
    fn move_into_cache(&self, package: &Package, prefix: &Path, temp_folder: &Path) -> Result<()> {
        let staged = temp_folder.join(format!("{}-programs", package.name));
        std::fs::create_dir(&staged)?;
        for program in package.programs {
            let from = prefix.join(package.path_of(program)).canonicalize();
            from.and_then(|from| std::fs::rename(from, staged.join(program))).map_err(|_| {
                anyhow::anyhow!("the download of {} has no {program}.\n{TRY_AGAIN}", package.name)
            })?;
        }
        let folder = self.folder(package);
        let _ = std::fs::remove_dir_all(&folder);
        std::fs::rename(staged, &folder)
            .with_context(|| format!("cannot fill {}", folder.display()))
    }
}
