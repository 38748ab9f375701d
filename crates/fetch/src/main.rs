//! Fetches one package and unpacks the programs that are wanted from it.
//!
//! `fetch PREFIX PATHS CHANNEL NAME VERSION [LOCATION CHECKSUM]`
//!
//! - `PREFIX` is the folder to unpack into, and `PATHS` are the files to unpack, with commas between.
//! - `CHANNEL` is the name or URL of a conda channel.
//! - `LOCATION` is the archive's URL, which may be relative to the channel's folder for this system.
//!   `CHECKSUM` is its SHA-256 or SHA-512. Without them, both are looked up in the channel's index.
//!
//! During a download it prints lines of the form `progress RECEIVED TOTAL`, in bytes.

mod channel;
mod download;
mod unpack;

use std::{env, fs::File, path::Path, process::ExitCode};

use anyhow::{Result, bail};

use crate::{channel::Channel, download::Client};

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match run(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[String]) -> Result<()> {
    let [prefix, paths, channel, name, version, pin @ ..] = arguments else {
        bail!("usage: fetch PREFIX PATHS CHANNEL NAME VERSION [LOCATION CHECKSUM]");
    };
    let (prefix, client, channel) = (Path::new(prefix), Client::new(), Channel::new(channel)?);
    std::fs::create_dir_all(prefix)?;
    let download = prefix.join("download");
    let (location, checksum) = match pin {
        [location, checksum] => (location.clone(), checksum.clone()),
        _ => {
            client.download(&channel.url_of(channel::INDEX)?, &download)?;
            channel::latest_build(File::open(&download)?, name, version)?
        }
    };
    let file = location.rsplit('/').next().unwrap_or(&location);
    client.download(&channel.url_of(&location)?, &download)?;
    download::verify(file, File::open(&download)?, &checksum)?;
    unpack::unpack(file, File::open(&download)?, &Vec::from_iter(paths.split(',')), prefix)
}
