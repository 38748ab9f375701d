//! The first stage of a hunt in a project. It checks each action on each sample with no fault,
//! and then joins those that passed into one workload for each sample, to inject faults into.
//!
//! An action that failed is left out, because a fault would only show the same bug again.

use anyhow::Result;
use serde_json::Value;
use trace::{history::Effect, text::clip};

use crate::{
    campaign::Campaign,
    oracle::health::why_not_ready,
    plan::Plan,
    run::RunRecord,
    scenario::{Sample, SampleAction, Selection, edits_of},
};

/// A check of one sample: the actions that follow its creation.
struct Check<'a> {
    sample: &'a Sample,
    actions: Vec<SampleAction>,
}

impl Check<'_> {
    /// The number of the step that follows the creation.
    const FIRST_ACTION: u32 = 2;

    fn selection(&self) -> Selection {
        Selection::of_sample(
            &self.sample.id,
            [SampleAction::Create {}].into_iter().chain(self.actions.clone()),
        )
    }
}

/// How much work the step after the creation gave the controller: its creates and deletes, and then
/// the objects that it wrote.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Work(usize, usize);

pub async fn check_samples(campaign: &Campaign<'_, '_>) -> Result<Vec<Selection>> {
    let scenario = campaign.tester.environment.target.scenario;
    let plans_for = |checks: &[Check<'_>]| {
        Vec::from_iter(checks.iter().map(|it| Plan::without_fault(it.selection())))
    };
    let creations =
        Vec::from_iter(scenario.samples.iter().map(|sample| Check { sample, actions: Vec::new() }));
    let warn = |plan: &Plan, run: &RunRecord| warn_if_not_ready(campaign, plan, run);
    let can_be_created = campaign.run(creations.len(), &plans_for(&creations), warn).await?;
    let samples = Vec::from_iter(
        scenario.samples.iter().zip(can_be_created).filter_map(|(sample, it)| it.map(|()| sample)),
    );

    // An edit is saved and printed, and its value is close to the old one. The runs so far have shown
    // which of the samples' values are secret.
    let redactor = campaign.tester.environment.target.secrets.redactor();
    let is_public = |value: &Value| value.as_str().is_none_or(|text| redactor.text(text) == text);
    let mut checks = Vec::new();
    for (sample, edits) in samples.iter().copied().zip(edits_of(&samples, scenario.settings.edits))
    {
        let edits =
            edits.into_iter().filter(|edit| edit.old_value(&sample.manifest).is_none_or(is_public));
        let children = campaign.tester.checker.children_of(sample).await?.into_iter();
        let mut all = vec![
            vec![SampleAction::Delete {}, SampleAction::Create {}],
            vec![SampleAction::Restart {}],
        ];
        all.extend(children.map(|child| vec![SampleAction::DeleteChild(child)]));
        all.extend(edits.map(|edit| vec![SampleAction::Edit(edit), SampleAction::Revert {}]));
        checks.extend(
            all.into_iter().enumerate().map(|(rank, actions)| (rank, Check { sample, actions })),
        );
    }
    checks.sort_by_key(|(rank, _)| *rank);
    let checks = Vec::from_iter(checks.into_iter().map(|(_, check)| check));
    let results = campaign.run(checks.len(), &plans_for(&checks), |_, run| work_in(run)).await?;

    let lifecycle = |sample: &Sample| {
        let best = |is_wanted: fn(&SampleAction) -> bool| {
            let passed =
                checks.iter().zip(&results).filter_map(|(check, work)| Some((check, (*work)?)));
            let wanted =
                passed.filter(|(it, _)| it.sample.id == sample.id && is_wanted(&it.actions[0]));
            // Of equals, `max_by_key` takes the last.
            wanted
                .rev()
                .max_by_key(|(_, work)| *work)
                .map_or(Vec::new(), |(check, _)| check.actions.clone())
        };
        let actions = [
            best(|it| matches!(it, SampleAction::Edit(_))),
            best(|it| matches!(it, SampleAction::DeleteChild(_))),
            best(|it| matches!(it, SampleAction::Delete {})),
        ];
        Check { sample, actions: actions.concat() }.selection()
    };
    Ok(samples.into_iter().map(lifecycle).collect())
}

/// A controller that waits for something leaves most of its work undone, and passes every check.
fn warn_if_not_ready(campaign: &Campaign<'_, '_>, plan: &Plan, run: &RunRecord) {
    let Selection::Sample { of: sample, .. } = &plan.workload else { return };
    let Some(why) = why_not_ready(sample, &run.final_state) else { return };
    let environment = campaign.tester.environment;
    let note = format!(
        "{sample} stays {}. So the hunt may test only part of the controller. If it needs another \
         object, add that to the samples.",
        clip(&environment.target.secrets.redactor().text(&why), 300)
    );
    campaign.reporting.progress.print(&note);
    environment.note(note);
}

fn work_in(run: &RunRecord) -> Work {
    let traffic = run.traffic();
    let is_after_creation = |request| {
        run.phases
            .iter()
            .any(|it| it.step == Some(Check::FIRST_ACTION) && it.events.contains(request))
    };
    let writes =
        Vec::from_iter(traffic.writes.values().filter(|it| is_after_creation(&it.request)));
    let objects = std::collections::HashSet::<_>::from_iter(writes.iter().map(|it| &it.uid));
    Work(writes.iter().filter(|it| it.effect != Effect::Changed).count(), objects.len())
}
