//! `trace`, on the runs that the book shows.

use crate::desk::{Desk, Ran, run};

fn look(recording: &str, words: &[&str]) -> Ran {
    let file = format!("src/recorded/{recording}.jsonl");
    run(Desk::new().workbook(&["trace", &file]).args(words))
}

#[test]
fn each_filter_keeps_its_own_rows() {
    let rows = |words: &[&str]| look("16-starter", words).ends(0, &[]).stdout.clone();
    let all = rows(&[]);
    for (words, kept, dropped) in [
        (["--scene", "GOES AND"], "status-stuck", "The store keeps up"),
        (["--kind", "Mirror"], "MODIFIED mirror", "GET configmap"),
        (["--actor", "server,drill"], "holds the watch", "probe    RECONCILE"),
        (["--object", "idle-"], "RECONCILE idle-", "probe    RECONCILE m-"),
    ] {
        let some = rows(&words);
        assert!(all.contains(dropped) && some.contains(kept) && !some.contains(dropped), "{some}");
    }
    look("16-starter", &["--kind", "pods"]).ends(2, &["no kind \"pods\"", "mirrors configmaps"]);
}

#[test]
fn a_stale_read_is_shown_beside_the_truth() {
    let stale = "status.phase: could know \"Copied\", true \"SourceMissing\"";
    let caught_up = "status-stuck │ Its caches had been sent all that was true.";
    let change = "- status.phase: \"Copied\" │ + status.phase: \"SourceMissing\"";
    look("16-starter", &["--cache", "--changes"]).ends(0, &[stale, caught_up, change]);
    look("09-starter", &["--cache"]).ends(0, &["mirrors: no list was complete"]);
    look("01-starter", &["--cache"])
        .ends(0, &["missed-delete │ Its caches were behind", "true absent"]);
    look("38-starter", &["--cache", "--scene=tuesday"])
        .ends(0, &["backends: no list was complete"]);
}

#[test]
fn a_trace_past_the_limit_is_refused() {
    let desk = Desk::new();
    let file = desk.path("huge.jsonl");
    std::fs::File::create(&file).unwrap().set_len(10 << 30).unwrap();
    for command in ["trace", "page"] {
        run(desk.workbook(&[command]).arg(&file)).ends(2, &["limit of 256 MB"]);
    }
}

#[test]
fn a_page_replaces_an_earlier_page_and_no_other_file() {
    let desk = Desk::new();
    let (file, page) = (desk.path("run.jsonl"), desk.path("run.html"));
    std::fs::copy(crate::desk::root().join("src/recorded/01-starter.jsonl"), &file).unwrap();
    for _ in 0..2 {
        run(desk.workbook(&["page"]).arg(&file)).ends(0, &["run.html"]);
    }
    std::fs::write(&page, "<!DOCTYPE html>Mine").unwrap();
    run(desk.workbook(&["page"]).arg(&file)).ends(2, &["did not write it", "--out"]);
    assert_eq!(std::fs::read_to_string(page).unwrap(), "<!DOCTYPE html>Mine");
}

#[test]
fn the_solution_of_exercise_9_is_not_shown_deleting_copies() {
    let trace = trace::Trace::open(&crate::desk::root().join("src/recorded/09-solution.jsonl"));
    let scenes = trace::scenes(&trace.unwrap().events);
    let scene = scenes.iter().find(|it| !it.faults.is_empty()).unwrap();
    let shown = trace::terminal::scene(scene, 100);
    assert!(shown.contains("× GET configmap") && shown.contains("× PATCH configmap"), "{shown}");
    assert_eq!(shown.matches("DELETE").count(), 1, "{shown}");
}
