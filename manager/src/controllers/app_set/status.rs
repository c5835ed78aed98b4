//! A set's status, and the reasons of its Events.

use std::collections::BTreeSet;

use bothy_interpreter::items;
use serde_json::{Map, Value, json};

use super::{
    json::{bare, clipped, difference, fields},
    objects::{Set, Workload},
    plan::Plan,
    recipe::{Form, Recipe},
};

/// How many pools or faults a message names.
const NAMED: usize = 10;
pub const NO_POOLS: &str = "There are no matched nodepools for YurtAppSet";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Create,
    Update,
    Delete,
}

impl Action {
    /// Spelt as yurt-manager spells it, spaces and all.
    pub fn reason(self, form: Form, is_done: bool) -> String {
        let result = if is_done { "Successful" } else { "Failed" };
        match form {
            Form::Topology => format!("{result}UpdatePool"),
            Form::Tweaked | Form::Daemon => format!("{result} {self:?}Workload"),
        }
    }
}

/// What a look at a set has found.
pub struct Account<'a> {
    pub set: &'a Set,
    /// Or the reason and the message of why nothing is done.
    pub recipe: Result<&'a Recipe, (&'a str, &'a str)>,
    pub plan: &'a Plan,
    /// Each names its pool.
    pub faults: &'a [(Action, String)],
    pub revision: Option<&'a str>,
}

