//! `submit`: packs a student's work, once it builds as the grader will build it.

use std::path::Path;

use anstream::{print, println};
use anyhow::{Result, bail, ensure};
use course::{Course, Exit, deals::REPORT, notes, report, sources::Sources, starter_edits};
use editions::{Packed, Tree};
use host::files::{entries, file_name};
use submissions::{Stray, is_a_program};
use trace::terminal::{GREEN, RED};

use crate::{
    compiler::Compiler,
    packing::{ensure_replaceable, write_zip},
    sandbox::{Sandbox, Wanted},
};

const LARGEST_PROGRAM: u64 = 1 << 20;

pub async fn submit(course: &Course, out: &Path, anyway: bool) -> Result<Exit> {
    ensure_replaceable(out)?;
    let say = |words: &str| print!("{}", report::paragraph(words, report::width()));
    // By the grader's own reading, so that what is built here is what will be built there.
    let names: Vec<&str> = course.exercises.iter().map(|it| it.name.as_str()).collect();
    let submission =
        submissions::read_one(&course.root.join("exercises"), &names)?.attempts.remove(0);
    if let Some(problem) = submission.problem {
        bail!("the grader would refuse this: exercises/{problem}");
    }

    let compiler = Compiler::new(course, Sandbox::new(course, &Wanted::Nothing).await?);
    let (mut files, mut is_ready) = (Tree::default(), true);
    for exercise in &course.exercises {
        let Some(work) = submission.work.get(&exercise.name) else { continue };
        let mut starter = Sources::read(&course.starter(exercise))?.0;
        let manifest = starter.remove("Cargo.toml");
        let own_manifest = work.manifest.as_ref().filter(|_| work.manifest != manifest);
        let marked = notes::mark(course, exercise);
        let unanswered = marked.as_ref().map_or(0, |marked| marked.empty.len());
        let misplaced = starter_edits::warnings(course, exercise);
        let unread = match marked {
            Ok(marked) => marked.unread.map(|words| {
                format!(
                    "\"{}\" is in its notes, and counts as no answer.",
                    trace::text::clip(&words, 60)
                )
            }),
            Err(error) => Some(format!("Its notes cannot be read: {error:#}.")),
        };
        if work.sources == starter && unanswered == 3 && unread.is_none() && misplaced.is_empty() {
            continue;
        }
        let (number, answered) = (exercise.number, 3 - unanswered);
        match compiler.build(exercise, &work.sources).await? {
            Ok(_) => println!(
                "{number:>3} {GREEN}builds{GREEN:#}, with {answered} of 3 questions answered"
            ),
            Err(message) => {
                is_ready = false;
                println!("{number:>3} {RED}does not build{RED:#} as the grader will build it:\n");
                message.lines().take(30).for_each(|line| println!("    {line}"));
                if own_manifest.is_some() {
                    let why = "You have changed its Cargo.toml. The grader uses the one that it shipped with.";
                    print!("\n{}\n", report::paragraph(why, report::width()));
                }
            }
        }
        unread.iter().chain(&misplaced).for_each(|words| say(words));
        is_ready &= misplaced.is_empty();
        // The grader has the starter as it shipped, so it can tell for certain which copy was edited.
        let shipped = starter.keys().map(String::as_str).chain(["notes.md"]);
        for path in shipped.map(|path| format!("{}/.starter/{path}", exercise.path())) {
            files.0.extend(Packed::at(&course.root.join(&path))?.map(|file| (path, file)));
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
    for path in other_files(course, &submission.strays)? {
        let file = course.root.join(&path);
        if is_a_program(&path)
            && file.metadata().is_ok_and(|it| it.is_file() && it.len() <= LARGEST_PROGRAM)
        {
            say(&format!(
                "{path} is packed for your instructor to look at. The grader runs only the Rust in each exercise's src."
            ));
            files.0.extend(Packed::at(&file)?.map(|file| (path, file)));
        } else {
            say(&format!("{path} is left out."));
        }
    }
    for folder in folders_of_programs(course)? {
        say(&format!(
            "The folder {folder} is left out. To hand in a program from it, move that into its exercise's folder."
        ));
    }
    ensure!(!files.0.is_empty(), "there is nothing to hand in: every exercise is as it shipped.");
    if !is_ready && !anyway {
        println!(
            "\nNothing was packed. Mend that, or pack it as it is with `make submit ANYWAY=1`."
        );
        return Ok(Exit::Fail);
    }
    write_zip(out, &files)?;
    println!("\nHand in {}", report::shown(out));
    Ok(Exit::Pass)
}

/// The student's own files that the grader will not build: any among the exercises, and programs at
/// the top of the course. The paths are from there.
fn other_files(course: &Course, strays: &[Stray]) -> Result<Vec<String>> {
    let is_shipped = |stray: &&Stray| {
        stray.is_in_starter()
            || stray.path.get(1).is_some_and(|it| ["exercise.toml", "scenario"].contains(&&**it))
    };
    let among_exercises = strays
        .iter()
        .filter(|it| !is_shipped(it))
        .map(|it| format!("exercises/{}", it.path.join("/")));
    let at_the_top = entries(&course.root)?.into_iter().map(|path| file_name(&path));
    let at_the_top = at_the_top.filter(|name| is_a_program(name) && !name.starts_with('.'));
    Ok(among_exercises.chain(at_the_top).collect())
}

/// The student's own folders at the top of the course that have source code in them.
fn folders_of_programs(course: &Course) -> Result<Vec<String>> {
    let shipped = course::shipped::parts(&course.root)?;
    let is_theirs = |name: &str| {
        !name.starts_with('.') && name != "book" && shipped.iter().all(|part| part.path != name)
    };
    let has_program = |folder: &Path| {
        entries(folder).is_ok_and(|files| files.iter().any(|it| is_a_program(&file_name(it))))
    };
    let folders = entries(&course.root)?.into_iter().filter(|it| is_theirs(&file_name(it)));
    Ok(folders
        .filter(|it| has_program(it) || has_program(&it.join("src")))
        .map(|it| file_name(&it))
        .collect())
}
