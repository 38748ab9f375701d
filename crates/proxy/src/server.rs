//! The handle through which a test starts the proxy in front of the API server, injects faults, and
//! lifts (ends) them. The *trace* is the record of the test run, to which the proxy appends, and
//! the *timeline* shows that record to the user as rows.

use std::{
    path::Path,
    sync::{Arc, Mutex, atomic::Ordering},
};

use anyhow::Result;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use trace::{CLOUD, EventId, HOST, Recorder, Request, locked};

use crate::{
    Action, Endpoint, FaultHandle, FaultRule, Filter, Interruption, VisibleNamespace,
    shared::Shared, tls_acceptor, watches::Watch,
};

/// A running proxy. Dropping it closes every connection.
pub struct Proxy {
    /// The endpoint of the main cluster.
    host: Arc<Endpoint>,
    /// The endpoints of the other clusters in a multi-cluster test.
    members: Mutex<Vec<Arc<Endpoint>>>,
    shared: Arc<Shared>,
    _running: watch::Sender<()>,
}

impl Proxy {
    /// Listens on a free loopback port, with this certificate and key (PEM). Requests are forwarded
    /// with the credentials of `upstream`, which must have retries turned off.
    pub async fn start(
        certificate: &str,
        key: &str,
        upstream: kube::Client,
        recorder: Recorder,
    ) -> Result<Self> {
        let (_running, running) = watch::channel(());
        let shared = Arc::new(Shared::new(recorder, running));
        let host =
            Endpoint::open(&shared, HOST, Some(tls_acceptor(certificate, key)?), upstream).await?;
        Ok(Self { host, members: Mutex::default(), shared, _running })
    }

    /// Proxies one more cluster, on a new port. Its requests name `member` in the trace. Faults
    /// apply to all clusters, unless their filter uses [`Filter::on`].
    pub async fn add_member(
        &self,
        member: &str,
        certificate: &str,
        key: &str,
        upstream: kube::Client,
    ) -> Result<Arc<Endpoint>> {
        self.add_endpoint(member, Some(tls_acceptor(certificate, key)?), upstream).await
    }

    /// Proxies a plain REST service, on a new port. Its requests name [`CLOUD`] in the trace.
    pub async fn add_cloud(&self, upstream: kube::Client) -> Result<Arc<Endpoint>> {
        self.add_endpoint(CLOUD, None, upstream).await
    }

    async fn add_endpoint(
        &self,
        name: &str,
        tls: Option<TlsAcceptor>,
        upstream: kube::Client,
    ) -> Result<Arc<Endpoint>> {
        let endpoint = Endpoint::open(&self.shared, name, tls, upstream).await?;
        locked(&self.members).push(endpoint.clone());
        Ok(endpoint)
    }

    /// Creates `folder`, with a Unix socket for each port, for a client in another network
    /// namespace.
    pub fn open_sockets(&self, folder: &Path) -> Result<()> {
        std::fs::create_dir(folder)?;
        locked(&self.members)
            .iter()
            .chain([&self.host])
            .try_for_each(|endpoint| endpoint.open_socket(folder))
    }

    pub fn bytes_received(&self) -> usize {
        self.shared.bytes_received.load(Ordering::Relaxed)
    }

    /// Whether a client is connecting, or the server has yet to answer a request. A request that a
    /// fault is holding does not count.
    pub fn is_busy(&self) -> bool {
        Arc::strong_count(&self.shared.in_progress) > 1
    }

    pub fn url(&self) -> String {
        self.host.url()
    }

    /// Accepts `token` on the main cluster's endpoint. The trace names its holder `who`.
    pub fn authorize(&self, who: &str, token: &str) {
        self.host.authorize(who, token);
    }

    /// Restricts lists and watches across all namespaces to the `visible` ones. If a request may
    /// see several namespaces, the proxy's own credentials must be allowed to read all namespaces.
    pub fn restrict_namespaces(&self, visible: Vec<VisibleNamespace>) {
        *locked(&self.shared.visible_namespaces) = visible;
    }

    pub fn inject(&self, rule: FaultRule) -> FaultHandle {
        let fault = self.shared.faults.add(rule, &self.shared.recorder);
        if let Action::Unreachable(outage) = *fault.action() {
            self.interrupt(fault.filter(), &outage.effect_on_watches());
        }
        fault
    }

    /// Interrupts the open watches that match, and returns those on which that took effect.
    pub fn interrupt(&self, filter: &Filter, how: &Interruption) -> Vec<EventId> {
        self.each_watch(filter, |watch| watch.interrupt(how))
    }

    /// Queues a bookmark on each open watch that matches and accepts bookmarks, and returns those
    /// watches. The server must already have sent every event up to `version`.
    pub fn bookmark(
        &self,
        filter: &Filter,
        api_version: &str,
        kind: &str,
        version: u64,
    ) -> Vec<EventId> {
        self.each_watch(filter, |watch| watch.bookmark(api_version, kind, version))
    }

    fn each_watch(&self, filter: &Filter, act: impl Fn(&mut Watch) -> bool) -> Vec<EventId> {
        let visit = |watch: &Arc<Mutex<Watch>>| {
            let mut watch = locked(watch);
            (filter.matches(watch.request()) && act(&mut watch)).then(|| watch.id())
        };
        locked(&self.shared.watches).iter().filter_map(visit).collect()
    }

    /// Simulates compaction. From now on, a matching watch that starts before `version` gets a 410
    /// error event in a 200 response, as a real server sends it. A list at exactly such a version
    /// gets a 410 response.
    pub fn expire_versions_before(&self, filter: Filter, version: u64) {
        // Version 0 never expires, because it means "any recent state".
        let too_old = move |request: &Request| {
            !request.streams_list
                && request.version.parse().is_ok_and(|from| (1..version).contains(&from))
        };
        locked(&self.shared.expired).push(filter.and(too_old));
    }

    /// Lifts every active fault, without adding rows to the timeline.
    pub fn lift_all(&self) {
        for fault in self.shared.faults.active() {
            self.lift(&fault, String::new());
        }
    }

    /// Ends `fault`, and releases whatever it held. `text` describes the release in the timeline.
    pub fn lift(&self, fault: &FaultHandle, text: String) -> EventId {
        // Hold the lock throughout, so that a watch which opens after the outage is not cut along
        // with the older ones.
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
