//! Property tests of the parser for a learner's notes: however the notes are formatted, the ticked
//! choice is found and the written answers come out unchanged.

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

const CHOICES: [&str; 4] = ["Red.", "Green [mostly].", "Blue.", "None of these."];
/// Lines of an answer, some of which look like the notes' own structure.
const LINE: &str = r"(- \[x\] |## |# 2\. |## 4\. |> )?[a-zé]{1,6}( [a-z0-9é*<>.]{1,6}){0,4}";
/// Arbitrary text mixed with fragments of the notes' syntax.
const NOISE: &str = r"(.{0,4}|\n|\n|## [0-9]\. |- \[.?\] |<!--|-->|<!-- notes format [01] ){0,20}";

fn answer_key(right: usize) -> String {
    let line = |(at, words)| format!("- [{}] {words}\n", if at == right { "x" } else { " " });
    format!("## 1. Which?\n{}", CHOICES.iter().enumerate().map(line).collect::<String>())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn ticks_and_answers_are_read_back(
        right in 0..CHOICES.len(),
        kept in prop::sample::subsequence(vec![0, 1, 2, 3], 0..=4).prop_shuffle(),
        ticks in prop::array::uniform4(prop::option::of(" ?[xX✓*] ?")),
        (bullet, end) in (" {0,2}[-*+] ?", " {0,2}\r?\n{1,2}"),
        comment in "(<!-- Tick one:\n- \\[x\\] Red\\.\n## 2\\. -->\n)?",
        answers in prop::array::uniform2(prop::collection::vec(LINE, 0..4)),
    ) {
        let mut text = format!("<!-- notes format 1 -->\n## 1. Which?{end}{comment}");
        for &at in &kept {
            text += &format!("{bullet}[{}] {}{end}", ticks[at].as_deref().unwrap_or(" "), CHOICES[at]);
        }
        let answers = answers.map(|lines| lines.join("\n"));
        text += &format!("## 2. Why?{end}{}{end}## 3. And?{end}{comment}{}", answers[0], answers[1]);

        let parsed = compare(&text, &answer_key(right), &answer_key(CHOICES.len())).unwrap();
        let ticked: Vec<usize> = kept.into_iter().filter(|at| ticks[*at].is_some()).collect();
        let choice = match ticked[..] {
            [] => Choice::Unticked,
            [only] if only == right => Choice::Right,
            [_] => Choice::Wrong,
            _ => Choice::Several,
        };
        prop_assert_eq!(parsed.choice, choice);
        prop_assert_eq!(&parsed.answers[1..], &answers);
        prop_assert_eq!(parsed.unanswered.contains(&3), answers[1].is_empty());
    }

    #[test]
    fn any_text_is_marked_and_none_is_right_without_a_box(text in NOISE) {
        let parsed = compare(&text, &answer_key(0), "").unwrap();
        prop_assert_eq!(parsed.answers.len(), QUESTIONS);
        prop_assert!(text.contains('[') || parsed.choice == Choice::Unticked);
    }
}
