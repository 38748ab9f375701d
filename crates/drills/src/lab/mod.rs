//! All that a drill does to the world, and all that it may conclude. One [`Lab`] is one run.
//!
//! | module | a drill uses it to |
//! |---|---|
//! | `objects` | create, edit, delete and read objects, past the proxy |
//! | `probes` | start, question and kill the probe |
//! | `faults`, `watches` | interfere with the probe's requests, and with its watches |
//! | `members` | reach the members of a fleet, and cut the probe off from them |
//! | `history` | see what the probe asked for, wrote and claimed |
//! | `rules` | say what must never happen |
//! | `promises` | mark a probe in parts, each with a fresh start |
//! | `waiting` | say what must eventually happen, at this probe's pace |
//! | `chances` | wait for what a correct probe need not do |

mod bursts;
pub mod chances;
mod faults;
mod heartbeat;
mod history;
mod isolation;
mod members;
mod objects;
mod probes;
mod process;
mod promises;
mod rules;
mod tidying;
mod waiting;
mod watches;

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, HashSet},
    ops::{Deref, RangeInclusive},
    time::Duration,
};

use anyhow::Result;
use cluster::{Access, Cluster, Credentials, tls::Identity};
use host::process::Scratch;
use proxy::Proxy;
use trace::{EventId, Recorder, Verdict, What};

use crate::{Drill, Ending, Topology};

pub use faults::{Fault, INTERNAL_ERROR, requests_for};
pub use history::{Effect, Write};
pub use isolation::{Grant, RUN_LABEL, install_resources};
pub use members::{MemberCluster, enrol};
pub(crate) use objects::typed;
pub use objects::{Place, Subject, meta};
pub use probes::is_mishap;
pub use process::Program;
pub use promises::Promise;
pub use rules::{Ban, Rule};
pub use waiting::{Progress, unless};

/// Why a drill ended before its last line.
#[derive(Debug)]
pub enum Stop {
    /// The probe earned a finding, which the lab has kept.
    Failed,
    /// We or the cluster failed, and the probe is not to blame.
    Inconclusive(String),
}

impl<E: Into<anyhow::Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Inconclusive(format!("{:#}", error.into()))
    }
}

pub type Outcome<T = ()> = Result<T, Stop>;

pub struct Lab {
    recorder: Recorder,
    home: Place,
    space: isolation::Space,
    members: Vec<MemberCluster>,
    proxy: Proxy,
    /// The way to the proxy, still without a token.
    entrance: Access,
    heartbeat: heartbeat::Heartbeat,

    program: Program,
    marks: &'static [&'static str],
    settings: RefCell<BTreeMap<&'static str, String>>,
    running: RefCell<Vec<process::Running>>,
    output: process::Allowance,
    folder: Scratch,

    ledger: RefCell<history::Ledger>,
    judge: rules::Judge,
    /// How long this probe takes to act when nothing is in its way.
    pace: Cell<Duration>,
    random: RefCell<fastrand::Rng>,
    names: RefCell<HashSet<String>>,
}

/// So that `lab.create(…)` and its like act on the run's own namespace.
impl Deref for Lab {
    type Target = Place;

    fn deref(&self) -> &Place {
        &self.home
    }
}

impl Lab {
    pub(crate) async fn open(
        drill: &Drill,
        cluster: &Cluster,
        program: &Program,
        seed: u64,
        recorder: &Recorder,
    ) -> Result<Self> {
        if drill.topology == Topology::WithCollector {
            cluster.need_controllers().await?;
        }
        let (space, as_probe) = isolation::Space::make(cluster, drill.grants).await?;
        let admin = cluster.access.client(&space.name)?;
        let tls = Identity::for_loopback()?;
        let proxy = Proxy::start(&tls.certificate, &tls.key, as_probe, recorder.clone()).await?;
        let members = match drill.topology {
            Topology::Fleet => {
                members::open(cluster, &space, drill.grants, &proxy, recorder).await?
            }
            _ => Vec::new(),
        };
        let folder = Scratch::new()?;
        if let Program::Confined(_) = program {
            proxy.open_sockets(&folder.path().join(process::DOORS))?;
        }
        let admins = members.iter().map(|member| &member.admin).chain([&admin]).cloned().collect();
        Ok(Self {
            recorder: recorder.clone(),
            heartbeat: heartbeat::Heartbeat::start(admins, recorder.clone()),
            home: Place::new(admin, &space.name, &space.owner, recorder),
            space,
            members,
            entrance: Access {
                server: proxy.url(),
                authority: tls.authority,
                credentials: Credentials::Token(String::new()),
            },
            proxy,
            program: program.clone(),
            marks: drill.marks,
            settings: RefCell::default(),
            running: RefCell::default(),
            output: process::Allowance::default(),
            folder,
            ledger: RefCell::default(),
            judge: rules::Judge::default(),
            pace: Cell::default(),
            random: RefCell::new(fastrand::Rng::with_seed(seed)),
            names: RefCell::default(),
        })
    }

    pub(crate) async fn close(self, outcome: Outcome) -> Ending {
        let outcome = outcome.and_then(|()| self.check_probes());
        if self.rule_is_broken() {
            // The timeline should show the whole of the damage, and what the probe does next.
            self.lull().await;
        }
        for probe in self.running.take() {
            probe.kill().await;
        }
        self.record_findings();
        let failed = self.find(0, |what| matches!(what, What::Finding(_))).is_some();
        let verdict = match outcome {
            _ if failed => Verdict::Fail,
            Ok(()) => Verdict::Pass,
            Err(Stop::Failed) => unreachable!("`Stop::Failed` comes only with a finding"),
            Err(Stop::Inconclusive(reason)) => {
                self.record_inconclusive(&reason);
                Verdict::Inconclusive
            }
        };
        let started = self.find(0, |what| matches!(what, What::Started { .. }));
        let took = started.map_or(Duration::ZERO, |started| self.since(started));
        drop(self.proxy);
        self.space.remove(&self.home.admin).await;
        futures::future::join_all(self.members.iter().map(MemberCluster::tidy)).await;
        Ending { verdict, seconds: (took.as_secs_f64() * 1000.0).round() / 1000.0 }
    }

    /// The run's second namespace, which exists if a grant is [`Grant::elsewhere`].
    pub fn elsewhere(&self) -> Place {
        let namespace = self.space.elsewhere();
        Place::new(self.home.admin.clone(), &namespace, &self.space.owner, &self.recorder)
    }

    /// Begins a new part of the story. A failed check shows only the scene that went wrong.
    pub fn scene(&self, title: &str) {
        let fresh = self.running.borrow().is_empty();
        self.recorder.record(What::Scene { title: title.to_owned(), fresh });
    }

    /// Adds a row to the drill's lane of the timeline.
    pub fn say(&self, text: impl Into<String>) -> EventId {
        self.recorder.record(What::Drill { text: text.into() })
    }

    /// Makes the row for `event` end with `text`. For writes, [`Lab::gloss`] does this by rule.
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
