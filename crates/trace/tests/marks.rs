//! Property tests for parsing marks, which are the structured lines (a keyword and fields) that a
//! program under test prints among its logs.

use proptest::{prelude::*, test_runner::RngSeed};
use trace::Mark;

const WORDS: &[&str] = &["POP", "HANDLED", "HANDLERS_DONE"];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_mark_survives_any_spacing_and_its_own_printing(
        word in prop::sample::select(WORDS),
        fields in prop::collection::vec(("[ \t]{1,3}", r"[^\x00-\x20]{1,12}"), 0..6),
        (before, after) in ("[ \t]{0,2}", "[ \t\r]{0,2}"),
    ) {
        let spaced: String = fields.iter().map(|(gap, field)| format!("{gap}{field}")).collect();
        let mark = Mark::parse("probe", &format!("{before}{word}{spaced}{after}"), WORDS).unwrap();
        prop_assert_eq!(&mark.word, word);
        prop_assert!(mark.fields.iter().eq(fields.iter().map(|(_, field)| field)));
        prop_assert_eq!(mark.field(fields.len()), "");
        prop_assert_eq!(Mark::parse("probe", &mark.to_string(), WORDS), Some(mark));
    }

    #[test]
    fn a_line_that_only_has_the_word_in_it_is_a_log(
        word in prop::sample::select(WORDS),
        other in r"[^\x00-\x20]{1,3}",
        rest in ".{0,20}",
    ) {
        let lower = word.to_lowercase();
        let near = [format!("{word}{other}"), format!("{other}{word}"), format!("{lower} {word}"), lower];
        for start in near {
            prop_assert_eq!(Mark::parse("probe", &format!("{start} {rest}"), WORDS), None);
        }
    }
}
