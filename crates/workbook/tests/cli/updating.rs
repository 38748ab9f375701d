//! `update`, from the first release. These need the repository's history.

use std::{
    fs,
    path::{Path, PathBuf},
};

use editions::FileTree;

use crate::desk::{Desk, root, run};

const FIRST_RELEASE: &str = "d2eb5d6";
const NINE: &str = "exercises/09-empty-is-not-absent";

/// What a learner has written, as a Windows editor saves it.
const WORK: [(&str, &str); 5] = [
    ("README.md.tmp", "A draft of mine.\r\n"),
    ("exercises/09-empty-is-not-absent/src/main.rs", "\u{feff}mod mine;\r\nfn main() {}\r\n"),
    ("exercises/09-empty-is-not-absent/src/mine.rs", "// Mine.\r\n"),
    ("exercises/02-watches-end/notes.md", "## 2. Because.\r\n"),
    (".workbook/progress.toml", include_str!("../fixtures/progress-1.toml")),
];

/// `None` in a course that has no history, such as a shallow clone, or one that `init` made.
fn halfway(desk: &Desk, name: &str) -> Option<PathBuf> {
    desk.command("git", &["cat-file", "-e", FIRST_RELEASE])
        .status()
        .ok()
        .filter(|it| it.success())?;
    let course = desk.path(name);
    let unpack = format!(r#"mkdir "$0" && git archive {FIRST_RELEASE} | tar -C "$0" -xf -"#);
    run(desk.command("sh", &["-ec", &unpack]).arg(&course)).ends(0, &[]);
    WORK.iter().for_each(|(path, text)| host::files::write(&course.join(path), text).unwrap());
    for (path, heading, line) in [
        ("Cargo.toml".to_owned(), "[workspace.dependencies]\n", "either = \"1\"\n"),
        (format!("{NINE}/Cargo.toml"), "[dependencies]\n", "either.workspace = true\n"),
    ] {
        let text = fs::read_to_string(course.join(&path)).unwrap();
        fs::write(course.join(path), text.replace(heading, &format!("{heading}{line}"))).unwrap();
    }
    Some(course)
}

fn update(desk: &Desk, course: &Path) -> std::process::Command {
    let mut command = desk.workbook(&["update"]);
    command.current_dir(course).env_remove("WORKBOOK_STATE");
    command
}

#[test]
fn work_is_kept_starters_are_renewed_and_there_is_no_way_back() {
    let desk = Desk::new();
    let Some(course) = halfway(&desk, "course") else { return };
    let read = |path: &str| fs::read_to_string(course.join(path)).unwrap();
    host::files::write(&desk.path("operator/lib.rs"), "// Mine.").unwrap();
    std::os::unix::fs::symlink(desk.path("operator"), course.join("crates/mine")).unwrap();
    let tested = read(&format!("{NINE}/Cargo.toml")).replace("either.workspace = true\n", "")
        + "[dev-dependencies]\neither.workspace = true\n";
    fs::write(course.join(NINE).join("Cargo.toml"), tested).unwrap();
    let said =
        ["up from 1", "New: 29, 30", "starter of 09-empty-is-not-absent has changed", ".diff"];
    run(&mut update(&desk, &course)).ends(0, &said);
    WORK.iter().for_each(|(path, text)| assert_eq!(read(path), *text));
    assert_eq!(read("crates/mine/lib.rs"), "// Mine.");
    let ours = FileTree::shipped_from(&root()).unwrap();
    for path in [
        "exercises/02-watches-end/src/main.rs",
        "exercises/40-case-the-night-shift/report.md",
        "Makefile",
    ] {
        assert_eq!(Some(read(path)), ours.text(path));
    }
    let metadata = ["metadata", "--offline", "--no-deps"];
    run(desk.command("cargo", &metadata).current_dir(&course))
        .ends(0, &["exercise-40", "\"either\""]);
    run(&mut update(&desk, &course)).ends(0, &["up to date"]);

    let old = halfway(&desk, "old").unwrap();
    run(update(&desk, &course).arg("--from").arg(old)).ends(2, &["would go back to 1"]);
}

#[test]
fn a_sealed_course_stays_sealed() {
    let desk = Desk::new();
    let course = desk.path("course");
    let sealed = editions::make_edition(
        FileTree::shipped_from(&root()).unwrap(),
        editions::Edition::Sealed,
        &[1].into(),
    );
    sealed.unwrap().write_into(&course).unwrap();
    let chapter = course.join("src/09-empty-is-not-absent.md");
    let text = fs::read_to_string(&chapter).unwrap();
    fs::remove_file(&chapter).unwrap();
    run(&mut update(&desk, &course)).ends(0, &[]);
    assert_eq!(fs::read_to_string(chapter).unwrap(), text);
    assert_eq!(
        host::files::entries(&course.join("solutions")).unwrap(),
        [course.join("solutions/01-list-then-watch")]
    );
}
