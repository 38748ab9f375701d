//! The front end of `workbook hunt`, which injects faults into a controller to find its bugs.
//!
//! The scenario and the controller (the *probe*) are either the user's own or
//! those of an exercise in the course. This module works out which, calls the `hunt` crate, and
//! prints the results. A *plan* is the list of faults for one run, and can be saved and replayed.

mod output;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use cluster::Backend;
use course::{Course, Exercise, ExerciseConfig, Exit, Probe, random_seed, report};
use host::{
    files::{file_name, replace},
    shell_quote,
    tools::{HAS_EMBEDDED_CLUSTER, Tools},
};
use hunt::{Chapter, Options, Plan, Report, Scenario, Topic};
use lab::Program;
use tokio::signal::unix::{SignalKind, signal};
use trace::Verdict;

use crate::{bundled::FILES, cli::HuntArgs};

/// An exercise, with the course that it is in.
#[derive(Clone, Copy)]
struct InCourse<'a> {
    course: &'a Course,
    exercise: &'a Exercise,
}

/// `course` may be an error, which matters only if the arguments name an exercise.
pub async fn hunt(course: Result<&Course>, args: &HuntArgs) -> Result<Exit> {
    let exercise = named_exercise(course.as_ref().copied(), args);
    let (name, parent) = match exercise {
        Ok(Some(InCourse { course, exercise })) => {
            (exercise.name.clone(), course.state_dir().join("hunts"))
        }
        _ => {
            let folder = Path::new(&args.scenario);
            (file_name(&folder.canonicalize().unwrap_or(folder.into())), "hunts".into())
        }
    };
    // Replaying a saved plan must not overwrite the results of the hunt that saved it.
    let default_out = parent.join(&name).join(if args.plan.is_some() { "replay" } else { "" });
    let out = args.out.clone().unwrap_or(default_out);
    // A mistyped name creates no output folder. If one exists, the error is saved there, so that
    // nobody takes its old results for new ones.
    let exercise = if out.exists() { exercise } else { Ok(exercise?) };

    let mut results = Report::open(&name, &out, args.seed.unwrap_or_else(random_seed))?;
    let hunted = async { run(course.as_ref().ok().copied(), exercise?, args, &mut results).await };
    if let Err(error) = hunted.await {
        results.record_error(&error).unwrap_or_else(|unsaved| report::print_error(&unsaved));
        return Err(error);
    }
    match args.json {
        true => println!("{}", results.json()?),
        false => anstream::print!("\n{}", output::format_report(&results, report::width())),
    }
    Ok(match results.verdict {
        Verdict::Pass => Exit::Pass,
        Verdict::Fail => Exit::Fail,
        Verdict::Inconclusive => Exit::Inconclusive,
    })
}

async fn run(
    course: Option<&Course>,
    exercise: Option<InCourse<'_>>,
    args: &HuntArgs,
    results: &mut Report,
) -> Result<()> {
    // A plan that cannot be read is reported before anything is built.
    args.plan.as_deref().map(Plan::open).transpose()?;
    let tools = course.map_or_else(tools_with_no_course, Course::tools)?;
    let scenario = match exercise {
        Some(InCourse { course, exercise }) => authoring::scenario_of(course, exercise).await?,
        None => Scenario::open(Path::new(&args.scenario), &tools).await?,
    };
    let probe = Probe::from_options(args.probe.as_deref(), args.solution);
    let program = match (exercise, &args.probe) {
        (_, Some(command)) => Program::Shell(command.clone()),
        (Some(InCourse { course, exercise }), _) => {
            let built = probe.build(course, exercise).await?;
            built.warnings.iter().for_each(|it| eprintln!("{}\n", it.output.join("\n")));
            built.program.map_err(|errors| anyhow!("it does not compile.\n{errors}"))?
        }
        _ => {
            return Err(anyhow!(
                "which controller? Add --probe 'COMMAND', or for make, PROBE='COMMAND'."
            ));
        }
    };

    let clock_library = match (course, &program) {
        (Some(course), Program::Binary(_)) => course::builds::clock_library(course).await?,
        _ => None,
    };
    let options = Options {
        program: &program,
        label: probe.label(),
        tools: &tools,
        clock_library: clock_library.as_deref(),
        backend: args.on.cluster.unwrap_or(if HAS_EMBEDDED_CLUSTER {
            Backend::Embedded
        } else {
            Backend::Kind
        }),
        kinds: &args.kinds,
        max_faults: args.faults,
        plan: args.plan.as_deref(),
        budget: args.budget,
        jobs: args.jobs.map(usize::from),
        shard: args.shard,
        seed: results.seed,
        is_silent: false,
        replay: &|plan, redact| replay_command(args, plan, redact),
        chapter: &|topic| chapter_about(topic, course),
    };
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let told_to_stop = async {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    };
    hunt::hunt(&scenario, &options, results, told_to_stop).await
}

