//! The runs that have been made, as traces in `runs` and as summaries in memory.

use std::{
    collections::{BTreeMap, HashMap},
    fs::{self, File},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};
use course::{Course, Exercise, carried, sources::sha256};
use host::files::{entries, file_name, read, replace};
use trace::{EventKind, Trace, Verdict};

use super::results::{Found, Run};

/// In a folder of results, the version of the compiler that was last used for it.
const COMPILER: &str = ".compiler";

/// One student's sources for one exercise, or the starter's, and the seeds to run them on.
#[derive(Clone)]
pub struct Job<'a> {
    pub exercise: &'a Exercise,
    pub sources: BTreeMap<String, String>,
    pub seeds: &'a [u64],
    pub key: String,
    /// The key of the starter's job. `None` if this is that job.
    pub starter: Option<String>,
    /// The instructor has set the points of all who handed it in, so no verdict is waited for.
    pub is_waived: bool,
}

pub struct Runs {
    out: PathBuf,
    /// A digest of the drills and the libraries, so that a change to either grades everybody again.
    checker: String,
    /// The same of all the checker's source, to tell an upgrade by.
    pub grader: String,
    known: HashMap<String, Run>,
}

/// Two graders in one folder would write over each other's files.
pub fn claim(out: &Path) -> Result<File> {
    fs::create_dir_all(out.join("runs"))
        .with_context(|| format!("cannot make {}", out.display()))?;
    let lock = File::options().create(true).append(true).open(out.join("runs/lock"))?;
    lock.try_lock().map_err(|_| {
        anyhow!("another grader is writing to {}. Wait for it to end.", out.display())
    })?;
    Ok(lock)
}

fn name(key: &str, seed: u64) -> String {
    format!("runs/{key}-{seed}.jsonl")
}

impl Runs {
    pub fn open(
        course: &Course,
        carried: &[carried::File],
        out: &Path,
        to_merge: &[PathBuf],
    ) -> Result<Self> {
        for other in to_merge {
            let files = entries(&other.join("runs"));
            for file in files.with_context(|| format!("{} holds no results", other.display()))? {
                let ours = out.join("runs").join(file_name(&file));
                if !Trace::open(&ours).is_ok_and(|it| it.header.verdict != Verdict::Inconclusive)
                    && file_name(&file).ends_with(".jsonl")
                {
                    replace(&ours, fs::read(&file)?)?;
                }
            }
        }
        // With no Rust nothing can be run, but results can be merged and marked again.
        let folders = || [out].into_iter().chain(to_merge.iter().map(PathBuf::as_path));
        let noted = || folders().find_map(|folder| read(&folder.join(COMPILER)).ok());
        let compiler = carried::compiler(course).ok().or_else(noted).unwrap_or_default();
        replace(&out.join(COMPILER), &compiler)?;
        let checker = carried::digest(course, carried, &compiler, carried::judges)?;
        let grader =
            carried::digest(course, carried, &compiler, |file| file.path.starts_with("crates/"))?;
        Ok(Self {
            out: out.to_owned(),
            checker,
            grader: grader[..16].to_owned(),
            known: HashMap::new(),
        })
    }

    pub fn key(&self, exercise: &Exercise, sources: &BTreeMap<String, String>) -> String {
        let all = serde_json::json!([self.checker, sources]).to_string();
        format!("{:02}-{}", exercise.number, &sha256(all.as_bytes())[..32])
    }

    /// Takes up what an earlier command saved for `job`. A trace that is damaged is run again.
    pub fn recall(&mut self, job: &Job) {
        for seed in job.seeds {
            let has_its_reason =
                |it: &Trace| it.header.verdict == Verdict::Pass || it.findings().next().is_some();
            if let Some(trace) =
                Trace::open(&self.out.join(name(&job.key, *seed))).ok().filter(has_its_reason)
            {
                self.remember(job, &trace);
            }
        }
    }

    pub fn get(&self, key: &str, seed: u64) -> Option<&Run> {
        self.known.get(&name(key, seed))
    }

    /// The seeds on which `job` has no verdict yet.
    pub fn missing(&self, job: &Job) -> Vec<u64> {
        let lacks = |seed: &u64| {
            !job.is_waived
                && self.get(&job.key, *seed).is_none_or(|it| it.verdict == Verdict::Inconclusive)
        };
        job.seeds.iter().copied().filter(lacks).collect()
    }

    pub fn save(&mut self, job: &Job, trace: &Trace) -> Result<()> {
        replace(&self.out.join(name(&job.key, trace.header.seed)), trace.text()?)?;
        self.remember(job, trace);
        Ok(())
    }

    fn remember(&mut self, job: &Job, trace: &Trace) {
        let seed = trace.header.seed;
        let found =
            trace.findings().map(|it| Found { code: it.code.clone(), message: it.message.clone() });
        let before_the_first =
            trace.events.iter().take_while(|it| !matches!(it.kind, EventKind::Finding(_)));
        let first_offence = trace.findings().next().and_then(|it| it.about.iter().min().copied());
        let reached = before_the_first.take(first_offence.unwrap_or(usize::MAX));
        let mut run = Run {
            seed,
            verdict: trace.header.verdict,
            trace: name(&job.key, seed),
            findings: found.collect(),
            promises: trace.requirement_results().cloned().collect(),
            scene: reached.filter(|it| matches!(it.kind, EventKind::Scene { .. })).count(),
        };
        // A starter that earned something else shows trouble with the machine, and is not kept.
        let earns = &job.exercise.about.starter_earns;
        if job.starter.is_none() && run.findings.first().is_none_or(|found| found.code != *earns) {
            run.verdict = Verdict::Inconclusive;
        }
        self.known.insert(run.trace.clone(), run);
    }
}
