//! Tests `workbook grade` on made-up classes: resuming after a kill, regrading, merging shards, and
//! reporting an instructor's mistakes.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use serde_json::json;

use crate::{
    sample_class::{Answer::*, Layout, RUBRIC, Student, grades, write_submissions},
    test_env::{TestEnv, run, wait_for},
};

fn grade(env: &TestEnv, submissions: &Path, out: &str) -> Command {
    fs::write(env.path("rubric.toml"), RUBRIC).unwrap();
    let mut command = env.workbook(&["grade"]);
    command.arg(submissions).arg("--out").arg(env.path(out));
    command.arg("--rubric").arg(env.path("rubric.toml"));
    command
}

fn expected(class: &[Student], layout: Layout) -> Vec<String> {
    class.iter().map(|student| student.expected(layout)).collect()
}

fn runs_in(out: &Path) -> Vec<(String, Vec<u8>)> {
    let files = fs::read_dir(out.join("runs")).into_iter().flatten().flatten();
    let files = files.filter(|file| file.path().extension().is_some_and(|it| it == "jsonl"));
    files
        .map(|file| (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap()))
        .collect()
}

/// Kills the grader once it has made `runs`, and then lets it finish.
fn grade_with_a_kill(env: &TestEnv, class: &[Student], layout: Layout, out: &str, runs: usize) {
    let (submissions, folder) = (write_submissions(env, class, layout), env.path(out));
    let mut grader = grade(env, &submissions, out).stderr(Stdio::null()).spawn().unwrap();
    for count in 1..=runs {
        wait_for("the next run", || (runs_in(&folder).len() >= count).then_some(()));
    }
    run(&mut grade(env, &submissions, out)).assert_exit(2, &["another grader"]);
    grader.kill().unwrap();
    grader.wait().unwrap();
    env.assert_nothing_is_left();
    assert!(grades(&folder).iter().any(|row| row.ends_with(",,pending")));

    let mut kept = runs_in(&folder);
    kept.retain(|(_, trace)| {
        !String::from_utf8_lossy(trace).contains("\"verdict\":\"inconclusive\"")
    });
    kept.retain(|(name, _)| !name.contains("starter"));
    run(&mut grade(env, &submissions, out)).assert_exit(0, &[]);
    assert_eq!(grades(&folder), expected(class, layout));
    let now = runs_in(&folder);
    assert!(kept.iter().all(|run| now.contains(run)), "a run was made again");
}

#[test]
fn a_small_class_is_graded_resumed_regraded_and_merged() {
    let env = TestEnv::with_shared_cluster();
    let mut class = vec![
        Student { id: 1001, answers: Some([Solution, Starter, RightVariant]) },
        Student { id: 1002, answers: Some([RightVariant, Nothing, WrongVariant]) },
        Student { id: 1003, answers: None },
        Student { id: 1004, answers: Some([EditedStarter, Nothing, Typo]) },
    ];
    let out = env.path("out");
    grade_with_a_kill(&env, &class, Layout::Folder, "out", 4);
    let read = |file: &str| fs::read_to_string(out.join(file)).unwrap();
    for expected in
        ["overwrote-another", "make check-exercise 14 SEED=1", "<svg class=\"timeline\""]
    {
        assert!(read("feedback/1002.html").contains(expected), "{expected}");
    }
    assert!(read("feedback/1004.html").contains("&quot;&lt;b&gt;&quot;"));
    for expected in ["missed-delete", "is a damaged zip", "&lt;script&gt;no idea"] {
        assert!(read("class.html").contains(expected), "{expected}");
    }

    // The same sources in another layout need no run, and so no sandbox either.
    for layout in [Layout::Moodle, Layout::Canvas] {
        let mut command = grade(&env, &write_submissions(&env, &class, layout), "out");
        run(command.env("PATH", "/bin"))
            .assert_exit(0, &["Programs to run: 0", "3 of 4 have a grade"]);
        assert_eq!(grades(&out), expected(&class, layout));
    }

    let overrides = include_str!("../fixtures/overrides-1.toml");
    fs::write(out.join("overrides.toml"), overrides).unwrap();
    fs::write(env.path("book.csv"), "Student;ID;Lab (5)\r\nOne;1001;\r\nNine;1009;\r\n").unwrap();
    class[3].answers = Some([Solution, Nothing, Typo]);
    let download = write_submissions(&env, &class, Layout::Canvas);
    run(grade(&env, &download, "out").arg("--gradebook").arg(env.path("book.csv"))).assert_exit(
        0,
        &["Programs to run: 1", "Nine (1009)", "not in the grade book: student (1002)"],
    );
    let rows = [
        "1001,0.25,0,4,yes,3.13,graded",
        "1002,1,0,0,yes,0.5,graded",
        "1003,,,,no,1.5,overridden",
        "1004,1,0,0,no,1,graded",
    ];
    assert_eq!(
        (grades(&out), read("overrides.toml")),
        (rows.map(String::from).into(), overrides.into())
    );
    assert_eq!(read("gradebook.csv"), "Student;ID;Lab (5)\r\nOne;1001;3,13\r\n");
    assert!(read("feedback/1001.html").contains("Good &lt;b&gt;notes"));

    fs::remove_file(out.join("overrides.toml")).unwrap();
    run(grade(&env, &download, "second").args(["--shard", "2/2", "--merge"]).arg(&out))
        .assert_exit(0, &[]);
    assert_eq!(grades(&env.path("second")), [1, 3].map(|at| class[at].expected(Layout::Canvas)));
    run(grade(&env, &download, "all").arg("--merge").arg(env.path("second")))
        .assert_exit(0, &["Programs to run: 0"]);
    assert_eq!(grades(&env.path("all")), expected(&class, Layout::Canvas));
}

