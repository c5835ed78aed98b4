//! A bad request gets an error, and a bad client harms no other.

use bothy_tests::{Api, JSON, PROTOBUF, in_time};
use futures::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::support::*;

/// Sends bytes and returns the answer's status code, or nothing if the connection is just closed.
async fn raw(site: &Site<'_>, request: &[u8]) -> Option<u16> {
    let mut socket = TcpStream::connect(site.agent.address()).await.unwrap();
    let (mut from, mut to) = socket.split();
    let mut line = [0; 12];
    let send = async {
        // The hub may answer and close before it has taken everything.
        to.write_all(request).await.ok();
        std::future::pending().await
    };
    let receive = in_time("an answer", from.read_exact(&mut line));
    tokio::select! { received = receive => received.ok()?, never = send => never };
    String::from_utf8_lossy(&line[9..]).parse().ok()
}

/// A well-behaved client, which must notice nothing.
async fn bystander(site: &Site<'_>) -> Events {
    Events::after_list(&site.hub, &site.maps.path, JSON).await
}

async fn assert_unharmed(site: &Site<'_>, mut bystander: Events) {
    site.go_online().await;
    site.hub.create(&site.maps.path, serde_json::json!({"metadata": {"name": "after"}})).await;
    bystander.expect(&["ADDED after"]).await;
}

#[tokio::test]
async fn malformed_http_is_refused() {
    let site = Site::start().await;
    let bystander = bystander(&site).await;
    let post =
        format!("POST {} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {JSON}\r\n", site.maps.path);
    let many: String = (0..5_000).map(|n| format!("h{n}: 1\r\n")).collect();
    for (request, status) in [
        ("nonsense\r\n\r\n".to_owned(), 400),
        ("\x16\x03\x01\x02\x00\x01\x00\x01\x03\x03\r\n\r\n".into(), 400),
        ("GET /version HTTP/9.9\r\n\r\n".into(), 400),
        ("GET /version HTTP/1.1\r\nno colon\r\n\r\n".into(), 400),
        (format!("{post}Content-Length: -1\r\n\r\n"), 400),
        (format!("{post}Content-Length: 1\r\nContent-Length: 2\r\n\r\n{{}}"), 400),
        (format!("{post}Transfer-Encoding: chunked\r\n\r\nzz\r\n"), 400),
        (format!("GET /version HTTP/1.1\r\n{many}\r\n"), 431),
        (format!("GET /version HTTP/1.1\r\nh: {}\r\n\r\n", "x".repeat(200_000)), 431),
    ] {
        assert_eq!(raw(&site, request.as_bytes()).await, Some(status), "{request:.80}");
    }
    for request in [
        "OPTIONS * HTTP/1.1\r\nHost: localhost\r\n\r\n".to_owned(),
        format!("CONNECT {} HTTP/1.1\r\n\r\n", site.link.address()),
        format!("GET /{} HTTP/1.1\r\nHost: localhost\r\n\r\n", "x".repeat(60_000)),
        "GET /api/v1/namespaces//configmaps/%ff%00/../%2e%2e HTTP/1.1\r\nHost: localhost\r\n\r\n"
            .into(),
        "GET /apis/// HTTP/1.1\r\nHost: localhost\r\nUser-Agent: é\r\nAccept: ;;,=é\r\n\r\n".into(),
    ] {
        assert!(raw(&site, request.as_bytes()).await.is_some(), "{request:.80}");
    }
    assert_unharmed(&site, bystander).await;
    assert_eq!(site.link.traffic().opened, 1, "a client broke the connection that all share");
}

#[tokio::test]
async fn a_huge_body_is_refused_whether_or_not_it_is_announced() {
    let site = Site::start().await;
    let bystander = bystander(&site).await;
    for offline in [false, true] {
        if offline {
            site.go_offline().await;
        }
        for resource in ["configmaps", "events", "serviceaccounts/default/token"] {
            let path = site.path(resource);
            let head =
                format!("POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {JSON}\r\n");
            let announced = format!("{head}Content-Length: 1000000000000\r\n\r\n");
            assert_eq!(raw(&site, announced.as_bytes()).await, Some(413), "{path}");
            let size = (3 << 20) + 1;
            let chunked =
                format!("{head}Transfer-Encoding: chunked\r\n\r\n{size:x}\r\n{}", " ".repeat(size));
            let status = raw(&site, chunked.as_bytes()).await;
            assert!(status == Some(413) || offline && status == Some(503), "{path}: {status:?}");
        }
    }
    assert_unharmed(&site, bystander).await;
}

