//! Fits a test run to the speed of its cluster and machine. A slow cluster gets fewer things to do
//! at once, is polled less often, and has longer for its own work.

use std::{
    sync::{LazyLock, Mutex},
    time::{Duration, Instant},
};

use anyhow::Result;
use cluster::Cluster;
use tokio::sync::{Semaphore, SemaphorePermit};
use trace::locked;

use crate::heartbeat::ping;

/// A cluster that answers a read in less than twice this time has a slowdown of 1.
const USUAL_READ_TIME: Duration = Duration::from_millis(5);
const MAX_SLOWDOWN: u32 = 6;
/// The quickest of this many reads is taken, since the first also opens the connection.
const READS: usize = 5;
/// After a stall has ended a run, this process does one thing at a time in each run for this long.
const CAUTION_AFTER_STALL: Duration = Duration::from_mins(2);

/// One permit for each lab that the machine has room for. A run, and one attempt for it, can always
/// go ahead without one. So a single check uses the whole machine, and many do not overload it.
static CAPACITY: LazyLock<Semaphore> = LazyLock::new(|| {
    Semaphore::new(1 + 2 * std::thread::available_parallelism().map_or(1, usize::from).min(4))
});
static LAST_STALL: Mutex<Option<Instant>> = Mutex::new(None);

/// From now on, each run executes its tests one at a time.
pub fn disable_parallel_tests() {
    CAPACITY.forget_permits(usize::MAX);
}

/// Notes that a stall has ended a run.
pub(crate) fn note_stall() {
    *locked(&LAST_STALL) = Some(Instant::now());
}

fn has_stalled_lately() -> bool {
    locked(&LAST_STALL).is_some_and(|it| it.elapsed() < CAUTION_AFTER_STALL)
}

/// How many times slower than usual a cluster is, from 1 to 6.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slowdown(u32);

impl Slowdown {
    /// Times a few reads. For a cluster that is not slow, the first quick one is enough.
    pub async fn measure(cluster: &Cluster) -> Result<Self> {
        let (admin, mut quickest) = (cluster.access.client("default")?, Duration::MAX);
        for _ in 0..READS {
            let began = Instant::now();
            ping(&admin).await?;
            quickest = quickest.min(began.elapsed());
            if !Self::from_read_time(quickest).is_slow() {
                break;
            }
        }
        tracing::debug!("the cluster's quickest read took {quickest:.1?}");
        Ok(Self::from_read_time(quickest))
    }

    fn from_read_time(time: Duration) -> Self {
        Self((time.div_duration_f64(USUAL_READ_TIME) as u32).clamp(1, MAX_SLOWDOWN))
    }

    pub fn is_slow(self) -> bool {
        self.0 > 1
    }

    /// What `time` on a usual cluster comes to on this one.
    pub fn scale(self, time: Duration) -> Duration {
        time * self.0
    }

    /// How many things to do at once, where a usual cluster can take `usual`.
    pub fn fit(self, usual: usize) -> usize {
        if has_stalled_lately() { 1 } else { (usual / self.0 as usize).max(1) }
    }

    /// Waits until the machine has room for one more lab, which it may never have.
    pub(crate) async fn wait_for_room(self) -> SemaphorePermit<'static> {
        match CAPACITY.acquire_many(self.0).await {
            Ok(permit) if !has_stalled_lately() => return permit,
            unwanted => drop(unwanted),
        }
        std::future::pending().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slower_cluster_gets_fewer_runs_at_once_and_longer_limits() {
        for (read_micros, runs, seconds) in
            [(0, 6, 2), (9_900, 6, 2), (10_500, 3, 4), (21_000, 1, 8), (9_000_000, 1, 12)]
        {
            let slowdown = Slowdown::from_read_time(Duration::from_micros(read_micros));
            let limit = slowdown.scale(Duration::from_secs(2));
            assert_eq!((slowdown.fit(6), limit.as_secs()), (runs, seconds), "{read_micros}");
        }
    }
}
