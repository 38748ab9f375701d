//! What can happen in a run. These types are the stored format: see `docs/formats.md`.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::traffic::{Change, EventId, Reply, Request, Seen, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Microseconds since the recording began.
    pub us: u64,
    #[serde(flatten)]
    pub what: What,
}

impl Event {
    pub fn at(&self) -> Duration {
        Duration::from_micros(self.us)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum What {
    /// A new part of the story. In a `fresh` one no probe is running, and the clock of the
    /// timeline starts again when one does.
    Scene {
        title: String,
        fresh: bool,
    },
    /// The story that the chapter tells is over, and further cases follow.
    Further,
    /// The objects whose names begin with `key` are put through a schedule of their own, beside
    /// others in the same scene.
    Schedule {
        key: String,
        title: String,
    },
    /// The run has these member clusters beside its host, and its timelines a lane for each.
    Members {
        names: Vec<String>,
    },
    Started {
        who: String,
    },
    /// The probe ended without the drill's doing.
    Exited {
        who: String,
        status: String,
    },
    /// A request reached the proxy.
    Request(Request),
    /// A request that was parked went on its way.
    Forwarded {
        request: EventId,
    },
    /// The answer to a request left the proxy, or would have if a fault had not destroyed it.
    Reply(Reply),
    /// A watch event left the proxy.
    Delivered {
        watch: EventId,
        /// `ADDED`, `MODIFIED`, `DELETED`, `BOOKMARK` or `ERROR`.
        kind: String,
        /// The object's name, or for an `ERROR` its code and reason.
        name: String,
        version: String,
    },
    /// A watch is over, whichever side ended it.
    Ended {
        watch: EventId,
    },
    Mark(Mark),
    Log {
        who: String,
        line: String,
    },
    /// The drill wrote a line to the probe's standard input.
    Asked {
        who: String,
        line: String,
    },
    /// The drill is about to write to the cluster. A reply with the object follows.
    Change(Change),
    Seen(Seen),
    /// The drill did something other than write.
    Drill {
        text: String,
    },
    /// A fault came into force.
    Armed {
        fault: usize,
        /// The fault in words.
        text: String,
        /// The fault as data, unless code picks its requests.
        #[serde(default, skip_serializing_if = "is_default")]
        recipe: Option<Value>,
    },
    /// A fault took effect on this request.
    Fault {
        fault: usize,
        request: EventId,
        /// Empty where the reply tells the story.
        text: String,
    },
    /// The drill lifted a fault.
    Lifted {
        fault: usize,
        text: String,
    },
    /// A few words on what the write that this request asked for left behind.
    Gloss {
        about: EventId,
        text: String,
    },
    /// A measurement for the learner, which is not judged.
    Observation {
        text: String,
    },
    Warning(Warning),
    Finding(Finding),
    /// The mark for one part of a drill that is marked in parts. It follows that part's findings.
    Promise(Promise),
    /// An event from a later release of the same format.
    #[serde(other)]
    Unknown,
}

impl What {
    /// Makes it refer to the same events and faults once `before` others stand in front of them.
    pub(crate) fn renumber(&mut self, before: usize) {
        match self {
            Self::Forwarded { request: id }
            | Self::Reply(Reply { request: id, .. })
            | Self::Delivered { watch: id, .. }
            | Self::Ended { watch: id }
            | Self::Gloss { about: id, .. }
            | Self::Armed { fault: id, .. }
            | Self::Lifted { fault: id, .. } => *id += before,
            Self::Fault { fault, request, .. } => {
                (*fault, *request) = (*fault + before, *request + before)
            }
            Self::Finding(finding) => finding.about.iter_mut().for_each(|id| *id += before),
            _ => {}
        }
    }
}

/// One clause of a contract, and whether the probe kept it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Promise {
    pub code: String,
    pub text: String,
    /// What keeping it is worth.
    pub points: u32,
    /// The chapters that teach it.
    pub chapters: Vec<u32>,
    pub kept: bool,
    /// False if a promise that it rests on was broken, in which case it counts as broken too.
    pub tried: bool,
}

impl Promise {
    /// In one word.
    pub fn outcome(&self) -> &'static str {
        match (self.kept, self.tried) {
            (true, _) => "kept",
            (_, true) => "broken",
            _ => "untried",
        }
    }

    pub fn earned(&self) -> u32 {
        if self.kept { self.points } else { 0 }
    }
}

/// A claim by the probe: one line of its standard output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub who: String,
    pub word: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub fields: Vec<String>,
}

impl Mark {
    /// Reads `line` as a mark if its first word is one of `words`, which the chapter defines.
    /// A log that begins with `INFO` or `ERROR` therefore stays a log.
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

/// A warning from the compiler about the learner's code. It is not judged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Warning {
    /// The file, the line and the message.
    pub summary: String,
    /// The lines that the compiler prints.
    pub output: Vec<String>,
}

/// One named thing that went wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// Stable from release to release.
    pub code: String,
    /// What happened, with the real names and times.
    pub message: String,
    /// What to look at.
    pub look: String,
    /// The events that show it. Where there are none, the finding is a row of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub about: Vec<EventId>,
    /// Lines to show as they are: the compiler's message, or the probe's last words.
    #[serde(default, skip_serializing_if = "is_default")]
    pub output: Vec<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_chapters_words_make_a_mark() {
        let parse = |line| Mark::parse("probe", line, &["POP", "SYNCED"]);
        assert_eq!(parse("POP  a 1 initial\r").unwrap().to_string(), "POP a 1 initial");
        assert_eq!(parse("SYNCED").unwrap().fields, [""; 0]);
        for log in ["", "INFO SYNCED", "synced", "POPPED a", "SYNCED:"] {
            assert_eq!(parse(log), None, "{log:?}");
        }
    }
}
