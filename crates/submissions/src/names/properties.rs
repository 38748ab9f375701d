//! Property tests for the file names that the learning management systems Canvas and Moodle give to
//! uploads: whatever a student and their file are called, the upload is assigned to that student,
//! and no upload is lost.

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::{paths::split_entry_name, walk::Content};

/// Canvas writes a student's name in lower case, and keeps some punctuation.
const CANVAS_NAME: &str = "[a-zé'-]{1,8}(_[a-zé]{1,5}){0,2}";
/// A file name with everything that could be mistaken for a part of Canvas's prefix.
const FILE: &str = r"([a-zA-Zé .-]{1,5}|_|[0-9]{1,4}|_LATE_|_anon_){1,6}\.zip";
/// Arbitrary text mixed with fragments of Canvas's and Moodle's names.
const NOISE: &str =
    r"(.{0,3}|_|_|[0-9]{1,25}|LATE|anon|_assignsubmission_|text\.html|\.zip|\.tar-1\.gz){0,8}";

fn upload_named(file: &str) -> (String, Vec<Item>) {
    (file.to_owned(), vec![Item { path: vec![file.to_owned()], content: Content::Other(0) }])
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_canvas_name_is_read_back(
        name in CANVAS_NAME, late: bool, id: u32, attempt: u64, file in FILE,
    ) {
        let flag = if late { "_LATE" } else { "" };
        let read = canvas(&format!("{name}{flag}_{id}_{attempt}_{file}"));
        prop_assert_eq!(read, Some(UploadName { id: id.to_string(), name, late, attempt }));
    }

    #[test]
    fn a_moodle_name_is_read_back(name in r"[\p{L}0-9 _'.-]{1,20}", id: u32, rest in NOISE) {
        let read = moodle(&format!("{name}_{id}_assignsubmission_{rest}"));
        prop_assert_eq!(read, Some(UploadName { id: id.to_string(), name, late: false, attempt: 0 }));
    }

    #[test]
    fn each_student_of_a_canvas_download_gets_their_own_uploads_and_the_latest_first(
        class in prop::collection::btree_map(
            any::<u32>(),
            (CANVAS_NAME, prop::collection::btree_map(any::<u32>(), FILE, 1..4)),
            2..6,
        ),
    ) {
        let mut expected = BTreeMap::new();
        for (id, (name, files)) in &class {
            let named = files.iter().rev().map(|(attempt, file)| format!("{name}_{id}_{attempt}_{file}"));
            expected.insert(id.to_string(), named.collect::<Vec<_>>());
        }
        let uploads = expected.values().flatten().map(|file| upload_named(file)).collect();
        let files = |attempts: Vec<Vec<Item>>| attempts.into_iter().flatten().flat_map(|it| it.path).collect();
        let got = students(uploads).into_iter().map(|(student, attempts)| (student.id, files(attempts)));
        prop_assert_eq!(got.collect::<BTreeMap<_, Vec<_>>>(), expected);
    }

    #[test]
    fn no_name_makes_an_upload_vanish_or_count_twice(
        files in prop::collection::btree_set(NOISE, 0..8),
    ) {
        let class = students(files.iter().map(|file| upload_named(file)).collect());
        let items = class.into_iter().flat_map(|(_, attempts)| attempts).flatten();
        let mut seen: Vec<String> = items.flat_map(|item| item.path).collect();
        seen.sort();
        prop_assert_eq!(seen, Vec::from_iter(files));
    }

    #[test]
    fn no_path_in_an_archive_leads_out_of_it(name in r"(\.|\.\.|/|\\|C:|[a-zé]{1,3}){0,8}") {
        if let Ok(Some(parts)) = split_entry_name(&name) {
            let is_plain = |part: &String| !["", ".", ".."].contains(&part.as_str()) && !part.contains(['/', '\\']);
            prop_assert!(parts.iter().all(is_plain) && !name.starts_with(['/', '\\']), "{parts:?}");
        }
    }
}
