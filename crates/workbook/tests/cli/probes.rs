//! Probes that misbehave. They share one cluster, and so one test.

use std::fs;

use host::shell_quote;

use crate::desk::{Desk, kubectl, run};

#[test]
fn each_kind_of_bad_probe_gets_its_finding_and_leaves_nothing_behind() {
    let desk = Desk::new();
    run(&mut desk.workbook(&["cluster", "up"])).ends(0, &[]);
    fs::write(desk.path("panics.rs"), r#"fn main() { panic!("out of cheese") }"#).unwrap();
    let mut rustc = desk.command("rustc", &["-o"]);
    run(rustc.args([desk.path("panics"), desk.path("panics.rs")])).ends(0, &[]);

    let watch = format!("{} get configmaps --watch", kubectl());
    let secrets = format!("{} get secrets; sleep 1000", kubectl());
    let cases: [(String, &[&str]); 9] = [
        (secrets, &["forbidden", "secrets"]),
        ("true".into(), &["probe-exited", "exited with status 0"]),
        ("no-such-program".into(), &["probe-exited", "status 127", "not found"]),
        (shell_quote(desk.path("panics")), &["probe-panicked", "panics.rs:1", "out of cheese"]),
        ("sleep 1000".into(), &["never-connected", "KUBECONFIG"]),
        ("yes".into(), &["output-flood"]),
        ("cat /dev/zero".into(), &["output-flood"]),
        (format!("trap '' HUP INT TERM; {watch}"), &["roster-wrong", "There was no Roster"]),
        ("sleep 1000 & setsid sleep 1000 & sleep 1".into(), &["probe-exited"]),
    ];
    std::thread::scope(|scope| {
        for (probe, words) in &cases {
            scope.spawn(|| {
                run(&mut desk.workbook(&["check", "1", "--probe", probe])).ends(1, words).code
            });
        }
    });

    let mut tattler =
        desk.workbook(&["check", "1", "--json", "--probe", "env; pwd; cat \"$KUBECONFIG\""]);
    let line = run(tattler.env("SOME_SECRET", "hush")).ends(1, &[]).json();
    let trace = fs::read_to_string(line["trace"].as_str().unwrap()).unwrap();
    assert!(trace.contains(r#"\"token\": \"[token]\""#) && trace.contains("PYTHONUNBUFFERED=1"));
    assert!(!trace.contains("SOME_SECRET"));

    finds_only_the_labs_cluster(&desk);
    may_send_events(&desk);

    run(&mut desk.workbook(&["cluster", "down"])).ends(0, &[]);
    desk.assert_nothing_is_left();
}

/// In a Pod whose user also has a kubeconfig. Both lead nowhere.
fn finds_only_the_labs_cluster(desk: &Desk) {
    host::files::write(&desk.path("home/.kube/config"), "the user's own").unwrap();
    host::files::write(&desk.path("home/.settings"), "kept for the probe").unwrap();
    let account = "/var/run/secrets/kubernetes.io/serviceaccount";
    let probe = format!(
        "unset KUBECONFIG; {} create configmap reached; cat ~/.settings {account}/token",
        kubectl()
    );
    let pod = format!(
        r#"mount -t tmpfs none /var/run && mkdir -p {account} && echo "the Pod's own" > {account}/token &&
        exec "$0" check 1 --probe "$1""#
    );
    let words = ["--map-root-user", "--mount", "sh", "-c", &pod, env!("CARGO_BIN_EXE_workbook")];
    let mut in_a_pod =
        desk.command(host::files::find_on_path("unshare").unwrap().to_str().unwrap(), &words);
    let tools = host::tools::Tools::from_env().unwrap();
    in_a_pod.arg(&probe).env("HOME", desk.path("home")).env("WORKBOOK_CACHE", tools.cache());
    run(&mut in_a_pod)
        .ends(1, &["configmap/reached created", "kept for the probe", "token: No such file"]);

    desk.script("bin/unshare", "echo not permitted >&2; exit 1");
    let path = format!("{}:{}", desk.path("bin").display(), std::env::var("PATH").unwrap());
    run(in_a_pod.env("PATH", path)).ends(2, &["automountServiceAccountToken", "not permitted"]);
}

fn may_send_events(desk: &Desk) {
    let event = r#"{"apiVersion":"v1","kind":"Event","metadata":{"name":"hello"},"involvedObject":{"kind":"Node"}}"#;
    let probe = format!("echo '{event}' | {} create --validate=false -n default -f -", kubectl());
    let ran = run(&mut desk.workbook(&["check", "1", "--probe", &probe]));
    assert!(!ran.ends(1, &["event/hello created"]).stdout.contains("forbidden"));
}

#[test]
fn a_capstone_that_does_nothing_gets_every_promise_and_no_points_in_json() {
    let ran = run(&mut Desk::new().workbook(&["check", "28", "--json", "--probe", "true"]));
    let line = ran.ends(1, &[]).json();
    let promises = line["promises"].as_array().unwrap();
    assert_eq!(promises.iter().map(|it| it["points"].as_u64().unwrap()).sum::<u64>(), 100);
    assert!(promises.iter().all(|it| it["kept"] == false && it["chapters"][0].is_u64()));
    assert_eq!(line["points"], 0);
}
