//! The first grading of a folder from the release before the history was kept. That release wrote
//! the fixture's `out` from its other files. The work is notes, so nothing is run.

use std::fs;

use crate::{
    desk::{Ran, run},
    office::{ONE, Office},
    regrading::office_from,
};

/// As the earlier release gave them, except that it missed the tick of 4, and had 5 and 7 as `graded`.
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

fn grade(office: &Office, more: &str) -> Ran {
    run(&mut office.command(&format!("grade ./class --out ./out {more}")))
}

fn edit(office: &Office, upload: &str, old: &str, new: &str) {
    let path = format!("class/{upload}");
    office.write(&path, office.read(&path).replace(old, new));
}

#[test]
fn unchanged_uploads_keep_their_marks_and_overrides_though_more_of_them_is_read() {
    let office = office_from("folder-2");
    let unseen = |id: &str| format!("({id}): an earlier release did not show you answer 1.2");
    for more in ["", "--rubric ./rubric.toml"] {
        grade(&office, more).ends(0, &[]);
        assert_eq!(office.rows("out"), ROWS);
        let class = office.read("out/class.html");
        for words in ["1", "2", "3"].map(unseen) {
            assert!(class.contains(&words), "{words}");
        }
        assert!(
            class.contains("Exercise 1 went from 0 to 2") && !class.contains("has changed since")
        );
        assert!(class.contains("do not show that the unused work was the same"));
    }

    office.write("typed", "0.5\n".repeat(3));
    let typed = fs::File::open(office.0.path("typed")).unwrap();
    run(office.command("mark 1.2 --out ./out").stdin(typed)).ends(0, &["Marked: 3."]);
    grade(&office, "").ends(0, &[]);
    assert_eq!(office.rows("out")[..3], ["1 3.5 graded", "2 3.5 graded", "3 2.5 graded"]);
    assert!(!office.read("out/class.html").contains("did not show you answer 1.2"));
}

#[test]
fn marks_and_overrides_do_not_outlive_notes_that_changed_before_the_first_grading() {
    let office = office_from("folder-2");
    edit(&office, "a_1_11_notes.md", "It is replayed.", "It is replayed.\nAll of it.");
    edit(&office, "b_2_12_notes.md", "The list.\n", "");
    edit(&office, "f_6_16_notes.md", "## 2.", "## 2.\nIt is replayed.");
    edit(&office, &format!("h_8_18_w/{ONE}/notes.md"), "[ ] Nothing, ever", "[x] Nothing, ever");
    grade(&office, "").ends(2, &["Give the rubric again"]);
    grade(&office, "--rubric ./rubric.toml").ends(0, &["set `total = 0`", "set `1 = 0`"]);
    let rows = office.rows("out");
    assert_eq!(rows[..2], ["1 null unmarked", "2 null unmarked"]);
    assert_eq!([&rows[5], &rows[7]], ["6 null review", "8 2.0 review"]);
}

#[test]
fn work_that_was_on_time_stays_so_even_after_a_download_that_lacks_it() {
    let office = office_from("folder-2");
    office.write("roster.csv", "id\n1\n2\n3\n4\n5\n6\n7\n8");
    office.write("part/c_3_13_notes.md", office.read("class/c_3_13_notes.md"));
    let part = "grade ./part --out ./out --rubric ./rubric.toml --roster ./roster.csv";
    run(&mut office.command(part)).ends(0, &[]);
    // The earlier results show no work of 5 and 8, so their overrides are their whole grade.
    assert_eq!(office.rows("out"), ["3 2.0 graded", "5 2.0 graded", "8 0.0 graded"]);

    let [old, new] =
        ["a_1_11", "a_LATE_1_21"].map(|it| office.0.path(&format!("class/{it}_notes.md")));
    fs::rename(old, new).unwrap();
    grade(&office, "").ends(0, &[]);
    assert_eq!(office.rows("out"), ROWS);
}
