//! Says which steps of a scenario a plan runs. This is part of a saved plan: see `docs/formats.md`.

use std::fmt;

use explore::{file_name_of, stable_hash};
use serde::{Deserialize, Serialize};

use super::samples::{SampleAction, SampleId, SampleStep};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Selection {
    /// Every step of a kuttl or Chainsaw test.
    #[default]
    WholeTest,
    /// The steps of a test that have these numbers.
    Steps(Vec<u32>),
    Sample {
        of: SampleId,
        steps: Vec<SampleStep>,
    },
}

impl Selection {
    /// These actions on a sample, as steps from 1 on.
    pub fn of_sample(of: &SampleId, actions: impl IntoIterator<Item = SampleAction>) -> Self {
        let steps = (1..).zip(actions).map(|(step, action)| SampleStep { step, action });
        Self::Sample { of: of.clone(), steps: steps.collect() }
    }

    /// Only those of its steps whose numbers are `kept`.
    pub fn with_only(&self, kept: &[u32]) -> Self {
        match self {
            Self::WholeTest | Self::Steps(_) => Self::Steps(kept.to_vec()),
            Self::Sample { of, steps } => {
                let steps = steps.iter().filter(|it| kept.contains(&it.step));
                Self::Sample { of: of.clone(), steps: steps.cloned().collect() }
            }
        }
    }

    /// What this adds to the name of a plan's file.
    pub fn id(&self) -> Option<String> {
        let name = match self {
            Self::WholeTest => return None,
            Self::Steps(_) => "steps",
            Self::Sample { of, .. } => &of.name,
        };
        Some(file_name_of(name, stable_hash([self])))
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WholeTest => f.write_str("All steps are run."),
            Self::Steps(numbers) => {
                let numbers = Vec::from_iter(numbers.iter().map(u32::to_string));
                write!(f, "Only these steps are run: {}.", numbers.join(", "))
            }
            Self::Sample { of, steps } => {
                let steps = steps.iter().map(|it| format!("({}) {}", it.step, it.action));
                write!(f, "{of}: {}.", Vec::from_iter(steps).join(", "))
            }
        }
    }
}
