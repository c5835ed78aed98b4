//! Works out the Cluster's status, and writes it when it differs.

use bothy_api::cluster::{
    COMPLETE_API_ENABLEMENTS, ClusterStatus, FINALIZER, READY, ResourceModel,
};
use bothy_daemon::lock;
use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{CLUSTERS, Cluster, Complaint, Term, discovery::Discovery, health::Health, heartbeat};
use crate::works::rest::{Detail, Error, Result, Verb};

const OUR_FIELDS: [&str; 5] =
    ["kubernetesVersion", "apiEnablements", "conditions", "nodeSummary", "resourceSummary"];

/// The part of a Cluster whose change is not left until the next period.
pub fn urgent_part(object: &Value) -> Value {
    let metadata = &object["metadata"];
    let conditions = &object["status"]["conditions"];
    json!([metadata["uid"], metadata["generation"], metadata["finalizers"], conditions])
}

pub async fn run(cluster: &Cluster, term: &Term) {
    term.registered().await;
    let mut writer = Writer { cluster, term, began: Instant::now(), overwritten: Value::Null };
    let mut complaint = Complaint::default();
    loop {
        term.wake.notified().await;
        let (object, began) = (term.object.borrow().clone(), Instant::now());
        let Some(object) = object else {
            cluster.metrics.clear();
            continue;
        };
        match writer.sync(&object).await {
            // After a conflict, the watch brings what we lack.
            Ok(()) | Err(Error { code: 409, .. }) => complaint.clear(),
            Err(_) if !cluster.link.is_up() => {}
            Err(error) => complaint.say(format!("cannot write the Cluster's status: {error}")),
        }
        cluster.metrics.synced_in(began.elapsed());
    }
}

struct Writer<'a> {
    cluster: &'a Cluster,
    term: &'a Term,
    began: Instant,
    /// The last version that we replaced. To write over it again could only be a conflict.
    overwritten: Value,
}

impl Writer<'_> {
    async fn sync(&mut self, object: &Value) -> Result<()> {
        let Cluster { settings, central, metrics, .. } = self.cluster;
        let published = Option::deserialize(&object["status"])?.unwrap_or_default();
        let models = Option::<Vec<_>>::deserialize(&object["spec"]["resourceModels"])?;
        let models = models.filter(|_| settings.modelings).unwrap_or_default();
        let Some(status) = self.compose(&published, &models) else { return Ok(()) };
        metrics.show(&status);

        let version = &object["metadata"]["resourceVersion"];
        if status == published || *version == self.overwritten || self.is_early(object, &status) {
            return Ok(());
        }
        if !self.cluster.leads() && (status.is_ready() || !heartbeat::is_ours(self.cluster).await?)
        {
            return Ok(());
        }
        let (mut body, status) = (object.clone(), serde_json::to_value(status)?);
        let mut fields = body["status"].as_object().cloned().unwrap_or_default();
        for field in OUR_FIELDS {
            fields.remove(field);
            fields.extend(status.get(field).map(|value| (field.into(), value.clone())));
        }
        body["status"] = fields.into();
        let path = format!("{CLUSTERS}/{}/status", settings.name);
        let written: Value = central.write(Verb::Replace, &path, &body, Detail::Metadata).await?;
        if written["metadata"]["resourceVersion"] != *version {
            self.overwritten = version.clone();
        }
        Ok(())
    }

    /// Whatever could not be found out stays as it was published.
    fn compose(
        &self,
        published: &ClusterStatus,
        models: &[ResourceModel],
    ) -> Option<ClusterStatus> {
        let (settings, survey) = (&self.cluster.settings, lock(&self.term.survey));
        let (survey, mut status) = (survey.as_ref()?, published.clone());
        if let Some(health) = survey.streak.verdict(ready(published), settings.thresholds) {
            set(&mut status, READY, health == Health::Ready, health.explain());
        }
        if !self.cluster.leads() {
            return Some(status);
        }
        status.kubernetes_version = survey.version.clone().or(status.kubernetes_version);
        if let Some(discovery) = &survey.discovery {
            set_apis(&mut status, discovery);
        }
        if !settings.summaries {
            (status.node_summary, status.resource_summary) = (None, None);
        } else if let Some((nodes, resources)) = lock(&self.term.inventory).summaries(models) {
            (status.node_summary, status.resource_summary) = (Some(nodes), Some(resources));
        }
        Some(status)
    }

    /// Whether a scheduler would take the Cluster for ready before it has a namespace or a size.
    fn is_early(&self, object: &Value, status: &ClusterStatus) -> bool {
        let (settings, waited) = (&self.cluster.settings, self.began.elapsed());
        let mut finalizers = object["metadata"]["finalizers"].as_array().into_iter().flatten();
        // A plain control plane never adds it.
        let unclaimed = !finalizers.any(|one| one == FINALIZER) && waited < settings.period;
        let uncounted = settings.summaries && status.resource_summary.is_none();
        status.is_ready() && (unclaimed || (uncounted && waited < settings.sync_timeout))
    }
}

fn ready(status: &ClusterStatus) -> Option<&str> {
    status.conditions.iter().find(|one| one.type_ == READY).map(|one| one.status.as_str())
}

pub fn set_apis(status: &mut ClusterStatus, discovery: &Discovery) {
    status.api_enablements = discovery.over(&status.api_enablements);
    let complete = discovery.failed.is_empty() && !discovery.served.is_empty();
    let failures =
        format!("the member cannot list {}; earlier answers are kept", discovery.failures());
    let why = match (complete, status.api_enablements.is_empty()) {
        (true, _) => ("Complete", "the member listed all its APIs"),
        (false, true) => ("Empty", "the member has listed no API yet"),
        (false, false) => ("Partial", failures.as_str()),
    };
    set(status, COMPLETE_API_ENABLEMENTS, complete, why);
}

fn set(status: &mut ClusterStatus, kind: &str, holds: bool, (reason, message): (&str, &str)) {
    let mut new = Condition {
        type_: kind.into(),
        status: if holds { "True" } else { "False" }.into(),
        reason: reason.into(),
        message: message.into(),
        last_transition_time: Time(Timestamp::now()),
        observed_generation: None,
    };
    let Some(old) = status.conditions.iter_mut().find(|old| old.type_ == kind) else {
        return status.conditions.push(new);
    };
    if old.status == new.status {
        new.last_transition_time = old.last_transition_time.clone();
    }
    *old = new;
}
