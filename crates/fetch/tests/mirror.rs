//! Runs the `fetch` binary, which downloads and unpacks a conda package, against a fake mirror on
//! loopback.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Cursor, Write},
    net::TcpListener,
    process::Command,
};

use serde_json::json;
use sha2::{Digest, Sha256};

fn tar_of(text: &str) -> Vec<u8> {
    let (mut builder, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_size(text.len() as u64);
    header.set_mode(0o755);
    builder.append_data(&mut header, "bin/tool", text.as_bytes()).unwrap();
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

fn hash(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Serves `files` by their last path segment. A name with `short` in it loses its last byte.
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
            let (status, body) = files.get(name).map_or((404, &[][..]), |body| (200, body));
            let length = body.len();
            write!(socket, "HTTP/1.1 {status} .\r\nconnection: close\r\n").unwrap();
            write!(socket, "content-length: {length}\r\n\r\n").unwrap();
            socket.write_all(&body[..length - usize::from(name.contains("short"))]).unwrap();
        }
    });
    url
}

/// The text of the program that was unpacked, or the error message.
fn fetch(mirror: &str, args: &[&str]) -> Result<String, String> {
    let prefix = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_fetch"));
    let output = command.env_clear().arg(mirror).arg(prefix.path()).args(args).output().unwrap();
    let tool = std::fs::read_to_string(prefix.path().join("bin/tool"));
    assert_eq!(output.status.success(), tool.is_ok(), "{output:?}");
    tool.map_err(|_| String::from_utf8(output.stderr).unwrap())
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
