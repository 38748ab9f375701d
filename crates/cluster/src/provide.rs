//! Decides which cluster a command gets, and keeps the one that stays between commands.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use tokio::sync::OnceCell;

use crate::{
    Access,
    embedded::Embedded,
    process::{Group, Scratch, Switch, lock, private_folder},
    tools::{HAS_SERVERS, Tools},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    Embedded,
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Embedded => "embedded",
        })
    }
}

impl std::str::FromStr for Backend {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.to_ascii_lowercase().as_str() {
            "embedded" => Ok(Self::Embedded),
            _ => Err("the only cluster is `embedded`".into()),
        }
    }
}

/// A running cluster, as its administrator.
pub struct Cluster {
    pub backend: Backend,
    pub access: Access,
    /// Present if the cluster ends with this value.
    own: Option<Own>,
}

struct Own {
    // Fields drop in order: the servers go before their folder.
    plane: Embedded,
    controllers: OnceCell<()>,
    _folder: Scratch,
}

impl Cluster {
    /// Starts an embedded cluster that ends when the result is dropped.
    pub async fn temporary(tools: &Tools) -> Result<Self> {
        ensure_embedded_exists()?;
        let folder = Scratch::new()?;
        let plane = Embedded::start(tools, folder.path(), Group::new()?).await?;
        Ok(Self {
            backend: Backend::Embedded,
            access: plane.access.clone(),
            own: Some(Own { plane, controllers: OnceCell::new(), _folder: folder }),
        })
    }

    /// Whether the cluster will still be there after this command, so that runs must tidy up.
    pub fn stays(&self) -> bool {
        self.own.is_none()
    }

    /// Makes sure that the garbage collector runs. In a cluster that stays, it always does.
    pub async fn need_controllers(&self) -> Result<()> {
        if let Some(own) = &self.own {
            own.controllers.get_or_try_init(|| own.plane.start_controllers()).await?;
        }
        Ok(())
    }
}

fn ensure_embedded_exists() -> Result<()> {
    if !HAS_SERVERS {
        bail!("the embedded cluster exists only for Linux on x86-64.");
    }
    Ok(())
}

/// The folder in which a course remembers its cluster.
pub struct Home {
    folder: PathBuf,
    tools: Tools,
}

impl Home {
    pub fn new(folder: &Path, tools: &Tools) -> Self {
        Self { folder: folder.to_owned(), tools: tools.clone() }
    }

    /// The kubeconfig of the cluster that stays.
    pub fn kubeconfig(&self, backend: Backend) -> PathBuf {
        self.folder_of(backend).join("kubeconfig")
    }

    fn folder_of(&self, backend: Backend) -> PathBuf {
        self.folder.join(backend.to_string())
    }

    fn switch(&self) -> Switch {
        Switch(self.folder_of(Backend::Embedded).join("switch"))
    }

    async fn lock(&self) -> Result<std::fs::File> {
        lock(&self.folder.join("cluster.lock")).await
    }

    /// The cluster that [`Home::up`] left, if there is one, or else a temporary one.
    pub async fn for_a_check(&self, _wanted: Option<Backend>) -> Result<Cluster> {
        let kept = {
            let _lock = self.lock().await?;
            self.kept_embedded().await?
        };
        match kept {
            Some(cluster) => Ok(cluster),
            None => Cluster::temporary(&self.tools).await,
        }
    }

    async fn kept_embedded(&self) -> Result<Option<Cluster>> {
        if !self.switch().is_on() {
            return Ok(None);
        }
        let backend = Backend::Embedded;
        let access = Access::read_kubeconfig(&self.kubeconfig(backend));
        match access {
            Ok(access) if access.becomes_ready().await => {
                Ok(Some(Cluster { backend, access, own: None }))
            }
            _ => bail!(
                "the cluster that `make cluster-up` left does not answer. Its logs are in {}.\n\
                 Run `make cluster-down`, then try again.",
                self.folder_of(backend).display()
            ),
        }
    }

    /// The cluster that stays, which is started if need be.
    pub async fn up(&self, _wanted: Option<Backend>) -> Result<Cluster> {
        let _lock = self.lock().await?;
        if let Some(cluster) = self.kept_embedded().await? {
            return Ok(cluster);
        }
        ensure_embedded_exists()?;
        let backend = Backend::Embedded;
        let folder = self.folder_of(backend);
        remove(&folder)?;
        private_folder(&folder)?;
        let plane =
            Embedded::start(&self.tools, &folder, Group::with_switch(&self.switch())?).await?;
        plane.start_controllers().await?;
        plane.access.write_kubeconfig(&self.kubeconfig(backend), "default")?;
        plane.group.stay()?;
        Ok(Cluster { backend, access: plane.access, own: None })
    }

    /// Removes the cluster that stays, and says what there was.
    pub async fn down(&self, _wanted: Option<Backend>) -> Result<Vec<Backend>> {
        let _lock = self.lock().await?;
        let was_up = self.switch().is_on();
        self.switch().turn_off().await?;
        remove(&self.folder_of(Backend::Embedded))?;
        Ok(was_up.then_some(Backend::Embedded).into_iter().collect())
    }
}

fn remove(folder: &Path) -> Result<()> {
    match std::fs::remove_dir_all(folder) {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
            Err(error).with_context(|| format!("cannot remove {}", folder.display()))
        }
        _ => Ok(()),
    }
}
