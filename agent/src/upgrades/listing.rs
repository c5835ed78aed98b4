//! Where each upgradable pod of the node stands.

use std::collections::BTreeSet;

use bothy_api::{
    daemon_set::{self, PULL_FAILED, Record},
    ota::{DAEMON_SET, STATIC_SET, State, Upgrade},
    static_set::{Action, Order},
};
use bothy_static_pods::{Phase, Progress, Reason, Status};
use bothy_wire::{Encoding, Field, Message};
use http_body_util::BodyExt;

use super::{
    Note, Upgrades, daemons, decide,
    pod::{Pod, is_owned_by},
    upstream::Trouble,
};

impl Upgrades {
    /// `latest` is the one namespace to show, and to read from upstream.
    pub(super) async fn upgrades(&self, latest: Option<&str>) -> Result<Vec<Upgrade>, Trouble> {
        let mut all = self.static_upgrades().await;
        match self.daemon_upgrades(latest).await {
            Ok(daemons) => all.extend(daemons),
            // Static pods can be confirmed by a node that has lost its cache, too.
            Err(_) if latest.is_none() && !all.is_empty() => {}
            Err(trouble) => return Err(trouble),
        }
        all.retain(|it| latest.is_none_or(|namespace| it.namespace == namespace));
        Ok(all)
    }

    /// The same, at no cost to the link while kubelet uses the hub.
    pub async fn all(&self) -> Result<Vec<Upgrade>, String> {
        self.upgrades(None).await.map_err(|trouble| trouble.to_string())
    }

    async fn static_upgrades(&self) -> Vec<Upgrade> {
        let Some(engine) = self.engine_if_needed().await else { return Vec::new() };
        let (statuses, seen) = (engine.statuses().borrow().clone(), self.seen.borrow().clone());
        let ordered = seen.node.iter().flat_map(|node| node.orders.keys());
        let offered = seen.mirrors.keys().filter(|set| self.note(set).trouble.is_some());
        let sets: BTreeSet<_> = statuses.keys().chain(ordered).chain(offered).collect();
        let entries = sets.into_iter().filter_map(|set| {
            Some(Upgrade {
                namespace: set.namespace.clone(),
                pod: format!("{}-{}", set.name, self.settings.node_name),
                kind: STATIC_SET.into(),
                name: set.name.clone(),
                ..of_static(seen.order(set), &self.note(set), statuses.get(set))?
            })
        });
        entries.collect()
    }

    async fn daemon_upgrades(&self, latest: Option<&str>) -> Result<Vec<Upgrade>, Trouble> {
        let list = match latest {
            Some(namespace) => {
                let query = format!("fieldSelector=spec.nodeName%3D{}", self.settings.node_name);
                self.get(&format!("/api/v1/namespaces/{namespace}/pods?{query}")).await?
            }
            None => self.known_pods().await?,
        };
        let items = list.each(&[Field("items", 2)]);
        let pods: Vec<_> =
            items.iter().filter(|it| is_owned_by(it, DAEMON_SET)).map(Pod::new).collect();
        // After the pods, since the manager writes a record before it takes a request away.
        let records = daemons::records(&match self.own.node().filter(|_| latest.is_none()) {
            Some(node) => node,
            None => self.get_metadata(&self.node_path()).await?,
        });
        Ok(of_daemons(&pods, &records))
    }

    async fn known_pods(&self) -> Result<Message, Trouble> {
        let (head, body) = self.own.pods().await.into_parts();
        let body = body.collect().await.map_err(|error| Trouble::Offline(error.to_string()))?;
        let answer = Message::new(Encoding::Json, body.to_bytes());
        if head.status.is_success() {
            return Ok(answer);
        }
        let why = answer.text(&[Field("message", 3)]);
        Err(Trouble::Offline(format!("cannot list the node's pods: {why}")))
    }
}

/// `None` for a set that is about to be adopted, since neither of its releases is known until then.
pub(super) fn of_static(
    order: Option<&Order>,
    note: &Note,
    status: Option<&Status>,
) -> Option<Upgrade> {
    let trouble = note.trouble.as_ref().map(Trouble::to_string).unwrap_or_default();
    let Some(status) = status else {
        let failed = Upgrade { state: State::Failed, detail: trouble, ..Upgrade::default() };
        return note.trouble.is_some().then_some(failed);
    };
    let pending = decide::pending(order, note.offered.as_deref(), status);
    let failure = match pending {
        Some(hash) => status.failure(hash),
        // That of a halted rollout, or of a rollback.
        None => status.failures.last().filter(|failure| {
            order.is_some_and(|order| order.action == Action::Keep)
                || status.kept.as_ref() == Some(&failure.hash)
        }),
    };
    let detail = status.progress.as_ref().map_or_else(|| status.detail.clone(), progress);
    let is_refused = !trouble.is_empty()
        && order.is_some_and(|order| decide::next(order, Some(status)) == decide::Step::Manage);
    let (state, detail) = match (status.phase, failure) {
        _ if status.taking_back => (State::RollingBack, detail),
        (Phase::RollingBack, _) => (State::RollingBack, detail),
        (Phase::Verifying, _) => (State::Upgrading, detail),
        _ if is_refused => (State::Failed, trouble.clone()),
        (Phase::Pulling, _) => (State::Pulling, detail),
        (Phase::Offered | Phase::Staged, _) if status.confirmed => (State::Upgrading, detail),
        (Phase::Staged, _) => (State::Pulled, detail),
        (Phase::Settled, Some(failure)) => match failure.reason {
            Reason::RolledBack => (State::RolledBack, failure.message.clone()),
            Reason::ImagePullFailed => (State::PullFailed, failure.message.clone()),
            reason => (State::Failed, format!("{reason:?}: {}", failure.message)),
        },
        _ if pending.is_some() => (State::Pending, detail),
        _ => (State::Current, detail),
    };
    Some(Upgrade {
        current: status.hash.clone(),
        pending: pending.unwrap_or_default().into(),
        state,
        detail: if detail.is_empty() { trouble } else { detail },
        ..Upgrade::default()
    })
}

