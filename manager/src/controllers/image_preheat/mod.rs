//! Fetches a DaemonSet's next images onto a node that asks for them, with a Job.
//!
//! kubelet does the pulling, so the pod's credentials apply, and a node with YurtHub is served too.
//! `job` makes and reads the Job and its pod, `decision` says what is due, and this module does it.

mod decision;
mod job;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use anyhow::Result;
use bothy_api::daemon_set::{IMAGE_READY, PULL_FAILED, PULLED, PULLING, message};
use bothy_flags::Error;
use bothy_rest::{Detail, Verb, found};
use futures::future::LocalBoxFuture;
use k8s_openapi::jiff::Timestamp;
use prometheus_client::{
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{
    Controller, Entry,
    daemon_pods::{
        notes, revisions,
        set::{DaemonSet, Strategy},
    },
};
use crate::{
    cache::{
        Cache, Pod,
        daemon_pod::{Images, clipped},
        while_complete,
    },
    context::Context,
    flags::Given,
    queue::Queue,
    reconcile::{self, Next, unless_stale},
};
use decision::{Due, Progress};
use job::{Job, Puller};

pub const ENTRY: Entry =
    Entry { name: "imagepreheat", aliases: &["image-preheat-controller"], flags: &[], configure };

const WORKERS: u16 = 3;

fn configure(_: &Given) -> Result<Box<dyn Controller>, Error> {
    Ok(Box::<ImagePreheat>::default())
}

#[derive(Debug, Default)]
struct ImagePreheat {
    pulls: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Controller for ImagePreheat {
    fn register(&self, registry: &mut Registry) {
        for reason in [PULLED, PULL_FAILED] {
            self.pulls.get_or_create(&[("reason", reason)]).inc_by(0);
        }
        let help = "Outcomes of pulls ahead of DaemonSets' upgrades";
        registry.register("bothy_image_pre_pulls", help, self.pulls.clone());
    }

    fn run(&self, context: Context) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            let (pods, jobs, pullers) = (context.cache(), context.cache(), context.cache());
            let it =
                Preheater { settings: self, sets: context.cache(), context, pods, jobs, pullers };
            while_complete(&[&it.sets, &it.pods, &it.jobs, &it.pullers], async || it.run().await)
                .await;
        })
    }
}

struct Preheater<'a> {
    settings: &'a ImagePreheat,
    context: Context,
    sets: Cache<DaemonSet>,
    pods: Cache<Pod>,
    jobs: Cache<Job>,
    pullers: Cache<Puller>,
}

