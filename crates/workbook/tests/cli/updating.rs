//! Tests `workbook update`, which brings a learner's copy of the course up to a later release and
//! keeps their work. A sealed course is a copy whose answers the instructor has not released yet.

use std::{
    fs,
    path::{Path, PathBuf},
};

use editions::FileTree;

use crate::test_env::{TestEnv, root, run};

/// The manifests, the exercises and the `probe` crate of the first release.
const FIRST_RELEASE: &str = "crates/workbook/tests/fixtures/revision-1.tar.gz";
const EXERCISE_9: &str = "exercises/09-empty-is-not-absent";

/// What a learner has written, as a Windows editor saves it.
const WORK: [(&str, &str); 5] = [
    ("README.md.tmp", "A draft of mine.\r\n"),
    ("exercises/09-empty-is-not-absent/src/main.rs", "\u{feff}mod mine;\r\nfn main() {}\r\n"),
    ("exercises/09-empty-is-not-absent/src/mine.rs", "// Mine.\r\n"),
    ("exercises/02-watches-end/notes.md", "## 2. Because.\r\n"),
    (".workbook/progress.toml", include_str!("../fixtures/progress-1.toml")),
];

/// A course of the first release in which a learner has done some work and added a dependency.
fn course_in_progress(env: &TestEnv, name: &str) -> PathBuf {
    let course = env.path(name);
    fs::create_dir(&course).unwrap();
    run(env.command("tar", &["-xzf", FIRST_RELEASE, "-C"]).arg(&course)).assert_exit(0, &[]);
    WORK.iter().for_each(|(path, text)| host::files::write(&course.join(path), text).unwrap());
    for (path, heading, line) in [
        ("Cargo.toml".to_owned(), "[workspace.dependencies]\n", "either = \"1\"\n"),
        (format!("{EXERCISE_9}/Cargo.toml"), "[dependencies]\n", "either.workspace = true\n"),
    ] {
        let text = fs::read_to_string(course.join(&path)).unwrap();
        fs::write(course.join(path), text.replace(heading, &format!("{heading}{line}"))).unwrap();
    }
    course
}

fn update(env: &TestEnv, course: &Path) -> std::process::Command {
    let mut command = env.workbook(&["update"]);
    command.current_dir(course).env_remove("WORKBOOK_STATE");
    command
}

#[test]
fn an_update_keeps_work_replaces_untouched_starters_and_refuses_a_downgrade() {
    let env = TestEnv::new();
    let course = course_in_progress(&env, "course");
    let read = |path: &str| fs::read_to_string(course.join(path)).unwrap();
    host::files::write(&env.path("operator/lib.rs"), "// Mine.").unwrap();
    std::os::unix::fs::symlink(env.path("operator"), course.join("crates/mine")).unwrap();
    let tested = read(&format!("{EXERCISE_9}/Cargo.toml")).replace("either.workspace = true\n", "")
        + "[dev-dependencies]\neither.workspace = true\n";
    fs::write(course.join(EXERCISE_9).join("Cargo.toml"), tested).unwrap();
    let expected =
        ["up from 1", "New: 29, 30", "starter of 09-empty-is-not-absent has changed", ".diff"];
    run(&mut update(&env, &course)).assert_exit(0, &expected);
    WORK.iter().for_each(|(path, text)| assert_eq!(read(path), *text));
    assert_eq!(read("crates/mine/lib.rs"), "// Mine.");
    let ours = FileTree::with_original_exercises(&root()).unwrap();
    for path in [
        "exercises/02-watches-end/src/main.rs",
        "exercises/40-case-the-night-shift/report.md",
        "Makefile",
    ] {
        assert_eq!(Some(read(path)), ours.text(path));
    }
    let metadata = ["metadata", "--offline", "--no-deps"];
    run(env.command("cargo", &metadata).current_dir(&course))
        .assert_exit(0, &["exercise-40", "\"either\""]);
    run(&mut update(&env, &course)).assert_exit(0, &["up to date"]);

    let old = course_in_progress(&env, "old");
    run(update(&env, &course).arg("--from").arg(old)).assert_exit(2, &["would go back to 1"]);
}

#[test]
fn a_sealed_course_stays_sealed() {
    let env = TestEnv::new();
    let course = env.path("course");
    let sealed = editions::make_edition(
        FileTree::with_original_exercises(&root()).unwrap(),
        editions::Edition::Sealed,
        &[1].into(),
    );
    sealed.unwrap().write_into(&course).unwrap();
    let chapter = course.join("src/09-empty-is-not-absent.md");
    let text = fs::read_to_string(&chapter).unwrap();
    fs::remove_file(&chapter).unwrap();
    run(&mut update(&env, &course)).assert_exit(0, &[]);
    assert_eq!(fs::read_to_string(chapter).unwrap(), text);
    assert_eq!(
        host::files::entries(&course.join("solutions")).unwrap(),
        [course.join("solutions/01-list-then-watch")]
    );
}
