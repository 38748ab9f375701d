//! Starts and stops the probe (the program under test), and detects the failures that any probe can
//! have: crashing, never connecting, or flooding its output or the API server.
//!
//! `Lab` is one test run, the *drill* is the script that drives it, and the *trace* is its record.
//! A *finding* is a reported failure.

use std::{ffi::OsString, time::Duration};

use host::files::create_private_folder;
use proxy::Filter;
use trace::{EventId, EventKind, Reply};

use crate::{
    FindingType, Lab, Outcome, Stop,
    diagnosis::FORBIDDEN,
    hot_loop::{SUSPICION_TIME, WINDOW},
    process::{MAX_OUTPUT_LINES, OutputReader, ProbeProcess},
    succeed_if,
};

const NEVER_CONNECTED: FindingType = FindingType::new(
    "never-connected",
    "Does it build its client from KUBECONFIG, and is the future of its first request ever polled?",
);
const PROBE_EXITED: FindingType = FindingType::new(
    "probe-exited",
    "A probe runs until the drill ends it. What made this one stop?",
);
const PROBE_PANICKED: FindingType = FindingType::new(
    "probe-panicked",
    "Read the panic's message. If it names a line in a library, look for your own call to that code.",
);
const OUTPUT_FLOOD: FindingType =
    FindingType::new("output-flood", "Look for a loop that prints and never waits.");
const REQUEST_FLOOD: FindingType =
    FindingType::new("request-flood", "Look for a loop that sends and never waits.");

/// Whether `code` is one of the failures that any probe can have, whatever the exercise.
pub fn is_generic_finding(code: &str) -> bool {
    let all =
        [NEVER_CONNECTED, PROBE_EXITED, PROBE_PANICKED, OUTPUT_FLOOD, REQUEST_FLOOD, FORBIDDEN];
    all.iter().any(|finding_type| finding_type.code == code)
}

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);
/// A limit on the events in the trace, not counting those from the test's own watches.
const MAX_EVENTS: usize = 200_000;
/// A limit on the total size of request bodies. The trace stores them, and other runs may share the
/// cluster.
const MAX_MEGABYTES: usize = 64;
/// How many of the probe's last log lines a finding shows.
const LOG_LINES_SHOWN: usize = 6;

impl Lab {
    /// Sets an environment variable for each later start of the probe.
    pub fn set_env(&self, name: &str, value: impl ToString) {
        self.env.borrow_mut().insert(name.to_owned(), value.to_string());
    }

    /// Sets an environment variable to a duration in milliseconds.
    pub fn set_env_millis(&self, name: &'static str, time: Duration) {
        self.set_env(name, time.as_millis());
    }

    /// Starts the probe, and returns once its first request has reached the proxy.
    pub async fn start_probe(&self) -> Outcome<EventId> {
        self.start_replica("probe").await
    }

    /// Like [`Lab::start_probe`], for one of several replicas. `who` is its name in the trace.
    pub async fn start_replica(&self, who: &str) -> Outcome<EventId> {
        let started = self.launch(who)?;
        let connected = async || {
            let first =
                self.find(started, |event| matches!(event, EventKind::Request(r) if r.who == who));
            succeed_if(first.is_some(), "Your probe had sent no request to the API server")
        };
        self.wait(NEVER_CONNECTED, CONNECT_TIMEOUT, connected).await?;
        Ok(started)
    }

    /// Like [`Lab::start_replica`], but does not wait for a request.
    pub fn launch(&self, who: &str) -> Outcome<EventId> {
        self.launch_within(who, &[])
    }

    /// Like [`Lab::launch`]. A [`crate::Program::Shell`] is run by the command `wrapper`.
    pub fn launch_within(&self, who: &str, wrapper: &[OsString]) -> Outcome<EventId> {
        let folder = self.folder.path().join(self.next_event_id().to_string());
        create_private_folder(&folder.join("work"))?;
        let token = host::random_token()?;
        self.proxy.authorize(who, &token);
        self.recorder.redact(&token);
        let access = self.proxy_access.with_token(&token);
        access.write_kubeconfig(&folder.join("kubeconfig"), self.namespace())?;

        let reader = OutputReader {
            who: who.to_owned(),
            output_keywords: self.output_keywords,
            lines_printed: self.lines_printed.clone(),
            recorder: self.recorder.clone(),
        };
        let probe = ProbeProcess::start(
            &self.program,
            wrapper,
            &folder,
            &self.env.borrow(),
            self.clock.as_ref(),
            reader,
        )?;
        let started = probe.started;
        self.running.borrow_mut().push(probe);
        Ok(started)
    }

