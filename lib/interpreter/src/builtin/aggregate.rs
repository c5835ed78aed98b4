//! One status for a template, from the statuses that the members report.

use bothy_api::{work::Health, workload::StatusItem};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde_json::{Map, Value, json};

use super::status::{Counters, put_count};
use crate::object::{count, group_kind, holds, items, set, text};

type Status = Map<String, Value>;

/// Each member's name and status, which is null until it has reported.
struct Members<'a>(Vec<(&'a str, &'a Value)>);

/// A kind without a rule stays as it is.
pub fn onto(object: &Value, reports: Option<&[StatusItem]>) -> Value {
    let members = reports.unwrap_or_default().iter();
    let members = members.map(|r| (&*r.cluster_name, r.status.as_ref().unwrap_or(&Value::Null)));
    let members = Members(members.collect());
    let old = &object["status"];
    let mut status = old.as_object().cloned().unwrap_or_default();
    if group_kind(object) == ("batch", "Job") && (holds(old, "Complete") || holds(old, "Failed")) {
        return object.clone();
    }
    let counters = Counters::of(object);
    if let Some(counters) = &counters {
        counters
            .write(&mut status, |name| members.all(name).map(count).fold(0, i64::saturating_add));
    }
    match group_kind(object) {
        ("apps", _) if counters.is_some() => {
            let generation = count(&object["metadata"]["generation"]);
            if reports.unwrap_or_default().iter().all(|report| has_observed(report, generation)) {
                put_count(&mut status, "observedGeneration", generation);
            }
        }
        ("batch", "Job") => {
            // A member that has not taken its present share has completed an earlier one.
            let are_applied =
                reports.unwrap_or_default().iter().all(|it| it.applied_message.is_empty());
            job(&mut status, old, &members, are_applied);
        }
        ("batch", "CronJob") => {
            put_list(&mut status, "active", members.all("active").flat_map(items).cloned());
            for name in ["lastScheduleTime", "lastSuccessfulTime"] {
                put(&mut status, name, members.all(name).max_by_key(|time| instant(time)).cloned());
            }
        }
        ("", "Service") if object["spec"]["type"] == "LoadBalancer" => {
            addresses(&mut status, &members);
        }
        ("networking.k8s.io", "Ingress") => addresses(&mut status, &members),
        ("", "Pod") if reports.is_some() => {
            members.phase(&mut status, &["Failed", "Pending", "Running", "Succeeded"]);
            for name in ["containerStatuses", "initContainerStatuses"] {
                put_list(&mut status, name, members.all(name).flat_map(items).map(container));
            }
        }
        ("", "PersistentVolume") => {
            members.phase(&mut status, &["Failed", "Pending", "Available", "Bound", "Released"]);
        }
        ("", "PersistentVolumeClaim") => {
            let rank = |phase: &&Value| (*phase == "Lost", *phase != "Bound");
            let worst = members.all("phase").max_by_key(rank);
            status.insert("phase".into(), worst.cloned().unwrap_or("Bound".into()));
        }
        ("policy", "PodDisruptionBudget") => {
            let mut disrupted = Status::new();
            for (member, status) in &members.0 {
                let pods = status["disruptedPods"].as_object().into_iter().flatten();
                disrupted.extend(pods.map(|(pod, at)| (format!("{member}/{pod}"), at.clone())));
            }
            put(&mut status, "disruptedPods", (!disrupted.is_empty()).then(|| disrupted.into()));
        }
        ("autoscaling", "HorizontalPodAutoscaler") => {}
        _ => return object.clone(),
    }
    let mut aggregated = object.clone();
    set(&mut aggregated, &["status"], status.into());
    aggregated
}

impl Members<'_> {
    fn statuses(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().map(|(_, status)| *status)
    }

    /// A field, from the members that report it.
    fn all(&self, field: &str) -> impl Iterator<Item = &Value> {
        self.statuses().map(move |status| &status[field]).filter(|value| !value.is_null())
    }

    fn unanimous(&self, test: impl Fn(&Value) -> bool) -> bool {
        !self.0.is_empty() && self.statuses().all(test)
    }

    /// Sets the first of `phases` that any member is in. One that has not reported is Pending.
    fn phase(&self, status: &mut Status, phases: &[&str]) {
        let present = |phase: &&&str| {
            self.statuses().any(|status| status["phase"].as_str().unwrap_or("Pending") == **phase)
        };
        put(status, "phase", phases.iter().find(present).map(|phase| json!(phase)));
    }
}

