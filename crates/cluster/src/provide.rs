//! Decides which cluster a command gets, and keeps the one that stays between commands.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use host::{
    files::{lock, private_folder, remove_folder},
    linux::HAS_SERVERS,
    process::{Group, Scratch, Switch},
    tools::Tools,
};
use tokio::sync::OnceCell;

use crate::{Access, Profile, access::Prepare, embedded::Embedded, kind::Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    Embedded,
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
        let is_it = |backend: &Self| name.eq_ignore_ascii_case(&backend.to_string());
        [Self::Embedded, Self::Kind].into_iter().find(is_it).ok_or("choose embedded or kind")
    }
}

/// The names of a fleet's two member clusters.
pub const MEMBERS: [&str; 2] = ["east", "west"];

/// A running cluster, as its administrator.
pub struct Cluster {
    pub backend: Backend,
    pub access: Access,
    /// Present if the cluster ends with this value.
    own: Option<Own>,
    origin: Origin,
    members: OnceCell<Vec<Cluster>>,
}

/// Where a cluster came from, and so where its members will.
enum Origin {
    Temporary(Tools, Profile),
    Kept(Home),
}

struct Own {
    // Fields drop in order: the servers go before their folder.
    plane: Embedded,
    controllers: OnceCell<()>,
    _folder: Scratch,
}

impl Cluster {
    /// Starts an embedded cluster that ends when the result is dropped.
    pub async fn temporary(tools: &Tools, profile: Profile) -> Result<Self> {
        Self::prepared(tools, profile, as_it_is).await
    }

    async fn prepared(tools: &Tools, profile: Profile, prepare: impl Prepare) -> Result<Self> {
        ensure_embedded_exists()?;
        let (folder, group) = (Scratch::new()?, Group::new()?);
        let plane = Embedded::start(tools, folder.path(), group, profile.clone(), prepare).await?;
        let access = plane.access.clone();
        let own = Own { plane, controllers: OnceCell::new(), _folder: folder };
        let (origin, members) = (Origin::Temporary(tools.clone(), profile), OnceCell::new());
        Ok(Self { backend: Backend::Embedded, access, own: Some(own), origin, members })
    }

    /// Makes a kind cluster that is deleted when the folder that comes with it is dropped, or the
    /// checker ends. Until then it counts as one that stays.
    pub async fn temporary_kind(tools: &Tools) -> Result<(Self, Scratch)> {
        let folder = Kind::scratch(tools).await?;
        let kind = Kind::within(folder.path(), tools);
        let access = Kind { log: tools.cache().join("kind.log"), ..kind }.up().await?;
        Ok((Self::staying(&Home::new(folder.path(), tools), Backend::Kind, access), folder))
    }

    fn staying(home: &Home, backend: Backend, access: Access) -> Self {
        let (origin, members) = (Origin::Kept(home.clone()), OnceCell::new());
        Self { backend, access, own: None, origin, members }
    }

    /// The clusters named in [`MEMBERS`], for this one to be the host of. The first call starts
    /// those that are not up.
    pub async fn members(&self) -> Result<&[Cluster]> {
        let start = async |name| match &self.origin {
            Origin::Kept(home) => home.member(name).for_a_check(Some(self.backend), as_it_is).await,
            Origin::Temporary(tools, profile) => {
                let member = Self::temporary(tools, profile.clone()).await?;
                member.need_controllers().await?;
                Ok(member)
            }
        };
        Ok(self.members.get_or_try_init(|| side_by_side(start)).await?)
    }

    /// Whether the cluster will still be there after this command, so that runs must tidy up.
    pub fn stays(&self) -> bool {
        self.own.is_none()
    }

    /// Makes sure that the garbage collector runs. In a cluster that stays, it always does.
    pub async fn need_controllers(&self) -> Result<()> {
        self.need_controllers_with(&[]).await
    }

    /// Like [`Cluster::need_controllers`], with more flags for a controller manager that it starts.
    pub async fn need_controllers_with(&self, flags: &[&str]) -> Result<()> {
        if let Some(own) = &self.own {
            own.controllers.get_or_try_init(|| own.plane.start_controllers(flags)).await?;
        }
        Ok(())
    }
}

