//! `init`, the archive, and fetching with no micromamba. `make test-install` goes all the way.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use host::tools::{ETCD, KUBERNETES_SERVER};

use crate::desk::{Desk, fetched, root, run};

#[test]
fn init_writes_every_file_of_the_repository() {
    let desk = Desk::new();
    run(desk.workbook(&["init", "a course"]).current_dir(desk.path("")))
        .ends(0, &["cd 'a course'"]);
    let course = desk.path("a course");

    // A course that `init` made has no git, and can be compared only with itself.
    let tracked = run(&mut desk.command("git", &["ls-files"])).stdout;
    for path in tracked.lines().chain(["Makefile", "exercises/28-capstone/src/main.rs"]) {
        let mode =
            |file: std::path::PathBuf| file.metadata().expect(path).permissions().mode() & 0o100;
        assert_eq!(mode(course.join(path)), mode(root().join(path)), "{path}");
    }
    let within = |program, words: &[&str]| run(desk.command(program, words).current_dir(&course));
    within("cargo", &["metadata", "--offline", "--locked", "--no-deps"]).ends(0, &["exercise-28"]);
    within("make", &["-n", "check-exercise", "1"]).ends(0, &["workbook check 1"]);
    let workbook = env!("CARGO_BIN_EXE_workbook");
    let none = format!("0 of {}", drills::exercises::ALL.len());
    within(workbook, &["progress"]).ends(0, &["28 untouched", &none]);
}

#[test]
fn init_never_overwrites() {
    let desk = Desk::new();
    let course = desk.path("course");
    let init = || run(desk.workbook(&["init"]).arg(&course));
    fs::create_dir(&course).unwrap();
    fs::write(course.join("Makefile"), "mine").unwrap();
    symlink(desk.path("elsewhere"), course.join("README.md")).unwrap();
    init().ends(2, &["Makefile, README.md", "Nothing was written"]);
    assert_eq!(fs::read_dir(&course).unwrap().count(), 2);

    fs::remove_file(course.join("Makefile")).unwrap();
    fs::remove_file(course.join("README.md")).unwrap();
    init().ends(0, &[]);
    let main = course.join("exercises/01-list-then-watch/src/main.rs");
    fs::write(&main, "mine").unwrap();
    fs::remove_file(course.join("Makefile")).unwrap();
    init().ends(0, &["Files added: 1.", "this release's: 1."]);
    assert_eq!(fs::read_to_string(main).unwrap(), "mine");
    assert!(course.join("Makefile").exists() && !desk.path("elsewhere").exists());
}

#[test]
fn the_archive_holds_the_book_and_a_binary_that_makes_the_course() {
    let desk = Desk::new();
    desk.script("book/index.html", "");
    for file in ["LICENSE", "docs"] {
        symlink(root().join(file), desk.path(file)).unwrap();
    }
    let sh = |script: &str| {
        let mut command = desk.command("sh", &["-ec", script, env!("CARGO_BIN_EXE_workbook")]);
        run(command.arg(root()).current_dir(desk.path("")))
    };
    sh(r#""$1/scripts/dist.sh" "$0" out"#).ends(0, &["out/cache-and-effect-", ".tar.gz"]);
    sh("tar xzf out/*.tar.gz; cd cache-and-effect-*; ls book; ./workbook init new; ls new")
        .ends(0, &["index.html", "exercises"]);
}

#[test]
fn without_micromamba_the_fetcher_is_built_and_given_the_mirror_and_the_pinned_hash() {
    let desk = Desk::new();
    let [etcd, server] =
        [ETCD, KUBERNETES_SERVER].map(|package| host::shell_quote(fetched(&package)));
    let fetcher =
        format!(r#"echo "$@" >> "$0.log"; mkdir -p "$2/bin"; cp {etcd}/* {server}/* "$2/bin""#);
    let fetcher = desk.script("target/fetch/debug/fetch", &fetcher);
    let check = || {
        let mut command = desk.workbook(&["check", "1", "--probe", "true"]);
        command.env(
            "PATH",
            format!("{}:{}", desk.path("bin").display(), desk.path("system").display()),
        );
        command
            .env("CARGO_TARGET_DIR", desk.path("target"))
            .env("WORKBOOK_CACHE", desk.path("cache"));
        run(command.env("WORKBOOK_MIRROR", "http://127.0.0.1/mirror"))
    };
    for program in ["cp", "grep", "mkdir", "rm", "sh"] {
        desk.script(&format!("system/{program}"), &format!(r#"exec /bin/{program} "$@""#));
    }
    check().ends(2, &["make doctor"]);
    desk.script("bin/cargo", "echo no linker >&2; exit 101");
    check().ends(2, &["no linker", "install micromamba"]);
    desk.script("bin/cargo", "test -f src/unpack.rs");
    check().ends(1, &["Building the fetcher", "probe-exited"]);
    let asked = fs::read_to_string(fetcher.with_extension("log")).unwrap();
    assert!(asked.starts_with("http://127.0.0.1/mirror "), "{asked}");
    assert!(asked.contains(&format!("etcd-3.4.16-ha8f183a_0.tar.bz2 {}", ETCD.pin.sha256)));

    // A cache that is copied to a machine with no network is all that it needs.
    desk.script("bin/cargo", "exit 1");
    assert!(!check().ends(1, &["probe-exited"]).stderr.contains("fetcher"));
}
