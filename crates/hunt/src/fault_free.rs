//! Checks that a controller passes its scenario when no fault is injected, and
//! otherwise explains the failure to the user. Such runs are the references with which runs under
//! faults are compared.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use cluster::Backend;
use explore::{Code, RequestSelector, TrackedObject};
use host::last_lines;
use trace::{EventKind, Trace, Verb, history::Effect};

use crate::{
    run::{RunRecord, symptoms},
    scenario::Scenario,
    secrets::Secrets,
};

/// Saves a trace, the record of a run, and returns the path of its file.
pub type SaveTrace<'a> = dyn Fn(&Trace) -> Result<PathBuf> + 'a;

const LAST_LINES: usize = 8;

/// The end of the controller's output. Secrets in `trace` must be redacted already, because one
/// that spans lines could not be recognised once some lines are left out.
pub fn last_output(trace: &Trace) -> String {
    // The hunt itself causes a handshake error, when it tests whether a webhook server is listening.
    let is_shown = |line: &&str| {
        !line.trim().is_empty() && !line.contains("TLS handshake error from 127.0.0.1")
    };
    let mut lines =
        Vec::from_iter(symptoms::output(&trace.events).map(|(_, line)| line).filter(is_shown));
    lines.dedup();
    if lines.is_empty() {
        return String::new();
    }
    let (earlier, last) = lines.split_at(lines.len().saturating_sub(LAST_LINES));
    // A stack trace or a usage text can push the error out of the last lines.
    let is_an_error = |line: &&&str| {
        let is_indented = line.starts_with(char::is_whitespace);
        let line = line.to_lowercase();
        !is_indented
            && ["error", "panic:", "panicked", "fatal"].iter().any(|word| line.contains(word))
    };
    let error =
        earlier.iter().rfind(is_an_error).filter(|_| !last.iter().any(|it| is_an_error(&it)));
    let shown = [error.map_or(Vec::new(), |error| vec![*error, "…"]), last.to_vec()].concat();
    format!("\nThe controller's last lines:\n{}", last_lines(&shown.join("\n"), shown.len()))
}

/// A note on a request that the server rejected as invalid or forbidden. The reference runs would
/// agree with each other although all are broken, so the user has to be told.
pub fn rejected_request(run: &RunRecord) -> Option<String> {
    let events = &run.trace.events;
    let refused = events.iter().filter_map(|event| match &event.kind {
        EventKind::Reply(reply) if matches!(reply.status, 400 | 403 | 405 | 415 | 422) => {
            match &events[reply.request].kind {
                EventKind::Request(it) if it.verb != Verb::Other => Some((it, reply)),
                _ => None,
            }
        }
        _ => None,
    });
    let (request, reply) = refused.min_by_key(|(request, _)| !request.verb.writes())?;
    let (verb, resource, reason) =
        (request.verb, RequestSelector::resource_of(request), &reply.message);
    Some(format!(
        "With no fault, the server refused the controller's {verb} of {resource}: {} {reason}",
        reply.status
    ))
}

/// Returns an error with advice for the user, unless `run` passed. The trace of a failed run is
/// saved.
pub fn ensure_passed(
    scenario: &Scenario,
    run: &RunRecord,
    secrets: &Secrets,
    save: &SaveTrace<'_>,
) -> Result<()> {
    let traffic = run.traffic();
    let writes =
        traffic.writes.values().filter(|it| it.effect == Effect::Created).map(|it| &it.resource);
    // A command's writes are known only by their results.
    let has_commands = scenario.workload.steps.iter().any(|it| it.commands().next().is_some());
    let objects = run
        .final_state
        .all()
        .into_iter()
        .filter(|_| has_commands && scenario.deployment.webhooks.admission.is_empty());
    let registers_webhook = writes
        .chain(objects.map(|it| &it.resource))
        .any(|it| it.ends_with("webhookconfigurations"));
    ensure!(
        !registers_webhook,
        "the run created a webhook configuration, and the API server cannot reach the address in it. \
         Save the configuration in the scenario's folder webhooks/, and keep the controller and the \
         commands from creating it."
    );
    let Some(finding) = run.trace.findings().next() else { return Ok(()) };

    let output = last_output(&secrets.redactor().trace(&run.trace)?);
    let mut message = match run.phases.is_empty() && !finding.message.contains("never became ready")
    {
        true => format!(
            "the scenario fails with no fault. The controller never became ready. {}",
            finding.message
        ),
        false => format!("the scenario fails with no fault. {}", finding.message),
    };
    let is_unmanaged = |kind: &str, controller: &str| {
        let is_running = scenario.controllers().iter().any(|it| it.starts_with(controller));
        let has_no_status = |it: &&TrackedObject| {
            it.kind() == kind && it.object["status"]["observedGeneration"].is_null()
        };
        !is_running
            && run.trace.header.cluster == Backend::Embedded.to_string()
            && run.final_state.all().iter().any(has_no_status)
    };
    match run.violation.as_ref().map(|it| (it.code(), it.differences.first())) {
        _ if output.contains("serving-certs") && scenario.deployment.webhooks.port.is_none() => {
            message += "\nIt looks for a webhook's certificate, and the scenario has no webhook configuration. Put \
                that in webhooks/, or name your kubebuilder project under `project` in hunt.toml.";
        }
        _ if symptoms::has_busy_port(&run.trace.events) => {
            message += "\nAnother program has the controller's port. Stop it, or give the controller another port.";
        }
        Some((Code::NeverRests, Some(first))) => {
            message += &format!(
                "\nIf {} is meant to keep changing, put it under `ignore` in hunt.toml.",
                first.path
            );
        }
        Some((Code::AssertFails, _)) => {
            let needs =
                [("Deployment", "deployment\", \"replicaset"), ("StatefulSet", "statefulset")];
            for (kind, names) in
                needs.into_iter().filter(|(kind, _)| is_unmanaged(kind, &kind.to_lowercase()))
            {
                message += &format!(
                    "\nNo controller manages its {kind}. hunt.toml may need: controllers = [\"{names}\"]"
                );
            }
        }
        _ => {}
    }
    Err(explained(message, scenario, run, secrets, save)?)
}

/// Returns an error with advice for the user, if the controller wrote nothing in `run`.
pub fn ensure_something_changed(
    scenario: &Scenario,
    run: &RunRecord,
    secrets: &Secrets,
    save: &SaveTrace<'_>,
) -> Result<()> {
    if !run.traffic().writes.is_empty() {
        return Ok(());
    }
    let message = "the controller changed nothing in this scenario, so there is nowhere to inject a fault. Does \
        it watch the namespace in $NAMESPACE, and do the steps or samples give it work?";
    let refusals = String::from_iter(run.refusals.iter().map(|it| format!("\n{it}")));
    Err(explained(format!("{message}{refusals}"), scenario, run, secrets, save)?)
}

/// An error with `message`, the scenario's notes and the controller's last output. Saves the trace.
fn explained(
    mut message: String,
    scenario: &Scenario,
    run: &RunRecord,
    secrets: &Secrets,
    save: &SaveTrace<'_>,
) -> Result<anyhow::Error> {
    let output = last_output(&secrets.redactor().trace(&run.trace)?);
    message.extend(rejected_request(run).iter().chain(&scenario.notes).map(|it| format!("\n{it}")));
    let failure = save(&run.trace).context(message.clone())?;
    Ok(anyhow!("{message}{output}\nThe whole run: workbook trace {}", host::shell_quote(failure)))
}
