//! Works out the plans from what the program did in the references, likeliest first.

use std::collections::{BTreeMap, HashMap, HashSet};

use trace::{
    EventId, EventKind, Request, Verb,
    history::{Effect, History, Write},
};

use crate::{
    catalog::is_bookkeeping,
    plan::{Entry, Fault, Kind, NAMESPACE, Plan, Target},
    run::Run,
    scenario::Scenario,
    state::{Life, World},
};

/// A program that polls makes the same read for as long as a step lasts.
const MOST_READS: usize = 3;

/// The plans of these kinds that most of the references give. Each has a weight for how often its
/// like finds a bug. That falls with each plan of its kind before it, so the kinds take turns.
pub fn plans(scenario: &Scenario, references: &[Run], kinds: &[Kind], seed: u64) -> Vec<Plan> {
    let steady = steady_names(references);
    let mut all = BTreeMap::<String, (Plan, f64, usize)>::new();
    for run in references {
        let mut own = HashSet::new();
        for (plan, weight) in Reading::of(run, &steady).plans(scenario) {
            if kinds.contains(&plan.kind()) && own.insert(plan.id()) {
                all.entry(plan.id()).or_insert((plan, weight, 0)).2 += 1;
            }
        }
    }
    let shared = all.into_values().filter(|(.., count)| count * 2 > references.len());
    let mut plans =
        Vec::from_iter(shared.map(|(plan, weight, count)| (plan, weight * (count * count) as f64)));
    fastrand::Rng::with_seed(seed).shuffle(&mut plans);
    plans.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut earlier = BTreeMap::<Kind, f64>::new();
    for (plan, weight) in &mut plans {
        *weight /= *earlier.entry(plan.kind()).and_modify(|it| *it += 0.3).or_insert(1.0);
    }
    plans.sort_by(|a, b| b.1.total_cmp(&a.1));
    plans.into_iter().map(|(plan, _)| plan).collect()
}

/// The watches that the program opened at its start, in every reference.
pub fn watches(references: &[Run]) -> Vec<Target> {
    let steady = steady_names(references);
    let of = |run| Reading::of(run, &steady).sources(0, |it| it.verb == Verb::Watch);
    let all = Vec::from_iter(references.iter().map(of));
    all[0].iter().filter(|watch| all.iter().all(|run| run.contains(watch))).cloned().collect()
}

/// The program's requests about the objects that it looks after.
pub fn requests(run: &Run) -> impl Iterator<Item = (EventId, &Request)> {
    run.trace.events.iter().enumerate().filter_map(|(id, event)| match &event.kind {
        EventKind::Request(it)
            if it.verb != Verb::Other
                && !it.dry_run
                && !is_bookkeeping(&it.group, &it.resource) =>
        {
            Some((id, it))
        }
        _ => None,
    })
}

/// Those of its writes that changed something, by their requests.
pub fn effective_writes(run: &Run) -> HashMap<EventId, Write> {
    let history = History::of(&run.trace.events);
    let counts =
        |it: &Write| it.effect != Effect::Nothing && !is_bookkeeping(&it.group, &it.resource);
    history.writes(0..history.accepted_writes()).filter(counts).map(|it| (it.request, it)).collect()
}

/// The names and the label selectors that are the same in every reference.
fn steady_names(references: &[Run]) -> HashSet<String> {
    let names = |run: &Run| {
        let selector = |it: &Request| it.selector.replace(&run.world.namespace, NAMESPACE);
        let texts = requests(run).flat_map(|(_, it)| [it.name.clone(), selector(it)]);
        // A generated name is recorded as its prefix and an ellipsis.
        texts.filter(|it| !it.ends_with('…')).collect::<HashSet<_>>()
    };
    references.iter().map(names).reduce(|all, next| &all & &next).unwrap_or_default()
}

/// One reference.
struct Reading<'a> {
    run: &'a Run,
    steady: &'a HashSet<String>,
    writes: HashMap<EventId, Write>,
}

type Weighed = Vec<(Fault, f64)>;

impl<'a> Reading<'a> {
    fn of(run: &'a Run, steady: &'a HashSet<String>) -> Self {
        Self { run, steady, writes: effective_writes(run) }
    }

    fn plans(&self, scenario: &Scenario) -> Vec<(Plan, f64)> {
        let mut plans = Vec::new();
        for phase in 0..self.run.phases.len() {
            let step = scenario.step_in(phase).map(|it| it.number);
            let mut faults = [self.on_requests(phase), self.on_watches(phase)].concat();
            faults.extend(step.into_iter().flat_map(|_| self.at_rest(scenario, phase)));
            plans.extend(faults.into_iter().map(|(fault, weight)| (Plan { step, fault }, weight)));
        }
        plans
    }

    fn requests_in(&self, phase: usize) -> impl Iterator<Item = (EventId, &'a Request)> {
        let events = self.run.phases[phase].events.clone();
        requests(self.run).filter(move |(id, _)| events.contains(id))
    }

