//! Where the agent's interpreter comes from, and that it follows its sources.

use std::{convert::Infallible, fs, os::unix::fs::symlink, path::Path, sync::Arc};

use anyhow::ensure;
use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_tests::{Cluster, eventually};
use http_body_util::BodyExt;
use hyper::{Request, Response, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use rustls::ServerConfig;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use crate::works::site::{Site, collection, install_interpreters, patch_as, path, shared_member};

fn customization(name: &str, kind: &str, rules: Value) -> Value {
    json!({
        "apiVersion": "config.karmada.io/v1alpha1",
        "kind": "ResourceInterpreterCustomization",
        "metadata": {"name": name},
        "spec": {"target": {"apiVersion": "v1", "kind": kind}, "customizations": rules},
    })
}

/// Rules that report `from` as the status, and leave the key `tuned` to the member.
fn rules(from: &str) -> Value {
    let status = format!("function ReflectStatus(o) return {{from = '{from}'}} end");
    let retain = "function Retain(d, o) d.data.tuned = o.data.tuned return d end";
    json!({"statusReflection": {"luaScript": status}, "retention": {"luaScript": retain}})
}

async fn reflects(site: &Site<'_>, work: &str, from: Option<&str>) {
    eventually(&format!("the status to come from {from:?}"), async || {
        let work = site.central().get(&site.work_path(work)).await;
        let status = &work["status"]["manifestStatuses"][0];
        ensure!(status.is_object() && status["status"]["from"].as_str() == from, "{status}");
        Ok(())
    })
    .await;
}

/// Changes a directory as kubelet changes a mounted ConfigMap.
fn mount(dir: &Path, revision: &str, content: &str) {
    fs::create_dir(dir.join(revision)).unwrap();
    fs::write(dir.join(revision).join("rules.yaml"), content).unwrap();
    symlink(revision, dir.join("..data_tmp")).unwrap();
    fs::rename(dir.join("..data_tmp"), dir.join("..data")).unwrap();
    if !dir.join("rules.yaml").exists() {
        symlink("..data/rules.yaml", dir.join("rules.yaml")).unwrap();
    }
}

/// Serves an interpreter webhook on loopback as the Service `default/hook`. Returns its `clientConfig`.
pub async fn serve_webhook(respond: fn(&Value) -> Value) -> Value {
    let identity = rcgen::generate_simple_self_signed(["hook.default.svc".to_owned()]).unwrap();
    let key = identity.signing_key.serialize_der().try_into().unwrap();
    #[expect(deprecated, reason = "loopback needs no post-quantum key exchange")]
    let tls = ServerConfig::builder().with_no_client_auth();
    let tls = tls.with_single_cert(vec![identity.cert.der().clone()], key).unwrap();
    let acceptor = TlsAcceptor::from(Arc::new(tls));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let answer = service_fn(move |request: Request<Incoming>| async move {
        let body = request.into_body().collect().await.unwrap().to_bytes();
        let mut context: Value = serde_json::from_slice(&body).unwrap();
        let request = context["request"].take();
        context["response"] = respond(&request);
        context["response"]["uid"] = request["uid"].clone();
        context["response"]["successful"] = true.into();
        Ok::<_, Infallible>(Response::new(context.to_string()))
    });
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let Ok(socket) = acceptor.accept(socket).await else { continue };
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), answer));
        }
    });
    json!({
        "service": {"namespace": "default", "name": "hook", "port": port},
        "caBundle": BASE64_STANDARD.encode(identity.cert.pem()),
    })
}

/// The configuration of a status webhook.
async fn webhook() -> Value {
    let client = serve_webhook(|_| json!({"rawStatus": {"from": "hook"}})).await;
    json!({
        "apiVersion": "config.karmada.io/v1alpha1",
        "kind": "ResourceInterpreterWebhookConfiguration",
        "metadata": {"name": "hook"},
        "webhooks": [{
            "name": "hook.example.com",
            "interpreterContextVersions": ["v1alpha1"],
            "clientConfig": client,
            "rules": [{
                "operations": ["InterpretStatus"],
                "apiGroups": [""],
                "apiVersions": ["v1"],
                "kinds": ["ConfigMap"],
            }],
        }],
    })
}

