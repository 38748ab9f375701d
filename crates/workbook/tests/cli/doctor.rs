//! `doctor`, on machines that are made of scripts.

use std::fs;

use host::tools::ETCD;

use crate::{
    desk::{Desk, run},
    small_course::SmallCourse,
};

#[test]
fn each_problem_comes_with_its_cure() {
    let desk = Desk::new();
    let course = SmallCourse::new(&desk, 8);
    let doctor = |cache: &str| {
        let path = format!("{}:{}", desk.path("bin").display(), desk.path("rm").display());
        run(course.workbook(&["doctor"]).env("PATH", path).env("WORKBOOK_CACHE", desk.path(cache)))
    };
    desk.script("rm/rm", r#"exec /bin/rm "$@""#);
    doctor("cache").ends(2, &["rustup.rs", "build-essential", "no `docker`", "Mend each problem"]);

    for program in ["cargo", "cc", "make"] {
        desk.script(&format!("bin/{program}"), "");
    }
    desk.script("bin/docker", "echo permission denied >&2; exit 1");
    desk.script("bin/rustc", "echo rustc 1.80.1 '(a b)'");
    doctor("cache").ends(2, &["1.80.1 is older", "rustup update"]);
    desk.script("bin/rustc", "echo rustc 1.100.0-nightly '(a b)'");
    doctor("cache").ends(0, &["usermod", "Not in the cache: etcd", "leftovers None", "Ready"]);
    assert!(!desk.path("cache").exists());

    doctor("bin/make/cache").ends(2, &["cannot be written", "WORKBOOK_CACHE"]);
    desk.script(&format!("spoilt/etcd-{}/etcd", ETCD.version), "exit 126");
    doctor("spoilt").ends(2, &["etcd does not run", "rm -r"]);

    fs::create_dir(desk.path("tmp/workbook-0123456789abcdef")).unwrap();
    fs::create_dir_all(desk.path("state/kind")).unwrap();
    let record = include_str!("../fixtures/kind-cluster-1.json");
    fs::write(desk.path("state/kind/cluster.json"), record).unwrap();
    doctor("cache")
        .ends(0, &["kept kind cluster", "make cluster-down", "folders of the workbook: 1"]);

    fs::remove_file(course.file("src/main.rs")).unwrap();
    doctor("cache").ends(2, &["src/main.rs is missing", "make reset 1"]);
}
