//! A finished trace, and its file: one JSON header line, then one line per event.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::{Event, Finding, Promise, Warning, What};

/// The version of the trace format that this release writes.
pub const FORMAT: u32 = 1;

/// The code of the finding that says why a run has no verdict.
pub const INCONCLUSIVE: &str = "inconclusive";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
    /// The checker or the cluster let the run down. It says nothing about the probe.
    Inconclusive,
}

impl Verdict {
    /// As a heading shows it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Pass => "PASS",
            Self::Fail => "FAIL",
            Self::Inconclusive => "INCONCLUSIVE",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    /// 0 for a run of a hunt.
    pub exercise: u32,
    pub title: String,
    /// Whose program ran, such as `starter` or `solution`.
    pub probe: String,
    /// `embedded` or `kind`. Empty if the run never reached a cluster.
    pub cluster: String,
    pub seed: u64,
    pub verdict: Verdict,
    /// The time from the probe's first start to the verdict.
    pub seconds: f64,
}

impl Header {
    /// The title, after the exercise's number if there is one.
    pub fn heading(&self) -> String {
        match self.exercise {
            0 => self.title.clone(),
            number => format!("{number}. {}", self.title),
        }
    }

    /// Whether there was a drill. There is none for a probe that does not compile.
    pub fn ran(&self) -> bool {
        !self.cluster.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    pub header: Header,
    pub events: Vec<Event>,
}

impl Trace {
    /// An inconclusive run has only the one that says why, whatever its earlier trials found.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        let is_judged = self.header.verdict != Verdict::Inconclusive;
        self.events.iter().filter_map(move |event| match &event.what {
            What::Finding(it) if is_judged || it.code == INCONCLUSIVE => Some(it),
            _ => None,
        })
    }

    /// Each promise once, in the order of its first trial. It is kept if it was in every trial.
    pub fn promises(&self) -> impl Iterator<Item = &Promise> {
        let mut marks: Vec<&Promise> = Vec::new();
        for event in &self.events {
            let What::Promise(promise) = &event.what else { continue };
            match marks.iter_mut().find(|mark| mark.code == promise.code) {
                Some(mark) if mark.kept => *mark = promise,
                Some(_) => {}
                None => marks.push(promise),
            }
        }
        marks.into_iter()
    }

    pub fn observations(&self) -> impl Iterator<Item = &str> {
        self.events.iter().filter_map(|event| match &event.what {
            What::Observation { text } => Some(text.as_str()),
            _ => None,
        })
    }

    pub fn warnings(&self) -> impl Iterator<Item = &Warning> {
        self.events.iter().filter_map(|event| match &event.what {
            What::Warning(warning) => Some(warning),
            _ => None,
        })
    }

    /// What its file holds.
    pub fn text(&self) -> Result<String> {
        #[derive(Serialize)]
        struct Counted<'a> {
            #[serde(flatten)]
            header: &'a Header,
            events: usize,
        }

        let mut text =
            serde_json::to_string(&Counted { header: &self.header, events: self.events.len() })?
                + "\n";
        for event in &self.events {
            text += &(serde_json::to_string(event)? + "\n");
        }
        Ok(text)
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let saved =
            std::fs::write(path, self.text()?).inspect_err(|_| drop(std::fs::remove_file(path)));
        saved.with_context(|| format!("cannot save the trace as {}", path.display()))
    }

    /// Opens a file as [`Trace::save`] wrote it.
    pub fn open(path: &Path) -> Result<Self> {
        let read = || Self::parse(&std::fs::read_to_string(path)?);
        read().with_context(|| format!("cannot read the trace {}", path.display()))
    }

    pub fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
            #[serde(default)]
            events: usize,
        }

        let lines = text.lines().zip(1..);
        let mut lines = lines.filter(|(line, _)| !line.trim().is_empty());
        let (first, _) = lines.next().context("the file is empty")?;
        let not_a_header = "its first line is not a trace header";
        let Versioned { format, events: count } =
            serde_json::from_str(first).context(not_a_header)?;
        ensure!(
            format <= FORMAT,
            "it has format {format}, and this workbook reads up to {FORMAT}: update the workbook"
        );
        let event = |(line, number): (&str, usize)| {
            serde_json::from_str(line).with_context(|| format!("line {number} is not an event"))
        };
        let events: Vec<Event> = lines.map(event).collect::<Result<_>>()?;
        ensure!(events.len() >= count, "it is cut short, after {} of {count} events", events.len());
        Ok(Self { header: serde_json::from_str(first).context(not_a_header)?, events })
    }
}
