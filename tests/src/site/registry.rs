//! An image registry beside a site's control plane, with as much of the protocol as a pull needs.

use std::collections::HashMap;
use std::fs;
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use bytes::Bytes;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::watch;

use super::{Node, Site, files, run};
use crate::background::Server;
use crate::{scratch, temp_dir};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
/// containerd reports a download in steps of 1 MiB.
const BALLAST: usize = 4 << 20;
const LOGIN: &str = "edge:open sesame";

/// A site can have one. A node's cut keeps it from the registry too.
pub struct Registry {
    shelf: Arc<Shelf>,
    dir: TempDir,
    _server: Server,
}

#[derive(Default)]
struct Shelf {
    /// By path.
    content: Mutex<HashMap<String, Bytes>>,
    held: watch::Sender<bool>,
    requests: Mutex<Vec<String>>,
}

impl Registry {
    /// What its images' names begin with.
    pub const HOST: &str = "10.200.0.1:5000";

    /// Starts an empty one.
    pub fn start(_site: &Site) -> Self {
        let (dir, shelf) = (temp_dir(), Arc::<Shelf>::default());
        files::write_images(dir.path());
        run(scratch::command("tar").args(["-xf", "images.tar"]).current_dir(&dir));
        let (listener, shared) = (TcpListener::bind(Self::HOST).unwrap(), shelf.clone());
        let server = Server::start(listener, move |client| serve(shared.clone(), client));
        Self { shelf, dir, _server: server }
    }

    /// The whole name of `REPOSITORY:TAG`, whether the registry has it or not.
    pub fn name(&self, image: &str) -> String {
        format!("{}/{image}", Self::HOST)
    }

    /// Publishes busybox and 4 MiB that no other image has as `REPOSITORY:TAG`, and returns its whole name. A repository
    /// that begins with `private` needs [`log_in`](Self::log_in).
    pub fn push(&self, image: &str) -> String {
        let (repository, tag) = image.split_once(':').unwrap();
        let read = |name| fs::read(self.dir.path().join(name)).unwrap();
        let ballast = [image.as_bytes(), &vec![0; BALLAST]].concat();
        fs::write(self.dir.path().join("ballast"), ballast).unwrap();
        run(scratch::command("tar").args(["-cf", "own.tar", "ballast"]).current_dir(&self.dir));

        let mut content = self.shelf.content.lock().unwrap();
        let mut put = |kind: &str, media_type: &str, bytes: Vec<u8>| {
            let sum = ring::digest::digest(&ring::digest::SHA256, &bytes);
            let hex: String = sum.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
            let size = bytes.len();
            content.insert(format!("/v2/{repository}/{kind}/sha256:{hex}"), bytes.into());
            json!({"mediaType": media_type, "digest": format!("sha256:{hex}"), "size": size})
        };
        let layers = ["layer.tar", "own.tar"]
            .map(|name| put("blobs", "application/vnd.oci.image.layer.v1.tar", read(name)));
        let mut config: Value = serde_json::from_slice(&read("config.json")).unwrap();
        config["rootfs"]["diff_ids"] = layers.iter().map(|layer| layer["digest"].clone()).collect();
        let config =
            put("blobs", "application/vnd.oci.image.config.v1+json", config.to_string().into());
        let manifest =
            json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers});
        put("manifests", MANIFEST, manifest.to_string().into());
        content.insert(format!("/v2/{repository}/manifests/{tag}"), manifest.to_string().into());
        self.name(image)
    }

    /// Gives a node's kubelet the login for private repositories.
    pub fn log_in(&self, node: &Node) {
        let logins = json!({"auths": {Self::HOST: {"auth": BASE64_STANDARD.encode(LOGIN)}}});
        fs::create_dir_all(node.path("/var/lib/kubelet")).unwrap();
        fs::write(node.path("/var/lib/kubelet/config.json"), logins.to_string()).unwrap();
    }

    /// Stops every download of a large layer half way, until [`release`](Self::release).
    pub fn hold(&self) {
        self.shelf.held.send_replace(true);
    }

    /// Lets downloads finish.
    pub fn release(&self) {
        self.shelf.held.send_replace(false);
    }

    /// How many requests have named this repository.
    pub fn requests(&self, repository: &str) -> usize {
        let (prefix, all) = (format!("/v2/{repository}/"), self.shelf.requests.lock().unwrap());
        all.iter().filter(|path| path.starts_with(&prefix)).count()
    }
}

async fn serve(shelf: Arc<Shelf>, client: TcpStream) -> Option<()> {
    let (mut client, mut head) = (BufReader::new(client), String::new());
    while client.read_line(&mut head).await.ok()? > "\r\n".len() {}
    let mut words = head.split([' ', '?']);
    let (method, path) = (words.next()?, words.next()?);
    shelf.requests.lock().unwrap().push(path.into());
    let allowed = !path.starts_with("/v2/private") || head.contains(&BASE64_STANDARD.encode(LOGIN));
    let found = shelf.content.lock().unwrap().get(path).cloned();
    let (status, body) = match found {
        _ if !allowed => {
            ("401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"site\"", Bytes::new())
        }
        Some(body) => ("200 OK", body),
        None => ("404 Not Found", Bytes::new()),
    };
    let kind = if path.contains("/manifests/") { MANIFEST } else { "application/octet-stream" };
    let length = body.len();
    let answer = format!(
        "HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
    );
    client.write_all(answer.as_bytes()).await.ok()?;
    if method == "GET" {
        client.write_all(&body[..length / 2]).await.ok()?;
        if length >= BALLAST {
            shelf.held.subscribe().wait_for(|held| !held).await.ok()?;
        }
        client.write_all(&body[length / 2..]).await.ok()?;
    }
    client.shutdown().await.ok()
}