    /// The collection that `request` lists or watches.
    fn source(&self, request: &Request) -> Target {
        let plain = |text: &str| text.replace(&self.run.world.namespace, NAMESPACE);
        let (namespace, selector) =
            (Some(plain(&request.namespace)), Some(plain(&request.selector)));
        // The empty selector is told apart only where there is another.
        let has_another = requests(self.run)
            .any(|(_, it)| it.resource == request.resource && !it.selector.is_empty());
        let (namespace, selector) = (
            namespace.filter(|it| !it.is_empty()),
            selector.filter(|it| has_another && self.steady.contains(it)),
        );
        Target { resource: Target::resource_of(request), namespace, selector, ..Target::default() }
    }

    fn sources(&self, phase: usize, wanted: impl Fn(&Request) -> bool) -> Vec<Target> {
        let mut sources = Vec::new();
        for source in
            self.requests_in(phase).filter(|(_, it)| wanted(it)).map(|(_, it)| self.source(it))
        {
            if !sources.contains(&source) {
                sources.push(source);
            }
        }
        sources
    }

    /// The lists that a restart after `phase` will bring: those of the start, and those of the
    /// watches that were opened only when they were first needed.
    fn lists_by(&self, phase: usize, wanted: impl Fn(&Request) -> bool) -> Vec<Target> {
        let mut lists = self.sources(0, &wanted);
        for later in 1..=phase {
            let watches = self.sources(later, |it| it.verb == Verb::Watch);
            lists
                .extend(self.sources(later, &wanted).into_iter().filter(|it| watches.contains(it)));
        }
        lists
    }

    /// What picks out the request `id` in another run: the occurrence among its like in the phase,
    /// or among those that have this `effect`.
    fn target(
        &self,
        phase: usize,
        (id, request): (EventId, &Request),
        effect: Option<Effect>,
    ) -> Target {
        let name =
            Some(request.name.clone()).filter(|it| !it.is_empty() && self.steady.contains(it));
        // By its effect alone, so that a saved plan still fires when a create has become an apply.
        let verb = effect.is_none().then_some(request.verb);
        let mut target = Target { verb, name, effect, ..self.source(request) };
        target.selector.take_if(|_| !matches!(request.verb, Verb::List | Verb::Watch));
        let filter = target.filter(&self.run.world.namespace);
        let is_alike = |(other, request): &(EventId, &Request)| {
            let has_the_effect =
                effect.is_none() || self.writes.get(other).map(|it| it.effect) == effect;
            *other <= id && has_the_effect && filter.matches(request)
        };
        Target { nth: Some(self.requests_in(phase).filter(is_alike).count()), ..target }
    }

    fn on_requests(&self, phase: usize) -> Weighed {
        let mut faults = Weighed::new();
        for sent @ (id, request) in self.requests_in(phase) {
            let (write, target) = (self.writes.get(&id), self.target(phase, sent, None));
            let is_refusable = match request.verb {
                Verb::Watch => phase == 0 && target.nth == Some(1),
                Verb::Get | Verb::List => target.nth <= Some(MOST_READS),
                _ => write.is_some(),
            };
            if is_refusable {
                let every = Target { nth: None, ..target.clone() };
                let weight = if write.is_some() { 4.0 } else { 5.0 };
                faults.push((Fault::Refuse { request: target.clone(), spell: false }, weight));
                faults.push((Fault::Refuse { request: every, spell: true }, weight - 1.0));
            }
            let Some(write) = write else { continue };
            let committed = self.target(phase, sent, Some(write.effect));
            let weight = match write.effect {
                Effect::Created if self.draws_a_name(request) => 10.0,
                Effect::Created => 5.0,
                _ => 3.0,
            };
            faults.push((Fault::Kill { write: committed.clone() }, weight));
            faults.push((Fault::LoseReply { write: committed }, weight * 0.7));
            faults.extend(by_rivals(&self.run.world, request, write, &target));
        }
        faults
    }

    /// Whether a second create of the same thing would be given another name, and so succeed.
    fn draws_a_name(&self, request: &Request) -> bool {
        !self.steady.contains(&request.name)
    }

    /// The changes that the program's watches were sent in `phase`.
    fn deliveries(&self, phase: usize) -> Vec<(EventId, Target)> {
        let watches: HashMap<EventId, Target> = requests(self.run)
            .filter(|(_, it)| it.verb == Verb::Watch)
            .map(|(id, it)| (id, self.source(it)))
            .collect();
        let events =
            self.run.phases[phase].events.clone().map(|id| (id, &self.run.trace.events[id].kind));
        let sent = events.filter_map(|(id, what)| match what {
            EventKind::Delivered { watch, kind, .. } if kind != "BOOKMARK" => {
                Some((id, watches.get(watch)?.clone()))
            }
            _ => None,
        });
        sent.collect()
    }

