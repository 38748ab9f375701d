//! Tests `workbook init`, the release archive, and downloading tools on a machine with no
//! micromamba. `make test-install` tests a whole installation.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use host::tools::{ETCD, KUBERNETES_SERVER, Source};

use crate::test_env::{TestEnv, WORKBOOK, root, run, tool_folder};

#[test]
fn init_writes_every_file_of_the_repository() {
    let env = TestEnv::new();
    run(env.workbook(&["init", "a course"]).current_dir(env.path("")))
        .assert_exit(0, &["cd 'a course'"]);
    let course = env.path("a course");

    // A course that `init` made is not a git repository. There the list is that of its own files.
    let paths: Vec<String> = if root().join(".git").exists() {
        let tracked = run(&mut env.command("git", &["ls-files"]));
        tracked.assert_exit(0, &["Makefile"]).stdout.lines().map(str::to_owned).collect()
    } else {
        editions::FileTree::with_original_exercises(&root()).unwrap().0.into_keys().collect()
    };
    for path in &paths {
        let mode =
            |file: std::path::PathBuf| file.metadata().expect(path).permissions().mode() & 0o100;
        assert_eq!(mode(course.join(path)), mode(root().join(path)), "{path}");
    }
    let in_course = |program, args: &[&str]| run(env.command(program, args).current_dir(&course));
    in_course("cargo", &["metadata", "--offline", "--locked", "--no-deps"])
        .assert_exit(0, &["exercise-28"]);
    in_course("make", &["-n", "check-exercise", "1"]).assert_exit(0, &["workbook check 1"]);
    let none = format!("0 of {}", drills::exercises::ALL.len());
    in_course(WORKBOOK, &["progress"]).assert_exit(0, &["28 untouched", &none]);
}

#[test]
fn init_never_overwrites() {
    let env = TestEnv::new();
    let course = env.path("course");
    let init = || run(env.workbook(&["init"]).arg(&course));
    fs::create_dir(&course).unwrap();
    fs::write(course.join("Makefile"), "mine").unwrap();
    symlink(env.path("elsewhere"), course.join("README.md")).unwrap();
    init().assert_exit(2, &["Makefile, README.md", "Nothing was written"]);
    assert_eq!(fs::read_dir(&course).unwrap().count(), 2);

    fs::remove_file(course.join("Makefile")).unwrap();
    fs::remove_file(course.join("README.md")).unwrap();
    init().assert_exit(0, &[]);
    let main = course.join("exercises/01-list-then-watch/src/main.rs");
    fs::write(&main, "mine").unwrap();
    fs::remove_file(course.join("Makefile")).unwrap();
    init().assert_exit(0, &["Files added: 1.", "this release's: 1."]);
    assert_eq!(fs::read_to_string(main).unwrap(), "mine");
    assert!(course.join("Makefile").exists() && !env.path("elsewhere").exists());
}

#[test]
fn the_archive_holds_the_book_and_a_binary_that_makes_the_course() {
    let env = TestEnv::new();
    env.script("book/index.html", "");
    for file in ["LICENSE", "docs"] {
        symlink(root().join(file), env.path(file)).unwrap();
    }
    let sh = |script: &str| {
        let mut command = env.command("sh", &["-ec", script, WORKBOOK]);
        run(command.arg(root()).current_dir(env.path("")))
    };
    sh(r#""$1/scripts/pack.sh" "$0" out release"#).assert_exit(0, &["out/release.tar.gz"]);
    sh("cd out; sha256sum --check release.tar.gz.sha256").assert_exit(0, &["release.tar.gz: OK"]);
    sh("tar xzf out/release.tar.gz; cd release; ls book; ./workbook init new; ls new")
        .assert_exit(0, &["index.html", "exercises"]);
}

#[test]
fn without_micromamba_the_fetcher_is_built_and_given_the_mirror_and_the_pinned_hash() {
    let env = TestEnv::new();
    let [etcd, server] =
        [ETCD, KUBERNETES_SERVER].map(|package| host::shell_quote(tool_folder(&package)));
    let fetcher =
        format!(r#"echo "$@" >> "$0.log"; mkdir -p "$1/bin"; cp {etcd}/* {server}/* "$1/bin""#);
    let fetcher = env.script("target/fetch/debug/fetch", &fetcher);
    let check = || {
        let mut command = env.workbook(&["check", "1", "--probe", "true"]);
        command
            .env("PATH", format!("{}:{}", env.path("bin").display(), env.path("system").display()));
        command
            .env("CARGO_TARGET_DIR", env.path("target"))
            .env("WORKBOOK_CACHE", env.path("cache"));
        run(command.env("WORKBOOK_MIRROR", "http://127.0.0.1/mirror"))
    };
    for program in ["cp", "grep", "mkdir", "rm", "sh"] {
        env.script(&format!("system/{program}"), &format!(r#"exec /bin/{program} "$@""#));
    }
    check().assert_exit(2, &["make doctor"]);
    env.script("bin/cargo", "echo no linker >&2; exit 101");
    check().assert_exit(2, &["no linker", "install micromamba"]);
    env.script("bin/cargo", "test -f src/unpack.rs");
    check().assert_exit(1, &["Building the fetcher", "probe-exited"]);
    let asked = fs::read_to_string(fetcher.with_extension("log")).unwrap();
    let Source::Conda { sha256, .. } = ETCD.source else { panic!("etcd is not pinned") };
    let etcd = "bin/etcd http://127.0.0.1/mirror etcd 3.4.16 etcd-3.4.16-ha8f183a_0.tar.bz2";
    assert!(asked.contains(&format!("{etcd} {sha256}\n")), "{asked}");

    // A cache that is copied to a machine with no network is all that it needs.
    env.script("bin/cargo", "exit 1");
    assert!(!check().assert_exit(1, &["probe-exited"]).stderr.contains("fetcher"));
}
