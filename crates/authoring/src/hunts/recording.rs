//! Records the hunts that the lesson shows, by the commands that it gives.

use std::{
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use course::{Course, report};
use host::{
    files::{read, write},
    process::{ProcessGroup, TempFolder},
    tools::OLD_JOB_CONTROLLER,
};
use serde_json::Value;

use super::quarries::{self, LESSON, NIGHTLY};

const OPERATOR: &str = "target/debug/example-hunting";

pub async fn record(course: &Course, recorded: &Path) -> Result<()> {
    // A folder that looks like the course, so that no path of this machine is printed.
    let scratch = TempFolder::new()?;
    let desk = scratch.path();
    std::fs::create_dir_all(desk.join("target/debug"))?;
    for folder in ["examples", "tests"] {
        symlink(course.root.join(folder), desk.join(folder))?;
    }
    symlink(
        quarries::manager(course, &OLD_JOB_CONTROLLER).await?,
        desk.join("kube-controller-manager"),
    )?;
    let hunt = async |name: &str, words: &[&str], code: i32| {
        let mut command = tokio::process::Command::new(std::env::current_exe()?);
        command.arg0("target/debug/workbook").args(["hunt", "--seed=7"]).args(words);
        let output =
            ProcessGroup::new()?.output(command.current_dir(desk).env("COLUMNS", "84")).await?;
        let said = String::from_utf8(output.stdout)?.replace(&*desk.to_string_lossy(), "/…");
        ensure!(
            output.status.code() == Some(code),
            "{said}{}",
            String::from_utf8_lossy(&output.stderr)
        );
        let file = recorded.join(format!("hunt-{name}.txt"));
        anstream::println!("Recorded {}", report::display_path(&file));
        write(&file, said.trim_start())
    };
    // The first finding's plan, with its trace and the reference's.
    let keep = |name: &str| {
        let out = desk.join("hunts").join(name);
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

    symlink(quarries::build(course, LESSON, None).await?, desk.join(OPERATOR))?;
    hunt("nightly", &[NIGHTLY, "--probe", OPERATOR], 1).await?;
    let plan = keep("nightly")?;

    std::fs::remove_file(desk.join(OPERATOR))?;
    symlink(
        quarries::build(course, LESSON, Some(&quarries::the_lessons_fix(course)?)).await?,
        desk.join(OPERATOR),
    )?;
    hunt("replay", &[NIGHTLY, "--probe", OPERATOR, "--plan", &plan.to_string_lossy()], 0).await?;
    hunt("fixed", &[NIGHTLY, "--probe", OPERATOR], 0).await?;

    let job = quarries::built_in(Path::new("./kube-controller-manager"), "job");
    hunt("job", &["tests/hunt/job", "--probe", &job], 1).await?;
    keep("job").map(drop)
}
