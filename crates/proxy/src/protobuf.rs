//! Reads the metadata of a request body in Kubernetes' protobuf encoding, which client-go's typed
//! clients send. The field numbers are those of `runtime.Unknown`, `ObjectMeta` and
//! `DeleteOptions`, in the `generated.proto` files of k8s.io/apimachinery.

use quick_protobuf::BytesReader;
use serde_json::{Value, json};

const MAGIC: &[u8] = b"k8s\0";
const LENGTH_DELIMITED: u32 = 2;

/// Returns an object's metadata, or a delete's `dryRun` option, in their JSON form. `None` if
/// `body` is not protobuf.
pub fn read(body: &[u8], is_delete: bool) -> Option<Value> {
    let message = fields(body.strip_prefix(MAGIC)?, 2).next().unwrap_or_default();
    if is_delete {
        return Some(json!({ "dryRun": fields(message, 5).map(text).collect::<Vec<_>>() }));
    }
    let (metadata, mut read) = (fields(message, 1).next().unwrap_or_default(), json!({}));
    let names =
        [(1, "name"), (2, "generateName"), (3, "namespace"), (5, "uid"), (6, "resourceVersion")];
    for (number, name) in names {
        // Go sends a string that is not set as an empty one.
        if let Some(value) = fields(metadata, number).find(|value| !value.is_empty()) {
            read[name] = text(value).into();
        }
    }
    for (number, name) in [(11, "labels"), (12, "annotations")] {
        for entry in fields(metadata, number) {
            let [key, value] = [1, 2].map(|it| text(fields(entry, it).next().unwrap_or_default()));
            read[name][key] = value.into();
        }
    }
    Some(json!({ "metadata": read }))
}

/// Whether `body`, which is an Eviction, has `deleteOptions` that ask for a dry run.
pub fn is_dry_run_eviction(body: &[u8]) -> bool {
    let message = fields(body.strip_prefix(MAGIC).unwrap_or_default(), 2);
    message.flat_map(|it| fields(it, 2)).flat_map(|options| fields(options, 5)).next().is_some()
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// The length-delimited fields with this `number` in `message`. It stops at the first malformed
/// field.
fn fields(message: &[u8], number: u32) -> impl Iterator<Item = &[u8]> {
    let mut reader = BytesReader::from_bytes(message);
    std::iter::from_fn(move || {
        loop {
            match reader.next_tag(message).ok()? {
                tag if tag == number << 3 | LENGTH_DELIMITED => {
                    break reader.read_bytes(message).ok();
                }
                tag => reader.read_unknown(message, tag).ok()?,
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn field(number: u8, value: &[u8]) -> Vec<u8> {
        [&[number << 3 | 2, value.len() as u8], value].concat()
    }

    fn pod() -> Vec<u8> {
        let label = [field(1, b"app"), field(2, b"web")].concat();
        let generation = vec![7 << 3, 0];
        let metadata = [field(1, b""), field(2, b"web-"), generation, field(11, &label)].concat();
        let pod = [field(1, &metadata), field(2, b"the spec")].concat();
        [MAGIC, &field(1, b"the kind"), &field(2, &pod)].concat()
    }

    #[test]
    fn the_metadata_is_read() {
        let metadata = json!({ "generateName": "web-", "labels": { "app": "web" } });
        assert_eq!(read(&pod(), false), Some(json!({ "metadata": metadata })));
        assert_eq!(read(b"{}", false), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 5000,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_malformed_body_does_not_panic(at in 4..pod().len(), damage: Vec<u8>, run in 0..12_usize) {
            let body = [&pod()[..at], &vec![0xff; run], &damage].concat();
            prop_assert!(read(&body, false).is_some_and(|it| it["metadata"].is_object()));
        }
    }
}
