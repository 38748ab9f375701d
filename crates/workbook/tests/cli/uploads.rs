//! Tests `workbook grade` on untidy uploads. Anything that looks like a student's work must be
//! graded, or listed for the instructor to review.

use std::fs;

use crate::{
    instructor::{Instructor, starter, upload},
    sample_class::{file, variant, write_files, zip},
    small_course::{EXERCISE_1, solution},
    test_env::{read, run},
};

#[test]
fn work_that_is_out_of_place_is_graded_or_listed() {
    let (right, untouched, notes) =
        (solution("src/main.rs"), starter("src/main.rs"), solution("notes.md"));
    let in_one = |name: &str, text: &str| [file(format!("{EXERCISE_1}/{name}"), text)];
    let retyped = notes.replace("## 1.", "## 1)").replace("## 2.", "### 2.");
    let manifest =
        starter("Cargo.toml").replace("[dependencies]", "[dependencies]\nitertools = \"0.14\"");
    let download = vec![
        file("a_11_501_submission.zip", upload(&untouched, &[])),
        file("a_11_601_main.rs", &*right),
        file("b_12_502_work.zip", zip(&[file("exercises/01/src/main.rs", &*right)])),
        file("c_13_503_work.zip", upload(&untouched, &in_one("probe.py", "print('SYNCED')"))),
        file("d_14_504_work.zip", upload(&right, &[])),
        file("d_14_604_notes.md", &*notes),
        file("e_15_505_work.zip", upload(&right, &in_one("notes.txt", &notes))),
        file("f_16_506_work.zip", upload(&right, &in_one("notes.md", &retyped))),
        file(
            "g_17_507_work.zip",
            upload(&format!("{right}use itertools as _;\n"), &in_one("Cargo.toml", &manifest)),
        ),
        // A later upload of the whole course still has the starter here.
        file("h_18_508_work.zip", upload(&right, &[])),
        file("h_18_608_work-1.zip", upload(&untouched, &in_one("notes.md", &notes))),
        file(
            "i_19_509_work.zip",
            upload(
                &untouched,
                &[in_one(".starter/src/main.rs", &right), in_one(".starter/notes.md", &notes)]
                    .concat(),
            ),
        ),
        file("j_20_510_main.rs", &*right),
        file(
            "k_21_511_work.zip",
            upload(&right, &in_one(".starter/src/main.rs", "// An earlier release's.")),
        ),
    ];
    let instructor = Instructor::new("[exercises]\n1 = { points = 2, choice = 1 }", &download);
    instructor.env.use_shared_cluster();
    instructor.grade("").assert_exit(0, &["Look at c (13)", "probe.py", "adds itertools"]);
    let rows = [
        "11 2.0 graded",
        "12 2.0 graded",
        "13 0.0 review",
        "14 3.0 graded",
        "15 3.0 graded",
        "16 3.0 graded",
        "17 0.0 review",
        "18 3.0 graded",
        "19 3.0 graded",
        "20 2.0 graded",
        "21 2.0 graded",
    ];
    assert_eq!(instructor.rows("out"), rows);
    let class = instructor.read("out/class.html");
    for (id, expected) in [(13, "probe.py was not used"), (17, "adds itertools")] {
        assert!(instructor.read(&format!("out/feedback/{id}.html")).contains(expected), "{id}");
        assert!(class.find(expected).unwrap() < class.find("students/11.html").unwrap(), "{id}");
    }

    // With two exercises, a bare `main.rs` might be either's.
    instructor.write("rubric.toml", "[exercises]\n1 = 2\n2 = 1");
    instructor.write("out/overrides.toml", "[students.13]\nreviewed = true");
    instructor.grade("").assert_exit(0, &["main.rs was not used"]);
    assert_eq!(instructor.rows("out")[..3], ["11 0.0 review", "12 2.0 graded", "13 0.0 graded"]);
    assert_eq!(instructor.rows("out")[9], "20 0.0 review");

    // Of these two, only exercise 1 has a starter that opens with its comment.
    instructor.write("rubric.toml", "[exercises]\n1 = 2\n9 = 1");
    let merge = "grade ./download.zip --rubric ./rubric.toml --out ./other --merge ./out";
    run(&mut instructor.command(merge)).assert_exit(2, &["a merge does not use them"]);
    instructor.write("out/overrides.toml", "");
    run(&mut instructor.command(merge)).assert_exit(0, &["Programs to run: 0"]);
    assert_eq!(instructor.rows("other")[9], "20 2.0 graded");
}

