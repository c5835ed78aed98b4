//! What a node's owner asks for a static pod. Once a release is staged, none of it needs the link.

use std::time::Duration;

use bothy_api::{ota::Action, static_set};
use bothy_static_pods::{Engine, Error, Phase, Reason, SetName, Status};
use tokio::time::timeout;

use super::{Upgrades, decide, status, upstream::Trouble};

/// Enough to find that the images are on the node already, or near it.
const OFFLINE_PULL: Duration = Duration::from_secs(10);

impl Upgrades {
    pub(super) async fn act_on_static(&self, action: Action, set: &SetName) -> Result<(), Trouble> {
        let engine = self.engine().await;
        if action == Action::Rollback {
            return engine.roll_back(set).await.map_err(|why| Trouble::Refused(why.to_string()));
        }
        let (mut hash, mut status) = self.on_offer(engine, set).await?;
        if let Some(failure) = status.failure(&hash) {
            // A failed pull touched nothing, so asking for it again needs no further word.
            let pulls_again = action == Action::Pull && failure.reason == Reason::ImagePullFailed;
            if action != Action::Retry && !pulls_again {
                let failed = Error::Failed(failure.clone());
                return Err(Trouble::Refused(format!("{failed}; `apply --retry` tries it again")));
            }
            engine.retry(set).await?;
            // The engine now offers the last release that it had, which may be an earlier one.
            if self.own.is_online() && self.seen.borrow().order(set).is_none() {
                self.survey(engine, set).await?;
            }
            (hash, status) = self.on_offer(engine, set).await?;
        }
        if action == Action::Pull {
            return Ok(engine.pull(set, &hash).await?);
        }
        let online = self.own.is_online();
        if !online && matches!(status.phase, Phase::Offered | Phase::Pulling) {
            pull_briefly(engine, set, &hash).await?;
        } else if status.phase == Phase::Pulling && !status.confirmed {
            return Err(Trouble::Refused(format!("the images of {hash} are still being pulled")));
        }
        engine.confirm(set, &hash).await.map_err(|error| match error {
            Error::Refused(why) if !online => Trouble::Offline(why),
            error => error.into(),
        })
    }

    /// The release that the owner may confirm, and the status once that is on disk.
    async fn on_offer(&self, engine: &Engine, set: &SetName) -> Result<(String, Status), Trouble> {
        let (order, live) = {
            let seen = self.seen.borrow();
            (seen.order(set).cloned(), seen.live_node().is_some())
        };
        let refuse = |why: &str| Trouble::Refused(format!("the static pod {set} {why}"));
        match &order {
            Some(order) if order.action == static_set::Action::Apply => {
                return Err(refuse("is upgraded by the manager's rolling update"));
            }
            Some(order) if live => drop(self.prepare(engine, set, order).await?),
            _ => {}
        }
        let status =
            status(engine, set).ok_or_else(|| refuse("has no set, or its set no ConfigMap"))?;
        let offered = self.note(set).offered;
        let hash = decide::pending(order.as_ref(), offered.as_deref(), &status);
        let hash = hash.ok_or_else(|| refuse("has no upgrade pending"))?;
        if !live && status.target.as_deref() != Some(hash) && status.failure(hash).is_none() {
            let why = format!("the control plane is out of reach, and {hash} is not staged");
            return Err(Trouble::Offline(why));
        }
        Ok((hash.into(), status))
    }
}

/// Offline, a confirmation that waited for images might take effect at any later time.
async fn pull_briefly(engine: &Engine, set: &SetName, hash: &str) -> Result<(), Trouble> {
    engine.pull(set, hash).await?;
    let mut statuses = engine.statuses();
    let over = statuses.wait_for(|all| all.get(set).is_none_or(|it| it.phase != Phase::Pulling));
    timeout(OFFLINE_PULL, over).await.map(drop).map_err(|_| {
        Trouble::Offline(format!(
            "the control plane is out of reach, and the node lacks images of {hash}; \
             the pull goes on, and nothing is confirmed"
        ))
    })
}
