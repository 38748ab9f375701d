//! Splits the byte stream of a watch into events. The API server ends each event with a newline.

use bytes::{Bytes, BytesMut};
use serde::Deserialize;

/// One watch event: its exact bytes, and the fields that the proxy reads from them.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub bytes: Bytes,
    /// `ADDED`, `MODIFIED`, `DELETED`, `BOOKMARK` or `ERROR`. Empty if the line is not an event.
    pub kind: String,
    /// The object's name, or for an `ERROR` its code and reason.
    pub name: String,
    pub namespace: String,
    pub version: String,
    /// Whether this is the bookmark that ends the initial state of a streaming list.
    pub ends_list: bool,
}

/// The few fields of a watch event that the proxy reads.
#[derive(Default, Deserialize)]
#[serde(default)]
struct PartialEvent {
    r#type: String,
    object: Object,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    metadata: Metadata,
    code: u16,
    reason: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    namespace: String,
    resource_version: String,
    annotations: Annotations,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "k8s.io/initial-events-end")]
    ends_list: Option<String>,
}

impl Frame {
    /// A line that cannot be parsed still becomes a frame, so that it reaches the client.
    pub fn new(bytes: Bytes) -> Self {
        let PartialEvent { r#type: kind, object } =
            serde_json::from_slice(&bytes).unwrap_or_default();
        Self {
            name: match kind.as_str() {
                "ERROR" => format!("{} {}", object.code, object.reason),
                _ => object.metadata.name,
            },
            namespace: object.metadata.namespace,
            version: object.metadata.resource_version,
            ends_list: kind == "BOOKMARK" && object.metadata.annotations.ends_list.is_some(),
            kind,
            bytes,
        }
    }
}

#[derive(Default)]
pub struct Framer {
    unfinished: BytesMut,
}

impl Framer {
    /// Adds `chunk` to the stream, and returns the events that it completes.
    pub fn push(&mut self, chunk: &[u8]) -> Vec<Frame> {
        let mut frames = Vec::new();
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                frames.push(Frame::new(self.unfinished.split().freeze()));
            }
        }
        frames
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 1000,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn events_are_found_whole_wherever_the_stream_is_cut(
            names in prop::collection::vec(r#"(.|\n|"|\\|\}){0,8}"#, 0..8),
            garbage in prop::collection::vec(any::<u8>().prop_filter("a line", |it| *it != b'\n'), 0..20),
            size in 1..200_usize,
        ) {
            let event = |name| json!({ "type": "ADDED", "object": { "metadata": { "name": name } } });
            let lines: String = names.iter().map(|name| format!("{}\n", event(name))).collect();
            let whole = [&garbage, &b"\n"[..], lines.as_bytes()].concat();
            let (sent, mut framer) = ([&whole[..], br#"{"type":"ADD"#].concat(), Framer::default());
            let frames: Vec<Frame> = sent.chunks(size).flat_map(|it| framer.push(it)).collect();

            prop_assert_eq!(frames.iter().flat_map(|it| it.bytes.clone()).collect::<Vec<_>>(), whole);
            prop_assert_eq!(&frames[0].kind, "");
            prop_assert!(frames[1..].iter().map(|frame| &frame.name).eq(&names));
        }
    }
}
