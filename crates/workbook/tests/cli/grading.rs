//! `grade`, on made-up classes.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use serde_json::json;

use crate::{
    class::{Did::*, RUBRIC, Shape, Student, grades, hand_in},
    desk::{Desk, run, wait_for},
};

fn grade(desk: &Desk, submissions: &Path, out: &str) -> Command {
    fs::write(desk.path("rubric.toml"), RUBRIC).unwrap();
    let mut command = desk.workbook(&["grade"]);
    command.arg(submissions).arg("--out").arg(desk.path(out));
    command.arg("--rubric").arg(desk.path("rubric.toml"));
    command
}

fn expected(class: &[Student], shape: Shape) -> Vec<String> {
    class.iter().map(|student| student.expected(shape)).collect()
}

fn runs_in(out: &Path) -> Vec<(String, Vec<u8>)> {
    let files = fs::read_dir(out.join("runs")).into_iter().flatten().flatten();
    let files = files.filter(|file| file.path().extension().is_some_and(|it| it == "jsonl"));
    files
        .map(|file| (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap()))
        .collect()
}

/// Kills the grader once it has made `runs`, and then lets it finish.
fn grade_with_a_kill(desk: &Desk, class: &[Student], shape: Shape, out: &str, runs: usize) {
    let (submissions, folder) = (hand_in(desk, class, shape), desk.path(out));
    let mut grader = grade(desk, &submissions, out).stderr(Stdio::null()).spawn().unwrap();
    for count in 1..=runs {
        wait_for("the next run", || (runs_in(&folder).len() >= count).then_some(()));
    }
    run(&mut grade(desk, &submissions, out)).ends(2, &["another grader"]);
    grader.kill().unwrap();
    grader.wait().unwrap();
    desk.assert_nothing_is_left();
    assert!(grades(&folder).iter().any(|row| row.ends_with(",,pending")));

    let mut kept = runs_in(&folder);
    kept.retain(|(_, trace)| {
        !String::from_utf8_lossy(trace).contains("\"verdict\":\"inconclusive\"")
    });
    kept.retain(|(name, _)| !name.contains("starter"));
    run(&mut grade(desk, &submissions, out)).ends(0, &[]);
    assert_eq!(grades(&folder), expected(class, shape));
    let now = runs_in(&folder);
    assert!(kept.iter().all(|run| now.contains(run)), "a run was made again");
}

#[test]
fn a_small_class_is_graded_resumed_regraded_and_merged() {
    let desk = Desk::new();
    let mut class = vec![
        Student { id: 1001, did: Some([Solution, Starter, RightVariant]) },
        Student { id: 1002, did: Some([RightVariant, Nothing, WrongVariant]) },
        Student { id: 1003, did: None },
        Student { id: 1004, did: Some([EditedStarter, Nothing, Typo]) },
    ];
    let out = desk.path("out");
    grade_with_a_kill(&desk, &class, Shape::Folder, "out", 4);
    let read = |file: &str| fs::read_to_string(out.join(file)).unwrap();
    for words in ["overwrote-another", "make check-exercise 14 SEED=1", "<svg class=\"timeline\""] {
        assert!(read("feedback/1002.html").contains(words), "{words}");
    }
    assert!(read("feedback/1004.html").contains("&quot;&lt;b&gt;&quot;"));
    for words in ["missed-delete", "is a damaged zip", "&lt;script&gt;no idea"] {
        assert!(read("class.html").contains(words), "{words}");
    }

    // The same sources in another shape need no run, and so no sandbox either.
    for shape in [Shape::Moodle, Shape::Canvas] {
        let mut command = grade(&desk, &hand_in(&desk, &class, shape), "out");
        run(command.env("PATH", "/bin")).ends(0, &["Programs to run: 0", "3 of 4 have a grade"]);
        assert_eq!(grades(&out), expected(&class, shape));
    }

    let overrides = include_str!("../fixtures/overrides-1.toml");
    fs::write(out.join("overrides.toml"), overrides).unwrap();
    fs::write(desk.path("book.csv"), "Student;ID;Lab (5)\r\nOne;1001;\r\nNine;1009;\r\n").unwrap();
    class[3].did = Some([Solution, Nothing, Typo]);
    let download = hand_in(&desk, &class, Shape::Canvas);
    run(grade(&desk, &download, "out").arg("--gradebook").arg(desk.path("book.csv")))
        .ends(0, &["Programs to run: 1", "Nine (1009)", "not in the grade book: student (1002)"]);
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

    run(grade(&desk, &download, "second").args(["--shard", "2/2", "--merge"]).arg(&out))
        .ends(0, &[]);
    assert_eq!(grades(&desk.path("second")), [1, 3].map(|at| class[at].expected(Shape::Canvas)));
    run(grade(&desk, &download, "all").arg("--merge").arg(desk.path("second")))
        .ends(0, &["Programs to run: 0"]);
    assert_eq!(grades(&desk.path("all")), expected(&class, Shape::Canvas));
}

