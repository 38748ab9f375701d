//! Measures, from the recorded events of a test run, how long the API server kept the probe (the
//! program under test) waiting, so that deadlines can be extended by that much.

use std::{collections::HashMap, ops::Range, time::Duration};

use trace::{Event, EventKind};

/// The total time within `span` during which the server had been working on at least one of the
/// probe's requests for longer than `grace`. Time for which an injected fault holds a request or a
/// reply does not count.
pub fn within(events: &[Event], span: Range<Duration>, grace: Duration) -> Duration {
    let (mut sent, mut waits) = (HashMap::new(), Vec::new());
    for (id, event) in events.iter().enumerate() {
        let ended_wait = match &event.kind {
            EventKind::Request(_) => sent.insert(id, event.at()),
            EventKind::Forwarded { request } => sent.insert(*request, event.at()),
            EventKind::Reply(reply) => sent.remove(&reply.request),
            EventKind::FaultFired { request, .. } => sent.remove(request),
            _ => None,
        };
        waits.extend(ended_wait.map(|since| (since + grace, event.at().min(span.end))));
    }
    // Of the requests with no reply yet, count only writes. A read may have been abandoned, in
    // which case its reply is never recorded.
    let is_write =
        |id: usize| matches!(&events[id].kind, EventKind::Request(it) if it.verb.writes());
    let open = sent.into_iter().filter(|(id, _)| is_write(*id));
    waits.extend(open.map(|(_, since)| (since + grace, span.end)));
    waits.sort();
    let (mut total, mut counted_to) = (Duration::ZERO, span.start);
    for (from, to) in waits {
        total += to.saturating_sub(from.max(counted_to));
        counted_to = counted_to.max(to);
    }
    total
}

#[cfg(test)]
mod tests {
    use trace::{Reply, Request, Verb};

    use super::*;

    #[test]
    fn overlapping_waits_count_once_and_injected_delays_do_not_count() {
        let ask = || EventKind::Request(Request::default());
        let reply = |request| EventKind::Reply(Reply { request, ..Reply::default() });
        let held = EventKind::FaultFired { fault: 0, request: 4, text: String::new() };
        let events = [
            (0, ask()),
            (100, ask()),
            (300, reply(1)),
            (400, reply(0)),
            (1000, ask()),
            (1000, held),
            (5000, EventKind::Forwarded { request: 4 }),
            (5020, reply(4)),
        ];
        let events = events.map(|(ms, kind)| Event { us: ms * 1000, kind });
        let ms = Duration::from_millis;
        assert_eq!(within(&events, ms(0)..ms(9000), ms(0)), ms(420));
        assert_eq!(within(&events, ms(0)..ms(9000), ms(100)), ms(300));
        assert_eq!(within(&events, ms(250)..ms(5010), ms(0)), ms(160));
    }

    #[test]
    fn a_write_that_the_server_still_has_counts_and_an_abandoned_read_does_not() {
        let ms = Duration::from_millis;
        let delay = |verb| {
            let kind = EventKind::Request(Request { verb, ..Request::default() });
            within(&[Event { us: 1_000_000, kind }], ms(0)..ms(4000), ms(100))
        };
        assert_eq!((delay(Verb::Patch), delay(Verb::List)), (ms(2900), ms(0)));
    }
}