/// The exercise that the argument names: by its number or slug, its folder, or its scenario folder.
/// `None` for any other folder.
fn named_exercise<'a>(
    course: Result<&'a Course, &anyhow::Error>,
    args: &HuntArgs,
) -> Result<Option<InCourse<'a>>> {
    let (name, folder) = (&args.scenario, Path::new(&args.scenario).canonicalize());
    if let Ok(folder) = folder {
        let owns = |course: &Course, it: &Exercise| {
            let own = course.root.join(it.path()).canonicalize();
            own.is_ok_and(|own| folder == own || folder == own.join("scenario"))
        };
        let named = course.ok().and_then(|course| {
            Some(InCourse {
                course,
                exercise: course.exercises.iter().find(|it| owns(course, it))?,
            })
        });
        ensure!(
            named.is_some() || !args.solution,
            "only an exercise has a solution, and {name} is not an exercise"
        );
        return Ok(named);
    }
    let missing = || format!("there is no folder {}", shell_quote(name));
    let course = course.map_err(|error| anyhow!("{}: {error:#}", missing()))?;
    let is_a_number = name.trim().trim_start_matches("N=").parse::<u32>().is_ok();
    match course.exercise(name) {
        Err(_) if !is_a_number => Err(anyhow!("{}, and no exercise of that name", missing())),
        exercise => Ok(Some(InCourse { course, exercise: exercise? })),
    }
}

/// Without micromamba, tools are downloaded by `crates/fetch`, which is built from source. Outside a
/// course that source is missing, so this writes the bundled copy into the tool cache.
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

/// The chapter whose exercise has this topic, in the course that is bundled with this program. Its
/// address is in the user's copy of the `course`: the built page, or else its source.
fn chapter_about(topic: Topic, course: Option<&Course>) -> Option<Chapter> {
    let (name, config) = FILES.iter().find_map(|file| {
        let name = file.path.strip_prefix("exercises/")?.strip_suffix("/exercise.toml")?;
        let config: ExerciseConfig = toml::from_slice(file.bytes).ok()?;
        (config.hunt_topic == Some(topic)).then_some((name, config))
    })?;
    let (page, source) = (format!("book/{name}.html"), format!("src/{name}.md"));
    let text = String::from_utf8_lossy(FILES.iter().find(|it| it.path == source)?.bytes)
        .replace('\n', " ");
    let (claim, _) = text.split_once("## Claim")?.1.split_once("After this chapter")?;
    let mut files = course.into_iter().flat_map(|it| [it.root.join(&page), it.root.join(&source)]);
    Some(Chapter {
        number: name.split('-').next()?.parse().ok()?,
        title: config.title,
        url: files.find(|it| it.exists()).map(|it| report::url_of(&it)),
        claim: claim.trim().replace(['`', '*'], ""),
    })
}

/// The command that runs one saved plan of faults again. It names this program as the user did.
fn replay_command(args: &HuntArgs, plan: &Path, redact: &dyn Fn(&str) -> String) -> String {
    let workbook = shell_quote(std::env::args_os().next().unwrap_or("workbook".into()));
    let mut line = format!("{workbook} hunt {}", shell_quote(&args.scenario));
    line.extend(args.solution.then_some(" --solution"));
    line.extend(args.probe.as_ref().map(|it| format!(" --probe {}", shell_quote(redact(it)))));
    line.extend(args.jobs.map(|it| format!(" --jobs {it}")));
    line.extend(args.on.cluster.map(|it| format!(" --cluster {it}")));
    format!("{line} --plan {}", report::display_path(plan))
}
