//! From nothing to a node behind the agent and back, on real nodes.

use std::{collections::BTreeSet, fs, os::unix::fs::symlink, path::Path, time::Duration};

use bothy_tests::{
    CSRS, ControllerManager, Manager, Site, User, WebPod, eventually, programs, repository,
    temp_dir,
};
use serde_json::json;
use tokio::process::Command;

use super::machine::Machine;

/// What the node's own `/var` lacks. The libraries are the host's.
const DPKG_DATABASE: &str = "mkdir -p /var/lib/dpkg/{info,updates} && cd /var/lib/dpkg
for name in libc6 libgcc-s1; do
  printf 'Package: %s\\nStatus: install ok installed\\nVersion: 99\\nArchitecture: all\\n' $name
  printf 'Maintainer: -\\nDescription: -\\n\\n' && touch info/$name.list
done >status";

async fn output(command: &mut Command) -> String {
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

async fn make_packages(out: &Path) {
    let ours = [programs::agent(), programs::cli(), programs::manager()];
    for (program, name) in ours.into_iter().zip(["bothy-agent", "bothy", "bothy-manager"]) {
        symlink(program, out.join(name)).unwrap();
    }
    let mut command = Command::new(repository().join("deploy/package"));
    output(command.arg("--quick").arg("--binaries").arg(out).arg("--out").arg(out)).await;
}

/// Gives the command that `bothy token create` prints.
async fn set_up_the_centre(site: &Site) -> (Manager, String) {
    let kubeconfig = site.cluster().kubeconfig_at(&User::admin(), &site.url());
    let bothy = async |words: &str| {
        let mut command = Command::new(programs::cli());
        output(command.args(words.split(' ')).arg("--kubeconfig").arg(&kubeconfig)).await
    };
    bothy("init --external-manager --adopt --wait").await;
    let token = Manager::token(site.cluster()).await;
    let manager = Manager::builder(&site.cluster().token_kubeconfig(token, &site.url()));
    let manager = manager.arg("--leader-elect=false").start().await;
    let printed = bothy("token create --print-join-command").await;
    (manager, printed.lines().find(|line| line.contains("bothy join ")).unwrap().trim().into())
}

#[tokio::test]
async fn nodes_are_installed_joined_reset_and_cleared() {
    let Some(site) = Site::or_skip().await else { return };
    let signer = ControllerManager::builder(site.cluster()).signing(Duration::from_hours(24));
    let (_signer, packages) = (signer.controller("bootstrapsigner").spawn(), temp_dir());
    let ((_manager, join), (), kubeadm, plain) = tokio::join!(
        set_up_the_centre(&site),
        make_packages(packages.path()),
        Machine::by_kubeadm(&site, "kubeadm"),
        Machine::with_plain_kubelet(&site, "plain"),
    );
    let packages = packages.path().display().to_string();
    let from_the_deb = async {
        let before = install(&kubeadm, &packages).await;
        by_kubelets_certificate(&kubeadm).await;
        by_token_through_an_outage(&kubeadm, &join, &packages).await;
        remove(&kubeadm).await;
        kubeadm.has_files(&before).await;
    };
    let from_cargo = async {
        symlink(programs::cli(), plain.path("/etc/kubernetes/bin/bothy")).unwrap();
        let before = plain.files().await;
        failed_joins(&plain, &join).await;
        as_a_new_node(&plain, &join).await;
        plain.has_files(&before).await;
        after_yurthub(&plain, &site.url(), &packages).await;
    };
    tokio::join!(Box::pin(from_the_deb), Box::pin(from_cargo));
}

fn token_of(join: &str) -> &str {
    join.split([' ', '=']).skip_while(|word| *word != "--token").nth(1).unwrap()
}

async fn install(node: &Machine<'_>, packages: &str) -> BTreeSet<String> {
    node.run(DPKG_DATABASE).await;
    let (before, kubelet) = (node.files().await, node.pid("kubelet").await);
    node.run(&format!("cd {packages}; sha256sum -c SHA256SUMS-*; dpkg --install *.deb")).await;
    assert_eq!(node.run("dpkg --verify bothy bothy-manager").await, "");
    node.says("/usr/bin/kubectl-bothy join --help", "--dry-run").await;
    node.says("/usr/bin/bothy-manager --version", "bothy-manager").await;
    node.says("source /usr/share/bash-completion/completions/bothy; complete -p", "bothy").await;
    node.refuses("systemctl is-enabled bothy-agent.service", "disabled").await;
    assert_eq!((node.pid("bothy-agent").await, node.pid("kubelet").await), (0, kubelet));
    before
}

async fn by_kubelets_certificate(node: &Machine<'_>) {
    let before = node.files().await;
    node.refuses("bothy join --node-name=other", "cannot be renamed").await;
    // This one fails late, when kubelet has been restarted.
    let late = "/etc/systemd/system/kubelet.service.d/zzz.conf";
    let text = r"[Service]\nEnvironment=KUBELET_KUBECONFIG_ARGS=--kubeconfig=/etc/kubernetes/kubelet.conf\n";
    node.run(&format!("mkdir $(dirname {late}); printf '{text}' >{late}")).await;
    node.refuses("bothy join", "shows what overrides it").await;
    node.run(&format!("rm -r $(dirname {late}); systemctl daemon-reload")).await;

    let said = node.says("bothy join", "kubeadm is behind the agent").await;
    assert!(!said.contains("warning"), "{said}");
    node.comes_to_use_the_hub("kubelet", true).await;
    node.refuses("bothy renew certificate", "not its own to renew").await;
    node.says("bothy reset", "kubeadm is as it was").await;
    node.has_files(&before).await;
}

async fn by_token_through_an_outage(node: &Machine<'_>, join: &str, packages: &str) {
    let pod = WebPod::create(node, "web", 8000).await;
    let (life, before) = (pod.serving().await, node.files().await);
    node.comes_to_use_the_hub("kubelet", false).await;
    node.says(join, "kubeadm is behind the agent").await;
    for service in ["kubelet", "kube-proxy"] {
        node.comes_to_use_the_hub(service, true).await;
    }
    assert_eq!(pod.serving().await, life, "the pod was restarted");

    let (agent, kubelet) = (node.pid("bothy-agent").await, node.pid("kubelet").await);
    node.says(join, "already: nothing has changed").await;
    node.refuses(&format!("{join} --node-type=cloud"), "working-mode was different").await;
    node.refuses("dpkg --remove bothy", "Run 'bothy reset'").await;
    assert_eq!(node.pid("bothy-agent").await, agent);
    node.run(&format!("dpkg --install {packages}/bothy_*.deb")).await;
    let upgraded = node.pid("bothy-agent").await;
    node.says(&format!("readlink /proc/{upgraded}/exe"), "/usr/bin/bothy-agent\n").await;
    assert_eq!((upgraded == agent, node.pid("kubelet").await), (false, kubelet));

    eventually("the doctor to find nothing", async || node.shell("bothy doctor").await).await;
    let safe = async || node.shell("bothy status").await;
    eventually("an offline reboot to be safe", safe).await;
    node.committed().await;
    node.cut();
    node.reboot().await;
    assert_ne!(pod.serving().await, life);
    assert_eq!(pod.read("secret/text").await.unwrap(), "web secret");
    pod.serving_through_service().await;
    node.refuses("bothy reset", "kubelet would be left without a cluster").await;
    node.heal();

    node.run("echo 'v: 2' >>/etc/bothy/agent.yaml").await;
    let joined = node.files().await;
    node.says("bothy reset --dry-run", "keep the edited one").await;
    node.has_files(&joined).await;
    let has_condition = async || {
        let status =
            &node.cluster().admin().get(&format!("/api/v1/nodes/{}", node.name())).await["status"];
        status["conditions"].as_array().unwrap().iter().any(|it| it["type"] == "Autonomy")
    };
    eventually("the hub's condition", has_condition).await;
    node.says("bothy reset", "is kept as /etc/bothy/agent.yaml.edited-1").await;
    assert!(!has_condition().await);
    node.says("cd /etc/bothy; cat agent.yaml.edited-1; rm agent.yaml.edited-1", "v: 2").await;
    node.has_files(&before).await;
    for service in ["kubelet", "kube-proxy"] {
        node.comes_to_use_the_hub(service, false).await;
    }
    node.says("bothy reset", "has changed nothing").await;
    node.ready().await;
}

/// With an agent that was set up by hand.
async fn remove(node: &Machine<'_>) {
    node.run(
        "printf 'node-name: kubeadm\\nnode-kubeconfig: /etc/kubernetes/kubelet.conf\\n' >>/etc/bothy/agent.yaml
        systemctl enable bothy-agent.service && systemctl start bothy-agent.service",
    )
    .await;
    eventually("the agent", async || node.fetch("127.0.0.1", 10267, "/v1/readyz").await).await;
    let drop_ins = "/etc/systemd/system/kubelet.service.d";
    node.run(&format!("install -D -t {drop_ins} /usr/share/bothy/zz-bothy.conf")).await;
    node.refuses("dpkg --remove bothy", "Undo that in").await;
    node.run(&format!(
        "rm -r {drop_ins}; cd /etc/kubernetes; cp -b /usr/share/bothy/kubelet.conf ."
    ))
    .await;
    node.refuses("dpkg --remove bothy", "Point kubelet's --kubeconfig").await;
    node.run("mv /etc/kubernetes/kubelet.conf{~,}").await;

    node.run("dpkg --remove bothy; test ! -e /usr/bin/bothy-agent").await;
    assert_eq!(node.pid("bothy-agent").await, 0);
    node.run("grep ^node-name /etc/bothy/agent.yaml; test -s /var/lib/bothy/cache.key").await;
    node.run("cp /var/lib/dpkg/info/bothy.postrm /run").await;
    let purge = "flock /var/lib/bothy/hub bash /run/bothy.postrm purge";
    node.says(&format!("{purge}; test -s /var/lib/bothy/cache.key"), "so they stay").await;
    node.run("dpkg --purge bothy bothy-manager; ip link delete hub-dummy0").await;
}

async fn failed_joins(node: &Machine<'_>, join: &str) {
    let (before, token) = (node.files().await, token_of(join));
    let dry_run = async || node.shell(&format!("{join} --dry-run")).await;
    let plan = eventually("the cluster to take the token", dry_run).await;
    assert!(plan.contains("--kubeconfig=/etc/bothy/kubelet.conf"), "{plan}");
    assert!(!plan.contains(&token[7..]) && !plan.contains("hushhush"), "{plan}");
    node.has_files(&before).await;

    node.refuses(join.split(" --").next().unwrap(), "needs a --token").await;
    node.refuses(&join.replace(&token[7..], &"0".repeat(16)), "secret part is wrong").await;
    // As on a system whose /usr cannot be written.
    let read_only = format!("unshare --mount bash -c 'mount --bind -r /usr /usr && {join}'");
    node.refuses(&read_only, "The node is as it was").await;
    // The manager approves no such group.
    let stuck = format!("{join} --organizations=strangers");
    node.refuses(&format!("{stuck} --timeout=2s"), "The node is as it was").await;
    let signal = |name: &str| {
        format!(
            "{stuck} &
            until [[ -e /var/lib/bothy/pki/token.json ]]; do kill -0 $!; sleep 0.1; done
            bothy reset || true; kill -{name} $!; wait $!"
        )
    };
    node.refuses(&signal("TERM"), "interrupted").await;
    let said = node.shell(&signal("KILL")).await.unwrap_err();
    assert!(said.contains("another `bothy join` or `bothy reset` is running"), "{said}");
    assert_eq!(node.log("kubelet"), "", "kubelet was started before the hub answered");
    node.run("bothy reset").await;
    node.has_files(&before).await;
    node.shell(&signal("KILL")).await.unwrap_err();
}

async fn as_a_new_node(node: &Machine<'_>, join: &str) {
    let (api, token) = (node.cluster().admin(), token_of(join));
    let more = "--nodepool-name=quay --node-labels=a=b --certificate-lifetime=2h";
    node.says(&format!("{join} {more}"), "was cut short").await;
    node.ready().await;
    node.comes_to_use_the_hub("kubelet", true).await;
    let labels = &api.get("/api/v1/nodes/plain").await["metadata"]["labels"];
    let keys = ["a", "apps.openyurt.io/nodepool", "openyurt.io/is-edge-worker"];
    assert_eq!(keys.map(|key| &labels[key]), ["b", "quay", "true"]);
    let requests = api.get(CSRS).await;
    let mut requests = requests["items"].as_array().unwrap().iter();
    assert!(requests.any(|csr| csr["spec"]["expirationSeconds"] == json!(7200)));
    let agent = node.pid("bothy-agent").await;
    node.says(&format!("cat /proc/{agent}/environ"), "NO_PROXY=10.0.0.0/8").await;
    node.says("systemctl cat bothy-agent.service", r#"Paths="-/var/lib/static pods""#).await;
    let readable =
        "find /etc/{bothy,systemd} /var/{lib/bothy*,log} -type f -perm /o=r -exec cat {} +";
    let open = node.run(&format!("cat /proc/{agent}/{{cmdline,environ}}; {readable}")).await;
    assert!(!open.contains(&token[7..]));

    let client = node.path("/var/lib/bothy/pki/client.pem");
    let first = fs::read(&client).unwrap();
    node.says("bothy renew certificate --dry-run", "dry run").await;
    assert_eq!(fs::read(&client).unwrap(), first);
    node.says("bothy renew certificate", "expires").await;
    assert_ne!(fs::read(&client).unwrap(), first);

    node.run("systemctl stop bothy-agent.service; rm -r /var/lib/bothy/pki").await;
    node.run("systemctl start bothy-agent.service").await;
    eventually("the agent", async || node.fetch("127.0.0.1", 10267, "/v1/healthz").await).await;
    node.refuses("bothy renew certificate", "--token").await;
    let flags = &join[join.find(" --").unwrap()..];
    node.says(&format!("bothy renew certificate {flags}"), "expires").await;
    node.fetch("127.0.0.1", 10261, "/api/v1/nodes/plain").await.unwrap();

    node.says("bothy reset", "kubectl delete node plain").await;
    assert_eq!((node.pid("kubelet").await, node.pid("bothy-agent").await), (0, 0));
}

/// With the programs of the tarball. Only YurtHub's files are there.
async fn after_yurthub(node: &Machine<'_>, url: &str, packages: &str) {
    node.give_certificate();
    fs::write(node.path("/etc/kubernetes/ca.crt"), node.cluster().ca()).unwrap();
    fs::create_dir_all(node.path("/var/lib/yurthub/pki")).unwrap();
    node.run(&format!(
        "tar -xzf {packages}/bothy-[0-9]*.tar.gz -C /usr/local --strip-components=1 --no-overwrite-dir
        cd /etc/kubernetes; rm bin/bothy*; cp ca.crt /var/lib/yurthub/pki
        mv node.pem /var/lib/yurthub/pki/yurthub-current.pem; touch '/var/lib/static pods/yurthub.yaml'
        cp /usr/local/share/bothy/kubelet.conf .; sed -i 's/--rotate-certificates//' /etc/systemd/system/kubelet.service"
    ))
    .await;
    let join = format!("bothy join {url}");
    node.refuses(&join, "this node runs YurtHub").await;
    node.run("rm '/var/lib/static pods/yurthub.yaml'").await;
    let before = node.files().await;
    node.says(&join, "plain is behind the agent").await;
    let agent = node.pid("bothy-agent").await;
    node.says(&format!("readlink /proc/{agent}/exe"), "/usr/local/bin/bothy-agent").await;
    node.says("bothy reset --keep-state", "are still in /var/lib/bothy").await;
    node.run("test -s /var/lib/bothy/pki/client.pem; rm -r /var/lib/bothy").await;
    node.has_files(&before).await;
}
