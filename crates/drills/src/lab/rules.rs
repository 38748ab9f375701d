//! What must never happen, and how a broken rule becomes a finding.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use kube::ResourceExt;
use proxy::Filter;
use trace::{EventId, Finding, Mark, What, text};

use super::{Effect, Lab, Stop, Subject, Write};

const CHANGED_AN_INPUT: Rule = Rule::new(
    "changed-an-input",
    "A probe writes only what its chapter asks for. Which of your writes picked this object?",
);

/// One way to fail. In its texts and its messages, `{at}` becomes the time of the first offence.
#[derive(Clone, Copy)]
pub struct Rule {
    pub(super) code: &'static str,
    look: &'static str,
    many: &'static str,
}

impl Rule {
    /// `code` is stable. `look` says what to look at, and does not give the fix away.
    pub const fn new(code: &'static str, look: &'static str) -> Self {
        Self { code, look, many: "That happened {n} times." }
    }

    /// The sentence that is added if the rule was broken `{n}` times, for `n` above one.
    pub const fn if_many(self, many: &'static str) -> Self {
        Self { many, ..self }
    }
}

/// A "never" that is in force until the end of the drill, or until it is lifted.
pub struct Ban(Rc<Cell<EventId>>);

type Offences = Vec<(EventId, String)>;

/// Looks at what is new in the history.
type Scan = Box<dyn FnMut(&Lab) -> Offences>;

struct Never {
    rule: Rule,
    scan: Scan,
    until: Rc<Cell<EventId>>,
    offences: Offences,
}

#[derive(Default)]
pub struct Judge {
    nevers: RefCell<Vec<Never>>,
    /// The finding that stopped the drill, if one did.
    last: RefCell<Option<Finding>>,
}

impl Lab {
    fn never(&self, rule: Rule, scan: impl FnMut(&Lab) -> Offences + 'static) -> Ban {
        let until = Rc::new(Cell::new(EventId::MAX));
        let never =
            Never { rule, scan: Box::new(scan), until: until.clone(), offences: Vec::new() };
        self.judge.nevers.borrow_mut().push(never);
        Ban(until)
    }

    /// Forbids each write to a `K`, sent from now on and accepted, for which `offence` has a
    /// sentence.
    pub fn never_write<K: Subject>(
        &self,
        rule: Rule,
        mut offence: impl FnMut(&Write<K>) -> Option<String> + 'static,
    ) -> Ban {
        let (mut cursor, since) = (0, self.now());
        self.never(rule, move |lab| {
            let writes = lab.next_writes::<K>(&mut cursor);
            let sent_since = writes.iter().filter(|write| write.request >= since);
            sent_since.filter_map(|write| Some((write.request, offence(write)?))).collect()
        })
    }

    /// From now on, forbids each event for which `offence` has a sentence. It sees them in order.
    pub fn never_event(
        &self,
        rule: Rule,
        mut offence: impl FnMut(&What) -> Option<String> + 'static,
    ) -> Ban {
        let mut cursor = self.now();
        self.never(rule, move |lab| {
            lab.recorder.read(|events| {
                let new = std::mem::replace(&mut cursor, events.len())..events.len();
                new.filter_map(|id| Some((id, offence(&events[id].what)?))).collect()
            })
        })
    }

    /// Like [`Lab::never_event`], for marks alone.
    pub fn never_mark(
        &self,
        rule: Rule,
        mut offence: impl FnMut(&Mark) -> Option<String> + 'static,
    ) -> Ban {
        self.never_event(rule, move |what| match what {
            What::Mark(mark) => offence(mark),
            _ => None,
        })
    }

    /// Allows each start of the probe `most` requests that match. `what` names them in the
    /// plural, as in "lists of the inputs".
    pub fn budget(&self, rule: Rule, filter: Filter, most: usize, what: &'static str) -> Ban {
        let mut sent = 0;
        self.never_event(rule.if_many("It went {n} over."), move |event| {
            match event {
                What::Started { .. } => sent = 0,
                What::Request(request) if filter.matches(request) => sent += 1,
                _ => return None,
            }
            (sent > most).then(|| {
                format!("At {{at}} your probe went over its budget for {what}, which is {most}.")
            })
        })
    }

