//! The handle that a drill steers the proxy with, and what all of its doors share.

use std::{
    ops::Range,
    path::Path,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use anyhow::Result;
use tokio::sync::watch;
use trace::{EventId, HOST, Recorder, Request};

use crate::{
    Action, Door, Fault, Filter, Interruption, Outage,
    faults::{Faults, locked},
    watches::Watch,
};

/// A running proxy. Dropping it closes every connection.
pub struct Proxy {
    host: Arc<Door>,
    members: Mutex<Vec<Arc<Door>>>,
    shared: Arc<Shared>,
    _running: watch::Sender<()>,
}

pub(crate) struct Shared {
    pub recorder: Recorder,
    pub faults: Arc<Faults>,
    /// In the bodies of all requests so far.
    pub bytes_received: AtomicUsize,
    watches: Mutex<Vec<Arc<Mutex<Watch>>>>,
    /// The watches that start in history which is gone.
    forgotten: Mutex<Vec<Filter>>,
    running: watch::Receiver<()>,
}

impl Proxy {
    /// Listens on a free port with this certificate and key (PEM). The server sees every request
    /// as coming from `upstream`, which must not retry by itself.
    pub async fn start(
        certificate: &str,
        key: &str,
        upstream: kube::Client,
        recorder: Recorder,
    ) -> Result<Self> {
        let (_running, running) = watch::channel(());
        let shared = Arc::new(Shared {
            recorder,
            faults: Arc::default(),
            bytes_received: AtomicUsize::new(0),
            watches: Mutex::default(),
            forgotten: Mutex::default(),
            running,
        });
        let host = Door::open(&shared, HOST, certificate, key, upstream).await?;
        Ok(Self { host, members: Mutex::default(), shared, _running })
    }

    /// Stands before one more server, on a port of its own. Its requests name `member` in the
    /// trace, and meet the same faults as all others, unless [`Filter::on`] tells them apart.
    pub async fn add_member(
        &self,
        member: &str,
        certificate: &str,
        key: &str,
        upstream: kube::Client,
    ) -> Result<Arc<Door>> {
        let door = Door::open(&self.shared, member, certificate, key, upstream).await?;
        locked(&self.members).push(door.clone());
        Ok(door)
    }

    /// Makes `folder`, with a socket in it for each port, for a client that has another loopback.
    pub fn open_sockets(&self, folder: &Path) -> Result<()> {
        std::fs::create_dir(folder)?;
        locked(&self.members)
            .iter()
            .chain([&self.host])
            .try_for_each(|door| door.open_socket(folder))
    }

    pub fn bytes_received(&self) -> usize {
        self.shared.bytes_received.load(Ordering::Relaxed)
    }

    pub fn url(&self) -> String {
        self.host.url()
    }

    /// Lets the holder of `token` in, and calls it `who` in the trace.
    pub fn admit(&self, who: &str, token: &str) {
        self.host.admit(who, token);
    }

    pub fn inject(&self, action: Action, filter: Filter) -> Fault {
        self.inject_for(action, filter, 0..usize::MAX)
    }

    /// Acts only on some of the requests that match: `0..1` is the next one. Holds on lists and
    /// watches do not count turns.
    pub fn inject_for(&self, action: Action, filter: Filter, turns: Range<usize>) -> Fault {
        let fault = self.shared.faults.add(action, filter, turns, &self.shared.recorder);
        if let Action::Unreachable(outage) = *fault.action() {
            self.interrupt(fault.filter(), &onset(outage));
        }
        fault
    }

    /// Interrupts the open watches that match, and returns those on which that took effect.
    pub fn interrupt(&self, filter: &Filter, how: &Interruption) -> Vec<EventId> {
        let interrupt = |watch: &Arc<Mutex<Watch>>| {
            let mut watch = locked(watch);
            (filter.matches(watch.request()) && watch.interrupt(how)).then(|| watch.id())
        };
        locked(&self.shared.watches).iter().filter_map(interrupt).collect()
    }

    /// From now on, a watch that matches and starts before `version` is told that it is too old,
    /// in an event within a 200, as a server that has discarded that history would tell it.
    pub fn forget_before(&self, filter: Filter, version: u64) {
        // 0 is no point in history: it asks for any recent state.
        let too_old = move |request: &Request| {
            !request.streams_list
                && request.version.parse().is_ok_and(|from| (1..version).contains(&from))
        };
        locked(&self.shared.forgotten).push(filter.and(too_old));
    }

    /// Ends every fault that is in force, with no row in the timeline.
    pub fn lift_all(&self) {
        for fault in self.shared.faults.in_force() {
            self.lift(&fault, String::new());
        }
    }

    /// Ends `fault` and lets go of what it held. `text` is the timeline's row for that.
    pub fn lift(&self, fault: &Fault, text: String) -> EventId {
        // Held throughout, so that a watch opened after an outage is not cut with those before.
        let watches = locked(&self.shared.watches);
        let event = self.shared.faults.lift(fault, text);
        let was_outage = matches!(fault.action(), Action::Unreachable(_));
        for mut watch in watches.iter().map(|watch| locked(watch)) {
            if was_outage && fault.filter().matches(watch.request()) {
                watch.interrupt(&Interruption::Cut);
            }
            watch.flush();
        }
        event
    }
}

/// What the start of an outage does to a watch that is open.
fn onset(outage: Outage) -> Interruption {
    match outage {
        Outage::Refusing => Interruption::Cut,
        Outage::Hanging => Interruption::Silence,
    }
}

impl Shared {
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        let mut running = self.running.clone();
        tokio::spawn(async move {
            tokio::select! {
                () = work => {}
                _ = running.changed() => {}
            }
        });
    }

    /// Adds `watch` to the open ones. No drill can act on it before `announce` has run.
    pub fn open_watch(&self, watch: &Arc<Mutex<Watch>>, announce: impl FnOnce()) {
        let mut open = locked(&self.watches);
        open.retain(|watch| !locked(watch).is_over());
        open.push(watch.clone());
        announce();
        let mut watch = locked(watch);
        // Its request may have been forwarded just before an outage began.
        for outage in [Outage::Refusing, Outage::Hanging] {
            if self.faults.find(&Action::Unreachable(outage), watch.request()).is_some() {
                watch.interrupt(&onset(outage));
            }
        }
        if locked(&self.forgotten).iter().any(|filter| filter.matches(watch.request())) {
            watch.interrupt(&Interruption::Expire);
        }
    }
}