/// Its type, whether it is true, its reason and its message.
type Condition = (&'static str, bool, String, String);

impl Account<'_> {
    /// The merge patch of the status, if that is wrong.
    pub fn patch(&self, now: &Value) -> Option<Value> {
        let (old, mut new) = (&self.set.status, fields(&self.set.status));
        new.extend(self.counts());
        new.insert("observedGeneration".into(), self.set.metadata.generation.into());
        new.entry("collisionCount").or_insert(0.into());
        let revision = new.entry("currentRevision").or_insert("".into());
        if let Some(name) = self.revision {
            *revision = name.into();
        }
        let own = self.conditions();
        // Those of another form go, as does a failure that is over.
        let is_over =
            |it: &&Value| self.recipe.is_ok() && ALL.iter().any(|kind| it["type"] == *kind);
        let mut all =
            Vec::from_iter(items(&old["conditions"]).iter().filter(|it| !is_over(it)).cloned());
        for (kind, holds, reason, message) in own {
            let status = if holds { "True" } else { "False" };
            let same = items(&old["conditions"])
                .iter()
                .find(|it| it["type"] == kind && it["status"] == status);
            let since = same.map(|it| &it["lastTransitionTime"]).filter(|it| it.is_string());
            let condition = json!({
                "type": kind, "status": status, "reason": reason, "message": message,
                "lastTransitionTime": since.unwrap_or(now),
            });
            match all.iter_mut().find(|it| it["type"] == kind) {
                Some(earlier) => *earlier = condition,
                None => all.push(condition),
            }
        }
        new.insert("conditions".into(), all.into());
        let new = Value::from(new);
        (bare(old) != bare(&new)).then(|| difference(old, &new))
    }

    /// Only fields that the CRD has, which may be OpenYurt's.
    fn counts(&self) -> Map<String, Value> {
        let (form, workloads) = (Form::of(self.set), || self.plan.workloads());
        let (mut all, kind) = (Map::new(), self.recipe.map_or("", |recipe| recipe.kind.name()));
        if self.set.api_version.ends_with("v1beta1") {
            let settled = self.plan.places.iter().filter(|place| place.is_settled(self.set));
            let updated =
                settled.filter(|it| it.workload.as_ref().is_some_and(|it| it.has_rolled_out));
            all.extend(fields(&json!({
                "totalWorkloads": workloads().count(),
                "readyWorkloads": workloads().filter(|it| it.is_ready).count(),
                "updatedWorkloads": updated.count(),
            })));
        }
        let sum =
            |count: fn(&Workload) -> i64| workloads().map(count).sum::<i64>().min(i32::MAX.into());
        all.extend(fields(&match form {
            Form::Tweaked => {
                json!({"templateType": null, "replicas": null, "readyReplicas": null, "poolReplicas": null})
            }
            Form::Topology => json!({
                "templateType": kind,
                "replicas": sum(|it| it.replicas),
                "readyReplicas": sum(|it| it.ready_replicas),
                "poolReplicas": Value::from_iter(workloads().map(|it| (&it.pool, it.replicas))),
            }),
            Form::Daemon if self.recipe.is_err() => json!({"templateType": kind}),
            Form::Daemon => json!({"templateType": kind, "nodepools": self.pools()}),
        }));
        all
    }

    fn pools(&self) -> BTreeSet<&str> {
        self.plan.places.iter().map(|place| &*place.pool.name).collect()
    }

    /// What the spec asks for in vain, if anything.
    pub fn ignored(&self) -> Option<String> {
        let goals = self.plan.places.iter().filter_map(|place| place.goal.as_ref().ok());
        let all = BTreeSet::from_iter(goals.flat_map(|goal| &goal.ignored));
        (!all.is_empty()).then(|| some(all, "; "))
    }

    fn conditions(&self) -> Vec<Condition> {
        use Action::{Create, Delete, Update};
        let mut all = vec![match (self.recipe, self.ignored()) {
            (Err((reason, message)), _) => ("Accepted", false, reason.into(), clipped(message)),
            (_, Some(message)) => ("Accepted", false, "UnsupportedFields".into(), message),
            (_, None) => ("Accepted", true, "Accepted".into(), String::new()),
        }];
        let form = Form::of(self.set);
        if form == Form::Tweaked {
            all.push(self.readiness());
        }
        let Ok(recipe) = self.recipe else { return all };
        let done = |kind, actions: &[Action], reason: &str| -> Condition {
            let faults = self.faults.iter().filter(|(action, _)| actions.contains(action));
            let message = some(faults.map(|(_, cause)| cause), "; ");
            (kind, message.is_empty(), if message.is_empty() { "" } else { reason }.into(), message)
        };
        let [provisioned, updated, failure] = match form {
            Form::Topology => ["PoolProvisioned", "PoolUpdated", "PoolFailure"],
            Form::Daemon => ["WorkLoadProvisioned", "WorkLoadUpdated", "WorkLoadFailure"],
            Form::Tweaked => {
                all.extend([
                    self.found(recipe),
                    done("AppDispatched", &[Create], "CreateWorkloadError"),
                    done("AppUpdated", &[Update], "UpdateWorkloadError"),
                    done("AppDeleted", &[Delete], "DeleteWorkloadError"),
                ]);
                return all;
            }
        };
        all.extend([
            done(provisioned, &[Create, Delete], "Error"),
            done(updated, &[Update], "Error"),
        ]);
        if let (kind, false, reason, message) = done(failure, &[Create, Update, Delete], "Error") {
            all.push((kind, true, reason, message));
        }
        all
    }

    fn found(&self, recipe: &Recipe) -> Condition {
        let pools = self.pools();
        let (reason, mut message) = match pools.len() {
            0 => ("NoFindPools", NO_POOLS.into()),
            count => (
                "FindPools",
                format!("There are {count} matched nodepools: {}", some(&pools, ", ")),
            ),
        };
        let missing =
            some(recipe.spec.pools.iter().filter(|name| !pools.contains(name.as_str())), ", ");
        if !missing.is_empty() {
            message += &format!(". These do not exist: {missing}");
        }
        ("PoolFound", !pools.is_empty(), reason.into(), message)
    }

    fn readiness(&self) -> Condition {
        let is_ready = self.plan.workloads().all(|it| it.is_ready)
            && self.plan.places.iter().all(|place| place.workload.is_some());
        let (holds, reason) = match self.plan.workloads().count() {
            0 => (false, "NoWorkloadFound"),
            _ if is_ready => (true, "AllWorkloadsReady"),
            _ => (false, "NotAllWorkloadsReady"),
        };
        ("AppReady", holds, reason.into(), String::new())
    }
}

#[rustfmt::skip]
const ALL: [&str; 12] = [
    "Accepted", "PoolFound", "AppDispatched", "AppUpdated", "AppDeleted", "AppReady",
    "PoolProvisioned", "PoolUpdated", "PoolFailure",
    "WorkLoadProvisioned", "WorkLoadUpdated", "WorkLoadFailure",
];

/// The first few, and how many more there are.
pub fn some(all: impl IntoIterator<Item = impl AsRef<str>>, between: &str) -> String {
    let mut all = all.into_iter();
    let first =
        Vec::from_iter(all.by_ref().take(NAMED).map(|it| clipped(it.as_ref()))).join(between);
    match all.count() {
        0 => first,
        more => format!("{first}{between}and {more} more"),
    }
}
