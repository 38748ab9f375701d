//! Each wall of the sandbox, against a submission that walks into it.

use std::{fs, net::TcpListener};

use serde_json::Value;

use crate::{
    class::lay,
    desk::{Desk, root, run},
    small_course::solution,
};

#[test]
fn a_submission_meets_each_wall_and_harms_no_other() {
    let desk = Desk::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (ours, class) =
        (root().join("solutions/01-list-then-watch/src/main.rs"), desk.path("class"));
    let neighbour = class.join("honest/exercises/01-list-then-watch/src/main.rs");
    fs::write(desk.path("secret"), "").unwrap();
    let main = |body: &str| format!("fn main() {{ {body} }}");
    let sight = format!(
        r#"let seen: Vec<_> = {:?}.into_iter().filter(|path| std::fs::exists(path).unwrap_or(true)).collect();
        panic!("sees {{seen:?}} and {{:?}}", std::env::var("WORKBOOK_STATE"))"#,
        [
            &ours,
            &neighbour,
            &desk.path("secret"),
            &desk.path("out"),
            &std::env::home_dir().unwrap().join(".cargo")
        ],
    );
    let cases = [
        ("includes", format!("include!({ours:?});"), "couldn't read"),
        ("copies", format!("include!({neighbour:?});"), "couldn't read"),
        ("looks", main(&sight), "sees [] and Err(NotPresent)"),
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
        (format!("{id}/exercises/01-list-then-watch/src/main.rs"), code.clone().into_bytes())
    });
    lay(&class, &files.collect());
    let mut command = desk.workbook(&["grade"]);
    run(command.arg(&class).arg("--out").arg(desk.path("out"))).ends(0, &["10 of 10 have a grade"]);
    desk.assert_nothing_is_left();

    let results: Value =
        serde_json::from_slice(&fs::read(desk.path("out/results.json")).unwrap()).unwrap();
    for (id, _, words) in cases {
        let student =
            results["students"].as_array().unwrap().iter().find(|it| it["id"] == id).unwrap();
        let trace = student["exercises"][0]["runs"][0]["trace"].as_str().unwrap();
        let trace = fs::read_to_string(desk.path("out").join(trace)).unwrap();
        assert!(trace.contains(words), "{id}: {trace}");
        assert_eq!(student["total"], f64::from(id == "honest"), "{id}");
    }
}

#[test]
fn a_build_that_the_machine_lets_down_is_repeated_and_then_gets_no_score() {
    let desk = Desk::new();
    let student = |id: &str, code: String| {
        (format!("{id}/exercises/01-list-then-watch/src/main.rs"), code.into_bytes())
    };
    let files = vec![
        student("lucky", solution("src/main.rs")),
        student("unlucky", solution("src/main.rs") + "// unlucky"),
    ];
    lay(&desk.path("class"), &files);
    // The build calls `nice`, and with no sandbox takes it from our PATH.
    let log = host::shell_quote(desk.path("tries"));
    desk.script(
        "bin/nice",
        &format!(r#"if grep -q unlucky src/main.rs; then echo >> {log}; exit 137; fi; exec "$@""#),
    );
    let grade = |path: String| {
        let mut command = desk.workbook(&["grade", "--no-sandbox"]);
        run(command.arg(desk.path("class")).arg("--out").arg(desk.path("out")).env("PATH", path))
    };
    let path = std::env::var("PATH").unwrap();
    grade(format!("{}:{path}", desk.path("bin").display())).ends(
        3,
        &["Repeating it alone", "1 of 2 have a grade", "No grade for unlucky: inconclusive"],
    );
    assert_eq!(fs::read_to_string(desk.path("tries")).unwrap(), "\n\n");
    assert!(
        fs::read_to_string(desk.path("out/grades.csv"))
            .unwrap()
            .ends_with(",no,,inconclusive: exercise 1\n")
    );
    grade(path).ends(0, &["Programs to run: 1", "2 of 2 have a grade. Their mean is 1 of"]);
}
