//! The member's certificate, signed by kube-controller-manager.

use std::{collections::BTreeSet, fs, os::unix::fs::PermissionsExt, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_tests::{
    Agent, AgentBuilder, CSRS, MEMBER_TOKENS, Manager, SigningCluster, eventually, temp_dir, unique,
};
use serde_json::{Value, json};

use super::{credential_id, credential_of, pair, read};
use crate::works::site::{Site, shared_member};

const KEY: &str = "karmada-kubeconfig";

fn user(site: &Site) -> String {
    format!("system:karmada:agent:{}", site.name)
}

fn secrets(site: &Site) -> String {
    format!("/api/v1/namespaces/{}/secrets", site.namespace)
}

/// The kubeconfig in the member's Secret.
async fn shared(site: &Site<'_>) -> Option<String> {
    let secret = site.local().try_get(&format!("{}/{KEY}", secrets(site))).await.ok()?;
    String::from_utf8(BASE64_STANDARD.decode(secret["data"][KEY].as_str()?).unwrap()).ok()
}

fn kept(site: &Site, agent: &Agent) -> std::path::PathBuf {
    agent.root_dir().join(format!("member-pki/{}.conf", site.name))
}

/// The certificates with which the member has written the status of this Work.
fn reported_with(site: &Site, work: &str) -> BTreeSet<String> {
    let mut events = site.control_plane.audit();
    events.retain(|event| {
        event["user"]["username"] == user(site) && event["objectRef"]["name"] == work
    });
    events.iter().map(|event| credential_of(&event["user"]).as_str().unwrap().into()).collect()
}

/// Sends Works until one is handled with this certificate alone.
async fn works_with(site: &Site<'_>, certificate: &str) {
    eventually("the certificate to be used", async || {
        let name = unique("work");
        site.deliver(&name, &[site.config_map(&name, "1")]).await;
        let logged = async || Some(reported_with(site, &name)).filter(|ids| !ids.is_empty());
        eventually("the audit log", logged).await == [credential_id(certificate)].into()
    })
    .await;
}

async fn requests(site: &Site<'_>) -> Vec<Value> {
    let list = site.central().get(CSRS).await;
    let ours = |csr: &&Value| csr["metadata"]["name"].as_str().unwrap().starts_with(&site.name);
    list["items"].as_array().unwrap().iter().filter(ours).cloned().collect()
}

fn joining(site: &Site, token: &str) -> AgentBuilder {
    site.agent()
        .flag("karmada-kubeconfig", "")
        .flag("karmada-server-addr", site.link.url())
        .flag("karmada-join-token", token)
        .flag("karmada-discovery-token-ca-cert-hash", site.control_plane.ca_pin())
        .flag("karmada-kubeconfig-namespace", &site.namespace)
        .flag("cert-rotation-checking-interval", "1s")
        .flag("cert-rotation-remaining-time-threshold", "0.9")
        // So that a stall of this machine changes no leader.
        .flag("leader-elect-lease-duration", "120s")
        .flag("leader-elect-renew-deadline", "100s")
        .patient()
}

#[tokio::test]
async fn a_token_makes_a_member_whose_replicas_share_each_renewal() {
    // Due after six seconds.
    let (central, member) =
        tokio::join!(SigningCluster::start(Duration::from_secs(60)), shared_member());
    let site = Site::between(&central, member).await;
    let (_manager, token) =
        tokio::join!(Manager::start(&central), central.bootstrap_token(MEMBER_TOKENS));
    let token = token.to_string();
    let leader = joining(&site, &token).start().await;
    site.deliver("first", &[site.config_map("first", "1")]).await;

    // A pod with an empty volume, and a token that has long expired.
    let standby = joining(&site, "abcdef.0123456789abcdef").start().await;
    let mut seen = BTreeSet::new();
    eventually("three renewals", async || {
        site.barrier().await;
        let Some(kubeconfig) = shared(&site).await else { return false };
        let theirs = fs::read_to_string(kept(&site, &standby));
        if theirs.is_ok_and(|theirs| pair(&theirs) == pair(&kubeconfig)) {
            seen.insert(pair(&kubeconfig));
        }
        seen.len() > 3
    })
    .await;
    for agent in [&leader, &standby] {
        assert_eq!(agent.metric("bothy_link_outages_total").await, Some(0.0));
        let (log, secret) = (agent.log(), token.split_once('.').unwrap().1);
        assert!(!log.contains(secret) && !log.contains("PRIVATE KEY"), "{log}");
    }
    assert_eq!(standby.metric("bothy_certificate_renewals_total").await, Some(0.0));
    let requesters =
        requests(&site).await.into_iter().map(|mut csr| csr["spec"]["username"].take());
    assert_eq!(requesters.filter(|requester| *requester != user(&site)).count(), 1);

    assert!(leader.terminate().await.success());
    standby.logs("wrote the certificate to the Secret").await;
    site.barrier().await;
}

#[tokio::test]
async fn a_rotation_rewrites_karmadas_secret_and_the_stale_mount_never_returns() {
    let central = SigningCluster::shared().await;
    let site = Site::between(central, shared_member().await).await;
    // Its life began decades ago, so it is due.
    let mounted =
        central.kubeconfig_at(&site.user().expiring_in(Duration::from_hours(1)), &site.link.url());
    let original = read(&mounted)
        .replace("\ncontexts:\n", "\n- {name: other, user: {token: kept}}\ncontexts:\n");
    let secret = json!({"metadata": {"name": KEY}, "stringData": {KEY: original, "note": "kept"}});
    site.local().create(&secrets(&site), secret).await;
    let rotating = || {
        site.agent()
            .flag("karmada-kubeconfig", &mounted)
            .flag("controllers", "*,certRotation")
            .flag("karmada-kubeconfig-namespace", &site.namespace)
    };
    let agent = rotating().start().await;
    works_with(&site, &pair(&original)[0]).await;

    let csr = central.approve_next(&user(&site)).await;
    assert_eq!(csr["spec"]["signerName"], "kubernetes.io/kube-apiserver-client");
    assert_eq!(
        csr["spec"]["usages"],
        json!(["digital signature", "key encipherment", "client auth"])
    );
    let certificate = central.certificate(csr["metadata"]["name"].as_str().unwrap()).await;
    works_with(&site, &certificate).await;
    let rewritten = async || shared(&site).await.filter(|text| *text != original);
    let rewritten = eventually("the Secret to be rewritten", rewritten).await;
    assert_eq!(pair(&rewritten)[0], certificate);
    assert!(rewritten.contains(r#""token": "kept""#));
    let secret = site.local().get(&format!("{}/{KEY}", secrets(&site))).await;
    assert_eq!(secret["data"]["note"], BASE64_STANDARD.encode("kept"));
    let dir = temp_dir();
    fs::write(dir.path().join(KEY), &rewritten).unwrap();
    let kubectl = bothy_tests::Kubectl::with_kubeconfig(&dir.path().join(KEY));
    let identity = kubectl.run(&["auth", "whoami"]).await;
    assert!(identity.contains(&user(&site)) && identity.contains("system:karmada:agents"));

    assert!(agent.terminate().await.success());
    let before = central.audit().len();
    agent.restart().await;
    works_with(&site, &certificate).await;
    let since = central.audit().split_off(before);
    let mut ours = since
        .iter()
        .filter(|event| event["user"]["username"] == user(&site) && event["verb"] != "watch");
    assert!(ours.all(|event| *credential_of(&event["user"]) == credential_id(&certificate)));

    assert!(agent.terminate().await.success());
    let _without_state = rotating().start().await;
    works_with(&site, &certificate).await;
    assert_eq!(requests(&site).await.len(), 1);
}

#[tokio::test]
async fn an_expired_member_goes_on_repairing_until_a_token_enrols_it_again() {
    let central = SigningCluster::shared().await;
    let site = Site::between(central, shared_member().await).await;
    let issue = |user| central.kubeconfig_at(&user, &site.link.url());
    let (kubeconfig, dir) = (issue(site.user()), temp_dir());
    let bootstrap = dir.path().join("later/bootstrap.conf");
    let agent = site.agent().flag("karmada-kubeconfig", &kubeconfig);
    let agent = agent.flag("karmada-bootstrap-file", &bootstrap).start().await;
    site.deliver("kept", &[site.config_map("kept", "1")]).await;

    assert!(agent.terminate().await.success());
    let lapsed = site.user().expiring_in(Duration::ZERO);
    fs::rename(issue(lapsed.clone()), &kubeconfig).unwrap();
    let api = central.api(&lapsed);
    eventually("the expiry", async || api.status("/api").await == 401).await;
    site.local().delete(&site.config_map_path("kept")).await;
    agent.restart().await;
    site.has("kept", "1").await;
    eventually("/readyz to name the cause and the remedy", async || {
        let text = agent.probes().request("GET", "/readyz").send().await.text();
        let named = text.contains("expired at") && text.contains("--karmada-bootstrap-file");
        named.then_some(()).ok_or(text)
    })
    .await;

    let token = central.bootstrap_token(MEMBER_TOKENS).await;
    fs::create_dir(bootstrap.parent().unwrap()).unwrap();
    fs::copy(central.token_kubeconfig(&token, &site.link.url()), &bootstrap).unwrap();
    let csr = central.approve_next(&token.user()).await;
    let certificate = central.certificate(csr["metadata"]["name"].as_str().unwrap()).await;
    works_with(&site, &certificate).await;
    let mode = fs::metadata(kept(&site, &agent)).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);

    // Outside a pod it makes no Secret, and the state directory is enough.
    fs::remove_file(&bootstrap).unwrap();
    assert!(agent.terminate().await.success());
    agent.restart().await;
    works_with(&site, &certificate).await;
    assert_eq!(
        site.local().status(&format!("/api/v1/namespaces/karmada-system/secrets/{KEY}")).await,
        404
    );
}
