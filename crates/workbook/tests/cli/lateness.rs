//! Tests how `workbook grade` decides who is late, from Canvas's file names and Moodle's grading
//! worksheet. The submissions have only written answers (`notes.md`), so no program is run.

use crate::instructor::{Instructor, notes};

const RUBRIC: &str = "late-penalty = 50\n[exercises]\n1 = { points = 0, choice = 2 }";

#[test]
fn the_same_work_is_not_late_when_it_is_uploaded_again() {
    let instructor = Instructor::new(RUBRIC, &[]);
    let (right, blank) = ([notes(true, "")], [notes(false, "")]);
    instructor.download(&[
        ("a_1_11_work.zip", &right),
        ("a_LATE_1_21_work-1.zip", &right),
        ("b_2_12_work.zip", &right),
        ("c_3_13_work.zip", &blank),
    ]);
    instructor.grade("").assert_exit(0, &[]);
    assert_eq!(instructor.rows("out"), ["1 2.0 graded", "2 2.0 graded", "3 0.0 graded"]);

    // Canvas's download has only the latest attempt.
    instructor.download(&[("b_LATE_2_22_work-1.zip", &right), ("c_LATE_3_23_work-1.zip", &right)]);
    let twice = "taken off for c (3). If Canvas's late policy is on";
    instructor.grade("").assert_exit(0, &[twice, "not among these submissions: a (1)"]);
    assert_eq!(instructor.rows("out"), ["2 2.0 graded", "3 1.0 graded"]);
    assert!(instructor.read("out/class.html").contains(twice));
}

#[test]
fn lateness_is_read_from_a_german_worksheet_and_never_from_an_old_one() {
    let instructor = Instructor::new(RUBRIC, &[]);
    let download = |answer| {
        instructor.download(&[
            ("A_1_assignsubmission_file/work.zip", &[notes(true, answer)]),
            ("B_2_assignsubmission_file/work.zip", &[notes(true, "")]),
        ]);
    };
    let worksheet = |first: &str| {
        let text = format!(
            "ID,Vollständiger Name,Status,Bewertung,Bestwertung\n\
             Teilnehmer/in1,A,Zur Bewertung abgegeben{first},,\"2,00\"\n\
             Teilnehmer/in2,B,Zur Bewertung abgegeben - 1 Tag 2 Stunden später,,\"2,00\"\n"
        );
        instructor.write("sheet.csv", text);
        instructor.grade("--gradebook ./sheet.csv")
    };
    download("");
    instructor.grade("").assert_exit(0, &["Only the status in Moodle's grading worksheet"]);
    assert_eq!(instructor.rows("out"), ["1 2.0 review", "2 2.0 review"]);
    instructor.write("out/overrides.toml", "[students.2]\nlate = true");
    instructor.grade("").assert_exit(0, &[]);
    assert_eq!(instructor.rows("out"), ["1 2.0 graded", "2 1.0 graded"]);
    instructor.write("out/overrides.toml", "");
    worksheet("").assert_exit(0, &["Upload gradebook.csv first"]);
    assert_eq!(instructor.rows("out"), ["1 2.0 graded", "2 1.0 graded"]);

    download("Added after the deadline.");
    instructor.grade("").assert_exit(0, &["The worksheet is older than this upload"]);
    assert!(instructor.read("out/gradebook.csv").contains("A,Zur Bewertung abgegeben,,"));
    worksheet(" - 3 Tage später").assert_exit(0, &[]);
    assert_eq!(instructor.rows("out"), ["1 1.0 graded", "2 1.0 graded"]);
}

#[test]
fn only_a_new_time_in_their_own_row_makes_a_worksheet_newer_than_an_upload() {
    for has_history in [true, false] {
        let instructor = Instructor::new(RUBRIC, &[]);
        let grade = |is_right, status: &str, time: &str, other: &str| {
            instructor.download(&[("A_1_assignsubmission_file/work.zip", &[notes(is_right, "")])]);
            let text = format!(
                "Identifier,Full name,Status,Grade,Maximum Grade,Last modified (submission),Last modified (grade)\n\
                 Participant 1,A,Submitted for grading{status},,2.00,{time},-\n\
                 Participant 2,B,No submission - Assignment is overdue by: {other},,2.00,-,-\n"
            );
            instructor.write("sheet.csv", text);
            instructor.grade("--gradebook ./sheet.csv").assert_exit(0, &[]);
            instructor.rows("out")
        };
        assert_eq!(grade(false, "", "1 June 2026 10:00", "1 hour"), ["1 0.0 graded"]);
        if !has_history {
            std::fs::remove_file(instructor.env.path("out/.history.json")).unwrap();
        }
        assert_eq!(grade(true, " - Graded", "1 June 2026 10:00", "2 hours"), ["1 2.0 review"]);
        assert_eq!(grade(true, "", "1 June 2026 11:30", "2 hours"), ["1 2.0 graded"]);
    }
}
