//! What must be out of the way before a join.

use std::net::{SocketAddr, TcpListener};

use anyhow::{Context, Result, bail, ensure};

use super::{
    change,
    kubelet::{Kubelet, Standing},
    redirect,
    systemctl::{self, AGENT, KUBELET},
};

const YURTHUB: &str = "yurthub.service";

pub async fn other_hubs(kubelet: &Kubelet) -> Result<()> {
    let manifests = kubelet.manifest_dir().into_iter();
    let mut manifests =
        manifests.flat_map(|dir| ["yurthub.yaml", "yurt-hub.yaml"].map(|name| dir.join(name)));
    let stop = match manifests.find(|path| path.exists()) {
        Some(path) => Some(format!("mv {} /root/", path.display())),
        None if systemctl::is_running(YURTHUB).await? || systemctl::is_enabled(YURTHUB).await? => {
            Some(format!("systemctl disable --now {YURTHUB}"))
        }
        None => None,
    };
    if let Some(stop) = stop {
        bail!(
            "this node runs YurtHub. To switch it over, with the link up:\n  \
             1. {stop}\n  \
             2. bothy join HOST:PORT, which needs no token: the node's certificates are reused\n  \
             3. bothy status, until it says that an offline reboot is safe"
        );
    }
    let behind = matches!(kubelet.standing, Standing::BehindHub);
    ensure!(
        !(change::exists(&redirect::path(KUBELET))
            || behind && systemctl::is_running(AGENT).await?),
        "kubelet is behind the agent already, and not by `bothy join`. `bothy doctor` checks that set-up"
    );
    Ok(())
}

/// Otherwise the join would take another program for the agent, and send it the token.
pub fn ports(addresses: [SocketAddr; 2]) -> Result<()> {
    for address in addresses {
        TcpListener::bind(address).with_context(|| {
            format!("the agent could not listen on {address}; `ss -ltnp` shows what does")
        })?;
    }
    Ok(())
}