/// Whether a member's controller has acted on this generation of the template.
fn has_observed(report: &StatusItem, generation: i64) -> bool {
    let status = report.status.as_ref().unwrap_or(&Value::Null);
    // A StatefulSet's report leaves it out, but none is healthy before it has observed its own.
    let is_implied =
        status["observedGeneration"].is_null() && report.health == Some(Health::Healthy);
    !status.is_null()
        && (is_implied || count(&status["observedGeneration"]) >= count(&status["generation"]))
        && count(&status["resourceTemplateGeneration"]) >= generation
}

/// The API server is strict about a Job's status: what is counted or begun stays so, and a finished
/// one has been announced, has its times, and has no active pod.
fn job(status: &mut Status, old: &Value, members: &Members, are_applied: bool) {
    let now = json!(Time(Timestamp::now()));
    for name in ["succeeded", "failed"] {
        put_count(status, name, count(&old[name]).max(status.get(name).map_or(0, count)));
    }
    let failed = members.0.iter().filter(|(_, status)| holds(status, "Failed"));
    let failed: Vec<_> = failed.map(|(member, _)| *member).collect();
    let is_complete = are_applied && members.unanimous(|status| holds(status, "Complete"));
    let (steps, message) = match failed.is_empty() {
        false => (
            &[("Failed", "JobFailed"), ("FailureTarget", "JobFailed")][..],
            format!("The Job failed in {}", failed.join(", ")),
        ),
        true if is_complete => (
            &[("Complete", "Completed"), ("SuccessCriteriaMet", "CompletionsReached")][..],
            "The Job succeeded in every member".into(),
        ),
        true => (&[][..], String::new()),
    };
    let condition = |(kind, reason): &(&str, &str)| {
        json!({"type": kind, "status": "True", "reason": reason, "message": message,
            "lastProbeTime": now, "lastTransitionTime": now})
    };
    put_list(status, "conditions", steps.iter().map(condition));
    let is_finished = !steps.is_empty();
    if is_finished {
        status.remove("active");
    }
    let have_started = members.unanimous(|status| status["startTime"].is_string());
    if !old["startTime"].is_string() && (have_started || is_finished) {
        let first = members.all("startTime").min_by_key(|time| instant(time));
        put(status, "startTime", Some(first.unwrap_or(&now).clone()));
    }
    let ends = members.all("completionTime").chain(status.get("startTime"));
    let end = ends.max_by_key(|time| instant(time)).filter(|_| is_complete).cloned();
    put(status, "completionTime", end);
}

fn addresses(status: &mut Status, members: &Members) {
    let all = members.all("loadBalancer").flat_map(|balancer| items(&balancer["ingress"]));
    let mut all: Vec<_> = all.cloned().collect();
    all.sort_by_cached_key(|at| {
        [text(&at["hostname"]), text(&at["ip"]), &at.to_string()].join(" ")
    });
    all.dedup();
    let mut balancer = Status::new();
    put_list(&mut balancer, "ingress", all);
    status.insert("loadBalancer".into(), balancer.into());
}

/// The state of one container, with blanks for the other fields that the API requires.
fn container(status: &Value) -> Value {
    let state = status.get("state").cloned().unwrap_or(json!({}));
    json!({"name": "", "image": "", "imageID": "", "restartCount": 0,
        "ready": status["ready"] == true, "state": state})
}

fn instant(time: &Value) -> Option<Timestamp> {
    text(time).parse().ok()
}

fn put(status: &mut Status, name: &str, value: Option<Value>) {
    match value {
        Some(value) => status.insert(name.into(), value),
        None => status.remove(name),
    };
}

fn put_list(status: &mut Status, name: &str, list: impl IntoIterator<Item = Value>) {
    let list = Vec::from_iter(list);
    put(status, name, (!list.is_empty()).then(|| list.into()));
}
