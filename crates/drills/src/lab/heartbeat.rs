//! Notices when the checker or the server stalls, so that the probe is not blamed for it.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use k8s_openapi::api::core::v1::Namespace;
use tokio::task::JoinHandle;
use trace::Recorder;

const PERIOD: Duration = Duration::from_millis(100);
/// A gap this long between two answered beats is a stall.
const STALL: Duration = Duration::from_millis(700);

#[derive(Clone, Copy)]
struct Pulse {
    last_beat: Duration,
    last_stall_ended: Option<Duration>,
}

/// Reads one object from each server, over and over. That takes our timers, the servers and etcd.
pub struct Heartbeat {
    pulse: Arc<Mutex<Pulse>>,
    recorder: Recorder,
    task: JoinHandle<()>,
}

impl Heartbeat {
    pub fn start(admins: Vec<kube::Client>, recorder: Recorder) -> Self {
        let pulse =
            Arc::new(Mutex::new(Pulse { last_beat: recorder.now(), last_stall_ended: None }));
        let (shared, clock) = (pulse.clone(), recorder.clone());
        let task = tokio::spawn(async move {
            let servers: Vec<_> = admins.into_iter().map(kube::Api::<Namespace>::all).collect();
            loop {
                tokio::time::sleep(PERIOD).await;
                let reads = servers.iter().map(|namespaces| namespaces.get_metadata("default"));
                if futures::future::try_join_all(reads).await.is_ok() {
                    let mut pulse = shared.lock().unwrap_or_else(PoisonError::into_inner);
                    let now = clock.now();
                    if now.saturating_sub(pulse.last_beat) > STALL {
                        pulse.last_stall_ended = Some(now);
                    }
                    pulse.last_beat = now;
                }
            }
        });
        Self { pulse, recorder, task }
    }

    /// The time since which nothing has stalled. During a stall, that is now.
    pub fn steady_since(&self) -> Duration {
        let pulse = *self.pulse.lock().unwrap_or_else(PoisonError::into_inner);
        let now = self.recorder.now();
        match now.saturating_sub(pulse.last_beat) > STALL {
            true => now,
            false => pulse.last_stall_ended.unwrap_or_default(),
        }
    }
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        self.task.abort();
    }
}
