use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, mpsc},
    thread,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{ServerConfig, ServerConnection, StreamOwned, pki_types::PrivateKeyDer};
use serde_json::{Value, json};

use super::{answer, assert_refused};

const HEALTH: &str = "-f - --observed-file kiln.yaml --operation InterpretHealth";
const REVISE: &str = "-f - --observed-file kiln.yaml --operation ReviseReplica";

/// A webhook on loopback, which behaves as the path of each request says.
struct Server {
    port: u16,
    bundle: String,
    requests: mpsc::Receiver<(String, Value)>,
}

impl Server {
    /// Its certificate is signed by an authority, unless `adjust` makes it one itself.
    fn start(name: &str, adjust: fn(&mut CertificateParams)) -> Self {
        let mut authority = CertificateParams::default();
        authority.distinguished_name.push(DnType::CommonName, "authority");
        as_authority(&mut authority);
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let (mut params, key) =
            (CertificateParams::new([name.into()]).unwrap(), KeyPair::generate().unwrap());
        adjust(&mut params);
        let (leaf, bundle) = match params.is_ca {
            IsCa::Ca(_) => params.self_signed(&key).map(|leaf| (leaf.clone(), leaf.pem())).unwrap(),
            _ => (params.signed_by(&key, &authority).unwrap(), authority.pem()),
        };
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, which loopback does not need"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let tls = ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions();
        let tls = Arc::new(
            tls.unwrap().with_no_client_auth().with_single_cert(vec![leaf.into()], key).unwrap(),
        );
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, (sender, requests)) = (listener.local_addr().unwrap().port(), mpsc::channel());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let connection = ServerConnection::new(Arc::clone(&tls)).unwrap();
                // Clients hang up on certificates and answers that they refuse.
                let _ = serve(StreamOwned::new(connection, stream), &sender);
            }
        });
        Self { port, bundle: STANDARD.encode(bundle), requests }
    }

    fn at(&self, path: &str) -> Value {
        json!({"url": format!("https://127.0.0.1:{}{path}", self.port), "caBundle": self.bundle})
    }
}

fn as_authority(params: &mut CertificateParams) {
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
}

fn serve(
    stream: StreamOwned<ServerConnection, TcpStream>,
    requests: &mpsc::Sender<(String, Value)>,
) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let mut head = String::new();
    while stream.read_line(&mut head)? > 2 {}
    let Some(length) = head.lines().find_map(|line| line.strip_prefix("content-length: ")) else {
        return Ok(());
    };
    let mut body = vec![0; length.parse().unwrap()];
    stream.read_exact(&mut body)?;
    let context: Value = serde_json::from_slice(&body)?;
    let target = head.split(' ').nth(1).unwrap();
    let _ = requests.send((target.into(), context.clone()));

    let patch = |steps: Value| json!(STANDARD.encode(steps.to_string()));
    let mut response = json!({
        "uid": context["request"]["uid"], "successful": true, "healthy": false, "rawStatus": {"a": 1},
        "replicas": 3, "replicaRequirements": {"resourceRequest": {"cpu": "0.5"}},
        "components": [{"name": "c", "replicas": 1}],
        "dependencies": [{"apiVersion": "v1", "kind": "Secret", "name": "s"}],
        "patchType": "JSONPatch", "patch": patch(json!([{"op": "add", "path": "/spec/a", "value": 1}])),
    });
    let mut status = "200 OK";
    match target.split('?').next().unwrap() {
        "/stall" => return stream.read_to_end(&mut body).map(drop),
        "/moved" => status = "307 Temporary Redirect\r\nlocation: /",
        "/broken" => status = "500 Internal Server Error",
        "/huge" => response["padding"] = "x".repeat(5 << 20).into(),
        "/other" => response["uid"] = "other".into(),
        "/mute" => response["healthy"] = Value::Null,
        "/refuse" => {
            response["successful"] = false.into();
            response["status"] = json!({"code": 403, "message": "not today"});
        }
        "/miss" => response["patch"] = patch(json!([{"op": "remove", "path": "/spec/x"}])),
        "/double" => {
            let copy = |n| json!({"op": "copy", "from": "/spec", "path": format!("/spec/{n}")});
            response["patch"] = patch((0..60).map(copy).collect());
        }
        _ => {}
    }
    let body = json!({"response": response}).to_string();
    write!(stream.get_mut(), "HTTP/1.1 {status}\r\ncontent-length: {}\r\n\r\n{body}", body.len())?;
    stream.get_mut().flush()
}

fn configuration(client: Value, seconds: u32) -> Value {
    json!({
        "apiVersion": "config.karmada.io/v1alpha1",
        "kind": "ResourceInterpreterWebhookConfiguration",
        "metadata": {"name": "hooks"},
        "webhooks": [{
            "name": "kiln", "clientConfig": client, "timeoutSeconds": seconds,
            "interpreterContextVersions": ["v1alpha1"],
            "rules": [{"operations": ["*"], "apiGroups": ["example.com"], "apiVersions": ["v1"], "kinds": ["*"]}],
        }],
    })
}

fn hooks(client: Value) -> String {
    configuration(client, 30).to_string()
}

