//! Finds the address at which an API server can call this machine.

use std::net::{IpAddr, Ipv4Addr, SocketAddrV4, UdpSocket};

use anyhow::{Context, Result};
use serde_json::Value;

pub struct Route {
    /// The address to listen on.
    pub local: IpAddr,
    /// The host of the URL that the API server calls.
    pub host: String,
}

impl Route {
    pub async fn from_server(admin: &kube::Client) -> Result<Self> {
        let api: Value = admin.request(http::Request::get("/api").body(Vec::new())?).await?;
        let advertised = api["serverAddressByClientCIDRs"][0]["serverAddress"].as_str();
        let server: SocketAddrV4 = advertised
            .and_then(|it| it.parse().ok())
            .context("the API server has no IPv4 address")?;
        // This sends nothing. It only asks the kernel which of our addresses faces the server.
        let facing =
            UdpSocket::bind("0.0.0.0:0").and_then(|it| it.connect(server).and(it.local_addr()));
        Ok(Self::between(*server.ip(), facing.ok().map(|it| it.ip())))
    }

    /// An embedded server is on loopback. On Linux, kind's node shares a /16 bridge with this machine.
    /// On a Mac it is in Docker's virtual machine, which has a name for this machine's loopback.
    fn between(server: Ipv4Addr, facing: Option<IpAddr>) -> Self {
        match facing {
            Some(IpAddr::V4(ours)) if ours.octets()[..2] == server.octets()[..2] => {
                Self { local: ours.into(), host: ours.to_string() }
            }
            _ => Self { local: Ipv4Addr::LOCALHOST.into(), host: "host.docker.internal".into() },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_relay_listens_on_loopback_unless_it_shares_the_servers_network() {
        for (server, facing, local, host) in [
            ("127.0.0.1", "127.0.0.1", "127.0.0.1", "127.0.0.1"),
            ("172.18.0.2", "172.18.0.1", "172.18.0.1", "172.18.0.1"),
            ("172.18.0.2", "192.168.1.7", "127.0.0.1", "host.docker.internal"),
        ] {
            let route = Route::between(server.parse().unwrap(), facing.parse().ok());
            assert_eq!((&*route.local.to_string(), &*route.host), (local, host));
        }
    }
}
