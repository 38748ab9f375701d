//! A machine that is not as it should be.

use std::{fs, os::unix::fs::symlink};

use host::tools::{ETCD, KUBERNETES_SERVER, MDBOOK};

use crate::desk::{Desk, Ran, fetched, run};

/// A check with the desk's own cache, and the desk's `bin` as the only home of micromamba.
fn check(desk: &Desk) -> Ran {
    let path = format!("{}:/usr/bin:/bin", desk.path("bin").display());
    let mut command = desk.workbook(&["check", "1", "--probe", "true"]);
    run(command.env("WORKBOOK_CACHE", desk.path("cache")).env("PATH", path))
}

#[test]
fn a_download_that_fails_or_is_cut_short_keeps_nothing_and_the_next_works() {
    let desk = Desk::new();
    let prefix = r#"while [ "$1" != --prefix ]; do shift; done; mkdir -p "$2/bin""#;
    for (micromamba, words) in [
        ("echo 'Could not resolve host' >&2; exit 1".into(), "Could not resolve host"),
        (format!(r#"{prefix}; echo half > "$2/bin/etcd"; kill -s KILL $$"#), "cannot fetch etcd"),
        (prefix.into(), "has no etcd"),
    ] {
        desk.script("bin/micromamba", &micromamba);
        check(&desk).ends(2, &[words, "run this again"]);
        let kept: Vec<_> =
            fs::read_dir(desk.path("cache")).unwrap().flatten().map(|it| it.file_name()).collect();
        assert_eq!(kept, ["lock"]);
    }

    let [etcd, server] =
        [ETCD, KUBERNETES_SERVER].map(|package| host::shell_quote(fetched(&package)));
    desk.script("bin/micromamba", &format!(r#"{prefix}; cp {etcd}/* {server}/* "$2/bin""#));
    check(&desk).ends(1, &["Fetching etcd", "probe-exited"]);
    // From here on the network is not needed.
    desk.script("bin/micromamba", "exit 1");
    check(&desk).ends(1, &["probe-exited"]);
}

#[test]
fn a_server_that_will_not_start_shows_its_last_lines() {
    let desk = Desk::new();
    for program in KUBERNETES_SERVER.programs {
        desk.script(
            &format!("cache/kubernetes-server-{}/{program}", KUBERNETES_SERVER.version),
            "echo no room; exit 3",
        );
    }
    symlink(fetched(&ETCD), desk.path(&format!("cache/etcd-{}", ETCD.version))).unwrap();
    check(&desk).ends(2, &["kube-apiserver would not start", "no room", "rm -r"]);
    desk.assert_nothing_is_left();
}

#[test]
fn two_checks_at_once_both_pass_with_a_proxy_in_the_environment() {
    let desk = Desk::new();
    fetched(&ETCD);
    fetched(&KUBERNETES_SERVER);
    // Nothing answers here, so a request that obeyed the variable would fail its check.
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", proxy.local_addr().unwrap());
    std::thread::scope(|scope| {
        for variable in ["HTTPS_PROXY", "https_proxy"] {
            let mut command = desk.workbook(&["check", "1", "--solution"]);
            command.env(variable, &url);
            scope.spawn(move || run(&mut command).ends(0, &["PASS"]).code);
        }
    });
    assert_eq!(fs::read_dir(desk.path("state/traces")).unwrap().count(), 2);
    desk.assert_nothing_is_left();
}

#[test]
fn a_kubectl_that_cannot_be_fetched_fails_neither_a_cluster_nor_fetch() {
    let desk = Desk::new();
    desk.script("bin/micromamba", "echo nothing provides it >&2; exit 1");
    fs::create_dir(desk.path("cache")).unwrap();
    for folder in [ETCD, KUBERNETES_SERVER, MDBOOK].each_ref().map(fetched) {
        symlink(&folder, desk.path("cache").join(folder.file_name().unwrap())).unwrap();
    }
    for tool in ["grep", "mkfifo", "rm"] {
        symlink(host::files::find_on_path(tool).unwrap(), desk.path("bin").join(tool)).unwrap();
    }
    let both = |words: &str| {
        for command in [&["fetch"][..], &["cluster", "up"]] {
            let mut command = desk.workbook(command);
            command.env("WORKBOOK_CACHE", desk.path("cache")).env("PATH", desk.path("bin"));
            let ran = run(command.env("HTTPS_PROXY", "http://127.0.0.1:1"));
            ran.ends(0, &[words]);
            assert!(!ran.stdout.contains("export PATH") && !ran.stdout.contains(" #"), "{ran:?}");
        }
    };
    both("no kubectl on the PATH");
    desk.script("bin/kubectl", "exit 1");
    both("Yours will do");
}

#[test]
fn a_probe_may_open_more_files_than_a_mac_allows_at_first() {
    let check = r#"ulimit -Sn 256; exec "$0" check 1 --probe 'echo "may open $(ulimit -n)"'"#;
    let desk = Desk::new();
    let ran = run(&mut desk.command("sh", &["-c", check, env!("CARGO_BIN_EXE_workbook")]));
    let most =
        ran.ends(1, &[]).stdout.split("│ may open ").last().unwrap().split_whitespace().next();
    assert!(most.unwrap().parse::<u64>().unwrap() >= 1024, "{ran:?}");
}
