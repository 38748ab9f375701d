//! The init process (PID 1) of the sandbox in which the grader builds and runs a student's code:
//! `sandbox-init TASKS MEGABYTES PROGRAM [ARGUMENT]...`
//!
//! It runs the program, and ends the sandbox if its processes together have more than `TASKS`
//! threads or `MEGABYTES` of memory. rlimits cannot do this, because they apply to one process or
//! do not apply to root.
//!
//! The sandbox has no network, but the program must reach a proxy for the Kubernetes API server. So
//! for each Unix socket in the folder `endpoints`, whose name is a port number, this process
//! listens on that loopback port and forwards connections to the socket. The socket `inbound` works the
//! other way, for calls to the program's webhook.
//!
//! It is not part of `workbook`, the course's main program, because that binary contains the
//! solutions.

use std::{
    env, fs,
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    os::unix::{net::UnixStream, process::ExitStatusExt},
    path::{Path, PathBuf},
    process::{Command, ExitCode},
    thread,
    time::Duration,
};

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// The exit code with which a shell reports SIGKILL.
const EXIT_OVER_LIMIT: u8 = 137;

fn main() -> io::Result<ExitCode> {
    let mut arguments = env::args().skip(1);
    let mut number = || arguments.next().and_then(|word| word.parse::<u64>().ok());
    let (Some(max_tasks), Some(max_megabytes), Some(program)) =
        (number(), number(), arguments.next())
    else {
        return Err(io::Error::other("usage: sandbox-init TASKS MEGABYTES PROGRAM [ARGUMENT]..."));
    };
    // The folder is absent during a build, which needs no connections.
    for socket in fs::read_dir("endpoints").into_iter().flatten() {
        match socket?.path() {
            socket if socket.ends_with("inbound") => {
                drop(thread::spawn(move || accept_inbound(&socket)))
            }
            socket => forward_port(socket)?,
        }
    }

    let mut child = Command::new(program).args(arguments).spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            let code = status.code().or(status.signal().map(|signal| 128 + signal));
            return Ok(ExitCode::from(code.and_then(|code| code.try_into().ok()).unwrap_or(1)));
        }
        let usage = measure_usage()?;
        let excess = if usage.tasks > max_tasks {
            format!("{max_tasks} processes and threads")
        } else if usage.kilobytes / 1024 > max_megabytes {
            format!("{max_megabytes} MB of memory")
        } else {
            thread::sleep(POLL_INTERVAL);
            continue;
        };
        // When the first process of a namespace ends, the kernel kills the rest.
        eprintln!("The sandbox ended this program, which used more than {excess}.");
        return Ok(ExitCode::from(EXIT_OVER_LIMIT));
    }
}

#[derive(Default)]
struct Usage {
    /// Processes and threads.
    tasks: u64,
    /// Resident memory.
    kilobytes: u64,
}

/// Adds up what all processes in the sandbox use, except this one.
fn measure_usage() -> io::Result<Usage> {
    let mut usage = Usage::default();
    for process in fs::read_dir("/proc")?.flatten() {
        if process.file_name().to_string_lossy().parse().is_ok_and(|id: u32| id > 1) {
            // Read bytes, because a process's name need not be UTF-8. A process that has just ended
            // has no status file, and counts as nothing.
            let status = fs::read(process.path().join("status")).unwrap_or_default();
            let status = String::from_utf8_lossy(&status);
            let field = |name: &str| {
                let line = status.lines().find_map(|line| line.strip_prefix(name))?;
                line.split_whitespace().next()?.parse::<u64>().ok()
            };
            usage.tasks += field("Threads:").unwrap_or(0);
            usage.kilobytes += field("VmRSS:").unwrap_or(0);
        }
    }
    Ok(usage)
}

fn forward_port(socket: PathBuf) -> io::Result<()> {
    let port = socket.file_name().unwrap_or_default().to_string_lossy();
    let listener = TcpListener::bind(format!("127.0.0.1:{port}"))?;
    thread::spawn(move || {
        for inside in listener.incoming().flatten() {
            // On an error the connection is closed, which is how the program learns of it.
            let _ = UnixStream::connect(&socket).and_then(|outside| join(inside, outside));
        }
    });
    Ok(())
}

/// Keeps one connection to `socket` open. When a port number arrives on it, joins it to that port.
fn accept_inbound(socket: &Path) -> io::Result<()> {
    loop {
        let (mut outside, mut port) = (UnixStream::connect(socket)?, [0; 2]);
        outside.read_exact(&mut port)?;
        let inside = TcpStream::connect(("127.0.0.1", u16::from_be_bytes(port)));
        let _ = inside.and_then(|inside| join(inside, outside));
    }
}

fn join(inside: TcpStream, outside: UnixStream) -> io::Result<()> {
    inside.set_nodelay(true)?;
    let (from_inside, to_outside) = (inside.try_clone()?, outside.try_clone()?);
    copy_in_background(from_inside, to_outside, |end| end.shutdown(Shutdown::Write))?;
    copy_in_background(outside, inside, |end| end.shutdown(Shutdown::Both))
}

fn copy_in_background<W: Write + Send + 'static>(
    mut from: impl Read + Send + 'static,
    mut to: W,
    close: fn(&W) -> io::Result<()>,
) -> io::Result<()> {
    let copy = move || {
        let mut buffer = [0; 16 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            if to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        close(&to)
    };
    thread::Builder::new().stack_size(128 << 10).spawn(copy).map(drop)
}