impl Preheater<'_> {
    async fn run(&self) {
        // Of the DaemonSets' pods.
        let queue = Queue::default();
        let pods = self.pods.follow(|old, new| {
            if let Some(pod) = new.into_iter().chain(old).find(|pod| pod.daemon.image.is_some()) {
                queue.push(&format!("{}/{}", pod.namespace, pod.name));
            }
        });
        let jobs = self.jobs.follow(|old, new| {
            new.or(old).into_iter().for_each(|job| queue.push(&job.serves));
        });
        let pullers = self.pullers.follow(|old, new| {
            new.or(old).into_iter().for_each(|puller| queue.push(&puller.serves));
        });
        let settle = async |key: &str| {
            Ok(self.settle(key).await.or_else(|error| unless_stale::<()>(Err(error)))?)
        };
        let work = reconcile::work(&self.context, &queue, WORKERS, settle);
        tokio::join!(biased; pods, jobs, pullers, work);
    }

    async fn settle(&self, key: &str) -> bothy_rest::Result<Next> {
        let pod = self.pods.get(key);
        let wanted = pod.as_deref().and_then(|pod| Some((pod, decision::wanted(pod)?)));
        let mut ours = None;
        for job in self.jobs.group(key) {
            match wanted {
                Some((pod, (hash, _))) if job.owner == pod.uid && job.hash == hash => {
                    ours = Some(job);
                }
                _ => self.delete(&job).await?,
            }
        }
        let Some((pod, (hash, images))) = wanted else { return Ok(Next::Rest) };
        let progress = match &ours {
            Some(job) => Some(self.progress(job).await?),
            None => None,
        };
        let strategy = self.set_of(pod).and_then(|set| set.strategy);
        let rolls = matches!(strategy, Some(Strategy::Rolling { pre_pulls: true, .. }));
        match (decision::due(images, progress), ours) {
            (Due::Start, _) => self.start(pod, hash).await?,
            (Due::Tell(progress), _) => self.tell(pod, hash, &progress).await?,
            (Due::Discard, Some(job)) => self.delete(&job).await?,
            (_, None) if rolls && matches!(images, Images::Failed(_)) => {
                if !decision::is_retry_due(pod, Timestamp::now().as_second()) {
                    return Ok(Next::LookAgain);
                }
                self.start(pod, hash).await?;
            }
            _ => {}
        }
        Ok(Next::Rest)
    }

    fn set_of(&self, pod: &Pod) -> Option<Arc<DaemonSet>> {
        let uid = pod.family.as_deref()?.strip_prefix("DaemonSet/")?;
        self.sets.group(uid).into_iter().find(|set| set.namespace == pod.namespace)
    }

    async fn progress(&self, job: &Job) -> bothy_rest::Result<Progress> {
        let cached = self.pullers.group(&job.uid);
        let mut pullers = Vec::from_iter(cached.iter().map(|one| one.progress.clone()));
        // A Job fails for want of `true` too, and the pod that says so may not be in the cache yet.
        if matches!(job.progress, Progress::Failed(_)) && !pullers.contains(&Progress::Pulled) {
            let page = self.context.api.page(&job.pods_path(), Detail::Whole).await?;
            pullers.clear();
            for item in page.items.iter().flatten() {
                pullers.push(serde_json::from_str::<Puller>(item.get())?.progress);
            }
        }
        Ok(decision::progress(&job.progress, pullers))
    }

    /// The Job lends its node a template's credentials, so it is only for one that the node is due.
    async fn start(&self, pod: &Pod, hash: &str) -> bothy_rest::Result<()> {
        let newest = match self.set_of(pod).filter(|set| set.strategy.is_some()) {
            Some(set) => revisions::newest(&self.context.api, &set).await?,
            None => None,
        };
        let progress = match newest.filter(|(newest, _)| newest == hash) {
            None => Progress::Failed("that revision is not on offer".into()),
            Some((_, template)) => match self.create(pod, &job::new(pod, hash, &template)).await {
                Err(bothy_rest::Error { code: 400 | 403 | 422, message, .. }) => {
                    Progress::Failed(message)
                }
                made => made.map(|()| Progress::Underway)?,
            },
        };
        self.tell(pod, hash, &progress).await
    }

    async fn create(&self, pod: &Pod, job: &Value) -> bothy_rest::Result<()> {
        // A Job whose pod is refused, say by a quota, would wait for ever and not say why.
        let trial = format!("/api/v1/namespaces/{}/pods?dryRun=All", pod.namespace);
        for (path, body) in [(trial, &job::puller(job)), (job::path(&pod.namespace), job)] {
            self.context
                .api
                .write::<IgnoredAny>(Verb::Create, &path, body, Detail::Metadata)
                .await?;
        }
        Ok(())
    }

    async fn tell(&self, pod: &Pod, hash: &str, progress: &Progress) -> bothy_rest::Result<()> {
        let (reason, text) = match progress {
            Progress::Underway => (PULLING, message(hash)),
            Progress::Pulled => (PULLED, message(hash)),
            Progress::Retrying(cause) | Progress::Failed(cause) => {
                (PULL_FAILED, format!("{}: {}", message(hash), clipped(cause)))
            }
        };
        let note = notes::set(IMAGE_READY, reason == PULLED, Some(reason), &text);
        notes::write(&self.context.api, pod, vec![note]).await?;
        if reason != PULLING {
            self.settings.pulls.get_or_create(&[("reason", reason)]).inc();
        }
        Ok(())
    }

    async fn delete(&self, job: &Job) -> bothy_rest::Result<()> {
        // By default a Job's pods would be left behind.
        let options = json!({"preconditions": {"uid": job.uid}, "propagationPolicy": "Background"});
        let path = format!("{}/{}", job::path(&job.namespace), job.name);
        let api = &self.context.api;
        found(api.write::<IgnoredAny>(Verb::Delete, &path, &options, Detail::Whole).await).map(drop)
    }
}
