//! The kinds of fault that can be injected between a controller and its API server. Each is a
//! struct in a file of its own that implements [`Injectable`], and a line in the list below.
//! `docs/adding-a-fault.md` walks through a new one.
//!
//! Faults are derived from each `Step` (one action of the user) of a run that had none. A `Control`
//! is a comparison run, as in an experiment. A `Tolerance` is the extra work that a fault excuses,
//! and a `Topic` is the class of bug that a failure points to.

mod gap;
mod kill;
mod kind;
mod lag;
mod late_list;
mod lose_reply;
mod outage;
mod prelude;
mod race;
mod refuse;
mod restart;
mod rival_delete;
mod rival_edit;
mod rival_entry;
mod successor;
mod time_travel;

use std::{fmt, str::FromStr};

use lab::Outcome;
use serde::{Deserialize, Serialize};

use self::kind::Candidate;
pub use self::{
    kind::{Control, Injectable, Properties, Timing, Tolerance},
    outage::ERROR_NOT_RETRIED,
    refuse::INTERNAL_ERROR,
    rival_entry::RIVAL,
};
use crate::{
    injector::Injector,
    recorded::Step,
    run::Run,
    selector::RequestSelector,
    violation::{Topic, Violation},
};

/// Defines [`Kind`] and [`Fault`], each with one variant for each line, and forwards their methods
/// to that kind's [`Injectable`].
macro_rules! fault_kinds {
    ($($name:literal => $module:ident::$kind:ident,)*) => {
        /// A kind of fault, without its parameters.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(into = "String", try_from = "String")]
        pub enum Kind {
            $($kind,)*
        }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$kind,)*];

            /// The name that users write, in `--kinds` and in a plan (a saved list of faults).
            pub fn name(self) -> &'static str {
                match self { $(Self::$kind => $name,)* }
            }

            pub fn properties(self) -> Properties {
                match self { $(Self::$kind => $module::$kind::PROPERTIES,)* }
            }

            pub(crate) fn derive(self, step: &Step<'_>) -> Vec<Candidate<Fault>> {
                match self {
                    $(Self::$kind => {
                        let candidates = $module::$kind::derive(step).into_iter();
                        candidates.map(|candidate| candidate.map(Fault::$kind)).collect()
                    })*
                }
            }
        }

        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "kind")]
        pub enum Fault {
            $(#[serde(rename = $name)] $kind($module::$kind),)*
        }

        impl Fault {
            pub fn kind(&self) -> Kind {
                match self { $(Self::$kind(_) => Kind::$kind,)* }
            }

            pub fn tolerance(&self) -> Tolerance {
                match self { $(Self::$kind(fault) => fault.tolerance(),)* }
            }

            pub fn selectors(&self) -> Vec<&RequestSelector> {
                match self { $(Self::$kind(fault) => fault.selectors(),)* }
            }

            pub(crate) fn topic(&self, violation: &Violation) -> Option<Topic> {
                match self { $(Self::$kind(fault) => fault.topic(violation),)* }
            }

            pub(crate) fn control(&self, control: Control) -> Self {
                match self { $(Self::$kind(fault) => Self::$kind(fault.control(control)),)* }
            }

            pub(crate) async fn inject(
                &self,
                injector: &Injector<'_, impl Run>,
                control: Option<Control>,
            ) -> Outcome {
                match (self, control) {
                    $(
                        (Self::$kind(fault), None) => fault.inject(injector).await,
                        (Self::$kind(fault), Some(it)) => fault.inject_control(injector, it).await,
                    )*
                }
            }
        }

        impl fmt::Display for Fault {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self { $(Self::$kind(fault) => fault.fmt(f),)* }
            }
        }
    };
}

fault_kinds! {
    "restart" => restart::Restart,
    "late-list" => late_list::LateList,
    "kill" => kill::Kill,
    "lose-reply" => lose_reply::LoseReply,
    "refuse" => refuse::Refuse,
    "lag" => lag::Lag,
    // A watch misses events, and has to list again.
    "gap" => gap::Gap,
    // Another client edits or deletes an object that the controller is about to write.
    "rival-edit" => rival_edit::RivalEdit,
    "rival-delete" => rival_delete::RivalDelete,
    // An object is deleted, and created again with the same name.
    "successor" => successor::Successor,
    // A list returns an older state than the controller has already seen.
    "time-travel" => time_travel::TimeTravel,
    "outage" => outage::Outage,
    "race" => race::Race,
}

impl Kind {
    /// The kinds that `workbook hunt` injects when the user has chosen none.
    pub fn defaults() -> Vec<Self> {
        Self::ALL.iter().copied().filter(|kind| kind.properties().is_default).collect()
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let normalized = name.trim().to_lowercase().replace('_', "-");
        let all = Vec::from_iter(Self::ALL.iter().map(|kind| kind.name())).join(", ");
        let kind = Self::ALL.iter().find(|kind| kind.name() == normalized);
        kind.copied().ok_or(format!("{name:?} is not a kind of fault. The kinds are {all}."))
    }
}

impl TryFrom<String> for Kind {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl From<Kind> for String {
    fn from(kind: Kind) -> Self {
        kind.name().to_owned()
    }
}
