//! Checks that the Cluster is this member's, creates it if there is none, and follows it.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::TryStreamExt;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use super::{API_VERSION, CLUSTERS, Cluster, Complaint, Term, lease::is_object, spec, status};
use crate::works::rest::{Change, Detail, Error, Result, Verb};

const WATCH_SPAN: Duration = Duration::from_secs(1800);

pub async fn run(cluster: &Cluster, term: &Term) {
    let mut registrar = Registrar {
        cluster,
        term,
        id: None,
        checked: Value::Null,
        complaint: Complaint::default(),
    };
    registrar.consult_state_directory().await;
    let mut backoff = cluster.backoff();
    loop {
        if !cluster.link.is_up() {
            cluster.link.up().await;
            backoff.reset();
        }
        let began = Instant::now();
        let mut asked = None;
        match registrar.session().await {
            Ok(()) | Err(Error { code: 410, .. }) => {}
            Err(_) if !cluster.link.is_up() || cluster.door.is_refused() => {}
            Err(error) => {
                registrar.complaint.say(format!("cannot register or follow the Cluster: {error}"));
                asked = error.retry_after;
            }
        }
        if began.elapsed() > cluster.settings.period {
            backoff.reset();
        }
        tokio::select! {
            () = sleep(backoff.next_delay_after(asked)) => {}
            () = cluster.link.down() => {}
        }
    }
}

struct Registrar<'a> {
    cluster: &'a Cluster,
    term: &'a Term,
    id: Option<String>,
    /// The UID of the Cluster whose spec has been compared with the settings.
    checked: Value,
    complaint: Complaint,
}

