//! Tests the commands that a learner uses between checks: `progress`, `solution`, `reset` and
//! `page`. Also checks that make's help covers every command.

use std::{fs, io::Write, process::Stdio};

use editions::FileTree;

use crate::{
    small_course::{SmallCourse, solution},
    test_env::{CommandOutput, TestEnv, root, run},
};

#[test]
fn progress_follows_an_exercise_from_untouched_to_edited_since_it_passed() {
    let env = TestEnv::with_shared_cluster();
    let course = SmallCourse::new(&env, 1);
    let workbook = |args: &[&str]| run(&mut course.workbook(args));
    let assert_progress = |expected: &str| _ = workbook(&["progress"]).assert_exit(0, &[expected]);

    assert_progress("I. Keep a cache alive 1 untouched");
    assert_progress("next Lesson: the async Rust that a probe needs then Chapter 1:");
    workbook(&["check", "1", "--solution"]).assert_exit(0, &[]);
    assert_progress("1 untouched");
    course.save("src/main.rs", "fn main() {");
    assert_progress("1 begun");
    workbook(&["check", "1"]).assert_exit(1, &[]);
    assert_progress("1 failed");

    course.solve();
    let next_steps =
        ["nothing is written down", "next Chapter 2:", "exercises/02-watches-end/src/main.rs"];
    workbook(&["check", "1"]).assert_exit(0, &next_steps);
    assert_progress("1 of 2 passed");
    workbook(&["solution", "1"]).assert_exit(0, &["answers to the questions"]);
    course.save("src/main.rs", &(solution("src/main.rs") + "// More.\n"));
    assert_progress("1 edited");
    course.save("src/main.rs", &solution("src/main.rs").replace('\n', "\r\n"));
    assert_progress("1 passed");

    let page =
        workbook(&["page"]).assert_exit(0, &["file://", "a%20user%27s%20folder"]).stdout.clone();
    let name = page.trim().rsplit('/').next().unwrap();
    assert!(fs::read_to_string(env.path("state/traces").join(name)).unwrap().contains(">PASS<"));
}

#[test]
fn the_core_route_is_remembered_and_leads_through_its_lessons() {
    let env = TestEnv::new();
    let course = env.path("course");
    FileTree::with_original_exercises(&root()).unwrap().write_into(&course).unwrap();
    let workbook = |args: &[&str]| run(env.workbook(args).current_dir(&course));
    let begin =
        |name: &str| fs::write(course.join(format!("exercises/{name}/src/main.rs")), "").unwrap();

    let listed = workbook(&["progress", "--route", "core"]);
    listed.assert_exit(0, &["0 of 12 passed", "3 untouched", "then Chapter 1:"]);
    assert!(!listed.stdout.contains(" 2 untouched"));
    begin("09-empty-is-not-absent");
    begin("11-queue-keys");
    workbook(&["progress"])
        .assert_exit(0, &["next Lesson: watcher and reflector", "then Chapter 9:"]);
    workbook(&["progress", "--route", "all"])
        .assert_exit(0, &["0 of 44 passed", "next Chapter 11:"]);
}

#[test]
fn the_multiple_choice_question_is_marked_and_explained_once_it_is_answered() {
    let env = TestEnv::new();
    let course = SmallCourse::new(&env, 2);
    let workbook = |args: &[&str]| run(&mut course.workbook(args));
    let (asked, key) = (fs::read_to_string(course.file("notes.md")).unwrap(), solution("notes.md"));
    let reason = key.split("\n\n").nth(3).unwrap().lines().next().unwrap();

    assert!(
        !workbook(&["progress", "1"])
            .assert_exit(0, &["nothing is written"])
            .stdout
            .contains("should")
    );
    course.save("notes.md", &asked.replacen("- [ ]", "- [x]", 1));
    workbook(&["progress"]).assert_exit(0, &["notes 1/3, wrong", "is wrong. It should be", reason]);
    workbook(&["progress", "1"]).assert_exit(0, &["questions 2 and 3 are unanswered"]);
    course.save("notes.md", &format!("\u{feff}{}", key.replace('\n', "\r\n")));
    workbook(&["progress", "1"]).assert_exit(0, &["notes 3/3, right", reason]);
}

