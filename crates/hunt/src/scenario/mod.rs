//! A scenario: the folder that a hunt is given. It holds a test in kuttl's or Chainsaw's format, or
//! a project with samples, and optionally settings in `hunt.toml`. The hunt takes a controller
//! through the scenario's workloads many times, with different injected faults.

mod chainsaw;
mod command;
mod deployment;
mod documents;
pub mod expression;
mod kuttl;
pub mod operation;
mod project;
mod samples;
mod selection;
mod settings;
mod step;
mod subset;
mod variables;
mod webhooks;
mod workload;
mod yaml;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use host::{files::file_name, tools::Tools};
use serde_json::Value;

use self::project::Project;
pub use self::{
    command::{Command, Timeout},
    deployment::Deployment,
    documents::{RESULTS, items},
    samples::{Sample, SampleAction, SampleId, edits_of},
    selection::Selection,
    settings::{Network, Settings, duration},
    step::{Action, Child, Deletion, Expectation, Step},
    subset::mismatch,
    variables::expand,
    webhooks::needs_conversion,
    workload::Workload,
};

/// The built-in controllers that run unless the scenario is a kuttl test. Most operators wait for
/// one of them to make their Pods ready.
const WORKLOAD_CONTROLLERS: [&str; 5] =
    ["daemonset", "deployment", "job", "replicaset", "statefulset"];

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Kuttl,
    Chainsaw,
    Samples,
}

pub struct Scenario {
    pub name: String,
    pub(crate) folder: PathBuf,
    pub(crate) format: Format,
    pub(crate) settings: Settings,
    pub(crate) deployment: Deployment,
    /// The steps of the test. For samples, steps that create them all and delete them again.
    pub(crate) workload: Workload,
    pub(crate) samples: Vec<Sample>,
    /// What the user should know of the files and fields that are ignored.
    pub(crate) notes: Vec<String>,
}

impl Scenario {
    pub async fn open(folder: &Path, tools: &Tools) -> Result<Self> {
        ensure!(folder.is_dir(), "the scenario {} is not a folder", folder.display());
        let read = Self::read(folder.canonicalize()?, tools).await;
        read.with_context(|| format!("cannot use the scenario {}", folder.display()))
    }

    async fn read(folder: PathBuf, tools: &Tools) -> Result<Self> {
        let settings = Settings::open(&folder.join("hunt.toml"))?;
        let usual_samples = ["config/samples", "samples"].map(PathBuf::from);
        let sample_paths = match &settings.samples[..] {
            [] => Vec::from_iter(usual_samples.into_iter().find(|it| folder.join(it).is_dir())),
            named => named.to_vec(),
        };
        let is_a_project = !sample_paths.is_empty() || project::is_in(&folder);
        let (format, (steps, mut notes)) = if chainsaw::is_in(&folder) {
            (Format::Chainsaw, chainsaw::read(&folder, &settings.env)?)
        } else if is_a_project && !kuttl::is_in(&folder) {
            (Format::Samples, Default::default())
        } else {
            (Format::Kuttl, kuttl::read(&folder, &settings.env)?)
        };
        let mut workload = Workload { steps };
        let has_own_definitions = folder.join("crds").exists();
        let project_folder = match (&settings.project, format) {
            (Some(named), _) => Some(folder.join(named)),
            (None, Format::Samples) if project::is_in(&folder) => Some(folder.clone()),
            (None, Format::Kuttl) => None,
            (None, _) if has_own_definitions => None,
            (None, _) => project::around(&folder).map(PathBuf::from),
        };
        let mut project = Project::default();
        if let Some(root) = project_folder {
            ensure!(project::is_in(&root), "{} has no config/crd", root.display());
            project = Project::read(&root, &settings, tools).await?;
            notes.append(&mut project.notes);
        }
        let deployment = Deployment::new(&folder, &settings, project, &mut workload)?;

        let mut samples = Vec::new();
        if format == Format::Samples {
            ensure!(
                !sample_paths.is_empty(),
                "it has no config/samples. Name the files of your samples under `samples` in hunt.toml."
            );
            ensure!(
                !deployment.definitions.is_empty(),
                "it has samples, but no CRD in config/crd or crds"
            );
            let more_notes;
            (samples, more_notes) = samples::read(&sample_paths, &folder, &deployment.definitions)?;
            notes.extend(more_notes);
            workload = samples::survey(&samples);
        }
        let name = file_name(&folder);
        Ok(Self { name, folder, format, settings, deployment, workload, samples, notes })
    }

    /// Adds CustomResourceDefinitions to install.
    pub fn add_definitions(&mut self, definitions: Vec<Value>) {
        self.deployment.definitions.extend(definitions);
    }

    /// The built-in controllers to run beside the one under test.
    pub(crate) fn controllers(&self) -> Vec<String> {
        match (&self.settings.controllers, self.format) {
            (Some(named), _) => named.clone(),
            (None, Format::Kuttl) => Vec::new(),
            (None, _) => WORKLOAD_CONTROLLERS.map(String::from).into(),
        }
    }

    pub(crate) fn sample(&self, id: &SampleId) -> Result<&Sample> {
        let sample = self.samples.iter().find(|it| it.id == *id);
        sample.with_context(|| format!("this scenario has no sample {id} in {}", id.file))
    }

    pub(crate) fn workload_of(&self, selection: &Selection) -> Result<Workload> {
        match selection {
            Selection::Sample { of, steps } => self.sample(of)?.workload(steps),
            _ if self.format == Format::Samples => {
                bail!("the plan is for a test with steps, and this scenario has samples")
            }
            Selection::WholeTest => Ok(self.workload.clone()),
            Selection::Steps(numbers) => {
                numbers.iter().try_for_each(|number| self.workload.ensure_has(*number))?;
                let steps = self.workload.steps.iter().filter(|it| numbers.contains(&it.number));
                Ok(Workload { steps: steps.cloned().collect() })
            }
        }
    }
}
