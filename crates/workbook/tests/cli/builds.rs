//! The learner's own crate, as they edit and break it.

use std::{collections::BTreeSet, fs, os::unix::fs::symlink, path::PathBuf};

use crate::desk::{Desk, root, run};

const CRATE: &str = "exercises/01-list-then-watch";

/// A course of the desk's own, whose exercise 1 is as it shipped.
fn course(desk: &Desk) -> PathBuf {
    let course = desk.path("my course");
    fs::create_dir_all(course.join(CRATE).join("src")).unwrap();
    for shared in ["crates", "solutions"] {
        symlink(root().join(shared), course.join(shared)).unwrap();
    }
    let mut workspace: toml::Table =
        fs::read_to_string(root().join("Cargo.toml")).unwrap().parse().unwrap();
    workspace["workspace"]["members"] = vec![CRATE].into();
    workspace["workspace"]["default-members"] = vec![CRATE].into();
    fs::write(course.join("Cargo.toml"), workspace.to_string()).unwrap();
    for file in ["Cargo.lock".into(), format!("{CRATE}/exercise.toml")] {
        fs::copy(root().join(&file), course.join(&file)).unwrap();
    }
    // Another version, or cargo would take this build for one of the real exercise.
    let manifest = fs::read_to_string(root().join(CRATE).join(".starter/Cargo.toml")).unwrap();
    let manifest = manifest.replace("\nversion.workspace = true", "\nversion = \"0.0.0\"");
    fs::write(course.join(CRATE).join("Cargo.toml"), manifest).unwrap();
    course
}

#[test]
fn a_learner_breaks_and_mends_an_exercise_and_nothing_else_is_compiled() {
    let desk = Desk::new();
    let course = course(&desk);
    let target =
        PathBuf::from(env!("CARGO_BIN_EXE_workbook")).ancestors().nth(2).unwrap().to_owned();
    let workbook = |words: &[&str]| {
        run(desk.workbook(words).current_dir(&course).env("CARGO_TARGET_DIR", &target))
    };
    let libraries = || -> BTreeSet<_> {
        let files = fs::read_dir(target.join("debug/deps")).unwrap().flatten();
        let libraries = files.filter(|file| file.path().extension().is_some_and(|it| it == "rlib"));
        libraries
            .map(|file| (file.file_name(), file.metadata().unwrap().modified().unwrap()))
            .collect()
    };
    let before = libraries();

    let main = course.join(CRATE).join("src/main.rs");
    workbook(&["check", "1"]).ends(1, &["does-not-compile", "src/main.rs"]);
    fs::write(&main, "fn main() { let n: u8 = \"one\"; }").unwrap();
    workbook(&["check", "1"])
        .ends(1, &["error[E0308]: mismatched types", &format!("{CRATE}/src/main.rs:1")]);
    fs::copy(root().join(CRATE).join(".starter/src/main.rs"), &main).unwrap();
    workbook(&["check", "1"]).ends(1, &["missed-delete", "make hint 1"]);
    fs::copy(root().join("solutions/01-list-then-watch/src/main.rs"), &main).unwrap();
    workbook(&["check", "1"]).ends(0, &["PASS", "notes.md"]);
    assert_eq!(libraries().difference(&before).collect::<Vec<_>>(), Vec::<&_>::new());

    fs::write(course.join(CRATE).join("Cargo.toml"), "[package").unwrap();
    workbook(&["check", "1"]).ends(1, &["does-not-compile", "Cargo.toml"]);
    workbook(&["hint", "1"]).ends(0, &["Hint 1"]);
}

#[test]
fn solutions_and_the_checker_resolve_the_same_features() {
    let features = |selection: &[&str]| -> BTreeSet<String> {
        let mut tree =
            Desk::new().command("cargo", &["tree", "--offline", "--edges=no-dev", "--prefix=none"]);
        let tree = run(tree.args(["--no-dedupe", "--format={p} {f}"]).args(selection));
        tree.ends(0, &[]).stdout.lines().map(str::to_owned).collect()
    };
    let checker = features(&["--package=workbook"]);
    // One needs no more than `probe` does, and all together no more than the checker has.
    for selection in ["--package=probe", "--package=solution-*"] {
        let mut differing = &features(&[selection]) - &checker;
        differing.retain(|line| !line.is_empty() && !line.starts_with("solution-"));
        assert_eq!(differing, BTreeSet::new(), "see the note in crates/probe/Cargo.toml");
    }
}
