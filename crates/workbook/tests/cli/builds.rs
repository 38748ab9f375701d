//! Tests how `workbook check` compiles a learner's exercise as they edit and break it, and that it
//! never has to compile a dependency again.

use std::{collections::BTreeSet, fs};

use crate::{
    small_course::{EXERCISE_1, SmallCourse, target},
    test_env::{TestEnv, root, run},
};

#[test]
fn a_learner_breaks_and_fixes_an_exercise_and_nothing_else_is_compiled() {
    let env = TestEnv::with_shared_cluster();
    let (small, target) = (SmallCourse::new(&env, 0), target());
    let (course, workbook) = (&small.root, |args: &[&str]| run(&mut small.workbook(args)));
    let libraries = || -> BTreeSet<_> {
        let files = fs::read_dir(target.join("debug/deps")).unwrap().flatten();
        let libraries = files.filter(|file| file.path().extension().is_some_and(|it| it == "rlib"));
        libraries
            .map(|file| (file.file_name(), file.metadata().unwrap().modified().unwrap()))
            .collect()
    };
    let before = libraries();

    let main = course.join(EXERCISE_1).join("src/main.rs");
    fs::remove_file(&main).unwrap();
    workbook(&["check", "1"]).assert_exit(1, &["does-not-compile", "src/main.rs"]);
    fs::write(&main, "fn main() { let n: u8 = \"one\"; }").unwrap();
    workbook(&["check", "1"]).assert_exit(
        1,
        &["error[E0308]: mismatched types", &format!("{EXERCISE_1}/src/main.rs:1")],
    );
    fs::write(&main, "async fn run() {}\nfn main() { let spare = 1; run(); }").unwrap();
    // The second check compiles nothing, and must still show the warning.
    workbook(&["check", "1"])
        .assert_exit(1, &["futures do nothing unless you `.await`", "`spare`"]);
    let line = workbook(&["check", "1", "--json"]).json();
    assert!(line["warnings"][0]["summary"].as_str().unwrap().starts_with("main.rs:2: unused impl"));
    fs::copy(root().join(EXERCISE_1).join(".starter/src/main.rs"), &main).unwrap();
    workbook(&["check", "1"]).assert_exit(1, &["missed-delete", "make hint 1"]);
    fs::copy(root().join("solutions/01-list-then-watch/src/main.rs"), &main).unwrap();
    let pass = workbook(&["check", "1"]);
    pass.assert_exit(0, &["PASS", "Tried", "notes.md"]);
    assert!(pass.stdout.lines().count() <= 20 && !pass.stdout.contains("warning"), "{pass:?}");
    for (folder, code) in
        [(format!("{EXERCISE_1}/.starter"), 1), ("solutions/01-list-then-watch".into(), 0)]
    {
        fs::copy(root().join(folder).join("src/main.rs"), &main).unwrap();
        let as_if_unpacked = fs::File::options().write(true).open(&main).unwrap();
        as_if_unpacked.set_modified(std::time::UNIX_EPOCH).unwrap();
        workbook(&["check", "1"]).assert_exit(code, &[]);
    }
    assert_eq!(libraries().difference(&before).collect::<Vec<_>>(), Vec::<&_>::new());

    fs::write(course.join(EXERCISE_1).join("Cargo.toml"), "[package").unwrap();
    workbook(&["check", "1"]).assert_exit(1, &["does-not-compile", "Cargo.toml"]);
    workbook(&["hint", "1"]).assert_exit(0, &["Hint 1"]);
    workbook(&["reset", "1"]).assert_exit(0, &["as it shipped"]);
    workbook(&["check", "1"]).assert_exit(1, &["missed-delete"]);
}

#[test]
fn solutions_and_the_checker_resolve_the_same_features() {
    let features = |selection: &[&str]| -> BTreeSet<String> {
        let mut tree = TestEnv::new()
            .command("cargo", &["tree", "--offline", "--edges=no-dev", "--prefix=none"]);
        let tree = run(tree.args(["--no-dedupe", "--format={p} {f}"]).args(selection));
        tree.assert_exit(0, &[]).stdout.lines().map(str::to_owned).collect()
    };
    let checker = features(&["--package=learner"]);
    assert_eq!(
        &checker - &features(&["--package=workbook"]),
        BTreeSet::new(),
        "`workbook` would build these again"
    );
    // Neither `probe` nor any solution may enable a feature that the checker's build lacks.
    for selection in ["--package=probe", "--package=solution-*"] {
        let mut differing = &features(&[selection]) - &checker;
        differing.retain(|line| !line.is_empty() && !line.starts_with("solution-"));
        assert_eq!(differing, BTreeSet::new(), "see the note in crates/probe/Cargo.toml");
    }
}
