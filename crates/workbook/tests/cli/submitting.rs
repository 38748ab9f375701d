//! Tests `workbook submit`, which packs a student's work, and `workbook gradescope`, which packs an
//! autograder with a copy of the course that has no solutions.

use std::{
    fs::{self, File},
    time::{Duration, SystemTime},
};

use crate::{
    small_course::{EXERCISE_1, SmallCourse, solution},
    test_env::{TestEnv, run},
};

#[test]
fn submit_packs_what_the_grader_reads_once_it_builds() {
    let env = TestEnv::new();
    let course = SmallCourse::new(&env, 9);
    let submit = |args: &[&str]| run(course.workbook(&["submit"]).args(args));
    let zip = course.root.join("submission.zip");
    submit(&[]).assert_exit(2, &["nothing to hand in"]);

    course.save("src/main.rs", "fn main() { let _ = textwrap::fill(\"\", 1); }");
    let manifest = fs::read_to_string(course.file("Cargo.toml")).unwrap();
    course.save(
        "Cargo.toml",
        &manifest.replace("[dependencies]", "[dependencies]\ntextwrap.workspace = true"),
    );
    submit(&[])
        .assert_exit(1, &["does not build", "textwrap", "changed its Cargo.toml", "ANYWAY=1"]);
    assert!(!zip.exists());
    submit(&["--anyway"]).assert_exit(0, &["Hand in submission.zip"]);

    course.solve();
    course.save("notes.md", &solution("notes.md"));
    fs::write(course.root.join("probe.py"), "print()").unwrap();
    course.save("probe.go", "package main");
    course.save("sketch.png", "");
    host::files::write(&course.root.join("pruner/main.go"), "package main").unwrap();
    submit(&[]).assert_exit(
        0,
        &[
            "1 builds, with 3 of 3",
            "probe.py is packed",
            "sketch.png is left out",
            "pruner is left out",
        ],
    );
    let mut archive = zip::ZipArchive::new(File::open(&zip).unwrap()).unwrap();
    for path in ["probe.py", &format!("{EXERCISE_1}/probe.go")] {
        assert!(archive.by_name(path).is_ok(), "{path}");
    }
    let packed = submissions::read_one(&zip, &["01-list-then-watch", "02-watches-end"])
        .unwrap()
        .attempts
        .remove(0)
        .work;
    let [work] = &packed.values().collect::<Vec<_>>()[..] else { panic!("{packed:?}") };
    assert_eq!(
        (&work.sources["src/main.rs"], &work.notes),
        (&solution("src/main.rs"), &Some(solution("notes.md")))
    );

    let second = course.root.join("exercises/02-watches-end");
    let edited = second.join(".starter/src/main.rs");
    fs::write(&edited, "fn main() {}").unwrap();
    let later = SystemTime::now() + Duration::from_secs(60);
    File::options().write(true).open(edited).unwrap().set_modified(later).unwrap();
    let warning = "02-watches-end/.starter/src/main.rs has been edited";
    submit(&[]).assert_exit(1, &[warning]);
    run(&mut course.workbook(&["progress"])).assert_exit(0, &[warning]);
    // The same starter, written by an update, is no edit.
    File::create(course.root.join("course.toml")).unwrap().set_modified(later).unwrap();
    assert!(!run(&mut course.workbook(&["progress"])).assert_exit(0, &[]).stdout.contains(warning));
}

#[test]
fn the_autograder_has_its_scripts_and_a_course_that_knows_it_has_no_solutions() {
    let env = TestEnv::new();
    run(env.workbook(&["gradescope", "--out"]).arg(env.path("a.zip"))).assert_exit(0, &["CPUs"]);
    let seeds = format!("seeds = {:?}", Vec::from_iter(1..=50));
    for (rubric, expected) in [("scale = true", "scale = 20"), (&seeds, "fewer seeds")] {
        fs::write(env.path("rubric.toml"), rubric).unwrap();
        let mut command = env.workbook(&["gradescope", "--rubric"]);
        run(command.arg(env.path("rubric.toml")).arg("--out").arg(env.path("b.zip")))
            .assert_exit(2, &[expected]);
        assert!(!env.path("b.zip").exists());
    }
    let mut zip = zip::ZipArchive::new(File::open(env.path("a.zip")).unwrap()).unwrap();
    for script in ["setup.sh", "run_autograder"] {
        assert_eq!(zip.by_name(script).unwrap().unix_mode().unwrap() & 0o777, 0o755);
    }
    assert!(zip.file_names().all(|name| !name.contains("solutions/")));
    zip.extract(env.path("source")).unwrap();

    let course = env.path("source/course");
    let tree = ["tree", "--offline", "--locked", "--package=exercise-28", "--depth=0"];
    run(env.command("cargo", &tree).current_dir(&course)).assert_exit(0, &[]);
    let workbook = |args: &[&str]| run(env.workbook(args).current_dir(&course));
    for args in [&["solution", "1"][..], &["check", "1", "--solution"], &["dev", "verify"]] {
        workbook(args).assert_exit(2, &["needs the solutions"]);
    }
    workbook(&["progress"]).assert_exit(0, &[&format!("0 of {}", drills::exercises::ALL.len())]);
    fs::write(course.join("rubric.toml"), "choice = 1").unwrap();
    workbook(&["grade", ".", "--rubric", "rubric.toml"]).assert_exit(2, &["needs the solutions"]);
}
