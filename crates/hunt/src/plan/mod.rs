//! A plan: one way to spoil one step. These types are a stored format: see `docs/formats.md`.

mod kind;
mod target;

use std::{fmt, path::Path};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

pub use self::{
    kind::Kind,
    target::{NAMESPACE, Target},
};

const FORMAT: u32 = 1;

/// What a rival adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Entry {
    Annotation,
    Finalizer,
    Condition,
}

impl Entry {
    pub fn word(self) -> &'static str {
        match self {
            Self::Annotation => "annotation",
            Self::Finalizer => "finalizer",
            Self::Condition => "condition",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", rename_all_fields = "kebab-case")]
#[serde(deny_unknown_fields)]
pub enum Fault {
    Restart {},
    LateList {
        list: Target,
    },
    Kill {
        write: Target,
    },
    LoseReply {
        write: Target,
    },
    /// A spell of watches begins by closing those that are open.
    Refuse {
        spell: bool,
        request: Target,
    },
    /// With no write, from the start of the step.
    Lag {
        write: Option<Target>,
        watch: Target,
    },
    Gap {
        watch: Target,
    },
    RivalEdit {
        entry: Entry,
        lag: bool,
        write: Target,
    },
    RivalDelete {
        write: Target,
    },
    Successor {
        object: Target,
    },
    /// The snapshot is from just before the step `back_to`, or if `terminating` from the moment
    /// in it at which an object of the list was first marked for deletion.
    TimeTravel {
        back_to: u32,
        terminating: bool,
        list: Target,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Plan {
    /// The number of the step. `None` is the program's start, before them all.
    pub(crate) step: Option<u32>,
    #[serde(flatten)]
    pub(crate) fault: Fault,
}

impl Plan {
    pub fn open(file: &Path) -> Result<Self> {
        let plan = Self::parse(&host::files::read(file)?);
        plan.with_context(|| format!("{} is not a plan that can be run", file.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        let mut table: toml::Table = text.parse()?;
        let format: u32 =
            table.remove("format").context("it has no `format`")?.try_into().context("`format`")?;
        ensure!(
            format <= FORMAT,
            "it has format {format}, and this workbook reads up to {FORMAT}: update the workbook"
        );
        let step = table.remove("step").map(toml::Value::try_into).transpose().context("`step`")?;
        let mut plan = Self { step, fault: table.try_into()? };
        if let Fault::Kill { write } | Fault::LoseReply { write } = &mut plan.fault {
            write.migrate_effect();
        }
        ensure!(plan.targets().iter().all(|it| it.nth != Some(0)), "`nth` counts from 1");
        Ok(plan)
    }

    /// What its file holds.
    pub fn text(&self) -> Result<String> {
        let words = trace::text::printable(&self.to_string());
        Ok(format!("# {words}\nformat = {FORMAT}\n{}", toml::to_string(self)?))
    }

    pub fn kind(&self) -> Kind {
        match self.fault {
            Fault::Restart {} => Kind::Restart,
            Fault::LateList { .. } => Kind::LateList,
            Fault::Kill { .. } => Kind::Kill,
            Fault::LoseReply { .. } => Kind::LoseReply,
            Fault::Refuse { .. } => Kind::Refuse,
            Fault::Lag { .. } => Kind::Lag,
            Fault::Gap { .. } => Kind::Gap,
            Fault::RivalEdit { .. } => Kind::RivalEdit,
            Fault::RivalDelete { .. } => Kind::RivalDelete,
            Fault::Successor { .. } => Kind::Successor,
            Fault::TimeTravel { .. } => Kind::TimeTravel,
        }
    }

    fn targets(&self) -> Vec<&Target> {
        match &self.fault {
            Fault::Restart {} => Vec::new(),
            Fault::Lag { write, watch } => [watch].into_iter().chain(write).collect(),
            Fault::LateList { list: one }
            | Fault::Kill { write: one }
            | Fault::LoseReply { write: one }
            | Fault::Refuse { request: one, .. }
            | Fault::Gap { watch: one }
            | Fault::RivalEdit { write: one, .. }
            | Fault::RivalDelete { write: one }
            | Fault::Successor { object: one }
            | Fault::TimeTravel { list: one, .. } => vec![one],
        }
    }

    /// The same on every machine, so shards agree on whose plan it is.
    pub(crate) fn number(&self) -> u32 {
        let text = serde_json::to_vec(self).expect("plain data always serialises");
        let hash = ring::digest::digest(&ring::digest::SHA256, &text);
        hash.as_ref().iter().take(4).fold(0, |number, byte| number << 8 | u32::from(*byte))
    }

    /// A name for its files.
    pub fn id(&self) -> String {
        let step = self.step.map_or("start".into(), |step| format!("step{step}"));
        let words = self.targets().into_iter().flat_map(Target::words);
        let text =
            [self.kind().into(), step].into_iter().chain(words).collect::<Vec<_>>().join("-");
        let plain = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
        let mut name = plain.collect::<Vec<_>>().join("-").to_lowercase();
        name.truncate(60);
        format!("{}-{:05x}", name.trim_end_matches('-'), self.number() >> 12)
    }

    /// Whether the fault comes once its step is over and all is at rest.
    pub(crate) fn comes_at_rest(&self) -> bool {
        matches!(self.kind(), Kind::Restart | Kind::LateList | Kind::Successor | Kind::TimeTravel)
    }

    /// For a plan in which someone else deletes something: what all plans with that change share.
    pub(crate) fn without_the_race(&self) -> Option<Self> {
        let mut fault = self.fault.clone();
        let write = match &mut fault {
            Fault::RivalDelete { write } | Fault::Successor { object: write } => write,
            _ => return None,
        };
        if write.name.is_some() {
            write.nth = None;
        }
        Some(Self { step: self.step, fault })
    }
}

/// The fault, as a sentence.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.step, self.comes_at_rest()) {
            (None, _) => f.write_str("At the start, ")?,
            (Some(step), true) => write!(f, "After step {step}, ")?,
            (Some(step), false) => write!(f, "In step {step}, ")?,
        }
        match &self.fault {
            Fault::Restart {} => write!(f, "the controller restarts"),
            Fault::LateList { list } => {
                write!(f, "the controller restarts, and its list of {list} is late")
            }
            Fault::Kill { write } => {
                write!(f, "the {write} commits, and the controller dies before the reply")
            }
            Fault::LoseReply { write } => write!(f, "the {write} commits, and the reply is lost"),
            Fault::Refuse { request, spell: false } => write!(f, "the {request} gets a 500"),
            Fault::Refuse { request, .. } => write!(f, "each {request} gets a 500 for a spell"),
            Fault::Lag { write: None, watch } => write!(f, "the watch of {watch} falls behind"),
            Fault::Lag { write: Some(write), watch } => {
                write!(f, "the watch of {watch} falls behind, from the {write} on")
            }
            Fault::Gap { watch } => write!(f, "the watch of {watch} is held, and then expires"),
            Fault::RivalEdit { entry, lag, write } => {
                let lag = if *lag { ", and the watch is late to show it" } else { "" };
                let a = if *entry == Entry::Annotation { "an" } else { "a" };
                write!(f, "someone adds {a} {} just before the {write}{lag}", entry.word())
            }
            Fault::RivalDelete { write } => {
                write!(f, "someone deletes the object just before the {write}")
            }
            Fault::Successor { object } => {
                write!(f, "{object} is deleted and made again while the controller cannot see")
            }
            Fault::TimeTravel { back_to, terminating, list } => {
                let when = if *terminating { "a deletion in" } else { "before" };
                write!(
                    f,
                    "the controller restarts, and its list of {list} is from {when} step {back_to}"
                )
            }
        }?;
        f.write_str(".")
    }
}

#[cfg(test)]
mod tests;
