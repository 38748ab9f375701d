//! Reads `solutions/NAME/tests.toml`, an optional file that says how the maintainers' test suites
//! treat one exercise.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use course::{Course, Exercise};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct TestSettings {
    /// For an exercise whose check runs several copies of the program at once: how many of the
    /// [`LOAD_LIMIT`] units that check takes while it runs.
    pub load: u32,
    pub hunt: HuntSettings,
}

/// The most `load` that may run at the same time without stalling the API server.
pub const LOAD_LIMIT: usize = 2;

/// For the tests of `workbook hunt`, which injects faults into a controller to find its bugs.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct HuntSettings {
    /// The expected result for the starter, the code that a learner begins with. `None` if no fault
    /// shows its bug.
    pub starter: Option<HuntResult>,
    /// The kinds of fault to try on the patched solutions in `hunt/variants`.
    pub variant_kinds: Vec<hunt::Kind>,
    /// Which of `starter` and `solution` belong to `--quick`, each with the kinds of fault to try
    /// then. An empty list means the kinds that the exercise's `hunt.toml` names.
    pub quick: BTreeMap<String, Vec<hunt::Kind>>,
}

/// The result that a hunt must have.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HuntResult {
    NoFinding,
    /// The controller has a real bug, so the fault plans whose ids have this prefix may fail.
    NoFindingExcept(String),
    /// The hunt reports a bug (a finding) with this code.
    Finding(String),
    /// The bug shows with no fault injected, so the hunt stops with an error.
    FailsWithoutFault,
}

impl TestSettings {
    pub fn of(course: &Course, exercise: &Exercise) -> Result<Self> {
        let path = course.solution(exercise)?.join("tests.toml");
        if !path.exists() {
            return Ok(Self::default());
        }
        toml::from_str(&host::files::read(&path)?).with_context(|| path.display().to_string())
    }
}
