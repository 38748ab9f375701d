//! Sets up one test run, and defines [`Lab`], which holds its state. Other modules add the methods
//! that a script calls.
//!
//! The *probe* is the program under test, which reaches the API server through a proxy. The
//! *script* is the test code that drives the run. The *timeline* shows the run's events as rows,
//! and a *finding* is a reported failure.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, HashSet},
    ops::{Deref, RangeInclusive},
    path::{Path, PathBuf},
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use cluster::{Access, Cluster, Credentials, tls::Identity};
use futures::future::LocalBoxFuture;
use host::process::TempFolder;
use proxy::{Proxy, VisibleNamespace};
use tokio::sync::SetOnce;
use trace::{EventId, EventKind, Recorder};
use tracing::debug;

use crate::{
    Cloud, Grant, MemberCluster, NamespaceClient, Outcome, Program, RbacRules, ResourceType,
    Slowdown, cleanup,
    clock::{Clock, Waits},
    grant::Scope,
    heartbeat::{self, Heartbeat},
    hot_loop::HotLoopDetector,
    in_flight::WritesInFlight,
    member,
    monitor::Monitor,
    namespace::{ClusterRef, RunNamespace},
    observer::Observer,
    process,
};

/// The time limit for the set-up, and for each scene (a section of the script) or schedule in it.
/// Every wait has its own deadline, so this one only catches a server that hangs.
const STEP_TIMEOUT: Duration = Duration::from_secs(180);

/// The clusters and controllers that a run needs.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Topology {
    /// One API server, whose controllers may not be running. See [`Lab::start_garbage_collector`].
    #[default]
    Single,
    /// One API server and its garbage collector.
    WithGarbageCollector,
    /// A main (host) cluster and two further (member) clusters, which [`Lab::member`] returns.
    Fleet,
}

/// The configuration of a run.
#[derive(Default)]
pub struct Setup<'a> {
    pub topology: Topology,
    /// Whether the run has a [`Cloud`]. The probe gets its address in `LAB_CLOUD_URL`.
    pub has_cloud: bool,
    /// What the probe's service account may touch.
    pub grants: &'a [Grant],
    pub rules: RbacRules,
    /// Extra time for each scene, beyond the default of three minutes.
    pub extra_time: Duration,
    /// Whether lists and watches across all namespaces are allowed, and return only the run's
    /// objects.
    pub restrict_namespaces: bool,
    /// Whether a probe that repeats a request too often fails immediately.
    pub detect_hot_loops: bool,
    /// A line of the probe's output that begins with one of these words is a [`trace::Mark`], a
    /// structured report of what the probe is doing.
    pub output_keywords: &'static [&'static str],
    /// The types whose finalizers must be removed before the run's namespace can be deleted.
    pub types_with_finalizers: &'a [ResourceType],
    /// The compiled `probe-clock`, if the probe is a Rust program. It is a preloaded library with
    /// which the run moves the probe's clock forward, to skip waits.
    pub clock_library: Option<&'a Path>,
}

/// Returns the record of the test.
pub(crate) type BackgroundTest = Box<dyn FnOnce(&Lab) -> LocalBoxFuture<'_, Outcome<Recorder>>>;

/// One test run. A script uses it to change the cluster, inject faults and check the probe.
pub struct Lab {
    pub(crate) namespace: RunNamespace,
    pub(crate) members: Vec<MemberCluster>,
    cloud: Option<Cloud>,
    /// The namespaces of the further runs that this one has started, such as those that each try
    /// one fault. They are deleted last, because a namespace's deletion is much work for the server.
    pub(crate) namespaces_of_attempts: RefCell<Vec<RunNamespace>>,
    pub(crate) types_with_finalizers: Vec<ResourceType>,
    pub(crate) proxy: Proxy,
    /// The proxy's address and certificate authority. Each probe process gets its own token.
    pub(crate) proxy_access: Access,
    /// Detects stalls of this process or the API server, which must not count against the probe.
    pub(crate) heartbeat: Heartbeat,
    /// Our own watches, which record the true state of the cluster's objects.
    pub(crate) observer: Observer,
    /// When the garbage collector became ready. `None` while it is starting.
    pub(crate) garbage_collector_ready_at: Rc<Cell<Option<Duration>>>,
    pub(crate) hot_loop_detector: Option<RefCell<HotLoopDetector>>,
    grants: Vec<Grant>,
    restrict_namespaces: bool,
    rules: RbacRules,