#[test]
fn a_webhook_answers_every_operation() {
    let server = Server::start("127.0.0.1", |_| ());
    // The operation, something in its request, and something in its result.
    for (operation, sent, result) in [
        (
            "Retain --desired-file kiln.yaml",
            ("/observedObject/kind", json!("Kiln")),
            ("/retained/spec/a", json!(1)),
        ),
        (
            "InterpretReplica",
            ("/name", json!("north")),
            ("/requires/resourceRequest/cpu", json!("500m")),
        ),
        (
            "InterpretComponent",
            ("/namespace", json!("pottery")),
            ("/components/0/name", json!("c")),
        ),
        (
            "ReviseReplica --desired-replica 4",
            ("/replicas", json!(4)),
            ("/revised/spec/a", json!(1)),
        ),
        ("InterpretStatus", ("/object/status/lit", json!(2)), ("/status/a", json!(1))),
        (
            "AggregateStatus --status-file kiln.statuses.yaml",
            ("/aggregatedStatus/1/clusterName", json!("west")),
            ("/aggregatedStatus/spec/a", json!(1)),
        ),
        ("InterpretHealth", ("/kind/group", json!("example.com")), ("/healthy", json!(false))),
        (
            "InterpretDependency",
            ("/kind/version", json!("v1")),
            ("/dependencies/0/name", json!("s")),
        ),
    ] {
        let arguments = format!("-f - --observed-file kiln.yaml --operation {operation}");
        assert_eq!(
            answer(&arguments, &hooks(server.at("/ask"))).pointer(result.0),
            Some(&result.1)
        );
        let (target, context) = server.requests.try_recv().unwrap();
        assert_eq!(
            (&*target, &context["kind"]),
            ("/ask?timeout=30s", &json!("ResourceInterpreterContext"))
        );
        assert_eq!(context["request"]["operation"], operation.split(' ').next().unwrap());
        assert_eq!(context["request"].pointer(sent.0), Some(&sent.1));
    }
}

#[test]
fn a_service_is_dialled_at_its_address_under_its_own_name() {
    let server = Server::start("kiln.pottery.svc", |_| ());
    let reference =
        json!({"namespace": "pottery", "name": "kiln", "port": server.port, "path": "/s"});
    let hooks = configuration(json!({"service": reference, "caBundle": server.bundle}), 30);
    let with =
        |spec| json!([hooks, {"kind": "Service", "metadata": reference, "spec": spec}]).to_string();
    for spec in [
        json!({"clusterIP": "127.0.0.1"}),
        json!({"type": "ExternalName", "externalName": "localhost"}),
    ] {
        assert_eq!(answer(HEALTH, &with(spec))["healthy"], false);
        assert_eq!(server.requests.try_recv().unwrap().0, "/s?timeout=30s");
    }
    assert_refused(HEALTH, &with(json!({"clusterIP": "None"})), "pottery/kiln is headless");
}

#[test]
fn only_a_current_certificate_of_the_bundle_for_the_right_name_is_trusted() {
    let own = Server::start("127.0.0.1", as_authority);
    assert_eq!(answer(HEALTH, &hooks(own.at("/")))["healthy"], false);
    let expired = Server::start("127.0.0.1", |params| {
        as_authority(params);
        params.not_after = rcgen::date_time_ymd(2001, 1, 1);
    });
    let stranger =
        |adjust| Server { bundle: own.bundle.clone(), ..Server::start("127.0.0.1", adjust) };
    let unbundled = Server { bundle: String::new(), ..Server::start("127.0.0.1", |_| ()) };
    for server in [
        expired,
        Server::start("other", as_authority),
        stranger(as_authority),
        stranger(|_| ()),
        unbundled,
    ] {
        assert_refused(HEALTH, &hooks(server.at("/")), "certificate");
        assert!(server.requests.try_recv().is_err());
    }
}

#[test]
fn a_bad_answer_is_an_error_that_names_the_webhook() {
    let server = Server::start("127.0.0.1", |_| ());
    for (arguments, path, cause) in [
        (HEALTH, "/moved", "answered 307 Temporary Redirect, and redirects are not followed"),
        (HEALTH, "/broken", "answered 500"),
        (HEALTH, "/huge", "the answer is larger than 4 MiB"),
        (HEALTH, "/other", "the answer does not have the uid"),
        (HEALTH, "/mute", "expected true or false"),
        (HEALTH, "/refuse", "failed with code 403: not today"),
        (REVISE, "/miss", "bad patch: at \"/spec/x\""),
        (REVISE, "/double", "bad patch: it writes more than 16 MiB"),
    ] {
        assert_refused(arguments, &hooks(server.at(path)), &format!("webhook hooks/kiln: {cause}"));
        assert_eq!(server.requests.try_iter().count(), 1);
    }
    let plain = json!({"url": format!("http://127.0.0.1:{}", server.port)});
    for (client, seconds, cause) in [
        (server.at("/stall"), 1, "timed out after 1 s"),
        (server.at("/"), 31, "timeoutSeconds must be"),
        (plain, 1, "must start with https://"),
        (json!({"url": server.at("/")["url"], "caBundle": "eA=="}), 1, "holds no PEM certificate"),
    ] {
        assert_refused(HEALTH, &configuration(client, seconds).to_string(), cause);
    }
}
