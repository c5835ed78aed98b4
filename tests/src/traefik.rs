//! The real traefik as an ingress controller, and web servers for it to reach.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::thread;

use anyhow::Result;
use tempfile::TempDir;

use crate::process::Process;
use crate::{Api, Cluster, Network, User, programs, scratch, temp_dir};

/// A traefik process. No EndpointSlice may hold a loopback address, so it and its backends have a
/// network namespace to themselves. The end of its log is shown if the test fails.
pub struct Traefik {
    process: Process,
    front: SocketAddr,
    _dir: TempDir,
}

impl Traefik {
    /// What it writes in the status of an Ingress.
    pub const ADDRESS: &str = "198.51.100.1";

    /// Starts it for the Ingresses of one namespace, and does not wait. Each backend is an IPv4 address
    /// with a port, and the text that it answers with. None if the test is skipped.
    pub fn or_skip(cluster: &Cluster, namespace: &str, backends: &[(&str, &str)]) -> Option<Self> {
        let (dir, door) = (temp_dir(), listen("127.0.0.1:0"));
        let front = door.local_addr().unwrap();
        let mut command = scratch::command(programs::find("traefik"));

        let network = Network::or_skip()?;
        for (address, text) in backends {
            let ip = address.parse::<SocketAddr>().unwrap().ip();
            network.run(&format!("ip address replace {ip}/32 dev lo"));
            serve(listen(address), text);
        }
        let api = listen("127.0.0.1:6443");
        relay(door, "127.0.0.1:8000".parse().unwrap());
        let kubeconfig = cluster.kubeconfig_at(&User::admin(), "https://127.0.0.1:6443");
        command.env("KUBECONFIG", kubeconfig).env_remove("KUBERNETES_SERVICE_HOST");
        command.current_dir(&dir).args([
            "--global.checknewversion=false",
            "--global.sendanonymoususage=false",
            "--entrypoints.web.address=127.0.0.1:8000",
            "--providers.providersthrottleduration=50ms",
            &format!("--providers.kubernetesingress.namespaces={namespace}"),
            &format!("--providers.kubernetesingress.ingressendpoint.ip={}", Self::ADDRESS),
        ]);
        let process = Process::new("traefik", command, dir.path());
        process.spawn();
        drop(network);

        relay(api, cluster.address());
        Some(Self { process, front, _dir: dir })
    }

    /// The backend's text, or else the status.
    pub async fn ask(&self, host: &str, path: &str) -> Result<String> {
        let api = Api::plain(&format!("http://{}", self.front));
        let reply = api.request("GET", path).header("host", host).try_send().await?;
        Ok(if reply.status == 200 { reply.text() } else { reply.status.to_string() })
    }
}

impl Drop for Traefik {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}", self.process.tail(20));
        }
    }
}

fn listen(address: &str) -> TcpListener {
    TcpListener::bind(address).unwrap()
}

fn serve(listener: TcpListener, text: &str) {
    let length = text.len();
    let answer =
        format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{text}");
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map_while(io::Result::ok).find(String::is_empty);
            client.write_all(answer.as_bytes()).ok();
        }
    });
}

/// `target` is dialled in the calling thread's network namespace, wherever `listener` is.
fn relay(listener: TcpListener, target: SocketAddr) {
    thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let Ok(far) = TcpStream::connect(target) else { continue };
            for (mut from, mut to) in
                [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)]
            {
                to.set_nodelay(true).ok();
                thread::spawn(move || {
                    io::copy(&mut from, &mut to).ok();
                    to.shutdown(Shutdown::Write).ok();
                });
            }
        }
    });
}
