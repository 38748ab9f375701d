//! Looks in the record of a run for signs of trouble that the cluster's state does not show: a
//! panic, a loop of requests, a busy port, or a need for something that a hunt does not have.

use std::{collections::HashMap, sync::LazyLock, time::Duration};

use explore::{Code, RequestSelector, Violation, is_bookkeeping};
use regex::Regex;
use trace::{Event, EventId, EventKind, Verb, text::clip};

/// A controller that repeats one request this often in a second is not idle.
const REPEATS_IN_A_SECOND: usize = 5;

pub fn output(events: &[Event]) -> impl DoubleEndedIterator<Item = (EventId, &str)> {
    events.iter().enumerate().filter_map(|(id, event)| match &event.kind {
        EventKind::Log { line, .. } => Some((id, line.as_str())),
        _ => None,
    })
}

/// A panic in Go or Rust, from the event `since` on. controller-runtime recovers from one, and only logs it.
pub fn panic(events: &[Event], since: EventId, step: &str) -> Option<Violation> {
    static PANIC: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^panic: (.*)|Observed a panic.*?"?panic"?[:=] ?"([^"]*)|Observed a panic: "?([^"]*)|^thread '.*panicked at (.*)"#).expect("it is valid")
    });
    let (event, found) = output(&events[since..])
        .find_map(|(id, line)| Some((since + id, PANIC.captures(line)?)))?;
    let (_, [cause]) = found.extract();
    let message = format!(
        "In {step}, the controller panicked: {}.",
        clip(cause.trim_end_matches([':', '.']), 200)
    );
    Some(Violation::new(Code::Panics, cause.replace(char::is_numeric, ""), message).at(event))
}

/// A request that was sent again and again in each of the last `seconds` before `now`.
pub fn hot_loop(events: &[Event], now: Duration, seconds: usize, step: &str) -> Option<Violation> {
    let mut counts = HashMap::<String, (EventId, Vec<usize>)>::new();
    for (id, event) in events.iter().enumerate().rev() {
        let age = now.saturating_sub(event.at()).as_secs() as usize;
        match &event.kind {
            _ if age >= seconds => break,
            EventKind::Request(it)
                if it.verb != Verb::Other && !is_bookkeeping(&it.group, &it.resource) =>
            {
                let request =
                    format!("{} of {} {}", it.verb, RequestSelector::resource_of(it), it.name);
                counts.entry(request).or_insert((id, vec![0; seconds])).1[age] += 1;
            }
            _ => {}
        }
    }
    let sustained =
        counts.iter().filter(|(_, (_, each))| each.iter().all(|it| *it >= REPEATS_IN_A_SECOND));
    let (request, (last, each)) = sustained.min_by_key(|(request, _)| *request)?;
    let rate = each.iter().sum::<usize>() / seconds;
    let message = format!(
        "After {step}, nothing was changing, but the controller kept sending the same {}, {rate} times a second.",
        request.trim_end()
    );
    Some(Violation::new(Code::HotLoop, "", message).at(*last))
}

pub fn has_busy_port(events: &[Event]) -> bool {
    output(events).any(|(_, line)| line.to_lowercase().contains("address already in use"))
}

/// Evidence that the controller needs running Pods, or a service outside the cluster.
pub fn outside_call(events: &[Event]) -> Option<String> {
    static UNREACHABLE: LazyLock<Regex> = LazyLock::new(|| {
        let go = r#"dial (tcp|udp)[^"]*(unreachable|no such host|refused|timeout|misbehaving)"#;
        Regex::new(&format!(r#"{go}|UnknownHostException: \S*|[Nn]etwork is unreachable"#))
            .expect("it is valid")
    });
    let into_a_pod = events.iter().find_map(|event| match &event.kind {
        EventKind::Request(it)
            if matches!(&*it.subresource, "exec" | "portforward" | "proxy" | "attach") =>
        {
            Some(format!("It sent a request for {}.", RequestSelector::resource_of(it)))
        }
        _ => None,
    });
    let logged = || output(events).find_map(|(_, line)| UNREACHABLE.find(line));
    into_a_pod.or_else(|| Some(format!("It logged \"{}\".", clip(logged()?.as_str(), 200))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recovered_panic_is_known_in_each_log_format() {
        for line in [
            r#"E0102 runtime.go:79] Observed a panic: "nil map" (runtime error: nil map)"#,
            r#"ERROR Observed a panic {"controller": "sign", "panic": "nil map"}"#,
            r#"E0102 panic.go:261] "Observed a panic" panic="nil map""#,
        ] {
            let kind = EventKind::Log { who: String::new(), line: line.into() };
            let found = panic(&[Event { us: 0, kind }], 0, "step 1").unwrap();
            assert_eq!(found.message, "In step 1, the controller panicked: nil map.");
        }
    }
}