impl Registrar<'_> {
    /// Lets the stored Works be applied, unless they were pulled for another member.
    async fn consult_state_directory(&mut self) {
        let id = self.member_id().await.ok();
        match self.cluster.door.knows(&self.cluster.settings.name, id.as_deref()) {
            Some(false) => warn!(
                "waiting for the control plane, since the state directory has not passed the \
                 identity check for this member and name"
            ),
            _ => self.cluster.door.allow_stored(),
        }
    }

    async fn member_id(&mut self) -> Result<String> {
        if let Some(id) = &self.id {
            return Ok(id.clone());
        }
        let namespace = self.cluster.member.get::<Value>("/api/v1/namespaces/kube-system").await;
        let namespace = namespace.map_err(|error| {
            Error::other(format!("cannot read the member's namespace kube-system: {error}"))
        })?;
        let id = namespace["metadata"]["uid"].as_str();
        let id = id.ok_or_else(|| Error::other("the member's kube-system has no UID"))?;
        Ok(self.id.insert(id.into()).clone())
    }

    fn admit(&self) {
        self.cluster.door.admit(&self.cluster.settings.name, self.id.as_deref());
    }

    fn refuse(&mut self, why: &str) {
        self.cluster.door.refuse(why);
        self.checked = Value::Null;
        self.publish(None);
    }

    /// Reads the Cluster, then follows one watch to its end.
    async fn session(&mut self) -> Result<()> {
        let Cluster { central, settings, door, .. } = self.cluster;
        let query = format!("{CLUSTERS}?fieldSelector=metadata.name%3D{}&", settings.name);
        let mut object = None;
        let listed = central.list(&query, Detail::Whole, |item| {
            object = Some(serde_json::from_str(item.get())?);
            Ok(())
        });
        let cursor = match listed.await {
            Err(error) if error.code == 404 || (error.code == 403 && !door.is_refused()) => {
                let why = if error.code == 404 { "it has no kind Cluster" } else { &error.message };
                self.complaint.say(format!(
                    "not registering with the control plane or reporting status for now: {why}"
                ));
                self.admit();
                self.publish(None);
                return Ok(());
            }
            // Karmada serves Clusters from a process of their own, whose failure need not stop Works.
            Err(error) if error.code >= 500 => {
                if door.knows(&settings.name, self.id.as_deref()) == Some(true) {
                    self.admit();
                }
                return Err(error);
            }
            listed => listed?,
        };
        self.review(object).await?;
        let mut events = pin!(central.watch(&query, &cursor, WATCH_SPAN).await?);
        while let Some(event) = events.try_next().await? {
            match event.change {
                Change::Added | Change::Modified => {
                    self.review(Some(serde_json::from_str(event.object.get())?)).await?;
                }
                Change::Deleted => self.review(None).await?,
                Change::Bookmark | Change::Error => {}
            }
        }
        Ok(())
    }

    async fn review(&mut self, object: Option<Value>) -> Result<()> {
        let (name, id) = (&self.cluster.settings.name, self.member_id().await?);
        let Some(object) = object.filter(is_object) else {
            self.publish(None);
            if self.checked.is_null() {
                return self.create(&id).await;
            }
            // To create it again would undo `karmadactl unregister`.
            self.complaint.say(format!("Cluster {name} was deleted; a restart registers it again"));
            return Ok(());
        };
        let owner = object["spec"]["id"].as_str().unwrap_or_default();
        if !owner.is_empty() && owner != id {
            self.refuse(&format!(
                "the name {name} belongs to another member: that Cluster has the ID {owner}, and \
                 this member's is {id}. Correct --cluster-name or --kubeconfig, or delete that Cluster"
            ));
            return Ok(());
        }
        let (pulls, fresh) =
            (object["spec"]["syncMode"] == "Pull", self.checked != object["metadata"]["uid"]);
        if fresh && pulls && owner.is_empty() {
            self.ensure_id_is_free(&id).await?;
        }
        if pulls {
            self.admit();
            self.publish(Some(object.clone()));
        }
        let updated = fresh && (pulls || owner == id) && self.update(&object, &id).await?;
        if pulls || updated {
            self.checked = object["metadata"]["uid"].clone();
            self.complaint.clear();
        } else {
            self.refuse(&format!(
                "the control plane itself delivers to Cluster {name}. Set its spec.syncMode to Pull"
            ));
        }
        Ok(())
    }

    /// Only a member without a Cluster of its ID pays for a list of all.
    async fn ensure_id_is_free(&mut self, id: &str) -> Result<()> {
        #[derive(Deserialize)]
        struct Other {
            metadata: Value,
            spec: Value,
        }
        let (name, mut twin) = (&self.cluster.settings.name, None);
        let each = |item: &serde_json::value::RawValue| {
            let Other { metadata, spec } = serde_json::from_str(item.get())?;
            if spec["id"] == id && metadata["name"] != *name {
                twin = metadata["name"].as_str().map(String::from);
            }
            Ok(())
        };
        self.cluster.central.list(&format!("{CLUSTERS}?"), Detail::Whole, each).await?;
        let Some(twin) = twin else { return Ok(()) };
        let why = format!(
            "this member, whose ID is {id}, is already registered as Cluster {twin}. Use \
             --cluster-name={twin}, or delete that Cluster"
        );
        self.refuse(&why);
        Err(Error::other(why))
    }

    /// The watch then brings the new Cluster.
    async fn create(&mut self, id: &str) -> Result<()> {
        self.ensure_id_is_free(id).await?;
        let Cluster { settings, insecure, central, .. } = self.cluster;
        let object = json!({
            "apiVersion": API_VERSION,
            "kind": "Cluster",
            "metadata": {"name": settings.name},
            "spec": spec::changes(settings, id, *insecure, &Value::Null),
        });
        self.cluster.leading().await;
        let created =
            central.write::<Value>(Verb::Create, CLUSTERS, &object, Detail::Metadata).await;
        // After a conflict or no answer, the name may be another's by now.
        if !matches!(created, Err(Error { code: 0 | 409, .. })) {
            self.admit();
        }
        created?;
        info!(cluster = settings.name, id, "registered the member");
        Ok(())
    }

    /// Whether the spec differed from the settings, and no longer does.
    async fn update(&self, object: &Value, id: &str) -> Result<bool> {
        let Cluster { settings, insecure, central, .. } = self.cluster;
        let changes = spec::changes(settings, id, *insecure, &object["spec"]);
        if changes.is_empty() {
            return Ok(false);
        }
        let (name, mut object) = (&settings.name, object.clone());
        changes.iter().for_each(|(field, value)| object["spec"][field] = value.clone());
        let fields = changes.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        self.cluster.leading().await;
        let path = format!("{CLUSTERS}/{name}");
        match central.write::<Value>(Verb::Replace, &path, &object, Detail::Metadata).await {
            Ok(_) => {
                info!(fields, "updated the Cluster");
                Ok(true)
            }
            Err(error @ Error { code: 400 | 403 | 422, .. }) => {
                let mut patch = json!({"spec": changes});
                if let Some(proxy) = patch["spec"].get_mut("proxyURL") {
                    // It may hold a password.
                    *proxy = "URL".into();
                }
                warn!(
                    "Cluster {name} keeps its old {fields}: {error}. An administrator can run: \
                     kubectl patch clusters.cluster.karmada.io {name} --type=merge -p '{patch}'"
                );
                Ok(false)
            }
            Err(error) => Err(error),
        }
    }

    fn publish(&self, mut object: Option<Value>) {
        if let Some(metadata) =
            object.as_mut().and_then(|object| object["metadata"].as_object_mut())
        {
            metadata.remove("managedFields");
        }
        let news = object.as_ref().map(status::urgent_part);
        let before = self.term.object.send_replace(object.map(Arc::new));
        if before.as_deref().map(status::urgent_part) != news {
            self.term.wake.notify_one();
        }
    }
}
