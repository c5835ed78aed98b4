//! The download of the Kubernetes programs, from a mirror on loopback that holds small scripts under their names.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use bothy_tests::{programs, repository, skip, temp_dir};
use tempfile::TempDir;

const PUBLISH: &str = r#"
set -e
for arch in amd64 arm64; do
  mkdir -p v1.34.3/bin/linux/$arch v3.4.23 etcd-v3.4.23-linux-$arch
  printf '#!/bin/sh\necho mirrored kubectl\n' >v1.34.3/bin/linux/$arch/kubectl
  sha256sum <v1.34.3/bin/linux/$arch/kubectl | head -c64 >v1.34.3/bin/linux/$arch/kubectl.sha256
  printf '#!/bin/sh\necho mirrored etcd\n' >etcd-v3.4.23-linux-$arch/etcd
  tar -czf v3.4.23/etcd-v3.4.23-linux-$arch.tar.gz etcd-v3.4.23-linux-$arch
  mkdir -p linux-$arch
  printf '#!/bin/sh\necho mirrored helm\n' >linux-$arch/helm
  tar -czf helm-v4.2.0-linux-$arch.tar.gz linux-$arch
  sha256sum helm-v4.2.0-linux-$arch.tar.gz >helm-v4.2.0-linux-$arch.tar.gz.sha256sum
  mkdir -p v3.7.1
  printf '#!/bin/sh\necho mirrored traefik\n' >traefik
  tar -czf v3.7.1/traefik_v3.7.1_linux_$arch.tar.gz traefik
done
(cd v3.7.1 && sha256sum ./*.gz >traefik_v3.7.1_checksums.txt)
cd v3.4.23
touch other.zip
sha256sum etcd* other.zip >SHA256SUMS
"#;

/// A machine with no conda and nothing of Kubernetes, and its mirror.
struct Machine {
    home: TempDir,
    mirror: TempDir,
    url: String,
}

impl Machine {
    fn with(downloader: &str) -> Option<Self> {
        if programs::try_find(downloader).is_none() {
            skip(&format!("needs {downloader}"));
            return None;
        }
        let (home, mirror) = (temp_dir(), temp_dir());
        fs::create_dir(home.path().join("bin")).unwrap();
        for tool in
            "bash chmod flock gzip mkdir mv rm sha256sum tar uname".split(' ').chain([downloader])
        {
            symlink(programs::find(tool), home.path().join("bin").join(tool)).unwrap();
        }
        let machine = Self { url: serve(mirror.path().into()), home, mirror };
        machine.on_mirror(PUBLISH);
        Some(machine)
    }

    fn on_mirror(&self, script: &str) {
        let status = Command::new("sh").args(["-c", script]).current_dir(&self.mirror).status();
        assert!(status.unwrap().success());
    }

    /// Sets the program up and runs it.
    fn run(&self, program: &str) -> Result<String, String> {
        let mut command = Command::new(self.home.path().join("bin/bash"));
        command.args(["-c", r#"PATH=$("$0" "$1") && "$1""#]);
        command.arg(repository().join("tests/setup/kubernetes")).arg(program).env_clear();
        command.env("HOME", self.home.path()).env("PATH", self.home.path().join("bin"));
        command.env("BOTHY_KUBERNETES_RELEASES", &self.url).env("BOTHY_ETCD_RELEASES", &self.url);
        command.env("BOTHY_HELM_RELEASES", &self.url).env("BOTHY_TRAEFIK_RELEASES", &self.url);
        let Output { status, stdout, stderr } = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if status.success() { Ok(text(stdout)) } else { Err(text(stderr)) }
    }
}

fn serve(root: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path = Path::new(&head[0].split(' ').nth(1).unwrap()[1..]);
            let answer = match fs::read(root.join(path)) {
                Ok(body) => [b"HTTP/1.0 200 OK\r\n\r\n".to_vec(), body].concat(),
                Err(_) => b"HTTP/1.0 404 Not Found\r\n\r\n".to_vec(),
            };
            client.write_all(&answer).ok();
        }
    });
    url
}

#[test]
fn releases_are_downloaded_once() {
    for machine in ["curl", "wget"].into_iter().filter_map(Machine::with) {
        for _ in 0..2 {
            assert_eq!(machine.run("kubectl").unwrap(), "mirrored kubectl\n");
            assert_eq!(machine.run("etcd").unwrap(), "mirrored etcd\n");
            assert_eq!(machine.run("helm").unwrap(), "mirrored helm\n");
            assert_eq!(machine.run("traefik").unwrap(), "mirrored traefik\n");
            machine.on_mirror("rm -rf v* helm*");
        }
        let error = machine.run("kubelet").unwrap_err();
        assert!(error.contains("could not download") && error.contains("kubelet"), "{error}");
    }
}

#[test]
fn a_download_that_fails_its_checksum_is_not_kept() {
    let Some(machine) = Machine::with("curl") else { return };
    machine.on_mirror("for file in v1*/bin/linux/*/kubectl v3*/etcd*; do echo >>$file; done");
    for program in ["kubectl", "kubectl", "etcd", "etcd"] {
        let error = machine.run(program).unwrap_err();
        assert!(error.contains("has SHA-256"), "{error}");
    }
    machine.on_mirror(&format!("{PUBLISH} sha256sum other.zip >SHA256SUMS"));
    assert!(machine.run("etcd").unwrap_err().contains("gives none for it"));
    assert_eq!(machine.run("kubectl").unwrap(), "mirrored kubectl\n");
}
