//! The way upstream: silent, slow, proxied, or one of several.

use std::time::Duration;

use bothy_tests::{Agent, Cluster, ConnectProxy, JSON, Link, User, eventually};
use futures::future::join_all;
use serde_json::json;

use super::support::*;

#[tokio::test]
async fn a_silent_cut_is_survived_on_new_connections_with_watches_open() {
    let site = Site::with(Site::impatient).await;
    site.maps.fill("item", 1, 10).await;
    let mut watch = Events::after_list(&site.hub, &site.maps.path, JSON).await;
    let table = "application/json;as=Table;v=v1;g=meta.k8s.io";
    let mut relayed = Events::open(&site.hub, &site.maps.cached(), table).await;
    relayed.take(1).await;

    // No request is waiting, so the hub has to notice by itself.
    site.link.cut();
    site.link_is(false).await;
    eventually("the dead connection to be dropped", async || site.link.traffic().opened > 1).await;
    assert!(!matches!(relayed.try_next().await, Ok(Some(event)) if event.change != "ERROR"));
    site.maps.put("during", "1").await;
    assert_eq!(list(&site.hub, &site.maps.path, JSON).await.names(), ["item-0000"]);

    site.link.heal_for_new_connections();
    watch.expect(&["ADDED during"]).await;
    site.maps.put("after", "1").await;
    watch.expect(&["ADDED after"]).await;
    assert_eq!(site.metric("bothy_link_outages_total").await, 1.0);
}

#[tokio::test]
async fn cached_reads_do_not_wait_for_a_silent_link_to_be_given_up() {
    let site =
        Site::with(|agent| Site::usual_timeout(agent).flag("heartbeat-failed-retry", "100")).await;
    site.maps.fill("item", 1, 10).await;
    let paths = [site.maps.path.clone(), site.maps.item("item-0000"), "/version".into()];
    let answers = async || join_all(paths.iter().map(|path| site.hub.get(path))).await;
    let online = answers().await;
    site.link.cut();
    assert_eq!(answers().await, online);
    assert_eq!(site.hub.get(&site.maps.cached()).await["items"], online[0]["items"]);
    assert_eq!(site.metric("bothy_link_outages_total").await, 0.0);
}

#[tokio::test]
async fn no_request_hangs_on_a_silent_link() {
    let site = Site::with(Site::impatient).await;
    site.link.cut();
    let secrets = site.path("secrets");
    let requests = [
        site.hub.request("GET", &secrets),
        site.hub.request("GET", &with(&secrets, "resourceVersion=0")),
        site.hub.request("GET", &with(&secrets, "watch=true")),
        site.hub.request("POST", &site.maps.path).json(&json!({"metadata": {"name": "a"}})),
        site.hub
            .request("POST", &site.path("pods/a/exec?command=true"))
            .header("connection", "Upgrade")
            .header("upgrade", "SPDY/3.1"),
    ];
    let stranger = site.hub.request("GET", &secrets).header("authorization", "Bearer some-token");
    let (replies, refusal) = tokio::join!(join_all(requests.map(|it| it.send())), stranger.send());
    assert_eq!(refusal.status, 401, "a token that the hub has never seen: {refusal:?}");
    for (n, reply) in replies.iter().enumerate() {
        assert_unavailable(reply, &format!("request {n}"));
    }
}

#[tokio::test]
async fn a_response_that_stalls_while_probes_pass_is_replaced_from_the_cache() {
    let site = Site::with(Site::impatient).await;
    site.maps.fill("item", 20, 10_000).await;
    let mut watch = Events::after_list(&site.hub, &site.maps.path, JSON).await;
    let online = list(&site.hub, &site.maps.path, JSON).await;
    site.go_offline().await;
    // The stall counts from the start of a connection, so it needs a new one.
    site.link.heal();
    site.link.stall_after(50_000);
    site.link_is(true).await;

    // An answer that had begun can only be broken off. The client's next try must succeed.
    let answer = match try_list(&site.hub, &site.maps.path, JSON).await {
        Ok(answer) => answer,
        Err(_) => list(&site.hub, &site.maps.path, JSON).await,
    };
    assert_eq!(answer, online);
    site.maps.put("after", "1").await;
    site.link.heal_for_new_connections();
    watch.expect(&["ADDED after"]).await;
}

