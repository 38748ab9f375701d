//! Fetches one conda package and unpacks it, for machines that have no micromamba.
//!
//! `fetch CHANNEL PREFIX NAME VERSION [FILE SHA256]`. The channel is a name or a URL, and the
//! prefix is the folder to unpack into. With no file and hash, both are looked up in the channel's
//! index for this system.

mod channel;
mod unpack;

use std::{env, fs::File, path::Path, process::ExitCode};

use anyhow::{Result, bail};

use crate::channel::{Artifact, Channel};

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
    let [channel, prefix, name, version, pin @ ..] = arguments else {
        bail!("usage: fetch CHANNEL PREFIX NAME VERSION [FILE SHA256]");
    };
    let channel = Channel::new(channel)?;
    let artifact = match pin {
        [file, sha256] => Artifact { file: file.clone(), sha256: sha256.clone() },
        _ => channel.look_up(name, version)?,
    };
    let prefix = Path::new(prefix);
    std::fs::create_dir_all(prefix)?;
    let download = prefix.join("download");
    channel.download(&artifact, File::create(&download)?)?;
    unpack::unpack(&artifact.file, File::open(&download)?, prefix)
}
