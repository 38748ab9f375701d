//! Tests `workbook check` with probes that misbehave. A probe is the learner's program. Each way to
//! misbehave must be reported with its own finding code, such as `probe-exited`.

use std::fs;

use host::shell_quote;

use crate::test_env::{TestEnv, WORKBOOK, kubectl, run};

pub struct BadProbe {
    /// A shell command, in which `$KUBECTL` and `$PANICS` stand for those programs.
    command: &'static str,
    pub code: &'static str,
    details: &'static [&'static str],
}

const fn bad(
    command: &'static str,
    code: &'static str,
    details: &'static [&'static str],
) -> BadProbe {
    BadProbe { command, code, details }
}

pub const BAD_PROBES: [BadProbe; 9] = [
    bad("$KUBECTL get secrets; sleep 1000", "forbidden", &["secrets"]),
    bad("true", "probe-exited", &["exited with status 0"]),
    bad("no-such-program", "probe-exited", &["status 127", "not found"]),
    bad("$PANICS", "probe-panicked", &["panics.rs:1", "out of cheese"]),
    bad("sleep 1000", "never-connected", &["KUBECONFIG"]),
    bad("yes", "output-flood", &[]),
    bad("cat /dev/zero", "output-flood", &[]),
    bad(
        "trap '' HUP INT TERM; $KUBECTL get configmaps --watch",
        "roster-wrong",
        &["There was no Roster"],
    ),
    bad("sleep 1000 & setsid sleep 1000 & sleep 1", "probe-exited", &[]),
];

#[test]
fn each_kind_of_bad_probe_gets_its_finding_and_leaves_nothing_behind() {
    let env = TestEnv::with_shared_cluster();
    fs::write(env.path("panics.rs"), r#"fn main() { panic!("out of cheese") }"#).unwrap();
    let mut rustc = env.command("rustc", &["-o"]);
    run(rustc.args([env.path("panics"), env.path("panics.rs")])).assert_exit(0, &[]);

    std::thread::scope(|scope| {
        for BadProbe { command, code, details } in BAD_PROBES {
            let command = command
                .replace("$KUBECTL", &kubectl())
                .replace("$PANICS", &shell_quote(env.path("panics")));
            let mut check = env.workbook(&["check", "1", "--probe", &command]);
            scope.spawn(move || {
                run(&mut check).assert_exit(1, &[code]).assert_exit(1, details);
            });
        }
    });

    let mut prints_its_environment =
        env.workbook(&["check", "1", "--json", "--probe", "env; pwd; cat \"$KUBECONFIG\""]);
    let line = run(prints_its_environment.env("SOME_SECRET", "hush")).assert_exit(1, &[]).json();
    let trace = fs::read_to_string(line["trace"].as_str().unwrap()).unwrap();
    assert!(trace.contains(r#"\"token\": \"[token]\""#) && trace.contains("PYTHONUNBUFFERED=1"));
    assert!(!trace.contains("SOME_SECRET"));
    env.assert_nothing_is_left();
}

/// The checker runs as if in a Pod, for a user who also has a kubeconfig. Both are fakes.
#[test]
fn a_probe_finds_only_the_labs_cluster() {
    let env = TestEnv::with_shared_cluster();
    host::files::write(&env.path("home/.kube/config"), "the user's own").unwrap();
    host::files::write(&env.path("home/.settings"), "kept for the probe").unwrap();
    let account = "/var/run/secrets/kubernetes.io/serviceaccount";
    let probe = format!(
        "unset KUBECONFIG; {} create configmap reached; cat ~/.settings {account}/token",
        kubectl()
    );
    let pod = format!(
        r#"mount -t tmpfs none /var/run && mkdir -p {account} && echo "the Pod's own" > {account}/token &&
        exec "$0" check 1 --probe "$1""#
    );
    let args = ["--map-root-user", "--mount", "sh", "-c", &pod, WORKBOOK];
    let mut in_a_pod =
        env.command(host::files::find_on_path("unshare").unwrap().to_str().unwrap(), &args);
    let tools = host::tools::Tools::from_env().unwrap();
    in_a_pod.arg(&probe).env("HOME", env.path("home")).env("WORKBOOK_CACHE", tools.cache());
    run(&mut in_a_pod).assert_exit(
        1,
        &["configmap/reached created", "kept for the probe", "token: No such file"],
    );

    env.script("bin/unshare", "echo not permitted >&2; exit 1");
    let path = format!("{}:{}", env.path("bin").display(), std::env::var("PATH").unwrap());
    run(in_a_pod.env("PATH", path))
        .assert_exit(2, &["automountServiceAccountToken", "not permitted"]);
}

#[test]
fn a_probe_may_send_events() {
    let env = TestEnv::with_shared_cluster();
    let event = r#"{"apiVersion":"v1","kind":"Event","metadata":{"name":"hello"},"involvedObject":{"kind":"Node"}}"#;
    let probe = format!("echo '{event}' | {} create --validate=false -n default -f -", kubectl());
    let outcome = run(&mut env.workbook(&["check", "1", "--probe", &probe]));
    assert!(!outcome.assert_exit(1, &["event/hello created"]).stdout.contains("forbidden"));
}

#[test]
fn a_capstone_that_does_nothing_gets_every_promise_and_no_points_in_json() {
    let outcome =
        run(&mut TestEnv::with_shared_cluster()
            .workbook(&["check", "28", "--json", "--probe", "true"]));
    let line = outcome.assert_exit(1, &[]).json();
    let promises = line["promises"].as_array().unwrap();
    assert_eq!(promises.iter().map(|it| it["points"].as_u64().unwrap()).sum::<u64>(), 100);
    assert!(promises.iter().all(|it| it["kept"] == false && it["chapters"][0].is_u64()));
    assert_eq!(line["points"], 0);
}
