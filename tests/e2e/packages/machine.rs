//! A bare node, as its administrator sets it up and looks at it.

use std::{collections::BTreeSet, fs, ops::Deref};

use bothy_tests::{Node, Site, User, eventually};
use tokio::process::Command;

/// As kubelet's package and `kubeadm join` leave it. The bootstrap file has been deleted.
const KUBEADM: &str = r#"
mkdir -p /usr/lib/systemd/system/kubelet.service.d /var/lib/kubelet/pki /etc/default
cd /usr/lib/systemd/system
printf '[Service]\nExecStart=/usr/bin/kubelet\n[Install]\nWantedBy=multi-user.target\n' >kubelet.service
cat >kubelet.service.d/10-kubeadm.conf <<'END'
[Service]
Environment="KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf"
Environment="KUBELET_CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml"
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/etc/kubernetes/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
END
cat >kube-proxy.service <<'END'
[Service]
ExecStart=/etc/kubernetes/bin/kube-proxy --kubeconfig /etc/kubernetes/kube-proxy.conf \
  --cluster-cidr 10.244.0.0/16 --conntrack-max-per-core 0 --oom-score-adj 0
[Install]
WantedBy=multi-user.target
END
cd /var/lib/kubelet
sed 's/^{/{"rotateCertificates":true,/' /etc/kubernetes/kubelet.yaml >config.yaml
echo "KUBELET_KUBEADM_ARGS=\"--node-ip=$address\"" >kubeadm-flags.env
mv /etc/kubernetes/node.pem pki/kubelet-client-first.pem
ln -s "$PWD/pki/kubelet-client-first.pem" pki/kubelet-client-current.pem
sed -Ei "s,(client-certificate|client-key)-data:.*,\1: $PWD/pki/kubelet-client-current.pem," /etc/kubernetes/kubelet.conf
systemctl daemon-reload
for unit in kubelet kube-proxy; do systemctl enable $unit.service && systemctl start $unit.service; done
"#;

/// A unit written by hand, for a kubelet that has never run and has no credentials.
const PLAIN: &str = r#"
cd /etc/kubernetes
rm ca.crt kubelet.conf upstream.conf
mkdir '/var/lib/static pods'
cat >/etc/systemd/system/kubelet.service <<END
[Service]
Environment=HTTPS_PROXY=http://user:hushhush@127.0.0.1:1 NO_PROXY=10.0.0.0/8
ExecStart=/etc/kubernetes/bin/kubelet --config /etc/kubernetes/kubelet.yaml --node-ip $address \\
  --kubeconfig /etc/kubernetes/kubelet.conf --rotate-certificates '--pod-manifest-path=/var/lib/static pods'
[Install]
WantedBy=multi-user.target
END
systemctl daemon-reload
"#;

/// Runs on the node's disk, which has its changes to `/etc` and `/usr`, and none of the host's files. A boot rewrites two of
/// them. kubelet and containerd keep changing their own directories, but for kubelet's settings.
const FILES: &str = r#"
shopt -s nullglob
list() { find "$@" \( -type d -printf '%p %m\n' -o -printf '%p %m %U %s %T@ %l\n' \); }
list etc usr ! -name machine-id ! -name resolv.conf \( ! -type d -o -name '*bothy*' \)
list kubernetes units var/lib/bothy* var/lib/kubelet/{*.yaml,*.env,pki/kubelet-client*}
"#;

pub struct Machine<'a>(Node<'a>);

impl<'a> Machine<'a> {
    /// One that is in the cluster, and talks to the API server directly.
    pub async fn by_kubeadm(site: &'a Site, name: &str) -> Self {
        let this = Self(site.node(name).start_bare().await);
        this.give_certificate();
        this.run(&format!("address={}\n{KUBEADM}", this.address())).await;
        this.ready().await;
        this
    }

    pub async fn with_plain_kubelet(site: &'a Site, name: &str) -> Self {
        let this = Self(site.node(name).start_bare().await);
        this.run(&format!("address={}\n{PLAIN}", this.address())).await;
        this
    }

    /// Puts a certificate of the node's and its key in `/etc/kubernetes/node.pem`.
    pub fn give_certificate(&self) {
        let pem = self.cluster().credential(&User::node(self.name()));
        fs::write(self.path("/etc/kubernetes/node.pem"), pem).unwrap();
    }

    pub async fn run(&self, script: &str) -> String {
        self.shell(script).await.unwrap_or_else(|said| panic!("{script}\n{said}"))
    }

    pub async fn says(&self, script: &str, words: &str) -> String {
        let said = self.run(script).await;
        assert!(said.contains(words), "{script}\n{said}");
        said
    }

    /// The script must fail for this reason, and change no file.
    pub async fn refuses(&self, script: &str, why: &str) {
        let before = self.files().await;
        let said = self.shell(script).await.expect_err(script);
        assert!(said.contains(why), "{script}\n{said}");
        self.has_files(&before).await;
    }

    /// Each file's name, mode, owner, size and time, and the dummy interface.
    pub async fn files(&self) -> BTreeSet<String> {
        let mut find = Command::new("bash");
        let found = find.args(["-c", FILES]).current_dir(self.path("/")).output().await.unwrap();
        let found = String::from_utf8(found.stdout).unwrap();
        assert!(found.contains("kubernetes/kubelet.yaml"), "{found}");
        let interface = self.run("ls /sys/class/net | grep hub- || true").await;
        found.lines().chain(interface.lines()).map(String::from).collect()
    }

    pub async fn has_files(&self, before: &BTreeSet<String>) {
        // A running agent writes there.
        let is_state = |line: &&String| line.starts_with("var/lib/bothy/");
        let now = self.files().await;
        let changed = Vec::from_iter(now.symmetric_difference(before).filter(|it| !is_state(it)));
        assert!(changed.is_empty(), "{changed:#?}");
    }

    /// Zero if it is not running.
    pub async fn pid(&self, service: &str) -> u32 {
        let show = format!("systemctl show --property=MainPID --value {service}.service");
        self.run(&show).await.trim().parse().unwrap()
    }

    /// Waits until a service's connections lead to the hub and not to the API server, or the reverse.
    pub async fn comes_to_use_the_hub(&self, service: &str, wanted: bool) {
        let api_server = format!(":{} ", self.cluster().address().port());
        let list = format!("ss -Htnp state established | grep 'pid={},'", self.pid(service).await);
        eventually(&format!("{service}'s use of the hub to be {wanted}"), async || {
            let open = self.shell(&list).await?;
            let found = (open.contains("127.0.0.1:10261 "), open.contains(&api_server));
            if found == (wanted, !wanted) { Ok(()) } else { Err(open) }
        })
        .await;
    }
}

impl<'a> Deref for Machine<'a> {
    type Target = Node<'a>;

    fn deref(&self) -> &Node<'a> {
        &self.0
    }
}