#[test]
fn a_folder_from_the_first_release_is_not_graded_on_later_exercises() {
    let desk = Desk::new();
    let class = [1, 2].map(|id| Student { id, did: Some([Nothing; 3]) });
    let class = hand_in(&desk, &class, Shape::Folder);
    fs::create_dir(desk.path("old")).unwrap();
    let column = |number| {
        let most = if number == 28 { 10 } else { 1 };
        json!({ "exercise": number, "name": "", "title": "", "most": most, "seeds": [1] })
    };
    let exercises: Vec<_> = (1..=28).map(column).collect();
    let results = json!({ "format": 1, "most": 37, "late_penalty": 0, "exercises": exercises, "students": [] });
    fs::write(desk.path("old/results.json"), results.to_string()).unwrap();
    for (out, words) in [("old", "of 37."), ("old", "39, 40 do not count"), ("new", "of 49.")] {
        run(desk.workbook(&["grade"]).arg(&class).arg("--out").arg(desk.path(out)))
            .ends(0, &[words]);
    }
}

#[test]
fn the_instructors_mistakes_are_named_before_any_work() {
    let desk = Desk::new();
    let class =
        hand_in(&desk, &[1, 2].map(|id| Student { id, did: Some([Solution; 3]) }), Shape::Folder);
    fs::write(class.join("ada.pdf"), "").unwrap();
    let command = || grade(&desk, &class, "out");
    run(&mut grade(&desk, &desk.path("none"), "out")).ends(2, &["cannot read the submissions"]);
    run(command().args(["--shard", "3/2"])).ends(2, &["2/4"]);
    run(command().args(["--gradebook", "LICENSE"])).ends(2, &["cannot use the grade book"]);
    let mut with_a_typo = command();
    fs::write(desk.path("rubric.toml"), "[exercises]\n1 = 1\n9 = two").unwrap();
    run(&mut with_a_typo).ends(2, &["rubric.toml, line 3", "9 = two"]);
    assert!(!desk.path("out").exists());

    desk.script("bin/bwrap", "echo 'setting up uid map: Permission denied' >&2; exit 1");
    let path = format!("{}:{}", desk.path("bin").display(), std::env::var("PATH").unwrap());
    run(command().env("PATH", path))
        .ends(2, &["cannot be sandboxed", "uid map", "--no-sandbox", "tar.gz: ada.pdf"]);
    for (text, words) in [
        ("[students.3]", "line 1: no submission has the id `3`"),
        ("[students.1]\n9 = 3", "line 2: `9` should be from 0 to 2"),
    ] {
        fs::write(desk.path("out/overrides.toml"), text).unwrap();
        run(&mut command()).ends(2, &[words]);
    }
    assert!(runs_in(&desk.path("out")).is_empty());

    fs::write(desk.path("out/grades.csv"), "Student,ID\nOne,1\n").unwrap();
    run(command().arg("--gradebook").arg(desk.path("out/grades.csv")))
        .ends(2, &["replace your export"]);
    fs::write(desk.path("out/results.json"), include_str!("../fixtures/results-1.json")).unwrap();
    let mut next_week = command();
    fs::write(desk.path("rubric.toml"), "[exercises]\n9 = 1").unwrap();
    run(&mut next_week).ends(2, &["a folder of its own"]);
}

#[test]
#[ignore = "takes ten minutes: make test-class"]
fn a_class_of_30_gets_its_grades_in_every_shape() {
    let desk = Desk::new();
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
        did: (nth % 13 != 7)
            .then(|| [0, 3, 7].map(|offset| choices[(nth + offset) % choices.len()])),
    };
    let class: Vec<Student> = (0..30).map(student).collect();
    for shape in [Shape::Folder, Shape::Canvas, Shape::Moodle] {
        let (started, out) = (Instant::now(), format!("{shape:?}"));
        run(&mut grade(&desk, &hand_in(&desk, &class, shape), &out)).ends(0, &[]);
        assert_eq!(grades(&desk.path(&out)), expected(&class, shape));
        println!(
            "{shape:?}: {} runs in {:.0?}",
            runs_in(&desk.path(&out)).len(),
            started.elapsed()
        );
    }
    grade_with_a_kill(&desk, &class, Shape::Canvas, "killed", 36);
}
