//! The definition of the `workbook` command line. The doc comments are its `--help`.
//!
//! The command runs a course on Kubernetes controllers. A *probe* is the program under test. A
//! *case* is a debugging exercise, and a *deal* is the set of bugs that one student gets in it. A
//! *hunt* runs a controller under many *plans*, each a list of faults to inject. A *handout* is a
//! copy of the course without solutions, and a *sealed* one also hides the answers in the book.

use std::{ffi::OsString, path::PathBuf, time::Duration};

use clap::{Args, Parser, Subcommand};
use course::ClusterOption;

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
    #[command(flatten)]
    Learner(learner::Command),
    /// Find bugs in any controller, from its samples or one of its tests
    Hunt(Box<HuntArgs>),
    /// The first process in the private network of a controller that a hunt has started
    #[command(name = hunt::ENTER_COMMAND, hide = true)]
    EnterPrivateNetwork {
        sockets: PathBuf,
        webhook_socket: PathBuf,
        webhook_port: u16,
        #[arg(last = true)]
        command: Vec<OsString>,
    },
    /// Build the book into book/, and check its links
    Book,
    /// Serve the book on loopback, and rebuild it on each change
    Serve,
    /// Write the whole course into a folder, overwriting nothing
    Init {
        /// A new or empty folder, or a course that has lost some files
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Bring this course up to the release that is bundled in this program, and keep your work
    Update {
        /// Take the course in this folder instead, such as a later handout
        #[arg(long, value_name = "DIR")]
        from: Option<PathBuf>,
    },
    /// Pack your work for an instructor, after checking that it builds as it will for them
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
    /// Give each student their own version of every case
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
    /// Commands for people who work on the course itself
    #[command(subcommand)]
    Dev(authoring::Command),
}

#[derive(Args)]
pub struct HuntArgs {
    /// A project with samples, a kuttl or Chainsaw test, or the number of an exercise that has a scenario
    #[arg(value_name = "DIR|N")]
    pub scenario: String,
    /// The shell command that runs the controller. It gets KUBECONFIG and NAMESPACE
    #[arg(long, value_name = "COMMAND", conflicts_with = "solution")]
    pub probe: Option<String>,
    /// Hunt in the exercise's reference solution in place of your crate
    #[arg(long)]
    pub solution: bool,
    /// Try only these kinds of fault [default: those of hunt.toml, or the standard set]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub kinds: Vec<hunt::Kind>,
    /// The most faults in one run. With 0, only check the samples with no fault
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(0..=2))]
    pub faults: u8,
    /// Replay this one saved plan
    #[arg(long, value_name = "FILE", conflicts_with_all = ["kinds", "shard", "faults"])]
    pub plan: Option<PathBuf>,
    /// Stop after this long, such as 10m. The likeliest plans go first
    #[arg(long, value_name = "TIME", value_parser = hunt::duration)]
    pub budget: Option<Duration>,
    /// How many runs at once [default: two for each core]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=64))]
    pub jobs: Option<u16>,
    /// Try only the Kth of N shares of the plans
    #[arg(long, value_name = "K/N")]
    pub shard: Option<host::Shard>,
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
    pub on: ClusterOption,
}