#[tokio::test]
async fn a_slow_distant_link_does_not_flap() {
    let site =
        Site::with(|agent| Site::usual_timeout(agent).flag("heartbeat-interval-seconds", "1"))
            .await;
    site.maps.fill("item", 30, 10_000).await;
    site.stop().await;
    site.link.delay(Duration::from_millis(600));
    site.link.throttle(Some(32_000));
    site.agent.restart().await;
    site.link_is(true).await;
    let opened = site.link.traffic().opened;

    // The list fills the link for longer than a silent one is tolerated.
    let mut watch = Events::after_list(&site.hub, &site.maps.path, JSON).await;
    for _ in 0..if bothy_tests::long() { 600 } else { 3 } {
        let name = bothy_tests::unique("written");
        site.hub.create(&site.maps.path, json!({"metadata": {"name": name}})).await;
        watch.expect(&[&format!("ADDED {name}")]).await;
    }
    assert_eq!(site.metric("bothy_link_outages_total").await, 0.0);
    assert_eq!(site.link.traffic().opened, opened);
}

#[tokio::test]
async fn each_credential_has_one_connection() {
    let site = Site::start().await;
    let request = site.path("serviceaccounts/default/token");
    let token = site.upstream.create(&request, json!({"spec": {}})).await["status"]["token"].take();
    let pod = site.hub.with_header("authorization", &format!("Bearer {}", token.as_str().unwrap()));
    let watch = async |n| {
        let path = site.maps.query(&format!("labelSelector=group%3Dg{n}"));
        site.hub.get(&path).await;
        Events::after_list(&site.hub, &path, JSON).await
    };
    let _watches = join_all((0..30).map(watch)).await;
    assert_eq!(site.link.traffic().opened, 1);
    join_all((0..30).map(|_| pod.get("/version"))).await;
    assert_eq!(site.link.traffic().opened, 2);
}

async fn two_servers(mode: &str) -> (Collection, [Link; 2], Agent) {
    let cluster = Cluster::shared().await;
    let links = [Link::to(cluster), Link::to(cluster)];
    let servers = format!("{},{}", links[0].url(), links[1].url());
    let agent = Agent::builder().node("edge", &servers, &cluster.kubeconfig(&User::admin()));
    let agent = Site::impatient(agent).flag("lb-mode", mode).start().await;
    (Collection::config_maps(cluster, &cluster.namespace().await), links, agent)
}

/// Which link a large write goes over.
async fn in_use(maps: &Collection, links: &[Link; 2], agent: &Agent) -> Option<usize> {
    let before = links.each_ref().map(|link| link.traffic().up);
    let object = json!({"metadata": {"name": "dry"}, "data": {"value": noise(0, 20_000)}});
    let request = agent.api().request("POST", &maps.query("dryRun=All")).json(&object);
    request.send().await.success().ok()?;
    (0..2).find(|&n| links[n].traffic().up - before[n] >= 20_000)
}

#[tokio::test]
async fn round_robin_fails_over_whether_a_server_refuses_or_goes_silent() {
    let (maps, links, agent) = two_servers("rr").await;
    let mut used = eventually("a server", async || in_use(&maps, &links, &agent).await).await;
    let mut watch = Events::after_list(&agent.api(), &maps.path, JSON).await;
    for (name, fail) in [("refused", Link::refuse as fn(&Link)), ("silent", Link::cut)] {
        links[1 - used].heal();
        fail(&links[used]);
        maps.put(name, "1").await;
        watch.expect(&[&format!("ADDED {name}")]).await;
        for (n, healthy) in [(used, 0.0), (1 - used, 1.0)] {
            let series =
                format!("node_yurthub_server_healthy_status{{server=\"{}\"}}", links[n].url());
            assert_eq!(agent.metric(&series).await, Some(healthy));
        }
        used = 1 - used;
        assert_eq!(in_use(&maps, &links, &agent).await, Some(used));
    }
}