    pub(crate) program: Program,
    pub(crate) output_keywords: &'static [&'static str],
    pub(crate) env: RefCell<BTreeMap<String, String>>,
    pub(crate) running: RefCell<Vec<process::ProbeProcess>>,
    pub(crate) lines_printed: process::LineCount,
    pub(crate) folder: TempFolder,

    clock_library: Option<PathBuf>,
    pub(crate) clock: Option<Clock>,
    /// The script's current waits, which limit how far the clock may be moved forward.
    pub(crate) waits: Waits,
    pub(crate) writes_in_flight: RefCell<WritesInFlight>,

    /// A test that runs beside the script, and counts only if the script passes.
    pub(crate) background_test: SetOnce<Cell<Option<BackgroundTest>>>,
    pub(crate) script_has_passed: SetOnce<bool>,
    /// Checks the script's invariants against each recorded event.
    pub(crate) monitor: RefCell<Monitor>,
    /// How long the probe takes to act when there is no fault.
    pub(crate) reaction_time: Cell<Duration>,
    /// When the latest scene or schedule began.
    pub(crate) last_progress: Cell<Instant>,
    /// Each attempt holds a clone while it runs.
    pub(crate) attempts_in_progress: Rc<()>,
    pub slowdown: Slowdown,
    pub(crate) scene_timeout: Duration,
    random: RefCell<fastrand::Rng>,
    /// The names that [`Lab::random_name`] has returned.
    names: RefCell<HashSet<String>>,
}

/// Lets `lab.objects(…)` act on the run's main namespace.
impl Deref for Lab {
    type Target = NamespaceClient;

    fn deref(&self) -> &NamespaceClient {
        &self.namespace.client
    }
}

impl Lab {
    /// Prepares the cluster for one run of `program`. Call [`Lab::run`] next.
    pub async fn open(
        setup: &Setup<'_>,
        cluster: &Cluster,
        program: &Program,
        seed: u64,
        recorder: &Recorder,
    ) -> Result<Self> {
        if let Program::Shell(_) = program {
            crate::isolation::check_isolation().await?;
        }
        if setup.topology != Topology::Single {
            cluster.ensure_controllers().await?;
        }
        let members =
            if setup.topology == Topology::Fleet { cluster.members().await? } else { &[] };
        let mut slowdown = with_timeout(Slowdown::measure(cluster)).await?;
        if slowdown.is_slow() && cluster.is_persistent() {
            for cluster in members.iter().chain([cluster]) {
                let admin = cluster.access.client("default")?;
                let wait = cleanup::wait_for_deletions(&admin, slowdown);
                // After that long the run is tried all the same.
                _ = tokio::time::timeout(slowdown.scale(STEP_TIMEOUT), wait).await;
            }
            slowdown = with_timeout(Slowdown::measure(cluster)).await?;
        }
        let (cluster, members) = (cluster.into(), members.iter().map(ClusterRef::from).collect());
        with_timeout(Self::set_up(setup, cluster, members, slowdown, program, seed, recorder)).await
    }

    /// Prepares another run of the same program with the same grants, which has its own namespace
    /// and recording.
    pub(crate) async fn open_sibling(&self, seed: u64) -> Result<Self> {
        let setup = Setup {
            has_cloud: self.cloud.is_some(),
            grants: &self.grants,
            output_keywords: self.output_keywords,
            types_with_finalizers: &self.types_with_finalizers,
            restrict_namespaces: self.restrict_namespaces,
            rules: self.rules.clone(),
            detect_hot_loops: self.hot_loop_detector.is_some(),
            clock_library: self.clock_library.as_deref(),
            ..Setup::default()
        };
        let (cluster, recorder) = (self.namespace.cluster.clone(), self.recorder.fork());
        let members = self.members.iter().map(|it| it.namespace.cluster.clone()).collect();
        let Self { slowdown, program, .. } = self;
        let set_up = Self::set_up(&setup, cluster, members, *slowdown, program, seed, &recorder);
        let lab = with_timeout(set_up).await?;
        Ok(Self { garbage_collector_ready_at: self.garbage_collector_ready_at.clone(), ..lab })
    }

    /// Starts the garbage collector while the script is running, so that a probe which does not
    /// need it is not delayed. Deadlines do not begin until it is ready.
    pub async fn start_garbage_collector(&self, cluster: &Cluster) -> Result<()> {
        self.garbage_collector_ready_at.set(None);
        cluster.ensure_controllers().await?;
        self.garbage_collector_ready_at.set(Some(self.recorder.now()));
        Ok(())
    }

