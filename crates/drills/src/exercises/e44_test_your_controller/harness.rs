//! Runs the learner's test beside one controller, and carries out the requests that the test makes
//! through `probe::harness`.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use lab::{name_of, version_of};
use probe::pool::{PODS, Pool};
use proxy::{Action, FaultRule};
use serde_json::Value;
use trace::{EventId, EventKind};

use super::controller::{Controller, Design, Objects};
use crate::script::*;

pub const REQUESTS: &[&str] = &["SETTLE", "HOLD", "RELEASE", "REFUSE", "RESTART"];

const TEST_NEVER_ENDS: FindingType = FindingType::new(
    "test-never-ends",
    "A test must also end when the controller is wrong. What is yours waiting for?",
);

/// The controller's name in the trace.
const WHO: &str = "operator";
const MAX_REQUESTS: usize = 200;
/// The longest that the test may take over one step.
const MAX_PAUSE: Duration = Duration::from_secs(15);

pub struct Exit {
    pub event: EventId,
    pub has_passed: bool,
}

struct Harness<'a> {
    lab: &'a Lab,
    held_watch: Option<InjectedFault<'a>>,
    requests_served: usize,
}

pub async fn run_test(lab: &Lab, design: Design) -> Outcome<Exit> {
    let mut harness = Harness { lab, held_watch: None, requests_served: 0 };
    loop {
        let controller = Controller::new(design, lab.client_named(WHO)?);
        tokio::select! {
            Err(error) = controller.run() => return Err(error.into()),
            exit = harness.serve(&controller) => match exit? {
                Some(exit) => return Ok(exit),
                None => _ = lab.note("restarts the controller"),
            },
        }
    }
}

impl Harness<'_> {
    /// Returns `None` if the test asks for a restart.
    async fn serve(&mut self, controller: &Controller) -> Outcome<Option<Exit>> {
        let lab = self.lab;
        let (pods, mut has_acted) = (|| requests_for::<Pod>().from(WHO), true);
        loop {
            controller.watch_is_held.set(self.held_watch.is_some());
            if has_acted {
                self.settle(controller).await?;
            }
            if self.requests_served == 0 {
                lab.launch("probe")?;
                lab.allow_exit("probe");
            } else {
                lab.send_input("CONTINUE");
            }
            let request = match self.next_request().await? {
                Ok(request) => request,
                Err(exit) => return Ok(Some(exit)),
            };
            self.settle(controller).await?;
            has_acted = request == "RELEASE";
            match request.as_str() {
                "HOLD" if self.held_watch.is_none() => {
                    lab.note("holds the controller's watch on pods");
                    let hold = lab.inject(FaultRule::new(Action::HoldWatch, pods()));
                    self.held_watch = Some(hold.with_caption_on_release("releases the watch"));
                }
                "RELEASE" => _ = self.held_watch.take().map(InjectedFault::release),
                "REFUSE" => _ = lab.refuse_next(pods().writes(), INTERNAL_ERROR, ""),
                "RESTART" => return Ok(None),
                _ => {}
            }
        }
    }

    /// Waits for the test's next request, or its exit.
    async fn next_request(&mut self) -> Outcome<Result<String, Exit>> {
        let (lab, served) = (self.lab, self.requests_served);
        let next = || {
            let all = lab.collect(0, |event| match event {
                EventKind::Mark(mark) => Some(Ok(mark.word.clone())),
                EventKind::Exited { status, .. } => Some(Err(status == "exited with status 0")),
                _ => None,
            });
            let (event, next) = all.into_iter().nth(served)?;
            Some(next.map_err(|has_passed| Exit { event, has_passed }))
        };
        if served == MAX_REQUESTS {
            let message =
                format!("Your test called the harness {MAX_REQUESTS} times, and had not ended.");
            return Err(lab.fail(TEST_NEVER_ENDS, message, &[]));
        }
        let has_come = async || {
            succeed_if(next().is_some(), "Your test had neither ended nor called the harness")
        };
        lab.eventually_allowing_the_cluster(
            lab.slowdown.scale(MAX_PAUSE),
            TEST_NEVER_ENDS,
            has_come,
        )
        .await?;
        self.requests_served += 1;
        Ok(next().expect("the wait has just found it"))
    }

    /// Waits until the controller is idle, and its caches are as the server's lists.
    async fn settle(&self, controller: &Controller) -> Outcome {
        let lab = self.lab;
        let is_current = |cache: &Objects, listed: Vec<Value>| {
            let has = |it: &Value| cache.get(name_of(it)).map(version_of) == Some(version_of(it));
            cache.len() == listed.len() && listed.iter().all(has)
        };
        let has_settled = async || {
            let idle = controller.wait_until_idle().await;
            let (pools, pods) = (lab.all::<Pool>(), lab.all::<Pod>());
            let (pools, pods) = tokio::try_join!(pools.list(""), pods.list(PODS))?;
            let caches = controller.caches.borrow();
            let has_its_pods = is_current(&caches.pods, pods) && caches.expected.is_empty();
            let has_settled = controller.idle_after() == Some(idle)
                && is_current(&caches.pools, pools)
                && (has_its_pods || self.held_watch.is_some());
            succeed_if(has_settled, "Your test kept the controller from settling")
        };
        lab.eventually_allowing_the_cluster(
            lab.slowdown.scale(MAX_PAUSE),
            TEST_NEVER_ENDS,
            has_settled,
        )
        .await
    }
}
