//! The runs with no fault: a scout, which shows what the program touches, and then the references.

use std::{collections::BTreeSet, path::PathBuf, time::Duration};

use anyhow::{Result, ensure};
use cluster::Backend;
use futures::future::try_join_all;
use lab::{Program, ResourceType};
use trace::{EventKind, Verdict, text::clip};

use crate::{
    catalog::{Catalog, is_bookkeeping},
    derive,
    grounds::{Blueprint, Ground, Grounds, ObjectKey, Turn},
    judge::Norm,
    plan::Plan,
    run::{self, Cast, Role, Run, Venue},
    scenario::Scenario,
    secrets::Secrets,
    state::{Ignored, Lens, Life},
    vetting::{SaveTrace, last_words, refusals, vet},
};

const REFERENCES: usize = 3;
/// A fault is held for twice the program's longest pause, within these bounds.
const HOLD: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(8)];

/// What is to be hunted in, and where.
pub struct Quarry<'a> {
    pub scenario: &'a Scenario,
    pub program: &'a Program,
    pub label: &'a str,
    pub blueprint: Blueprint<'a>,
    pub seed: u64,
    /// How many runs can share a cluster, and how many clusters there can be if they cannot.
    pub jobs: [usize; 2],
    /// Whether runs that are only waiting may be more than that.
    pub may_crowd: bool,
    pub secrets: &'a Secrets,
    /// Saves the trace of a run that fails with no fault.
    pub save_failure: &'a SaveTrace<'a>,
}

/// All that it takes to play a run and judge it.
pub struct Field<'a> {
    quarry: Quarry<'a>,
    catalog: Catalog,
    kubectl: Option<PathBuf>,
    witnessed: Vec<ResourceType>,
    /// The objects that the scout touched. Those that were there before it are part of the state of
    /// each run from the start, so that a missing change is not taken for a missing object.
    touched: Vec<ObjectKey>,
    pub grounds: Grounds,
    pub norm: Norm,
    pub references: Vec<Run>,
    pub notes: Vec<String>,
}

impl<'a> Field<'a> {
    pub async fn survey(mut quarry: Quarry<'a>, say: impl Fn(&str)) -> Result<Self> {
        let scenario = quarry.scenario;
        let has_commands = scenario.steps.iter().any(|it| it.commands.len() + it.checks.len() > 0);
        let kubectl = match has_commands {
            true => Some(quarry.blueprint.tools.kubectl().await?),
            false => None,
        };
        let unlearnt =
            || Norm { lens: Lens::new(Ignored::new(&scenario.settings.ignore)), ..Norm::default() };
        let (mut notes, quiet) = (scenario.notes.clone(), scenario.settings.quiet);
        let (ground, catalog, scout) = loop {
            say("Starting a cluster");
            let (ground, catalog) = Ground::make(&quarry.blueprint).await?;
            say("Playing the scenario with no fault");
            let (program, label, seed) = (quarry.program, quarry.label, quarry.seed);
            let cast = Cast {
                scenario,
                program,
                label,
                catalog: &catalog,
                kubectl: kubectl.as_deref(),
                seed,
                secrets: quarry.secrets,
                existing: &[],
            };
            let mut witnessed = catalog.all();
            witnessed.retain(|it| !is_bookkeeping(&it.group, &it.plural));
            let venue = Venue {
                cluster: &ground.cluster,
                witnessed: &witnessed,
                is_shared: false,
                make_way: &|| {},
            };
            let scout = run::play(cast, venue, &unlearnt(), Role::Reference(quiet * 2)).await?;
            // The garbage collector would not know them for half a minute, nor other clusters at all.
            let new = ground.new_definitions().await?;
            if new.is_empty() || quarry.blueprint.definitions.len() > scenario.definitions.len() {
                break (ground, catalog, scout);
            }
            notes.push("The first run installed custom resources. With them in crds/, a hunt starts sooner.".into());
            quarry.blueprint.definitions.extend(new);
        };
        vet(scenario, &scout, quarry.secrets, quarry.save_failure)?;
        ensure!(
            !derive::effective_writes(&scout).is_empty(),
            "the controller changed nothing in this scenario, so there is nothing to spoil. Does it \
             watch the namespace in $NAMESPACE, and do the steps give it work?{}{}",
            String::from_iter(scenario.notes.iter().map(|note| format!("\n{note}"))),
            last_words(&quarry.secrets.redactor().trace(&scout.trace)?)
        );

        let (mut witnessed, [sharing, mut apart]) = (kinds_in(&scout, &catalog), quarry.jobs);
        let grounds = match reason_to_keep_apart(&scout) {
            None => {
                witnessed.retain(|it| it.namespaced);
                Grounds::shared(ground, sharing)
            }
            Some(reason) => {
                if quarry.blueprint.backend == Backend::Kind {
                    apart = 1;
                }
                say(&format!(
                    "Each run needs a cluster to itself, for {reason}. Runs at once: {apart}"
                ));
                Grounds::one_for_each(ground, apart, &quarry.blueprint).await?
            }
        };
        let references = Vec::new();
        let mut field = Self {
            quarry,
            catalog,
            kubectl,
            witnessed,
            touched: scout.world.lives().into_iter().map(key_of).collect(),
            grounds,
            norm: unlearnt(),
            references,
            notes,
        };
        say("Recording the references");
        let role =
            Role::Reference(quiet.max(longest_silence([&scout]).mul_f64(1.3).min(quiet * 2)));
        field.references = try_join_all([(); REFERENCES].map(|()| field.play(role))).await?;
        field.learn()?;
        Ok(field)
    }