    async fn set_up(
        setup: &Setup<'_>,
        cluster: ClusterRef,
        members: Vec<ClusterRef>,
        slowdown: Slowdown,
        program: &Program,
        seed: u64,
        recorder: &Recorder,
    ) -> Result<Self> {
        debug!("creating a namespace and a service account, for up to {STEP_TIMEOUT:?}");
        let restricted = if setup.restrict_namespaces { setup.grants } else { &[] };
        let rules = setup.rules.clone().with_cluster_wide_reads(restricted);
        let namespace = RunNamespace::create(cluster, setup.grants, &rules, recorder).await?;
        let (tls, upstream) = (Identity::for_loopback()?, namespace.probe_client.clone());
        let proxy = Proxy::start(&tls.certificate, &tls.key, upstream, recorder.clone()).await?;
        proxy.restrict_namespaces(visible_namespaces(restricted, &namespace));
        let members =
            member::open(members, &namespace, setup.grants, &setup.rules, &proxy, recorder).await?;
        let (mut cloud, mut env) = (None, BTreeMap::new());
        if setup.has_cloud {
            recorder.record(EventKind::Members { names: vec![trace::CLOUD.into()] });
            let address = cloud.insert(Cloud::start(0, recorder).await?).address;
            let mut config = kube::Config::new(format!("http://{address}").parse()?);
            (config.default_retry, config.root_cert) = (false, Some(Vec::new()));
            env.insert("LAB_CLOUD_URL".into(), proxy.add_cloud(config.try_into()?).await?.url());
        }
        let folder = TempFolder::new()?;
        if let Program::Sandboxed(_) = program {
            proxy.open_sockets(&folder.path().join(process::SOCKETS_FOLDER))?;
        }
        let (mut observer, mut admins) = (Observer::default(), Vec::new());
        for namespace in members.iter().map(|member| &member.namespace).chain([&namespace]) {
            observer.watch(namespace);
            admins.push(namespace.client.admin.clone());
        }
        Ok(Self {
            heartbeat: Heartbeat::start(admins, slowdown.scale(heartbeat::PERIOD), recorder),
            observer,
            garbage_collector_ready_at: Rc::new(Cell::new(Some(Duration::ZERO))),
            hot_loop_detector: setup.detect_hot_loops.then(RefCell::default),
            grants: setup.grants.to_vec(),
            restrict_namespaces: setup.restrict_namespaces,
            rules: setup.rules.clone(),
            namespace,
            members,
            cloud,
            namespaces_of_attempts: RefCell::default(),
            types_with_finalizers: setup.types_with_finalizers.to_vec(),
            proxy_access: Access {
                server: proxy.url(),
                authority: tls.authority,
                credentials: Credentials::Token(String::new()),
            },
            proxy,
            program: program.clone(),
            output_keywords: setup.output_keywords,
            env: env.into(),
            running: RefCell::default(),
            lines_printed: process::LineCount::default(),
            folder,
            clock_library: setup.clock_library.map(Path::to_owned),
            clock: setup.clock_library.map(|it| Clock::new(it, recorder)).transpose()?,
            waits: Waits::default(),
            writes_in_flight: RefCell::default(),
            background_test: SetOnce::new(),
            script_has_passed: SetOnce::new(),
            monitor: RefCell::default(),
            reaction_time: Cell::default(),
            last_progress: Cell::new(Instant::now()),
            attempts_in_progress: Rc::default(),
            slowdown,
            scene_timeout: STEP_TIMEOUT + setup.extra_time,
            random: RefCell::new(fastrand::Rng::with_seed(seed)),
            names: RefCell::default(),
        })
    }

    /// Lets a probe in another network namespace reach the proxy. Returns a folder with a Unix
    /// socket for each of the proxy's ports.
    pub fn open_sockets(&self) -> Result<PathBuf> {
        let sockets = self.folder.path().join(process::SOCKETS_FOLDER);
        self.proxy.open_sockets(&sockets).map(|()| sockets)
    }

    /// Gives the probe a ClusterRole with these `rules`. The script must keep it out of other runs'
    /// namespaces.
    pub async fn grant_everywhere(&self, rules: Vec<serde_json::Value>) -> Result<()> {
        let everywhere = [rules, self.rules.everywhere.clone()].concat();
        self.namespace.grant(&RbacRules { everywhere, ..RbacRules::default() }).await
    }

    /// The run's second namespace, which exists if a grant uses [`Grant::in_second_namespace`].
    pub fn second_namespace(&self) -> NamespaceClient {
        let namespace = self.namespace.namespace_of(Scope::SecondNamespace);
        NamespaceClient { namespace, ..self.namespace.client.clone() }
    }

    /// One of [`cluster::MEMBERS`], in a run whose topology is [`Topology::Fleet`].
    pub fn member(&self, name: &str) -> &MemberCluster {
        let member = self.members.iter().find(|member| member.cluster == name);
        member.expect("only a fleet has members, and only those in `MEMBERS`")
    }

