//! One drill for each exercise.

mod e01_list_then_watch;
mod e02_watches_end;
mod e03_gone_means_replace;
mod e04_silent_watch;
mod e05_watch_backoff;
mod e06_one_bad_object;
mod e07_handlers_run_before_sync;
mod e08_synced_is_one_moment;
mod e09_empty_is_not_absent;
mod e10_every_cache_you_read;
mod e11_queue_keys;
mod e12_relists_lose_edges;
mod e13_leaving_the_selector;
mod e18_over_creation;
mod e19_expectations_that_wedge;
mod e22_retry_one_key;
mod e23_degraded_is_a_judgement;
mod e28_capstone;

pub const ALL: &[&crate::Drill] = &[
    &e01_list_then_watch::DRILL,
    &e02_watches_end::DRILL,
    &e03_gone_means_replace::DRILL,
    &e04_silent_watch::DRILL,
    &e05_watch_backoff::DRILL,
    &e06_one_bad_object::DRILL,
    &e07_handlers_run_before_sync::DRILL,
    &e08_synced_is_one_moment::DRILL,
    &e09_empty_is_not_absent::DRILL,
    &e10_every_cache_you_read::DRILL,
    &e11_queue_keys::DRILL,
    &e12_relists_lose_edges::DRILL,
    &e13_leaving_the_selector::DRILL,
    &e18_over_creation::DRILL,
    &e19_expectations_that_wedge::DRILL,
    &e22_retry_one_key::DRILL,
    &e23_degraded_is_a_judgement::DRILL,
    &e28_capstone::DRILL,
];
