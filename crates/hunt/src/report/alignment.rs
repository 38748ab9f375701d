//! Lines up the writes of two runs of a controller, step by step, to show where they diverge.
//!
//! Two writes are equal if they made the same change to the same object, once names, UIDs and times
//! are masked. Their order is not compared, because a controller's workers run concurrently.

use std::collections::HashMap;

use explore::{ClusterState, Difference, is_bookkeeping, text};
use serde_json::Value;
use trace::{
    Event, EventId, EventKind, Verb,
    history::{Effect, History, Write},
    text::clip,
};

use crate::state::Mask;

/// Something that the controller, the user or a fault did.
#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    /// A write of the controller that changed something.
    Write { verb: &'static str, object: String, changes: Vec<Difference> },
    /// A request of the controller that failed, at the server or by a fault.
    Failure { text: String, is_injected: bool },
    /// An action of the hunt, as the cluster's user or as a fault.
    Action(String),
}

#[derive(Debug, Default, PartialEq)]
pub struct Row {
    pub usual: Option<Entry>,
    pub failing: Option<Entry>,
}

impl Row {
    /// Whether the runs have different writes here.
    pub fn diverges(&self) -> bool {
        let has_a_write =
            [&self.usual, &self.failing].iter().any(|it| matches!(it, Some(Entry::Write { .. })));
        has_a_write && self.usual != self.failing
    }

    /// Whether the hunt did this to the failing run alone. A conflict that only one run met is chance.
    pub fn is_a_fault(&self) -> bool {
        self.usual.is_none()
            && matches!(
                self.failing,
                Some(Entry::Action(_) | Entry::Failure { is_injected: true, .. })
            )
    }
}

pub struct StepEntries {
    pub title: String,
    pub entries: Vec<Entry>,
}

/// The entries of each phase of a run. Requests for Events, Leases and the like are left out.
pub fn entries_of(events: &[Event], mask: &Mask) -> Vec<StepEntries> {
    let history = History::of(events);
    let writes =
        history.writes(0..history.accepted_writes()).filter(|it| it.effect != Effect::Nothing);
    let writes: HashMap<EventId, Write> = writes.map(|it| (it.request, it)).collect();
    let state = final_state(events);
    let (describer, mut steps) = (mask.describer(&state), Vec::<StepEntries>::new());
    let describe = |write: &Write| {
        let object = write.after.as_ref().or(write.before.as_ref())?;
        let (verb, changes) = match (write.effect, &write.before, &write.after) {
            (Effect::Created, _, Some(after)) => {
                ("creates", describer.changes(&Value::Null, after))
            }
            (Effect::Changed, Some(before), Some(after)) => {
                ("changes", describer.changes(before, after))
            }
            _ => ("deletes", Vec::new()),
        };
        Some(Entry::Write { verb, object: describer.name_of(object), changes })
    };
    for (id, event) in events.iter().enumerate() {
        let entry = match &event.kind {
            EventKind::Scene { title, .. } => {
                steps.push(StepEntries { title: title.clone(), entries: Vec::new() });
                continue;
            }
            EventKind::Request(it) if !is_bookkeeping(&it.group, &it.resource) => {
                writes.get(&id).and_then(describe)
            }
            EventKind::Reply(reply) if reply.status >= 400 => match &events[reply.request].kind {
                EventKind::Request(it)
                    if (reply.injected
                        || (it.verb.writes() && !is_bookkeeping(&it.group, &it.resource)))
                        && it.verb != Verb::Other =>
                {
                    let request =
                        describer.mask(&format!("{} {} {}", it.verb, it.resource, it.name));
                    let mut text = format!("{} gets a {}", request.trim_end(), reply.status);
                    if !reply.injected && !reply.message.is_empty() {
                        text += &format!(": {}", clip(&describer.mask(&reply.message), 400));
                    }
                    Some(Entry::Failure { text, is_injected: reply.injected })
                }
                _ => None,
            },
            EventKind::DrillWrite(it)
                if !it.quiet
                    && !is_bookkeeping(&it.group, &it.resource)
                    && it.resource != "pods" =>
            {
                Some(Entry::Action(
                    describer.mask(&format!("sends {} {} {}", it.verb, it.resource, it.name)),
                ))
            }
            EventKind::Note { text }
            | EventKind::FaultFired { text, .. }
            | EventKind::FaultLifted { text, .. }
                if !text.is_empty() =>
            {
                Some(Entry::Action(describer.mask(text)))
            }
            _ => None,
        };
        if let Some((entry, step)) = entry.zip(steps.last_mut())
            && (matches!(entry, Entry::Write { .. }) || step.entries.last() != Some(&entry))
        {
            step.entries.push(entry);
        }
    }
    steps
}

