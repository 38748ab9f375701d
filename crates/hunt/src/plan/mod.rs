//! A plan: the steps to take a controller through, and the faults to inject on the way. It can be
//! saved and replayed.

mod file;

use std::fmt;

use explore::{Kind, PlannedFault};

use crate::scenario::Selection;

/// What reports give as the kind of a plan that has no fault.
const NO_FAULT: &str = "no-fault";

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub workload: Selection,
    pub faults: Option<explore::Plan>,
}

impl Plan {
    pub fn new(workload: &Selection, faults: impl IntoIterator<Item = PlannedFault>) -> Self {
        Self { workload: workload.clone(), faults: explore::Plan::new(Vec::from_iter(faults)) }
    }

    pub fn without_fault(workload: Selection) -> Self {
        Self { workload, faults: None }
    }

    pub fn fault_list(&self) -> &[PlannedFault] {
        self.faults.as_ref().map_or(&[], explore::Plan::faults)
    }

    /// The kind of its last fault.
    pub fn kind(&self) -> Option<Kind> {
        self.faults.as_ref().map(explore::Plan::kind)
    }

    pub fn kind_name(&self) -> &'static str {
        self.kind().map_or(NO_FAULT, Kind::name)
    }

    /// A name for the plan's files.
    pub fn id(&self) -> String {
        let faults = self.faults.as_ref().map_or(NO_FAULT.into(), explore::Plan::id);
        match self.workload.id() {
            Some(workload) => format!("{faults}-{workload}"),
            None => faults,
        }
    }
}

/// A sentence for the steps, unless they are the whole test, and one for each fault.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let faults = self.faults.as_ref().map_or("There is no fault.".into(), |it| it.to_string());
        match self.workload {
            Selection::WholeTest => f.write_str(&faults),
            _ => write!(f, "{} {faults}", self.workload),
        }
    }
}

#[cfg(test)]
mod tests;
