//! Assigns clusters to the test runs of a controller, and limits how many runs are active at once.
//!
//! Runs that keep to their own namespace all share one cluster. Otherwise each run has a cluster to
//! itself while it lasts.

use std::{cell::RefCell, rc::Rc};

use anyhow::Result;
use futures::future::try_join_all;
use tokio::sync::{Mutex, Semaphore, SemaphorePermit};

use super::instance::{ClusterConfig, HuntCluster};

pub struct ClusterPool {
    clusters: Vec<Mutex<Rc<HuntCluster>>>,
    /// The indexes of the clusters that no run is using. Not used if the cluster is shared.
    free: RefCell<Vec<usize>>,
    permits: Semaphore,
    is_shared: bool,
}

/// One run's right to use a cluster, until it is dropped.
pub struct Reservation<'a> {
    pool: &'a ClusterPool,
    index: usize,
    permit: RefCell<Option<SemaphorePermit<'a>>>,
}

impl ClusterPool {
    /// A pool of one cluster, for one run at a time.
    pub fn of(cluster: HuntCluster) -> Self {
        let (clusters, free) = (vec![Mutex::new(cluster.into())], RefCell::new(vec![0]));
        Self { clusters, free, permits: Semaphore::new(1), is_shared: false }
    }

    /// Lets up to `jobs` runs at once use the one cluster.
    pub fn share_among(&mut self, jobs: usize) {
        (self.permits, self.is_shared) = (Semaphore::new(jobs), true);
    }

    /// Starts more clusters, until there is one for each of `jobs` concurrent runs.
    pub async fn grow_to(&mut self, jobs: usize, config: &ClusterConfig<'_>) -> Result<()> {
        let more =
            try_join_all((self.clusters.len()..jobs).map(|_| HuntCluster::start(config))).await?;
        self.clusters.extend(more.into_iter().map(|(cluster, _)| Mutex::new(cluster.into())));
        (self.free, self.permits) = (RefCell::new((0..jobs).collect()), Semaphore::new(jobs));
        Ok(())
    }

    pub fn is_shared(&self) -> bool {
        self.is_shared
    }

    pub async fn reserve(&self) -> Reservation<'_> {
        let permit = self.permits.acquire().await.expect("the semaphore is never closed");
        let index = match self.is_shared {
            true => 0,
            false => self.free.borrow_mut().pop().expect("there is a cluster for each permit"),
        };
        Reservation { pool: self, index, permit: Some(permit).into() }
    }
}

impl Reservation<'_> {
    pub async fn cluster(&self) -> Rc<HuntCluster> {
        self.pool.clusters[self.index].lock().await.clone()
    }

    /// Starts a cluster in place of the `broken` one, unless another run has already done so.
    pub async fn replace(&self, broken: Rc<HuntCluster>, config: &ClusterConfig<'_>) -> Result<()> {
        let mut current = self.pool.clusters[self.index].lock().await;
        if Rc::ptr_eq(&current, &broken) {
            let (cluster, _) = HuntCluster::start(config).await?;
            *current = cluster.into();
        }
        Ok(())
    }

    /// Stops counting this run as active, because it is only waiting, so that another can start.
    /// Does nothing unless the cluster is shared.
    pub fn release_permit(&self) {
        if self.pool.is_shared {
            self.permit.take();
        }
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        if !self.pool.is_shared {
            self.pool.free.borrow_mut().push(self.index);
        }
    }
}