    pub fn cloud(&self) -> &Cloud {
        self.cloud.as_ref().expect("the run's `Setup` must have `has_cloud`")
    }

    /// A client that goes through the proxy as the probe does, for a controller that the script runs
    /// itself. `who` is its name in the trace.
    pub fn client_named(&self, who: &str) -> Result<kube::Client> {
        let token = host::random_token()?;
        self.proxy.authorize(who, &token);
        self.proxy_access.with_token(&token).client(self.namespace())
    }

    /// Begins a new scene, which is a titled section of the timeline. A failure report shows only
    /// the scene that failed.
    pub fn scene(&self, title: &str) {
        debug!(run = self.namespace(), "scene: {title}");
        self.last_progress.set(Instant::now());
        let fresh = self.running.borrow().is_empty();
        self.recorder.record(EventKind::Scene { title: title.to_owned(), fresh });
    }

    /// Adds a row to the timeline, to describe an action of the script.
    pub fn note(&self, text: impl Into<String>) -> EventId {
        self.recorder.record(EventKind::Note { text: text.into() })
    }

    /// Records the start of a *schedule*: one of many fault scenarios that run concurrently in a
    /// scene. The names of its objects must begin with `key`. A timeline shows only the schedule
    /// that a finding names.
    pub fn schedule(&self, key: &str, title: String) -> EventId {
        self.last_progress.set(Instant::now());
        self.recorder.record(EventKind::Schedule { key: key.to_owned(), title })
    }

    /// Records that the fault of the schedule with this title never fired, and so tested nothing.
    pub fn report_never_fired(&self, title: String) {
        self.recorder.record(EventKind::NeverFired { title });
    }

    /// Appends `text` to the timeline row of `event`. See also [`Lab::caption_writes`].
    pub fn caption(&self, event: EventId, text: impl Into<String>) {
        self.recorder.record(EventKind::Caption { about: event, text: text.into() });
    }

    /// Reports a measurement below the timeline. It does not affect the verdict.
    pub fn report_measurement(&self, text: impl Into<String>) {
        self.recorder.record(EventKind::Measurement { text: text.into() });
    }

    /// A name such as `input-k3f` that is unique in this run. Like all the random methods, it is
    /// determined by the run's seed.
    pub fn random_name(&self, prefix: &str) -> String {
        // No vowels, so that no name spells a word.
        const LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
        let length = if self.names.borrow().len() < 2000 { 3 } else { 6 };
        loop {
            let letter = |_| char::from(LETTERS[self.random_number(0..=LETTERS.len() - 1)]);
            let name = format!("{prefix}-{}", (0..length).map(letter).collect::<String>());
            if self.names.borrow_mut().insert(name.clone()) {
                return name;
            }
        }
    }

    pub fn random_number(&self, range: RangeInclusive<usize>) -> usize {
        self.random.borrow_mut().usize(range)
    }

    pub fn random_seed(&self) -> u64 {
        self.random_number(0..=u32::MAX as usize) as u64
    }

    pub fn shuffled<T, Items: AsMut<[T]>>(&self, mut items: Items) -> Items {
        self.random.borrow_mut().shuffle(items.as_mut());
        items
    }

    /// A random one of `choices`.
    pub fn pick<'a, T>(&self, choices: &'a [T]) -> &'a T {
        &choices[self.random_number(0..=choices.len() - 1)]
    }
}

/// The namespaces that the probe sees when it lists or watches a granted type in all namespaces.
fn visible_namespaces(grants: &[Grant], run: &RunNamespace) -> Vec<VisibleNamespace> {
    let namespaced =
        grants.iter().filter(|it| it.resource.namespaced && it.scope != Scope::Cluster);
    let mut pairs = Vec::from_iter(namespaced.map(|it| (&it.resource, run.namespace_of(it.scope))));
    // A type may be granted in both the host and its members, where the namespace has the same
    // name.
    pairs.sort_by_key(|(resource, namespace)| {
        (&resource.group, &resource.plural, namespace.clone())
    });
    pairs.dedup();
    let visible = |(resource, namespace): (&ResourceType, String)| VisibleNamespace {
        requests: resource.filter(),
        namespace,
    };
    pairs.into_iter().map(visible).collect()
}

async fn with_timeout<T>(set_up: impl Future<Output = Result<T>>) -> Result<T> {
    let lab = tokio::time::timeout(STEP_TIMEOUT, set_up).await;
    lab.context("the cluster does not answer")?.context("cannot set up the lab in the cluster")
}
