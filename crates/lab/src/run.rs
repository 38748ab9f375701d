//! Sets up one run, and holds what its parts share.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, HashSet},
    ops::{Deref, RangeInclusive},
    rc::Rc,
    time::Duration,
};

use anyhow::{Context, Result};
use cluster::{Access, Cluster, Credentials, tls::Identity};
use host::process::Scratch;
use proxy::Proxy;
use trace::{EventId, HOST, Recorder, What};

use crate::{
    Grant, Kind, MemberCluster, Place, Program, Rules,
    grant::Reach,
    heartbeat::Heartbeat,
    judge::Judge,
    member,
    meter::Meter,
    process,
    space::{Ground, Space},
    witness::Witness,
};

/// For the set-up, and for each scene. Every wait has a deadline of its own, so this one only
/// catches a server that hangs.
const LONGEST_STEP: Duration = Duration::from_secs(180);

/// What a run needs to be running.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Topology {
    /// One API server. The script need not wait for its controllers: see [`Lab::start_collector`].
    #[default]
    One,
    /// One API server and its garbage collector.
    WithCollector,
    /// A host, and the two members that [`Lab::member`] gives.
    Fleet,
}

/// What a run is given before its script begins.
#[derive(Default)]
pub struct Setup<'a> {
    pub topology: Topology,
    /// What the probe's service account may touch.
    pub grants: &'a [Grant],
    pub rules: Rules,
    /// What a scene may take beyond three minutes.
    pub more_time: Duration,
    /// Lists and watches in all namespaces are served, and show those of the run.
    pub narrows: bool,
    /// A hot loop fails the probe at once.
    pub stops_floods: bool,
    /// The words that make a line of the probe's output a mark.
    pub marks: &'static [&'static str],
    /// The kinds on which this run, or an abandoned one, may leave a finalizer.
    pub finalized: &'a [Kind],
}

/// One run: all that a script does to the world, and all that it may conclude.
pub struct Lab {
    pub(crate) recorder: Recorder,
    home: Place,
    ground: Ground,
    as_probe: kube::Client,
    pub(crate) space: Space,
    pub(crate) members: Vec<MemberCluster>,
    pub(crate) finalized: Vec<Kind>,
    pub(crate) proxy: Proxy,
    /// The way to the proxy, still without a token.
    pub(crate) entrance: Access,
    pub(crate) heartbeat: Heartbeat,
    pub(crate) witness: Witness,
    /// When the garbage collector was up. `None` while it is starting.
    pub(crate) collecting_since: Rc<Cell<Option<Duration>>>,
    pub(crate) meter: Option<RefCell<Meter>>,
    narrows: bool,
    rules: Rules,

    pub(crate) program: Program,
    pub(crate) marks: &'static [&'static str],
    pub(crate) settings: RefCell<BTreeMap<String, String>>,
    pub(crate) running: RefCell<Vec<process::Running>>,
    pub(crate) output: process::Allowance,
    pub(crate) folder: Scratch,

    pub(crate) judge: RefCell<Judge>,
    /// How long this probe takes to act when nothing is in its way.
    pub(crate) pace: Cell<Duration>,
    pub(crate) scene_began: Cell<Duration>,
    pub(crate) longest_scene: Duration,
    random: RefCell<fastrand::Rng>,
    names: RefCell<HashSet<String>>,
}

/// So that `lab.objects(…)` acts on the run's own namespace.
impl Deref for Lab {
    type Target = Place;

    fn deref(&self) -> &Place {
        &self.home
    }
}

