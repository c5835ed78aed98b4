//! Fetches a DaemonSet's next images onto a node that asks for them, with a Job.
//!
//! kubelet does the pulling, so the pod's credentials apply, and a node with YurtHub is served too.
//! `job` makes and reads the Job and its pod, `decision` says what is due, and this module does it.

mod decision;
mod job;
#[cfg(test)]
mod tests;

use anyhow::Result;
use bothy_api::daemon_set::{IMAGE_READY, PULL_FAILED, PULLED, PULLING, message};
use bothy_flags::Error;
use bothy_rest::{Detail, Verb, found};
use futures::future::LocalBoxFuture;
use prometheus_client::{
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};
use serde::de::IgnoredAny;
use serde_json::json;

use super::{
    Controller, Entry,
    daemon_pods::{notes, revisions},
};
use crate::{
    cache::{Cache, Pod, daemon_pod::clipped, while_complete},
    context::Context,
    flags::Given,
    queue::Queue,
    reconcile::{self, unless_stale},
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
            let it = Preheater { settings: self, context, pods, jobs, pullers };
            while_complete(&[&it.pods, &it.jobs, &it.pullers], async || it.run().await).await;
        })
    }
}

struct Preheater<'a> {
    settings: &'a ImagePreheat,
    context: Context,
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
        let settle = async |key: &str| Ok(unless_stale(self.settle(key).await)?);
        let work = reconcile::work(&self.context, &queue, WORKERS, settle);
        tokio::join!(biased; pods, jobs, pullers, work);
    }

    async fn settle(&self, key: &str) -> bothy_rest::Result<()> {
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
        let Some((pod, (hash, images))) = wanted else { return Ok(()) };
        let progress = match &ours {
            Some(job) => Some(self.progress(job).await?),
            None => None,
        };
        match (decision::due(images, progress), ours) {
            (Due::Start, _) => self.start(pod, hash).await,
            (Due::Tell(progress), _) => self.tell(pod, hash, &progress).await,
            (Due::Discard, Some(job)) => self.delete(&job).await,
            _ => Ok(()),
        }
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

    async fn start(&self, pod: &Pod, hash: &str) -> bothy_rest::Result<()> {
        let api = &self.context.api;
        let family = pod.family.as_deref().unwrap_or_default();
        let owner = family.trim_start_matches("DaemonSet/");
        let progress = match revisions::template(api, &pod.namespace, owner, hash).await? {
            None => Progress::Failed("the DaemonSet has no such revision".into()),
            Some(template) => {
                let (path, job) = (job::path(&pod.namespace), job::new(pod, hash, &template));
                match api.write::<IgnoredAny>(Verb::Create, &path, &job, Detail::Metadata).await {
                    Err(bothy_rest::Error { code: 400 | 403 | 422, message, .. }) => {
                        Progress::Failed(message)
                    }
                    made => made.map(|_| Progress::Underway)?,
                }
            }
        };
        self.tell(pod, hash, &progress).await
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
