//! `submit`: packs a student's work, once it builds as the grader will build it.

use std::path::Path;

use anstream::{print, println};
use anyhow::{Result, bail, ensure};
use course::{Course, Exit, deals::REPORT, notes, report, sources::Sources};
use editions::Tree;
use trace::terminal::{GREEN, RED};

use crate::{
    compiler::Compiler,
    packing::write_zip,
    sandbox::{Sandbox, Wanted},
};

pub async fn submit(course: &Course, out: &Path, anyway: bool) -> Result<Exit> {
    // By the grader's own reading, so that what is built here is what will be built there.
    let names: Vec<&str> = course.exercises.iter().map(|it| it.name.as_str()).collect();
    let submission =
        submissions::read_one(&course.root.join("exercises"), &names)?.attempts.remove(0);
    if let Some(problem) = submission.problem {
        bail!("the grader would refuse this: exercises/{problem}");
    }

    let compiler = Compiler::new(course, Sandbox::new(course, &Wanted::Nothing).await?);
    let (mut files, mut all_build) = (Tree::default(), true);
    for exercise in &course.exercises {
        let Some(work) = submission.work.get(&exercise.name) else { continue };
        let mut starter = Sources::read(&course.starter(exercise))?.0;
        let manifest = starter.remove("Cargo.toml");
        let own_manifest = work.manifest.as_ref().filter(|_| work.manifest != manifest);
        let marked = notes::mark(course, exercise);
        let unanswered = marked.as_ref().map_or(0, |marked| marked.empty.len());
        if work.sources == starter && unanswered == 3 && marked.is_ok_and(|it| it.unread.is_none())
        {
            continue;
        }
        let (number, answered) = (exercise.number, 3 - unanswered);
        match compiler.build(exercise, &work.sources).await? {
            Ok(_) => println!(
                "{number:>3} {GREEN}builds{GREEN:#}, with {answered} of 3 questions answered"
            ),
            Err(message) => {
                all_build = false;
                println!("{number:>3} {RED}does not build{RED:#} as the grader will build it:\n");
                message.lines().take(30).for_each(|line| println!("    {line}"));
                if own_manifest.is_some() {
                    let why = "You have changed its Cargo.toml. The grader uses the one that it shipped with.";
                    print!("\n{}\n", report::paragraph(why, report::width()));
                }
            }
        }
        let others = [
            ("notes.md", work.notes.as_ref()),
            ("Cargo.toml", own_manifest),
            (REPORT, work.report.as_ref()),
        ];
        let others = others.into_iter().filter_map(|(path, text)| Some((path, text?)));
        for (path, text) in
            work.sources.iter().map(|(path, text)| (path.as_str(), text)).chain(others)
        {
            files.set_text(format!("{}/{path}", exercise.path()), text);
        }
    }
    ensure!(!files.0.is_empty(), "there is nothing to hand in: every exercise is as it shipped.");
    if !all_build && !anyway {
        println!(
            "\nNothing was packed. Mend that, or pack it as it is with `make submit ANYWAY=1`."
        );
        return Ok(Exit::Fail);
    }
    write_zip(out, &files)?;
    println!("\nHand in {}", report::shown(out));
    Ok(Exit::Pass)
}