fn final_state(events: &[Event]) -> ClusterState {
    let observed =
        Vec::from_iter(events.iter().enumerate().filter_map(|(id, it)| match &it.kind {
            EventKind::Observed(observed) => Some((id, observed)),
            _ => None,
        }));
    let mut namespaces = observed.iter().map(|(_, it)| text(&it.object["metadata"]["namespace"]));
    let mut state =
        ClusterState::new(namespaces.find(|it| it.starts_with("lab-")).unwrap_or("lab-"));
    observed.into_iter().for_each(|(id, it)| _ = state.observe(id, it.clone()));
    state
}

/// The rows follow the `failing` run. An entry of the `usual` run stands beside an equal one, or
/// else beside a like write to the same object, or else alone after its predecessor.
pub fn align(usual: &[Entry], failing: &[Entry]) -> Vec<Row> {
    let is_alike = |a: &Entry, b: &Entry| match (a, b) {
        (
            Entry::Write { verb, object, .. },
            Entry::Write { verb: other_verb, object: other, .. },
        ) => (verb, object) == (other_verb, other),
        _ => false,
    };
    let mut partners: Vec<Option<usize>> = vec![None; failing.len()];
    for matches in [Entry::eq, is_alike] {
        for (index, entry) in usual.iter().enumerate() {
            if !partners.contains(&Some(index))
                && let Some(free) = (0..failing.len())
                    .find(|it| partners[*it].is_none() && matches(entry, &failing[*it]))
            {
                partners[free] = Some(index);
            }
        }
    }
    let unpaired_from = |first: usize| {
        let unpaired = (first..usual.len()).take_while(|it| !partners.contains(&Some(*it)));
        unpaired.map(|it| Row { usual: Some(usual[it].clone()), failing: None })
    };
    let (mut rows, mut waiting) = (Vec::new(), Vec::from_iter(unpaired_from(0)));
    for (entry, partner) in failing.iter().zip(&partners) {
        // A missing write is shown after the fault that may have caused it.
        if partner.is_some() {
            rows.append(&mut waiting);
        }
        rows.push(Row { usual: partner.map(|it| usual[it].clone()), failing: Some(entry.clone()) });
        waiting.extend(partner.iter().flat_map(|it| unpaired_from(it + 1)));
    }
    rows.append(&mut waiting);
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A letter is a write to that object, a digit after it is what it sets, and `!` is a fault.
    fn entries(words: &str) -> Vec<Entry> {
        let entry = |word: &str| match word.split_at(1) {
            ("!", _) => Entry::Action(word.into()),
            (object, value) => {
                let changes =
                    vec![Difference { found: Some(value.into()), ..Difference::default() }];
                Entry::Write { verb: "changes", object: object.into(), changes }
            }
        };
        words.split(' ').map(entry).collect()
    }

    #[track_caller]
    fn assert_rows(usual: &str, failing: &str, expected: &[(&str, &str, bool)]) {
        let cell = |word: &str| (!word.is_empty()).then(|| entries(word).remove(0));
        let rows = align(&entries(usual), &entries(failing));
        let found = rows.iter().map(|it| (it.usual.clone(), it.failing.clone(), it.diverges()));
        let expected = expected
            .iter()
            .map(|(usual, failing, diverges)| (cell(usual), cell(failing), *diverges));
        assert_eq!(Vec::from_iter(found), Vec::from_iter(expected));
    }

    #[test]
    fn writes_in_another_order_do_not_diverge() {
        assert_rows("a b", "b ! a", &[("b", "b", false), ("", "!", false), ("a", "a", false)]);
    }

    #[test]
    fn a_conflict_that_the_server_sent_is_not_the_fault() {
        let failure =
            |is_injected| Entry::Failure { text: "update gets a 409".into(), is_injected };
        let failing = [failure(false), failure(true), Entry::Action("kills it".into())];
        let faults = Vec::from_iter(align(&[], &failing).iter().map(Row::is_a_fault));
        assert_eq!(faults, [false, true, true]);
    }

    #[test]
    fn an_extra_a_missing_and_a_different_write_do() {
        assert_rows(
            "a b",
            "a ! a b",
            &[("a", "a", false), ("", "!", false), ("", "a", true), ("b", "b", false)],
        );
        assert_rows(
            "a b c",
            "a ! c",
            &[("a", "a", false), ("", "!", false), ("b", "", true), ("c", "c", false)],
        );
        assert_rows("a1 a2", "a3 a1", &[("a2", "a3", true), ("a1", "a1", false)]);
    }
}
