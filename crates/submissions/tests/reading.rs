//! Tests reading a class's submissions from folders and archives, including damaged and oversized
//! ones. In the lists of files, contents that begin with `-> ` stand for a symbolic link.

use std::{
    fs,
    io::{Cursor, Write},
    os::unix::fs::symlink,
};

use submissions::{Attempt, Submission};
use zip::write::SimpleFileOptions;

const MAIN: &str = "exercises/01-a/src/main.rs";
const NOTES: &str = "exercises/01-a/notes.md";

type Files = Vec<(String, Vec<u8>)>;

fn files<const N: usize>(list: [(&str, &[u8]); N]) -> Files {
    list.map(|(path, bytes)| (path.to_owned(), bytes.to_vec())).into()
}

fn course(within: &str, code: &str) -> Files {
    let all = files([(MAIN, code.as_bytes()), (NOTES, "é\n".as_bytes())]);
    all.into_iter().map(|(path, bytes)| (format!("{within}{path}"), bytes)).collect()
}

fn zip(files: &Files) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, bytes) in files {
        match bytes.strip_prefix(b"-> ") {
            Some(target) => zip
                .add_symlink(path, str::from_utf8(target).unwrap(), SimpleFileOptions::default())
                .unwrap(),
            None => {
                let method = [zip::CompressionMethod::Deflated, zip::CompressionMethod::Stored]
                    [usize::from(bytes.is_empty())];
                zip.start_file(path, SimpleFileOptions::default().compression_method(method))
                    .unwrap();
                zip.write_all(bytes).unwrap();
            }
        }
    }
    zip.finish().unwrap().into_inner()
}

