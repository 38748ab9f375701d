//! The command-line arguments of the learner's commands. The doc comments are the `--help` text.
//!
//! A probe is the learner's program, a drill is the scripted test of one exercise, a scene is one
//! step of a drill, and a trace is the record of one run. A slug is an exercise's folder name
//! without its number. A case is a debugging exercise, and a deal is the pair of bugs in it. A
//! fleet is the main (host) cluster with two more, its members.

use std::{ffi::OsString, path::PathBuf};

use clap::{Args, Subcommand};
use cluster::MEMBERS;
use course::{ClusterOption, Probe};

use crate::progress::Route;

#[derive(Subcommand)]
pub enum Command {
    /// Check an exercise each time that it is saved
    Watch(Watch),
    /// Build a probe, run its drill, and give a verdict
    Check(Check),
    /// Run a drill with its timeline shown live, and give no verdict
    Run(Run),
    /// Show your progress in each exercise, and mark your notes
    Progress {
        /// Show just this one, with the reason for its multiple-choice answer
        #[arg(value_name = "N")]
        exercise: Option<String>,
        /// Follow this route from now on [default: the one that you last named, or all]
        #[arg(long)]
        route: Option<Route>,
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
    /// Restore an exercise's starter, and keep a backup of your code
    Reset(Reset),
    /// Show the rows of a saved run, with the probe's logs
    Trace(TraceOptions),
    /// Write a saved run as one HTML page, to step through in a browser
    Page {
        /// A trace [default: the latest]
        file: Option<PathBuf>,
        /// Where to write it [default: beside the trace]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Show exercise 9's starter failing, then its solution passing
    Demo(ClusterOption),
    /// Keep a cluster running, for kubectl and for faster checks
    #[command(subcommand)]
    Cluster(ClusterCommand),
    /// Run the cloud service of exercise 42, to try it by hand
    Cloud,
    /// Download all the tools now, so that you can work offline
    Fetch,
    /// Check that this machine has everything that a check needs
    Doctor,
    /// Free the disk space used by old traces, hunts and the compiler's caches
    Clean,
}

#[derive(Subcommand)]
pub enum ClusterCommand {
    /// Start a persistent cluster, and say how to point kubectl at it
    Up {
        /// Start two member clusters as well, for exercises 25 to 27 and 36
        #[arg(long)]
        fleet: bool,
        #[command(flatten)]
        on: ClusterOption,
    },
    /// Remove the persistent cluster and its members
    Down(ClusterOption),
    /// Run a command against the persistent cluster, and no other. `./lab` calls this
    #[command(override_usage = "./lab [OPTIONS] <COMMAND>...")]
    Exec(Exec),
}

#[derive(Args)]
pub struct Exec {
    /// Use this member of the fleet, and not its host
    #[arg(long, value_name = "NAME", value_parser = MEMBERS)]
    pub member: Option<String>,
    #[command(flatten)]
    pub on: ClusterOption,
    /// A program and its arguments, such as: kubectl get pods
    #[arg(required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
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
    pub probe_options: ProbeOptions,
}

#[derive(Args)]
pub struct Watch {
    /// A number or a slug [default: where you left off]
    #[arg(value_name = "N")]
    pub exercise: Option<String>,
    /// Follow this route from now on [default: the one that you last named, or all]
    #[arg(long)]
    pub route: Option<Route>,
    /// Use this seed for every check [default: a new one each time]
    #[arg(long)]
    pub seed: Option<u64>,
    #[command(flatten)]
    pub on: ClusterOption,
}

#[derive(Args)]
pub struct Reset {
    /// A number or a slug
    #[arg(value_name = "N")]
    pub exercise: String,
    /// For a case: use the version, with its two bugs, that this seed picks [default: your version]
    #[arg(long)]
    pub seed: Option<u64>,
    /// A harder start, with the bodies of the main functions left to write
    #[arg(long, conflicts_with = "seed")]
    pub blank: bool,
}

#[derive(Args, Default)]
pub struct TraceOptions {
    /// A trace [default: the latest]
    pub file: Option<PathBuf>,
    /// Only the scenes whose titles have these words
    #[arg(long, value_name = "WORDS")]
    pub scene: Option<String>,
    /// Only the rows that name these objects, or that concern all objects
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    pub object: Vec<String>,
    /// Only the rows about these kinds, such as pods
    #[arg(long, value_name = "KIND,…", value_delimiter = ',')]
    pub kind: Vec<String>,
    /// Only the rows of these actors: probe, server, drill, or a replica's name
    #[arg(long, value_name = "WHO,…", value_delimiter = ',')]
    pub actor: Vec<String>,
    /// Show what each write changed
    #[arg(long)]
    pub changes: bool,
    /// At each write, show what the probe's caches had been sent, beside what the server had
    #[arg(long)]
    pub cache: bool,
}

#[derive(Args)]
pub struct Run {
    /// A number or a slug
    #[arg(value_name = "N")]
    pub exercise: String,
    #[command(flatten)]
    pub probe_options: ProbeOptions,
}

#[derive(Args)]
pub struct ProbeOptions {
    /// Run the reference solution in place of your crate
    #[arg(long)]
    pub solution: bool,
    /// Run this shell command in place of your crate
    #[arg(long, value_name = "COMMAND", conflicts_with = "solution")]
    pub probe: Option<String>,
    /// Generate names, values and counts from this seed [default: a random one]
    #[arg(long)]
    pub seed: Option<u64>,
    #[command(flatten)]
    pub on: ClusterOption,
}

impl ProbeOptions {
    pub fn probe(&self) -> Probe<'_> {
        Probe::from_options(self.probe.as_deref(), self.solution)
    }
}
