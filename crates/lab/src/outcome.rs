//! How a step of a script turns out.

/// Why a script ended before its last line.
#[derive(Debug)]
pub enum Stop {
    /// The probe earned a finding, which the lab has kept.
    Failed,
    /// We or the cluster stood still. The schedule was not the script's, so nothing is judged.
    Stalled(&'static str),
    /// A step of ours failed. The probe is to blame only if it had broken a rule by then, as one
    /// does that deletes what the script is about to edit.
    Inconclusive(String),
}

impl Stop {
    pub(crate) const STALLED: Self = Self::Stalled("the checker or the API server stalled");
}

impl<E: Into<anyhow::Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Inconclusive(format!("{:#}", error.into()))
    }
}

pub type Outcome<T = ()> = Result<T, Stop>;

/// `Ok(())` once the state is as wanted. Until then, what is wrong with it, as a sentence in the
/// past tense with no full stop: "The Roster still listed input-k3f".
pub type Progress = Result<(), String>;

/// The answer of a check that has one complaint.
pub fn unless(done: bool, complaint: impl Into<String>) -> Outcome<Progress> {
    Ok(if done { Ok(()) } else { Err(complaint.into()) })
}
