//! The controllers on which `workbook hunt` is tested, and the result that each must have.
//!
//! A hunt runs a controller through a scenario many times, injects faults of several
//! kinds, and reports a finding for each bug that shows.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use course::{
    Course, Exercise,
    sources::{Expect, Sources, Variant},
};
use host::{
    shell_quote,
    tools::{KUBERNETES_SERVER, OLD_JOB_CONTROLLER, Package, Platform},
};
use hunt::{Kind, Scenario};
use lab::Program;

use super::scenarios::scenario_of;
use crate::{
    programs::build_crate,
    test_settings::{HuntResult, TestSettings},
};

/// The operator in the book's lesson on hunting, which has a bug.
pub const LESSON: &str = "examples/hunting";
pub const LESSON_SCENARIO: &str = "examples/hunting/nightly";

const NEEDS_TWO_FAULTS: &str = "drops-second-error";

/// Each planted bug, the finding that it must give, and the kind of fault that it needs.
const KUBEBUILDER_BUGS: &[(&str, &str, Option<Kind>)] = &[
    ("keeps-the-surplus", "edit-differs", None),
    ("remembers-the-name", "recreate-differs", None),
    ("unwatched-child", "child-not-restored", None),
    ("forgets-the-index", "left-behind", None),
    ("token-in-memory", "restart-changes", None),
    ("first-generation", "generation-stale", None),
    ("polls", "hot-loop", None),
    ("needs-a-signature", "panics", None),
    ("trusts-the-cache", "extra-delete", Some(Kind::TimeTravel)),
    (NEEDS_TWO_FAULTS, "state-differs", Some(Kind::Refuse)),
];
const JAVA_BUGS: &[(&str, &str, Option<Kind>)] =
    &[("creates-only", "edit-differs", None), ("generates-names", "extra-create", Some(Kind::Lag))];

enum Controller {
    Crate(Sources),
    ShellCommand(String),
    /// One controller of the kube-controller-manager in `package`.
    BuiltIn {
        package: Package,
        name: &'static str,
    },
}

pub struct Target {
    pub name: String,
    /// The scenario's folder, from the course's root.
    scenario: PathBuf,
    controller: Controller,
    /// The kinds of fault to try. If it is empty, the scenario's `hunt.toml` decides.
    pub kinds: Vec<Kind>,
    pub max_faults: u8,
    pub expected: HuntResult,
    /// `Some` if this target belongs to `--quick`, with the `kinds` to use then.
    pub quick_kinds: Option<Vec<Kind>>,
}

impl Target {
    fn new(
        name: &str,
        scenario: impl Into<PathBuf>,
        controller: Controller,
        expected: HuntResult,
    ) -> Self {
        let (name, scenario, kinds) = (name.to_owned(), scenario.into(), Vec::new());
        Self { name, scenario, controller, kinds, max_faults: 1, expected, quick_kinds: None }
    }

    pub async fn scenario(&self, course: &Course) -> Result<Scenario> {
        match course.exercises.iter().find(|it| self.scenario.starts_with(it.path())) {
            Some(exercise) => scenario_of(course, exercise).await,
            None => Scenario::open(&course.root.join(&self.scenario), &course.tools()?).await,
        }
    }

    fn quick(self, kinds: &[Kind]) -> Self {
        Self { quick_kinds: Some(kinds.into()), ..self }
    }

    pub async fn program(&self, course: &Course) -> Result<Program> {
        Ok(match &self.controller {
            Controller::Crate(sources) => {
                Program::Binary(build_crate(course, &format!("hunt-{}", self.name), sources).await?)
            }
            Controller::ShellCommand(command) => Program::Shell(command.clone()),
            Controller::BuiltIn { package, name } => {
                Program::Shell(built_in_command(&controller_manager(course, package).await?, name))
            }
        })
    }
}

pub async fn controller_manager(course: &Course, package: &Package) -> Result<PathBuf> {
    let tools = course.tools()?;
    tools.fetch(&[*package]).await?;
    Ok(tools.folder(package).join("kube-controller-manager"))
}

pub fn built_in_command(controller_manager: &Path, controller: &str) -> String {
    let flags = "--kubeconfig \"$KUBECONFIG\" --leader-elect=false --secure-port=0";
    format!("{} {flags} --controllers={controller}", shell_quote(controller_manager))
}

/// The lesson's operator, with the patch that fixes its bug.
pub fn fixed_lesson(course: &Course) -> Result<Sources> {
    let folder = course.root.join(LESSON);
    let fix = Variant::all(&folder)?.pop().context("the lesson's operator has no fix")?;
    fix.apply(&Sources::read(&folder)?)
}

