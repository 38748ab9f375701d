//! Notices when the checker or the server stalls, so that the probe is not blamed for it.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use kube::api::GetParams;
use serde_json::Value;
use tokio::task::JoinHandle;
use trace::Recorder;

use crate::kind::Kind;

const PERIOD: Duration = Duration::from_millis(100);
/// A gap this long between two beats is a stall.
const STALL: Duration = Duration::from_millis(700);

struct Pulse {
    clock: Recorder,
    /// The time of the last beat, and that at which the last stall ended.
    times: Mutex<(Duration, Duration)>,
}

impl Pulse {
    fn new(clock: &Recorder) -> Self {
        Self { clock: clock.clone(), times: Mutex::new((clock.now(), Duration::ZERO)) }
    }

    fn beat(&self) {
        let times = (self.clock.now(), self.steady_since());
        *self.times.lock().unwrap_or_else(PoisonError::into_inner) = times;
    }

    fn steady_since(&self) -> Duration {
        let (last_beat, stall_ended) = *self.times.lock().unwrap_or_else(PoisonError::into_inner);
        let now = self.clock.now();
        if now.saturating_sub(last_beat) > STALL { now } else { stall_ended }
    }
}

/// It has two pulses. One reads an object from each server, over and over, which takes the proxy's
/// threads, the servers and etcd. The other beats on the script's own thread.
pub struct Heartbeat {
    servers: Arc<Pulse>,
    script: Pulse,
    task: JoinHandle<()>,
}

impl Heartbeat {
    pub fn start(admins: Vec<kube::Client>, recorder: &Recorder) -> Self {
        let servers = Arc::new(Pulse::new(recorder));
        let pulse = servers.clone();
        let task = tokio::spawn(async move {
            loop {
                tokio::time::sleep(PERIOD).await;
                if futures::future::try_join_all(admins.iter().map(read)).await.is_ok() {
                    pulse.beat();
                }
            }
        });
        Self { servers, script: Pulse::new(recorder), task }
    }

    /// One beat of the second pulse. Await it, over and over, in the task that runs the script.
    pub async fn beat_here(&self) {
        tokio::time::sleep(PERIOD).await;
        self.script.beat();
    }

    /// The time since which nothing has stalled. During a stall, that is now.
    pub fn steady_since(&self) -> Duration {
        self.servers.steady_since().max(self.script.steady_since())
    }
}

async fn read(admin: &kube::Client) -> anyhow::Result<Value> {
    let request = Kind::NAMESPACES.requests("").get_metadata("default", &GetParams::default())?;
    Ok(admin.request(request).await?)
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        self.task.abort();
    }
}
