//! A ReplicaSchedulingPreference as static weights and replica limits.

use std::collections::BTreeMap;

use bothy_policy::select::Labels;
use serde_json::{Value, json};

use super::{
    placement::Clusters,
    spec::{Preference, Share},
};
use crate::{convert::notes::About, objects::some};

/// Stands for the clusters that are not named.
const OTHERS: &str = "*";

pub struct Division {
    pub total: u32,
    /// The clusters among which KubeFed divides.
    pub among: Clusters,
    shares: BTreeMap<String, Share>,
}

impl Division {
    pub fn of(preference: &Preference, among: Clusters, notes: &mut About) -> Self {
        let mut shares = preference.clusters.clone().unwrap_or_default();
        if shares.is_empty() {
            shares.insert(OTHERS.into(), Share { weight: Some(1), ..Share::default() });
        }
        for (name, share) in &mut shares {
            if share.max_replicas.is_some() && share.min_replicas > share.max_replicas {
                share.min_replicas = share.max_replicas;
                let field = format!("spec.clusters.{name}.minReplicas");
                notes.say(field, "it is above maxReplicas, and is lowered to that");
            }
        }
        // With no weight at all KubeFed gives out only the minimums, but a policy shares equally.
        if shares.values().all(|share| share.weight.unwrap_or(0) == 0) {
            for share in shares.values_mut() {
                (share.weight, share.max_replicas) = (Some(1), share.min_replicas.or(Some(0)));
            }
        }
        if preference.rebalance != Some(true) {
            let why = "running replicas are not kept where they are: every division starts \
                       afresh, the first too";
            notes.say("spec.rebalance", why);
        }
        notes.say(
            "spec.totalReplicas",
            "replicas do not move by themselves when a cluster joins, turns unready or cannot \
             schedule them",
        );
        notes.say(
            "spec.clusters",
            "a cluster whose share is 0 gets no object, where KubeFed sends one with 0 replicas, \
             unless the manager has --enable-empty-workload-propagation",
        );
        Self { total: preference.total_replicas, among, shares }
    }

    fn named(&self) -> impl Iterator<Item = &String> {
        self.shares.keys().filter(|name| *name != OTHERS)
    }

    /// KubeFed divides first and narrows afterwards, so it loses the shares of the clusters outside
    /// `reached`. A policy divides among those that it reaches.
    pub fn check(&self, reached: &Clusters, known: &BTreeMap<String, Labels>, notes: &mut About) {
        let share = |name: &str| self.shares.get(name).or(self.shares.get(OTHERS));
        let may_get = |name: &str| {
            share(name).is_some_and(|it| it.weight.max(it.min_replicas).unwrap_or(0) > 0)
        };
        let is_lost = |name: &&str| match known.get(*name) {
            Some(labels) => self.among.has(name, Some(labels)) && !reached.has(name, Some(labels)),
            None => known.is_empty() && !reached.has(name, None),
        };
        let names = if known.is_empty() {
            Vec::from_iter(self.shares.keys())
        } else {
            Vec::from_iter(known.keys())
        };
        let lost = names.into_iter().map(String::as_str).filter(|name| may_get(name));
        let lost = Vec::from_iter(lost.filter(is_lost));
        if *reached != self.among && !lost.is_empty() {
            notes.say(
                "spec.clusters",
                format_args!(
                    "the object may not reach {}. KubeFed loses such a cluster's share, and Bothy \
                     gives it to the others",
                    some(lost)
                ),
            );
        }
    }

    /// A policy's `replicaScheduling`.
    pub fn scheduling(&self) -> Value {
        let rule = |(name, share): (&String, &Share)| {
            let weight = share.weight.filter(|weight| *weight > 0)?.min(i64::MAX.unsigned_abs());
            let target = match name.as_str() {
                // The largest weight that matches would count.
                OTHERS => Clusters::all_but(self.named().cloned()).affinity(),
                _ => json!({"clusterNames": [name]}),
            };
            Some(json!({"targetCluster": target, "weight": weight}))
        };
        json!({
            "replicaSchedulingType": "Divided",
            "replicaDivisionPreference": "Weighted",
            "weightPreference": {"staticWeightList": Vec::from_iter(self.shares.iter().filter_map(rule))},
        })
    }

    /// The annotation with the limits. Even an empty one asks for KubeFed's rounding.
    pub fn limits(&self) -> String {
        let bounds = |share: &Share| {
            let min = share.min_replicas.filter(|min| *min > 0);
            let both = [("min", min), ("max", share.max_replicas)].into_iter();
            let most = u64::from(i32::MAX.unsigned_abs());
            serde_json::Map::from_iter(
                both.filter_map(|(key, n)| Some((key.into(), n?.min(most).into()))),
            )
        };
        let others = self.shares.get(OTHERS).map(bounds).filter(|it| !it.is_empty());
        let mut limits = Vec::new();
        for (name, share) in self.shares.iter().filter(|(name, _)| *name != OTHERS) {
            let mut limit = bounds(share);
            // The first match counts, so an entry with no bounds keeps off those of the others.
            if !limit.is_empty() || others.is_some() {
                limit.insert("targetCluster".into(), json!({"clusterNames": [name]}));
                limits.push(limit);
            }
        }
        limits.extend(others);
        json!(limits).to_string()
    }
}
