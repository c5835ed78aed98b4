//! Hands the control plane tokens for the member, if asked to.

use std::{future::pending, time::Duration};

use serde_json::{Value, json};
use tokio::time::sleep;
use tracing::info;

use super::{Cluster, Complaint, Term, owned_by};
use crate::works::rest::{Detail, Error, Rest, Result, Verb, found};

const RBAC: &str = "rbac.authorization.k8s.io";
const CHECK_EVERY: Duration = Duration::from_secs(3600);

/// Which tokens leave the member.
#[derive(Clone, Debug)]
pub struct Secrets {
    /// Holds the accounts in the member, and the Secrets in the control plane.
    pub namespace: String,
    /// That of an account that may do anything.
    pub credentials: bool,
    /// That of an account whose rights the control plane grants by a Work.
    pub impersonator: bool,
}

pub async fn run(cluster: &Cluster, term: &Term) {
    let Secrets { credentials, impersonator, .. } = cluster.settings.secrets;
    if !credentials && !impersonator {
        return pending().await;
    }
    let (mut backoff, mut complaint) = (cluster.backoff(), Complaint::default());
    loop {
        cluster.leading().await;
        cluster.link.up().await;
        let object = term.registered().await;
        let Err(error) = report(cluster, &object).await else {
            complaint.clear();
            backoff.reset();
            let uid = &object["metadata"]["uid"];
            let mut objects = term.object.subscribe();
            tokio::select! {
                () = sleep(CHECK_EVERY) => {}
                _ = objects.wait_for(|now| now.as_ref().is_some_and(|now| now["metadata"]["uid"] != *uid)) => {}
            }
            continue;
        };
        complaint.say(format!("cannot report the member's tokens yet: {error}"));
        sleep(backoff.next_delay_after(error.retry_after)).await;
    }
}

async fn report(cluster: &Cluster, object: &Value) -> Result<()> {
    let (name, secrets) = (&cluster.settings.name, &cluster.settings.secrets);
    let impersonator = async {
        if secrets.impersonator {
            let data = token(cluster, "karmada-impersonator").await?;
            let data = json!({"token": data["token"]});
            upload(cluster, object, &format!("{name}-impersonator"), data).await?;
        }
        Ok(())
    };
    let credentials = async {
        if secrets.credentials {
            let account = format!("karmada-{name}");
            empower(&cluster.member, &secrets.namespace, &account).await?;
            let data = token(cluster, &account).await?;
            let data = json!({"token": data["token"], "caBundle": data["ca.crt"]});
            upload(cluster, object, name, data).await?;
        }
        Ok(())
    };
    let (first, second): (Result<()>, Result<()>) = (impersonator.await, credentials.await);
    first.and(second)
}

fn metadata(namespace: Option<&str>, name: &str) -> Value {
    json!({"namespace": namespace, "name": name, "labels": {"karmada.io/system": "true"}})
}

/// The object as it is, or the metadata of the one just made.
async fn ensure(api: &Rest, collection: &str, object: Value) -> Result<Value> {
    let name = object["metadata"]["name"].as_str().unwrap_or_default();
    match found(api.get(&format!("{collection}/{name}")).await)? {
        Some(present) => Ok(present),
        None => api.create(collection, &object).await,
    }
}

async fn empower(member: &Rest, namespace: &str, account: &str) -> Result<()> {
    let name = format!("karmada-controller-manager:{account}");
    let rules = json!([
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]},
        {"nonResourceURLs": ["*"], "verbs": ["get"]},
    ]);
    let role = json!({"metadata": metadata(None, &name), "rules": rules});
    ensure(member, &format!("/apis/{RBAC}/v1/clusterroles"), role).await?;
    let binding = json!({
        "metadata": metadata(None, &name),
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": account}],
    });
    ensure(member, &format!("/apis/{RBAC}/v1/clusterrolebindings"), binding).await.map(drop)
}

/// The data of an account's long-lived token, which the member's token controller fills in.
async fn token(cluster: &Cluster, account: &str) -> Result<Value> {
    let namespace = &cluster.settings.secrets.namespace;
    let path = |kind| format!("/api/v1/namespaces/{namespace}/{kind}");
    let mut object = json!({"metadata": metadata(Some(namespace), account)});
    ensure(&cluster.member, &path("serviceaccounts"), object.clone()).await?;
    object["type"] = "kubernetes.io/service-account-token".into();
    object["metadata"]["annotations"] = json!({"kubernetes.io/service-account.name": account});
    let secret = ensure(&cluster.member, &path("secrets"), object).await?;
    if secret["data"]["token"].as_str().is_none_or(str::is_empty) {
        let why = format!("the member has put no token in the Secret {namespace}/{account}");
        return Err(Error::other(why));
    }
    Ok(secret["data"].clone())
}

async fn upload(cluster: &Cluster, owner: &Value, name: &str, mut data: Value) -> Result<()> {
    let (central, namespace) = (&cluster.central, &cluster.settings.secrets.namespace);
    let collection = format!("/api/v1/namespaces/{namespace}/secrets");
    let path = format!("{collection}/{name}");
    let mut owners = owned_by(owner);
    owners[0]["controller"] = true.into();
    let present: Option<Value> = found(central.get(&path).await)?;
    let mut is_current = present.as_ref().is_some_and(|present| {
        present["metadata"]["ownerReferences"][0]["uid"] == owners[0]["uid"]
    });
    if let Some(data) = data.as_object_mut() {
        data.retain(|_, value| !value.is_null());
        is_current &= data.iter().all(|(key, value)| {
            present.as_ref().is_some_and(|present| present["data"][key] == *value)
        });
    }
    if is_current {
        return Ok(());
    }
    let mut secret = json!({"metadata": metadata(Some(namespace), name), "data": data});
    secret["metadata"]["ownerReferences"] = owners;
    match present {
        Some(_) => central.write::<Value>(Verb::Merge, &path, &secret, Detail::Metadata).await?,
        None => central.create(&collection, &secret).await?,
    };
    info!(secret = format!("{namespace}/{name}"), "gave the control plane a token for the member");
    Ok(())
}
