//! A plan: a list of faults to inject into one run of a controller. Each fault is tied to a step of
//! the workload, the script that plays the cluster's user.

use std::fmt;

use serde::Serialize;

use crate::{
    faults::{Control, Fault, Kind, Timing},
    violation::{Topic, Violation},
};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PlannedFault {
    /// The number of the step. `None` is the controller's start, before the first step.
    pub step: Option<u32>,
    #[serde(flatten)]
    pub fault: Fault,
}

/// A list of at least one fault.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Plan {
    faults: Vec<PlannedFault>,
}

impl From<PlannedFault> for Plan {
    fn from(fault: PlannedFault) -> Self {
        Self { faults: vec![fault] }
    }
}

impl Plan {
    /// `None` if there are no faults.
    pub fn new(faults: Vec<PlannedFault>) -> Option<Self> {
        (!faults.is_empty()).then_some(Self { faults })
    }

    pub fn faults(&self) -> &[PlannedFault] {
        &self.faults
    }

    /// The fault that reports name the plan after.
    pub fn last(&self) -> &PlannedFault {
        self.faults.last().expect("a plan has a fault")
    }

    pub fn kind(&self) -> Kind {
        self.last().fault.kind()
    }

    /// A hash that is the same on every machine, so that machines which divide the plans among them
    /// agree on which one runs this plan.
    pub fn stable_hash(&self) -> u32 {
        stable_hash(&self.faults)
    }

    /// A name for the plan's files.
    pub fn id(&self) -> String {
        let PlannedFault { step, fault } = self.last();
        let step = step.map_or("start".into(), |step| format!("step{step}"));
        let details = fault.selectors().into_iter().flat_map(|it| it.file_name_parts());
        let text = Vec::from_iter([self.kind().into(), step].into_iter().chain(details)).join("-");
        file_name_of(&text, self.stable_hash())
    }

    /// The plan for a control run, which makes the faults' changes to objects with no race, to show
    /// the right outcome. `None` if no fault of this plan needs this sort of control.
    pub fn control(&self, control: Control) -> Option<Self> {
        let needs_it =
            |it: &&PlannedFault| it.fault.kind().properties().controls.contains(&control);
        let planned = |it: &PlannedFault| PlannedFault { fault: it.fault.control(control), ..*it };
        Self::new(self.faults.iter().filter(needs_it).map(planned).collect())
    }

    /// The class of bug that `violation` points to under this plan.
    pub fn topic(&self, violation: &Violation) -> Option<Topic> {
        violation.topic().or_else(|| self.last().fault.topic(violation))
    }
}

/// A hash of some plain data, which is the same on every machine and in every release.
pub fn stable_hash(parts: impl IntoIterator<Item = impl Serialize>) -> u32 {
    let mut hash = ring::digest::Context::new(&ring::digest::SHA256);
    for part in parts {
        hash.update(&serde_json::to_vec(&part).expect("it is plain data"));
    }
    hash.finish().as_ref().iter().take(4).fold(0, |sum, byte| sum << 8 | u32::from(*byte))
}

/// A safe file name from the words of `text`, which `hash` makes unique.
pub fn file_name_of(text: &str, hash: u32) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let mut name = Vec::from_iter(words).join("-").to_lowercase();
    name.truncate(60);
    format!("{}-{:05x}", name.trim_end_matches('-'), hash >> 12)
}

/// A sentence for each fault.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sentence = |PlannedFault { step, fault }: &PlannedFault| match (
            step,
            fault.kind().properties().timing,
        ) {
            (None, _) => format!("At the start, {fault}."),
            (Some(step), Timing::DuringStep) => format!("In step {step}, {fault}."),
            (Some(step), Timing::AfterStep) => format!("After step {step}, {fault}."),
        };
        f.write_str(&Vec::from_iter(self.faults.iter().map(sentence)).join(" "))
    }
}
