//! The programs that hunts are tested on, and what must be found in each.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use course::{
    Course, Probe,
    builds::{self, BuildOutcome},
    sources::{Expect, Sources, Variant},
};
use host::{
    linux::HAS_EMBEDDED_CLUSTER,
    shell_quote,
    tools::{KUBERNETES_SERVER, OLD_JOB_CONTROLLER, Package},
};
use hunt::{Kind, Scenario};
use lab::Program;

/// The lesson's operator, and its scenario.
pub const LESSON: &str = "examples/hunting";
pub const NIGHTLY: &str = "examples/hunting/nightly";

#[derive(Clone)]
pub enum Wanted {
    /// The program is correct.
    Nothing,
    /// It has a real bug, which the plans whose ids begin so may show.
    NothingBut(&'static str),
    /// A finding with this code.
    Found(String),
    /// Its bug needs no fault to show, so the scenario fails by itself.
    Broken,
}

pub enum Source {
    /// An exercise's scenario, and its starter or else its solution.
    Exercise(u32, bool),
    /// A crate, and the patch to it if any, by their paths.
    Crate(&'static str, Option<Variant>),
    Command(String),
    /// A controller of a kube-controller-manager.
    BuiltIn(Package, &'static str),
}

pub struct Quarry {
    pub name: String,
    /// A folder, or the number of an exercise.
    scenario: String,
    source: Source,
    /// Empty for the scenario's own.
    pub kinds: Vec<Kind>,
    pub wanted: Wanted,
    /// `Some` if it is among the quick ones, with the kinds that are tried then.
    pub quick: Option<Vec<Kind>>,
}

impl Quarry {
    fn new(name: &str, scenario: &str, source: Source, wanted: Wanted) -> Self {
        let (name, scenario) = (name.to_owned(), scenario.to_owned());
        Self { name, scenario, source, kinds: Vec::new(), wanted, quick: None }
    }

    fn only(self, kinds: &[Kind]) -> Self {
        Self { kinds: kinds.into(), ..self }
    }

    fn quick(self, kinds: &[Kind]) -> Self {
        Self { quick: Some(kinds.into()), ..self }
    }

    pub fn scenario(&self, course: &Course) -> Result<Scenario> {
        match course.exercise(&self.scenario).ok().filter(|_| !self.scenario.contains('/')) {
            Some(exercise) => super::scenario_of(course, exercise),
            None => Scenario::open(&course.root.join(&self.scenario)),
        }
    }

    pub async fn program(&self, course: &Course) -> Result<Program> {
        Ok(match &self.source {
            Source::Exercise(number, is_starter) => {
                let probe = if *is_starter { Probe::Starter } else { Probe::Solution };
                probe
                    .build(course, course.exercise(&number.to_string())?)
                    .await?
                    .program
                    .map_err(anyhow::Error::msg)?
            }
            Source::Crate(folder, variant) => {
                Program::Binary(build(course, folder, variant.as_ref()).await?)
            }
            Source::Command(command) => Program::Shell(command.clone()),
            Source::BuiltIn(package, controller) => {
                Program::Shell(built_in(&manager(course, package).await?, controller))
            }
        })
    }
}

pub async fn build(course: &Course, folder: &str, variant: Option<&Variant>) -> Result<PathBuf> {
    let mut sources = Sources::read(&course.root.join(folder))?;
    if let Some(variant) = variant {
        sources = variant.apply(&sources)?;
    }
    let label = format!("hunt-{}", variant.map_or("as-it-is", |it| &it.name));
    match builds::build_cached(course, &label, &sources).await? {
        BuildOutcome::Binary(program) => Ok(program),
        BuildOutcome::CompileError(message) => {
            bail!("{folder} does not compile as {label}:\n{message}")
        }
    }
}

pub async fn manager(course: &Course, package: &Package) -> Result<PathBuf> {
    let tools = course.tools()?;
    tools.fetch(&[*package]).await?;
    Ok(tools.folder(package).join("kube-controller-manager"))
}

pub fn built_in(manager: &Path, controller: &str) -> String {
    let flags = "--kubeconfig \"$KUBECONFIG\" --leader-elect=false --secure-port=0";
    format!("{} {flags} --controllers={controller}", shell_quote(manager))
}

pub fn the_lessons_fix(course: &Course) -> Result<Variant> {
    Variant::all(&course.root.join(LESSON))?.pop().context("the lesson's operator has no fix")
}

pub fn all(course: &Course) -> Result<Vec<Quarry>> {
    use Kind::*;
    let found = |code: &str| Wanted::Found(code.to_owned());
    let mut all = vec![
        Quarry::new("lesson", NIGHTLY, Source::Crate(LESSON, None), found("extra-create"))
            .quick(&[Kill]),
        Quarry::new(
            "lesson-fixed",
            NIGHTLY,
            Source::Crate(LESSON, Some(the_lessons_fix(course)?)),
            Wanted::Nothing,
        )
        .quick(&[]),
    ];

    if HAS_EMBEDDED_CLUSTER {
        let (job, old) = ("tests/hunt/job", Source::BuiltIn(OLD_JOB_CONTROLLER, "job"));
        all.push(Quarry::new("job-1.32", job, old, found("extra-create")).quick(&[Lag]));
        all.push(
            Quarry::new("job", job, Source::BuiltIn(KUBERNETES_SERVER, "job"), Wanted::Nothing)
                .quick(&[Lag]),
        );
        // In a rollout, the Deployment controller drops the error from scaling down the old ReplicaSet.
        let stalls = Wanted::NothingBut("refuse-step1-update-replicasets-");
        for (name, wanted) in [
            ("replicaset", Wanted::Nothing),
            ("statefulset", Wanted::Nothing),
            ("deployment", stalls),
        ] {
            let (scenario, source) =
                (format!("tests/hunt/{name}"), Source::BuiltIn(KUBERNETES_SERVER, name));
            all.push(Quarry::new(name, &scenario, source, wanted));
        }
    }

    let operators = course.target_dir().join("hunt-operators");
    for (ending, file, is_guarded) in [("-unguarded", "unguarded", false), ("", "guarded", true)] {
        let wanted = |code| if is_guarded { Wanted::Nothing } else { found(code) };
        let (kopf, go) = (course.target_dir().join("python/bin/kopf"), operators.join(file));
        // With no POD_ID, kopf asks the resolver for the name of this machine.
        let [kopf, script] = [kopf, go.with_extension("py")].map(shell_quote);
        let kopf = Source::Command(format!(
            "POD_ID=lab {kopf} run --standalone -n \"$NAMESPACE\" {script}"
        ));
        let kopf = Quarry::new(
            &format!("kopf{ending}"),
            "tests/hunt/kopf/scenario",
            kopf,
            wanted("extra-create"),
        );
        all.push(kopf.quick(&[Kill]));
        if go.exists() {
            let (name, go) = (format!("client-go{ending}"), Source::Command(shell_quote(go)));
            all.push(
                Quarry::new(&name, "tests/hunt/client-go/scenario", go, wanted("extra-delete"))
                    .quick(&[TimeTravel]),
            );
        }
    }

    for exercise in course.exercises.iter().filter(|it| course.has_scenario(it)) {
        let (number, scenario) = (exercise.number, exercise.number.to_string());
        let quarry = |name: &str, is_starter, wanted| {
            Quarry::new(
                &format!("{number}-{name}"),
                &scenario,
                Source::Exercise(number, is_starter),
                wanted,
            )
        };
        let (starter, solution) =
            (in_the_starter(number), quarry("solution", false, Wanted::Nothing));
        let starter = starter.map(|wanted| quarry("starter", true, wanted));
        // With the others above, these find a bug by each kind of plan that the starters need.
        all.extend(
            starter.map(
                |it| if [9, 12, 14, 15, 17, 22].contains(&number) { it.quick(&[]) } else { it },
            ),
        );
        all.push(if number == 28 {
            solution.quick(&[Gap, Successor, RivalDelete])
        } else {
            solution
        });
    }
    for variant in Variant::all(&course.root.join("solutions/28-capstone/hunt"))? {
        let (name, Expect::Finding(code)) =
            (format!("28-{}", variant.name), variant.expect.clone())
        else {
            continue;
        };
        let source = Source::Crate("solutions/28-capstone", Some(variant));
        all.push(Quarry::new(&name, "28", source, Wanted::Found(code)).only(&[Refuse]));
    }
    Ok(all)
}

/// `None` where no kind of plan shows the bug, or the starter is empty.
fn in_the_starter(exercise: u32) -> Option<Wanted> {
    let code = match exercise {
        9 | 29 => "extra-delete",
        10 => "assert-fails",
        12 | 16 | 17 | 19 | 22 | 30 => "state-differs",
        14 => "entry-lost",
        15 => "transition-moved",
        18 | 20 => "extra-create",
        13 | 21 => return Some(Wanted::Broken),
        _ => return None,
    };
    Some(Wanted::Found(code.to_owned()))
}
