//! The saved runs of students' code. A run is one check with one random seed. Each is a trace (the
//! full record of the check) in the `runs` folder of the grader's results, and has a summary in
//! memory: its verdict, its findings (what went wrong), and how many scenes (steps) it reached.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use course::{Course, Exercise, bundled, sources::sha256};
use host::files::{entries, file_name, read, replace};
use trace::{EventKind, Trace, Verdict};

use crate::grade::results::{FindingSummary, Run};

/// A file in the results folder with the version of the compiler that was last used.
const COMPILER: &str = ".compiler";

/// Code to check for one exercise, and the seeds to check it with. It is a student's code, or the
/// exercise's unedited code (the starter).
#[derive(Clone)]
pub struct Job<'a> {
    pub exercise: &'a Exercise,
    pub sources: BTreeMap<String, String>,
    pub seeds: &'a [u64],
    /// Identifies the code and the version of the check: see [`RunStore::key`].
    pub key: String,
    /// The key of the starter's job. `None` if this is that job.
    pub starter: Option<String>,
    /// Whether the instructor has overridden the points of everyone who submitted this code, so
    /// that it need not be run.
    pub is_overridden: bool,
}

pub struct RunStore {
    out: PathBuf,
    /// A digest of the code that decides verdicts. When it changes, all submissions are run again.
    checker_digest: String,
    /// A digest of all the grader's source code, which shows that it was upgraded.
    pub grader_digest: String,
    /// The summary of each run, by the path of its trace.
    known: HashMap<String, Run>,
}

fn trace_path(key: &str, seed: u64) -> String {
    format!("runs/{key}-{seed}.jsonl")
}

impl RunStore {
    /// Opens the store in the results folder `out`, and copies in the runs of the results folders
    /// `to_merge`.
    pub fn open(
        course: &Course,
        bundled_files: &[bundled::File],
        out: &Path,
        to_merge: &[PathBuf],
    ) -> Result<Self> {
        for other in to_merge {
            let files = entries(&other.join("runs"));
            for file in files.with_context(|| format!("{} holds no results", other.display()))? {
                let copy = out.join("runs").join(file_name(&file));
                if !Trace::open(&copy).is_ok_and(|it| it.header.verdict != Verdict::Inconclusive)
                    && file_name(&file).ends_with(".jsonl")
                {
                    replace(&copy, fs::read(&file)?)?;
                }
            }
        }
        // Without Rust nothing can be run, but saved runs can still be merged and scored.
        let folders = || [out].into_iter().chain(to_merge.iter().map(PathBuf::as_path));
        let recorded = || folders().find_map(|folder| read(&folder.join(COMPILER)).ok());
        let compiler = bundled::rustc_version(course).ok().or_else(recorded).unwrap_or_default();
        replace(&out.join(COMPILER), &compiler)?;
        let checker_digest =
            bundled::digest(course, bundled_files, &compiler, bundled::affects_verdicts)?;
        let grader = bundled::digest(course, bundled_files, &compiler, |file| {
            file.path.starts_with("crates/")
        })?;
        Ok(Self {
            out: out.to_owned(),
            checker_digest,
            grader_digest: grader[..16].to_owned(),
            known: HashMap::new(),
        })
    }

    pub fn key(&self, exercise: &Exercise, sources: &BTreeMap<String, String>) -> String {
        let all = serde_json::json!([self.checker_digest, sources]).to_string();
        format!("{:02}-{}", exercise.number, &sha256(all.as_bytes())[..32])
    }

    /// Loads the saved runs of `job`. A damaged trace is skipped, and so is run again.
    pub fn load(&mut self, job: &Job) {
        for seed in job.seeds {
            let is_complete =
                |it: &Trace| it.header.verdict == Verdict::Pass || it.findings().next().is_some();
            if let Some(trace) =
                Trace::open(&self.out.join(trace_path(&job.key, *seed))).ok().filter(is_complete)
            {
                self.add_summary(job, &trace);
            }
        }
    }

    pub fn get(&self, key: &str, seed: u64) -> Option<&Run> {
        self.known.get(&trace_path(key, seed))
    }

    /// The seeds on which `job` has no verdict yet.
    pub fn missing(&self, job: &Job) -> Vec<u64> {
        let lacks = |seed: &u64| {
            !job.is_overridden
                && self.get(&job.key, *seed).is_none_or(|it| it.verdict == Verdict::Inconclusive)
        };
        job.seeds.iter().copied().filter(lacks).collect()
    }

    pub fn save(&mut self, job: &Job, trace: &Trace) -> Result<()> {
        replace(&self.out.join(trace_path(&job.key, trace.header.seed)), trace.text()?)?;
        self.add_summary(job, trace);
        Ok(())
    }

    fn add_summary(&mut self, job: &Job, trace: &Trace) {
        let seed = trace.header.seed;
        let found = trace
            .findings()
            .map(|it| FindingSummary { code: it.code.clone(), message: it.message.clone() });
        let before_the_first =
            trace.events.iter().take_while(|it| !matches!(it.kind, EventKind::Finding(_)));
        let first_blamed_event =
            trace.findings().next().and_then(|it| it.about.iter().min().copied());
        let reached = before_the_first.take(first_blamed_event.unwrap_or(usize::MAX));
        let mut run = Run {
            seed,
            verdict: trace.header.verdict,
            trace: trace_path(&job.key, seed),
            findings: found.collect(),
            requirements: trace.requirement_results().cloned().collect(),
            scene: reached.filter(|it| matches!(it.kind, EventKind::Scene { .. })).count(),
        };
        // A starter that does not fail in its known way shows a problem with the machine, so its
        // run does not count.
        let expected = &job.exercise.config.starter_finding;
        if job.starter.is_none() && run.findings.first().is_none_or(|found| found.code != *expected)
        {
            run.verdict = Verdict::Inconclusive;
        }
        self.known.insert(run.trace.clone(), run);
    }
}
