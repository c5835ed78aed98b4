//! Karmada's metrics of policies, bindings and scheduling.

use std::time::Instant;

use bothy_policy::schedule::Step;
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

type Label = (&'static str, &'static str);
type Durations<const N: usize> = Family<[Label; N], Histogram>;

#[derive(Debug)]
pub struct Metrics {
    pub matching: Histogram,
    pub applying: Durations<1>,
    pub attempts: Family<[Label; 1], Counter>,
    pub preemptions: Family<[Label; 1], Counter>,
    pub syncing: Durations<1>,
    pub schedules: Family<[Label; 1], Counter>,
    extension_points: Durations<2>,
    plugins: Durations<3>,
    pub kinds: Gauge,
    pub evictions: Family<[(&'static str, String); 1], Counter>,
    pub evictions_waiting: Gauge,
    pub evictions_paused: Gauge,
}

fn buckets() -> Histogram {
    Histogram::new(exponential_buckets(0.001, 2.0, 12))
}

pub fn result(is_success: bool) -> [Label; 1] {
    [("result", if is_success { "success" } else { "error" })]
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            matching: buckets(),
            applying: Family::new_with_constructor(buckets),
            attempts: Family::default(),
            preemptions: Family::default(),
            syncing: Family::new_with_constructor(buckets),
            schedules: Family::default(),
            extension_points: Family::new_with_constructor(buckets),
            plugins: Family::new_with_constructor(buckets),
            kinds: Gauge::default(),
            evictions: Family::default(),
            evictions_waiting: Gauge::default(),
            evictions_paused: Gauge::default(),
        }
    }
}

impl Metrics {
    #[rustfmt::skip]
    pub fn register(&self, registry: &mut Registry) {
        registry.register("resource_match_policy_duration_seconds", "Finding a template's policy", self.matching.clone());
        registry.register("resource_apply_policy_duration_seconds", "Bringing its binding up to date", self.applying.clone());
        registry.register("policy_apply_attempts", "Times that this was tried", self.attempts.clone());
        registry.register("policy_preemption", "Templates that one policy took from another", self.preemptions.clone());
        registry.register("binding_sync_work_duration_seconds", "Bringing its Works up to date", self.syncing.clone());
        registry.register("bothy_template_kinds", "The kinds that are watched for templates", self.kinds.clone());
        registry.register("bothy_evictions", "Times that an object began to leave a member", self.evictions.clone());
        registry.register("eviction_queue_depth", "Objects that wait for their turn to be evicted", self.evictions_waiting.clone());
        registry.register("bothy_evictions_paused", "Whether too many members are not Ready for that", self.evictions_paused.clone());
        let scheduler = registry.sub_registry_with_prefix("karmada_scheduler");
        scheduler.register("schedule_attempts", "Times that members were chosen", self.schedules.clone());
        scheduler.register("framework_extension_point_duration_seconds", "Each stage of that", self.extension_points.clone());
        scheduler.register("plugin_execution_duration_seconds", "Each part of a stage", self.plugins.clone());
    }

    /// Times the steps of one scheduling, which begins now.
    pub fn stopwatch(&self) -> impl FnMut(Step) {
        let (mut stage, mut part) = (Instant::now(), Instant::now());
        move |step| {
            let (point, result) =
                (("extension_point", step.extension_point), ("result", "Success"));
            let now = Instant::now();
            let lap = |since: &mut Instant| (now - std::mem::replace(since, now)).as_secs_f64();
            let of_part = lap(&mut part);
            match step.plugin {
                Some(name) => {
                    self.plugins.get_or_create(&[("plugin", name), point, result]).observe(of_part)
                }
                None => {
                    self.extension_points.get_or_create(&[point, result]).observe(lap(&mut stage))
                }
            }
        }
    }
}
