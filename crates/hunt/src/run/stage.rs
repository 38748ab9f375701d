//! What the parts of one run share: the world so far, its clocks, and how the run went wrong.

use std::{
    cell::{Cell, RefCell, RefMut},
    collections::BTreeMap,
    path::Path,
    rc::Rc,
    time::Duration,
};

use cluster::{Access, Backend, Cluster};
use lab::{Lab, NamespaceClient, Objects, Outcome, Program, ResourceType, Stop};
use proxy::{Action, FaultRule, Filter};
use serde_json::Value;
use trace::{EventId, EventKind, ObservedObject, Recorder};

use crate::{
    catalog::{Catalog, is_bookkeeping},
    judge::{Control, Judge, Norm, Wrong},
    plan::{Plan, Target},
    scenario::{Scenario, Step, expand},
    secrets::Secrets,
    state::{Picture, World, is_kinds_own},
};

/// What the trace calls the program.
pub const PROBE: &str = "probe";
const TICK: Duration = Duration::from_millis(20);
/// After a stall, a deadline is at least this far off.
const AFTER_A_STALL: Duration = Duration::from_secs(10);

/// What all the runs of a hunt have in common.
#[derive(Clone, Copy)]
pub struct Cast<'a> {
    pub scenario: &'a Scenario,
    pub program: &'a Program,
    /// Whose program it is.
    pub label: &'a str,
    pub catalog: &'a Catalog,
    /// For the scenario's commands.
    pub kubectl: Option<&'a Path>,
    pub seed: u64,
    pub secrets: &'a Secrets,
    /// The objects that were there before the run, and that the program is known to change.
    pub existing: &'a [ObservedObject],
}

/// What came of a rival's change.
#[derive(Clone, Copy, Default)]
pub struct Aftermath {
    pub ends_the_scenario: bool,
    pub entry_was_dropped: bool,
    /// As an annotation does to a Deployment.
    pub moved_the_generation: bool,
}

#[derive(Default)]
pub struct Remains {
    pub world: Rc<World>,
    pub fired: bool,
    pub wrong: Option<Wrong>,
    pub recovery: Duration,
    pub last_took: Duration,
    pub rival: Aftermath,
}

/// Times are on the trace's clock.
#[derive(Default)]
struct Tracker {
    world: Rc<World>,
    read: EventId,
    /// The events of this phase that changed the state, and their times.
    changes: Rc<Vec<(EventId, Duration)>>,
    /// The server's version at the start of each phase.
    versions: Vec<u64>,
}

pub struct Stage<'a> {
    pub lab: &'a Lab,
    pub recorder: &'a Recorder,
    pub cast: Cast<'a>,
    pub norm: &'a Norm,
    pub admin: &'a Access,
    pub make_way: &'a dyn Fn(),
    on_kind: bool,
    tracker: RefCell<Tracker>,
    spoiled: Cell<Option<(&'a Plan, usize)>>,
    control: Cell<Option<&'a Control>>,
    wrong: RefCell<Option<Wrong>>,

    pub phase: Cell<usize>,
    began: Cell<Duration>,
    /// When we last gave the program something to do.
    stirred: Cell<Duration>,
    recovery: Cell<Duration>,
    /// The program's latest start.
    pub started: Cell<EventId>,
    pub fired: Cell<bool>,
    /// A fault is at work, so the phase cannot end yet.
    pub is_busy: Cell<bool>,
    pub rival: Cell<Aftermath>,
}

impl<'a> Stage<'a> {
    pub fn new(
        lab: &'a Lab,
        recorder: &'a Recorder,
        cast: Cast<'a>,
        norm: &'a Norm,
        cluster: &'a Cluster,
        make_way: &'a dyn Fn(),
    ) -> Self {
        let world = World::new(lab.namespace()).with_existing(cast.existing);
        let tracker = Tracker { world: world.into(), ..Tracker::default() };
        let stage = Self {
            lab,
            recorder,
            cast,
            norm,
            make_way,
            admin: &cluster.access,
            on_kind: cluster.backend == Backend::Kind,
            tracker: tracker.into(),
            spoiled: Cell::default(),
            control: Cell::default(),
            wrong: RefCell::default(),
            phase: Cell::default(),
            began: Cell::default(),
            stirred: Cell::default(),
            recovery: Cell::default(),
            started: Cell::default(),
            fired: Cell::default(),
            is_busy: Cell::default(),
            rival: Cell::default(),
        };
        for (name, value) in stage.variables() {
            if value != lab.namespace() {
                cast.secrets.add_variable(&name, &value);
            }
            lab.set_env(&name, value);
        }
        stage
    }