impl Lab {
    /// Makes a namespace for one run of `program`, which [`Lab::run`] then carries out.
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
        if setup.topology != Topology::One {
            cluster.need_controllers().await?;
        }
        let fleet = (setup.topology == Topology::Fleet).then_some(cluster);
        in_time(Self::set_up(setup, cluster.into(), fleet, program, seed, recorder)).await
    }

    /// Another run of the same program, with the same grants, and with a recording of its own.
    pub(crate) async fn beside(&self, seed: u64) -> Result<Self> {
        let (grants, marks, finalized) = (&self.space.grants[..], self.marks, &self.finalized[..]);
        let setup = Setup {
            grants,
            marks,
            finalized,
            narrows: self.narrows,
            rules: self.rules.clone(),
            stops_floods: self.meter.is_some(),
            ..Setup::default()
        };
        let (ground, recorder) = (self.ground.clone(), self.recorder.aside());
        let lab =
            in_time(Self::set_up(&setup, ground, None, &self.program, seed, &recorder)).await?;
        Ok(Self { collecting_since: self.collecting_since.clone(), ..lab })
    }

    /// Starts the garbage collector while the script is under way, so that a probe which needs none
    /// does not wait for it. Until it is up, no deadline begins.
    pub async fn start_collector(&self, cluster: &Cluster) -> Result<()> {
        self.collecting_since.set(None);
        cluster.need_controllers().await?;
        self.collecting_since.set(Some(self.recorder.now()));
        Ok(())
    }

    async fn set_up(
        setup: &Setup<'_>,
        ground: Ground,
        fleet: Option<&Cluster>,
        program: &Program,
        seed: u64,
        recorder: &Recorder,
    ) -> Result<Self> {
        let narrowed = if setup.narrows { setup.grants } else { &[] };
        let rules = setup.rules.clone().for_sifting(narrowed);
        let (space, as_probe) = Space::make(&ground, setup.grants, &rules).await?;
        let tls = Identity::for_loopback()?;
        let proxy =
            Proxy::start(&tls.certificate, &tls.key, as_probe.clone(), recorder.clone()).await?;
        if setup.narrows {
            let mut local: Vec<_> = narrowed
                .iter()
                .filter(|it| it.kind.namespaced && it.reach != Reach::Cluster)
                .map(|it| (&it.kind, space.namespace_of(it.reach)))
                .collect();
            // A member's namespace has the name of the host's.
            local.sort_by_key(|(kind, namespace)| (&kind.group, &kind.plural, namespace.clone()));
            local.dedup();
            proxy.narrow(local.into_iter().map(|(kind, it)| (kind.filter(), it)).collect());
        }
        let members = match fleet {
            Some(host) => {
                member::open(host, &space, setup.grants, &setup.rules, &proxy, recorder).await?
            }
            None => Vec::new(),
        };
        let folder = Scratch::new()?;
        if let Program::Confined(_) = program {
            proxy.open_sockets(&folder.path().join(process::DOORS))?;
        }
        let (mut witness, mut admins) = (Witness::default(), Vec::new());
        for (space, cluster) in
            members.iter().map(|it| (&it.space, it.cluster)).chain([(&space, HOST)])
        {
            witness.watch(space, cluster, recorder);
            admins.push(space.admin.clone());
        }
        Ok(Self {
            recorder: recorder.clone(),
            heartbeat: Heartbeat::start(admins, recorder),
            witness,
            collecting_since: Rc::new(Cell::new(Some(Duration::ZERO))),
            meter: setup.stops_floods.then(RefCell::default),
            narrows: setup.narrows,
            rules: setup.rules.clone(),
            ground,
            as_probe,
            home: Place::new(&space, HOST, recorder),
            space,
            members,
            finalized: setup.finalized.to_vec(),
            entrance: Access {
                server: proxy.url(),
                authority: tls.authority,
                credentials: Credentials::Token(String::new()),
            },
            proxy,
            program: program.clone(),
            marks: setup.marks,
            settings: RefCell::default(),
            running: RefCell::default(),
            output: process::Allowance::default(),
            folder,
            judge: RefCell::default(),
            pace: Cell::default(),
            scene_began: Cell::new(recorder.now()),
            longest_scene: LONGEST_STEP + setup.more_time,
            random: RefCell::new(fastrand::Rng::with_seed(seed)),
            names: RefCell::default(),
        })
    }

    /// Gives the probe a ClusterRole with these `rules`, for real. The script must keep it out of
    /// other runs' namespaces.
    pub async fn grant_everywhere(&self, rules: Vec<serde_json::Value>) -> Result<()> {
        let everywhere = [rules, self.rules.everywhere.clone()].concat();
        let rules = Rules { everywhere, ..Rules::default() };
        self.space.grant(&rules).await?;
        self.space.await_rights(&self.as_probe, &rules).await
    }

    /// The run's second namespace, which exists if a grant is [`Grant::elsewhere`].
    pub fn elsewhere(&self) -> Place {
        let mut place = self.home.clone();
        place.namespace = self.space.elsewhere();
        place
    }

    /// One of [`cluster::MEMBERS`], in a run whose topology is [`Topology::Fleet`].
    pub fn member(&self, name: &str) -> &MemberCluster {
        let member = self.members.iter().find(|member| member.cluster == name);
        member.expect("only a fleet has members, and only those in `MEMBERS`")
    }

    /// Begins a new part of the story. A failed check shows only the scene that went wrong.
    pub fn scene(&self, title: &str) {
        self.scene_began.set(self.recorder.now());
        let fresh = self.running.borrow().is_empty();
        self.recorder.record(What::Scene { title: title.to_owned(), fresh });
    }

    /// Adds a row to the drill's lane of the timeline.
    pub fn say(&self, text: impl Into<String>) -> EventId {
        self.recorder.record(What::Drill { text: text.into() })
    }

    /// Announces one of many schedules in a scene. A timeline shows only the one that a finding
    /// names, by its `key`.
    pub fn schedule(&self, key: &str, title: String) -> EventId {
        self.recorder.record(What::Schedule { key: key.to_owned(), title })
    }

    /// Makes the row for `event` end with `text`. For writes, [`Lab::gloss_writes`] does this by rule.
    pub fn caption(&self, event: EventId, text: impl Into<String>) {
        self.recorder.record(What::Gloss { about: event, text: text.into() });
    }

    /// Reports a measurement under the timeline. It is not judged.
    pub fn observe(&self, text: impl Into<String>) {
        self.recorder.record(What::Observation { text: text.into() });
    }

    /// A name such as `input-k3f`, drawn from the seed and new to this run.
    pub fn name(&self, prefix: &str) -> String {
        // No vowels, so no words; and long enough to keep finding new ones.
        const LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
        let length = if self.names.borrow().len() < 2000 { 3 } else { 6 };
        loop {
            let letter = |_| char::from(LETTERS[self.number(0..=LETTERS.len() - 1)]);
            let name = format!("{prefix}-{}", (0..length).map(letter).collect::<String>());
            if self.names.borrow_mut().insert(name.clone()) {
                return name;
            }
        }
    }

    /// A number drawn from the seed.
    pub fn number(&self, range: RangeInclusive<usize>) -> usize {
        self.random.borrow_mut().usize(range)
    }

    /// `items`, in an order drawn from the seed.
    pub fn shuffled<T, const N: usize>(&self, mut items: [T; N]) -> [T; N] {
        self.random.borrow_mut().shuffle(&mut items);
        items
    }

    /// One of `choices`, drawn from the seed.
    pub fn pick<'a, T>(&self, choices: &'a [T]) -> &'a T {
        &choices[self.number(0..=choices.len() - 1)]
    }
}

async fn in_time(set_up: impl Future<Output = Result<Lab>>) -> Result<Lab> {
    let lab = tokio::time::timeout(LONGEST_STEP, set_up).await;
    lab.context("the cluster does not answer")?.context("cannot set up the lab in the cluster")
}
