//! Grading again in the same folder. The work is notes, so nothing is run.

use std::{collections::BTreeMap, fs, path::PathBuf};

use crate::{
    class::lay,
    desk::{Ran, root, run},
    office::{ONE, Office, file, notes},
};

fn without_a_rubric(office: &Office, more: &str) -> Ran {
    run(&mut office.command(&format!("grade ./download.zip {more}")))
}

pub fn office_from(fixture: &str) -> Office {
    let office = Office::with("", &Vec::new());
    let files = files_in(root().join("crates/workbook/tests/fixtures").join(fixture));
    let files = files.into_iter().map(|(path, bytes)| file(path.to_str().unwrap(), bytes));
    lay(&office.0.path(""), &files.collect());
    office
}

fn files_in(folder: PathBuf) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = host::files::files_below(&folder).unwrap().into_iter();
    files
        .map(|path| (path.strip_prefix(&folder).unwrap().into(), fs::read(path).unwrap()))
        .collect()
}

#[test]
fn a_folder_keeps_its_rubric_and_its_column_and_so_does_a_merge() {
    let office = Office::with("[exercises]\n1 = { points = 0, choice = 50 }", &Vec::new());
    office.download(&[("a_1_11_w.zip", &[notes(true, "")]), ("b_2_12_w.zip", &[notes(true, "")])]);
    office.write("export.csv", "Student,ID,Lab (8)\nA,1,\nB,2,\n");
    office.grade("--gradebook ./export.csv").ends(0, &[]);
    for (out, more) in [("out", ""), ("all", "--merge ./out")] {
        without_a_rubric(&office, &format!("--out ./{out} {more}")).ends(0, &[]);
        let book = office.read(&format!("{out}/gradebook.csv"));
        assert_eq!(book, "Student,ID,Lab (8)\nA,1,50\nB,2,50\n");
    }

    office.write("export.csv", "Student,ID,Quiz (7),Lab (8)\nA,1,3,50.00\nB,2,4,EX\n");
    office.write("rubric.toml", "[exercises]\n1 = { points = 0, choice = 40 }");
    let kept = "b (2) has EX, and would get 40";
    office.grade("--gradebook ./export.csv").ends(0, &[kept]);
    assert_eq!(office.read("out/gradebook.csv"), "Student,ID,Lab (8)\nA,1,40\n");
    assert!(office.read("out/class.html").contains(kept));
    without_a_rubric(&office, "--out ./new --merge ./out ./all").ends(2, &["graded differently"]);
}

#[test]
fn an_override_holds_only_for_the_upload_that_the_instructor_saw() {
    let office = Office::with("[exercises]\n1 = { points = 1, choice = 2 }", &Vec::new());
    let download = |is_right, program: &str| {
        let python = file(format!("{ONE}/probe.py"), program);
        office.download(&[
            ("a_1_11_w.zip", &[notes(is_right, "")]),
            ("b_2_12_w.zip", &[notes(is_right, "")]),
            ("c_3_13_w.zip", &[notes(false, ""), python]),
            ("d_4_14_w.zip", &[notes(false, "")]),
        ]);
    };
    download(false, "pass");
    office.write("export.csv", "Student,ID,Lab (8)\nA,1,\nB,2,\nC,3,\nD,4,\n");
    office.grade("--gradebook ./export.csv").ends(0, &[]);

    let overrides = "[students.2]\ntotal = 0\n[students.3]\nreviewed = true\n\
        [students.4]\n1 = 0.5\n[students.1]\n1 = 0\n";
    office.write("out/overrides.toml", overrides);
    download(true, "print('SYNCED')");
    for _ in 0..2 {
        office.grade("").ends(0, &["since you set `1 = 0`", "`total = 0`", "`reviewed = true`"]);
        assert_eq!(
            office.rows("out"),
            ["1 2.0 review", "2 2.0 review", "3 0.0 review", "4 0.5 graded"]
        );
        assert_eq!(office.read("out/gradebook.csv"), "Student,ID,Lab (8)\nD,4,0.5\n");
    }

    let results = office.read("out/grades.csv").replace("\"\"", "\"");
    let confirmation = results.split('`').find(|it| it.starts_with("upload = ")).unwrap();
    office.write("out/overrides.toml", overrides.replace("total = 0", "total = 1") + confirmation);
    office.grade("").ends(0, &[]);
    assert_eq!(office.rows("out")[..2], ["1 0.0 graded", "2 1.0 overridden"]);
}

#[test]
fn written_marks_are_added_to_an_override_and_hold_only_for_their_answer() {
    let office = Office::with("[exercises]\n1 = { points = 3, written = 1 }", &Vec::new());
    let download = |answer| {
        office.download(&[("a_1_11_w.zip", &[notes(false, answer)])]);
        office.grade("").ends(0, &[]);
        office.rows("out")
    };
    office.write("out/overrides.toml", "[students.1]\n1 = 2");
    assert_eq!(download("Because."), ["1 null unmarked"]);
    office.write("out/marks.toml", "[[mark]]\nstudent = 1\nquestion = \"1.2\"\npoints = 0.5");
    assert_eq!(download("Because."), ["1 2.5 graded"]);
    assert_eq!(download("A better answer."), ["1 null unmarked"]);
    run(&mut office.command("mark 1.2 --out ./out")).ends(0, &["A better answer."]);

    let mark = office.read("out/marks.toml") + "\n";
    for copies in [2, 1] {
        office.write("out/marks.toml", mark.repeat(copies));
        assert_eq!(download("A better answer."), ["1 2.5 graded"]);
    }
}

