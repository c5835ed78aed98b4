//! What is due for a pod that has asked for images.

use crate::cache::{
    Pod,
    daemon_pod::{Images, seconds},
};

/// Between a pull's end in failure and a rolling update's next try.
const RETRY_SECONDS: i64 = 60;

/// How far a Job, or its pod, has come.
#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    Underway,
    /// A pull has failed, and kubelet goes on trying.
    Retrying(String),
    Failed(String),
    Pulled,
}

#[derive(Debug, PartialEq)]
pub enum Due {
    Nothing,
    /// Make the Job.
    Start,
    /// Put this in the pod's condition.
    Tell(Progress),
    /// Delete the Job.
    Discard,
}

/// The revision whose images the pod's node lacks and has a use for, and what the pod says of them.
pub fn wanted(pod: &Pod) -> Option<(&str, Images<'_>)> {
    let hash = pod.daemon.image.as_ref()?.revision();
    // A rolling update makes no offer.
    let is_due = pod.daemon.offer.as_ref().is_none_or(|one| one.holds() && one.revision() == hash);
    let images = pod.daemon.images(hash).filter(|images| *images != Images::Pulled)?;
    (is_due && !hash.is_empty() && !pod.is_terminating).then_some((hash, images))
}

/// That of a Job with these pods, which know better.
pub fn progress(job: &Progress, pullers: Vec<Progress>) -> Progress {
    if *job == Progress::Pulled || pullers.contains(&Progress::Pulled) {
        return Progress::Pulled;
    }
    match (job, pullers.into_iter().find(|one| *one != Progress::Underway)) {
        (Progress::Failed(_), Some(Progress::Retrying(cause))) => Progress::Failed(cause),
        (_, puller) => puller.unwrap_or_else(|| job.clone()),
    }
}

pub fn due(said: Images, job: Option<Progress>) -> Due {
    match (said, job) {
        (Images::Pulled, _) => Due::Nothing,
        (_, Some(Progress::Pulled)) => Due::Tell(Progress::Pulled),
        (Images::Asked | Images::Pulling, None) => Due::Start,
        (Images::Asked, Some(Progress::Underway)) => Due::Tell(Progress::Underway),
        // Whoever asks again is not to wait out kubelet's back-off.
        (Images::Asked, Some(_)) | (Images::Failed(_), Some(Progress::Failed(_))) => Due::Discard,
        (Images::Failed(_), _) | (Images::Pulling, Some(Progress::Underway)) => Due::Nothing,
        (Images::Pulling, Some(failure)) => Due::Tell(failure),
    }
}

/// Whether it is time to try again, for a pod whose pull has failed and has no owner to ask anew.
pub fn is_retry_due(pod: &Pod, now: i64) -> bool {
    let failed = pod.daemon.image.as_ref().and_then(|image| seconds(image.since.as_deref()?));
    failed.is_none_or(|failed| (now - failed).abs() >= RETRY_SECONDS)
}
