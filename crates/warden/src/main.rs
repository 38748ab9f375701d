//! The first process of a student's sandbox: `warden TASKS MEGABYTES PROGRAM [ARGUMENT]...`
//!
//! It runs the program, and ends the sandbox if all within it have more threads or memory than
//! that. rlimits cannot do this, since they count for one process, or do not bind root. For each
//! socket in `doors` it also listens on the loopback port of that name, and passes the bytes on.
//!
//! It is not part of the checker's binary, because that carries the solutions.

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

const LOOK_EVERY: Duration = Duration::from_millis(20);
/// As a shell reports SIGKILL.
const OVER_A_LIMIT: u8 = 137;

fn main() -> io::Result<ExitCode> {
    let mut arguments = env::args().skip(1);
    let mut number = || arguments.next().and_then(|word| word.parse::<u64>().ok());
    let (Some(most_tasks), Some(most_megabytes), Some(program)) =
        (number(), number(), arguments.next())
    else {
        return Err(io::Error::other("usage: warden TASKS MEGABYTES PROGRAM [ARGUMENT]..."));
    };
    for door in fs::read_dir("doors").into_iter().flatten() {
        open(door?.path())?;
    }

    let mut child = Command::new(program).args(arguments).spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            let code = status.code().or(status.signal().map(|signal| 128 + signal));
            return Ok(ExitCode::from(code.and_then(|code| code.try_into().ok()).unwrap_or(1)));
        }
        let excess = match census() {
            (tasks, _) if tasks > most_tasks => format!("{most_tasks} processes and threads"),
            (_, kilobytes) if kilobytes / 1024 > most_megabytes => {
                format!("{most_megabytes} MB of memory")
            }
            _ => {
                thread::sleep(LOOK_EVERY);
                continue;
            }
        };
        // When the first process of a namespace ends, the kernel kills the rest.
        eprintln!("The sandbox ended this program, which used more than {excess}.");
        return Ok(ExitCode::from(OVER_A_LIMIT));
    }
}

/// The threads and the resident kilobytes of every process but this one.
fn census() -> (u64, u64) {
    let (mut tasks, mut kilobytes) = (0, 0);
    for process in fs::read_dir("/proc").into_iter().flatten().flatten() {
        if process.file_name().to_string_lossy().parse().is_ok_and(|id: u32| id > 1) {
            // Not read as a string, since a process may give itself a name that is not one.
            let status = fs::read(process.path().join("status")).unwrap_or_default();
            let status = String::from_utf8_lossy(&status);
            let field = |name: &str| {
                let line = status.lines().find_map(|line| line.strip_prefix(name))?;
                line.split_whitespace().next()?.parse::<u64>().ok()
            };
            tasks += field("Threads:").unwrap_or(0);
            kilobytes += field("VmRSS:").unwrap_or(0);
        }
    }
    (tasks, kilobytes)
}

fn open(socket: PathBuf) -> io::Result<()> {
    let port = socket.file_name().unwrap_or_default().to_string_lossy();
    let listener = TcpListener::bind(format!("127.0.0.1:{port}"))?;
    thread::spawn(move || {
        for inside in listener.incoming().flatten() {
            // The program sees a connection that broke.
            let _ = join(inside, &socket);
        }
    });
    Ok(())
}

fn join(inside: TcpStream, socket: &Path) -> io::Result<()> {
    inside.set_nodelay(true)?;
    let outside = UnixStream::connect(socket)?;
    let (from_inside, to_outside) = (inside.try_clone()?, outside.try_clone()?);
    pass(from_inside, to_outside, |end| end.shutdown(Shutdown::Write))?;
    pass(outside, inside, |end| end.shutdown(Shutdown::Both))
}

fn pass<W: Write + Send + 'static>(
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