#[test]
fn a_student_who_is_missing_from_a_download_keeps_their_grade() {
    let office = Office::with("[exercises]\n1 = { points = 0, choice = 10 }", &Vec::new());
    let right = [notes(true, "")];
    office.download(&[("a_1_11_w.zip", &right), ("b_2_12_w.zip", &right)]);
    office.write("export.csv", "Student,ID,Lab (8)\nA,1,\nB,2,\nC,3,\nD,4,\nE,5,\n");
    office.write(
        "out/overrides.toml",
        "[students]\n1.comment = \"Good.\"\n2.extra = -1\n4.late = false\n5.total = 3",
    );
    office.grade("--gradebook ./export.csv").ends(0, &[]);
    assert_eq!(office.rows("out"), ["1 10.0 graded", "2 9.0 graded", "5 3.0 overridden"]);

    office.download(&[("c_LATE_3_13_w.zip", &right)]);
    office.write("export.csv", "Student,ID,Lab (8)\nA,1,10\nB,2,9\nC,3,\nD,4,\nE,5,3\n");
    for _ in 0..2 {
        office.grade("--gradebook ./export.csv").ends(0, &["left as they were: A (1); B (2)"]);
        assert_eq!(office.read("out/gradebook.csv"), "Student,ID,Lab (8)\nC,3,10\nE,5,3\n");
    }
}

#[test]
fn a_canvas_column_is_followed_when_it_gets_an_id_and_when_it_is_renamed() {
    let office = Office::with("", &Vec::new());
    office.download(&[("a_1_11_w.zip", &[notes(true, "")]), ("b_2_12_w.zip", &[notes(true, "")])]);
    office.write("export.csv", "Student,ID\nA,1\nB,2\n");
    office.write("rubric.toml", "[exercises]\n1 = { points = 0, choice = 1 }");
    office.grade("--gradebook ./export.csv --column Lab").ends(0, &["a new column"]);
    let steps = [("Lab", ""), ("Watch", ""), ("List", "--column Lab"), ("List", "--column List")];
    for ((name, more), points) in steps.into_iter().zip(2..) {
        let header = format!("Student,ID,{name} (8)");
        office.write("export.csv", format!("{header}\nA,1,{}\nB,2,EX\n", points - 1));
        office
            .write("rubric.toml", format!("[exercises]\n1 = {{ points = 0, choice = {points} }}"));
        office.grade(&format!("--gradebook ./export.csv {more}")).ends(0, &["has EX"]);
        assert_eq!(office.read("out/gradebook.csv"), format!("{header}\nA,1,{points}\n"));
    }
}

/// The release before the rubric was kept wrote the fixture's `out` from its other files.
#[test]
fn a_folder_that_kept_no_rubric_gives_the_same_totals_or_is_left_alone() {
    let office = office_from("folder-1");
    let grade = |more: &str| run(&mut office.command(&format!("grade ./class --out ./out {more}")));
    let totals = office.rows("out");
    assert_eq!(totals, ["1 2.5 graded", "2 2.0 graded", "3 1.0 graded", "4 4.0 overridden"]);

    office.write("class/5/exercises/02-watches-end/src/main.rs", "fn main() {}");
    let before = files_in(office.0.path("out"));
    grade("").ends(2, &["Give the rubric again", "the upload 5 is new"]);
    assert!(files_in(office.0.path("out")) == before);
    fs::remove_dir_all(office.0.path("class/5")).unwrap();

    for more in ["", "", "--rubric ./rubric.toml", ""] {
        grade(more).ends(0, &["2: your override of exercise 2 replaces its written marks"]);
        assert_eq!(office.rows("out"), totals);
    }
}

#[test]
fn no_command_replaces_or_deletes_a_file_that_it_did_not_write() {
    let office = Office::with("[exercises]\n1 = 1", &Vec::new());
    office.download(&[("a_1_11_w.zip", &[notes(true, "")])]);
    office.write("roster.csv", "id\n1");
    for (path, line) in [
        ("mine/grades.csv", "grade ./download.zip --out ./mine"),
        ("mine/1.zip", "deals ./roster.csv --out ./mine"),
        ("mine/deals.csv", "deals ./roster.csv --out ./mine"),
        ("mine/a.zip", "gradescope --out ./mine/a.zip"),
        ("mine/a.zip", "submit --out ./mine/a.zip"),
    ] {
        office.write(path, "Mine.");
        run(&mut office.command(line)).ends(2, &["did not write it"]);
        assert_eq!(Vec::from_iter(files_in(office.0.path("mine")).into_values()), [b"Mine."]);
        fs::remove_file(office.0.path(path)).unwrap();
    }

    office.grade("").ends(0, &[]);
    let own =
        ["similarity/jplag-results.zip", "feedback-moodle.zip", "grades.csv", "feedback/1.html"];
    own.iter().for_each(|path| office.write(&format!("out/{path}"), "Mine."));
    office.grade("").ends(0, &["grades.csv may have had changes of yours"]);
    for path in [own[0], own[1], "replaced/grades.csv", "replaced/feedback/1.html"] {
        assert_eq!(office.read(&format!("out/{path}")), "Mine.");
    }
}
