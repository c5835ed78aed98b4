//! Exec, attach, port-forward and followed logs, through the hub to a real kubelet.

use std::time::Duration;

use bothy_tests::{Agent, Cluster, Kubectl, Port, Site, User, eventually, in_time, long};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::TcpStream;
use tokio::process::{Child, ChildStdout};

const PODS: &str = "/api/v1/namespaces/default/pods";

#[derive(Clone, Copy, PartialEq)]
enum Protocol {
    Spdy,
    WebSocket,
}

impl Protocol {
    /// Each has pods of its own, which tells their requests apart in the audit log.
    fn name(self) -> &'static str {
        match self {
            Self::Spdy => "spdy",
            Self::WebSocket => "websocket",
        }
    }

    fn spawn(self, kubectl: &Kubectl, args: &[&str]) -> Running {
        let websockets = (self == Self::WebSocket).to_string();
        let mut command = kubectl.command(args);
        command.env("KUBECTL_REMOTE_COMMAND_WEBSOCKETS", &websockets);
        let mut child = command.env("KUBECTL_PORT_FORWARD_WEBSOCKETS", websockets).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Running { what: format!("kubectl {args:?}"), child, lines }
    }
}

/// A kubectl that keeps running.
struct Running {
    what: String,
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Running {
    async fn say(&mut self, line: &str) {
        let input = self.child.stdin.as_mut().unwrap();
        input.write_all(format!("{line}\n").as_bytes()).await.unwrap();
    }

    async fn line(&mut self) -> String {
        if let Some(line) = in_time(&self.what, self.lines.next_line()).await.unwrap() {
            return line;
        }
        let mut complaint = String::new();
        self.child.stderr.as_mut().unwrap().read_to_string(&mut complaint).await.unwrap();
        panic!("{} ended: {complaint}", self.what)
    }
}

/// One stream of each kind, to a pod that repeats what it is told.
struct Streams {
    exec: Running,
    attach: Running,
    logs: Running,
    forwarded: TcpStream,
    _port_forward: (Running, Port),
}

impl Streams {
    async fn open(protocol: Protocol, kubectl: &Kubectl) -> Self {
        let (pod, port) = (protocol.name(), Port::free());
        let exec = protocol.spawn(kubectl, &["exec", "-i", pod, "--", "cat"]);
        let attach = protocol.spawn(kubectl, &["attach", "-iq", pod]);
        let logs = protocol.spawn(kubectl, &["logs", "-f", pod]);
        let ports = format!("{port}:7");
        let mut forward =
            protocol.spawn(kubectl, &["port-forward", "--address=127.0.0.1", pod, &ports]);
        assert!(forward.line().await.starts_with("Forwarding from"));
        let forwarded = TcpStream::connect(port.address()).await.unwrap();
        Self { exec, attach, logs, forwarded, _port_forward: (forward, port) }
    }

    /// Nothing more is sent until the line is back, so bytes that were held back would show as a hang.
    async fn echo(&mut self, line: &str) {
        for stream in [&mut self.exec, &mut self.attach] {
            stream.say(line).await;
            assert_eq!(stream.line().await, line);
        }
        assert_eq!(self.logs.line().await, line);
        self.forwarded.write_all(line.as_bytes()).await.unwrap();
        assert_eq!(read(&mut self.forwarded, line.len()).await, line.as_bytes());
    }
}

/// A client that sends no pings, as kubectl does, so that its idle connection carries no bytes at all.
struct SilentWebSocket(BufReader<TcpStream>);

impl SilentWebSocket {
    async fn open(agent: &Agent, path: &str, subprotocol: &str) -> Self {
        let mut stream = BufReader::new(TcpStream::connect(agent.address()).await.unwrap());
        let request = format!(
            "GET {path} HTTP/1.1\r\nHost: localhost\r\nOrigin: http://localhost\r\n\
             Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
             Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Protocol: {subprotocol}\r\n\r\n"
        );
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            let size = in_time("an upgrade", stream.read_line(&mut head)).await.unwrap();
            assert!(size > 0, "{head}");
        }
        assert!(head.starts_with("HTTP/1.1 101 "), "{head}");
        Self(stream)
    }

    /// A short binary frame, masked with zeros, on the channel of standard input.
    async fn say(&mut self, line: &str) {
        let head = [0x82, 0x80 | (line.len() as u8 + 2), 0, 0, 0, 0, 0];
        self.0.write_all(&[&head, line.as_bytes(), b"\n"].concat()).await.unwrap();
    }

