//! Tests `workbook handout`, which writes a copy of the course for students without the solutions.
//! A sealed handout also lacks the hints and explanations, until `workbook unseal` adds them.
//!
//! `make test-pages` makes handouts with the real mdBook. Here `render` replaces it.

use std::{fs, os::unix::fs::symlink, path::Path};

use anyhow::Result;
use course::Course;
use editions::{Edition, FileTree, make_edition};
use host::files::{read, remove_folder, write};

use crate::{
    course_files::section,
    small_course::target,
    test_env::{TestEnv, root, run},
};

const EXERCISE_9: &str = "09-empty-is-not-absent";

fn full_course() -> FileTree {
    FileTree::with_original_exercises(&root()).unwrap()
}

/// Like mdBook, this empties `book` before it writes there.
async fn render(course: &Path) -> Result<()> {
    remove_folder(&course.join("book"))?;
    write(&course.join("book/index.html"), &read(&course.join(format!("src/{EXERCISE_9}.md")))?)
}

fn words(text: &str) -> Vec<String> {
    let words = text.split(|letter: char| !letter.is_alphanumeric()).filter(|it| !it.is_empty());
    words.map(str::to_lowercase).collect()
}

#[test]
fn a_sealed_handout_has_no_prose_that_explains_an_answer_and_no_later_hint() {
    let (full, course) = (full_course(), Course::open(&root()).unwrap());
    let sealed = make_edition(full.clone(), Edition::Sealed, &[].into()).unwrap();
    for exercise in &course.exercises {
        let paths =
            [format!("src/{}.md", exercise.name), format!("{}/exercise.toml", exercise.path())];
        let kept = words(&paths.each_ref().map(|it| sealed.text(it).unwrap()).concat()).join(" ");
        let has = |text: &str| kept.contains(&words(text).join(" "));

        let [first, second, third] = &exercise.config.hints;
        assert!(has(first) && !has(second) && !has(third), "the hints of {}", exercise.name);
        for choice in &exercise.config.prediction.as_ref().unwrap().choices {
            assert!(has(&choice.text) && !has(&choice.explanation), "{}", choice.text);
        }
        assert!(!sealed.text(&paths[1]).unwrap().contains("right = "), "{}", exercise.name);
        let chapter = full.text(&paths[0]).unwrap();
        for heading in ["Expect", "Solution", "Wrong turns", "In the wild"] {
            let section = section(&chapter, heading);
            let is_prose = |block: &&str| !block.starts_with(['<', '`']) && words(block).len() > 5;
            for paragraph in section.trim().split("\n\n").filter(is_prose) {
                assert!(!has(paragraph), "{} still says: {paragraph}", paths[0]);
            }
        }
        assert!(kept.contains("dev part timeline"), "{} has lost its runs", paths[0]);
    }
    assert!(make_edition(sealed.clone(), Edition::Sealed, &[].into()).unwrap().0 == sealed.0);
}

#[tokio::test]
async fn unsealing_brings_back_the_hints_and_keeps_the_instructors_own_files() {
    let env = TestEnv::new();
    let (home, handout, student) = (env.path("course"), env.path("handout"), env.path("student"));
    full_course().write_into(&home).unwrap();
    write(&home.join("book/mine.html"), "mine").unwrap();
    let course = Course::open(&home).unwrap();
    classroom::handout(&course, &env.path("open"), false, render).await.unwrap();
    assert!(home.join("book/mine.html").exists() && env.path("open/book/index.html").exists());
    classroom::handout(&course, &handout, true, render).await.unwrap();

    run(env.command("cp", &["-r"]).arg(&handout).arg(&student)).assert_exit(0, &[]);
    let as_student = |args: &[&str]| run(env.workbook(args).current_dir(&student));
    for _ in 0..3 {
        let outcome = as_student(&["hint", "9"]);
        outcome
            .assert_exit(0, &["Hint 1 of 3", "sealed until the exercise is due", "`make update`"]);
        assert!(
            !outcome.stdout.contains("Hint 2") && !outcome.stdout.contains("again"),
            "{outcome:?}"
        );
    }

    let own = ["README.md", "book/syllabus.pdf", "crates/notes.txt", "src/welcome.md"];
    own.iter().for_each(|path| write(&handout.join(path), "Our\n\nclass\n").unwrap());
    let unseal =
        async |due: &str| classroom::unseal(&course, &handout, &[due.into()], render).await;
    // Unsealing has to change the first of these, and would remove the second.
    for path in [format!("src/{EXERCISE_9}.md"), "solutions/10-every-cache-you-read/mine.md".into()]
    {
        write(&handout.join(&path), "mine").unwrap();
        let error = unseal("9").await.err().unwrap().to_string();
        assert!(error.contains(&path) && error.contains("Nothing was changed"), "{error}");
        assert_eq!(read(&handout.join(&path)).unwrap(), "mine");
        assert!(!handout.join("solutions").join(EXERCISE_9).exists());
        fs::remove_file(handout.join(&path)).unwrap();
    }
    for due in ["9", "I"] {
        unseal(due).await.unwrap();
        for path in own {
            assert_eq!(read(&handout.join(path)).unwrap(), "Our\n\nclass\n", "{path}");
        }
    }
    let chapter = read(&home.join(format!("src/{EXERCISE_9}.md"))).unwrap();
    assert_eq!(read(&handout.join("book/index.html")).unwrap(), chapter);

    as_student(&["update", "--from", handout.to_str().unwrap()]).assert_exit(0, &[]);
    as_student(&["hint", "9"]).assert_exit(0, &["Hint 3 of 3", "wait_until_ready"]);
    as_student(&["hint", "10"]).assert_exit(0, &["sealed"]);
    assert!(fs::read(student.join("lab")).unwrap() == fs::read(root().join("lab")).unwrap());
}

#[test]
fn the_demo_of_a_handout_runs_the_starter_and_shows_the_recorded_solution() {
    let env = TestEnv::with_shared_cluster();
    let handout = env.path("handout");
    fs::create_dir(&handout).unwrap();
    // Links, so that the starter's build is the one that other tests use.
    for name in ["Cargo.lock", "Cargo.toml", "crates", "exercises", "src"] {
        symlink(root().join(name), handout.join(name)).unwrap();
    }
    let mut demo = env.workbook(&["demo"]);
    let outcome = run(demo.current_dir(&handout).env("CARGO_TARGET_DIR", target()));
    outcome.assert_exit(0, &["pruned-before-sync", "is a recording", "PASS", "book/index.html"]);
    assert_eq!(fs::read_dir(env.path("state/traces")).unwrap().count(), 1);
}