#[test]
fn a_folder_from_the_first_release_is_not_graded_on_later_exercises() {
    let env = TestEnv::new();
    let class = [1, 2].map(|id| Student { id, answers: Some([Nothing; 3]) });
    let class = write_submissions(&env, &class, Layout::Folder);
    fs::create_dir(env.path("old")).unwrap();
    let column = |number| {
        let most = if number == 28 { 10 } else { 1 };
        json!({ "exercise": number, "name": "", "title": "", "most": most, "seeds": [1] })
    };
    let exercises: Vec<_> = (1..=28).map(column).collect();
    let results = json!({ "format": 1, "most": 37, "late_penalty": 0, "exercises": exercises, "students": [] });
    fs::write(env.path("old/results.json"), results.to_string()).unwrap();
    for (out, expected) in [("old", "of 37."), ("old", "43, 44 do not count"), ("new", "of 53.")] {
        run(env.workbook(&["grade"]).arg(&class).arg("--out").arg(env.path(out)))
            .assert_exit(0, &[expected]);
    }
}

#[test]
fn the_instructors_mistakes_are_named_before_any_work() {
    let env = TestEnv::new();
    let class = write_submissions(
        &env,
        &[1, 2].map(|id| Student { id, answers: Some([Solution; 3]) }),
        Layout::Folder,
    );
    fs::write(class.join("ada.pdf"), "").unwrap();
    let command = || grade(&env, &class, "out");
    run(&mut grade(&env, &env.path("none"), "out"))
        .assert_exit(2, &["cannot read the submissions"]);
    run(command().args(["--shard", "3/2"])).assert_exit(2, &["2/4"]);
    run(command().args(["--gradebook", "LICENSE"])).assert_exit(2, &["cannot use the grade book"]);
    let mut with_a_typo = command();
    fs::write(env.path("rubric.toml"), "[exercises]\n1 = 1\n9 = two").unwrap();
    run(&mut with_a_typo).assert_exit(2, &["rubric.toml, line 3", "9 = two"]);
    assert!(!env.path("out").exists());

    env.script("bin/bwrap", "echo 'setting up uid map: Permission denied' >&2; exit 1");
    let path = format!("{}:{}", env.path("bin").display(), std::env::var("PATH").unwrap());
    run(command().env("PATH", path))
        .assert_exit(2, &["cannot be sandboxed", "uid map", "--no-sandbox", "tar.gz: ada.pdf"]);
    for (text, expected) in [
        ("[students.3]", "line 1: no submission has the id `3`"),
        ("[students.1]\n9 = 3", "line 2: `9` should be from 0 to 2"),
    ] {
        fs::write(env.path("out/overrides.toml"), text).unwrap();
        run(&mut command()).assert_exit(2, &[expected]);
    }
    assert!(runs_in(&env.path("out")).is_empty());

    fs::write(env.path("out/grades.csv"), "Student,ID\nOne,1\n").unwrap();
    run(command().arg("--gradebook").arg(env.path("out/grades.csv")))
        .assert_exit(2, &["replace your export"]);
    fs::write(env.path("out/results.json"), include_str!("../fixtures/results-1.json")).unwrap();
    let mut next_week = command();
    fs::write(env.path("rubric.toml"), "[exercises]\n9 = 1").unwrap();
    run(&mut next_week).assert_exit(2, &["its own folder"]);
}

#[test]
#[ignore = "takes ten minutes: make test-class"]
fn a_class_of_30_gets_its_grades_in_every_shape() {
    let env = TestEnv::new();
    let choices = [
        Solution,
        WrongVariant,
        RightVariant,
        Starter,
        Solution,
        EditedStarter,
        Typo,
        RightVariant,
        Nothing,
        Solution,
        WrongVariant,
    ];
    let student = |nth: usize| Student {
        id: 1001 + nth,
        answers: (nth % 13 != 7)
            .then(|| [0, 3, 7].map(|offset| choices[(nth + offset) % choices.len()])),
    };
    let class: Vec<Student> = (0..30).map(student).collect();
    for layout in [Layout::Folder, Layout::Canvas, Layout::Moodle] {
        let (started, out) = (Instant::now(), format!("{layout:?}"));
        run(&mut grade(&env, &write_submissions(&env, &class, layout), &out)).assert_exit(0, &[]);
        assert_eq!(grades(&env.path(&out)), expected(&class, layout));
        println!(
            "{layout:?}: {} runs in {:.0?}",
            runs_in(&env.path(&out)).len(),
            started.elapsed()
        );
    }
    grade_with_a_kill(&env, &class, Layout::Canvas, "killed", 36);
}
