//! The time for which the server keeps the probe waiting, which is not held against the probe.

use std::{collections::HashMap, ops::Range, time::Duration};

use trace::{Event, What};

/// How much of `span` passed with a request of the probe's that the server had had for longer than
/// `grace`. The time for which a fault holds a request or a reply does not count.
pub fn within(events: &[Event], span: Range<Duration>, grace: Duration) -> Duration {
    let (mut sent, mut waits) = (HashMap::new(), Vec::new());
    for (id, event) in events.iter().enumerate() {
        let over = match &event.what {
            What::Request(_) => sent.insert(id, event.at()),
            What::Forwarded { request } => sent.insert(*request, event.at()),
            What::Reply(reply) => sent.remove(&reply.request),
            What::Fault { request, .. } => sent.remove(request),
            _ => None,
        };
        waits.extend(over.map(|since| (since + grace, event.at().min(span.end))));
    }
    // A read whose client has left gets no reply in the trace, but a write always does.
    let is_write = |id: usize| matches!(&events[id].what, What::Request(it) if it.verb.writes());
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
    fn waits_side_by_side_count_once_and_a_fault_is_not_the_servers() {
        let ask = || What::Request(Request::default());
        let reply = |request| What::Reply(Reply { request, ..Reply::default() });
        let parked = What::Fault { fault: 0, request: 4, text: String::new() };
        let events = [
            (0, ask()),
            (100, ask()),
            (300, reply(1)),
            (400, reply(0)),
            (1000, ask()),
            (1000, parked),
            (5000, What::Forwarded { request: 4 }),
            (5020, reply(4)),
        ];
        let events = events.map(|(ms, what)| Event { us: ms * 1000, what });
        let ms = Duration::from_millis;
        assert_eq!(within(&events, ms(0)..ms(9000), ms(0)), ms(420));
        assert_eq!(within(&events, ms(0)..ms(9000), ms(100)), ms(300));
        assert_eq!(within(&events, ms(250)..ms(5010), ms(0)), ms(160));
    }

    #[test]
    fn a_write_that_the_server_still_has_counts_and_an_abandoned_read_does_not() {
        let ms = Duration::from_millis;
        let lag = |verb| {
            let what = What::Request(Request { verb, ..Request::default() });
            within(&[Event { us: 1_000_000, what }], ms(0)..ms(4000), ms(100))
        };
        assert_eq!((lag(Verb::Patch), lag(Verb::List)), (ms(2900), ms(0)));
    }
}
