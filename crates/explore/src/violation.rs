//! Describes what went wrong in a run of a controller under an injected fault, usually by
//! comparison with its fault-free runs. The user sees a violation as a finding: a code, a message
//! and advice.

use lab::FindingType;
use serde::{Deserialize, Serialize};
use trace::EventId;

/// The finding codes. Users' scripts depend on their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    ExtraCreate,
    ExtraDelete,
    StateDiffers,
    AssertFails,
    StepFails,
    EntryLost,
    TransitionMoved,
    NeverRests,
    KeepsExiting,
    EditDiffers,
    RecreateDiffers,
    ChildNotRestored,
    LeftBehind,
    RestartChanges,
    GenerationStale,
    HotLoop,
    Panics,
}

impl Code {
    /// The code's name, and a question that leads to the cause.
    pub fn finding_type(self) -> FindingType {
        let (name, advice) = match self {
            Self::ExtraCreate => (
                "extra-create",
                "Why did the controller conclude that the object did not exist yet?",
            ),
            Self::ExtraDelete => (
                "extra-delete",
                "Why did the controller conclude that the object was no longer needed?",
            ),
            Self::StateDiffers => ("state-differs", "What would trigger a reconcile to fix this?"),
            Self::AssertFails => {
                ("assert-fails", "What data did the controller use when it last wrote this?")
            }
            Self::StepFails => ("step-fails", "What was the step waiting for?"),
            Self::EntryLost => {
                ("entry-lost", "Which version of the object was that write based on?")
            }
            Self::TransitionMoved => {
                ("transition-moved", "Where does the controller get that timestamp?")
            }
            Self::NeverRests => {
                ("never-rests", "Does each write trigger a reconcile that writes again?")
            }
            Self::KeepsExiting => {
                ("keeps-exiting", "The controller's last lines of output are in the trace.")
            }
            Self::EditDiffers => {
                ("edit-differs", "Does the controller update and remove what it once created?")
            }
            Self::RecreateDiffers => {
                ("recreate-differs", "What does the controller remember by the object's name?")
            }
            Self::ChildNotRestored => {
                ("child-not-restored", "Does the controller watch this kind of child?")
            }
            Self::LeftBehind => (
                "left-behind",
                "Does the object have an owner reference, or a finalizer that deletes it?",
            ),
            Self::RestartChanges => {
                ("restart-changes", "Where does the controller keep that value between reconciles?")
            }
            Self::GenerationStale => {
                ("generation-stale", "When does the controller write its status?")
            }
            Self::HotLoop => ("hot-loop", "What triggers each of those reconciles?"),
            Self::Panics => ("panics", "The stack trace is in the controller's output."),
        };
        FindingType::new(name, advice)
    }

    /// Whether the code is for something that happened, and not for a state that stayed wrong.
    pub fn is_about_an_event(self) -> bool {
        matches!(self, Self::RestartChanges | Self::Panics | Self::HotLoop | Self::KeepsExiting)
    }

    pub(crate) fn is_an_extra_write(self) -> bool {
        matches!(self, Self::ExtraCreate | Self::ExtraDelete)
    }
}

/// One field, or one count, that is not as it should be.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Difference {
    /// The kind and the name, as in `Pod web-*`.
    pub object: String,
    /// The path of a field, or in parentheses something that is counted.
    pub path: String,
    /// `None` if the field should be absent.
    pub wanted: Option<String>,
    pub found: Option<String>,
}

impl Difference {
    /// The value of `path` when the number of objects differs.
    pub const NUMBER: &str = "(how many)";

    pub fn in_count(object: String, path: &str, wanted: usize, found: usize) -> Self {
        let [wanted, found] = [wanted, found].map(|count| Some(count.to_string()));
        Self { object, path: path.to_owned(), wanted, found }
    }

    /// Sorts the most serious first: a count, and then content, status and metadata.
    pub fn seriousness(&self) -> impl Ord + use<> {
        let is_in = |part| self.path.starts_with(part);
        (
            !is_in("("),
            is_in("metadata"),
            is_in("status"),
            self.path.ends_with("Time"),
            !self.path.ends_with("].status"),
        )
    }

