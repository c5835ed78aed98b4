//! The way to a cluster, found as kubectl finds it. Every request has a deadline.

use std::{env, fmt, path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use bothy_daemon::{describe, escape};
use bothy_link::{Server, kubeconfig};
use clap::Args;
use http::{
    HeaderValue, Method, Request,
    header::{ACCEPT, CONTENT_TYPE, USER_AGENT},
};
use kube::{client::AuthError, config::Kubeconfig};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::progress::duration;

const AGENT: &str = concat!("bothy/", env!("CARGO_PKG_VERSION"));
const JSON: &str = "application/json";
const METADATA: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const PAGE: usize = 500;

#[derive(Args, Clone)]
pub struct Connection {
    /// The kubeconfig, in place of KUBECONFIG, ~/.kube/config or the pod's ServiceAccount
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// Its context, in place of the current one
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// How long one request may take
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    pub request_timeout: Duration,
}

impl Connection {
    pub async fn open(&self) -> Result<Api> {
        let context = self.context.as_deref().filter(|name| !name.is_empty());
        let files = self.files();
        if files.is_empty() {
            let config = kube::Config::incluster().ok().filter(|_| context.is_none()).context(
                "there is no kubeconfig: give --kubeconfig, set KUBECONFIG or make ~/.kube/config",
            )?;
            let namespace = Some(config.default_namespace.clone());
            return Ok(Api { namespace, ..Api::new(config, self.request_timeout)? });
        }
        let mut chosen = kubeconfig::load_merged(&files, context).await?;
        if !chosen.names_a_proxy {
            chosen.config = past_the_proxy_if_local(chosen.config);
        }
        Ok(Api {
            namespace: chosen.context.namespace.filter(|name| !name.is_empty()),
            cluster: Some(chosen.context.cluster),
            ..Api::new(chosen.config, self.request_timeout)?
        })
    }

    /// Whether anything names a cluster.
    pub fn is_set(&self) -> bool {
        self.context.is_some() || !self.files().is_empty() || kube::Config::incluster().is_ok()
    }

    /// Only the flag's file has to exist.
    fn files(&self) -> Vec<PathBuf> {
        let listed = env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
        let mut files = match (&self.kubeconfig, listed) {
            (Some(file), _) => return vec![file.clone()],
            (None, Some(list)) => env::split_paths(&list).collect(),
            (None, None) => Vec::from_iter(env::home_dir().map(|home| home.join(".kube/config"))),
        };
        files.retain(|file| file.exists());
        files
    }
}

/// The connection of a command that karmadactl has too.
#[derive(Args)]
pub struct Target {
    #[command(flatten)]
    connection: Connection,
    /// karmadactl's name for --context
    #[arg(long, value_name = "NAME", conflicts_with = "context")]
    karmada_context: Option<String>,
}

impl Target {
    pub fn connection(&self) -> Connection {
        let context = self.karmada_context.clone().or(self.connection.context.clone());
        Connection { context, ..self.connection.clone() }
    }

    pub async fn open(&self) -> Result<Api> {
        self.connection().open().await
    }
}

/// As in kubectl, the environment's proxy is not for loopback.
fn past_the_proxy_if_local(mut config: kube::Config) -> kube::Config {
    if server(&config).is_some_and(|server| server.is_loopback()) {
        config.proxy_url = None;
    }
    config
}

/// None unless it is `https`.
pub fn server(config: &kube::Config) -> Option<Server> {
    config.cluster_url.to_string().parse().ok()
}

/// A client of one cluster.
pub struct Api {
    client: kube::Client,
    deadline: Duration,
    pub config: kube::Config,
    /// The context's namespace, if it names one.
    pub namespace: Option<String>,
    /// The context's name for the cluster.
    pub cluster: Option<String>,
}

/// An API server's answer that is no success.
#[derive(Debug)]
struct Refusal {
    code: u16,
    text: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Refusal {}

/// The HTTP status behind an error, if an API server gave one.
pub fn code(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref::<Refusal>().map(|refusal| refusal.code)
}

/// Turns these statuses into `None`.
pub fn unless<T>(codes: &[u16], result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if code(&error).is_some_and(|code| codes.contains(&code)) => Ok(None),
        other => other.map(Some),
    }
}

impl Api {
    fn new(mut config: kube::Config, deadline: Duration) -> Result<Self> {
        config.headers.push((USER_AGENT, HeaderValue::from_static(AGENT)));
        // kube would retry a 503 until the deadline, and so hide its cause.
        config.default_retry = false;
        let client = kube::Client::try_from(config.clone())
            .map_err(|error| anyhow!("the kubeconfig is unusable: {}", cause(&error)))?;
        Ok(Self { client, deadline, config, namespace: None, cluster: None })
    }

    /// A client by a kubeconfig that this program has put together.
    pub async fn of_kubeconfig(text: &str, deadline: Duration) -> Result<Self> {
        let file = Kubeconfig::from_yaml(text).ok().context("the credentials are malformed")?;
        let config = kube::Config::from_custom_kubeconfig(file, &Default::default()).await?;
        Self::new(past_the_proxy_if_local(config), deadline)
    }

    pub fn url(&self) -> String {
        self.config.cluster_url.to_string().trim_end_matches('/').into()
    }

    /// None if nothing is there.
    pub async fn get(&self, path: &str) -> Result<Option<Value>> {
        unless(&[404], self.send(Method::GET, path, JSON, None).await)
    }

    /// All objects at `path`, which may have a query. A kind that is not served has none.
    pub async fn list(&self, path: &str) -> Result<Vec<Value>> {
        self.pages(path, JSON).await
    }

    /// The same, with only their metadata.
    pub async fn list_metadata(&self, path: &str) -> Result<Vec<Value>> {
        self.pages(path, METADATA).await
    }

    /// Hands over the objects at `path` one by one, and holds only a page of them.
    pub async fn scan(&self, path: &str, visit: impl FnMut(Value)) -> Result<()> {
        self.each(path, JSON, visit).await
    }

    async fn pages(&self, path: &str, accept: &str) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        self.each(path, accept, |item| items.push(item)).await?;
        Ok(items)
    }

    async fn each(&self, path: &str, accept: &str, mut visit: impl FnMut(Value)) -> Result<()> {
        let first = format!("{path}{}limit={PAGE}", if path.contains('?') { '&' } else { '?' });
        let mut query = first.clone();
        while let Some(mut page) =
            unless(&[404], self.send(Method::GET, &query, accept, None).await)?
        {
            if let Some(Value::Array(items)) = page.get_mut("items") {
                items.drain(..).for_each(&mut visit);
            }
            match page["metadata"]["continue"].as_str().filter(|next| !next.is_empty()) {
                Some(next) => query = format!("{first}&continue={}", escape(next)),
                None => break,
            }
        }
        Ok(())
    }

    pub async fn create(&self, collection: &str, object: &Value) -> Result<Value> {
        self.send(Method::POST, collection, JSON, Some((JSON, object))).await
    }

    /// A forced server-side apply.
    pub async fn apply(&self, path: &str, object: &Value) -> Result<Value> {
        self.apply_with(path, "fieldManager=bothy-cli", object).await
    }

    /// The same, with a `query` that names the field manager.
    pub async fn apply_with(&self, path: &str, query: &str, object: &Value) -> Result<Value> {
        let path = format!("{path}?{query}&force=true");
        self.send(Method::PATCH, &path, JSON, Some(("application/apply-patch+yaml", object))).await
    }

    /// A JSON merge patch.
    pub async fn patch(&self, path: &str, patch: &Value) -> Result<Value> {
        self.send(Method::PATCH, path, JSON, Some(("application/merge-patch+json", patch))).await
    }

    pub async fn replace(&self, path: &str, object: &Value) -> Result<Value> {
        self.send(Method::PUT, path, JSON, Some((JSON, object))).await
    }

    /// Deletes the object at `path`, but none that has taken the place of the one with `uid`.
    pub async fn delete(&self, path: &str, uid: Option<&str>) -> Result<()> {
        let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": uid}});
        unless(&[404], self.send(Method::DELETE, path, JSON, Some((JSON, &options))).await)
            .map(drop)
    }

    /// Whether these credentials allow what `attributes` describe.
    pub async fn may(&self, attributes: Value) -> Result<bool> {
        let review = json!({"spec": {"resourceAttributes": attributes}});
        let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        Ok(self.create(path, &review).await?["status"]["allowed"] == true)
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<Value> {
        let exchange = async {
            loop {
                let request = Request::builder().method(&method).uri(path).header(ACCEPT, accept);
                let request = match body {
                    Some((kind, body)) => {
                        request.header(CONTENT_TYPE, kind).body(body.to_string().into_bytes())
                    }
                    None => request.body(Vec::new()),
                };
                match self.client.request_text(request?).await {
                    Err(kube::Error::Api(status)) if status.code == 429 => {
                        sleep(Duration::from_secs(1)).await;
                    }
                    answer => return answer.map_err(|error| self.explain(error)),
                }
            }
        };
        let Ok(text) = timeout(self.deadline, exchange).await else {
            bail!(
                "{} did not answer within {:?}. Check the way to it, or raise --request-timeout",
                self.url(),
                self.deadline
            );
        };
        let answer = serde_json::from_str(&text?).ok().filter(Value::is_object);
        answer.with_context(|| {
            format!("{} is no Kubernetes API server: check the address", self.url())
        })
    }

    fn explain(&self, error: kube::Error) -> anyhow::Error {
        let (url, kube::Error::Api(status)) = (self.url(), &error) else {
            let (url, cause) = (self.url(), cause(&error));
            return anyhow!(
                "cannot reach {url}: {cause}. Check the address, the CA and the network"
            );
        };
        let message: String = status.message.trim().chars().take(1000).collect();
        let text = match status.code {
            401 => format!("{url} rejects the credentials: they are wrong or expired. Renew them"),
            403 => format!("{message}. Use credentials that may, or ask an administrator of {url}"),
            code => format!("{url} answers {code}: {message}"),
        };
        Refusal { code: status.code, text }.into()
    }
}

/// What a credential plugin printed may be a key or a token.
fn cause(error: &kube::Error) -> String {
    match error {
        kube::Error::Auth(AuthError::AuthExecRun { cmd, out }) => {
            let complaint = String::from_utf8_lossy(&out.stderr);
            format!("its plugin {cmd} ended with {}: {}", out.status, complaint.trim())
        }
        kube::Error::Auth(AuthError::AuthExecParse(_)) => {
            "its plugin printed no ExecCredential".into()
        }
        error => {
            let text = describe(error);
            let line = text.lines().next().unwrap_or_default();
            line.trim_start_matches("ServiceError: ")
                .trim_start_matches("client error (Connect): ")
                .into()
        }
    }
}
