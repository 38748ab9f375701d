//! One drill for each exercise.

mod e01_list_then_watch;
mod e08_synced_is_one_moment;
mod e09_empty_is_not_absent;

pub const ALL: &[&crate::Drill] = &[
    &e01_list_then_watch::DRILL,
    &e08_synced_is_one_moment::DRILL,
    &e09_empty_is_not_absent::DRILL,
];