    pub fn set_standard(&self, spoiled: Option<(&'a Plan, usize)>, control: Option<&'a Control>) {
        self.spoiled.set(spoiled);
        self.control.set(control);
    }

    /// `NAMESPACE`, and the `env` of `hunt.toml`, in which the user's own variables are expanded.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let text = |it: std::ffi::OsString| it.to_string_lossy().into_owned();
        let ours = ("NAMESPACE".to_owned(), self.lab.namespace().to_owned());
        let users = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
        // Each start and each command replaces this path with that of its own kubeconfig.
        let kubeconfig = ("KUBECONFIG".to_owned(), lab::usual_kubeconfig());
        let known = users.chain([ours.clone(), kubeconfig]).collect();
        let env = self.cast.scenario.settings.env.iter();
        env.map(|(name, value)| (name.clone(), expand(value, &known))).chain([ours]).collect()
    }

    pub fn step(&self) -> Option<&'a Step> {
        self.cast.scenario.step_in(self.phase.get())
    }

    pub fn title(&self) -> String {
        self.cast.scenario.title_of(self.phase.get())
    }

    pub async fn begin(&self, phase: usize) -> Outcome<EventId> {
        let version = self.lab.objects(ResourceType::v1("", "configmaps")).latest_version().await?;
        let mut tracker = self.catch_up();
        tracker.changes = Rc::default();
        tracker.versions.push(version);
        self.phase.set(phase);
        self.began.set(self.recorder.now());
        self.stir();
        self.lab.scene(&self.title());
        Ok(self.lab.next_event_id())
    }

    /// How long the phase took, and the longest time in it from one change to the next.
    pub fn end(&self) -> (Duration, Duration) {
        let tracker = self.catch_up();
        if let Some((_, last)) = tracker.changes.last().filter(|_| self.fired.get()) {
            self.recovery.set(self.recovery.get().max(last.saturating_sub(self.stirred.get())));
        }
        let gaps = tracker.changes.windows(2).map(|pair| pair[1].1 - pair[0].1);
        (self.recorder.now() - self.began.get(), gaps.max().unwrap_or_default())
    }

    pub fn strike(self) -> Remains {
        let world = self.world();
        let (fired, recovery, rival) = (self.fired.get(), self.recovery.get(), self.rival.get());
        let last_took = self.recorder.now() - self.began.get();
        Remains { world, fired, wrong: self.wrong.take(), recovery, last_took, rival }
    }

    fn catch_up(&self) -> RefMut<'_, Tracker> {
        let mut tracker = self.tracker.borrow_mut();
        let first = tracker.read;
        // Outside the recorder's lock, which the proxy's threads wait for.
        let (end, seen) = self.recorder.read(|events| {
            let seen =
                events.iter().enumerate().skip(first).filter_map(|(id, event)| match &event.kind {
                    EventKind::Observed(seen) => Some((id, event.at(), seen.clone())),
                    _ => None,
                });
            (events.len(), Vec::from_iter(seen))
        });
        tracker.read = end;
        for (id, at, seen) in seen {
            let namespace = seen.object["metadata"]["namespace"].as_str().unwrap_or_default();
            let is_of_the_node =
                ["nodes", "csinodes", "certificatesigningrequests"].contains(&&*seen.resource);
            let is_foreign = self.on_kind && (is_kinds_own(namespace) || is_of_the_node);
            if is_foreign
                || World::is_furniture(&seen.object)
                || is_bookkeeping(&seen.group, &seen.resource)
            {
                continue;
            }
            let before = Rc::make_mut(&mut tracker.world).see(id, &seen).filter(|_| !seen.gone);
            if self.norm.lens.ignored.leaves_a_change(before.as_deref(), &seen.object) {
                Rc::make_mut(&mut tracker.changes).push((id, at));
            }
        }
        tracker
    }

    pub fn world(&self) -> Rc<World> {
        self.catch_up().world.clone()
    }

    pub fn picture(&self) -> Picture {
        self.norm.lens.view(&self.world())
    }

    /// The events of this phase that changed the state, and their times.
    pub fn changes(&self) -> Rc<Vec<(EventId, Duration)>> {
        self.catch_up().changes.clone()
    }

    /// The server's version when `phase` began.
    pub fn version_before(&self, phase: usize) -> Option<u64> {
        self.tracker.borrow().versions.get(phase).copied()
    }

    pub fn judge(&self) -> Judge<'a> {
        let spoiled = self.spoiled.get().filter(|_| self.fired.get());
        Judge { norm: self.norm, phase: self.phase.get(), spoiled, control: self.control.get() }
    }

    /// Starts the silence, and the program's time to recover, anew.
    pub fn stir(&self) {
        self.stirred.set(self.recorder.now());
    }

    /// For how long nothing has changed. A stall is no silence.
    pub fn silence(&self) -> Duration {
        let changed = self.changes().last().map(|it| it.1).unwrap_or_default();
        let since = changed.max(self.stirred.get()).max(self.lab.stall_free_since());
        self.recorder.now().saturating_sub(since)
    }

    /// Whether `patience` has run out. An error if stalls leave no time to tell.
    pub fn is_overdue(&self, patience: Duration) -> Outcome<bool> {
        let (now, due) = (self.recorder.now(), self.stirred.get() + patience);
        if self.is_busy.get() {
            return Ok(false);
        }
        if now > due + patience + AFTER_A_STALL * 3 {
            return Err(Stop::Stalled("the machine or the API server kept stalling"));
        }
        Ok(now > due.max(self.lab.stall_free_since() + patience.min(AFTER_A_STALL)))
    }

    /// How long the program has for this phase.
    pub fn patience(&self) -> Duration {
        let patience = self.cast.scenario.settings.patience;
        match self.norm.took.get(self.phase.get()) {
            Some(usual) => patience + *usual,
            None => self
                .step()
                .and_then(|it| it.timeout)
                .unwrap_or(self.cast.scenario.settings.time_for_a_step()),
        }
    }

    pub async fn tick(&self) -> Outcome {
        self.lab.check_probes()?;
        tokio::time::sleep(TICK).await;
        Ok(())
    }

    /// Waits until `is_done`, but for no longer than `most`, and says whether it is.
    pub async fn until(&self, most: Duration, is_done: impl Fn() -> bool) -> Outcome<bool> {
        let end = self.recorder.now() + most;
        while !is_done() && self.recorder.now() < end {
            self.tick().await?;
        }
        Ok(is_done())
    }

    /// Waits until the program has done whatever it is going to, or is seen to go on and on.
    pub async fn give_it_time(&self) -> Outcome {
        self.stir();
        let most = self.norm.hold * 4 + Duration::from_secs(1);
        self.until(most, || self.silence() >= self.norm.hold).await.map(drop)
    }

    /// Ends the run.
    pub fn went_wrong(&self, wrong: Wrong) -> Stop {
        // A change is flagged on the write that made it, since only that has a row.
        let revisions = self.lab.history(|history| history.revisions());
        let write_of = |seen: &EventId| {
            let version = self.recorder.read(|events| match &events[*seen].kind {
                EventKind::Observed(seen) => lab::version_of(&seen.object).parse::<u64>().ok(),
                _ => None,
            });
            let Some(version) = version else { return Some(*seen) };
            let revision = revisions.iter().find(|it| it.version == version);
            revision.filter(|it| it.author != trace::history::Author::Cluster).map(|it| it.event)
        };
        let about = Vec::from_iter(wrong.about.iter().filter_map(write_of));
        let stop = self.lab.fail(wrong.code.rule(), wrong.message.clone(), &about);
        self.wrong.replace(Some(wrong));
        stop
    }

    pub fn filter(&self, target: &Target) -> Filter {
        target.filter(self.lab.namespace())
    }

    /// A fault on the one request that `target` counts to, or on all if it counts none.
    pub fn recipe(&self, action: Action, target: &Target) -> FaultRule {
        let mut recipe = FaultRule::new(action, self.filter(target));
        (recipe.when.nth, recipe.when.effect) = (target.nth, target.effect);
        recipe
    }

    /// The kind of a manifest, and the place for it.
    pub fn home_of(&self, object: &Value) -> anyhow::Result<(ResourceType, NamespaceClient)> {
        let text = |it: &'_ Value| it.as_str().unwrap_or_default().to_owned();
        let kind =
            self.cast.catalog.called(&text(&object["apiVersion"]), &text(&object["kind"]))?;
        Ok((kind, self.place(&text(&object["metadata"]["namespace"]))))
    }

    /// An empty `namespace` is the run's own.
    pub fn place(&self, namespace: &str) -> NamespaceClient {
        self.lab.in_namespace(if namespace.is_empty() { self.lab.namespace() } else { namespace })
    }

    pub fn objects<'p>(
        &self,
        place: &'p NamespaceClient,
        group: &str,
        plural: &str,
    ) -> Outcome<Objects<'p>> {
        let kind = self.cast.catalog.plural(group, plural);
        Ok(place
            .objects(kind.ok_or_else(|| Stop::Inconclusive(format!("{plural} are not served")))?))
    }
}
