//! Probes, against servers on loopback.

use std::{convert::Infallible, path::Path, sync::Arc};

use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::{
    body::Incoming,
    server::conn::{http1, http2},
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::{ServerConfig, pki_types::PrivateKeyDer};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use crate::{
    cri::Runtime,
    probe::{self, Action, Probe},
};

async fn run(port: u16, mut probe: Value) -> Result<(), String> {
    probe["timeoutSeconds"] = probe["timeoutSeconds"].as_u64().unwrap_or(100).into();
    let container = json!({"ports": [{"name": "main", "containerPort": port}], "probe": probe});
    let probe = Probe::read(&container, "probe")?.unwrap();
    probe::run(&probe, Runtime(Path::new("")), "", "127.0.0.1").await
}

async fn page(request: Request<Incoming>) -> Result<Response<Full<Bytes>>, http::Error> {
    let header = |name| request.headers().get(name).map_or("", |it| it.to_str().unwrap());
    let (status, location) = match &*request.uri().to_string() {
        "/ok%20now?a=1" => (200, String::new()),
        "/named" if header("host") == "web" && header("user-agent").starts_with("kube-probe/") => {
            (200, String::new())
        }
        "/moved" => (302, format!("http://{}/a/b", header("host"))),
        "/a/b" => (302, "c".into()),
        "/a/c" => (503, String::new()),
        "/loop" => (302, "/loop".into()),
        "/away" => (302, "http://127.0.0.2:1/".into()),
        _ => (404, String::new()),
    };
    Response::builder().status(status).header("location", location).body(Full::default())
}

async fn health(
    request: Request<Incoming>,
) -> Result<Response<impl hyper::body::Body<Data = Bytes, Error = Infallible>>, Infallible> {
    assert_eq!(request.uri().path(), "/grpc.health.v1.Health/Check");
    let asked = request.collect().await.unwrap().to_bytes();
    let mut trailers = HeaderMap::new();
    trailers.insert("grpc-status", if asked.ends_with(b"unknown") { 5 } else { 0 }.into());
    trailers.insert("grpc-message", "no%20such".parse().unwrap());
    let answer = Bytes::from(vec![0, 0, 0, 0, 2, 8, if asked.ends_with(b"up") { 1 } else { 2 }]);
    Ok(Response::new(Full::new(answer).with_trailers(async { Some(Ok(trailers)) })))
}

async fn serve(protocol: &'static str) -> u16 {
    let signed = rcgen::generate_simple_self_signed(["another".into()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(signed.signing_key.serialize_der().into());
    #[expect(deprecated, reason = "the agent's provider")]
    let builder =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let tls = TlsAcceptor::from(Arc::new(
        builder.with_single_cert(vec![signed.cert.into()], key).unwrap(),
    ));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let plain = http1::Builder::new();
            let _ = match protocol {
                "HTTP" => plain.serve_connection(TokioIo::new(socket), service_fn(page)).await,
                "HTTPS" => {
                    plain
                        .serve_connection(
                            TokioIo::new(tls.accept(socket).await.unwrap()),
                            service_fn(page),
                        )
                        .await
                }
                _ => {
                    http2::Builder::new(TokioExecutor::new())
                        .serve_connection(TokioIo::new(socket), service_fn(health))
                        .await
                }
            };
        }
    });
    port
}

#[tokio::test]
async fn http_probes_answer_as_kubelets_do() {
    let get = |scheme: &str, path: &str| json!({"httpGet": {"port": "main", "scheme": scheme, "path": path}});
    let port = serve("HTTP").await;
    for (path, outcome) in [
        ("ok now?a=1", Ok(())),
        ("/away", Ok(())),
        ("/named", Err("HTTP status 404")),
        ("/moved", Err("HTTP status 503")),
        ("/loop", Err("more than 10 redirects")),
    ] {
        assert_eq!(run(port, get("HTTP", path)).await, outcome.map_err(String::from), "{path}");
    }
    let mut named = get("HTTPS", "/named");
    named["httpGet"]["httpHeaders"] = json!([{"name": "Host", "value": "web"}]);
    assert_eq!(run(serve("HTTPS").await, named).await, Ok(()));
}

#[tokio::test]
async fn a_grpc_probe_needs_a_service_that_is_serving() {
    let port = serve("gRPC").await;
    for (service, outcome) in
        [("up", Ok(())), ("down", Err("the service is not SERVING")), ("unknown", Err("no such"))]
    {
        let probe = json!({"grpc": {"port": port, "service": service}});
        assert_eq!(run(port, probe).await, outcome.map_err(String::from));
    }
}

#[tokio::test]
async fn a_port_that_only_listens_satisfies_only_a_tcp_probe() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    assert_eq!(run(port, json!({"tcpSocket": {"port": port}})).await, Ok(()));
    let get = json!({"httpGet": {"port": port}, "timeoutSeconds": 1});
    assert_eq!(run(port, get).await, Err("no answer within 1s".into()));
}

#[test]
fn a_command_gets_the_containers_variables() {
    let command = ["$(A)-$(B)", "$$(A) $$ $A $(A", "$"];
    let container =
        json!({"env": [{"name": "A", "value": "1"}], "probe": {"exec": {"command": command}}});
    let expected = ["1-$(B)", "$(A) $ $A $(A", "$"].map(String::from);
    assert_eq!(
        Probe::read(&container, "probe").unwrap().unwrap().action,
        Action::Exec(expected.into())
    );
}
