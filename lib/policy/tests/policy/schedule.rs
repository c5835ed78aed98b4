//! Placements are written as YAML, and targets as `a=2 b=1`.

mod choice;
mod division;
mod limits;
mod properties;
mod rescheduling;

use bothy_api::{
    binding::{BindingSpec, BindingStatus, Target},
    policy::Placement,
};
use bothy_policy::{
    Member,
    schedule::{Outcome, Reason, Request, is_due, schedule, schedule_within},
};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde::de::DeserializeOwned;

const BY_ROOM: &str = "replicaScheduling: {weightPreference: {dynamicWeight: AvailableReplicas}}";
const AGGREGATED: &str = "replicaScheduling: {replicaDivisionPreference: Aggregated}";
const EVENLY: &str = "replicaScheduling: {replicaSchedulingType: Divided}";
const UNREACHABLE: &str = "[{key: cluster.karmada.io/unreachable, effect: NoSchedule}]";
const NOW: i64 = 1_000_000;

fn yaml<T: DeserializeOwned>(text: &str) -> T {
    serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn time(second: i64) -> Time {
    Time(Timestamp::from_second(second).unwrap())
}

fn targets(text: &str) -> Vec<Target> {
    let pairs = text.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    pairs.map(|(name, n)| Target { name: name.into(), replicas: n.parse().unwrap() }).collect()
}

fn shown(targets: &[Target]) -> String {
    Vec::from_iter(targets.iter().map(|it| format!("{}={}", it.name, it.replicas))).join(" ")
}

/// It serves Deployments. Its region is its name without the digits at the end.
fn member(name: &str, room: i32) -> Member {
    let pods = [("pods".into(), bothy_api::quantity::Quantity::from_units(room.into()))];
    let summary =
        bothy_api::cluster::ResourceSummary { allocatable: pods.into(), ..Default::default() };
    Member {
        name: name.into(),
        region: name.trim_end_matches(|c: char| c.is_ascii_digit()).into(),
        summary: Some(summary),
        apis: "\napps/v1 Deployment\n".into(),
        ..Member::default()
    }
}

/// A binding and the members, kept as the manager keeps them.
#[derive(Clone, Debug)]
struct World {
    spec: BindingSpec,
    status: BindingStatus,
    applied: Option<Placement>,
    keeps_empty: bool,
    limits: Option<String>,
    members: Vec<Member>,
}

impl World {
    /// `rooms` gives the free pod slots of each member, and `placement` has one field a line.
    fn new(rooms: &str, replicas: i32, placement: &[&str]) -> Self {
        let mut world = Self {
            spec: yaml("resource: {apiVersion: apps/v1, kind: Deployment, name: web}"),
            status: BindingStatus::default(),
            applied: None,
            keeps_empty: false,
            limits: None,
            members: targets(rooms).iter().map(|it| member(&it.name, it.replicas)).collect(),
        };
        world.spec.replicas = Some(replicas);
        world.follow(placement);
        world
    }

    fn follow(&mut self, placement: &[&str]) {
        self.spec.placement = Some(yaml(&format!("{{{}}}", placement.join(", "))));
    }

    fn member(&mut self, name: &str) -> &mut Member {
        self.members.iter_mut().find(|member| member.name == name).unwrap()
    }

    fn report(&mut self, rooms: &str) {
        for Target { name, replicas } in targets(rooms) {
            self.member(&name).summary = member("", replicas).summary;
        }
    }

    fn trigger(&mut self) {
        let last = self.status.last_scheduled_time.as_ref().map_or(NOW, |last| last.0.as_second());
        self.spec.reschedule_triggered_at = Some(time(last + 1));
    }

    fn request(&self) -> Request<'_> {
        let Self { spec, status, applied, keeps_empty, .. } = self;
        Request { spec, status, applied: applied.as_ref(), keeps_empty: *keeps_empty }
    }

    fn is_due(&self) -> bool {
        is_due(self.request(), &Vec::from_iter(&self.members))
    }

    /// Schedules, and stores the outcome.
    fn run(&mut self) -> Outcome {
        let (request, members) = (self.request(), Vec::from_iter(&self.members));
        let outcome = match self.limits.as_deref() {
            None => schedule(request, &members, &mut |_| {}),
            limits => schedule_within(request, limits, &members, &mut |_| {}),
        };
        if outcome.reason == Reason::Success {
            let trigger = self.spec.reschedule_triggered_at.clone();
            self.status.last_scheduled_time = trigger.max(Some(time(NOW)));
        }
        self.status.scheduler_observing_affinity_name.clone_from(&outcome.affinity);
        let status = if outcome.reason == Reason::Success { "True" } else { "False" };
        let condition = serde_json::json!([{"type": "Scheduled", "status": status, "message": "",
            "reason": "", "lastTransitionTime": time(NOW)}]);
        self.status.conditions = serde_json::from_value(condition).unwrap();
        self.spec.clusters.clone_from(&outcome.clusters);
        if matches!(outcome.reason, Reason::Success | Reason::NoClusterFit) {
            self.applied.clone_from(&self.spec.placement);
        }
        outcome
    }

    #[track_caller]
    fn placed(&mut self) -> String {
        let outcome = self.run();
        assert_eq!(outcome.reason, Reason::Success, "{}", outcome.message);
        shown(&outcome.clusters)
    }

    #[track_caller]
    fn scaled(&mut self, replicas: i32) -> String {
        self.spec.replicas = Some(replicas);
        self.placed()
    }

    /// The message.
    #[track_caller]
    fn refused(&mut self, reason: Reason, left: &str) -> String {
        let outcome = self.run();
        assert_eq!((outcome.reason, &*shown(&outcome.clusters)), (reason, left), "{outcome:?}");
        outcome.message
    }
}

/// Constraints by cluster and, unless its minimum is 0, by region. A maximum of 0 is none.
fn spread(clusters: (usize, usize), regions: (usize, usize)) -> String {
    let bounds = |(min, max)| format!("minGroups: {min}, maxGroups: {max}");
    let by_region = format!(", {{spreadByField: region, {}}}", bounds(regions));
    let by_region = if regions.0 > 0 { &by_region } else { "" };
    format!("spreadConstraints: [{{{}}}{by_region}]", bounds(clusters))
}
