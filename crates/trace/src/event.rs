//! The events that a trace (the record of one test run) is made of. The *probe* is the program
//! under test, the *drill* is the script that tests it, and the *timeline* shows the events to the
//! user as rows. The probe reaches the API server through a proxy, which can inject faults.
//!
//! These types are a stored format, so their serialized names must not change: see
//! `docs/formats.md`.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::traffic::{
    DrillWrite, EventId, ObservedObject, Reply, Request, Verb, WebhookAnswer, WebhookCall,
    is_default,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Microseconds since the recording began.
    pub us: u64,
    #[serde(flatten)]
    pub kind: EventKind,
}

impl Event {
    pub fn at(&self) -> Duration {
        Duration::from_micros(self.us)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum EventKind {
    /// A new section of the test begins. If it is `fresh`, no probe is running, and the timeline's
    /// clock restarts when one starts.
    Scene {
        title: String,
        fresh: bool,
    },
    /// The scenes that the exercise's chapter of the book describes are over. Additional tests
    /// follow.
    #[serde(rename = "further")]
    MainScenesEnded,
    /// One of many independent fault scenarios that run concurrently in a scene begins. It uses the
    /// objects whose names begin with `key`.
    Schedule {
        key: String,
        title: String,
    },
    /// The fault of the `Schedule` with this title never fired, because the probe did not send the
    /// request that would have triggered it.
    NeverFired {
        title: String,
    },
    /// The run uses these member clusters in addition to the main (host) cluster.
    Members {
        names: Vec<String>,
    },
    /// A probe process started. Here and below, `who` is the name of the probe's replica.
    Started {
        who: String,
    },
    /// A probe process exited without being killed by the drill.
    Exited {
        who: String,
        status: String,
    },
    /// A request reached the proxy.
    Request(Request),
    /// A request that a fault was holding was sent on to the server.
    Forwarded {
        request: EventId,
    },
    /// The answer to a request left the proxy, or would have if a fault had not destroyed it.
    Reply(Reply),
    /// The proxy sent a watch event to the probe. `watch` is the request that opened the watch.
    Delivered {
        watch: EventId,
        /// `ADDED`, `MODIFIED`, `DELETED`, `BOOKMARK` or `ERROR`.
        kind: String,
        /// The object's name, or for an `ERROR` its code and reason.
        name: String,
        version: String,
    },
    /// A watch is over, whichever side ended it.
    #[serde(rename = "ended")]
    WatchEnded {
        watch: EventId,
    },
    WebhookCall(WebhookCall),
    WebhookAnswer(WebhookAnswer),
    Mark(Mark),
    /// The probe printed a line that is not a [`Mark`].
    Log {
        who: String,
        line: String,
    },
    /// The drill wrote a line to the probe's standard input.
    #[serde(rename = "asked")]
    Input {
        who: String,
        line: String,
    },
    /// The drill is about to write to the cluster. A reply with the object follows.
    #[serde(rename = "change")]
    DrillWrite(DrillWrite),
    #[serde(rename = "seen")]
    Observed(ObservedObject),
    /// The drill describes one of its own actions, other than a write.
    #[serde(rename = "drill")]
    Note {
        text: String,
    },
    /// The drill injected a fault into the proxy. `fault` is its number in later events.
    #[serde(rename = "armed")]
    FaultInjected {
        fault: usize,
        /// A description of the fault.
        text: String,
        /// The serialized `proxy::FaultRule`. `None` if its filter has a closure.
        #[serde(rename = "recipe", default, skip_serializing_if = "is_default")]
        rule: Option<Value>,
    },
    /// A fault took effect on this request.
    #[serde(rename = "fault")]
    FaultFired {
        fault: usize,
        request: EventId,
        /// The text for the timeline. Empty if the reply already shows what happened.
        text: String,
    },
    /// The drill removed a fault, and the proxy released whatever it held.
    #[serde(rename = "lifted")]
    FaultLifted {
        fault: usize,
        text: String,
    },
    /// Text to append to the timeline row of the event `about`.
    #[serde(rename = "gloss")]
    Caption {
        about: EventId,
        text: String,
    },
    /// A measurement to show to the user. It does not affect the verdict.
    #[serde(rename = "observation")]
    Measurement {
        text: String,
    },
    Warning(Warning),
    Finding(Finding),
    /// The result of testing one requirement. It follows the events and findings of that test.
    #[serde(rename = "promise")]
    RequirementResult(RequirementResult),
    /// An event that a later release wrote, and this one ignores.
    #[serde(other)]
    Unknown,
}

impl EventKind {
    /// The verb of a request by the probe or of a write by the drill.
    pub(crate) fn verb(&self) -> Option<Verb> {
        match self {
            Self::Request(request) => Some(request.verb),
            Self::DrillWrite(write) => Some(write.verb),
            _ => None,
        }
    }
    /// Adds `offset` to every event id and fault number, for appending this event to a trace that
    /// already has `offset` events.
    pub(crate) fn renumber(&mut self, offset: usize) {
        match self {
            Self::Forwarded { request: id }
            | Self::Reply(Reply { request: id, .. })
            | Self::Delivered { watch: id, .. }
            | Self::WatchEnded { watch: id }
            | Self::Caption { about: id, .. }
            | Self::FaultInjected { fault: id, .. }
            | Self::FaultLifted { fault: id, .. } => *id += offset,
            Self::FaultFired { fault, request, .. } => {
                (*fault, *request) = (*fault + offset, *request + offset)
            }
            Self::Finding(finding) => finding.about.iter_mut().for_each(|id| *id += offset),
            _ => {}
        }
    }
}

/// One requirement of an exercise that is scored in parts, and whether the probe met it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RequirementResult {
    pub code: String,
    pub text: String,
    /// The points for meeting the requirement.
    pub points: u32,
    /// The chapters of the book that teach the requirement.
    pub chapters: Vec<u32>,
    #[serde(rename = "kept")]
    pub met: bool,
    /// False if the test was skipped because a more basic requirement was not met. This one then
    /// counts as not met too.
    #[serde(rename = "tried")]
    pub tested: bool,
}

impl RequirementResult {
    /// The result as reports show it.
    pub fn outcome(&self) -> &'static str {
        match (self.met, self.tested) {
            (true, _) => "kept",
            (_, true) => "broken",
            _ => "untried",
        }
    }