#[tokio::test]
async fn bodies_that_the_hub_reads_may_be_garbage_or_nested_without_end() {
    let site = Site::start().await;
    let bystander = bystander(&site).await;
    let groups = protobuf::seal("v1", "Event", &vec![0x0b; 200_000]);
    let bodies = [
        (JSON, "[".repeat(200_000).into_bytes()),
        (JSON, r#"{"spec":"#.repeat(50_000).into_bytes()),
        (JSON, Vec::new()),
        (JSON, b"\xff\xfe".to_vec()),
        (PROTOBUF, groups),
        (PROTOBUF, b"k8s\0\x12\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01".to_vec()),
    ];
    for offline in [false, true] {
        if offline {
            site.go_offline().await;
        }
        for resource in ["events", "serviceaccounts/default/token"] {
            for (n, (content_type, body)) in bodies.iter().enumerate() {
                let request = site.hub.request("POST", &site.path(resource)).body(body.clone());
                let status = request.header("content-type", content_type).send().await.status;
                let theirs = site.upstream.request("POST", &site.path(resource)).body(body.clone());
                let theirs = theirs.header("content-type", content_type).send().await.status;
                if offline {
                    assert!([400, 503].contains(&status), "body {n} to {resource}: {status}");
                } else {
                    assert_eq!(status, theirs, "body {n} to {resource}");
                }
            }
        }
    }
    assert_unharmed(&site, bystander).await;
}

/// Whether a read succeeds. A watch can be refused by its first event, too.
async fn succeeds(api: &Api, path: &str) -> bool {
    let mut stream = api.request("GET", path).stream().await;
    stream.status == 200
        && !stream.chunk().await.unwrap().unwrap_or_default().starts_with(br#"{"type":"ERROR""#)
}

#[tokio::test]
async fn odd_queries_are_taken_or_refused_as_the_api_server_does() {
    let site = Site::start().await;
    site.maps.fill("item", 3, 10).await;
    let bystander = bystander(&site).await;
    let queries = [
        "limit=many",
        "limit=-1",
        "limit=99999999999999999999&resourceVersion=0",
        "resourceVersion=soon",
        "resourceVersion=-1&watch=true",
        "resourceVersion=soon&watch=true",
        "resourceVersion=0&resourceVersionMatch=Exact",
        "resourceVersion=0&resourceVersionMatch=Roughly",
        "resourceVersionMatch=NotOlderThan",
        "resourceVersion=0&labelSelector=%3D%3D%3D",
        "resourceVersion=0&labelSelector=%ff%00",
        "resourceVersion=0&fieldSelector=no.such.field%3D1",
        "watch=true&fieldSelector=metadata.name",
        "watch=true&timeoutSeconds=soon",
        "watch=true&resourceVersion=0&timeoutSeconds=9223372036",
        "watch=true&sendInitialEvents=true",
        "resourceVersion=0&sendInitialEvents=true",
        "continue=garbage",
        "limit=1&continue=e30",
        "resourceVersion=0&continue=%00",
        "resourceVersion=0&&=&unknown=%zz",
    ];
    let mut refused = Vec::new();
    for path in queries.map(|query| site.maps.query(query)) {
        let wanted = succeeds(&site.upstream, &path).await;
        assert_eq!(succeeds(&site.hub, &path).await, wanted, "{path}");
        refused.extend((!wanted).then_some(path));
    }
    let yaml = site.hub.request("GET", &site.maps.cached()).header("accept", "application/yaml");
    assert_eq!(yaml.send().await.header("content-type"), "application/yaml");
    let image = site.hub.request("GET", &site.maps.cached()).header("accept", "image/png");
    assert_eq!(image.send().await.status, 406);

    site.go_offline().await;
    for path in refused {
        assert!(!succeeds(&site.hub, &path).await, "offline, {path}");
    }
    // The hub's own continue token, damaged at each byte in turn.
    let paged = site.maps.query("limit=1");
    let mut page = list(&site.hub, &paged, JSON).await;
    let token = page.next.clone();
    for end in 1..token.len() {
        for damaged in [token[..end].to_owned(), format!("{}é{}", &token[..end], &token[end + 1..])]
        {
            page.next = damaged;
            let reply = site.get(&page.next_page(&paged)).await;
            assert!([200, 400, 410].contains(&reply.status), "{}: {reply:?}", page.next);
        }
    }
    assert_unharmed(&site, bystander).await;
}

#[tokio::test]
async fn clients_that_never_finish_their_requests_hold_up_nobody() {
    let site = Site::start().await;
    let bystander = bystander(&site).await;
    let post = |resource| {
        let path = site.path(resource);
        format!(
            "POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {JSON}\r\nContent-Length: 99\r\n\r\n{{"
        )
    };
    let beginnings = [String::new(), "GET /vers".into(), post("configmaps"), post("events")];
    let begin = async |beginning: &String| {
        let mut socket = TcpStream::connect(site.agent.address()).await.unwrap();
        socket.write_all(beginning.as_bytes()).await.unwrap();
        socket
    };
    let stuck = join_all(beginnings.iter().cycle().take(480).map(begin)).await;
    assert_unharmed(&site, bystander).await;
    // The hub's patience with them is half a minute.
    for mut socket in stuck.into_iter().filter(|_| bothy_tests::long()) {
        let mut answer = String::new();
        in_time("the hub to give up", socket.read_to_string(&mut answer)).await.unwrap();
        assert!(answer.is_empty() || answer.starts_with("HTTP/1.1 408"), "{answer}");
    }
    site.metric_reaches("node_yurthub_in_flight_requests_total", |count| count == 0.0).await;
}

#[tokio::test]
async fn clients_that_stop_reading_hold_up_nobody_and_miss_nothing_in_silence() {
    let site = Site::start().await;
    let table = "application/json;as=Table;v=v1;g=meta.k8s.io";
    let mut stuck = Events::after_list(&site.hub, &site.maps.path, PREFER_PROTOBUF).await;
    // Relayed watches share the upstream connection's flow-control window with everyone else.
    let path = site.maps.query("includeObject=Object&resourceVersion=0");
    let _relayed = join_all((0..3).map(|_| Events::open(&site.hub, &path, table))).await;
    let mut reader = Events::after_list(&site.hub, &site.maps.path, PREFER_PROTOBUF).await;

    // More than the kernel's buffers take.
    let mut versions = Vec::new();
    let filler = noise(0, 500_000);
    for n in 0..30 {
        site.maps.put("large", &format!("{n}{filler}")).await;
        versions.push(reader.take(1).await.remove(0).object.version);
    }
    site.maps.delete("large").await;
    reader.expect(&["DELETED large"]).await;
    assert_unharmed(&site, reader).await;

    for version in versions {
        match stuck.try_next().await {
            Ok(Some(event)) if !event.is_expiry() => assert_eq!(event.object.version, version),
            _ => break,
        }
    }
}
