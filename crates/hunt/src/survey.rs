//! The survey is a hunt's first run, which observes every resource. It shows which resources the
//! controller touches, how long it pauses, and whether runs can share a cluster.

use std::{collections::BTreeSet, time::Duration};

use explore::TrackedObject;
use lab::ResourceType;
use serde::{Deserialize, Serialize};

use crate::{
    catalog::Catalog,
    clusters::ObjectKey,
    oracle::has_finished,
    run::{Mode, RunRecord, longest_pause, symptoms},
    scenario::{Format, Network, Scenario},
};

/// What the survey has shown. A replay takes it from the hunt that saved the plan.
#[derive(Clone, Serialize, Deserialize)]
pub struct Survey {
    /// The groups and plurals of the resources whose objects make up the state.
    pub observed: BTreeSet<(String, String)>,
    /// The objects that the survey touched. Those that existed before it are part of each run's
    /// state from the start, so that a missing change is not taken for a missing object.
    pub touched: Vec<ObjectKey>,
    /// Why each run needs its own cluster, if it does.
    pub needs_own_cluster: Option<String>,
    /// False if a sample is finished as soon as its Pods succeed. Nothing is repaired or updated
    /// after that, so its Pods are kept running.
    pub pods_finish: bool,
    pub quiet: Duration,
}

impl Survey {
    /// What is assumed for the survey itself.
    pub fn initial(catalog: &Catalog, scenario: &Scenario) -> Self {
        Self {
            observed: catalog.watchable().iter().map(name_of).collect(),
            touched: Vec::new(),
            needs_own_cluster: None,
            pods_finish: true,
            quiet: scenario.settings.quiet,
        }
    }

    pub fn mode(scenario: &Scenario) -> Mode<'static> {
        let settings = &scenario.settings;
        match scenario.format {
            Format::Samples => {
                Mode::Survey { quiet: settings.quiet, may_poll: !settings.states("quiet") }
            }
            Format::Kuttl | Format::Chainsaw => Mode::Reference { quiet: settings.quiet * 2 },
        }
    }

    pub fn of(run: &RunRecord, scenario: &Scenario) -> Self {
        let created = run.phases.get(1).map(|it| &it.state);
        let mut samples = scenario.samples.iter();
        let (quiet, needed) = (scenario.settings.quiet, longest_pause([run]).mul_f64(1.3));
        Self {
            observed: resources_used_by(run),
            touched: run.final_state.all().into_iter().map(key_of).collect(),
            needs_own_cluster: run.outside_its_namespace(),
            pods_finish: !samples
                .any(|it| created.is_some_and(|state| has_finished(&it.id, state))),
            // A test's asserts say when a step is over, but for a sample only this does.
            quiet: quiet.max(if scenario.format == Format::Samples {
                needed
            } else {
                needed.min(quiet * 2)
            }),
        }
    }
}

/// A note for the user, if `run` shows that the controller is out of a hunt's scope.
pub fn scope_warning(run: &RunRecord, network: Network) -> Option<String> {
    let evidence = symptoms::outside_call(&run.trace.events)?;
    let advice = match network {
        Network::Private => {
            " For a service on this machine, set `network = \"host\"` in hunt.toml."
        }
        Network::Host => "",
    };
    Some(format!(
        "The controller seems to need running Pods or an outside service, and a hunt has neither. \
         {evidence} What depends on that is not tested.{advice}"
    ))
}

pub fn name_of(resource: &ResourceType) -> (String, String) {
    (resource.group.to_string(), resource.plural.to_string())
}

fn key_of(tracked: &TrackedObject) -> ObjectKey {
    let TrackedObject { group, resource, namespace, name, .. } = tracked.clone();
    ObjectKey { kind: tracked.kind().to_owned(), group, resource, namespace, name }
}

/// The resources of which an object changed, those that the controller asked about, and Pods.
pub fn resources_used_by(run: &RunRecord) -> BTreeSet<(String, String)> {
    let traffic = run.traffic();
    let changed = run.final_state.all().into_iter().map(|it| (&*it.group, &*it.resource));
    let requested = traffic.requests.iter().map(|(_, it)| (&*it.group, &*it.resource));
    changed
        .chain(requested)
        .chain([("", "pods")])
        .map(|(group, plural)| (group.into(), plural.into()))
        .collect()
}