#[tokio::test]
async fn customizations_take_effect_as_they_change_and_outlast_an_offline_restart() {
    let (central, member) = tokio::join!(Cluster::builder().audit().start(), shared_member());
    let site = Site::between(&central, member).await;
    let dir = tempfile::tempdir().unwrap();
    let local = |from| customization("local", "ConfigMap", rules(from)).to_string();
    mount(dir.path(), "..1", &local("one"));
    let agent = site.agent().flag("interpreter-dir", dir.path()).start().await;

    // The control plane has no interpreter kinds yet.
    let mut map = site.config_map("map", "wanted");
    map["data"]["tuned"] = "by the Work".into();
    site.deliver("map", &[map]).await;
    reflects(&site, "map", Some("one")).await;
    install_interpreters(&central).await;
    mount(dir.path(), "..2", &local("two"));
    reflects(&site, "map", Some("two")).await;
    mount(dir.path(), "..3", "kind: ResourceInterpreterCustomization\nspec: [");
    agent.logs("rules.yaml").await;
    site.barrier().await;
    reflects(&site, "map", Some("two")).await;
    assert_eq!(agent.log().matches("ResourceInterpreterCustomizations are not served").count(), 1);
    assert!(agent.metrics().await.contains("karmada_build_info{"));
    assert!(
        agent.metric(r#"rest_client_requests_total{code="404",method="GET"}"#).await >= Some(1.0)
    );

    // Nor does a restart on the broken file lose its Retain script.
    agent.terminate().await;
    let edit = json!({"data": {"key": "drifted", "tuned": "while broken"}});
    patch_as(&site.local(), "someone", &site.config_map_path("map"), edit).await;
    agent.restart().await;
    assert_eq!(site.has("map", "wanted").await["data"]["tuned"], "while broken");

    // The control plane's comes before the directory's, and a broken one harms its kind alone.
    let broken = json!({"statusReflection": {"luaScript": "function ("}});
    let good = customization("good", "ConfigMap", rules("central"));
    for object in [customization("broken", "Secret", broken), good.clone()] {
        site.central().create(&collection(&object), object).await;
    }
    reflects(&site, "map", Some("central")).await;
    mount(dir.path(), "..4", "");

    site.link.refuse();
    agent.terminate().await;
    let edit = json!({"data": {"key": "drifted", "tuned": "by the member"}});
    patch_as(&site.local(), "someone", &site.config_map_path("map"), edit).await;
    agent.restart().await;
    assert_eq!(site.has("map", "wanted").await["data"]["tuned"], "by the member");

    site.central().delete(&path(&good)).await;
    site.link.heal();
    reflects(&site, "map", None).await;

    // A script that was added while the agent was stopped runs before the first repair.
    agent.terminate().await;
    site.central().create(&collection(&good), good.clone()).await;
    let edit = json!({"data": {"key": "drifted", "tuned": "while stopped"}});
    patch_as(&site.local(), "someone", &site.config_map_path("map"), edit).await;
    site.link.delay(std::time::Duration::from_millis(100));
    agent.restart().await;
    assert_eq!(site.has("map", "wanted").await["data"]["tuned"], "while stopped");
    site.link.delay(std::time::Duration::ZERO);

    // Without its store, an agent touches nothing before it knows the scripts.
    reflects(&site, "map", Some("central")).await;
    agent.terminate().await;
    let edit = json!({"data": {"key": "drifted", "tuned": "again"}});
    patch_as(&site.local(), "someone", &site.config_map_path("map"), edit).await;
    let fresh = site.agent().start().await;
    assert_eq!(site.has("map", "wanted").await["data"]["tuned"], "again");

    let about_services = |event: &Value| {
        event["objectRef"]["resource"] == "services"
            && event["userAgent"].as_str().is_some_and(|agent| agent.starts_with("bothy-agent"))
    };
    assert!(!central.audit().iter().any(about_services), "no webhook names a Service");

    // A webhook's Service is followed: this one is of no use until it gets an external name.
    let services = "/api/v1/namespaces/default/services";
    let headless = json!({"metadata": {"name": "hook"}, "spec": {"clusterIP": "None"}});
    site.central().create(services, headless).await;
    let webhook = webhook().await;
    site.central().create(&collection(&webhook), webhook).await;
    fresh.logs("webhooks=1").await;
    site.central().delete(&path(&good)).await;
    let spec = json!({"type": "ExternalName", "externalName": "localhost", "clusterIP": "", "clusterIPs": null});
    site.central().patch(&format!("{services}/hook"), json!({"spec": spec})).await;
    reflects(&site, "map", Some("hook")).await;
    let reads: Vec<_> = central.audit().into_iter().filter(about_services).collect();
    assert!(!reads.is_empty() && reads.iter().all(|read| read["objectRef"]["name"] == "hook"));
}
