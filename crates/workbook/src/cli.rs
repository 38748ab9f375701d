//! The command line.

use std::{path::PathBuf, time::Duration};

use clap::{Args, Parser, Subcommand};
use course::{On, Probe};

/// The checker of Cache and Effect. It runs your probe against a real Kubernetes API server,
/// forces the race that the chapter is about, and says what happened.
#[derive(Parser)]
#[command(name = "workbook", version)]
#[command(
    after_help = "Exit codes: 0 pass, 1 fail, 2 bad usage or a broken set-up, 3 inconclusive."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Check an exercise each time that it is saved
    Watch(Watch),
    /// Build a probe, run its drill, and give a verdict
    Check(Check),
    /// Run a drill with its timeline shown live, and give no verdict
    Run(Run),
    /// Show where you stand in each exercise, and mark your notes
    Progress {
        /// Show just this one, with the reason for its fixed-choice answer
        #[arg(value_name = "N")]
        exercise: Option<String>,
    },
    /// Show the next of an exercise's three hints
    Hint {
        /// A number or a slug
        #[arg(value_name = "N")]
        exercise: String,
    },
    /// Show how the solution differs from your code
    Solution {
        /// A number or a slug
        #[arg(value_name = "N")]
        exercise: String,
        /// Do not ask first, even if you have not passed
        #[arg(long, short)]
        yes: bool,
    },
    /// Put an exercise's code back as it shipped, and keep a backup of yours
    Reset(Reset),
    /// Show the rows of a saved run, with the probe's logs
    Trace(Look),
    /// Write a saved run as one HTML page, to step through in a browser
    Page {
        /// A trace [default: the latest]
        file: Option<PathBuf>,
        /// Where to write it [default: beside the trace]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Find races in any controller, by spoiling each step of a scenario in turn
    Hunt(Box<Hunt>),
    /// Show exercise 9's starter failing, then its solution passing
    Demo(On),
    /// Keep a cluster, for kubectl and for faster checks
    #[command(subcommand)]
    Cluster(ClusterCommand),
    /// Build the book into book/, and check its links
    Book,
    /// Serve the book on loopback, and build it again on each change
    Serve,
    /// Write the whole course into a folder, overwriting nothing
    Init {
        /// A new or empty folder, or a course that has lost some files
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Download all the tools now, for work with no network
    Fetch,
    /// See whether this machine has all that a check needs
    Doctor,
    /// Pack your work for an instructor, once it builds as it will for them
    Submit {
        /// The zip to write
        #[arg(long, value_name = "FILE", default_value = "submission.zip")]
        out: PathBuf,
        /// Pack it even if an exercise does not build
        #[arg(long)]
        anyway: bool,
    },
    /// Grade a class
    Grade(Box<classroom::Options>),
    /// Write a copy of the course that has no solutions, with the book built
    Handout {
        /// A folder that does not exist yet
        #[arg(value_name = "DIR", default_value = "handout")]
        folder: PathBuf,
        /// Also leave the answers out of the book, and the instructor's guide
        #[arg(long)]
        sealed: bool,
    },
    /// Put the answers to parts that are due into a sealed handout
    Unseal {
        /// Parts, such as II, or exercises
        #[arg(value_name = "PART", required = true, value_delimiter = ',')]
        due: Vec<String>,
        /// The handout
        #[arg(long, value_name = "DIR", default_value = "handout")]
        out: PathBuf,
    },
    /// Write for each student a deal of their own of every case
    Deals {
        /// A CSV with a column `id`, such as a grade book
        roster: PathBuf,
        /// Where the zips go
        #[arg(long, value_name = "DIR", default_value = "deals")]
        out: PathBuf,
    },
    /// Mark one written question across the class
    Mark {
        /// Such as 9.2, for question 2 of exercise 9
        question: String,
        /// The folder of results
        #[arg(long, value_name = "DIR", default_value = "grades")]
        out: PathBuf,
    },
    /// Write an autograder for Gradescope
    Gradescope {
        /// Exercises, points and seeds [default: every exercise]
        #[arg(long, value_name = "FILE")]
        rubric: Option<PathBuf>,
        /// The timeout that you will set in Gradescope
        #[arg(long, default_value_t = 40, value_parser = clap::value_parser!(u32).range(5..=40))]
        minutes: u32,
        /// The zip to write
        #[arg(long, value_name = "FILE", default_value = "autograder.zip")]
        out: PathBuf,
    },
    /// For those who work on the course itself
    #[command(subcommand)]
    Dev(authoring::Command),
}

#[derive(Subcommand)]
pub enum ClusterCommand {
    /// Start a cluster that stays, and say how to point kubectl at it
    Up {
        /// Keep two member clusters as well, for exercises 25 to 27
        #[arg(long)]
        fleet: bool,
        #[command(flatten)]
        on: On,
    },
    /// Remove the cluster that stayed, and its members
    Down(On),
}

#[derive(Args)]
pub struct Check {
    /// Numbers or slugs, such as 8, 08 or synced-is-one-moment
    #[arg(value_name = "N", required_unless_present = "all")]
    pub exercises: Vec<String>,
    /// Check every exercise
    #[arg(long, conflicts_with = "exercises")]
    pub all: bool,
    /// Print one line of JSON for each exercise
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub how: How,
}

#[derive(Args)]
pub struct Watch {
    /// A number or a slug [default: where you left off]
    #[arg(value_name = "N")]
    pub exercise: Option<String>,
    /// Use this seed for every check [default: a new one each time]
    #[arg(long)]
    pub seed: Option<u64>,
    #[command(flatten)]
    pub on: On,
}

#[derive(Args)]
pub struct Reset {
    /// A number or a slug
    #[arg(value_name = "N")]
    pub exercise: String,
    /// Of a case: plant the two bugs of this deal [default: those of your deal]
    #[arg(long)]
    pub seed: Option<u64>,
    /// A harder start, with the bodies of the main functions left to write
    #[arg(long, conflicts_with = "seed")]
    pub blank: bool,
}

#[derive(Args, Default)]
pub struct Look {
    /// A trace [default: the latest]
    pub file: Option<PathBuf>,
    /// Only the scenes whose titles have these words
    #[arg(long, value_name = "WORDS")]
    pub scene: Option<String>,
    /// Only the rows that name these objects, or bear on all
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    pub object: Vec<String>,
    /// Only the rows about these kinds, such as pods
    #[arg(long, value_name = "KIND,…", value_delimiter = ',')]
    pub kind: Vec<String>,
    /// Only the rows of these: probe, server, drill, or a replica's name
    #[arg(long, value_name = "WHO,…", value_delimiter = ',')]
    pub actor: Vec<String>,
    /// Show what each write changed
    #[arg(long)]
    pub changes: bool,
    /// At each write, show what the probe's caches could have known, beside what was true
    #[arg(long)]
    pub cache: bool,
}

#[derive(Args)]
pub struct Run {
    /// A number or a slug
    #[arg(value_name = "N")]
    pub exercise: String,
    #[command(flatten)]
    pub how: How,
}

#[derive(Args)]
pub struct Hunt {
    /// A kuttl test case, or the number of an exercise that has a scenario
    #[arg(value_name = "DIR|N")]
    pub scenario: String,
    /// The shell command that runs the controller. It gets KUBECONFIG and NAMESPACE
    #[arg(long, value_name = "COMMAND", conflicts_with = "solution")]
    pub probe: Option<String>,
    /// Hunt in the exercise's reference solution in place of your crate
    #[arg(long)]
    pub solution: bool,
    /// Try only these kinds of plan [default: those of hunt.toml, or all]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub kinds: Vec<hunt::Kind>,
    /// Replay this one saved plan
    #[arg(long, value_name = "FILE", conflicts_with_all = ["kinds", "shard"])]
    pub plan: Option<PathBuf>,
    /// Stop after this long, such as 10m. The likeliest plans go first
    #[arg(long, value_name = "TIME", value_parser = hunt::duration)]
    pub budget: Option<Duration>,
    /// How many runs at once [default: two for each core]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=64))]
    pub jobs: Option<u16>,
    /// Try only the Kth of N shares of the plans
    #[arg(long, value_name = "K/N", value_parser = host::shard)]
    pub shard: Option<(usize, usize)>,
    /// Where pages, plans, traces and JUnit go [default: hunts/NAME]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Order equally likely plans by this number [default: a random one]
    #[arg(long)]
    pub seed: Option<u64>,
    /// Print one line of JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub on: On,
}

#[derive(Args)]
pub struct How {
    /// Run the reference solution in place of your crate
    #[arg(long)]
    pub solution: bool,
    /// Run this shell command in place of your crate
    #[arg(long, value_name = "COMMAND", conflicts_with = "solution")]
    pub probe: Option<String>,
    /// Draw names, values and counts from this number [default: a random one]
    #[arg(long)]
    pub seed: Option<u64>,
    #[command(flatten)]
    pub on: On,
}

impl How {
    pub fn probe(&self) -> Probe<'_> {
        Probe::choose(self.probe.as_deref(), self.solution)
    }
}
