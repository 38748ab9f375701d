//! Chooses, starts and stops the cluster that a command uses.
//!
//! A *temporary* cluster ends with the command. A *persistent* one keeps running, and is recorded
//! in a [`ClusterStore`]. For multi-cluster exercises, a main (*host*) cluster is accompanied by
//! two *member* clusters of the same backend.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use host::{
    files::{create_private_folder, lock, remove_folder},
    logging::CLUSTER_TARGET,
    process::{ProcessGroup, StopPipe, TempFolder},
    tools::{HAS_EMBEDDED_CLUSTER, Tools},
};
use tokio::sync::OnceCell;
use tracing::debug;

use crate::{Access, Profile, access::Prepare, embedded::Embedded, kind::KindCluster};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// etcd and kube-apiserver as child processes.
    Embedded,
    /// Kubernetes in Docker.
    Kind,
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Embedded => "embedded",
            Self::Kind => "kind",
        })
    }
}

impl std::str::FromStr for Backend {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let has_name = |backend: &Self| name.eq_ignore_ascii_case(&backend.to_string());
        [Self::Embedded, Self::Kind].into_iter().find(has_name).ok_or("choose embedded or kind")
    }
}

/// The names of a host's two member clusters.
pub const MEMBERS: [&str; 2] = ["east", "west"];

/// A running cluster, with an administrator's credentials.
pub struct Cluster {
    pub backend: Backend,
    pub access: Access,
    /// Present only for a temporary cluster.
    temporary: Option<TemporaryControlPlane>,
    origin: Origin,
    members: OnceCell<Vec<Cluster>>,
}

/// How a cluster was started. Its members are started in the same way.
enum Origin {
    Temporary(Tools, Profile),
    Persistent(ClusterStore),
}

/// The processes and files of a temporary cluster.
struct TemporaryControlPlane {
    // Fields are dropped in order, so the processes are killed before their folder is removed.
    processes: Embedded,
    controllers: OnceCell<()>,
    _folder: TempFolder,
}

impl Cluster {
    /// Starts an embedded cluster that ends when the result is dropped.
    pub async fn temporary(tools: &Tools, profile: Profile) -> Result<Self> {
        Self::temporary_with(tools, profile, no_preparation).await
    }

    async fn temporary_with(
        tools: &Tools,
        profile: Profile,
        prepare: impl Prepare,
    ) -> Result<Self> {
        ensure_embedded_is_supported()?;
        let (folder, group) = (TempFolder::new()?, ProcessGroup::new()?);
        let processes =
            Embedded::start(tools, folder.path(), group, profile.clone(), prepare).await?;
        let access = processes.access.clone();
        let temporary =
            TemporaryControlPlane { processes, controllers: OnceCell::new(), _folder: folder };
        let (origin, members) = (Origin::Temporary(tools.clone(), profile), OnceCell::new());
        Ok(Self { backend: Backend::Embedded, access, temporary: Some(temporary), origin, members })
    }

    /// Creates a kind cluster that is deleted when the returned folder is dropped or this program
    /// ends. Until then it counts as persistent.
    pub async fn temporary_kind(tools: &Tools) -> Result<(Self, TempFolder)> {
        let folder = KindCluster::temporary_folder(tools).await?;
        let kind = KindCluster::within(folder.path(), tools);
        let access = KindCluster { log: tools.cache().join("kind.log"), ..kind }.up().await?;
        let store = ClusterStore::new(folder.path(), tools);
        Ok((Self::persistent(&store, Backend::Kind, access), folder))
    }

    fn persistent(store: &ClusterStore, backend: Backend, access: Access) -> Self {
        let (origin, members) = (Origin::Persistent(store.clone()), OnceCell::new());
        Self { backend, access, temporary: None, origin, members }
    }

    /// The member clusters, in the order of [`MEMBERS`]. The first call starts those that are not
    /// running.
    pub async fn members(&self) -> Result<&[Cluster]> {
        let start = async |name| match &self.origin {
            Origin::Persistent(store) => {
                store.member(name).existing_or_temporary(Some(self.backend), no_preparation).await
            }
            Origin::Temporary(tools, profile) => {
                let member = Self::temporary(tools, profile.clone()).await?;
                member.ensure_controllers().await?;
                Ok(member)
            }
        };
        Ok(self.members.get_or_try_init(|| start_members(start)).await?)
    }

