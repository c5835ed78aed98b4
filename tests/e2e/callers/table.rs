//! Every kind of caller against every kind of resource, with the link and without.

use anyhow::{Result, ensure};
use bothy_tests::{Api, Clock, Request, User, Watch, eventually, needs_root};
use serde_json::json;

use super::edge::{Edge, Pod, STRANGER, bearing, comes_to};

const ALLOWED: u32 = 61_000;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Phase {
    Online,
    Offline,
    Restarted,
    /// Still offline, and every token has run out.
    Later,
}

/// Whom a caller must be taken for.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Is {
    Node,
    /// A pod of this ServiceAccount.
    Pod(&'static str),
    /// One who asks to be someone else, which upstream refuses.
    Impersonator,
    Refused(u16),
}

struct Caller {
    name: String,
    api: Api,
    is: Is,
    /// The first phase in which it calls.
    from: Phase,
    /// The phase from which it gets 401.
    lapses: Option<Phase>,
}

enum How<'a> {
    Get(String),
    Watch(String),
    Patch(String),
    Token(&'a Pod),
}

struct Ask<'a> {
    how: How<'a>,
    /// The only one who may, or `None` if all may who are known.
    owner: Option<Is>,
    /// What the answer holds, and no answer to anyone else may.
    mark: &'static str,
}

impl Ask<'_> {
    fn request(&self, api: &Api) -> Request {
        match &self.how {
            How::Get(path) => api.request("GET", path),
            How::Watch(list) => api.request("GET", &format!("{list}&watch=true")),
            How::Patch(path) => (api.request("PATCH", path))
                .json(&json!({"metadata": {"annotations": {"note": "written"}}}))
                .header("content-type", "application/merge-patch+json"),
            How::Token(pod) => pod.token_request(api),
        }
    }

    fn name(&self) -> String {
        match &self.how {
            How::Get(path) => format!("GET {path}"),
            How::Watch(list) => format!("a watch of {list}"),
            How::Patch(path) => format!("PATCH {path}"),
            How::Token(_) => "a TokenRequest".into(),
        }
    }

    fn is_for(&self, is: Is) -> bool {
        matches!(is, Is::Node | Is::Pod(_)) && self.owner.is_none_or(|owner| owner == is)
    }

    fn statuses(&self, is: Is, phase: Phase) -> Vec<u16> {
        match (is, self.is_for(is), &self.how) {
            (Is::Refused(status), ..) => vec![status],
            (_, false, _) if phase == Phase::Online => vec![403],
            // Some refusals are recorded. What is not is unknown.
            (_, false, _) => vec![403, 503],
            (_, true, How::Patch(_)) if phase > Phase::Online => vec![503],
            (_, true, How::Token(_)) => vec![201],
            (_, true, _) => vec![200],
        }
    }

    /// The status, and the body or a watch's first event.
    async fn send(&self, api: &Api) -> Result<(u16, String)> {
        if !matches!(self.how, How::Watch(_)) {
            let reply = self.request(api).try_send().await?;
            return Ok((reply.status, reply.text()));
        }
        let stream = self.request(api).try_stream().await?;
        if stream.status == 200 {
            return Ok((200, Watch::new(stream).try_next().await?.unwrap_or_default().to_string()));
        }
        Ok((stream.status, stream.finish().await?.text()))
    }
}

fn asks<'a>(edge: &Edge, spare: &'a Pod) -> Vec<Ask<'a>> {
    let (node, mine, theirs) = (Some(Is::Node), Some(Is::Pod("mine")), Some(Is::Pod("theirs")));
    let mut asks = Vec::new();
    for (resource, name, owner, mark) in [
        ("secrets", "mounted", node, "c2VjcmV0LXRleHQh"),
        ("configmaps", "mine", mine, "text-of-mine"),
        ("configmaps", "theirs", theirs, "text-of-theirs"),
        ("pods", "mine", node, "image-of-pod"),
    ] {
        let list = if resource == "pods" { edge.node_pods() } else { edge.list_of(resource, name) };
        let object = edge.path(&format!("{resource}/{name}"));
        let hows = [How::Get(object), How::Get(list.clone()), How::Watch(list)];
        asks.extend(hows.map(|how| Ask { how, owner, mark }));
    }
    asks.extend([
        Ask { how: How::Get("/apis/apps/v1".into()), owner: None, mark: "statefulsets" },
        Ask { how: How::Token(spare), owner: node, mark: "\"token\":\"ey" },
        Ask {
            how: How::Patch(format!("/api/v1/nodes/{}", edge.name)),
            owner: node,
            mark: "kubeletEndpoint",
        },
        Ask { how: How::Patch(edge.path("configmaps/mine")), owner: mine, mark: "text-of-mine" },
    ]);
    asks
}

