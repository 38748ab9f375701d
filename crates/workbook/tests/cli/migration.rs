//! Tests grading into a results folder that an earlier release wrote, before such folders had a
//! `.history.json`. That release made the fixture's `out` from the fixture's other files. The
//! submissions have only written answers, so no program is run.

use std::fs;

use crate::{
    instructor::Instructor,
    small_course::EXERCISE_1,
    test_env::{CommandOutput, run},
};

/// The grades that the earlier release gave, except that it missed student 4's ticked answer, and
/// had students 5 and 7 as `graded`.
const ROWS: [&str; 8] = [
    "1 4.0 graded",
    "2 4.0 graded",
    "3 2.0 graded",
    "4 2.0 graded",
    "5 2.0 review",
    "6 0.0 overridden",
    "7 0.0 review",
    "8 0.0 graded",
];

fn grade(instructor: &Instructor, more: &str) -> CommandOutput {
    run(&mut instructor.command(&format!("grade ./class --out ./out {more}")))
}

fn edit(instructor: &Instructor, upload: &str, old: &str, new: &str) {
    let path = format!("class/{upload}");
    instructor.write(&path, instructor.read(&path).replace(old, new));
}

#[test]
fn unchanged_uploads_keep_their_marks_and_overrides_though_more_of_them_is_read() {
    let instructor = Instructor::from_fixture("folder-2");
    let unseen = |id: &str| format!("({id}): an earlier release did not show you answer 1.2");
    for more in ["", "--rubric ./rubric.toml"] {
        grade(&instructor, more).assert_exit(0, &[]);
        assert_eq!(instructor.rows("out"), ROWS);
        let class = instructor.read("out/class.html");
        for expected in ["1", "2", "3"].map(unseen) {
            assert!(class.contains(&expected), "{expected}");
        }
        assert!(
            class.contains("Exercise 1 went from 0 to 2") && !class.contains("has changed since")
        );
        assert!(class.contains("do not show that the unused work was the same"));
    }

    instructor.write("typed", "0.5\n".repeat(3));
    let typed = fs::File::open(instructor.env.path("typed")).unwrap();
    run(instructor.command("mark 1.2 --out ./out").stdin(typed)).assert_exit(0, &["Marked: 3."]);
    grade(&instructor, "").assert_exit(0, &[]);
    assert_eq!(instructor.rows("out")[..3], ["1 3.5 graded", "2 3.5 graded", "3 2.5 graded"]);
    assert!(!instructor.read("out/class.html").contains("did not show you answer 1.2"));
}

#[test]
fn marks_and_overrides_do_not_outlive_notes_that_changed_before_the_first_grading() {
    let instructor = Instructor::from_fixture("folder-2");
    edit(&instructor, "a_1_11_notes.md", "It is replayed.", "It is replayed.\nAll of it.");
    edit(&instructor, "b_2_12_notes.md", "The list.\n", "");
    edit(&instructor, "f_6_16_notes.md", "## 2.", "## 2.\nIt is replayed.");
    edit(
        &instructor,
        &format!("h_8_18_w/{EXERCISE_1}/notes.md"),
        "[ ] Nothing, ever",
        "[x] Nothing, ever",
    );
    grade(&instructor, "").assert_exit(2, &["Give the rubric again"]);
    grade(&instructor, "--rubric ./rubric.toml")
        .assert_exit(0, &["set `total = 0`", "set `1 = 0`"]);
    let rows = instructor.rows("out");
    assert_eq!(rows[..2], ["1 null unmarked", "2 null unmarked"]);
    assert_eq!([&rows[5], &rows[7]], ["6 null review", "8 2.0 review"]);
}

#[test]
fn work_that_was_on_time_stays_so_even_after_a_download_that_lacks_it() {
    let instructor = Instructor::from_fixture("folder-2");
    instructor.write("roster.csv", "id\n1\n2\n3\n4\n5\n6\n7\n8");
    instructor.write("part/c_3_13_notes.md", instructor.read("class/c_3_13_notes.md"));
    let part = "grade ./part --out ./out --rubric ./rubric.toml --roster ./roster.csv";
    run(&mut instructor.command(part)).assert_exit(0, &[]);
    // The earlier results show no work of 5 and 8, so their overrides are their whole grade.
    assert_eq!(instructor.rows("out"), ["3 2.0 graded", "5 2.0 graded", "8 0.0 graded"]);

    let [old, new] =
        ["a_1_11", "a_LATE_1_21"].map(|it| instructor.env.path(&format!("class/{it}_notes.md")));
    fs::rename(old, new).unwrap();
    grade(&instructor, "").assert_exit(0, &[]);
    assert_eq!(instructor.rows("out"), ROWS);
}
