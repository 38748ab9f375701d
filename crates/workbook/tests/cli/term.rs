//! Takes a made-up class of 60 through a school term, by the steps of the instructor's guide: the
//! handout, two graded labs, marking written answers, and releasing the solutions.

use std::fs::File;

use crate::{
    instructor::Instructor,
    sample_class::{Entry, file, variant, zip},
    test_env::{read, root, run},
};

/// For each graded lab, its exercise, and the names of a variant that passes and of one that fails.
const LABS: [(&str, [&str; 2]); 2] = [
    ("01-list-then-watch", ["paged-list", "watch-from-zero"]),
    ("14-someone-wrote-first", ["put", "fresh-version"]),
];

/// By `id % 4`: a right answer, a wrong one, the starter, and a right one. Student 1004 copies the solution.
fn work(lab: usize, id: usize) -> Vec<u8> {
    let (name, variants) = LABS[lab];
    let (solution, starter) = (format!("solutions/{name}"), format!("exercises/{name}/.starter"));
    let ours = read(format!("{solution}/src/main.rs"));
    let answer = format!("Student {id} says so:\n\n```rust\nif a < b {{\n    wait();\n}}\n```");
    let (main, notes) = match id {
        1004 => (ours, read(format!("{solution}/notes.md"))),
        _ => (
            if id % 4 == 2 {
                read(format!("{starter}/src/main.rs"))
            } else {
                variant(name, variants[usize::from(id % 4 == 1)])
            },
            read(format!("{starter}/notes.md")).replacen("<!-- Your answer. -->", &answer, 1),
        ),
    };
    zip(&[
        file(format!("exercises/{name}/src/main.rs"), main),
        file(format!("exercises/{name}/notes.md"), notes),
    ])
}

/// 1000 and 1001 are a group. Each tenth student is late, and each seventh tries twice.
fn download(lab: usize) -> Vec<Entry> {
    let mut files = vec![file("redteam_1000_1_submission.zip", work(lab, 1000))];
    for id in 1002..1060 {
        let late = if id % 10 == 7 { "_LATE" } else { "" };
        files.extend(
            (id % 7 == 0)
                .then(|| file(format!("student_{id}_1{id}_submission.zip"), work(lab, 1001))),
        );
        files.push(file(format!("student{late}_{id}_2{id}_submission-1.zip"), work(lab, id)));
    }
    files.push(file("student_1006_31006_probe.py", "print('SYNCED')"));
    files
}

#[test]
#[ignore = "needs the book: make test-term"]
fn a_class_of_60_goes_through_a_term() {
    let instructor = Instructor::new("", &[]);
    let workbook = |line: &str| run(&mut instructor.command(line));
    workbook("handout --sealed ./handout").assert_exit(0, &["make unseal"]);
    let rows = |row: fn(usize) -> String| (1000..1060).map(row).collect::<String>();
    instructor.write(
        "groups.csv",
        "canvas_user_id,group_name\n".to_owned()
            + &rows(|id| format!("{id},{}\n", if id < 1002 { "Red team" } else { "" })),
    );
    instructor.write(
        "export.csv",
        "Student,ID,Lab1 (1),Lab2 (2)\nPoints Possible,,10,10\n".to_owned()
            + &rows(|id| format!("Student {id},{id},,\n")),
    );

    for (lab, number) in [1, 14].into_iter().enumerate() {
        let out = format!("Lab{}", lab + 1);
        instructor.write("rubric.toml", format!("late-penalty = 50\nscale = true\n[exercises]\n{number} = {{ points = 4, written = [1, 0] }}"));
        instructor.write("download.zip", zip(&download(lab)));
        let grade = |more: &str| {
            workbook(&format!("grade ./download.zip --rubric ./rubric.toml --out ./{out} {more}"))
        };
        let first =
            grade(&format!("--roster ./groups.csv --gradebook ./export.csv --column {out}"));
        println!(
            "{}",
            first.assert_exit(0, &["probe.py", &format!("make mark {number}.2")]).stdout
        );

        instructor.write("typed", "1 Just so.\n".repeat(59));
        let mut mark = instructor.command(&format!("mark {number}.2 --out ./{out}"));
        run(mark.stdin(File::open(instructor.env.path("typed")).unwrap()))
            .assert_exit(0, &["Marked: 59. Still to mark: 0."]);
        let appeal = "[students.1005]\ntotal = 3\nreason = \"Granted on appeal.\"\n[students.1006]\nreviewed = true";
        instructor.write(&format!("{out}/overrides.toml"), appeal);
        println!("{}", grade("").assert_exit(0, &["Programs to run: 0", "60 of 60"]).stdout);
        assert!(instructor.read(&format!("{out}/class.html")).contains("published"));
    }
    let expected = rows(|id| {
        // An untouched starter does not replace an earlier attempt, so 1022 and 1050 are graded on
        // their first attempt, which is wrong too.
        let points = match id {
            1005 => 6,
            _ if id == 1001 || [0, 3].contains(&(id % 4)) => 10,
            _ => 2,
        } / if id % 10 == 7 { 2 } else { 1 };
        format!("Student {id},{id},{points}\n")
    });
    for (lab, id) in [("Lab1", 1), ("Lab2", 2)] {
        let header = format!("Student,ID,{lab} ({id})\nPoints Possible,,10\n");
        assert_eq!(instructor.read(&format!("{lab}/gradebook.csv")), header + &expected);
    }

    workbook("unseal I --out ./handout").assert_exit(0, &["1, 2, 3, 4, 5, 6."]);
    assert!(instructor.env.path("handout/solutions/01-list-then-watch").exists());
    assert!(!instructor.env.path("handout/solutions/14-someone-wrote-first").exists());
    let kept = root().join("target/term");
    host::files::remove_folder(&kept).unwrap();
    run(instructor.env.command("cp", &["-r"]).arg(instructor.env.path("")).arg(kept))
        .assert_exit(0, &[]);
}
