//! The clusters of a hunt, and whose turn it is on each.
//!
//! Runs that keep to their own namespace share one cluster. Any other run has a cluster to itself,
//! which is restored before it. One that cannot be restored is replaced. Every cluster is the hunt's own, and ends with it.

mod restore;
mod sweep;

use std::{cell::RefCell, rc::Rc, time::Duration};

use anyhow::{Context, Result};
use cluster::{Backend, Cluster, Profile};
use futures::future::try_join_all;
use host::{process::TempFolder, tools::Tools};
use kube::Client;
use lab::ResourceType;
use serde_json::Value;
use tokio::sync::{Mutex, Semaphore, SemaphorePermit};
use trace::ObservedObject;

pub use self::restore::ObjectKey;
use self::restore::Originals;
use crate::catalog::Catalog;

const TIME_TO_RESTORE: Duration = Duration::from_secs(120);

/// How each cluster is to be set up.
pub struct Blueprint<'a> {
    pub tools: &'a Tools,
    pub backend: Backend,
    pub definitions: Vec<Value>,
    /// The built-in controllers to run, beyond those that every cluster has.
    pub controllers: &'a [String],
}

pub struct Ground {
    pub cluster: Cluster,
    admin: Client,
    originals: Originals,
    /// The kinds that runs may have left behind. A run that is cut short cannot clear up.
    litter: RefCell<Vec<ResourceType>>,
    _home: Option<TempFolder>,
}

impl Ground {
    pub async fn make(blueprint: &Blueprint<'_>) -> Result<(Self, Catalog)> {
        let (cluster, _home) = match blueprint.backend {
            Backend::Embedded => {
                (Cluster::temporary(blueprint.tools, Profile::Minimal).await?, None)
            }
            Backend::Kind => {
                Cluster::temporary_kind(blueprint.tools).await.map(|it| (it.0, Some(it.1)))?
            }
        };
        // First, because the garbage collector looks for new kinds only twice a minute.
        let installed = lab::install_crds(&cluster.access, &blueprint.definitions).await;
        installed.context("cannot install the scenario's custom resources")?;
        let admin = cluster.access.client("default")?;
        let catalog = Catalog::with(admin.clone(), &blueprint.definitions).await?;

        let more = blueprint.controllers.iter().map(String::as_str);
        let controllers = Vec::from_iter(["pvc-protection"].into_iter().chain(more)).join(",");
        // One manager serves all the runs that share its cluster.
        let flags =
            [&format!("--controllers={controllers}"), "--kube-api-qps=500", "--kube-api-burst=500"];
        let started = cluster.ensure_controllers_with(&flags).await;
        started
            .context("cannot start the built-in controllers. Check `controllers` in hunt.toml")?;
        let originals = Originals::of(&admin, &catalog.all(), blueprint.backend).await?;
        Ok((Self { cluster, admin, originals, litter: RefCell::default(), _home }, catalog))
    }

    /// The CustomResourceDefinitions that a run has added, as they could be installed elsewhere.
    pub async fn new_definitions(&self) -> Result<Vec<Value>> {
        let kind =
            ResourceType::v1("apiextensions.k8s.io", "customresourcedefinitions").cluster_wide();
        let all = lab::items_of(
            self.admin.request(kind.request_builder("").list(&Default::default())?).await?,
        );
        let bare = |stored: Value| {
            serde_json::json!({
                "apiVersion": kind.api_version(), "kind": "CustomResourceDefinition",
                "metadata": { "name": lab::name_of(&stored), "annotations": stored["metadata"]["annotations"] },
                "spec": stored["spec"],
            })
        };
        Ok(all.into_iter().filter(|it| !self.originals.has(it)).map(bare).collect())
    }

    /// Adds to the kinds that each sweep looks at.
    pub fn expect_litter(&self, kinds: impl IntoIterator<Item = ResourceType>) {
        let mut litter = self.litter.borrow_mut();
        for kind in kinds {
            if !litter.contains(&kind) {
                litter.push(kind);
            }
        }
    }

    /// The original versions of those `objects` that were there before any run.
    pub fn originals_of(&self, objects: &[ObjectKey]) -> Vec<ObservedObject> {
        objects.iter().filter_map(|key| self.originals.get(key)).collect()
    }

    /// Removes every object of those kinds, and every namespace, that runs have left, and undoes
    /// their changes to the objects that were there before.
    pub async fn sweep(&self) -> Result<()> {
        let kinds = &self.litter.borrow().clone();
        let on_kind = self.cluster.backend == Backend::Kind;
        let swept = tokio::time::timeout(TIME_TO_RESTORE, async {
            sweep::sweep(&self.admin, |it| self.originals.has(it), kinds, on_kind).await?;
            self.originals.restore(&self.admin, kinds).await
        });
        swept.await?.context("cannot clear the cluster for the next run")
    }
}

pub struct Grounds {
    all: Vec<Mutex<Rc<Ground>>>,
    free: RefCell<Vec<usize>>,
    turns: Semaphore,
    pub is_shared: bool,
}

/// One run's hold on a cluster.
pub struct Turn<'a> {
    grounds: &'a Grounds,
    index: usize,
    permit: RefCell<Option<SemaphorePermit<'a>>>,
}

impl Grounds {
    pub fn shared(ground: Ground, jobs: usize) -> Self {
        Self {
            all: vec![Mutex::new(ground.into())],
            free: RefCell::default(),
            turns: Semaphore::new(jobs),
            is_shared: true,
        }
    }

    /// `first`, and as many more as make one for each job.
    pub async fn one_for_each(
        first: Ground,
        jobs: usize,
        blueprint: &Blueprint<'_>,
    ) -> Result<Self> {
        let more = try_join_all((1..jobs).map(|_| Ground::make(blueprint))).await?;
        let all = [first].into_iter().chain(more.into_iter().map(|it| it.0));
        let all = Vec::from_iter(all.map(|ground| Mutex::new(ground.into())));
        let (free, turns) = (RefCell::new((0..all.len()).collect()), Semaphore::new(all.len()));
        Ok(Self { all, free, turns, is_shared: false })
    }

    pub async fn turn(&self) -> Turn<'_> {
        let permit = self.turns.acquire().await.expect("it is never closed");
        let index = self.free.borrow_mut().pop().unwrap_or_default();
        Turn { grounds: self, index, permit: Some(permit).into() }
    }
}

impl Turn<'_> {
    pub async fn ground(&self) -> Rc<Ground> {
        self.grounds.all[self.index].lock().await.clone()
    }

    /// Starts a cluster in place of the `broken` one, unless another run has already done so.
    pub async fn replace(&self, broken: Rc<Ground>, blueprint: &Blueprint<'_>) -> Result<()> {
        let mut current = self.grounds.all[self.index].lock().await;
        if Rc::ptr_eq(&current, &broken) {
            *current = Ground::make(blueprint).await?.0.into();
        }
        Ok(())
    }

    /// Lets another run begin beside one that is only waiting, if they can share a cluster.
    pub fn make_way(&self) {
        if self.grounds.is_shared {
            self.permit.take();
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if !self.grounds.is_shared {
            self.grounds.free.borrow_mut().push(self.index);
        }
    }
}
