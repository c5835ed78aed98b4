//! The admin port's routes. Paths, statuses and the words of success are YurtHub's.

use std::sync::Arc;

use bothy_api::ota::{self, Action, DAEMON_SET};
use bothy_daemon::server::{Answering, Body, json, only, text};
use bothy_hub::Route;
use bytes::Bytes;
use http::{Method, Request, Response, StatusCode};

use super::{
    Upgrades,
    pod::Pod,
    seen::{NODE, set_of},
    status,
    upstream::{Trouble, pod_path},
};

const PODS: &str = "/pods";

impl Upgrades {
    pub fn routes(self: &Arc<Self>) -> [Route; 3] {
        [PODS, ota::YURTHUB_ROUTES, ota::OWN_ROUTES].map(|path| {
            let upgrades = self.clone();
            Route::new(path, move |request| -> Answering {
                Box::pin(upgrades.clone().answer(request))
            })
        })
    }

    async fn answer(self: Arc<Self>, request: Request<Bytes>) -> Response<Body> {
        let (method, path) = (request.method(), request.uri().path());
        if [PODS, ota::UPGRADES].contains(&path) {
            return match (method, path) {
                (&Method::GET | &Method::HEAD, PODS) => self.own.pods().await,
                (&Method::GET | &Method::HEAD, _) => self.list(request.uri().query()).await,
                _ => only("GET"),
            };
        }
        let Some((action, namespace, pod)) = Action::of(path) else {
            let example = Action::Upgrade.path("NAMESPACE", "POD");
            return text(StatusCode::NOT_FOUND, format!("try {}, or {example}\n", ota::UPGRADES));
        };
        if method != Method::POST {
            return only("POST");
        }
        // A task of its own, so that a caller who hangs up leaves nothing half done.
        let (namespace, pod) = (namespace.to_owned(), pod.to_owned());
        let task = tokio::spawn(async move {
            let outcome = self.act(action, &namespace, &pod).await;
            let refusal = outcome.as_ref().err().map(Trouble::to_string);
            tracing::info!(?action, namespace, pod, refusal, "the node's owner has asked");
            let words = match action {
                Action::Pull => "Image pre-pull requested for",
                Action::Upgrade | Action::Retry => "Start updating",
                Action::Rollback => "Start rolling back",
            };
            outcome.map(|()| format!("{words} pod {namespace}/{pod}"))
        });
        match task.await.unwrap_or_else(|error| Err(Trouble::Failed(error.to_string()))) {
            Ok(words) => text(StatusCode::OK, words),
            Err(trouble) => refusal(&trouble),
        }
    }

    async fn list(&self, query: Option<&str>) -> Response<Body> {
        let latest = query.and_then(|query| query.strip_prefix(ota::LATEST));
        if query.is_some_and(|query| !query.is_empty()) && !latest.is_some_and(ota::is_name) {
            let why = format!("the one parameter is {}NAMESPACE\n", ota::LATEST);
            return text(StatusCode::BAD_REQUEST, why);
        }
        match self.upgrades(latest).await {
            Ok(all) => json(&all),
            Err(trouble) => refusal(&trouble),
        }
    }

    async fn act(&self, action: Action, namespace: &str, name: &str) -> Result<(), Trouble> {
        let (node, engine) = (&self.settings.node_name, self.engine_if_needed().await);
        let set = set_of(namespace, name, node);
        let managed =
            set.as_ref().zip(engine).filter(|(set, engine)| status(engine, set).is_some());
        let ordered = set.as_ref().filter(|set| self.seen.borrow().order(set).is_some());
        if let Some(set) = ordered.or(managed.map(|it| it.0).filter(|_| action == Action::Rollback))
        {
            return self.act_on_static(action, set).await;
        }
        let pod = match (self.get(&pod_path(namespace, name)).await, managed) {
            (Ok(pod), _) => Pod::new(&pod),
            (Err(Trouble::Offline(_)), Some((set, _))) => {
                return self.act_on_static(action, set).await;
            }
            (Err(Trouble::Offline(why)), None) => {
                return Err(Trouble::Offline(format!(
                    "{why}, and only a static pod's staged release needs no link"
                )));
            }
            (Err(trouble), _) => {
                return Err(Trouble::Failed(format!("cannot get the pod: {trouble}")));
            }
        };
        check(action, &pod, node)?;
        match (&*pod.owner.kind, set) {
            (DAEMON_SET, _) => self.act_on_daemon(action, &pod).await,
            (NODE, Some(set)) => {
                if action != Action::Rollback {
                    self.survey(self.engine().await, &set).await?;
                }
                self.act_on_static(action, &set).await
            }
            _ => Err(Trouble::Unsupported(
                "only static pods and those of DaemonSets are upgraded".into(),
            )),
        }
    }
}

/// What holds for every kind of pod.
pub fn check(action: Action, pod: &Pod, node: &str) -> Result<(), Trouble> {
    let why = if pod.terminating {
        "is being deleted"
    } else if pod.node != node {
        "is not on this node"
    } else if pod.offer().is_none() && action != Action::Rollback {
        "has no upgrade pending: its PodNeedUpgrade is not True"
    } else {
        return Ok(());
    };
    Err(Trouble::Refused(format!("pod {}/{} {why}", pod.namespace, pod.name)))
}

fn refusal(trouble: &Trouble) -> Response<Body> {
    let status = match trouble {
        Trouble::Unsupported(_) => StatusCode::BAD_REQUEST,
        Trouble::Refused(_) => StatusCode::FORBIDDEN,
        Trouble::Upstream(..) | Trouble::Failed(_) => StatusCode::INTERNAL_SERVER_ERROR,
        Trouble::Offline(_) => StatusCode::SERVICE_UNAVAILABLE,
    };
    text(status, format!("{trouble}\n"))
}
