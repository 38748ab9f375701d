//! Tests `workbook doctor`, which diagnoses a user's machine. Shell scripts play the installed
//! tools.

use std::fs;

use host::tools::ETCD;

use crate::{
    small_course::SmallCourse,
    test_env::{TestEnv, run},
};

#[test]
fn each_problem_comes_with_its_fix() {
    let env = TestEnv::new();
    let course = SmallCourse::new(&env, 8);
    let doctor = |cache: &str| {
        let path = format!("{}:{}", env.path("bin").display(), env.path("rm").display());
        run(course.workbook(&["doctor"]).env("PATH", path).env("WORKBOOK_CACHE", env.path(cache)))
    };
    env.script("rm/rm", r#"exec /bin/rm "$@""#);
    doctor("cache")
        .assert_exit(2, &["rustup.rs", "build-essential", "no `docker`", "Fix each problem"]);

    for program in ["cargo", "cc", "make"] {
        env.script(&format!("bin/{program}"), "");
    }
    env.script("bin/docker", "echo permission denied >&2; exit 1");
    env.script("bin/rustc", "echo rustc 1.80.1 '(a b)'");
    doctor("cache").assert_exit(2, &["1.80.1 is older", "rustup update"]);
    env.script("bin/rustc", "echo rustc 1.100.0-nightly '(a b)'");
    doctor("cache")
        .assert_exit(0, &["usermod", "Not in the cache: etcd", "leftovers None", "Ready"]);
    assert!(!env.path("cache").exists());

    doctor("bin/make/cache").assert_exit(2, &["cannot be written", "WORKBOOK_CACHE"]);
    env.script(&format!("damaged/etcd-{}/etcd", ETCD.version), "exit 126");
    doctor("damaged").assert_exit(2, &["etcd does not run", "rm -r"]);

    fs::create_dir(env.path("tmp/workbook-0123456789abcdef")).unwrap();
    fs::create_dir_all(env.path("state/kind")).unwrap();
    let record = include_str!("../fixtures/kind-cluster-1.json");
    fs::write(env.path("state/kind/cluster.json"), record).unwrap();
    doctor("cache")
        .assert_exit(0, &["kept kind cluster", "make cluster-down", "folders of the workbook: 1"]);

    fs::remove_file(course.file("src/main.rs")).unwrap();
    doctor("cache").assert_exit(2, &["src/main.rs is missing", "make reset 1"]);
}
