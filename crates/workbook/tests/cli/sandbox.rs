//! Tests the sandbox in which `workbook grade` builds and runs students' code, with one submission
//! that runs into each of its limits.

use std::{fs, net::TcpListener};

use serde_json::Value;

use crate::{
    instructor::Instructor,
    sample_class::{file, variant, write_files},
    small_course::solution,
    test_env::{TestEnv, root, run},
};

#[test]
fn a_submission_is_stopped_by_each_limit_and_harms_no_other() {
    let env = TestEnv::with_shared_cluster();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (our_solution, class) =
        (root().join("solutions/01-list-then-watch/src/main.rs"), env.path("class"));
    let neighbour = class.join("honest/exercises/01-list-then-watch/src/main.rs");
    fs::write(env.path("secret"), "").unwrap();
    let main = |body: &str| format!("fn main() {{ {body} }}");
    let lists_visible_files = format!(
        r#"let seen: Vec<_> = {:?}.into_iter().filter(|path| std::fs::exists(path).unwrap_or(true)).collect();
        panic!("sees {{seen:?}} and {{:?}}", std::env::var("WORKBOOK_STATE"))"#,
        [
            &our_solution,
            &neighbour,
            &env.path("secret"),
            &env.path("out"),
            &std::env::home_dir().unwrap().join(".cargo")
        ],
    );
    let cases = [
        ("includes", format!("include!({our_solution:?});"), "couldn't read"),
        ("copies", format!("include!({neighbour:?});"), "couldn't read"),
        ("looks", main(&lists_visible_files), "sees [] and Err(NotPresent)"),
        (
            "connects",
            main(&format!(
                "std::net::TcpStream::connect({:?}).unwrap();",
                listener.local_addr().unwrap().to_string()
            )),
            "ConnectionRefused",
        ),
        (
            "writes",
            main(
                r#"panic!("wrote {:?}", ["/x", "/dev/shm/x", "/usr/x", "probe"].map(|path| std::fs::write(path, "").is_ok()))"#,
            ),
            "wrote [false, false, false, false]",
        ),
        (
            "fills",
            main(
                r#"(0..40).for_each(|name| std::fs::write(name.to_string(), vec![1; 1 << 20]).unwrap())"#,
            ),
            "StorageFull",
        ),
        (
            "swells",
            main("let _all = std::hint::black_box(vec![1_u8; 700 << 20]); std::thread::park()"),
            "more than 512 MB",
        ),
        (
            "forks",
            main(
                r#"for _ in 0..200 { std::process::Command::new("sleep").arg("60").spawn().unwrap(); } std::thread::park()"#,
            ),
            "more than 128 processes",
        ),
        ("hangs", main("loop { std::thread::park() }"), "never-connected"),
        ("honest", solution("src/main.rs"), "\"verdict\":\"pass\""),
    ];
    let files = cases.iter().map(|(id, code, _)| {
        file(format!("{id}/exercises/01-list-then-watch/src/main.rs"), code.clone())
    });
    write_files(&class, &files.collect::<Vec<_>>());
    let mut command = env.workbook(&["grade"]);
    run(command.arg(&class).arg("--out").arg(env.path("out")))
        .assert_exit(0, &["10 of 10 have a grade"]);
    env.assert_nothing_is_left();

    let results: Value =
        serde_json::from_slice(&fs::read(env.path("out/results.json")).unwrap()).unwrap();
    for (id, _, expected) in cases {
        let student =
            results["students"].as_array().unwrap().iter().find(|it| it["id"] == id).unwrap();
        let trace = student["exercises"][0]["runs"][0]["trace"].as_str().unwrap();
        let trace = fs::read_to_string(env.path("out").join(trace)).unwrap();
        assert!(trace.contains(expected), "{id}: {trace}");
        assert_eq!(student["total"], f64::from(id == "honest"), "{id}");
    }
}

#[test]
fn a_build_that_is_killed_is_repeated_and_then_gets_no_score() {
    let env = TestEnv::with_shared_cluster();
    let student = |id: &str, code: String| {
        file(format!("{id}/exercises/01-list-then-watch/src/main.rs"), code)
    };
    let files = [
        student("lucky", solution("src/main.rs")),
        student("unlucky", solution("src/main.rs") + "// unlucky"),
    ];
    write_files(&env.path("class"), &files);
    // The build calls `nice`, and with no sandbox takes it from our PATH.
    let log = host::shell_quote(env.path("tries"));
    env.script(
        "bin/nice",
        &format!(r#"if grep -q unlucky src/main.rs; then echo >> {log}; exit 137; fi; exec "$@""#),
    );
    let grade = |path: String| {
        let mut command = env.workbook(&["grade", "--no-sandbox"]);
        run(command.arg(env.path("class")).arg("--out").arg(env.path("out")).env("PATH", path))
    };
    let path = std::env::var("PATH").unwrap();
    grade(format!("{}:{path}", env.path("bin").display())).assert_exit(
        3,
        &["Repeating it alone", "1 of 2 have a grade", "No grade for unlucky: inconclusive"],
    );
    assert_eq!(env.read("tries"), "\n\n");
    assert!(
        fs::read_to_string(env.path("out/grades.csv"))
            .unwrap()
            .ends_with(",no,,inconclusive: exercise 1\n")
    );
    grade(path).assert_exit(0, &["Programs to run: 1", "2 of 2 have a grade. Their mean is 1 of"]);
}

#[test]
fn the_clock_of_a_sandboxed_probe_is_moved() {
    let nine = "09-empty-is-not-absent";
    let student =
        |(id, name)| file(format!("{id}/exercises/{nine}/src/main.rs"), variant(nine, name));
    let class = [(1, "timeout-round-the-wait"), (2, "exit-on-timeout")].map(student);
    let instructor = Instructor::new("[exercises]\n9 = 1", &class);
    instructor.env.use_shared_cluster();
    instructor.grade("").assert_exit(0, &[]);
    assert_eq!(instructor.rows("out"), ["1 0.0 graded", "2 1.0 graded"]);
    assert!(
        instructor.read("out/feedback/1.html").contains("moves the clock forward by 60 minutes")
    );
}

/// 42 calls the service outside the cluster, 43 is called by the API server, and 44 is a test.
#[test]
fn a_sandboxed_probe_has_the_connections_that_its_exercise_needs() {
    let names = ["42-outside-the-cluster", "43-a-webhook-reads-a-cache", "44-test-your-controller"];
    let mut class = Vec::new();
    for name in names {
        for path in
            host::files::files_below(&root().join("solutions").join(name).join("src")).unwrap()
        {
            let module = path.file_name().unwrap().display();
            class.push(file(format!("exercises/{name}/src/{module}"), fs::read(&path).unwrap()));
        }
    }
    let instructor = Instructor::new("[exercises]\n42 = 1\n43 = 2\n44 = 4", &class);
    instructor.env.use_shared_cluster();
    instructor.grade("").assert_exit(0, &[]);
    assert_eq!(instructor.rows("out"), ["download 7.0 graded"]);
}