fn progress(progress: &Progress) -> String {
    let Progress { image, images_done, images, bytes_done, bytes, setback } = progress;
    let mut words = format!("{image}, image {} of {images}", (images_done + 1).min(*images));
    if *bytes > 0 {
        words += &format!(", {} of {} KiB", bytes_done >> 10, bytes.div_ceil(1 << 10));
    }
    if !setback.is_empty() {
        words += &format!("; trying again after: {setback}");
    }
    words
}

/// One entry for each DaemonSet that has a record, or a pod with `PodNeedUpgrade`.
pub fn of_daemons(pods: &[Pod], records: &[Record]) -> Vec<Upgrade> {
    let marked = pods.iter().filter(|pod| pod.need.is_some());
    let marked = marked.map(|pod| (&pod.namespace, &pod.owner.name));
    let sets: BTreeSet<_> =
        marked.chain(records.iter().map(|it| (&it.namespace, &it.name))).collect();
    let entries = sets.into_iter().map(|(namespace, name)| {
        let own = pods.iter().filter(|pod| (&pod.namespace, &pod.owner.name) == (namespace, name));
        let pod = own.min_by_key(|pod| pod.terminating);
        let record = records.iter().find(|it| {
            (&it.namespace, &it.name) == (namespace, name)
                && pod.is_none_or(|pod| pod.owner.uid == it.uid)
        });
        let none = Pod::default();
        let pod = pod.unwrap_or(&none);
        let (state, detail) = daemon_state(pod, record);
        let busy = matches!(state, State::Pulling | State::Upgrading);
        let attempted = record.filter(|_| busy).map(|record| &*record.attempted);
        Upgrade {
            namespace: namespace.clone(),
            pod: pod.name.clone(),
            kind: DAEMON_SET.into(),
            name: name.clone(),
            current: record.map_or(&pod.revision, |record| &record.current).clone(),
            pending: pod.offer().or(attempted).unwrap_or_default().into(),
            state,
            detail,
        }
    });
    entries.collect()
}

fn daemon_state(pod: &Pod, record: Option<&Record>) -> (State, String) {
    use daemon_set::Phase;
    let offer = pod.offer();
    if let Some(request) = pod.request.as_ref().filter(|request| request.holds) {
        let back = request.reason == daemon_set::ROLLBACK;
        let state = if back { State::RollingBack } else { State::Upgrading };
        return (state, "waiting for the manager".into());
    }
    let images = pod.images.as_ref().filter(|images| Some(images.revision()) == offer);
    let pulling = images.is_some_and(|it| !it.holds && it.reason != PULL_FAILED);
    let stands = |it: &Record| {
        !pulling && (offer.is_none_or(|hash| hash == it.attempted) || it.attempted == it.current)
    };
    match (record, images) {
        (Some(it), _) if it.phase == Phase::Pulling => (State::Pulling, String::new()),
        (Some(it), _) if it.phase == Phase::Upgrading => {
            (State::Upgrading, "waiting for the new pod to turn Ready and stay so".into())
        }
        (Some(it), _) if it.phase == Phase::RollingBack => (State::RollingBack, it.reason.clone()),
        (Some(it), _) if it.phase == Phase::Failed && stands(it) => {
            (State::Failed, it.reason.clone())
        }
        (Some(it), _) if it.phase == Phase::RolledBack && stands(it) => {
            (State::RolledBack, format!("{} was rolled back", it.attempted))
        }
        (None, _) if pod.terminating => (State::Upgrading, "the old pod is stopping".into()),
        (None, _) if offer.is_none() && !pod.ready => {
            (State::Upgrading, "the pod is not Ready".into())
        }
        _ if pulling => (State::Pulling, String::new()),
        (_, Some(images)) if images.holds => (State::Pulled, String::new()),
        (_, Some(images)) => (State::PullFailed, images.message.clone()),
        _ if offer.is_some() => (State::Pending, String::new()),
        _ => (State::Current, String::new()),
    }
}