    /// Whether the cluster outlives this command, in which case tests must delete what they create.
    pub fn is_persistent(&self) -> bool {
        self.temporary.is_none()
    }

    /// Starts the controllers, including the garbage collector, if they are not running. In a
    /// persistent cluster they always are.
    pub async fn ensure_controllers(&self) -> Result<()> {
        self.ensure_controllers_with(&[]).await
    }

    /// Like [`Cluster::ensure_controllers`], with extra flags for kube-controller-manager if this
    /// call starts it.
    pub async fn ensure_controllers_with(&self, flags: &[&str]) -> Result<()> {
        if let Some(temporary) = &self.temporary {
            temporary
                .controllers
                .get_or_try_init(|| temporary.processes.start_controllers(flags))
                .await?;
        }
        Ok(())
    }
}

/// Starts both members concurrently. If one fails, the other still finishes, so that it is not left
/// partly created.
async fn start_members(
    start: impl AsyncFn(&'static str) -> Result<Cluster>,
) -> Result<Vec<Cluster>> {
    let named = async |name| start(name).await.with_context(|| format!("the member {name}"));
    let (first, second) = tokio::join!(named(MEMBERS[0]), named(MEMBERS[1]));
    Ok(vec![first?, second?])
}

/// A [`Prepare`] step that does nothing, for a cluster that needs no CRDs, such as a member.
async fn no_preparation(_: &Access) -> Result<()> {
    Ok(())
}

fn ensure_embedded_is_supported() -> Result<()> {
    ensure!(
        HAS_EMBEDDED_CLUSTER,
        "the embedded cluster needs Linux on x86-64 or Arm, or a Mac with Apple silicon. Use CLUSTER=kind."
    );
    Ok(())
}

/// The folder that holds the state and kubeconfigs of the persistent clusters.
#[derive(Clone)]
pub struct ClusterStore {
    folder: PathBuf,
    tools: Tools,
}

impl ClusterStore {
    pub fn new(folder: &Path, tools: &Tools) -> Self {
        Self { folder: folder.to_owned(), tools: tools.clone() }
    }

    /// The store of one member cluster, which is a subfolder.
    pub fn member(&self, name: &str) -> Self {
        Self::new(&self.folder.join(name), &self.tools)
    }

    /// Returns the persistent member clusters, and starts them if needed.
    pub async fn members_up(&self, backend: Backend) -> Result<Vec<Cluster>> {
        start_members(async |name| self.member(name).up(Some(backend), no_preparation).await).await
    }

    /// The path of the persistent cluster's kubeconfig.
    pub fn kubeconfig(&self, backend: Backend) -> PathBuf {
        self.folder_of(backend).join("kubeconfig")
    }

    /// Whether the server in [`ClusterStore::kubeconfig`] is ready. This starts nothing.
    pub async fn is_ready(&self, backend: Backend) -> bool {
        self.access_if_ready(backend).await.is_some()
    }

    async fn access_if_ready(&self, backend: Backend) -> Option<Access> {
        let access = Access::read_kubeconfig(&self.kubeconfig(backend)).ok()?;
        access.becomes_ready().await.then_some(access)
    }

    /// The name of the persistent kind cluster, as `kind get clusters` shows it.
    pub fn kind_name(&self) -> Result<String> {
        self.kind().name()
    }

    fn folder_of(&self, backend: Backend) -> PathBuf {
        self.folder.join(backend.to_string())
    }

    /// The named pipe that stops the persistent embedded cluster.
    fn stop_pipe(&self) -> StopPipe {
        StopPipe(self.folder_of(Backend::Embedded).join("switch"))
    }

    fn has_embedded_cluster(&self) -> bool {
        self.stop_pipe().group_is_running()
    }

    fn kind(&self) -> KindCluster<'_> {
        KindCluster::within(&self.folder, &self.tools)
    }

    async fn lock(&self) -> Result<std::fs::File> {
        debug!(target: CLUSTER_TARGET, "locking {}", self.folder.display());
        lock(&self.folder.join("cluster.lock")).await
    }

    /// The backends for which a persistent cluster exists, whether host or member.
    pub fn running_backends(&self) -> Vec<Backend> {
        let stores: Vec<Self> =
            MEMBERS.iter().map(|it| self.member(it)).chain([self.clone()]).collect();
        let embedded =
            stores.iter().any(|store| store.has_embedded_cluster()).then_some(Backend::Embedded);
        let kind = stores.iter().any(|store| store.kind().is_recorded()).then_some(Backend::Kind);
        embedded.into_iter().chain(kind).collect()
    }

    /// Returns `wanted` if it is set. Otherwise prefers a backend that has a cluster already, and
    /// then the embedded one if this system supports it.
    pub fn choose(&self, wanted: Option<Backend>) -> Backend {
        let embedded =
            self.has_embedded_cluster() || (HAS_EMBEDDED_CLUSTER && !self.kind().was_created());
        wanted.unwrap_or(if embedded { Backend::Embedded } else { Backend::Kind })
    }

    /// Like [`ClusterStore::up`], except that if a new embedded cluster is needed, it is temporary.
    pub async fn existing_or_temporary(
        &self,
        wanted: Option<Backend>,
        prepare: impl Prepare,
    ) -> Result<Cluster> {
        let lock = self.lock().await?;
        let backend = self.choose(wanted);
        if backend == Backend::Kind || self.has_embedded_cluster() {
            return self.bring_up(backend, prepare).await;
        }
        drop(lock);
        Cluster::temporary_with(&self.tools, Profile::Minimal, prepare).await
    }

    /// Returns the persistent cluster, and starts it if needed.
    pub async fn up(&self, wanted: Option<Backend>, prepare: impl Prepare) -> Result<Cluster> {
        let _lock = self.lock().await?;
        self.bring_up(self.choose(wanted), prepare).await
    }

    async fn bring_up(&self, backend: Backend, prepare: impl Prepare) -> Result<Cluster> {
        debug!(target: CLUSTER_TARGET, "connecting to the persistent {backend} cluster");
        let access = match backend {
            Backend::Kind => self.kind().up().await?,
            Backend::Embedded if self.has_embedded_cluster() => self.connect_to_embedded().await?,
            Backend::Embedded => return self.start_persistent_embedded(prepare).await,
        };
        prepare(&access).await?;
        Ok(Cluster::persistent(self, backend, access))
    }

    async fn connect_to_embedded(&self) -> Result<Access> {
        self.access_if_ready(Backend::Embedded).await.with_context(|| {
            format!(
                "the cluster that `make cluster-up` left does not answer. Its logs are in {}.\n\
                 Run `make cluster-down`, then try again.",
                self.folder_of(Backend::Embedded).display()
            )
        })
    }

    async fn start_persistent_embedded(&self, prepare: impl Prepare) -> Result<Cluster> {
        ensure_embedded_is_supported()?;
        let folder = self.folder_of(Backend::Embedded);
        remove_folder(&folder)?;
        create_private_folder(&folder)?;
        let group = ProcessGroup::with_stop_pipe(&self.stop_pipe())?;
        let processes =
            Embedded::start(&self.tools, &folder, group, Profile::Minimal, prepare).await?;
        // Start the controllers after `prepare`, because the garbage collector discovers new CRDs
        // only twice a minute.
        processes.start_controllers(&[]).await?;
        processes.access.write_kubeconfig(&self.kubeconfig(Backend::Embedded), "default")?;
        processes.group.detach()?;
        Ok(Cluster::persistent(self, Backend::Embedded, processes.access))
    }

    /// Removes the persistent cluster of the `wanted` backend, or of both, and returns the backends
    /// that had one. Member clusters are not removed.
    pub async fn down(&self, wanted: Option<Backend>) -> Result<Vec<Backend>> {
        let _lock = self.lock().await?;
        let mut removed = Vec::new();
        if wanted != Some(Backend::Kind) {
            removed.extend(self.has_embedded_cluster().then_some(Backend::Embedded));
            self.stop_pipe().stop_group().await?;
            remove_folder(&self.folder_of(Backend::Embedded))?;
        }
        if wanted != Some(Backend::Embedded) && self.kind().down().await? {
            removed.push(Backend::Kind);
        }
        Ok(removed)
    }
}