pub fn all(course: &Course) -> Result<Vec<Target>> {
    use HuntResult::{NoFinding, NoFindingExcept};
    let finding = |code: &str| HuntResult::Finding(code.to_owned());
    let target = |name: &str, scenario: &str, controller, expected| {
        Target::new(name, scenario, controller, expected)
    };

    let buggy = Controller::Crate(Sources::read(&course.root.join(LESSON))?);
    let fixed = Controller::Crate(fixed_lesson(course)?);
    let mut all = vec![
        target("lesson", LESSON_SCENARIO, buggy, finding("extra-create")).quick(&[Kind::Kill]),
        target("lesson-fixed", LESSON_SCENARIO, fixed, NoFinding).quick(&[]),
    ];

    if Platform::CURRENT == Platform::LinuxX86 {
        let old = Controller::BuiltIn { package: OLD_JOB_CONTROLLER, name: "job" };
        let current = |name, expected| {
            let controller = Controller::BuiltIn { package: KUBERNETES_SERVER, name };
            target(name, &format!("tests/hunt/{name}"), controller, expected)
        };
        all.extend([
            target("job-1.32", "tests/hunt/job", old, finding("extra-create")).quick(&[Kind::Lag]),
            current("job", NoFinding).quick(&[Kind::Lag]),
            current("replicaset", NoFinding),
            current("statefulset", NoFinding),
            // In a rollout, this controller drops the error from scaling down the old ReplicaSet.
            current("deployment", NoFindingExcept("refuse-step1-update-replicasets-".into())),
        ]);
    }

    // `scripts/test-hunt.sh` makes each of these with and without the line that prevents its bug.
    let operators = course.target_dir().join("hunt-operators");
    let kopf = shell_quote(course.target_dir().join("python/bin/kopf"));
    for (suffix, file, is_correct) in [("-unguarded", "unguarded", false), ("", "guarded", true)] {
        let operator = |library: &str, command, code| {
            let expected = if is_correct { NoFinding } else { finding(code) };
            let (name, scenario) =
                (format!("{library}{suffix}"), format!("tests/hunt/{library}/scenario"));
            target(&name, &scenario, Controller::ShellCommand(command), expected)
        };
        let script = shell_quote(operators.join(file).with_extension("py"));
        // With no POD_ID, kopf asks the resolver for the name of this machine.
        let python = format!("POD_ID=lab {kopf} run --standalone -n \"$NAMESPACE\" {script}");
        all.push(operator("kopf", python, "extra-create").quick(&[Kind::Kill]));
        let go = shell_quote(operators.join(file));
        all.push(operator("client-go", go, "extra-delete").quick(&[Kind::TimeTravel]));
    }

    all.extend(operators_with_samples(&operators));

    for exercise in course.exercises.iter().filter(|it| course.has_scenario(it)) {
        all.extend(targets_of(course, exercise)?);
    }
    Ok(all)
}

/// The operators that `scripts/build-hunt-operators.sh` builds in `folder`. Each is correct, unless
/// the variable `BUG` names a bug that is planted in it.
fn operators_with_samples(folder: &Path) -> Vec<Target> {
    let [notices, tickets] = ["notices", "tickets"].map(|name| folder.join(name));
    let manager = format!("{} --leader-elect", shell_quote(notices.join("bin/manager")));
    let classes = format!("{0}/target/classes:{0}/target/dependency/*", tickets.display());
    let java = format!(
        "java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -cp {} example.lab.Tickets",
        shell_quote(classes)
    );
    let mut targets = Vec::new();
    for (name, project, command, bugs) in
        [("kubebuilder", &notices, manager, KUBEBUILDER_BUGS), ("java", &tickets, java, JAVA_BUGS)]
    {
        for &(bug, code, kind) in bugs {
            let controller = Controller::ShellCommand(format!("BUG={bug} {command}"));
            let target = Target::new(
                &format!("{name}-{bug}"),
                project,
                controller,
                HuntResult::Finding(code.into()),
            );
            targets.push(Target {
                kinds: Vec::from_iter(kind),
                max_faults: u8::from(kind.is_some()) + u8::from(bug == NEEDS_TWO_FAULTS),
                ..target
            });
        }
        let correct = |name: &str, bug: &str| {
            Target::new(
                name,
                project,
                Controller::ShellCommand(format!("BUG={bug} {command}")),
                HuntResult::NoFinding,
            )
        };
        targets.push(correct(&format!("{name}-correct"), ""));
        if bugs.iter().any(|(bug, ..)| *bug == NEEDS_TWO_FAULTS) {
            targets.push(correct(&format!("{name}-one-fault-is-not-enough"), NEEDS_TWO_FAULTS));
            targets.push(Target {
                kinds: vec![Kind::Refuse],
                max_faults: 2,
                ..correct(&format!("{name}-correct-pairs"), "")
            });
        }
    }
    targets
}

/// An exercise's starter (the code that a learner begins with), its solution, and the patches to
/// that solution in `hunt/variants`.
fn targets_of(course: &Course, exercise: &Exercise) -> Result<Vec<Target>> {
    let settings = TestSettings::of(course, exercise)?.hunt;
    let target = |label: &str, sources, expected| {
        let name = format!("{}-{label}", exercise.number);
        Target {
            quick_kinds: settings.quick.get(label).cloned(),
            ..Target::new(&name, exercise.path(), Controller::Crate(sources), expected)
        }
    };
    let mut targets = Vec::new();
    if let Some(expected) = settings.starter.clone() {
        targets.push(target("starter", Sources::read(&course.starter(exercise))?, expected));
    }
    let folder = course.solution(exercise)?;
    let solution = Sources::read(&folder)?;
    targets.push(target("solution", solution.clone(), HuntResult::NoFinding));
    let patches = folder.join("hunt");
    for variant in if patches.exists() { Variant::all(&patches)? } else { Vec::new() } {
        let Expect::Finding(code) = &variant.expect else {
            bail!("the hunt variant {} names no finding", variant.name);
        };
        let expected = HuntResult::Finding(code.clone());
        let patched = target(&variant.name, variant.apply(&solution)?, expected);
        targets.push(Target { kinds: settings.variant_kinds.clone(), ..patched });
    }
    Ok(targets)
}
