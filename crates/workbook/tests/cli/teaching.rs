//! `submit` and `gradescope`, and a course with no solutions. `make test-pages` makes the handout,
//! since that needs the book.

use std::fs::{self, File};

use crate::{
    desk::{Desk, run},
    small_course::{SmallCourse, solution},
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
    submit(&[]).ends(0, &["1 builds, with 3 of 3"]);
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
}

#[test]
fn the_autograder_has_its_scripts_and_a_course_that_knows_it_has_no_solutions() {
    let desk = Desk::new();
    run(desk.workbook(&["gradescope", "--out"]).arg(desk.path("a.zip"))).ends(0, &["CPUs"]);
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
    for words in
        [&["solution", "1"][..], &["demo"], &["check", "1", "--solution"], &["dev", "verify"]]
    {
        workbook(words).ends(2, &["needs the solutions"]);
    }
    workbook(&["progress"]).ends(0, &[&format!("0 of {}", drills::exercises::ALL.len())]);
    fs::write(course.join("rubric.toml"), "choice = 1").unwrap();
    workbook(&["grade", ".", "--rubric", "rubric.toml"]).ends(2, &["needs the solutions"]);
}
