//! Records the output that the book's lesson on `workbook hunt` shows, by running the lesson's own
//! commands. A hunt injects faults into a controller. For each bug that it finds, it saves the plan
//! of faults and the trace, which is the record of the run.

use std::{
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use course::{Course, report, sources::Sources};
use host::{
    files::{read, write},
    process::{ProcessGroup, TempFolder},
    tools::OLD_JOB_CONTROLLER,
};
use serde_json::Value;

use super::targets::{self, LESSON, LESSON_SCENARIO};
use crate::programs::build_crate;

/// The path by which the lesson's commands name its example operator.
const OPERATOR: &str = "target/debug/example-hunting";

pub async fn record(course: &Course, recorded: &Path) -> Result<()> {
    // A folder that looks like the course, so that no path of this machine is printed.
    let scratch = TempFolder::new()?;
    let folder = scratch.path();
    std::fs::create_dir_all(folder.join("target/debug"))?;
    for name in ["examples", "tests"] {
        symlink(course.root.join(name), folder.join(name))?;
    }
    symlink(
        targets::controller_manager(course, &OLD_JOB_CONTROLLER).await?,
        folder.join("kube-controller-manager"),
    )?;
    let hunt = async |name: &str, args: &[&str], code: i32| {
        let mut command = tokio::process::Command::new(std::env::current_exe()?);
        command.arg0("target/debug/workbook").args(["hunt", "--seed=7"]).args(args);
        let output =
            ProcessGroup::new()?.output(command.current_dir(folder).env("COLUMNS", "84")).await?;
        let stdout = String::from_utf8(output.stdout)?.replace(&*folder.to_string_lossy(), "/…");
        ensure!(
            output.status.code() == Some(code),
            "{stdout}{}",
            String::from_utf8_lossy(&output.stderr)
        );
        let file = recorded.join(format!("hunt-{name}.txt"));
        anstream::println!("Recorded {}", report::display_path(&file));
        write(&file, stdout.trim_start())
    };
    // Saves the plan and the trace of the first bug found, and the trace of the run with no fault.
    let save_finding = |name: &str| {
        let out = folder.join("hunts").join(name);
        let results: Value = serde_json::from_str(&read(&out.join("hunt.json"))?)?;
        let path =
            |field| results["findings"][0][field].as_str().map(PathBuf::from).context("no finding");
        let (plan, reference) = (path("plan")?, out.join("traces/reference.jsonl"));
        std::fs::copy(&plan, recorded.join(format!("hunt-{name}.toml")))?;
        for (from, label) in [(path("trace")?, "with the fault"), (reference, "with no race")] {
            let mut trace = trace::Trace::open(&from)?;
            // A page of the book shows no logs, and they may name this machine's folders.
            for event in
                trace.events.iter_mut().filter(|it| matches!(it.kind, trace::EventKind::Log { .. }))
            {
                event.kind = trace::EventKind::Note { text: String::new() };
            }
            label.clone_into(&mut trace.header.probe);
            trace.save(&recorded.join(format!("hunt-{name}-{}.jsonl", label.replace(' ', "-"))))?;
        }
        anyhow::Ok(plan)
    };

    let buggy = Sources::read(&course.root.join(LESSON))?;
    symlink(build_crate(course, "hunt-lesson", &buggy).await?, folder.join(OPERATOR))?;
    hunt("nightly", &[LESSON_SCENARIO, "--probe", OPERATOR], 1).await?;
    let plan = save_finding("nightly")?;

    std::fs::remove_file(folder.join(OPERATOR))?;
    let fixed = targets::fixed_lesson(course)?;
    symlink(build_crate(course, "hunt-lesson-fixed", &fixed).await?, folder.join(OPERATOR))?;
    hunt("replay", &[LESSON_SCENARIO, "--probe", OPERATOR, "--plan", &plan.to_string_lossy()], 0)
        .await?;
    hunt("fixed", &[LESSON_SCENARIO, "--probe", OPERATOR], 0).await?;

    let job = targets::built_in_command(Path::new("./kube-controller-manager"), "job");
    hunt("job", &["tests/hunt/job", "--probe", &job], 1).await?;
    save_finding("job").map(drop)
}
