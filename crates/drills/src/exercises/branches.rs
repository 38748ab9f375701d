//! The runs among which a reader of the book chooses, in a chapter's "Choose the fault". A *branch*
//! is one run of one workload (a series of user actions), with no fault or with one.
//!
//! Each chapter takes the model of its drill's sweep, a few workloads, and the kinds of fault that
//! show its lesson. `make record` runs the branches. No check does, so they change no verdict.

use std::time::Duration;

use super::{
    e09_empty_is_not_absent as e09, e10_every_cache_you_read as e10, e11_queue_keys as e11,
    e12_relists_lose_edges as e12, e13_leaving_the_selector as e13, e14_someone_wrote_first as e14,
    e15_your_status_wakes_you as e15, e16_your_write_is_not_cached as e16,
    e17_same_name_new_object as e17, e18_over_creation as e18, e19_expectations_that_wedge as e19,
    e20_unknown_outcomes as e20, e21_finalizers as e21, e22_retry_one_key as e22,
    e23_degraded_is_a_judgement as e23, e24_a_lease_is_not_a_fence as e24,
    e25_place_and_override as e25, e27_cascading_delete as e27, e28_capstone as e28,
    e29_time_travel as e29, e30_a_failed_read_says_nothing as e30, e31_a_leaving_owner as e31,
    e34_a_childs_status_is_old as e34, e35_fields_you_do_not_know as e35,
    e41_read_your_writes as e41, e42_outside_the_cluster as e42,
    e43_a_webhook_reads_a_cache as e43,
};
use crate::{
    models::{
        fleets::{self, EAST, WEST},
        input_copies,
        mirrors::{self, far_copies::FarCopyFixture},
        other_writers, pools, quotas, volumes,
    },
    scenes::leaders,
    script::{
        FaultKind::{Gap, Kill, Lag, LateList, LoseReply, Outage, Race, Restart},
        *,
    },
};

pub struct Branches {
    pub sweep: Sweep,
    /// Which of the sweep's workloads to offer, by position.
    offered: &'static [usize],
    /// Sets the probe's environment and the timeline's captions.
    configure: fn(&Lab),
    /// Creates what must exist before the probe starts.
    create: lab::Script,
}

