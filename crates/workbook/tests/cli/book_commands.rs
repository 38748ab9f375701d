//! Checks that every command in the book and the docs that talks to a cluster is run through
//! `./lab`. That wrapper points a command at the course's cluster, so a reader who pastes it cannot
//! change their own.

use std::{path::Path, process::Command};

use editions::FileTree;
use host::files::read;

use crate::test_env::{root, run};

/// Code spans that only name a command or quote a message. None has an object to act on.
const MENTIONS: [&str; 8] = [
    "kubectl --as",
    "kubectl delete",
    "kubectl describe",
    "kubectl replace --force",
    "kubectl rollout status",
    "kind create cluster",
    "kind load",
    "there is no kubectl on the PATH",
];

/// What `cargo run` may run with no `./lab`: the checker, and a lesson that has no client.
const NO_CLIENT: [&str; 2] = ["-p workbook", "-p example-async-rust"];

/// Whether `words` begin with a command that looks for a cluster by itself.
fn is_a_client(words: &[&str]) -> bool {
    match words {
        ["kubectl" | "helm", ..] | ["go", "run", ..] => true,
        ["kind", "create" | "delete" | "export" | "load", ..] => true,
        ["cargo", "run", ..] => !NO_CLIENT.iter().any(|it| words.join(" ").contains(it)),
        _ => false,
    }
}

/// Whether `words` run an exercise's program directly.
fn is_a_probe(words: &[&str]) -> bool {
    match words {
        [python, script, ..] if python.contains("python") => script.ends_with(".py"),
        [program, ..] => program.contains("target/") && !program.ends_with("workbook"),
        [] => false,
    }
}

/// Whether each client in a line of shell is run by `./lab`, and is not sent elsewhere by a flag.
fn uses_lab(line: &str) -> bool {
    line.split(['|', ';', '&', '(', '`']).all(|command| {
        let is_prefix = |word: &&str| *word == "$" || word.contains('=');
        let words: Vec<&str> = command.split_whitespace().skip_while(is_prefix).collect();
        let lab = words.iter().position(|word| *word == "./lab").unwrap_or(words.len());
        let (bare, with_lab) = words.split_at(lab);
        let leads_elsewhere = |word: &&str| {
            ["--kubeconfig", "--context", "--server", "--name"]
                .contains(&word.split('=').next().unwrap())
        };
        !is_a_probe(bare)
            && !(0..bare.len()).any(|start| is_a_client(&bare[start..]))
            && !with_lab.iter().any(leads_elsewhere)
    })
}

/// A page with its includes, and with the output of each script that it runs. What `workbook` adds
/// to a page comes from the exercises and the solutions, which are scanned as files.
fn expanded(page: &str) -> String {
    let src = root().join("src");
    let expand = |line: &str| {
        if let Some((_, include)) = line.split_once("{{#include ") {
            let path = include.split([':', '}']).next().unwrap();
            return read(&src.join(path)).unwrap();
        }
        let script =
            line.strip_prefix("<!-- cmdrun --strict ").and_then(|it| it.strip_suffix("-->"));
        match script.filter(|it| !it.starts_with("workbook ")) {
            Some(script) => {
                let outcome = run(Command::new("sh").args(["-c", script]).current_dir(&src));
                outcome.assert_exit(0, &[]).stdout.clone()
            }
            None => line.to_owned(),
        }
    };
    page.lines().map(expand).collect::<Vec<_>>().join("\n")
}

/// The lines of shell blocks and transcripts, and the code spans of all other text.
fn commands(text: &str) -> Vec<String> {
    let mut commands = Vec::new();
    for (index, part) in text.split("```").enumerate() {
        let (language, code) = part.split_once('\n').unwrap_or_default();
        if index % 2 == 1 && ["", "sh", "bash", "console", "text"].contains(&language) {
            commands.extend(code.lines().map(str::to_owned));
        } else {
            let spans = part.split('`').skip(1).step_by(2);
            let spans = spans.map(|span| span.split_whitespace().collect::<Vec<_>>().join(" "));
            // A span of one word is a name or a path.
            commands.extend(spans.filter(|it| it.contains(' ') && !MENTIONS.contains(&&**it)));
        }
    }
    commands
}

#[test]
fn every_command_that_uses_a_cluster_goes_through_lab() {
    let (tree, mut without_lab, mut with_lab) =
        (FileTree::with_original_exercises(&root()).unwrap(), Vec::new(), 0);
    for path in tree.0.keys() {
        let text = tree.text(path).unwrap();
        let text = match (path.split('/').next().unwrap(), Path::new(path).extension()) {
            ("src", Some(extension)) if extension == "md" => expanded(&text),
            (
                "README.md" | "CONTRIBUTING.md" | "docs" | "examples" | "exercises" | "solutions",
                _,
            ) => text,
            _ => continue,
        };
        for command in commands(&text) {
            with_lab += usize::from(command.contains("./lab "));
            without_lab.extend((!uses_lab(&command)).then(|| format!("{path}: {command}")));
        }
    }
    assert!(without_lab.is_empty(), "put ./lab before these:\n{}", without_lab.join("\n"));
    assert!(with_lab > 250, "the scan found only {with_lab} commands");
}

#[test]
fn the_scan_finds_a_client_anywhere_in_a_line() {
    for line in [
        "kubectl label namespace default a=b",
        "$ seen=$(kubectl get configmap rota -o yaml)",
        "./lab cargo run -p example-custom-resources -- crd | kubectl apply -f -",
        "for i in 1 2 3; do kubectl apply -f - <<EOF",
        "phase() { kubectl get mirror one; }",
        "LAB_SHAPE=queued cargo run -p exercise-08",
        "./lab kubectl --kubeconfig \"$EAST\" get configmaps",
        "./lab kind load docker-image a:1 --name \"$cluster\"",
        "timeout 5 kubectl get pods",
        "target/synced-in-go pop",
        ".venv/bin/python probe.py",
    ] {
        for text in [format!("```sh\n{line}\n```"), format!("Run `{line}` now.")] {
            assert!(!commands(&text).iter().all(|it| uses_lab(it)), "{text}");
        }
    }
}
