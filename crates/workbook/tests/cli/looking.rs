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