    fn on_watches(&self, phase: usize) -> Weighed {
        let (mut faults, deliveries) = (Weighed::new(), self.deliveries(phase));
        for (_, watch) in deliveries.iter().filter(|_| phase > 0) {
            faults.push((Fault::Gap { watch: watch.clone() }, 6.0));
            faults.push((Fault::Lag { write: None, watch: watch.clone() }, 4.0));
            let request = Target { verb: Some(Verb::Watch), ..watch.clone() };
            faults.push((Fault::Refuse { request, spell: true }, 2.0));
        }
        let writes =
            Vec::from_iter(self.requests_in(phase).filter(|(id, _)| self.writes.contains_key(id)));
        let draws = writes
            .iter()
            .any(|(id, it)| self.writes[id].effect == Effect::Created && self.draws_a_name(it));
        for (index, sent @ (id, request)) in writes.iter().enumerate() {
            let next = writes.get(index + 1).map_or(EventId::MAX, |it| it.0);
            let write = self.target(phase, *sent, None);
            for (at, watch) in deliveries.iter().filter(|(at, _)| at > id) {
                let weight = match watch.parts().1 == request.resource {
                    true if draws => 9.0,
                    true => 5.0,
                    // Else a lag from the next write holds the same events.
                    false if *at < next => 3.0,
                    false => continue,
                };
                faults.push((
                    Fault::Lag { write: Some(write.clone()), watch: watch.clone() },
                    weight,
                ));
            }
        }
        faults
    }

    fn at_rest(&self, scenario: &Scenario, phase: usize) -> Weighed {
        let mut faults = vec![(Fault::Restart {}, 4.0)];
        faults.extend(
            self.lists_by(phase, Request::starts_list)
                .into_iter()
                .map(|list| (Fault::LateList { list }, 6.0)),
        );

        let (world, watched) = (&self.run.phases[phase].world, self.deliveries(phase));
        let is_of =
            |source: &Target, life: &Life| source.parts() == (&life.group, &life.resource, "");
        for life in world.living().filter(|it| it.object["metadata"]["finalizers"][0].is_null()) {
            let mut applied = scenario.step_in(phase).into_iter().flat_map(|step| &step.apply);
            let is_applied =
                applied.any(|it| it["kind"] == life.kind() && lab::name_of(it) == life.name());
            let source = watched.iter().find(|(_, source)| is_of(source, life));
            if let Some((_, source)) = source.filter(|_| is_applied && life.kind() != "Namespace") {
                let namespace =
                    Some(life.text("namespace")).filter(|it| !["", &world.namespace].contains(it));
                let (name, namespace) = (Some(life.name().to_owned()), namespace.map(String::from));
                let object = Target {
                    resource: source.resource.clone(),
                    name,
                    namespace,
                    ..Target::default()
                };
                faults.push((Fault::Successor { object }, 5.0));
            }
        }

        for list in self.lists_by(phase, |it| it.verb == Verb::List && it.version == "0") {
            let mut go_back = |phase: usize, terminating, weight| {
                let back_to = scenario.steps[phase - 1].number;
                faults
                    .push((Fault::TimeTravel { back_to, terminating, list: list.clone() }, weight));
            };
            if watched.iter().any(|(_, source)| *source == list) {
                go_back(phase, false, 4.0);
            }
            let marked =
                world.lives().into_iter().filter(|it| is_of(&list, it) && it.doomed != it.gone);
            for mark in marked.filter_map(|it| it.doomed) {
                let earlier =
                    (1..phase).find(|it| self.run.phases[*it].events.contains(&mark.event));
                earlier.or(Some(phase)).into_iter().for_each(|it| go_back(it, true, 7.0));
            }
        }
        faults
    }
}

fn by_rivals(world: &World, request: &Request, write: &Write, target: &Target) -> Weighed {
    // A rival finds the object by the request's path, which for `bindings` does not lead to it.
    let names_the_object =
        request.verb != Verb::DeleteCollection && request.resource == write.resource;
    let Some(before) = write.before.as_ref().filter(|_| names_the_object) else {
        return Weighed::new();
    };
    let is_going = before["metadata"]["deletionTimestamp"].is_string();
    let conditions =
        |object: &serde_json::Value| object["status"]["conditions"].as_array().cloned();
    let sets_conditions =
        write.after.as_ref().is_some_and(|it| conditions(it) != conditions(before));
    let is_whole = request.subresource.is_empty();
    // The history has no annotations of a Secret, so it could not show that one was kept.
    let can_annotate = write.effect == Effect::Changed && request.resource != "secrets";
    let entries = [
        (Entry::Condition, sets_conditions),
        (Entry::Finalizer, is_whole && !is_going),
        (Entry::Annotation, can_annotate && (is_whole || !sets_conditions)),
    ];
    // An eviction or a binding sends no part of the Pod, so it cannot overwrite a rival's edit.
    let can_overwrite = request.pod_action().is_none();
    let mut faults = Weighed::new();
    for (entry, _) in entries.into_iter().filter(|(_, applies)| *applies && can_overwrite) {
        let weight = if entry == Entry::Annotation { 2.5 } else { 4.5 };
        let edit = |lag| Fault::RivalEdit { entry, lag, write: target.clone() };
        faults.extend([(edit(true), weight), (edit(false), weight - 1.0)]);
    }
    // The cluster's own objects are not a rival's to delete, and the server protects some of them.
    let can_delete = !is_going && !world.get(&write.uid).is_some_and(Life::existed);
    faults.extend(can_delete.then(|| (Fault::RivalDelete { write: target.clone() }, 3.0)));
    faults
}