#[test]
fn a_format_1_progress_file_opens_whole_and_a_later_one_is_left_alone() {
    let env = TestEnv::new();
    let course = SmallCourse::new(&env, 3);
    let (file, fixture) =
        (env.path("state/progress.toml"), include_str!("../fixtures/progress-1.toml"));
    fs::create_dir(env.path("state")).unwrap();
    fs::write(&file, fixture).unwrap();
    run(&mut course.workbook(&["progress"])).assert_exit(0, &["1 edited", "2 failed"]);
    run(&mut course.workbook(&["hint", "1"])).assert_exit(0, &["Hint 1"]);
    let mut expected: toml::Table = fixture.parse().unwrap();
    expected["hints"].as_table_mut().unwrap().insert("1".into(), 1.into());
    assert_eq!(fs::read_to_string(&file).unwrap().parse::<toml::Table>().unwrap(), expected);

    fs::write(&file, "format = 2\nhints = 5\n").unwrap();
    run(&mut course.workbook(&["progress"])).assert_exit(2, &["later workbook"]);
    course.save("src/main.rs", "fn main() {");
    run(&mut course.workbook(&["check", "1"])).assert_exit(1, &["does-not-compile", "not added"]);
    assert_eq!(fs::read_to_string(&file).unwrap(), "format = 2\nhints = 5\n");

    for renamed in ["progress.damaged.", "progress.damaged.2"] {
        fs::write(&file, b"\xff\0").unwrap();
        let outcome = run(&mut course.workbook(&["progress"]));
        outcome.assert_exit(0, &[renamed.trim_end_matches('.'), "0 of 2 passed"]);
    }
}

#[test]
fn the_solution_asks_for_confirmation_before_a_pass() {
    let env = TestEnv::new();
    let answering = |answer: &str| -> CommandOutput {
        let mut command = env.workbook(&["solution", "1"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(answer.as_bytes()).unwrap();
        child.wait_with_output().unwrap().into()
    };
    assert!(!answering("\n").assert_exit(0, &["Not shown"]).stdout.contains("+++"));
    assert_eq!(answering("").assert_exit(2, &["YES=1"]).stdout, "");

    let course = SmallCourse::new(&env, 4);
    answering("Yes\n").assert_exit(0, &["anyway?", "solutions/01-list-then-watch/notes.md"]);
    let shown = run(&mut course.workbook(&["solution", "1", "--yes"]));
    shown.assert_exit(0, &["+++ solutions/01-list-then-watch/src/main.rs", "-// TODO"]);
    assert!(!shown.stdout.contains("ANCHOR") && !shown.stdout.contains("solution-01"));
}

#[test]
fn reset_keeps_every_backup_and_leaves_the_notes() {
    let env = TestEnv::new();
    let course = SmallCourse::new(&env, 5);
    let reset = || run(&mut course.workbook(&["reset", "1"]));
    let read = |path| fs::read_to_string(path).unwrap();
    reset().assert_exit(0, &["already"]);

    course.save("notes.md", "mine");
    for (text, backup) in [("first", "01-list-then-watch"), ("second", "01-list-then-watch.2")] {
        course.save("src/main.rs", text);
        course.save("src/extra.rs", text);
        reset().assert_exit(0, &[&format!("backups/{backup}")]);
        assert_eq!(read(env.path(&format!("state/backups/{backup}/src/extra.rs"))), text);
        assert!(!course.file("src/extra.rs").exists());
    }
    assert_eq!(read(env.path("state/backups/01-list-then-watch/src/main.rs")), "first");

    fs::remove_dir_all(course.file("src")).unwrap();
    fs::remove_file(course.file("Cargo.toml")).unwrap();
    reset().assert_exit(0, &["as it shipped"]);
    assert_eq!(read(course.file("src/main.rs")), read(course.file(".starter/src/main.rs")));
    assert_eq!(read(course.file("notes.md")), "mine");
}

#[test]
fn colour_and_width_follow_the_terminal() {
    let env = TestEnv::new();
    let progress = |variables: &[(&str, &str)]| {
        run(env.workbook(&["progress"]).env_remove("NO_COLOR").envs(variables.iter().copied()))
            .stdout
    };
    assert!(progress(&[("CLICOLOR_FORCE", "1")]).contains('\u{1b}'));
    assert!(!progress(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]).contains('\u{1b}'));
    let narrow = progress(&[("COLUMNS", "50")]);
    let table = narrow.split("passed.").next().unwrap();
    assert!(!narrow.contains('\u{1b}') && table.lines().all(|line| line.chars().count() <= 50));

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(run(env.workbook(&["progress"]).stdout(writer)).assert_exit(0, &[]).stderr, "");
}

#[test]
fn each_command_has_a_make_target_and_each_target_a_line_of_help() {
    let env = TestEnv::new();
    let help = run(&mut env.command("make", &["help"])).stdout;
    let makefile = fs::read_to_string(root().join("Makefile")).unwrap();
    let targets = makefile.lines().filter_map(|line| Some(line.split_once(": ")?.0));
    let targets =
        targets.filter(|name| name.bytes().all(|it| it.is_ascii_lowercase() || it == b'-'));
    let usage = run(&mut env.workbook(&["--help"])).stdout;
    let commands =
        usage.split("Commands:\n").nth(1).unwrap().lines().take_while(|it| !it.is_empty());
    let commands = commands.map(|line| line.split_whitespace().next().unwrap());
    for name in targets.chain(commands).filter(|name| !["init", "dev", "help"].contains(name)) {
        assert!(help.contains(&format!("make {name}")), "{name}");
    }
}