    /// Forbids the probe to change or delete these objects, which the drill relies on.
    pub fn protect<'a, K: Subject>(&self, objects: impl IntoIterator<Item = &'a K>) {
        let uids: std::collections::HashSet<String> =
            objects.into_iter().filter_map(K::uid).collect();
        self.never_write::<K>(CHANGED_AN_INPUT, move |write| {
            let did = write.did();
            (write.effect != Effect::Nothing && uids.contains(&write.uid)).then(|| {
                format!("At {{at}} your probe {did} {}, which it should only read.", write.name)
            })
        });
    }

    /// Ends a "never". What happened while it was in force still counts.
    pub fn allow(&self, ban: Ban) {
        ban.0.set(self.now());
    }

    /// From now on, the timeline shows after each write to a `K` what `words` makes of it.
    pub fn gloss<K: Subject>(&self, words: impl Fn(&Write<K>) -> Option<String> + 'static) {
        let recorder = self.recorder.clone();
        self.never_write::<K>(Rule::new("", ""), move |write| {
            let text = words(write)?;
            recorder.record(What::Gloss { about: write.request, text });
            None
        });
    }

    /// Brings every "never" up to date, and says whether one is broken.
    pub(super) fn rule_is_broken(&self) -> bool {
        let mut nevers = self.judge.nevers.borrow_mut();
        for never in nevers.iter_mut() {
            let offences = (never.scan)(self).into_iter();
            never.offences.extend(offences.filter(|(event, _)| *event < never.until.get()));
        }
        nevers.iter().any(|never| !never.offences.is_empty())
    }

    /// Fails the probe now. The timeline flags the events in `about`.
    pub fn fail(&self, rule: Rule, message: String, about: &[EventId]) -> Stop {
        self.fail_with_output(rule, message, about, Vec::new())
    }

    pub(super) fn fail_with_output(
        &self,
        rule: Rule,
        message: String,
        about: &[EventId],
        output: Vec<String>,
    ) -> Stop {
        let finding = Finding { output, ..self.finding(rule, &message, about.to_vec()) };
        self.judge.last.borrow_mut().get_or_insert(finding);
        Stop::Failed
    }

    fn finding(&self, rule: Rule, message: &str, about: Vec<EventId>) -> Finding {
        let at = text::ms(self.time_of(about.first().copied().unwrap_or(self.now())));
        Finding {
            code: rule.code.to_owned(),
            message: message.replace("{at}", &at),
            look: rule.look.replace("{at}", &at),
            about,
            output: Vec::new(),
        }
    }

    /// Writes the findings into the trace, earliest first, ends every "never", and says whether
    /// there were any.
    pub(super) fn record_findings(&self) -> bool {
        self.rule_is_broken();
        let mut findings: Vec<Finding> = Vec::new();
        for Never { rule, mut offences, .. } in self.judge.nevers.take() {
            offences.sort();
            let Some((_, first)) = offences.first() else { continue };
            let message = match offences.len() {
                1 => first.clone(),
                n => format!("{first} {}", rule.many.replace("{n}", &n.to_string())),
            };
            findings.push(self.finding(
                rule,
                &message,
                offences.iter().map(|(id, _)| *id).collect(),
            ));
        }
        findings.sort_by_key(|finding| finding.about[0]);
        findings.extend(self.judge.last.take());
        let mut codes = std::collections::HashSet::new();
        for finding in findings.into_iter().filter(|finding| codes.insert(finding.code.clone())) {
            self.recorder.record(What::Finding(finding));
        }
        !codes.is_empty()
    }

    pub(super) fn record_inconclusive(&self, reason: &str) {
        let rule = Rule::new(
            "inconclusive",
            "That says nothing about your probe. If the machine is busy, let it settle, then check again.",
        );
        let message = format!("The drill could not finish: {reason}.");
        self.recorder.record(What::Finding(self.finding(rule, &message, Vec::new())));
    }
}
