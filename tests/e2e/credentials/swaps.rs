//! Ready-made kubeconfigs that someone else replaces.

use std::{
    fs,
    os::unix::fs::symlink,
    path::PathBuf,
    time::{Duration, UNIX_EPOCH},
};

use bothy_tests::{Agent, Clock, Cluster, JSON, Link, User, eventually, temp_dir, unique};
use serde_json::json;
use tempfile::TempDir;

use super::{credential_id, credential_of, pair, read};
use crate::{
    hub::support::{Collection, Events, list},
    works::site::Site,
};

/// Long enough for a slow machine to get going.
const SHORT_LIFE: Duration = Duration::from_secs(30);
const TABLE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io";

/// A node whose kubeconfig names its certificate, key and authority as files.
struct Node {
    cluster: &'static Cluster,
    user: User,
    dir: TempDir,
}

#[derive(Clone, Copy, Debug)]
enum Swap {
    InPlace,
    Rename,
    Symlink,
}

impl Node {
    async fn new() -> Self {
        let user = User::new(&unique("edge"), &["system:masters"]);
        let node = Self { cluster: Cluster::shared().await, user, dir: temp_dir() };
        node.put(Swap::InPlace, "ca.crt", &node.cluster.ca());
        node
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn put(&self, swap: Swap, name: &str, content: &str) {
        let (draft, link) = (self.path(&unique("draft")), self.path("link"));
        fs::write(&draft, content).unwrap();
        match swap {
            Swap::InPlace => fs::write(self.path(name), content),
            Swap::Rename => fs::rename(draft, self.path(name)),
            Swap::Symlink => symlink(draft, &link).and_then(|()| fs::rename(link, self.path(name))),
        }
        .unwrap();
    }

    /// Returns the new certificate.
    fn issue(&self, swap: Swap, user: &User) -> String {
        let [certificate, key] = pair(&read(&self.cluster.kubeconfig(user)));
        self.put(swap, "client.crt", &certificate);
        self.put(swap, "client.key", &key);
        certificate
    }

    fn point_at(&self, swap: Swap, link: &Link) {
        let kubeconfig = json!({
            "clusters": [{"name": "c", "cluster": {"server": link.url(), "certificate-authority": "ca.crt"}}],
            "users": [{"name": "u", "user": {"client-certificate": "client.crt", "client-key": "client.key"}}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "x",
        });
        self.put(swap, "kubeconfig", &kubeconfig.to_string());
    }

    async fn start(&self, heartbeat_seconds: &str) -> Agent {
        let agent = Agent::builder().node("edge", "", &self.path("kubeconfig"));
        let agent = agent.flag("heartbeat-interval-seconds", heartbeat_seconds);
        agent.patient().start().await
    }

    /// Resolves once the API server refuses the short-lived certificates issued so far.
    fn expiry(&self) -> impl Future<Output = ()> + use<> {
        let api = self.cluster.api(&self.user.clone().expiring_in(SHORT_LIFE));
        async move { eventually("the expiry", async || api.status("/api").await == 401).await }
    }
}

async fn uses(agent: &Agent, certificate: &str) {
    let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
    eventually("the certificate to be used", async || {
        let request =
            agent.api().request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews");
        let answer = request.json(&review).send().await.json();
        *credential_of(&answer["status"]["userInfo"]) == credential_id(certificate)
    })
    .await;
}

/// Waits until a large write goes over `link`.
async fn goes_over(agent: &Agent, maps: &Collection, link: &Link) {
    let object = json!({"metadata": {"name": "dry"}, "data": {"value": "x".repeat(50_000)}});
    eventually("the new address to be used", async || {
        let before = link.traffic().up;
        agent.api().create(&maps.query("dryRun=All"), object.clone()).await;
        link.traffic().up - before >= 50_000
    })
    .await;
}

#[tokio::test]
async fn certificates_authorities_and_servers_are_swapped_under_open_watches() {
    let node = Node::new().await;
    let maps = Collection::config_maps(node.cluster, &node.cluster.namespace().await);
    maps.fill("item", 1, 10).await;
    let links = [(); 5].map(|()| Link::to(node.cluster));
    node.point_at(Swap::InPlace, &links[0]);
    let first = node.issue(Swap::InPlace, &node.user.clone().expiring_in(SHORT_LIFE));
    let expiry = node.expiry();
    let agent = node.start("1").await;
    uses(&agent, &first).await;
    let mut viewed = Events::after_list(&agent.api(), &maps.path, JSON).await;
    let mut relayed = Events::open(&agent.api(), &maps.cached(), TABLE).await;
    relayed.take(1).await;
    let mut both_see_a_change = async || {
        let name = unique("map");
        maps.put(&name, "1").await;
        viewed.expect(&[&format!("ADDED {name}")]).await;
        assert_eq!(relayed.next().await.change, "ADDED");
    };

    // The last is a write through the symlink of the one before.
    let swaps = [Swap::InPlace, Swap::Rename, Swap::Symlink, Swap::InPlace];
    for (swap, link) in swaps.into_iter().zip(&links[1..]) {
        uses(&agent, &node.issue(swap, &node.user)).await;
        both_see_a_change().await;

        // The address is new at the same time, but is of no use until the authority is right.
        let stranger = rcgen::generate_simple_self_signed([]).unwrap().cert.pem();
        node.put(swap, "ca.crt", &stranger);
        let logged = agent.log().len();
        node.point_at(swap, link);
        let refusal = format!("{}: TLS", link.url());
        eventually("the refusal", async || agent.log()[logged..].contains(&refusal)).await;
        both_see_a_change().await;
        node.put(swap, "ca.crt", &(stranger + &node.cluster.ca()));
        goes_over(&agent, &maps, link).await;
        both_see_a_change().await;
    }

    let [other, _] = pair(&read(&node.cluster.kubeconfig(&node.user)));
    let (in_use, logged) = (read(&node.path("client.crt")), agent.log().len());
    node.put(Swap::Rename, "client.crt", &other);
    eventually("a warning", async || agent.log()[logged..].contains("keeping the old")).await;
    uses(&agent, &in_use).await;

    // The watches are still on the first connection, whose next probe gets a 401. Nothing shows
    // when that was, and a pause that is too short only makes the test miss it.
    expiry.await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    both_see_a_change().await;
    assert_eq!(agent.metric("bothy_link_outages_total").await, Some(0.0));
}

#[tokio::test]
async fn an_expiry_between_probes_is_an_outage_with_a_cause_and_no_401() {
    let node = Node::new().await;
    let maps = Collection::config_maps(node.cluster, &node.cluster.namespace().await);
    maps.fill("item", 1, 10).await;
    let link = Link::to(node.cluster);
    node.point_at(Swap::InPlace, &link);
    let first = node.issue(Swap::InPlace, &node.user.clone().expiring_in(SHORT_LIFE));
    let expiry = node.expiry();
    let agent = node.start("3600").await;
    uses(&agent, &first).await;
    let online = list(&agent.api(), &maps.path, JSON).await;
    let mut watch = Events::after_list(&agent.api(), &maps.path, JSON).await;

    expiry.await;
    assert_eq!(list(&agent.api(), &maps.path, JSON).await.names(), online.names());
    agent.logs("(401): the client certificate expired at 2").await;
    let write = agent.api().request("POST", &maps.path).json(&json!({"metadata": {"name": "a"}}));
    let refusal = write.send().await;
    assert!(refusal.status == 503 && refusal.text().contains("expired at"), "{refusal:?}");

    maps.put("meanwhile", "1").await;
    uses(&agent, &node.issue(Swap::Symlink, &node.user)).await;
    watch.expect(&["ADDED meanwhile"]).await;
}

#[tokio::test]
async fn a_clock_in_1970_is_named_and_the_link_comes_up_once_it_is_right() {
    let (cluster, clock) = (Cluster::shared().await, Clock::new());
    clock.shift(86_400 - i64::try_from(UNIX_EPOCH.elapsed().unwrap().as_secs()).unwrap());
    let agent = Agent::builder().node("edge", "", &cluster.kubeconfig(&User::admin()));
    let agent = agent.clock(&clock).start().await;
    agent
        .logs("its certificate is not valid until 1975-01-01T00:00:00Z: this machine's clock")
        .await;
    clock.shift(0);
    eventually("the link", async || agent.api().status("/version").await == 200).await;
}

#[tokio::test]
async fn the_members_own_kubeconfig_is_followed_but_not_to_another_cluster() {
    let site = Site::shared().await;
    let kubeconfig = site.member.kubeconfig(&User::new(&unique("nobody"), &[]));
    let agent = site.agent_as(&kubeconfig).start().await;
    site.create("first", &[site.config_map("first", "1")]).await;
    agent.logs("forbidden").await;
    fs::rename(site.member.kubeconfig(&User::admin()), &kubeconfig).unwrap();
    site.applied("first").await;

    fs::rename(site.control_plane.kubeconfig(&User::admin()), &kubeconfig).unwrap();
    agent.logs("names another server, which takes a restart").await;
    site.deliver("second", &[site.config_map("second", "2")]).await;
    site.has("second", "2").await;
}