#[tokio::test]
async fn priority_fails_over_and_returns_to_the_first_server() {
    let (maps, links, agent) = two_servers("priority").await;
    let moves_to = async |n| {
        eventually("a move", async || in_use(&maps, &links, &agent).await == Some(n)).await;
    };
    moves_to(0).await;
    let mut watch = Events::after_list(&agent.api(), &maps.path, JSON).await;
    links[0].refuse();
    moves_to(1).await;
    maps.put("second", "1").await;
    watch.expect(&["ADDED second"]).await;
    links[0].heal();
    moves_to(0).await;

    // The watch may still be on the second server's connection, and must not go deaf with it.
    links[1].cut();
    maps.put("first", "1").await;
    watch.expect(&["ADDED first"]).await;
}

#[tokio::test]
async fn a_server_is_reached_over_ipv6_or_through_https_proxy() {
    let cluster = Cluster::shared().await;
    let maps = Collection::config_maps(cluster, &cluster.namespace().await);
    let (link, proxy) = (Link::ipv6_to(cluster), ConnectProxy::to(cluster.address()));
    let kubeconfig = cluster.kubeconfig(&User::admin());
    // Nothing listens there, so only the proxy leads anywhere.
    let unused = bothy_tests::Port::free();
    let proxied = Agent::builder()
        .node("edge", &format!("https://localhost:{unused}"), &kubeconfig)
        .env("HTTPS_PROXY", proxy.url().replace("//", "//user:secret@"));
    for agent in [Agent::builder().node("edge", &link.url(), &kubeconfig), proxied] {
        let (agent, name) = (agent.patient().start().await, bothy_tests::unique("map"));
        maps.settle().await;
        let mut watch = Events::after_list(&agent.api(), &maps.path, JSON).await;
        agent.api().create(&maps.path, json!({"metadata": {"name": name}})).await;
        watch.expect(&[&format!("ADDED {name}")]).await;
        assert!(!agent.log().contains("secret"));
    }
    assert_eq!(link.traffic().opened, 1);
    let authorization = Some("Basic dXNlcjpzZWNyZXQ=".into());
    let tunnel = bothy_tests::Tunnel { target: format!("localhost:{unused}"), authorization };
    assert_eq!(proxy.tunnels(), [tunnel]);
}

#[tokio::test]
async fn repeated_outages_leak_nothing_and_a_signal_still_stops_the_hub() {
    let site = Site::start().await;
    let mut watch = Events::after_list(&site.hub, &site.maps.path, JSON).await;
    let descriptors = site.agent.descriptors();
    site.go_offline().await;
    for _ in 0..300 {
        assert_eq!(site.get(&with(&site.path("secrets"), "watch=true")).await.status, 503);
    }
    for _ in 0..2 {
        site.go_online().await;
        site.go_offline().await;
    }
    site.metric_reaches("node_yurthub_closable_conns_collector", |open| open == 0.0).await;
    eventually("descriptors to close", async || site.agent.descriptors() <= descriptors + 2).await;
    site.stop().await;
    assert_eq!(watch.try_next().await.unwrap(), None);
}

#[tokio::test]
async fn a_server_that_has_not_read_its_roles_costs_no_view() {
    let cluster = Cluster::builder().start().await;
    let site = Site::as_user(&cluster, |name| User::new(name, &[]), |agent| agent).await;
    grant(&cluster, &site.namespace, &site.name, &["list", "watch"]).await;
    site.maps.fill("item", 1, 10).await;
    let _watch = Events::after_list(&site.hub, &site.maps.path, JSON).await;
    site.go_offline().await;

    // The real thing lasts only moments.
    let rbac = "/apis/rbac.authorization.k8s.io/v1";
    site.upstream.delete(&format!("{rbac}/clusterrolebindings")).await;
    site.upstream.delete(&format!("{rbac}/namespaces/{}/rolebindings", site.namespace)).await;
    let user = cluster.api(&User::new(&site.name, &[]));
    for path in ["/readyz", &site.maps.path] {
        eventually("the rights to go", async || user.status(path).await == 403).await;
    }
    site.link.heal();
    eventually("the server to be passed over", async || {
        let write = site.hub.request("POST", &site.maps.path).json(&json!({})).send().await;
        assert_eq!(write.status, 503);
        String::from_utf8_lossy(&write.body).contains("it is not ready")
    })
    .await;
    site.reboot_offline().await;
    assert_eq!(list(&site.hub, &site.maps.path, JSON).await.names(), ["item-0000"]);
}
