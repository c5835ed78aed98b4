//! Keeps the interpreter in step with the control plane's scripts and webhooks.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use bothy_api::interpreter::{
    ResourceInterpreterCustomization as Customization,
    ResourceInterpreterWebhookConfiguration as Configuration,
};
use bothy_daemon::lock;
use bothy_interpreter::{Interpreter, Sources};
use bothy_rest::{Result, escape, found};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};
use tracing::warn;

use crate::{
    cache::{Cache, Cached, Source},
    context::Context,
};

/// How often the Services that webhooks name are looked up.
const LOOKUP_PERIOD: Duration = Duration::from_secs(15);

/// With no metadata but its name, so that nothing else counts as a change.
#[derive(Deserialize, PartialEq)]
#[serde(try_from = "Value", bound = "T: DeserializeOwned")]
struct Bare<T>(T);

impl<T: DeserializeOwned> TryFrom<Value> for Bare<T> {
    type Error = serde_json::Error;

    fn try_from(mut object: Value) -> Result<Self, Self::Error> {
        object["metadata"] = json!({"name": object["metadata"]["name"]});
        serde_json::from_value(object).map(Self)
    }
}

impl Cached for Bare<Customization> {
    const SOURCE: Source = Source::Custom("resourceinterpretercustomizations.config.karmada.io");
}

impl Cached for Bare<Configuration> {
    const SOURCE: Source =
        Source::Custom("resourceinterpreterwebhookconfigurations.config.karmada.io");
}

#[derive(Default)]
struct Current {
    sources: Sources,
    interpreter: Arc<Interpreter>,
}

pub struct Interpreters {
    context: Context,
    scripts: Cache<Bare<Customization>>,
    webhooks: Cache<Bare<Configuration>>,
    files: Vec<Customization>,
    current: std::sync::Mutex<Current>,
}

impl Interpreters {
    /// Waits until all are known: without its script, a workload would be sent whole to every member.
    pub async fn load(context: &Context, files: &[Customization]) -> Self {
        let (scripts, webhooks) = (context.cache(), context.cache());
        let this = Self {
            context: context.clone(),
            scripts,
            webhooks,
            files: files.into(),
            current: Default::default(),
        };
        tokio::join!(this.scripts.settled(), this.webhooks.settled());
        while this.refresh().await.is_err() {
            sleep(Duration::from_secs(1)).await;
        }
        this
    }

    pub fn current(&self) -> Arc<Interpreter> {
        lock(&self.current).interpreter.clone()
    }

    /// Calls `changed` with the old and the new after each change, until dropped.
    pub async fn follow(&self, changed: impl Fn(&Interpreter, &Interpreter)) {
        let news = Notify::new();
        let refresh = async {
            loop {
                let _ = timeout(LOOKUP_PERIOD, news.notified()).await;
                let old = self.current();
                if let Ok(true) = self.refresh().await {
                    changed(&old, &self.current());
                }
            }
        };
        tokio::join!(
            self.scripts.follow(|_, _| news.notify_one()),
            self.webhooks.follow(|_, _| news.notify_one()),
            refresh,
        );
    }

    /// True if anything has changed.
    async fn refresh(&self) -> Result<bool> {
        let mut sources = Sources {
            customizations: self.scripts.all().iter().map(|it| it.0.clone()).collect(),
            webhooks: self.webhooks.all().iter().map(|it| it.0.clone()).collect(),
            directory: self.files.clone(),
            services: Vec::new(),
        };
        sources.services = self.services(sources.service_references()).await?;
        let mut current = lock(&self.current);
        if current.sources == sources {
            return Ok(false);
        }
        let interpreter = Arc::new(Interpreter::new(&sources));
        let known = current.interpreter.problems();
        for problem in interpreter.problems().iter().filter(|problem| !known.contains(problem)) {
            warn!("{problem}");
        }
        *current = Current { sources, interpreter };
        Ok(true)
    }

    async fn services(&self, names: BTreeSet<(String, String)>) -> Result<Vec<Value>> {
        let mut services = Vec::new();
        for (namespace, name) in names {
            let path =
                format!("/api/v1/namespaces/{}/services/{}", escape(&namespace), escape(&name));
            match found(self.context.api.get::<Value>(&path).await) {
                Ok(service) => services.extend(service.map(|it| {
                    json!({"metadata": {"namespace": namespace, "name": name}, "spec": it["spec"]})
                })),
                // A name that cannot exist is left to DNS, and fails only its own webhook.
                Err(error) if (400..429).contains(&error.code) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(services)
    }
}
