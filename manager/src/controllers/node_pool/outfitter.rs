//! Writes what a node lacks, and tells what is wrong with it.

use std::{cell::RefCell, time::Instant};

use anyhow::{Context as _, Result};
use bothy_rest::{self as rest, escape};
use serde_json::{Map, Value, json};

use super::{attributes, keeper::Keeper, membership, review::Review};
use crate::{
    cache::Node,
    controllers::repairs::Repairs,
    events::fingerprint,
    queue::Queue,
    reconcile::{Next, unless_stale},
};

pub struct Outfitter<'a> {
    keeper: &'a Keeper,
    /// Of nodes.
    queue: &'a Queue,
    /// Each crosses a node's link.
    repairs: RefCell<Repairs<10>>,
}

impl<'a> Outfitter<'a> {
    pub fn new(keeper: &'a Keeper, queue: &'a Queue) -> Self {
        Self { keeper, queue, repairs: RefCell::default() }
    }

    pub async fn node(&self, name: &str) -> Result<Next> {
        let Some(node) = self.keeper.nodes.get(name) else { return Ok(Next::Rest) };
        // In two writes, so that attributes that are refused do not keep a node out of its pool.
        let written = match membership::patch(&node) {
            // A fight over the two labels goes back and forth, so each pool has its own row.
            Some(patch) => self.write(&node, &format!("{} {patch}", node.uid), 0, patch).await,
            None => self.attributes(&node).await,
        };
        if let Err(error) = &written
            && is_refusal(error)
        {
            let message = format!("Cannot bring the node into line with its pool: {error}");
            self.warn(&node, "NodePoolNotApplied", &message);
        }
        unless_stale(written).context("cannot write the node")
    }

    async fn attributes(&self, node: &Node) -> rest::Result<()> {
        let review = self.review(node);
        let wanted = self.keeper.settings.sync.then_some(&review.attributes);
        let whole = attributes::converge(node, wanted, review.host_network);
        let Some(patch) = attributes::patch(node, &whole) else { return Ok(()) };
        let goal = fingerprint(&json!([node.pool(), wanted, review.host_network]));
        let written = self.write(node, &node.uid, goal, patch).await;
        if written.as_ref().is_err_and(is_refusal)
            && let Some(patch) =
                attributes::patch(node, &attributes::withdraw(node, wanted, review.host_network))
        {
            // The first error is the one to tell, and has both tried again.
            let _ = self.write(node, &node.uid, goal, patch).await;
        }
        written
    }

    /// That of the node's pool, or an empty one.
    fn review(&self, node: &Node) -> Review {
        let pool = node.pool().and_then(|name| self.keeper.pools.get(name));
        if let (Some(name), None) = (node.pool(), &pool) {
            let text = format!("The node is labelled for {name}, which is no pool");
            self.warn(node, "NodePoolNotFound", &text);
        }
        for key in attributes::unreadable(node) {
            let loss = "what a pool put on the node earlier now counts as the node's own";
            let text = format!("The annotation {key} is unreadable: {loss}");
            self.warn(node, "NodePoolRecordLost", &text);
        }
        pool.map(|pool| Review::of(&pool, self.keeper.settings.sync)).unwrap_or_default()
    }

    /// Writes, or comes back to the node later if this `row` of writes has grown long.
    async fn write(&self, node: &Node, row: &str, goal: u64, mut patch: Value) -> rest::Result<()> {
        let pause = self.repairs.borrow().pause(row, goal, Instant::now());
        if let Some(pause) = pause {
            let what = touched(&patch).join(", ");
            let text = format!("Something keeps undoing the pool's work, so repairs wait: {what}");
            self.warn(node, "NodePoolContested", &text);
            self.queue.push_after(&node.name, pause);
            return Ok(());
        }
        patch["metadata"]["resourceVersion"] = json!(node.version);
        self.keeper.patch(&format!("/api/v1/nodes/{}", escape(&node.name)), patch).await?;
        self.repairs.borrow_mut().note(row, goal, None, Instant::now());
        Ok(())
    }

    fn warn(&self, node: &Node, reason: &str, text: &str) {
        self.keeper.context.events.warn_about(node.subject(), reason, text);
    }
}

fn is_refusal(error: &rest::Error) -> bool {
    matches!(error.code, 400 | 403 | 413 | 422)
}

/// What a patch sets, in words.
fn touched(patch: &Value) -> Vec<String> {
    let keys = |field| patch["metadata"][field].as_object().into_iter().flat_map(Map::keys);
    (keys("labels").map(|key| format!("the label {key}")))
        .chain(keys("annotations").map(|key| format!("the annotation {key}")))
        .chain(patch.get("spec").map(|_| "the taints".into()))
        .collect()
}