/// Writes the names unchecked, because the tar crate's own setters refuse unsafe paths.
fn tar_gz(files: &Files, declared_size: Option<u64>) -> Vec<u8> {
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
    for (path, bytes) in files {
        let (mut header, mut bytes) = (tar::Header::new_gnu(), &bytes[..]);
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        if let Some(target) = bytes.strip_prefix(b"-> ") {
            header.set_entry_type(tar::EntryType::Symlink);
            header.set_link_name_literal(target).unwrap();
            bytes = &[];
        }
        header.set_size(declared_size.unwrap_or(bytes.len() as u64));
        header.set_cksum();
        tar.append(&header, bytes).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

fn read(files: &Files, what: &str) -> anyhow::Result<Vec<Submission>> {
    let folder = tempfile::tempdir().unwrap();
    for (path, bytes) in files {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match bytes.strip_prefix(b"-> ") {
            Some(target) => symlink(str::from_utf8(target).unwrap(), path).unwrap(),
            None => fs::write(path, bytes).unwrap(),
        }
    }
    submissions::read(&folder.path().join(what), &["01-a", "02-b"]).map(|class| class.students)
}

fn summarise(class: Vec<Submission>) -> Vec<String> {
    let line = |it: Submission| {
        let describe = |attempt: &Attempt| {
            let code = attempt.work.get("01-a").map(|work| work.sources["src/main.rs"].clone());
            let extra_files =
                attempt.extra_files.iter().map(|it| format!("stray {}", it.path.join("/")));
            let all: Vec<String> =
                attempt.problem.iter().cloned().chain(code).chain(extra_files).collect();
            format!("{}{}", if attempt.late { "late " } else { "" }, all.join(", "))
        };
        format!(
            "{} {}: {}",
            it.id,
            it.name,
            it.attempts.iter().map(describe).collect::<Vec<_>>().join("; ")
        )
    };
    class.into_iter().map(line).collect()
}

#[test]
fn every_way_of_packing_gives_the_work_of_a_clean_submission() {
    let ignored = files([
        ("c/target/stage/crates", b"-> /elsewhere"),
        ("c/target/exercises/01-a/src/main.rs", b"built"),
        ("__MACOSX/c/exercises/01-a/src/._main.rs", b"\0"),
        ("c/.git/config", b""),
        ("c/env/bin/python3", b"-> /usr/bin/python3"),
        ("c/.workbook/backups/01-a/src/main.rs", b"old"),
        ("c/solutions/01-a/src/main.rs", b"ours"),
        ("c/exercises/01-a/.starter/src/main.rs", b"starter"),
        ("c/exercises/01-a/Cargo.toml", b"theirs"),
        ("c/exercises/01-a/build.rs", b"theirs"),
        ("c/exercises/01-a copy/src/main.rs", b"old"),
        ("c/exercises/01-a/src/main.rs~", b"old"),
        ("c/last-week.zip", &zip(&course("", "old"))),
        ("c/broken.zip", b"no"),
    ]);
    let messy = [course("c/", "a\nb\n"), ignored].concat();
    let windows = files([
        (&MAIN.replace('/', "\\"), b"\xef\xbb\xbfa\r\nb\r\n"),
        (&NOTES.replace('/', "\\"), b"\xff\xfe\xe9\0\r\0\n\0"),
    ]);
    let bare = files([("01-a/src/main.rs", b"a\nb\n"), ("01-a/Notes.md", b"\xe9\n")]);
    let archives = files([
        ("class/messy.ZIP", &zip(&messy)),
        ("class/tarred.tar.gz", &tar_gz(&messy, None)),
        ("class/windows.zip", &zip(&windows)),
        ("class/bare.zip", &zip(&bare)),
        ("class/twice.zip", &zip(&[course("x/", "a\nb\n"), course("y/", "a\nb\n")].concat())),
        ("class/wrapped/in.zip", &zip(&files([("again.tgz", &tar_gz(&messy, None))]))),
        ("class/rubric.toml", b""),
    ]);
    let cloned =
        messy.iter().map(|(path, bytes)| (format!("class/Zoe\u{308}/deep/{path}"), bytes.clone()));
    let all = [course("class/clean/", "a\nb\n"), archives, cloned.collect()].concat();

    for what in ["class", ""] {
        let class = read(&all, what).unwrap();
        let ids: Vec<&str> = class.iter().map(|it| it.id.as_str()).collect();
        assert_eq!(ids, ["Zoë", "bare", "clean", "messy", "tarred", "twice", "windows", "wrapped"]);
        let work = |it: &Submission| {
            let work = it.attempts[0].work.iter();
            work.map(|(name, it)| (name.clone(), it.sources.clone(), it.notes.clone()))
                .collect::<Vec<_>>()
        };
        class.iter().for_each(|it| assert_eq!(work(it), work(&class[2]), "{}", it.id));
    }
}

#[test]
fn in_a_canvas_download_the_latest_attempt_comes_first() {
    let download = files([
        ("one_7_99_w.zip", &zip(&course("", "first"))),
        ("one_LATE_7_100_w.tar-1.gz", &tar_gz(&course("", "second"), None)),
        ("one_LATE_7_101_apology.pdf", b""),
        ("two_8_102_w.zip", &zip(&course("", "only"))),
        ("three_9_text.html", b""),
    ]);
    let expected = [
        "7 one: late stray apology.pdf; late second; first",
        "8 two: only",
        "9 three: stray three_9_text.html",
    ];
    let zipped = files([("in/submissions.zip", &zip(&download))]);
    for (all, what) in
        [(&download, ""), (&zipped, "in/submissions.zip"), (&zipped, "in"), (&zipped, "")]
    {
        assert_eq!(summarise(read(all, what).unwrap()), expected, "{what}");
    }
}

#[test]
fn a_moodle_download_has_three_shapes() {
    let archives = files([
        ("É One_1_assignsubmission_file/w.zip", &zip(&course("", "1"))),
        ("É One_1_assignsubmission_onlinetext/onlinetext.html", b""),
        ("Two_2_assignsubmission_file_w.zip", &zip(&course("", "2"))),
    ]);
    let download = zip(&[archives, course("Three_3_assignsubmission_file_/", "3")].concat());
    let class = read(&files([("all.zip", &download)]), "all.zip").unwrap();
    assert_eq!(summarise(class), ["1 É One: 1, stray onlinetext.html", "2 Two: 2", "3 Three: 3"]);
}

#[test]
fn a_course_by_itself_is_one_student_and_names_that_look_alike_are_not_merged() {
    let one = files([("one.zip", &zip(&course("course/", "1")))]);
    assert_eq!(summarise(read(&one, "one.zip").unwrap()), ["one one: 1"]);
    assert_eq!(summarise(read(&course("one/deep/", "1"), "").unwrap()), ["one one: 1"]);
    let alike = [course("a_2026_10_x/", "1"), course("b_2026_10_x/", "2")].concat();
    assert_eq!(read(&alike, "").unwrap().len(), 2);
    for (all, what, words) in
        [(&one, "none", "No such file"), (&files([("a.txt", b"")]), "", "holds no submissions")]
    {
        assert!(read(all, what).unwrap_err().to_string().contains(words));
    }
}

#[test]
fn nobody_is_lost_among_the_instructors_own_files() {
    let class =
        [course("ada/", "1"), files([("ben.zip", &zip(&course("", "2"))), ("eve/", b"")])].concat();
    let beside = files([("all.zip", &zip(&class)), ("rubric.toml", b""), ("export.csv", b"")]);
    assert_eq!(read(&beside, "").unwrap().len(), 3);
    let unpacked =
        [course("all/ada/", "1"), course("all/ben/", "2"), files([("rubric.toml", b"")])];
    assert_eq!(summarise(read(&unpacked.concat(), "").unwrap()), ["ada ada: 1", "ben ben: 2"]);

    let extra_file = [course("ada/", "1"), course("", "2")].concat();
    assert!(read(&extra_file, "").unwrap_err().to_string().contains("`exercises` of its own"));
    let work = zip(&course("", "1"));
    assert_eq!(
        read(&files([("lab_1_2001_ada.zip", &work), ("lab_1_2002_ben.zip", &work)]), "")
            .unwrap()
            .len(),
        2
    );
}

#[test]
fn each_limit_refuses_only_the_upload_that_breaks_it() {
    let with = |path: &str, bytes: &[u8]| [course("", "a"), files([(path, bytes)])].concat();
    let nested = (0..3).fold(zip(&course("", "a")), |inner, _| zip(&files([("in.zip", &inner)])));
    let numbered = |count, path: &str, bytes: &[u8]| -> Files {
        (0..count).map(|number| (format!("{path}{number}.rs"), bytes.to_vec())).collect()
    };
    let whole = zip(&course("", "a"));
    let mut long_name = tar::Builder::new(Vec::new());
    long_name.append_data(&mut tar::Header::new_gnu(), "n".repeat(1 << 20), &[][..]).unwrap();
    let cases = [
        ("a.zip", zip(&with("../out", b"")), "path that leads outside"),
        ("b.zip", zip(&with("C:\\out", b"")), "path that leads outside"),
        ("c.tgz", tar_gz(&with("/out", b""), None), "path that leads outside"),
        ("d.zip", zip(&with("exercises/02-b", b"-> ../../out")), "is a link"),
        ("e.tgz", tar_gz(&with("exercises/02-b/src", b"-> /out"), None), "is a link"),
        (
            "f/exercises/01-a/src/main.rs",
            b"-> ../../../../good/exercises/01-a/src/main.rs".into(),
            "is a link",
        ),
        ("g.zip", zip(&with("exercises/01-a/src/big.rs", &[b' '; 2 << 20])), "larger than 1 MB"),
        ("h.tgz", tar_gz(&files([("bomb", b"")]), Some(5 << 30)), "unpacks to more than 4096 MB"),
        ("i.zip", zip(&numbered(100_001, "", b"")), "more than 100000 files"),
        ("j.zip", nested, "inside too many"),
        ("k.zip", zip(&with(&("d/".repeat(41) + "f"), b"")), "40 folders deep"),
        ("l.zip", zip(&numbered(201, "exercises/01-a/src/", b"")), "more than 200 source files"),
        ("m.zip", zip(&numbered(18, "exercises/01-a/src/", &[b' '; 1 << 20])), "past 16 MB"),
        ("n.zip", whole[..whole.len() / 2].into(), "damaged zip"),
        ("o.rar", Vec::new(), "not a zip"),
        (
            "p.zip",
            zip(&[course("x/", "a"), course("y/", "b")].concat()),
            "p.zip/x and p.zip/y, which differ in 01-a",
        ),
        ("r.tar", long_name.into_inner().unwrap(), "header is too long"),
    ];
    let uploads = cases.iter().map(|(name, bytes, _)| (name.to_string(), bytes.clone()));
    let all = [uploads.collect(), course("good/", "fine")].concat();
    for class in [read(&all, ""), read(&files([("all.zip", &zip(&all))]), "all.zip")] {
        let mut lines = summarise(class.unwrap());
        assert_eq!(lines.remove(7), "good good: fine");
        assert_eq!(lines.len(), cases.len());
        for (line, (_, _, words)) in lines.iter().zip(&cases) {
            assert!(line.contains(words), "{line}");
        }
    }
}