    /// The next line, without channel numbers. Frames must be short.
    async fn line(&mut self) -> String {
        let mut text = Vec::new();
        while !text.ends_with(b"\n") {
            let head = read(&mut self.0, 2).await;
            assert!(head[0] == 0x82 && head[1] < 126, "not a short binary frame: {head:?}");
            text.extend(read(&mut self.0, head[1].into()).await.iter().filter(|&&byte| byte > 4));
        }
        String::from_utf8(text).unwrap().trim_end().into()
    }
}

async fn read(stream: &mut (impl AsyncRead + Unpin), size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    in_time("an echo", stream.read_exact(&mut bytes)).await.unwrap();
    bytes
}

/// kubectl falls back to SPDY in silence. It upgrades to SPDY with a POST, and to WebSocket with a GET.
async fn check_upgrades(cluster: &Cluster, protocol: Protocol) {
    let verb = if protocol == Protocol::Spdy { "create" } else { "get" };
    for kind in ["exec", "attach", "portforward"] {
        let path = format!("{PODS}/{}/{kind}", protocol.name());
        let seen = eventually(&path, async || {
            let mut events = cluster.audit();
            events.retain(|event| event["requestURI"].as_str().unwrap().starts_with(&path));
            (!events.is_empty()).then_some(events)
        });
        for event in seen.await {
            assert!(event["verb"] == verb && event["responseStatus"]["code"] == 101, "{event}");
        }
    }
}

#[tokio::test]
async fn streams_flow_both_ways_and_outlast_idleness() {
    let Some(site) = Site::or_skip().await else { return };
    let (node, cluster) = (site.node("edge").start().await, site.cluster());
    let protocols = [Protocol::Spdy, Protocol::WebSocket];
    for protocol in protocols {
        let container = json!({
            "name": "echo",
            "image": "localhost/busybox:1",
            "command": ["sh", "-c", "nc -ll -p 7 -e cat & exec cat"],
            "stdin": true,
            "readinessProbe": {"tcpSocket": {"port": 7}, "periodSeconds": 1},
        });
        let spec = json!({"nodeName": node.name(), "containers": [container]});
        cluster
            .admin()
            .create(PODS, json!({"metadata": {"name": protocol.name()}, "spec": spec}))
            .await;
    }
    // The API server refuses these calls to any node, so this hub has an administrator's credentials.
    let kubeconfig = cluster.kubeconfig(&User::admin());
    let agent = Agent::builder().node("desk", &cluster.url(), &kubeconfig).start().await;
    let kubectl = agent.kubectl();
    kubectl
        .run(&["wait", "--for=condition=Ready", "--timeout=2m", "pod/spdy", "pod/websocket"])
        .await;

    for protocol in protocols {
        let script = "head -c 3000000 /dev/zero | tr '\\0' x; echo; exit 7";
        let mut exec =
            protocol.spawn(&kubectl, &["exec", protocol.name(), "--", "sh", "-c", script]);
        assert!(exec.line().await == "x".repeat(3_000_000));
        assert_eq!(in_time("kubectl", exec.child.wait()).await.unwrap().code(), Some(7));
    }

    let mut spdy = Streams::open(Protocol::Spdy, &kubectl).await;
    let mut websocket = Streams::open(Protocol::WebSocket, &kubectl).await;
    let path = format!("{PODS}/websocket/exec?command=cat&stdin=true&stdout=true");
    let mut exec = SilentWebSocket::open(&agent, &path, "v4.channel.k8s.io").await;
    let path = format!("{PODS}/websocket/log?follow=true");
    let mut logs = SilentWebSocket::open(&agent, &path, "binary.k8s.io").await;
    let mut echo = async |line| {
        spdy.echo(line).await;
        websocket.echo(line).await;
        exec.say(line).await;
        assert_eq!(exec.line().await, line);
        assert_eq!(logs.line().await, line);
    };
    echo("before").await;
    tokio::time::sleep(Duration::from_secs(if long() { 605 } else { 65 })).await;
    echo("after").await;

    assert_eq!(kubectl.run(&["logs", "spdy"]).await, "before\nafter\n");
    for protocol in protocols {
        check_upgrades(cluster, protocol).await;
    }
}
