//! A gateway in front of a real API server that spoils the answers to chosen requests.

use std::fs;
use std::sync::{Arc, Mutex};

use bothy_tests::{Agent, Api, Cluster, Port, temp_dir};
use bytes::Bytes;
use futures::stream::{self, LocalBoxStream, StreamExt};
use http::{Request, Response};
use http_body_util::StreamBody;
use hyper::body::{Frame, Incoming};
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustls::ServerConfig;
use serde_json::json;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::task::spawn_local;
use tokio_rustls::TlsAcceptor;

type Body = StreamBody<LocalBoxStream<'static, anyhow::Result<Frame<Bytes>>>>;

/// What becomes of an answer.
#[derive(Clone)]
pub enum Fault {
    /// A watch's next piece is replaced by these bytes. Later pieces pass.
    Frame(Bytes),
    /// A watch's next piece is replaced by these bytes, and then by letters without end.
    Flood(Bytes),
    /// A list's body is edited, and ends as if nothing were wrong.
    List(fn(&[u8]) -> Vec<u8>),
}

#[derive(Default)]
struct Plan {
    /// A part of the URIs to spoil, and how.
    fault: Option<(String, Fault)>,
    spoiled: usize,
}

#[derive(Clone)]
struct Local;

impl<F: Future + 'static> hyper::rt::Executor<F> for Local {
    fn execute(&self, future: F) {
        spawn_local(future);
    }
}

/// Runs on the caller's `LocalSet`.
pub struct Tamperer {
    plan: Arc<Mutex<Plan>>,
    port: Port,
    dir: TempDir,
}

impl Tamperer {
    pub async fn to(cluster: &Cluster) -> Self {
        let (port, dir, plan) = (Port::free(), temp_dir(), Arc::<Mutex<Plan>>::default());
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        fs::write(dir.path().join("ca.crt"), identity.cert.pem()).unwrap();
        let key = identity.signing_key.serialize_der().try_into().unwrap();
        #[expect(deprecated, reason = "loopback needs no post-quantum key exchange")]
        let builder = ServerConfig::builder().with_no_client_auth();
        let mut tls = builder.with_single_cert(vec![identity.cert.der().clone()], key).unwrap();
        tls.alpn_protocols = vec![b"h2".into()];
        let acceptor = TlsAcceptor::from(Arc::new(tls));
        let listener = TcpListener::bind(port.address()).await.unwrap();
        let (api, shared) = (cluster.admin(), plan.clone());
        let service = service_fn(move |request| forward(api.clone(), shared.clone(), request));
        spawn_local(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let Ok(socket) = acceptor.accept(socket).await else { continue };
                let server = http2::Builder::new(Local);
                spawn_local(server.serve_connection(TokioIo::new(socket), service.clone()));
            }
        });
        Self { plan, port, dir }
    }

    /// An agent whose upstream this is.
    pub async fn agent(&self) -> Agent {
        let url = format!("https://{}", self.port.address());
        let authority = self.dir.path().join("ca.crt");
        let kubeconfig = json!({
            "clusters": [{"name": "a", "cluster": {"server": url, "certificate-authority": authority}}],
            "users": [{"name": "a", "user": {"token": "unchecked"}}],
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "current-context": "a",
        });
        let path = self.dir.path().join("kubeconfig");
        fs::write(&path, kubeconfig.to_string()).unwrap();
        Agent::builder().node("edge", &url, &path).patient().start().await
    }

    /// Spoils answers whose URI contains `part`: one watch, or every list until [`Self::behave`].
    pub fn spoil(&self, part: &str, fault: Fault) {
        *self.plan.lock().unwrap() = Plan { fault: Some((part.into(), fault)), spoiled: 0 };
    }

    /// Stops spoiling, and says how many answers it spoiled.
    pub fn behave(&self) -> usize {
        std::mem::take(&mut *self.plan.lock().unwrap()).spoiled
    }

    pub fn has_struck(&self) -> bool {
        self.plan.lock().unwrap().spoiled > 0
    }
}

impl Plan {
    fn strike(&mut self, uri: &str, watch: bool) -> Option<Fault> {
        let (part, fault) = self.fault.clone()?;
        let fits = if let Fault::List(_) = fault { !watch } else { watch && self.spoiled == 0 };
        (fits && uri.contains(&part)).then(|| {
            self.spoiled += 1;
            fault
        })
    }
}

async fn forward(
    api: Api,
    plan: Arc<Mutex<Plan>>,
    request: Request<Incoming>,
) -> anyhow::Result<Response<Body>> {
    let uri = request.uri().path_and_query().unwrap().to_string();
    let accept = request.headers().get("accept").map_or(Ok("*/*"), |value| value.to_str())?;
    let answer = api.request("GET", &uri).header("accept", accept).try_stream().await?;
    let head = Response::builder().status(answer.status);
    let head = head.header("content-type", &answer.headers["content-type"]);
    let pieces = if uri.contains("watch=") {
        let pieces =
            stream::unfold(answer, async |mut answer| Some((answer.chunk().await.ok()??, answer)));
        let spoil = move |piece| match plan.lock().unwrap().strike(&uri, true) {
            Some(Fault::Frame(bytes)) => stream::iter([bytes]).boxed_local(),
            Some(Fault::Flood(bytes)) => {
                let letters = stream::repeat(Bytes::from(vec![b'a'; 64 << 10]));
                stream::iter([bytes]).chain(letters).boxed_local()
            }
            _ => stream::iter([piece]).boxed_local(),
        };
        pieces.flat_map(spoil).boxed_local()
    } else {
        let mut body = answer.finish().await?.body;
        if let Some(Fault::List(edit)) = plan.lock().unwrap().strike(&uri, false) {
            body = edit(&body).into();
        }
        stream::iter([body]).boxed_local()
    };
    Ok(head.body(StreamBody::new(pieces.map(|piece| Ok(Frame::data(piece))).boxed_local()))?)
}