    /// The object's kind, and the field or the direction in which a count is wrong.
    fn without_values(&self) -> (&str, &str) {
        let [wanted, found] = self.values().map(str::parse::<usize>).map(Result::ok);
        let what = match (self.path.as_str(), found > wanted) {
            (Self::NUMBER | "(times created)", true) => "too many",
            (Self::NUMBER, false) => "too few",
            (path, _) => path,
        };
        (self.object.split(' ').next().unwrap_or_default(), what)
    }

    /// The wanted value and the found one, for a sentence.
    pub fn values(&self) -> [&str; 2] {
        [&self.wanted, &self.found].map(|value| value.as_deref().unwrap_or("absent"))
    }
}

/// Violations with equal symptoms are taken for one bug. A symptom has no names and no values,
/// which tell one object from another and not one bug from another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Symptom {
    pub code: Code,
    /// A kind and a field, or the part of the test that failed.
    subject: String,
}

#[derive(Clone, Debug)]
pub struct Violation {
    pub symptom: Symptom,
    /// One sentence.
    pub message: String,
    pub differences: Vec<Difference>,
    /// The event to highlight in the run's timeline.
    pub event: Option<EventId>,
}

impl Violation {
    /// `subject` names the step, the command or the assert that failed.
    pub fn new(code: Code, subject: impl Into<String>, message: String) -> Self {
        let symptom = Symptom { code, subject: subject.into() };
        Self { symptom, message, differences: Vec::new(), event: None }
    }

    /// A violation in an object. `kind` is the kind of the object in the first of the
    /// `differences`.
    pub fn in_object(
        code: Code,
        kind: &str,
        differences: Vec<Difference>,
        message: String,
    ) -> Self {
        let path = differences.first().map_or("", |first| &first.path);
        let violation = Self::new(code, format!("{kind} {path}"), message);
        Self { differences, ..violation }
    }

    pub fn at(self, event: EventId) -> Self {
        Self { event: Some(event), ..self }
    }

    pub fn code(&self) -> Code {
        self.symptom.code
    }

    /// Whether both are likely to come from one bug: they have the same symptom, or the most serious
    /// difference of one is also a difference of the other, in any object of that kind.
    pub fn resembles(&self, other: &Self) -> bool {
        let lead_is_in = |one: &Self, other: &Self| {
            let lead = one.differences.first().map(Difference::without_values);
            other.differences.iter().any(|it| Some(it.without_values()) == lead)
        };
        self.symptom == other.symptom || lead_is_in(self, other) || lead_is_in(other, self)
    }

    /// The class of bug that this points to, whatever the fault.
    pub fn topic(&self) -> Option<Topic> {
        match self.code() {
            Code::TransitionMoved | Code::RestartChanges | Code::HotLoop => {
                Some(Topic::StatusChurn)
            }
            Code::RecreateDiffers => Some(Topic::ReusedNames),
            Code::LeftBehind => Some(Topic::Finalizers),
            Code::GenerationStale => Some(Topic::ObservedGeneration),
            _ => None,
        }
    }

    /// Whether an object exists that should not.
    pub(crate) fn leaves_an_object_behind(&self) -> bool {
        let first = self.differences.first();
        first.is_some_and(|it| it.path == Difference::NUMBER && it.wanted.as_deref() == Some("0"))
    }
}

/// A class of controller bug. The exercise that teaches a topic lists it in its `exercise.toml`,
/// and a finding then refers to that exercise's chapter of the book.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    WatchErrors,
    DeletingBeforeSync,
    ReadingBeforeSync,
    Relists,
    WriteConflicts,
    StatusChurn,
    StaleReadOfOwnWrite,
    ReusedNames,
    Expectations,
    UnmetExpectations,
    UnknownOutcomes,
    Finalizers,
    Retries,
    StaleLists,
    FailedReads,
    ObservedGeneration,
}
