//! Spoils each step of a probe's work in turn, so that a drill does not rest on one chosen write.
//!
//! A [`Sweep`] has the contract of a chapter as a function of what exists, and some [`Chore`]s that
//! give a probe work. It plays each chore with no fault, and derives schedules from the requests
//! that this probe sent. Every schedule gets objects of its own, whose names begin with its
//! [`Key`], so several can run at once under one probe.

mod deeds;
pub mod laws;
mod playing;
mod schedules;
mod terms;
mod world;

pub use deeds::{Deed, Part, text};
pub use laws::Law;
pub use schedules::ERROR_NOT_RETRIED;
pub use terms::{Chore, Race, Stage, Sweep};
pub use world::{Key, is_leaving, is_owned_by};

use crate::story::*;

impl Sweep {
    /// Plays one scene under the probe that is running, and ends all earlier rules and faults.
    pub async fn play(&self, lab: &Lab) -> Outcome {
        self.play_in(lab, playing::LANES as usize).await
    }

    /// The same, one schedule at a time. In a probe that wakes every key at any change, another
    /// schedule would stand in for a retry that is missing.
    pub async fn play_in_turn(&self, lab: &Lab) -> Outcome {
        self.play_in(lab, 1).await
    }

    async fn play_in(&self, lab: &Lab, lanes: usize) -> Outcome {
        lab.wait_until_idle().await;
        lab.clear_invariants_and_faults();
        lab.scene("Each step is spoilt in turn");
        playing::Player::new(lab, self).sweep(lanes).await
    }

    /// Plays `chore` with no fault, as a scene of its own, under the laws.
    pub async fn tell(&self, lab: &Lab, title: &str, chore: Chore) -> Outcome {
        lab.scene(title);
        playing::Player::new(lab, self).tell(chore).await
    }

    /// Deletes an owner that has had its first chore done, and later the `children` that are left.
    pub async fn see_an_owner_go(&self, lab: &Lab, children: &[Part]) -> Outcome {
        lab.scene("An owner is deleted, and later what it left");
        playing::Player::new(lab, self).see_an_owner_go(children).await
    }
}