impl Branches {
    pub fn of(exercise: u32) -> Option<Self> {
        let new = |sweep, offered, faults: &'static [FaultKind], configure| Self {
            sweep: Sweep { faults, ..sweep },
            offered,
            configure,
            create: |_| Box::pin(async { Ok(()) }),
        };
        let fleet = |sweep, offered, faults, configure| Self {
            create: |lab| Box::pin(join_members(lab)),
            ..new(sweep, offered, faults, configure)
        };
        Some(match exercise {
            9 => new(PRUNING, &[0], &[Restart, LateList, Lag, Gap], e09::configure),
            10 => new(e10::SWEEP, &[0, 4], &[LateList, Race], mirrors::show_phases),
            11 => new(e11::SWEEP, &[0, 1], &[Race, Lag], input_copies::show_in_timeline),
            12 => new(e12::SWEEP, &[1, 2], &[Lag, Gap], |_| {}),
            13 => new(e13::SWEEP, &[0, 3], &[Outage, Race], e13::configure),
            14 => new(e14::SWEEP, &[0, 1], &[Race, Outage], e14::configure),
            15 => new(e15::SWEEP, &[0], &[Lag, Restart, Outage], e15::configure),
            16 => new(e16::SWEEP, &[0, 4], &[Lag, Race], e16::configure),
            17 => new(e17::SWEEP, &[0, 1], &[Race], e17::configure),
            18 => new(e18::SWEEP, &[0, 2], &[Lag, Race], pools::configure),
            19 => new(e19::SWEEP, &[0], &[Outage, Gap, Race], |lab| {
                pools::configure(lab);
                e19::configure(lab);
            }),
            20 => new(e20::SWEEP, &[0], &[LoseReply, Kill, Outage], e20::configure),
            21 => Self {
                create: |lab| Box::pin(async { FarCopyFixture::set_up(lab).await.map(drop) }),
                ..new(e21::SWEEP, &[0, 2], &[Race, Kill], |_| {})
            },
            22 => new(e22::SWEEP, &[0], &[Outage, Race], e22::configure),
            23 => new(e23::SWEEP, &[1], &[Outage, Race], e23::configure),
            24 => new(e24::SWEEP, &[0], &[Race, Lag], |lab| {
                leaders::set_up(lab);
                lab.set_env("LAB_IDENTITY", "probe");
            }),
            25 => fleet(e25::SWEEP, &[1], &[Outage, Race, Restart], configure_fleet),
            26 => fleet(e25::SWEEP, &[0], &[Outage, LateList], configure_fleet),
            27 => fleet(e27::SWEEP, &[0, 1], &[Race, Kill], e27::configure),
            28 => new(e28::sweeps::COUNT, &[0], &[Lag, LoseReply], e28::configure),
            29 => new(e29::SWEEP, &[1], &[Outage, Kill, FaultKind::TimeTravel], e29::configure),
            30 => new(e30::SWEEP, &[0, 1], &[Outage], e30::configure),
            31 => new(TERMINATING, &[0, 1], &[Lag, Outage], e31::configure),
            34 => Self {
                create: |lab| Box::pin(e34::status_policy::install(lab)),
                ..new(e34::SWEEP, &[1], &[Lag, Outage, Race], e34::configure)
            },
            35 => new(e35::SWEEP, &[0, 1], &[Race, Outage], e35::configure),
            41 => new(e41::SWEEP, &[0, 1], &[Lag, Race], pools::configure),
            42 => new(e42::SWEEP, &[0, 2], &[LoseReply, Kill], volumes::configure),
            43 => new(e43::SWEEP, &[0, 1], &[Lag, Race], quotas::configure),
            _ => return None,
        })
    }

    pub fn workloads(&self) -> impl Iterator<Item = Workload> {
        self.offered.iter().map(|position| self.sweep.workloads[*position])
    }

    pub async fn set_up(&self, lab: &Lab) -> Outcome {
        (self.configure)(lab);
        (self.create)(lab).await
    }
}

/// Drill 9 has no sweep, but the book's first page shows its race.
const PRUNING: Sweep = Sweep {
    model: mirrors::COPYING.with_invariants(&[OwnerInvariant::new(
        e09::PRUNED_BEFORE_SYNC,
        |view, change| {
            let is_wanted = change.after.is_none() && view.live(mirrors::MIRROR).is_some();
            is_wanted.then(|| format!("deleted {}, whose Mirror exists", change.name))
        },
    )]),
    workloads: &[mirrors::CREATED],
    faults: &[],
    retry_delay: Duration::ZERO,
};

const DELETE_POOL: Step = |view| vec![pools::POOL.delete(view.owner_name)];

/// The sweep of drill 31 leaves the chapter's own race to the scripted scenes.
const TERMINATING: Sweep = Sweep {
    model: e31::SWEEP.model.with_invariants(&[OwnerInvariant::new(
        e31::CREATED_FOR_TERMINATING_OWNER,
        |view, change| {
            change.result(ObjectLocator::POD).filter(|_| change.before.is_none())?;
            let is_too_late = view.live(pools::POOL).is_none();
            is_too_late.then(|| format!("created {} for a Pool that had been deleted", change.name))
        },
    )]),
    workloads: &[
        Workload::new("the Pool is deleted", &[pools::create::<1>, DELETE_POOL]),
        Workload::new(
            "a Terminating Pool loses its Pod",
            &[
                pools::create::<1>,
                |view| vec![other_writers::add_finalizer(pools::POOL, view.owner_name, "backup")],
                DELETE_POOL,
                pools::delete_pods,
            ],
        ),
    ],
    ..e31::SWEEP
};

fn configure_fleet(lab: &Lab) {
    fleets::set_default_timers(lab);
    fleets::show_in_timeline(lab);
}

async fn join_members(lab: &Lab) -> Outcome {
    lab.join(EAST).await?;
    lab.join(WEST).await.map(drop)
}
