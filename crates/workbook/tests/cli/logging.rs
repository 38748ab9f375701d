//! Tests that `RUST_LOG` shows what `workbook check` is waiting for, and changes nothing else. The
//! probe is the program that is checked.

use crate::test_env::{TestEnv, kubectl, run};

#[test]
fn rust_log_shows_the_waits_and_no_token_and_does_not_reach_the_probe() {
    let env = TestEnv::with_shared_cluster();
    // All on one stream, because the lines of two are recorded in no fixed order.
    let probe = format!(
        r#"exec 2>&1; {} get configmaps; cat "$KUBECONFIG"; echo "[$RUST_LOG]""#,
        kubectl()
    );
    let check = || env.workbook(&["check", "1", "--json", "--probe", &probe]);
    let quiet = run(check().env_remove("RUST_LOG"));
    let logged = run(check().env("RUST_LOG", "trace"));

    let (log, rest): (Vec<_>, Vec<_>) = logged.stderr.lines().partition(|it| it.contains(" lab::"));
    assert_eq!(rest, Vec::from_iter(quiet.stderr.lines()));
    for words in ["persistent embedded cluster", "started probe", "waiting up to", "exited with"] {
        assert!(log.iter().any(|line| line.contains(words)), "{log:#?}");
    }
    let is_a_token = |digits: &str| digits.len() >= 48;
    assert!(!logged.stderr.split(|it: char| !it.is_ascii_hexdigit()).any(is_a_token));
    for outcome in [quiet, logged] {
        let finding = &outcome.assert_exit(1, &[]).json()["findings"][0];
        assert_eq!(finding["code"], "probe-exited");
        // The probe's last line shows that it did not inherit the variable.
        assert_eq!(finding["output"].as_array().unwrap().last().unwrap(), "[]");
    }
}
