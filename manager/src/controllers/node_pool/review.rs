//! Reads a pool's spec: what is acted on, and what is not. OpenYurt's CRD lets anything through.

use bothy_api::{
    node_pool::{
        CLOUD, EDGE, EFFECTS, MARK, NodePoolSpec,
        keys::{RESERVED_ANNOTATIONS, RESERVED_LABELS, RESERVED_TAINTS},
    },
    pools::{HOST_NETWORK, NODE_POOL},
};
use bothy_flags::values::quoted;
use serde_json::json;

use super::attributes::Attributes;
use crate::{cache::Pool, controllers::hub_leader::Terms};

/// How many faults one message names.
const NAMED: usize = 8;
/// A Node's annotations may take 256 KiB, and its record repeats the pool's.
const MAX_ANNOTATIONS: usize = 120 << 10;

#[derive(Debug, Default)]
pub struct Review {
    /// Edge or Cloud.
    pub kind: Option<&'static str>,
    pub host_network: bool,
    /// Those that are valid.
    pub attributes: Attributes,
    invalid: Vec<String>,
    idle: Vec<String>,
}

impl Review {
    /// `sync` is whether attributes are put on nodes at all.
    pub fn of(pool: &Pool, sync: bool) -> Self {
        let (spec, mut review) = (&pool.spec, Self::default());
        review.kind = if spec.kind.is_empty() {
            Some(EDGE)
        } else {
            [EDGE, CLOUD].into_iter().find(|kind| *kind == spec.kind)
        };
        if review.kind.is_none() {
            review.invalid.push(format!("type {} is neither Edge nor Cloud", quoted(&spec.kind)));
        }
        if !is_word(&pool.name) {
            let why = "as a node's label holds up to 63 characters, so no node can join";
            review.invalid.push(format!("the name, {why}"));
        }
        // OpenYurt's older versions have only the annotation.
        let annotated = pool.annotations.get(HOST_NETWORK);
        let asked =
            spec.host_network || annotated.is_some_and(|on| on.eq_ignore_ascii_case("true"));
        review.host_network = asked && review.kind != Some(CLOUD);
        if asked && !review.host_network {
            review.invalid.push("a Cloud pool cannot have hostNetwork".into());
        }
        review.take_attributes(spec);
        review.shed_annotations();
        review.invalid.extend(Terms::of(spec).faults);
        review.note_idle(pool, sync);
        review
    }

    /// A reason and a message for each kind of thing that is not acted on, the graver first.
    pub fn complaints(&self) -> impl Iterator<Item = (&'static str, String)> {
        let all = [("InvalidFields", &self.invalid), ("UnsupportedFields", &self.idle)];
        all.into_iter().filter(|(_, faults)| !faults.is_empty()).map(|(reason, faults)| {
            let mut named = faults[..faults.len().min(NAMED)].join("; ");
            if faults.len() > NAMED {
                named += &format!("; and {} more", faults.len() - NAMED);
            }
            (reason, format!("Not acted on: {named}"))
        })
    }

    fn take_attributes(&mut self, spec: &NodePoolSpec) {
        for (key, value) in &spec.labels {
            if self.admits("label", key, fault(key, value, RESERVED_LABELS)) {
                self.attributes.labels.insert(key.clone(), value.clone());
            }
        }
        for (key, value) in &spec.annotations {
            let fault = fault(&key.to_ascii_lowercase(), "", RESERVED_ANNOTATIONS);
            if self.admits("annotation", key, fault) {
                self.attributes.annotations.insert(key.clone(), value.clone());
            }
        }
        for taint in &spec.taints {
            let mut taken = self.attributes.taints.iter();
            let fault = if !EFFECTS.contains(&taint.effect.as_str()) {
                Some("has an unknown effect")
            } else if taken.any(|other| other.key == taint.key && other.effect == taint.effect) {
                Some("is there twice with one effect")
            } else {
                fault(&taint.key, &taint.value, RESERVED_TAINTS)
            };
            if self.admits("taint", &taint.key, fault) {
                self.attributes.taints.push(taint.clone());
            }
        }
    }

    /// Leaves out the largest until the rest fit.
    fn shed_annotations(&mut self) {
        let sized =
            |(key, value): (&String, _)| (json!({key: value}).to_string().len(), key.clone());
        let mut sizes = Vec::from_iter(self.attributes.annotations.iter().map(sized));
        sizes.sort();
        let mut total = 0;
        for (size, key) in sizes {
            total += size;
            if total > MAX_ANNOTATIONS {
                let fault = format!("takes the annotations over {} KiB", MAX_ANNOTATIONS >> 10);
                self.admits("annotation", &key, Some(&fault));
                self.attributes.annotations.remove(&key);
            }
        }
    }

    fn admits(&mut self, what: &str, key: &str, fault: Option<&str>) -> bool {
        self.invalid.extend(fault.map(|fault| format!("the {what} {} {fault}", quoted(key))));
        fault.is_none()
    }

    fn note_idle(&mut self, pool: &Pool, sync: bool) {
        let spec = &pool.spec;
        let is_marked = !spec.leader_node_label_selector.is_empty();
        if spec.enable_leader_election && is_marked && spec.leader_election_strategy != MARK {
            self.idle.push("leaderNodeLabelSelector, as leaderElectionStrategy is not mark".into());
        }
        let selects_otherwise = spec.selector.as_ref().is_some_and(|selector| {
            let mut labels = selector.match_labels.iter().flatten();
            labels.any(|(key, value)| key != NODE_POOL || *value != pool.name)
                || selector.match_expressions.iter().flatten().next().is_some()
        });
        if selects_otherwise {
            self.idle.push(format!("selector, as members are the nodes labelled {NODE_POOL}"));
        }
        if !sync && self.attributes != Attributes::default() {
            let flag = "--enable-sync-nodepool-configurations";
            self.idle.push(format!("labels, annotations and taints, as {flag} is off"));
        }
    }
}

fn fault(key: &str, value: &str, reserved: &[&str]) -> Option<&'static str> {
    if reserved.contains(&key) {
        Some("is set by the manager or by Kubernetes")
    } else if !is_key(key) {
        Some("has an invalid key")
    } else {
        (!value.is_empty() && !is_word(value)).then_some("has an invalid value")
    }
}

fn is_key(key: &str) -> bool {
    let Some((domain, name)) = key.split_once('/') else { return is_word(key) };
    let is_part = |part| is_joined(part, "-") && part == part.to_ascii_lowercase();
    domain.len() <= 253 && domain.split('.').all(is_part) && is_word(name)
}

fn is_word(text: &str) -> bool {
    text.len() <= 63 && is_joined(text, "-_.")
}

/// Whether it is letters and digits, with `joints` only between them.
fn is_joined(text: &str, joints: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(plain)
        && text.ends_with(plain)
        && text.chars().all(|c| plain(c) || joints.contains(c))
}
