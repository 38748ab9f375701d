//! Runs one program against a real Kubernetes cluster, injects faults, and checks what it does.
//!
//! The program under test is called the *probe*. The test code that drives a run is the *script*. A
//! [`Lab`] is one run: a namespace, a proxy in front of the API server, the probe's processes, and
//! the invariants that they must keep. Everything is recorded in a *trace*, and each failure is a
//! *finding* with a stable code. The crate is not specific to any exercise of the course, and
//! handles objects of any [`ResourceType`] as JSON.
//!
//! | to | see |
//! |---|---|
//! | create, edit, delete and read objects, bypassing the proxy | [`NamespaceClient::objects`] |
//! | start and kill the program | [`Lab::start_probe`] |
//! | interfere with its requests and watches | [`Lab::inject`] |
//! | give it a service outside the cluster, or call its webhook | [`Cloud`], [`Lab::register_webhook`] |
//! | see what it asked for, and who changed what | [`Lab::requests`], [`Lab::history`] |
//! | say what must never happen | [`Invariant`], [`Lab::enforce`] |
//! | say what must eventually happen, within a deadline | [`Lab::eventually`] |
//! | score it on several requirements, each in a new run | [`Lab::test_requirements`] |
//!
//! ```
//! # #[cfg(not(all(target_os = "linux", target_arch = "x86_64")))] fn main() {}
//! # #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
//! # #[tokio::main] async fn main() -> anyhow::Result<()> {
//! use cluster::{Cluster, Profile};
//! use host::tools::{KUBECTL, Tools};
//! use lab::{Grant, Lab, Invariant, Program, FindingType, Setup};
//! use proxy::{Action, Filter, FaultRule};
//! use trace::{Recorder, Verdict};
//!
//! let tools = Tools::from_env()?;
//! let cluster = Cluster::temporary(&tools, Profile::Minimal).await?;
//! let kubectl = host::shell_quote(tools.program(&KUBECTL).await?);
//! let program = Program::Shell(format!("{kubectl} create configmap x; sleep 100"));
//!
//! let setup = Setup { grants: &[Grant::CONFIG_MAPS], ..Setup::default() };
//! let lab = Lab::open(&setup, &cluster, &program, 1, &Recorder::default()).await?;
//! let result = lab.run(async |lab| {
//!     let wrote = FindingType::new("wrote", "It should only read.");
//!     lab.enforce(Invariant::on_writes(wrote, |write| Some(format!("It wrote {}.", write.name))));
//!     let lost = lab.inject(FaultRule::new(Action::LoseReply, Filter::all().writes()));
//!     lab.start_probe().await?;
//!     lost.fired().await.map(drop)
//! });
//! // The program never got the reply to its write, but the history has the write.
//! assert_eq!(result.await.verdict, Verdict::Fail);
//! # Ok(()) }
//! ```

mod attempts;
mod cleanup;
mod clock;
mod cloud;
mod crds;
mod diagnosis;
mod enforcement;
mod faults;
mod grant;
mod heartbeat;
mod hot_loop;
mod http_server;
mod in_flight;
mod invariant;
mod isolation;
mod member;
mod monitor;
mod namespace;
mod objects;
mod observer;
mod outcome;
mod probes;
mod process;
mod queries;
mod requirements;
mod resource_type;
mod run;
mod server_delay;
mod skipping;
mod speed;
mod verdict;
mod waiting;
mod webhook;

pub use attempts::{Attempt, Attempts, MAX_RUNS_AMONG_STALLS};
pub use clock::{CLOCK_LINK, CLOCK_VARIABLES};
pub use cloud::Cloud;
pub use crds::install_crds;
pub use faults::InjectedFault;
pub use grant::{Grant, RbacRules};
pub use invariant::{FindingType, Invariant};
pub use isolation::{isolated_command, isolating_variables, usual_kubeconfig};
pub use member::MemberCluster;
pub use monitor::InvariantId;
pub use objects::{NamespaceClient, OTHER_CLIENT, Objects, RUN_LABEL};
pub use outcome::{Mismatch, Outcome, Progress, Stop, succeed_if};
pub use probes::is_generic_finding;
pub use process::{Program, SandboxFiles};
pub use requirements::{Requirement, RequirementTest, Script};
pub use resource_type::{ResourceType, items_of, name_of, version_of};
pub use run::{Lab, Setup, Topology};
pub use speed::{Slowdown, disable_parallel_tests};
pub use verdict::RunResult;
pub use webhook::{IGNORE_FAILURES, Webhook};
