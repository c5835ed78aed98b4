//! Tells a pool of the resources that it is to share and that nodes may not read.
//!
//! The manager does not grant them, or whoever edits a pool could open any resource to every node.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result};
use bothy_rest::{self as rest, Detail, Verb};
use serde_json::{Value, json};
use tracing::warn;

use super::{
    Fleet, Terms,
    terms::{Resource, spell},
};
use crate::{
    cache::Pool,
    controllers::node_pool::now,
    queue::Queue,
    reconcile::{self, Next},
};

const CONDITION: &str = "SharingForbidden";
const REVIEWS: &str = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
/// For this long one review does for all pools.
const FRESH: Duration = Duration::from_secs(2);

struct Checker<'a> {
    fleet: &'a Fleet,
    verdicts: RefCell<HashMap<String, (bool, Instant)>>,
    has_warned: Cell<bool>,
}

pub async fn act(fleet: &Fleet) {
    let checker = Checker { fleet, verdicts: RefCell::default(), has_warned: Cell::new(false) };
    let (queue, context) = (Queue::default(), fleet.context.named("hubleaderconfig-access"));
    let on_pool = |old: Option<&Pool>, new: Option<&Pool>| {
        if let Some(new) = new.filter(|new| old.is_none_or(|old| old.spec != new.spec)) {
            queue.push(&new.name);
        }
    };
    tokio::join!(
        fleet.pools.follow(on_pool),
        reconcile::work(&context, &queue, 1, async |name| checker.check(name).await),
    );
}

impl Checker<'_> {
    async fn check(&self, name: &str) -> Result<Next> {
        let Fleet { context, pools, .. } = self.fleet;
        let Some(pool) = pools.get(name) else { return Ok(Next::Rest) };
        let (terms, mut closed) = (Terms::of(&pool.spec), Vec::new());
        for &resource in terms.resources.iter().filter(|_| terms.seats > 0) {
            match self.may_read(resource).await {
                // The rights of an earlier release.
                Err(error @ rest::Error { code: 403, .. }) => {
                    if !self.has_warned.replace(true) {
                        warn!(%error, "cannot tell whether nodes may read what pools share");
                    }
                    return Ok(Next::Rest);
                }
                Ok(false) => closed.push(match resource {
                    ("", _, plural) => plural.to_owned(),
                    (group, _, plural) => format!("{plural}.{group}"),
                }),
                other => drop(other.context("cannot review the rights of nodes")?),
            }
        }
        let complaint = (!closed.is_empty()).then(|| {
            let closed = closed.join(", ");
            let message = format!("Not shared until system:nodes may list and watch: {closed}");
            context.events.warn_about(pool.subject(), CONDITION, &message);
            (true, "NodesLackRights", message)
        });
        let mut next = Next::Rest;
        if pools.served().has_conditions
            && let Some(conditions) = pool.conditions_with(CONDITION, complaint, &now())
        {
            next = self.fleet.write_status(&pool, json!({"conditions": conditions})).await?;
        }
        // Nothing that is watched would tell of a grant.
        Ok(if closed.is_empty() { next } else { Next::LookAgain })
    }

    async fn may_read(&self, shared: Resource<'_>) -> rest::Result<bool> {
        let (key, (group, version, resource)) = (spell(shared), shared);
        self.verdicts.borrow_mut().retain(|_, (_, at)| at.elapsed() < FRESH);
        if let Some((allowed, _)) = self.verdicts.borrow().get(&key) {
            return Ok(*allowed);
        }
        let mut allowed = true;
        for verb in ["list", "watch"] {
            let asked =
                json!({"verb": verb, "group": group, "version": version, "resource": resource});
            let review = json!({"spec": {
                // Kubernetes gives nodes their own rights by a name of this form.
                "user": "system:node:any",
                "groups": ["system:nodes", "system:authenticated"],
                "resourceAttributes": asked,
            }});
            let api = &self.fleet.context.api;
            let answer: Value = api.write(Verb::Create, REVIEWS, &review, Detail::Whole).await?;
            allowed &= answer["status"]["allowed"] == true;
        }
        self.verdicts.borrow_mut().insert(key, (allowed, Instant::now()));
        Ok(allowed)
    }
}
