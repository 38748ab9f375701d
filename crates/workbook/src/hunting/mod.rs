//! `hunt`: in a scenario and a command of the user's, or in an exercise.

mod words;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use cluster::Backend;
use course::{Course, Exercise, Exit, Probe, contents, random_seed, report};
use host::{
    files::{file_name, replace},
    linux::HAS_EMBEDDED_CLUSTER,
    shell_quote,
    tools::Tools,
};
use hunt::{Options, Plan, Report, Scenario};
use lab::Program;
use tokio::signal::unix::{SignalKind, signal};
use trace::Verdict;

use crate::{carried::FILES, cli::Hunt};

/// `course` is needed only for an exercise.
pub async fn hunt(course: Result<&Course>, asked: &Hunt) -> Result<Exit> {
    let exercise = exercise_in(course.as_ref().copied(), asked);
    let (name, parent) = match exercise {
        Ok(Some((course, exercise))) => (exercise.name.clone(), course.state_dir().join("hunts")),
        _ => {
            let folder = Path::new(&asked.scenario);
            (file_name(&folder.canonicalize().unwrap_or(folder.into())), "hunts".into())
        }
    };
    // A replay should not take the place of the hunt that it comes from.
    let usual = parent.join(&name).join(if asked.plan.is_some() { "replay" } else { "" });
    let out = asked.out.clone().unwrap_or(usual);
    // A mistyped scenario gets no folder, but must not leave an earlier verdict standing in one.
    let exercise = if out.exists() { exercise } else { Ok(exercise?) };

    let mut found = Report::open(&name, &out, asked.seed.unwrap_or_else(random_seed))?;
    let hunted =
        async { search(course.as_ref().ok().copied(), exercise?, asked, &mut found).await };
    if let Err(error) = hunted.await {
        found.record_error(&error).unwrap_or_else(|unsaved| report::print_error(&unsaved));
        return Err(error);
    }
    match asked.json {
        true => println!("{}", found.json()?),
        false => anstream::print!("\n{}", words::of(&found, report::width())),
    }
    Ok(match found.verdict {
        Verdict::Pass => Exit::Pass,
        Verdict::Fail => Exit::Fail,
        Verdict::Inconclusive => Exit::Inconclusive,
    })
}

async fn search(
    course: Option<&Course>,
    exercise: Option<(&Course, &Exercise)>,
    asked: &Hunt,
    found: &mut Report,
) -> Result<()> {
    let plan = asked.plan.as_deref().map(Plan::open).transpose()?;
    let tools = course.map_or_else(tools_with_no_course, Course::tools)?;
    let scenario = match exercise {
        Some((course, exercise)) => authoring::scenario_of(course, exercise)?,
        None => Scenario::open(Path::new(&asked.scenario))?,
    };
    let probe = Probe::from_options(asked.probe.as_deref(), asked.solution);
    let program = match (exercise, &asked.probe) {
        (_, Some(command)) => Program::Shell(command.clone()),
        (Some((course, exercise)), _) => {
            let built = probe.build(course, exercise).await?;
            built.warnings.iter().for_each(|it| eprintln!("{}\n", it.output.join("\n")));
            built.program.map_err(|said| anyhow!("it does not compile.\n{said}"))?
        }
        _ => {
            return Err(anyhow!(
                "which controller? Add --probe 'COMMAND', or for make, PROBE='COMMAND'."
            ));
        }
    };

    let options = Options {
        program: &program,
        label: probe.label(),
        tools: &tools,
        backend: asked.on.cluster.unwrap_or(if HAS_EMBEDDED_CLUSTER {
            Backend::Embedded
        } else {
            Backend::Kind
        }),
        kinds: &asked.kinds,
        plan,
        budget: asked.budget,
        jobs: asked.jobs.map(usize::from),
        shard: asked.shard,
        seed: found.seed,
        is_silent: false,
        replay: &|plan, redact| replay(asked, plan, redact),
        chapter: &chapter_title,
    };
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let told_to_stop = async {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    };
    hunt::hunt(&scenario, &options, found, told_to_stop).await
}

/// The exercise that is named, or whose folder or scenario is. `None` for any other folder.
fn exercise_in<'a>(
    course: Result<&'a Course, &anyhow::Error>,
    asked: &Hunt,
) -> Result<Option<(&'a Course, &'a Exercise)>> {
    let (name, folder) = (&asked.scenario, Path::new(&asked.scenario).canonicalize());
    if let Ok(folder) = folder {
        let owns = |course: &Course, it: &Exercise| {
            let own = course.root.join(it.path()).canonicalize();
            own.is_ok_and(|own| folder == own || folder == own.join("scenario"))
        };
        let found = course.ok().and_then(|course| {
            Some((course, course.exercises.iter().find(|it| owns(course, it))?))
        });
        ensure!(
            found.is_some() || !asked.solution,
            "only an exercise has a solution, and {name} is none"
        );
        return Ok(found);
    }
    let missing = || format!("there is no folder {}", shell_quote(name));
    let course = course.map_err(|error| anyhow!("{}: {error:#}", missing()))?;
    let is_a_number = name.trim().trim_start_matches("N=").parse::<u32>().is_ok();
    match course.exercise(name) {
        Err(_) if !is_a_number => Err(anyhow!("{}, and no exercise of that name", missing())),
        exercise => Ok(Some((course, exercise?))),
    }
}

/// Where there is no micromamba the tools are fetched by a program of ours, whose source a course
/// would have. Here it goes into the cache.
fn tools_with_no_course() -> Result<Tools> {
    let root: PathBuf = Tools::of_course(Path::new(""), Path::new(""))?.cache().join("fetcher");
    for file in FILES.iter().filter(|it| it.path.starts_with("crates/fetch/")) {
        let path = root.join(file.path);
        if std::fs::read(&path).ok().as_deref() != Some(file.bytes) {
            // A cache that cannot be written may well have all the tools already.
            let _ = replace(&path, file.bytes);
        }
    }
    Tools::of_course(&root, &root.join("target"))
}

fn chapter_title(number: u32) -> Option<String> {
    let summary = FILES.iter().find(|it| it.path == "src/SUMMARY.md")?;
    let pages = contents::parse(&String::from_utf8_lossy(summary.bytes));
    let page = pages.into_iter().find(|it| it.name.starts_with(&format!("{number:02}-")))?;
    Some(page.title.trim_start_matches(&format!("{number}. ")).to_owned())
}

/// It names this program as the user did, so that it can be pasted.
fn replay(asked: &Hunt, plan: &Path, redact: &dyn Fn(&str) -> String) -> String {
    let workbook = shell_quote(std::env::args_os().next().unwrap_or_default());
    let mut line = format!("{workbook} hunt {}", shell_quote(&asked.scenario));
    line.extend(asked.solution.then_some(" --solution"));
    line.extend(asked.probe.as_ref().map(|it| format!(" --probe {}", shell_quote(redact(it)))));
    line.extend(asked.jobs.map(|it| format!(" --jobs {it}")));
    line.extend(asked.on.cluster.map(|it| format!(" --cluster {it}")));
    format!("{line} --plan {}", report::display_path(plan))
}
