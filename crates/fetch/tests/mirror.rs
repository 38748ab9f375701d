//! Runs the `fetch` binary, which downloads and unpacks a package, against a fake mirror on
//! loopback.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Cursor, Write},
    net::TcpListener,
    process::Command,
};

use ring::digest::{Algorithm, SHA256, SHA512, digest};
use serde_json::json;

fn tar_of(text: &str) -> Vec<u8> {
    let (mut builder, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_size(text.len() as u64);
    header.set_mode(0o755);
    for path in ["bin/tool", "bin/unwanted"] {
        builder.append_data(&mut header, path, text.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

fn old_package(text: &str) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(&tar_of(text)).unwrap();
    encoder.finish().unwrap()
}

fn new_package(stem: &str, text: &str) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file(format!("pkg-{stem}.tar.zst"), zip::write::SimpleFileOptions::default())
        .unwrap();
    zip.write_all(&zstd::encode_all(&*tar_of(text), 1).unwrap()).unwrap();
    zip.finish().unwrap().into_inner()
}

fn release(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(&tar_of(text)).unwrap();
    encoder.finish().unwrap()
}

fn checksum(algorithm: &'static Algorithm, bytes: &[u8]) -> String {
    digest(algorithm, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn hash(bytes: &[u8]) -> String {
    checksum(&SHA256, bytes)
}

/// Serves `files` by their last path segment. Words in a name choose how the server misbehaves:
///
/// - `short`: it ignores ranges, and leaves out the last byte.
/// - `flaky`: it breaks each connection after 40 bytes.
/// - `stuck`: it accepts ranges, but never sends a byte past the 40th.
/// - `moved`: it redirects to the name without that word.
fn mirror(files: &[(&str, &[u8])]) -> String {
    let files: HashMap<String, Vec<u8>> =
        files.iter().map(|(name, bytes)| (name.to_string(), bytes.to_vec())).collect();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/channel", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let lines = BufReader::new(&socket).lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let name = head[0].split(' ').nth(1).unwrap().rsplit('/').next().unwrap();
            let range = head.iter().find_map(|it| it.strip_prefix("range: bytes="));
            let from = range.map(|it| it.trim_end_matches('-').parse::<usize>().unwrap());
            let (status, body) = match (files.get(name), from) {
                _ if name.contains("moved") => (302, &[][..]),
                (None, _) => (404, &[][..]),
                (Some(body), Some(from)) if !name.contains("short") => (206, &body[from..]),
                (Some(body), _) => (200, &body[..]),
            };
            let sent = match name {
                _ if name.contains("short") => body.len() - 1,
                _ if name.contains("stuck") && from.is_some() => 0,
                _ if name.contains("flaky") || name.contains("stuck") => body.len().min(40),
                _ => body.len(),
            };
            let (length, location) = (body.len(), name.replace("moved", ""));
            let head = format!(
                "HTTP/1.1 {status} .\r\nconnection: close\r\nlocation: {location}\r\n\
                 content-length: {length}\r\n\r\n"
            );
            // The client hangs up on a reply that it has no use for.
            let _ = socket.write_all(&[head.as_bytes(), &body[..sent]].concat());
        }
    });
    url
}

/// The text of the program that was unpacked and the last line of output, or the error message.
fn fetch_and_follow(mirror: &str, args: &[&str]) -> Result<(String, String), String> {
    let prefix = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_fetch"));
    command.env_clear().arg(prefix.path()).args(["bin/tool", mirror]).args(args);
    let output = command.output().unwrap();
    let tool = std::fs::read_to_string(prefix.path().join("bin/tool"));
    assert_eq!(output.status.success(), tool.is_ok(), "{output:?}");
    assert!(!prefix.path().join("bin/unwanted").exists());
    match tool {
        Ok(tool) => Ok((tool, output.stdout.lines().last().unwrap().unwrap())),
        Err(_) => Err(String::from_utf8(output.stderr).unwrap()),
    }
}

fn fetch(mirror: &str, args: &[&str]) -> Result<String, String> {
    fetch_and_follow(mirror, args).map(|(tool, _)| tool)
}

#[test]
fn a_release_comes_from_its_makers_or_from_the_mirror_and_its_sha512_is_checked() {
    let (right, wrong) = (release("right"), release("wrong"));
    let (makers, empty) = (mirror(&[("tool.tar.gz", &right)]), mirror(&[]));
    let (url, sha512) = (format!("{makers}/movedtool.tar.gz"), checksum(&SHA512, &right));
    assert_eq!(fetch(&empty, &["tool", "1", &url, &sha512]).unwrap(), "right");
    assert_eq!(fetch(&makers, &["tool", "1", "v1/tool.tar.gz", &sha512]).unwrap(), "right");
    let error = fetch(&empty, &["tool", "1", &url, &checksum(&SHA512, &wrong)]).unwrap_err();
    assert!(error.contains(&format!("has the checksum {sha512}, and should have")), "{error}");
}

#[test]
fn a_broken_download_resumes_for_as_long_as_it_advances() {
    let package = release("whole");
    let mirror = mirror(&[("flaky.tar.gz", &package), ("stuck.tar.gz", &package)]);
    let fetch = |file| fetch_and_follow(&mirror, &["tool", "1", file, &hash(&package)]);
    let length = package.len();
    assert!(length > 2 * 40);
    assert_eq!(fetch("flaky.tar.gz"), Ok(("whole".into(), format!("progress {length} {length}"))));
    assert!(fetch("stuck.tar.gz").unwrap_err().contains("cut short"));
}

#[test]
fn a_pinned_package_of_either_kind_is_unpacked() {
    let (old, new) = (old_package("old"), new_package("tool-1-0", "new"));
    let mirror = mirror(&[("tool-1-0.tar.bz2", &old), ("tool-1-0.conda", &new)]);
    assert_eq!(fetch(&mirror, &["tool", "1", "tool-1-0.tar.bz2", &hash(&old)]).unwrap(), "old");
    assert_eq!(fetch(&mirror, &["tool", "1", "tool-1-0.conda", &hash(&new)]).unwrap(), "new");
}

#[test]
fn a_package_that_is_changed_cut_short_or_missing_is_not_unpacked() {
    let (right, wrong) = (old_package("right"), old_package("wrong"));
    let mirror = mirror(&[("changed.tar.bz2", &wrong), ("short.tar.bz2", &right)]);
    for (file, expected) in
        [("changed.tar.bz2", "should have"), ("short.tar.bz2", "cut short"), ("no.conda", "404")]
    {
        let error = fetch(&mirror, &["tool", "1", file, &hash(&right)]).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn with_no_pin_the_index_gives_the_latest_build_of_the_version() {
    let package = new_package("tool-1-2", "wanted");
    let entry = |version, build| json!({"name": "tool", "version": version, "build_number": build, "sha256": hash(&package)});
    let index = json!({
        "packages": {"tool-1-1.tar.bz2": entry("1", 1)},
        "packages.conda": {"tool-1-2.conda": entry("1", 2), "tool-2-3.conda": entry("2", 3)},
    });
    let index = zstd::encode_all(index.to_string().as_bytes(), 1).unwrap();
    let mirror = mirror(&[("repodata.json.zst", &index), ("tool-1-2.conda", &package)]);
    assert_eq!(fetch(&mirror, &["tool", "1"]).unwrap(), "wanted");
    assert!(fetch(&mirror, &["tool", "9"]).unwrap_err().contains("no tool 9 for this system"));
}