    /// Whether the replica `who` has exited by itself. Killing it afterwards resets this.
    pub fn has_exited(&self, who: &str) -> bool {
        self.running.borrow().iter().any(|probe| probe.who == who && probe.has_ended())
    }

    /// Whether the replica `who`, or a process that it has started, is using the CPU or a disk.
    pub fn is_at_work(&self, who: &str) -> bool {
        self.running.borrow().iter().any(|probe| probe.who == who && probe.is_at_work())
    }

    /// Kills the probe with SIGKILL, and waits until the server has answered the writes that it had
    /// sent.
    pub async fn kill_probe(&self) -> Outcome {
        self.wait_out_repeated_requests().await?;
        self.check_probes()?;
        self.note("kills the probe");
        for probe in self.running.take() {
            probe.kill().await;
        }
        self.wait_for_forwarded_writes(0, Filter::all()).await
    }

    /// Like [`Lab::kill_probe`], for only the replica `who`. It may have exited already, if that
    /// was allowed.
    pub async fn kill_replica(&self, who: &str) -> Outcome {
        self.check_probes()?;
        let (targets, others): (Vec<_>, _) =
            self.running.take().into_iter().partition(|probe| probe.who == who);
        self.running.replace(others);
        for probe in targets {
            if !probe.has_ended() {
                self.note(format!("kills {who}"));
            }
            probe.kill().await;
        }
        self.wait_for_forwarded_writes(0, Filter::all()).await
    }

    /// Sends SIGTERM to the replica `who`, and allows it to exit.
    pub fn terminate(&self, who: &str) -> EventId {
        self.allow_exit(who);
        let event = self.note(format!("sends SIGTERM to {who}"));
        self.running
            .borrow()
            .iter()
            .filter(|probe| probe.who == who)
            .for_each(ProbeProcess::terminate);
        event
    }

    /// From now on, the replica `who` may exit by itself, with any status or with a panic.
    pub fn allow_exit(&self, who: &str) {
        let mut running = self.running.borrow_mut();
        running.iter_mut().filter(|probe| probe.who == who).for_each(|probe| probe.may_exit = true);
    }

    /// Waits for the server's reply to a write that a fault had held. Its sender may have died
    /// since.
    pub async fn wait_for_reply(&self, request: EventId) -> Outcome<Reply> {
        tracing::debug!(run = self.namespace(), "waiting up to {REPLY_TIMEOUT:?} for a held write");
        let reply = self.wait_for_trace(REPLY_TIMEOUT, || self.reply_to(request)).await;
        Ok(reply.ok_or(Stop::Stalled("the API server did not answer a write"))?.1)
    }

    /// Writes one line to the probe's standard input.
    pub fn send_input(&self, line: &str) -> EventId {
        let event =
            self.recorder.record(EventKind::Input { who: "probe".into(), line: line.into() });
        self.running.borrow().iter().for_each(|probe| probe.send_line(line));
        event
    }

    /// Fails a probe that is in a hot loop. Otherwise returns whether it is repeating a request so
    /// quickly that a hot loop may be starting.
    pub(crate) fn check_for_hot_loop(&self) -> Outcome<bool> {
        let Some(detector) = &self.hot_loop_detector else { return Ok(false) };
        let mut detector = detector.borrow_mut();
        self.recorder.read(|events| detector.catch_up(events));
        if let Some(hot_loop) = &detector.detected {
            return Err(self.fail(REQUEST_FLOOD, hot_loop.message.clone(), &[hot_loop.request]));
        }
        let now = self.recorder.now();
        Ok(detector.last_suspicious_request.is_some_and(|at| now < at + SUSPICION_TIME))
    }

