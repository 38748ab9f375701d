//! One drill for each exercise. A drill is the checker's script that tests the learner's program.

mod branches;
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
mod e14_someone_wrote_first;
mod e15_your_status_wakes_you;
mod e16_your_write_is_not_cached;
mod e17_same_name_new_object;
mod e18_over_creation;
mod e19_expectations_that_wedge;
mod e20_unknown_outcomes;
mod e21_finalizers;
mod e22_retry_one_key;
mod e23_degraded_is_a_judgement;
mod e24_a_lease_is_not_a_fence;
mod e25_place_and_override;
mod e26_one_member_down;
mod e27_cascading_delete;
mod e28_capstone;
mod e29_time_travel;
mod e30_a_failed_read_says_nothing;
mod e31_a_leaving_owner;
mod e32_every_namespace;
mod e33_stopping;
mod e34_a_childs_status_is_old;
mod e35_fields_you_do_not_know;
mod e36_any_kind;
mod e37_case_the_inventory;
mod e38_case_the_gateway;
mod e39_case_the_backups;
mod e40_case_the_night_shift;
mod e41_read_your_writes;
mod e42_outside_the_cluster;
mod e43_a_webhook_reads_a_cache;
mod e44_test_your_controller;

pub use branches::Branches;
pub use e09_empty_is_not_absent::with_many_mirrors;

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
    &e14_someone_wrote_first::DRILL,
    &e15_your_status_wakes_you::DRILL,
    &e16_your_write_is_not_cached::DRILL,
    &e17_same_name_new_object::DRILL,
    &e18_over_creation::DRILL,
    &e19_expectations_that_wedge::DRILL,
    &e20_unknown_outcomes::DRILL,
    &e21_finalizers::DRILL,
    &e22_retry_one_key::DRILL,
    &e23_degraded_is_a_judgement::DRILL,
    &e24_a_lease_is_not_a_fence::DRILL,
    &e25_place_and_override::DRILL,
    &e26_one_member_down::DRILL,
    &e27_cascading_delete::DRILL,
    &e28_capstone::DRILL,
    &e29_time_travel::DRILL,
    &e30_a_failed_read_says_nothing::DRILL,
    &e31_a_leaving_owner::DRILL,
    &e32_every_namespace::DRILL,
    &e33_stopping::DRILL,
    &e34_a_childs_status_is_old::DRILL,
    &e35_fields_you_do_not_know::DRILL,
    &e36_any_kind::DRILL,
    &e37_case_the_inventory::DRILL,
    &e38_case_the_gateway::DRILL,
    &e39_case_the_backups::DRILL,
    &e40_case_the_night_shift::DRILL,
    &e41_read_your_writes::DRILL,
    &e42_outside_the_cluster::DRILL,
    &e43_a_webhook_reads_a_cache::DRILL,
    &e44_test_your_controller::DRILL,
];

pub fn drill_of(exercise: u32) -> Option<&'static crate::Drill> {
    ALL.iter().copied().find(|drill| drill.exercise == exercise)
}
