//! Runs a controller in Linux namespaces of its own, much as in a Pod. It may listen on any port,
//! and can reach no address but that of the proxy in front of the API server.
//!
//! Unix sockets are the only way in or out. So the first process inside is this same program, which
//! relays connections between them and the namespace's loopback ports.

use std::{
    ffi::OsString,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    sync::LazyLock,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use host::{
    files::{entries, file_name},
    process::{ProcessGroup, TempFolder},
};
use socket2::{Domain, Socket, Type};
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream, UnixListener, UnixStream},
    process::Command,
};

use super::relay::Address;

/// The hidden subcommand that must call [`enter`].
pub const ENTER_COMMAND: &str = "enter-private-network";

/// Runs inside the new namespaces. `$0` is an empty folder.
///
/// controller-runtime takes the namespace for leader election from the service account's folder.
/// Some controllers look for their certificate in /tmp, whatever TMPDIR says. An ordinary user can
/// add neither file, so each folder is replaced by a writable one with links to all that it had.
const SET_UP: &str = r#"set -e
shadow() {
    mount -n -t tmpfs none "$0"
    mkdir "$0/.host"
    mount -n --rbind "$1" "$0/.host"
    (cd "$0" && find .host -mindepth 1 -maxdepth 1 -exec ln -s -t . {} + && rm -f "$2")
    mount -n --move "$0" "$1"
}
shadow /var/run secrets
mkdir -p /var/run/secrets/kubernetes.io/serviceaccount
printf %s "$NAMESPACE" >/var/run/secrets/kubernetes.io/serviceaccount/namespace
if [ -d "$TMPDIR/k8s-webhook-server" ]; then
    shadow /tmp k8s-webhook-server
    ln -s "$TMPDIR/k8s-webhook-server" /tmp/
fi
exec "$@""#;

const WEBHOOK_SOCKET: &str = "webhooks";

/// The private network of one run. Each start of the controller gets new namespaces.
pub struct PrivateNetwork {
    folder: TempFolder,
    /// The command that runs its further arguments inside.
    pub wrapper: Vec<OsString>,
}

impl PrivateNetwork {
    /// `sockets` has a Unix socket for each port to provide inside, named by the port's number.
    pub fn new(sockets: &Path, webhook_port: Option<u16>) -> Result<Self> {
        let folder = TempFolder::new()?;
        let (empty, socket) = (folder.path().join("empty"), folder.path().join(WEBHOOK_SOCKET));
        std::fs::create_dir(&empty)?;
        let unshare = ["unshare", "--map-root-user", "--net", "--mount", "/bin/sh", "-c", SET_UP];
        let mut wrapper = Vec::from(unshare.map(OsString::from));
        wrapper.extend([empty.into(), this_program()?.into()]);
        wrapper.extend([ENTER_COMMAND.into(), sockets.into(), socket.into()]);
        wrapper.extend([webhook_port.unwrap_or(0).to_string().into(), "--".into()]);
        Ok(Self { folder, wrapper })
    }

    /// Fails, with the reason, on a system that does not allow these namespaces.
    pub async fn check() -> Result<()> {
        let no_sockets = TempFolder::new()?;
        let Self { wrapper, folder: _folder } = Self::new(no_sockets.path(), None)?;
        let mut command = lab::isolated_command(&wrapper[0]);
        let output = ProcessGroup::new()?.output(command.args(&wrapper[1..]).arg("true")).await?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(())
    }

    /// Where the controller's webhook server can be reached from outside, once it is listening.
    pub fn webhook_address(&self) -> Address {
        Address::Socket(self.folder.path().join(WEBHOOK_SOCKET))
    }
}

/// The path is read once, because it can no longer be read after a rebuild has replaced the file.
fn this_program() -> Result<&'static Path> {
    static PATH: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::current_exe().ok());
    PATH.as_deref().context("cannot find this program's own file")
}

/// The first process in a private network. Runs `command`, and returns its exit code. A
/// `webhook_port` of 0 means none.
pub async fn enter(
    sockets: &Path,
    webhook_socket: PathBuf,
    webhook_port: u16,
    command: &[OsString],
) -> Result<u8> {
    enable_loopback().context("cannot enable the loopback interface")?;
    for socket in entries(sockets)? {
        let listener = TcpListener::bind(("127.0.0.1", file_name(&socket).parse()?)).await?;
        tokio::spawn(relay_outwards(listener, socket));
    }
    if webhook_port != 0 {
        tokio::spawn(relay_inwards(webhook_socket, webhook_port));
    }
    let (program, arguments) = command.split_first().context("there is no command")?;
    let status = Command::new(program).args(arguments).status().await?;
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.and_then(|code| code.try_into().ok()).unwrap_or(1))
}

/// Does what `ip link set lo up` does, because that program is often not installed. The message is
/// an `nlmsghdr` and an `ifinfomsg`: see rtnetlink(7).
fn enable_loopback() -> std::io::Result<()> {
    const AF_NETLINK: i32 = 16;
    const RTM_NEWLINK: u16 = 16;
    const NLM_F_REQUEST: u16 = 1;
    const IFF_UP: u32 = 1;
    const LOOPBACK_INDEX: u32 = 1;
    let header = [
        &32_u32.to_ne_bytes()[..],
        &RTM_NEWLINK.to_ne_bytes(),
        &NLM_F_REQUEST.to_ne_bytes(),
        &[0; 8],
    ];
    let link = [0, LOOPBACK_INDEX, IFF_UP, IFF_UP].map(u32::to_ne_bytes);
    let socket = Socket::new(Domain::from(AF_NETLINK), Type::DGRAM, None)?;
    socket.send(&[header.concat(), link.concat()].concat()).map(drop)
}

// In both relays an error closes the connection, which is how its two ends learn of it.

async fn relay_outwards(listener: TcpListener, socket: PathBuf) {
    while let Ok((mut inside, _)) = listener.accept().await {
        let socket = socket.clone();
        tokio::spawn(async move {
            inside.set_nodelay(true)?;
            copy_bidirectional(&mut inside, &mut UnixStream::connect(socket).await?).await
        });
    }
}

/// The socket appears only once the controller is listening, so that a caller knows to wait.
async fn relay_inwards(socket: PathBuf, port: u16) -> std::io::Result<()> {
    let connect = move || TcpStream::connect(("127.0.0.1", port));
    while connect().await.is_err() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    // An earlier start of the controller may have left its socket.
    _ = std::fs::remove_file(&socket);
    let listener = UnixListener::bind(socket)?;
    loop {
        let (mut outside, _) = listener.accept().await?;
        tokio::spawn(async move {
            let mut inside = connect().await?;
            inside.set_nodelay(true)?;
            copy_bidirectional(&mut outside, &mut inside).await
        });
    }
}