/// One member's failure does not interrupt the other, which would be left half made.
async fn side_by_side(
    start: impl AsyncFn(&'static str) -> Result<Cluster>,
) -> Result<Vec<Cluster>> {
    let named = async |name| start(name).await.with_context(|| format!("the member {name}"));
    let (first, second) = tokio::join!(named(MEMBERS[0]), named(MEMBERS[1]));
    Ok(vec![first?, second?])
}

/// A member needs none of the course's custom resources.
async fn as_it_is(_: &Access) -> Result<()> {
    Ok(())
}

fn ensure_embedded_exists() -> Result<()> {
    ensure!(HAS_SERVERS, "the embedded cluster exists only for Linux on x86-64. Use CLUSTER=kind.");
    Ok(())
}

/// The folder in which a course remembers its clusters.
#[derive(Clone)]
pub struct Home {
    folder: PathBuf,
    tools: Tools,
}

impl Home {
    pub fn new(folder: &Path, tools: &Tools) -> Self {
        Self { folder: folder.to_owned(), tools: tools.clone() }
    }

    /// Each member is remembered as its host is, in a folder of its own.
    pub fn member(&self, name: &str) -> Self {
        Self::new(&self.folder.join(name), &self.tools)
    }

    /// The members that stay, which are started if need be.
    pub async fn members_up(&self, backend: Backend) -> Result<Vec<Cluster>> {
        side_by_side(async |name| self.member(name).up(Some(backend), as_it_is).await).await
    }

    /// The kubeconfig of the cluster that stays.
    pub fn kubeconfig(&self, backend: Backend) -> PathBuf {
        self.folder_of(backend).join("kubeconfig")
    }

    /// Whether the server in [`Home::kubeconfig`] is ready. This starts nothing.
    pub async fn answers(&self, backend: Backend) -> bool {
        match Access::read_kubeconfig(&self.kubeconfig(backend)) {
            Ok(access) => access.becomes_ready().await,
            Err(_) => false,
        }
    }

    /// The name by which kind knows the cluster that stays.
    pub fn kind_name(&self) -> Result<String> {
        self.kind().name()
    }

    fn folder_of(&self, backend: Backend) -> PathBuf {
        self.folder.join(backend.to_string())
    }

    fn switch(&self) -> Switch {
        Switch(self.folder_of(Backend::Embedded).join("switch"))
    }

    fn kind(&self) -> Kind<'_> {
        Kind::within(&self.folder, &self.tools)
    }

    async fn lock(&self) -> Result<std::fs::File> {
        lock(&self.folder.join("cluster.lock")).await
    }

    /// The sorts of cluster that stay, counting members.
    pub fn kept(&self) -> Vec<Backend> {
        let homes: Vec<Self> =
            MEMBERS.iter().map(|it| self.member(it)).chain([self.clone()]).collect();
        let embedded = homes.iter().any(|home| home.switch().is_on()).then_some(Backend::Embedded);
        let kind = homes.iter().any(|home| home.kind().is_recorded()).then_some(Backend::Kind);
        embedded.into_iter().chain(kind).collect()
    }

    /// The one asked for, or else one that is up, or else the lighter one that exists here.
    pub fn choose(&self, wanted: Option<Backend>) -> Backend {
        let embedded = self.switch().is_on() || (HAS_SERVERS && !self.kind().was_made());
        wanted.unwrap_or(if embedded { Backend::Embedded } else { Backend::Kind })
    }

    /// Like [`Home::up`], except that an embedded cluster which is not up yet does not stay.
    pub async fn for_a_check(
        &self,
        wanted: Option<Backend>,
        prepare: impl Prepare,
    ) -> Result<Cluster> {
        let lock = self.lock().await?;
        let backend = self.choose(wanted);
        if backend == Backend::Kind || self.switch().is_on() {
            return self.bring_up(backend, prepare).await;
        }
        drop(lock);
        Cluster::prepared(&self.tools, Profile::Lean, prepare).await
    }

    /// The cluster that stays, which is started if need be.
    pub async fn up(&self, wanted: Option<Backend>, prepare: impl Prepare) -> Result<Cluster> {
        let _lock = self.lock().await?;
        self.bring_up(self.choose(wanted), prepare).await
    }

    async fn bring_up(&self, backend: Backend, prepare: impl Prepare) -> Result<Cluster> {
        let access = match backend {
            Backend::Kind => self.kind().up().await?,
            Backend::Embedded if self.switch().is_on() => self.kept_embedded().await?,
            Backend::Embedded => return self.keep_embedded(prepare).await,
        };
        prepare(&access).await?;
        Ok(Cluster::staying(self, backend, access))
    }

    async fn kept_embedded(&self) -> Result<Access> {
        match Access::read_kubeconfig(&self.kubeconfig(Backend::Embedded)) {
            Ok(access) if access.becomes_ready().await => Ok(access),
            _ => bail!(
                "the cluster that `make cluster-up` left does not answer. Its logs are in {}.\n\
                 Run `make cluster-down`, then try again.",
                self.folder_of(Backend::Embedded).display()
            ),
        }
    }

    async fn keep_embedded(&self, prepare: impl Prepare) -> Result<Cluster> {
        ensure_embedded_exists()?;
        let folder = self.folder_of(Backend::Embedded);
        remove_folder(&folder)?;
        private_folder(&folder)?;
        let group = Group::with_switch(&self.switch())?;
        let plane = Embedded::start(&self.tools, &folder, group, Profile::Lean, prepare).await?;
        // After `prepare`, because the garbage collector looks for new kinds only twice a minute.
        plane.start_controllers(&[]).await?;
        plane.access.write_kubeconfig(&self.kubeconfig(Backend::Embedded), "default")?;
        plane.group.stay()?;
        Ok(Cluster::staying(self, Backend::Embedded, plane.access))
    }

    /// Removes the clusters that stay, or just the one named, and says which there were. It
    /// leaves their members.
    pub async fn down(&self, wanted: Option<Backend>) -> Result<Vec<Backend>> {
        let _lock = self.lock().await?;
        let mut removed = Vec::new();
        if wanted != Some(Backend::Kind) {
            removed.extend(self.switch().is_on().then_some(Backend::Embedded));
            self.switch().turn_off().await?;
            remove_folder(&self.folder_of(Backend::Embedded))?;
        }
        if wanted != Some(Backend::Embedded) && self.kind().down().await? {
            removed.push(Backend::Kind);
        }
        Ok(removed)
    }
}