#[test]
fn a_link_beside_the_work_is_ignored_and_a_truncated_trace_is_run_again() {
    let instructor = Instructor::new("[exercises]\n1 = 1", &[]);
    instructor.env.use_shared_cluster();
    let work = instructor.env.path("work");
    write_files(
        &work,
        &[file(format!("{EXERCISE_1}/src/main.rs"), starter("src/main.rs") + "fn _begun() {}\n")],
    );
    fs::create_dir_all(work.join("venv/bin")).unwrap();
    std::os::unix::fs::symlink("/usr/bin/python3", work.join("venv/bin/python3")).unwrap();
    let packed = instructor
        .env
        .command("tar", &["czf", "-", "."])
        .current_dir(work)
        .output()
        .unwrap()
        .stdout;
    instructor.write("download.zip", zip(&[file("a_11_501_work.tar.gz", packed)]));
    instructor.grade("").assert_exit(0, &[]);
    assert_eq!(instructor.rows("out"), ["11 0.0 graded"]);

    for trace in host::files::entries(&instructor.env.path("out/runs")).unwrap() {
        let text = fs::read_to_string(&trace).unwrap();
        if text.contains("missed-delete") && !host::files::file_name(&trace).contains("starter") {
            fs::write(trace, text.split_inclusive('\n').take(5).collect::<String>()).unwrap();
        }
    }
    instructor.grade("").assert_exit(0, &["Programs to run: 1"]);
    assert!(instructor.read("out/feedback/11.html").contains("missed-delete"));
}

#[test]
fn probes_that_flood_the_server_fail_and_nobody_is_run_again() {
    let nine = "09-empty-is-not-absent";
    let programs = [variant(nine, "hot-loop"), read(format!("solutions/{nine}/src/main.rs"))];
    let student = |id: usize| {
        file(format!("{id}/exercises/{nine}/src/main.rs"), format!("{}// {id}\n", programs[id % 2]))
    };
    let instructor =
        Instructor::new("[exercises]\n9 = 1", &(0..4).map(student).collect::<Vec<_>>());
    instructor.grade("").assert_exit(0, &[]);
    assert_eq!(
        instructor.rows("out"),
        ["0 0.0 graded", "1 1.0 graded", "2 0.0 graded", "3 1.0 graded"]
    );
    assert!(instructor.read("out/feedback/0.html").contains("request-flood"));
}

#[test]
fn gradescope_gets_the_late_penalty_and_the_points_so_far_when_time_runs_out() {
    let instructor = Instructor::new("late-penalty = 50\n[exercises]\n1 = 2\n2 = 2", &[]);
    instructor.env.use_shared_cluster();
    instructor.write(&format!("submission/{EXERCISE_1}/src/main.rs"), solution("src/main.rs"));
    let metadata = r#"{"created_at": "2026-07-02T00:00:00Z", "assignment": {"due_date": "2026-07-01T14:00:00-07:00"}}"#;
    instructor.write("submission_metadata.json", metadata);
    let score = |more: &str, code| {
        let line = format!(
            "grade ./submission --rubric ./rubric.toml --out ./out --gradescope ./score.json {more}"
        );
        run(&mut instructor.command(&line)).assert_exit(code, &[]);
        serde_json::from_str::<serde_json::Value>(&instructor.read("score.json")).unwrap()["score"]
            .as_f64()
    };
    assert_eq!(score("", 0), Some(1.0));
    instructor.write(
        "submission/exercises/02-watches-end/src/main.rs",
        read("solutions/02-watches-end/src/main.rs"),
    );
    assert_eq!(score("--minutes 0", 3), Some(1.0));
}