    pub fn points_awarded(&self) -> u32 {
        if self.met { self.points } else { 0 }
    }
}

/// A structured line on the probe's standard output, by which it reports what it is doing: a
/// keyword and fields, such as `POP web`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub who: String,
    pub word: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub fields: Vec<String>,
}

impl Mark {
    /// Parses `line` as a mark if its first word is one of the exercise's keywords, `words`. Any
    /// other line, such as one that begins with `INFO`, is a log line.
    pub fn parse(who: &str, line: &str, words: &[&str]) -> Option<Self> {
        let mut parts = line.split_ascii_whitespace();
        let word = parts.next().filter(|word| words.contains(word))?;
        Some(Self {
            who: who.to_owned(),
            word: word.to_owned(),
            fields: parts.map(str::to_owned).collect(),
        })
    }

    /// The field at `index`, or the empty string.
    pub fn field(&self, index: usize) -> &str {
        self.fields.get(index).map_or("", String::as_str)
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.word)?;
        self.fields.iter().try_for_each(|field| write!(f, " {field}"))
    }
}

/// A compiler warning about the probe's code. It does not affect the verdict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Warning {
    /// The file, the line and the message.
    pub summary: String,
    /// The lines that the compiler prints.
    pub output: Vec<String>,
}

/// One thing that the probe did wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// Stable from release to release.
    pub code: String,
    /// What happened, with the real names and times.
    pub message: String,
    /// Where to look for the cause.
    #[serde(rename = "look")]
    pub advice: String,
    /// The events that are the evidence. If there are none, the finding gets its own row in the
    /// timeline.
    #[serde(default, skip_serializing_if = "is_default")]
    pub about: Vec<EventId>,
    /// Lines to show verbatim: the compiler's message, or the probe's last output.
    #[serde(default, skip_serializing_if = "is_default")]
    pub output: Vec<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_known_keyword_makes_a_mark() {
        let parse = |line| Mark::parse("probe", line, &["POP", "SYNCED"]);
        assert_eq!(parse("POP  a 1 initial\r").unwrap().to_string(), "POP a 1 initial");
        assert_eq!(parse("SYNCED").unwrap().fields, [""; 0]);
        for log in ["", "INFO SYNCED", "synced", "POPPED a", "SYNCED:"] {
            assert_eq!(parse(log), None, "{log:?}");
        }
    }
}