    /// Waits until the probe's repeated requests either stop or exceed the limit. Without this wait
    /// before a probe is killed, a hot loop would sometimes pass a short test.
    pub(crate) async fn wait_out_repeated_requests(&self) -> Outcome {
        let deadline = self.recorder.now() + WINDOW;
        while self.check_for_hot_loop()? && self.recorder.now() < deadline {
            tokio::time::sleep(SUSPICION_TIME / 4).await;
        }
        Ok(())
    }

    /// Fails if a probe has exited unexpectedly, or has printed or sent too much.
    pub fn check_probes(&self) -> Outcome {
        if self.lines_printed.exceeds_limit() {
            let message = format!(
                "Your probe printed more than {MAX_OUTPUT_LINES} lines, or a line of 4 MB."
            );
            return Err(self.fail_with_recent_logs(OUTPUT_FLOOD, message, &[]));
        }
        if self.next_event_id() > MAX_EVENTS + self.observer.event_count() {
            let message = format!("Your probe caused more than {MAX_EVENTS} requests and events.");
            return Err(self.fail(REQUEST_FLOOD, message, &[]));
        }
        if self.proxy.bytes_received() > MAX_MEGABYTES << 20 {
            let message = format!("Your probe sent more than {MAX_MEGABYTES} MB.");
            return Err(self.fail(REQUEST_FLOOD, message, &[]));
        }
        let ended = self.running.borrow().iter().find_map(|probe| {
            (probe.has_ended() && !probe.may_exit).then(|| (probe.who.clone(), probe.started))
        });
        let Some((ended, started)) = ended else { return Ok(()) };
        self.check_for_panic()?;
        let exits = self.collect(started, |event| match event {
            EventKind::Exited { who, status } if *who == ended => Some(status.clone()),
            _ => None,
        });
        let Some((exit, status)) = exits.first() else {
            return Err(Stop::Inconclusive("cannot get the probe's exit status".into()));
        };
        // A probe may correctly exit if the server stalls, so a stall makes the run inconclusive.
        self.ensure_no_stall_since(started)?;
        let message =
            format!("Your {ended} {status} at {{event_time}}, before the drill was over.");
        Err(self.fail_with_recent_logs(PROBE_EXITED, message, &[*exit]))
    }

    /// Fails if the probe has logged a panic. A panic in a spawned task leaves the process running,
    /// and explains why it then does nothing.
    pub(crate) fn check_for_panic(&self) -> Outcome {
        let logs = self.logs();
        let is_panic = |line: &str| line.starts_with("thread '") && line.contains(" panicked at ");
        let Some(first) = logs.iter().position(|(_, line)| is_panic(line)) else { return Ok(()) };
        let lines = logs[first..].iter().map(|(_, line)| line.clone());
        let lines =
            lines.take_while(|line| !line.starts_with("note: run with")).take(LOG_LINES_SHOWN);
        let message = "Your probe panicked at {event_time}.".to_owned();
        Err(self.fail_with_output(PROBE_PANICKED, message, &[logs[first].0], lines.collect()))
    }

    pub(crate) fn fail_with_recent_logs(
        &self,
        finding_type: FindingType,
        message: String,
        about: &[EventId],
    ) -> Stop {
        let mut lines: Vec<String> = self.logs().into_iter().map(|(_, line)| line).collect();
        lines.dedup();
        let last = lines.split_off(lines.len().saturating_sub(LOG_LINES_SHOWN));
        self.fail_with_output(finding_type, message, about, last)
    }

    /// The log lines of the probes that are expected to be running.
    fn logs(&self) -> Vec<(EventId, String)> {
        let running = self.running.borrow();
        let since = running.first().map_or(self.next_event_id(), |probe| probe.started);
        let counts = |who: &str| running.iter().any(|probe| probe.who == who && !probe.may_exit);
        self.collect(since, |event| match event {
            EventKind::Log { who, line } if counts(who) && !line.is_empty() => Some(line.clone()),
            _ => None,
        })
    }
}
