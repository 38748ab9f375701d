//! The state that all the listeners and connections of one proxy share. The proxy sits between the
//! program under test and the API server, records the traffic, and injects faults.

use std::sync::{Arc, Mutex, atomic::AtomicUsize};

use tokio::sync::watch;
use trace::{
    Recorder, Reply, Request,
    history::{Effect, History},
    locked,
};

use crate::{
    Action, Filter, Interruption, Outage, VisibleNamespace, faults::Faults, watches::Watch,
};

pub(crate) struct Shared {
    pub recorder: Recorder,
    pub faults: Arc<Faults>,
    /// The total size of all request bodies so far.
    pub bytes_received: AtomicUsize,
    /// A clone is held during each TLS handshake and each wait for the server's reply, so the number
    /// of clones says whether any is in progress.
    pub in_progress: Arc<()>,
    pub watches: Mutex<Vec<Arc<Mutex<Watch>>>>,
    /// Matches the requests whose resourceVersion is to be treated as compacted.
    pub expired: Mutex<Vec<Filter>>,
    pub visible_namespaces: Mutex<Vec<VisibleNamespace>>,
    /// The versions of each object so far. Updated only when a fault's trigger depends on the
    /// effect of a write.
    history: Mutex<History>,
    running: watch::Receiver<()>,
}

impl Shared {
    /// Every task from [`Shared::spawn`] is cancelled when the sender of `running` is dropped.
    pub fn new(recorder: Recorder, running: watch::Receiver<()>) -> Self {
        Self {
            recorder,
            faults: Arc::default(),
            bytes_received: AtomicUsize::new(0),
            in_progress: Arc::default(),
            watches: Mutex::default(),
            expired: Mutex::default(),
            visible_namespaces: Mutex::default(),
            history: Mutex::default(),
            running,
        }
    }

    /// The effect of the write that `reply` answers. `reply` must not have been recorded yet.
    pub fn effect_of(&self, reply: &Reply) -> Option<Effect> {
        let mut history = locked(&self.history);
        self.recorder.read(|events| history.catch_up(events));
        history.predict_effect(reply)
    }

    pub fn is_expired(&self, request: &Request) -> bool {
        locked(&self.expired).iter().any(|filter| filter.matches(request))
    }

    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        let mut running = self.running.clone();
        tokio::spawn(async move {
            tokio::select! {
                () = work => {}
                _ = running.changed() => {}
            }
        });
    }

    /// Registers an open watch. `send_reply` runs under the lock, so no test can act on the watch
    /// before its reply is recorded.
    pub fn open_watch(&self, watch: &Arc<Mutex<Watch>>, send_reply: impl FnOnce()) {
        let mut open = locked(&self.watches);
        open.retain(|watch| !locked(watch).is_over());
        open.push(watch.clone());
        send_reply();
        let mut watch = locked(watch);
        // The watch's request may have been forwarded just before a simulated outage began.
        for outage in [Outage::Refusing, Outage::Hanging] {
            if self.faults.find(&Action::Unreachable(outage), watch.request()).is_some() {
                watch.interrupt(&outage.effect_on_watches());
            }
        }
        if self.is_expired(watch.request()) {
            watch.interrupt(&Interruption::Expire);
        }
    }
}
