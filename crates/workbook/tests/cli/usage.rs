//! The commands and make targets, used well and badly.

use std::fs;

use crate::desk::{Desk, kubectl, run};

#[test]
fn an_exercise_has_several_names_and_an_unknown_one_lists_the_others() {
    let desk = Desk::new();
    for name in ["8", "08", "N=8", "synced-is-one-moment", "exercises/08-synced-is-one-moment/"] {
        run(&mut desk.workbook(&["hint", name])).ends(0, &["how far the handler has got"]);
    }
    run(&mut desk.workbook(&["check", "999"]))
        .ends(2, &["no exercise \"999\"", "1 list-then-watch"]);
    run(&mut desk.workbook(&["check", "1", "--cluster", "mine"])).ends(2, &["embedded"]);
}

#[test]
fn make_passes_its_words_on_and_swallows_no_typo() {
    let desk = Desk::new();
    // `-o`: whatever the times of the files, the checker is not to be rebuilt under the tests.
    let make = |words: &[&str]| {
        run(desk
            .command("make", &["LEARNER=target/debug/workbook", "-o", "target/debug/workbook"])
            .args(words))
    };
    make(&["chek-exercise", "8"]).ends(2, &["No rule to make target 'chek-exercise'"]);
    make(&["help", "clustr-up"]).ends(2, &["No rule to make target 'clustr-up'"]);
    make(&["check-exercise", "8", "clustr-up"]).ends(2, &["no exercise \"clustr-up\""]);
    make(&["check-exercise"]).ends(2, &["make check-exercise 1"]);
    make(&["hint", "N=9"]).ends(0, &["Hint 1 of 3"]);
    make(&["-n", "check-exercise", "8", "SEED=7", "PROBE=echo 'a b' $HOME"])
        .ends(0, &[r"check 8 --seed='7' --probe='echo '\''a b'\'' $HOME'"]);
}

#[test]
fn hints_go_on_from_a_format_1_progress_file_and_a_damaged_one_is_set_aside() {
    let desk = Desk::new();
    let progress = desk.path("state/progress.toml");
    fs::create_dir(desk.path("state")).unwrap();
    fs::write(&progress, include_str!("../fixtures/progress-1.toml")).unwrap();
    run(&mut desk.workbook(&["hint", "9"])).ends(0, &["Hint 2 of 3", "gives the next"]);
    run(&mut desk.workbook(&["hint", "9"])).ends(0, &["Hint 3 of 3", "That was the last"]);
    let shown = run(&mut desk.workbook(&["hint", "9"])).stdout;
    assert!(shown.lines().all(|line| !line.trim().contains("  ")), "{shown}");
    fs::write(&progress, "format = [").unwrap();
    run(&mut desk.workbook(&["hint", "9"])).ends(0, &["Hint 1 of 3", "progress.damaged"]);
}

#[test]
fn a_kept_cluster_serves_kubectl_and_checks_until_it_is_taken_down() {
    let desk = Desk::new();
    let up = run(&mut desk.workbook(&["cluster", "up"]));
    let exports: Vec<&str> = up
        .ends(0, &["is up"])
        .stdout
        .lines()
        .filter(|line| line.starts_with("    export "))
        .collect();
    let get = r#"kubectl get mirrors --cache-dir "$WORKBOOK_STATE/kubectl""#;
    let by_hand = format!("{}\n{get}", exports.join("\n"));
    run(&mut desk.command("sh", &["-c", &by_hand])).ends(0, &["No resources found"]);

    let checked = run(&mut desk.workbook(&["check", "1", "--solution", "--json", "--seed", "7"]));
    let line = checked.ends(0, &["stays up"]).json();
    assert_eq!([&line["format"], &line["exercise"], &line["seed"]], [1, 1, 7]);
    assert_eq!((&line["verdict"], &line["findings"]), (&"pass".into(), &serde_json::json!([])));
    assert!(line["seconds"].as_f64().unwrap() > 0.0);
    let trace = line["trace"].as_str().unwrap();
    run(&mut desk.workbook(&["trace", trace])).ends(0, &["WATCH configmaps from version"]);

    // The same seed draws the same names, and `run` gives no verdict.
    let live = run(&mut desk.workbook(&["run", "1", "--solution", "--seed", "7"]));
    let saved = fs::read_to_string(trace).unwrap();
    let deleted = live.ends(0, &[]).stdout.split("deletes configmap ").nth(1).unwrap();
    assert!(saved.contains(deleted.lines().next().unwrap()) && !live.stdout.contains("PASS"));

    // A probe sees its own namespace and no more.
    let nosy = format!("{} get configmaps --namespace default", kubectl());
    run(&mut desk.workbook(&["check", "1", "--probe", &nosy])).ends(1, &["is forbidden"]);

    run(&mut desk.workbook(&["cluster", "down"])).ends(0, &["is gone"]);
    run(&mut desk.workbook(&["cluster", "down"])).ends(0, &["No cluster was up"]);
    desk.assert_nothing_is_left();
}