    fn learn(&mut self) -> Result<()> {
        let runs = &self.references;
        let Quarry { scenario, secrets, save_failure, .. } = self.quarry;
        runs.iter().try_for_each(|run| vet(scenario, run, secrets, save_failure))?;
        let worlds =
            Vec::from_iter(runs.iter().map(|run| run.phases.iter().map(|it| &*it.world).collect()));
        let lens = std::mem::take(&mut self.norm.lens).learn(&worlds);
        let (mut pictures, mut took) = (Vec::new(), Vec::new());
        for phase in 0..runs[0].phases.len() {
            let phases = runs.iter().map(|run| &run.phases[phase]);
            pictures.extend(
                phases
                    .clone()
                    .map(|it| lens.view(&it.world))
                    .reduce(|a, b| a.with_the_tallies_of(b)),
            );
            took.extend(phases.map(|it| it.took).max());
        }
        if let spots @ [_, ..] = &lens.blind_spots()[..] {
            let spots = clip(&spots.join(", "), 600);
            self.notes.push(format!(
                "The references differ in these, so they are not compared: {spots}."
            ));
        }
        self.notes.extend(refusals(&runs[0]));
        let hold = (longest_silence(runs) * 2).clamp(HOLD[0], HOLD[1]);
        self.norm = Norm { lens, pictures, took, hold, watches: derive::watches(runs) };
        Ok(())
    }

    pub fn phase_of(&self, plan: &Plan) -> Option<usize> {
        self.quarry.scenario.phase_of(plan.step)
    }

    /// Waits for a turn, and plays one run. A run that a stall ends proves nothing about anything,
    /// and is played once more.
    pub async fn play(&self, role: Role<'_>) -> Result<Run> {
        let run = self.play_once(role).await?;
        if run.trace.header.verdict == Verdict::Inconclusive {
            self.play_once(role).await
        } else {
            Ok(run)
        }
    }

    /// A cluster that cannot be cleared, or in which a run cannot be set up, is replaced.
    async fn play_once(&self, role: Role<'_>) -> Result<Run> {
        let turn = self.grounds.turn().await;
        let ground = turn.ground().await;
        match self.play_on(&ground, &turn, role).await {
            Ok(run) => Ok(run),
            Err(_) => {
                turn.replace(ground, &self.quarry.blueprint).await?;
                self.play_on(&*turn.ground().await, &turn, role).await
            }
        }
    }

    async fn play_on(&self, ground: &Ground, turn: &Turn<'_>, role: Role<'_>) -> Result<Run> {
        let Quarry { scenario, program, label, seed, secrets, .. } = self.quarry;
        let (catalog, kubectl) = (&self.catalog, self.kubectl.as_deref());
        let existing = &ground.originals_of(&self.touched);
        let cast = Cast { scenario, program, label, catalog, kubectl, seed, secrets, existing };
        let (cluster, is_shared) = (&ground.cluster, self.grounds.is_shared);
        let venue = Venue {
            cluster,
            witnessed: &self.witnessed,
            is_shared,
            make_way: &|| {
                if self.quarry.may_crowd {
                    turn.make_way()
                }
            },
        };
        if !is_shared {
            let leases = ResourceType::v1("coordination.k8s.io", "leases");
            ground.expect_litter(self.witnessed.iter().cloned().chain([leases]));
            ground.sweep().await?;
        }
        let run = run::play(cast, venue, &self.norm, role).await?;
        ground.expect_litter(kinds_in(&run, catalog));
        Ok(run)
    }
}

fn key_of(life: &Life) -> ObjectKey {
    ObjectKey {
        kind: life.kind().to_owned(),
        group: life.group.clone(),
        resource: life.resource.clone(),
        namespace: life.text("namespace").to_owned(),
        name: life.name().to_owned(),
    }
}

fn longest_silence<'r>(runs: impl IntoIterator<Item = &'r Run>) -> Duration {
    let steps = runs.into_iter().flat_map(|run| run.phases.iter().skip(1));
    steps.map(|it| it.longest_silence).max().unwrap_or_default()
}

/// The kinds of which an object changed, and those that the program asked about.
fn kinds_in(run: &Run, catalog: &Catalog) -> Vec<ResourceType> {
    let changed = run.world.lives().into_iter().map(|it| (&*it.group, &*it.resource));
    let asked = derive::requests(run).map(|(_, it)| (&*it.group, &*it.resource));
    let named = BTreeSet::from_iter(changed.chain(asked).chain([("", "pods")]));
    catalog.all().into_iter().filter(|it| named.contains(&(&it.group, &it.plural))).collect()
}

/// What the run touched outside its own namespace, if anything.
fn reason_to_keep_apart(run: &Run) -> Option<String> {
    let home = &run.world.namespace;
    // A node port can be had by one Service at a time.
    let is_outside = |it: &&Life| {
        it.text("namespace") != home || it.object["spec"]["ports"][0]["nodePort"].is_u64()
    };
    let changed = run.world.lives().into_iter().find(is_outside);
    let asked = run.trace.events.iter().find_map(|event| match &event.kind {
        EventKind::Request(it)
            if !["", home].contains(&&*it.namespace) && it.resource != "events" =>
        {
            Some(format!("the {} in the namespace {}", it.resource, it.namespace))
        }
        _ => None,
    });
    changed.map(|it| format!("the {} {}", it.kind(), it.name())).or(asked)
}
