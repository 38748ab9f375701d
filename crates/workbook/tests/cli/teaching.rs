//! `submit` and `gradescope`, and a course with no solutions. `make test-pages` makes the handout,
//! since that needs the book.

use std::{
    fs::{self, File},
    time::{Duration, SystemTime},
};

use crate::{
    desk::{Desk, run},
    small_course::{CRATE, SmallCourse, solution},
};

#[test]
fn submit_packs_what_the_grader_reads_once_it_builds() {
    let desk = Desk::new();
    let course = SmallCourse::new(&desk, 9);
    let submit = |words: &[&str]| run(course.workbook(&["submit"]).args(words));
    let zip = course.root.join("submission.zip");
    submit(&[]).ends(2, &["nothing to hand in"]);

    course.save("src/main.rs", "fn main() { let _ = textwrap::fill(\"\", 1); }");
    let manifest = fs::read_to_string(course.file("Cargo.toml")).unwrap();
    course.save(
        "Cargo.toml",
        &manifest.replace("[dependencies]", "[dependencies]\ntextwrap.workspace = true"),
    );
    submit(&[]).ends(1, &["does not build", "textwrap", "changed its Cargo.toml", "ANYWAY=1"]);
    assert!(!zip.exists());
    submit(&["--anyway"]).ends(0, &["Hand in submission.zip"]);

    course.solve();
    course.save("notes.md", &solution("notes.md"));
    fs::write(course.root.join("probe.py"), "print()").unwrap();
    course.save("probe.go", "package main");
    course.save("sketch.png", "");
    host::files::write(&course.root.join("pruner/main.go"), "package main").unwrap();
    submit(&[]).ends(
        0,
        &[
            "1 builds, with 3 of 3",
            "probe.py is packed",
            "sketch.png is left out",
            "pruner is left out",
        ],
    );
    let mut archive = zip::ZipArchive::new(File::open(&zip).unwrap()).unwrap();
    for path in ["probe.py", &format!("{CRATE}/probe.go")] {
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
    submit(&[]).ends(1, &[warning]);
    run(&mut course.workbook(&["progress"])).ends(0, &[warning]);
    // The same starter, written by an update, is no edit.
    File::create(course.root.join("course.toml")).unwrap().set_modified(later).unwrap();
    assert!(!run(&mut course.workbook(&["progress"])).ends(0, &[]).stdout.contains(warning));
}

#[test]
fn the_autograder_has_its_scripts_and_a_course_that_knows_it_has_no_solutions() {
    let desk = Desk::new();
    run(desk.workbook(&["gradescope", "--out"]).arg(desk.path("a.zip"))).ends(0, &["CPUs"]);
    let seeds = format!("seeds = {:?}", Vec::from_iter(1..=50));
    for (rubric, words) in [("scale = true", "scale = 20"), (&seeds, "fewer seeds")] {
        fs::write(desk.path("rubric.toml"), rubric).unwrap();
        let mut command = desk.workbook(&["gradescope", "--rubric"]);
        run(command.arg(desk.path("rubric.toml")).arg("--out").arg(desk.path("b.zip")))
            .ends(2, &[words]);
        assert!(!desk.path("b.zip").exists());
    }
    let mut zip = zip::ZipArchive::new(File::open(desk.path("a.zip")).unwrap()).unwrap();
    for script in ["setup.sh", "run_autograder"] {
        assert_eq!(zip.by_name(script).unwrap().unix_mode().unwrap() & 0o777, 0o755);
    }
    assert!(zip.file_names().all(|name| !name.contains("solutions/")));
    zip.extract(desk.path("source")).unwrap();

    let course = desk.path("source/course");
    let tree = ["tree", "--offline", "--locked", "--package=exercise-28", "--depth=0"];
    run(desk.command("cargo", &tree).current_dir(&course)).ends(0, &[]);
    let workbook = |words: &[&str]| run(desk.workbook(words).current_dir(&course));
    for words in [&["solution", "1"][..], &["check", "1", "--solution"], &["dev", "verify"]] {
        workbook(words).ends(2, &["needs the solutions"]);
    }
    workbook(&["progress"]).ends(0, &[&format!("0 of {}", drills::exercises::ALL.len())]);
    fs::write(course.join("rubric.toml"), "choice = 1").unwrap();
    workbook(&["grade", ".", "--rubric", "rubric.toml"]).ends(2, &["needs the solutions"]);
}
