//! Runs one program against a real cluster, under faults, and keeps the cluster's history.
//!
//! A [`Lab`] is one run: a namespace, a proxy, the program's processes, and the rules that judge
//! them. It knows no exercise, and its objects are JSON of any [`Kind`].
//!
//! | to | see |
//! |---|---|
//! | create, edit, delete and read objects, past the proxy | [`Place::objects`] |
//! | start, question and kill the program | [`Lab::start_probe`] |
//! | interfere with its requests and watches | [`Lab::inject`] |
//! | see what it asked for, and who changed what | [`Lab::requests`], [`Lab::history`] |
//! | say what must never happen | [`Never`], [`Lab::forbid`] |
//! | say what must eventually happen, at the program's pace | [`Lab::eventually`] |
//! | mark it in parts, each with a fresh start | [`Lab::put_to_trials`] |
//!
//! ```
//! # #[cfg(not(all(target_os = "linux", target_arch = "x86_64")))] fn main() {}
//! # #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
//! # #[tokio::main] async fn main() -> anyhow::Result<()> {
//! use cluster::{Cluster, Profile};
//! use host::tools::{KUBECTL, Tools};
//! use lab::{Grant, Lab, Never, Program, Rule, Setup};
//! use proxy::{Action, Filter, Recipe};
//! use trace::{Recorder, Verdict};
//!
//! let tools = Tools::from_env()?;
//! let cluster = Cluster::temporary(&tools, Profile::Lean).await?;
//! let kubectl = host::shell_quote(tools.program(&KUBECTL).await?);
//! let program = Program::Shell(format!("{kubectl} create configmap x; sleep 100"));
//!
//! let setup = Setup { grants: &[Grant::CONFIG_MAPS], ..Setup::default() };
//! let lab = Lab::open(&setup, &cluster, &program, 1, &Recorder::default()).await?;
//! let ending = lab.run(async |lab| {
//!     let rule = Rule::new("wrote", "It should only read.");
//!     lab.forbid(Never::write(rule, |write| Some(format!("It wrote {}.", write.name))));
//!     let lost = lab.inject(Recipe::new(Action::LoseReply, Filter::all().writes()));
//!     lab.start_probe().await?;
//!     lost.fired().await.map(drop)
//! });
//! // The program never heard that its write succeeded, and the history has it all the same.
//! assert_eq!(ending.await.verdict, Verdict::Fail);
//! # Ok(()) }
//! ```

mod definitions;
mod ending;
mod explaining;
mod faults;
mod flood;
mod grant;
mod heartbeat;
mod isolation;
mod judge;
mod kind;
mod lag;
mod member;
mod meter;
mod never;
mod objects;
mod outcome;
mod past;
mod probes;
mod process;
mod promises;
mod rules;
mod run;
mod space;
mod tidying;
mod waiting;
mod witness;

pub use definitions::install;
pub use ending::Ending;
pub use faults::Fault;
pub use grant::{Grant, Rules};
pub use isolation::{isolated_command, isolating_variables, usual_kubeconfig};
pub use judge::Ban;
pub use kind::{Kind, items_of, name_of, version_of};
pub use member::MemberCluster;
pub use never::{Never, Rule};
pub use objects::{Objects, Place};
pub use outcome::{Outcome, Progress, Stop, unless};
pub use probes::is_mishap;
pub use process::Program;
pub use promises::{Promise, Script, Trial, give_up_spare_turns};
pub use run::{Lab, Setup, Topology};
pub use space::RUN_LABEL;
