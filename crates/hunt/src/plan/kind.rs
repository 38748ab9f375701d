//! The kinds of plan, by the names that users give them.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Kind {
    Restart,
    LateList,
    Kill,
    LoseReply,
    Refuse,
    Lag,
    Gap,
    RivalEdit,
    RivalDelete,
    Successor,
    TimeTravel,
}

impl Kind {
    pub const ALL: [Self; 11] = [
        Self::Restart,
        Self::LateList,
        Self::Kill,
        Self::LoseReply,
        Self::Refuse,
        Self::Lag,
        Self::Gap,
        Self::RivalEdit,
        Self::RivalDelete,
        Self::Successor,
        Self::TimeTravel,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Restart => "restart",
            Self::LateList => "late-list",
            Self::Kill => "kill",
            Self::LoseReply => "lose-reply",
            Self::Refuse => "refuse",
            Self::Lag => "lag",
            Self::Gap => "gap",
            Self::RivalEdit => "rival-edit",
            Self::RivalDelete => "rival-delete",
            Self::Successor => "successor",
            Self::TimeTravel => "time-travel",
        }
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let plain = name.trim().to_lowercase().replace('_', "-");
        let all = Self::ALL.map(Self::name).join(", ");
        let kind = Self::ALL.into_iter().find(|kind| kind.name() == plain);
        kind.ok_or(format!("{name:?} is no kind of plan. They are {all}."))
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
