//! Detects stalls of the test process or the API server, for example on an overloaded machine, so
//! that the program under test is not blamed for a missed deadline. A *beat* is one completed
//! iteration of a periodic task.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use kube::api::GetParams;
use serde_json::Value;
use tokio::task::JoinHandle;
use trace::{Recorder, locked};

use crate::resource_type::ResourceType;

/// The usual pause between two beats.
pub const PERIOD: Duration = Duration::from_millis(100);
/// A beat that is this late is a stall.
const STALL: Duration = Duration::from_millis(600);

/// The beats of one periodic task.
struct Beats {
    /// What a gap says has stalled, for the log.
    subject: &'static str,
    clock: Recorder,
    period: Duration,
    /// Gaps are measured in real time, because the recorder's clock may jump.
    last_beat: Instant,
    last_stall_ended: Duration,
}

impl Beats {
    fn new(subject: &'static str, period: Duration, clock: &Recorder) -> Mutex<Self> {
        let last_beat = Instant::now();
        Mutex::new(Self {
            subject,
            clock: clock.clone(),
            period,
            last_beat,
            last_stall_ended: Duration::ZERO,
        })
    }

    fn beat(&mut self) {
        let gap = self.lateness();
        if gap > STALL {
            tracing::debug!("{} stalled for {gap:.1?}, so deadlines start again", self.subject);
        } else if gap > STALL / 2 {
            tracing::debug!("{} paused for {gap:.1?}", self.subject);
        }
        self.last_stall_ended = self.stall_free_since();
        self.last_beat = Instant::now();
    }

    fn lateness(&self) -> Duration {
        self.last_beat.elapsed().saturating_sub(self.period)
    }

    fn stall_free_since(&self) -> Duration {
        if self.lateness() > STALL { self.clock.now() } else { self.last_stall_ended }
    }
}

/// Watches two periodic tasks for gaps. One reads an object from each API server, which exercises
/// the async runtime, the servers and etcd. The other runs on the test script's own thread.
pub struct Heartbeat {
    servers: Arc<Mutex<Beats>>,
    script: Mutex<Beats>,
    task: JoinHandle<()>,
}

impl Heartbeat {
    /// `period` is the pause between two reads.
    pub fn start(admins: Vec<kube::Client>, period: Duration, recorder: &Recorder) -> Self {
        let servers = Arc::new(Beats::new("an API server or the runtime", period, recorder));
        let beats = servers.clone();
        let task = tokio::spawn(async move {
            loop {
                tokio::time::sleep(period).await;
                if futures::future::try_join_all(admins.iter().map(ping)).await.is_ok() {
                    locked(&beats).beat();
                }
            }
        });
        Self { servers, script: Beats::new("the script's thread", PERIOD, recorder), task }
    }

    /// Waits for one period, and beats. Call it in a loop in the task that runs the test script.
    pub async fn beat_on_script_thread(&self) {
        tokio::time::sleep(PERIOD).await;
        locked(&self.script).beat();
    }

    /// The time since which nothing has stalled. During a stall, that is now.
    pub fn stall_free_since(&self) -> Duration {
        locked(&self.servers).stall_free_since().max(locked(&self.script).stall_free_since())
    }
}

pub async fn ping(admin: &kube::Client) -> anyhow::Result<Value> {
    let request = ResourceType::NAMESPACES
        .request_builder("")
        .get_metadata("default", &GetParams::default())?;
    Ok(admin.request(request).await?)
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        self.task.abort();
    }
}