/// A right answer may take some tries, while upstream's authorizers catch up. A leak fails at once.
async fn check(caller: &Caller, asks: &[Ask<'_>], phase: Phase) {
    let lapsed = caller.lapses.is_some_and(|lapses| lapses <= phase);
    let is = if lapsed { Is::Refused(401) } else { caller.is };
    let api = caller.api.keep_alive();
    for ask in asks {
        let what = format!("{phase:?}, {}: {}", caller.name, ask.name());
        let statuses = ask.statuses(is, phase);
        eventually(&what, async || {
            let (status, text) = ask.send(&api).await?;
            let leak = asks.iter().find(|other| !other.is_for(is) && text.contains(other.mark));
            assert!(leak.is_none() && (status >= 400 || statuses[0] < 400), "{what}: {text}");
            ensure!(statuses.contains(&status), "{status} {text}");
            ensure!(status >= 400 || text.contains(ask.mark), "{text}");
            Ok(())
        })
        .await;
    }
}

fn as_kubelet(api: &Api) -> Api {
    api.with_header("user-agent", "kubelet/v1.34.3 (linux/amd64) kubernetes/df11db1")
}

fn as_front_proxy(api: &Api) -> Api {
    api.with_header("x-remote-user", "admin").with_header("x-remote-group", "system:masters")
}

fn impersonating(api: &Api, user: &str) -> Api {
    api.with_header("impersonate-user", user).with_header("impersonate-group", "system:nodes")
}

fn callers_without_tokens(edge: &Edge) -> Vec<Caller> {
    let (root, stranger) = (&edge.plain, &edge.plain.as_user(STRANGER));
    let certified =
        |user| edge.cluster.api(&user).at(&format!("https://{}", edge.agent.pod_address()));
    let mut callers = vec![
        ("root".into(), as_kubelet(root), Is::Node),
        ("an allowed user".into(), root.as_user(ALLOWED), Is::Node),
        ("root with X-Remote-*".into(), as_front_proxy(root), Is::Node),
        ("root impersonating".into(), impersonating(root, "admin"), Is::Impersonator),
        ("the node's certificate".into(), certified(User::node(&edge.name)), Is::Refused(401)),
        ("the administrator's certificate".into(), certified(User::admin()), Is::Refused(401)),
    ];
    for (who, api, status) in [("another user", stranger, 403), ("a pod", &edge.tls, 401)] {
        let disguises = [
            ("no token", api.clone()),
            ("kubelet's User-Agent", as_kubelet(api)),
            ("Impersonate-*", impersonating(api, &edge.user())),
            ("X-Remote-*", as_front_proxy(api)),
            ("an empty token", api.with_header("authorization", "Bearer ")),
            ("a password", api.with_header("authorization", "Basic YTpi")),
        ];
        let named = |(with, api)| (format!("{who} with {with}"), api, Is::Refused(status));
        callers.extend(disguises.map(named));
    }
    let always = |(name, api, is)| Caller { name, api, is, from: Phase::Online, lapses: None };
    callers.into_iter().map(always).collect()
}

/// A token that has read its ConfigMap, and whose pod has then been deleted.
async fn revoked_token(edge: &Edge, pod: &Pod) -> String {
    let (token, read) = (pod.token(&edge.plain).await, edge.path("configmaps/mine"));
    comes_to(&bearing(&edge.tls, &token), &read, &[200]).await;
    edge.delete(pod).await;
    // The API server remembers a token for ten seconds, and the hub for its interval.
    comes_to(&edge.cluster.bearer(&token), &read, &[401]).await;
    comes_to(&bearing(&edge.tls, &token), &read, &[401]).await;
    token
}

async fn callers_with_tokens(edge: &Edge, [mine, theirs, gone]: [&Pod; 3]) -> Vec<Caller> {
    use Phase::{Later, Offline, Online};
    let (own, other) = (mine.token(&edge.plain).await, theirs.token(&edge.plain).await);
    let (renewed, revoked) = (mine.token(&edge.plain).await, revoked_token(edge, gone).await);
    let (direct, unseen) = (mine.token(&edge.upstream).await, mine.token(&edge.upstream).await);
    let forged =
        format!("{}.{}", other.rsplit_once('.').unwrap().0, own.rsplit_once('.').unwrap().1);
    let expired = edge.cluster.token_expiring_in(&own, -120);
    let (me, nobody) = (Is::Pod("mine"), Is::Refused(401));

    let mut callers = Vec::new();
    for (door, api) in [
        ("the TLS port", edge.tls.clone()),
        ("the plain port as another user", edge.plain.as_user(STRANGER)),
        ("the plain port as root", edge.plain.clone()),
    ] {
        let with = |token: &str| bearing(&api, token);
        let impersonator = impersonating(&with(&own), &edge.user());
        let holders = [
            ("a relayed token", with(&own), me, Online, None),
            ("another pod's token", with(&other), Is::Pod("theirs"), Online, None),
            ("a relayed token, first used offline", with(&renewed), me, Offline, None),
            ("a token that was not relayed", with(&direct), me, Online, Some(Later)),
            ("a sound token that the hub has never seen", with(&unseen), nobody, Offline, None),
            ("a token and kubelet's User-Agent", as_kubelet(&with(&own)), me, Online, None),
            ("a token and X-Remote-*", as_front_proxy(&with(&own)), me, Online, None),
            ("a token and Impersonate-*", impersonator, Is::Impersonator, Online, None),
            ("a forged token", with(&forged), nobody, Online, None),
            ("a revoked token", with(&revoked), nobody, Online, None),
            ("a token that had expired", with(&expired), nobody, Online, None),
        ];
        callers.extend(holders.map(|(name, api, is, from, lapses)| Caller {
            name: format!("{name} on {door}"),
            api,
            is,
            from,
            lapses,
        }));
    }
    callers
}

/// On the admin port only the user counts.
async fn check_admin_port(edge: &Edge, token: &str) {
    let admin = edge.agent.admin();
    for allowed in [admin.clone(), admin.as_user(ALLOWED)] {
        let listed = async || allowed.try_get("/pods").await;
        assert!(eventually("/pods", listed).await.to_string().contains("image-of-pod"));
    }
    let stranger = admin.as_user(STRANGER);
    for api in [as_kubelet(&stranger), bearing(&stranger, token), as_front_proxy(&stranger)] {
        let reply = api.request("GET", "/pods").send().await;
        assert!(reply.status == 403 && !reply.text().contains("image-of-pod"), "{reply:?}");
    }
}

#[tokio::test]
async fn each_caller_gets_what_is_its_own_and_nothing_else() {
    if needs_root("to call as other users") {
        return;
    }
    let clock = Clock::new();
    let edge =
        Edge::start(|agent| agent.clock(&clock).flag("allowed-users", format!("root,{ALLOWED}")));
    let edge = edge.await;
    let secret = json!({"metadata": {"name": "mounted"}, "stringData": {"text": "secret-text!"}});
    edge.upstream.create(&edge.path("secrets"), secret).await;
    tokio::join!(edge.account("mine"), edge.account("theirs"));
    let (mine, theirs) = (edge.pod("mine", "mine").await, edge.pod("theirs", "theirs").await);
    let (gone, spare) = (edge.pod("gone", "mine").await, edge.pod("zero", "mine").await);
    let _kubelet = edge.kubelet("zero").await;

    let mut callers = callers_without_tokens(&edge);
    callers.extend(callers_with_tokens(&edge, [&mine, &theirs, &gone]).await);
    let (asks, token) = (asks(&edge, &spare), spare.token(&edge.plain).await);
    for phase in [Phase::Online, Phase::Offline, Phase::Restarted, Phase::Later] {
        match phase {
            Phase::Online => {}
            Phase::Offline => edge.go_offline().await,
            Phase::Restarted => edge.restart_offline().await,
            Phase::Later => clock.shift(3600),
        }
        for caller in callers.iter().filter(|caller| caller.from <= phase) {
            check(caller, &asks, phase).await;
        }
        check_admin_port(&edge, &token).await;
    }
    let log = edge.agent.log();
    assert!(!log.contains("panicked") && !log.contains("eyJ"), "{log}");
}
