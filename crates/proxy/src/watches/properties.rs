//! A property test of the watch relay. Whatever the faults, and however the bytes are split, the
//! client gets the server's events complete and in order. Only a stream that was stopped may lack
//! events, and then only its last ones.

use proptest::{prelude::*, test_runner::RngSeed};
use tokio::sync::mpsc;

use super::*;
use crate::{FaultRule, Filter};

#[derive(Clone, Debug)]
enum Step {
    /// This many more bytes arrive from the server.
    Arrive(usize),
    Hold(Action),
    /// Lifts the oldest active hold.
    Lift,
    Bookmark,
    Stop(Interruption),
}

fn step() -> impl Strategy<Value = Step> {
    use Interruption::{Close, CutMidEvent, Expire, Silence};
    prop_oneof![
        20 => (1..300_usize).prop_map(Step::Arrive),
        4 => prop::sample::select(vec![Action::HoldList, Action::HoldWatch]).prop_map(Step::Hold),
        4 => Just(Step::Lift),
        3 => Just(Step::Bookmark),
        1 => prop::sample::select(vec![Close, CutMidEvent, Expire, Silence]).prop_map(Step::Stop),
    ]
}

fn server_bytes(names: &[String], list_ends_after: Option<usize>) -> Vec<u8> {
    let added = |name| event("ADDED", &json!({ "metadata": { "name": name } }));
    let mut frames: Vec<Frame> = names.iter().map(added).collect();
    if let Some(count) = list_ends_after {
        let end = json!({ "metadata": { "annotations": { "k8s.io/initial-events-end": "true" } } });
        frames.insert(count.min(names.len()), event("BOOKMARK", &end));
    }
    frames.iter().flat_map(|frame| frame.bytes.clone()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_event_is_dropped_or_reordered_in_a_stream_that_continues(
        names in prop::collection::vec(prop::collection::vec(any::<char>(), 0..8).prop_map(String::from_iter), 0..20),
        list_ends_after in prop::option::of(0..20_usize),
        steps in prop::collection::vec(step(), 0..40),
    ) {
        let sent = server_bytes(&names, list_ends_after);
        let (faults, recorder) = (Arc::<Faults>::default(), Recorder::default());
        let (client, mut chunks) = mpsc::unbounded_channel();
        let request = Request { streams_list: list_ends_after.is_some(), bookmarks: true, ..Request::default() };
        let mut watch = Watch::new(0, request, faults.clone(), recorder.clone(), client);

        // The version of each injected bookmark is the number of complete server events before it.
        let lines_in = |bytes: &[u8]| bytes.iter().filter(|byte| **byte == b'\n').count();
        let (mut arrived, mut holds, mut stopped) = (0, VecDeque::new(), false);
        let finish = std::iter::repeat_n(Step::Lift, steps.len()).chain([Step::Arrive(sent.len())]);
        for step in steps.into_iter().chain(finish) {
            match step {
                Step::Arrive(count) => {
                    let from = arrived;
                    arrived = sent.len().min(from + count);
                    watch.receive(&sent[from..arrived]);
                }
                Step::Hold(action) => holds.push_back(faults.add(FaultRule::new(action, Filter::all()), &recorder)),
                Step::Lift => {
                    holds.pop_front().map(|hold| faults.lift(&hold, String::new()));
                    watch.flush();
                }
                Step::Bookmark => {
                    let version = lines_in(&sent[..arrived]) as u64;
                    watch.bookmark("v1", "K", version);
                }
                Step::Stop(how) => stopped |= watch.interrupt(&how),
            }
        }
        watch.server_finished(Interruption::Close);

        let got: Vec<u8> = std::iter::from_fn(|| chunks.try_recv().ok()).flatten().flatten().collect();
        let (mut relayed, mut expired) = (Vec::new(), false);
        for line in got.split_inclusive(|byte| *byte == b'\n') {
            prop_assert!(!expired, "something followed the 410");
            let frame = Frame::new(Bytes::copy_from_slice(line));
            match frame.kind.as_str() {
                "ERROR" => expired = true,
                "BOOKMARK" if !frame.ends_list => prop_assert_eq!(frame.version, lines_in(&relayed).to_string()),
                // A cut can leave half of an event, which may be an injected bookmark.
                "" => prop_assert!(stopped && !line.ends_with(b"\n")),
                _ => relayed.extend(line),
            }
        }
        prop_assert!(sent.starts_with(&relayed));
        prop_assert!(stopped || (relayed == sent && watch.is_over()));
    }
}
